"""`collections.deque`. A short one of constant length is a shift register, and any other a ring buffer."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.if_conversion import branch
from ipgen.frontend.branches.unions import refine
from ipgen.frontend.objects import list_methods, lists
from ipgen.frontend.objects.lists import HeldList, StoredList
from ipgen.frontend.tracing import heap
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import lift, python_int
from ipgen.ir.nodes import Op
from ipgen.ir.types import Range


class HeldDeque(HeldList):
    def append(self, t: Trace, value: Value) -> None:
        self.replace_all(t, tuple(deque((*self.items(t), value), self.limit)))

    def append_left(self, t: Trace, value: Value) -> None:
        self.replace_all(t, (value, *self.items(t))[: self.limit])

    def pop_left(self, t: Trace) -> Value:
        first = self.get(t, 0)
        self.replace_all(t, self.items(t)[1:])
        return first


class Ring(StoredList):
    """One more cell has the address of the first item."""

    def address(self, t: Trace, at: Op) -> Op:
        size = self.contents(t).capacity
        total = t.add(lift(t, refine(t, self._held(t, "head"))).op, at)
        if size.bit_count() == 1:
            return t.and_(total, size - 1)
        return t.assume(t.select(t.lt(total, size), total, t.sub(total, size)), Range(0, size - 1))

    def _turn(self, t: Trace, places: int) -> None:
        t.state.variables[self.cell("head")] = python_int(self.address(t, t.value(places % self.contents(t).capacity)))

    def _make_room(self, t: Trace, drop: Callable[[], object]) -> Op:
        """The length once an item has been added."""
        longer = t.add(lift(t, self.length(t)).op, 1)
        if self.limit is None:
            return longer
        branch(t, t.lt(self.limit, longer), drop, lambda: None)
        return t.minimum(longer, self.limit)

    def append(self, t: Trace, value: Value) -> None:
        length = self._make_room(t, lambda: self._turn(t, 1))
        self._write(t, t.sub(length, 1), value)
        self._resize(t, length)

    def append_left(self, t: Trace, value: Value) -> None:
        self._resize(t, self._make_room(t, lambda: None))
        self._turn(t, -1)
        self._write(t, t.value(0), value)

    def pop_left(self, t: Trace) -> Value:
        first = self.get(t, 0)
        self._turn(t, 1)
        self._shorten(t)
        return first


def make(t: Trace, iterable: Value = (), maxlen: Value = None) -> Value:
    limit = None if maxlen is None else as_integer(t, maxlen, "`maxlen`").constant
    if maxlen is not None and (limit is None or limit < 1):
        raise t.error("`maxlen` must be a positive constant", "leave it out, and call `popleft` when it is full")
    site = t.span, t.target
    if site in t.discoveries.stored:
        made = lists.in_memory(t, Ring(deque, t.span, site=site, limit=limit), ())
        t.state.variables[made.cell("head")] = 0
    else:
        made = heap.allocate(t, HeldDeque(deque, t.span, site=site, limit=limit))
        made.replace_all(t, ())
    list_methods.extend(t, made, iterable)
    return made


def _rotate(t: Trace, own: HeldDeque | Ring, n: Value = 1, /) -> None:
    if (places := as_integer(t, n, "a count").constant) is None:
        raise t.error("a deque rotates by a constant only", "loop, and rotate it by 1")
    values = deque(own.items(t))
    values.rotate(places)
    own.replace_all(t, tuple(values))


METHODS: dict[str, Callable[..., Value]] = {
    **{name: list_methods.CHANGING[name] for name in ("append", "extend", "pop", "clear", "reverse", "remove")},
    **{name: list_methods.READING[name] for name in ("index", "count")},
    "appendleft": lambda t, own, value: own.append_left(t, value),
    "popleft": lambda t, own: own.pop_left(t),
    "rotate": _rotate,
    "copy": lambda t, own: make(t, own, own.limit),
}
