"""Long lists of numbers, which are kept in on-chip memory as an array would be.

A list has no dtype, so the words must hold whatever is stored. Each trace assumes some types and ranges, and the kernel
is traced again until its stores stay within them.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_

import numpy as np

from ipgen.errors import CompileError, Span
from ipgen.frontend.arrays import bulk, elements, views
from ipgen.frontend.branches.unions import common_type, make_union, refine
from ipgen.frontend.tracing.trace import Retrace, Trace, Value
from ipgen.frontend.tracing.values import Member, Option, Scalar, View, options_of
from ipgen.frontend.types.numbers import is_fixed, is_float, range_of
from ipgen.ir.nodes import MAX_ITERATIONS, Kind, Loop, Op, walk
from ipgen.ir.types import Range

MAX_LENGTH = 1 << 20
_WORD = 64
_THRESHOLDS = (0, 64, 256)  # the bits that a range is given each time that it proves too narrow
_NARROWINGS = 2


@dataclass(eq=False)
class Contents:
    """What the lists that one expression makes are taken to hold."""

    span: Span
    ranges: dict[type, Range] = field(default_factory=dict)  # for each type of number or of enum
    capacity: int = 1
    widenings: int = 0
    narrowings: int = 0
    growths: int = 0  # of the capacity
    loops: set[Hashable] = field(default_factory=set)  # of constant length, that change the list's length

    @property
    def payload(self) -> Range:
        """Floats that are one constant, such as the 0.0 that a list starts with, need only their tag."""
        varying = [values for kind, values in self.ranges.items() if not is_float(kind) or values.lo < values.hi]
        return reduce(or_, varying, Range(0, 0))

    @property
    def tag_bits(self) -> int:
        return max(len(self.ranges) - 1, 0).bit_length()

    @property
    def dtype(self) -> np.dtype:
        bits = self.payload.width + self.tag_bits
        if bits <= _WORD:
            return np.min_scalar_type((1 << bits) - 1)
        return np.dtype([(f"w{at}", np.uint64) for at in range(math.ceil(bits / _WORD))])


@dataclass(frozen=True)
class Use:
    """A number that was read from a list, or written to it. With no `kind`, it is a length."""

    contents: Contents
    kind: type | None
    op: Op
    span: Span
    times: int = 0  # that a write can happen


def can_hold(t: Trace, values: Sequence[Value]) -> bool:
    return all(isinstance(option.value, Scalar | Member) for value in values for option in options_of(t, value))


def allocate(t: Trace, contents: Contents, values: Sequence[Value], label: str) -> View:
    if (not contents.ranges and _admit(t, contents, values)) or len(values) > contents.capacity:
        contents.capacity = max(contents.capacity, len(values))
        raise Retrace  # lists that were made earlier in this trace must have the same words, and as many
    words = bulk.allocate(t, [contents.capacity], contents.dtype, label)
    if len(values) > 1 and all(value is values[0] for value in values):
        word = _encode(t, contents, values[0])
        for part, bits in _parts(t, words, word):
            bulk.assign(t, part, Scalar(part.dtype.type, bits))
    else:
        for at, value in enumerate(values):
            write(t, contents, words, t.value(at), value)
    return words


def _kind(own: Scalar | Member) -> type:
    return own.type if isinstance(own, Scalar) else own.cls


def _unbounded(kind: type) -> bool:
    return (issubclass(kind, int) and kind is not bool) or is_fixed(kind) or hasattr(kind, "__members__")


def _admit(t: Trace, contents: Contents, values: Sequence[Value]) -> bool:
    """Make room for the types among `values`, and say whether any was new."""
    before = dict(contents.ranges)
    for own in (option.value for value in values for option in options_of(t, value)):
        if not isinstance(own, Scalar | Member):
            remedy = "keep each part in a list of its own, or use an array with rows: `np.zeros((n, m), i32)`"
            raise t.error("a long list, or one whose length depends on the data, can hold only numbers", remedy)
        kind = _kind(own)
        if _unbounded(kind):
            first_guess = Range(0, 1) if own.op.constant is None else Range(0, 1) | own.op.type
            contents.ranges.setdefault(kind, first_guess)
        elif is_float(kind) and own.op.constant is not None and contents.ranges.get(kind, own.op.type) == own.op.type:
            contents.ranges[kind] = own.op.type  # so far, this one constant is its only value
        else:
            contents.ranges[kind] = range_of(kind)
    return contents.ranges != before


def _encode(t: Trace, contents: Contents, value: Value) -> Op:
    if _admit(t, contents, [value]):
        raise Retrace
    times = math.prod(MAX_ITERATIONS if loop.trips is None else max(loop.trips.type.hi, 0) for loop in t.nest)
    kinds, width = list(contents.ranges), contents.payload.width
    tag = payload = None
    for option in options_of(t, value):
        kind, op = _kind(option.value), option.value.op
        t.list_uses.append(Use(contents, kind, op, t.span, max(times, 1)))
        tag = t.value(kinds.index(kind)) if tag is None else t.select(option.when, kinds.index(kind), tag)
        payload = op if payload is None else t.select(option.when, op, payload)
    assert tag and payload
    if (whole := getattr(value, "whole", None)) and all(map(_is_integer, kinds)):
        payload = whole.op
    return t.or_(t.shl(tag, width), t.wrap(payload, width))


def _is_integer(kind: type) -> bool:
    return kind in (int, bool, np.bool_) or issubclass(kind, np.integer)


def _parts(t: Trace, words: View, word: Op) -> list[tuple[View, Op]]:
    if not words.dtype.names:
        return [(words, word)]
    return [
        (views.field(t, words, name), t.field(word, at * _WORD, _WORD)) for at, name in enumerate(words.dtype.names)
    ]


def write(t: Trace, contents: Contents, words: View, at: Op, value: Value) -> None:
    for part, bits in _parts(t, replace(words, subscripts=(at,), axes=()), _encode(t, contents, value)):
        elements.write(t, part, bits)


def read(t: Trace, contents: Contents, words: View, at: Op) -> Value:
    element = replace(words, subscripts=(at,), axes=())
    parts = [views.field(t, element, name) for name in words.dtype.names or ()] or [element]
    word = t.tree(Kind.OR, [t.shl(elements.read(t, part).op, at * _WORD) for at, part in enumerate(parts)])
    ranges, hull = contents.ranges or {int: Range(0, 1)}, contents.payload | Range(0, 1)
    payload = t.wrap(word, hull.width, hull.signed)
    tag = t.field(word, hull.width, contents.tag_bits) if contents.tag_bits else t.value(0)
    options = []
    for code, (kind, values) in enumerate(ranges.items()):
        op = t.assume(payload, values)
        t.list_uses.append(Use(contents, kind, op, t.span))
        options.append(Option(t.eq(tag, code), Member(kind, op) if hasattr(kind, "__members__") else Scalar(kind, op)))
    common = common_type(options) if len(options) > 1 and all(map(_is_integer, ranges)) else None
    whole = common and Scalar(common, t.assume(payload, hull))
    if whole:
        t.list_uses.append(Use(contents, int, whole.op, t.span))
    return refine(t, make_union(t, options, whole, None))


def reserve(t: Trace, contents: Contents, length: Op) -> None:
    t.list_uses.append(Use(contents, None, length, t.span))


def settle_lists(t: Trace) -> None:
    """Start again if a list was given more than the trace assumed, or far less."""
    by_list: dict[Contents, list[Use]] = {}
    for use in t.list_uses:
        by_list.setdefault(use.contents, []).append(use)
    if not by_list:
        return
    carries = {}
    for loop in walk(t.block):
        for carry in loop.carries if isinstance(loop, Loop) else ():
            carries[carry.current] = carries[carry.final] = carry.init, carry.next
    changed = False
    needs: list[tuple[Contents, type, Range]] = []
    for contents, uses in by_list.items():
        changed |= _grow(contents, [use for use in uses if use.kind is None])
        for kind in filter(_unbounded, contents.ranges):
            if writes := [use for use in uses if use.kind is kind and use.times]:
                reads = {use.op for use in uses if use.kind is kind and not use.times}
                others = [values for own, values in contents.ranges.items() if own is not kind and not is_float(own)]
                needed = _needed(contents.ranges[kind], reduce(or_, others, Range(0, 1)), writes, reads, carries)
                needs.append((contents, kind, needed))
                changed |= _widen(contents, kind, needed, writes)
    for contents, kind, needed in [] if changed else needs:
        if needed.width < contents.ranges[kind].width and contents.narrowings < _NARROWINGS:
            contents.narrowings += 1
            contents.widenings = 1
            contents.ranges[kind] = needed
            changed = True
    if changed:
        raise Retrace


def _grow(contents: Contents, lengths: Sequence[Use]) -> bool:
    longest = max(lengths, key=lambda use: use.op.type.hi, default=None)
    if longest is None or longest.op.type.hi <= contents.capacity:
        return False
    contents.capacity = longest.op.type.hi
    contents.growths += 1
    if contents.capacity > MAX_LENGTH or contents.growths > MAX_LENGTH.bit_length():
        remedy = "assert a bound on its length just before this, or on the loop's; or write to an array argument"
        raise CompileError(f"nothing keeps this list within {MAX_LENGTH:,} items", longest.span, remedy)
    return True


def _widen(contents: Contents, kind: type, needed: Range, writes: Sequence[Use]) -> bool:
    old = contents.ranges[kind]
    if needed.within(old):
        return False
    # Lists that feed each other settle one after the other, so each threshold gets two tries.
    step = (contents.widenings + 1) // 2
    contents.widenings += 1
    if step >= len(_THRESHOLDS):
        culprit = max(writes, key=lambda use: use.op.type.hi - use.op.type.lo)
        remedy = "bound them with a mask, `%` or `min`, or cast them to a NumPy type such as `i64`, which wraps"
        raise CompileError("the Python integers in this list can grow without bound", culprit.span, remedy)
    limit = (1 << _THRESHOLDS[step]) - 1
    contents.ranges[kind] = old | needed | Range(-limit * (needed.lo < old.lo), limit * (needed.hi > old.hi))
    return True


def _needed(
    assumed: Range, start: Range, writes: Sequence[Use], reads: set[Op], carries: dict[Op, tuple[Op, Op]]
) -> Range:
    """A range for the items, given that they were read in `assumed`. Those of other types are within `start`.

    A write that only adds to some item moves the extremes by its step, at most as often as it runs.
    """
    down = up = 0
    for write in writes:
        fresh, step = _Origins(reads, carries).of(write.op)
        start |= fresh or start
        if step:
            down += min(step.lo, 0) * write.times
            up += max(step.hi, 0) * write.times
    summed = Range(start.lo + down, start.hi + up)
    written = reduce(or_, (write.op.type for write in writes), Range(0, 1))
    lo = max(summed.lo, written.lo) if written.lo >= assumed.lo else summed.lo
    return Range(lo, min(summed.hi, written.hi) if written.hi <= assumed.hi else summed.hi)


class _Origins:
    """Takes a value as either within one range, or an item of the list plus a step within another."""

    def __init__(self, reads: set[Op], carries: dict[Op, tuple[Op, Op]]) -> None:
        self.reads, self.carries = reads, carries
        self.known: dict[Op, tuple[Range | None, Range | None]] = {}

    def of(self, op: Op) -> tuple[Range | None, Range | None]:
        if op not in self.known:
            self.known[op] = op.type, None  # which ends a cycle
            self.known[op] = self._find(op)
        return self.known[op]

    def _find(self, op: Op) -> tuple[Range | None, Range | None]:
        if op in self.reads:
            return None, Range(0, 0)
        if op.kind in (Kind.ADD, Kind.SUB):
            a, b = op.operands
            terms = [(a, b.type), (b, a.type)] if op.kind is Kind.ADD else [(a, Range(-b.type.hi, -b.type.lo))]
            for term, other in sorted(terms, key=lambda pair: pair[1].hi - pair[1].lo):
                fresh, step = self.of(term)
                if step:
                    return fresh and _plus(fresh, other), _plus(step, other)
        ways = self.carries.get(op, ())
        if op.kind in (Kind.ASSUME, Kind.MIN, Kind.MAX, Kind.SELECT):
            ways = op.operands[op.kind is Kind.SELECT :]
        found = [self.of(way) for way in ways]
        if not any(step for _, step in found):
            return op.type, None
        fresh = [values for values, _ in found if values]
        return reduce(or_, fresh) if fresh else None, reduce(or_, (step for _, step in found if step))


def _plus(a: Range, b: Range) -> Range:
    return Range(a.lo + b.lo, a.hi + b.hi)
