"""Proves inequalities between polynomials in loop indices, such as `y * w + x < (y + 1) * w`.

Integer sets cannot, since a product of two unknowns is not affine. This pushes each index to its worse end instead.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ipgen.analysis.affine import Affine, Nest, Site
from ipgen.analysis.induction import ConditionalInduction
from ipgen.analysis.iteration_sets import IterationSpace
from ipgen.analysis.polynomial import Poly
from ipgen.analysis.wrapping import Wrapping
from ipgen.ir.nodes import Kind, Loop, Op
from ipgen.ir.types import Range
from ipgen.limits import MAX_WRAPPING_EXTENT

Bound = tuple[Poly, int]  # a fraction

_ZERO: Bound = (Poly(), 1)


class LoopBounds:
    """What is known of the indices of some loops while they run."""

    def __init__(self, affine: Affine) -> None:
        self.affine = affine
        self.limits: dict[Op, list[Bound]] = {}  # each index is at most any of these; inner loops come later
        self.floors: dict[Op, list[Bound]] = {}  # and at least any of these, or else 0
        self.known: dict[Op, Range] = {}

    def enter(self, nest: Nest, renamed: Mapping[Op, Poly] | None = None) -> LoopBounds:
        """With `renamed`, these are other runs of the loops, with values of their own."""
        for loop in nest:
            index = next(iter(renamed[loop.index].atoms)) if renamed else loop.index
            self.limit(index, [(top.substitute(renamed or {}) - by, by) for top, by in self.trip_limits(loop)])
        return self

    def follow_counters(self, loop: Loop, atoms: set[Op]) -> None:
        """Bound each of `atoms` that the loop advances only sometimes, as if it did so always, and never."""
        for carry in loop.carries:
            if carry.current not in atoms:
                continue
            induction = ConditionalInduction(self.affine, loop, carry)
            if (step := induction.step) is None:
                continue
            start = self.affine.poly(carry.init)
            type = carry.current.type
            ends = [start + amount * MAX_WRAPPING_EXTENT for amount in (step.lo, step.hi)]
            if induction.wraps and not all(end.bounds().within(type) for end in ends):
                continue
            self.limits[carry.current] = [(start + Poly.of(loop.index) * step.hi, 1), (Poly.of(type.hi), 1)]
            self.floors[carry.current] = [(start + Poly.of(loop.index) * step.lo, 1), (Poly.of(type.lo), 1)]

    def follow_guard(self, site: Site) -> None:
        """Keep the index of its innermost loop to the iterations in which the access may be made."""
        loop = site.nest[-1]
        space = IterationSpace.of(self.affine, loop)
        iterations = space.where(site.op.guard, exactly=False) if space.constrains(site.op.guard) else None
        if iterations is None or len(iterations.intervals) != 1:
            return
        bounds = iterations.intervals[0].bounds
        self.floors[loop.index] = [_ZERO, *((-rest, factor) for factor, rest in bounds if factor > 0)]
        self.limits[loop.index] += [(rest, -factor) for factor, rest in bounds if factor < 0]

    def limit(self, index: Op, limits: list[Bound]) -> None:
        self.limits[index] = limits
        for limit, _ in limits:
            # The loop is running, so its last index is not negative. That bounds a lone atom.
            if (atom := limit.variable.atom) is not None:
                before = self.known.get(atom, atom.type)
                self.known[atom] = before.meet(Range(-limit.offset, before.hi)) or before

    def trip_limits(self, loop: Loop) -> list[Bound]:
        """Upper bounds on the trip count."""
        if loop.trips is None:
            return []
        found: list[Bound] = []
        if self.affine.wrap_bits(loop.trips):
            unwrapped = Wrapping(self.affine, self.affine.nests[loop.index]).trips(loop)
            if unwrapped is not None:
                found.append((unwrapped, 1))
        pending = [(loop.trips, 1)]
        while pending:
            trips, divisor = pending.pop()
            poly = self.affine.poly(trips)
            found.append((poly, divisor))
            if (atom := poly.atom) is None or not atom.operands:
                continue
            by = atom.operands[-1].constant
            if atom.kind is Kind.MIN:
                pending += [(operand, divisor) for operand in atom.operands]
            elif atom.kind in (Kind.SHR, Kind.FLOORDIV) and by and by > 0:
                pending.append((atom.operands[0], divisor * (1 << by if atom.kind is Kind.SHR else by)))
        return found

    def never_negative(self, poly: Poly) -> bool:
        return any(worst.bounds(self.known).lo >= 0 for worst in self._worst_cases(poly, list(self.limits)))

    def _worst_cases(self, poly: Poly, indices: list[Op]) -> Iterator[Poly]:
        """Polynomials that are negative wherever `poly` is, with fewer and fewer indices in them."""
        yield poly
        atoms = poly.atoms
        while indices and indices[-1] not in atoms:
            indices = indices[:-1]
        if not indices or (parts := poly.split(indices[-1])) is None:
            return
        slope, rest = parts
        signs = slope.bounds(self.known)
        if signs.lo >= 0:
            ends = self.floors.get(indices[-1], [_ZERO])
        else:
            ends = self.limits[indices[-1]] if signs.hi <= 0 else []
        for end, divisor in ends:  # scaling by the divisor keeps the sign
            yield from self._worst_cases(slope * end + rest * divisor, indices[:-1])
