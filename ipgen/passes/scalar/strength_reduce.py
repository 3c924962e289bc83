"""Strength reduction: a product becomes shifts or hard multipliers.

x * 7    ->    (x << 3) - x
x * y    ->    (high(x) * y << 18) + low(x) * y, where x is too wide for one multiplier. `tiling.py` makes the cuts
"""

from functools import reduce
from typing import NamedTuple

from ipgen.analysis.widths import ALL, wrapped_widths
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import BIT
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.scalar.digits import FEW_DIGITS, signed_digits
from ipgen.passes.scalar.tiling import Factor, Limb, tile_product
from ipgen.targets import Dsp

_MAX_CASCADE = 3  # multipliers


@compiler_pass(Level.LOOPS, Level.UNITS)
def reduce_strength(function: Function, context: Context) -> Function:
    return _Multiplications(function, context.target.part.dsp).function(function)


class _Shifted(NamedTuple):
    """Stands for `value << shift`."""

    value: Op
    shift: int


class _Multiplications(Rewriter):
    def __init__(self, function: Function, dsp: Dsp) -> None:
        super().__init__(function.span)
        self.dsp = dsp
        self.widths = wrapped_widths(function.body, function.outputs)

    def op(self, op: Op) -> Op:
        if op.kind is not Kind.MUL:
            return self.copy(op)
        x, y = (self[operand] for operand in op.operands)
        if x.kind is Kind.CONST and y.kind is not Kind.CONST:
            x, y = y, x
        width = self.widths.get(op, ALL)
        product = self._product(x, y, width)
        return self.b.assume(product, op.type) if width == ALL else product

    def _product(self, x: Op, y: Op, width: int) -> Op:
        """Right in its low `width` bits. If either factor is constant, `y` is."""
        b = self.b
        if y.constant is not None and len(digits := signed_digits(y.constant, width)) <= FEW_DIGITS:
            total = b.value(0)
            for sign, shift in sorted(digits, reverse=True):  # a positive digit first, which saves a negation
                total = b.op(Kind.ADD if sign > 0 else Kind.SUB, total, b.shl(x, shift))
            return total
        if x.type.within(BIT) or y.type.within(BIT):
            return self._multiply(x, y)
        return self._sum(self._partial_products(x, y, width))

    def _partial_products(self, x: Op, y: Op, width: int) -> list[_Shifted]:
        b = self.b
        x, y = (b.wrap(factor, width) if factor.type.width >= width else factor for factor in (x, y))
        factors = (Factor(factor.type.width, factor.type.signed) for factor in (x, y))
        return [
            _Shifted(self._multiply(self._limb(x, tile.x), self._limb(y, tile.y)), tile.x.shift + tile.y.shift)
            for tile in tile_product(*factors, width, self.dsp)
        ]

    def _limb(self, factor: Op, limb: Limb) -> Op:
        return self.b.wrap(self.b.shr(factor, limb.shift), limb.bits, limb.signed)

    def _multiply(self, x: Op, y: Op) -> Op:
        """A factor of one bit takes no multiplier."""
        b = self.b
        for bit, other in ((x, y), (y, x)):
            if bit.type.width == 1:
                return b.select(b.wrap(bit, 1), b.sub(0, other) if bit.type.signed else other, 0)
        return b.mul(x, y)

    def _sum(self, terms: list[_Shifted]) -> Op:
        """As a tree, in which terms of like weight meet first."""
        terms = sorted(terms, key=lambda term: term.shift)
        if self.dsp.adder_bits:
            terms = [reduce(self._add, cascade) for cascade in _cascades(terms)]
        while len(terms) > 1:
            odd = len(terms) % 2
            sums = [self._add(terms[at], terms[at + 1]) for at in range(odd, len(terms), 2)]
            terms = terms[:odd] + sums
        return self.b.shl(terms[0].value, terms[0].shift)

    def _add(self, low: _Shifted, high: _Shifted) -> _Shifted:
        """Bits below the higher term's shift pass straight through, so only the rest needs an adder."""
        b = self.b
        gap = high.shift - low.shift
        if not gap:
            return _Shifted(b.add(low.value, high.value), low.shift)
        upper = b.shl(b.add(b.shr(low.value, gap), high.value), gap)
        return _Shifted(b.or_(upper, b.wrap(low.value, gap)), low.shift)


def _cascades(terms: list[_Shifted]) -> list[list[_Shifted]]:
    """Runs in which each multiplier's post-adder takes the sum so far. They are too short to deepen the tree."""
    count = 1 << ((len(terms) - 1) // _MAX_CASCADE).bit_length()
    return [terms[len(terms) * run // count : len(terms) * (run + 1) // count] for run in range(count)]
