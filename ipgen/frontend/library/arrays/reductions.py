"""Sums, extremes and running sums, over any axes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ipgen.frontend.arrays import bulk, elements, lazy, rearranging
from ipgen.frontend.arrays.elementwise import elementwise, mapped
from ipgen.frontend.arrays.lazy import take, without
from ipgen.frontend.arrays.rearranging import filled
from ipgen.frontend.branches.if_conversion import truth
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.library.arrays.arguments import (
    array_of,
    axes_of,
    axis_of,
    constant_of,
    converted,
    is_objects,
    type_of,
)
from ipgen.frontend.library.functions import HANDLERS, Handler, dtype_of
from ipgen.frontend.library.operators import operate
from ipgen.frontend.numbers import casts
from ipgen.frontend.ranges.path_conditions import unassumed
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length, Selected, keep_on_chip
from ipgen.frontend.tracing.tables import flat_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Base, Scalar, View, as_complex, is_constant, lift, python_int
from ipgen.frontend.types.numbers import COMPLEX_TYPES, is_float, range_of
from ipgen.ir.nodes import Op
from ipgen.lang.numbers.dtypes import sized_type

Step = Callable[..., tuple[Value, ...]]  # from an element, its flat position and the state, to the next state


def fold(t: Trace, array: Lazy, step: Step, position: Op | int = 0, /, **initial: Value) -> tuple[Value, ...]:
    """Goes through the elements in C order."""
    count = lazy.measure(t, array.shape[0])

    def body(at: Op, *state: Value) -> tuple[Value, ...]:
        part, flat = take(t, array, 0, at), t.add(t.mul(position, count), at)
        if len(array.shape) == 1:
            return step(part, flat, *state)
        return fold(t, part, step, flat, **dict(zip(initial, state, strict=True)))

    return t.sweep(t, count, body, **initial)


def reduced(
    t: Trace, array: Lazy, axis: Value, keepdims: Value, whole: Callable[[Lazy], Value], dtype: np.dtype
) -> Value:
    """`whole` reduces an array that has only those axes."""
    axes, rank = axes_of(t, array, axis), len(array.shape)
    result = _along(t, array, frozenset(axes), whole, dtype)
    if not constant_of(t, keepdims, "`keepdims`"):
        return lazy.made(t, result)
    if len(axes) == rank:
        return lazy.made(t, filled(t, [lazy.length(t, 1)] * rank, result, dtype))
    kept = iter(range(rank))
    return lazy.made(t, rearranging.transposed(t, result, [None if at in axes else next(kept) for at in range(rank)]))


def _along(t: Trace, array: Value, axes: frozenset[int], whole: Callable[[Lazy], Value], dtype: np.dtype) -> Value:
    if not isinstance(array, Lazy):  # no axis was named
        return whole(filled(t, [lazy.length(t, 1)], array, dtype))
    kept = [axis for axis in range(len(array.shape)) if axis not in axes]
    if not kept:
        return whole(array)

    def pick(at: int, index: Op) -> Value:
        moved = frozenset(axis - (axis > kept[at]) for axis in axes)
        return _along(t, take(t, array, kept[at], index), moved, whole, dtype)

    return lazy.derived(t, [array.shape[axis] for axis in kept], pick, [array], dtype, lazy.LOOPS)


def _numpys_dtype(t: Trace, function: Callable[..., Any], array: Lazy, dtype: Value = None) -> np.dtype:
    if dtype is None and is_objects(array.dtype):
        return np.dtype(object)
    given = {} if dtype is None else {"dtype": dtype_of(t, dtype)}
    return np.asarray(
        folding.run(t, function, np.ones(1, float if is_objects(array.dtype) else array.dtype), **given)
    ).dtype


def _selection(t: Trace, value: Value, axis: Value) -> tuple[Lazy, Lazy | None, Value]:
    """An array, the mask of those of its elements that count if there is one, and the axes to reduce."""
    if not isinstance(value, Selected):
        return array_of(t, value), None, axis
    if axis is not None and not (value.flat and axis in (0, -1)):
        raise t.error("what a mask selects is reduced as a whole", "leave `axis` out, or use `np.where`")
    return value.values, value.mask, None


def _or_else(t: Trace, array: Lazy, mask: Lazy | None, other: Value) -> Lazy:
    if mask is None:
        return array
    return mapped(t, lambda x, counts: merge(t, truth(t, counts), x, other), [array, mask], array.shape, array.dtype)


def _in_full(t: Trace, function: Callable[..., Any], dtype: np.dtype, array: Lazy) -> Value:
    """The sum or the product of all the elements."""
    start = int(function is operator.mul)
    if dtype.hasobject:
        return fold(t, array, lambda x, _, total: (operate(t, function, total, x),), total=start)[0]
    kind = working = type_of(t, dtype)
    if (
        dtype.kind in "iu"
        and function is operator.add
        and array.dtype.kind in "biu"
        and array.dtype.itemsize < 4 < dtype.itemsize
    ):
        working = int  # which gets just the bits that the terms and their number need
    elif dtype.kind == "c" or is_float(kind):
        working = np.float32 if dtype.itemsize == 2 else kind
        t.inexact(f"the order of a float {'product' if start else 'sum'}")
        t.unordered.add(t.span)

    def step(x: Value, _: Op, total: Value) -> tuple[Value]:
        return (operate(t, function, total, casts.convert(t, x, working)),)

    return casts.convert(t, fold(t, array, step, total=working(start))[0], kind)


def accumulated(
    function: Callable[..., Any],
    t: Trace,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    keepdims: Value = False,
) -> Value:
    """`np.sum` or `np.prod`."""
    array, mask, axis = _selection(t, a, axis)
    dtype = _numpys_dtype(t, np.sum, array, dtype)
    neutral = int(function is operator.mul)
    array = _or_else(t, array, mask, neutral if is_objects(array.dtype) else array.dtype.type(neutral))
    return reduced(t, array, axis, keepdims, partial(_in_full, t, function, dtype), dtype)


def total(t: Trace, a: Value, axis: Value = None, dtype: Value = None, *, keepdims: Value = False) -> Value:
    return accumulated(operator.add, t, a, axis, dtype, keepdims=keepdims)


def _truths(t: Trace, array: Value) -> Value:
    return elementwise(t, lambda x: Scalar(np.bool_, truth(t, x)), array)


def count_nonzero(t: Trace, a: Value, axis: Value = None, *, keepdims: Value = False) -> Value:
    count = total(t, _truths(t, a), axis, keepdims=keepdims)
    return count if lazy.is_array(count) else casts.convert(t, count, type(np.count_nonzero([1])))


def _quantified(
    function: Callable[..., Any], t: Trace, a: Value, axis: Value = None, *, keepdims: Value = False
) -> Value:
    if not lazy.is_array(a) and not isinstance(a, tuple | list):
        return Scalar(np.bool_, truth(t, a))
    return accumulated(function, t, _truths(t, a), axis, bool, keepdims=keepdims)


def _worst(t: Trace, dtype: np.dtype, least: bool) -> Value:
    """What no element loses to, in the search for the least or the greatest."""
    kind = type_of(t, dtype)
    if kind in COMPLEX_TYPES:
        raise t.error("kernels cannot order complex numbers", "compare their `.real`, or their `abs`")
    if is_float(kind):
        return kind(np.inf if least else -np.inf)
    return kind(range_of(kind).hi if least else range_of(kind).lo)


def _start(t: Trace, array: Lazy, least: bool) -> Value:
    if any(each.op.type.hi <= 0 for each in array.shape):
        raise t.raises("an empty array has no extreme", "give it an element")
    if sized := sized_type(array.dtype):
        return sized.max if least else sized.min
    return (
        lazy.element(t, array, [t.value(0)] * len(array.shape))
        if array.dtype.hasobject
        else _worst(t, array.dtype, least)
    )


def _extreme(
    ufunc: np.ufunc, t: Trace, a: Value, axis: Value = None, *, keepdims: Value = False, initial: Value = None
) -> Value:
    (array, mask, axis), least = _selection(t, a, axis), ufunc in (np.minimum, np.fmin)
    dtype = _numpys_dtype(t, np.max, array)
    if mask and array.dtype.hasobject:
        raise t.error("this needs an array that has a type", "store it in one first")
    array = _or_else(t, array, mask, mask and _start(t, array, least))

    def whole(part: Lazy) -> Value:
        first = _start(t, part, least) if initial is None else initial
        first = first if dtype.hasobject else casts.cast(t, first, type_of(t, dtype))
        return fold(t, part, lambda x, _, best: (HANDLERS[ufunc](t, best, x),), best=first)[0]

    return reduced(t, array, axis, keepdims, whole, dtype)


def _position(least: bool, t: Trace, a: Value, axis: Value = None, *, keepdims: Value = False) -> Value:
    """`np.argmin` or `np.argmax`. The first of equals wins, and so does the first NaN."""
    beats = operator.lt if least else operator.gt

    def step(x: Value, at: Op, best: Value, where: Value) -> tuple[Value, Value]:
        wins = truth(t, operate(t, beats, x, best))
        if is_float(lift(t, x).type if isinstance(x, Scalar) else int):
            nan, held = (truth(t, HANDLERS[np.isnan](t, each)) for each in (x, best))
            wins = t.or_(wins, t.and_(nan, t.not_(held)))
        return merge(t, wins, x, best), merge(t, wins, Scalar(int, at), where)

    def whole(part: Lazy) -> Value:
        return casts.convert(t, fold(t, part, step, best=_start(t, part, least), where=0)[1], np.int64)

    return reduced(t, array_of(t, a), axis, keepdims, whole, np.dtype(np.int64))


def _count(t: Trace, a: Value, axis: Value) -> Value:
    if isinstance(a, Selected):
        return casts.convert(t, total(t, a.mask), int)
    array = array_of(t, a)
    return python_int(lazy.size(t, (array.shape[each] for each in axes_of(t, array, axis))))


def _divided(t: Trace, sums: Value, count: Value, dtype: np.dtype) -> Value:
    """The count is converted once, not for each element."""
    if dtype.hasobject:
        return operate(t, operator.truediv, sums, count)
    kind = type_of(t, dtype)
    working = np.float32 if dtype.itemsize == 2 else kind if is_float(kind) or kind in COMPLEX_TYPES else np.float64
    count = casts.convert(t, count, COMPLEX_TYPES.get(working, working))
    return elementwise(
        t, lambda x: casts.convert(t, operate(t, operator.truediv, casts.convert(t, x, working), count), kind), sums
    )


def mean(t: Trace, a: Value, axis: Value = None, dtype: Value = None, *, keepdims: Value = False) -> Value:
    a = a if isinstance(a, Selected) else array_of(t, a)
    array = a.values if isinstance(a, Selected) else a
    result = _numpys_dtype(t, np.mean, array, dtype)
    summed = None if result.hasobject else np.float32 if result.itemsize == 2 else result
    if dtype is None and array.dtype.kind in "biu" and array.dtype.itemsize <= 4 and not result.hasobject:
        summed = np.int64  # NumPy adds doubles, which hold such a sum exactly until it passes 2 ** 53
    return _divided(t, total(t, a, axis, summed, keepdims=keepdims), _count(t, a, axis), result)


def variance(
    t: Trace, a: Value, axis: Value = None, dtype: Value = None, *, ddof: Value = 0, keepdims: Value = False
) -> Value:
    a = a if isinstance(a, Selected) else array_of(t, a)
    result = _numpys_dtype(t, np.var, a.values if isinstance(a, Selected) else a, dtype)
    if result.hasobject:
        raise t.error("a variance is computed in floats", "convert the array first: `.astype(f32)`")
    deviations = operate(t, operator.sub, a, mean(t, a, axis, dtype, keepdims=not isinstance(a, Selected)))
    squares = elementwise(t, partial(squared_size, t), deviations)
    freedom = HANDLERS[max](t, operate(t, operator.sub, _count(t, a, axis), ddof), 0)
    return _divided(t, total(t, squares, axis, result, keepdims=keepdims), freedom, result)


def squared_size(t: Trace, x: Value) -> Value:
    if z := as_complex(x):
        return operate(t, operator.add, squared_size(t, z.real), squared_size(t, z.imag))
    return operate(t, operator.mul, x, x)


def _deviation(
    t: Trace, a: Value, axis: Value = None, dtype: Value = None, *, ddof: Value = 0, keepdims: Value = False
) -> Value:
    return elementwise(t, partial(HANDLERS[np.sqrt], t), variance(t, a, axis, dtype, ddof=ddof, keepdims=keepdims))


def _norm(t: Trace, x: Value, ord: Value = None, axis: Value = None, keepdims: Value = False) -> Value:
    array = array_of(t, x)
    if ord is not None and not (is_constant(ord) and ord == 2 and len(axes_of(t, array, axis)) == 1):
        raise t.error("kernels have only the Euclidean norm", "write it with `np.abs`, `.sum()` or `.max()`")
    real = array if array.dtype.kind in "fc" else converted(t, array, np.dtype(float))
    squares = elementwise(t, partial(squared_size, t), real)
    return elementwise(t, partial(HANDLERS[np.sqrt], t), total(t, squares, axis, keepdims=keepdims))


def _spread(t: Trace, a: Value, axis: Value = None, *, keepdims: Value = False) -> Value:
    ends = (_extreme(ufunc, t, a, axis, keepdims=keepdims) for ufunc in (np.maximum, np.minimum))
    return operate(t, operator.sub, *ends)


def running(ufunc: np.ufunc, t: Trace, a: Value, axis: Value = None, dtype: Value = None) -> Value:
    """`ufunc.accumulate`, in NumPy's own order."""
    array = array_of(t, a)
    if axis is None:
        array, axis = rearranging.reshaped(t, array, [Length(lazy.size(t, array.shape))]), 0
    result = _numpys_dtype(t, ufunc.accumulate, array, dtype)
    if result.hasobject:
        raise t.error("a running result needs an array that has a NumPy type", "write a loop that casts each step")
    last, rank = axis_of(t, array, axis), len(array.shape)
    order = [*without(range(rank), last), last]
    scan = lazy.made(t, _scanned(t, rearranging.transposed(t, array, order), ufunc, result))
    if last == rank - 1:
        return scan
    return lazy.made(t, rearranging.transposed(t, array_of(t, scan), [order.index(axis) for axis in range(rank)]))


def _scanned(t: Trace, source: Lazy, ufunc: np.ufunc, dtype: np.dtype) -> Lazy:
    """Along the last axis. It fuses into a loop that takes its elements in order, and keeps the latest in a cell."""
    cells: dict[Hashable, View] = {}
    steps: set[tuple[Hashable, int | None]] = set()
    depth = t.loop_depth

    def pick(axis: int, index: Op) -> Value:
        if axis < len(source.shape) - 1:
            return _scanned(t, take(t, source, axis, index), ufunc, dtype)
        if axis:
            out_of_order()
        if t.known(source.shape[axis].op).type.hi <= 1:
            return term(index)
        sweep = t.sweeps[-1] if t.sweeps and t.loop_depth > depth else None
        if sweep is None or unassumed(sweep.index) is not unassumed(index) or sweep.guard is not t.guard:
            out_of_order()
        # Each step is taken once, however it is reached. An unrolled loop must not leave one out.
        if index.constant and (sweep.key, index.constant - 1) not in steps:
            out_of_order()
        steps.add((sweep.key, index.constant))
        return t.once((pick, sweep.key, unassumed(index), t.guard), lambda: step(sweep.key, index))

    def out_of_order() -> NoReturn:
        keep_on_chip(t, next(each for each in reversed(t.picking) if each.site), "it is not used in order")

    def term(index: Op) -> Value:
        return casts.convert(t, take(t, source, 0, index), type_of(t, dtype))

    def step(key: Hashable, index: Op) -> Value:
        cell, x = cells.setdefault(key, flat_view(t, Base("running", dtype, t.span, 1), [])), term(index)
        latest = merge(t, t.eq(index, 0), x, HANDLERS[ufunc](t, elements.read(t, cell), x))
        bulk.assign(t, cell, latest)
        return latest

    return lazy.derived(t, source.shape, pick, [source], dtype, 1)


def ufunc_reduce(
    ufunc: np.ufunc, t: Trace, array: Value, axis: Value = 0, dtype: Value = None, *, keepdims: Value = False
) -> Value:
    if ufunc in (np.add, np.multiply):
        return accumulated(operator.add if ufunc is np.add else operator.mul, t, array, axis, dtype, keepdims=keepdims)
    if ufunc in (np.minimum, np.maximum):
        return _extreme(ufunc, t, array, axis, keepdims=keepdims)
    source = array_of(t, array)
    if ufunc.identity is None or is_objects(source.dtype) or ufunc in (np.hypot, np.logaddexp):
        raise t.error(f"kernels cannot reduce by `{ufunc.__name__}`", "write a loop")
    result = _numpys_dtype(t, ufunc.reduce, source, dtype)
    start = folding.run(t, ufunc.reduce, np.zeros(0, result), dtype=result)

    def whole(part: Lazy) -> Value:
        kind = type_of(t, result)
        return fold(
            t, part, lambda x, _, so_far: (HANDLERS[ufunc](t, so_far, casts.convert(t, x, kind)),), so_far=start
        )[0]

    return reduced(t, source, axis, keepdims, whole, result)


def selected_count(t: Trace, selected: Selected) -> Value:
    if not selected.flat:
        lazy.array_operand(t, selected)
    return _count(t, selected, None)


REDUCTIONS: dict[Any, Handler] = {
    np.sum: total,
    np.prod: partial(accumulated, operator.mul),
    np.any: partial(_quantified, operator.add),
    np.all: partial(_quantified, operator.mul),
    np.count_nonzero: count_nonzero,
    **dict.fromkeys((np.max, np.amax), partial(_extreme, np.maximum)),
    **dict.fromkeys((np.min, np.amin), partial(_extreme, np.minimum)),
    np.ptp: _spread,
    np.argmin: partial(_position, True),
    np.argmax: partial(_position, False),
    np.mean: mean,
    np.var: variance,
    np.std: _deviation,
    np.linalg.norm: _norm,
    np.cumsum: partial(running, np.add),
    np.cumprod: partial(running, np.multiply),
}
