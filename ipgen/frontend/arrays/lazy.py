"""Makes array expressions, takes them apart, and keeps on chip those that cannot be fused.

An expression is first taken to fuse. Where a later use shows that it cannot, the trace starts again.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np

from ipgen.frontend.arrays import bounds, bulk, elements, sharing, views
from ipgen.frontend.branches.if_conversion import for_each, narrowed
from ipgen.frontend.branches.unions import pick
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import OVERWRITTEN, Deferred, Lazy, Length, Selected, keep_on_chip, owner
from ipgen.frontend.tracing.tables import as_view, check_dtype, flat_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import (
    Base,
    Complex,
    Quotient,
    Scalar,
    Union,
    View,
    describe,
    lift,
    options_of,
    without_origin,
)
from ipgen.frontend.types.numbers import as_objects, element_bits, element_key, fraction_bits, is_fixed
from ipgen.ir.nodes import Kind, Op, operations
from ipgen.ir.types import Range
from ipgen.lang.numbers.dtypes import as_dtype, sized_type
from ipgen.lang.numbers.types import Fixed, Int
from ipgen.limits import MAX_RANK

LOOPS = math.inf  # the work of an element that takes a loop
_COSTLY = 4  # float operations, from which a second copy of the hardware is larger than a RAM
_SMALL = 256 << 10  # bytes that are kept on chip merely to save work


def is_array(value: Value) -> bool:
    if isinstance(value, Union):
        return any(is_array(option.value) for option in value.options)
    if isinstance(value, View):
        return bool(value.axes)
    return isinstance(value, Lazy | Selected) or (isinstance(value, np.ndarray) and value.ndim > 0)


# Shapes.


def length(t: Trace, value: Value) -> Length:
    return Length(t.value(value))


def measure(t: Trace, length: Length) -> Op:
    """The length as a value that the hardware uses, so the arguments behind it get their registers."""
    t.measured += length.unmeasured
    return t.known(length.op)


def size(t: Trace, shape: Iterable[Length]) -> Op:
    return reduce(t.mul, (measure(t, each) for each in shape), t.value(1))


def without(items: Sequence[Any], at: int) -> tuple[Any, ...]:
    return *items[:at], *items[at + 1 :]


def shape_of(t: Trace, view: View) -> tuple[Length, ...]:
    return tuple(Length(t.known(axis.length), (view.base.root,) * axis.unmeasured) for axis in view.axes)


def more_axes(t: Trace, array: Lazy, count: int) -> NoReturn:
    """Start again with a higher rank for an argument behind it, if there is one whose rank is open."""
    open_ranks = [base for base in array.arguments if base.parameter and not base.parameter.fixed]
    views.more_axes(t, min(open_ranks, key=lambda base: len(base.extents), default=None), count, "this array")


# Arrays as operands.


def operand(t: Trace, value: Value) -> Value:
    """An array as it is now, whatever is stored in it later. Anything else is left alone."""
    site = t.new_site("array")
    if isinstance(value, np.ndarray) and not value.ndim:
        return value[()]
    if isinstance(value, Union) and is_array(value):
        return _union_operand(t, value)
    if isinstance(value, Lazy):
        sharing.note_use(t, value)
    if not isinstance(value := as_view(t, value), View) or not value.axes:
        return value
    if value.base.register:
        value = bulk.duplicate(t, value, value.base.name)  # Python reads each element once
    leaf = _reading(t, value, len(t.nest))
    return _reading_kept(t, _placed(t, _with_recipe(t, leaf, value), site))


def _with_recipe(t: Trace, leaf: Lazy, view: View) -> Lazy:
    """Two copies of one expression have one recipe, until either is written."""
    now = sharing.version(t, view.base)
    recipe, then, whole = t.recipes.get(view.base, (None, None, None))
    holds = recipe is not None and then == now
    part = recipe if holds else (view.base, now), view.subscripts, view.axes, element_key(view.dtype)
    leaf.recipe = recipe if holds and view is whole else part
    leaf.permuted = sharing.is_permuted(view)
    return leaf


def _reading_kept(t: Trace, value: Value) -> Value:
    """An expression for an array that has just been kept on chip. Nothing writes that, so no read is deferred."""
    if not isinstance(value, View) or not value.axes:
        return value
    leaf = _reading(t, value, None)
    leaf.recipe, leaf.permuted = t.recipes[value.base][0], value.base.permuted
    return leaf


def _reading(t: Trace, view: View, rolled: int | None) -> Lazy:
    """An expression that loads the elements. Unless `rolled` is None, Python reads them now, within that many loops."""

    def pick(axis: int, index: Op) -> Value:
        part = element_at(t, view, axis, index)
        if part.axes:
            return _reading(t, part, rolled)
        start = len(t.block)
        value = elements.read(t, part)
        if isinstance(value, View):  # a record
            value = elements.packed_record(t, view.base.name, view.dtype, bulk.pack(t, value, view.dtype))
        chain = tuple(dict.fromkeys(each.whole or each for each in t.picking if each.site))
        if rolled is not None and chain:
            reads = (op for op in operations(t.block[start:]) if op.kind in (Kind.LOAD, Kind.GET))
            t.deferred += (Deferred(op, chain, rolled) for op in reads)
        return without_origin(value)

    arguments = (view.base.root,) if view.base.root.parameter else ()
    return Lazy(shape_of(t, view), view.dtype, pick, t.span, arguments=arguments)


def element_at(t: Trace, view: View, axis: int, index: Op) -> View:
    """`view` with one axis fixed, at an index that is in range."""
    position, step = view.axes[axis].position, view.axes[axis].step
    subscripts = list(view.subscripts)
    subscripts[position] = t.add(subscripts[position], t.mul(index, step))
    return View(view.base, view.dtype, tuple(subscripts), without(view.axes, axis))


def _union_operand(t: Trace, union: Union) -> Lazy:
    """A variable that holds one array on one path and another on another."""
    if not all(is_array(option.value) for option in union.options):
        remedy = "give it an array on every path: start a sum of rows at `np.zeros(n, dtype)`, or use `m.sum(axis=0)`"
        raise t.error(f"an array is needed here, not {union.describe()}", remedy)
    with t.setting(sites_made=t.sites_made.copy(), node=(t.node, t.sites_made["array"])):
        options = [replace(option, value=_operand_if(t, option.when, option.value)) for option in union.options]
    arrays: list[Lazy] = [option.value for option in options]
    if len({(len(each.shape), element_key(each.dtype)) for each in arrays}) > 1:
        raise t.error("this array's rank or type depends on the path taken", "give it one, as with `.astype`")
    shape = []
    for axis in zip(*(each.shape for each in arrays), strict=True):
        chosen = pick(t, [(option.when, Scalar(int, own.op)) for option, own in zip(options, axis, strict=True)])
        shape.append(Length(lift(t, chosen).op, tuple(base for own in axis for base in own.unmeasured)))
    either = _switching(t, replace(union, options=tuple(options)), tuple(shape))
    either.recipe = tuple((option.when, option.value.recipe or option.value) for option in options)
    return either


def _operand_if(t: Trace, when: Op, value: Value) -> Lazy:
    """A view's bounds hold only on its own path, so any copy of it is made only there."""
    with t.setting(state=narrowed(t, t.state, when, True), branch_depth=t.branch_depth + 1):
        return array_operand(t, value)


def _switching(t: Trace, union: Union, shape: tuple[Length, ...]) -> Lazy:
    def pick(axis: int, index: Op) -> Value:
        part = for_each(t, union, lambda own: take(t, own, axis, index))
        return _switching(t, part, without(shape, axis)) if isinstance(part, Union) and len(shape) > 1 else part

    return derived(t, shape, pick, [option.value for option in union.options])


def array_operand(t: Trace, value: Value) -> Lazy:
    array = operand(t, value)
    if isinstance(array, Selected):
        remedy = "reduce it, assign it under the same mask, or keep its places with `np.where`"
        raise t.error(
            "this needs the elements that a mask selects as an array, whose length depends on the data", remedy
        )
    if isinstance(array, Scalar | Complex):
        views.more_axes(t, array.element_of, 1, describe(array))
    if not isinstance(array, Lazy):
        raise t.error(f"an array is needed here, not {describe(value)}", "make one with `np.array`")
    return array


# Making expressions.


def derived(
    t: Trace,
    shape: Sequence[Length],
    pick: Callable[[int, Op], Value],
    sources: Sequence[Lazy],
    dtype: np.dtype | None = None,
    work: float = 0,
) -> Lazy:
    """An expression of `sources`, whose dtype is that of the first unless it is given."""
    if len(shape) > MAX_RANK + 2:
        raise t.error(f"this array has more than {MAX_RANK} axes", "merge some with `reshape`")
    arguments = tuple(dict.fromkeys(base for source in sources for base in source.arguments))
    work += sum(source.work for source in sources)
    dtype = sources[0].dtype if dtype is None else dtype
    permuted = len(shape) > 1 and any(source.permuted for source in sources)
    return Lazy(tuple(shape), dtype, pick, t.span, work, arguments, permuted=permuted)


def same_elements(t: Trace, array: Lazy) -> Lazy:
    """A new expression that only reads `array`, so that it can be given a site, an owner or loans of its own."""
    return derived(t, array.shape, partial(take, t, array), [array])


def copied(t: Trace, array: Value) -> Value:
    """A new array of its elements as they are now."""
    return made(t, same_elements(t, array_operand(t, array)))


def borrowed(t: Trace, array: Lazy, source: Value) -> Value:
    """As `made`, for a result that in NumPy is, or may be, a view of `source`."""
    array = same_elements(t, array)
    array.writable, array.loans = False, sharing.loans_of(t, source)
    if array.dtype.isnative and not all(own.dtype.isnative for own in _arrays_among(t, source)):
        array.dtype = array.dtype.newbyteorder()
    return made(t, array)


def _arrays_among(t: Trace, value: Value) -> list[View | Lazy | np.ndarray]:
    return [option.value for option in options_of(t, value) if isinstance(option.value, View | Lazy | np.ndarray)]


def made(t: Trace, array: Value) -> Value:
    """The array that the source makes here: as it is, or on chip if it is known not to fuse."""
    site = t.new_site("array")
    return _placed(t, array, site) if isinstance(array, Lazy) else array


def made_operand(t: Trace, array: Value) -> Value:
    """As `made`, for a step of a routine, which no one else can write."""
    return _reading_kept(t, made(t, array))


def _placed(t: Trace, array: Lazy, site: Hashable) -> Value:
    """Note where and when the source makes it. What a pick makes is only a part of another, and gets no site."""
    if t.picking:
        return array
    if array.site is not None:
        array = replace(array, pick=partial(take, t, array), sweeps=set(), whole=None)
    array.site, array.depth, array.since = site, t.loop_depth, t.now()
    return _kept_if_needed(t, array)


def _kept_if_needed(t: Trace, array: Lazy) -> Value:
    reason = t.discoveries.on_chip.get((array.site, len(array.shape)))
    array.kept = bool(reason)
    if not reason:
        return array
    view = stored(t, array, reason)
    if reason != OVERWRITTEN:  # which is found only after a whole trace has checked the uses
        sharing.note_copy(t, array, view.base)
    return view


# Taking elements.


def take(t: Trace, array: Lazy, axis: int, index: Op) -> Value:
    """`array` with one axis fixed, at an index that is in range."""
    sweep = t.sweeps[-1].key if t.sweeps else None

    def part() -> Value:
        if array.site is not None:
            _check_reuse(t, array, sweep)
        with t.setting(on_objects=False, picking=(*t.picking, array), span=array.span):
            t.check_size()
            inner = array.pick(axis, index)
            if not isinstance(inner, Lazy) or array.site is None:
                return inner
            labels = {"site": array.site, "whole": array.whole or array, "depth": t.loop_depth, "span": array.span}
            return _reading_kept(
                t, _kept_if_needed(t, replace(inner, pick=partial(take, t, inner), sweeps=set(), **labels))
            )

    return t.once((array, axis, index, sweep, t.guard), part)


def element(t: Trace, array: Value, indices: Sequence[Op]) -> Value:
    for index in indices:
        array = take(t, array, 0, index)
    return array


def scattered_element(t: Trace, array: Lazy, indices: Sequence[Op]) -> Value:
    """For a reader that fixes all the axes anew at each element, and so would repeat a loop that a whole row shares."""
    rolled = t.rolled
    row = element(t, array, indices[:-1])
    repeated = t.rolled > rolled and t.loop_depth > array.depth
    if repeated and array.site is not None and not array.kept and bounds.fits(t, array.shape, array.dtype):
        keep_on_chip(t, array, "its rows are costly, and it is not used a row at a time")
    return element(t, row, indices[-1:])


def _check_reuse(t: Trace, array: Lazy, sweep: Hashable) -> None:
    """An array that is costly to compute is kept, if its elements are needed more than once."""
    if array.work < _COSTLY or array.kept or array.loans:
        return
    in_a_loop = t.loop_depth > array.depth + 1
    array.sweeps.update(filter(None, [sweep]))
    small = bounds.fits(t, array.shape, array.dtype, _SMALL)
    if (in_a_loop and array.work == LOOPS) or (small and (in_a_loop or len(array.sweeps) > 1)):
        keep_on_chip(t, array, "its elements are used many times")


# Keeping arrays on chip.


def stored(t: Trace, array: Lazy, reason: str) -> View:
    """A copy on chip."""
    dtype = array.dtype if array.dtype != object else _sized_like(t, array)
    if array.site in t.discoveries.written and array.dtype.hasobject and (sized := sized_type(dtype)):
        dtype = as_objects(sized)
    key = None if t.picking or array.site is None else (array.site, t.copies)
    view = temporary(t, array.shape, dtype, reason, key)
    if not array.blank:
        _copy(t, view, array)
    view.base.permuted = array.permuted
    t.recipes[view.base] = array.recipe, sharing.version(t, view.base), view
    return view


def _copy(t: Trace, view: View, source: Value) -> None:
    if not view.axes:
        return bulk.assign(t, view, source)
    t.sweep(t, t.known(view.axes[0].length), lambda at: _copy(t, element_at(t, view, 0, at), take(t, source, 0, at)))
    return None


def temporary(t: Trace, shape: Sequence[Length], dtype: np.dtype, reason: str, key: Hashable = None) -> View:
    """An uninitialised array on chip, with room for the most that each length can be."""
    if not bounds.fits(t, shape, check_dtype(t, dtype)):
        bounds.refuse_unbounded(t, shape, reason)
    lengths = [measure(t, each) for each in shape]
    room = [max(each.type.hi, 0) for each in lengths]
    base = Base(t.target or "temporary", dtype, t.span, math.prod(room))
    if key is not None:
        base = t.arrays.setdefault((key, base.size, element_key(dtype)), base)
        t.allocated.append(base)
    base.extents = tuple(lengths)
    view = flat_view(t, base, room)
    return replace(view, axes=tuple(replace(axis, length=n) for axis, n in zip(view.axes, lengths, strict=True)))


def as_stored(t: Trace, value: Value, reason: str) -> Value:
    """For what takes only arrays that are in some memory."""
    if isinstance(value, tuple | list) and any(isinstance(part, Lazy | tuple | list) for part in value):
        parts = [as_stored(t, part, reason) for part in value]
        return value if all(map(operator.is_, parts, value)) else parts if isinstance(value, list) else tuple(parts)
    if isinstance(value, Union) and any(isinstance(option.value, Lazy) for option in value.options):
        value = array_operand(t, value)
    if not isinstance(value, Lazy):
        return value
    sharing.note_use(t, value)
    return stored(t, replace(value, pick=partial(take, t, value), site=None), reason)


def make_writable(t: Trace, array: Lazy) -> NoReturn:
    while array.writable and array.parent:
        array = array.parent
    if not array.writable:
        raise t.error("NumPy may give a copy here or a view, so a store is ambiguous", "take a `.copy()` first")
    keep_on_chip(t, owner(array), "it is written", written=True)


# Finding the type of an element.


@contextmanager
def trial(t: Trace) -> Iterator[list[Any]]:
    """Trace something only to see its type. This gives the block that it makes."""
    rewind = t.checkpoint()
    try:
        with t.scope() as block, t.setting(sites_made=t.sites_made.copy(), tentative=False, folding=False):
            yield block
    finally:
        rewind()


def any_element(t: Trace, array: Lazy) -> Value:
    """Within a `trial`: an element of the right type and range."""
    if array.dtype == object:
        return traced_element(t, array)
    raw = t.leaf(Kind.INPUT, Range.of_bits(max(8 * array.dtype.itemsize, element_bits(array.dtype))))
    if array.dtype.names:
        return elements.packed_record(t, "element", array.dtype, raw)
    return elements.from_raw(t, raw, array.dtype)


def traced_element(t: Trace, array: Lazy) -> Value:
    """Within a `trial`: any one element, with the range that its expression gives it."""
    indices = [t.leaf(Kind.INPUT, Range(0, max(each.op.type.hi - 1, 1))) for each in array.shape]
    with t.setting(sweeps=(), loop_depth=array.depth):
        return element(t, array, indices)


def _sized_like(t: Trace, array: Lazy) -> np.dtype:
    """For an array of Python's objects: a sized type that holds them all."""
    with trial(t):
        value = traced_element(t, array)
        number = value.whole if isinstance(value, Union) else None if isinstance(value, Quotient) else lift(t, value)
    if number is None or not (number.type is int or is_fixed(number.type)):
        raise t.error("kernels cannot keep this array of Python objects", "store it in an array that has a type")
    bits = (number.op.type | Range(-1, 0)).width
    if number.type is int:
        return as_dtype(folding.run(t, Int, bits))
    return as_dtype(folding.run(t, Fixed, bits, fraction_bits(number.type)))
