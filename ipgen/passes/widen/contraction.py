"""Finds the nests that an array of lanes can compute: each element of a result comes from one run of an inner loop.

    for i: for j: t = first(i, j); for k: t = step(t, a[i, k], b[k, j]); last(t, i, j)

The elements must not depend on each other. `step` may be anything, as each element keeps the order of its `k`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from ipgen.analysis.affine import Site
from ipgen.analysis.dependence import may_overlap
from ipgen.analysis.graphs import reachable, spread
from ipgen.analysis.independence import conflict_across, data_flow, sites_in
from ipgen.analysis.patterns import Patterns
from ipgen.analysis.uses import inputs_of
from ipgen.ir.nodes import Kind, Loop, Op, loops_in, operations
from ipgen.ir.ops import PURE
from ipgen.passes.lower.addresses import alignment_of, array_of

_PLAIN = {*PURE, Kind.LOAD, Kind.STORE} - {Kind.EXTERN}


@dataclass(frozen=True)
class Feed:
    """Reads of one array that move with `axis` and with the inner loop. Memory has them side by side `along` one."""

    axis: Loop
    along: Loop
    sites: tuple[Site, ...]


@dataclass
class Contraction:
    """Two of the `outer` loops, or only `columns`, get the lanes."""

    outer: tuple[Loop, ...]
    inner: Loop
    rows: Loop | None
    columns: Loop
    feeds: list[Feed]
    before: list[Op]  # the code round the inner loop
    after: list[Op]
    moves_with: dict[Loop, set[object]]  # what each axis changes
    loaded: set[object]  # what is no formula of the indices

    @property
    def axes(self) -> list[Loop]:
        return [self.rows, self.columns] if self.rows else [self.columns]

    @property
    def step(self) -> list[Op]:
        """What the inner loop's variables need, down to the reads and to what is loaded before the loop."""
        own = dict.fromkeys([*self.before, *operations(self.inner.body)])
        computed = {op for op in own if not self._is_given(op)}
        roots = [value for carry in self.inner.carries for value in (carry.next, carry.init)]
        needed = reachable(roots, lambda op: op.operands if op in computed else ())
        return [op for op in own if op in needed and op in computed]

    def _is_given(self, op: Op) -> bool:
        return op.kind is Kind.LOAD or (op in self.loaded and op in self.before)

    @property
    def held(self) -> list[Op]:
        """What the inner loop uses of the loaded values before it. Each element must keep its own."""
        used = {value for op in operations(self.inner.body) for value in op.operands}
        used |= {carry.next for carry in self.inner.carries}
        return [op for op in self.before if op in used and op in self.loaded]


def contractions(patterns: Patterns, inner: Loop) -> Iterator[Contraction]:
    """The ways to give lanes to the loops round `inner`: first those with two axes, and the innermost first."""
    if not inner.carries or not _is_plain(inner) or any(op.kind is Kind.STORE for op in operations(inner.body)):
        return
    nests = list(_independent_nests(patterns, inner))
    for outer in nests:
        for other in reversed(outer[1:]):
            for rows, columns in ((outer[0], other), (other, outer[0])):
                yield from _contraction(patterns, outer, inner, rows, columns)
    for outer in nests:
        yield from _contraction(patterns, outer, inner, None, outer[0])


def _is_plain(loop: Loop) -> bool:
    ops = [node for node in loop.body if isinstance(node, Op)]
    fresh = not any(op.kind is Kind.LOAD and op.access.stale_in for op in ops)
    return loop.counted and loop.unroll == 1 and not loop.ii and fresh and all(op.kind in _PLAIN for op in ops)


def _independent_nests(patterns: Patterns, inner: Loop) -> Iterator[tuple[Loop, ...]]:
    """Ever more of the loops round it, while they are a box of iterations that may run in any order."""
    affine, nest = patterns.affine, patterns.affine.nests[inner]
    if any(loop.unroll > 1 or loop.ii for loop in nest):
        return
    for depth in reversed(range(len(nest))):
        loop, *inside = *nest[depth:], inner
        others = [node for node in loop.body if node is not inside[0]]
        if loop.carries or not _is_plain(loop) or not all(isinstance(node, Op) for node in others):
            return
        if any(affine.varies(value, loop) for each in inside for value in (each.guard, each.trips) if value):
            return
        sites = sites_in(affine, loop.body)
        at = loop.body.index(inside[0])
        if any(site.writes for site in sites_in(affine, loop.body[:at])) or (inside[1:] and loop.body[at + 1 :]):
            return
        # Only the code just round the inner loop may read what the nest writes, and then only its own element.
        steady = [site for site in sites if site.nest[-1] is not nest[-1]]
        if any(b.writes and may_overlap(a.place, b.place, patterns.may_alias) for a, b in product(steady, sites)):
            return
        if conflict_across(affine, loop, sites, patterns.may_alias):
            return
        yield nest[depth:]


def _contraction(
    patterns: Patterns, outer: tuple[Loop, ...], inner: Loop, rows: Loop | None, columns: Loop
) -> Iterator[Contraction]:
    affine, flow = patterns.affine, data_flow([outer[0]])
    ops = list(operations(outer[0].body))
    at = outer[-1].body.index(inner)
    after = list(operations(outer[-1].body[at + 1 :]))
    inside = set(operations(inner.body))
    before = [op for op in ops[: len(ops) - len(after)] if op not in inside]
    moves_with = {axis: spread([axis.index], flow) for axis in filter(None, (rows, columns))}
    loaded = spread([*(op for op in ops if op.kind is Kind.LOAD), *(carry.current for carry in inner.carries)], flow)
    for site in sites_in(affine, [*before, *after]):
        if (site.writes or site.op in moves_with[columns]) and not _is_dense(patterns, site, columns):
            return
    groups: dict[tuple[Loop, Loop, object], list[Site]] = {}
    for site in sites_in(affine, inner.body):
        axes = [axis for axis, moved in moves_with.items() if site.op in moved]
        if len(axes) > 1 or not loaded.isdisjoint(inputs_of(site.op)) or affine.varies(site.op.guard, outer[0]):
            return
        for axis in axes:
            along = next((loop for loop in (axis, inner) if _is_dense(patterns, site, loop)), None)
            if along is None:
                return
            groups.setdefault((axis, along, site.place), []).append(site)
    feeds = [Feed(axis, along, tuple(sites)) for (axis, along, _), sites in groups.items()]
    if {feed.axis for feed in feeds} == moves_with.keys():
        yield Contraction(outer, inner, rows, columns, feeds, before, after, moves_with, loaded)


def _is_dense(patterns: Patterns, site: Site, loop: Loop) -> bool:
    """Whether it would burst, with its neighbours, if that loop were the innermost."""
    indices = {each.index for each in loops_in([site.nest[0]])}
    if any(patterns.affine.varies(atom, loop) for atom in site.offset.atoms - indices):
        return False
    stride = stride_along(site, loop)
    alike = (each for each in sites_in(patterns.affine, site.nest[-1].body) if each.place is site.place)
    span = sum(
        each.size for each in alike if (each.writes, each.offset.variable) == (site.writes, site.offset.variable)
    )
    return bool(stride) and not patterns.too_sparse(array_of(site), stride, span, alignment_of([site]))


def stride_along(site: Site, loop: Loop) -> int:
    """In bytes. It is 0 unless it is a constant."""
    parts = site.offset.split(loop.index)
    return abs(parts[0].constant or 0) if parts else 0
