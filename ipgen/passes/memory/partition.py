"""Array partitioning: splits an on-chip array into banks, so that the accesses of one iteration each have a port.

    for i in r: x = t[2 * i] + t[2 * i + 1]    ->    for i in r: x = t0[i] + t1[i]

The layout is block-cyclic, which covers cyclic partitioning and one bank a row. An access whose bank is not known at
compile time goes to every bank that it may be in, under a predicate.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import gcd, isqrt
from typing import NamedTuple

from ipgen.analysis.affine import Affine, Site, place_of
from ipgen.analysis.congruence import Congruence, congruence
from ipgen.analysis.dependence import by_place
from ipgen.analysis.polynomial import Poly
from ipgen.errors import Span
from ipgen.ir.attributes import Storage
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.rounding import ceil_div
from ipgen.ir.types import Range
from ipgen.passes.base import Context, compiler_pass

MAX_BANKS = 64
_MAX_SUMS = 8  # in one flat index


@compiler_pass(Level.LOOPS, Level.UNITS)
def partition_arrays(function: Function, _: Context) -> Function:
    """In rounds, as each splits along one axis."""
    while any(op.kind in (Kind.GET, Kind.SET) for op in operations(function.body)):
        affine = Affine(function.body)
        layouts = _choose_layouts(affine)
        if not layouts:
            break
        function = _Partitioner(function.span, affine, layouts).function(function)
    return function


class _Location(NamedTuple):
    bank: int
    address: Poly | None  # None if it must be cut from the index


class _Index:
    """What is known of an access's index, wherever the access is made."""

    def __init__(self, affine: Affine, site: Site) -> None:
        self.affine = affine
        self.site = site
        self.bounds = affine.assumed(site.op.operands[-1])

    @cached_property
    def by_axis(self) -> Poly:
        """With each subscript that is known to stay within its axis as one atom, so `t[1, x + y]` keeps to its row."""
        whole = self.site.op.operands[-1]
        return self._sum(whole.operands[0] if whole.kind is Kind.ASSUME else whole, _MAX_SUMS)

    def _sum(self, value: Op, depth: int) -> Poly:
        if value.kind is Kind.ADD and depth:
            return self._sum(value.operands[0], depth - 1) + self._sum(value.operands[1], depth - 1)
        return Poly.of(value) if value.kind is Kind.ASSUME else self.affine.poly(value)

    @cached_property
    def unwrapped(self) -> Congruence:
        return congruence(self.affine, self.site.element)


@dataclass(frozen=True)
class _Layout:
    """`block` neighbouring elements go to one bank, the next `block` to the next, and so round."""

    banks: int
    block: int

    @property
    def period(self) -> int:
        return self.banks * self.block

    def locate(self, index: _Index) -> _Location | None:
        """None unless the bank is always the same."""
        if found := self._locate(index.site.element, index.bounds) or self._locate(index.by_axis, index.bounds):
            return found
        poly, modulus = index.unwrapped
        found = self._locate(poly, {}) if modulus and modulus % self.period == 0 else None
        return found and _Location(found.bank, None)

    def _locate(self, index: Poly, bounds: dict[Op, Range]) -> _Location | None:
        terms = index.variable.terms.items()
        periods = Poly((monomial, factor // self.period) for monomial, factor in terms if factor % self.period == 0)
        rest = index - periods * self.period
        reach = rest.bounds(bounds)
        blocks = reach.lo // self.block
        if blocks != reach.hi // self.block:
            return None
        row = periods + blocks // self.banks
        column = rest - blocks * self.block
        return _Location(blocks % self.banks, row * self.block + column)

    def reach(self, index: _Index) -> range:
        """The banks that it may be in: `4 * i + 1` keeps to two of eight."""
        for fewer in _divisors(self.banks)[:-1]:
            if location := replace(self, banks=fewer).locate(index):
                return range(location.bank, self.banks, fewer)
        return range(self.banks)

    def split(self, storage: Storage) -> list[Storage]:
        rows = ceil_div(storage.depth, self.period)
        siblings = storage.siblings * self.banks
        bank = Storage(storage.name, rows * self.block, storage.width, storage.span, siblings=siblings)
        return [replace(bank, persistent=storage.persistent) for _ in range(self.banks)]


def _choose_layouts(affine: Affine) -> dict[Storage, _Layout]:
    layouts: dict[Storage, _Layout] = {}
    for place, sites in by_place(affine.sites.values()).items():
        if isinstance(place, Storage) and not place.pinned:
            in_loops = [_Index(affine, site) for site in sites if site.nest]
            if layout := _best_layout(place, in_loops):
                layouts[place] = layout
    return layouts


def _best_layout(storage: Storage, indices: list[_Index]) -> _Layout | None:
    """The first that spreads some accesses of one loop over the most banks."""
    rivals: dict[object, dict[Poly, _Index]] = defaultdict(dict)
    for index in indices:
        site = index.site
        rivals[site.nest, index.unwrapped.poly.variable][site.element] = index
        rivals[site.nest, site.writes][site.element] = index  # any indices will do if each stays in its own row
    best = None
    best_spread = 1
    for group in (list(group.values()) for group in rivals.values()):
        for layout in _candidates(storage, group):
            if best_spread >= len(group):
                break
            spread = _spread(layout, group)
            if spread > best_spread and not _slows_an_update(layout, indices):
                best = layout
                best_spread = spread
    return best


def _candidates(storage: Storage, indices: list[_Index]) -> Iterator[_Layout]:
    """Blocks as long as the gaps between the indices, and then those that an axis of the array could give."""
    counts = range(2, min(MAX_BANKS // storage.siblings, 2 * len(indices) - 1) + 1)
    offsets = ([index.site.element.offset for index in indices], [index.unwrapped.poly.offset for index in indices])
    gaps = (gcd(*(offset - each[0] for offset in each)) for each in offsets)
    for block in dict.fromkeys(filter(None, gaps)):
        # No bank may be empty.
        yield from (_Layout(banks, block) for banks in counts if (banks - 1) * block < storage.depth)
    for block in _divisors(storage.depth):
        yield from (_Layout(banks, block) for banks in counts if storage.depth % (banks * block) == 0)


def _divisors(number: int) -> list[int]:
    small = [divisor for divisor in range(1, isqrt(number) + 1) if number % divisor == 0]
    return sorted({*small, *(number // divisor for divisor in small)}, reverse=True)


def _spread(layout: _Layout, indices: list[_Index]) -> int:
    """How many banks the indices go to; 0 unless each keeps to one."""
    banks = set()
    for location in map(layout.locate, indices):
        if location is None:
            return 0
        banks.add(location.bank)
    return len(banks)


def _slows_an_update(layout: _Layout, indices: list[_Index]) -> bool:
    """Whether a loop would read and write any bank, which puts the choice of bank on its critical cycle."""
    anywhere = [index.site for index in indices if not layout.locate(index)]
    reading = {site.nest for site in anywhere if not site.writes}
    return any(site.nest in reading for site in anywhere if site.writes)


class _Partitioner(Rewriter):
    def __init__(self, span: Span, affine: Affine, layouts: dict[Storage, _Layout]) -> None:
        super().__init__(span)
        self.affine = affine
        self.layouts = layouts
        self.banks = {storage: layout.split(storage) for storage, layout in layouts.items()}

    def op(self, op: Op) -> Op:
        if place_of(op) not in self.banks:
            return self.copy(op)
        b = self.b
        banks = self.banks[op.storage]
        if op.kind is Kind.FILL:
            for bank in banks:
                b.effect(Kind.FILL, self[op.guard], self[op.operands[1]], attr=bank)
            return b.value(0)
        layout, index = self.layouts[op.storage], _Index(self.affine, self.affine.sites[op])
        if (location := layout.locate(index)) is None:
            return self._access_any(op, layout.reach(index))
        address = self._cut(op)[1] if location.address is None else location.address.emit(b, self.__getitem__)
        return self._access(op, banks[location.bank], self[op.guard], address)

    def _cut(self, op: Op) -> tuple[Op, Op]:
        """The bank and the address, computed from the index."""
        b = self.b
        layout = self.layouts[op.storage]
        index = b.assume(self[op.operands[-1]], Range(0, op.storage.depth - 1))
        bank = b.op(Kind.MOD, b.op(Kind.FLOORDIV, index, layout.block), layout.banks)
        row = b.op(Kind.FLOORDIV, index, layout.period)
        return bank, b.add(b.mul(row, layout.block), b.op(Kind.MOD, index, layout.block))

    def _access_any(self, op: Op, reach: range) -> Op:
        b = self.b
        bank, address = self._cut(op)
        chosen = b.op(Kind.FLOORDIV, bank, reach.step)
        words = [
            self._access(op, self.banks[op.storage][number], b.and_(self[op.guard], b.eq(chosen, rank)), address)
            for rank, number in enumerate(reach)
        ]
        return b.pick(words, chosen) if op.kind is Kind.GET else words[0]

    def _access(self, op: Op, bank: Storage, guard: Op, address: Op) -> Op:
        data = [self[operand] for operand in op.operands[1:-1]]
        return self.b.effect(op.kind, guard, *data, address, attr=bank, type=op.type)
