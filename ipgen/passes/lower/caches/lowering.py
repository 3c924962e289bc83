"""Turns the accesses of each scope into operations on a cache's ports and writer."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from math import gcd

from ipgen.analysis.affine import Site
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, Kind, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import ADDRESS, EXTENT, Range
from ipgen.ir.units import PATIENCE, WIDEST_COALESCED_WORD, Cache, CachePort, Writer
from ipgen.passes.base import Context
from ipgen.passes.lower.addresses import array_of, byte_offset, own_offset
from ipgen.passes.lower.caches.notes import note_cached
from ipgen.passes.lower.caches.ports import Port
from ipgen.passes.lower.caches.scopes import Scope, has_length

DEFAULT_ENTRIES = 1024


def lower_scopes(function: Function, context: Context, scopes: list[Scope]) -> Function:
    for scope in scopes:
        note_cached(context, scope)
    return _Lowering(function, scopes).function(function) if scopes else function


@dataclass
class _Units:
    """Those of one cache. The scopes of a process run in turn, so they use the same again."""

    cache: Cache
    writer: Writer
    ports: dict[Port, CachePort]

    @classmethod
    def for_scopes(cls, scopes: list[Scope]) -> "_Units":
        arrays = scopes[0].arrays
        common = {"array": arrays[0], "alignment": min(scope.cells.alignment for scope in scopes)}
        stores = [(scope, site) for scope in scopes for site in scope.sites if site.writes]
        sizes = [size for scope, site in stores for _, size in scope.cells.of(site)]
        entries = max(array.cache_entries or 0 for array in arrays) or DEFAULT_ENTRIES
        cache = Cache(**common, entries=entries, size=max(sizes, default=0), aliased=len(arrays) > 1)
        descending = _descend(stores)
        writer = Writer(
            **common, size=cache.size, grain=gcd(*sizes), descending=descending, pipelined=True, cache=cache
        )
        users: dict[Port, list[tuple[Scope, Site]]] = defaultdict(list)
        for scope in scopes:
            for site in scope.sites:
                for port in scope.ports.get(site.op, ()):
                    users[port].append((scope, site))
        ports = {
            port: CachePort(
                **common, size=port.size, patience=_patience(reads), descending=_descend(reads), cache=cache
            )
            for port, reads in users.items()
        }
        return cls(cache, writer, ports)


def _patience(reads: list[tuple[Scope, Site]]) -> int:
    """On a wide bus, only for reads that are sure to come back to a word or move on to the next."""
    for scope, site in reads:
        word_bytes, pace = scope.patterns.links[array_of(site)].word_bytes, scope.patterns.mean_stride(site)
        if word_bytes <= WIDEST_COALESCED_WORD or (
            pace is not None and site.nest[-1].innermost and abs(pace) < word_bytes
        ):
            return PATIENCE
    return 0


def _descend(accesses: list[tuple[Scope, Site]]) -> bool:
    """Whether more of those in innermost loops move down than up."""
    paces = (scope.patterns.mean_stride(site) or 0 for scope, site in accesses if site.nest[-1].innermost)
    return sum((pace < 0) - (pace > 0) for pace in paces) > 0


class _Lowering(Rewriter):
    def __init__(self, function: Function, scopes: list[Scope]) -> None:
        super().__init__(function.span)
        alike: dict[object, list[Scope]] = defaultdict(list)
        self.scopes: dict[Loop, list[Scope]] = defaultdict(list)
        for scope in scopes:
            alike[scope.process, *scope.arrays].append(scope)
            self.scopes[scope.loop].append(scope)
        self.units: dict[Scope, _Units] = {}
        for group in alike.values():
            self.units |= dict.fromkeys(group, _Units.for_scopes(group))
        self.sites = {site.op: (scope, site) for scope in scopes for site in scope.sites}
        self.ordered: set[object] = set()  # the arrays that need no fence here
        self.distances: dict[object, Op] = {}  # in bytes, of each array from its cache's pointer

    def loop(self, loop: Loop) -> None:
        outer, scopes = self.ordered, self.scopes[loop]
        for scope in scopes:
            self._open(scope)
        super().loop(loop)
        self.ordered, self.b.span = outer, loop.span
        for scope in scopes:
            self.b.effect(Kind.DRAIN, 1, attr=self.units[scope].cache)

    def _open(self, scope: Scope) -> None:
        b, (first, *others) = self.b, scope.arrays
        if scope.writes:
            arrays = [array for array in scope.arrays if array.written]
            self.ordered = self.ordered | set(arrays)
            for array in arrays:
                b.effect(Kind.DRAIN, 1, attr=array)
        for array in others:
            self.distances[scope, array] = b.sub(self._address(array), self._address(first))
        if not others and has_length(first):
            count = b.assume(reduce(b.mul, map(b.value, filter(None, first.shape))), EXTENT)
            last = byte_offset(b, first, b.sub(count, 1), first.dtype.itemsize - self.units[scope].cache.alignment)
            b.effect(Kind.BOUND, b.lt(0, count), last, attr=self.units[scope].cache)

    def _address(self, array: Global) -> Op:
        self.b.block.append(address := Op(Kind.ADDRESS, (), ADDRESS, self.b.span, array))
        return address

    def op(self, op: Op) -> Op:
        if op.kind is Kind.DRAIN and op.attr in self.ordered:
            return self.b.value(0)
        if op not in self.sites:
            return self.copy(op)
        scope, site = self.sites[op]
        return self._write(scope, site) if site.writes else self._read(scope, site)

    def _offset(self, scope: Scope, site: Site, start: int) -> Op:
        offset = self.b.add(own_offset(self, site), start)
        if distance := self.distances.get((scope, array_of(site))):
            return self.b.wrap(self.b.add(offset, distance), ADDRESS.width)
        return offset

    def _read(self, scope: Scope, site: Site) -> Op:
        b, guard, parts = self.b, self[site.op.guard], []
        for (start, size), port in zip(scope.cells.of(site), scope.ports[site.op], strict=True):
            unit, offset = self.units[scope].ports[port], self._offset(scope, site, start)
            within = b.wrap(offset, size.bit_length() - 1) if size > site.size else b.value(0)
            b.effect(Kind.REQUEST, guard, b.xor(offset, within), attr=unit)
            cell = b.effect(Kind.REPLY, guard, attr=unit, type=Range.of_bits(8 * size))
            parts.append(b.shl(b.shr(cell, b.shl(within, 3)), 8 * start))
        return b.wrap(b.tree(Kind.OR, parts), 8 * site.size)

    def _write(self, scope: Scope, site: Site) -> Op:
        b, writer = self.b, self.units[scope].writer
        guard, data = (self[operand] for operand in site.op.operands[:2])
        for start, size in scope.cells.of(site):
            cell, mask = b.field(data, 8 * start, 8 * size), (1 << size // writer.grain) - 1
            b.effect(Kind.WRITE, guard, self._offset(scope, site, start), cell, mask, attr=writer)
        return b.value(0)
