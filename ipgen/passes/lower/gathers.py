"""Gather lowering: a read that is no stream becomes a split transaction. Neighbouring reads share one.

x = a[index]    ->    request a, index; x = reply a
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ipgen.analysis.affine import Affine, Site
from ipgen.ir.attributes import Global
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Function, Kind, Op, Parallel
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range
from ipgen.ir.units import Gatherer, Link
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.lower.addresses import alignment_of, array_of, clusters, own_offset, placement


@compiler_pass(Level.UNITS)
def make_gathers(function: Function, context: Context) -> Function:
    return _Gatherers(function, context.links).function(function)


class _Gatherers(Rewriter):
    def __init__(self, function: Function, links: Mapping[Global, Link]) -> None:
        super().__init__(function.span)
        self.affine = Affine(function.body)
        self.links = links
        self.clusters: dict[Op, list[Site]] = {}
        self.parts: dict[Op, Op] = {}
        self.hops: dict[Op, int] = {}  # round trips to memory that a value waits for, within its nest
        self.units: dict[tuple[Global, int, int], Gatherer] = {}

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

    def _fetch(self, first: Site, hops: int) -> None:
        b = self.b
        array = array_of(first)
        cluster = self.clusters[first.op]
        starts, size = placement(cluster)
        # A unit answers in order, so a read that waits for another must not queue behind it in the same unit.
        key = array, size, hops if first.nest else 0
        alignment = alignment_of(cluster)
        unit = self.units.setdefault(key, Gatherer(array=array, alignment=alignment, size=size))
        unit.alignment = min(unit.alignment, alignment)
        offset = b.sub(own_offset(self, first), starts[first])
        b.effect(Kind.REQUEST, self[first.op.guard], b.assume(offset, Range(0, max(offset.type.hi, 0))), attr=unit)
        reply = b.effect(Kind.REPLY, self[first.op.guard], attr=unit, type=Range.of_bits(8 * size))
        self.parts.update((site.op, b.field(reply, 8 * start, 8 * site.size)) for site, start in starts.items())
