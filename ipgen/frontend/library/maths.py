"""The functions of `math` and NumPy, and the methods of numbers, on operands of one known type each."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ipgen.frontend.scalars import arithmetic, comparisons, conversions
from ipgen.frontend.tracing.trace import Trace
from ipgen.frontend.tracing.values import Scalar, lift
from ipgen.frontend.types.numbers import format_of, is_float, range_of
from ipgen.ir import floats
from ipgen.ir.nodes import Kind, Op


def ufunc_extreme(ufunc: np.ufunc, t: Trace, a: Scalar, b: Scalar) -> Scalar:
    kind = conversions.result_type(t, ufunc, a, b)
    x, y = conversions.cast(t, a, kind), conversions.cast(t, b, kind)
    if not is_float(kind):
        return Scalar(kind, t.op(Kind.MIN if ufunc is np.minimum else Kind.MAX, x.op, y.op))
    zero = kind(0)
    if not np.signbit(ufunc(zero, -zero)) or np.signbit(ufunc(-zero, zero)):
        x, y = y, x  # which of two equal zeros comes out depends on the processor
    first = comparisons.compare(t, operator.lt if ufunc is np.minimum else operator.gt, x, y).op
    return Scalar(kind, t.select(t.or_(first, floats.is_nan(t, x.op, format_of(kind))), x.op, y.op))


def clip(t: Trace, x: Scalar, low: Scalar, high: Scalar) -> Scalar:
    kind = conversions.result_type(t, np.clip, x, low, high)
    if is_float(kind):
        raise t.error(
            "np.clip on floats treats signed zeros differently between versions", "write `min(max(x, lo), hi)`"
        )
    bounds = (bound.op if bound.type is int else conversions.cast(t, bound, kind).op for bound in (low, high))
    clipped = t.op(Kind.MIN, t.op(Kind.MAX, conversions.cast(t, x, kind).op, next(bounds)), next(bounds))
    return Scalar(kind, t.op(Kind.WRAP, clipped, attr=range_of(kind)))


def rounding(function: Callable[..., Any], kind: Kind, t: Trace, x: Scalar) -> Scalar:
    """`floor` or `ceil`, of `math` or of NumPy."""
    result = conversions.result_type(t, function, x)
    if result is int and x.type in (np.int64, np.uint64):
        raise t.error("this would round an integer through a double", "write `int(x)`")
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
    if not is_float(x.type):
        return conversions.cast(t, x, result)
    f = format_of(x.type)
    size, big = floats.magnitude(t, x.op, f), lift(t, x.type(2**f.fraction_bits)).op
    rounded = t.op(Kind.FADD, t.op(Kind.FADD, size, big, attr=f), floats.negate(t, big, f), attr=f)
    size = t.select(t.lt(size, big), floats.magnitude(t, rounded, f), size)
    return conversions.convert(t, Scalar(x.type, t.or_(t.shl(floats.sign(t, x.op, f), f.width - 1), size)), result)


def sqrt(function: Callable[..., Any], t: Trace, x: Scalar) -> Scalar:
    kind = conversions.result_type(t, function, x)
    return arithmetic.float_operation(t, Kind.FSQRT, kind, [conversions.cast(t, x, kind).op], (x,))


def absolute(function: Callable[..., Any], t: Trace, x: Scalar) -> Scalar:
    return arithmetic.unary(t, abs, conversions.cast(t, x, conversions.result_type(t, function, x)))


def square(t: Trace, x: Scalar) -> Scalar:
    x = conversions.cast(t, x, conversions.result_type(t, np.square, x))
    return arithmetic.binary(t, operator.mul, x, x)


def classify(function: Callable[..., Any], test: Callable[..., Op], t: Trace, x: Scalar) -> Scalar:
    answer = test(t, x.op, format_of(x.type)) if is_float(x.type) else t.value(bool(function(1)))
    return Scalar(conversions.result_type(t, function, x), answer)


def bit_length(t: Trace, x: Scalar) -> Scalar:
    conversions.result_type(t, operator.methodcaller("bit_length"), x)
    return Scalar(int, t.op(Kind.BIT_LENGTH, floats.absolute_integer(t, x.op)))


def bit_count(t: Trace, x: Scalar, function: Callable[..., Any] = operator.methodcaller("bit_count")) -> Scalar:
    kind, size = conversions.result_type(t, function, x), floats.absolute_integer(t, x.op)
    return Scalar(kind, t.tree(Kind.ADD, [t.field(size, bit, 1) for bit in range(size.type.width)]))
