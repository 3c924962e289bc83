"""Gather lowering: a read that is no stream becomes a split transaction. Neighbouring reads share one.

x = a[index]    ->    request a, index; x = reply a

A read that mostly moves on to a neighbour, as `a[i // 2]` does, gets a unit of its own that joins requests into bursts.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from math import ceil

from ipgen.analysis.affine import Affine, Site
from ipgen.analysis.patterns import Patterns
from ipgen.analysis.round_trips import recurrent_loads
from ipgen.errors import Span
from ipgen.ir.attributes import Global
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, Parallel
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range
from ipgen.ir.units import PATIENCE, WIDEST_COALESCED_WORD, Gatherer, Link
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.lower.addresses import alignment_of, array_of, clusters, own_offset, placement


@compiler_pass(Level.UNITS)
def make_gathers(function: Function, context: Context) -> Function:
    gatherers = _Gatherers(function, context.links)
    function = gatherers.function(function)
    context.accesses[:] = [
        replace(access, burst=True, reason=None)
        if access.direction == "read" and access.span in gatherers.bursting
        else access
        for access in context.accesses
    ]
    return function


def _recurrent_loads(_: Affine, loop: Loop) -> set[Op]:
    return recurrent_loads(loop)


class _Gatherers(Rewriter):
    def __init__(self, function: Function, links: Mapping[Global, Link]) -> None:
        super().__init__(function.span)
        self.patterns = Patterns(function, links)
        self.affine = self.patterns.affine
        self.links = links
        self.clusters: dict[Op, list[Site]] = {}
        self.parts: dict[Op, Op] = {}
        self.hops: dict[Op, int] = {}  # round trips to memory that a value waits for, within its nest
        self.units: dict[object, Gatherer] = {}
        self.walks: Counter[tuple[Loop, Global]] = Counter()  # the reads so far whose requests join
        self.bursting: set[Span] = set()  # those of them that every iteration makes

    def parallel(self, parallel: Parallel) -> None:
        """Processes share no unit."""
        outer, self.units = self.units, {}
        with self.b.scope() as ahead:
            self.block(parallel.ahead)
        self.units = outer
        with self.b.scope() as body:
            self.block(parallel.body)
        self.b.block.append(replace(parallel, ahead=ahead, body=body))

    def block(self, block: Block) -> None:
        groups: dict[object, list[Site]] = defaultdict(list)
        region = 0  # a read may move up to its neighbour only within a region that has no wait and no loop
        for node in block:
            if not isinstance(node, Op) or node.kind in (Kind.DRAIN, Kind.FENCE):
                region += 1
            elif node.kind is Kind.LOAD:
                site = self.affine.sites[node]
                groups[region, site.place, site.offset.variable, node.guard].append(site)
        for sites in groups.values():
            for cluster in clusters(sites, self.links[array_of(sites[0])].word_bytes // 2):
                self.clusters.update((site.op, cluster) for site in cluster)
        super().block(block)

    def op(self, op: Op) -> Op:
        hops = max((self.hops.get(operand, 0) for operand in op.operands), default=0)
        waits = op.kind is Kind.LOAD or (op.kind is Kind.RECEIVE and op.channel.reorders)
        self.hops[op] = hops + waits if self.affine.nests[op] else 0
        if op.kind is not Kind.LOAD:
            return self.copy(op)
        if op not in self.parts:
            self._fetch(self.affine.sites[op], hops)
        return self.parts[op]

    def _pace(self, site: Site, size: int, alignment: int) -> Fraction | None:
        """Its mean stride, if it can be asked for ahead and in bursts."""
        array, pace = array_of(site), self.patterns.mean_stride(site)
        if not pace or not size <= alignment <= self.links[array].word_bytes <= WIDEST_COALESCED_WORD:
            return None
        loop = site.nest[-1]
        if self.patterns.too_sparse(array, ceil(abs(pace)), size, alignment) or self.patterns.drain_in(loop, array):
            return None
        return None if site.op in self.affine.per_loop(_recurrent_loads, loop) else pace

    def _fetch(self, first: Site, hops: int) -> None:
        b = self.b
        array = array_of(first)
        cluster = self.clusters[first.op]
        starts, size = placement(cluster)
        alignment = alignment_of(cluster)
        # A unit answers in order, so a read that waits for another must not queue behind it in the same unit.
        key = array, size, hops if first.nest else 0
        blank = Gatherer(array=array, alignment=alignment, size=size)
        if pace := self._pace(first, size, alignment):
            self.walks[first.nest[-1], array] += 1
            key = (*key, pace < 0, self.walks[first.nest[-1], array])
            blank = replace(blank, patience=PATIENCE, descending=pace < 0)
            if first.op.guard.constant == 1:
                self.bursting.add(first.op.span)
        unit = self.units.setdefault(key, blank)
        unit.alignment = min(unit.alignment, alignment)
        offset = b.sub(own_offset(self, first), starts[first])
        b.effect(Kind.REQUEST, self[first.op.guard], b.assume(offset, Range(0, max(offset.type.hi, 0))), attr=unit)
        reply = b.effect(Kind.REPLY, self[first.op.guard], attr=unit, type=Range.of_bits(8 * size))
        self.parts.update((site.op, b.field(reply, 8 * start, 8 * site.size)) for site, start in starts.items())
