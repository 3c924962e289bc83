"""Resource sharing between exclusive branches: operations that are never needed together become one.

select(c, a / b, x / y)    ->    select(c, a, x) / select(c, b, y)
"""

from collections.abc import Iterable
from itertools import groupby

from ipgen.analysis.exclusion import Group, distinguishing, predecessors
from ipgen.analysis.guards import emit_guard
from ipgen.ir.nodes import Block, Function, Kind, Op
from ipgen.ir.rewriter import Rewriter


def merge_exclusive(function: Function, groups: Iterable[Group]) -> Function:
    """The operations of a group must lie in one run of a block, and depend on no other of the group."""
    return _Merger(function, groups).function(function)


class _Merger(Rewriter):
    drops_idle_carries = False

    def __init__(self, function: Function, groups: Iterable[Group]) -> None:
        super().__init__(function.span)
        self.group_of = {op: group for group in groups for op in group}
        self.merged: dict[Op, Op] = {}

    def block(self, block: Block) -> None:
        for _, nodes in groupby(block, lambda node: isinstance(node, Op)):
            run = list(nodes)
            ops = [node for node in run if isinstance(node, Op)]
            super().block(run if self.group_of.keys().isdisjoint(ops) else self._reordered(ops))

    def _reordered(self, ops: list[Op]) -> Block:
        """So that all that a group needs comes before any of it."""
        before = predecessors(ops)
        needs = dict(before)
        for op in (op for op in ops if op in self.group_of):
            group = self.group_of[op]
            conditions = sorted((bit for when in distinguishing(group).values() for bit, _ in when), key=_serial)
            needs[op] = [*(earlier for member in group for earlier in before[member]), *conditions]
        order: dict[Op, None] = {}
        pending = ops[::-1]
        while pending:
            if missing := [op for op in needs[pending[-1]] if op in needs and op not in order]:
                pending += reversed(missing)
            else:
                order[pending.pop()] = None
        return list(order)

    def op(self, op: Op) -> Op:
        if op not in self.group_of:
            return self.copy(op)
        if op not in self.merged:
            self.merged |= dict.fromkeys(self.group_of[op], self._merge(self.group_of[op]))
        # Where it is not needed, it now has another's value.
        return self.b.assume(self.merged[op], op.type)

    def _merge(self, group: Group) -> Op:
        b, last = self.b, list(group)[-1]
        operands = [self[operand] for operand in last.operands]
        for op, when in distinguishing(group).items():
            condition = emit_guard(b, when, self.__getitem__)
            own = self._lined_up(op, operands)
            operands = [b.select(condition, mine, other) for mine, other in zip(own, operands, strict=True)]
        return b.op(last.kind, *operands, attr=last.attr)

    def _lined_up(self, op: Op, others: list[Op]) -> list[Op]:
        """Its operands, swapped if that saves a multiplexer or keeps a multiplier's wide factors together."""
        own = [self[operand] for operand in op.operands]
        if op.kind is Kind.MUL:
            swap = _excess(own) * _excess(others) < 0
        else:
            swap = op.kind in (Kind.FADD, Kind.FMUL) and (own[0] is others[1] or own[1] is others[0])
        return own[::-1] if swap else own


def _excess(factors: list[Op]) -> int:
    return factors[0].type.width - factors[1].type.width


def _serial(op: Op) -> int:
    return op.serial
