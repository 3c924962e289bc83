"""Complex arithmetic, as arithmetic on the parts."""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
import sys
from collections.abc import Callable, Iterator

import numpy as np

from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.branches.if_conversion import truth
from ipgen.frontend.branches.unions import merge, numbers_among, pick
from ipgen.frontend.numbers import casts, reals
from ipgen.frontend.ranges.path_conditions import constant_choices
from ipgen.frontend.scalars import conversions
from ipgen.frontend.scalars.conversions import Operator
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.trace import Raises, Trace, Value
from ipgen.frontend.tracing.values import Complex, Scalar, Union, as_complex, is_constant, lift, options_of, settle
from ipgen.frontend.types.numbers import COMPLEX_TYPES, format_of, is_fixed, is_float
from ipgen.ir import floats
from ipgen.ir.nodes import Op

_WHOLE_TYPES = {part: whole for whole, part in COMPLEX_TYPES.items()}
_LARGEST_POWER = 100  # beyond it, Python and NumPy go through the logarithm


def operate(t: Trace, function: Operator, *operands: Value) -> Value:
    """Any operator but `abs`, where an operand is complex."""
    if reals.may_be_fixed(t, *operands):
        raise t.error("a complex number is made of floats", "cast the fixed-point number first: `f32(x)`")
    whole = type(folding.run(t, function, *(sample(t, operand) for operand in operands)))
    if len(operands) == 1:
        [z] = filter(None, map(as_complex, operands))
        return Complex(negative(t, z.real), negative(t, z.imag)) if function is operator.neg else z
    if function in (operator.eq, operator.ne):
        a, b = (as_complex(x) or Complex(apply(t, functools.partial(_at_least_f32, t), x), 0) for x in operands)
        both = (truth(t, reals.operate(t, operator.eq, *pair)) for pair in ((a.real, b.real), (a.imag, b.imag)))
        return Scalar(whole, t.xor(t.and_(*both), function is operator.ne))
    if function not in _BINARY:
        raise t.error("kernels cannot order complex numbers", "compare their `.real`, or their `abs`")
    a, b = operands
    if (result := _by_precision(t, function, a, b)) is not None:
        return result
    both_real = t.and_(_is_real(t, a), _is_real(t, b))
    if _keeps_reals(whole) and function in (operator.add, operator.sub):
        a, b = _neutral(t, a), _neutral(t, b) if function is operator.add else b
    result = _BINARY[function](t, _promoted(t, a, whole), b if function is operator.pow else _promoted(t, b, whole))
    if both_real.constant == 0 or not (z := as_complex(result)):
        return result
    return Complex(z.real, merge(t, both_real, 0, z.imag))


def _at_least_f32(t: Trace, x: Scalar) -> Scalar:
    """No complex type has narrower parts."""
    return conversions.convert(t, x, np.float32) if is_float(x.type) and format_of(x.type).width < 32 else x


def _is_real(t: Trace, value: Value) -> Op:
    """A variable may be complex on some paths only. On the others its imaginary part is the integer 0."""
    if not (z := as_complex(value)):
        return t.value(1)
    return next((each.when for each in options_of(t, z.imag) if each.value.type is int), t.value(0))


def _by_precision(t: Trace, function: Operator, a: Value, b: Value) -> Value:
    """The operation for each type of its operands, if its precision depends on the path. None if it does not."""
    if not any(isinstance(_real_part(x), Union) for x in (a, b)):
        return None
    cases, precisions = [], set()
    for when, x, y in _typed_pairs(t, a, b):
        with contextlib.suppress(Raises):  # such a path is taken not to occur
            kind = type(folding.run(t, function, sample(t, x), sample(t, y)))
            precisions.add(COMPLEX_TYPES.get(kind, kind))
            cases.append((when, x, y))
    if len(precisions) < 2:
        return None
    results = [
        (when, (operate if as_complex(x) or as_complex(y) else reals.operate)(t, function, x, y))
        for when, x, y in cases
    ]
    return pick(t, results)


def _real_part(value: Value) -> Value:
    return z.real if (z := as_complex(value)) else value


def _typed_pairs(t: Trace, a: Value, b: Value) -> Iterator[tuple[Op, Value, Value]]:
    """Each way to give both operands one type. Those that have the same tags go together."""
    left, right = _typed_options(t, a), _typed_options(t, b)
    together = [when for when, _ in left] == [when for when, _ in right]
    for (first, x), (second, y) in zip(left, right, strict=True) if together else itertools.product(left, right):
        if (when := t.and_(first, second)).constant != 0:
            yield when, x, y


def _typed_options(t: Trace, value: Value) -> list[tuple[Op, Value]]:
    """By the type of the real part, which is also that of the imaginary one."""
    z, real = as_complex(value), _real_part(value)
    if not isinstance(real, Union):
        return [(t.value(1), value)]
    imaginary = {each.value.type: each for each in options_of(t, z.imag)} if z else {}
    typed = []
    for option in real.options:
        if isinstance(option.value, Scalar):
            own, imag = settle(option.value), imaginary.get(option.value.type)
            if imag and option.value.type in _WHOLE_TYPES:
                rest = merge(t, imag.when, imag.value, imag.value.type(0)) if int in imaginary else settle(imag.value)
                own = Complex(own, rest)
            typed.append((option.when, own))
    return typed


def sample(t: Trace, value: Value) -> Value:
    """A constant of the type that `value` has on the path where that is widest."""
    if is_constant(value):
        return value
    z = as_complex(value)
    kinds = [number.type for number in numbers_among(options_of(t, z.real if z else value))] or [lift(t, value).type]
    ones = [_WHOLE_TYPES.get(kind, kind)(1) if z else kind(1) for kind in kinds]
    return functools.reduce(operator.mul, ones)


def _promoted(t: Trace, value: Value, whole: type) -> Complex:
    """As the result's type. A part that is sometimes a Python number, as a sum is at first, stays so."""
    part = COMPLEX_TYPES[whole]

    def one(x: Value) -> Value:
        kinds = [number.type for number in numbers_among(options_of(t, x))]
        return x if len(kinds) > 1 and part in kinds else casts.cast(t, x, part)

    if z := as_complex(value):
        return Complex(one(z.real), one(z.imag))
    return Complex(one(value), None if _keeps_reals(whole) else part(0))


def _keeps_reals(whole: type) -> bool:
    """NumPy gives a real operand a zero part. From 3.14, Python leaves it without one."""
    return whole is complex and sys.version_info >= (3, 14)


def _neutral(t: Trace, value: Value) -> Value:
    """With -0.0 for the part that it lacks on some paths, since adding that changes nothing."""
    z = as_complex(value)
    return Complex(z.real, merge(t, _is_real(t, value), -0.0, z.imag)) if z else value


def vanishes(t: Trace, value: Value) -> bool:
    """Whether it is sure to be a zero or a NaN. Sums and products with such a part need no float operator."""
    if isinstance(value, Union) or not is_float((x := lift(t, value)).type):
        return False
    f = format_of(x.type)
    choices = {bits for _, bits in constant_choices(x.op)}
    return bool(choices) and choices <= {0, 1 << f.width - 1, f.quiet_nan}


def _vanishing(t: Trace, kind: type, negative: Op, nan: Op) -> Scalar:
    f = format_of(kind)
    return Scalar(kind, t.select(nan, f.quiet_nan, t.select(negative, 1 << f.width - 1, 0)))


def _plus(t: Trace, a: Value, b: Value) -> Value:
    if a is None or b is None:
        return b if a is None else a
    a, b = (b, a) if vanishes(t, a) else (a, b)
    if not vanishes(t, b) or isinstance(a, Union):
        return reals.operate(t, operator.add, a, b)
    x, zero = lift(t, a), lift(t, b)
    f = format_of(x.type)
    negative, nan = floats.sign(t, zero.op, f), floats.is_nan(t, zero.op, f)
    if vanishes(t, x):
        return _vanishing(t, x.type, t.and_(negative, floats.sign(t, x.op, f)), t.or_(nan, floats.is_nan(t, x.op, f)))
    cleared = t.and_(floats.is_zero(t, x.op, f), t.not_(negative))
    return Scalar(x.type, t.select(nan, f.quiet_nan, t.select(cleared, 0, x.op)))


def _minus(t: Trace, a: Value, b: Value) -> Value:
    """An integer among the types of `b` cannot be negated first: it may wrap, and it has no -0.0."""
    if a is not None and isinstance(b, Union):
        return reals.operate(t, operator.sub, a, b)
    return _plus(t, a, negative(t, b))


def negative(t: Trace, value: Value) -> Value:
    if value is None or not vanishes(t, value):
        return value if value is None else reals.operate(t, operator.neg, value)
    x = lift(t, value)
    f = format_of(x.type)
    return _vanishing(t, x.type, t.not_(floats.sign(t, x.op, f)), floats.is_nan(t, x.op, f))


def _times(t: Trace, a: Value, b: Value) -> Value:
    if a is None or b is None:
        return None
    a, b = (b, a) if vanishes(t, a) or (is_constant(a) and not vanishes(t, b)) else (a, b)
    if is_constant(b) and abs(b) == 1 and not isinstance(a, Union):
        return a if b > 0 else negative(t, a)
    if not vanishes(t, b) or isinstance(a, Union):
        return reals.operate(t, operator.mul, a, b)
    x, zero = lift(t, a), lift(t, b)
    f = format_of(x.type)
    nan = t.or_(floats.is_nan(t, zero.op, f), t.not_(floats.is_finite(t, x.op, f)))
    return _vanishing(t, x.type, t.xor(floats.sign(t, x.op, f), floats.sign(t, zero.op, f)), nan)


def _sum(t: Trace, a: Complex, b: Complex) -> Complex:
    return Complex(_plus(t, a.real, b.real), _plus(t, a.imag, b.imag))


def _difference(t: Trace, a: Complex, b: Complex) -> Complex:
    return Complex(_minus(t, a.real, b.real), _minus(t, a.imag, b.imag))


def _product(t: Trace, a: Complex, b: Complex) -> Complex:
    if not any(part is None or vanishes(t, part) for z in (a, b) for part in (z.real, z.imag)):
        t.inexact("a complex product")  # NumPy may fuse a product with the sum
    real = _minus(t, _times(t, a.real, b.real), _times(t, a.imag, b.imag))
    return Complex(real, _plus(t, _times(t, a.real, b.imag), _times(t, a.imag, b.real)))


def _quotient(t: Trace, a: Complex, b: Complex) -> Complex:
    """Smith's method, as in NumPy: the ratio of the divisor's parts keeps its square from overflowing."""
    t.inexact("a complex quotient")
    zero = type(sample(t, b.real))(0)
    a = Complex(a.real, zero if a.imag is None else a.imag)
    if b.imag is None or (is_constant(b.imag) and b.imag == 0):
        return _scaled(t, a, reals.operate(t, operator.truediv, 1, b.real))
    upright = truth(t, reals.operate(t, operator.lt, *(reals.operate(t, abs, part) for part in (b.real, b.imag))))
    # Turning both by a right angle makes the divisor's real part the larger.
    a, b = (merge(t, upright, Complex(z.imag, negative(t, z.real)), z) for z in (a, b))
    is_number = truth(t, b.real)  # a zero divisor gives infinities, not NaNs
    ratio = merge(t, is_number, reals.operate(t, operator.truediv, b.imag, merge(t, is_number, b.real, zero + 1)), zero)
    scale = reals.operate(t, operator.truediv, 1, _plus(t, b.real, _times(t, b.imag, ratio)))
    return _scaled(t, _sum(t, a, _scaled(t, Complex(a.imag, negative(t, a.real)), ratio)), scale)


def _scaled(t: Trace, z: Complex, factor: Value) -> Complex:
    return Complex(_times(t, z.real, factor), _times(t, z.imag, factor))


def _power(t: Trace, base: Complex, exponent: Value) -> Value:
    whole = is_constant(exponent) and not as_complex(exponent) and float(exponent).is_integer()
    if not whole or abs(exponent) >= _LARGEST_POWER:
        raise t.error("a complex power needs a small, constant, whole exponent", "write `np.exp(w * np.log(z))`")
    one = type(sample(t, base))(1)
    result = base
    for bit in f"{abs(int(exponent)):b}"[1:]:
        result = _product(t, result, result)
        result = _product(t, result, base) if bit == "1" else result
    return _quotient(t, Complex(one.real, one.imag), result) if exponent < 0 else result if exponent else one


def conjugate(t: Trace, value: Value) -> Value:
    z = as_complex(value)
    return Complex(z.real, negative(t, z.imag)) if z else part(t, value, "real")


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


_BINARY: dict[Operator, Callable[[Trace, Complex, Value], Value]] = {
    operator.add: _sum,
    operator.sub: _difference,
    operator.mul: _product,
    operator.truediv: _quotient,
    operator.pow: _power,
}
