"""Complex arithmetic, as arithmetic on the parts."""

from __future__ import annotations

import functools
import operator
import sys

import numpy as np

from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.branches.if_conversion import truth
from ipgen.frontend.branches.unions import merge, numbers_among
from ipgen.frontend.numbers import casts, reals
from ipgen.frontend.scalars import conversions
from ipgen.frontend.scalars.conversions import Operator
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Complex, Scalar, as_complex, is_constant, lift, options_of
from ipgen.frontend.types.numbers import COMPLEX_TYPES, format_of, is_fixed, is_float, is_numpy
from ipgen.ir import floats

_WHOLE_TYPES = {part: whole for whole, part in COMPLEX_TYPES.items()}
_LARGEST_POWER = 100  # beyond it, Python and NumPy go through the logarithm


def operate(t: Trace, function: Operator, *operands: Value) -> Value:
    """Any operator but `abs`, where an operand is complex."""
    if reals.may_be_fixed(t, *operands):
        raise t.error("a complex number is made of floats", "cast the fixed-point number first: `f32(x)`")
    whole = type(folding.run(t, function, *(sample(t, operand) for operand in operands)))
    if len(operands) == 1:
        [z] = filter(None, map(as_complex, operands))
        return Complex(reals.operate(t, function, z.real), reals.operate(t, function, z.imag))
    if function in (operator.eq, operator.ne):
        a, b = (as_complex(x) or Complex(x, 0) for x in operands)
        both = (truth(t, reals.operate(t, operator.eq, *pair)) for pair in ((a.real, b.real), (a.imag, b.imag)))
        return Scalar(whole, t.xor(t.and_(*both), function is operator.ne))
    if function not in _BINARY:
        raise t.error("kernels cannot order complex numbers", "compare their `.real`, or their `abs`")
    a, b = operands
    return _BINARY[function](t, _promoted(t, a, whole), b if function is operator.pow else _promoted(t, b, whole))


def sample(t: Trace, value: Value) -> Value:
    """A constant of the type that `value` has on the path where that is widest."""
    if is_constant(value):
        return value
    z = as_complex(value)
    kinds = [number.type for number in numbers_among(options_of(t, z.real if z else value))] or [lift(t, value).type]
    ones = [_WHOLE_TYPES.get(kind, kind)(1) if z else kind(1) for kind in kinds]
    return functools.reduce(operator.mul, ones)


def _promoted(t: Trace, value: Value, whole: type) -> Value:
    """As the result's type, but a real number stays real, and a part that may still be a Python number stays so."""
    part = COMPLEX_TYPES[whole]

    def one(x: Value) -> Value:
        kinds = [number.type for number in numbers_among(options_of(t, x))]
        return x if len(kinds) > 1 and part in kinds else casts.cast(t, x, part)

    z = as_complex(value)
    return Complex(one(z.real), one(z.imag)) if z else one(value)


def _stays_real(t: Trace, x: Value) -> bool:
    """Python 3.14 computes with a real operand as it is. NumPy, and Python before that, give it a zero part."""
    return sys.version_info >= (3, 14) and not is_numpy(type(sample(t, x)))


def _sum(function: Operator, t: Trace, a: Value, b: Value) -> Complex:
    if isinstance(a, Complex) and isinstance(b, Complex):
        return Complex(reals.operate(t, function, a.real, b.real), reals.operate(t, function, a.imag, b.imag))
    if isinstance(a, Complex):
        imag = a.imag if function is operator.sub or _stays_real(t, b) else _plus_zero(t, a.imag)
        return Complex(reals.operate(t, function, a.real, b), imag)
    imag = reals.operate(t, operator.neg, b.imag) if function is operator.sub else b.imag
    return Complex(reals.operate(t, function, a, b.real), imag if _stays_real(t, a) else _plus_zero(t, imag))


def _plus_zero(t: Trace, value: Value) -> Value:
    """`value + 0.0`, which only clears the sign of a zero, and so needs no adder."""

    def one(x: Scalar) -> Scalar:
        is_zero = t.not_(conversions.truth(t, x))
        return Scalar(x.type, t.select(is_zero, 0, x.op)) if is_float(x.type) else x

    return apply(t, one, value)


def _product(t: Trace, a: Value, b: Value) -> Complex:
    add, sub, mul = (functools.partial(reals.operate, t, f) for f in (operator.add, operator.sub, operator.mul))
    if isinstance(a, Complex) and isinstance(b, Complex):
        if is_constant((a.real, a.imag)):
            a, b = b, a
        if is_constant((b.real, b.imag)) and (b.real == 0 or b.imag == 0):
            across = functools.partial(_beside_zero_product, t)
            if b.imag == 0:
                return Complex(
                    across(mul(a.real, b.real), a.imag, -b.imag), across(mul(a.imag, b.real), a.real, b.imag)
                )
            return Complex(across(mul(a.imag, -b.imag), a.real, b.real), across(mul(a.real, b.imag), a.imag, b.real))
        t.inexact("a complex product")
        return Complex(sub(mul(a.real, b.real), mul(a.imag, b.imag)), add(mul(a.real, b.imag), mul(a.imag, b.real)))
    z, x = (a, b) if isinstance(a, Complex) else (b, a)
    real, imag = mul(z.real, x), mul(z.imag, x)
    if _stays_real(t, x):
        return Complex(real, imag)
    return Complex(_beside_zero_product(t, real, z.imag, -0.0), _beside_zero_product(t, imag, z.real, 0.0))


def _beside_zero_product(t: Trace, term: Value, factor: Value, zero: float) -> Value:
    """`term + factor * zero`. That product is a zero or a NaN, so it needs no multiplier, and the sum no adder."""

    def one(x: Scalar, y: Scalar) -> Scalar:
        if not is_float(x.type):
            return x
        f, y = format_of(x.type), conversions.cast(t, y, x.type)
        negative_zero = t.xor(floats.sign(t, y.op, f), bool(np.signbit(zero)))
        total = t.select(t.and_(floats.is_zero(t, x.op, f), t.not_(negative_zero)), 0, x.op)
        return Scalar(x.type, t.select(floats.is_finite(t, y.op, f), total, f.quiet_nan))

    return apply(t, one, term, factor)


def _quotient(t: Trace, a: Value, b: Value) -> Complex:
    """Smith's method, as in NumPy: the ratio of the divisor's parts keeps its square from overflowing."""
    t.inexact("a complex quotient")
    add, sub, mul, div = (
        functools.partial(reals.operate, t, f) for f in (operator.add, operator.sub, operator.mul, operator.truediv)
    )
    if not isinstance(b, Complex):
        scale = div(1, b)
        return Complex(mul(a.real, scale), mul(a.imag, scale))
    a = a if isinstance(a, Complex) else Complex(a, 0)
    upright = truth(t, reals.operate(t, operator.lt, *(reals.operate(t, abs, part) for part in (b.real, b.imag))))
    # Turning both by a right angle makes the divisor's real part the larger.
    a, b = (merge(t, upright, Complex(z.imag, reals.operate(t, operator.neg, z.real)), z) for z in (a, b))
    ratio = div(b.imag, b.real)
    ratio = merge(t, truth(t, b.real), ratio, b.real)  # a zero divisor gives infinities, not NaNs
    scale = div(1, add(b.real, mul(b.imag, ratio)))
    return Complex(mul(add(a.real, mul(a.imag, ratio)), scale), mul(sub(a.imag, mul(a.real, ratio)), scale))


def _power(t: Trace, base: Value, exponent: Value) -> Value:
    whole = is_constant(exponent) and not as_complex(exponent) and float(exponent).is_integer()
    if not isinstance(base, Complex) or not whole or abs(exponent) >= _LARGEST_POWER:
        raise t.error("a complex power needs a small, constant, whole exponent", "write `np.exp(w * np.log(z))`")
    one = type(sample(t, base))(1)
    result = base if exponent else one
    for bit in f"{abs(int(exponent)):b}"[1:]:
        result = _product(t, result, result)
        result = _product(t, result, base) if bit == "1" else result
    return _quotient(t, one.real, result) if exponent < 0 else result


def conjugate(t: Trace, value: Value) -> Value:
    z = as_complex(value)
    return Complex(z.real, reals.operate(t, operator.neg, z.imag)) if z else part(t, value, "real")


def part(t: Trace, value: Value, name: str) -> Value:
    """`value.real` or `value.imag`, which real numbers have too."""
    if z := as_complex(value):
        return getattr(z, name)

    def one(x: Scalar) -> Scalar:
        if is_fixed(x.type):
            raise t.error("a fixed-point number has no complex parts", "use the number itself")
        kind = conversions.result_type(t, operator.attrgetter(name), x)
        return Scalar(kind, x.op if name == "real" else t.value(0))

    return apply(t, one, value)


_BINARY = {
    operator.add: functools.partial(_sum, operator.add),
    operator.sub: functools.partial(_sum, operator.sub),
    operator.mul: _product,
    operator.truediv: _quotient,
    operator.pow: _power,
}
