"""Loop fusion: successive nests with the same bounds become one, if they use the same elements in each iteration.

    for i in r: t[i] = f(a[i]); for i in r: b[i] = g(t[i])    ->    for i in r: t[i] = f(a[i]); b[i] = g(t[i])

Scalar replacement then saves the second read. Only nests whose iterations could each take a cycle are fused, so that
neither holds the other back.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import product

from ipgen.analysis.affine import Affine, Site
from ipgen.analysis.dependence import MAX_PAIRS, distance, may_overlap
from ipgen.analysis.independence import conflict_across, sites_in
from ipgen.analysis.recurrences import Recurrences
from ipgen.analysis.uses import inputs_of
from ipgen.ir.attributes import Global
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Function, Kind, Loop, Node, Op, blocks, walk
from ipgen.ir.ops import PURE
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass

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


def _perfect_nest(node: Node) -> list[Loop]:
    """Its loops from the outside in, if all but the last hold only the next, after some pure operations."""
    nest: list[Loop] = []
    while isinstance(node, Loop) and node.counted and not node.ii:
        nest.append(node)
        if node.innermost:
            return nest if all(isinstance(op, Op) and op.kind in _FUSIBLE for op in node.body) else []
        *before, node = node.body
        if not all(map(_is_pure, before)):
            break
    return []


def _is_pure(node: Node) -> bool:
    return isinstance(node, Op) and node.kind in PURE


class _Fuser(Rewriter):
    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function.span)
        self.source, self.context = function, context
        self.affine = Affine(function.body)
        self.changed = False

    def block(self, block: Block) -> None:
        """A group waits while pure operations pass it, until one needs its results."""
        group: list[list[Loop]] = []
        for node in block:
            results = {carry.final for nest in group for carry in nest[0].carries}
            nest = _perfect_nest(node)
            independent = results.isdisjoint(value for part in walk([node]) for value in inputs_of(part))
            if not independent or not (_is_pure(node) or (nest and self._may_join(group, nest))):
                self._emit(group)
                group = []
            if nest:
                group.append(nest)
            else:
                super().block([node])
        self._emit(group)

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
        if Recurrences(fused[-1], self.context.latency, self.source).slow:
            return False
        if any(conflict_across(affine, loop, sites, may_alias) for loop in fused):
            return False
        return not self._needs_fence(affine, earlier, later)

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
        def bounds(loop: Loop) -> tuple[object, ...]:
            assert loop.trips is not None
            return self.affine.poly(loop.trips), self.affine.poly(loop.guard), loop.unroll

        return list(map(bounds, one)) == list(map(bounds, other))


class _Merger(Rewriter):
    def __init__(self, outside: Rewriter) -> None:
        super().__init__(outside.b.span)
        self.b, self.values = outside.b, outside.values

    def merge(self, nests: list[list[Loop]]) -> list[Loop]:
        """Gives the new nest."""
        merged = []
        with ExitStack() as stack:
            for first, *others in zip(*nests, strict=True):
                carries = [carry for loop in (first, *others) for carry in loop.carries]
                merged.append(new := stack.enter_context(self.copy_loop(replace(first, carries=carries))))
                new.merged = tuple(loop.span for loop in others)
                for loop in (first, *others):
                    self.values[loop.index] = new.index
                    self.block(loop.body if loop.innermost else loop.body[:-1])
        return merged
