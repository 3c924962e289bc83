"""Streams that advance conditionally: a cursor's elements are read ahead in bursts, and taken as it reaches them.

    do: use(a[i]); i += c    ->    open a[i:]; x = next; moved = 1
                                   do: use(x); (if moved: ahead = next); x = ahead if c else x; moved = c

The element after the cursor's waits in a register, so the reader is on no cycle through the decision to move.

The run lasts to the cursor's end, or else to the array's. What the loops leave of it is abandoned. In a nest it is
discarded item by item instead, so that a second process may open the next runs early.
"""

from collections import defaultdict
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

from ipgen.analysis.affine import Affine
from ipgen.analysis.cursors import Cursor, Leg, Read, find_cursors
from ipgen.analysis.induction import Amount
from ipgen.analysis.patterns import Patterns, drain_in, emit_bounds_test
from ipgen.analysis.polynomial import Poly
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Carry, Function, Kind, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import BIT, EXTENT, Range
from ipgen.ir.units import Reader
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.lower.addresses import alignment_of, byte_offset

_BEFORE_ZERO = 3 << 30  # a wrapping index from here up is on its way to 0, unless the array is that long


@compiler_pass(Level.UNITS)
def stream_cursors(function: Function, context: Context) -> Function:
    patterns = Patterns(function, context.links)
    cursors = [cursor for cursor in find_cursors(patterns, function.body) if cursor.bounded]
    return _Streamer(function, patterns.affine, cursors).function(function) if cursors else function


class _State(NamedTuple):
    """A cursor at one point of the code."""

    moved: Op  # 1 if `ahead` has gone into the window, and must be replaced
    spare: Op  # the items left in the run, less 1, so that the sign tells when there are none
    early: Op  # the steps that it has still to take before it reaches the array, likewise less 1
    ahead: Op
    window: tuple[Op, ...]

    @property
    def values(self) -> list[Op]:
        return [*self[:-1], *self.window]

    @staticmethod
    def of(values: list[Op]) -> "_State":
        moved, spare, early, ahead, *window = values
        return _State(moved, spare, early, ahead, tuple(window))


class _Stream:
    """Emits one cursor's part of the code, and holds its state at the point that the copy has reached."""

    state: _State
    opened: Op
    types: list[Range]  # of the state's values

    def __init__(self, copy: Rewriter, affine: Affine, cursor: Cursor, may_alias: bool) -> None:
        self.copy = copy
        self.b = copy.b
        self.affine = affine
        self.cursor = cursor
        self.sites = sites = [read.site for read in cursor.reads]
        self.first_byte = min(site.subscripts[-1].offset for site in sites)
        around = affine.nests[cursor.root]
        self.reader = Reader(
            array=cursor.array,
            alignment=alignment_of(sites),
            stride=cursor.direction * cursor.array.dtype.itemsize,
            span=max(site.subscripts[-1].offset + site.size for site in sites) - self.first_byte,
            abandoned=not around or bool(drain_in(around[-1].body, cursor.array, may_alias)),
            resumed=cursor.resumed,
        )
        self.item = Range.of_bits(8 * self.reader.span)

    def open(self) -> None:
        b, cursor = self.b, self.cursor
        b.span = self.sites[0].op.span
        *outer, length = filter(None, cursor.array.shape)
        row = [self._emit(subscript) for subscript in cursor.row]
        row = [b.wrap(subscript, EXTENT.width) for subscript in row] if self._wraps else row
        first = self._first_position(length)
        start, end = b.op(Kind.MAX, first, 0), self._end_position(first, length)
        guard = b.and_(self.copy[cursor.root.guard], b.lt(start, end))
        guard = b.and_(guard, emit_bounds_test(b, cursor.array, row))
        element = b.value(0)
        for subscript, following in zip(row, [*outer, length][1:], strict=True):
            element = b.mul(b.wrap(b.add(element, subscript), EXTENT.width), following)
        element = b.add(element, start if cursor.direction > 0 else b.sub(length, end))
        spare = b.assume(b.sub(b.sub(end, start), 1), Range(0, max(length.type.hi - 1, 0)))
        size = b.add(b.mul(spare, abs(self.reader.stride)), self.reader.span)
        b.effect(Kind.OPEN, guard, byte_offset(b, cursor.array, element, self.first_byte), size, attr=self.reader)
        self.opened = guard
        early = b.op(Kind.MAX, b.sub(-1, first), -1)
        blanks = [b.value(0)] * (len(cursor.window) + 1)
        self.state = _State.of([b.value(1), b.select(guard, spare, -1), early, *blanks])
        self.types = [BIT, Range(-1, spare.type.hi), Range(-1, early.type.hi), *[self.item] * len(blanks)]

    def fill_window(self) -> None:
        for _ in self.cursor.window:
            self.move(self.cursor.direction)

    def _emit(self, poly: Poly) -> Op:
        return poly.emit(self.b, self.copy.__getitem__)

    @property
    def _wraps(self) -> bool:
        legs = (leg for top in self.cursor.legs for leg in top)
        values = [x for leg in legs if leg.counter for x in (leg.counter.init, leg.counter.next)][1:]
        return any(site.wrap_bits for site in self.sites) or any(map(self._may_wrap, values))

    def _may_wrap(self, value: Op) -> bool:
        """Whether a counter's new value comes through a WRAP, on any branch."""
        seen: set[Op] = set()
        pending = [value]
        while pending:
            if self.affine.wrap_bits(value := pending.pop()):
                return True
            choices = {atom for atom in self.affine.residue(value).atoms if atom.kind is Kind.SELECT} - seen
            pending += [arm for choice in choices for arm in choice.operands[1:]]
            seen |= choices
        return False

    def _first_position(self, length: Op) -> Op:
        """Of the window's hindmost element, counted from the end of the array at which the cursor enters."""
        b, cursor = self.b, self.cursor
        offset = cursor.base + cursor.window.start * cursor.direction
        first = b.add(self.copy[cursor.start], self._emit(offset))
        if cursor.direction < 0:
            known = (Poly.of(length) - 1 - self.affine.poly(cursor.start) - offset).constant
            first = b.sub(b.sub(length, 1), first) if known is None else b.value(known)
        if not self._wraps:
            return first
        first = b.wrap(first, EXTENT.width)
        before = b.not_(b.lt(first, b.op(Kind.MAX, length, _BEFORE_ZERO)))
        return b.select(before, b.sub(first, EXTENT.hi + 1), first)

    def _end_position(self, first: Op, length: Op) -> Op:
        b, cursor = self.b, self.cursor
        limits = [length]
        if cursor.ends:
            ends = (end + 1 if cursor.direction > 0 else Poly.of(length) - end for end in cursor.ends)
            limits.append(reduce(partial(b.op, Kind.MAX), map(self._emit, ends)))
        elif cursor.root.trips and not cursor.resumed:
            limits.append(b.add(first, b.add(self.copy[cursor.root.trips], len(cursor.window) - 1)))
        return reduce(partial(b.op, Kind.MIN), limits)

    def move(self, amount: Amount) -> None:
        if amount == 0:
            return
        b, state = self.b, self.state
        b.span = self.sites[0].op.span
        arrived = b.lt(state.early, 0)
        takes = b.and_(b.and_(state.moved, arrived), b.not_(b.lt(state.spare, 0)))
        ahead = b.select(state.moved, b.effect(Kind.NEXT, takes, attr=self.reader, type=self.item), state.ahead)
        moves = self._choose(amount, {0: b.value(0), self.cursor.direction: b.value(1)})
        self.state = _State(
            moved=moves,
            spare=b.select(takes, b.sub(state.spare, 1), state.spare),
            early=b.select(b.and_(state.moved, b.not_(arrived)), b.sub(state.early, 1), state.early),
            ahead=ahead,
            window=tuple(b.select(moves, new, old) for old, new in pairwise([*state.window, ahead])),
        )

    def _choose(self, amount: Amount, values: dict[int, Op]) -> Op:
        if isinstance(amount, int):
            return values[amount]
        arms = (self._choose(arm, values) for arm in (amount.if_set, amount.if_clear))
        return self.b.select(self.copy[amount.test], *arms)

    def read(self, read: Read, window: tuple[Op, ...]) -> Op:
        offsets = (position * self.cursor.direction for position in self.cursor.window)
        item = self._choose(read.offset, dict(zip(offsets, window, strict=True)))
        return self.b.field(item, 8 * (read.site.subscripts[-1].offset - self.first_byte), 8 * read.site.size)

    def carry_into(self, loop: Loop) -> list[Carry]:
        name = self.cursor.array.name
        names = [f"{name}_moved", f"{name}_spare", f"{name}_early", f"{name}_ahead", *[name] * len(self.state.window)]
        return [self.b.carry(loop, *each) for each in zip(self.state.values, self.types, names, strict=True)]

    def close(self) -> None:
        b = self.b
        if self.reader.abandoned:
            b.effect(Kind.DRAIN, self.opened, attr=self.reader)
            return
        b.span = self.cursor.root.span
        with b.body(b.new_loop(b.add(self.state.spare, 1), name="unused")):
            b.effect(Kind.NEXT, 1, attr=self.reader, type=self.item)


class _Streamer(Rewriter):
    def __init__(self, function: Function, affine: Affine, cursors: list[Cursor]) -> None:
        super().__init__(function.span)
        self.legs: dict[Loop, list[tuple[_Stream, Leg]]] = defaultdict(list)
        self.reads: dict[Op, tuple[_Stream, Read, tuple[Op, ...]]] = {}  # each with the window that it sees
        for cursor in cursors:
            stream = _Stream(self, affine, cursor, function.may_alias)
            for leg in (leg for top in cursor.legs for leg in top):
                self.legs[leg.loop].append((stream, leg))

    def op(self, op: Op) -> Op:
        if op not in self.reads:
            return self.copy(op)
        stream, read, window = self.reads[op]
        return stream.read(read, window)

    def loop(self, loop: Loop) -> None:
        legs = self.legs[loop]
        starting = [stream for stream, _ in legs if loop is stream.cursor.root]
        for stream in starting:
            stream.open()
        for stream in starting:
            stream.fill_window()
        new = self.blank_copy(loop)
        carries: dict[_Stream, list[Carry]] = {}
        for stream, leg in legs:
            stream.move(leg.entry)
            carries[stream] = stream.carry_into(new)
        with self.copy_loop(loop, new):
            for stream, leg in legs:
                stream.state = _State.of([self.b.value(carry.current) for carry in carries[stream]])
                self.reads.update((read.site.op, (stream, read, stream.state.window)) for read in leg.reads)
            self.block(loop.body)
            for stream, leg in legs:
                stream.move(leg.step)
                for carry, value in zip(carries[stream], stream.state.values, strict=True):
                    self.b.set_next(carry, value)
        for stream, leg in legs:
            stream.state = _State.of([carry.final for carry in carries[stream]])
            if leg is stream.cursor.legs[-1]:
                stream.close()
