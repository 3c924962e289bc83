"""Constant arrays as ROM tables, for run-time indices, and the limits on any array on chip."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.ledger import owner_of
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Axis, Base, View
from ipgen.frontend.types.numbers import element_key, element_type, fraction_bits, is_fixed
from ipgen.ir.attributes import Table
from ipgen.ir.builder import Operand
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range
from ipgen.lang.numbers.arrays import SizedArray
from ipgen.lang.numbers.dtypes import as_dtype, untagged
from ipgen.lang.numbers.types import Fixed, Int
from ipgen.limits import MAX_ON_CHIP_BYTES

_WHOLE_TABLE = 1 << 16  # entries. Up to this size all reads share one table


def check_dtype(t: Trace, dtype: np.dtype) -> np.dtype:
    """Refuse an element type that kernels lack."""
    if dtype.names:
        for name in dtype.names:
            check_dtype(t, dtype[name].base)
    elif element_type(dtype) is None:
        remedy = "use NumPy's booleans, integers, floats or complex numbers, or a record of those"
        if dtype.hasobject:
            remedy = "make an array of a sized type with `Q.zeros` or `Q.array`; in a record, keep the raw value"
        raise t.error(f"kernels have no element type {dtype}", remedy)
    return dtype


def check_size(t: Trace, shape: Sequence[int], dtype: np.dtype) -> None:
    if (size := math.prod(shape) * dtype.itemsize) > MAX_ON_CHIP_BYTES:
        raise t.error(
            f"this array takes {size} bytes, and the limit on chip is {MAX_ON_CHIP_BYTES}",
            "pass it as an argument, so that it lives in global memory",
        )


def flat_view(t: Trace, base: Base, shape: Sequence[Operand]) -> View:
    """All of `base`, in C order."""
    axes, step = [], t.value(1)
    for length in reversed(shape):
        axes.insert(0, Axis(0, step, t.value(length)))
        step = t.mul(step, length) if len(axes) < len(shape) else step
    return View(base, base.dtype, (t.value(0),), tuple(axes))


def as_view(t: Trace, value: Value, name: str = "table") -> Value:
    """A constant array or record as a View of a table. Anything else is left alone."""
    if not isinstance(value, np.ndarray | np.void | SizedArray):
        return value
    array = _raw_array(t, value)
    check_size(t, array.shape, check_dtype(t, array.dtype))
    made = t.constants.origin(owner_of(value.raw if isinstance(value, SizedArray) else np.asarray(value)))
    key = (t.constants.digest(array, t.span), element_key(array.dtype), made)
    if key not in t.arrays:
        t.arrays[key] = Base(name, array.dtype, made or t.span, array.size, constant=array.reshape(-1))
    return flat_view(t, t.arrays[key], array.shape)


def _raw_array(t: Trace, value: np.ndarray | np.void | SizedArray) -> np.ndarray:
    """With the dtype that says what its elements are to a kernel."""
    if isinstance(value, SizedArray):
        return np.asarray(value.raw).view(as_dtype(value.type))
    array = np.asarray(value)
    kinds = set(map(type, array.flat)) if array.dtype == object else set()
    if len(kinds) != 1 or not (is_fixed(kind := kinds.pop()) or kind is int):
        return array.view(untagged(array.dtype))
    values: Any = array.reshape(-1).tolist()
    raws = values if kind is int else [value.bits for value in values]
    bits = Range(min(*raws, -1), max(*raws, 0)).width
    sized = folding.run(t, Int, bits) if kind is int else folding.run(t, Fixed, bits, fraction_bits(kind))
    return sized.encode(array).view(as_dtype(sized))


def words_in(array: np.ndarray) -> list[int]:
    """The value of each element of a flat array, if it is an integer, and else its bits."""
    if array.dtype.kind in "biu" and array.dtype.isnative:
        return list(map(int, array.tolist()))
    if array.itemsize in (2, 4, 8):
        return array.view(f"u{array.itemsize}").tolist()
    return [int.from_bytes(element.tobytes(), "little") for element in array]


def look_up(t: Trace, base: Base, index: Op) -> Op:
    """An element of a constant array, or the bits of a float. Of a large array, only what `index` can reach is kept."""
    assert base.constant is not None
    reach = Range(0, max(base.size - 1, 0))
    if base.size > _WHOLE_TABLE:
        reach = reach.meet(index.type) or reach
    if (base, reach) not in t.tables:
        t.constants.tabulate(reach.hi - reach.lo + 1, t.span)
        t.tables[base, reach] = Table(base.name, tuple(words_in(base.constant[reach.lo : reach.hi + 1])) or (0,))
    return t.op(Kind.LOOKUP, t.sub(index, reach.lo), attr=t.tables[base, reach])
