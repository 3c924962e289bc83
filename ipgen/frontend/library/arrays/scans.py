"""Running results, such as `np.cumsum`."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ipgen.frontend.arrays import bulk, elements, lazy, rearranging
from ipgen.frontend.arrays.lazy import take, without
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.library.arrays.arguments import array_of, axis_of, type_of
from ipgen.frontend.library.arrays.reductions import result_dtype
from ipgen.frontend.library.functions import HANDLERS, Handler
from ipgen.frontend.numbers import casts
from ipgen.frontend.ranges.path_conditions import unassumed
from ipgen.frontend.tracing.expressions import Lazy, Length, keep_on_chip
from ipgen.frontend.tracing.tables import flat_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Base, View
from ipgen.ir.nodes import Op


def running(ufunc: np.ufunc, t: Trace, a: Value, axis: Value = None, dtype: Value = None) -> Value:
    """`ufunc.accumulate`, in NumPy's own order."""
    array = array_of(t, a)
    if axis is None:
        array, axis = rearranging.reshaped(t, array, [Length(lazy.size(t, array.shape))]), 0
    result = result_dtype(t, ufunc.accumulate, array, dtype)
    if result.hasobject:
        raise t.error("a running result needs an array that has a NumPy type", "write a loop that casts each step")
    last, rank = axis_of(t, array, axis), len(array.shape)
    order = [*without(range(rank), last), last]
    scan = lazy.made(t, _scanned(t, rearranging.transposed(t, array, order), ufunc, result))
    if last == rank - 1:
        return scan
    return lazy.made(t, rearranging.transposed(t, array_of(t, scan), [order.index(axis) for axis in range(rank)]))


def _scanned(t: Trace, source: Lazy, ufunc: np.ufunc, dtype: np.dtype) -> Lazy:
    """Along the last axis. It fuses into a loop that takes its elements in order, and keeps the latest in a cell."""
    cells: dict[Hashable, View] = {}
    steps: set[tuple[Hashable, int | None]] = set()
    depth = t.loop_depth

    def pick(axis: int, index: Op) -> Value:
        if axis < len(source.shape) - 1:
            return _scanned(t, take(t, source, axis, index), ufunc, dtype)
        if axis:
            out_of_order()
        if t.known(source.shape[axis].op).type.hi <= 1:
            return term(index)
        sweep = t.sweeps[-1] if t.sweeps and t.loop_depth > depth else None
        if sweep is None or unassumed(sweep.index) is not unassumed(index) or sweep.guard is not t.guard:
            out_of_order()
        # Each step is taken once, however it is reached. An unrolled loop must not leave one out.
        if index.constant and (sweep.key, index.constant - 1) not in steps:
            out_of_order()
        steps.add((sweep.key, index.constant))
        return t.once((pick, sweep.key, unassumed(index), t.guard), lambda: step(sweep.key, index))

    def out_of_order() -> NoReturn:
        keep_on_chip(t, next(each for each in reversed(t.picking) if each.site), "it is not used in order")

    def term(index: Op) -> Value:
        return casts.convert(t, take(t, source, 0, index), type_of(t, dtype))

    def step(key: Hashable, index: Op) -> Value:
        cell, x = cells.setdefault(key, flat_view(t, Base("running", dtype, t.span, 1), [])), term(index)
        latest = merge(t, t.eq(index, 0), x, HANDLERS[ufunc](t, elements.read(t, cell), x))
        bulk.assign(t, cell, latest)
        return latest

    return lazy.derived(t, source.shape, pick, [source], dtype, 1)


SCANS: dict[Any, Handler] = {
    np.cumsum: partial(running, np.add),
    np.cumprod: partial(running, np.multiply),
}
