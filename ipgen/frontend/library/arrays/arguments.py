"""What NumPy's functions take: arrays, axes, shapes and types."""

from __future__ import annotations

import contextlib
import operator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ipgen.frontend.arrays import bulk, elements, lazy, sequences, views
from ipgen.frontend.arrays.elementwise import array_like, check_fits_i64, elementwise, exceeds_i64
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.unions import numbers_among
from ipgen.frontend.numbers import casts, complexes
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length, Selected
from ipgen.frontend.tracing.trace import Raises, Trace, Value
from ipgen.frontend.tracing.values import Complex, Scalar, View, as_complex, describe, is_constant, options_of
from ipgen.frontend.types.numbers import element_type, is_float
from ipgen.ir import floats
from ipgen.ir.types import Range
from ipgen.lang.numbers.dtypes import sized_type
from ipgen.numerics.formats import F64


def array_of(t: Trace, value: Value) -> Lazy:
    if isinstance(value, Scalar | Complex):
        with contextlib.suppress(Raises):  # NumPy often takes a number, so the path may not be dropped
            lazy.array_operand(t, value)
        raise t.error(f"{describe(value)} has too few axes for this", "use the number itself, or `np.array([x])`")
    return lazy.array_operand(t, array_like(t, value) if isinstance(value, tuple | list) else value)


def rank_of(t: Trace, value: Value) -> int:
    return len(value.axes) if isinstance(value, View) else len(array_of(t, value).shape)


def constant_of(t: Trace, value: Value, what: str) -> Any:
    if not is_constant(value):
        raise t.error(f"{what} must be a constant", "write it as a number, or branch on it")
    return value


def axes_of(t: Trace, array: Value, axis: Value, extra: int = 0) -> tuple[int, ...]:
    """Counted from the front; all of them for None. An axis that an argument lacks raises its rank."""
    rank = rank_of(t, array) + extra
    if constant_of(t, axis, "an axis") is None:
        return tuple(range(rank))
    named = [each for each in folding.run(t, np.ravel, axis).tolist() if type(each) is int]
    needed = max((max(each + 1, -each) for each in named), default=0)
    if needed > rank:
        lazy.more_axes(t, array_of(t, array), needed - rank)
    return folding.run(t, normalize_axis_tuple, axis, rank)


def axis_of(t: Trace, array: Value, axis: Value, extra: int = 0) -> int:
    return axes_of(t, array, folding.run(t, operator.index, constant_of(t, axis, "an axis")), extra)[0]


def lengths_of(t: Trace, shape: Value) -> list[Length]:
    if isinstance(shape, views.Shape) and isinstance(shape.array, View):
        return list(lazy.shape_of(t, shape.array))
    given = sequences.items(t, shape) if isinstance(shape, tuple | list | views.Shape | np.ndarray) else (shape,)
    lengths = [t.known(as_integer(t, each, "an array's length")) for each in given]
    if not lengths or any(each.type.hi < 0 for each in lengths):
        raise t.error("an array needs at least one axis, and no negative length", "give each axis a length, such as 1")
    return [Length(t.assume(each, Range(0, each.type.hi))) for each in lengths]


def length_of(t: Trace, count: Value) -> Length:
    if len(lengths := lengths_of(t, count)) != 1:
        raise t.error("kernels take one count here", "give a single number")
    return lengths[0]


def type_of(t: Trace, dtype: np.dtype) -> type:
    if (kind := element_type(dtype)) is None:
        raise t.error(f"kernels cannot compute with arrays of {dtype}", "take a field, or name a number type")
    return kind


def is_objects(dtype: np.dtype) -> bool:
    return dtype.hasobject or bool(sized_type(dtype))


def number_sample(t: Trace, operand: Value) -> Any:
    """A constant that NumPy gives the same type and rank, for a routine that takes only NumPy's own numbers."""
    array = operand.values if isinstance(operand, Selected) else operand
    if isinstance(array, Lazy | np.ndarray):
        sample = None if is_objects(array.dtype) else np.ones((1,) * len(array.shape), array.dtype)
    else:
        part = z.real if (z := as_complex(operand)) else operand
        check_fits_i64(t, part)
        if len({number.type for number in numbers_among(options_of(t, part))}) > 1:
            raise t.error("this number's type depends on the path taken", "cast it to one NumPy type")
        sample = complexes.sample(t, operand)
    if np.asarray(sample).dtype.kind not in "biufc":
        raise t.error("in a kernel this takes only the number types of NumPy itself", "convert it, as with `.astype`")
    return sample


def real_sample(t: Trace, operand: Value) -> Any:
    if np.iscomplexobj(sample := number_sample(t, operand)):
        raise t.error("in a kernel this takes only real numbers", "write it out for `.real` and `.imag`")
    return sample


def array_as(t: Trace, value: Value, dtype: np.dtype) -> Value:
    """`np.array(value, dtype)`. The items of a list do not go through their common type."""
    if isinstance(value, tuple | list) and not dtype.names and (exceeds_i64(t, value) or rounds_integers(t, value)):
        value = _each_converted(t, value, dtype)
    return converted(t, value, dtype)


def _each_converted(t: Trace, value: Value, dtype: np.dtype) -> Value:
    if isinstance(value, tuple | list):
        return [_each_converted(t, item, dtype) for item in value]
    return converted(t, value, dtype) if lazy.is_array(value) else casts.cast(t, value, type_of(t, dtype))


def rounds_integers(t: Trace, items: tuple[Value, ...] | list[Value]) -> bool:
    """Whether the common type of these is a float that cannot hold one of them."""
    return _has_long_integer(t, items) and array_of(t, items).dtype.kind in "fc"


def _has_long_integer(t: Trace, value: Value) -> bool:
    if isinstance(value, tuple | list):
        return any(_has_long_integer(t, item) for item in value)
    options = options_of(t, value)
    if lazy.is_array(value):
        return any(getattr(option.value, "dtype", None) in (np.int64, np.uint64) for option in options)
    return any(not is_float(x.type) and not floats.holds_exactly(x.op.type, F64) for x in numbers_among(options))


def converted(t: Trace, array: Value, dtype: np.dtype) -> Value:
    """`array.astype(dtype)`."""
    if sized_type(dtype):
        raise t.error("to NumPy, a sized type is that of any Python object", "store the array in one of that type")
    if dtype.names:
        return elementwise(t, lambda x: elements.packed_record(t, "record", dtype, bulk.pack(t, x, dtype)), array)
    return elementwise(t, partial(casts.convert, t, kind=type_of(t, dtype)), array, dtype=dtype)
