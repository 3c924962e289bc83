"""The functions that look each element up in a constant table."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np

from ipgen.frontend.arrays import sequences
from ipgen.frontend.arrays.elementwise import array_like, elementwise
from ipgen.frontend.branches.if_conversion import truth
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.library.arrays.arguments import constant_of, converted, real_sample
from ipgen.frontend.library.functions import Handler
from ipgen.frontend.library.operators import operate
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Scalar, is_constant
from ipgen.ir.nodes import Op

_MOST_COMPARED = 256  # values that `isin` compares at once
_BY_COUNTING = "count the edges below each element: `(edges < x[..., None]).sum(axis=-1)`, with `<=` to include them"


def _table(t: Trace, table: Value, name: str, remedy: str) -> np.ndarray:
    if not is_constant(table):
        raise t.error(f"`{name}` must be a constant", remedy)
    array = folding.run(t, np.asarray, table)
    real_sample(t, array)
    return array


def _in_common_type(t: Trace, table: np.ndarray, x: Value) -> tuple[np.ndarray, Value]:
    """Here a Python number counts as an i64 or an f64."""
    own = np.asarray(real_sample(t, x := array_like(t, x))).dtype
    dtype = np.result_type(table, own)
    return table.astype(dtype), converted(t, converted(t, x, own), dtype)


def _check_ascending(t: Trace, table: np.ndarray, name: str, remedy: str) -> None:
    """What a search of any other table finds depends on its method."""
    if table.ndim != 1 or np.isnan(table).any() or (table[1:] < table[:-1]).any():
        raise t.error(f"`{name}` must have one axis, in ascending order and with no NaN", remedy)


def _entry(t: Trace, table: np.ndarray, at: Op) -> Value:
    return sequences.subscript(t, table, at.constant if at.constant is not None else Scalar(int, at))


def _passed(t: Trace, table: np.ndarray, x: Value, right: bool) -> Op:
    """How many entries are below `x`, or equal to it too if `right`. A NaN is above all. Each step finds one bit."""
    count = t.value(0)
    for bit in reversed(range(len(table).bit_length())):
        probes = np.resize(table[(1 << bit) - 1 :: 2 << bit], (len(table) >> bit + 1) + 1)
        below = t.not_(truth(t, operate(t, operator.lt if right else operator.le, x, _entry(t, probes, count))))
        exists = t.lt(t.mul(count, 2), len(table) >> bit)
        count = t.add(t.mul(count, 2), t.and_(exists, below))
        count = t.assume_index(count, t.value((len(table) >> bit) + 1))
    return count


def _positions(t: Trace, table: Value, name: str, x: Value, right: bool) -> Value:
    edges, x = _in_common_type(t, given := _table(t, table, name, _BY_COUNTING), x)
    _check_ascending(t, given, name, _BY_COUNTING)
    return elementwise(t, lambda x: Scalar(np.int64, _passed(t, edges, x, right)), x)


def _searchsorted(t: Trace, a: Value, v: Value, side: Value = "left") -> Value:
    folding.run(t, np.searchsorted, [0], 0, constant_of(t, side, "`side`"))
    return _positions(t, a, "a", v, side in ("right", b"right"))


def _interp(t: Trace, x: Value, xp: Value, fp: Value, left: Value = None, right: Value = None) -> Value:
    remedy = "find each segment's number, and index the arrays with it"
    knots, heights = (_table(t, table, name, remedy).astype(float) for table, name in ((xp, "xp"), (fp, "fp")))
    _check_ascending(t, knots, "xp", "sort the points")
    ends = constant_of(t, (left, right), "`left` or `right`")
    below, above = folding.run(t, np.interp, [-np.inf, np.inf], knots, heights, *ends)
    slopes = folding.run(t, lambda: np.append(np.diff(heights) / np.diff(knots), 0))
    if len(knots) < 2 or not np.isfinite([*slopes, folding.run(t, np.ptp, knots)]).all():
        raise t.error("kernels interpolate between two or more finite, distinct points", "use `np.where` for a step")
    t.inexact("np.interp")  # whose multiply and add some builds of NumPy fuse

    def element(x: Value) -> Value:
        at = _passed(t, knots[1:], x, right=True)
        knot, height, slope = (_entry(t, table, at) for table in (knots, heights, slopes))
        y = operate(t, operator.add, operate(t, operator.mul, slope, operate(t, operator.sub, x, knot)), height)
        cases = (operator.lt, knots[0], below), (operator.gt, knots[-1], above), (operator.eq, knot, height)
        for test, bound, value in cases:
            y = merge(t, truth(t, operate(t, test, x, bound)), value, y)
        return y

    real_sample(t, x := array_like(t, x))
    return elementwise(t, element, converted(t, x, np.dtype(float)))


def _isin(t: Trace, element: Value, test_elements: Value, *, invert: Value = False) -> Value:
    remedy = "compare with each: `(x[..., None] == values).any(axis=-1)`"
    given = _table(t, test_elements, "test_elements", remedy)
    own = np.asarray(real_sample(t, element := array_like(t, element)))
    if not own.ndim:
        raise t.error("for one number, NumPy gives an array with no axes", "write `x in values`")
    values, element = _in_common_type(t, np.unique(given), element)
    if len(values) > _MOST_COMPARED:
        raise t.error(f"kernels compare with at most {_MOST_COMPARED} values", "index a constant table of booleans")
    if values.dtype.kind == "f" and "f" not in (own.dtype.kind, given.dtype.kind):
        raise t.error("NumPy may compare a u64 with a signed integer as floats", "give both one type")

    def found(x: Value) -> Value:
        hit = reduce(t.or_, (truth(t, operate(t, operator.eq, x, value)) for value in values), t.value(0))
        return Scalar(np.bool_, t.not_(hit) if constant_of(t, invert, "`invert`") else hit)

    return elementwise(t, found, element)


SEARCHING: dict[Any, Handler] = {
    np.searchsorted: _searchsorted,
    np.digitize: lambda t, x, bins, right=False: _positions(t, bins, "bins", x, not constant_of(t, right, "`right`")),
    np.interp: _interp,
    np.isin: _isin,
}
