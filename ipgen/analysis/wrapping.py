"""When index arithmetic that NumPy wraps may be treated as exact.

A subscript such as `y * w + x`, with `w` an i32, equals its polynomial only modulo 2**32. That is enough to form an
address, but not to order two accesses. The proofs here close the gap. They rest on one fact of the language: arithmetic
that really wraps is followed only in arrays and loops up to `MAX_WRAPPING_EXTENT`. Where nothing wraps, what they
conclude is true anyway.
"""

from collections.abc import Mapping

from ipgen.analysis.affine import Affine, Nest, Site, narrowest_wrap
from ipgen.analysis.polynomial import Poly
from ipgen.ir.nodes import Loop, Op
from ipgen.ir.types import EXTENT, Range
from ipgen.limits import MAX_WRAPPING_EXTENT

_NEAR = 1 << 20  # elements between two subscripts that count as neighbours


def wrap_alike(affine: Affine, first: Site, second: Site, axis: int, renamed: Mapping[Op, Poly]) -> bool:
    """Whether two subscripts are equal only where their polynomials are. `renamed` applies to the second."""
    bits = narrowest_wrap((first, second))
    if bits is None:
        return True
    one, other = Wrapping(affine, first.nest), Wrapping(affine, second.nest)
    ranges = dict(one.ranges)
    for atom, values in other.ranges.items():
        ranges.update(dict.fromkeys(renamed[atom].atoms - {atom} if atom in renamed else [atom], values))
    if _is_small(second.subscripts[axis].substitute(renamed) - first.subscripts[axis], bits, ranges):
        return True
    return _is_small(other.start(second, axis).substitute(renamed) - one.start(first, axis), bits, ranges)


def _is_small(poly: Poly, bits: int, ranges: Mapping[Op, Range]) -> bool:
    """Whether `poly` equals any difference of two valid indices that it is congruent to."""
    room = (1 << bits) - MAX_WRAPPING_EXTENT - 4 * _NEAR
    return poly.bounds(ranges).within(Range(-room, room))


class Wrapping:
    """Proofs for accesses inside `nest`. `ranges` has what holds while all those loops run."""

    def __init__(self, affine: Affine, nest: Nest) -> None:
        self.affine = affine
        self.ranges: dict[Op, Range] = {}
        self._trips: dict[Loop, Poly] = {}
        for loop in nest:
            self._enter(loop)

    def _enter(self, loop: Loop) -> None:
        self.ranges[loop.index] = Range(0, min(loop.index.type.hi, MAX_WRAPPING_EXTENT))
        if loop.trips is None or not loop.counted:
            return
        trips, bits = self.affine.residue(loop.trips), self.affine.wrap_bits(loop.trips)
        if bits and not trips.bounds(self.ranges).within(Range(MAX_WRAPPING_EXTENT + 1 - (1 << bits), 1 << bits)):
            return  # it may wrap to a count that the loop can have
        self._trips[loop] = trips
        if atom := trips.variable.atom:
            before = self.ranges.get(atom, atom.type)
            self.ranges[atom] = before.meet(Range(1 - trips.offset, MAX_WRAPPING_EXTENT - trips.offset)) or before

    def trips(self, loop: Loop) -> Poly | None:
        """The trip count without its wraps, if they cannot have changed it."""
        return self._trips.get(loop)

    def moves_evenly(self, site: Site, loop: Loop) -> bool:
        """Whether the access never comes round, modulo its wrap, within one run of its innermost `loop`."""
        if site.wrap_bits is None or not self.affine.varies(site.op.guard, loop):
            return True
        for subscript in site.subscripts[:-1]:
            moved = subscript - subscript.substitute({loop.index: Poly()})
            if not _is_small(moved, site.wrap_bits, self.ranges) and not self._witnessed(site, subscript):
                return False
        return True

    def start(self, site: Site, axis: int) -> Poly:
        """The subscript in the first iteration of each loop across which it wraps the same number of times.

        An index that is valid in every iteration, and takes small steps, cannot wrap in between.
        """
        start = site.subscripts[axis]
        witnessed = self._witnessed(site, start)
        bits = site.wrap_bits if site.wrap_bits and site.op.guard.constant == 1 else EXTENT.width
        swept: Poly | None = Poly()  # from the first to the last iteration of the loops passed so far
        for depth in reversed(range(len(site.nest))):
            loop, inner = site.nest[depth], site.nest[depth + 1 :]
            controls = [value for each in inner for value in (each.guard, each.trips) if value]
            parts = self.affine.slope(start, loop)
            if parts is None or any(self.affine.varies(value, loop) for value in controls):
                break
            if not witnessed and self.affine.varies(site.op.guard, loop):
                break
            slope = parts[0]
            steps = [slope] if swept is None else [slope, slope - swept]  # from a row's start, and from its end
            if not any(_is_small(step, bits, self.ranges) for step in steps):
                break
            start, trips = parts[1], self.trips(loop)
            swept = None if swept is None or trips is None else swept + slope * (trips - 1)
        return start

    def _witnessed(self, site: Site, subscript: Poly) -> bool:
        """Whether some access without a guard, in the same loop, uses `subscript` or a neighbour of it."""
        offsets = self.affine.unguarded_subscripts.get((site.nest, subscript.variable), ())
        return any(abs(offset - subscript.offset) < _NEAR for offset in offsets)
