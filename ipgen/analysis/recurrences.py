"""How long a loop's iterations wait for each other, estimated before there is a schedule."""

from collections.abc import Callable, Iterable
from math import ceil

from ipgen.analysis.cycles import on_cycles
from ipgen.ir.nodes import Function, Kind, Loop, Op, operations
from ipgen.ir.ops import FLOATS

Latency = Callable[[Op], float]  # in cycles: a fraction for logic, and a round trip for a LOAD

_WIRING = {Kind.WRAP, Kind.ASSUME, Kind.SELECT}
# A cycle of only such operations is a reduction or an XOR network, which later passes shorten.
_COLLAPSIBLE = (
    _WIRING | {Kind.ADD, Kind.SUB},
    _WIRING | {Kind.MIN, Kind.MAX, Kind.LT, Kind.EQ, Kind.AND, Kind.OR, Kind.XOR, Kind.SHL, Kind.SHR, Kind.PARITY},
)
_SURELY_SLOW = 1.5  # cycles of plain logic, more than the tuner's rewrites will save


class Recurrences:
    """Of an innermost loop. `cycles` is about the II that they would set, and never much less."""

    def __init__(self, loop: Loop, latency: Latency, function: Function | None = None) -> None:
        cyclic = on_cycles(loop)
        self.ops = [op for op in operations(loop.body) if op in cyclic]
        self.loads = [op for op in self.ops if op.kind is Kind.LOAD]
        length = longest_path(self.ops, latency)
        self.cycles = ceil(length)
        kinds = {op.kind for op in self.ops}
        if floats := kinds & FLOATS:
            reduction = (
                loop.counted and floats in ({Kind.FADD}, {Kind.FMUL}) and function and may_reorder(function, loop)
            )
            self.slow = length > 1 and not reduction
        else:
            collapsible = loop.counted and any(kinds <= group for group in _COLLAPSIBLE)
            self.slow = length > (1 if Kind.MUL in kinds else _SURELY_SLOW) and not collapsible


def may_reorder(function: Function, loop: Loop) -> bool:
    """Whether the order of the float sums and products that the loop carries is the compiler's to choose."""
    if function.reassociate or not function.unordered:
        return function.reassociate
    return all(op.span in function.unordered for op in on_cycles(loop) if isinstance(op, Op) and op.kind in FLOATS)


def longest_path(ops: Iterable[Op], latency: Latency) -> float:
    """Through those operations alone, which are in program order."""
    finish: dict[Op, float] = {}
    for op in ops:
        finish[op] = max((finish.get(operand, 0) for operand in op.operands), default=0) + latency(op)
    return max(finish.values(), default=0)
