"""Lists and bytearrays that change.

A list starts as a plain value, which costs nothing. If the kernel changes it, it is traced again with an object whose
items are separate values. If that is long and written at a run-time index, or if its length depends on the data, it is
traced once more with its items in memory.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

import numpy as np

from ipgen.frontend.arrays import sequences, views
from ipgen.frontend.arrays.sequences import Iteration
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.branches.if_conversion import for_each
from ipgen.frontend.branches.unions import merge, refine
from ipgen.frontend.objects import definitions, members, stored
from ipgen.frontend.objects.stored import Contents
from ipgen.frontend.tracing import folding, heap
from ipgen.frontend.tracing.heap import Ref
from ipgen.frontend.tracing.tables import check_size
from ipgen.frontend.tracing.trace import Retrace, Trace, Value
from ipgen.frontend.tracing.values import (
    Bytes,
    Conflict,
    Member,
    Union,
    describe,
    is_constant,
    lift,
    options_of,
    python_int,
    rebuilt,
)
from ipgen.ir.nodes import Op
from ipgen.ir.types import Range
from ipgen.limits import MAX_UNROLL

SHORT = 16  # items that stay in registers whatever indexes them
_BYTE = Range(0, 255)


def as_byte(t: Trace, value: Value) -> Value:
    byte = as_integer(t, value, "a byte")
    if not byte.type.meet(_BYTE):
        raise t.raises("this is never in the range of a byte", "mask it: `x & 0xFF`")
    t.require(t.and_(t.not_(t.lt(byte, 0)), t.lt(byte, 256)), "a byte is out of range")
    return python_int(t.assume(byte, _BYTE))


def as_bytes(t: Trace, values: Sequence[Value]) -> Value:
    parts = Bytes(as_byte(t, value) for value in values)
    return bytes(parts) if is_constant(tuple(parts)) else parts


def check_bytes(t: Trace, iterable: Value, unfit: Any = ()) -> None:
    """Python takes an array's memory, not its elements."""
    dtypes = (getattr(option.value, "dtype", np.uint8) for option in options_of(t, iterable))
    if isinstance(iterable, unfit) or any(dtype != np.uint8 for dtype in dtypes):
        raise t.error(f"kernels cannot make bytes of {describe(iterable)}", "give a list of bytes, or an array of u8")


def consumable(t: Trace, value: Value) -> Value:
    """`value`, with each iterator in it as a generator, which knows if it has been used."""

    def one(leaf: Value) -> Value:
        return t.inline(t, definitions.each, (leaf,), {}) if isinstance(leaf, Iteration) and leaf.one_shot else leaf

    return heap.map_leaves(value, one)


@dataclass(eq=False)
class List(Ref):
    SIZED_BY = "items"  # the cell that shows its length

    site: Hashable = None  # the expression that makes it
    limit: int | None = None  # the `maxlen` of a deque

    def truth(self, t: Trace) -> Op:
        return t.lt(0, lift(t, self.length(t)).op)

    def _held(self, t: Trace, name: str) -> Value:
        self.check(t)
        if not self.is_in(t.state.variables):
            raise t.raises(f"`{self.label}` has no value here", "assign it first")
        return t.state.variables[self.cell(name)]

    def conform(self, t: Trace, other: Ref) -> None:
        if not isinstance(other, List) or (self.cls, self.limit) != (other.cls, other.limit):
            return
        known = t.discoveries.stored
        mine, theirs = known.get(self.site), known.get(other.site)
        if mine is not theirs:
            sites = [self.site, other.site, *(site for site, contents in known.items() if contents is theirs)]
            known |= dict.fromkeys(sites, mine or theirs)
            raise Retrace

    def admitted(self, t: Trace, value: Value) -> Value:
        return as_byte(t, value) if self.cls in (bytes, bytearray) else consumable(t, value)

    def position(self, t: Trace, key: Value) -> Op:
        count = lift(t, self.length(t)).op
        return views.position(t, as_integer(t, key, "an index"), count, f"`{self.label}`")

    def iterate(self, t: Trace) -> Iteration:
        count = self.length(t)
        t.walked.append((self, self._held(t, self.SIZED_BY)))
        walked = t.walked[-1:]

        def item(at: Op) -> Value:
            check_lengths(t, walked, len(t.exits))
            return self.get(t, python_int(at))

        return Iteration(lift(t, count).op, item)

    def replace_all(self, t: Trace, values: Sequence[Value]) -> None:
        raise NotImplementedError

    def append(self, t: Trace, value: Value) -> None:
        raise NotImplementedError

    def pop(self, t: Trace) -> Value:
        raise NotImplementedError

    def put_slice(self, t: Trace, key: slice, value: Value) -> None:
        if not is_constant(key):
            raise t.error("a slice of a list that is assigned needs constant bounds", "assign the items in a loop")
        if self.cls is bytearray:
            check_bytes(t, value)
        values = list(self.items(t))
        folding.run(t, values.__setitem__, key, [self.admitted(t, item) for item in sequences.items(t, value)])
        self.replace_all(t, values)


class HeldList(List):
    """Its one cell has a tuple of the items."""

    def form(self, t: Trace) -> Hashable:
        held = t.state.variables.get(self.cell("items"))
        return self.cls, self.limit, len(held) if isinstance(held, tuple) else None

    def items(self, t: Trace) -> tuple[Value, ...]:
        if not isinstance(held := self._held(t, "items"), tuple):
            self.move_to_memory(t)
        for item in held:
            if isinstance(item, Conflict):
                raise t.error(f"an item of `{self.label}` is {item.reason} (see {item.origin})", item.remedy)
        return held

    def outgrows(self, t: Trace, before: Mapping[str, Value], loop: Hashable, trips: int | None) -> None:
        old, new = before[self.cell("items")], t.state.variables[self.cell("items")]
        if not isinstance(old, tuple) or not isinstance(new, tuple) or len(old) == len(new):
            return
        self._vary(t, loop, trips, (*old, *new), len(old) + (trips or 0) * (len(new) - len(old)))

    def keeps_growing(self, t: Trace, loop: Hashable, trips: int | None) -> None:
        self._vary(t, loop, trips, self.items(t), trips or 0)

    def _vary(self, t: Trace, loop: Hashable, trips: int | None, values: Sequence[Value], longest: int) -> NoReturn:
        """A loop changes the length. Unroll it, or else keep the list in memory."""
        if trips is not None and (longest <= SHORT or not stored.can_hold(t, values)):
            t.discoveries.unrolled.add(loop)
            raise Retrace
        contents = t.discoveries.stored.setdefault(self.site, Contents(self.span))
        contents.loops.update([] if trips is None else [loop])
        raise Retrace

    def move_to_memory(self, t: Trace) -> NoReturn:
        t.discoveries.stored.setdefault(self.site, Contents(self.span))
        raise Retrace

    def length(self, t: Trace) -> Value:
        return len(self.items(t))

    def iterate(self, t: Trace) -> Iteration:
        values = self.items(t)
        short = len(values) <= SHORT or not stored.can_hold(t, values)
        return replace(super().iterate(t), unroll=None if short else 1)

    def get(self, t: Trace, key: Value) -> Value:
        values = self.items(t)
        if isinstance(key, slice):
            return make(t, sequences.subscript(t, values, key), self.cls)
        if not is_constant(key) and not is_constant(values):
            self._check_short(t, values)
        return refine(t, sequences.subscript(t, values, key, self.label))

    def _check_short(self, t: Trace, values: Sequence[Value]) -> None:
        if len(values) > SHORT and stored.can_hold(t, values):
            self.move_to_memory(t)

    def put(self, t: Trace, key: Value, value: Value) -> None:
        if isinstance(key, slice):
            return self.put_slice(t, key, value)
        at, value, values = self.position(t, key), self.admitted(t, value), list(self.items(t))
        if at.constant is None:
            self._check_short(t, [*values[1:], value])
        for position in range(max(at.type.lo, 0), min(at.type.hi + 1, len(values))):
            values[position] = merge(t, t.eq(at, position), value, values[position])
        self.replace_all(t, values)

    def replace_all(self, t: Trace, values: Sequence[Value]) -> None:
        self.check(t)
        t.state.variables[self.cell("items")] = tuple(values)

    def append(self, t: Trace, value: Value) -> None:
        self.replace_all(t, (*self.items(t), self.admitted(t, value)))

    def pop(self, t: Trace) -> Value:
        *rest, last = self.items(t)
        self.replace_all(t, rest)
        return last


class StoredList(List):
    """Its cells have the length, and a View of the memory."""

    SIZED_BY = "length"

    def form(self, t: Trace) -> Hashable:
        return self.cls, self.limit, self.contents(t)

    def outgrows(self, t: Trace, before: Mapping[str, Value], loop: Hashable, trips: int | None) -> None:
        if trips is not None and before[self.cell("length")] is not t.state.variables[self.cell("length")]:
            self.contents(t).loops.add(loop)

    def contents(self, t: Trace) -> Contents:
        return t.discoveries.stored[self.site]

    def length(self, t: Trace) -> Value:
        return refine(t, self._held(t, "length"))

    def items(self, t: Trace) -> tuple[Value, ...]:
        if not isinstance(count := self.length(t), int):
            if self.limit is not None:
                remedy = f"fill it first, or test `if len({self.label}) == {self.limit}:`"
                raise t.error(f"this needs a constant length, and `{self.label}` may not be full", remedy)
            if self.may_be_constant(t):
                t.discoveries.unrolled |= self.contents(t).loops
                del t.discoveries.stored[self.site]  # it may need no memory then
                raise Retrace
            remedy = (
                "assert its length, or loop over it; if it may be one of several lists, change a copy: `x = list(x)`"
            )
            raise t.error(f"this needs a constant length, and `{self.label}` has none", remedy)
        if count > MAX_UNROLL:
            raise t.error(f"this needs a list of at most {MAX_UNROLL} items", "loop over it with `for`")
        return tuple(self._read(t, t.value(at)) for at in range(count))

    def idle_fields(self, t: Trace) -> tuple[str, ...]:
        return ("words",) if isinstance(length := self._held(t, "length"), int) and length == 0 else ()

    def may_be_constant(self, t: Trace) -> bool:
        """Whether its length is constant, or could be once some loops are unrolled."""
        return isinstance(self.length(t), int) or not self.contents(t).loops <= t.discoveries.unrolled

    def unpack(self, t: Trace, count: int) -> tuple[Value, ...]:
        return self.items(t) if self.may_be_constant(t) else tuple(self.get(t, at) for at in range(count))

    def address(self, t: Trace, at: Op) -> Op:
        return at

    def _read(self, t: Trace, at: Op) -> Value:
        words, at = self._held(t, "words"), self.address(t, at)
        return for_each(t, words, lambda own: stored.read(t, self.contents(t), own, at))

    def _write(self, t: Trace, at: Op, value: Value) -> None:
        words, at, value = self._held(t, "words"), self.address(t, at), self.admitted(t, value)
        for_each(t, words, lambda own: stored.write(t, self.contents(t), own, at, value))

    def _resize(self, t: Trace, length: Op) -> None:
        self.check(t)
        stored.reserve(t, self.contents(t), length)
        t.state.variables[self.cell("length")] = python_int(length)

    def _shorten(self, t: Trace) -> None:
        t.state.variables[self.cell("length")] = python_int(t.maximum(t.sub(lift(t, self.length(t)).op, 1), 0))

    def get(self, t: Trace, key: Value) -> Value:
        if not isinstance(key, slice):
            return self._read(t, self.position(t, key))
        if not (is_constant(key) and isinstance(count := self.length(t), int)):
            return make(t, sequences.subscript(t, self.items(t), key), self.cls)
        positions = folding.run(t, range(count).__getitem__, key)
        return make(t, [self._read(t, t.value(at)) for at in positions], self.cls)

    def put(self, t: Trace, key: Value, value: Value) -> None:
        if isinstance(key, slice):
            return self.put_slice(t, key, value)
        self._write(t, self.position(t, key), value)

    def replace_all(self, t: Trace, values: Sequence[Value]) -> None:
        for at, value in enumerate(values):
            self._write(t, t.value(at), value)
        self._resize(t, t.value(len(values)))

    def append(self, t: Trace, value: Value) -> None:
        count = lift(t, self.length(t)).op
        self._write(t, count, value)
        self._resize(t, t.add(count, 1))

    def pop(self, t: Trace) -> Value:
        last = self.get(t, -1)
        self._shorten(t)
        return last


S = TypeVar("S", bound=StoredList)


def make(t: Trace, values: Sequence[Value], cls: type = list, changes: bool = False) -> Value:
    """A new list, in the cheapest form that serves what the kernel is known to do with it."""
    if cls is bytearray:
        values = [as_byte(t, value) for value in values]
    site = t.span, t.target
    if site in t.discoveries.stored:
        return in_memory(t, StoredList(cls, t.span, site=site), values)
    if cls is list and not changes and site not in t.discoveries.lists:
        made = list(values)
        t.lists[id(made)] = made, site
        return made
    ref = heap.allocate(t, HeldList(cls, t.span, site=site))
    t.state.variables[ref.cell("items")] = consumable(t, tuple(values))
    return ref


def with_starred(t: Trace, items: Sequence[Value], star: int | None, places: int) -> list[Value]:
    """The items for that many targets or patterns. The one at `star` gets a list of those that the others leave."""
    parts = list(items)
    if star is not None and len(parts) >= places - 1:
        rest = slice(star, len(parts) - places + star + 1)
        parts[rest] = [make(t, parts[rest])]
    return parts


def in_memory(t: Trace, like: S, values: Sequence[Value]) -> S:
    ref = heap.allocate(t, like)
    with t.setting(copies=(*t.copies, ref.number)):
        words = stored.allocate(t, ref.contents(t), values, ref.label)
    t.state.variables.update({ref.cell("words"): words, ref.cell("length"): len(values)})
    return ref


def sequence(t: Trace, values: Sequence[Value], cls: type) -> Value:
    if issubclass(cls, tuple):
        return tuple(values)
    return as_bytes(t, values) if cls is bytes else make(t, values, cls)


def repeated(t: Trace, values: Sequence[Value], times: Value, cls: type) -> Value:
    """`values * times`."""
    count = t.maximum(t.known(as_integer(t, times, "a count")), 0)
    if count.constant is not None:
        check_size(t, [len(values), count.constant], np.dtype(np.int64))
        return sequence(t, tuple(values) * count.constant, cls)
    if len(values) != 1 or cls not in (list, bytearray) or count.type.hi > stored.MAX_LENGTH:
        remedy = "repeat a list of one number, after an assertion that bounds the count: `assert n <= 256`"
        raise t.error("the length of this depends on the data", remedy)
    return shortened(t, tuple(values) * max(count.type.hi, 2), count, cls)


def shortened(t: Trace, values: Sequence[Value], count: Op, cls: type) -> Value:
    """A list of the first `count` of `values`."""
    t.discoveries.stored.setdefault((t.span, t.target), Contents(t.span))
    made = make(t, values, cls)
    t.state.variables[made.cell("length")] = python_int(count)
    return made


def check_lengths(t: Trace, walked: Sequence[tuple[List, Value]], since: int) -> None:
    """Refuse a loop that goes on over a list whose length it has changed."""
    continuing = [exit.state for exit in t.exits[since:] if exit.kind is ast.Continue] if walked else []
    for state in (t.state, *continuing):
        for own, length in () if state.dead else walked:
            now = state.variables[own.cell(own.SIZED_BY)]
            same = now is length or (isinstance(now, tuple) and isinstance(length, tuple) and len(now) == len(length))
            if not same:
                remedy = "write a `while` loop with an index, or loop over a copy"
                raise t.error(f"this loop changes the length of `{own.label}`, which it goes through", remedy)


def changeable(t: Trace, value: Value) -> List:
    """The list that is about to be changed."""
    if isinstance(value, List) and value.cls in (tuple, bytes):
        raise t.raises(f"{describe(value)} cannot be changed", "make it a list")
    if isinstance(value, List):
        return value
    if isinstance(value, list):
        heap.note_change(t, value)
    raise t.error(
        f"{describe(value)} from outside the kernel is frozen at build time",
        "work on a copy, `x = list(TABLE)`, or make it an `ipgen.State` to keep it between launches",
    )


def plain(t: Trace, value: Value) -> Value:
    """`value` for code that only reads it: lists as they are now, and IntEnums as integers."""
    if isinstance(value, List):
        values = [plain(t, item) for item in value.items(t)]
        return (
            as_bytes(t, values) if value.cls in (bytes, bytearray) else tuple(values) if value.cls is tuple else values
        )
    if isinstance(value, Union) and any(isinstance(option.value, List | tuple) for option in value.options):
        return for_each(t, value, lambda own: plain(t, own))
    if isinstance(value, tuple | list) and not is_constant(value):
        return rebuilt(value, [plain(t, part) for part in value])
    return members.as_numbers(t, value) if isinstance(value, Member | Union) else value


def shown(t: Trace, value: Value, inner: bool = False) -> Value:
    """The same, for printing. Inside a list or a tuple, an IntEnum shows more than its number."""
    if isinstance(value, List) and value.cls is list:
        return [shown(t, item, True) for item in value.items(t)]
    if isinstance(value, tuple | list) and not is_constant(value):
        return rebuilt(value, [shown(t, part, True) for part in value])
    if isinstance(value, Member) and not inner and value.cls.__str__ is int.__repr__:
        return python_int(value.op)
    return value
