"""A function of numbers, applied to arrays with NumPy's broadcasting."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ipgen.frontend.arrays import lazy, rearranging
from ipgen.frontend.arrays.lazy import take, without
from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.branches.unions import numbers_among
from ipgen.frontend.numbers import casts, complexes
from ipgen.frontend.scalars import conversions
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Length, Selected
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import (
    Quotient,
    Scalar,
    Union,
    View,
    as_complex,
    describe_range,
    is_constant,
    options_of,
)
from ipgen.frontend.types.numbers import element_key, element_type, is_fixed, is_numpy, range_of
from ipgen.ir.nodes import Kind, Op, Requirement, operations
from ipgen.ir.types import BIT
from ipgen.lang.numbers.dtypes import sized_type

_WORK: dict[Kind, int] = {Kind.FADD: 1, Kind.FMUL: 1}
_WORK |= dict.fromkeys((Kind.FDIV, Kind.FSQRT, Kind.FMATH, Kind.FLOORDIV, Kind.MOD), 8)


def elementwise(t: Trace, function: Callable[..., Value], *values: Value, dtype: np.dtype | None = None) -> Value:
    """The result has the type that `function` gives an element, unless `dtype` says what it is stored as."""
    operands = [array_like(t, value) for value in values]
    masked = [each for each in operands if isinstance(each, Selected)]
    if masked:
        places = [_under(t, each, masked[0]) for each in operands]
        return replace(masked[0], values=lazy.made_operand(t, _expression(t, function, places, dtype)))
    return lazy.made(t, _expression(t, function, operands, dtype))


def _under(t: Trace, operand: Value, selected: Selected) -> Value:
    if isinstance(operand, Selected) and same_mask(operand.mask, selected.mask):
        return operand.values
    if isinstance(operand, Lazy) and len(operand.shape) <= selected.trailing:
        return operand
    if lazy.is_array(operand):
        remedy = "select every array with one mask, kept in a variable; or use `np.where`"
        raise t.error("the elements that a mask selects meet an array whose length may differ", remedy)
    return operand


def same_mask(a: Lazy, b: Lazy) -> bool:
    return a is b or (a.recipe is not None and a.recipe == b.recipe)


def _expression(t: Trace, function: Callable[..., Value], operands: Sequence[Value], dtype: np.dtype | None) -> Value:
    arrays = [each for each in operands if isinstance(each, Lazy)]
    if not arrays:
        return function(*operands)
    shape = broadcast(t, arrays)
    if any(_is_objects(t, each) for each in operands):
        function = partial(_on_objects, t, function)
    with lazy.trial(t) as block:
        sample = function(*(lazy.any_element(t, each) if isinstance(each, Lazy) else each for each in operands))
        dtype = _dtype_of(t, sample) if dtype is None else dtype
    work = sum(_WORK.get(op.kind, 0) for op in operations(block))
    result = mapped(t, function, operands, shape, dtype, work)
    parts = tuple(map(recipe_of, operands))
    if None not in parts and isinstance(function, partial):
        given = tuple(each for each in function.args if each is not t)
        result.recipe = function.func, given, tuple(function.keywords.items()), parts
    return result


def recipe_of(value: Value) -> Hashable:
    """Equal for two values that are sure to be equal. None if nothing is known."""
    if isinstance(value, Lazy):
        return value.recipe or value
    if value is None:
        return ()
    if isinstance(value, slice | tuple):
        parts = tuple(map(recipe_of, (value.start, value.stop, value.step) if isinstance(value, slice) else value))
        return None if None in parts else (type(value), parts)
    if isinstance(value, Scalar):
        return value.type, value.op
    return (type(value), repr(value)) if isinstance(value, int | float | np.generic) else None


def _is_objects(t: Trace, value: Value) -> bool:
    if isinstance(value, Lazy):
        return value.dtype == object or bool(sized_type(value.dtype))
    return any(is_fixed(number.type) for number in numbers_among(options_of(t, value)))


def _on_objects(t: Trace, function: Callable[..., Value], *elements: Value) -> Value:
    """Beside an array of Python's objects, NumPy makes one of every number. Its comparisons still give its own bool."""

    def item(x: Scalar) -> Scalar:
        return conversions.convert(t, x, type(x.type(1).item())) if is_numpy(x.type) else x

    with t.setting(on_objects=True):
        result = function(*(apply(t, item, x) if isinstance(x, Scalar | Union | np.number) else x for x in elements))
    is_python_bool = isinstance(result, bool) or getattr(result, "type", None) is bool
    return casts.convert(t, result, np.bool_) if is_python_bool else result


def _dtype_of(t: Trace, sample: Value) -> np.dtype:
    if isinstance(sample, View):
        return sample.dtype
    if isinstance(sample, Quotient):
        return np.dtype(object)
    z = as_complex(sample)
    kinds = {number.type for number in numbers_among(options_of(t, z.real if z else sample))}
    if not all(map(is_numpy, kinds)):
        return np.dtype(object)
    if len(kinds) != 1:
        raise t.error("this array's type depends on the path taken", "cast the scalar operands to one NumPy type")
    return np.dtype(type(complexes.sample(t, sample)) if z else kinds.pop())


def broadcast(t: Trace, arrays: Sequence[Lazy]) -> tuple[Length, ...]:
    rank = max(len(array.shape) for array in arrays)
    for array in arrays:
        if len(array.shape) < rank and not t.picking:
            t.broadcasts += ((base, t.span) for base in array.arguments)
    columns = ([array.shape[axis] for array in arrays if len(array.shape) >= -axis] for axis in range(-rank, 0))
    return tuple(_broadcast_length(t, column) for column in columns)


def _broadcast_length(t: Trace, lengths: Sequence[Length]) -> Length:
    others = [own for own in lengths if own.op.constant != 1] or lengths
    result = common(t, [own for own in others if own.op.type != BIT] or others)
    for own in others:
        if _stretches(own, result):
            require_fit(t, result, own)
    return result


def _stretches(own: Length, wanted: Length) -> bool:
    """The length of `m[:, :1]` is 1 unless the array is empty, so it is broadcast."""
    return own.op.type == BIT and wanted.op.type.hi > 1


def require_fit(t: Trace, wanted: Length, given: Length) -> None:
    """An axis of the given length can be broadcast to the wanted one."""
    if _stretches(given, wanted):
        require_equal(t, wanted, Length(t.select(given.op, wanted.op, 0), wanted.unmeasured + given.unmeasured))
        t.measured += given.unmeasured
    elif given.op.constant != 1:
        require_equal(t, wanted, given)


def common(t: Trace, lengths: Sequence[Length]) -> Length:
    """Lengths that must be equal. The one that is best known stands for all."""
    best = min(lengths, key=lambda each: (each.op.type.hi - each.op.type.lo, len(each.unmeasured)))
    for other in lengths:
        require_equal(t, best, other)
    return best


def require_equal(t: Trace, first: Length, second: Length) -> None:
    a, b = t.known(first.op), t.known(second.op)
    if not a.type.meet(b.type):
        message = f"an axis of length {describe_range(a)} meets one of length {describe_range(b)}"
        raise t.raises(message, "make the shapes agree")
    if a is b or t.picking:
        return
    entered = [t.and_(loop.guard, t.lt(0, loop.trips) if loop.trips else 1) for loop in t.nest]
    t.requirements.append(Requirement(t.span, reduce(t.and_, entered, t.guard), a, b))
    if t.debug:
        t.counted_back += (*first.unmeasured, *second.unmeasured)
        t.require(t.eq(a, b), "the shapes of two arrays do not agree")


def mapped(
    t: Trace,
    function: Callable[..., Value],
    operands: Sequence[Value],
    shape: Sequence[Length],
    dtype: np.dtype,
    work: float = 0,
) -> Any:
    """`function` of operands that broadcast to `shape`."""
    aligned = [_squeezed(t, _stretched(t, each, shape), len(shape)) for each in operands]
    result = _mapped(t, function, aligned, tuple(shape), dtype, work)
    if isinstance(result, Lazy):
        result.arguments = tuple(dict.fromkeys(base for each in operands for base in getattr(each, "arguments", ())))
    return result


_Aligned = tuple[Value, tuple[int, ...]]  # an operand, and the axis of the result that each of its own runs along


def _stretched(t: Trace, operand: Value, shape: Sequence[Length]) -> Value:
    """An axis that may be empty is read inside the loop over it, which then does not run."""
    pairs = list(zip(operand.shape, shape[-len(operand.shape) :], strict=True)) if isinstance(operand, Lazy) else []
    if not any(_stretches(*pair) for pair in pairs):
        return operand
    walks = [
        rearranging.Walk(axis, wanted, step=0) if _stretches(own, wanted) else rearranging.Walk(axis, own)
        for axis, (own, wanted) in enumerate(pairs)
    ]
    return rearranging.arranged(t, operand, walks)


def _squeezed(t: Trace, operand: Value, rank: int) -> _Aligned:
    """An axis of length 1 is fixed at once, so that what it repeats is computed once."""
    if not isinstance(operand, Lazy):
        return operand, ()
    shape = operand.shape
    for axis in reversed(range(len(shape))):
        if shape[axis].op.constant == 1:
            operand = take(t, operand, axis, t.value(0))
    return operand, tuple(rank - len(shape) + axis for axis, own in enumerate(shape) if own.op.constant != 1)


def _mapped(
    t: Trace,
    function: Callable[..., Value],
    operands: Sequence[_Aligned],
    shape: tuple[Length, ...],
    dtype: np.dtype,
    work: float,
) -> Value:
    if not shape:
        return function(*(value for value, _ in operands))

    def pick(axis: int, index: Op) -> Value:
        parts: list[_Aligned] = []
        for value, axes in operands:
            part = take(t, value, axes.index(axis), index) if axis in axes else value
            parts.append((part, tuple(own - (own > axis) for own in axes if own != axis)))
        return _mapped(t, function, parts, without(shape, axis), dtype, work)

    return lazy.derived(t, shape, pick, [value for value, axes in operands if axes], dtype, work)


def array_like(t: Trace, value: Value) -> Value:
    """An operand, where NumPy takes a list or a tuple as an array."""
    if not isinstance(value, tuple | list):
        return lazy.operand(t, value)
    if is_constant(value):
        return lazy.operand(t, folding.run(t, np.array, value))
    items = [array_like(t, item) for item in value]
    array = stacked(t, items, 0)
    if len(items) == 1 and isinstance(items[0], Lazy):  # which is not promoted, and so keeps its byte order
        array.dtype = items[0].dtype
    return array


def stacked(t: Trace, items: Sequence[Value], axis: int) -> Lazy:
    """`np.stack` of operands, which may be numbers."""
    one, parts = lazy.length(t, 1), []
    for item in items:
        if isinstance(item, Selected):
            lazy.array_operand(t, item)
        if isinstance(item, Lazy):
            parts.append(rearranging.transposed(t, item, [*range(axis), None, *range(axis, len(item.shape))]))
        else:
            parts.append(rearranging.filled(t, [one], item, _own_dtype(t, item)))
    return concatenated(t, parts, axis)


def exceeds_i64(t: Trace, value: Value) -> bool:
    """Whether it holds a run-time Python integer of which NumPy may make a u64 or an object."""
    if isinstance(value, tuple | list):
        return any(exceeds_i64(t, item) for item in value)
    numbers = () if is_constant(value) else numbers_among(options_of(t, value))
    return any(x.type is int and not t.known(x.op).type.within(range_of(np.int64)) for x in numbers)


def check_fits_i64(t: Trace, number: Value) -> None:
    if exceeds_i64(t, number):
        t.complain("NumPy chooses this integer's type by its value", "cast it, as with `i64(x)` or `u64(x)`")


def _own_dtype(t: Trace, number: Value) -> np.dtype:
    check_fits_i64(t, number)
    if isinstance(number, View | np.void):
        return number.dtype
    if isinstance(number, Union) and len({np.dtype(each.type) for each in numbers_among(number.options)}) > 1:
        raise t.error(f"the array's type depends on the path taken: {number.describe()}", "cast it to one type")
    return np.asarray(complexes.sample(t, number)).dtype


def concatenated(t: Trace, parts: Sequence[Lazy], axis: int) -> Lazy:
    rank = max(len(part.shape) for part in parts)
    for part in parts:
        if len(part.shape) < rank:
            lazy.more_axes(t, part, rank - len(part.shape))
    dtypes = {element_key(part.dtype): part.dtype for part in parts}
    dtype = parts[0].dtype
    if len(dtypes) > 1:
        is_objects = any(_is_objects(t, part) for part in parts)
        dtype = np.dtype(object) if is_objects else folding.run(t, np.result_type, *dtypes.values())
    elif np.result_type(dtype) != dtype:  # NumPy joins in the machine's byte order, and packs a record's fields
        dtype = np.result_type(dtype)
    if (kind := element_type(dtype)) and not sized_type(dtype):
        convert = partial(casts.convert, t, kind=kind)
        parts = [mapped(t, convert, [part], part.shape, dtype) for part in parts]
    shape = [common(t, column) for column in without([*zip(*(part.shape for part in parts), strict=True)], axis)]
    total = Length(reduce(t.add, (lazy.measure(t, part.shape[axis]) for part in parts)))
    return replace(rearranging.joined(t, parts, axis, [*shape[:axis], total, *shape[axis:]]), dtype=dtype)
