"""Predictive commoning of reads alone. A stream has a window for that, but each cached read would take a port.

    for i: use(a[i], a[i + 1])    ->    x = a[0]; for i: y = a[i + 1]; use(x, y); x = y

The first values are read by a brief loop, which uses the same port.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from ipgen.analysis.affine import Site
from ipgen.analysis.dependence import feeds, may_overlap
from ipgen.analysis.polynomial import Poly
from ipgen.ir.nodes import Carry, Function, Kind, Loop, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.lower.caches.scopes import Scope

_LONGEST_GAP = 4  # iterations between two reads of one element


@dataclass(eq=False)
class _Chain:
    """Reads of the same elements, each so many iterations after the leader."""

    lags: dict[Site, int]

    @property
    def reach(self) -> int:
        return max(self.lags.values())

    def site(self, lag: int) -> Site:
        return next(site for site, own in self.lags.items() if own == lag)


def common_reads(function: Function, scopes: Iterable[Scope]) -> Function:
    chains: dict[Loop, list[_Chain]] = defaultdict(list)
    for chain in (chain for scope in scopes for chain in _chains(scope)):
        chains[chain.site(0).nest[-1]].append(chain)
    return _Commoner(function, chains).function(function) if chains else function


def _chains(scope: Scope) -> Iterator[_Chain]:
    patterns = scope.patterns
    stores = [site for site in scope.sites if site.writes]
    groups: dict[object, dict[Site, int]] = defaultdict(dict)
    for site in scope.sites:
        loop, stride = site.nest[-1], patterns.stride(site)
        steady = loop.innermost and loop.counted and site.op.guard.constant == 1 and not site.wrap_bits
        if site.writes or not steady or isinstance(stride, str) or site.op.access.stale_in:
            continue
        if not any(loop in store.nest and feeds(patterns.affine, store, site, loop) for store in stores):
            ahead = site.offset.offset // stride
            groups[loop, site.place, site.size, _axes_behind(site, ahead)][site] = ahead
    for group in groups.values():
        runs: list[list[Site]] = []
        for site in sorted(group, key=lambda site: -group[site]):
            if not runs or group[runs[-1][-1]] - group[site] > _LONGEST_GAP:
                runs.append([])
            runs[-1].append(site)
        chains = (_Chain({site: group[run[0]] - group[site] for site in run}) for run in runs)
        yield from (chain for chain in chains if chain.reach)


def _axes_behind(site: Site, iterations: int) -> tuple[Poly, ...]:
    """Its subscripts so many iterations earlier.

    A chain must line up on every axis. The dependence test would not see its preload run on into the next row.
    """
    index = site.nest[-1].index
    return tuple(axis.substitute({index: Poly.of(index) - iterations}) for axis in site.axes)


class _Commoner(Rewriter):
    def __init__(self, function: Function, chains: Mapping[Loop, list[_Chain]]) -> None:
        super().__init__(function.span)
        self.chains, self.may_alias = chains, function.may_alias
        self.reads: dict[Op, Op] = {}

    def op(self, op: Op) -> Op:
        return self.reads[op] if op in self.reads else self.copy(op)

    def loop(self, loop: Loop) -> None:
        if loop not in self.chains or loop.trips is None:
            return super().loop(loop)
        self._fence_preload(loop)
        b, first = self.b, self._preload(loop)
        new = self.blank_loop(loop, self[loop.trips], self[loop.guard])
        lines = {chain: self._line(new, chain, values) for chain, values in first.items()}
        with self.copy_loop(loop, new):
            for chain, line in lines.items():
                window = self._shift(line, self._read(chain.site(0), b.value(1), new.index))
                self.reads.update((site.op, window[lag]) for site, lag in chain.lags.items())
            self.block(loop.body)

    def _fence_preload(self, loop: Loop) -> None:
        """Reads that were too many to compare have their fences in the loop, and the nest may yet get no cache."""
        read = [chain.site(0).place for chain in self.chains[loop]]
        for array in dict.fromkeys(op.array for op in operations(loop.body) if op.kind is Kind.DRAIN):
            if any(may_overlap(array, place, self.may_alias) for place in read):
                self.b.effect(Kind.DRAIN, self.reaches(loop, 0), attr=array)

    def _preload(self, loop: Loop) -> dict[_Chain, list[Op]]:
        """What the leaders would have read before the first iteration. It lies between two reads of that iteration."""
        b, count = self.b, max(chain.reach for chain in self.chains[loop])
        brief = replace(b.new_loop(count, self.reaches(loop, 0)), brief=True)
        lines = {chain: self._line(brief, chain, [b.value(0)] * chain.reach) for chain in self.chains[loop]}
        with b.body(brief):
            for chain, line in lines.items():
                iteration = b.sub(brief.index, count - chain.reach)
                self._shift(line, self._read(chain.site(chain.reach), b.not_(b.lt(iteration, 0)), iteration))
        return {chain: [carry.final for carry in line] for chain, line in lines.items()}

    def _line(self, loop: Loop, chain: _Chain, first: list[Op]) -> list[Carry]:
        read = chain.site(0)
        return [self.b.carry(loop, value, read.op.type, read.place.name) for value in first]

    def _shift(self, line: list[Carry], newest: Op) -> list[Op]:
        window = [newest, *(carry.current for carry in line)]
        for carry, value in zip(line, window, strict=False):
            self.b.set_next(carry, value)
        return window

    def _read(self, site: Site, guard: Op, iteration: Op) -> Op:
        index = site.nest[-1].index
        self.b.span = site.op.span
        subscripts = site.emit_subscripts(self.b, lambda atom: iteration if atom is index else self[atom])
        return self.b.effect(Kind.LOAD, guard, *subscripts, attr=site.op.access, type=site.op.type)
