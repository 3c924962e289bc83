"""The functions that view an array's elements in another order or shape, and copies."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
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
from ipgen.frontend.arrays.elementwise import array_like, broadcast, elementwise, mapped, recipe_of, require_equal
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
)
from ipgen.frontend.library.functions import HANDLERS, Handler, dtype_of, handle
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length, Selected, keep_on_chip, owner
from ipgen.frontend.tracing.tables import as_view, check_dtype
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Axis, View, options_of, python_int
from ipgen.ir.nodes import Kind, Op
from ipgen.limits import MAX_UNROLL

_COPIED_AT_ONCE = 1 << 20  # bytes. A larger copy is fused, unless it is written


def _view_function(function: Callable[..., Value]) -> Handler:
    """For a function whose result shares its elements with its first argument."""

    def handler(t: Trace, a: Value, /, *arguments: Value, **keywords: Value) -> Value:
        def one(own: Value) -> Value:
            own = as_view(t, own)
            array = own if isinstance(own, View) and own.axes else array_of(t, own)
            return handle(t, function, (array, *arguments), keywords)

        return for_each(t, a, one)

    return handler


def _lengths(t: Trace, array: View | Lazy) -> Sequence[Length]:
    return lazy.shape_of(t, array) if isinstance(array, View) else array.shape


def _permuted(t: Trace, array: View | Lazy, order: Sequence[int | None]) -> Value:
    if isinstance(array, Lazy):
        part, old = rearranging.transposed(t, array, order), [at for at in order if at is not None]
        part.permuted |= old != sorted(old)
        return indexing.as_view_of(t, array, part, ("axes", recipe_of((array, *order))))
    axes = tuple(Axis(0, t.value(0), t.value(1)) if at is None else array.axes[at] for at in order)
    return replace(array, axes=axes, lasting=False)


@_view_function
def transpose(t: Trace, a: View | Lazy, axes: Value = None) -> Value:
    if axes is not None and (missing := np.size(constant_of(t, axes, "`axes`")) - rank_of(t, a)) > 0:
        lazy.more_axes(t, array_of(t, a), missing)
    folding.run(t, np.transpose, np.empty((1,) * rank_of(t, a)), axes)
    return _permuted(t, a, axes_of(t, a, axes)[:: -1 if axes is None else 1])


@_view_function
def _swapaxes(t: Trace, a: View | Lazy, axis1: Value, axis2: Value) -> Value:
    first, second = axis_of(t, a, axis1), axis_of(t, a, axis2)
    return _permuted(t, a, [{first: second, second: first}.get(at, at) for at in range(rank_of(t, a))])


@_view_function
def _moveaxis(t: Trace, a: View | Lazy, source: Value, destination: Value) -> Value:
    moved, places = axes_of(t, a, source), axes_of(t, a, destination)
    numbered = np.empty(range(rank_of(t, a)))  # each axis's length is its number
    return _permuted(t, a, folding.run(t, np.moveaxis, numbered, moved, places).shape)


@_view_function
def _expand_dims(t: Trace, a: View | Lazy, axis: Value) -> Value:
    new = axes_of(t, a, axis, np.size(constant_of(t, axis, "an axis")))
    old = iter(range(rank_of(t, a)))
    return _permuted(t, a, [None if at in new else next(old) for at in range(rank_of(t, a) + len(new))])


@_view_function
def _squeeze(t: Trace, a: View | Lazy, axis: Value = None) -> Value:
    lengths = [each.op for each in _lengths(t, a)]
    if axis is None and any(each.constant is None for each in lengths):
        raise t.error("which axes have the length 1 depends on the arguments", "name the `axis`")
    gone = [at for at, each in enumerate(lengths) if each.constant == 1] if axis is None else axes_of(t, a, axis)
    if not all(lengths[at].type.lo <= 1 <= lengths[at].type.hi for at in gone):
        raise t.raises("only an axis of length 1 can be squeezed out", "take a subscript along it")
    if isinstance(a, View) and len(gone) == len(lengths):
        raise t.error("this gives a view with no axes, which kernels lack", "take the element: `a.item()` or `a[0]`")
    return indexing.subscript(t, a, tuple(0 if at in gone else slice(None) for at in range(len(lengths))))


@_view_function
def flip(t: Trace, m: View | Lazy, axis: Value = None) -> Value:
    axes = axes_of(t, m, axis)
    return indexing.subscript(t, m, tuple(slice(None, None, -1 if at in axes else None) for at in range(rank_of(t, m))))


@_view_function
def _rot90(t: Trace, m: View | Lazy, k: Value = 1, axes: Value = (0, 1)) -> Value:
    if len(plane := axes_of(t, m, axes)) != 2:
        raise t.raises("a rotation needs two axes", "name two, or leave `axes` out")
    turns = folding.run(t, operator.index, constant_of(t, k, "`k`")) % 4
    flipped = flip(t, m, ((), plane[1], plane, plane[0])[turns])
    return _swapaxes(t, flipped, *plane) if turns % 2 else flipped


@_view_function
def _with_rank(t: Trace, a: View | Lazy, rank: int) -> Value:
    """`np.atleast_1d`, `np.atleast_2d` or `np.atleast_3d`."""
    own = rank_of(t, a)
    return _permuted(t, a, range(own) if own >= rank else ([None, 0, None] if own == 1 else [0, 1, None])[:rank])


def _split(t: Trace, ary: Value, indices_or_sections: Value, axis: Value = 0) -> Value:
    own = axis_of(t, ary := as_view(t, ary), axis)
    if isinstance(indices_or_sections, tuple | list) or lazy.is_array(indices_or_sections):
        cuts = sequences.items(t, indices_or_sections)
    else:
        count = folding.run(t, operator.index, constant_of(t, indices_or_sections, "the number of parts"))
        if not 0 < count <= MAX_UNROLL:
            raise t.error(f"kernels split an array into 1 to {MAX_UNROLL} parts", "give it an axis more with `reshape`")
        length = _lengths(t, ary if isinstance(ary, View) else array_of(t, ary))[own]
        size = t.op(Kind.FLOORDIV, lazy.measure(t, length), count)
        require_equal(t, length, Length(t.mul(size, count)))
        cuts = [python_int(t.mul(size, at)) for at in range(1, count)]
    ends = itertools.pairwise((None, *cuts, None))
    return [sequences.subscript(t, ary, (*[slice(None)] * own, slice(*pair))) for pair in ends]


@_view_function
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
        steps = (Axis(x.axes[at].position, x.axes[at].step, lazy.measure(t, length)) for at, length in walked)
        return replace(x, axes=tuple(steps))

    def element(*at: Op) -> Value:
        indices = list(at[: len(lengths)])
        for own, offset in zip(axes, at[len(lengths) :], strict=True):
            indices[own] = t.add(indices[own], offset)
        return lazy.scattered_element(t, x, indices)

    return indexing.as_view_of(t, x, tabulated(t, [*lengths, *sizes], x.dtype, element, [x]))


@_view_function
def reshape(t: Trace, a: View | Lazy, shape: Value) -> Value:
    given = sequences.items(t, shape) if isinstance(shape, tuple | list | views.Shape) else (shape,)
    open_axes = [at for at, each in enumerate(given) if isinstance(each, int) and each == -1]
    if len(open_axes) > 1:
        raise t.raises("only one length may be left open", "give the others")
    if not open_axes:
        given = _filled_in(t, a, given)
    lengths, old = lengths_of(t, [1 if at in open_axes else each for at, each in enumerate(given)]), _lengths(t, a)
    same = _common_axes(t, old, lengths[: min(open_axes, default=len(lengths))])  # which need no division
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


def _filled_in(t: Trace, a: View | Lazy, shape: Sequence[Value]) -> Sequence[Value]:
    """To NumPy, any negative length stands for what the others leave, and one may be so only at run time."""
    lengths = [t.known(as_integer(t, each, "an array's length")) for each in shape]
    if not any(each.type.signed for each in lengths):
        return shape
    rest = reduce(t.mul, (t.select(t.lt(each, 0), 1, t.maximum(each, 0)) for each in lengths))
    count = lazy.size(t, _lengths(t, a))
    left = count if len(lengths) == 1 else t.op(Kind.FLOORDIV, count, t.maximum(rest, 1))
    return [python_int(t.select(t.lt(each, 0), left, t.maximum(each, 0))) for each in lengths]


def _common_axes(t: Trace, old: Sequence[Length], new: Sequence[Length]) -> int:
    """How many lengths the two shapes start with alike."""
    for axis, (before, after) in enumerate(zip(old, new, strict=False)):
        if after.op is not t.known(before.op):
            return axis
    return min(len(old), len(new))


def _is_in_c_order(view: View) -> bool:
    return aliases.is_contiguous(view) and not sharing.is_permuted(view)


@_view_function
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


@_view_function
def flat(t: Trace, a: View | Lazy) -> Value:
    """`a.flat`, through which a store reaches any view."""
    if isinstance(a, Lazy):
        return flattened(t, a)
    line = a if len(a.axes) == 1 else aliases.reshaped(t, a, [lazy.size(t, lazy.shape_of(t, a))])
    return indexing.Flat(line.base, line.dtype, line.subscripts, line.axes)


@_view_function
def reinterpreted(t: Trace, a: View | Lazy, dtype: Value) -> Value:
    """`a.view(dtype)`. The last axis takes up the difference in size."""
    new = check_dtype(t, dtype_of(t, dtype))
    if is_objects(a.dtype) or is_objects(new):
        raise t.error("an array of a sized type cannot be viewed as another", "use `.bits` and `from_bits`")
    if isinstance(a, Lazy) and a.dtype.itemsize == new.itemsize:

        def element(x: Value) -> Value:
            return elements.read(t, elements.packed_record(t, "element", new, bulk.pack(t, x, a.dtype)))

        return indexing.as_view_of(t, a, mapped(t, element, [a], a.shape, new))
    if isinstance(a, Lazy):
        keep_on_chip(t, owner(a), "its bytes are viewed as a type of another size")
    *lengths, last = (lazy.measure(t, each) for each in lazy.shape_of(t, a))
    if a.dtype.itemsize != new.itemsize:
        # NumPy judges a short row that leaves the same remainder.
        sample = (
            new.itemsize if last.constant is None else min(last.constant, last.constant % new.itemsize + new.itemsize)
        )
        folding.run(t, np.empty(sample, a.dtype).view, new)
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
    if not isinstance(source, Lazy):
        source = HANDLERS[np.positive](t, source)  # which makes a NumPy number of a Python one
    result = elementwise(t, lambda _, x: x, blank, source)
    return lazy.borrowed(t, array_of(t, result), array)


def diagonal(t: Trace, a: Value, offset: Value = 0) -> Value:
    array, above = array_of(t, a), as_integer(t, offset, "an offset")
    axis_of(t, array, 1)
    starts = t.maximum(t.sub(0, above), 0), t.maximum(above, 0)
    rows, columns = (t.sub(lazy.measure(t, each), start) for each, start in zip(array.shape, starts, strict=False))
    shape = [*array.shape[2:], Length(t.maximum(t.minimum(rows, columns), 0))]

    def element(*at: Op) -> Value:
        return lazy.element(t, array, [*(t.add(start, at[-1]) for start in starts), *at[:-1]])

    return lazy.borrowed(t, tabulated(t, shape, array.dtype, element, [array]), a)


def _flip_along(axis: int, t: Trace, m: Value) -> Value:
    return flip(t, m, axis_of(t, as_view(t, m), axis))


SHAPES: dict[Any, Handler] = {
    np.transpose: transpose,
    np.swapaxes: _swapaxes,
    np.moveaxis: _moveaxis,
    np.expand_dims: _expand_dims,
    np.squeeze: _squeeze,
    np.flip: flip,
    np.flipud: partial(_flip_along, 0),
    np.fliplr: partial(_flip_along, 1),
    np.rot90: _rot90,
    np.atleast_1d: lambda t, a, /: _with_rank(t, a, 1),
    np.atleast_2d: lambda t, a, /: _with_rank(t, a, 2),
    np.atleast_3d: lambda t, a, /: _with_rank(t, a, 3),
    np.split: _split,
    np.reshape: reshape,
    np.lib.stride_tricks.sliding_window_view: _windows,
    np.ravel: _ravel,
    np.copy: lambda t, a: sharing.laid_out(copy(t, a), permuted=sharing.is_permuted(a)),
    np.broadcast_to: _broadcast_to,
    np.diagonal: diagonal,
}
