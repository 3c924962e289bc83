"""The functions of `math` and NumPy, and the methods of numbers, on operands of one known type each."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ipgen.frontend.scalars import arithmetic, comparisons, conversions
from ipgen.frontend.scalars.definitions import inlined
from ipgen.frontend.tracing.trace import Trace
from ipgen.frontend.tracing.values import Scalar, lift
from ipgen.frontend.types.numbers import PYTHON_TYPES, format_of, fraction_bits, is_fixed, is_float, range_of
from ipgen.ir import floats
from ipgen.ir.nodes import Kind, Op
from ipgen.numerics import scaling

_EXACT_POWERS_OF_TEN = 22  # that a double holds


def ufunc_extreme(ufunc: np.ufunc, t: Trace, a: Scalar, b: Scalar) -> Scalar:
    """`np.minimum` or `np.maximum`, which pass a NaN on, or `np.fmin` or `np.fmax`, which pass it over."""
    kind, least = conversions.result_type(t, ufunc, a, b), ufunc in (np.minimum, np.fmin)
    x, y = conversions.cast(t, a, kind), conversions.cast(t, b, kind)
    if not is_float(kind):
        return Scalar(kind, t.op(Kind.MIN if least else Kind.MAX, x.op, y.op))
    return _float_extreme(t, ufunc, x, y, least=least, keeps_nan=ufunc in (np.minimum, np.maximum))


def _float_extreme(
    t: Trace, function: Callable[..., Any], x: Scalar, y: Scalar, *, least: bool, keeps_nan: bool = True
) -> Scalar:
    """Which of two equal zeros `function` gives depends on the processor and on NumPy's release, so it is asked."""
    f, zero = format_of(x.type), x.type(0)
    first_wins, second_wins = np.signbit(function(-zero, zero)), np.signbit(function(zero, -zero))
    if first_wins == second_wins:  # the signs decide
        tie = t.and_(floats.is_zero(t, x.op, f), floats.is_zero(t, y.op, f))
        y = Scalar(y.type, t.select(tie, (t.or_ if first_wins else t.and_)(x.op, y.op), y.op))
    elif first_wins:
        x, y = y, x
    first = comparisons.compare(t, operator.lt if least else operator.gt, x, y).op
    return Scalar(x.type, t.select(t.or_(first, floats.is_nan(t, (x if keeps_nan else y).op, f)), x.op, y.op))


def clip(t: Trace, x: Scalar, low: Scalar, high: Scalar) -> Scalar:
    wide = x.type is int  # it may be beyond i64, and the bounds bring it back
    kind = conversions.result_type(t, np.clip, Scalar(int, t.wrap(x.op, 1)) if wide else x, low, high)
    if is_float(kind):
        x, low, high = (conversions.cast(t, each, kind) for each in (x, low, high))
        raised = _float_extreme(t, lambda a, b: np.clip(a, b, kind(1)), x, low, least=False)
        return _float_extreme(t, lambda a, b: np.clip(a, kind(-1), b), raised, high, least=True)
    bounds = (bound.op if bound.type is int else conversions.cast(t, bound, kind).op for bound in (low, high))
    clipped = t.minimum(t.maximum(x.op if wide else conversions.cast(t, x, kind).op, next(bounds)), next(bounds))
    return Scalar(kind, t.op(Kind.WRAP, clipped, attr=range_of(kind)))


def clip_one_side(from_below: bool, t: Trace, x: Scalar, bound: Scalar) -> Scalar:
    """`np.clip` with one bound. It ignores a Python integer that is beyond that end of the type."""
    if x.type in PYTHON_TYPES and not t.on_objects:  # unlike a bound, it is made an array first
        x = conversions.cast(t, x, conversions.result_type(t, lambda x: np.asarray(x)[()], x))
    if bound.type is int and issubclass(x.type, np.integer):
        limits, reach = range_of(x.type), bound.op.type
        if from_below and reach.lo < limits.lo:
            bound = Scalar(int, t.maximum(bound.op, limits.lo))
        elif not from_below and reach.hi > limits.hi:
            bound = Scalar(int, t.minimum(bound.op, limits.hi))
    return ufunc_extreme(np.maximum if from_below else np.minimum, t, x, bound)


def rounding(function: Callable[..., Any], kind: Kind, t: Trace, x: Scalar) -> Scalar:
    """`floor` or `ceil`, of `math` or of NumPy."""
    result = conversions.result_type(t, function, x)
    if result is int and x.type in (np.int64, np.uint64):
        raise t.error("this would round an integer through a double", "write `int(x)`")
    if is_fixed(x.type):
        raw = x.op if kind is Kind.FFLOOR else t.add(x.op, (1 << max(fraction_bits(x.type), 0)) - 1)
        return Scalar(result, conversions.rescaled(t, raw, fraction_bits(x.type), "floor"))
    if not is_float(x.type):
        return conversions.cast(t, x, result)
    return conversions.convert(t, Scalar(x.type, t.op(kind, x.op, attr=format_of(x.type))), result)


def truncate(t: Trace, x: Scalar) -> Scalar:
    kind = conversions.result_type(t, np.trunc, x)
    if not is_float(x.type):
        return conversions.cast(t, x, kind)
    f = format_of(kind)
    size = t.wrap(t.op(Kind.FFLOOR, floats.magnitude(t, x.op, f), attr=f), f.width - 1)
    return Scalar(kind, t.or_(t.shl(floats.sign(t, x.op, f), f.width - 1), size))


def nearest(function: Callable[..., Any], t: Trace, x: Scalar) -> Scalar:
    """`round` or `np.rint`. Adding 2 ** (fraction bits) and taking it away again rounds, ties to even."""
    result = conversions.result_type(t, function, x)
    if is_fixed(x.type):
        return Scalar(result, conversions.rescaled(t, x.op, fraction_bits(x.type), "nearest_even"))
    if not is_float(x.type):
        return conversions.cast(t, x, result)
    f = format_of(x.type)
    size, big = floats.magnitude(t, x.op, f), lift(t, x.type(2**f.fraction_bits)).op
    rounded = t.op(Kind.FADD, t.op(Kind.FADD, size, big, attr=f), floats.negate(t, big, f), attr=f)
    size = t.select(t.lt(size, big), floats.magnitude(t, rounded, f), size)
    return conversions.convert(t, Scalar(x.type, t.or_(t.shl(floats.sign(t, x.op, f), f.width - 1), size)), result)


def to_decimals(function: Callable[..., Any], decimals: int, t: Trace, x: Scalar) -> Scalar:
    """`np.round`, or `round` with a number of digits. NumPy scales, rounds and scales back."""
    kind = conversions.result_type(t, lambda x: function(x, decimals), x)
    if not is_float(kind) and decimals >= 0:
        return conversions.cast(t, x, kind)
    if not decimals:
        return nearest(lambda x: function(x, 0), t, conversions.cast(t, x, kind))
    if kind is float or not is_float(kind) or abs(decimals) > _EXACT_POWERS_OF_TEN:
        raise t.error("kernels round to decimal places only as NumPy does it on floats", "use `np.round` on a float")
    there, back = (operator.mul, operator.truediv)[:: 1 if decimals > 0 else -1]
    scale = lift(t, 10.0 ** abs(decimals))
    whole = nearest(np.rint, t, arithmetic.binary(t, there, conversions.cast(t, x, kind), scale))
    return arithmetic.binary(t, back, whole, scale)


def sign(t: Trace, x: Scalar) -> Scalar:
    if is_fixed(x.type):
        return Scalar(int, t.sub(t.lt(0, x.op), t.lt(x.op, 0)))
    kind = conversions.result_type(t, np.sign, x)
    op = conversions.cast(t, x, kind).op
    if not is_float(kind):
        return Scalar(kind, t.sub(t.lt(0, op), t.lt(op, 0)))
    f = format_of(kind)
    zero = op if np.signbit(np.sign(kind(-0.0))) else 0
    unit = t.select(floats.sign(t, op, f), lift(t, kind(-1)).op, lift(t, kind(1)).op)
    return Scalar(kind, t.select(floats.is_nan(t, op, f), f.quiet_nan, t.select(floats.is_zero(t, op, f), zero, unit)))


def sign_bit(t: Trace, x: Scalar) -> Scalar:
    negative = floats.sign(t, x.op, format_of(x.type)) if is_float(x.type) else t.lt(x.op, 0)
    return Scalar(conversions.result_type(t, np.signbit, x), negative)


def copy_sign(function: Callable[..., Any], t: Trace, x: Scalar, y: Scalar) -> Scalar:
    kind = conversions.result_type(t, function, x, y)
    f = format_of(kind)
    negative = floats.sign(t, y.op, format_of(y.type)) if is_float(y.type) else t.lt(y.op, 0)
    return Scalar(kind, t.or_(t.shl(negative, f.width - 1), floats.magnitude(t, conversions.cast(t, x, kind).op, f)))


def ldexp(function: Callable[..., Any], t: Trace, x: Scalar, count: Scalar) -> Scalar:
    kind = conversions.result_type(t, function, x, count)
    [scaled] = inlined(t, scaling.scaler(format_of(kind)), conversions.cast(t, x, kind).op, count.op)
    return Scalar(kind, scaled)


def frexp(function: Callable[..., Any], position: int, t: Trace, x: Scalar) -> Scalar:
    """The mantissa, or the exponent."""
    kinds = [conversions.result_type(t, lambda x, at=at: function(x)[at], x) for at in range(2)]
    parts = inlined(t, scaling.splitter(format_of(kinds[0])), conversions.cast(t, x, kinds[0]).op)
    return Scalar(kinds[position], parts[position])


def where(chosen: Op, t: Trace, a: Scalar, b: Scalar) -> Scalar:
    kind = conversions.result_type(t, lambda a, b: np.where(True, a, b)[()], a, b)
    x, y = (
        conversions.cast(t, each, kind) if is_float(kind) else conversions.convert(t, each, kind) for each in (a, b)
    )
    return Scalar(kind, t.select(chosen, x.op, y.op))


def sqrt(function: Callable[..., Any], t: Trace, x: Scalar) -> Scalar:
    kind = conversions.result_type(t, function, x)
    return arithmetic.float_operation(t, Kind.FSQRT, kind, [conversions.cast(t, x, kind).op], (x,))


def absolute(function: Callable[..., Any], t: Trace, x: Scalar) -> Scalar:
    return arithmetic.unary(t, abs, conversions.cast(t, x, conversions.result_type(t, function, x)))


def classify(function: Callable[..., Any], test: Callable[..., Op], t: Trace, x: Scalar) -> Scalar:
    answer = test(t, x.op, format_of(x.type)) if is_float(x.type) else t.value(bool(function(1)))
    return Scalar(conversions.result_type(t, function, x), answer)


def bit_length(t: Trace, x: Scalar) -> Scalar:
    conversions.result_type(t, operator.methodcaller("bit_length"), x)
    return Scalar(int, t.op(Kind.BIT_LENGTH, floats.absolute_integer(t, x.op)))


def bit_count(t: Trace, x: Scalar, function: Callable[..., Any] = operator.methodcaller("bit_count")) -> Scalar:
    kind, size = conversions.result_type(t, function, x), floats.absolute_integer(t, x.op)
    return Scalar(kind, t.tree(Kind.ADD, [t.field(size, bit, 1) for bit in range(size.type.width)]))
