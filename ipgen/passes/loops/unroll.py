"""Loop unrolling with a masked tail: does several iterations of an innermost loop at once, for any trip count.

for i in unroll(range(n), 2): f(i)    ->    for j in range((n + 1) // 2): f(2 * j); if 2 * j + 1 < n: f(2 * j + 1)
"""

import warnings
from collections.abc import Mapping
from dataclasses import replace

from ipgen import limits
from ipgen.analysis.affine import Affine
from ipgen.errors import CompileError, CompileWarning, Span
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op, loops_in
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass


@compiler_pass(Level.LOOPS, Level.UNITS, without=(Kind.NEXT,))
def unroll_loops(function: Function, context: Context) -> Function:
    asked = any(loop.unroll > 1 for loop in loops_in(function.body))
    return _Unroller(function, context.rolled).function(function) if asked else function


class _Unroller(Rewriter):
    def __init__(self, function: Function, obstacles: Mapping[Span, str]) -> None:
        super().__init__(function.span)
        self.obstacles = obstacles
        self.affine = Affine(function.body)

    def loop(self, loop: Loop) -> None:
        if loop.unroll == 1:
            super().loop(loop)
        elif loop.trips is None or not loop.innermost:
            why = self.obstacles.get(loop.span, "it has another inside")
            message = f"this loop stays rolled, as {why}; unroll the innermost loop instead"
            warnings.warn_explicit(message, CompileWarning, loop.span.file, loop.span.line)
            super().loop(replace(loop, unroll=1))
        else:
            self._unroll(loop, loop.trips, _factor(loop, loop.trips))

    def _unroll(self, loop: Loop, trips: Op, factor: int) -> None:
        b = self.b
        groups = b.op(Kind.FLOORDIV, b.add(self[trips], factor - 1), factor)
        new = replace(self.blank_loop(loop, groups, self[loop.guard]), unroll=factor)
        carries = [b.carry(new, self[old.init], old.current.type, old.current.name) for old in loop.carries]
        last_lane = b.op(Kind.MOD, b.sub(self[trips], 1), factor)
        with b.body(new):
            in_tail = 0 if self.affine.is_multiple(trips, factor) else b.eq(new.index, b.sub(groups, 1))
            state = [carry.current for carry in carries]
            goes_on: list[Op] = []
            running = b.value(1)  # no earlier lane has left the loop
            for lane in range(factor):
                self.when = b.and_(running, b.not_(b.and_(in_tail, b.lt(last_lane, lane))))
                state = self._lane(loop, b.add(b.mul(new.index, factor), lane), state)
                goes_on.append(self[loop.again])
                running = b.and_(running, goes_on[-1])
            new.again = b.tree(Kind.AND, goes_on)
            for carry, value in zip(carries, state, strict=True):
                b.set_next(carry, value)
        self.when = b.value(1)
        self.values.update((old.final, carry.final) for old, carry in zip(loop.carries, carries, strict=True))

    def _lane(self, loop: Loop, iteration: Op, state: list[Op]) -> list[Op]:
        """Copy one iteration under `when`, and give the carried values after it."""
        b = self.b
        self.values[loop.index] = b.assume(iteration, loop.index.type)
        self.values.update((old.current, value) for old, value in zip(loop.carries, state, strict=True))
        self.block(loop.body)
        b.span = loop.span
        return [b.select(self.when, self[old.next], value) for old, value in zip(loop.carries, state, strict=True)]


def _factor(loop: Loop, trips: Op) -> int:
    factor = max(min(loop.unroll, trips.type.hi), 1)
    if factor * len(loop.body) > limits.MAX_OPERATIONS:
        message = f"unrolling this loop {factor} times makes more than {limits.MAX_OPERATIONS:,} operations"
        raise CompileError(message, loop.span, "unroll it by a smaller factor")
    return factor
