"""Subscripts, lengths and iteration, on every value that has them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, EnumType
from functools import reduce

import numpy as np

from ipgen.frontend.arrays import bulk, indexing, lazy, views
from ipgen.frontend.arrays.views import Shape
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.if_conversion import for_each
from ipgen.frontend.branches.unions import pick
from ipgen.frontend.ranges.path_conditions import unassumed
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Selected
from ipgen.frontend.tracing.folding import frozen
from ipgen.frontend.tracing.heap import Ref, refs_in
from ipgen.frontend.tracing.tables import as_view, check_size
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import (
    Complex,
    Member,
    Scalar,
    Symbolic,
    Union,
    View,
    as_tuple,
    describe,
    is_constant,
    lift,
    member_of,
    python_int,
    rebuilt,
    settle,
)
from ipgen.frontend.types.numbers import number_type
from ipgen.ir.attributes import Table
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range
from ipgen.limits import MAX_UNROLL


@dataclass(frozen=True, eq=False)
class Iteration(Symbolic):
    """Something to loop over, with the hints that it was given."""

    trips: Op  # none if negative
    item: Callable[[Op], Value]
    one_shot: bool = False  # like `zip`, and unlike `range`
    unroll: int | None = 1  # None for all
    pipelined: bool = False
    ii: int | None = None

    def describe(self) -> str:
        return "an iterator" if self.one_shot else "a range"


def subscript(t: Trace, value: Value, key: Value, name: str = "table") -> Value:
    """`value[key]`. `name` is what to call it, if it becomes a table."""
    if isinstance(value, Union) and lazy.is_array(value) and indexing.has_mask(t, key):
        value = lazy.array_operand(t, value)  # so that there is one selection
    if isinstance(value, Union):
        return for_each(t, value, lambda own: subscript(t, own, key, name))
    if isinstance(value, Ref):
        return value.get(t, key)
    if isinstance(value, Shape):
        if isinstance(key, int | np.integer):
            return for_each(t, value.array, lambda view: python_int(views.length(t, _array(t, view), int(key))))
        value = items(t, value)
    if not isinstance(value, Symbolic) and is_constant(key):
        return frozen(folding.run(t, operator.getitem, value, key))
    if isinstance(value := as_view(t, value, name), View | Lazy | Selected):
        return indexing.subscript(t, value, key)
    if isinstance(value, Mapping) and value:
        wanted = as_integer(t, key, "a key", allowed=(bool, np.bool_))
        return pick(t, [(t.eq(wanted, as_integer(t, known, "a key")), item) for known, item in value.items()])
    if isinstance(value, tuple | list | bytes | bytearray | range) or (
        isinstance(value, Iteration) and not value.one_shot
    ):
        if isinstance(key, slice):
            raise t.error(f"a slice of {describe(value)} needs constant bounds", "make it a NumPy array")
        iteration = iterate(t, value, name)
        count = t.maximum(iteration.trips, 0)
        return iteration.item(views.position(t, as_integer(t, key, "an index"), count, f"`{name}`"))
    if isinstance(value, Scalar | Complex):
        if key is ... or (isinstance(key, tuple) and not key):
            return value
        views.more_axes(t, value.element_of, len(as_tuple(key)), describe(value))
    if value is np.r_ or value is np.c_:
        raise t.error("kernels cannot use `np.r_` or `np.c_` on arrays", "use `np.concatenate` or `np.column_stack`")
    raise t.error(f"{describe(value)} cannot be indexed at run time", "use a NumPy array, a tuple or bytes")


def store(t: Trace, container: Value, key: Value, value: Value) -> None:
    """`container[key] = value`."""

    def one(own: Value) -> None:
        if isinstance(own, Scalar | Complex):
            views.more_axes(t, own.element_of, len(as_tuple(key)), describe(own))
        if not isinstance(own := as_view(t, own), View | Lazy | Selected):
            raise t.error(f"kernels cannot change {describe(own)}", "use an array: `np.zeros(n, dtype)`")
        indexing.store(t, own, key, value)

    for_each(t, container, one)


def _array(t: Trace, value: Value) -> View:
    if isinstance(value, Scalar | Complex):
        views.more_axes(t, value.element_of, 1, describe(value))
    if not isinstance(value, View):
        raise t.raises(f"{describe(value)} is not an array", "use an array on every path")
    return value


def length(t: Trace, value: Value) -> Value:
    if isinstance(value, Union):
        return for_each(t, value, lambda own: length(t, own))
    if isinstance(value, Ref):
        return value.length(t)
    if isinstance(value, Shape):
        return for_each(t, value.array, lambda view: views.rank(t, _array(t, view)))
    if isinstance(value, Lazy | Selected):
        return python_int(lazy.measure(t, lazy.array_operand(t, value).shape[0]))
    if isinstance(value, Iteration) and not value.one_shot:
        return python_int(t.maximum(value.trips, 0))
    return python_int(views.length(t, _array(t, value))) if isinstance(value, Symbolic) else folding.run(t, len, value)


def iterate(t: Trace, value: Value, name: str = "table") -> Iteration:
    if isinstance(value, Iteration):
        return value
    if isinstance(value, Ref):
        return value.iterate(t)
    for ref in refs_in(value) if isinstance(value, Union) else ():
        ref.iterate(t)  # so that the loop watches its length
    if isinstance(value, range):
        return counting(t, *map(t.value, (value.start, value.stop, value.step)))
    if isinstance(value, View) and value.base.register:
        value = bulk.duplicate(t, value, value.base.name)  # as in Python, however early the loop ends
    if isinstance(value, Symbolic | np.ndarray):
        trips = lift(t, length(t, value)).op
        return Iteration(trips, lambda at: subscript(t, value, python_int(at), name))
    if isinstance(value, Mapping | str | EnumType | type({}.keys()) | type({}.values()) | type({}.items())):
        value = tuple(value)
    if not isinstance(value, tuple | list | bytes | bytearray):
        raise t.error(f"kernels cannot loop over {describe(value)}", "loop over a range, an array or a tuple")
    return Iteration(t.value(len(value)), lambda at: _select(t, value, at, name), unroll=1 if _tabular(value) else None)


def _tabular(values: Sequence[Value]) -> bool:
    """Whether a run-time index into `values` is cheap: they are constant numbers of one type, or tuples of such."""
    if (
        values
        and isinstance(values[0], tuple)
        and all(type(x) is type(values[0]) and len(x) == len(values[0]) for x in values)
    ):
        return all(map(_tabular, zip(*values, strict=True)))
    kinds = {type(value) if isinstance(value, Enum) else number_type(value) for value in values}
    return len(kinds) == 1 and None not in kinds


def _select(t: Trace, values: Sequence[Value], at: Op, name: str) -> Value:
    if at.constant is not None:
        return frozen(values[at.constant])
    if not _tabular(values):
        reached = range(max(at.type.lo, 0), min(at.type.hi + 1, len(values)))
        return pick(t, [(t.eq(at, position), values[position]) for position in reached])
    if isinstance(values[0], tuple):
        return rebuilt(values[0], [_select(t, column, at, name) for column in zip(*values, strict=True)])
    if isinstance(first := member_of(t, values[0]), Member):
        codes = [member_of(t, value).op.integer for value in values]
        return settle(Member(first.cls, lift(t, _select(t, codes, at, name)).op))
    check_size(t, [len(values)], np.dtype(np.int64))
    kind = lift(t, values[0]).type
    bits = tuple(int(value) if kind is int else lift(t, value).op.integer for value in values)
    return settle(Scalar(kind, t.op(Kind.LOOKUP, at, attr=t.tables.setdefault(bits, Table(name, bits)))))


def items(t: Trace, value: Value, expected: int | None = None) -> tuple[Value, ...]:
    """All the items of something whose length is constant, or must be `expected`."""
    if isinstance(value, tuple | list):
        return tuple(map(frozen, value))
    if isinstance(value, Ref):
        return value.unpack(t, expected) if expected else value.items(t)
    if isinstance(value, Union) and any(isinstance(option.value, Ref | tuple) for option in value.options):
        merged = for_each(t, value, lambda own: items(t, own, expected))
        if isinstance(merged, tuple):
            return merged
    if isinstance(value, Shape) and expected and isinstance(value.array, View) and len(value.array.axes) < expected:
        views.more_axes(t, value.array.base, expected - len(value.array.axes), f"`{value.array.base.name}`")
    if expected and isinstance(value, View) and value.dtype.names and not value.axes:
        return tuple(subscript(t, value, name) for name in value.dtype.names)
    if expected and isinstance(value, View) and not value.base.register and value.axes[0].length.constant is None:
        return tuple(subscript(t, value, at) for at in range(expected))  # with any other length Python raises
    iteration = iterate(t, value)
    count = iteration.trips.constant if iteration.trips.constant is not None or not expected else expected
    if count is None or count > MAX_UNROLL:
        raise t.error(
            f"this needs a constant number of items, at most {MAX_UNROLL}", "assert its length, or write a `for` loop"
        )
    return tuple(iteration.item(t.value(at)) for at in range(count))


def counting(t: Trace, start: Op, stop: Op, step: Op) -> Iteration:
    """`range(start, stop, step)`."""
    if step.constant == 0:
        raise t.raises("a range's step is 0", "give it a step")
    if step.type.lo >= 0:
        step = t.assume(step, Range(1, step.type.hi))
        trips, reach = _ceiling(t, t.sub(stop, start), step), Range(start.type.lo, stop.type.hi - 1)
    elif step.type.hi <= 0:
        step = t.assume(step, Range(step.type.lo, -1))
        trips, reach = _ceiling(t, t.sub(start, stop), t.sub(0, step)), Range(stop.type.lo + 1, start.type.hi)
    else:
        trips, reach = t.sub(0, t.op(Kind.FLOORDIV, t.sub(start, stop), step)), start.type | stop.type
    reach = Range(reach.lo, max(reach.lo, reach.hi))
    return Iteration(trips, lambda at: python_int(t.assume(t.add(start, t.mul(at, step)), reach)))


def _ceiling(t: Trace, distance: Op, step: Op) -> Op:
    rounded = t.add(distance, t.sub(step, 1))
    power = unassumed(step)
    if power.kind is Kind.SHL and power.operands[0].constant == 1:
        return t.assume(t.shr(rounded, power.operands[1]), distance.type | Range(0, 0))
    quotient = t.op(Kind.FLOORDIV, rounded, step)
    return t.assume(quotient, distance.type | Range(0, 0))


def together(t: Trace, parts: Sequence[Iteration]) -> Iteration:
    """`zip(*parts)`."""
    if not parts:
        return Iteration(t.value(0), lambda _: (), one_shot=True)
    hinted = next((part for part in parts if part.pipelined or part.unroll != 1), parts[0])
    trips = reduce(t.minimum, (part.trips for part in parts))
    return replace(hinted, trips=trips, item=lambda at: tuple(part.item(at) for part in parts), one_shot=True)


def backwards(t: Trace, forwards: Iteration) -> Iteration:
    if forwards.one_shot:
        raise t.raises("an iterator cannot be reversed", "loop over `reversed(range(n))` and index")
    last = t.sub(forwards.trips, 1)

    def item(at: Op) -> Value:
        return forwards.item(t.assume_index(t.sub(last, at), forwards.trips))

    return replace(forwards, item=item, one_shot=True)
