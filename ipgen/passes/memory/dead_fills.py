"""Dead-store elimination for FILLs: an on-chip array is not cleared if each element is written before it is read.

fill t, 0; for i in r: t[i] = a[i]; for i in r: use(t[i])    ->    for i in r: t[i] = a[i]; for i in r: use(t[i])
"""

from collections import defaultdict

from ipgen.analysis.affine import Affine
from ipgen.analysis.integer_sets import within_budget
from ipgen.analysis.liveness import Liveness
from ipgen.ir.attributes import Storage
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass

_MAX_ACCESSES = 256  # to one array


@compiler_pass(Level.LOOPS)
def remove_dead_fills(function: Function, _: Context) -> Function:
    accesses: dict[Storage, list[Op]] = defaultdict(list)
    for op in operations(function.body):
        if isinstance(op.attr, Storage) and not op.attr.persistent and (op.attr.sent_by or not op.attr.pinned):
            accesses[op.attr].append(op)
    for storage, ops in accesses.items():
        if storage.sent_by:
            ops += (op for op in operations(function.body) if op.kind is Kind.SEND and op.attr == storage.sent_by)
    candidates = {storage: ops for storage, ops in accesses.items() if _worth_asking(ops)}
    if not candidates:
        return function
    affine = Affine(function.body)
    dead: set[Op] = set()
    for storage, ops in candidates.items():
        with within_budget():
            unseen = Liveness(affine, storage, ops).dead_fills(function.body, function.repeats)
            dead.update(op for op in unseen if op.kind is Kind.FILL)
    return _Remover(function, dead).function(function) if dead else function


def _worth_asking(accesses: list[Op]) -> bool:
    """An array whose elements are only ever updated, as a histogram's are, needs its FILL."""
    if len(accesses) > _MAX_ACCESSES or not any(op.kind is Kind.FILL for op in accesses):
        return False
    first_at = {op.operands[-1]: op for op in reversed(accesses) if op.kind is not Kind.FILL}
    return any(op.kind is Kind.SET for op in first_at.values())


class _Remover(Rewriter):
    def __init__(self, function: Function, dead: set[Op]) -> None:
        super().__init__(function.span)
        self.dead = dead

    def op(self, op: Op) -> Op:
        return self.b.value(0) if op in self.dead else self.copy(op)
