"""The functions that make an array from its shape, or from its indices."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ipgen.frontend.arrays import bulk, elements, lazy, rearranging, sequences, sharing, stores
from ipgen.frontend.arrays.elementwise import elementwise, stacked
from ipgen.frontend.arrays.lazy import take
from ipgen.frontend.arrays.rearranging import Walk, filled, tabulated
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.if_conversion import choose, truth
from ipgen.frontend.branches.unions import merge, numbers_among
from ipgen.frontend.library.arrays import shapes
from ipgen.frontend.library.arrays.arguments import (
    array_of,
    axis_of,
    constant_of,
    converted,
    is_objects,
    length_of,
    lengths_of,
    type_of,
)
from ipgen.frontend.library.functions import HANDLERS, Handler, dtype_of
from ipgen.frontend.library.operators import operate
from ipgen.frontend.numbers import casts, complexes
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length
from ipgen.frontend.tracing.tables import check_dtype
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Scalar, as_tuple, lift, options_of, python_int, settle, without_origin
from ipgen.frontend.types.numbers import format_of, is_float, range_of
from ipgen.ir import floats
from ipgen.ir.nodes import Kind, Op


def blank(t: Trace, shape: Sequence[Length], dtype: np.dtype, fill: Value) -> Value:
    """`np.full`, or `np.empty` if `fill` is None. One of varying shape takes no room unless it is written."""
    lengths = [t.known(each.op).constant for each in shape]
    if None not in lengths:
        array = bulk.allocate(t, [each or 0 for each in lengths], dtype)
        if fill is not None:
            stores.assign(t, array, without_origin(fill))
        return array
    check_dtype(t, dtype)

    def element(x: Value) -> Value:
        if dtype.names:
            return elements.packed_record(t, "record", dtype, bulk.pack(t, x, dtype))
        return settle(elements.from_raw(t, elements.to_raw(t, x, dtype), dtype))

    if lazy.is_array(fill) or (isinstance(fill, tuple | list) and not dtype.names):
        return elementwise(t, lambda _, x: element(x), filled(t, shape, 0, np.dtype(bool)), fill, dtype=dtype)
    return lazy.made(
        t, replace(filled(t, shape, element(0 if fill is None else fill), dtype), blank=fill is None, fresh=True)
    )


def _numbered(t: Trace, shape: Sequence[Length], dtype: np.dtype, function: Callable[..., Op]) -> Value:
    """The array of an integer function of the indices."""
    kind = type_of(t, dtype)
    return tabulated(t, shape, dtype, lambda *at: casts.convert(t, Scalar(int, function(*at)), kind))


def _arange(t: Trace, start: Value, stop: Value = None, step: Value = 1, dtype: Value = None) -> Value:
    given = (0, start, step) if stop is None else (start, stop, step)
    if any(is_float(number.type) for each in given for number in numbers_among(options_of(t, each))):
        raise t.error("a range of floats needs constant bounds", "scale a range of integers, or use `np.linspace`")
    bounds = [as_integer(t, each, "a range's bound") for each in given]
    counted = sequences.counting(t, *bounds)
    length = Length(t.maximum(counted.trips, 0))
    samples = [complexes.sample(t, each) for each in given]
    if dtype is None and np.uint64 in map(type, samples):
        raise t.error("with a bound of u64, NumPy makes a range of floats", "convert the bound: `int(n)`")
    kind = np.dtype(np.int64) if dtype is None else dtype_of(t, dtype)
    _check_counting(t, bounds, samples, type_of(t, kind))
    return lazy.made(t, _numbered(t, [length], kind, lambda at: lift(t, counted.item(at)).op))


def _check_counting(t: Trace, bounds: Sequence[Op], samples: Sequence[Value], kind: type) -> None:
    """NumPy finds the length and the second element in the bounds' own types, and goes on from there in `kind`."""
    start, stop, step = bounds
    second = t.add(start, step)
    for exact, other in ((t.sub(stop, start), samples[1]), (second, samples[2])):
        own = np.result_type(samples[0], other)
        if own.kind in "iu" and own.itemsize < 4 and not exact.type.within(range_of(own.type)):
            raise t.error(f"NumPy measures this range in {own}, where it may wrap", "convert the bounds: `int(n)`")
    if is_float(kind) and not all(floats.holds_exactly(each.type, format_of(kind)) for each in (start, second)):
        raise t.error("NumPy may round the step of this range", "make a range of integers, and use `.astype`")


def linspace(
    t: Trace, start: Value, stop: Value, num: Value = 50, endpoint: Value = True, *, dtype: Value = None
) -> Value:
    """In the very steps that NumPy takes."""
    length, closed = length_of(t, num), bool(constant_of(t, endpoint, "`endpoint`"))
    own = folding.run(t, np.linspace, complexes.sample(t, start), complexes.sample(t, stop), 2).dtype
    kind = type_of(t, own)
    first, last = casts.convert(t, start, kind), casts.convert(t, stop, kind)
    steps = casts.convert(t, Scalar(int, t.maximum(t.sub(length.op, closed), 1)), kind)
    step = operate(t, operator.truediv, operate(t, operator.sub, last, first), steps)

    def point(at: Op) -> Value:
        x = operate(t, operator.add, operate(t, operator.mul, casts.convert(t, Scalar(int, at), kind), step), first)
        return merge(t, t.and_(t.eq(t.add(at, 1), length.op), t.lt(0, at)), last, x) if closed else x

    points = lazy.made(t, tabulated(t, [length], own, point, work=3))
    if dtype is None:
        return points
    wanted = dtype_of(t, dtype)
    if wanted.kind in "iu":
        points = elementwise(t, partial(HANDLERS[np.floor], t), points)
    return converted(t, points, wanted)


def _banded(
    test: Callable[[Trace, Op, Op], Op], t: Trace, N: Value, M: Value = None, k: Value = 0, dtype: Value = float
) -> Value:
    """`np.eye` or `np.tri`."""
    offset = as_integer(t, k, "an offset")
    shape = lengths_of(t, (N, N if M is None else M))
    return lazy.made(t, _numbered(t, shape, dtype_of(t, dtype), lambda y, x: test(t, x, t.add(y, offset))))


def _zero(array: Lazy) -> Value:
    return 0 if is_objects(array.dtype) else array.dtype.type(0)


def _triangle(upper: bool, t: Trace, m: Value, k: Value = 0) -> Value:
    array, offset = array_of(t, m), as_integer(t, k, "an offset")
    if len(array.shape) == 1 and any(base.parameter and not base.parameter.fixed for base in array.arguments):
        lazy.more_axes(t, array, 1)

    def inside(y: Op, x: Op) -> Op:
        return t.not_(t.lt(x, t.add(y, offset)) if upper else t.lt(t.add(y, offset), x))

    kept = _numbered(t, (array.shape * 2)[-2:], np.dtype(bool), inside)
    return elementwise(t, lambda keeps, x: merge(t, truth(t, keeps), x, _zero(array)), kept, array)


def _diag(t: Trace, v: Value, k: Value = 0) -> Value:
    array, offset = array_of(t, v), as_integer(t, k, "an offset")
    length, *others = array.shape
    if len(others) > 1:
        raise t.raises("`np.diag` takes one or two axes", "use `np.diagonal`")
    if others:
        return shapes.diagonal(t, v, k)
    side = Length(t.add(lazy.measure(t, length), t.maximum(offset, t.sub(0, offset))))

    def element(y: Op, x: Op) -> Value:
        at = t.assume_index(t.minimum(x, y), length.op)
        return choose(t, t.eq(x, t.add(y, offset)), lambda: take(t, array, 0, at), lambda: _zero(array))

    return lazy.made(t, tabulated(t, [side, side], array.dtype, element, [array]))


def _grid_axes(t: Trace, vectors: Sequence[Value], axes: Sequence[int], sparse: bool) -> list[Value]:
    """Each vector along its own axis of a grid."""
    arrays = [array_of(t, shapes.flattened(t, each)) for each in vectors]
    lengths = [arrays[axes.index(axis)].shape[0] for axis in range(len(axes))]
    other = [lazy.length(t, 1) if sparse else each for each in lengths]
    grids = []
    for array, own in zip(arrays, axes, strict=True):
        walks = [Walk(0, lengths[at]) if at == own else Walk(None, other[at]) for at in range(len(axes))]
        grids.append(lazy.made(t, rearranging.arranged(t, array, walks)))
    return grids


def _meshgrid(t: Trace, *xi: Value, sparse: Value = False, indexing: Value = "xy") -> Value:
    folding.run(t, np.meshgrid, indexing=constant_of(t, indexing, "`indexing`"))
    swapped = indexing == "xy" and len(xi) > 1
    axes = [1, 0, *range(2, len(xi))] if swapped else range(len(xi))
    return tuple(_grid_axes(t, xi, axes, constant_of(t, sparse, "`sparse`")))


def grid(t: Trace, key: Value, *, sparse: bool) -> Value:
    """`np.ogrid[key]` if `sparse`, and else `np.mgrid[key]`."""
    slices = as_tuple(key)
    if not all(isinstance(each, slice) for each in slices):
        raise t.raises("a grid takes only slices", "write each axis as `start:stop`")
    bounds = [(each.start or 0, each.stop, 1 if each.step is None else each.step) for each in slices]
    if not isinstance(key, tuple):
        return _arange(t, *bounds[0])
    dtype = folding.run(t, np.result_type, 0, *(complexes.sample(t, each) for axis in bounds for each in axis))
    vectors = [_arange(t, *axis, dtype) for axis in bounds]
    parts = _grid_axes(t, vectors, range(len(vectors)), sparse)
    return tuple(parts) if sparse else lazy.made(t, stacked(t, [array_of(t, each) for each in parts], 0))


def _indices(t: Trace, dimensions: Value) -> Value:
    lengths = (python_int(as_integer(t, each, "an array's length")) for each in sequences.items(t, dimensions))
    return grid(t, tuple(map(slice, lengths)), sparse=False)


def _fill_diagonal(t: Trace, a: Value, val: Value) -> None:
    array = array_of(t, a)
    axis_of(t, array, 1)
    count = reduce(t.minimum, (lazy.measure(t, each) for each in array.shape))
    if lazy.is_array(val) or isinstance(val, tuple | list):  # NumPy repeats it, or cuts it short
        if lazy.is_array(val) and sharing.may_share(t, a, val):
            raise t.error("NumPy writes the diagonal before it has read all of these values", "give it a `.copy()`")
        given = array_of(t, shapes.flattened(t, val))
        period = t.maximum(lazy.measure(t, given.shape[0]), 1)
        count = t.select(t.lt(0, given.shape[0].op), count, 0)
        wraps = count.type.hi > period.type.lo
        val = rearranging.along(t, given, 0, Length(count), lambda at: t.op(Kind.MOD, at, period) if wraps else at)
    sequences.store(t, a, (_arange(t, Scalar(int, count)),) * len(array.shape), val)


CREATION: dict[Any, Handler] = {
    np.arange: _arange,
    np.linspace: linspace,
    np.eye: partial(_banded, Trace.eq),
    np.identity: lambda t, n, dtype=float: _banded(Trace.eq, t, n, dtype=dtype),
    np.tri: partial(_banded, lambda t, x, edge: t.not_(t.lt(edge, x))),
    np.triu: partial(_triangle, True),
    np.tril: partial(_triangle, False),
    np.diag: _diag,
    np.meshgrid: _meshgrid,
    np.indices: _indices,
    np.fill_diagonal: _fill_diagonal,
}
