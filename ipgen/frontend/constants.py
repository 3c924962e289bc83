"""Constant arrays: frozen copies for Python to compute on, and tables for run-time indices."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from ipgen.frontend.trace import Trace, Value
from ipgen.frontend.values import Axis, Base, View, is_float, scalar_type
from ipgen.ir.builder import Operand
from ipgen.ir.nodes import Table
from ipgen.limits import MAX_ON_CHIP_BYTES


def check_dtype(t: Trace, dtype: np.dtype) -> np.dtype:
    """Refuse an element type that kernels lack."""
    if dtype.names:
        for name in dtype.names:
            check_dtype(t, dtype[name].base)
    elif scalar_type(dtype) is None:
        raise t.error(
            f"kernels have no element type {dtype}",
            "use bool, i8 to i64, u8 to u64, f32 or f64 in native byte order, or a structured dtype of those",
        )
    return dtype


def check_size(t: Trace, shape: Sequence[int], dtype: np.dtype) -> None:
    if (size := math.prod(shape) * dtype.itemsize) > MAX_ON_CHIP_BYTES:
        raise t.error(
            f"this array takes {size} bytes, and the limit on chip is {MAX_ON_CHIP_BYTES}",
            "pass it as an argument, so that it lives in global memory",
        )


def frozen(value: Value) -> Value:
    """An array that the pure functions run at build time cannot change."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        value = value.view()
        value.flags.writeable = False
    return value


def owner_of(array: np.ndarray) -> np.ndarray:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def flat_view(t: Trace, base: Base, shape: Sequence[Operand]) -> View:
    """All of `base`, in C order."""
    axes, step = [], t.value(1)
    for length in reversed(shape):
        axes.insert(0, Axis(0, step, t.value(length)))
        step = t.mul(step, length) if len(axes) < len(shape) else step
    return View(base, base.dtype, (t.value(0),), tuple(axes))


def as_view(t: Trace, value: Value, name: str = "table") -> Value:
    """A constant array or record as a View of a table. Anything else is left alone."""
    if not isinstance(value, np.ndarray | np.void):
        return value
    array = np.asarray(value)
    check_size(t, array.shape, check_dtype(t, array.dtype))
    made = t.made_arrays.get(id(owner_of(array)))
    key = (hashlib.sha256(array.tobytes()).digest(), array.dtype, made and made[1])
    if key not in t.arrays:
        span = made[1] if made else t.span
        t.arrays[key] = Base(name, array.dtype, span, array.size, constant=array.reshape(-1))
    return flat_view(t, t.arrays[key], array.shape)


def table_of(t: Trace, base: Base) -> Table:
    """The values of a constant array, or the bits of its floats."""
    if base not in t.tables:
        assert base.constant is not None
        values = base.constant.view(f"u{base.dtype.itemsize}") if is_float(base.dtype.type) else base.constant
        t.tables[base] = Table(base.name, tuple(map(int, values.tolist())) or (0,))
    return t.tables[base]
