"""The methods of lists and bytearrays."""

from __future__ import annotations

from collections.abc import Callable

from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.unions import merge
from ipgen.frontend.objects import definitions, iterators, lists, sorting
from ipgen.frontend.objects.lists import List
from ipgen.frontend.tracing.trace import Trace, Value


def extend(t: Trace, own: List, iterable: Value, /) -> None:
    if iterable is not own and iterators.is_rolled(t, iterable := iterators.source(t, iterable)):
        iterators.append_all(t, own, iterable)
        return
    for value in iterators.all_items(t, iterable):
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
    "index": lambda t, own, value: iterators.run(t, definitions.index_of, own, value),
    "count": lambda t, own, value: iterators.run(t, definitions.count_of, own, value),
}
