"""Means, variances and norms, which are made of sums."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from ipgen.frontend.arrays import lazy
from ipgen.frontend.arrays.elementwise import elementwise
from ipgen.frontend.library.arrays.arguments import array_of, axes_of, converted, type_of
from ipgen.frontend.library.arrays.reductions import REDUCTIONS, count_along, result_dtype, total
from ipgen.frontend.library.functions import HANDLERS, Handler, dtype_of
from ipgen.frontend.library.operators import operate
from ipgen.frontend.numbers import casts, complexes
from ipgen.frontend.tracing.expressions import Selected
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import as_complex
from ipgen.frontend.types.numbers import COMPLEX_TYPES, is_float
from ipgen.lang.numbers.dtypes import is_float_dtype


def _widened(dtype: np.dtype) -> np.dtype:
    """NumPy works on floats of 16 bits in f32."""
    return np.dtype(np.float32) if is_float_dtype(dtype) and dtype.itemsize == 2 else dtype


def _divided(t: Trace, sums: Value, count: Value, dtype: np.dtype) -> Value:
    """The count is converted once, not for each element."""
    if dtype.hasobject:
        return operate(t, operator.truediv, sums, count)
    kind = type_of(t, dtype)
    working = type_of(t, _widened(dtype)) if is_float(kind) or kind in COMPLEX_TYPES else np.float64
    count = casts.convert(t, count, COMPLEX_TYPES.get(working, working))

    def quotient(x: Value) -> Value:
        return casts.convert(t, operate(t, operator.truediv, casts.convert(t, x, working), count), kind)

    return elementwise(t, quotient, sums)


def _mean(t: Trace, a: Value, axis: Value = None, dtype: Value = None, *, keepdims: Value = False) -> Value:
    a = a if isinstance(a, Selected) else array_of(t, a)
    array = a.values if isinstance(a, Selected) else a
    result = result_dtype(t, np.mean, array, dtype)
    summed = None if result.hasobject else _widened(result)
    if dtype is None and array.dtype.kind in "biu" and array.dtype.itemsize <= 4 and not result.hasobject:
        summed = np.int64  # NumPy adds doubles, which hold such a sum exactly until it passes 2 ** 53
    return _divided(t, total(t, a, axis, summed, keepdims=keepdims), count_along(t, a, axis), result)


def _variance(
    t: Trace, a: Value, axis: Value = None, dtype: Value = None, *, ddof: Value = 0, keepdims: Value = False
) -> Value:
    a = a if isinstance(a, Selected) else array_of(t, a)
    result = result_dtype(t, np.var, a.values if isinstance(a, Selected) else a, dtype)
    if result.hasobject:
        raise t.error("a variance is computed in floats", "convert the array first: `.astype(f32)`")
    deviations = operate(t, operator.sub, a, _mean(t, a, axis, dtype, keepdims=not isinstance(a, Selected)))
    squares = elementwise(t, partial(_squared_magnitude, t), deviations)
    if not lazy.is_array(ddof) and isinstance(complexes.sample(t, ddof), np.integer):
        ddof = casts.convert(t, ddof, int)  # or the count would take its type, and might wrap
    freedom = HANDLERS[max](t, operate(t, operator.sub, count_along(t, a, axis), ddof), 0)
    return _divided(t, total(t, squares, axis, result, keepdims=keepdims), freedom, result)


def _squared_magnitude(t: Trace, x: Value) -> Value:
    if z := as_complex(x):
        return operate(t, operator.add, _squared_magnitude(t, z.real), _squared_magnitude(t, z.imag))
    return operate(t, operator.mul, x, x)


def _deviation(
    t: Trace, a: Value, axis: Value = None, dtype: Value = None, *, ddof: Value = 0, keepdims: Value = False
) -> Value:
    root = elementwise(t, partial(HANDLERS[np.sqrt], t), _variance(t, a, axis, dtype, ddof=ddof, keepdims=keepdims))
    return root if dtype is None or (wanted := dtype_of(t, dtype)).kind not in "biu" else converted(t, root, wanted)


def _norm(t: Trace, x: Value, ord: Value = None, axis: Value = None, keepdims: Value = False) -> Value:
    array = array_of(t, x)
    known = {1: (1, 2, np.inf), 2: ("fro",)}.get(len(axes_of(t, array, axis)), ())
    if ord is not None and not (isinstance(ord, int | float | np.number | str) and ord in known):
        message = "kernels have the norms 1, 2 and `np.inf` of a vector, and the Frobenius norm of a matrix"
        raise t.error(message, "write it with `np.abs`, `.sum()` or `.max()`")
    real = array if array.dtype.kind in "fc" else converted(t, array, np.dtype(float))
    if ord in (1, np.inf):
        reduction = total if ord == 1 else partial(REDUCTIONS[np.max], initial=0)
        return reduction(t, operate(t, abs, real), axis, keepdims=keepdims)
    squares = elementwise(t, partial(_squared_magnitude, t), real)
    return elementwise(t, partial(HANDLERS[np.sqrt], t), total(t, squares, axis, keepdims=keepdims))


MOMENTS: dict[Any, Handler] = {
    np.mean: _mean,
    np.var: _variance,
    np.std: _deviation,
    np.linalg.norm: _norm,
}
