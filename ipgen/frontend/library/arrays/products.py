"""Matrix products and their kin. Each is a broadcast product and a sum over some of its axes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ipgen.frontend.arrays import lazy, rearranging, sharing
from ipgen.frontend.arrays.elementwise import array_like, common, elementwise, mapped, require_equal
from ipgen.frontend.arrays.lazy import take
from ipgen.frontend.arrays.rearranging import Walk, tabulated
from ipgen.frontend.branches.if_conversion import choose
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.library.arrays import reductions, shapes
from ipgen.frontend.library.arrays.arguments import array_of, axes_of, constant_of, is_objects, rank_of, type_of
from ipgen.frontend.library.functions import HANDLERS, Handler
from ipgen.frontend.library.operators import operate
from ipgen.frontend.numbers import casts, complexes
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import is_constant
from ipgen.ir.nodes import Op
from ipgen.lang.numbers.dtypes import is_float_dtype

Labels = Sequence[Hashable]  # one for each axis
_ZERO_PRODUCT = "the sign of a zero product"  # which NumPy may add to 0.0


def contracted(t: Trace, arrays: Sequence[Lazy], labels: Sequence[Labels], output: Labels) -> Value:
    """As `np.einsum`: the labels that the output lacks are summed over."""
    order = list(dict.fromkeys([*output, *(label for own in labels for label in own)]))
    factors = [_aligned(t, array, own, order) for array, own in zip(arrays, labels, strict=True)]
    dtype = None
    if not any(is_objects(array.dtype) for array in arrays):
        dtype = folding.run(t, np.result_type, *(array.dtype for array in arrays))
    summed = tuple(range(len(output), len(order)))
    kind = dtype and (np.float32 if summed and is_float_dtype(dtype) and dtype.itemsize == 2 else type_of(t, dtype))

    def product(*numbers: Value) -> Value:
        return reduce(partial(operate, t, operator.mul), (casts.convert(t, x, kind) if kind else x for x in numbers))

    if dtype is not None and not summed and len(arrays) > 1 and dtype.kind == "f":
        t.inexact(_ZERO_PRODUCT)
    terms = elementwise(t, product, *factors)
    return reductions.total(t, terms, summed, dtype) if summed else terms


def _aligned(t: Trace, array: Lazy, labels: Labels, order: Labels) -> Lazy:
    """With an axis for each label in `order`. Axes with one label give their diagonal."""
    distinct = list(dict.fromkeys(labels))
    if len(distinct) < len(labels):
        array = _diagonal(t, array, [distinct.index(label) for label in labels])
    return rearranging.transposed(t, array, [distinct.index(label) if label in distinct else None for label in order])


def _diagonal(t: Trace, source: Lazy, axes: Sequence[int]) -> Lazy:
    """`axes` has the axis of the result that each of the source's runs along."""
    shape = [
        common(t, [length for length, own in zip(source.shape, axes, strict=True) if own == axis])
        for axis in range(max(axes) + 1)
    ]
    return tabulated(t, shape, source.dtype, lambda *at: lazy.element(t, source, [at[own] for own in axes]), [source])


def matmul(t: Trace, x1: Value, x2: Value, /) -> Value:
    a, b = array_of(t, x1), array_of(t, x2)
    rows, columns = ["row"] * (len(a.shape) > 1), ["column"] * (len(b.shape) > 1)
    batches = [list(range(2 - len(each.shape), 0)) for each in (a, b)]
    require_equal(t, a.shape[-1], b.shape[-1 - len(columns)])
    labels = [*batches[0], *rows, "inner"], [*batches[1], "inner", *columns]
    result = contracted(t, (a, b), labels, [*max(batches, key=len), *rows, *columns])
    return result if any(batches) else _in_c_order(result)


def _in_c_order(product: Value) -> Value:
    return sharing.laid_out(product, permuted=False) if lazy.is_array(product) else product


def _tensordot(t: Trace, a: Value, b: Value, axes: Value = 2) -> Value:
    x, y = array_of(t, a), array_of(t, b)
    if isinstance(constant_of(t, axes, "`axes`"), int | np.integer):
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    if not isinstance(axes, tuple | list | np.ndarray) or len(axes) != 2 or any(each is None for each in axes):
        raise t.error("`axes` must be a count, or a pair", "name the axes of each array: `([1], [0])`")
    left, right = axes_of(t, x, axes[0]), axes_of(t, y, axes[1])
    if len(left) != len(right):
        raise t.raises("the two arrays are given different numbers of axes", "name as many of each")
    for own, other in zip(left, right, strict=True):
        require_equal(t, x.shape[own], y.shape[other])
    second = [left[right.index(axis)] if axis in right else len(x.shape) + axis for axis in range(len(y.shape))]
    first = list(range(len(x.shape)))
    output = [label for label in (*first, *second) if label not in left]
    return _in_c_order(contracted(t, (x, y), (first, second), output))


def _dot(t: Trace, a: Value, b: Value, /, *, last: bool = False) -> Value:
    """With `last`, this is `np.inner`."""
    x, y = array_like(t, a), array_like(t, b)
    if not (lazy.is_array(x) and lazy.is_array(y)):
        strong = (each if lazy.is_array(each) else HANDLERS[np.positive](t, each) for each in (x, y))
        product = operate(t, operator.mul, *strong)
        if lazy.is_array(product) and array_of(t, product).dtype.kind in "fc":
            if not (is_constant(factor := y if lazy.is_array(x) else x) and factor):
                raise t.error("NumPy may skip these products if the number is 0, even those of a NaN", "write `a * b`")
            t.inexact(_ZERO_PRODUCT)
        return product
    return _tensordot(t, x, y, (-1, -1 if last or rank_of(t, y) == 1 else -2))


def _vdot(t: Trace, a: Value, b: Value, /) -> Value:
    conjugate = elementwise(t, partial(complexes.conjugate, t), a) if array_of(t, a).dtype.kind == "c" else a
    rank = rank_of(t, a)
    pairs = zip(array_of(t, a).shape, array_of(t, b).shape, strict=False)
    if rank == rank_of(t, b) and all(x.op.type.meet(y.op.type) for x, y in pairs):
        return _tensordot(t, conjugate, b, rank)
    return _dot(t, shapes.flattened(t, conjugate), shapes.flattened(t, b))


def outer_with(function: Callable[..., Value], t: Trace, a: Value, b: Value, /) -> Value:
    """`ufunc.outer`."""
    x, y = array_of(t, a), array_of(t, b)
    ranks = range(len(x.shape)), range(len(y.shape))
    left = rearranging.transposed(t, x, [*ranks[0], *(None for _ in ranks[1])])
    right = rearranging.transposed(t, y, [*(None for _ in ranks[0]), *ranks[1]])
    return elementwise(t, function, left, right)


def _outer(t: Trace, a: Value, b: Value) -> Value:
    x, y = (shapes.flattened(t, each if lazy.is_array(each) else [each]) for each in (a, b))
    return outer_with(partial(operate, t, operator.mul), t, x, y)


def _einsum(t: Trace, subscripts: Value, *operands: Value, optimize: Value = False) -> Value:
    if not isinstance(subscripts, str):
        raise t.error("`np.einsum` needs its subscripts as a constant string", "write them as in `'ij,jk->ik'`")
    inputs, arrow, result = subscripts.replace(" ", "").replace("...", ".").partition("->")
    terms, arrays = inputs.split(","), [array_of(t, each) for each in operands]
    for term, array in zip(terms, arrays, strict=False):
        if (missing := len(term.replace(".", "")) - len(array.shape)) > 0:
            lazy.more_axes(t, array, missing)
    folding.run(t, np.einsum, subscripts, *(np.ones((1,) * len(array.shape)) for array in arrays))
    if constant_of(t, optimize, "`optimize`") and len({array.dtype for array in arrays}) > 1:
        raise t.error("with `optimize`, NumPy may sum in a narrower type", "leave it out, or give the arrays one type")

    def spelled(term: str, dots: int) -> list[Hashable]:
        return [label for letter in term for label in (range(-dots, 0) if letter == "." else [letter])]

    extra = [len(array.shape) - len(term.replace(".", "")) for term, array in zip(terms, arrays, strict=True)]
    if not arrow:
        result = "." + "".join(sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1))
    labels, output = list(map(spelled, terms, extra)), spelled(result, max(extra))
    product = contracted(t, arrays, labels, output)
    if not lazy.is_array(product):
        return product
    if len(arrays) == 1 and set(output) == set(labels[0]):  # nothing is summed, so NumPy gives a view
        product = lazy.borrowed(t, array_of(t, product), operands[0])
    return sharing.laid_out(product, permuted=len(output) > 1)


def _convolution(flipped: bool, t: Trace, a: Value, v: Value, mode: Value) -> Value:
    """`np.convolve`, or `np.correlate`. The sum runs over the shorter of the two, as far as the source tells."""
    x, taps = array_of(t, a), array_of(t, v)
    if not isinstance(constant_of(t, mode, "`mode`"), str) or mode not in ("full", "same", "valid"):
        raise t.error(f"kernels have no mode {mode!r}", 'give "full", "same" or "valid"')
    folding.run(t, np.convolve, *(np.ones((1,) * len(each.shape)) for each in (x, taps)))
    n, m = lazy.measure(t, x.shape[0]), lazy.measure(t, taps.shape[0])
    short, long = t.minimum(n, m), t.maximum(n, m)
    skipped, count = {
        "full": (t.value(0), t.sub(t.add(n, m), 1)),
        "same": (t.shr(t.sub(short, 1 if flipped else t.not_(t.lt(n, m))), 1), long),
        "valid": (t.sub(short, 1), t.add(t.sub(long, short), 1)),
    }[mode]
    if not flipped:
        taps = rearranging.arranged(t, taps, [Walk(0, taps.shape[0], t.sub(m, 1), -1)])
        if taps.dtype.kind == "c":
            taps = mapped(t, partial(complexes.conjugate, t), [taps], taps.shape, taps.dtype)
    if n.type.hi < m.type.hi:
        x, taps, n, v = taps, x, m, a
    objects = is_objects(x.dtype) or is_objects(taps.dtype)
    dtype = np.dtype(object) if objects else folding.run(t, np.result_type, x.dtype, taps.dtype)

    # Past the ends NumPy takes no product, and zero times an infinite tap would be a NaN.
    finite_taps = taps.dtype.kind in "biu" or objects or (is_constant(v) and np.isfinite(v).all())

    def term(at: Op, tap: Op) -> Value:
        position = t.sub(t.add(at, skipped), tap)
        inside = t.and_(t.not_(t.lt(position, 0)), t.lt(position, n))
        zero = 0 if is_objects(x.dtype) else x.dtype.type(0)
        sample = choose(t, inside, lambda: take(t, x, 0, t.assume_index(position, n)), lambda: zero)
        weight = take(t, taps, 0, tap)
        weight = weight if finite_taps else merge(t, inside, weight, taps.dtype.type(0))
        return operate(t, operator.mul, sample, weight)

    terms = tabulated(t, [Length(t.maximum(count, 0)), taps.shape[0]], dtype, term, [x, taps], 1)
    return reductions.total(t, terms, 1, None if objects else dtype)


def _trace(t: Trace, a: Value, offset: Value = 0) -> Value:
    return reductions.total(t, shapes.diagonal(t, a, offset), -1)


PRODUCTS: dict[Any, Handler] = {
    np.matmul: matmul,
    np.dot: lambda t, a, b: _dot(t, a, b),
    np.inner: lambda t, a, b: _dot(t, a, b, last=True),
    np.vdot: _vdot,
    np.tensordot: _tensordot,
    np.outer: _outer,
    np.einsum: _einsum,
    np.trace: _trace,
    np.convolve: lambda t, a, v, mode="full": _convolution(True, t, a, v, mode),
    np.correlate: lambda t, a, v, mode="valid": _convolution(False, t, a, v, mode),
}
