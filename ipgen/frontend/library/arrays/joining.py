"""The functions that build a new array from the elements of others: joins, shifts, repeats and padding."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ipgen.frontend.arrays import indexing, lazy, rearranging, sequences
from ipgen.frontend.arrays.elementwise import array_like, concatenated, require_equal, stacked
from ipgen.frontend.arrays.rearranging import filled
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.library.arrays.arguments import (
    array_of,
    axes_of,
    axis_of,
    constant_of,
    converted,
    is_objects,
    length_of,
    lengths_of,
    number_sample,
    type_of,
)
from ipgen.frontend.library.arrays.shapes import SHAPES, flattened
from ipgen.frontend.library.functions import Handler
from ipgen.frontend.library.operators import operate
from ipgen.frontend.numbers import casts
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length
from ipgen.frontend.tracing.tables import as_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Scalar, is_constant, python_int
from ipgen.ir.nodes import Kind, Op

_PAD_MODES = ("constant", "edge", "wrap", "reflect", "symmetric")


def _concatenate(t: Trace, arrays: Value, axis: Value = 0) -> Value:
    parts = [array_of(t, flattened(t, each) if axis is None else each) for each in _arrays_to_join(t, arrays)]
    deepest = max(parts, key=lambda part: len(part.shape))
    return lazy.made(t, concatenated(t, parts, axis_of(t, deepest, _or_first(axis))))


def _or_first(axis: Value) -> Value:
    return 0 if axis is None else axis


def _arrays_to_join(t: Trace, arrays: Value) -> Sequence[Value]:
    if not (items := sequences.items(t, arrays)):
        raise t.raises("there are no arrays to join", "give at least one")
    return items


def _stack(t: Trace, arrays: Value, axis: Value = 0) -> Value:
    items = [array_like(t, each) for each in _arrays_to_join(t, arrays)]
    return lazy.made(t, stacked(t, items, axis_of(t, items[0], axis, 1) if lazy.is_array(items[0]) else 0))


def _at_least(t: Trace, value: Value, rank: int) -> Lazy:
    array = array_like(t, value)
    array = array_of(t, array) if lazy.is_array(array) else stacked(t, [array], 0)
    return rearranging.transposed(t, array, [*[None] * (rank - len(array.shape)), *range(len(array.shape))])


def _hstack(t: Trace, tup: Value) -> Value:
    parts = [_at_least(t, each, 1) for each in _arrays_to_join(t, tup)]
    return _concatenate(t, parts, int(len(parts[0].shape) > 1))


def _column_stack(t: Trace, tup: Value) -> Value:
    parts = [_at_least(t, each, 1) for each in _arrays_to_join(t, tup)]
    columns = [rearranging.transposed(t, each, [0, None]) if len(each.shape) == 1 else each for each in parts]
    return _concatenate(t, columns, 1)


def _dstack(t: Trace, tup: Value) -> Value:
    return _concatenate(t, [SHAPES[np.atleast_3d](t, _at_least(t, each, 1)) for each in _arrays_to_join(t, tup)], 2)


def _append(t: Trace, arr: Value, values: Value, axis: Value = None) -> Value:
    return _concatenate(t, [_at_least(t, arr, 1), _at_least(t, values, 1)], axis)


def _roll(t: Trace, a: Value, shift: Value, axis: Value = None) -> Value:
    array = array_of(t, a)
    if axis is None and len(array.shape) > 1:
        rolled = array_of(t, _roll(t, flattened(t, array), shift))
        return lazy.made(t, rearranging.reshaped(t, rolled, array.shape))
    shifts = sequences.items(t, shift) if isinstance(shift, tuple | list) else [shift]
    axes = [axis_of(t, array, each) for each in (axis if isinstance(axis, tuple | list) else [_or_first(axis)])]
    for step, own in folding.run(t, np.broadcast, range(len(shifts)), axes):
        array = _rolled(t, array, as_integer(t, shifts[step], "a shift"), int(own))
    return lazy.made(t, array)


def _rolled(t: Trace, array: Lazy, shift: Op, axis: int) -> Lazy:
    count = lazy.measure(t, array.shape[axis])
    if shift.constant not in (-1, 0, 1) or count.constant is not None:  # a step of one wraps round at most once
        shift = t.op(Kind.MOD, shift, count)

    def position(index: Op) -> Op:
        at = t.sub(index, shift)
        if shift.type.lo >= 0:
            return t.select(t.lt(at, 0), t.add(at, count), at)
        return t.select(t.lt(at, count), at, t.sub(at, count))

    return rearranging.along(t, array, axis, array.shape[axis], position)


def _by_half(direction: int, t: Trace, x: Value, axes: Value = None) -> Value:
    """`fftshift`, or its inverse."""
    array = array_of(t, x)
    for axis in axes_of(t, array, axes):
        half = t.op(Kind.FLOORDIV, lazy.measure(t, array.shape[axis]), 2)
        array = array_of(t, _roll(t, array, python_int(t.mul(half, direction)), axis))
    return lazy.copied(t, array)


def _repeat(t: Trace, a: Value, repeats: Value, axis: Value = None) -> Value:
    array = array_of(t, flattened(t, _at_least(t, a, 1)) if axis is None else a)
    own = axis_of(t, array, _or_first(axis))
    if is_constant(repeats) and np.size(repeats) != 1:  # a single count is for every element
        chosen = folding.run(t, np.repeat, np.arange(len(repeats)), repeats)
        require_equal(t, array.shape[own], lazy.length(t, len(repeats)))
        return indexing.subscript(t, array, (*[slice(None)] * own, chosen))
    times = length_of(t, repeats)
    length = Length(t.mul(lazy.measure(t, array.shape[own]), times.op))
    return lazy.made(t, rearranging.along(t, array, own, length, lambda at: t.op(Kind.FLOORDIV, at, times.op)))


def _tile(t: Trace, A: Value, reps: Value) -> Value:
    counts = lengths_of(t, reps)
    array = _at_least(t, A, len(counts))
    for axis, times in enumerate(counts, len(array.shape) - len(counts)):
        if times.op.constant != 1:
            period = lazy.measure(t, array.shape[axis])
            length = Length(t.mul(period, times.op))
            array = rearranging.along(t, array, axis, length, lambda at, period=period: t.op(Kind.MOD, at, period))
    return lazy.made(t, array)


def _pad(t: Trace, array: Value, pad_width: Value, mode: Value = "constant", *, constant_values: Value = 0) -> Value:
    source = array_of(t, array)
    several_values = lazy.is_array(constant_values) or isinstance(constant_values, tuple | list)
    if constant_of(t, mode, "`mode`") not in _PAD_MODES or several_values:
        message = "kernels pad with one constant, or in the modes edge, wrap, reflect and symmetric"
        raise t.error(message, "write the others with `np.concatenate`")
    if folding.run(t, np.ndim, constant_of(t, pad_width, "`pad_width`")) == 2 and len(pad_width) > len(source.shape):
        lazy.more_axes(t, source, len(pad_width) - len(source.shape))
    widths = folding.run(t, np.broadcast_to, pad_width, (len(source.shape), 2)).tolist()
    if not all(isinstance(width, int) and width >= 0 for pair in widths for width in pair):
        raise t.error("a pad's widths must be whole numbers from 0 up", "give a number, or a pair for each axis")
    for axis, (before, after) in enumerate(widths):
        source = _padded(t, source, axis, before, after, mode, constant_values)
    return lazy.made(t, lazy.same_elements(t, source))


def _padded(t: Trace, source: Lazy, axis: int, before: int, after: int, mode: str, fill: Value) -> Lazy:
    """Along one axis."""
    count = lazy.measure(t, source.shape[axis])
    total = Length(t.add(count, before + after))

    def clamped(at: Op) -> Op:
        return t.minimum(t.maximum(t.sub(at, before), 0), t.sub(count, 1))

    def with_length(length: Length) -> list[Length]:
        return [*source.shape[:axis], length, *source.shape[axis + 1 :]]

    if mode == "edge":
        return rearranging.along(t, source, axis, total, clamped)
    if not (before or after):
        return source
    if mode != "constant":
        inside = partial(_folded, t, mode, count, max(before, after))
        return rearranging.along(t, source, axis, total, lambda at: inside(t.sub(at, before)))
    if not is_objects(source.dtype):
        fill = np.asarray(fill)[()] if type(fill) is int else fill  # to `np.pad` it is an i64
        fill = casts.cast(t, fill, type_of(t, source.dtype))
    first, last = (filled(t, with_length(lazy.length(t, width)), fill, source.dtype) for width in (before, after))
    return rearranging.joined(t, [first, source, last], axis, with_length(total))


def _folded(t: Trace, mode: str, count: Op, width: int, at: Op) -> Op:
    """The element that stands for one up to `width` beyond the ends. Only a pad that may fold twice needs a divider."""
    skip = int(mode == "reflect")  # which does not repeat the ends
    period = count if mode == "wrap" else t.mul(t.sub(count, skip), 2)
    if width > max(count.type.lo - skip, 1):
        at = t.op(Kind.MOD, at, t.maximum(period, 1))
    if mode == "wrap":
        return t.select(t.lt(at, 0), t.add(at, count), t.select(t.lt(at, count), at, t.sub(at, count)))
    at = t.select(t.lt(at, 0), t.sub(skip - 1, at), at)
    return t.maximum(t.select(t.lt(at, count), at, t.sub(t.add(period, skip - 1), at)), 0)


def _diff(t: Trace, a: Value, n: Value = 1, axis: Value = -1, prepend: Value = None, append: Value = None) -> Value:
    folding.run(t, np.diff, [0], constant_of(t, n, "`n`"))
    if not n:
        return a
    own = axis_of(t, a := array_of(t, a), axis)
    if prepend is not None or append is not None:
        edge = [*a.shape[:own], lazy.length(t, 1), *a.shape[own + 1 :]]
        given = [array_like(t, each) for each in (prepend, a, append) if each is not None]
        parts = [x if lazy.is_array(x) else filled(t, edge, x, np.asarray(number_sample(t, x)).dtype) for x in given]
        a = array_of(t, _concatenate(t, parts, own))
    whole = [slice(None)] * own
    function = operator.ne if a.dtype == np.bool_ else operator.sub
    for _ in folding.run(t, range, n):
        a = operate(t, function, *(indexing.subscript(t, a, (*whole, part)) for part in (slice(1, None), slice(-1))))
    return a


def _as_positions(t: Trace, indices: Value) -> Value:
    """To `take`, booleans are 0 and 1, not a mask."""
    if indices is None or indices is ... or isinstance(indices, slice):
        raise t.raises("`take` needs integers", "use a subscript")
    if isinstance(indices, list | tuple | np.ndarray) and is_constant(indices):
        given = folding.run(t, np.asarray, indices)
        return given.astype(np.intp) if given.dtype == np.bool_ else indices
    if isinstance(indices, list | tuple):
        indices = array_like(t, indices)
    return converted(t, indices, np.dtype(np.intp)) if indexing.has_mask(t, indices) else indices


def _take(t: Trace, a: Value, indices: Value, axis: Value = None) -> Value:
    array = as_view(t, flattened(t, a) if axis is None else a)
    key = (*[slice(None)] * axis_of(t, array, _or_first(axis)), _as_positions(t, indices))
    part = indexing.subscript(t, array, key)
    return lazy.copied(t, part) if lazy.is_array(part) and not indexing.is_advanced(key) else part


def _take_along_axis(t: Trace, arr: Value, indices: Value, axis: Value = -1) -> Value:
    array, chosen = array_of(t, flattened(t, arr) if axis is None else arr), array_of(t, indices)
    own, rank = axis_of(t, array, _or_first(axis)), len(array.shape)
    if len(chosen.shape) != rank:
        lazy.more_axes(t, min(array, chosen, key=lambda each: len(each.shape)), abs(len(chosen.shape) - rank))
    if chosen.dtype.kind not in "iu":
        raise t.raises("the indices must be integers", "convert them with `.astype`")

    def counted(axis: int) -> Value:
        shape = [array.shape[at] if at == axis else lazy.length(t, 1) for at in range(rank)]
        return rearranging.tabulated(t, shape, np.dtype(np.int64), lambda *at: Scalar(np.int64, at[axis]))

    return indexing.subscript(t, array, tuple(chosen if at == own else counted(at) for at in range(rank)))


JOINING: dict[Any, Handler] = {
    np.concatenate: _concatenate,
    np.stack: _stack,
    np.hstack: _hstack,
    np.vstack: lambda t, tup: _concatenate(t, [_at_least(t, each, 2) for each in _arrays_to_join(t, tup)]),
    np.column_stack: _column_stack,
    np.dstack: _dstack,
    np.append: _append,
    np.roll: _roll,
    np.fft.fftshift: partial(_by_half, 1),
    np.fft.ifftshift: partial(_by_half, -1),
    np.repeat: _repeat,
    np.tile: _tile,
    np.pad: _pad,
    np.diff: _diff,
    np.take: _take,
    np.take_along_axis: _take_along_axis,
}
