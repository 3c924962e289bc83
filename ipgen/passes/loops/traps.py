"""A failed check of a debug build stops its process: no later effect happens, and every loop round it ends.

for i in r: trap if bad; a[i] = x    ->    for i in r: trap if bad; a[i] = x if not bad; break if bad
"""

from dataclasses import replace

from ipgen.analysis.affine import Affine
from ipgen.analysis.integer_sets import IntegerSets, within_budget
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, Parallel, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import BIT
from ipgen.passes.base import Context, compiler_pass


@compiler_pass(Level.LOOPS, across_stages=True)
def stop_at_traps(function: Function, _: Context) -> Function:
    if not _may_trap(function.body):
        return function
    return _Stopper(function.span).function(_Pruner(function).function(function))


def _may_trap(block: Block) -> bool:
    return any(op.kind is Kind.TRAP for op in operations(block))


class _Pruner(Rewriter):
    """Drops the checks that cannot fail, such as that of `a[i]` for `i in range(len(a))`."""

    def __init__(self, function: Function) -> None:
        super().__init__(function.span)
        self.affine = Affine(function.body)

    def op(self, op: Op) -> Op:
        if op.kind is Kind.TRAP:
            with within_budget():
                sets = IntegerSets(self.affine)
                if not sets.typed(sets.where(op.guard) & sets.domain(self.affine.nests[op])):
                    return self.b.value(0)
        return self.copy(op)


class _Stopper(Rewriter):
    """`when` says that no check has failed so far."""

    def op(self, op: Op) -> Op:
        new = self.copy(op)
        if op.kind is Kind.TRAP:
            self.when = self.b.and_(self.when, self.b.not_(self[op.guard]))
        return new

    def loop(self, loop: Loop) -> None:
        if not _may_trap(loop.body):
            return super().loop(loop)
        b = self.b
        new = self.blank_copy(loop)
        sound = b.carry(new, 1, BIT, "sound")
        with self.copy_loop(loop, new):
            self.block(loop.body)
            new.again = sound.next = self.when
            self.when = b.value(1)
        self.when = b.and_(self.when, sound.final)
        return None

    def parallel(self, parallel: Parallel) -> None:
        before = self.when
        with self.b.scope() as ahead:
            self.block(parallel.ahead)
        after_ahead, self.when = self.when, before
        with self.b.scope() as body:
            self.block(parallel.body)
        self.b.block.append(replace(parallel, ahead=ahead, body=body))
        self.when = self.b.and_(after_ahead, self.when)
