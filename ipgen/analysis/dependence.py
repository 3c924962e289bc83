"""The dependence test: can two accesses touch the same byte, and how many iterations apart?"""

from collections.abc import Iterable
from itertools import takewhile
from math import gcd

from ipgen.analysis.affine import Affine, Nest, Place, Site
from ipgen.analysis.guards import Conjunction, exclusive, literals
from ipgen.analysis.inequalities import LoopBounds
from ipgen.analysis.polynomial import Poly
from ipgen.analysis.wrapping import wrap_alike
from ipgen.ir.attributes import Channel, Global, Storage
from ipgen.ir.nodes import Kind, Loop, Op, operations
from ipgen.ir.types import EXTENT
from ipgen.limits import MAX_WRAPPING_EXTENT

MAX_PAIRS = 5000  # of accesses to one array that are worth comparing one by one


def may_overlap(a: Place, b: Place, may_alias: bool) -> bool:
    return a is b or (may_alias and isinstance(a, Global) and isinstance(b, Global))


def common_loops(a: Nest, b: Nest) -> Nest:
    return tuple(x for x, _ in takewhile(lambda pair: pair[0] is pair[1], zip(a, b, strict=False)))


def plainly_apart(a: Site, b: Site) -> bool:
    """A quick test for two accesses of one iteration: whether some axis differs by a constant that keeps them apart."""
    if a.place is not b.place:
        return False
    gaps = [y.offset - x.offset if x.terms == y.terms else 0 for x, y in zip(a.parts, b.parts, strict=True)]
    if (a.wrap_bits or b.wrap_bits) and max(map(abs, gaps)) > MAX_WRAPPING_EXTENT:
        return False
    return any(gaps[:-1]) or not -b.size < gaps[-1] < a.size


def distance(affine: Affine, first: Site, second: Site, carrier: Loop | None) -> int | None:
    """The fewest iterations of `carrier` from `first` to a `second` on the same bytes; None if there is none.

    The loops around `carrier` stand still. Without a carrier, all loops that hold both accesses do, and the answer is
    0 or None. Different arrays are taken to overlap: ask `may_overlap` first.
    """
    least = int(carrier is not None)
    if first.place is not second.place:
        return least
    if _never_both(affine, first, second, carrier):
        return None
    still = carrier is None and first.nest == second.nest
    if all(a.terms == b.terms and (still or not a.terms) for a, b in zip(first.parts, second.parts, strict=True)):
        return None if plainly_apart(first, second) else least
    bounds, later, gap = _pair_of_iterations(affine, first, second, carrier)
    for axis, (a, b) in enumerate(zip(first.axes, second.axes, strict=True)):
        last = axis == len(first.axes) - 1
        sizes = (first.size, second.size) if last else (1, 1)
        apart = b.substitute(later) - a
        exact = wrap_alike(affine, first, second, axis, later)
        step = apart.step if exact else gcd(apart.step, _period(first, last))
        if step and sizes[0] <= apart.offset % step <= step - sizes[1]:
            return None  # the GCD test
        if not exact:
            continue
        if bounds.never_negative(apart - sizes[0]) or bounds.never_negative(-apart - sizes[1]):
            return None
        if _between_rows(bounds, apart, sizes):
            return None
        if gap and apart.variable in (Poly.of(gap) * apart.step, Poly.of(gap) * -apart.step) and apart.step:
            least = max(least, 1 + (abs(apart.offset) - max(sizes)) // apart.step + 1)
    return least


def _between_rows(bounds: LoopBounds, apart: Poly, sizes: tuple[int, int]) -> bool:
    """Delinearization: whether `apart` is a number of rows and part of one, as `(x2 - x1) * h + 1` is if h > 1."""
    slopes = {index: parts[0] for index in bounds.limits if (parts := apart.split(index)) and parts[0].terms}
    for row in {slope if max(slope.terms.values()) > 0 else -slope for slope in slopes.values()}:
        whole_rows = {index: Poly() for index, slope in slopes.items() if slope in (row, -row)}
        rest = apart.substitute(whole_rows)
        if len(whole_rows) > 1 and any(
            bounds.never_negative(part - sizes[0]) and bounds.never_negative(row - part - sizes[1])
            for part in (rest, rest + row)
        ):
            return True
    return False


def _never_both(affine: Affine, first: Site, second: Site, carrier: Loop | None) -> bool:
    """Whether conditions that stand still keep the two apart, as they do a read and a write of swapped buffers."""
    depth = first.nest.index(carrier) if carrier else len(common_loops(first.nest, second.nest))

    def steady(site: Site) -> Conjunction:
        guards = (site.op.guard, *(loop.guard for loop in site.nest[depth:]))
        return frozenset(
            each for guard in guards for each in literals(guard) if len(affine.nests.get(each[0], ())) <= depth
        )

    return bool(one := steady(first)) and exclusive(one, steady(second))


def _pair_of_iterations(
    affine: Affine, first: Site, second: Site, carrier: Loop | None
) -> tuple[LoopBounds, dict[Op, Poly], Op | None]:
    """Bounds on both iterations, new names for the values of the second, and the iterations of `carrier` between."""
    shared = first.nest.index(carrier) if carrier else len(common_loops(first.nest, second.nest))
    bounds = LoopBounds(affine).enter(first.nest)
    if first.nest:
        bounds.follow_counters(first.nest[-1], first.axes[-1].atoms)
        if first.element.variable != second.element.variable:
            bounds.follow_guard(first)
    polys = [*second.axes, *(trips for loop in second.nest[shared:] for trips, _ in bounds.trip_limits(loop))]
    atoms = {loop.index for loop in second.nest}.union(*(poly.atoms for poly in polys))
    private = sorted((atom for atom in atoms if len(affine.nests.get(atom, ())) > shared), key=lambda x: x.serial)
    copies = {atom: Op(atom.kind, (), atom.type, atom.span) for atom in private}
    later = {atom: Poly.of(copy) for atom, copy in copies.items()}
    if carrier is None:
        return bounds.enter(second.nest[shared:], later), later, None
    gap = copies[carrier.index]
    index = Poly.of(carrier.index)
    later[carrier.index] += index + 1
    bounds.limit(gap, [(top - (index + 2) * by, by) for top, by in bounds.trip_limits(carrier)])
    return bounds.enter(second.nest[shared + 1 :], later), later, gap


def _period(site: Site, last_axis: bool) -> int:
    """How far an axis may jump when its subscript wraps."""
    assert isinstance(site.place, Global)
    return (site.place.dtype.itemsize if last_axis else 1) << EXTENT.width


def conflict_within(affine: Affine, a: Site, b: Site, loop: Loop | None) -> bool:
    """Whether any two runs of `a` and `b`, within one run of `loop` or else of the kernel, touch the same bytes."""
    common = common_loops(a.nest, b.nest)
    carriers = common[common.index(loop) :] if loop else common
    return distance(affine, a, b, None) is not None or any(
        distance(affine, x, y, carrier) is not None for carrier in carriers for x, y in ((a, b), (b, a))
    )


def feeds(affine: Affine, write: Site, read: Site, loop: Loop) -> bool:
    """Whether `read` may see `write` within one run of `loop`, which holds both, whichever stands first."""
    common = common_loops(write.nest, read.nest)
    return any(distance(affine, write, read, carrier) is not None for carrier in (None, *common[common.index(loop) :]))


def comparable_sites(affine: Affine, loop: Loop) -> list[Site]:
    """The loop's accesses in order, but for arrays that it fills or fences. Empty if they are too many to compare."""
    ops = list(operations(loop.body))
    excluded = {op.attr for op in ops if op.kind is Kind.FILL}
    if any(isinstance(op.attr, Channel) and op.attr.barrier for op in ops):
        excluded |= {op.attr for op in ops if isinstance(op.attr, Storage) and op.attr.pinned}
    if any(op.kind is Kind.FENCE for op in ops):
        excluded |= {op.array for op in ops if op.kind in (Kind.LOAD, Kind.STORE)}
    sites = [affine.sites[op] for op in ops if op in affine.sites and affine.sites[op].place not in excluded]
    return sites if len(sites) * sum(site.writes for site in sites) <= MAX_PAIRS else []


def by_place(sites: Iterable[Site]) -> dict[Place, list[Site]]:
    places: dict[Place, list[Site]] = {}
    for site in sites:
        places.setdefault(site.place, []).append(site)
    return places
