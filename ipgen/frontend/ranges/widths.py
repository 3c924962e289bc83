"""How wide a slice can be when its bounds move together, as in `a[4 * i : 4 * (i + 1)]`."""

from __future__ import annotations

from collections import Counter

from ipgen.frontend.ranges.path_conditions import unassumed
from ipgen.ir.nodes import Kind, Op

_DEPTH = 4  # of the sums and products that are opened


def widest(start: Op, stop: Op, length: int) -> int:
    """A bound on the items of `[start:stop]`, in a sequence of at most `length`."""
    stop = unassumed(stop)
    # A stop that wraps round to a small number only makes the slice shorter.
    if (
        stop.kind is Kind.WRAP
        and stop.operands[0].type.lo >= stop.type.lo
        and (not stop.type.signed or stop.type.width >= 32)
    ):
        stop = stop.operands[0]
    terms: Counter[Op | None] = Counter()
    _gather(terms, stop, 1, _DEPTH)
    _gather(terms, start, -1, _DEPTH)
    ends = [sorted((n * op.type.lo, n * op.type.hi)) if op else (n, n) for op, n in terms.items()]
    least, most = (sum(end[side] for end in ends) for side in (0, 1))
    return min(most, length) if least >= 0 else length


def _gather(terms: Counter[Op | None], op: Op, scale: int, depth: int) -> None:
    """Add `scale * op` to a sum of multiples. None stands for 1."""
    op = unassumed(op)
    factor = op.operands[-1].constant if op.operands else None
    if op.constant is not None:
        terms[None] += scale * op.constant
    elif depth and op.kind in (Kind.ADD, Kind.SUB):
        _gather(terms, op.operands[0], scale, depth - 1)
        _gather(terms, op.operands[1], scale if op.kind is Kind.ADD else -scale, depth - 1)
    elif depth and op.kind in (Kind.MUL, Kind.SHL) and factor is not None:
        _gather(terms, op.operands[0], scale * factor if op.kind is Kind.MUL else scale << factor, depth - 1)
    else:
        terms[op] += scale
