"""Ranks, lengths, subscripts, slices and fields. Each gives a View, and none touches memory."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.ranges.negative_indices import SignedIndex
from ipgen.frontend.ranges.widths import widest
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.trace import Retrace, Trace, Value
from ipgen.frontend.tracing.values import Axis, Base, Symbolic, View, as_tuple, describe_range
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Kind, Op, Subscript
from ipgen.ir.types import Range
from ipgen.lang.numbers.dtypes import field_of
from ipgen.limits import MAX_RANK


@dataclass(frozen=True, eq=False)
class Shape(Symbolic):
    """`array.shape`, kept apart from a tuple so that only the lengths that are read count as used."""

    array: Value

    def describe(self) -> str:
        return "a shape"


def more_axes(t: Trace, base: Base | None, count: int, what: str) -> NoReturn:
    """Start again with a higher rank for an argument. Any other array has the rank that it has."""
    if base is None or base.parameter is None or len(base.extents) + count > MAX_RANK:
        raise t.raises(f"{what} has too few axes for this", "use one index for each axis")
    if base.parameter.fixed:
        raise t.raises(f"{what} has too few axes for this", "use one index for each axis of its `Shape`")
    t.discoveries.ranks[base.name] = len(base.extents) + count
    raise Retrace


def rank(t: Trace, view: View) -> int:
    if view.base.parameter:
        t.ranks_tested.append(view.base)
        t.ranks_shown.add(view.base)
    return len(view.axes)


def retry_at_higher_rank(t: Trace) -> None:
    """A check of the input fails whatever the input. If it tested an argument's rank, try the next one."""
    if t.ranks_tested:
        base = min(reversed(t.ranks_tested), key=lambda base: len(base.extents))
        if len(base.extents) < MAX_RANK and base.parameter and not base.parameter.fixed:
            more_axes(t, base, 1, f"`{base.name}`")


def length(t: Trace, view: View, axis: int = 0) -> Op:
    if not -len(view.axes) <= axis < len(view.axes):
        more_axes(t, view.base, max(axis + 1, -axis) - len(view.axes), f"`{view.base.name}`")
    if view.axes[axis].unmeasured:
        t.measured.append(view.base.root)
    return t.known(view.axes[axis].length)


def part_of(t: Trace, view: View, key: Value) -> View:
    """`view[key]`, as a reference even if it is one element."""
    if isinstance(key, str):
        return field(t, view, key)
    keys = spelled_out(t, key, len(view.axes))
    used = sum(item is not None for item in keys)
    if used > len(view.axes):
        by_position = view.dtype.names and not view.axes and isinstance(key, int)
        if by_position and not (view.base.parameter and view.dtype == view.base.dtype):
            return field(t, view, folding.run(t, tuple.__getitem__, view.dtype.names, key))
        more_axes(t, view.base, used - len(view.axes), f"`{view.base.name}`")
    subscripts, axes, remaining = list(view.subscripts), [], enumerate(view.axes)
    for item in keys:
        if item is None:
            axes.append(Axis(0, t.value(0), t.value(1)))
            continue
        at, axis = next(remaining)
        if isinstance(item, slice):
            first, kept = _slice(t, view, at, item)
            axes.append(kept)
        else:
            first = _position(t, view, at, as_integer(t, item, "an index", allowed=()))
        subscripts[axis.position] = t.add(subscripts[axis.position], t.mul(first, axis.step))
    return View(view.base, view.dtype, tuple(subscripts), (*axes, *view.axes[used:]))


def spelled_out(t: Trace, key: Value, rank: int) -> tuple[Value, ...]:
    """The parts of a subscript, with a full slice for each axis that `...` stands for."""
    keys = as_tuple(key)
    dots = [at for at, item in enumerate(keys) if item is ...]
    if len(dots) > 1:
        raise t.raises("a subscript has at most one `...`", "write `:` for each of the other axes")
    missing = rank - sum(item is not None and item is not ... for item in keys)
    return (*keys[: dots[0]], *[slice(None)] * missing, *keys[dots[0] + 1 :]) if dots else keys


def position(t: Trace, index: Op, count: Op, what: str) -> Op:
    """An index that counts from the end if it is negative, as one that counts from the start."""
    if not index.type.meet(Range(-count.type.hi, count.type.hi - 1)):
        message = f"index {describe_range(index)} is outside {what}, of length {count.type.hi}"
        raise t.raises(message, "keep it below the length")
    _require_within(t, index, count, what, from_end=True)
    if index.type.signed and count.constant and count.constant > 1 and count.constant.bit_count() == 1:
        return t.wrap(index, count.constant.bit_length() - 1)
    return t.assume(t.select(t.lt(index, 0), t.add(index, count), index), Range(0, count.type.hi - 1))


def _position(t: Trace, view: View, axis: int, index: Op) -> Op:
    count = view.axes[axis].length
    in_a_record = count.constant is not None and view.axes[axis].position == len(view.subscripts) - 1 > 0
    if view.base.root.parameter is None or in_a_record:
        if view.base.alias and index.type.signed:
            allow_from_end(t, view.base.name, axis)
        return position(t, index, count, f"`{view.base.name}`")
    from_end = _counts_from_end(t, view, axis, index, clamps=False)
    if t.debug and view.axes[axis].unmeasured:
        t.counted_back.append(view.base.root)
    _require_within(t, index, count, f"`{view.base.name}`", from_end)
    return t.select(t.lt(index, 0), t.add(index, t.known(count)), index) if from_end else index


def allow_from_end(t: Trace, argument: str, axis: int) -> None:
    """For what is a view of an argument to a checked run, but takes any negative index, as an array on chip does."""
    t.from_end.append(Subscript(replace(t.span, caller=None), argument, axis))


def _require_within(t: Trace, index: Op, count: Op, what: str, from_end: bool) -> None:
    if t.debug:
        index, count = t.known(index), t.known(count)
        below = t.lt(index, t.sub(0, count) if from_end else 0)
        t.require(t.and_(t.not_(below), t.lt(index, count)), f"an index is outside {what}")


def _counts_from_end(t: Trace, view: View, axis: int, index: Op, clamps: bool) -> bool:
    """Whether an index into an argument may be negative, and then counts from the end."""
    if not index.type.signed:
        return False
    root, count = view.base.root, view.axes[axis].length
    subscript = Subscript(replace(t.span, caller=None), root.name, axis)
    if index.constant is not None:
        t.from_end.append(subscript)
        length(t, view, axis)
        return True
    if subscript not in t.discoveries.from_end:
        t.signed_indices.append(SignedIndex(subscript, index, count, root.extents, clamps, t.guard, t.nest))
        return False
    if view.axes[axis].unmeasured:
        t.counted_back.append(root)
    return True


def _slice(t: Trace, view: View, at: int, key: slice) -> tuple[Op, Axis]:
    """The first position of a slice, and the axis that is left."""
    axis = view.axes[at]
    step = 1 if key.step is None else as_integer(t, key.step, "a slice's step").constant
    if not step:
        raise t.error("a slice's step must be a constant other than 0", "loop over `range(start, stop, step)`")
    if key.start is key.stop is None and step == 1:
        return t.value(0), axis
    count, backward = t.known(axis.length), step < 0
    low, high = t.value(-backward), t.sub(count, backward)

    def clamped(bound: Op) -> Op:
        return t.select(t.lt(bound, 0), t.maximum(t.add(bound, count), low), t.minimum(bound, high))

    given = None if key.start is None else as_integer(t, key.start, "a slice's start")
    if view.base.alias and given and given.type.signed:
        allow_from_end(t, view.base.name, at)
    if backward:
        length(t, view, at)
    if backward or (given and _needs_clamp(t, view, at, given, count)):
        start = clamped(given) if given else high
    else:
        start = given or low
    stop = (low if backward else high) if key.stop is None else clamped(as_integer(t, key.stop, "a slice's stop"))
    distance = t.maximum(t.sub(start, stop) if backward else t.sub(stop, start), 0)
    kept = t.assume(t.op(Kind.FLOORDIV, t.add(distance, abs(step) - 1), abs(step)), Range(0, count.type.hi))
    if given and step == 1 and key.stop is not None:
        kept = t.assume(kept, Range(0, widest(given, as_integer(t, key.stop, "a slice's stop"), count.type.hi)))
    if given and step == 1 and given.type.hi < 0:
        kept = t.assume(kept, Range(0, -given.type.lo))
    return start, replace(axis, step=t.mul(axis.step, step), length=kept)


def _needs_clamp(t: Trace, view: View, at: int, start: Op, count: Op) -> bool:
    """Past the end a slice is empty, so only a start that could overflow an on-chip address needs one there."""
    if view.base.root.parameter is not None:
        return _counts_from_end(t, view, at, start, clamps=True)
    return start.type.lo < 0 or start.type.hi > count.type.hi


def field(t: Trace, view: View, name: str) -> View:
    fields = view.dtype.names or ()
    if name not in fields:
        raise t.raises(f"`{view.base.name}` has no field {name!r}", f"its fields are: {', '.join(fields) or 'none'}")
    dtype, offset = field_of(view.dtype, name)
    base, count = view.base, math.prod(dtype.shape)
    if base.register:
        raise t.error(f"the Register `{base.name}` is read and written a whole record at a time", "subscript it first")
    if isinstance(base.parameter, Global) or base.packed or base.alias:
        subscripts = (*view.subscripts[:-1], t.add(view.subscripts[-1], offset))
        axes, unit = view.axes, dtype.base.itemsize
    else:
        base, subscripts, unit = field_base(base, name), (t.mul(view.subscripts[0], count),), 1
        axes = tuple(replace(axis, step=t.mul(axis.step, count)) for axis in view.axes)
    inner = (
        Axis(len(subscripts) - 1, t.value(unit * math.prod(dtype.shape[at + 1 :])), t.value(extent))
        for at, extent in enumerate(dtype.shape)
    )
    return View(base, dtype.base, subscripts, (*axes, *inner))


def field_base(base: Base, name: str) -> Base:
    if name not in base.fields:
        dtype, offset = field_of(base.dtype, name)
        constant = None if base.constant is None else np.ascontiguousarray(base.constant[name]).reshape(-1)
        size = base.size * math.prod(dtype.shape)
        base.fields[name] = Base(
            f"{base.name}_{name}", dtype.base, base.span, size, constant=constant, owner=base, offset=offset
        )
    return base.fields[name]
