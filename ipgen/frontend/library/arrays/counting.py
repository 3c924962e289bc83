"""Histograms, and other updates at the positions that an array gives."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ipgen.frontend.arrays import bulk, elements, indexing, lazy, sequences, stores
from ipgen.frontend.arrays.elementwise import array_like, broadcast, mapped
from ipgen.frontend.arrays.lazy import take
from ipgen.frontend.branches.dispatch import apply, as_integer
from ipgen.frontend.branches.if_conversion import branch, for_each, truth
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.library.arrays import creation, reductions
from ipgen.frontend.library.arrays.arguments import array_of, is_objects, length_of, type_of
from ipgen.frontend.library.functions import Handler
from ipgen.frontend.library.operators import operate
from ipgen.frontend.numbers import casts, complexes
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length
from ipgen.frontend.tracing.tables import as_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Scalar, Union, View, is_constant, lift, options_of
from ipgen.frontend.types.numbers import range_of
from ipgen.ir.nodes import Op
from ipgen.lang.numbers.dtypes import is_float_dtype

_MOST_BINS = 1 << 16


def update_at(function: Callable[..., Value], t: Trace, a: Value, indices: Value, b: Value) -> None:
    """`ufunc.at`. Unlike `a[indices] += b`, it counts an index each time that it comes."""
    if isinstance(a, Union):
        for_each(t, a, lambda own: update_at(function, t, own, indices, b))
        return
    if not isinstance(array := as_view(t, a), View):
        lazy.make_writable(t, array_of(t, a))
    places = indexing.places_of(t, array, indices) if indexing.is_advanced(indices) else None
    if not isinstance(places, Lazy):
        raise t.error("this needs an array of indices", "write `a[i] += b`")
    work = _paired(t, places, array_like(t, _operand_of_at(t, b, array.dtype)), array.dtype)

    def update(pair: tuple[View, Value], _: Op) -> tuple[()]:
        place, value = pair
        old = elements.read(t, place)
        with t.setting(on_objects=is_objects(array.dtype)):
            new = function(old, value)
        bulk.assign(t, place, new)
        return ()

    reductions.fold(t, work, update)


def _operand_of_at(t: Trace, b: Value, dtype: np.dtype) -> Value:
    """Some releases of NumPy take a Python float for an f64 here, whatever the array's type, so NumPy is asked."""
    if dtype.kind != "f" or not any(isinstance(o.value, Scalar) and o.value.type is float for o in options_of(t, b)):
        return b
    probe = np.ones(1, np.float32)
    np.subtract.at(probe, [0], 1 + 2**-40)
    if not probe[0] or (type(b) is float and float(folding.run(t, dtype.type, b)) == b):
        return b
    return apply(t, lambda x: Scalar(np.float64, x.op) if x.type is float else x, b)


def _paired(t: Trace, array: Lazy, other: Value, dtype: np.dtype) -> Lazy:
    """The array of tuples of an element and its counterpart in `other`, which may be a number."""
    shape = broadcast(t, [array, other] if isinstance(other, Lazy) else [array])
    return mapped(t, lambda *pair: pair, [array, other], shape, dtype)


def _tally(
    t: Trace, bins: Length, data: Lazy, weights: Value, dtype: np.dtype, locate: Callable[[Value], tuple[Op, Op]]
) -> tuple[View, Value]:
    """The counts, and the highest bin that is used. `locate` gives an element's bin, and whether it has one."""
    counts = lazy.temporary(t, [bins], dtype, "it is a histogram", (t.new_site("histogram"), t.copies))
    stores.assign(t, counts, 0)
    pairs = _paired(t, data, 1 if weights is None else array_of(t, weights), dtype)

    def add(pair: tuple[Value, Value], _: Op, highest: Value) -> tuple[Value]:
        index, counted = locate(pair[0])
        index = t.assume_index(index, bins.op)
        cell, weight = lazy.element_at(t, counts, 0, index), casts.convert(t, pair[1], type_of(t, dtype))

        def increment() -> None:
            bulk.assign(t, cell, operate(t, operator.add, elements.read(t, cell), weight))

        branch(t, counted, increment, lambda: None)
        return (Scalar(int, t.maximum(lift(t, highest).op, index)),)

    return counts, reductions.fold(t, pairs, add, highest=-1)[0]


def _bincount(t: Trace, x: Value, /, weights: Value = None, minlength: Value = 0) -> Value:
    data, least = array_of(t, x), length_of(t, minlength)
    with lazy.trial(t):
        most = as_integer(t, lazy.traced_element(t, data), "what is counted", (np.bool_,)).type.hi
    room = lazy.length(t, max(most + 1, least.op.type.hi))
    dtype = np.dtype(np.int64 if weights is None else float)
    if most >= _MOST_BINS:
        raise t.error(
            "the values that are counted have no useful bound", "bound them, as in `x & 255` or `x.astype(u8)`"
        )
    counts, highest = _tally(t, room, data, weights, dtype, lambda x: (lift(t, x).op, t.value(1)))
    length = t.maximum(t.add(lift(t, highest).op, 1), least.op)
    return replace(counts, axes=(replace(counts.axes[0], length=length),))


def _histogram(t: Trace, a: Value, bins: Value = 10, range: Value = None, *, weights: Value = None) -> Value:
    data = array_of(t, a)
    dtype = np.dtype(np.int64) if weights is None else array_of(t, weights).dtype
    if is_float_dtype(dtype):
        t.inexact("the order of a float sum")
    edges_given = lazy.is_array(bins) or isinstance(bins, tuple | list)
    if isinstance(bins, str | builtins.range):
        raise t.error(f"kernels cannot take {bins!r} as `bins`", "give their number, or an array of their edges")
    if edges_given:
        edges = array_of(t, bins)
    elif is_constant((bins, range)) and range is not None:
        edges = array_of(t, table := folding.run(t, np.histogram_bin_edges, np.zeros(1, data.dtype), bins, range))
        if data.dtype.kind in "biu" and data.dtype.itemsize == 1:
            return _tally(t, lazy.length(t, bins), data, weights, dtype, partial(_by_table, t, table))[0], table
    else:
        edges = array_of(t, _even_edges(t, data, bins, range))
    count = Length(t.sub(lazy.measure(t, edges.shape[0]), 1))
    ends = [take(t, edges, 0, at) for at in (t.value(0), count.op)]
    search = partial(_by_search, t, edges) if edges_given else _by_scale(t, edges, ends)

    def locate(x: Value) -> tuple[Op, Op]:
        inside = (truth(t, operate(t, operator.le, *pair)) for pair in ((ends[0], x), (x, ends[1])))
        return t.minimum(t.maximum(search(x), 0), t.sub(count.op, 1)), t.and_(*inside)

    counts, _ = _tally(t, count, data, weights, dtype, locate)
    return counts, lazy.made(t, lazy.same_elements(t, edges))


def _even_edges(t: Trace, data: Lazy, bins: Value, limits: Value) -> Value:
    if limits is None:
        limits = [reductions.REDUCTIONS[function](t, data) for function in (np.min, np.max)]
    first, last = sequences.items(t, limits, 2)
    samples = complexes.sample(t, first), complexes.sample(t, last)
    dtype = folding.run(t, np.histogram_bin_edges, np.zeros(1, data.dtype), 1, samples).dtype
    half = merge(t, truth(t, operate(t, operator.eq, first, last)), 0.5, 0.0)  # NumPy widens an empty range
    first, last = (operate(t, function, end, half) for function, end in ((operator.sub, first), (operator.add, last)))
    return creation.linspace(t, first, last, operate(t, operator.add, bins, 1), dtype=dtype)


def _by_table(t: Trace, edges: np.ndarray, x: Value) -> tuple[Op, Op]:
    """A byte has few values, so each one's bin is looked up."""
    number = lift(t, x)
    lowest = range_of(number.type).lo
    values = np.arange(lowest, range_of(number.type).hi + 1)
    found = np.minimum(np.searchsorted(edges, values, "right"), len(edges) - 1) - 1
    bins = np.where(values > edges[-1], -1, found)
    index = lift(t, sequences.subscript(t, bins, Scalar(int, t.sub(number.op, lowest)), "bins")).op
    return t.maximum(index, 0), t.not_(t.lt(index, 0))


def _by_search(t: Trace, edges: Lazy, x: Value) -> Op:
    def step(edge: Value, _: Op, passed: Value) -> tuple[Value]:
        return (Scalar(int, t.add(lift(t, passed).op, truth(t, operate(t, operator.le, edge, x)))),)

    return lift(t, reductions.fold(t, edges, step, passed=-1)[0]).op


def _by_scale(t: Trace, edges: Lazy, ends: Sequence[Value]) -> Callable[[Value], Op]:
    """For even bins. The nearest edge is found by a product, and then one comparison says which side of it."""
    count, kind = t.sub(edges.shape[0].op, 1), type_of(t, edges.dtype)
    scale = operate(
        t, operator.truediv, casts.convert(t, Scalar(int, count), kind), operate(t, operator.sub, ends[1], ends[0])
    )

    def search(x: Value) -> Op:
        scaled = operate(t, operator.mul, operate(t, operator.sub, casts.convert(t, x, kind), ends[0]), scale)
        rounded = lift(t, casts.convert(t, operate(t, operator.add, scaled, 0.5), np.int32)).op
        nearest = t.minimum(t.maximum(rounded, 0), count)
        return t.sub(nearest, truth(t, operate(t, operator.lt, x, take(t, edges, 0, nearest))))

    return search


COUNTING: dict[Any, Handler] = {np.bincount: _bincount, np.histogram: _histogram}
