"""The functions that give an array's elements another order or shape."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import takewhile
from typing import Any

import numpy as np

from ipgen.frontend.arrays import (
    aliases,
    bounds,
    bulk,
    elements,
    indexing,
    lazy,
    rearranging,
    sequences,
    sharing,
    views,
)
from ipgen.frontend.arrays.elementwise import (
    array_like,
    broadcast,
    concatenated,
    elementwise,
    mapped,
    recipe_of,
    require_equal,
    stacked,
)
from ipgen.frontend.arrays.rearranging import filled, tabulated
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.if_conversion import for_each
from ipgen.frontend.library.arrays.arguments import (
    array_of,
    axes_of,
    axis_of,
    constant_of,
    is_objects,
    lengths_of,
    rank_of,
    type_of,
)
from ipgen.frontend.library.functions import HANDLERS, Handler, dtype_of
from ipgen.frontend.library.operators import operate
from ipgen.frontend.numbers import casts
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length, Selected, keep_on_chip, owner
from ipgen.frontend.tracing.tables import as_view, check_dtype
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Axis, View, is_constant, options_of
from ipgen.ir.nodes import Kind, Op

_COPIED_AT_ONCE = 1 << 20  # bytes. A larger copy is fused, unless it is written


def _view(function: Callable[..., Value]) -> Handler:
    """For a function whose result shares its elements with its first argument."""

    @functools.wraps(function)
    def handler(t: Trace, a: Value, /, *arguments: Value, **keywords: Value) -> Value:
        def one(own: Value) -> Value:
            own = as_view(t, own)
            return function(t, own if isinstance(own, View) and own.axes else array_of(t, own), *arguments, **keywords)

        return for_each(t, a, one)

    return handler


def _lengths(t: Trace, array: View | Lazy) -> Sequence[Length]:
    return lazy.shape_of(t, array) if isinstance(array, View) else array.shape


def _permuted(t: Trace, array: View | Lazy, order: Sequence[int | None]) -> Value:
    if isinstance(array, Lazy):
        part, old = rearranging.transposed(t, array, order), [at for at in order if at is not None]
        part.permuted |= old != sorted(old)
        return indexing.as_view_of(t, array, part, ("axes", recipe_of((array, *order))))
    return replace(array, axes=tuple(Axis(0, t.value(0), t.value(1)) if at is None else array.axes[at] for at in order))


@_view
def transpose(t: Trace, a: View | Lazy, axes: Value = None) -> Value:
    if axes is not None and (missing := len(constant_of(t, axes, "`axes`")) - rank_of(t, a)) > 0:
        lazy.more_axes(t, array_of(t, a), missing)
    folding.run(t, np.transpose, np.empty((1,) * rank_of(t, a)), axes)
    return _permuted(t, a, axes_of(t, a, axes)[:: -1 if axes is None else 1])


@_view
def _swapaxes(t: Trace, a: View | Lazy, axis1: Value, axis2: Value) -> Value:
    first, second = axis_of(t, a, axis1), axis_of(t, a, axis2)
    return _permuted(t, a, [{first: second, second: first}.get(at, at) for at in range(rank_of(t, a))])


@_view
def _moveaxis(t: Trace, a: View | Lazy, source: Value, destination: Value) -> Value:
    moved, places = axes_of(t, a, source), axes_of(t, a, destination)
    numbered = np.empty(range(rank_of(t, a)))  # each axis's length is its number
    return _permuted(t, a, folding.run(t, np.moveaxis, numbered, moved, places).shape)


@_view
def _expand_dims(t: Trace, a: View | Lazy, axis: Value) -> Value:
    new = axes_of(t, a, axis, np.size(constant_of(t, axis, "an axis")))
    old = iter(range(rank_of(t, a)))
    return _permuted(t, a, [None if at in new else next(old) for at in range(rank_of(t, a) + len(new))])


@_view
def _squeeze(t: Trace, a: View | Lazy, axis: Value = None) -> Value:
    lengths = [each.op for each in _lengths(t, a)]
    if axis is None and any(each.constant is None for each in lengths):
        raise t.error("which axes have the length 1 depends on the arguments", "name the `axis`")
    gone = [at for at, each in enumerate(lengths) if each.constant == 1] if axis is None else axes_of(t, a, axis)
    return indexing.subscript(t, a, tuple(0 if at in gone else slice(None) for at in range(len(lengths))))


@_view
def flip(t: Trace, m: View | Lazy, axis: Value = None) -> Value:
    axes = axes_of(t, m, axis)
    return indexing.subscript(t, m, tuple(slice(None, None, -1 if at in axes else None) for at in range(rank_of(t, m))))


@_view
def _windows(t: Trace, x: View | Lazy, window_shape: Value, axis: Value = None) -> Value:
    """`sliding_window_view`. Each window's axis walks along the same elements as the axis that it slides on."""
    sizes = lengths_of(t, window_shape)
    if axis is None and (missing := len(sizes) - rank_of(t, x)) > 0:
        lazy.more_axes(t, array_of(t, x), missing)
    named = range(rank_of(t, x)) if axis is None else np.atleast_1d(constant_of(t, axis, "`axis`")).tolist()
    axes, lengths = [axis_of(t, x, each) for each in named], list(_lengths(t, x))
    if len(axes) != len(sizes):
        raise t.raises(f"the window has {len(sizes)} lengths for {len(axes)} axes", "give one for each, or an `axis`")
    for at, size in zip(axes, sizes, strict=True):
        places = t.add(t.sub(lazy.measure(t, lengths[at]), lazy.measure(t, size)), 1)
        if places.type.hi < 1:
            raise t.raises("the window is larger than the array", "make it smaller")
        lengths[at] = Length(t.maximum(places, 0))
    if isinstance(x, View):
        walked = zip([*range(len(lengths)), *axes], [*lengths, *sizes], strict=True)
        return replace(
            x, axes=tuple(Axis(x.axes[at].position, x.axes[at].step, lazy.measure(t, n)) for at, n in walked)
        )

    def element(*at: Op) -> Value:
        indices = list(at[: len(lengths)])
        for own, offset in zip(axes, at[len(lengths) :], strict=True):
            indices[own] = t.add(indices[own], offset)
        return lazy.scattered_element(t, x, indices)

    return indexing.as_view_of(t, x, tabulated(t, [*lengths, *sizes], x.dtype, element, [x]))


@_view
def reshape(t: Trace, a: View | Lazy, shape: Value) -> Value:
    given = sequences.items(t, shape) if isinstance(shape, tuple | list | views.Shape) else (shape,)
    open_axes = [at for at, each in enumerate(given) if isinstance(each, int) and each == -1]
    if len(open_axes) > 1:
        raise t.raises("only one length may be left open", "give the others")
    lengths, old = lengths_of(t, [1 if at in open_axes else each for at, each in enumerate(given)]), _lengths(t, a)
    # What the two shapes start with alike is left out of the division.
    same = sum(
        1
        for _ in takewhile(
            lambda at: at not in open_axes and lengths[at].op is t.known(old[at].op), range(min(len(old), len(lengths)))
        )
    )
    count = old[0] if len(old) == 1 and not same else Length(lazy.size(t, old[same:]))
    for at in open_axes:
        rest = lazy.size(t, lengths[same:])
        lengths[at] = count if rest.constant == 1 else Length(t.op(Kind.FLOORDIV, lazy.measure(t, count), rest))
    require_equal(t, count, Length(reduce(t.mul, (each.op for each in lengths[same:]), t.value(1))))
    if isinstance(a, Lazy):
        return indexing.as_view_of(t, a, rearranging.reshaped(t, a, lengths))
    if _is_in_c_order(a) or sum(axis.length.constant != 1 for axis in a.axes) <= 1:
        return aliases.reshaped(t, a, [lazy.measure(t, each) for each in lengths])
    if aliases.is_contiguous(a):  # here, but perhaps not in NumPy
        return lazy.borrowed(t, array_of(t, aliases.reshaped(t, a, [lazy.measure(t, each) for each in lengths])), a)
    return lazy.borrowed(t, rearranging.reshaped(t, array_of(t, a), lengths), a)


def _is_in_c_order(view: View) -> bool:
    return aliases.is_contiguous(view) and not sharing.is_permuted(view)


@_view
def contiguous(t: Trace, a: View | Lazy) -> Value:
    """`np.ascontiguousarray`, which copies only an array that has gaps or is out of order."""
    if isinstance(a, Lazy):
        return indexing.as_view_of(t, a, a)
    return a if _is_in_c_order(a) else sharing.laid_out(lazy.borrowed(t, array_of(t, a), a), permuted=False)


def _ravel(t: Trace, a: Value) -> Value:
    """Unlike `reshape`, it copies an axis that has gaps."""
    flat = flattened(t, a)
    return contiguous(t, flat) if any(isinstance(option.value, View) for option in options_of(t, flat)) else flat


def flattened(t: Trace, a: Value) -> Value:
    """Its elements in C order."""
    a = array_like(t, a) if isinstance(a, tuple | list) else a
    return a if rank_of(t, a) == 1 else reshape(t, a, -1)


@_view
def flat(t: Trace, a: View | Lazy) -> Value:
    """`a.flat`, through which a store reaches any view."""
    if isinstance(a, Lazy):
        return flattened(t, a)
    line = a if len(a.axes) == 1 else aliases.reshaped(t, a, [lazy.size(t, lazy.shape_of(t, a))])
    return indexing.Flat(line.base, line.dtype, line.subscripts, line.axes)


@_view
def reinterpreted(t: Trace, a: View | Lazy, dtype: Value) -> Value:
    """`a.view(dtype)`. The last axis takes up the difference in size."""
    new = check_dtype(t, dtype_of(t, dtype))
    if is_objects(a.dtype) or is_objects(new):
        raise t.error("an array of a sized type cannot be viewed as another", "use `.bits` and `from_bits`")
    if isinstance(a, Lazy) and a.dtype.itemsize == new.itemsize:

        def element(x: Value) -> Value:
            return elements.read(t, elements.packed_record(t, "element", new, bulk.bits_of(t, x, a.dtype)))

        return indexing.as_view_of(t, a, mapped(t, element, [a], a.shape, new))
    if isinstance(a, Lazy):
        keep_on_chip(t, owner(a), "its bytes are viewed as a type of another size")
    *lengths, last = (lazy.measure(t, each) for each in lazy.shape_of(t, a))
    if a.dtype.itemsize != new.itemsize:
        folding.run(
            t,
            np.empty(
                new.itemsize
                if last.constant is None
                else min(last.constant, last.constant % new.itemsize + new.itemsize),
                a.dtype,
            ).view,
            new,
        )
        size = t.mul(last, a.dtype.itemsize)
        last = t.op(Kind.FLOORDIV, size, new.itemsize)
        require_equal(t, Length(size), Length(t.mul(last, new.itemsize)))
    return aliases.aliased(t, a, [*lengths, last], new)


def copy(t: Trace, a: Value) -> Value:
    """One that is small goes on chip at once: that is often what a copy is for."""
    if isinstance(a, Selected):
        return a
    if (
        isinstance(a, View)
        and all(axis.length.constant is not None for axis in a.axes)
        and bounds.fits(t, lazy.shape_of(t, a), a.dtype, _COPIED_AT_ONCE)
    ):
        return bulk.duplicate(t, a)
    return lazy.copied(t, array_of(t, a))


def _broadcast_to(t: Trace, array: Value, shape: Value) -> Value:
    lengths, source = lengths_of(t, shape), array_like(t, array)
    blank = filled(t, lengths, 0, np.dtype(bool))
    if isinstance(source, Lazy) and len(broadcast(t, [blank, source])) > len(lengths):
        raise t.raises("this array has more axes than the shape", "give every axis")
    result = elementwise(
        t, lambda _, x: x, blank, source if isinstance(source, Lazy) else HANDLERS[np.positive](t, source)
    )
    return lazy.borrowed(t, array_of(t, result), array)


def _concatenate(t: Trace, arrays: Value, axis: Value = 0) -> Value:
    parts = [array_of(t, flattened(t, each) if axis is None else each) for each in _several(t, arrays)]
    return lazy.made(t, concatenated(t, parts, axis_of(t, max(parts, key=lambda part: len(part.shape)), axis or 0)))


def _several(t: Trace, arrays: Value) -> Sequence[Value]:
    if not (items := sequences.items(t, arrays)):
        raise t.raises("there are no arrays to join", "give at least one")
    return items


def _stack(t: Trace, arrays: Value, axis: Value = 0) -> Value:
    items = [array_like(t, each) for each in _several(t, arrays)]
    return lazy.made(t, stacked(t, items, axis_of(t, items[0], axis, 1) if lazy.is_array(items[0]) else 0))


def _at_least(t: Trace, value: Value, rank: int) -> Lazy:
    array = array_like(t, value)
    array = array_of(t, array) if lazy.is_array(array) else stacked(t, [array], 0)
    return rearranging.transposed(t, array, [*[None] * (rank - len(array.shape)), *range(len(array.shape))])


def _hstack(t: Trace, tup: Value) -> Value:
    parts = [_at_least(t, each, 1) for each in _several(t, tup)]
    return _concatenate(t, parts, int(len(parts[0].shape) > 1))


def _column_stack(t: Trace, tup: Value) -> Value:
    parts = [_at_least(t, each, 1) for each in _several(t, tup)]
    return _concatenate(
        t, [rearranging.transposed(t, each, [0, None]) if len(each.shape) == 1 else each for each in parts], 1
    )


def _append(t: Trace, arr: Value, values: Value, axis: Value = None) -> Value:
    return _concatenate(t, [_at_least(t, arr, 1), _at_least(t, values, 1)], axis)


def _roll(t: Trace, a: Value, shift: Value, axis: Value = None) -> Value:
    array = array_of(t, a)
    if axis is None and len(array.shape) > 1:
        rolled = array_of(t, _roll(t, flattened(t, array), shift))
        return lazy.made(t, rearranging.reshaped(t, rolled, array.shape))
    shifts = sequences.items(t, shift) if isinstance(shift, tuple | list) else [shift]
    axes = [axis_of(t, array, each) for each in (axis if isinstance(axis, tuple | list) else [axis or 0])]
    for step, own in folding.run(t, np.broadcast, range(len(shifts)), axes):
        array = _rolled(t, array, as_integer(t, shifts[step], "a shift"), int(own))
    return lazy.made(t, array)


def _rolled(t: Trace, array: Lazy, shift: Op, axis: int) -> Lazy:
    count = lazy.measure(t, array.shape[axis])
    if shift.constant not in (-1, 0, 1) or count.constant is not None:  # a step of one wraps round at most once
        shift = t.op(Kind.MOD, shift, count)

    def position(index: Op) -> Op:
        at = t.sub(index, shift)
        return (
            t.select(t.lt(at, 0), t.add(at, count), at)
            if shift.type.lo >= 0
            else t.select(t.lt(at, count), at, t.sub(at, count))
        )

    return rearranging.along(t, array, axis, array.shape[axis], position)


def _repeat(t: Trace, a: Value, repeats: Value, axis: Value = None) -> Value:
    array = array_of(t, flattened(t, _at_least(t, a, 1)) if axis is None else a)
    own = axis_of(t, array, axis or 0)
    if is_constant(repeats) and np.ndim(repeats):
        chosen = folding.run(t, np.repeat, np.arange(len(repeats)), repeats)
        require_equal(t, array.shape[own], lazy.length(t, len(repeats)))
        return indexing.subscript(t, array, (*[slice(None)] * own, chosen))
    [times] = lengths_of(t, repeats)
    length = Length(t.mul(lazy.measure(t, array.shape[own]), times.op))
    return lazy.made(t, rearranging.along(t, array, own, length, lambda at: t.op(Kind.FLOORDIV, at, times.op)))


def _tile(t: Trace, A: Value, reps: Value) -> Value:
    counts = lengths_of(t, reps)
    array = _at_least(t, A, len(counts))
    for axis, times in enumerate(counts, len(array.shape) - len(counts)):
        if times.op.constant != 1:
            period = lazy.measure(t, array.shape[axis])
            wrapped = partial(lambda period, at: t.op(Kind.MOD, at, period), period)
            array = rearranging.along(t, array, axis, Length(t.mul(period, times.op)), wrapped)
    return lazy.made(t, array)


def _pad(t: Trace, array: Value, pad_width: Value, mode: Value = "constant", *, constant_values: Value = 0) -> Value:
    source = array_of(t, array)
    if (
        constant_of(t, mode, "`mode`") not in ("constant", "edge")
        or lazy.is_array(constant_values)
        or isinstance(constant_values, tuple | list)
    ):
        raise t.error("kernels pad with one constant, or with the edge", "write the other modes with `np.concatenate`")
    if np.ndim(constant_of(t, pad_width, "`pad_width`")) == 2 and len(pad_width) > len(source.shape):
        lazy.more_axes(t, source, len(pad_width) - len(source.shape))
    for axis, (before, after) in enumerate(folding.run(t, np.broadcast_to, pad_width, (len(source.shape), 2)).tolist()):
        count = lazy.measure(t, source.shape[axis])
        shape = [*source.shape[:axis], Length(t.add(count, before + after)), *source.shape[axis + 1 :]]
        if mode == "edge":
            clamped = partial(
                lambda before, count, at: t.minimum(t.maximum(t.sub(at, before), 0), t.sub(count, 1)),
                before,
                count,
            )
            source = rearranging.along(t, source, axis, shape[axis], clamped)
        elif before or after:
            fill = (
                constant_values
                if is_objects(source.dtype)
                else casts.cast(t, constant_values, type_of(t, source.dtype))
            )
            first, last = (
                filled(t, [*shape[:axis], lazy.length(t, n), *shape[axis + 1 :]], fill, source.dtype)
                for n in (before, after)
            )
            source = rearranging.joined(t, [first, source, last], axis, shape)
    return lazy.made(t, lazy.same_elements(t, source))


def _diff(t: Trace, a: Value, n: Value = 1, axis: Value = -1) -> Value:
    if not constant_of(t, n, "`n`"):
        return a
    whole = [slice(None)] * axis_of(t, a := array_of(t, a), axis)
    function = operator.ne if a.dtype == np.bool_ else operator.sub
    for _ in range(n):
        a = operate(t, function, *(indexing.subscript(t, a, (*whole, part)) for part in (slice(1, None), slice(-1))))
    return a


def diagonal(t: Trace, a: Value, offset: Value = 0) -> Value:
    array, above = array_of(t, a), as_integer(t, offset, "an offset")
    axis_of(t, array, 1)
    starts = t.maximum(t.sub(0, above), 0), t.maximum(above, 0)
    rows, columns = (t.sub(lazy.measure(t, each), start) for each, start in zip(array.shape, starts, strict=False))
    shape = [*array.shape[2:], Length(t.maximum(t.minimum(rows, columns), 0))]

    def element(*at: Op) -> Value:
        return lazy.element(t, array, [*(t.add(start, at[-1]) for start in starts), *at[:-1]])

    return lazy.borrowed(t, tabulated(t, shape, array.dtype, element, [array]), a)


def _take(t: Trace, a: Value, indices: Value, axis: Value = None) -> Value:
    array = as_view(t, flattened(t, a) if axis is None else a)
    key = (*[slice(None)] * axis_of(t, array, axis or 0), indices)
    part = indexing.subscript(t, array, key)
    return lazy.copied(t, part) if lazy.is_array(part) and not indexing.is_advanced(key) else part


def _ranked(function: Handler, rank: int) -> Handler:
    def handler(t: Trace, m: Value) -> Value:
        return function(t, m, axis_of(t, as_view(t, m), rank - 1))

    return handler


SHAPES: dict[Any, Handler] = {
    np.transpose: transpose,
    np.swapaxes: _swapaxes,
    np.moveaxis: _moveaxis,
    np.expand_dims: _expand_dims,
    np.squeeze: _squeeze,
    np.flip: flip,
    np.flipud: _ranked(flip, 1),
    np.fliplr: _ranked(flip, 2),
    np.reshape: reshape,
    np.lib.stride_tricks.sliding_window_view: _windows,
    np.ravel: _ravel,
    np.copy: lambda t, a: sharing.laid_out(copy(t, a), permuted=sharing.is_permuted(a)),
    np.broadcast_to: _broadcast_to,
    np.concatenate: _concatenate,
    np.stack: _stack,
    np.hstack: _hstack,
    np.vstack: lambda t, tup: _concatenate(t, [_at_least(t, each, 2) for each in _several(t, tup)]),
    np.column_stack: _column_stack,
    np.append: _append,
    np.roll: _roll,
    np.repeat: _repeat,
    np.tile: _tile,
    np.pad: _pad,
    np.diff: _diff,
    np.diagonal: diagonal,
    np.take: _take,
}
