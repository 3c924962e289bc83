"""Sweeps over conditional reads at any constant stride, such as `a[2 * i]` or one field of each record.

The sweep is clipped to the iterations whose item lies in the array. An item holds only reads that are in range
together: those of one element, or those under one guard.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

from ipgen.analysis.affine import Site
from ipgen.analysis.patterns import Patterns, can_test_bounds
from ipgen.analysis.polynomial import Poly
from ipgen.ir.nodes import Kind, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import EXTENT, Range
from ipgen.ir.units import Sweep
from ipgen.limits import MAX_WRAPPING_EXTENT
from ipgen.passes.lower.addresses import alignment_of, array_of, byte_offset, clusters, peek, placement
from ipgen.passes.lower.speculate.groups import moving_together

_MAX_WRAPPING_STEP = 3  # elements. With longer steps, an index that wraps could meet its array twice


@dataclass(eq=False)
class StridedSweep:
    sweep: Sweep
    starts: dict[Site, int]  # the byte of the item at which each read starts, the lowest first

    @property
    def sites(self) -> list[Site]:
        return list(self.starts)

    @property
    def outermost(self) -> Loop:
        return self.sites[0].nest[-1]

    def emit_sweep(self, copy: Rewriter) -> None:
        b, loop, array, lowest = copy.b, self.outermost, self.sweep.array, self.sites[0]
        assert loop.trips is not None
        step = self.sweep.stride // array.dtype.itemsize
        extra = max((site.element - lowest.element).offset for site in self.sites)  # elements in an item, less 1
        origin = self._origin(copy, step)
        top = b.sub(reduce(b.mul, filter(None, array.shape)), extra + 1)  # the highest element at which one may start
        behind, ahead = (origin, b.sub(top, origin)) if step > 0 else (b.sub(top, origin), origin)
        first = b.op(Kind.MAX, b.sub(0, b.op(Kind.FLOORDIV, behind, abs(step))), 0)
        end = b.op(Kind.MIN, b.add(b.op(Kind.FLOORDIV, ahead, abs(step)), 1), copy[loop.trips])
        element = b.add(origin, b.mul(first if step > 0 else b.sub(end, 1), step))
        b.effect(
            Kind.PREFETCH,
            b.and_(copy.reaches(loop, 0), b.lt(first, end)),
            byte_offset(b, array, element, lowest.subscripts[-1].offset),
            b.assume(b.sub(end, first), Range(1, EXTENT.hi)),
            b.assume(first, loop.index.type),
            attr=self.sweep,
        )

    def _origin(self, copy: Rewriter, step: int) -> Op:
        """The first iteration's lowest element. If it may wrap, the value from which the loop meets the array."""
        b = copy.b
        origin = self.sites[0].element.substitute({self.outermost.index: Poly()}).emit(b, copy.__getitem__)
        if not any(site.wrap_bits for site in self.sites):
            return origin
        assert self.outermost.trips is not None
        trips = b.op(Kind.MIN, copy[self.outermost.trips], MAX_WRAPPING_EXTENT)
        margin = b.mul(trips, step) if step > 0 else 0
        return b.sub(b.wrap(b.add(origin, margin), EXTENT.width), margin)

    def emit_read(self, copy: Rewriter, site: Site) -> Op:
        item = peek(copy.b, self.sweep, 1, 0, copy[self.outermost.index])
        return copy.b.field(item, 8 * self.starts[site], 8 * site.size)


def strided_sweeps(patterns: Patterns, reads: Iterable[Site]) -> Iterator[StridedSweep]:
    """A sweep can be emitted only if the kernel knows its array's shape."""
    for stride, sites in moving_together(patterns, reads, _may_clip):
        for cluster in (near for together in _in_range_together(sites) for near in clusters(together, abs(stride))):
            starts, span = placement(cluster)
            array, alignment = array_of(cluster[0]), alignment_of(cluster)
            if not patterns.too_sparse(array, stride, span, alignment):
                yield StridedSweep(
                    Sweep(array=array, alignment=alignment, stride=stride, span=span, clipped=True), starts
                )


def _may_clip(patterns: Patterns, site: Site, stride: int) -> bool:
    loop, array = site.nest[-1], array_of(site)
    whole_steps = site.subscripts[-1].constant is not None and can_test_bounds(array, [site.element])
    if site.wrap_bits and abs(stride) > _MAX_WRAPPING_STEP * array.dtype.itemsize:
        return False
    rolled = loop.innermost or loop.unroll == 1
    return whole_steps and rolled and loop.trips is not None and not patterns.drain_in(loop, array)


def _in_range_together(sites: list[Site]) -> Iterable[list[Site]]:
    by_element: dict[Poly, list[Site]] = defaultdict(list)
    for site in sites:
        by_element[site.element].append(site)
    by_guards: dict[frozenset[Op], list[Site]] = defaultdict(list)
    for alike in by_element.values():
        by_guards[frozenset(site.op.guard for site in alike)] += alike
    return by_guards.values()
