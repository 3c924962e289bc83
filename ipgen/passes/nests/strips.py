"""Strip-mine and interchange: each run of a loop's code is done for a whole strip of its iterations before the next.

    for j in r: s = 0; for k in q: s += f(j, k); out[j] = s
    ->    for strip in r: for k in q: (for j in strip: s[j] += f(j, k)); for j in strip: out[j] = s[j]

Uniform code runs once for the strip. A varying value that a later run needs is computed again if it has a formula, and
is otherwise expanded into an array. A staged access goes through a tile, which is copied along the inner loop:

    for part in q: (for j in strip: for k in part: tile[j, k] = a[j, k]); for k in part: for j in strip: use(tile[j, k])
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ipgen.analysis.affine import Site, subscripts_of
from ipgen.analysis.lockstep import Lockstep, Run, runs_of
from ipgen.analysis.uses import count_uses, inputs_of, results_of
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Block, Carry, Kind, Loop, Op, walk
from ipgen.ir.records import Record
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import BIT, NOTHING, Range
from ipgen.passes.nests.in_step import InStep


@dataclass(frozen=True)
class Staging:
    """The accesses of one innermost loop that go through tiles, `length` of its iterations at a time."""

    length: int
    sites: list[Site]


@dataclass(eq=False)
class _Expanded:
    """A value for each iteration of the strip. With a `formula`, it has that value until it is first written."""

    storage: Storage
    like: Op
    formula: Op | None = None


class Strips(InStep):
    """`storage` has the arrays that it has added."""

    def __init__(self, outside: Rewriter, lockstep: Lockstep, size: int, staging: Mapping[Loop, Staging]) -> None:
        super().__init__(outside, lockstep, size)
        self.staging = staging
        self.storage: set[Storage] = set()
        self._uses = count_uses([lockstep.loop])
        self._expanded: dict[Op, _Expanded] = {}
        self._tiles: dict[Op, Storage] = {}
        self._first = self._width = self._lane = self._column = self.b.value(0)

    def emit(self) -> None:
        with self.groups() as (self._first, self._width):
            self._body(self.lockstep.loop, self.lockstep.runs)

    def recover(self, old: Op) -> Op:
        if old not in self._expanded:
            return super().recover(old)
        b, array = self.b, self._expanded[old]
        self.storage.add(array.storage)
        word = b.effect(Kind.GET, 1, self._lane, attr=array.storage, type=Range.of_bits(array.storage.width))
        (value,) = Record([array.like.type]).unpack(b, word)
        return b.select(self.state[array], value, self[array.formula]) if array.formula else value

    def _body(self, loop: Loop, runs: list[Run]) -> None:
        varying = self.lockstep.varying
        for run in runs:
            self.block([node for node in run.nodes if node not in varying])
            updates = self._enter(run.then, loop) if run.then else self._updates(loop)
            with self._strip(loop, run):
                self._run([node for node in run.nodes if node in varying], updates, saves=bool(run.then))
            if run.then:
                self._inner(run.then)
            else:
                self.state.update((array, self.b.value(1)) for array, _ in updates if array.formula)

    @contextmanager
    def _strip(self, around: Loop, run: Run) -> Iterator[None]:
        b, lockstep = self.b, self.lockstep
        new = b.new_loop(self._width, name=lockstep.loop.index.name)
        new.span, new.unroll = around.span, lockstep.loop.unroll
        ordered = lockstep.ordered if run is lockstep.home else []
        with self.carrying(new, {carry: carry.current for carry in ordered}):
            self._lane = new.index
            self.set_index(lockstep.loop, self._first, new.index)
            for carry in ordered:
                self.values[carry.current] = self.state[carry]
                self._save(carry.current)
            yield
            self.state.update([(carry, self[carry.next]) for carry in ordered])

    def _run(self, nodes: Block, updates: list[tuple[_Expanded, Op]], saves: bool) -> None:
        self.block(nodes)
        for array, value in [(array, self[value]) for array, value in updates]:
            self._write(array, value)
        for op in results_of(nodes) if saves else ():
            if op.type != NOTHING and not self.lockstep.has_formula(op):
                self._save(op)  # dead-code elimination drops it if no later run asks

    def _save(self, value: Op) -> None:
        self._expanded[value] = array = self._array(value)
        self._write(array, self[value])

    def _array(self, like: Op, formula: Op | None = None) -> _Expanded:
        return _Expanded(Storage(like.name or "value", self.size, like.type.width, like.span), like, formula)

    def _write(self, array: _Expanded, value: Op) -> None:
        self.b.effect(Kind.SET, 1, self.b.wrap(value, array.storage.width), self._lane, attr=array.storage)

    def _varying_carries(self, loop: Loop) -> list[Carry]:
        if loop is self.lockstep.loop:
            return []
        carries = (carry for carry in loop.carries if carry.current in self.lockstep.varying)
        return [carry for carry in carries if self._uses[carry.final] or not self.lockstep.has_formula(carry.current)]

    def _enter(self, loop: Loop, around: Loop) -> list[tuple[_Expanded, Op]]:
        """Expand the loop's variables, and give those that must be written before it starts."""
        updates = []
        for carry in self._varying_carries(loop):
            if any(self._passes_through(outer, carry) for outer in self._varying_carries(around)):
                array = self._expanded[carry.init]
            elif self.lockstep.has_formula(carry.init):
                array = self._array(carry.current, carry.init)
                self.state[array] = self.b.value(0)
            else:
                array = self._array(carry.current)
                updates.append((array, carry.init))
            self._expanded[carry.final] = array
            if not self.lockstep.has_formula(carry.current):
                self._expanded[carry.current] = array
        return updates

    def _passes_through(self, outer: Carry, inner: Carry) -> bool:
        """Whether only the inner loop uses and changes the outer one's variable, so that they can share an array."""
        linked = inner.init is outer.current and outer.next is inner.final and self._uses[outer.current] == 1
        return linked and inner.current.type == outer.current.type

    def _updates(self, loop: Loop) -> list[tuple[_Expanded, Op]]:
        arrays = [(self._expanded[carry.final], carry.next) for carry in self._varying_carries(loop)]
        return [(array, value) for array, value in arrays if self._expanded.get(value) is not array]

    def _inner(self, loop: Loop) -> None:
        b = self.b
        b.span = loop.span
        uniform = [carry for carry in loop.carries if carry.current not in self.lockstep.varying]
        self.state.update((carry, self[carry.init]) for carry in uniform)
        written = Op(Kind.CARRIED, (), BIT, loop.span, name="written")
        carried: dict[object, Op] = {key: written for key in self.state if isinstance(key, _Expanded)}
        carried |= {carry: carry.current for carry in uniform}
        flags = set(self.state)

        def iterate(new: Loop, first: Op) -> None:
            with self.carrying(new, carried):
                self.set_index(loop, first, new.index)
                self._column = new.index
                self.values.update((carry.current, self.state[carry]) for carry in uniform)
                self._body(loop, runs_of(loop.body))
                self.state.update([(carry, self[carry.next]) for carry in uniform])
                new.again = self[loop.again]

        if loop in self.staging:
            self._tiled(loop, carried, iterate)
        else:
            iterate(self.blank_copy(loop), b.value(0))
        self.values.update((carry.final, self.state[carry]) for carry in uniform)
        self.state = {key: value for key, value in self.state.items() if key in flags}

    def _tiled(self, loop: Loop, carried: dict[object, Op], iterate: Callable[[Loop, Op], None]) -> None:
        assert loop.trips is not None
        staging, trips = self.staging[loop], self[loop.trips]
        for site in staging.sites:
            width = 8 * site.size + (site.writes and site.op.guard.constant != 1)
            tile = Storage(f"{site.place.name}_tile", self.size * staging.length, width, site.op.span, transient=True)
            self._tiles[site.op] = tile
            self.storage.add(tile)
        parts = self.blank_loop(loop, self.parts(trips, staging.length), self[loop.guard])
        with self.carrying(parts, carried):
            first, length = self.part(parts, trips, staging.length)
            for site in self._along_rows(loop, first, length, [site for site in staging.sites if not site.writes]):
                self._fetch(site, loop)
            iterate(self.blank_loop(loop, length, 1), first)
            for site in self._along_rows(loop, first, length, [site for site in staging.sites if site.writes]):
                self._flush(site)

    def _along_rows(self, loop: Loop, first: Op, length: Op, sites: list[Site]) -> Iterator[Site]:
        """Gives each access inside the loops that copy its tile, which run in the source's order."""
        if not sites:
            return
        b = self.b
        rows, columns = self.blank_loop(loop, self._width, 1), self.blank_loop(loop, length, 1)
        rows.span = columns.span = sites[0].op.span
        with self.scope(), b.body(rows), b.body(columns):
            self._lane, self._column = rows.index, columns.index
            self.set_index(self.lockstep.loop, self._first, rows.index)
            self.set_index(loop, first, columns.index)
            yield from sites

    def _place(self, tile: Storage) -> Op:
        return self.b.add(self.b.mul(self._lane, tile.depth // self.size), self._column)

    def _fetch(self, site: Site, loop: Loop) -> None:
        b, op, tile = self.b, site.op, self._tiles[site.op]
        b.span = op.span
        if self.lockstep.has_formula(op.guard, loop):
            data = self.copy(replace(op, attr=op.access.fresh))
        else:
            subscripts = site.emit_subscripts(b, self.__getitem__)
            data = b.effect(Kind.LOAD, 1, *subscripts, attr=op.access.fresh, type=op.type)
        b.effect(Kind.SET, 1, data, self._place(tile), attr=tile)

    def _flush(self, site: Site) -> None:
        b, op, tile, bits = self.b, site.op, self._tiles[site.op], 8 * site.size
        b.span = op.span
        word = b.effect(Kind.GET, 1, self._place(tile), attr=tile, type=Range.of_bits(tile.width))
        guard = b.shr(word, bits) if tile.width > bits else 1
        b.effect(Kind.STORE, guard, b.wrap(word, bits), *map(self.__getitem__, subscripts_of(op)), attr=op.attr)

    def loop(self, loop: Loop) -> None:
        """One that is taken in turn. What it needs is recovered before it, where later code can use that too."""
        for value in (value for node in walk([loop]) for value in inputs_of(node)):
            if not self.lockstep.affine.varies(value, loop):
                self.values[value] = self[value]
        super().loop(loop)

    def op(self, op: Op) -> Op:
        if op.kind is Kind.LOAD and op.access.stale_in and op in self.lockstep.varying and op not in self._tiles:
            in_step = self.lockstep.affine.nests[op][-1] in self.lockstep.inner
            return self.copy(replace(op, attr=replace(op.access, stale_in=None if in_step else op.access.stale_in + 1)))
        if op not in self._tiles:
            return super().op(op)
        b, tile, bits = self.b, self._tiles[op], 8 * op.access.size
        if op.kind is Kind.LOAD:
            return b.effect(Kind.GET, 1, self._place(tile), attr=tile, type=op.type)
        guard, data = self[op.guard], self[op.operands[1]]
        word = b.or_(b.shl(guard, bits), data) if tile.width > bits else data
        return b.effect(Kind.SET, 1, word, self._place(tile), attr=tile)
