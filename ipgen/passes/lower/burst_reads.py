"""Stream lowering: a sweep becomes a reader that bursts, and all the PEEKs of one iteration become one NEXT.

    s = sweep a[0:n]; for i: use(s[2 * i], s[2 * i + 1])    ->    open a[0:n]; for i: x = next; use(x[0], x[1])

The window of a clipped sweep is a shift register. Its loop gains a prologue: a few iterations that only fill it.
"""

from collections import defaultdict
from dataclasses import dataclass

from ipgen.analysis.affine import Affine
from ipgen.errors import CompileError
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.rounding import ceil_div
from ipgen.ir.types import Range
from ipgen.ir.units import Reader, Sweep
from ipgen.limits import MAX_READ_BYTES
from ipgen.passes.base import Context, compiler_pass


@compiler_pass(Level.UNITS)
def burst_reads(function: Function, _: Context) -> Function:
    sweeps = any(op.kind in (Kind.PREFETCH, Kind.PEEK) for op in operations(function.body))
    return _Streamer(function).function(function) if sweeps else function


@dataclass(eq=False)
class _Stream:
    """A reader whose item holds the sweep's items for `lanes` iterations of the source."""

    opening: Op  # the PREFETCH
    peeks: list[Op]
    reader: Reader
    lanes: int

    @property
    def sweep(self) -> Sweep:
        return self.opening.attr_as(Sweep)

    @property
    def prologue(self) -> int:
        """The most iterations that it can take to fill the window."""
        behind = self.sweep.reach - self.opening.operands[3].type.lo
        return max(ceil_div(behind, self.lanes), 0)


class _Streamer(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function.span)
        self.affine = Affine(function.body)
        peeks: dict[object, list[Op]] = defaultdict(list)
        for op in operations(function.body):
            if op.kind is Kind.PEEK:
                peeks[op.attr].append(op)
        openings = [op for op in operations(function.body) if op.kind is Kind.PREFETCH and peeks[op.attr]]
        self.streams = {op.attr: self._stream(op, peeks[op.attr]) for op in openings}
        self.taken_in: dict[Loop, list[_Stream]] = defaultdict(list)
        for stream in self.streams.values():
            self.taken_in[self.affine.nests[stream.peeks[0]][-1]].append(stream)
        self.windows: dict[object, list[Op]] = {}  # the sweep's items that the current iteration can see

    def _stream(self, opening: Op, peeks: list[Op]) -> _Stream:
        sweep, loop = opening.attr_as(Sweep), self.affine.nests[peeks[0]][-1]
        # The index of a loop that runs once is a constant, and then only the loop knows how many lanes it has.
        lanes = self.affine.poly(peeks[0].operands[2]).step or loop.unroll
        span = sweep.span + (lanes - 1) * abs(sweep.stride)
        if span > MAX_READ_BYTES:
            raise CompileError(
                f"unrolled, each iteration reads more than {MAX_READ_BYTES:,} bytes of {sweep.array.name}",
                loop.span,
                "unroll by a smaller factor: a bus carries 128 bytes a cycle at most",
            )
        reader = Reader(
            array=sweep.array,
            alignment=sweep.alignment,
            stride=lanes * sweep.stride,
            span=span,
            abandoned=not loop.counted,
        )
        return _Stream(opening, peeks, reader, lanes)

    def op(self, op: Op) -> Op:
        b = self.b
        if op.kind is Kind.PEEK:
            window = self.windows.get(op.attr)  # none if the sweep is never made
            return window[self.affine.poly(op.operands[2]).offset] if window else b.value(0)
        if op.kind is not Kind.PREFETCH:
            return self.copy(op)
        if stream := self.streams.get(op.attr):
            guard, offset, items, _ = (self[operand] for operand in op.operands)
            step = abs(stream.sweep.stride)
            b.effect(Kind.OPEN, guard, offset, b.add(b.mul(items, step), stream.sweep.span - step), attr=stream.reader)
        return b.value(0)

    def loop(self, loop: Loop) -> None:
        streams = self.taken_in[loop]
        if not streams or loop.trips is None:
            return super().loop(loop)
        b = self.b
        prologue = max(stream.prologue for stream in streams)
        guard = self.reaches(loop, 0) if prologue else self[loop.guard]
        new = self.blank_loop(loop, b.add(self[loop.trips], prologue), guard)
        with self.copy_loop(loop, new):
            self.when = b.not_(b.lt(new.index, prologue))
            self.values[loop.index] = b.assume(b.sub(new.index, prologue), loop.index.type)
            for stream in streams:
                b.span = stream.peeks[0].span
                self.windows[stream.sweep] = self._window(stream, new, prologue)
            self.block(loop.body)
        for stream in streams:
            if stream.reader.abandoned:
                b.effect(Kind.DRAIN, self[stream.opening.guard], attr=stream.reader)

    def _window(self, stream: _Stream, new: Loop, prologue: int) -> list[Op]:
        b = self.b
        if not stream.sweep.clipped:
            return self._next(stream, b.and_(self.when, self[stream.peeks[0].operands[0]]))
        opened, _, items, skipped = (self[operand] for operand in stream.opening.operands)
        delay = b.sub(skipped, stream.sweep.reach)  # in lanes: from the window's front to the first element fetched
        iterations = Range(0, new.most_trips)
        start = b.assume(b.add(b.op(Kind.FLOORDIV, delay, stream.lanes), prologue), iterations)
        count = b.op(Kind.FLOORDIV, b.add(items, stream.lanes - 1), stream.lanes)
        end = b.select(opened, b.assume(b.add(start, count), iterations), 0)
        fetched = self._next(stream, b.and_(b.not_(b.lt(new.index, start)), b.lt(new.index, end)))
        front = self._realigned(stream, new, fetched, b.op(Kind.MOD, delay, stream.lanes))
        return self._with_history(stream, new, front, stream.sweep.reach)

    def _next(self, stream: _Stream, guard: Op) -> list[Op]:
        """Take one wide item, and give each lane's."""
        b, sweep = self.b, stream.sweep
        wide = b.effect(Kind.NEXT, guard, attr=stream.reader, type=Range.of_bits(8 * stream.reader.span))
        items = [b.field(wide, 8 * abs(sweep.stride) * lane, 8 * sweep.span) for lane in range(stream.lanes)]
        return items if sweep.stride > 0 else items[::-1]

    def _realigned(self, stream: _Stream, new: Loop, items: list[Op], lag: Op) -> list[Op]:
        """A clipped sweep may begin in any lane. This barrel shifter delays its elements by `lag` lanes."""
        b, lanes = self.b, stream.lanes
        items = self._with_history(stream, new, items, lanes - 1)
        for bit in range((lanes - 1).bit_length()):
            late, by = b.field(lag, bit, 1), 1 << bit
            items[by:] = [b.select(late, before, item) for before, item in zip(items, items[by:], strict=False)]
        return items[-lanes:]

    def _with_history(self, stream: _Stream, new: Loop, items: list[Op], count: int) -> list[Op]:
        """`items`, after the `count` that came before them."""
        b, name = self.b, stream.sweep.array.name
        carries = [
            b.carry(new, 0, Range.of_bits(8 * stream.sweep.span), f"{name}_{count - age}_back") for age in range(count)
        ]
        window = [*(carry.current for carry in carries), *items]
        for carry, following in zip(carries, window[len(items) :], strict=True):
            b.set_next(carry, following)
        return window
