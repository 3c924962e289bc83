"""Python's functions on iterables, in the kernel language. They are inlined, and count as the line that calls them."""

# A variable is left unbound until it has an item, as any other start would give it a second type.
# pyright: reportPossiblyUnboundVariable=false, reportUnboundVariable=false
# ruff: noqa: F821, F841

from __future__ import annotations

from typing import Any

NOTHING: Any = object()  # for an argument that was not given


def feed(items: Any, consume: Any) -> None:
    for item in items:
        consume(item)


def copy_into(row: Any, items: Any) -> None:
    for at in range(len(row)):
        row[at] = items[at if len(items) > 1 else 0]


def total(items: Any, start: Any, check: Any) -> Any:
    for item in items:
        start = start + check(item)
    return start


def product_of(items: Any, start: Any) -> Any:
    for item in items:
        start = start * item
    return start


def any_of(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def all_of(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def contains(items: Any, wanted: Any) -> bool:
    for item in items:  # noqa: SIM110
        if item == wanted:
            return True
    return False


def count_of(items: Any, wanted: Any) -> int:
    count = 0
    for item in items:
        if item == wanted:
            count += 1
    return count


def index_of(items: Any, wanted: Any) -> int:
    for at, item in enumerate(items):
        if item == wanted:
            return at
    raise ValueError


def extreme(items: Any, least: bool, key: Any, default: Any) -> Any:
    found = False
    for item in items:
        rank: Any = None if key is None else key(item)
        if not found:
            best, best_rank, found = item, rank, True
        else:
            new: Any = item if key is None else rank
            old = best if key is None else best_rank
            if new < old if least else new > old:
                best, best_rank = item, rank
    if not found and default is not NOTHING:
        return default
    assert found
    return best


def first(items: Any, default: Any) -> Any:
    for item in items:
        return item
    assert default is not NOTHING
    return default


def fold(function: Any, items: Any, result: Any) -> Any:
    for item in items:
        result = item if result is NOTHING else function(result, item)
    assert result is not NOTHING
    return result


def bisected(items: Any, wanted: Any, low: Any, high: Any, after: bool) -> int:
    count = len(items)
    low, high = int(low), count if high is None or high == -1 else int(high)  # CPython takes -1 for None
    while low < high:
        middle = min((low + high) // 2, count - 1)  # which it is anyway, but now its range shows it
        if not wanted < items[middle] if after else items[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


def each(items: Any) -> Any:
    yield from items


def numbered(items: Any, at: Any) -> Any:
    for item in items:
        yield at, item
        at += 1


def zipped(items: Any, position: int, others: Any, before: Any, count: Any) -> Any:
    """`others(k)` gives the items of the rest. `count` is how many they have, and `before` those left of `items`."""
    at = 0
    if before is None or before > 0:
        for item in items:
            if at >= count:
                return
            rest = others(at)
            yield (*rest[:position], item, *rest[position:])
            at += 1
            if before is not None and at >= before:
                return


def mapped(function: Any, items: Any) -> Any:
    for item in items:
        yield function(item)


def starmapped(function: Any, items: Any) -> Any:
    for item in items:
        yield function(*item)


def filtered(function: Any, items: Any) -> Any:
    for item in items:
        if item if function is None else function(item):
            yield item


def taken_while(function: Any, items: Any) -> Any:
    for item in items:
        if not function(item):
            return
        yield item


def sliced(items: Any, start: Any, stop: Any, step: Any) -> Any:
    at = 0
    if stop is None or stop > 0 or start > 0:
        for item in items:
            if at >= start and (stop is None or at < stop) and (at - start) % step == 0:
                yield item
            at += 1
            if stop is not None and at >= stop and at >= start:
                return


def chained(parts: Any) -> Any:
    for part in parts:
        yield from part


def nested(prefix: Any, pools: Any) -> Any:
    if pools:
        for item in pools[0]:
            yield from nested((*prefix, item), pools[1:])
    else:
        yield prefix


def pairs(items: Any) -> Any:
    started = False
    for item in items:
        if started:
            yield previous, item
        previous, started = item, True


def accumulated(items: Any, function: Any, result: Any) -> Any:
    if result is not None:
        yield result
    for item in items:
        result = item if result is None else result + item if function is None else function(result, item)
        yield result


def counted(at: Any, step: Any) -> Any:
    if isinstance(at, int) and isinstance(step, int) and step == 1:
        at = int(at)  # CPython counts in C then, so True starts as 1
    while True:
        yield at
        at = at + step


def repeated(item: Any, times: Any) -> Any:
    if times is None:
        while True:
            yield item
    for _ in range(times):
        yield item


def cycled(items: Any) -> Any:
    while len(items):
        yield from items


class Cursor:
    """`iter(items)`, where they can be indexed."""

    def __init__(self, items: Any) -> None:
        self.items = items
        self.at = 0

    def __iter__(self) -> Any:
        while self.at < len(self.items):
            self.at += 1
            yield self.items[self.at - 1]

    def advance(self, default: Any) -> Any:
        if default is not NOTHING and self.at >= len(self.items):
            return default
        self.at += 1
        return self.items[self.at - 1]
