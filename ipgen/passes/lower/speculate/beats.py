"""Sweeps that fill the beats of a pipe from an array, whose end may cut the last beat short.

Each lane's read has a guard of its own. An item is one element, and an iteration takes one for each lane.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

from ipgen.analysis.affine import Site
from ipgen.analysis.patterns import Patterns, can_clip
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Channel
from ipgen.ir.nodes import Kind, Loop, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import EXTENT, Range
from ipgen.ir.units import Sweep
from ipgen.limits import MAX_READ_BYTES
from ipgen.passes.lower.addresses import alignment_of, array_of, byte_offset, peek
from ipgen.passes.lower.speculate.groups import moving_together


@dataclass(eq=False)
class BeatSweep:
    sweep: Sweep
    sites: list[Site]  # one for each lane, the lowest first

    @property
    def outermost(self) -> Loop:
        return self.sites[0].nest[-1]

    def emit_sweep(self, copy: Rewriter) -> None:
        b, loop, array = copy.b, self.outermost, self.sweep.array
        assert loop.trips is not None
        origin = self.sites[0].element.substitute({loop.index: Poly()}).emit(b, copy.__getitem__)
        size = reduce(b.mul, filter(None, array.shape))
        first = b.op(Kind.MAX, b.sub(0, origin), 0)
        end = b.op(Kind.MIN, b.sub(size, origin), b.mul(copy[loop.trips], len(self.sites)))
        b.effect(
            Kind.PREFETCH,
            b.and_(copy.reaches(loop, 0), b.lt(first, end)),
            byte_offset(b, array, b.add(origin, first), 0),
            b.assume(b.sub(end, first), Range(1, EXTENT.hi)),
            first,
            attr=self.sweep,
        )

    def emit_read(self, copy: Rewriter, site: Site) -> Op:
        b = copy.b
        position = b.add(b.mul(copy[self.outermost.index], len(self.sites)), self.sites.index(site))
        return peek(b, self.sweep, 1, 0, position)


def beat_sweeps(patterns: Patterns, reads: Iterable[Site]) -> Iterator[BeatSweep]:
    for stride, sites in moving_together(patterns, reads, _fills_a_beat):
        array, size = array_of(sites[0]), sites[0].size
        sites.sort(key=lambda site: site.offset.offset)
        dense = [site.offset.offset - sites[0].offset.offset for site in sites] == list(range(0, stride, size))
        if dense and any(isinstance(patterns.read_stride(site), str) for site in sites):
            sweep = Sweep(array=array, alignment=alignment_of(sites), stride=size, span=size, clipped=True)
            yield BeatSweep(sweep, sites)


def _fills_a_beat(patterns: Patterns, site: Site, stride: int) -> bool:
    loop, array = site.nest[-1], array_of(site)
    if not site.size == array.dtype.itemsize < stride <= MAX_READ_BYTES or site.wrap_bits:
        return False
    if not can_clip(array, [site.element]):
        return False
    if loop.trips is None or not loop.innermost or loop.unroll > 1 or patterns.drain_in(loop, array):
        return False
    return any(isinstance(op.attr, Channel) and op.attr.pipe and op.attr.pipe.lanes for op in operations(loop.body))
