"""The functions of `ipgen.math`, and those of `math` and NumPy that build the same hardware, on known types."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial

import numpy as np

import ipgen.math
from ipgen.frontend.scalars import arithmetic, powers, remainders
from ipgen.frontend.scalars.conversions import Operator, cast, convert, result_type
from ipgen.frontend.tracing.folding import run
from ipgen.frontend.tracing.trace import Trace
from ipgen.frontend.tracing.values import Scalar, lift, settle
from ipgen.frontend.types.numbers import format_of, is_float, range_of
from ipgen.ir import elementary, floats
from ipgen.ir.nodes import Kind
from ipgen.numerics.elementary import BINARY

_NAMES = [name for name in (*ipgen.math.__all__, "cbrt") if name not in ("sqrt", "sinpi", "cospi")]
_SCALINGS = (np.degrees, np.rad2deg, np.radians, np.deg2rad, math.degrees, math.radians)


def _spelling(function: Operator) -> str:
    return f"{'np' if isinstance(function, np.ufunc) else 'math'}.{function.__name__}"


def _call(function: Operator, name: str, t: Trace, *operands: Scalar) -> Scalar:
    kind = result_type(t, function, *operands)
    op = elementary.by_name(t, name, format_of(kind), *(cast(t, x, kind).op for x in operands))
    return arithmetic.warn_of_precision(t, Scalar(kind, op), operands)


def same_type(name: str, t: Trace, *operands: Scalar) -> Scalar:
    """The function of that name, on floats of one type."""
    kind = operands[0].type
    return Scalar(kind, elementary.by_name(t, name, format_of(kind), *(cast(t, x, kind).op for x in operands)))


def _approximate(function: Operator, name: str, t: Trace, *operands: Scalar) -> Scalar:
    t.inexact(_spelling(function))
    return _call(function, name, t, *operands)


def _logarithm(t: Trace, x: Scalar, base: Scalar | None = None) -> Scalar:
    """`math.log`."""
    if base is None:
        return _approximate(math.log, "log", t, x)
    if (known := settle(base)) is base:
        return arithmetic.binary(t, operator.truediv, _logarithm(t, x), _logarithm(t, base))
    if known in (2, 10):
        return _approximate(math.log, "log2" if known == 2 else "log10", t, x)
    return arithmetic.binary(t, operator.mul, _logarithm(t, x), lift(t, run(t, math.log, math.e, known)))


def _hypotenuse(t: Trace, x: Scalar, *others: Scalar) -> Scalar:
    """`math.hypot`, which takes any number of coordinates."""
    length = arithmetic.unary(t, abs, cast(t, x, float))
    for at, other in enumerate(others):
        length = _approximate(math.hypot, "hypot", t, length if at else x, other)
    return length


def _log_of_sum(t: Trace, a: Scalar, b: Scalar) -> Scalar:
    """`np.logaddexp`. Two equal infinities have no difference, but are 0 apart."""
    t.inexact("np.logaddexp")
    kind = result_type(t, np.logaddexp, a, b)
    f, x, y = format_of(kind), cast(t, a, kind).op, cast(t, b, kind).op
    gap = t.select(floats.equal(t, x, y, f), 0, t.op(Kind.FADD, x, floats.negate(t, y, f), attr=f))
    ratio = elementary.by_name(t, "exp", f, floats.negate(t, floats.magnitude(t, gap, f), f))
    larger = t.select(floats.sign(t, gap, f), y, x)
    return arithmetic.float_operation(t, Kind.FADD, kind, [larger, elementary.by_name(t, "log1p", f, ratio)], (a, b))


def _scaled(function: Operator, t: Trace, x: Scalar) -> Scalar:
    """`degrees` or `radians`: one product, which the narrow types make in f32."""
    kind = result_type(t, function, x)
    working = kind if format_of(kind).width >= 32 else np.float32
    factors = [convert(t, cast(t, x, kind), working).op, lift(t, function(working(1))).op]
    return convert(t, arithmetic.float_operation(t, Kind.FMUL, working, factors, (x,)), kind)


def _power(function: Operator, t: Trace, base: Scalar, exponent: Scalar) -> Scalar:
    kind = result_type(t, function, base, exponent)
    if not is_float(kind):
        return arithmetic.binary(t, operator.pow, cast(t, base, kind), cast(t, exponent, kind))
    result = powers.float_power(t, function, _spelling(function), kind, base, exponent)
    return arithmetic.warn_of_precision(t, result, (base, exponent))


def _fmod(function: Operator, t: Trace, a: Scalar, b: Scalar) -> Scalar:
    kind = result_type(t, function, a, b)
    x, y = cast(t, a, kind), cast(t, b, kind)
    if is_float(kind):
        return arithmetic.warn_of_precision(t, remainders.fmod(t, x, y), (a, b))
    size = t.op(Kind.MOD, floats.absolute_integer(t, x.op), floats.absolute_integer(t, y.op))
    return Scalar(kind, t.op(Kind.WRAP, t.select(t.lt(x.op, 0), t.sub(0, size), size), attr=range_of(kind)))


_ANY_NUMBER = range(1, 1 << 16)

# Each function's tracer, and the numbers of arguments that it takes.
FUNCTIONS: dict[Operator, tuple[Callable[..., Scalar], int | range]] = {
    **{
        function: (partial(_call if module is ipgen.math else _approximate, function, name), 1 + (name in BINARY))
        for module in (ipgen.math, math, np)
        for name in _NAMES
        if (function := getattr(module, name, None))
    },
    math.log: (_logarithm, range(1, 3)),
    math.hypot: (_hypotenuse, _ANY_NUMBER),
    np.logaddexp: (_log_of_sum, 2),
    **{f: (partial(_power, f), 2) for f in (np.power, math.pow)},
    **{f: (partial(_fmod, f), 2) for f in (np.fmod, math.fmod)},
    **{f: (partial(_scaled, f), 1) for f in _SCALINGS},
}
