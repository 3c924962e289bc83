"""Reuse analysis: which accesses touch the same elements, how many iterations apart, and what may come between."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise, product
from typing import NamedTuple

from ipgen.analysis.affine import READS, Affine, Place, Site, place_of
from ipgen.analysis.dependence import feeds, may_overlap, plainly_apart
from ipgen.analysis.guards import Conjunction, literals, rejoined
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Channel, Storage
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, operations

_MAX_LIVE = 64  # elements of one array in a block; every write is compared with each


class Element:
    """The accesses of one block to just the same bytes, in program order. Their reuse distance is 0."""

    def __init__(self, sites: list[Site]) -> None:
        self.sites = sites
        self.first = sites[0]
        self.reads = [site for site in sites if not site.writes]
        self.writes = [site for site in sites if site.writes]

    @cached_property
    def predicates(self) -> list[Conjunction]:
        """Where any of these holds, the block touches the element, so it is in range. The weakest is first."""
        return rejoined(literals(site.op.guard) for site in self.sites)

    @property
    def always_touched(self) -> bool:
        return not self.predicates[0]

    @property
    def read_after_write(self) -> bool:
        return any(earlier.writes and not later.writes for earlier, later in pairwise(self.sites))


class ReuseEdge(NamedTuple):
    """`sink` is the element that `source` was, `distance` iterations before."""

    source: Element
    sink: Element
    distance: int


@dataclass(eq=False)
class ReuseGroup:
    """Elements of a loop's body that walk the same path. `elements` has each by its distance behind the root."""

    loop: Loop
    elements: dict[int, Element]
    strides: tuple[int | None, ...]  # of each subscript in an iteration, if that is a constant

    @property
    def root(self) -> Element:
        return next(iter(self.elements.values()))

    @property
    def place(self) -> Place:
        return self.root.first.place

    @property
    def sites(self) -> list[Site]:
        return [site for element in self.elements.values() for site in element.sites]

    @property
    def read(self) -> Site:
        return next(site for site in self.sites if not site.writes)

    @property
    def invariant(self) -> bool:
        return all(stride == 0 for stride in self.strides)

    @property
    def edges(self) -> list[ReuseEdge]:
        if self.invariant:
            return [ReuseEdge(self.root, self.root, 1)]
        return [ReuseEdge(source, sink, far - near) for (near, source), (far, sink) in pairwise(self.elements.items())]


class Reuse:
    """The analysis of one function. A stale LOAD belongs to no element, as it must not stand in for a fresh one."""

    def __init__(self, function: Function) -> None:
        self.affine = Affine(function.body)
        self.may_overlap = partial(may_overlap, may_alias=function.may_alias)
        alike: dict[object, list[Site]] = defaultdict(list)
        for site in self.affine.sites.values():
            if not is_stale(site):
                alike[site.nest, site.address].append(site)
        self.elements = [Element(sites) for sites in alike.values()]
        self._element_of = {site.op: element for element in self.elements for site in element.sites}
        self.killed: set[Op] = set()  # the accesses that no value from earlier in their block is sure to reach
        self._find_kills(function.body)

    def may_reach(self, sources: Iterable[Site], sinks: Iterable[Site], loop: Loop | None) -> bool:
        """Whether a write among `sources` may hit the bytes of a sink: in one run of `loop`, or else of one block."""
        for write, sink in product((site for site in sources if site.writes), sinks):
            if not self.may_overlap(write.place, sink.place):
                continue
            if feeds(self.affine, write, sink, loop) if loop else not plainly_apart(write, sink):
                return True
        return False

    def groups(self, loop: Loop, sites: list[Site]) -> Iterator[ReuseGroup]:
        """Partitions those of `sites` that stand in the loop's own body and move evenly with it, or not at all."""
        own = (self._element_of[site.op] for site in sites if site.nest[-1] is loop and not is_stale(site))
        paths: dict[object, dict[int, Element]] = defaultdict(dict)
        for element in dict.fromkeys(own):
            site = element.first
            lead = self._lead(site, loop)
            if lead is not None:
                path = subscripts_at(site, Poly.of(loop.index) - lead)
                paths[site.place, site.size, path][lead] = element
        for by_lead in paths.values():
            front = max(by_lead)
            elements = {front - lead: by_lead[lead] for lead in sorted(by_lead, reverse=True)}
            root = by_lead[front].first
            following = subscripts_at(root, Poly.of(loop.index) + 1)
            strides = tuple((after - now).constant for after, now in zip(following, root.subscripts, strict=True))
            yield ReuseGroup(loop, elements, strides)

    def _lead(self, site: Site, loop: Loop) -> int | None:
        """The iterations by which `a[i + 2]` is ahead of `a[i]`. None unless the subscripts are affine in the loop."""
        lines = [self.affine.slope(subscript, loop) for subscript in site.subscripts]
        if not all(lines):
            return None
        for slope, start in filter(None, lines):
            if slope.constant:
                return start.offset // slope.constant
        return None if any(self.affine.varies(subscript, loop) for subscript in site.subscripts) else 0

    def _find_kills(self, block: Block) -> None:
        live: dict[Place, list[Element]] = defaultdict(list)
        for node in block:
            if isinstance(node, Loop):
                self._find_kills(node.body)
            if isinstance(node, Op) and node in self._element_of:
                self._visit(self.affine.sites[node], live)
                continue
            for op in operations([node]):  # an inner loop's writes, a FILL or a FENCE
                if op.kind not in READS and (changed := place_of(op)):
                    for place in live:
                        if self.may_overlap(place, changed):
                            live[place].clear()
                elif isinstance(op.attr, Channel) and op.attr.barrier:  # another process has its turn
                    for place in live:
                        if isinstance(place, Storage) and place.pinned:
                            live[place].clear()

    def _visit(self, site: Site, live: dict[Place, list[Element]]) -> None:
        element = self._element_of[site.op]
        if element not in live[site.place]:
            self.killed.add(site.op)
        if site.writes:
            for place, elements in live.items():
                if self.may_overlap(place, site.place):
                    live[place] = [other for other in elements if not self.may_reach([site], [other.first], None)]
        if element not in live[site.place]:
            live[site.place] = [*live[site.place], element][-_MAX_LIVE:]


def is_stale(site: Site) -> bool:
    return site.op.kind is Kind.LOAD and site.op.access.stale_in is not None


def subscripts_at(site: Site, iteration: Poly) -> tuple[Poly, ...]:
    """Where the access is in that iteration of its loop."""
    return tuple(subscript.substitute({site.nest[-1].index: iteration}) for subscript in site.subscripts)
