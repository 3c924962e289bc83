"""Finds the stores that can be made as one write."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from math import gcd

from ipgen.analysis.affine import Site, place_of
from ipgen.analysis.dependence import distance, may_overlap
from ipgen.analysis.guards import implies
from ipgen.analysis.patterns import Patterns
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Block, Function, Kind, Node, Op, blocks, operations
from ipgen.passes.lower.addresses import MAX_ITEM_BYTES, array_of, clusters, placement


class Batch:
    """Neighbouring stores of one block. They are made as one write, where the last of them stood."""

    def __init__(self, cluster: list[Site], order: Mapping[Op, int]) -> None:
        self.starts, self.size = placement(cluster)
        self.lowest = cluster[0]
        self.array = array_of(self.lowest)
        self.sites = sorted(cluster, key=lambda site: order[site.op])
        self.footprint = _footprint(cluster)
        self.grain = gcd(*self.starts.values(), *(site.size for site in cluster))


def _footprint(cluster: list[Site]) -> list[Site]:
    """A few wide accesses that stand for all of them in the dependence test.

    That test goes axis by axis and reads guards, so each stands only for stores in its row that imply its guard.
    """
    parts: list[list[Site]] = []
    for site in cluster:
        in_row = (part for part in parts if part[0].axes[:-1] == site.axes[:-1])
        if part := next((part for part in in_row if implies(site.op.guard, part[0].op.guard)), None):
            part.append(site)
        else:
            parts.append([site])
    return [replace(part[0], size=placement(part)[1]) for part in parts]


def find_batches(function: Function, patterns: Patterns) -> dict[Op, Batch]:
    """Every store is in one batch. The key is the batch's last."""
    order = {op: position for position, op in enumerate(patterns.affine.sites)}
    batches = {}
    for block in blocks(function.body):
        for stores in _sinkable(patterns, block):
            batches.update((batch.sites[-1].op, batch) for batch in _neighbours(patterns, stores, order))
    return batches


def _sinkable(patterns: Patterns, block: Block) -> Iterator[list[Site]]:
    """Groups of stores at constant distances, with nothing between them that could notice if all sank to the last."""
    pending: dict[tuple[Global, Poly], list[Site]] = {}
    for node in block:
        store = patterns.affine.sites[node] if isinstance(node, Op) and node.kind is Kind.STORE else None
        own = store and (array_of(store), store.offset.variable)
        for key in list(pending):
            if key != own and _interferes(patterns, node, store, pending[key]):
                yield pending.pop(key)
        if store and own:
            pending.setdefault(own, []).append(store)
    yield from pending.values()


def _interferes(patterns: Patterns, node: Node, store: Site | None, pending: list[Site]) -> bool:
    array = pending[0].place
    if store:
        if not may_overlap(store.place, array, patterns.may_alias):
            return False
        return any(distance(patterns.affine, site, store, None) is not None for site in pending)
    touched = (op.attr if op.kind is Kind.DRAIN else place_of(op) for op in operations([node]))
    return any(isinstance(other, Global) and may_overlap(other, array, patterns.may_alias) for other in touched)


def _neighbours(patterns: Patterns, stores: list[Site], order: Mapping[Op, int]) -> list[Batch]:
    word = patterns.links[array_of(stores[0])].word_bytes
    widest = MAX_ITEM_BYTES if stores[0].nest else word
    batches = [Batch(cluster, order) for cluster in clusters(stores, word, widest)]
    for lower, upper in pairwise(batches):
        if lower.lowest.offset.offset + lower.size > upper.lowest.offset.offset:
            return [Batch([site], order) for site in stores]  # batches that overlap could swap their order
    return batches
