"""Calls that make arrays and iterations. Unlike the others, these are traced even on constants."""

from __future__ import annotations

import functools
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from ipgen.frontend.arrays import bulk, lazy, sequences, sharing
from ipgen.frontend.arrays.sequences import Iteration
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.library.arrays.arguments import array_as, array_of, lengths_of, rounds_integers
from ipgen.frontend.library.arrays.creation import blank
from ipgen.frontend.library.arrays.shapes import copy
from ipgen.frontend.library.functions import Handler, dtype_of
from ipgen.frontend.numbers import complexes
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy
from ipgen.frontend.tracing.folding import frozen
from ipgen.frontend.tracing.ledger import owner_of
from ipgen.frontend.tracing.tables import as_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import (
    Complex,
    Quotient,
    Scalar,
    Union,
    View,
    is_constant,
    lift,
    options_of,
    python_int,
    rebuilt,
)
from ipgen.lang.hints import pipeline, unroll
from ipgen.lang.numbers.dtypes import sized_type
from ipgen.lang.numbers.types import Sized
from ipgen.limits import MAX_UNROLL


def computed(t: Trace, value: Value) -> Value:
    """The result of Python's work on constants. A new array stays a constant unless the kernel goes on to write it."""
    if not isinstance(value, np.ndarray) or not value.flags.writeable:
        return value
    if t.span in t.discoveries.mutable:
        array = bulk.allocate(t, value.shape, value.dtype)
        bulk.assign(t, array, value)
        return sharing.laid_out(array, permuted=not value.flags.c_contiguous)
    t.constants.record(owner_of(value), t.span)
    return frozen(value)


def shape_of(t: Trace, shape: Value) -> list[int]:
    known = [length.op.constant for length in lengths_of(t, shape)]
    if None in known:
        raise t.error("this array needs a constant shape", "make it as large as it can ever need to be")
    return [extent or 0 for extent in known]


def _filled(fill: Value, t: Trace, shape: Value, dtype: Value = None) -> Value:
    return blank(t, lengths_of(t, shape), dtype_of(t, dtype), fill)


def _full(t: Trace, shape: Value, fill_value: Value, dtype: Value = None) -> Value:
    dtype = np.asarray(sample_of(t, fill_value)).dtype if dtype is None else dtype
    return _filled(_as_fill(t, fill_value), t, shape, dtype)


def _as_fill(t: Trace, value: Value) -> Value:
    """`np.full` makes an array of a list before it converts it."""
    if value is None:
        raise t.error("kernels cannot fill an array with None", "give a number, such as `np.nan`")
    return array_of(t, value) if isinstance(value, list) and rounds_integers(t, value) else value


def _filled_like(fill: Value, t: Trace, prototype: Value, dtype: Value = None, *, shape: Value = None) -> Value:
    view = as_view(t, prototype)
    array = view if isinstance(view, View) and view.axes else array_of(t, view)
    own = lazy.shape_of(t, array) if isinstance(array, View) else array.shape
    new = blank(
        t, own if shape is None else lengths_of(t, shape), array.dtype if dtype is None else dtype_of(t, dtype), fill
    )
    return sharing.laid_out(new, permuted=sharing.is_permuted(array))


def sample_of(t: Trace, value: Value, typed: bool = False) -> Any:
    """A constant of the same shape and type as `value`. If `typed`, only the shape matters."""
    if isinstance(value, tuple | list):
        return rebuilt(value, (sample_of(t, part, typed) for part in value))
    if isinstance(value, Lazy):
        return np.zeros((), value.dtype)
    if isinstance(value, View):
        return np.zeros(bulk.constant_shape(t, value), object if sized_type(value.dtype) else value.dtype)
    if isinstance(value, Complex | Quotient):
        return complexes.sample(t, value) if isinstance(value, Complex) else Fraction(0)
    if isinstance(value, Union) and not typed:
        raise t.error(f"the array's type depends on the path taken: {value.describe()}", "give a dtype")
    if (
        isinstance(value, Scalar)
        and value.type is int
        and not typed
        and value.op.type.width > 63 + value.op.type.signed
    ):
        raise t.error("the array's type depends on the size of this Python integer", "give a dtype")
    return lift(t, options_of(t, value)[0].value).type(0) if isinstance(value, Scalar | Union) else value


def _needs_expression(value: Value) -> bool:
    """Whether it holds an array that is not on chip, or whose shape varies."""
    if isinstance(value, tuple | list):
        return any(map(_needs_expression, value))
    if isinstance(value, View):
        return any(axis.length.constant is None for axis in value.axes)
    return lazy.is_array(value) and not is_constant(value)


def _array(t: Trace, object: Value, dtype: Value = None) -> Value:
    if not is_constant(object) and not isinstance(dtype, Sized) and _needs_expression(object):
        new = copy(t, object) if dtype is None else array_as(t, object, dtype_of(t, dtype))
        return sharing.laid_out(new, permuted=sharing.is_permuted(object))
    if isinstance(dtype, Sized) and (t.span in t.discoveries.mutable or not is_constant(object)):
        return _filled(object, t, folding.run(t, np.shape, sample_of(t, object, typed=True)), dtype)
    dtype = None if dtype is None else folding.run(t, np.dtype, dtype) if is_constant(dtype) else dtype_of(t, dtype)
    if is_constant(object):
        return computed(t, folding.run(t, np.array, object, dtype))
    sample = folding.run(t, np.array, sample_of(t, object, typed=dtype is not None), dtype)
    return sharing.laid_out(_filled(object, t, sample.shape, sample.dtype), permuted=sharing.is_permuted(object))


def _range(t: Trace, first: Value, stop: Value = None, step: Value = 1, /) -> Value:
    given = (0, first, step) if stop is None else (first, stop, step)
    bounds = [as_integer(t, bound, "a range's bound") for bound in given]
    if all(bound.constant is not None for bound in bounds):
        return folding.run(t, range, *(bound.constant for bound in bounds))
    return sequences.counting(t, *bounds)


def _enumerate(t: Trace, iterable: Value, start: Value = 0) -> Iteration:
    inner, first = sequences.iterate(t, iterable), as_integer(t, start, "a count's start")
    return replace(inner, item=lambda at: (python_int(t.add(first, at)), inner.item(at)), one_shot=True)


def _zip(t: Trace, *iterables: Value, strict: Value = False) -> Iteration:
    return sequences.together(t, [sequences.iterate(t, iterable) for iterable in iterables])


def _hint(t: Trace, value: Value, role: str) -> int | None:
    if value is None:
        return None
    count = as_integer(t, value, role).constant
    if count is None or not 1 <= count <= MAX_UNROLL:
        raise t.error(f"{role} must be a constant from 1 to {MAX_UNROLL}", "give a small whole number")
    return count


def _unroll(t: Trace, iterable: Value, factor: Value = None) -> Iteration:
    count, inner = _hint(t, factor, "an unroll factor"), sequences.iterate(t, iterable)
    return inner if inner.unroll is None else replace(inner, unroll=count, pipelined=inner.pipelined or count == 1)


def _pipeline(t: Trace, iterable: Value, ii: Value = None) -> Iteration:
    return replace(sequences.iterate(t, iterable), pipelined=True, ii=_hint(t, ii, "an initiation interval"))


CONSTRUCTORS: dict[Any, Handler] = {
    np.empty: functools.partial(_filled, None),
    np.zeros: functools.partial(_filled, 0),
    np.ones: functools.partial(_filled, 1),
    np.ndarray: functools.partial(_filled, None),
    np.full: _full,
    np.full_like: lambda t, a, fill_value, dtype=None: _filled_like(_as_fill(t, fill_value), t, a, dtype),
    np.empty_like: functools.partial(_filled_like, None),
    np.zeros_like: functools.partial(_filled_like, 0),
    np.ones_like: functools.partial(_filled_like, 1),
    np.array: _array,
    range: _range,
    enumerate: _enumerate,
    zip: _zip,
    reversed: lambda t, sequence: sequences.backwards(t, sequences.iterate(t, sequence)),
    len: sequences.length,
    unroll: _unroll,
    pipeline: _pipeline,
}
