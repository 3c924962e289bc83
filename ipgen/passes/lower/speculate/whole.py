"""Sweeps over reads that are safe in every iteration: the loop makes them anyway, or its bounds keep them in range.

Neighbouring reads share one sweep, whose item is a window over them. Rows that follow each other in memory do too.
Where that rests on a guess at the length of a row, the read stays as well, for when the guess is wrong.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ipgen.analysis.affine import Affine, Site
from ipgen.analysis.patterns import Patterns
from ipgen.analysis.polynomial import Poly
from ipgen.ir.nodes import Kind, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import EXTENT, Range
from ipgen.ir.units import Sweep
from ipgen.passes.lower.addresses import MAX_WINDOW_GAP, alignment_of, array_of, byte_offset, clusters, peek, placement

_COUNT = Range(1, EXTENT.hi)


@dataclass(eq=False)
class WholeSweep:
    affine: Affine
    sweep: Sweep
    starts: dict[Site, int]  # the byte of the window at which each read starts, the lowest first
    loops: list[Loop]  # that it lasts for, the outermost first
    guard: Op | None  # a condition that those loops do not change

    @property
    def sites(self) -> list[Site]:
        return list(self.starts)

    @property
    def outermost(self) -> Loop:
        return self.loops[0]

    def emit_sweep(self, copy: Rewriter) -> None:
        b, site = copy.b, self.sites[0]
        guard = self._wanted(copy)
        items = b.value(1)
        lowest: dict[Op, Poly] = {}  # the iteration in which the window is at its lowest address
        for loop in self.loops:
            assert loop.trips is not None
            guard = b.and_(guard, copy.reaches(loop, 0))
            items = b.assume(b.mul(items, b.assume(copy[loop.trips], _COUNT)), _COUNT)
            lowest[loop.index] = Poly() if self.sweep.stride > 0 else self.affine.residue(loop.trips) - 1
        element = site.element.substitute(lowest).emit(b, copy.__getitem__)
        byte = site.subscripts[-1].substitute(lowest).emit(b, copy.__getitem__)
        b.effect(Kind.PREFETCH, guard, byte_offset(b, self.sweep.array, element, byte), items, 0, attr=self.sweep)

    def emit_read(self, copy: Rewriter, site: Site) -> Op:
        b = copy.b
        row = b.value(0)  # the items that earlier runs of the innermost loop have taken
        for outer, inner in zip(self.loops, self.loops[1:], strict=False):
            assert inner.trips is not None
            row = b.mul(b.add(row, copy[outer.index]), copy[inner.trips])
        window = peek(b, self.sweep, self._wanted(copy), row, copy[self.loops[-1].index])
        value = b.field(window, 8 * self.starts[site], 8 * site.size)
        if site.row is None:
            return value
        op, guessed_right = site.op, self._guessed_right(copy)
        guard, *subscripts = (copy[operand] for operand in op.operands)
        alone = b.effect(Kind.LOAD, b.and_(guard, b.not_(guessed_right)), *subscripts, attr=op.attr, type=op.type)
        return b.select(guessed_right, value, alone)

    def _wanted(self, copy: Rewriter) -> Op:
        return copy.b.and_(copy[self.guard] if self.guard else 1, self._guessed_right(copy))

    def _guessed_right(self, copy: Rewriter) -> Op:
        site = self.sites[0]
        return copy.b.value(1) if site.row is None else copy.b.eq(site.last_extent, site.row)


def whole_sweeps(patterns: Patterns, reads: Iterable[Site]) -> tuple[list[WholeSweep], dict[Op, str]]:
    """The sweeps, and why each other read has none."""
    refusals: dict[Op, str] = {}
    groups: dict[tuple[Loop, object, Poly, Op | None, int], list[Site]] = defaultdict(list)
    for site in map(patterns.with_packed_rows, reads):
        stride = patterns.read_stride(site)
        if isinstance(stride, str):
            refusals[site.op] = stride
            continue
        guard = site.op.guard if patterns.is_all_or_none(site) and site.op.guard.constant != 1 else None
        groups[site.nest[-1], site.place, site.offset.variable, guard, stride].append(site)
    plans = []
    for (loop, _, _, guard, stride), sites in groups.items():
        assert loop.trips is not None
        for cluster in clusters(sites, abs(stride) * min(MAX_WINDOW_GAP, loop.trips.type.hi // 2)):
            starts, span = placement(cluster)
            sweep = Sweep(array=array_of(cluster[0]), alignment=alignment_of(cluster), stride=stride, span=span)
            if reason := patterns.too_sparse(sweep.array, stride, span, sweep.alignment):
                refusals.update((site.op, reason) for site in cluster)
            else:
                plans.append(_across_rows(patterns, WholeSweep(patterns.affine, sweep, starts, [loop], guard)))
    return plans, refusals


def _across_rows(patterns: Patterns, plan: WholeSweep) -> WholeSweep:
    for outer in reversed(plan.sites[0].nest[:-1]):
        if not _continues(patterns, plan, outer):
            break
        plan.loops.insert(0, outer)
    return plan


def _continues(patterns: Patterns, plan: WholeSweep, outer: Loop) -> bool:
    """Whether each iteration of `outer` goes on from where the last one stopped."""
    affine, sweep, innermost = patterns.affine, plan.sweep, plan.loops[-1]
    assert innermost.trips is not None
    if not (outer.counted and innermost.counted) or sweep.span > abs(sweep.stride):
        return False
    if not affine.is_multiple(innermost.trips, innermost.unroll) or patterns.drain_in(outer, sweep.array):
        return False
    row = Poly.of(sweep.stride)
    for loop in plan.loops:
        assert loop.trips is not None
        if any(affine.varies(value, outer) for value in (loop.trips, loop.guard, plan.guard) if value):
            return False
        row *= affine.residue(loop.trips)
    start = plan.sites[0].offset.substitute({loop.index: Poly() for loop in plan.loops})
    parts = affine.slope(start, outer)
    return parts is not None and parts[0] == row
