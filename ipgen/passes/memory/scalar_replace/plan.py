"""Chooses what one round of scalar replacement does: which groups live across iterations, and which reads stay."""

from dataclasses import replace

from ipgen.analysis.affine import Site
from ipgen.analysis.dependence import comparable_sites
from ipgen.analysis.guards import Conjunction, literals, rejoined
from ipgen.analysis.reuse import Element, Reuse, ReuseGroup, is_stale
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, Loop, Op, loops_in
from ipgen.passes.memory.scalar_replace.delay_lines import MAX_CHAIN, MAX_RING
from ipgen.passes.memory.scalar_replace.speculation import can_preload

_MAX_PREDICATES = 32  # under which one element is known


class Plan:
    """A group is best preloaded: its first values are read before the loop, and the reads behind its root go.

    Where that might read out of range, each value travels with a valid bit instead, and stale reads fill the gaps.
    That costs more, so it is the plan only when no other replacement is left that could make a preload safe.
    """

    def __init__(self, function: Function) -> None:
        self.reuse = Reuse(function)
        self.groups: dict[Loop, list[ReuseGroup]] = {}
        self.replaced: dict[Op, Element] = {}  # the accesses to the elements that become scalars
        self.loads: dict[Op, Conjunction] = {}  # the reads among them that stay, each with its new predicate
        self.generators: set[Op] = set()  # the accesses among them that start a scalar afresh
        self.live_in: set[Element] = set()  # the carried elements that an iteration may read before it writes them
        self.preloaded = True

        loops = list(loops_in(function.body))
        sites = {loop: comparable_sites(self.reuse.affine, loop) for loop in loops}
        candidates = {loop: self._candidates(loop, sites[loop]) for loop in loops}
        for loop in loops:
            for group in candidates[loop]:
                if group.edges and can_preload(self.reuse.affine, group) and self._is_legal(group, sites[loop]):
                    self._carry(group)
        for element in self.reuse.elements:
            if element.first.op not in self.replaced:
                self._forward(element)
        if not self.replaced:
            self.preloaded = False
            for loop in loops:
                self._carry_with_valid_bits(loop, candidates[loop], sites[loop])

    def promotes(self, group: ReuseGroup) -> bool:
        """Whether all of the group's accesses leave the loop, its writes too."""
        return self.preloaded and group.invariant

    def _candidates(self, loop: Loop, sites: list[Site]) -> list[ReuseGroup]:
        parts = (group if group.invariant else _flow(group) for group in self.reuse.groups(loop, sites))
        return [group for group in parts if group and (group.invariant or self._feeds_itself(group))]

    def _feeds_itself(self, group: ReuseGroup) -> bool:
        """Its guards may keep its writes from its reads. To carry a value between them would make a false cycle."""
        return self.reuse.may_reach(group.sites, [site for site in group.sites if not site.writes], group.loop)

    def _is_legal(self, group: ReuseGroup, sites: list[Site]) -> bool:
        """No other write may reach the group's reads. A write that leaves the loop may reach nothing else."""
        own = group.sites
        others = [site for site in sites if site not in own]
        if self.reuse.may_reach(others, [site for site in own if not site.writes], group.loop):
            return False
        return not (self.promotes(group) and self.reuse.may_reach(own, others, group.loop))

    def _carry_with_valid_bits(self, loop: Loop, candidates: list[ReuseGroup], sites: list[Site]) -> None:
        """The reads stay, so this pays only where it rids an array of every fence in the loop."""
        groups = [group for group in candidates if _needs_a_fence(group) and self._is_legal(group, sites)]
        carried = {site for group in groups for site in group.sites}
        exposed = [site for site in sites if not (site.writes or site in carried or is_stale(site))]
        for group in groups:
            rivals = [site for site in exposed if self.reuse.may_overlap(site.place, group.place)]
            if not self.reuse.may_reach(sites, rivals, loop):
                self._carry(group)

    def _carry(self, group: ReuseGroup) -> None:
        self.groups.setdefault(group.loop, []).append(group)
        fed = {edge.sink for edge in group.edges}
        for element in group.elements.values():
            self.replaced.update((site.op, element) for site in element.sites)
            if element not in fed:
                self.generators.add(element.first.op)
            loads = _loads(element, killed=set())
            if loads:
                self.live_in.add(element)
            if element not in fed or not self.preloaded:
                self.loads |= loads

    def _forward(self, element: Element) -> None:
        """Reuse at distance 0."""
        loads = _loads(element, self.reuse.killed) if len(element.sites) > 1 else None
        if loads is None or all(loads.get(read.op) == literals(read.op.guard) for read in element.reads):
            return
        self.replaced.update((site.op, element) for site in element.sites)
        self.loads |= loads
        self.generators.update(site.op for site in element.sites if site.op in loads or site.op in self.reuse.killed)


def _loads(element: Element, killed: set[Op]) -> dict[Op, Conjunction]:
    """The reads whose value is not available, each under the weakest predicate that keeps it in range."""
    loads: dict[Op, Conjunction] = {}
    available: list[Conjunction] = []  # wherever any of these holds
    for site in element.sites:
        predicate = literals(site.op.guard)
        if site.op in killed:
            available = []
        if site.writes:
            available = rejoined([*available, predicate])[:_MAX_PREDICATES]
        elif not any(known <= predicate for known in available):
            loads[site.op] = next(weaker for weaker in element.predicates if weaker <= predicate)
            available = [loads[site.op]]
    return loads


def _flow(group: ReuseGroup) -> ReuseGroup | None:
    """The part from the first write to the last read that it feeds and that delay lines can reach, if there is any.

    Reuse between reads alone is left to the window of a burst read, which needs no preload.
    """
    elements = group.elements
    written = next((distance for distance, element in elements.items() if element.writes), None)
    if written is None:
        return None
    # A root that every iteration touches makes a preload possible, so it may stand a little ahead of the write.
    roots = [at for at, element in elements.items() if 0 <= written - at <= MAX_CHAIN and element.always_touched]
    kept = [max(roots, default=written)]
    longest = MAX_RING if isinstance(group.place, Global) and group.loop.unroll == 1 else MAX_CHAIN
    longest = min(longest, group.loop.index.type.hi)  # no value comes from before the first iteration
    for distance in elements:
        if 0 < distance - kept[-1] <= longest:
            kept.append(distance)
    while kept and not elements[kept[-1]].reads:
        kept.pop()
    if kept and kept[-1] > written:
        return replace(group, elements={distance - kept[0]: elements[distance] for distance in kept})
    # No iteration feeds another, but a write under a condition may feed a read in its own.
    return replace(group, elements={0: elements[written]}) if elements[written].read_after_write else None


def _needs_a_fence(group: ReuseGroup) -> bool:
    return isinstance(group.place, Global) and {site.writes for site in group.sites} == {True, False}
