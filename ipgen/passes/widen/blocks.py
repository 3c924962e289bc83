"""Emits a contraction as blocks, on an array of lanes. Each operand is read once for a block, into a tile.

    for rows in r: for columns in q:
        for part in p: copy a[rows, part] and b[part, columns]; for k in part: for turn: t[turn] = step(t[turn], k)
        for i in rows: for j in columns: last(t[i, j], i, j)

A lane keeps the variables of its elements in RAMs of its own, and takes one element in each turn. A row of lanes shares
the one operand, and a column the other. Lanes past the edge of the result work on whatever their tiles hold.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product

from ipgen.analysis.affine import Affine
from ipgen.ir.attributes import Storage
from ipgen.ir.builder import Builder, Operand
from ipgen.ir.nodes import Kind, Loop, Op, operations
from ipgen.ir.records import Record
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range
from ipgen.passes.widen.contraction import Feed
from ipgen.passes.widen.reorder import guard_outside
from ipgen.passes.widen.shapes import Shape


class _Tile:
    """Rows of `length` values. They go round `lanes` RAMs, which partitioning then splits along the rows."""

    def __init__(self, b: Builder, like: Op, name: str, rows: int, length: int, lanes: int, transient: bool) -> None:
        self.b, self.length, self.record = b, length, Record([like.type])
        depth, width = rows // lanes * length, like.type.width
        self.rams = [Storage(name, depth, width, like.span, transient=transient) for _ in range(lanes)]

    def get(self, turn: Operand, lane: int, column: Operand) -> Op:
        b, ram = self.b, self.rams[lane]
        word = b.effect(Kind.GET, 1, b.add(b.mul(turn, self.length), column), attr=ram, type=Range.of_bits(ram.width))
        return self.record.unpack(b, word)[0]

    def set(self, turn: Operand, lane: int, column: Operand, value: Op, guard: Operand = 1) -> None:
        b, ram = self.b, self.rams[lane]
        b.effect(Kind.SET, guard, b.wrap(value, ram.width), b.add(b.mul(turn, self.length), column), attr=ram)

    def read(self, row: Op, column: Op) -> Op:
        turn, lane = self._split(row)
        return self.b.pick([self.get(turn, each, column) for each in range(len(self.rams))], lane)

    def write(self, row: Op, column: Op, value: Op) -> None:
        turn, lane = self._split(row)
        for each in range(len(self.rams)):
            self.set(turn, each, column, value, self.b.eq(lane, each))

    def _split(self, row: Op) -> tuple[Op, Op]:
        return self.b.op(Kind.FLOORDIV, row, len(self.rams)), self.b.op(Kind.MOD, row, len(self.rams))


class Blocks(Rewriter):
    """A value of the nest that has no copy in scope is computed when it is asked for."""

    def __init__(self, outside: Rewriter, affine: Affine, shape: Shape) -> None:
        self.nest = nest = shape.nest.contraction
        super().__init__(nest.outer[0].span)
        self.b, self.values, self.affine, self.shape = outside.b, dict(outside.values), affine, shape
        self.parts: dict[Loop, tuple[Op, Op]] = {}  # where the block starts in each loop, and its length
        self.tiles = {site.op: self._operand(feed, site.op) for feed in nest.feeds for site in feed.sites}
        self.kept = {value: self._variable(value) for value in shape.nest.kept}
        self.preset = [carry for carry in nest.inner.carries if carry.init in nest.loaded]

    @property
    def storage(self) -> list[Storage]:
        return [ram for tile in (*self.tiles.values(), *self.kept.values()) for ram in tile.rams]

    def _operand(self, feed: Feed, read: Op) -> _Tile:
        shape, across = self.shape, self._across(feed)
        sizes = shape.extent(across), shape.extent(feed.along), shape.lanes(across)
        return _Tile(self.b, read, f"{read.array.name}_tile", *sizes, transient=True)

    def _variable(self, value: Op) -> _Tile:
        shape, nest = self.shape, self.nest
        sizes = shape.extent(nest.rows), shape.extent(nest.columns), shape.lanes(nest.rows)
        return _Tile(self.b, value, value.name or "value", *sizes, transient=False)

    def _across(self, feed: Feed) -> Loop:
        return self.nest.inner if feed.along is feed.axis else feed.axis

    def __getitem__(self, old: Op) -> Op:
        if old not in self.values and self.affine.varies(old, self.nest.outer[0]):
            self.block([old])
        return super().__getitem__(old)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        outer, self.values = self.values, dict(self.values)
        yield
        self.values = outer

    @contextmanager
    def _loop(self, like: Loop | None, trips: Operand, guard: Operand = 1, lanes: int = 1) -> Iterator[Op]:
        """Gives its index. With no `like` there is no loop."""
        b = self.b
        if like is None:
            yield b.value(0)
            return
        b.span = like.span
        new = b.new_loop(trips, guard, like.index.name)
        new.unroll = lanes
        with b.body(new), self._scope():
            yield new.index

    def _trips(self, loop: Loop) -> Op:
        assert loop.trips is not None
        return self[loop.trips]

    def _guard(self, loop: Loop) -> Op:
        nest = self.nest
        order = [*(each for each in nest.outer if each not in nest.axes), *nest.axes, nest.inner]
        passed = [each for each in order[order.index(loop) :] if each in self.affine.nests[loop]]
        return guard_outside(self, loop, passed)

    def _groups(self, count: Op, size: int) -> Op:
        return self.b.op(Kind.FLOORDIV, self.b.add(count, size - 1), size)

    @contextmanager
    def _blocks_of(self, loop: Loop) -> Iterator[None]:
        b, trips, size = self.b, self._trips(loop), self.shape.extent(loop)
        with self._loop(loop, self._groups(trips, size), self._guard(loop)) as number:
            first = b.mul(number, size)
            whole = trips.constant is not None and trips.constant % size == 0
            length = b.value(size) if whole else b.assume(b.op(Kind.MIN, b.sub(trips, first), size), Range(1, size))
            self.parts[loop] = first, length
            yield

    def _place(self, loop: Loop, offset: Operand) -> None:
        self.values[loop.index] = self.b.assume(self.b.add(self.parts[loop][0], offset), loop.index.type)

    @contextmanager
    def _through(self, loop: Loop | None, lanes: int = 1) -> Iterator[Op]:
        """The loop's iterations in this block."""
        with self._loop(loop, self.parts[loop][1] if loop else 1, lanes=lanes) as offset:
            if loop:
                self._place(loop, offset)
            yield offset

    def emit(self) -> None:
        nest = self.nest
        with ExitStack() as stack:
            for loop in (loop for loop in nest.outer if loop not in nest.axes):
                self.values[loop.index] = stack.enter_context(self._loop(loop, self._trips(loop), self._guard(loop)))
            for axis in nest.axes:
                stack.enter_context(self._blocks_of(axis))
            self._start()
            with self._blocks_of(nest.inner):
                for feed in nest.feeds:
                    self._copy(feed)
                self._compute()
            self._finish()

    @contextmanager
    def _elements(self, code: Sequence[Op]) -> Iterator[tuple[Op, Op]]:
        """What of the code is the same for a whole row is done before it, so that the lanes share its reads."""
        nest = self.nest
        with self._through(nest.rows) as row:
            self.block([op for op in code if op not in nest.moves_with[nest.columns] and op in nest.before])
            self.block([op for op in code if self._is_steady_read(op)])
            with self._through(nest.columns, self.shape.lanes(nest.columns)) as column:
                yield row, column

    def _is_steady_read(self, op: Op) -> bool:
        nest = self.nest
        steady = op not in nest.moves_with[nest.columns] and nest.loaded.isdisjoint(op.operands)
        return op.kind is Kind.LOAD and steady and op not in self.values

    def _rest_of(self, code: Sequence[Op]) -> None:
        for op in code:
            if op not in self.values:
                self.block([op])

    def _start(self) -> None:
        nest = self.nest
        given = {carry.current: carry.init for carry in self.preset} | {value: value for value in nest.held}
        if given:
            with self._elements(nest.before) as (row, column):
                self._rest_of(nest.before)
                for kept, value in given.items():
                    self.kept[kept].write(row, column, self[value])

    def _copy(self, feed: Feed) -> None:
        with self._through(self._across(feed)) as row, self._through(feed.along, self.shape.copy_lanes(feed)) as column:
            for site in feed.sites:
                self.tiles[site.op].write(row, column, self[site.op])

    def _compute(self) -> None:
        b, nest, shape = self.b, self.nest, self.shape
        fed = {site.op: feed for feed in nest.feeds for site in feed.sites}
        with ExitStack() as stack:
            k = stack.enter_context(self._through(nest.inner))
            self.block([op for op in operations(nest.inner.body) if op.kind is Kind.LOAD and op not in fed])
            turns: dict[Loop | None, Op] = {None: b.value(0)}
            for axis in nest.axes:
                count = self._groups(self.parts[axis][1], shape.lanes(axis))
                turns[axis] = stack.enter_context(self._loop(nest.inner, count))

            def offset(axis: Loop, lane: int) -> Op:
                return b.add(b.mul(turns[axis], shape.lanes(axis)), lane)

            def operand(read: Op, lane: int) -> Op:
                axis, tile, b.span = fed[read].axis, self.tiles[read], read.span
                return tile.get(k, 0, offset(axis, lane)) if fed[read].along is axis else tile.get(turns[axis], lane, k)

            operands = {read: [operand(read, lane) for lane in range(shape.lanes(fed[read].axis))] for read in fed}
            for row, column in product(range(shape.lanes(nest.rows)), range(shape.lanes(nest.columns))):
                lanes = {nest.rows: row, nest.columns: column}
                with self._scope():
                    for axis in nest.axes:
                        self._place(axis, offset(axis, lanes[axis]))
                    self.values.update((read, operands[read][lanes[feed.axis]]) for read, feed in fed.items())
                    self._step(turns[nest.rows], row, offset(nest.columns, column))

    def _step(self, turn: Op, row: int, column: Op) -> None:
        b, nest = self.b, self.nest
        b.span = nest.inner.span
        self.values.update((value, tile.get(turn, row, column)) for value, tile in self.kept.items())
        for carry in (carry for carry in nest.inner.carries if carry not in self.preset):
            first = b.eq(self[nest.inner.index], 0)
            self.values[carry.current] = b.select(first, self[carry.init], self[carry.current])
        self._rest_of(nest.step)
        for carry in nest.inner.carries:
            self.kept[carry.current].set(turn, row, column, self[carry.next])

    def _finish(self) -> None:
        b, nest = self.b, self.nest
        ran = self.reaches(nest.inner, 0)
        with self._elements([*nest.before, *nest.after]) as (row, column):
            self._rest_of(nest.before)
            for carry in nest.inner.carries:
                final = self.kept[carry.current].read(row, column)
                self.values[carry.final] = final if carry in self.preset else b.select(ran, final, self[carry.init])
            self._rest_of(nest.after)
