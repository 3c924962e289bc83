"""The iterations of one loop in which a condition holds: the one place that reasons about guards and borders.

Whatever the loop does not change is an unknown here, so every answer is an expression that can be computed before it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial, reduce

from ipgen.analysis.affine import Affine
from ipgen.analysis.guards import Conjunction, emit_guard, in_order, literals
from ipgen.analysis.integer_sets import Constraints, IntegerSets, Points
from ipgen.analysis.polynomial import Poly
from ipgen.analysis.wrapping import Wrapping
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Kind, Loop, Op, operations
from ipgen.ir.types import Range

Values = Callable[[Op], Op]  # gives the copy of a value, in the code that is being built

_MAX_INTERVALS = 4
_MAX_UNKNOWNS = 8  # of one test. isl's time grows steeply with them, as in the joined checks of a debug build
_QUASI_AFFINE = frozenset(
    {Kind.ADD, Kind.SUB, Kind.MUL, Kind.SHL, Kind.SHR, Kind.FLOORDIV, Kind.MOD, Kind.MIN, Kind.MAX}
    | {Kind.SELECT, Kind.WRAP, Kind.ASSUME, Kind.EQ, Kind.LT, Kind.AND, Kind.OR, Kind.XOR}
)


@dataclass(frozen=True)
class Interval:
    """The iterations `i` for which each `factor * i + rest` is not negative."""

    bounds: tuple[tuple[int, Poly], ...]

    @property
    def only_iteration(self) -> Poly | None:
        return next((-rest for factor, rest in self.bounds if factor == 1 and (-1, -rest) in self.bounds), None)

    def emit(self, b: Builder, value: Values) -> tuple[Op, Op, Op]:
        """Whether there are any, the first and the last. It must be bounded on both sides."""
        firsts = [_ceiling(b, -rest, factor, value) for factor, rest in self.bounds if factor > 0]
        lasts = [b.op(Kind.FLOORDIV, rest.emit(b, value), -factor) for factor, rest in self.bounds if factor < 0]
        first = reduce(partial(b.op, Kind.MAX), firsts)
        last = reduce(partial(b.op, Kind.MIN), lasts)
        holds = [b.lt(-1, rest.emit(b, value)) for factor, rest in self.bounds if factor == 0]
        return reduce(b.and_, holds, b.not_(b.lt(last, first))), first, last


@dataclass(frozen=True)
class IterationSet:
    """The union of `intervals`, provided that `conditions`, which the loop does not change, hold."""

    trips: Op | None  # the trip count, if it may wrap: the intervals hold only if it is positive
    conditions: Conjunction
    intervals: tuple[Interval, ...]

    @property
    def only_iteration(self) -> Poly | None:
        return self.intervals[0].only_iteration if len(self.intervals) == 1 else None

    def emit(self, b: Builder, value: Values) -> tuple[Op, Op, Op]:
        """Whether there are any iterations, the first and the last."""
        some = first = last = b.value(0)
        for interval in self.intervals:
            own, start, end = interval.emit(b, value)
            first = b.select(some, b.select(own, b.op(Kind.MIN, first, start), first), start)
            last = b.select(some, b.select(own, b.op(Kind.MAX, last, end), last), end)
            some = b.or_(some, own)
        runs = 1 if self.trips is None else b.lt(0, value(self.trips))
        return b.and_(b.and_(runs, emit_guard(b, self.conditions, value)), some), first, last


@dataclass(frozen=True)
class IndexTest:
    """A condition on the loop's index, in normal form. Equal conditions give the same operations."""

    space: IterationSpace
    intervals: tuple[Interval, ...]
    negated: bool

    @property
    def comparisons(self) -> int:
        return sum(len(interval.bounds) - (interval.only_iteration is not None) for interval in self.intervals)

    def emit(self, b: Builder, value: Values) -> Op:
        holds = reduce(b.or_, (self._inside(b, value, interval) for interval in self.intervals), b.value(0))
        return b.xor(holds, self.negated)

    def _inside(self, b: Builder, value: Values, interval: Interval) -> Op:
        bounds = list(interval.bounds)
        tests = []
        if (only := interval.only_iteration) is not None:
            bounds = [bound for bound in bounds if bound not in ((1, -only), (-1, only))]
            tests.append(b.eq(value(self.space.loop.index), only.emit(b, value)))
        for factor, rest in bounds:
            below = self._below(b, value, abs(factor), -rest if factor >= 0 else rest + 1)
            tests.append(b.xor(below, factor >= 0))
        return reduce(b.and_, tests, b.value(1))

    def _below(self, b: Builder, value: Values, factor: int, limit: Poly) -> Op:
        """`factor * i < limit`. At either end of the loop that is a test for equality, which is cheaper."""
        index = value(self.space.loop.index)
        if factor == 1 and limit.constant == 1:
            return b.eq(index, 0)
        if factor == 1 and limit + 1 == self.space.trips:
            return b.not_(b.eq(index, limit.emit(b, value)))
        return b.lt(b.mul(index, factor), limit.emit(b, value))


@dataclass(frozen=True)
class Piece:
    """Where `test` holds, a value equals `poly`."""

    test: IndexTest
    poly: Poly


def iterations_where(affine: Affine, guard: Op, loop: Loop) -> IterationSet | None:
    """Exactly the iterations in which `guard` holds, if they are known when the loop starts."""
    return IterationSpace.of(affine, loop).where(guard, exactly=True) if loop.counted else None


class IterationSpace:
    """One loop's iterations. isl is not touched until a question depends on the index."""

    def __init__(self, affine: Affine, loop: Loop) -> None:
        self.affine = affine
        self.loop = loop
        self._answers: dict[tuple[Op, bool], IterationSet | None] = {}
        self.trips = None if loop.trips is None else self._poly(loop.trips)

    @staticmethod
    def of(affine: Affine, loop: Loop) -> IterationSpace:
        return affine.per_loop(IterationSpace, loop)

    def follows_index(self, value: Op) -> bool:
        """Whether `value` changes with the index, and with nothing else that the loop changes."""
        return value in self._following

    def constrains(self, guard: Op) -> bool:
        """Whether any part of `guard` is a condition on the index."""
        return any(self.follows_index(bit) for bit, _ in literals(guard))

    def where(self, guard: Op, exactly: bool) -> IterationSet | None:
        """The iterations in which `guard` holds. Unless `exactly`, those in which it may."""
        if (guard, exactly) not in self._answers:
            self._answers[guard, exactly] = self._where(guard, exactly)
        return self._answers[guard, exactly]

    def _where(self, guard: Op, exactly: bool) -> IterationSet | None:
        if self.loop.trips is None or self.trips is None:
            return None
        wrapping = None if self.trips == self.affine.poly(self.loop.trips) else self.loop.trips
        conditions = frozenset(literal for literal in literals(guard) if not self.affine.varies(literal[0], self.loop))
        changing = in_order(literals(guard) - conditions)
        tests = [(bit, holds) for bit, holds in changing if self.follows_index(bit)]
        if exactly and len(tests) < len(changing):
            return None
        if not tests:
            return IterationSet(wrapping, conditions, (Interval(((1, Poly()), (-1, self.trips - 1))),))
        points = self._domain
        for bit, holds in tests:
            points = points & self._sets.where(bit) if holds else points - self._sets.where(bit)
        intervals = self._intervals(points)
        return None if intervals is None else IterationSet(wrapping, conditions, intervals)

    def test(self, bit: Op) -> IndexTest | None:
        """The normal form of a condition that follows the index."""
        return self._test(self._sets.where(bit))

    def pieces(self, value: Op) -> list[Piece] | None:
        """A value that follows the index as affine pieces. Where two agree, the one that moves has the iteration."""
        polys = self._sets.pieces(value, self._domain)
        if polys is None or any(self._changes_otherwise(poly.atoms) for poly in polys):
            return None
        found = []
        left = self._domain
        for poly in sorted(polys, key=lambda poly: self.loop.index not in poly.atoms):
            points = left & self._sets.equal(value, poly)
            if not self._sets.typed(points):
                continue
            if (test := self._test(points)) is None:
                return None
            found.append(Piece(test, poly))
            left -= points
        return found

    @cached_property
    def _following(self) -> set[Op]:
        affine, loop = self.affine, self.loop
        found = {loop.index}
        found.update(carry.current for carry in loop.carries if affine.slope(affine.poly(carry.current), loop))
        for op in operations(loop.body):
            changing = [operand for operand in op.operands if affine.varies(operand, loop)]
            if op.kind in _QUASI_AFFINE and changing and found.issuperset(changing):
                found.add(op)
        return found

    @cached_property
    def _sets(self) -> IntegerSets:
        return IntegerSets(self.affine, looks_into=self.follows_index, poly=self._poly)

    @cached_property
    def _domain(self) -> Points:
        index = self.loop.index
        points = self._sets.not_negative(index)
        return points if self.trips is None else points & self._sets.not_negative(self.trips - index - 1)

    def _poly(self, value: Op) -> Poly:
        """Without the wraps that cannot happen if the loop runs: inside `range(n)`, an i32 `n - 1` is just that."""
        poly = self.affine.poly(value)
        unwrapped = {}
        for atom in poly.atoms:
            if atom.kind is Kind.WRAP and not self.affine.varies(atom, self.loop):
                inner = self.affine.poly(atom.operands[0])
                if inner.bounds(self._running).within(atom.range):
                    unwrapped[atom] = inner
        return poly.substitute(unwrapped)

    @cached_property
    def _running(self) -> dict[Op, Range]:
        """What holds of the values in the trip count, if the loop runs."""
        if self.loop.trips is None:
            return {}
        trips = self.affine.poly(self.loop.trips)
        if self.affine.wrap_bits(self.loop.trips):
            trips = Wrapping(self.affine, self.affine.nests[self.loop.index]).trips(self.loop) or trips
        if (atom := trips.variable.atom) is None:
            return {}
        return {atom: atom.type.meet(Range(1 - trips.offset, atom.type.hi)) or atom.type}

    def _test(self, points: Points) -> IndexTest | None:
        if len(self._sets.unknowns(points)) > _MAX_UNKNOWNS:
            return None
        forms = []
        for negated, side in ((False, points), (True, self._domain - points)):
            intervals = self._intervals(self._sets.simplified(side & self._domain, self._domain))
            if intervals is not None:
                forms.append(IndexTest(self, intervals, negated))
        return min(forms, key=lambda test: (test.comparisons, len(test.intervals)), default=None)

    def _intervals(self, points: Points) -> tuple[Interval, ...] | None:
        disjuncts = self._sets.constraints(points)
        if disjuncts is None or len(disjuncts) > _MAX_INTERVALS:
            return None
        intervals = [self._interval(constraints) for constraints in disjuncts]
        return None if None in intervals else tuple(filter(None, intervals))

    def _interval(self, constraints: Constraints) -> Interval | None:
        bounds = []
        for poly in constraints:
            parts = self.affine.slope(poly, self.loop)
            if parts is None or parts[0].constant is None:
                return None
            bounds.append((parts[0].offset, parts[1]))
        return Interval(tuple(sorted(bounds, key=lambda bound: -bound[0])))

    def _changes_otherwise(self, atoms: Iterable[Op]) -> bool:
        return any(atom is not self.loop.index and self.affine.varies(atom, self.loop) for atom in atoms)


def _ceiling(b: Builder, dividend: Poly, divisor: int, value: Values) -> Op:
    return b.op(Kind.FLOORDIV, (dividend + divisor - 1).emit(b, value), divisor)
