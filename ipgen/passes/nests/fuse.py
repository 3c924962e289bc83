"""Loop fusion: successive nests with the same bounds become one, if they use the same elements in each iteration.

    for i in r: t[i] = f(a[i]); for i in r: b[i] = g(t[i])    ->    for i in r: t[i] = f(a[i]); b[i] = g(t[i])

Scalar replacement then saves the second read. Only nests whose iterations could each take a cycle are fused, so that
neither holds the other back, and none that would lose its strips or its array of lanes.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from ipgen.analysis.affine import Affine, Nest, Site
from ipgen.analysis.dependence import MAX_PAIRS, distance, may_overlap
from ipgen.analysis.independence import conflict_across, sites_in
from ipgen.analysis.lengths import EqualLengths
from ipgen.analysis.lockstep import Lockstep
from ipgen.analysis.patterns import Patterns
from ipgen.analysis.recurrences import Recurrences
from ipgen.analysis.uses import inputs_of
from ipgen.ir.attributes import Global
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Function, Kind, Loop, Node, Op, blocks, walk
from ipgen.ir.ops import PURE
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.widen.contraction import contractions, stride_along

_FUSIBLE = {*PURE, Kind.LOAD, Kind.STORE, Kind.GET, Kind.SET}
_MAX_FUSED = 16  # nests in one


@compiler_pass(Level.LOOPS)
def fuse_loops(function: Function, context: Context) -> Function:
    several = any(sum(isinstance(node, Loop) for node in block) > 1 for block in blocks(function.body))
    if not several or not context.reorders:
        return function
    fuser = _Fuser(function, context)
    fused = fuser.function(function)
    return fused if fuser.changed else function


def _chain(node: Node) -> list[Loop]:
    """Its loops from the outside in, if each holds at most one other, and only operations that may move."""
    nest: list[Loop] = []
    inner = [node]
    while inner:
        loop, *others = inner
        if others or not isinstance(loop, Loop) or not loop.counted or loop.ii:
            return []
        nest.append(loop)
        inner = [each for each in loop.body if not (isinstance(each, Op) and each.kind in _FUSIBLE)]
    return nest


def _around_inner(loop: Loop) -> tuple[Block, Block]:
    """Its operations before the loop that it holds, and those after."""
    at = next((at for at, node in enumerate(loop.body) if isinstance(node, Loop)), len(loop.body))
    return loop.body[:at], loop.body[at + 1 :]


def _is_pure(node: Node) -> bool:
    return isinstance(node, Op) and node.kind in PURE


def _most_axes(patterns: Patterns, inner: Loop) -> int:
    return max((len(each.axes) for each in contractions(patterns, inner)), default=0)


class _Fuser(Rewriter):
    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function.span)
        self.source, self.context = function, context
        self.patterns = Patterns(function, context.links)
        self.affine = self.patterns.affine
        self.lengths: dict[Nest, EqualLengths] = {}
        self.changed = False

    def block(self, block: Block) -> None:
        """A group waits while pure operations pass it. Those that need its results wait with it."""
        group: list[list[Loop]] = []
        waiting: Block = []
        results: set[Node] = set()
        for node in block:
            independent = results.isdisjoint(value for part in walk([node]) for value in inputs_of(part))
            if _is_pure(node) and not independent:
                waiting.append(node)
                results.add(node)
                continue
            nest = _chain(node)
            if not independent or not (_is_pure(node) or (nest and self._may_join(group, nest))):
                self._emit(group)
                super().block(waiting)
                group, waiting, results = [], [], set()
            if nest:
                group.append(nest)
                results.update(carry.final for carry in nest[0].carries)
            else:
                super().block([node])
        self._emit(group)
        super().block(waiting)

    def _emit(self, group: list[list[Loop]]) -> None:
        if len(group) > 1:
            self.changed = True
            _Merger(self).merge(group)
        elif group:
            super().block([group[0][0]])

    def _may_join(self, group: list[list[Loop]], nest: list[Loop]) -> bool:
        if not 0 < len(group) < _MAX_FUSED or not self._have_same_bounds(group[0], nest):
            return False
        # The test is on a trial copy, in which both have the same indices.
        trial = _Merger(Rewriter(nest[0].span))
        fused = trial.merge([*group, nest])
        affine, may_alias = Affine([fused[0]]), self.source.may_alias
        own = {trial[site.op] for site in sites_in(self.affine, [nest[0]])}
        sites = list(affine.sites.values())
        earlier, later = [site for site in sites if site.op not in own], [site for site in sites if site.op in own]
        if len(earlier) * len(later) > MAX_PAIRS or not any(a.address == b.address for a, b in product(earlier, later)):
            return False
        # Each alone too, since a float reduction hides the other recurrences of its loop.
        if any(Recurrences(each[-1], self.context.latency, self.source).slow for each in (*group, nest, fused)):
            return False
        if any(conflict_across(affine, loop, sites_in(affine, loop.body), may_alias) for loop in fused):
            return False
        if self._changes_order(earlier, later, fused[-1]) or self._needs_fence(affine, earlier, later):
            return False
        return not any(
            self._loses_strips(each, affine, fused) or self._loses_array(each, fused) for each in (*group, nest)
        )

    def _crosses_rows(self, nest: list[Loop]) -> bool:
        """Whether its innermost loop jumps through memory, so that only the loops round it can give it bursts."""
        inner = nest[-1]
        return any(
            not 0 < stride_along(site, inner) <= self.context.links[site.place].word_bytes
            for site in sites_in(self.affine, inner.body)
            if isinstance(site.place, Global) and inner.index in site.offset.atoms
        )

    def _loses_strips(self, nest: list[Loop], affine: Affine, fused: list[Loop]) -> bool:
        """Or the lanes of an outer loop: both need its iterations to go through the inner loops in step."""
        may_alias = self.source.may_alias
        return any(
            not Lockstep(self.affine, own, may_alias).obstacle and Lockstep(affine, shared, may_alias).obstacle
            for own, shared in zip(nest[:-1], fused, strict=False)
            if own.unroll > 1 or self._crosses_rows(nest)
        )

    def _loses_array(self, nest: list[Loop], fused: list[Loop]) -> bool:
        """One axis of lanes is no loss where the innermost loop can have them."""
        if not self.context.widens or len(nest) < 2:
            return False
        axes = _most_axes(self.patterns, nest[-1])
        if axes < (1 if self._crosses_rows(nest) else 2):
            return False
        return _most_axes(Patterns(replace(self.source, body=[fused[0]]), self.context.links), fused[-1]) < axes

    def _changes_order(self, earlier: list[Site], later: list[Site], innermost: Loop) -> bool:
        """The code round the innermost loops is interleaved, so it must share nothing that either nest writes."""
        pairs = ((a, b) for a, b in product(earlier, later) if not a.nest[-1] is b.nest[-1] is innermost)
        return any((a.writes or b.writes) and may_overlap(a.place, b.place, self.source.may_alias) for a, b in pairs)

    def _needs_fence(self, affine: Affine, earlier: list[Site], later: list[Site]) -> bool:
        """Whether a read of global memory may see a write that cannot simply be forwarded to it."""
        for write, read in product(earlier, later):
            overlaps = may_overlap(write.place, read.place, self.source.may_alias) and isinstance(read.place, Global)
            forwarded = write.address == read.address and write.op.guard.constant == 1
            hazard = write.writes and not read.writes and overlaps and not forwarded
            if hazard and distance(affine, write, read, None) is not None:
                return True
        return False

    def _have_same_bounds(self, one: Sequence[Loop], other: Sequence[Loop]) -> bool:
        around, poly = self.affine.nests[one[0]], self.affine.poly
        if around not in self.lengths:
            self.lengths[around] = EqualLengths(self.source, around)
        number = self.lengths[around].number

        def match(a: Loop, b: Loop) -> bool:
            assert a.trips is not None and b.trips is not None
            same_trips = poly(a.trips) == poly(b.trips) or number(a.trips) == number(b.trips)
            return same_trips and poly(a.guard) == poly(b.guard) and a.unroll == b.unroll

        return len(one) == len(other) and all(map(match, one, other))


class _Merger(Rewriter):
    def __init__(self, outside: Rewriter) -> None:
        super().__init__(outside.b.span)
        self.b, self.values = outside.b, outside.values

    def merge(self, nests: list[list[Loop]]) -> list[Loop]:
        """Gives the new nest."""
        loops = first, *others = [nest[0] for nest in nests]
        carries = [carry for loop in loops for carry in loop.carries]
        trips = min(loops, key=lambda loop: loop.most_trips).trips  # all are equal, but this is the best known
        with self.copy_loop(replace(first, trips=trips, carries=carries)) as new:
            new.merged = tuple(loop.span for loop in others)
            self.values.update((loop.index, new.index) for loop in others)
            before, after = zip(*map(_around_inner, loops), strict=True)
            self.block([node for part in before for node in part])
            inner = [] if first.innermost else self.merge([nest[1:] for nest in nests])
            self.block([node for part in after for node in part])
        return [new, *inner]
