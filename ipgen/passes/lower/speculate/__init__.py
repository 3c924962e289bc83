"""Load speculation: finds the reads that may be fetched ahead of their loop, and how far the array is sure to reach.

    for i in range(n): use(a[i], a[i + 1])    ->    s = sweep a[0 : n + 1]; for i in range(n): use(s[i], s[i + 1])

A PEEK into a sweep has no guard and no effect, so unrolling can copy it freely. `burst_reads` then makes the streams.
"""

from collections import defaultdict
from collections.abc import Iterable

from ipgen.analysis.affine import Site
from ipgen.analysis.cursors import find_cursors
from ipgen.analysis.patterns import Patterns
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.lower.speculate.assertions import Assertions, row_test
from ipgen.passes.lower.speculate.beats import BeatSweep, beat_sweeps
from ipgen.passes.lower.speculate.clipped import ClippedSweep, clipped_sweeps
from ipgen.passes.lower.speculate.notes import note_accesses
from ipgen.passes.lower.speculate.strided import StridedSweep, strided_sweeps
from ipgen.passes.lower.speculate.whole import WholeSweep, whole_sweeps

_Plan = WholeSweep | ClippedSweep | StridedSweep | BeatSweep


@compiler_pass(Level.UNITS)
def speculate_reads(function: Function, context: Context) -> Function:
    patterns = Patterns(function, context.links)
    cursors = find_cursors(patterns, function.body)
    followed = {read.site for cursor in cursors if cursor.bounded for read in cursor.reads}
    reads = [site for site in patterns.affine.sites.values() if site.op.kind is Kind.LOAD and site not in followed]
    clipped = [*clipped_sweeps(patterns, reads), *beat_sweeps(patterns, reads)]
    taken = {site for plan in clipped for site in plan.sites}
    whole, refusals = whole_sweeps(patterns, [site for site in reads if site not in taken])
    bounded = [site for site in reads if site.op in refusals and all(site.op.array.shape)]
    strided = list(strided_sweeps(patterns, bounded))
    for plan in strided:
        for site in plan.sites:
            del refusals[site.op]
    assertions = Assertions(function, patterns).for_reads(refusals, cursors)
    assertions |= {site.op: f"assert {row_test(site)}" for plan in whole for site in plan.sites if site.row}
    context.accesses += note_accesses(patterns, refusals, assertions)
    plans = [*clipped, *whole, *strided]
    return _Speculator(function, plans).function(function) if plans else function


class _Speculator(Rewriter):
    def __init__(self, function: Function, plans: Iterable[_Plan]) -> None:
        super().__init__(function.span)
        self.before: dict[Loop, list[_Plan]] = defaultdict(list)
        self.reads: dict[Op, tuple[_Plan, Site]] = {}
        self.never_made: set[Op] = set()  # the reads whose sweep has turned out to be empty
        for plan in plans:
            self.before[plan.outermost].append(plan)
            self.reads.update((site.op, (plan, site)) for site in plan.sites)

    def loop(self, loop: Loop) -> None:
        for plan in self.before[loop]:
            self.b.span = plan.sites[0].op.span
            start = len(self.b.block)
            plan.emit_sweep(self)
            if not any(isinstance(node, Op) and node.kind is Kind.PREFETCH for node in self.b.block[start:]):
                self.never_made.update(site.op for site in plan.sites)
        self.b.span = loop.span
        super().loop(loop)

    def op(self, op: Op) -> Op:
        if op not in self.reads:
            return self.copy(op)
        if op in self.never_made:
            return self.b.value(0)
        plan, site = self.reads[op]
        return plan.emit_read(self, site)
