"""How many iterations lie between a write to an on-chip array and a read that needs it."""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise, product
from operator import and_

from ipgen.analysis.affine import Affine, Site
from ipgen.analysis.dependence import MAX_PAIRS, by_place, common_loops, distance
from ipgen.analysis.integer_sets import IntegerSets, within_budget
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Block, Kind, Loop, Op, Parallel

_MAX_MEASURED = 256  # pairs of accesses in one nest whose distance is worth an integer program


def storage_distances(loop: Loop) -> dict[Storage, int | None]:
    """`Loop.distances` for `loop`, counting the iterations that it has once its inner loops are flattened."""
    affine = Affine([loop])
    timeline = _Timeline(affine)
    result: dict[Storage, int | None] = {}
    alike: dict[object, int | None] = {}  # the banks of an array mostly have the same accesses
    for place, sites in by_place(affine.sites.values()).items():
        sets = [site for site in sites if site.writes]
        gets = [site for site in sites if not site.writes]
        if isinstance(place, Storage) and len(sets) * len(gets) <= MAX_PAIRS:
            if (pattern := tuple(_pattern(affine, site) for site in sites)) not in alike:
                alike[pattern] = _least_distance(timeline, sets, gets)
            result[place] = alike[pattern]
    return result


def _pattern(affine: Affine, site: Site) -> object:
    """All that its distances depend on. Where it stands in an innermost loop has no bearing on them."""
    place = site.nest if site.nest[-1].innermost else site.op
    return site.writes, place, site.op.guard, site.element, frozenset(affine.assumed(site.op.operands[-1]).items())


def _least_distance(timeline: "_Timeline", sets: list[Site], gets: list[Site]) -> int | None:
    distances: list[int] = []
    dependences = [(*found, *pair) for pair in product(sets, gets) for found in _dependences(timeline.affine, *pair)]
    for carrier, apart, write, read in dependences:
        if all(apart < other for other in distances):
            flat = apart if carrier and carrier.innermost else timeline.between(write, read, carrier)
            if flat is not None:
                distances.append(max(flat, apart))
    return min(distances, default=None)


def _dependences(affine: Affine, write: Site, read: Site) -> Iterator[tuple[Loop | None, int]]:
    """Each loop that may carry the value, or None for none, and the fewest of its iterations that this takes."""
    if not _in_one_phase(write, read) and distance(affine, write, read, None) is not None:
        yield None, 1
    for carrier in reversed(common_loops(write.nest, read.nest)):
        if (apart := distance(affine, write, read, carrier)) is not None:
            yield carrier, max(apart, _circular_distance(affine, write, read, carrier))


def _circular_distance(affine: Affine, write: Site, read: Site, loop: Loop) -> int:
    """If both go round a ring buffer, as `ring[(i + 5) & 7]` and `ring[i & 7]` do, the iterations between them."""
    periods: list[int] = []
    lines = []
    for site in (write, read):
        index = site.element
        if (atom := index.atom) and atom.kind is Kind.WRAP:
            periods.append(1 << atom.range.width)
            index = affine.poly(atom.operands[0])
        lines.append(affine.slope(index, loop))
    match lines:
        case [(step, ahead), (other_step, behind)] if periods and step == other_step and step.constant in (1, -1):
            lead = (ahead - behind).constant
            return 1 if lead is None else (lead * step.offset - 1) % min(periods) + 1
    return 1


def _in_one_phase(write: Site, read: Site) -> bool:
    """Whether a flat loop makes `read` no later than `write`, when both belong to one iteration of the nest."""
    if write.nest != read.nest:
        return False
    body = write.nest[-1].body
    if write.nest[-1].innermost:
        return True
    return all(isinstance(node, Op) for node in body[body.index(write.op) : body.index(read.op)])


class _Timeline:
    """Lower bounds on the iterations of a flattened nest. An inner loop takes at least one, even if it is skipped."""

    def __init__(self, affine: Affine) -> None:
        self.affine = affine
        self.measured = 0

    def between(self, write: Site, read: Site, carrier: Loop | None) -> int | None:
        """The fewest from `write` to a `read` of the same element. None if there is no such read."""
        common = common_loops(write.nest, read.nest)
        if any(isinstance(node, Parallel) for loop in (*write.nest, *read.nest) for node in loop.body):
            return 1  # such a nest is never flattened
        depth = common.index(carrier) if carrier else len(common) - 1
        body = common[depth].body
        first, second = (body.index(_path(site)[depth + 1]) for site in (write, read))
        if carrier is None and first > second:
            return None
        self.measured += 1
        if self.measured > _MAX_MEASURED or (carrier is None and common in (write.nest, read.nest)):
            return 1
        later = self._renaming(read, depth + (carrier is None))
        time = self._rest(write, depth + 1) + self._so_far(read, depth + 1).substitute(later)
        skipped = later[carrier.index] - carrier.index - 1 if carrier else Poly()
        if carrier:
            time += skipped * max(_length(body), 1) + _after(body, first) + _before(body, second)
        else:
            time += _length(body[first + 1 : second])
        with within_budget():
            sets = IntegerSets(self.affine, looks_into=lambda _: False)
            gap = write.element - read.element.substitute(later)
            facts = [gap, -gap, skipped, *self._facts(write), *(fact.substitute(later) for fact in self._facts(read))]
            points = sets.typed(reduce(and_, map(sets.not_negative, facts)))
            return sets.least(time + 1, points)
        return 1

    def _renaming(self, site: Site, depth: int) -> dict[Op, Poly]:
        """New names for the values that change inside the loop at that depth."""
        atoms = site.element.atoms.union(*(fact.atoms for fact in self._facts(site)))
        private = [atom for atom in atoms if len(self.affine.nests.get(atom, ())) > depth]
        private.sort(key=lambda atom: atom.serial)
        return {atom: Poly.of(Op(atom.kind, (), atom.type, atom.span)) for atom in private}

    def _facts(self, site: Site) -> Iterator[Poly]:
        """None of these is negative where the access is made."""
        for loop in site.nest:
            yield Poly.of(loop.index)
            if loop.trips is not None:
                yield self.affine.poly(loop.trips) - loop.index - 1
        for atom, bounds in self.affine.assumed(site.op.operands[-1]).items():
            yield from (Poly.of(atom) - bounds.lo, Poly.of(bounds.hi) - atom)

    def _so_far(self, site: Site, depth: int) -> Poly:
        """Those before the access's own, in this run of the loop at that depth."""
        time = Poly()
        for loop, node in pairwise(_path(site)[depth:]):
            assert isinstance(loop, Loop)
            time += Poly.of(loop.index) * max(_length(loop.body), 1) + _before(loop.body, loop.body.index(node))
        return time

    def _rest(self, site: Site, depth: int) -> Poly:
        """Those after the access's own, in this run of the loop at that depth."""
        time = Poly()
        for loop, node in pairwise(_path(site)[depth:]):
            assert isinstance(loop, Loop)
            time += _after(loop.body, loop.body.index(node))
            if loop.counted and loop.trips is not None:
                time += (self.affine.poly(loop.trips) - loop.index - 1) * max(_length(loop.body), 1)
        return time


def _path(site: Site) -> tuple[Op | Loop, ...]:
    return *site.nest, site.op


def _length(block: Block) -> int:
    """The fewest iterations that the loops of a block take."""
    total = 0
    for loop in block:
        if isinstance(loop, Loop):
            trips = loop.trips.type.lo if loop.trips and loop.counted and loop.guard.constant == 1 else 0
            total += max(trips * max(_length(loop.body), 1), 1)
    return total


def _before(body: Block, at: int) -> int:
    """An operation runs with the first iteration of the loop after it, or else with the last of the loop before it."""
    return max(_length(body[:at]) - (not _length(body[at:])), 0)


def _after(body: Block, at: int) -> int:
    return max(_length(body[at + 1 :]) - isinstance(body[at], Op), 0)
