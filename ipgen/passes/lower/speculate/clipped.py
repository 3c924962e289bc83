"""Sweeps over reads that stand under a condition and may hang over an end of their array, as at a filter's borders.

The sweep is clipped to elements that are sure to exist. An item is one element. Positions count elements, in the
direction of travel, from where the hindmost read stands in the first iteration.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

from ipgen.analysis.affine import Site, narrowest_wrap
from ipgen.analysis.iteration_sets import IterationSet, iterations_where
from ipgen.analysis.patterns import Patterns, can_clip
from ipgen.analysis.polynomial import Poly
from ipgen.ir.nodes import Kind, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import EXTENT, Range
from ipgen.ir.units import Sweep
from ipgen.limits import MAX_WRAPPING_EXTENT
from ipgen.passes.lower.addresses import (
    MAX_ITEM_BYTES,
    MAX_WINDOW_GAP,
    alignment_of,
    array_of,
    byte_offset,
    clusters,
    peek,
)
from ipgen.passes.lower.speculate.groups import moving_together


@dataclass(eq=False)
class ClippedSweep:
    sweep: Sweep
    sites: list[Site]  # the hindmost first
    witnesses: dict[Site, IterationSet]  # reads that show how far the array reaches; none if its shape does

    @property
    def outermost(self) -> Loop:
        return self.sites[0].nest[-1]

    def lead(self, site: Site) -> int:
        """The elements by which a read is ahead of the hindmost."""
        return abs((site.element - self.sites[0].element).offset)

    def emit_sweep(self, copy: Rewriter) -> None:
        b, sweep = copy.b, self.sweep
        if len(self.sites) == 1 and self.witnesses:
            origin = self._element(copy)
            some, first, last = self.witnesses[self.sites[0]].emit(b, copy.__getitem__)
            end = b.add(last, 1)
        else:
            origin = self._nearest(copy, self._element(copy))
            first, end = self._existing(copy, origin)
            some = b.lt(first, end)
        lowest = b.add(origin, first) if sweep.stride > 0 else b.sub(b.add(origin, 1), end)
        count = b.assume(b.sub(end, first), Range(1, EXTENT.hi))
        skipped = b.assume(first, Range(0, self.outermost.index.type.hi + sweep.reach))
        guard = b.and_(copy.reaches(self.outermost, 0), some)
        b.effect(Kind.PREFETCH, guard, byte_offset(b, sweep.array, lowest, 0), count, skipped, attr=sweep)

    def emit_read(self, copy: Rewriter, site: Site) -> Op:
        return peek(copy.b, self.sweep, 1, 0, copy.b.add(copy[self.outermost.index], self.lead(site)))

    def _element(self, copy: Rewriter) -> Op:
        """The element at position 0."""
        return self.sites[0].element.substitute({self.outermost.index: Poly()}).emit(copy.b, copy.__getitem__)

    def _nearest(self, copy: Rewriter, origin: Op) -> Op:
        """Of the values that wrapping arithmetic allows for `origin`, the one from which the loop meets the array."""
        b, loop = copy.b, self.outermost
        bits = narrowest_wrap(self.sites)
        if bits is None:
            return origin
        assert loop.trips is not None
        trips = copy[loop.trips] if loop.counted else b.op(Kind.MIN, copy[loop.trips], MAX_WRAPPING_EXTENT)
        margin = b.add(trips if self.sweep.stride > 0 else 0, 2 * MAX_ITEM_BYTES)
        return b.sub(b.wrap(b.add(origin, margin), bits), margin)

    def _existing(self, copy: Rewriter, origin: Op) -> tuple[Op, Op]:
        """The positions that the loop passes and that lie in the array, as a half-open range."""
        b, size = copy.b, self._size(copy, origin)
        if self.sweep.stride > 0:
            first, end = b.sub(0, origin), b.sub(size, origin)
        else:
            end = b.add(origin, 1)
            first = b.sub(end, size)
        assert self.outermost.trips is not None
        return b.op(Kind.MAX, first, 0), b.op(Kind.MIN, end, b.add(copy[self.outermost.trips], self.sweep.reach))

    def _size(self, copy: Rewriter, origin: Op) -> Op:
        """The array's size if the kernel knows it; else just past the highest element that the loop reads."""
        b = copy.b
        if not self.witnesses:
            return reduce(b.mul, filter(None, self.sweep.array.shape))
        size = b.value(0)
        for site, iterations in self.witnesses.items():
            some, first, last = iterations.emit(b, copy.__getitem__)
            if self.sweep.stride > 0:
                highest = b.add(origin, b.add(last, self.lead(site)))
            else:
                highest = b.sub(origin, b.add(first, self.lead(site)))
            size = b.op(Kind.MAX, size, b.select(some, b.add(highest, 1), 0))
        return size


def clipped_sweeps(patterns: Patterns, reads: Iterable[Site]) -> Iterator[ClippedSweep]:
    """For neighbouring reads of one whole element after another, some of which are not safe in every iteration."""
    for stride, sites in moving_together(patterns, reads, _is_dense):
        for cluster in clusters(sites, MAX_WINDOW_GAP * abs(stride)):
            if all(isinstance(patterns.read_stride(site), int) for site in cluster):
                continue
            witnesses = _witnesses(patterns, cluster)
            array = array_of(cluster[0])
            if witnesses or can_clip(array, [cluster[0].element]):
                reach = (cluster[-1].element - cluster[0].element).offset
                sweep = Sweep(
                    array=array,
                    alignment=alignment_of(cluster),
                    stride=stride,
                    span=abs(stride),
                    clipped=True,
                    reach=reach,
                )
                yield ClippedSweep(sweep, cluster if stride > 0 else cluster[::-1], witnesses)


def _is_dense(patterns: Patterns, site: Site, stride: int) -> bool:
    loop, array = site.nest[-1], array_of(site)
    whole_elements = site.size == abs(stride) == array.dtype.itemsize
    return whole_elements and loop.trips is not None and loop.innermost and not patterns.drain_in(loop, array)


def _witnesses(patterns: Patterns, cluster: list[Site]) -> dict[Site, IterationSet]:
    """The reads that may meet the highest element, with their iterations. Empty if unknown, or not needed."""
    if len(cluster) > 1 and can_clip(array_of(cluster[0]), [cluster[0].element]):
        return {}
    found = {}
    for site in reversed(cluster):
        iterations = iterations_where(patterns.affine, site.op.guard, site.nest[-1])
        if iterations is None:
            return {}
        found[site] = iterations
        if site.op.guard.constant == 1:
            break  # no lower read gets further
    return found
