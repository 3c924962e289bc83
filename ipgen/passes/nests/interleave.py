"""Chooses the outer loops whose iterations go through their inner loops in step: in lanes, or in strips.

Lanes are what `unroll` asks for. Strips pay if an inner loop waits for itself, since the strip's other iterations fill
the wait, or if they make more of its accesses burst. Of the loops round it, the one that leaves the fewest scattered
accesses is chosen, and then the one that needs the fewest tiles.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import product

from ipgen.analysis.affine import Site, subscripts_of
from ipgen.analysis.dependence import conflict_within, distance, may_overlap
from ipgen.analysis.independence import sites_in
from ipgen.analysis.lockstep import Lockstep
from ipgen.analysis.patterns import Patterns, in_range
from ipgen.analysis.recurrences import Recurrences
from ipgen.errors import CompileError, Span
from ipgen.ir.attributes import Global
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Loop, loops_in, walk
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.rounding import power_of_two_from
from ipgen.limits import MAX_OPERATIONS
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.lower.addresses import alignment_of, array_of
from ipgen.passes.nests.jam import Jam
from ipgen.passes.nests.strips import Staging, Strips
from ipgen.passes.scalar.cleanup import clean_up
from ipgen.report import InterleaveReport

_FEWEST_ITERATIONS = 2
_BURST_WORDS = 8  # that a row of a strip or a tile should fill
_SHORTEST, _LONGEST = 16, 64  # such a row, in elements
_RAMS_PER_TILE = 8  # of the part's. A tile and its stream take about half as many
_PLAIN_STRIP = 32  # with no tiles a long strip costs next to nothing


@compiler_pass(Level.LOOPS)
def interleave_loops(function: Function, context: Context) -> Function:
    """Lanes first, from the outside in: the jammed loops may still wait for themselves."""
    if all(node.innermost for node in function.body if isinstance(node, Loop)):
        return function
    while (rewriter := _Interleaver(function, context)).choose_lanes():
        function = rewriter.function(function)
        clean_up(function)
    return rewriter.function(function) if rewriter.choose_strips() else function


@dataclass
class _Plan:
    """What strips of one loop would do to the accesses of the innermost loops in it."""

    lockstep: Lockstep
    scattered: list[Site] = field(default_factory=list)
    streams: list[Site] = field(default_factory=list)
    staged: dict[Loop, list[Site]] = field(default_factory=dict)
    scattered_before: int = 0
    cycles: int = 0  # of the slowest recurrence that they would hide

    @property
    def tiles(self) -> list[Site]:
        return [site for sites in self.staged.values() for site in sites]


class _Interleaver(Rewriter):
    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function.span)
        self.source, self.context = function, context
        self.patterns = Patterns(function, context.links)
        self.affine = self.patterns.affine
        self.most_tiles = context.target.part.room.block_rams // _RAMS_PER_TILE
        self.loops = [loop for loop in loops_in(function.body) if not context.allowance.is_blocked(loop)]
        self.jammed: dict[Loop, Lockstep] = {}
        self.stripped: dict[Loop, _Plan] = {}
        self._locksteps: dict[Loop, Lockstep] = {}
        self._plans: dict[Loop, _Plan | None] = {}

    def choose_lanes(self) -> bool:
        """Strips give the lanes of a loop along which all accesses stream, since they can then share wide words."""
        for loop in self.loops:
            if loop.unroll > 1 and not loop.innermost and self.jammed.keys().isdisjoint(self.affine.nests[loop]):
                lockstep = self._lockstep(loop)
                if obstacle := lockstep.obstacle or next(iter(lockstep.in_turn.values()), None):
                    self.context.rolled[loop.span] = obstacle
                elif not (plan := self._plan(loop)) or plan.scattered or plan.staged:
                    self.jammed[loop] = lockstep
        return bool(self.jammed)

    def choose_strips(self) -> bool:
        for loop in self.loops:
            if loop.unroll > 1 and loop.span not in self.context.rolled and (plan := self._plan(loop)):
                self.stripped[loop] = plan
        for loop in self.loops if self.context.reorders else ():
            nest = self.affine.nests[loop]
            if loop.innermost and self.stripped.keys().isdisjoint(nest) and self._is_slow(loop):
                plans = [plan for plan in map(self._plan, reversed(nest)) if plan and self._pays(plan, loop)]
                if best := min(plans, key=lambda plan: (len(plan.scattered), len(plan.tiles)), default=None):
                    self.stripped[best.lockstep.loop] = best
                elif nest and (why := (lockstep := self._lockstep(nest[-1])).in_turn.get(loop, lockstep.obstacle)):
                    note = f"the iterations of the loop on line {nest[-1].span.line} cannot be interleaved, as {why}"
                    self.context.in_order[loop.span] = note
        return bool(self.stripped)

    def _lockstep(self, loop: Loop) -> Lockstep:
        if loop not in self._locksteps:
            self._locksteps[loop] = Lockstep(self.affine, loop, self.source.may_alias)
        return self._locksteps[loop]

    def _recurrences(self, loop: Loop) -> Recurrences:
        return Recurrences(loop, self.context.latency, self.source)

    def _accesses(self, loop: Loop) -> list[Site]:
        return [site for site in sites_in(self.affine, loop.body) if isinstance(site.place, Global)]

    def _is_slow(self, loop: Loop) -> bool:
        return self._recurrences(loop).slow or any(self._scatters(site, loop) for site in self._accesses(loop))

    def _bursts(self, site: Site, loop: Loop) -> bool:
        """Whether it moves through memory densely as that loop goes on."""
        parts = self.affine.slope(site.offset, loop)
        stride = parts[0].constant if parts else None
        return bool(stride) and not self.patterns.too_sparse(array_of(site), stride, site.size, alignment_of([site]))

    def _scatters(self, site: Site, loop: Loop) -> bool:
        """Whether it jumps evenly, but too far to burst, and no neighbour fills the gaps."""
        site = self.patterns.with_packed_rows(site)
        parts = self.affine.slope(site.offset, loop)
        if not parts or parts[0].constant == 0 or self._bursts(site, loop):
            return False
        near = [other for other in self._accesses(loop) if other.place is site.place and other.writes == site.writes]
        span = sum(other.size for other in near if other.offset.variable == site.offset.variable)
        return parts[0].constant is None or span < abs(parts[0].constant)

    def _plan(self, loop: Loop) -> _Plan | None:
        if loop not in self._plans:
            self._plans[loop] = self._make_plan(loop)
        return self._plans[loop]

    def _make_plan(self, loop: Loop) -> _Plan | None:
        if loop.innermost or loop not in self.loops:
            return None
        plan = _Plan(lockstep := self._lockstep(loop))
        hinted = loop.ii or any(inner.unroll > 1 or inner.ii for inner in lockstep.inner)
        if hinted or loop.most_trips < _FEWEST_ITERATIONS or lockstep.obstacle:
            return None
        for inner in (inner for inner in lockstep.inner if inner.innermost):
            recurrences = self._recurrences(inner)
            if not lockstep.varying.isdisjoint(recurrences.loads):
                return None  # an array's element cannot wait in a queue for a reply, as a thread can
            if any(self._feeds(write, read, inner) for write, read in product(self._accesses(inner), repeat=2)):
                return None  # each strip would wait for its writes to land
            if recurrences.slow and not lockstep.varying.isdisjoint(recurrences.ops):
                plan.cycles = max(plan.cycles, recurrences.cycles)
            for site in self._accesses(inner):
                self._classify(plan, site, inner)
        return plan

    def _classify(self, plan: _Plan, site: Site, inner: Loop) -> None:
        lockstep = plan.lockstep
        scattered = self._scatters(site, inner)
        plan.scattered_before += scattered
        if site.op not in lockstep.varying:
            return
        if self._bursts_in_strip(site, lockstep):
            plan.streams.append(site)
        elif len(plan.tiles) < self.most_tiles and self._bursts(site, inner) and self._may_stage(site, inner, lockstep):
            plan.staged.setdefault(inner, []).append(site)
        else:
            plan.scattered.append(site)
            plan.scattered_before += not scattered and self.affine.slope(site.offset, inner) is None

    def _bursts_in_strip(self, site: Site, lockstep: Lockstep) -> bool:
        """Whether it would move densely along a strip."""
        parts = site.offset.split(lockstep.loop.index)
        if not parts or not parts[0].constant or not lockstep.varying.isdisjoint(parts[1].atoms):
            return False
        return not self.patterns.too_sparse(array_of(site), parts[0].constant, site.size, alignment_of([site]))

    def _may_stage(self, site: Site, inner: Loop, lockstep: Lockstep) -> bool:
        """Whether a copy loop can find its element. No write feeds a read here, so only writes must keep order."""
        affine, op = self.affine, site.op
        if not inner.counted or not all(lockstep.has_formula(value, inner) for value in subscripts_of(op)):
            return False
        if not site.writes and not lockstep.has_formula(op.guard, inner) and not in_range(affine, site):
            return False
        rivals = (other for other in self._accesses(inner) if other.writes and other is not site)
        return not site.writes or not any(
            may_overlap(other.place, site.place, self.source.may_alias) and conflict_within(affine, site, other, inner)
            for other in rivals
        )

    def _feeds(self, write: Site, read: Site, inner: Loop) -> bool:
        if not write.writes or read.writes or not may_overlap(write.place, read.place, self.source.may_alias):
            return False
        carriers = [inner, None] if inner.body.index(write.op) < inner.body.index(read.op) else [inner]
        return any(distance(self.affine, write, read, carrier) is not None for carrier in carriers)

    def _pays(self, plan: _Plan, slow: Loop) -> bool:
        loop = plan.lockstep.loop
        if slow not in plan.lockstep.inner or loop.unroll > 1 or any(part in self.stripped for part in walk([loop])):
            return False
        beats = Counter((self.context.links[array_of(site)].location, site.writes) for site in plan.scattered)
        return len(plan.scattered) < plan.scattered_before or plan.cycles > max([1, *beats.values()])

    def _row(self, sites: list[Site], loop: Loop) -> int:
        """The iterations in which each of those accesses makes a good burst."""
        elements = (_BURST_WORDS * self.context.links[array_of(site)].word_bytes // site.size for site in sites)
        return power_of_two_from(min(max([_SHORTEST, *elements]), _LONGEST, loop.most_trips))

    def loop(self, loop: Loop) -> None:
        if lockstep := self.jammed.get(loop):
            lanes = self._lanes(loop)
            Jam(self, lockstep, lanes).emit()
            self.context.interleaves.append(InterleaveReport(loop.span, _innermost(lockstep), "lanes", 1, 0, lanes))
        elif plan := self.stripped.get(loop):
            self._strip(plan, loop)
        else:
            super().loop(loop)

    @staticmethod
    def _lanes(loop: Loop) -> int:
        lanes = min(loop.unroll, loop.most_trips)
        if lanes * sum(1 for _ in walk(loop.body)) > MAX_OPERATIONS:
            message = f"unrolling this loop {lanes} times makes more than {MAX_OPERATIONS:,} operations"
            raise CompileError(message, loop.span, "unroll it by a smaller factor")
        return lanes

    def _strip(self, plan: _Plan, loop: Loop) -> None:
        lanes = self._lanes(loop)
        turns = power_of_two_from(plan.cycles + 2 if plan.staged else max(2 * plan.cycles, _PLAIN_STRIP))
        size = max(turns * lanes, self._row(plan.streams, loop))
        size = min(size, power_of_two_from(loop.most_trips)) if lanes == 1 else size - size % lanes
        staging = {inner: Staging(self._row(sites, inner), sites) for inner, sites in plan.staged.items()}
        strips = Strips(self, plan.lockstep, size, staging)
        strips.emit()
        bits = sum(storage.depth * storage.width for storage in strips.storage)
        staged = tuple(dict.fromkeys(site.place.name for site in plan.tiles))
        report = InterleaveReport(loop.span, _innermost(plan.lockstep), "strips", size, bits, lanes, staged)
        self.context.interleaves.append(report)


def _innermost(lockstep: Lockstep) -> tuple[Span, ...]:
    return tuple(loop.span for loop in lockstep.inner if loop.innermost)
