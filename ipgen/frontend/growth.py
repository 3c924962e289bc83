"""How fast the Python integers that a loop carries can grow.

Intervals alone cannot tell a count, which is safe in 64 bits, from a doubling, which is not. So each carried integer's
next value is bounded as `gain * (the largest of the integers that it depends on in a cycle) + step`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range
from ipgen.limits import MAX_INTEGER_BITS

_ZERO = Range(0, 0)
_SHORT_LOOP = 1 << 16  # a sum of no more terms is given all the bits that it can need
_COUNT = Range(-(1 << 63), (1 << 63) - 1)
_UNSIGNED_COUNT = Range.of_bits(64)
_FOLLOWED = frozenset(
    {Kind.ADD, Kind.SUB, Kind.MUL, Kind.FLOORDIV, Kind.AND, Kind.OR, Kind.XOR, Kind.SHL, Kind.MIN, Kind.MAX}
)


@dataclass(frozen=True)
class Growth:
    """A value lies within `gain` times the hull of zero, the cycle's variables and `sources`, plus `step`."""

    gain: float = 1
    step: Range = _ZERO
    sources: frozenset[Op] = frozenset()  # values from outside the cycle that a variable may be set to
    terms: frozenset[Op] = frozenset()  # the values that `gain` and `step` come from
    mirrored: bool = False  # whether the sign can change
    loose: bool = False  # whether the bound is likely to be far too wide
    compounds: bool = False  # whether an inner sum, held to 64 bits, has terms that grow with it
    trips: int = 1  # the most iterations that went into `step`

    def __or__(self, other: Growth) -> Growth:
        return Growth(
            max(self.gain, other.gain),
            self.step | other.step,
            self.sources | other.sources,
            self.terms | other.terms,
            self.mirrored or other.mirrored,
            self.loose or other.loose,
            self.compounds or other.compounds,
            max(self.trips, other.trips),
        )

    def plus(self, step: Range) -> Growth:
        return replace(self, step=Range(self.step.lo + step.lo, self.step.hi + step.hi))

    def times(self, factor: Range) -> Growth:
        ends = [x * y for x in (self.step.lo, self.step.hi) for y in (factor.lo, factor.hi)]
        largest = max(-factor.lo, factor.hi)
        gain = self.gain * largest if max(largest, self.gain) < 2**500 else math.inf
        return replace(self, gain=gain, step=Range(min(ends), max(ends)), mirrored=self.mirrored or factor.signed)

    def repeated(self, trips: int) -> Growth:
        """The growth of up to `trips` iterations."""
        step = self.step | _ZERO
        if self.mirrored:
            step |= Range(-step.hi, -step.lo)
        gain = max(self.gain, 1)
        if gain == math.inf or trips * math.log2(gain) > 1000:
            return replace(self, gain=math.inf)
        total = math.ceil(gain) ** trips if gain == int(gain) else math.ceil(gain**trips) + 1
        count = trips if gain == 1 else (total - 1) // (int(gain) - 1) if gain == int(gain) else trips * total
        return replace(self, gain=total, step=Range(step.lo * count, step.hi * count), trips=self.trips * trips)

    def bound(self) -> Range | None:
        """The values that the variables can reach, with a count or a sum held to 64 bits."""
        if self.gain == math.inf:
            return None
        start: Range = reduce(or_, (source.type for source in self.sources), _ZERO)
        if self.mirrored:
            start |= Range(-start.hi, -start.lo)
        reach = Range(start.lo * int(self.gain) + self.step.lo, start.hi * int(self.gain) + self.step.hi)
        if self.gain == 1 and self.trips > _SHORT_LOOP and all(op.type.width <= 66 for op in self.terms | self.sources):
            roomy = not reach.signed and any(op.type.width > 31 for op in self.terms)
            return (reach.meet(_UNSIGNED_COUNT if roomy else _COUNT) or reach) | start
        return reach if reach.width <= MAX_INTEGER_BITS else None


@dataclass(frozen=True)
class Recurrence:
    """One carried integer."""

    current: Op
    init: Op | None
    next: Op | None


def analyse(recurrences: Sequence[Recurrence], trips: int, inner: Mapping[Op, Growth]) -> list[tuple[Growth, bool]]:
    """For each integer, its growth over the whole loop and whether it depends on itself.

    `inner` has the same for the variables of the loops inside this one.
    """
    first = min((r.current.serial for r in recurrences), default=0)

    def inputs(op: Op) -> Iterable[Op]:
        if op.serial < first:
            return ()
        if op in inner:
            return inner[op].sources | inner[op].terms
        if op.kind in (Kind.ASSUME, Kind.SHR):
            return op.operands[:1]
        if op.kind is Kind.AND and (masks := [x for x in op.operands if not x.type.signed]):
            return [min(masks, key=lambda x: x.type.hi)]
        return op.operands[1:] if op.kind in (Kind.SELECT, Kind.MOD) else op.operands if op.kind in _FOLLOWED else ()

    order = list(_operands_first([r.next for r in recurrences if r.next], inputs))
    depends = {r.current: 1 << at for at, r in enumerate(recurrences)}
    for op in order:
        depends[op] = reduce(or_, (depends[x] for x in inputs(op)), depends.get(op, 0))
    reach = [depends[r.next] if r.next else 0 for r in recurrences]
    for via in range(len(reach)):
        reach = [mask | reach[via] if mask >> via & 1 else mask for mask in reach]

    cycles: dict[int, Growth] = {}
    results = []
    for at, recurrence in enumerate(recurrences):
        members = [other for other, mask in enumerate(reach) if mask >> at & 1 and reach[at] >> other & 1]
        if not members:
            results.append((Growth(sources=frozenset(filter(None, (recurrence.init, recurrence.next)))), False))
            continue
        cycle = sum(1 << member for member in members)
        if cycle not in cycles:
            grown = {recurrences[member].current: Growth() for member in members}
            for op in order:
                if depends[op] & cycle and op not in grown:
                    grown[op] = _grow(op, list(inputs(op)), grown, inner)
            ends = [end for member in members for end in (recurrences[member].init, recurrences[member].next) if end]
            cycles[cycle] = _either(ends, grown).repeated(trips)
        results.append((cycles[cycle], True))
    return results


def _operands_first(roots: Sequence[Op], inputs: Callable[[Op], Iterable[Op]]) -> Iterator[Op]:
    seen: set[Op] = set()
    pending = [(root, False) for root in roots]
    while pending:
        op, ready = pending.pop()
        if ready:
            yield op
        elif op not in seen:
            seen.add(op)
            pending.append((op, True))
            pending.extend((x, False) for x in inputs(op))


def _either(ops: Iterable[Op], grown: Mapping[Op, Growth]) -> Growth:
    ops = list(ops)
    growth: Growth = reduce(or_, (grown[op] for op in ops if op in grown))
    if outside := {op for op in ops if op not in grown}:
        return growth | Growth(sources=frozenset(outside))
    return growth


def _grow(op: Op, inputs: list[Op], grown: Mapping[Op, Growth], inner: Mapping[Op, Growth]) -> Growth:
    """The growth of `op`, given that of its inputs that depend on the cycle."""
    everything = _either(inputs, grown)
    unbounded = replace(everything, gain=math.inf)
    if (loop := inner.get(op)) is not None:
        if loop.gain == math.inf or any(term in grown for term in loop.terms):
            huge = any(term in grown and term.type.width > 60 for term in loop.terms)
            return replace(unbounded, compounds=unbounded.compounds or (huge and loop.trips > _SHORT_LOOP))
        factor = Range(-int(loop.gain) if loop.mirrored else 0, int(loop.gain))
        growth = _either(loop.sources, grown).times(factor).plus(loop.step)
        return replace(growth, terms=growth.terms | loop.terms, loose=growth.loose or loop.loose, trips=loop.trips)
    if op.kind in (Kind.SELECT, Kind.MIN, Kind.MAX, Kind.ASSUME):
        return everything
    if op.kind is Kind.MOD or (op.kind is Kind.AND and not op.type.signed):
        return replace(everything, step=everything.step | _ZERO, loose=True)
    x, y = op.operands
    if op.kind in (Kind.SHR, Kind.FLOORDIV):
        if x not in grown:
            return Growth(0, op.type, loose=True)
        divisor = 1 << min(y.type.lo, 64) if op.kind is Kind.SHR else max(y.type.lo, 1)
        growth = grown[x].times(Range(-1 if y.type.signed else 0, 1))
        return replace(growth, gain=growth.gain / divisor, loose=True).plus(Range(-op.type.signed, 0))
    bitwise = op.kind in (Kind.AND, Kind.OR, Kind.XOR)
    if bitwise and op.type.signed:
        return unbounded
    if op.kind in (Kind.MUL, Kind.SHL):
        if y in grown and (x in grown or op.kind is Kind.SHL):
            return unbounded
        varying, factor = (x, y) if x in grown else (y, x)
        growth = grown[varying].times(factor.type if op.kind is Kind.MUL else Range(0, 1 << factor.type.hi))
        return replace(growth, terms=growth.terms | {factor})
    # A sum. For values that are not negative, OR and XOR are at most that.
    sides = [grown.get(side) or Growth(0, side.type, terms=frozenset({side})) for side in (x, y)]
    a, b = sides[0], sides[1].times(Range(-1, -1)) if op.kind is Kind.SUB else sides[1]
    total = replace(a | b, gain=a.gain + b.gain, step=a.step, mirrored=a.mirrored or (b.mirrored and y in grown))
    total = total.plus(b.step)
    return replace(total, step=total.step | _ZERO, loose=True) if bitwise else total
