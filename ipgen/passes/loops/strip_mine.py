"""Strip-mining: cuts a loop that may read its own writes into strips too short for that to happen.

    for i: a[i] += a[i - d]    ->    for each strip of d iterations: for i in the strip: a[i] += a[i - d]

Each strip bursts, and only its start waits for memory. The length is computed at run time, so where the read turns out
to stand ahead of the write, or a stride not to be 0, the whole loop is one strip. Most such loops get a cache instead.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ipgen.analysis.affine import Affine, Site
from ipgen.analysis.dependence import comparable_sites, distance, may_overlap
from ipgen.analysis.polynomial import Poly
from ipgen.analysis.wrapping import Wrapping
from ipgen.ir.attributes import Global
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op, walk
from ipgen.ir.ops import LEAVES
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import EXTENT, Range
from ipgen.limits import MAX_WRAPPING_EXTENT
from ipgen.passes.base import Context, compiler_pass

_MAX_DEPENDENCES = 4  # each takes a subtraction and two comparisons


@compiler_pass(Level.LOOPS)
def strip_mine(function: Function, context: Context) -> Function:
    affine = Affine(function.body)
    found = {}
    for loop in walk(function.body):
        if not (isinstance(loop, Loop) and loop.innermost and loop.counted):
            continue
        dependences = _dependences(affine, loop, function.may_alias)
        if dependences and not _suits_a_cache(loop, dependences, context):
            found[loop] = dependences
    return _StripMiner(function, affine, found).function(function) if found else function


@dataclass(frozen=True)
class _Dependence:
    """A write that keeps `gap` bytes ahead of a read, as both move on by `stride` in each iteration."""

    array: Global
    gap: Poly
    stride: Poly  # a positive constant, or else `gap` is 0
    size: int
    wraps: bool  # whether `gap` and `stride` count elements only modulo 2**32


def _dependences(affine: Affine, loop: Loop, may_alias: bool) -> list[_Dependence]:
    """Those that the loop carries through global memory; none unless strips would remove them all."""
    sites = [site for site in comparable_sites(affine, loop) if isinstance(site.place, Global)]
    found: dict[_Dependence, None] = {}
    for position, read in enumerate(sites):
        if read.writes or read.op.access.stale_in:
            continue
        for other, write in enumerate(sites):
            if not write.writes or not may_overlap(write.place, read.place, may_alias):
                continue
            if other < position and distance(affine, write, read, None) is not None:
                return []
            if distance(affine, write, read, loop) is not None:
                if (dependence := _uniform(affine, loop, write, read)) is None:
                    return []
                found[dependence] = None
    # What only a guarded access uses may be unspecified, and must not decide how often the loop runs.
    sure = {atom for site in sites if site.op.guard.constant == 1 for atom in site.offset.atoms}
    needed = {atom for dependence in found for atom in dependence.gap.atoms | dependence.stride.atoms}
    specified = all(atom in sure or atom.kind in LEAVES for atom in needed)
    return list(found) if specified and len(found) <= _MAX_DEPENDENCES else []


def _suits_a_cache(loop: Loop, dependences: list[_Dependence], context: Context) -> bool:
    """A cache is as fast however short the distance is. A stride of 0 is too unlikely to be worth one."""
    allowed = context.target.goal != "area" and all(each.array.cache_entries != 0 for each in dependences)
    return allowed and loop.unroll == 1 and any(each.stride.constant for each in dependences)


def _uniform(affine: Affine, loop: Loop, write: Site, read: Site) -> _Dependence | None:
    """The dependence, if its distance is the same throughout the loop and a strip can have two iterations."""
    array, size = read.place, read.size
    if (write.place, write.size) != (array, size) or not isinstance(array, Global):
        return None
    gap = write.offset - read.offset
    parts = affine.slope(write.offset, loop)
    if parts is None or affine.varies(gap, loop):
        return None
    stride = parts[0]
    wraps = bool(write.wrap_bits or read.wrap_bits)
    if wraps and not _wraps_harmlessly(affine, loop, write, read, stride):
        return None
    if stride.constant is None:
        in_place = gap.constant == 0 and stride.step % size == stride.offset % size == 0
        return _Dependence(array, gap, stride, size, wraps) if in_place else None
    if stride.constant < 0:
        gap, stride = -gap, -stride
    return _Dependence(array, gap, stride, size, wraps) if 0 < stride.offset <= gap.bounds().hi - size else None


def _wraps_harmlessly(affine: Affine, loop: Loop, write: Site, read: Site, stride: Poly) -> bool:
    wrapping = Wrapping(affine, read.nest)
    evenly = wrapping.moves_evenly(write, loop) and wrapping.moves_evenly(read, loop)
    whole_elements = read.size == read.op.array.dtype.itemsize and read.size.bit_count() == 1
    return evenly and whole_elements and abs(stride.constant or 0) < MAX_WRAPPING_EXTENT


class _StripMiner(Rewriter):
    def __init__(self, function: Function, affine: Affine, dependences: Mapping[Loop, list[_Dependence]]) -> None:
        super().__init__(function.span)
        self.affine = affine
        self.dependences = dependences

    def op(self, op: Op) -> Op:
        nest = self.affine.nests[op]
        if op.kind is Kind.LOAD and nest and nest[-1] in self.dependences:
            stale = op.access.stale_in or any(each.array is op.array for each in self.dependences[nest[-1]])
            op = replace(op, attr=replace(op.access, stale_in=len(nest) + 1 if stale else None))
        return self.copy(op)

    def loop(self, loop: Loop) -> None:
        if loop not in self.dependences or loop.trips is None:
            return super().loop(loop)
        b = self.b
        counts = Range(1, loop.most_trips)
        length = trips = b.assume(self[loop.trips], counts)
        for dependence in self.dependences[loop]:
            length = b.op(Kind.MIN, length, self._distance(dependence, trips))
        outer = b.new_loop(None, self.reaches(loop, 0))
        done = b.carry(outer, 0, loop.index.type, loop.index.name)
        carries = {old: b.carry(outer, self[old.init], old.current.type, old.current.name) for old in loop.carries}
        with b.body(outer):
            left = b.assume(b.sub(trips, done.current), counts)
            strip = self.blank_loop(loop, b.op(Kind.MIN, length, left), 1)
            resumed = [replace(old, init=carry.current) for old, carry in carries.items()]
            with self.copy_loop(replace(loop, carries=resumed), strip):
                self.values[loop.index] = b.assume(b.add(done.current, strip.index), loop.index.type)
                self.block(loop.body)
            b.span = loop.span
            for old, carry in carries.items():
                b.set_next(carry, self[old.final])
            b.set_next(done, b.add(done.current, length))
            outer.again = b.lt(b.add(done.current, length), trips)
        self.values.update((old.final, carry.final) for old, carry in carries.items())

    def _distance(self, dependence: _Dependence, trips: Op) -> Op:
        """The fewest iterations from the write to a read that overlaps it."""
        b, size = self.b, dependence.size
        gap = dependence.gap.emit(b, self.__getitem__)
        stride = dependence.stride.emit(b, self.__getitem__)
        if dependence.wraps:
            # A gap that is really negative becomes a long one, which costs nothing.
            bits = EXTENT.width + size.bit_length() - 1
            gap, stride = b.wrap(gap, bits), b.wrap(stride, bits)
        if stride.constant is None:
            return b.select(b.eq(stride, 0), 1, trips)
        iterations = b.op(Kind.MAX, b.add(b.op(Kind.FLOORDIV, b.sub(gap, size), stride), 1), 1)
        return b.select(b.lt(b.sub(stride, size), gap), iterations, trips)
