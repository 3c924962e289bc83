"""The functions of NumPy and `cmath` on complex numbers, made from those on their parts."""

from __future__ import annotations

import cmath
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.branches.if_conversion import truth
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.library import elementary, maths
from ipgen.frontend.numbers import casts, complexes, reals
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Complex, Scalar, lift
from ipgen.frontend.types.numbers import COMPLEX_TYPES, format_of
from ipgen.ir import floats
from ipgen.ir.nodes import Kind, Op


def on_complex(function: Callable[..., Any], t: Trace, value: Value) -> Value:
    """`function(value)`, where that takes its argument as a complex number."""
    result = folding.run(t, function, complexes.sample(t, value))
    part = COMPLEX_TYPES.get(type(result), type(result))
    if function in _CLASSES:
        z = casts.cast(t, value, type(complexes.sample(t, value) * 1j))
        return Scalar(part, _classified(t, z, *_CLASSES[function]))
    if part not in COMPLEX_TYPES.values():
        raise t.error(f"there is no complex type for `{function.__name__}` of this", "convert it first: `f32(x)`")
    t.inexact(f"`{function.__name__}` of a complex number")
    z = casts.cast(t, value, next(whole for whole, own in COMPLEX_TYPES.items() if own is part))
    return _FUNCTIONS[function](t, z)


def _real(t: Trace, name: str, *operands: Value) -> Value:
    return apply(t, functools.partial(elementary.same_type, name, t), *operands)


def _magnitude(t: Trace, z: Complex) -> Value:
    return _real(t, "hypot", z.real, z.imag)


def _angle(t: Trace, z: Complex) -> Value:
    return _real(t, "atan2", z.imag, z.real)


def _exponential(t: Trace, z: Complex) -> Complex:
    turned = (_real(t, "cos", z.imag), _real(t, "sin", z.imag))
    if complexes.vanishes(t, z.real):  # as in `np.exp(1j * phase)`
        x = lift(t, z.real)
        return Complex(*(merge(t, floats.is_nan(t, x.op, format_of(x.type)), x, part) for part in turned))
    size = _real(t, "exp", z.real)
    real, imag = (reals.operate(t, operator.mul, size, part) for part in turned)
    return Complex(real, merge(t, truth(t, z.imag), imag, z.imag))


def _logarithm(t: Trace, z: Complex) -> Complex:
    return Complex(_real(t, "log", _magnitude(t, z)), _angle(t, z))


def _root(t: Trace, z: Complex) -> Complex:
    """The larger part comes from a sum, so nothing cancels, and the other follows from it."""
    operate, x, y = functools.partial(reals.operate, t), lift(t, z.real), lift(t, z.imag)
    halves = (operate(operator.mul, each, 0.5) for each in (_magnitude(t, z), operate(abs, x)))
    larger = Scalar(x.type, t.op(Kind.FSQRT, lift(t, operate(operator.add, *halves)).op, attr=format_of(x.type)))
    smaller = operate(operator.truediv, operate(abs, y), operate(operator.mul, larger, 2))
    smaller = merge(t, truth(t, larger), smaller, larger)
    left = truth(t, operate(operator.lt, x, 0))
    imag = lift(t, merge(t, left, larger, smaller))
    return Complex(merge(t, left, smaller, larger), maths.copy_sign(lambda a, _: a, t, imag, y))


def _classified(t: Trace, z: Complex, test: Callable[..., Any], both: bool) -> Op:
    x, y = (test(t, part.op, format_of(part.type)) for part in (lift(t, z.real), lift(t, z.imag)))
    return t.and_(x, y) if both else t.or_(x, y)


_FUNCTIONS: dict[Any, Callable[[Trace, Complex], Value]] = {
    **dict.fromkeys((abs, np.abs), _magnitude),
    **dict.fromkeys((np.angle, cmath.phase), _angle),
    **dict.fromkeys((np.exp, cmath.exp), _exponential),
    **dict.fromkeys((np.log, cmath.log), _logarithm),
    **dict.fromkeys((np.sqrt, cmath.sqrt), _root),
}
_CLASSES: dict[Any, tuple[Callable[..., Any], bool]] = {
    **dict.fromkeys((np.isnan, cmath.isnan), (floats.is_nan, False)),
    **dict.fromkeys((np.isinf, cmath.isinf), (floats.is_infinite, False)),
    **dict.fromkeys((np.isfinite, cmath.isfinite), (floats.is_finite, True)),
}
COMPLEX_FUNCTIONS = (*_FUNCTIONS, *_CLASSES)
