"""Narrows a value by a condition that was tested after its selects were made."""

from __future__ import annotations

from ipgen.frontend.ranges.path_conditions import PathCondition, unassumed
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import BIT

_DEPTH = 4  # of the selects that are opened
_LOGIC = (Kind.AND, Kind.OR, Kind.XOR, Kind.SELECT)


def pruned(builder: Builder, op: Op, given: Op, path: PathCondition, depth: int = _DEPTH) -> Op | None:
    """A value that equals `op` whenever `path` holds and the bit `given` is set. None if that never happens."""
    given = _decided(builder, given, path, _DEPTH + 2)
    if (narrower := path.given(given, True)) is None:
        return None
    select = unassumed(op)
    if select.kind is Kind.SELECT and depth and given.constant is None:
        test, *arms = select.operands
        ways = [path.given(test, holds) for holds in (True, False)]
        left = [way and pruned(builder, arm, given, way, depth - 1) for arm, way in zip(arms, ways, strict=True)]
        if not (kept := [arm for arm in left if arm]):
            return None
        if kept != arms:
            op = builder.assume(kept[0] if len(kept) == 1 else builder.select(test, *kept), op.type)
    values = narrower.range_of(op)
    return op if values is None or values == op.type else builder.assume(op, values)


def _decided(builder: Builder, bit: Op, path: PathCondition, depth: int) -> Op:
    """`bit`, with what `path` knows put in."""
    if (known := path.range_of(bit)) and known.lo == known.hi:
        return builder.value(known.lo)
    if not depth or bit.kind not in _LOGIC or not all(part.type.within(BIT) for part in bit.operands):
        return bit
    return builder.op(bit.kind, *(_decided(builder, part, path, depth - 1) for part in bit.operands))
