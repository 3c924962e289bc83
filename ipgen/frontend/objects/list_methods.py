"""The methods of lists and bytearrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.unions import merge, numbers_among
from ipgen.frontend.objects import definitions, instances, iterators, lists, sorting
from ipgen.frontend.objects.lists import List
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import options_of
from ipgen.frontend.types.numbers import is_numpy


def extend(t: Trace, own: List, iterable: Value, /) -> None:
    if own.cls in (bytes, bytearray):
        lists.check_bytes(t, iterable)
    if iterable is not own and iterators.is_rolled(t, iterable := iterators.source(t, iterable)):
        iterators.append_all(t, own, iterable)
        return
    if isinstance(iterable, iterators.Mapped):  # whose function may read the items that were just appended
        values = (item() for item in iterators.item_getters(t, iterable))
    else:
        values = iterators.all_items(t, iterable)
    for value in values:
        own.append(t, value)


def pop(t: Trace, own: List, index: Value = -1, /) -> Value:
    at = own.position(t, index)
    if isinstance(index, int) and index == -1:
        return own.pop(t)
    taken, values = own.get(t, index), own.items(t)
    own.replace_all(t, [merge(t, t.lt(k, at), values[k], values[k + 1]) for k in range(len(values) - 1)])
    return taken


def _insert(t: Trace, own: List, index: Value, value: Value, /) -> None:
    values, value, at = own.items(t), own.admitted(t, value), as_integer(t, index, "an index")
    at = t.select(t.lt(at, 0), t.maximum(t.add(at, len(values)), 0), t.minimum(at, len(values)))
    below, above = (*values, value), (value, *values)
    moved = [merge(t, t.lt(k, at), below[k], above[k]) for k in range(len(values) + 1)]
    own.replace_all(t, [merge(t, t.eq(k, at), value, item) for k, item in enumerate(moved)])


def _remove(t: Trace, own: List, value: Value, /) -> None:
    pop(t, own, iterators.run(t, definitions.index_of, own, value))


def _sort(t: Trace, own: List, *, key: Value = None, reverse: Value = False) -> None:
    own.replace_all(t, sorting.ordered(t, own.items(t), key, reverse))


def _search(definition: Callable[..., int], t: Trace, own: Value, value: Value, /) -> Value:
    kinds = {number.type for number in numbers_among(options_of(t, value))}
    if instances.class_of(own) in (bytes, bytearray) and any(map(is_numpy, kinds - {np.uint8})):
        raise t.error("Python searches bytes for a NumPy number's memory, not its value", "convert it with `int(x)`")
    return iterators.run(t, definition, own, value)


CHANGING: dict[str, Callable[..., Value]] = {
    "append": lambda t, own, value: own.append(t, value),
    "extend": extend,
    "pop": pop,
    "insert": _insert,
    "remove": _remove,
    "clear": lambda t, own: own.replace_all(t, ()),
    "reverse": lambda t, own: own.replace_all(t, own.items(t)[::-1]),
    "sort": _sort,
}
READING: dict[str, Callable[..., Value]] = {
    "copy": lambda t, own: iterators.to_list(own.cls if isinstance(own, lists.List) else type(own), t, own),
    "index": partial(_search, definitions.index_of),
    "count": partial(_search, definitions.count_of),
}
