"""Subscripts of arrays and array expressions: slices, index arrays and masks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ipgen.frontend.arrays import bounds, elements, elementwise, lazy, rearranging, stores, views
from ipgen.frontend.arrays.lazy import take
from ipgen.frontend.arrays.rearranging import Walk
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.if_conversion import truth
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length, Selected, keep_on_chip, owner
from ipgen.frontend.tracing.tables import flat_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Base, View, as_tuple, is_constant, options_of
from ipgen.ir.nodes import Op

_KEPT_FOR_LOOPS = 256 << 10  # bytes of an expression that a loop subscripts, up to which it is computed once


class Flat(View):
    """`a.flat`. A store through it reaches the array, but a slice that is read from it is a copy."""


def is_advanced(key: Value) -> bool:
    keys = as_tuple(key)
    return any(lazy.is_array(item) or isinstance(item, list | tuple) for item in keys)


def has_mask(t: Trace, key: Value) -> bool:
    items = (option.value for item in as_tuple(key) for option in options_of(t, item))
    return any(isinstance(item, Lazy | View) and lazy.is_array(item) and item.dtype == np.bool_ for item in items)


def subscript(t: Trace, array: View | Lazy | Selected, key: Value) -> Value:
    """`array[key]`."""
    if is_advanced(key):
        return _advanced(t, array, key)
    if isinstance(array, View):
        part = elements.read(t, views.part_of(t, array, key))
        return lazy.copied(t, part) if isinstance(array, Flat) and lazy.is_array(part) else part
    array = lazy.array_operand(t, array)
    if isinstance(key, str):
        own = array.dtype[key] if key in (array.dtype.names or ()) else None
        dtype = None if own is None or own.isnative else own
        return elementwise.elementwise(t, lambda x: elements.read(t, views.field(t, x, key)), array, dtype=dtype)
    keys = views.spelled_out(t, key, len(array.shape))
    if array.fresh and array.site and not any(isinstance(item, slice | None) for item in keys):
        keep_on_chip(t, array, "its elements are taken one by one")  # it is a scratch array, and no operand
    picks_in_a_loop = t.loop_depth > array.depth and not all(isinstance(item, slice | None) for item in keys)
    if picks_in_a_loop and not array.loans and bounds.fits(t, array.shape, array.dtype, _KEPT_FOR_LOOPS):
        keep_on_chip(t, owner(array), "a loop takes its elements")
    return as_view_of(t, array, _basic(t, array, keys), elementwise.recipe_of((array, *keys)))


def as_view_of(t: Trace, array: Lazy, part: Value, recipe: Hashable = None) -> Value:
    """To NumPy, `part` shares its elements with `array`."""
    if not isinstance(part, Lazy):
        return part
    view = lazy.same_elements(t, part)
    view.parent, view.loans, view.recipe = array, array.loans, recipe
    return lazy.made(t, view)


def _basic(t: Trace, array: Lazy, keys: Sequence[Value]) -> Value:
    """An array of the same shape on chip gives the rules for ranges and ends."""
    if (missing := sum(item is not None for item in keys) - len(array.shape)) > 0:
        lazy.more_axes(t, array, missing)
    remaining, walks, fixed = iter(range(len(array.shape))), [], []
    for item in keys:
        axis = None if item is None else next(remaining)
        if axis is None or (isinstance(item, slice) and item.start is item.stop is item.step is None):
            walks.append(Walk(axis, lazy.length(t, 1) if axis is None else array.shape[axis]))
            continue
        for loan in array.loans:
            views.allow_from_end(t, loan.name, axis)
        line = flat_view(t, Base("this array", array.dtype, t.span), [lazy.measure(t, array.shape[axis])])
        part = views.part_of(t, line, item)
        if part.axes:
            walks.append(Walk(axis, Length(part.axes[0].length), part.subscripts[0], part.axes[0].step))
        else:
            fixed.append((axis, part.subscripts[0]))
    walks += [Walk(axis, array.shape[axis]) for axis in remaining]
    source: Value = array
    for gone, (axis, index) in enumerate(fixed):
        source = take(t, source, axis - gone, index)
    walks = [w._replace(axis=w.axis - sum(axis < w.axis for axis, _ in fixed)) if w.axis else w for w in walks]
    if not isinstance(source, Lazy):
        return rearranging.filled(t, [walk.length for walk in walks], source, array.dtype)
    return rearranging.arranged(t, source, walks)


def _advanced(t: Trace, array: Value, key: Value) -> Value:
    chosen = _choose(t, array, key, lazy.array_operand)
    return chosen if isinstance(chosen, Selected) else lazy.made(t, chosen)


def store(t: Trace, array: View | Lazy | Selected, key: Value, value: Value) -> None:
    """`array[key] = value`."""
    if not isinstance(array, View):
        lazy.make_writable(t, lazy.array_operand(t, array))
    if not is_advanced(key):
        return stores.assign(t, views.part_of(t, array, key), value)
    elements.check_writable(t, array.base)
    if array.base.register:
        raise t.error("a Register is written by plain subscripts", "write a loop, or use `np.where`")
    places = places_of(t, array, key)
    if not isinstance(places, Selected):
        return stores.scatter(t, places, value)
    return stores.scatter(t, places.values, under_mask(t, places, value), places.mask)


def places_of(t: Trace, array: View, key: Value) -> Value:
    return _choose(t, array, key, stores.references)


def under_mask(t: Trace, places: Selected, value: Value) -> Value:
    """What each place gets, if the mask selects it."""
    if isinstance(value, Selected) and elementwise.same_mask(value.mask, places.mask):
        return value.values
    if lazy.is_array(value) or isinstance(value, list):
        if isinstance(row := elementwise.array_like(t, value), Lazy) and len(row.shape) <= places.trailing:
            return row
        remedy = "assign a number, or elements that the same mask selects, or use `np.where`"
        raise t.error("the number of elements that this mask selects depends on the data", remedy)
    return value


def _choose(t: Trace, array: Value, key: Value, whole: Callable[[Trace, Any], Lazy]) -> Value:
    """`whole` makes an expression of what the key's slices leave of an array."""
    keys = [part for item in as_tuple(key) for part in _index_arrays(t, item)]
    masks = [item for item in keys if isinstance(item, Lazy) and item.dtype == np.bool_]
    if masks and sum(map(lazy.is_array, keys)) > 1:
        raise t.error("kernels take one mask in a subscript, with no index array", "combine the masks with `&`")
    width = len(masks[0].shape) if masks else 1
    rank = len(array.axes) if isinstance(array, View) else len(lazy.array_operand(t, array).shape)
    # Even a `...` that stands for no axis keeps index arrays apart.
    marks = "".join(" " if item is ... or isinstance(item, slice | None) else "x" for item in keys)
    keys = views.spelled_out(t, tuple(keys), rank - width + 1)
    # Beside an index array, an integer counts as one too.
    fancy = [
        at for at, item in enumerate(keys) if not isinstance(item, slice | None) and (not masks or item is masks[0])
    ]
    plain = [part for at, item in enumerate(keys) for part in ([slice(None)] * width if at in fancy else [item])]
    if isinstance(array, View):
        source = whole(t, views.part_of(t, array, tuple(plain)))
    else:
        source = _basic(t, lazy.array_operand(t, array), plain)
    if masks:
        return _masked(t, source, masks[0], sum(isinstance(item, slice | None) for item in keys[: fancy[0]]))
    adjacent = len(marks.split()) == 1
    return _by_index_arrays(t, source, {axis: keys[axis] for axis in fancy}, adjacent)


def _by_index_arrays(t: Trace, source: Lazy, keys: Mapping[int, Value], adjacent: bool) -> Value:
    """`keys` has the index for each of some axes. Unless those are `adjacent`, what they select comes first."""
    fancy = tuple(keys)
    selection = next((key for key in keys.values() if isinstance(key, Selected)), None)
    indices = [_within_mask(t, key, selection) for key in keys.values()]
    shape = elementwise.broadcast(t, [each for each in indices if isinstance(each, Lazy)])
    lengths = [source.shape[axis] for axis in fancy]

    def from_start(*given: Value) -> tuple[Op, ...]:
        return tuple(map(partial(_position, t), given, lengths))

    positions = elementwise.mapped(t, from_start, indices, shape, source.dtype)
    result = _gathered(t, source, fancy, positions, fancy[0] if adjacent else 0)
    result.permuted |= len(result.shape) > len(shape) and fancy[0] > 0  # NumPy puts the indexed axes outermost
    if selection and len(result.shape) > len(shape):
        lazy.array_operand(t, selection)
    return replace(selection, values=result) if selection else result


def _index_arrays(t: Trace, item: Value) -> Sequence[Value]:
    if isinstance(item, list | tuple) and is_constant(item):
        item = folding.run(t, np.array, item, None if item else np.intp)
    if isinstance(item, np.ndarray) and item.dtype == np.bool_ and item.ndim:
        return [lazy.operand(t, each) for each in np.nonzero(item)]
    return [elementwise.array_like(t, item) if lazy.is_array(item) or isinstance(item, list | tuple) else item]


def _within_mask(t: Trace, index: Value, selection: Selected | None) -> Value:
    """An index that a mask leaves out may be out of range, so it becomes 0."""
    if selection is None or not lazy.is_array(index):
        return index
    values = under_mask(t, selection, index)
    zero = values.dtype.type(0)
    return elementwise.mapped(
        t, lambda x, m: merge(t, truth(t, m), x, zero), [values, selection.mask], values.shape, values.dtype
    )


def _position(t: Trace, index: Value, length: Length) -> Op:
    op = t.known(as_integer(t, index, "an index", allowed=()))
    if op.type.signed or t.debug:
        return views.position(t, op, lazy.measure(t, length), "the array")
    return t.assume_index(op, length.op)


def _gathered(t: Trace, source: Lazy, axes: tuple[int, ...], positions: Lazy, at: int) -> Lazy:
    """The source's `axes` give way to those of `positions`, whose elements index them, from the result's axis `at`."""
    others = [axis for axis in range(len(source.shape)) if axis not in axes]
    count = len(positions.shape)

    def pick(axis: int, index: Op) -> Value:
        if not at <= axis < at + count:
            own = others[axis if axis < at else axis - count]
            moved = tuple(each - (each > own) for each in axes)
            return _gathered(t, take(t, source, own, index), moved, positions, at - (axis < at))
        found = take(t, positions, axis - at, index)
        if count > 1:
            return _gathered(t, source, axes, found, at)
        part: Value = source
        for gone, (own, position) in enumerate(zip(axes, found, strict=True)):
            part = take(t, part, own - gone, position)
        return part

    kept = [source.shape[axis] for axis in others]
    result = lazy.derived(t, [*kept[:at], *positions.shape, *kept[at:]], pick, [source, positions])
    result.arguments = positions.arguments
    return result


def _masked(t: Trace, source: Lazy, mask: Lazy, first: int) -> Selected:
    """The mask's axes are those of the source from `first` on."""
    rank, width = len(source.shape), len(mask.shape)
    if width < rank:
        t.broadcasts += ((base, t.span) for base in mask.arguments)
    for own, given in zip(source.shape[first:], mask.shape, strict=False):
        elementwise.require_equal(t, own, given)
    if width == rank:
        return Selected(source, mask)
    walks = [Walk(axis - first if 0 <= axis - first < width else None, source.shape[axis]) for axis in range(rank)]
    spread = rearranging.arranged(t, mask, walks)
    spread.recipe = elementwise.recipe_of(mask), first, rank
    return Selected(source, spread, flat=False, trailing=rank - first - width)
