"""Chooses the lanes and the block for a contraction: the fewest lanes that come near the best rate that fits."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import ceil, prod

from ipgen.analysis.affine import Site
from ipgen.analysis.independence import sites_in
from ipgen.analysis.patterns import Patterns
from ipgen.analysis.recurrences import Recurrences
from ipgen.area import Area
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Kind, Loop, Op
from ipgen.ir.rounding import power_of_two_from
from ipgen.passes.lower.addresses import MAX_ITEM_BYTES, array_of
from ipgen.passes.memory.partition import MAX_BANKS
from ipgen.passes.widen.area import Areas, ram_area, shortage, times
from ipgen.passes.widen.contraction import Contraction, Feed, stride_along
from ipgen.passes.widen.limits import MOST_OPERATIONS, TOO_LARGE, full_port, lanes_to_fill

_SIDES = (64, 32, 16)  # of a block
_LANES = [1 << n for n in range(MAX_BANKS.bit_length())]
_USUAL_TRIPS = 256  # of an inner loop whose bound is known only at run time
_NEAR = 0.8  # of the best rate
_WORTHWHILE = 1.5  # iterations a cycle. Strips give one, for far less
_FEW_BANKS = 16
_BUFFERS = 2  # of each tile: one is filled while the other is used


class Candidate:
    """A contraction, with what the choice of its shape needs to know."""

    def __init__(self, contraction: Contraction, patterns: Patterns, areas: Areas) -> None:
        self.contraction, self.areas, self.links = contraction, areas, patterns.links
        inner = contraction.inner
        self.latency = Recurrences(inner, areas.context.latency).cycles
        self.step = [op for op in contraction.step if op.kind not in (Kind.WRAP, Kind.ASSUME)]
        self.kept = [*(carry.current for carry in inner.carries), *contraction.held]
        self.around = sites_in(patterns.affine, [*contraction.before, *contraction.after])
        fed = {site for feed in contraction.feeds for site in feed.sites}
        self.uniform = [site for site in sites_in(patterns.affine, inner.body) if site not in fed]
        self.area_of = {op: areas.of([op]) for op in (*self.step, *contraction.before, *contraction.after)}


@dataclass(frozen=True)
class Shape:
    nest: Candidate
    side: int
    counts: tuple[int, ...]  # of lanes, for each axis

    def lanes(self, loop: Loop | None) -> int:
        return dict(zip(self.nest.contraction.axes, self.counts, strict=True)).get(loop, 1) if loop else 1

    def extent(self, loop: Loop | None) -> int:
        """Its iterations in a block. A lone axis has enough for each lane's to hide the step's latency."""
        if loop is None:
            return 1
        turns = power_of_two_from(self.nest.latency + 1) if self.nest.contraction.axes == [loop] else 1
        return min(max(self.side, turns * self.lanes(loop)), power_of_two_from(loop.most_trips))

    def copy_lanes(self, feed: Feed) -> int:
        """Enough to fill a tile in half the time that it lasts. More, if their banks are few, start a block sooner."""
        if feed.along is feed.axis:
            return self.lanes(feed.axis)
        word, stride = self.nest.links[array_of(feed.sites[0])].word_bytes, stride_along(feed.sites[0], feed.along)
        enough = power_of_two_from(ceil(2 * self.extent(feed.axis) / self._turns))
        enough = max(enough, _FEW_BANKS // self.lanes(feed.axis))
        return min(enough, lanes_to_fill(word, stride), self.extent(feed.along), MAX_BANKS)

    @property
    def total(self) -> int:
        return prod(self.counts)

    @property
    def _turns(self) -> int:
        """The cycles for one iteration of the inner loop."""
        axes = self.nest.contraction.axes
        return max(prod(ceil(self._used(axis) / self.lanes(axis)) for axis in axes), self.nest.latency, 1)

    def _used(self, loop: Loop) -> int:
        return min(self.extent(loop), loop.most_trips)

    def _beats(self, moves: list[tuple[Site, int]]) -> tuple[float, list[Global]]:
        """Of the busiest port, to move that many bytes for each access, and its arrays. Neighbours share a stream."""
        links, beats = self.nest.links, Counter[tuple[int, bool]]()
        streams = {(site.place, site.writes, site.offset.variable): (site, count) for site, count in moves}
        for site, count in streams.values():
            beats[links[array_of(site)].location, site.writes] += count
        arrays = {port: [array_of(s) for s, _ in moves if links[array_of(s)].location == port[0]] for port in beats}
        loads = ((count / links[arrays[port][0]].word_bytes, arrays[port]) for port, count in beats.items())
        return max(loads, key=lambda load: load[0], default=(0, []))

    @cached_property
    def feeding(self) -> tuple[float, list[Global]]:
        """The beats for one iteration of the inner loop."""
        feeds = self.nest.contraction.feeds
        moves = [(site, stride_along(site, f.along) * self._used(f.axis)) for f in feeds for site in f.sites]
        return self._beats([*moves, *((site, site.size) for site in self.nest.uniform)])

    @cached_property
    def rate(self) -> float:
        """Iterations of the source's inner loop in a cycle."""
        contraction = self.nest.contraction
        columns, elements = contraction.columns, prod(map(self._used, contraction.axes))
        copies = (self._used(feed.axis) / self.copy_lanes(feed) for feed in contraction.feeds)
        trips = min(contraction.inner.most_trips, _USUAL_TRIPS)
        beats, _ = self._beats([(site, stride_along(site, columns) * elements) for site in self.nest.around])
        passes = 1 + any(not site.writes for site in self.nest.around)
        ends = passes * max(elements / self.lanes(columns), beats)
        return elements * trips / (trips * max(self._turns, self.feeding[0], *copies) + ends)

    def _copies(self, op: Op) -> int:
        return prod(self.lanes(axis) for axis, moved in self.nest.contraction.moves_with.items() if op in moved)

    def _banks(self, feed: Feed) -> int:
        return self.lanes(feed.axis) * (1 if feed.along is feed.axis else self.copy_lanes(feed))

    @cached_property
    def area(self) -> Area:
        nest, contraction, part = self.nest, self.nest.contraction, self.nest.areas.part
        area = sum((times(nest.area_of[op], self._copies(op)) for op in nest.step), Area())
        for op in (*contraction.before, *contraction.after):
            area += times(nest.area_of[op], self.lanes(contraction.columns) if op in contraction.loaded else 1)
        turns = prod(map(self.extent, contraction.axes)) // self.total
        for value in nest.kept:  # each RAM has two read ports, and multiplexers before and after
            width = value.type.width
            choices = Area(width * (3 if part.fabric.lut_inputs > 4 else 6), 2 * width)
            area += times(times(ram_area(turns, width, part), 2) + choices, self.total)
        for feed in contraction.feeds:
            depth = _BUFFERS * self.extent(feed.axis) * self.extent(contraction.inner) // self._banks(feed)
            for site in feed.sites:
                area += times(ram_area(depth, 8 * site.size, part) + Area(4 * site.size), self._banks(feed))
                area += times(nest.areas.of([site.op]), self.copy_lanes(feed))
        return area

    def obstacle(self, spare: Area) -> str | None:
        nest, contraction = self.nest, self.nest.contraction
        if any(self.lanes(axis) > self.extent(axis) for axis in contraction.axes):
            return "a block has no more iterations"
        widths = [stride_along(site, contraction.columns) * self.lanes(contraction.columns) for site in nest.around]
        widths += [stride_along(s, f.along) * self.copy_lanes(f) for f in contraction.feeds for s in f.sites]
        if max(widths) > MAX_ITEM_BYTES:
            return f"a stream moves at most {MAX_ITEM_BYTES} bytes at once"
        if (cap := nest.areas.context.allowance.caps.get(contraction.outer[0].span)) and self.total > cap.lanes:
            return cap.reason
        if reason := shortage(self.area, spare):
            return reason
        accesses = self.total * len(nest.kept) + sum(self._banks(f) * len(f.sites) for f in contraction.feeds)
        return TOO_LARGE if sum(map(self._copies, nest.step)) + 3 * accesses > MOST_OPERATIONS else None

    def doubled(self) -> Iterator["Shape"]:
        """The axis with the fewest lanes first."""
        for at in sorted(range(len(self.counts)), key=self.counts.__getitem__):
            yield replace(self, counts=tuple(count << (at == axis) for axis, count in enumerate(self.counts)))

    def limit(self, spare: Area) -> str:
        """What stops twice the lanes."""
        larger = next(self.doubled())
        beats, arrays = larger.feeding
        if beats > larger._turns:
            return full_port(arrays, self.nest.links[arrays[0]].word_bytes)
        return larger.obstacle(spare) or "more would mostly wait for the tiles, or for their own results"


def choose_shape(nest: Candidate, spare: Area) -> Shape | None:
    counts = list(product(_LANES, repeat=len(nest.contraction.axes)))
    shapes = (Shape(nest, side, each) for side in _SIDES for each in counts)
    fitting = [shape for shape in shapes if shape.total > 1 and not shape.obstacle(spare)]
    best = max((shape.rate for shape in fitting), default=0)
    good = (shape for shape in fitting if shape.rate >= max(_NEAR * best, _WORTHWHILE))
    # A square array loses least at the edges of a small result.
    return min(good, key=lambda shape: (shape.total, max(shape.counts), -shape.rate), default=None)
