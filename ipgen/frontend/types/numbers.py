"""The number types that kernels have, and the range and width of each."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np

from ipgen.ir.types import BIT, Range
from ipgen.lang.numbers.dtypes import is_float_dtype, sized_type, wire_bits
from ipgen.lang.numbers.fixed_point import FixedPoint, point
from ipgen.lang.numbers.types import Fixed, Sized
from ipgen.limits import MAX_INTEGER_BITS
from ipgen.numerics.formats import BF16, Format

PYTHON_TYPES = (bool, int, float)
NUMPY_TYPES = tuple(np.dtype(code).type for code in "? u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8".split())  # noqa: SIM905
COMPLEX_TYPES: dict[type, type] = {complex: float, np.complex64: np.float32, np.complex128: np.float64}  # and parts


def scalar_type(dtype: np.dtype) -> type | None:
    """The real scalar type of `dtype`, if kernels have it. Aliases such as `longlong` all give the same one."""
    return dtype.type if dtype.name == "bfloat16" else next((kind for kind in NUMPY_TYPES if dtype == kind), None)


def element_type(dtype: np.dtype) -> type | None:
    """What a store into an array of `dtype` casts to: a real, complex or sized type."""
    dtype = dtype if dtype.isnative else dtype.newbyteorder()
    return sized_type(dtype) or scalar_type(dtype) or (dtype.type if dtype in (np.complex64, np.complex128) else None)


def number_type(value: Any) -> type | None:
    """The type of a constant, if it is a real number that kernels can compute with."""
    if isinstance(value, np.generic):
        return scalar_type(value.dtype)
    if isinstance(value, FixedPoint):
        return type(value)
    return next((kind for kind in PYTHON_TYPES if isinstance(value, kind)), None)


def is_numpy(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, np.generic)


@functools.cache
def is_float(kind: type) -> bool:
    return kind is float or (is_numpy(kind) and is_float_dtype(np.dtype(kind)))


def is_bool(kind: type) -> bool:
    return kind in (bool, np.bool_)


def is_fixed(kind: object) -> bool:
    """Whether it is the type of a fixed-point value. Its IR value is the raw integer, of any width."""
    return isinstance(kind, type) and issubclass(kind, FixedPoint)


def fraction_bits(kind: type) -> int:
    """Of a fixed-point or an integer type."""
    return kind.fraction_bits if issubclass(kind, FixedPoint) else 0


@functools.cache
def fixed_type(fraction: int, varies: bool = False) -> type:
    """If the scale `varies`, Python's value has up to that many fraction bits, and how many depends on the data."""
    return type("FixedPoint", (point(fraction),), {"varies": True}) if varies else point(fraction)


def scale_varies(kind: type) -> bool:
    return hasattr(kind, "varies")


@functools.cache
def bits_of(kind: type) -> int:
    return 8 * np.dtype(kind).itemsize


@functools.cache
def format_of(kind: type) -> Format:
    """Of a float type."""
    return BF16 if kind.__name__ == "bfloat16" else Format[f"F{bits_of(kind)}"]


@functools.cache
def range_of(kind: type) -> Range:
    """The values of a type, or its bit patterns. A Python integer has only the compiler's limit."""
    if isinstance(kind, Sized):
        return Range.of_bits(kind.bits, kind.signed)
    if kind is int or is_fixed(kind):
        return Range.of_bits(MAX_INTEGER_BITS, signed=True)
    return BIT if is_bool(kind) else Range.of_bits(bits_of(kind), issubclass(kind, np.signedinteger))


def type_name(kind: type) -> str:
    if kind in PYTHON_TYPES or kind is complex:
        return f"Python {kind.__name__}"
    if is_fixed(kind):
        return f"fixed point of {fraction_bits(kind)} fraction bits"
    if kind in NUMPY_TYPES and kind not in (np.bool_, np.float16):
        return f"{np.dtype(kind).kind}{bits_of(kind)}"
    return "np.bool_" if kind is np.bool_ else f"{'np.' * (kind.__module__ == 'numpy')}{kind.__name__}"


def as_objects(kind: Sized) -> np.dtype:
    """For `np.zeros(n, kind)`, which NumPy makes an array of Python objects, so that a store does not cast."""
    return np.dtype(kind.storage, metadata={"sized": kind, "objects": True})


def holds_objects(dtype: np.dtype) -> bool:
    return bool(dtype.metadata) and "objects" in dtype.metadata


def element_bits(dtype: np.dtype) -> int:
    """Of an element on chip. Among objects, one more bit tells a fixed-point number from the integer 0."""
    return wire_bits(dtype) + (holds_objects(dtype) and isinstance(sized_type(dtype), Fixed))


def element_key(dtype: np.dtype) -> Hashable:
    """Equal for dtypes whose elements mean the same."""
    return dtype, sized_type(dtype), holds_objects(dtype)
