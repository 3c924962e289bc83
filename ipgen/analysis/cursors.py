"""Cursors: indices that pass through an array in order, but take each step only when the data says so.

    while i < len(a) and j < len(b): ...; i += a[i] <= b[j]

A cursor is followed through all the loops that hand it on: into inner loops, and on to later ones, as from a merge to
the loop that copies its tail. Positions count elements in the direction of travel.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ipgen.analysis.affine import Site
from ipgen.analysis.assumptions import is_assumed
from ipgen.analysis.guards import comparison, implies, in_order, literals
from ipgen.analysis.induction import Amount, amount_of, cases_of
from ipgen.analysis.patterns import Patterns, can_test_bounds, drain_in
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Block, Carry, Kind, Loop, Op, Parallel, walk

_MAX_WINDOW = 8  # elements round a cursor that stay at hand
_MAX_ELEMENT_BYTES = 128


class Read(NamedTuple):
    site: Site
    offset: Amount  # from the element that the cursor was at when the iteration began


@dataclass(eq=False)
class Leg:
    """One loop's part of a cursor's way. Between any two of these points the cursor moves one element, or none."""

    loop: Loop
    counter: Carry | None  # None if the loop's index stands in for it. The way then ends here
    entry: Amount  # the move before the loop
    step: Amount  # the move at the end of an iteration, after the inner legs
    reads: list[Read]
    inner: list[Leg]

    def __iter__(self) -> Iterator[Leg]:
        yield self
        for leg in self.inner:
            yield from leg


@dataclass(eq=False)
class Cursor:
    """It reads `array[*row, base + counter + offset]`."""

    array: Global
    row: tuple[Poly, ...]
    base: Poly
    direction: int  # 1 or -1
    root: Loop  # the first loop of its way
    start: Op  # the counter, before that
    legs: list[Leg] = field(default_factory=list)  # the outermost, in order
    ends: list[Poly] = field(default_factory=list)  # if any, no read lies further on than the furthest of these

    @cached_property
    def reads(self) -> list[Read]:
        return [read for top in self.legs for leg in top for read in leg.reads]

    @cached_property
    def window(self) -> range:
        """The positions that are read, relative to the cursor's."""
        offsets = [offset * self.direction for read in self.reads for _, offset in cases_of(read.offset)]
        return range(min(offsets), max(offsets) + 1)

    @property
    def bounded(self) -> bool:
        """Whether the kernel knows where the array ends."""
        return all(self.array.shape)

    @property
    def resumed(self) -> bool:
        return len(self.legs) > 1 or bool(self.legs[0].inner)


def find_cursors(patterns: Patterns, body: Block) -> list[Cursor]:
    """The cursors that are worth reading ahead. Only those that are `bounded` may be."""
    finder = _Finder(patterns, body)
    cursors: list[Cursor] = []
    for site in patterns.affine.sites.values():
        if site not in finder.taken and (cursor := finder.cursor_of(site)):
            cursors.append(cursor)
            finder.taken.update(read.site for read in cursor.reads)
    return [cursor for cursor in cursors if finder.pays(cursor, cursors)]


class _Finder:
    def __init__(self, patterns: Patterns, body: Block) -> None:
        self.patterns = patterns
        self.affine = patterns.affine
        self.body = body
        self.taken: set[Site] = set()

    def cursor_of(self, site: Site) -> Cursor | None:
        """The one with the longest way, if the read is of a kind that no sweep serves as well."""
        if site.op.kind is not Kind.LOAD or not site.nest or site.op.array.dtype.itemsize > _MAX_ELEMENT_BYTES:
            return None
        loop = site.nest[-1]
        if loop.counted and self.affine.slope(site.offset, loop):
            return None
        for root in site.nest:
            for cursor in self._candidates(site, root):
                evenly = loop.trips is not None and self.affine.slope(site.offset, loop)
                if any(read.site is site for read in cursor.reads) and (cursor.legs[0].inner or not evenly):
                    return cursor if len(cursor.window) <= _MAX_WINDOW else None
        return None

    def pays(self, cursor: Cursor, cursors: list[Cursor]) -> bool:
        """Inside another loop, a run must be about as long as its use: a part of the array, or one side of a merge."""
        around = self.affine.nests[cursor.root]
        if not around:
            return True
        if any(self.affine.varies(poly, around[-1]) for poly in (*cursor.row, *cursor.ends)):
            return True
        merges = any(other is not cursor and other.root is cursor.root for other in cursors)
        return merges and not any(atom.kind is Kind.CARRIED for atom in self.affine.poly(cursor.start).atoms)

    def _candidates(self, site: Site, root: Loop) -> Iterator[Cursor]:
        affine = self.affine
        *row, column, _ = site.subscripts
        if any(affine.varies(subscript, root) for subscript in row):
            return
        for carry in (carry for carry in site.nest[-1].carries if carry.current.type.width > 1):
            rest = column - affine.residue(carry.current)
            base = Poly(term for term in rest.variable.terms.items() if not affine.varies(Poly([term]), root))
            if amount_of(affine, rest - base) is None or not can_test_bounds(site.op.array, [*row, base]):
                continue
            for outer in [carry] if root is site.nest[-1] else root.carries:
                for direction in (1, -1):
                    cursor = Cursor(site.op.array, tuple(row), base, direction, root, outer.init)
                    if first := self._leg_by(cursor, root, outer, 0):
                        cursor.legs = [first, *self._later_legs(cursor, first)]
                        cursor.ends = self._ends(cursor)
                        yield cursor

    def _later_legs(self, cursor: Cursor, first: Leg) -> Iterator[Leg]:
        block = self._block_of[first.loop]
        counter = first.counter
        for node in block[block.index(first.loop) + 1 :]:
            if counter is None or drain_in([node], cursor.array, self.patterns.may_alias):
                return
            if not isinstance(node, Loop) or not implies(node.guard, first.loop.guard):
                continue
            if (leg := self._leg(cursor, node, Poly.of(counter.final))) and any(x.reads for x in leg):
                yield leg
                counter = leg.counter

    def _leg(self, cursor: Cursor, loop: Loop, before: Poly) -> Leg | None:
        """How `loop` takes the cursor on from `before`."""
        for carry in loop.carries:
            entry = self._move(cursor, self.affine.residue(carry.init) - before)
            if entry is not None and (leg := self._leg_by(cursor, loop, carry, entry)):
                return leg
        if not self._may_pass(cursor, loop):
            return None
        reads = self._reads(cursor, loop, before + Poly.of(loop.index) * cursor.direction)
        return Leg(loop, None, 0, cursor.direction, reads, []) if reads else None

    def _leg_by(self, cursor: Cursor, loop: Loop, counter: Carry, entry: Amount) -> Leg | None:
        if not self._may_pass(cursor, loop):
            return None
        first = position = self.affine.residue(counter.current)
        inner: list[Leg] = []
        for node in loop.body:
            if isinstance(node, Loop) and (leg := self._leg(cursor, node, position)) and leg.counter:
                inner.append(leg)
                position = Poly.of(leg.counter.final)
        step = self._move(cursor, self.affine.residue(counter.next) - position)
        if step is None or (step == 0 and not inner):
            return None
        return Leg(loop, counter, entry, step, self._reads(cursor, loop, first), inner)

    def _may_pass(self, cursor: Cursor, loop: Loop) -> bool:
        return loop.unroll == 1 and not self.patterns.drain_in(loop, cursor.array)

    def _move(self, cursor: Cursor, distance: Poly) -> Amount | None:
        amount = amount_of(self.affine, distance)
        in_order = amount is not None and all(step in (0, cursor.direction) for _, step in cases_of(amount))
        return amount if in_order else None

    def _reads(self, cursor: Cursor, loop: Loop, position: Poly) -> list[Read]:
        reads = []
        for op in loop.body:
            if isinstance(op, Op) and op.kind is Kind.LOAD and op.array is cursor.array:
                site = self.affine.sites[op]
                *row, column, byte = site.subscripts
                offset = amount_of(self.affine, column - cursor.base - position, literals(op.guard))
                in_row = tuple(row) == cursor.row and byte.constant is not None
                if offset is not None and in_row and site not in self.taken:
                    reads.append(Read(site, offset))
        return reads

    def _ends(self, cursor: Cursor) -> list[Poly]:
        ends = [next(self._limits(cursor, read.site), None) for read in cursor.reads]
        found = list(dict.fromkeys(end for end in ends if end is not None))
        # An end is right only under its read's guard. If its type rests on that, it could wrongly outdo another end.
        alike = len({frozenset(filter(is_assumed, end.atoms)) for end in found}) == 1
        return found if None not in ends and alike and can_test_bounds(cursor.array, found) else []

    def _limits(self, cursor: Cursor, site: Site) -> Iterator[Poly]:
        """Subscripts, known before the way begins, that the read does not pass: by its guard, or by its trip count."""
        affine, loop = self.affine, site.nest[-1]
        tests = in_order(literals(site.op.guard))
        orders = filter(None, (comparison(test, holds) for test, holds in tests))
        slacks = [affine.poly(high) - affine.poly(low) - int(strict) for low, high, strict in orders]
        if loop.trips:
            slacks.append(affine.poly(loop.trips) - loop.index - 1)
        for slack in slacks:
            limit = affine.poly(site.op.operands[-2]) + slack * cursor.direction
            if all(self._precedes(atom, cursor.root) for atom in limit.atoms):
                yield limit

    def _precedes(self, value: Op, loop: Loop) -> bool:
        return self._order.get(value, -1) < self._order[loop]

    @cached_property
    def _block_of(self) -> dict[Loop, Block]:
        blocks = [self.body, *(node.body for node in walk(self.body) if not isinstance(node, Op))]
        blocks += [node.ahead for node in walk(self.body) if isinstance(node, Parallel)]
        return {node: block for block in blocks for node in block if isinstance(node, Loop)}

    @cached_property
    def _order(self) -> dict[Op | Loop, int]:
        return {node: position for position, node in enumerate(self.affine.nests)}
