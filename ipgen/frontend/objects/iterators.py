"""Generators, and Python's functions that make or consume iterators."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import EnumType
from functools import partial
from typing import Any

import numpy as np

from ipgen.frontend.arrays import lazy, sequences
from ipgen.frontend.arrays.sequences import Iteration
from ipgen.frontend.arrays.views import Shape
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.if_conversion import for_each
from ipgen.frontend.library import calls
from ipgen.frontend.library.calls import Method
from ipgen.frontend.library.functions import exact_term
from ipgen.frontend.objects import definitions, instances, lists
from ipgen.frontend.objects.definitions import NOTHING
from ipgen.frontend.objects.instances import Instance
from ipgen.frontend.objects.lists import List
from ipgen.frontend.ranges.widths import widest
from ipgen.frontend.tracing import folding, heap
from ipgen.frontend.tracing.heap import Ref
from ipgen.frontend.tracing.trace import Frame, Trace, Value
from ipgen.frontend.tracing.values import (
    Scalar,
    Symbolic,
    Union,
    View,
    describe,
    is_constant,
    lift,
    python_int,
)
from ipgen.ir.nodes import Op
from ipgen.ir.types import Range
from ipgen.limits import MAX_UNROLL


@dataclass(frozen=True, eq=False)
class _Waiting(Symbolic):
    frame: Frame

    def describe(self) -> str:
        return "a generator"


class Mapped(Iteration):
    """Taking one of its items makes a call."""


class Generator(Ref):
    """A call that has not started. The loop that consumes it runs it, and traces its own body at each `yield`."""

    def describe(self) -> str:
        return "a generator"

    def start(self, t: Trace) -> Frame:
        self.check(t)
        waiting, t.state.variables[self.cell("call")] = t.state.variables.get(self.cell("call")), None
        if not isinstance(waiting, _Waiting):
            remedy = "make it afresh for each loop, or take all that you need from it in one `for` loop"
            raise t.error("this generator may have been used already, and kernels cannot resume one", remedy)
        return waiting.frame

    def items(self, t: Trace) -> tuple[Value, ...]:
        return collected(t, self).items(t)

    def unpack(self, t: Trace, count: int) -> tuple[Value, ...]:
        return collected(t, self).unpack(t, count)


def generator(t: Trace, frame: Frame) -> Generator:
    made = heap.allocate(t, Generator(Generator, t.span))
    t.state.variables[made.cell("call")] = _Waiting(frame)
    return made


def read_later(t: Trace) -> frozenset[str]:
    """The variables of this call that generators are yet to read."""
    frames = (value.frame for value in t.state.variables.values() if isinstance(value, _Waiting))
    return frozenset().union(*(frame.variables.free for frame in frames if frame.parent is t.frame))


def run(t: Trace, definition: Callable[..., Any], *arguments: Value) -> Value:
    return t.inline(t, definition, arguments, {})


def source(t: Trace, iterable: Value) -> Value:
    """What a loop over `iterable` really goes through."""
    if not (custom := instances.method(iterable, "__iter__")):
        return iterable
    inner = run(t, custom, iterable)
    if _is_cursor(inner) and instances.attribute(t, inner, "at") == 0 and inner.span.caller == t.span:
        return instances.attribute(t, inner, "items")
    if not (isinstance(inner, Generator) or _is_cursor(inner)):
        raise t.error(f"kernels cannot loop over {describe(inner)} by its `__next__`", "write `__iter__` with `yield`")
    return source(t, inner)


def _is_cursor(value: Value) -> bool:
    return isinstance(value, Instance) and value.cls is definitions.Cursor


def is_rolled(t: Trace, iterable: Value) -> bool:
    """Whether it takes a loop to go through the items."""
    if isinstance(iterable, Generator | lists.StoredList):
        return True
    if isinstance(iterable, Union) and any(isinstance(o.value, lists.StoredList) for o in iterable.options):
        return True
    if not isinstance(iterable, Symbolic | range) or isinstance(iterable, Shape):
        return False
    if isinstance(iterable, View) and not iterable.axes:
        return False
    counted = iterable.trips.constant if isinstance(iterable, Iteration) else sequences.length(t, iterable)
    return not isinstance(counted, int) or counted > MAX_UNROLL


def collected(t: Trace, iterable: Value, cls: type = list) -> List:
    made = lists.make(t, [], cls, changes=True)
    append_all(t, made, iterable)
    return made


def append_all(t: Trace, own: List, iterable: Value) -> None:
    run(t, definitions.feed, iterable, Method(lambda t, own, item: own.append(t, item), own, by_reference=True))


def to_list(cls: type, t: Trace, iterable: Value = (), /) -> Value:
    if cls is bytearray and isinstance(iterable, int | np.integer | Scalar):
        return lists.repeated(t, [0], iterable, cls)
    if cls is bytearray:
        lists.check_bytes(t, iterable)
    if is_rolled(t, iterable := source(t, iterable)):
        return collected(t, iterable, cls)
    return lists.make(t, all_items(t, iterable), cls)


def all_items(t: Trace, iterable: Value) -> tuple[Value, ...]:
    iterable = source(t, iterable)
    if isinstance(iterable, bytes | EnumType):
        return tuple(iterable)
    return sequences.items(t, iterable)


def item_getters(t: Trace, iterable: Value) -> list[Callable[[], Value]]:
    """For each of a constant number of items, a function that takes it as it is by then."""
    if isinstance(iterable, Iteration | List) or (isinstance(iterable, Symbolic) and lazy.is_array(iterable)):
        iteration = sequences.iterate(t, iterable)
        if (count := iteration.trips.constant) is not None and count <= MAX_UNROLL:
            return [partial(iteration.item, t.value(at)) for at in range(count)]
    return [lambda value=value: value for value in all_items(t, iterable)]


def _are_numbers(t: Trace, values: Value) -> bool:
    if not isinstance(values, tuple | list | List):
        return True
    return not any(isinstance(item, tuple | list) or instances.is_object(item) for item in sequences.items(t, values))


def _sum(t: Trace, iterable: Value, /, start: Value = 0) -> Value:
    if is_rolled(t, iterable := source(t, iterable)) or not (_are_numbers(t, iterable) and _are_numbers(t, (start,))):
        return run(t, definitions.total, iterable, start, Method(exact_term, start, by_reference=True))
    return calls.call(t, sum, (lists.plain(t, iterable), start), {})


def stepwise(t: Trace, iterable: Value) -> Value:
    """For a search, which ends early: the iterable to loop over, or None if all its items can be taken at once."""
    if is_rolled(t, iterable):
        return iterable
    # Taking an item of a `map` makes a call, which may have effects.
    return replace(iterable, unroll=None) if isinstance(iterable, Iteration) and iterable.one_shot else None


def _quantifier(function: Callable[..., bool], t: Trace, iterable: Value, /) -> Value:
    steps = stepwise(t, iterable := source(t, iterable))
    if steps is not None or not _are_numbers(t, iterable):
        return run(
            t, definitions.any_of if function is any else definitions.all_of, iterable if steps is None else steps
        )
    return calls.call(t, function, (lists.plain(t, iterable),), {})


def _extreme(
    function: Callable[..., Any], t: Trace, *given: Value, key: Value = None, default: Value = NOTHING
) -> Value:
    if len(given) > 1 and default is not NOTHING:
        raise t.raises("`default` goes with one iterable", "leave it out")
    iterable = source(t, given[0]) if len(given) == 1 else given
    if is_rolled(t, iterable) or default is not NOTHING or key is not None or not _are_numbers(t, iterable):
        if not is_rolled(t, iterable) and (few := sequences.iterate(t, iterable)).trips.type.hi <= lists.SHORT:
            iterable = replace(few, unroll=None)
        return run(t, definitions.extreme, iterable, function is min, key, default)
    return calls.call(t, function, lists.plain(t, (iterable,) if len(given) == 1 else given), {})


def _enumerate(t: Trace, iterable: Value, start: Value = 0) -> Value:
    if isinstance(iterable := source(t, iterable), Generator):
        return run(t, definitions.numbered, iterable, python_int(as_integer(t, start, "a count's start")))
    return calls.call(t, enumerate, (iterable, start), {})


def _zip(t: Trace, *iterables: Value, strict: Value = False) -> Value:
    parts = [source(t, iterable) for iterable in iterables]
    generators = [at for at, part in enumerate(parts) if isinstance(part, Generator)]
    if not generators:
        return calls.call(t, zip, tuple(parts), {})
    if len(generators) > 1:
        raise t.error("`zip` can take one generator only", "write the others to arrays first, or merge them into one")
    driver = parts.pop(position := generators[0])
    if not parts:
        return run(t, definitions.mapped, Method(lambda t, _, item: (item,), None, by_reference=True), driver)
    rest = [sequences.iterate(t, part) for part in parts]
    others = sequences.together(t, rest)
    item = Method(lambda t, _, at: others.item(as_integer(t, at, "a position")), None)
    before = python_int(sequences.together(t, rest[:position]).trips) if position else None
    return run(t, definitions.zipped, driver, position, item, before, python_int(others.trips))


def _map(t: Trace, function: Value, *iterables: Value) -> Value:
    parts = _zip(t, *iterables)
    if isinstance(parts, Generator):
        return run(t, definitions.starmapped, function, parts)

    def item(at: Op) -> Value:
        with t.setting(copies=(*t.copies, at.constant or 0)):
            return t.call(t, function, parts.item(at), {})

    return Mapped(**vars(parts) | {"item": item})


def _iter(t: Trace, iterable: Value, /) -> Value:
    if _is_cursor(iterable) or isinstance(iterable := source(t, iterable), Generator):
        return iterable
    if isinstance(iterable, Iteration) and iterable.one_shot:
        return run(t, definitions.each, iterable)
    return instances.construct(t, definitions.Cursor, (iterable,), {})


def _next(t: Trace, iterator: Value, default: Value = NOTHING, /) -> Value:
    if _is_cursor(iterator):
        return run(t, definitions.Cursor.advance, iterator, default)
    if isinstance(iterator, Generator):
        return run(t, definitions.first, iterator, default)
    if (custom := instances.method(iterator, "__next__")) and default is NOTHING:
        return run(t, custom, iterator)
    raise t.error(f"kernels cannot take the next item of {describe(iterator)}", "use `iter` of an array, or an index")


def _product(t: Trace, *iterables: Value, repeat: Value = 1) -> Value:
    """A nest. Python reads every pool before it starts, so any that the loop could change is copied."""
    pools = [
        pool if isinstance(pool, range) or (isinstance(pool, Iteration) and not pool.one_shot) else _copied(t, pool)
        for pool in iterables
    ]
    return run(t, definitions.nested, (), folding.run(t, tuple(pools).__mul__, repeat))


def _copied(t: Trace, pool: Value) -> Value:
    if not isinstance(pool := source(t, pool), Generator) and is_rolled(t, pool):
        raise t.error("`product` would have to copy all of this first", "give it `range(len(a))`, and index")
    return all_items(t, pool)


def _ndindex(t: Trace, *shape: Value) -> Value:
    if len(shape) == 1 and isinstance(shape[0], tuple | Shape):
        shape = sequences.items(t, shape[0])
    return _product(t, *(calls.call(t, range, (extent,), {}) for extent in shape))


def _arrangements(function: Callable[..., Any], t: Trace, iterable: Value, r: Value = None) -> Value:
    values = all_items(t, iterable)
    made = tuple(itertools.islice(folding.run(t, function, values, r), MAX_UNROLL + 1))
    if len(made) > MAX_UNROLL:
        raise t.error(f"this gives more than {MAX_UNROLL} items", "write the nest of loops")
    return replace(sequences.iterate(t, made), one_shot=True)


def _islice(t: Trace, iterable: Value, first: Value, stop: Value = NOTHING, step: Value = None, /) -> Value:
    start, stop = (0, first) if stop is NOTHING else (first, stop)

    def integer(bound: Value, default: int | None) -> Value:
        return for_each(t, bound, lambda own: default if own is None else python_int(as_integer(t, own, "a bound")))

    return run(t, definitions.sliced, iterable, integer(start, 0), integer(stop, None), integer(step, 1))


def _to_tuple(t: Trace, iterable: Value = (), /) -> Value:
    return _unchanging(t, iterable, tuple)


def _unchanging(t: Trace, iterable: Value, cls: type) -> Value:
    """A tuple or bytes. If the length depends on the data, it is kept as a list is."""
    if is_rolled(t, iterable := source(t, iterable)):
        iterable = collected(t, iterable, cls)
        if isinstance(iterable, lists.StoredList) and not iterable.may_be_constant(t):
            return iterable
    return lists.sequence(t, all_items(t, iterable), cls)


def sliced(t: Trace, sequence: Value, key: slice) -> Value:
    """A slice whose length depends on the data."""
    if key.step is not None:
        raise t.error("a slice with a step needs constant bounds and length", "loop over `range(start, stop, step)`")
    count = lift(t, sequences.length(t, sequence)).op
    start = t.value(0) if key.start is None else as_integer(t, key.start, "a slice's start")
    stop = count if key.stop is None else as_integer(t, key.stop, "a slice's stop")
    first, end = (
        t.select(t.lt(bound, 0), t.maximum(t.add(bound, count), 0), t.minimum(bound, count)) for bound in (start, stop)
    )
    length = t.assume(t.maximum(t.sub(end, first), 0), Range(0, widest(start, stop, count.type.hi)))

    def item(at: Op) -> Value:
        return sequences.subscript(t, sequence, python_int(t.assume_index(t.add(first, at), count)))

    kind = instances.class_of(sequence)
    return collected(t, Iteration(length, item), tuple if issubclass(kind, tuple) else kind)


def _to_bytes(t: Trace, iterable: Value = (), /) -> Value:
    if is_constant(iterable):
        return calls.call(t, bytes, (iterable,), {})
    lists.check_bytes(t, iterable, Scalar | Union)
    return _unchanging(t, iterable, bytes)


FUNCTIONS: dict[Any, Callable[..., Value]] = {
    list: partial(to_list, list),
    bytearray: partial(to_list, bytearray),
    tuple: _to_tuple,
    bytes: _to_bytes,
    sum: _sum,
    any: partial(_quantifier, any),
    all: partial(_quantifier, all),
    min: partial(_extreme, min),
    max: partial(_extreme, max),
    enumerate: _enumerate,
    zip: _zip,
    map: _map,
    iter: _iter,
    next: _next,
    filter: lambda t, function, iterable: run(t, definitions.filtered, function, iterable),
    math.prod: lambda t, iterable, start=1: run(t, definitions.product_of, iterable, start),
    functools.reduce: lambda t, function, iterable, initial=NOTHING: run(
        t, definitions.fold, function, iterable, initial
    ),
    bisect.bisect_left: lambda t, a, x, lo=0, hi=None: run(t, definitions.bisected, a, x, lo, hi, False),
    bisect.bisect_right: lambda t, a, x, lo=0, hi=None: run(t, definitions.bisected, a, x, lo, hi, True),
    np.ndindex: _ndindex,
    itertools.product: _product,
    itertools.islice: _islice,
    itertools.chain: lambda t, *parts: run(t, definitions.chained, parts),
    itertools.chain.from_iterable: lambda t, parts: run(t, definitions.chained, parts),
    itertools.pairwise: lambda t, iterable: run(t, definitions.pairs, iterable),
    itertools.starmap: lambda t, function, iterable: run(t, definitions.starmapped, function, iterable),
    itertools.takewhile: lambda t, predicate, iterable: run(t, definitions.taken_while, predicate, iterable),
    itertools.count: lambda t, start=0, step=1: run(t, definitions.counted, start, step),
    itertools.repeat: lambda t, object, times=None: run(t, definitions.repeated, object, times),
    itertools.cycle: lambda t, iterable: run(t, definitions.cycled, _copied(t, iterable)),
    itertools.accumulate: lambda t, iterable, func=None, initial=None: run(
        t, definitions.accumulated, iterable, func, initial
    ),
    **{
        function: partial(_arrangements, function)
        for function in (itertools.combinations, itertools.permutations, itertools.combinations_with_replacement)
    },
}
