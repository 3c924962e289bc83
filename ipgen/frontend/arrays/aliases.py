"""An array's own elements in another shape, or its bytes as another type. A store goes through to the array."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from ipgen.frontend.arrays import bulk, elements, lazy, rearranging
from ipgen.frontend.ranges.path_conditions import unassumed
from ipgen.frontend.tracing.tables import check_dtype
from ipgen.frontend.tracing.trace import Trace
from ipgen.frontend.tracing.values import Alias, Axis, Base, View
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range


def is_contiguous(view: View) -> bool:
    """Whether its elements are sure to follow each other, in the array that Python has."""
    axes, base = [axis for axis in view.axes if axis.length.constant != 1], view.base
    if isinstance(base.parameter, Global):
        rank = len(base.extents)
        whole = all(
            unassumed(axis.length) is base.extents[axis.position]
            or axis.length.type == base.extents[axis.position].type == Range(axis.length.type.lo, axis.length.type.lo)
            for axis in axes[1:]
            if axis.position < rank
        )
        in_order = [axis.position for axis in axes] == list(range(rank - len(axes), rank))
        return whole and in_order and view.dtype == base.dtype and all(axis.step.constant == 1 for axis in axes)
    step = 1
    for axis in reversed(axes):
        padded = axis.length.constant is None and axis is not axes[0]
        if axis.step.constant != step or (padded and unassumed(axis.length) not in map(unassumed, base.extents)):
            return False
        step *= axis.length.type.hi
    return base.owner is None


def reshaped(t: Trace, view: View, lengths: Sequence[Op]) -> View:
    """The sizes are known to be equal."""
    axes = [axis for axis in view.axes if axis.length.constant != 1] or [*view.axes[:1]]
    on_chip = view.base.root.parameter is None and not view.base.alias and not view.base.packed
    merges = on_chip and is_contiguous(view) and all(axis.length.constant is not None for axis in axes[1:])
    if len(axes) > 1 and not merges:
        return aliased(t, view, lengths, view.dtype)
    return replace(view, axes=_split(t, axes[-1], lengths), lasting=False)


def _split(t: Trace, axis: Axis, lengths: Sequence[Op]) -> tuple[Axis, ...]:
    axes, step = [], axis.step
    for length in reversed(lengths):
        axes.insert(0, Axis(axis.position, step, length))
        step = t.mul(step, length) if len(axes) < len(lengths) else step
    return tuple(axes)


def aliased(t: Trace, source: View, lengths: Sequence[Op], dtype: np.dtype) -> View:
    """The bytes of the source's elements, in C order, as an array of that shape and type."""
    if source.base.register:
        raise t.error("a Register is read a whole element at a time", "take a `.copy()` first")
    counts = [source.axes[0].length, *(lazy.measure(t, each) for each in lazy.shape_of(t, source)[1:])]
    unit = source.dtype.itemsize

    def holder(flat: Op) -> View:
        return reduce(
            lambda part, at: lazy.element_at(t, part, 0, at), rearranging.unflattened(t, flat, counts), source
        )

    def covered(view: View) -> Iterator[tuple[View, Op, Op]]:
        """Each element of the source that a number may lie in, whether it does, and the number's first bit."""
        element, byte = view.subscripts
        if dtype.itemsize % unit == 0:
            first, within = t.add(t.mul(element, dtype.itemsize // unit), t.op(Kind.FLOORDIV, byte, unit)), byte
        else:
            within = t.add(t.mul(element, dtype.itemsize), byte)
            first = t.op(Kind.FLOORDIV, within, unit)
        skipped = t.op(Kind.MOD, within, unit)
        aligned = unit % dtype.itemsize == 0  # then it lies in one
        for at in range(1 if aligned else -(-(skipped.type.hi + view.dtype.itemsize) // unit)):
            yield holder(t.add(first, at)), t.lt(at * unit, t.add(skipped, view.dtype.itemsize)), t.shl(skipped, 3)

    def raw(element: View) -> Op:
        return bulk.pack(t, elements.read(t, element), element.dtype)

    def load(view: View) -> Op:
        parts = []
        for at, (element, needed, start) in enumerate(covered(view)):
            with t.setting(entered=t.and_(t.entered, needed)):
                parts.append(t.shr(t.shl(raw(element), 8 * unit * at), start))
        return t.wrap(t.tree(Kind.OR, parts), 8 * view.dtype.itemsize)

    def store(view: View, bits: Op) -> None:
        for at, (element, needed, start) in enumerate(covered(view)):
            new, mask = (
                t.field(t.shl(each, start), 8 * unit * at, 8 * unit)
                for each in (bits, (1 << 8 * view.dtype.itemsize) - 1)
            )
            with t.setting(entered=t.and_(t.entered, needed)):
                if mask.constant != (1 << 8 * unit) - 1:
                    new = t.or_(t.and_(raw(element), t.xor(mask, -1)), new)
                whole = elements.packed_record(t, "element", element.dtype, new)
                bulk.assign(t, element, elements.read(t, whole))

    base = Base(
        source.base.name, check_dtype(t, dtype), t.span, alias=Alias(source.base, load, store), extents=tuple(lengths)
    )
    return View(base, dtype, (t.value(0), t.value(0)), _split(t, Axis(0, t.value(1), t.value(1)), lengths))
