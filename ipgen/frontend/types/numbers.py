"""The number types that kernels have, and the range and width of each."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ipgen.ir.types import BIT, Range
from ipgen.limits import MAX_INTEGER_BITS
from ipgen.numerics.formats import Format

PYTHON_TYPES = (bool, int, float)
NUMPY_TYPES = tuple(np.dtype(code).type for code in ("?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"))


def scalar_type(dtype: np.dtype) -> type | None:
    """The scalar type of `dtype`, if kernels have it. Aliases such as `longlong` all give the same one."""
    return next((kind for kind in NUMPY_TYPES if dtype == kind), None)


def number_type(value: Any) -> type | None:
    """The type of a constant, if it is a number that kernels can compute with."""
    if isinstance(value, np.generic):
        return scalar_type(value.dtype)
    return next((kind for kind in PYTHON_TYPES if isinstance(value, kind)), None)


def is_float(kind: type) -> bool:
    return issubclass(kind, float | np.floating)


def is_bool(kind: type) -> bool:
    return kind in (bool, np.bool_)


@functools.cache
def bits_of(kind: type) -> int:
    return 8 * np.dtype(kind).itemsize


@functools.cache
def format_of(kind: type) -> Format:
    """Of a float type."""
    return Format[f"F{bits_of(kind)}"]


@functools.cache
def range_of(kind: type) -> Range:
    """The values of a type, or its bit patterns. A Python integer has only the compiler's limit."""
    if kind is int:
        return Range.of_bits(MAX_INTEGER_BITS, signed=True)
    return BIT if is_bool(kind) else Range.of_bits(bits_of(kind), issubclass(kind, np.signedinteger))


def type_name(kind: type) -> str:
    if kind in PYTHON_TYPES:
        return f"Python {kind.__name__}"
    return "np.bool_" if kind is np.bool_ else f"{np.dtype(kind).kind}{bits_of(kind)}"
