"""Constant folding, algebraic simplification and common-subexpression elimination, which the builder does as it copies.

It also removes the loops that run once or never:

    for i in range(1): f(i)    ->    f(0)
"""

from dataclasses import replace

from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass


@compiler_pass(Level.LOOPS, Level.UNITS, without=(Kind.PEEK,), per_item=True, across_stages=True)
def simplify(function: Function, _: Context) -> Function:
    return _Simplifier(function).function(function)


class _Simplifier(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function.span)
        self.inlining = 0

    def op(self, op: Op) -> Op:
        if self.inlining and op.kind is Kind.LOAD:
            op = replace(op, attr=replace(op.access, stale_in=None))
        return self.copy(op)

    def loop(self, loop: Loop) -> None:
        guard = self[loop.guard]
        trips = loop.trips and self[loop.trips]
        if guard.constant == 0 or (trips and trips.type.hi <= 0):
            self.values.update((carry.final, self[carry.init]) for carry in loop.carries)
        elif trips and trips.constant == 1 and guard.constant == 1 and loop.ii is None:
            self._inline(loop)
        else:
            super().loop(loop)

    def _inline(self, loop: Loop) -> None:
        self.values[loop.index] = self.b.value(0)
        self.values.update((carry.current, self[carry.init]) for carry in loop.carries)
        self.inlining += 1
        self.block(loop.body)
        self.inlining -= 1
        self.values.update((carry.final, self[carry.next]) for carry in loop.carries)
