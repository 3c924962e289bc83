"""Line buffers: a stencil reads each row from memory once, and its other rows from what an earlier iteration read.

    for y: for x: f(a[y, x], a[y + 1, x])
    ->    for y: for x: new = a[y + 1, x]; old = line[x] if y > 0 else a[y, x]; line[x] = new; f(old, new)

Each row is fetched a column at a time into a window, which the loop takes a few more iterations to fill. The reads of
memory stay for the first rows, and for rows too long for a buffer. It pays where the port could not carry them all.

A row that does not move, as `v[x]` in `a[y, x] * v[x]`, is its own source: it is read once, and then kept.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import prod
from typing import NamedTuple

from ipgen.analysis.affine import Affine, Nest, Site
from ipgen.analysis.dependence import by_place, may_overlap
from ipgen.analysis.independence import sites_in
from ipgen.analysis.polynomial import Poly
from ipgen.analysis.recurrences import Recurrences
from ipgen.analysis.stencils import Row, Stencil, find_stencils
from ipgen.ir.attributes import Global, Storage
from ipgen.ir.builder import Builder
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op, loops_in, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.lower.addresses import array_of
from ipgen.passes.widen.limits import Limits

_MAX_DEPTH = 3  # loops, for rows and planes
_UNBOUNDED = {1: 2048, 2: 4096}  # elements in the buffer of a row or a plane whose size is known only at run time
_LONGEST = 1 << 14


@compiler_pass(Level.LOOPS)
def buffer_lines(function: Function, context: Context) -> Function:
    if not context.reorders or all(node.innermost for node in function.body if isinstance(node, Loop)):
        return function
    rewriter = _LineBuffers(function, context)
    return rewriter.function(function) if rewriter.stencils else function


def _sources(stencil: Stencil) -> dict[Row, Row]:
    """For each row that can have one, the row that was there one iteration of some loop before.

    Further in, that row may be behind but not ahead, or it would have overwritten the buffer by now.
    """

    def gap(source: Row, row: Row) -> list[int]:
        return [a - b for a, b in zip(source, row, strict=True)]

    def serves(source: Row, row: Row) -> bool:
        steps = [step for step in gap(source, row) if step]
        return steps[:1] == [1] and all(step < 0 for step in steps[1:])

    offers = {row: [source for source in stencil.rows if serves(source, row)] for row in stencil.rows}
    return {row: min(own, key=lambda x: list(map(abs, gap(x, row)))) for row, own in offers.items() if own}


class _Line(NamedTuple):
    """A buffer, as one iteration sees it."""

    storage: Storage
    fits: Op
    has_element: Op
    read_at: Op
    write_at: Op

    def read(self, b: Builder, like: Op) -> Op:
        return b.effect(Kind.GET, self.has_element, self.read_at, attr=self.storage, type=like.type)

    def write(self, b: Builder, guard: Op, data: Op) -> None:
        b.effect(Kind.SET, b.and_(self.fits, guard), data, self.write_at, attr=self.storage)


class _LineBuffers(Rewriter):
    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function.span)
        self.source, self.links = function, context.links
        self.allowance, self.latency = context.allowance, context.latency
        self.limits = Limits(function, context) if context.widens else None
        self.affine = self.limits.affine if self.limits else Affine(function.body)
        loops = (loop for loop in loops_in(function.body) if loop.innermost)
        self.stencils = {loop: found for loop in loops if (found := list(self._choose(loop)))}
        self.points: dict[Op, Op] = {}

    def _choose(self, loop: Loop) -> Iterator[Stencil]:
        if loop.unroll > 1 or not loop.counted:
            return
        reads = [site for site in sites_in(self.affine, loop.body) if site.op.kind is Kind.LOAD]
        sure = (site for site in reads if site.op.guard.constant == 1 and self._is_dense(site, loop))
        traffic = Counter[int]()
        for site in {(site.place, site.offset.variable, site.axes[:-1]): site for site in reads}.values():
            traffic[self.links[array_of(site)].location] += site.size
        for stencil in self._stencils(sure):
            link = self.links[array_of(_any_site(stencil))]
            room = link.word_bytes * (loop.ii or 1)
            if traffic[link.location] * self._most_lanes(loop) <= room or not self._saves_reads(stencil):
                continue
            if traffic[link.location] <= room:
                self.allowance.buffered.add(loop.span)
            yield stencil

    def _stencils(self, reads: Iterable[Site]) -> Iterator[Stencil]:
        for array, sites in by_place(reads).items():
            assert isinstance(array, Global)
            still = [site for site in sites if len(site.nest) > 1 and site.nest[-2].index not in site.offset.atoms]
            moving = [site for site in sites if site not in still]
            if moving and (nest := self._moving_nest(moving[0], array)):
                yield from find_stencils(self.affine, moving, nest)
            if still and self._is_steady(nest := still[0].nest[-2:], array):
                yield from find_stencils(self.affine, still, nest)

    def _saves_reads(self, stencil: Stencil) -> bool:
        """With a buffer, neither a loop that waits for itself nor any beside it could run as threads."""
        outer = stencil.nest[0]
        if not stencil.is_stationary:
            return stencil.is_within_array and bool(_sources(stencil))
        inner = (node for node in outer.body if isinstance(node, Loop) and node.innermost)
        slow = any(Recurrences(loop, self.latency, self.source).slow for loop in inner)
        return stencil.is_within_array and outer.counted and outer.most_trips > 1 and not slow

    def _most_lanes(self, loop: Loop) -> int:
        """That it may get later, if its reads leave room for them."""
        return self.limits.apart_from_ports(loop).lanes if self.limits else 1

    def _is_dense(self, site: Site, loop: Loop) -> bool:
        parts = self.affine.slope(site.offset, loop)
        return parts is not None and abs(parts[0].constant or 0) == array_of(site).dtype.itemsize

    def _moving_nest(self, site: Site, array: Global) -> Nest | None:
        """The most loops round it that all move it, and are steady."""
        nests = (site.nest[-depth:] for depth in range(min(len(site.nest), _MAX_DEPTH), 1, -1))
        moving = (nest for nest in nests if all(loop.index in site.offset.atoms for loop in nest))
        return next((nest for nest in moving if self._is_steady(nest, array)), None)

    def _is_steady(self, nest: Nest, array: Global) -> bool:
        """Whether its outer loop does not write the array, and keeps the bounds of those inside."""
        outer, *inner = nest
        changes = (op for op in operations(outer.body) if op.kind in (Kind.STORE, Kind.FENCE))
        bounds = (value for loop in inner for value in (loop.guard, loop.trips) if value)
        return (
            all(loop.counted for loop in inner)
            and not any(self.affine.varies(value, outer) for value in bounds)
            and not any(may_overlap(op.array, array, self.source.may_alias) for op in changes)
        )

    def op(self, op: Op) -> Op:
        return self.points.get(op) or self.copy(op)

    def loop(self, loop: Loop) -> None:
        if loop not in self.stencils or loop.trips is None:
            return super().loop(loop)
        b = self.b
        reach = max(len(stencil.columns) for stencil in self.stencils[loop]) - 1
        new = self.blank_loop(loop, b.add(self[loop.trips], reach), self.reaches(loop, 0))
        with self.copy_loop(loop, new):
            for stencil in self.stencils[loop]:
                self._window(stencil, new, reach)
            self.when = b.not_(b.lt(new.index, reach))
            self.values[loop.index] = b.assume(b.sub(new.index, reach), loop.index.type)
            self.block(loop.body)

    def _window(self, stencil: Stencil, new: Loop, reach: int) -> None:
        """Fetch one column of each row, the leading rows first, and shift it in."""
        b, columns, sources = self.b, stencil.columns, _sources(stencil)
        started = b.not_(b.lt(new.index, reach + 1 - len(columns)))  # a narrower window than the widest starts later
        fetched: dict[Row, Op] = {}
        for row, sites in sorted(stencil.rows.items(), key=lambda item: item[0], reverse=True):
            site, lead = next(iter(sites.items()))
            b.span = site.op.span
            column = {stencil.nest[-1].index: Poly.of(new.index) + (columns[-1] - reach - lead)}
            subscripts = site.emit_subscripts(b, self.__getitem__, [x.substitute(column) for x in site.subscripts])
            source = row if stencil.is_stationary else sources.get(row)
            line = self._line(stencil, new, row, source) if source else None
            kept = line.has_element if line else b.value(0)
            value = line.read(b, site.op) if line else b.value(0)
            guard = b.and_(started, b.not_(kept))
            loaded = b.effect(Kind.LOAD, guard, *subscripts, attr=site.op.access.fresh, type=site.op.type)
            window = [fetched.setdefault(row, b.select(kept, value, loaded))]
            if line and source == row:
                line.write(b, b.not_(kept), loaded)
            elif line and source:
                line.write(b, b.value(1), fetched[source])
            for age in range(1, len(columns)):
                older = b.carry(new, 0, site.op.type, f"{site.place.name}_{age}_back")
                b.set_next(older, window[-1])
                window.append(older.current)
            self.points.update((point.op, window[columns[-1] - at]) for point, at in sites.items())

    def _line(self, stencil: Stencil, new: Loop, row: Row, source: Row) -> _Line:
        """The buffer that takes the source's elements, and gives those of `row`."""
        b, site = self.b, _any_site(stencil)
        steps = [(loop, ahead - behind) for loop, ahead, behind in zip(stencil.nest, source, row, strict=False)]
        while len(steps) > 1 and not steps[0][1]:
            del steps[0]
        (carrier, _), *between = steps
        assert new.trips is not None
        size, written, read, valid = new.trips, new.index, new.index, b.lt(0, self[carrier.index])
        for loop, step in reversed(between):
            assert loop.trips is not None
            there = b.sub(self[loop.index], step)
            valid = b.and_(valid, b.lt(there, self[loop.trips]))
            written, read = b.add(b.mul(self[loop.index], size), written), b.add(b.mul(there, size), read)
            size = b.mul(size, self[loop.trips])
        most = prod(loop.most_trips for loop in (new, *(loop for loop, _ in between)))
        depth = most if most <= _LONGEST else _UNBOUNDED[len(steps)]
        line = Storage(f"{site.place.name}_line", depth, 8 * site.size, site.op.span)
        fits = b.value(1) if most == depth else b.lt(size, depth + 1)
        bits = max((depth - 1).bit_length(), 1)
        return _Line(line, fits, b.and_(fits, valid), b.wrap(read, bits), b.wrap(written, bits))


def _any_site(stencil: Stencil) -> Site:
    return next(site for row in stencil.rows.values() for site in row)
