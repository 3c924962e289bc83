"""The functions that NumPy writes as a formula of its others. Each takes the same steps, in the same types."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from ipgen.frontend.arrays import indexing, lazy, rearranging, sequences
from ipgen.frontend.arrays.elementwise import array_like, elementwise, require_equal, stacked
from ipgen.frontend.branches.if_conversion import truth
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.library.arrays.arguments import (
    array_of,
    axes_of,
    constant_of,
    converted,
    number_sample,
    real_sample,
    type_of,
)
from ipgen.frontend.library.arrays.moments import MOMENTS
from ipgen.frontend.library.arrays.reductions import REDUCTIONS, total
from ipgen.frontend.library.functions import HANDLERS, Handler
from ipgen.frontend.library.operators import operate
from ipgen.frontend.numbers import casts
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Scalar, is_constant
from ipgen.ir.nodes import Kind, Op


def _typed(t: Trace, value: Value) -> Value:
    """`np.asarray`, after which a Python number is an i64 or an f64."""
    value = array_like(t, value)
    own = np.asarray(number_sample(t, value)).dtype
    return value if lazy.is_array(value) else casts.cast(t, value, type_of(t, own))


def _select(t: Trace, condlist: Value, choicelist: Value, default: Value = 0) -> Value:
    tests = [array_like(t, each) for each in sequences.items(t, condlist)]
    *choices, default = (array_like(t, each) for each in (*sequences.items(t, choicelist), default))
    samples = [[number_sample(t, each) for each in group] for group in (tests, choices)]
    result = folding.run(t, np.select, *samples, number_sample(t, default))
    if not result.ndim:
        raise t.error("for numbers, NumPy gives an array with no axes", "write `x if test else y`")
    kind = type_of(t, result.dtype)

    def first(*values: Value) -> Value:
        *options, chosen = (casts.convert(t, _typed(t, x), kind) for x in values[len(tests) :])
        for test, option in reversed([*zip(values, options, strict=False)]):
            chosen = merge(t, truth(t, test), option, chosen)
        return chosen

    return elementwise(t, first, *tests, *choices, default)


def _isclose(t: Trace, a: Value, b: Value, rtol: Value = 1e-5, atol: Value = 1e-8, equal_nan: Value = False) -> Value:
    operands = [array_like(t, each) for each in (a, b, rtol, atol)]
    sample = [real_sample(t, each) for each in operands][1]
    kind = np.result_type(sample, 1.0).type if hasattr(sample, "dtype") else float
    do = partial(operate, t)

    def close(x: Value, y: Value, rtol: Value, atol: Value) -> Value:
        y = casts.convert(t, y, kind)
        allowed = do(operator.add, atol, do(operator.mul, rtol, do(abs, y)))
        near = truth(t, do(operator.le, do(abs, do(operator.sub, x, y)), allowed))
        holds = t.or_(t.and_(near, truth(t, HANDLERS[np.isfinite](t, y))), truth(t, do(operator.eq, x, y)))
        if constant_of(t, equal_nan, "`equal_nan`"):
            holds = t.or_(holds, t.and_(*(truth(t, HANDLERS[np.isnan](t, each)) for each in (x, y))))
        return Scalar(np.bool_, holds)

    return elementwise(t, close, *operands)


def _allclose(t: Trace, a: Value, b: Value, rtol: Value = 1e-5, atol: Value = 1e-8, equal_nan: Value = False) -> Value:
    return Scalar(bool, truth(t, REDUCTIONS[np.all](t, _isclose(t, a, b, rtol, atol, equal_nan))))


def _nan_to_num(t: Trace, x: Value, *, nan: Value = 0.0, posinf: Value = None, neginf: Value = None) -> Value:
    dtype = np.asarray(real_sample(t, x := _typed(t, x))).dtype
    if dtype.kind != "f":
        return converted(t, x, dtype)
    given = constant_of(t, (nan, posinf, neginf), "what replaces a NaN or an infinity")
    if any(map(np.ndim, given)):
        raise t.error("kernels replace a NaN or an infinity with one number", "use `np.where`")
    for_nan, highest, lowest = folding.run(t, np.nan_to_num, np.array([np.nan, np.inf, -np.inf], dtype), True, *given)

    def finite(x: Value) -> Value:
        end = merge(t, truth(t, HANDLERS[np.signbit](t, x)), lowest, highest)
        other = merge(t, truth(t, HANDLERS[np.isnan](t, x)), for_nan, end)
        return merge(t, truth(t, HANDLERS[np.isfinite](t, x)), x, other)

    return elementwise(t, finite, x, dtype=dtype)


def _polyval(t: Trace, p: Value, x: Value) -> Value:
    powers, x = array_of(t, p), _typed(t, x)
    real_sample(t, powers)
    zero = np.asarray(real_sample(t, x)).dtype.type(0)
    if len(powers.shape) != 1 or not lazy.size(t, powers.shape).constant:
        remedy = "assert `len(p)`, or write the loop: `for c in p: y = y * x + c`"
        raise t.error("the coefficients must be a row of a constant length, from 1 up", remedy)

    def horner(x: Value, *coefficients: Value) -> Value:
        y: Value = zero
        for each in coefficients:
            y = operate(t, operator.add, operate(t, operator.mul, y, x), each)
        return y

    return elementwise(t, horner, x, *sequences.items(t, np.asarray(p) if is_constant(p) else powers))


def _average(t: Trace, a: Value, axis: Value = None, weights: Value = None, *, keepdims: Value = False) -> Value:
    if weights is None:
        return MOMENTS[np.mean](t, a, axis, keepdims=keepdims)
    array, weights = array_of(t, a), array_of(t, weights)
    axes, rank = axes_of(t, array, axis), len(array.shape)
    if len(weights.shape) == rank and list(axes) == sorted(axes):
        shared = range(rank)
    elif len(axes) == len(weights.shape) == 1:
        weights = rearranging.transposed(t, weights, [0 if at in axes else None for at in range(rank)])
        shared = axes
    else:
        raise t.error("the weights must have the array's shape, or lie along one `axis`", "use `np.broadcast_to`")
    for at in shared:
        require_equal(t, array.shape[at], weights.shape[at])
    dtype = np.result_type(real_sample(t, array), real_sample(t, weights), bool if array.dtype.kind == "f" else float)
    terms = operate(t, operator.mul, converted(t, array, dtype), converted(t, weights, dtype))
    return operate(t, operator.truediv, *(total(t, each, axis, dtype, keepdims=keepdims) for each in (terms, weights)))


def _cross(t: Trace, a: Value, b: Value) -> Value:
    vectors = array_of(t, a), array_of(t, b)
    if any(lazy.measure(t, each.shape[-1]).constant != 3 for each in vectors):
        remedy = (
            "give the last axis the length 3, with `Shape` or an assertion; in the plane, write `x0 * y1 - y0 * x1`"
        )
        raise t.error("kernels take the cross product of vectors of 3 elements", remedy)
    dtype = np.result_type(*(real_sample(t, each) for each in vectors))
    u, v = (
        [
            converted(t, indexing.subscript(t, each, (*[slice(None)] * (len(each.shape) - 1), at)), dtype)
            for at in range(3)
        ]
        for each in vectors
    )
    parts = [
        array_like(
            t, operate(t, operator.sub, operate(t, operator.mul, u[i], v[j]), operate(t, operator.mul, u[j], v[i]))
        )
        for i, j in ((1, 2), (2, 0), (0, 1))
    ]
    return lazy.made(t, stacked(t, parts, max(len(each.shape) for each in vectors) - 1))


def _kron(t: Trace, a: Value, b: Value) -> Value:
    outer, inner = array_of(t, a), array_of(t, b)
    if len(outer.shape) != len(inner.shape):
        raise t.error("kernels take the Kronecker product of arrays of one rank", "add axes, as in `a[None]`")
    for axis, (first, second) in enumerate(zip(outer.shape, inner.shape, strict=True)):
        period = lazy.measure(t, second)
        length = Length(t.mul(lazy.measure(t, first), period))
        outer = rearranging.along(t, outer, axis, length, lambda at, period=period: t.op(Kind.FLOORDIV, at, period))
        inner = rearranging.along(t, inner, axis, length, lambda at, period=period: t.op(Kind.MOD, at, period))
    return operate(t, operator.mul, outer, inner)


def _gradient(t: Trace, f: Value, *spacings: Value, axis: Value = None) -> Value:
    array = array_of(t, f)
    if len(spacings) > len(array.shape) and axis is None:
        lazy.more_axes(t, array, len(spacings) - len(array.shape))
    axes = axes_of(t, array, axis)
    if any(np.ndim(real_sample(t, array_like(t, each))) for each in spacings):
        raise t.error("kernels take a gradient at an even spacing", "give the spacing as a number")
    dtype = folding.run(t, np.gradient, real_sample(t, array).repeat(2)).dtype
    if len(spacings) not in (0, 1, len(axes)):
        raise t.raises("the spacings do not match the axes", "give one, or one for each axis")
    array = array_of(t, converted(t, array, dtype))
    results = tuple(map(partial(_slopes, t, array), axes, (spacings or (1.0,)) * len(axes)))
    return results[0] if len(results) == 1 else results


def _slopes(t: Trace, array: Lazy, axis: int, spacing: Value) -> Value:
    """Central differences, and one-sided ones at the ends."""
    length, kind = array.shape[axis], type_of(t, array.dtype)
    if (last := t.sub(lazy.measure(t, length), 1)).type.hi < 1:
        raise t.raises("a gradient needs two elements along its axis", "name another `axis`")
    after = rearranging.along(t, array, axis, length, lambda at: t.minimum(t.add(at, 1), last))
    before = rearranging.along(t, array, axis, length, lambda at: t.maximum(t.sub(at, 1), 0))
    is_one, doubled = type(spacing) in (int, float) and spacing == 1, operate(t, operator.mul, 2.0, spacing)

    def at_an_end(*at: Op) -> Value:
        return Scalar(np.bool_, t.or_(t.eq(at[axis], 0), t.eq(at[axis], last)))

    def slope(high: Value, low: Value, at_end: Value) -> Value:
        rise, end = operate(t, operator.sub, high, low), truth(t, at_end)
        if is_one:  # which needs no divider
            return operate(t, operator.mul, rise, merge(t, end, kind(1), kind(0.5)))
        return casts.convert(t, operate(t, operator.truediv, rise, merge(t, end, spacing, doubled)), kind)

    ends = rearranging.tabulated(t, array.shape, np.dtype(bool), at_an_end)
    return elementwise(t, slope, after, before, ends, dtype=array.dtype)


FORMULAS: dict[Any, Handler] = {
    np.select: _select,
    np.isclose: _isclose,
    np.allclose: _allclose,
    np.nan_to_num: _nan_to_num,
    np.polyval: _polyval,
    np.average: _average,
    np.cross: _cross,
    np.kron: _kron,
    np.gradient: _gradient,
}
