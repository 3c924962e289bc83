"""Sums, products, extremes and other reductions, over any axes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ipgen.frontend.arrays import lazy, rearranging
from ipgen.frontend.arrays.elementwise import elementwise, mapped
from ipgen.frontend.arrays.lazy import take
from ipgen.frontend.arrays.rearranging import filled
from ipgen.frontend.branches.if_conversion import truth
from ipgen.frontend.branches.unions import merge, numbers_among
from ipgen.frontend.library.arrays.arguments import array_of, axes_of, constant_of, converted, is_objects, type_of
from ipgen.frontend.library.functions import HANDLERS, Handler, dtype_of
from ipgen.frontend.library.operators import operate
from ipgen.frontend.numbers import casts
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Selected
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Scalar, options_of, python_int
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


def result_dtype(t: Trace, function: Callable[..., Any], array: Lazy, dtype: Value = None) -> np.dtype:
    """That of NumPy's `function(array, dtype=dtype)`."""
    if dtype is None and is_objects(array.dtype):
        return np.dtype(object)
    sample = np.ones(1, float if is_objects(array.dtype) else array.dtype)
    keywords = {} if dtype is None else {"dtype": dtype_of(t, dtype)}
    return np.asarray(folding.run(t, function, sample, **keywords)).dtype


def _selection(t: Trace, value: Value, axis: Value, keepdims: Value) -> tuple[Lazy, Lazy | None, Value]:
    """An array, the mask of those of its elements that count if there is one, and the axes to reduce."""
    if not isinstance(value, Selected):
        return array_of(t, value), None, axis
    if axis is not None and not (value.flat and axis in (0, -1)):
        raise t.error("what a mask selects is reduced as a whole", "leave `axis` out, or use `np.where`")
    if constant_of(t, keepdims, "`keepdims`") and len(value.values.shape) > 1:
        raise t.error("what a mask selects is reduced to one number", "leave `keepdims` out, or use `np.where`")
    return value.values, value.mask, None


def _masked_to(t: Trace, array: Lazy, mask: Lazy | None, other: Value) -> Lazy:
    """With `other` in place of each element that the mask leaves out."""
    if mask is None:
        return array
    return mapped(t, lambda x, counts: merge(t, truth(t, counts), x, other), [array, mask], array.shape, array.dtype)


def _sum_or_product(t: Trace, function: Callable[..., Any], dtype: np.dtype, array: Lazy) -> Value:
    """The sum or the product of all the elements."""
    start = int(function is operator.mul)
    if dtype.hasobject:
        return fold(t, array, lambda x, _, total: (operate(t, function, total, x),), total=start)[0]
    kind = working = type_of(t, dtype)
    narrow_terms = array.dtype.kind in "biu" and array.dtype.itemsize < 4 < dtype.itemsize
    if function is operator.add and dtype.kind in "iu" and narrow_terms:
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
    array, mask, axis = _selection(t, a, axis, keepdims)
    dtype = result_dtype(t, np.sum, array, dtype)
    neutral = int(function is operator.mul)
    array = _masked_to(t, array, mask, neutral if is_objects(array.dtype) else array.dtype.type(neutral))
    return reduced(t, array, axis, keepdims, partial(_sum_or_product, t, function, dtype), dtype)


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


def _search_identity(t: Trace, dtype: np.dtype, least: bool) -> Value:
    """What no element loses to, in the search for the least or the greatest."""
    kind = type_of(t, dtype)
    if kind in COMPLEX_TYPES:
        raise t.error("kernels cannot order complex numbers", "compare their `.real`, or their `abs`")
    if is_float(kind):
        return kind(np.inf if least else -np.inf)
    return kind(range_of(kind).hi if least else range_of(kind).lo)


def _initial_extreme(t: Trace, array: Lazy, least: bool) -> Value:
    if any(each.op.type.hi <= 0 for each in array.shape):
        raise t.raises("an empty array has no extreme", "give it an element")
    if sized := sized_type(array.dtype):
        return sized.max if least else sized.min
    if array.dtype.hasobject:
        return lazy.element(t, array, [t.value(0)] * len(array.shape))
    return _search_identity(t, array.dtype, least)


def _extreme(
    ufunc: np.ufunc, t: Trace, a: Value, axis: Value = None, *, keepdims: Value = False, initial: Value = None
) -> Value:
    array, mask, axis = _selection(t, a, axis, keepdims)
    least = ufunc in (np.minimum, np.fmin)
    dtype = result_dtype(t, np.max, array)
    if mask and array.dtype.hasobject:
        raise t.error("this needs an array that has a type", "store it in one first")
    array = _masked_to(t, array, mask, mask and _initial_extreme(t, array, least))

    def better(best: Value, x: Value) -> Value:
        with t.setting(on_objects=is_objects(array.dtype)):
            return HANDLERS[ufunc](t, best, x)

    def whole(part: Lazy) -> Value:
        first = _initial_extreme(t, part, least) if initial is None else initial
        first = first if dtype.hasobject else casts.cast(t, first, type_of(t, dtype))
        return fold(t, part, lambda x, _, best: (better(best, x),), best=first)[0]

    return reduced(t, array, axis, keepdims, whole, dtype)


def _arg_extreme(least: bool, t: Trace, a: Value, axis: Value = None, *, keepdims: Value = False) -> Value:
    """`np.argmin` or `np.argmax`. The first of equals wins, and so does the first NaN."""
    beats = operator.lt if least else operator.gt

    def step(x: Value, at: Op, best: Value, where: Value) -> tuple[Value, Value]:
        wins = truth(t, operate(t, beats, x, best))
        if any(is_float(number.type) for number in numbers_among(options_of(t, x))):
            nan, held = (truth(t, HANDLERS[np.isnan](t, each)) for each in (x, best))
            wins = t.or_(wins, t.and_(nan, t.not_(held)))
        return merge(t, wins, x, best), merge(t, wins, Scalar(int, at), where)

    def whole(part: Lazy) -> Value:
        return casts.convert(t, fold(t, part, step, best=_initial_extreme(t, part, least), where=0)[1], np.int64)

    return reduced(t, array_of(t, a), axis, keepdims, whole, np.dtype(np.int64))


def count_along(t: Trace, a: Value, axis: Value) -> Value:
    """How many elements a reduction over `axis` takes in for each result."""
    if isinstance(a, Selected):
        return casts.convert(t, total(t, a.mask), int)
    array = array_of(t, a)
    return python_int(lazy.size(t, (array.shape[each] for each in axes_of(t, array, axis))))


def _peak_to_peak(t: Trace, a: Value, axis: Value = None, *, keepdims: Value = False) -> Value:
    ends = (_extreme(ufunc, t, a, axis, keepdims=keepdims) for ufunc in (np.maximum, np.minimum))
    return operate(t, operator.sub, *ends)


def ufunc_reduce(
    ufunc: np.ufunc, t: Trace, array: Value, axis: Value = 0, dtype: Value = None, *, keepdims: Value = False
) -> Value:
    if ufunc in (np.add, np.multiply):
        return accumulated(operator.add if ufunc is np.add else operator.mul, t, array, axis, dtype, keepdims=keepdims)
    if ufunc in (np.minimum, np.maximum):
        array = array if dtype is None else converted(t, array, dtype_of(t, dtype))
        return _extreme(ufunc, t, array, axis, keepdims=keepdims)
    source = array_of(t, array)
    if ufunc.identity is None or is_objects(source.dtype) or ufunc in (np.hypot, np.logaddexp):
        raise t.error(f"kernels cannot reduce by `{ufunc.__name__}`", "write a loop")
    result = result_dtype(t, ufunc.reduce, source, dtype)
    start = folding.run(t, ufunc.reduce, np.zeros(0, result), dtype=result)

    def step(x: Value, _: Op, so_far: Value) -> tuple[Value]:
        return (HANDLERS[ufunc](t, so_far, casts.convert(t, x, type_of(t, result))),)

    return reduced(t, source, axis, keepdims, lambda part: fold(t, part, step, so_far=start)[0], result)


def selected_count(t: Trace, selected: Selected) -> Value:
    if not selected.flat:
        lazy.array_operand(t, selected)
    return count_along(t, selected, None)


REDUCTIONS: dict[Any, Handler] = {
    np.sum: total,
    np.prod: partial(accumulated, operator.mul),
    np.any: partial(_quantified, operator.add),
    np.all: partial(_quantified, operator.mul),
    np.count_nonzero: count_nonzero,
    **dict.fromkeys((np.max, np.amax), partial(_extreme, np.maximum)),
    **dict.fromkeys((np.min, np.amin), partial(_extreme, np.minimum)),
    np.ptp: _peak_to_peak,
    np.argmin: partial(_arg_extreme, True),
    np.argmax: partial(_arg_extreme, False),
}
