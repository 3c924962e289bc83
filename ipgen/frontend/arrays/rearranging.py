"""Array expressions that only move elements: transposes, slices, reshapes and joins."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ipgen.frontend.arrays import lazy
from ipgen.frontend.arrays.lazy import take, without
from ipgen.frontend.branches.if_conversion import choose
from ipgen.frontend.tracing.expressions import Lazy, Length
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range


class Walk(NamedTuple):
    """An axis of a result: position `k` is `start + k * step` on an axis of the source, or on none."""

    axis: int | None
    length: Length
    start: Op | int = 0
    step: Op | int = 1


def arranged(t: Trace, source: Value, walks: Sequence[Walk]) -> Value:
    """Every axis of `source` must be among the walks."""
    if not isinstance(source, Lazy):
        return filled(t, [walk.length for walk in walks], source, np.dtype(object))

    def pick(at: int, index: Op) -> Value:
        (axis, _, start, step), rest = walks[at], without(walks, at)
        if axis is None:
            return arranged(t, source, rest) if rest else source
        part = take(t, source, axis, t.assume_index(t.add(start, t.mul(index, step)), source.shape[axis].op))
        rest = [walk._replace(axis=walk.axis - 1) if (walk.axis or 0) > axis else walk for walk in rest]
        if isinstance(part, Lazy):
            return arranged(t, part, rest)
        return filled(t, [walk.length for walk in rest], part, source.dtype)

    return lazy.derived(t, [walk.length for walk in walks], pick, [source])


def transposed(t: Trace, source: Lazy, order: Sequence[int | None]) -> Lazy:
    """None stands for a new axis of length 1."""
    return arranged(
        t, source, [Walk(axis, lazy.length(t, 1) if axis is None else source.shape[axis]) for axis in order]
    )


def filled(t: Trace, shape: Sequence[Length], value: Value, dtype: np.dtype) -> Value:
    return tabulated(t, shape, dtype, lambda *_: value)


def tabulated(
    t: Trace,
    shape: Sequence[Length],
    dtype: np.dtype,
    function: Callable[..., Value],
    sources: Sequence[Lazy] = (),
    work: float = 0,
) -> Value:
    """The array of `function(*indices)`."""
    if not shape:
        return function()

    def pick(axis: int, index: Op) -> Value:
        def rest(*others: Op) -> Value:
            return function(*others[:axis], index, *others[axis:])

        return tabulated(t, without(shape, axis), dtype, rest, sources, work)

    return lazy.derived(t, shape, pick, sources, dtype, work)


def along(t: Trace, source: Lazy, axis: int, length: Length, position: Callable[[Op], Op]) -> Lazy:
    """Position `k` of that axis has the source's `position(k)`."""

    def pick(at: int, index: Op) -> Value:
        if at == axis:
            return take(t, source, axis, t.assume_index(position(index), source.shape[axis].op))
        return along(t, take(t, source, at, index), axis - (at < axis), length, position)

    return lazy.derived(t, (*source.shape[:axis], length, *source.shape[axis + 1 :]), pick, [source])


def unflattened(t: Trace, flat: Op, lengths: Sequence[Op]) -> list[Op]:
    indices = []
    for count in reversed(lengths[1:]):
        count = t.assume(count, Range(1, max(count.type.hi, 1)))
        indices.insert(0, t.op(Kind.MOD, flat, count))
        flat = t.op(Kind.FLOORDIV, flat, count)
    return [t.assume_index(flat, lengths[0]), *indices]


def reshaped(t: Trace, source: Lazy, shape: Sequence[Length]) -> Value:
    """The sizes are known to be equal. Leading axes that stay as they are cost no division."""
    if shape and len(source.shape) > 1 and len(shape) > 1 and shape[0].op is source.shape[0].op:

        def pick(axis: int, index: Op) -> Value:
            if axis == 0:
                return reshaped(t, take(t, source, 0, index), shape[1:])
            return take(t, _by_flat_index(t, source, shape), axis, index)

        return lazy.derived(t, shape, pick, [source])
    return _by_flat_index(t, source, shape)


def _by_flat_index(t: Trace, source: Lazy, shape: Sequence[Length]) -> Value:
    def at(*indices: Op) -> Value:
        flat = t.value(0)
        for position, (index, each) in enumerate(zip(indices, shape, strict=True)):
            flat = t.add(t.mul(flat, lazy.measure(t, each)), index) if position else index
        lengths = [source.shape[0].op, *(lazy.measure(t, each) for each in source.shape[1:])]
        return lazy.scattered_element(t, source, unflattened(t, flat, lengths))

    return tabulated(t, shape, source.dtype, at, [source])


def joined(t: Trace, parts: Sequence[Lazy], axis: int, shape: Sequence[Length]) -> Lazy:
    """`np.concatenate`, of parts of one type whose other lengths agree."""

    def pick(at: int, index: Op) -> Value:
        if at != axis:
            return joined(t, [take(t, part, at, index) for part in parts], axis - (at < axis), without(shape, at))
        return _from_one(t, parts, axis, index, without(shape, axis))

    return lazy.derived(t, shape, pick, parts)


def _from_one(t: Trace, parts: Sequence[Lazy], axis: int, index: Op, rest: Sequence[Length]) -> Value:
    """The part that holds the index is chosen at each element, so that no array is made under a condition."""

    def at(*others: Op, parts: Sequence[Lazy] = parts, index: Op = index) -> Value:
        if len(parts) == 1:
            own = t.assume_index(t.known(index), parts[0].shape[axis].op)
            return lazy.scattered_element(t, parts[0], [*others[:axis], own, *others[axis:]])
        half = len(parts) // 2
        count = reduce(t.add, (lazy.measure(t, part.shape[axis]) for part in parts[:half]))
        return choose(
            t,
            t.lt(index, count),
            lambda: at(*others, parts=parts[:half], index=index),
            lambda: at(*others, parts=parts[half:], index=t.sub(index, count)),
        )

    return tabulated(t, rest, parts[0].dtype, at, parts)
