"""What an index is congruent to, once the operations that only take it round its array are left out."""

from math import gcd
from typing import NamedTuple

from ipgen.analysis.affine import Affine
from ipgen.analysis.polynomial import Poly
from ipgen.ir.nodes import Kind, Op

_MAX_DEPTH = 4


class Congruence(NamedTuple):
    """A value differs from `poly` by a multiple of `modulus`, which is 0 if they are equal."""

    poly: Poly
    modulus: int


def congruence(affine: Affine, value: Poly, depth: int = _MAX_DEPTH) -> Congruence:
    """It looks through `x % n`, `x & (n - 1)`, and the `x + n if x < 0 else x` of an index that counts from the end."""
    modulus = 0
    for monomial, coefficient in value.terms.items() if depth else ():
        if len(monomial) == 1 and (inner := _of_atom(affine, monomial[0], depth - 1)):
            value += (inner.poly - monomial[0]) * coefficient
            modulus = gcd(modulus, inner.modulus * coefficient)
    return Congruence(value, modulus)


def _of_atom(affine: Affine, op: Op, depth: int) -> Congruence | None:
    if op.kind is Kind.SELECT:
        if_set, if_clear = (congruence(affine, affine.poly(arm), depth) for arm in op.operands[1:])
        jump = (if_set.poly - if_clear.poly).constant
        return None if jump is None else Congruence(if_clear.poly, gcd(jump, if_set.modulus, if_clear.modulus))
    period = 1 << op.range.width if op.kind is Kind.WRAP else op.operands[1].constant if op.kind is Kind.MOD else None
    if not period:
        return None
    inner = congruence(affine, affine.poly(op.operands[0]), depth)
    return Congruence(inner.poly, gcd(inner.modulus, period))
