"""Operation splitting: logic that is too slow for one clock becomes several steps, with room for registers between.

x >> n    ->    (x >> (n & 56)) >> (n & 7)
"""

from collections.abc import Callable, Collection, Mapping

from ipgen.ir.nodes import Block, Kind, Op
from ipgen.ir.rewriter import LoopRewriter
from ipgen.ir.rounding import ceil_div
from ipgen.passes.scalar.limbs import ADDERS, LimbRewriter

SPLITTABLE = ADDERS | {Kind.MIN, Kind.MAX, Kind.LT, Kind.EQ, Kind.SHL, Kind.SHR, Kind.BIT_LENGTH}


class Splitter(LimbRewriter):
    """Call `prepare` first."""

    def prepare(
        self,
        block: Block,
        slow: Collection[Op],
        too_slow: Callable[[Op], bool],
        adder_bits: int,
        widths: Mapping[Op, int],
    ) -> None:
        """The `slow` operations are split until no step is `too_slow`, and no adder is wider than `adder_bits`."""
        self.slow = set(slow)
        self.too_slow = too_slow
        adders = [op for op in slow if op.kind in ADDERS]
        widest = max((widths[op] for op in adders), default=1)
        limbs = ceil_div(widest, adder_bits)
        self.choose(block, adders, ceil_div(widest, limbs), widths)

    def op(self, op: Op) -> Op:
        new = super().op(op)
        return self._fitted(new) if op in self.slow and op.kind not in ADDERS else new

    def _fitted(self, op: Op) -> Op:
        if op.kind not in SPLITTABLE - ADDERS or not self.too_slow(op):
            return op
        return self.b.assume(self._halved(op), op.type)

    def _halved(self, op: Op) -> Op:
        b, fit = self.b, self._fitted
        x, y = op.operands[0], op.operands[-1]
        if op.kind in (Kind.SHL, Kind.SHR):
            return self._shift_twice(op.kind, x, y)
        if op.kind in (Kind.MIN, Kind.MAX):
            return b.select(fit(b.lt(x, y)), *((x, y) if op.kind is Kind.MIN else (y, x)))
        half = max(x.type.width, y.type.width) // 2
        x_low, x_high, y_low, y_high = b.wrap(x, half), b.shr(x, half), b.wrap(y, half), b.shr(y, half)
        if op.kind is Kind.EQ:
            return b.and_(fit(b.eq(x_low, y_low)), fit(b.eq(x_high, y_high)))
        if op.kind is Kind.LT:
            borrow = fit(b.lt(x_low, y_low))
            return fit(b.lt(b.shl(x_high, 1), b.or_(b.shl(y_high, 1), borrow)))
        low, high = (fit(b.op(Kind.BIT_LENGTH, part)) for part in (x_low, x_high))
        return b.select(fit(b.eq(x_high, 0)), low, b.add(high, half))

    def _shift_twice(self, kind: Kind, x: Op, count: Op) -> Op:
        """The long shift is next to the narrow end: first on the way down, and last on the way up."""
        b = self.b
        varying, zeros = shift_steps(count)
        half = varying.type.width // 2
        steps = [b.shl(b.wrap(varying, half), zeros), b.shl(b.shr(varying, half), zeros + half)]
        for step in steps if kind is Kind.SHL else reversed(steps):
            x = self._fitted(b.op(kind, x, step))
        return x


def shift_steps(count: Op) -> tuple[Op, int]:
    """The bits of a shift's count that vary, each of which takes a row of multiplexers, and the zeros below them."""
    if count.kind is Kind.SHL and (zeros := count.operands[1].constant) is not None:
        return count.operands[0], zeros
    return count, 0


class LoopSplitter(Splitter, LoopRewriter):
    pass
