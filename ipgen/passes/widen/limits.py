"""How many lanes an innermost loop can use, whatever room the part has, and what stops it from using more."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import gcd

from ipgen.analysis.affine import Site
from ipgen.analysis.congruence import congruence
from ipgen.analysis.cycles import on_cycles
from ipgen.analysis.dependence import by_place, distance
from ipgen.analysis.graphs import spread
from ipgen.analysis.independence import data_flow, sites_in
from ipgen.analysis.patterns import Patterns, is_optional
from ipgen.analysis.recurrences import Recurrences
from ipgen.ir.attributes import Channel, Global, Storage
from ipgen.ir.nodes import Carry, Function, Kind, Loop, Op, operations
from ipgen.ir.ops import PURE
from ipgen.ir.rounding import ceil_div, power_of_two_from, power_of_two_within
from ipgen.ir.units import cache_of
from ipgen.passes.base import Context
from ipgen.passes.loops.reductions import KINDS
from ipgen.passes.loops.reductions.recognize import Recognizer
from ipgen.passes.lower.addresses import MAX_ITEM_BYTES, alignment_of, array_of, clusters, placement
from ipgen.passes.lower.speculate.clipped import clipped_sweeps
from ipgen.passes.lower.speculate.strided import strided_sweeps
from ipgen.passes.memory.partition import MAX_BANKS
from ipgen.passes.widen.allowance import Limit
from ipgen.passes.widen.area import datapath

MOST_LANES = 128  # bytes in the widest bus word
MOST_OPERATIONS = 2048  # in all the lanes of one pipeline. Scheduling and simulating more takes minutes
TOO_LARGE = "more would take too long to compile"
_MOST_APPENDS = 8  # their multiplexers grow with the square
_FULL = 0.8  # of a port's bytes. The rest is not worth twice the lanes
_COPIABLE = {*PURE, Kind.LOAD, Kind.STORE, Kind.GET, Kind.SET} - {Kind.EXTERN}
_BITWISE = {Kind.AND, Kind.OR, Kind.XOR, Kind.WRAP, Kind.ASSUME, Kind.SELECT}


def lanes_to_fill(word_bytes: int, bytes_a_lane: int) -> int:
    lanes = 1
    while lanes * bytes_a_lane < _FULL * word_bytes:
        lanes *= 2
    return lanes


def full_port(arrays: Iterable[Global], word_bytes: int) -> str:
    names = " and ".join(dict.fromkeys(f"`{array.name}`" for array in arrays))
    return f"the {8 * word_bytes}-bit port of {names} is full"


class Limits:
    def __init__(self, function: Function, context: Context) -> None:
        self.function, self.context = function, context
        self.patterns = Patterns(function, context.links)
        self.affine = self.patterns.affine
        self._sites = by_place(self.affine.sites.values())

    def of(self, loop: Loop) -> Limit:
        """The lowest, and of those the first."""
        return self.apart_from_ports(loop, *self._ports(loop))

    def apart_from_ports(self, loop: Loop, *others: Limit) -> Limit:
        if obstacle := next(self._obstacles(loop), None):
            return Limit(1, obstacle)
        return min([*others, *self._sizes(loop)], key=lambda limit: limit.lanes)

    def _obstacles(self, loop: Loop) -> Iterator[str]:
        if any(outer.ii for outer in (loop, *self.affine.nests[loop])):
            yield "pipeline() sets its rate"
        for op in operations(loop.body):
            if op.kind not in _COPIABLE:
                yield _why_in_turn(op)
        if loop.trips is None:
            yield "the number of iterations is not known when it starts"
        yield from self._recurrences(loop)
        yield from self._scattered(loop)

    def _sizes(self, loop: Loop) -> Iterator[Limit]:
        trips = loop.most_trips
        yield Limit(power_of_two_from(trips), f"it has at most {trips} iteration{'s' * (trips > 1)}")
        sites = sites_in(self.affine, loop.body)
        for place, own in by_place(sites).items():
            if isinstance(place, Storage):
                yield from self._banks(loop, place, own)
            elif any(site.writes and self._appends(site) for site in own):
                yield Limit(_MOST_APPENDS, f"each lane may append to `{place.name}` at any place")
        ops, allowance = datapath(loop), self.context.allowance
        counts = Counter(map(allowance.operator_name, ops))
        for name, most in self.function.max_operators:
            if counts[name]:
                yield Limit(power_of_two_within(most // counts[name]), f"`max_operators` allows {most} of {name}")
        if cap := allowance.caps.get(loop.span):
            yield cap
        yield Limit(MOST_LANES, "ipgen gives a loop no more")
        yield Limit(power_of_two_within(MOST_OPERATIONS // max(len(ops), 1)), TOO_LARGE)

    def _recurrences(self, loop: Loop) -> Iterator[str]:
        cyclic = on_cycles(loop)
        flow = data_flow(loop.body)
        for carry in loop.carries:
            counts = carry.current not in self.affine.residue(carry.current).atoms
            if carry.current in cyclic and not counts and not self._is_reduction(loop, carry, cyclic, flow):
                name = f"`{carry.current.name}`" if carry.current.name else "a value"
                yield f"each iteration needs {name} from the one before"
        for place, sites in by_place(site for site in sites_in(self.affine, loop.body) if site.op in cyclic).items():
            pairs = ((write, read) for write in sites if write.writes for read in sites if not read.writes)
            if isinstance(place, Storage) and any(distance(self.affine, *pair, loop) is not None for pair in pairs):
                yield f"an iteration may read what an earlier one wrote to `{place.name}`"

    def _is_reduction(self, loop: Loop, carry: Carry, cyclic: set[Op], flow: dict[object, list[object]]) -> bool:
        """Whether the lanes' terms can be joined before they meet the variable."""
        for kind in KINDS:
            if Recognizer(loop, kind).recognize(carry):
                return kind.exact or not Recurrences(loop, self.context.latency, self.function).slow
        dependent = spread([carry.current], flow)
        return all(op.kind in _BITWISE for op in cyclic if op in dependent and op is not carry.current)

    def _scattered(self, loop: Loop) -> Iterator[str]:
        patterns = self.patterns
        sites = [site for site in sites_in(self.affine, loop.body) if isinstance(site.place, Global)]
        unsure = [site for site in sites if not site.writes and isinstance(patterns.read_stride(site), str)]
        bounded = [site for site in unsure if all(array_of(site).shape)]
        sweeps = [*clipped_sweeps(patterns, [s for s in sites if not s.writes]), *strided_sweeps(patterns, bounded)]
        swept = {site for sweep in sweeps for site in sweep.sites}
        for site in sites:
            why = patterns.stride(site) if site.writes or site in swept else patterns.read_stride(site)
            if isinstance(why, str) and not (site.writes and self._appends(site)):
                yield f"`{site.place.name}` is {'written' if site.writes else 'read'} an element at a time: {why}"
        for stride, cluster in self._streams(loop):
            if why := patterns.too_sparse(array_of(cluster[0]), stride, placement(cluster)[1], alignment_of(cluster)):
                yield f"`{cluster[0].place.name}` does not burst: {why}"

    def _appends(self, site: Site) -> bool:
        return isinstance(self.patterns.stride(site), str) and self.patterns.appends(site)

    def _streams(self, loop: Loop) -> Iterator[tuple[int, list[Site]]]:
        """The accesses that will share a unit, and the bytes by which they move."""
        groups: dict[tuple[object, ...], list[Site]] = defaultdict(list)
        for site in sites_in(self.affine, loop.body):
            if isinstance(site.place, Global):
                stride = array_of(site).dtype.itemsize if self._appends(site) else self.patterns.stride(site)
                groups[stride, site.place, site.writes, site.offset.variable].append(site)
        for (stride, *_), sites in groups.items():
            if isinstance(stride, int):
                yield from ((abs(stride), cluster) for cluster in clusters(sites, MAX_ITEM_BYTES))

    def _ports(self, loop: Loop) -> Iterator[Limit]:
        """A read that whole runs of the loop skip, as that behind a line buffer, is left out if others are sure."""
        ports: dict[tuple[int, bool], list[tuple[int, Site]]] = defaultdict(list)
        for stride, (site, *_) in self._streams(loop):
            ports[self.context.links[array_of(site)].location, site.writes].append((stride, site))
        for (_, writes), streams in ports.items():
            link = self.context.links[array_of(streams[0][1])]
            steady = sum(stride for stride, site in streams if not is_optional(self.affine, site))
            traffic = max(steady if writes else ceil_div(steady, link.banks), *(stride for stride, _ in streams))
            word = link.word_bytes
            yield Limit(lanes_to_fill(word, traffic), full_port((array_of(site) for _, site in streams), word))

    def _banks(self, loop: Loop, ram: Storage, sites: list[Site]) -> Iterator[Limit]:
        """Each lane needs a bank of its own. A small array that is only read here can be copied instead."""
        is_small = ram.depth * ram.width <= self.context.target.part.ram.lut_ram_bits
        if is_small and not any(site.writes for site in sites):
            return
        if ram.pinned or ram.end:
            yield Limit(1, f"other stages use `{ram.name}`, so it cannot be split into banks")
        for other in self._sites[ram]:
            if other.nest and other.writes and self._step(other) is None:
                yield Limit(1, f"`{ram.name}` is written at a computed index on line {other.op.span.line}")
        for site in sites:
            if not (step := self._step(site)):
                yield Limit(1, f"the index of `{ram.name}` does not move evenly with the loop")
                continue
            poly, modulus = congruence(self.affine, site.element)
            others = (by for term, by in poly.variable.terms.items() if term != (loop.index,))
            rest = gcd(modulus, *(by for by in others if abs(by) >= step))  # a smaller term picks a column
            lanes = 1 if rest % step else rest // step & -(rest // step)
            if rest and lanes <= loop.index.type.hi:
                yield Limit(lanes, f"more would not each keep to one bank of `{ram.name}`")
            yield Limit(power_of_two_within(MAX_BANKS // len(sites)), f"`{ram.name}` would need too many banks")

    def _step(self, site: Site) -> int | None:
        """The elements by which an on-chip access moves in each iteration."""
        parts = self.affine.slope(congruence(self.affine, site.element).poly, site.nest[-1])
        return abs(parts[0].constant) if parts and parts[0].constant is not None else None


def _why_in_turn(op: Op) -> str:
    if cache_of(op.attr):
        return f"`{op.array.name}` goes through a cache, which serves one access a cycle"
    if isinstance(op.attr, Channel):
        return f"the pipe `{op.attr.name}` moves one element a cycle" if op.attr.pipe else "it runs as threads"
    if op.kind in (Kind.DRAIN, Kind.FENCE):
        return f"it waits for writes to `{op.array.name}`"
    if op.kind is Kind.EXTERN:
        return f"the area of your own module on line {op.span.line} is not known"
    return f"the operation on line {op.span.line} must keep its order"
