"""Float powers. A constant exponent or base often saves the logarithm, or the whole operator."""

from __future__ import annotations

import numpy as np

from ipgen.frontend.scalars.conversions import Operator, cast
from ipgen.frontend.tracing.folding import run
from ipgen.frontend.tracing.trace import Trace
from ipgen.frontend.tracing.values import Scalar, lift, settle
from ipgen.frontend.types.numbers import format_of, is_float
from ipgen.ir import elementary, floats
from ipgen.ir.nodes import Kind, Op
from ipgen.numerics.elementary import Elementary, Routine

_PRODUCTS = (-2, -1, 2, 3, 4)  # the exponents for which roundings add up to no more than 3 ULP


def float_power(t: Trace, function: Operator, spelling: str, kind: type, base: Scalar, exponent: Scalar) -> Scalar:
    x, y = cast(t, base, kind), cast(t, exponent, kind)
    f = format_of(kind)
    radix, power = (None if each.op.constant is None else float(settle(each)) for each in (x, y))
    if power == 1:
        return x
    if power == 0 or radix == 1:
        return lift(t, kind(1))
    # NumPy's ufunc squares by a product. The operator calls C's pow, which differs from that once in a thousand.
    if power != 2 or not (function is np.power or f.width == 16):
        t.inexact(spelling)
    if power in _PRODUCTS:
        return Scalar(kind, _product(t, x, int(power)))
    if power in (0.5, -0.5):
        return Scalar(kind, _root(t, function, x, exponent, inverse=power < 0))
    if radix == 2:
        return Scalar(kind, elementary.by_name(t, "exp2", f, y.op))
    if radix is not None and 0 < radix < np.inf:
        return Scalar(kind, elementary.routine(t, Elementary(Routine.POW, f, x.op.integer), y.op))
    return Scalar(kind, elementary.by_name(t, "pow", f, x.op, y.op))


def as_root_at_half(t: Trace, function: Operator, base: Scalar, exponent: Scalar, power: Scalar) -> Scalar:
    """A root differs from a power at -0.0 and -inf. Releases differ in which an array gets, so NumPy is asked."""
    kind = power.type
    if not (issubclass(kind, np.floating) and is_float(base.type) and is_float(exponent.type)):
        return power

    def is_root(value: float) -> bool:
        return bool(np.isnan(run(t, function, np.full(2, -np.inf, base.type), exponent.type(value))[0]))

    if not is_root(0.5):
        return power
    # An inner loop sees the exponent only after it is rounded to the result's type.
    y = cast(t, exponent, kind) if is_root(0.5 + 2**-40) else exponent
    half = t.eq(y.op, lift(t, y.type(0.5)).op)
    x, result = cast(t, base, kind).op, power.op
    if half.constant == 0 or (result.kind is Kind.FSQRT and result.operands[0] is x):
        return power
    for operand, root in ((-0.0, -0.0), (-np.inf, np.nan)):
        result = t.select(t.and_(half, t.eq(x, lift(t, kind(operand)).op)), lift(t, kind(root)).op, result)
    return Scalar(kind, result)


def _product(t: Trace, x: Scalar, power: int) -> Op:
    f = format_of(x.type)
    factor = t.op(Kind.FDIV, lift(t, x.type(1)).op, x.op, attr=f) if power < 0 else x.op
    result = factor
    for bit in f"{abs(power):b}"[1:]:
        result = t.op(Kind.FMUL, result, result, attr=f)
        if bit == "1":
            result = t.op(Kind.FMUL, result, factor, attr=f)
    return result


def _root(t: Trace, function: Operator, x: Scalar, exponent: Scalar, inverse: bool) -> Op:
    """Unlike a root, a power ignores the sign of a zero or an infinity, except where NumPy itself takes a root."""
    f, operand = format_of(x.type), x.op
    if not np.isnan(run(t, function, x.type(-np.inf), settle(exponent))):
        unsigned = t.or_(floats.is_zero(t, operand, f), t.not_(floats.is_finite(t, operand, f)))
        operand = t.select(unsigned, floats.magnitude(t, operand, f), operand)
    return elementary.by_name(t, "rsqrt", f, operand) if inverse else t.op(Kind.FSQRT, operand, attr=f)
