"""Whole arrays and records: allocating, filling and copying them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ipgen.frontend.arrays import elements, sharing, views
from ipgen.frontend.branches.if_conversion import for_each
from ipgen.frontend.tracing.tables import as_view, check_dtype, check_size, flat_view
from ipgen.frontend.tracing.trace import State, Trace, Value
from ipgen.frontend.tracing.values import Base, Scalar, Union, View, describe, is_constant, options_of
from ipgen.frontend.types.numbers import element_key
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import BIT, Range
from ipgen.lang.numbers.dtypes import as_dtype, layout_of, sized_type

_STRAIGHT_COPY = 64  # elements that are copied without a loop


def allocate(t: Trace, shape: Sequence[int], dtype: np.dtype, name: str = "") -> View:
    """An uninitialised array on chip."""
    check_size(t, shape, check_dtype(t, dtype))
    name = name or t.target or "array"
    key = (t.span, t.copies, name, math.prod(shape), element_key(dtype))
    base = t.arrays.setdefault(key, Base(name, dtype, t.span, math.prod(shape)))
    t.allocated.append(base)
    return flat_view(t, base, shape)


def constant_shape(t: Trace, view: View) -> list[int]:
    shape = _shape(view)
    if None in shape:
        raise t.error(
            f"this needs an on-chip array as large as `{view.base.name}`, whose shape is not constant",
            "copy the elements in a loop, into an array of constant shape",
        )
    return [extent or 0 for extent in shape]


def duplicate(t: Trace, source: View, name: str = "") -> View:
    copy = allocate(t, constant_shape(t, source), source.dtype, name)
    assign(t, copy, source)
    return copy


def assign(t: Trace, target: View, value: Value) -> None:
    """`target[...] = value`."""
    source = value.base if isinstance(value, View) else getattr(value, "element_of", None)
    if source and source.parameter and _depth(value) < len(target.axes):
        t.broadcasts.append((source, t.span))
    elements.check_writable(t, target.base)
    if isinstance(value, Union) and any(isinstance(option.value, View) for option in options_of(t, value)):
        for_each(t, value, lambda own: assign(t, target, own))
        return
    if isinstance(value, np.ndarray) and value.shape == tuple(_shape(target)) and _uniform(value):
        value = value.flat[0]
    value = as_view(t, value)
    if isinstance(value, View) and len(value.axes) == len(target.axes) == 1 and _elements(target) is None:
        target = _as_long_as(t, target, value)
    if isinstance(value, View) and value.base.register and _may_broadcast(value, target):
        value = duplicate(t, value, value.base.name)  # Python reads each element once, however often it is broadcast
    if not isinstance(value, View | tuple | list) and _covers(target):
        _fill(t, target.base, value)
    elif isinstance(value, tuple | list) or is_small(t, target):
        # Everything is read before anything is written, as NumPy does when the two sides overlap.
        for element, raw in list(_pairs(t, target, value)):
            elements.write(t, element, raw)
    elif isinstance(value, View) and may_overlap(t, target.base, value.base):
        assign(t, target, duplicate(t, value, f"{value.base.name}_copy"))
    else:
        source = _along(t, target, value)
        _repeat(t, views.length(t, target), lambda at: assign(t, views.part_of(t, target, at), source(at)))


def is_small(t: Trace, view: View) -> bool:
    """Whether it is copied without a loop."""
    return (_elements(view) or math.inf) <= max(_STRAIGHT_COPY, t.discoveries.lanes)


def _as_long_as(t: Trace, target: View, source: View) -> View:
    """A beat fits only a slice of its own length, so storing one needs no loop."""
    length = source.axes[0].length
    if not 1 < (length.constant or 0) <= t.discoveries.lanes:
        return target
    return replace(target, axes=(replace(target.axes[0], length=length),))


def _uniform(array: np.ndarray) -> bool:
    """Whether it has one real number throughout, to the bit."""
    if not array.size or array.dtype.kind not in "biuf":
        return False
    raw = np.ascontiguousarray(array).reshape(-1).view(f"u{array.itemsize}")
    return bool((raw == raw[0]).all())


def _may_broadcast(source: View, target: View) -> bool:
    return len(source.axes) != len(target.axes) or any(axis.length.type.hi <= 1 for axis in source.axes)


def _shape(view: View) -> list[int | None]:
    return [axis.length.constant for axis in view.axes]


def _elements(view: View) -> int | None:
    shape = _shape(view)
    return None if None in shape else math.prod(extent or 0 for extent in shape)


def _covers(view: View) -> bool:
    base = view.base
    on_chip = base.root.parameter is None and not base.register and not base.alias
    return on_chip and bool(view.axes) and _elements(view) == base.size


def may_overlap(t: Trace, a: Base, b: Base) -> bool:
    if a.alias or b.alias:
        return may_overlap(t, *(base.alias.source.root if base.alias else base.root for base in (a, b)))
    return a is b or (t.may_alias and all(isinstance(base.parameter, Global) for base in (a, b)))


def _fill(t: Trace, base: Base, value: Value) -> None:
    sharing.note_store(t, base)
    for name in base.dtype.names or ():
        _fill(t, views.field_base(base, name), value)
    if not base.dtype.names:
        storage = elements.storage_of(base)
        t.act(Kind.FILL, t.wrap(elements.to_raw(t, value, base.dtype), storage.width), attr=storage)


def _along(t: Trace, target: View, value: Value) -> Callable[[Value], Value]:
    """What each position along the first axis of `target` gets, with NumPy's broadcasting."""
    count = target.axes[0].length.constant
    if isinstance(value, tuple | list) and not (target.dtype.names and isinstance(value, tuple)):
        if _depth(value) < len(target.axes) and not target.dtype.names:
            return lambda _: value
        if len(value) not in (1, count or len(value)):
            raise t.raises(f"{describe(value)} does not fit {count} elements", "make the two shapes equal")
        return lambda at: value[at if len(value) > 1 else 0]
    if not isinstance(value, View) or len(value.axes) < len(target.axes):
        return lambda _: value
    if len(value.axes) > len(target.axes):
        views.more_axes(t, target.base, len(value.axes) - len(target.axes), f"`{target.base.name}`")
    given = 1 if value.axes[0].length.type == BIT and count != 0 else value.axes[0].length.constant
    if None not in (given, count) and given not in (1, count):
        raise t.raises(f"{given} elements do not fit {count}", "make the two shapes equal")
    return lambda at: elements.read(t, views.part_of(t, value, 0 if given == 1 else at))


def _depth(value: Value) -> int:
    if isinstance(value, tuple | list):
        return 1 + (_depth(value[0]) if value else 0)
    return len(value.axes) if isinstance(value, View) else np.ndim(value) if is_constant(value) else 0


def _pairs(t: Trace, target: View, value: Value) -> Iterator[tuple[View, Op]]:
    """Each number in `target`, and its new bits."""
    value = as_view(t, value)
    if target.axes:
        count = target.axes[0].length.constant
        if count is None and isinstance(value, tuple | list) and len(value) > 1 and _depth(value) == len(target.axes):
            count = len(value)
        if count is None:
            raise t.error(f"{describe(value)} cannot fill an axis of unknown length", "assign the elements in a loop")
        source = _along(t, target, value)
        for at in range(count):
            yield from _pairs(t, views.part_of(t, target, at), source(at))
    elif isinstance(value, View) and value.axes:
        views.more_axes(t, target.base, len(value.axes), f"`{target.base.name}`")
    elif target.dtype.names and target.base.register:
        yield target, pack(t, value, target.dtype)
    elif names := target.dtype.names:
        if isinstance(value, View):
            value = tuple(elements.read(t, views.field(t, value, name)) for name in value.dtype.names or ())
        parts = value if isinstance(value, tuple) else (value,) * len(names)
        if len(parts) != len(names):
            raise t.raises(f"{len(parts)} values do not fit a record of {len(names)} fields", "give one for each field")
        for name, part in zip(names, parts, strict=True):
            yield from _pairs(t, views.field(t, target, name), part)
    elif isinstance(value, tuple | list):
        views.more_axes(t, target.base, _depth(value), f"`{target.base.name}`")
    else:
        yield target, elements.to_raw(t, value, target.dtype)


def pack(t: Trace, value: Value, dtype: np.dtype, shape: Sequence[int] = ()) -> Op:
    """All the bytes that storing `value` leaves in a record, or in an array of that shape, as one number."""
    dtype = as_dtype(sized) if (sized := sized_type(dtype)) else dtype
    whole = np.dtype([("all", dtype, tuple(shape))])
    blank = views.field(t, elements.packed_record(t, "value", whole, t.value(0)), "all")
    with t.setting(debug=False):
        parts = [t.shl(raw, 8 * number.subscripts[-1].integer) for number, raw in _pairs(t, blank, value)]
    return t.tree(Kind.OR, parts or [t.value(0)])


def _repeat(t: Trace, count: Op, body: Callable[[Scalar], None]) -> None:
    """A loop that carries nothing."""
    if count.type.hi <= 0:
        return
    if t.straight:
        raise t.error("this needs a loop", "use tuples")
    loop = t.new_loop(count, t.guard, "element")
    t.rolled += 1
    with t.body(loop), t.setting(entered=t.value(1), state=State(t.value(1), {}, t.state.path)):
        body(Scalar(int, t.assume(loop.index, Range(0, count.type.hi - 1))))


def numbers_in(t: Trace, view: View, offset: int = 0) -> Iterator[tuple[View, int]]:
    """Each number in a record, and the byte at which it lies."""
    if view.axes:
        stride = view.dtype.itemsize * math.prod(constant_shape(t, view)[1:])
        for at in range(view.axes[0].length.constant or 0):
            yield from numbers_in(t, views.part_of(t, view, at), offset + at * stride)
    elif view.dtype.names:
        for name, (_, within) in layout_of(view.dtype).items():
            yield from numbers_in(t, views.field(t, view, name), offset + within)
    else:
        yield view, offset
