"""Casts of any number to any type."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.branches.if_conversion import for_each
from ipgen.frontend.scalars import conversions, fixed
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Complex, Quotient, Scalar, Union, as_complex, may_be_none
from ipgen.frontend.types.numbers import COMPLEX_TYPES, is_bool
from ipgen.lang.numbers.types import Sized


def cast(t: Trace, value: Value, kind: type) -> Value:
    """`value` as a `kind`, in the way of a call of the type or of a store."""
    if may_be_none(value) and isinstance(kind, type) and (is_bool(kind) or issubclass(kind, np.inexact)):
        # To these types None is False, or NaN.
        return for_each(t, value, lambda own: cast(t, kind(None) if own is None else own, kind))
    return _changed(t, value, kind, conversions.cast)


def convert(t: Trace, value: Value, kind: type) -> Value:
    """In the way of `astype`, or of a kernel's result: a Python integer wraps."""
    return _changed(t, value, kind, conversions.convert)


def _changed(t: Trace, value: Value, kind: type, how: Callable[[Trace, Scalar, type], Scalar]) -> Value:
    if isinstance(value, Union) and any(isinstance(option.value, Quotient | Fraction) for option in value.options):
        return for_each(t, value, lambda own: _changed(t, own, kind, how))
    if isinstance(value, Fraction):
        return folding.run(t, kind, value)
    z = as_complex(value)
    if kind in COMPLEX_TYPES:
        parts = (z.real, z.imag) if z else (value, 0)
        return Complex(*(_changed(t, part, COMPLEX_TYPES[kind], how) for part in parts))
    if z and is_bool(kind):
        either = (_changed(t, part, np.bool_, how) for part in (z.real, z.imag))
        return apply(t, lambda x, y: Scalar(kind, t.or_(x.op, y.op)), *either)
    if not isinstance(kind, Sized):
        return apply(t, lambda x: how(t, x, kind), value)
    if isinstance(value, Quotient):
        return apply(t, lambda a, b: fixed.divide(t, a, b, kind), value.dividend, value.divisor)
    return apply(t, lambda x: fixed.cast(t, x, kind), value)
