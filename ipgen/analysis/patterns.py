"""Which accesses to global memory can go in bursts, and why the others cannot."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce

from ipgen.analysis.affine import Affine, Site
from ipgen.analysis.assumptions import is_assumed
from ipgen.analysis.dependence import may_overlap
from ipgen.analysis.guards import literals
from ipgen.analysis.induction import ConditionalInduction
from ipgen.analysis.inequalities import LoopBounds
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Global
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, operations
from ipgen.ir.ops import PURE
from ipgen.ir.types import EXTENT, Range
from ipgen.ir.units import Link

_MAX_APPENDED = 64  # elements in one iteration
_MAX_PACE_DEPTH = 4  # of divisions, remainders and choices in one index
_MIN_PERIOD = 15  # an index that comes round sooner makes no bursts to speak of


def drain_in(block: Block, array: Global, may_alias: bool) -> Op | None:
    """A wait inside `block` for writes that `array` may see."""
    for op in operations(block):
        if op.kind in (Kind.DRAIN, Kind.FENCE) and may_overlap(op.array, array, may_alias):
            return op
    return None


def in_range(affine: Affine, site: Site) -> bool:
    """Whether the bounds of its loops keep an access within its array, whatever its guard."""
    assert isinstance(site.place, Global)
    space = LoopBounds(affine)
    for atom in site.offset.atoms:
        if atom.kind in PURE:  # its range may rest on the guard, which a read ahead does without
            space.known[atom] = Range.of_bits(atom.type.width, atom.type.signed)
    space.enter(site.nest)
    byte, last = site.subscripts[-1], site.place.dtype.itemsize - site.size  # it varies in a field that is an array
    if not (space.never_negative(byte) and space.never_negative(-byte + last)):
        return False
    return all(
        extent is not None and space.never_negative(subscript) and space.never_negative(Poly.of(extent) - 1 - subscript)
        for subscript, extent in zip(site.subscripts, site.place.shape, strict=False)
    )


def is_optional(affine: Affine, site: Site) -> bool:
    """Whether whole runs of its loop may skip an access, as they do the read behind a line buffer."""
    return any(not affine.varies(test, site.nest[-1]) for test, _ in literals(site.op.guard))


def can_test_bounds(array: Global, polys: Iterable[Poly]) -> bool:
    """Whether comparing these with the array's lengths tells the truth, even where the source would not use them.

    A computed value's type may rest on a guard, and a test against an asserted length may be folded by that type.
    """
    asserted = any(extent and extent.type != EXTENT for extent in array.shape)
    return not asserted or not any(atom.kind in PURE for poly in polys for atom in poly.atoms)


def can_clip(array: Global, polys: Sequence[Poly]) -> bool:
    """Whether the array's lengths are known and can be tested against these. Only an ASSUME makes a type untrue."""
    atoms = (atom for poly in polys for atom in poly.atoms)
    return all(array.shape) and (can_test_bounds(array, polys) or not is_assumed(*atoms))


def emit_bounds_test(b: Builder, array: Global, subscripts: Sequence[Op]) -> Op:
    """Whether each of the leading subscripts lies within its axis. All lengths must be known."""
    axes = zip(subscripts, filter(None, array.shape), strict=False)
    return reduce(b.and_, (b.and_(b.lt(-1, index), b.lt(index, extent)) for index, extent in axes), b.value(1))


def _read_by_threads(_: Affine, loop: Loop) -> set[Op] | None:
    """If the loop's iterations are the turns of threads, the values that come from a read of the same turn."""
    ops = list(operations(loop.body))
    if not (loop.innermost and any(op.kind is Kind.SEND and op.channel.reorders for op in ops)):
        return None
    read: set[Op] = set()
    for op in ops:
        if op.kind in (Kind.LOAD, Kind.GET) or not read.isdisjoint(op.operands):
            read.add(op)
    return read


class Patterns:
    def __init__(self, function: Function, links: Mapping[Global, Link]) -> None:
        self.affine = Affine(function.body)
        self.links = links
        self.may_alias = function.may_alias
        self._drains: dict[tuple[Loop, Global], Op | None] = {}
        self._rows: dict[object, int] = {}

    def drain_in(self, loop: Loop, array: Global) -> Op | None:
        if (loop, array) not in self._drains:
            self._drains[loop, array] = drain_in(loop.body, array, self.may_alias)
        return self._drains[loop, array]

    def stride(self, site: Site) -> int | str:
        """The bytes that the access moves in each iteration of its loop, or why that is not a useful constant."""
        if not site.nest:
            return "it is not in a loop"
        parts = self.affine.slope(site.offset, site.nest[-1])
        if parts is None:
            threaded = self.affine.per_loop(_read_by_threads, site.nest[-1])
            if threaded is not None and threaded.isdisjoint(site.offset.atoms):
                return "its loop runs as threads, which take turns"
            return "its index does not move evenly with the loop"
        if parts[0].constant is None:
            return "its stride is known only at run time"
        return parts[0].constant or "its index does not move with the loop"

    def mean_stride(self, site: Site) -> Fraction | None:
        """The bytes that an access moves in an iteration, for most iterations or on average, as `a[i // 2]` does."""
        return self._pace(site.offset, site.nest[-1], _MAX_PACE_DEPTH) if site.nest else None

    def _pace(self, value: Poly, loop: Loop, depth: int) -> Fraction | None:
        total = Fraction(0)
        for monomial, coefficient in value.terms.items():
            if any(self.affine.varies(atom, loop) for atom in monomial):
                pace = self._atom_pace(monomial[0], loop, depth) if len(monomial) == 1 and depth else None
                if pace is None:
                    return None
                total += coefficient * pace
        return total

    def _atom_pace(self, op: Op, loop: Loop, depth: int) -> Fraction | None:
        if op is loop.index:
            return Fraction(1)
        arms = op.operands[op.kind is Kind.SELECT :]
        paces = [self._pace(self.affine.residue(arm), loop, depth - 1) for arm in arms if op.kind in PURE]
        by = op.operands[-1].constant if op.operands else None
        match op.kind, paces:
            case Kind.SHR, [Fraction() as pace, 0] if by is not None:
                return pace / (1 << by)
            case Kind.FLOORDIV, [Fraction() as pace, 0] if by:
                return pace / by
            case (Kind.MOD, [pace, 0]) | (Kind.WRAP, [pace]) if op.type.hi >= _MIN_PERIOD:
                return pace
            case Kind.MIN | Kind.MAX, [one, other] if 0 in (one, other):
                return other if one == 0 else one
            case Kind.SELECT, [one, other] if one == other and self._seldom_changes(op.operands[0], loop):
                return one
        return None

    def _seldom_changes(self, test: Op, loop: Loop) -> bool:
        """Whether a comparison changes only once or twice in the loop."""
        sides = test.operands if test.kind in (Kind.LT, Kind.EQ) else (test,)
        return all(self.affine.slope(self.affine.residue(side), loop) for side in sides)

    def with_packed_rows(self, site: Site) -> Site:
        """For channels such as `rgb[i, 0]` to `rgb[i, 2]`: guess that the last axis has no more than are used."""
        if len(site.axes) == 1 or isinstance(self.stride(site), int):
            return site
        if site.place not in self._rows:
            used = [other.subscripts[-2].constant for other in self.affine.sites.values() if other.place is site.place]
            known = {column for column in used if column is not None}
            self._rows[site.place] = len(known) if None not in used and known == set(range(len(known))) else 0
        guessed = replace(site, row=self._rows[site.place])
        return guessed if self._rows[site.place] > 1 and isinstance(self.stride(guessed), int) else site

    def read_stride(self, site: Site) -> int | str:
        """Like `stride`, for a read that is to be fetched before the loop asks for it."""
        stride, array = self.stride(site), site.place
        if isinstance(stride, str):
            return stride
        assert isinstance(array, Global)
        loop = site.nest[-1]
        if wait := self.drain_in(loop, array):
            if wait.kind is Kind.FENCE:
                return f"what the pipe on line {wait.span.line} signals may be a change to {array.name}"
            return f"the loop may read what it has just written to {array.name}"
        if loop.trips is None:
            return "the number of iterations is not known when the loop starts"
        if not self.is_all_or_none(site) and not in_range(self.affine, site):
            why = "it is made only under a condition" if loop.counted else "the loop may end early"
            return f"{why}, and the loop's bounds do not keep it within len({array.name})"
        return stride

    def is_all_or_none(self, site: Site) -> bool:
        """Whether the access is made in all of its loop's iterations or in none."""
        return site.nest[-1].counted and not self.affine.varies(site.op.guard, site.nest[-1])

    def too_sparse(self, array: Global, stride: int, span: int, alignment: int) -> str | None:
        """Why fetching everything between the items would take more beats than fetching each by itself."""
        touched = span + max(self.links[array].word_bytes - alignment, 0)  # on average, in whole words
        return f"its stride of {abs(stride)} bytes skips whole bus words" if abs(stride) > touched else None

    def appends(self, site: Site) -> bool:
        """Whether the index follows a counter that the loop sometimes advances."""
        counters = [atom for atom in site.offset.atoms if site.nest and self.affine.varies(atom, site.nest[-1])]
        carries = {carry.current: carry for carry in site.nest[-1].carries} if site.nest else {}
        if len(counters) != 1 or counters[0] not in carries:
            return False
        growth = ConditionalInduction(self.affine, site.nest[-1], carries[counters[0]]).step
        return growth is not None and max(-growth.lo, growth.hi) <= _MAX_APPENDED
