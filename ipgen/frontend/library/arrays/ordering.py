"""Sorts along a short axis, by a sorting network, and medians."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ipgen.frontend.arrays import elements, lazy, rearranging, sequences
from ipgen.frontend.arrays.lazy import take, without
from ipgen.frontend.branches.unions import merge, pick
from ipgen.frontend.library.arrays.arguments import array_of, axes_of, axis_of, constant_of, real_sample, type_of
from ipgen.frontend.library.arrays.reductions import reduced
from ipgen.frontend.library.arrays.shapes import flattened
from ipgen.frontend.library.functions import Handler
from ipgen.frontend.library.operators import operate
from ipgen.frontend.numbers import casts
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Scalar, lift, settle
from ipgen.frontend.types.numbers import format_of, is_float
from ipgen.ir import floats
from ipgen.ir.nodes import Op

_LONGEST = 64  # elements, whose network has 543 comparators


def _ascending(t: Trace, integers: Sequence[Op]) -> list[Op]:
    """By the network that `sorted` builds."""
    ordered = t.call(t, sorted, (tuple(Scalar(int, op) for op in integers),), {})
    return [lift(t, each).op for each in sequences.items(t, ordered)]


def _key(t: Trace, x: Scalar, *, signed_zeros: bool) -> Op:
    """An integer that sorts as NumPy sorts the number. NaNs are equal, and come last."""
    if not is_float(x.type):
        return x.op
    f = format_of(x.type)
    size = floats.magnitude(t, x.op, f)
    key = t.select(floats.sign(t, x.op, f), t.sub(-signed_zeros, size), size)
    return t.select(floats.is_nan(t, x.op, f), f.quiet_nan, key)


def _in_order(t: Trace, numbers: Sequence[Scalar]) -> list[Scalar]:
    def restored(kind: type, key: Op) -> Op:
        if not is_float(kind):
            return key
        bits = format_of(kind).width - 1
        return t.or_(t.shl(t.lt(key, 0), bits), t.wrap(t.select(t.lt(key, 0), t.sub(-1, key), key), bits))

    keys = _ascending(t, [_key(t, x, signed_zeros=True) for x in numbers])
    return [Scalar(x.type, restored(x.type, key)) for x, key in zip(numbers, keys, strict=True)]


def _order_of(t: Trace, numbers: Sequence[Scalar]) -> list[Scalar]:
    """Each key has its position in its low bits, which makes the sort stable."""
    bits = len(numbers).bit_length()
    keys = [t.add(t.shl(_key(t, x, signed_zeros=False), bits), at) for at, x in enumerate(numbers)]
    return [Scalar(np.int64, t.wrap(key, bits)) for key in _ascending(t, keys)]


def _checked_lengths(t: Trace, array: Lazy, axes: Sequence[int]) -> list[int]:
    """They are found here, as the path may no longer show them where the result is used."""
    real_sample(t, array)
    count = lazy.size(t, (array.shape[axis] for axis in axes)).constant
    if count is None or count > _LONGEST:
        remedy = "fix the length with `Shape` or an assertion; for more elements, write the sort as loops"
        raise t.error(f"kernels sort a constant number of elements, at most {_LONGEST}", remedy)
    return [lazy.measure(t, array.shape[axis]).constant or 0 for axis in sorted(axes)]


def _numbers(t: Trace, array: Lazy, lengths: Sequence[int]) -> list[Scalar]:
    """All the elements. Those that take work are computed by one loop, not by hardware for each."""
    kind, shape = type_of(t, array.dtype), tuple(lazy.length(t, each) for each in lengths)
    places = [[t.value(index) for index in at] for at in np.ndindex(*lengths)]
    if array.work:
        view = lazy.stored(t, replace(array, shape=shape, pick=partial(take, t, array), site=None), "it is sorted")
        cells = (reduce(lambda part, index: lazy.element_at(t, part, 0, index), at, view) for at in places)
        values = [elements.read(t, cell) for cell in cells]
    else:
        values = [lazy.element(t, array, at) for at in places]
    return [lift(t, casts.convert(t, value, kind)) for value in values]


def _by_rows(t: Trace, source: Lazy, axis: int, dtype: np.dtype, arrange: Callable[[Lazy], list[Scalar]]) -> Value:
    """A row goes through the network as soon as the other axes are fixed."""
    if len(source.shape) == 1:
        row = [settle(x) for x in arrange(source)] or [dtype.type(0)]

        def element(index: Op) -> Value:
            return pick(t, [(t.eq(index, at), x) for at, x in enumerate(row)])

        result = rearranging.tabulated(t, source.shape, dtype, element)
        result.arguments = source.arguments
        return result

    def part(at: int, index: Op) -> Value:
        if at != axis:
            return _by_rows(t, take(t, source, at, index), axis - (at < axis), dtype, arrange)

        def element(*others: Op) -> Value:
            row: Value = source
            for other, position in enumerate(others):
                row = take(t, row, int(other >= axis), position)
            return take(t, _by_rows(t, row, 0, dtype, arrange), 0, index)

        return rearranging.tabulated(t, without(source.shape, axis), dtype, element, [source], lazy.LOOPS)

    return lazy.derived(t, source.shape, part, [source], dtype, lazy.LOOPS)


def _sort(positions: bool, t: Trace, a: Value, axis: Value = -1, kind: Value = None, *, stable: Value = None) -> Value:
    """`np.argsort` if `positions`, and else `np.sort`."""
    folding.run(t, np.sort, [0], kind=constant_of(t, kind, "`kind`"), stable=constant_of(t, stable, "`stable`"))
    is_stable = stable or kind in ("stable", "mergesort")
    array = array_of(t, flattened(t, a) if axis is None else a)
    own = axis_of(t, array, 0 if axis is None else axis)
    lengths = _checked_lengths(t, array, [own])
    if positions and not is_stable:
        raise t.error("NumPy leaves the order of equal elements to the processor", 'add `kind="stable"`')
    if not positions and array.dtype.kind == "f":
        if is_stable:
            raise t.error("kernels put -0.0 before 0.0, so a sort of floats is not stable", "ask for no stable sort")
        t.inexact("the order of -0.0 and 0.0 in a sort")
    dtype, arrange = (np.dtype(np.int64), _order_of) if positions else (array.dtype, _in_order)
    return lazy.made(t, _by_rows(t, array, own, dtype, lambda row: arrange(t, _numbers(t, row, lengths))))


def _median(t: Trace, a: Value, axis: Value = None, *, keepdims: Value = False) -> Value:
    array = array_of(t, a)
    lengths = _checked_lengths(t, array, axes_of(t, array, axis)) or [1]
    if not (count := math.prod(lengths)):
        raise t.error("an empty array has no median", "give it an element")
    dtype = np.dtype(array.dtype.type if array.dtype.kind == "f" else float)
    kind = type_of(t, dtype)
    # NumPy takes the mean of the middle, from +0.0 and in at least f32. That of narrow integers is exact.
    working = np.promote_types(dtype, np.float32).type
    summed = int if array.dtype.kind != "f" and array.dtype.itemsize < 8 else working

    def whole(part: Lazy) -> Value:
        numbers = _in_order(t, _numbers(t, part, lengths))
        total: Value = summed(0)
        for x in numbers[(count - 1) // 2 : count // 2 + 1]:
            total = operate(t, operator.add, total, casts.convert(t, x, summed))
        mean = casts.convert(t, total, working)
        mean = casts.convert(t, mean if count % 2 else operate(t, operator.mul, mean, 0.5), kind)
        last = numbers[-1]
        return merge(t, floats.is_nan(t, last.op, format_of(kind)), last, mean) if is_float(last.type) else mean

    return reduced(t, array, axis, keepdims, whole, dtype)


ORDERING: dict[Any, Handler] = {np.sort: partial(_sort, False), np.argsort: partial(_sort, True), np.median: _median}
