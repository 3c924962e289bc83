"""Index-set splitting of accesses: a read whose index is affine in pieces becomes one read for each piece.

    a[max(i - 1, 0)]  /  a[i - 1 if i else 0]    ->    a[0] if i == 0 else a[i - 1]

The loop stays whole, and each piece gets a guard. Then an access that is made in one iteration only joins a moving
access that stands on the same element then, so that later passes see one access.

    if i == 0: b[0] = 1  else: b[i] = 2          ->    if i == 0: b[i] = 1  else: b[i] = 2

A read that is left to the first iteration alone is peeled off, and made before the loop.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ipgen.analysis.affine import READS, Affine, Site, place_of, subscripts_of
from ipgen.analysis.assumptions import is_assumed
from ipgen.analysis.dependence import MAX_PAIRS, by_place, may_overlap
from ipgen.analysis.guards import implies
from ipgen.analysis.iteration_sets import Interval, IterationSet, IterationSpace, Piece, iterations_where
from ipgen.analysis.polynomial import Poly
from ipgen.analysis.reuse import subscripts_at
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import BIT
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.scalar.cleanup import clean_up

_CHOICES = (Kind.SELECT, Kind.MIN, Kind.MAX)
_MAX_PIECES = 3  # a border at each end, and the rest


@compiler_pass(Level.LOOPS)
def split_index_sets(function: Function, _: Context) -> Function:
    affine = Affine(function.body)
    splits = {op: found for op, site in affine.sites.items() if (found := _pieces(affine, site))}
    if splits:
        clean_up(function := _Splitter(function, affine, splits).function(function))
        affine = Affine(function.body)
    twins = _twins(affine)
    if twins:
        clean_up(function := _Joiner(function, twins).function(function))
        affine = Affine(function.body)
    firsts = _first_reads(affine, function.may_alias)
    return _Peeler(function, firsts).function(function) if firsts else function


def _pieces(affine: Affine, site: Site) -> tuple[Op, list[Piece]] | None:
    """The one part of the index that does not move evenly, and its pieces, if splitting it lets the read stream."""
    if site.op.kind is not Kind.LOAD or not site.nest or site.nest[-1].trips is None:
        return None
    loop = site.nest[-1]
    uneven = [atom for atom in site.offset.atoms if atom is not loop.index and affine.varies(atom, loop)]
    space = IterationSpace.of(affine, loop)
    if len(uneven) != 1 or not space.follows_index(uneven[0]):
        return None
    if uneven[0].kind not in _CHOICES and uneven[0].type != BIT:
        return None
    if not all(site.op.array.shape) and iterations_where(affine, site.op.guard, loop) is None:
        return None  # nothing would tell how far a stream may read
    pieces = space.pieces(uneven[0])
    return (uneven[0], pieces) if pieces and len(pieces) <= _MAX_PIECES else None


class _Splitter(Rewriter):
    def __init__(self, function: Function, affine: Affine, splits: Mapping[Op, tuple[Op, list[Piece]]]) -> None:
        super().__init__(function.span)
        self.affine = affine
        self.splits = splits

    def op(self, op: Op) -> Op:
        if op not in self.splits:
            return self.copy(op)
        b, site = self.b, self.affine.sites[op]
        choice, pieces = self.splits[op]
        value = None
        for piece in pieces:
            chosen = piece.test.emit(b, self.__getitem__)
            polys = [subscript.substitute({choice: piece.poly}) for subscript in site.subscripts]
            subscripts = site.emit_subscripts(b, self.__getitem__, polys)
            read = b.effect(Kind.LOAD, b.and_(self[op.guard], chosen), *subscripts, attr=op.attr, type=op.type)
            value = read if value is None else b.select(chosen, read, value)
        assert value is not None
        return value


def _twins(affine: Affine) -> dict[Op, tuple[Site, Sequence[Poly]]]:
    """For each access that is made in one iteration only: an access that it may copy, and its new subscripts."""
    twins: dict[Op, tuple[Site, Sequence[Poly]]] = {}
    for sites in by_place(site for site in affine.sites.values() if site.nest).values():
        once = {site: iteration for site in sites if (iteration := _only_iteration(affine, site)) is not None}
        moving = [site for site in sites if site not in once and _moves_evenly(affine, site)]
        if len(once) * len(moving) > MAX_PAIRS:
            continue
        for site, iteration in once.items():
            element = subscripts_at(site, iteration)
            alike = (other for other in moving if other.nest == site.nest and _holds_for(other, site))
            twin = next((other for other in alike if subscripts_at(other, iteration) == element), None)
            if (polys := twin.subscripts if twin else element) != site.subscripts:
                twins[site.op] = twin if twin and twin.wrap_bits else site, polys
    return twins


def _holds_for(model: Site, site: Site) -> bool:
    """Whether the subscripts of `model` can be computed where `site` is made. A type may rest on the model's guard."""
    own = {atom for subscript in site.subscripts for atom in subscript.atoms}
    borrowed = {atom for subscript in model.subscripts for atom in subscript.atoms} - own
    return implies(site.op.guard, model.op.guard) or not any(map(is_assumed, borrowed))


def _only_iteration(affine: Affine, site: Site) -> Poly | None:
    loop = site.nest[-1]
    if not all(affine.slope(subscript, loop) for subscript in site.subscripts):
        return None
    iterations = IterationSpace.of(affine, loop).where(site.op.guard, exactly=False)
    return iterations and iterations.only_iteration


def _moves_evenly(affine: Affine, site: Site) -> bool:
    loop = site.nest[-1]
    return all(affine.slope(x, loop) for x in site.subscripts) and any(affine.varies(x, loop) for x in site.subscripts)


class _Joiner(Rewriter):
    def __init__(self, function: Function, twins: Mapping[Op, tuple[Site, Sequence[Poly]]]) -> None:
        super().__init__(function.span)
        self.twins = twins

    def op(self, op: Op) -> Op:
        if op not in self.twins:
            return self.copy(op)
        model, polys = self.twins[op]
        subscripts = model.emit_subscripts(self.b, self.__getitem__, polys)
        others = [self[operand] for operand in op.operands[: -len(subscripts_of(op))]]
        return self.b.effect(op.kind, *others, *subscripts, attr=op.attr, type=op.type)


def _first_reads(affine: Affine, may_alias: bool) -> dict[Loop, dict[Site, IterationSet]]:
    """The reads of a fixed element that only a loop's first iteration makes, before it can have changed the element."""
    found: dict[Loop, dict[Site, IterationSet]] = {}
    for site in affine.sites.values():
        if site.op.kind is not Kind.LOAD or not site.nest or affine.varies(site.offset, loop := site.nest[-1]):
            continue
        space = IterationSpace.of(affine, loop)
        iterations = space.where(site.op.guard, exactly=True)
        if iterations is None or iterations.only_iteration != Poly():
            continue
        earlier = (place_of(op) for op in operations(loop.body[: loop.body.index(site.op)]) if op.kind not in READS)
        if not any(place and may_overlap(place, site.place, may_alias) for place in earlier):
            # That the loop has a first iteration is tested anyway.
            bounds = tuple(
                bound for bound in iterations.intervals[0].bounds if bound[0] > 0 or bound[1] + 1 != space.trips
            )
            found.setdefault(loop, {})[site] = replace(iterations, intervals=(Interval(((-1, Poly()), *bounds)),))
    return found


class _Peeler(Rewriter):
    def __init__(self, function: Function, firsts: Mapping[Loop, Mapping[Site, IterationSet]]) -> None:
        super().__init__(function.span)
        self.firsts = firsts
        self.peeled: dict[Op, Op] = {}

    def loop(self, loop: Loop) -> None:
        b = self.b
        for site, iterations in self.firsts.get(loop, {}).items():
            op = site.op
            b.span = op.span
            guard = b.and_(self.reaches(loop, 0), iterations.emit(b, self.__getitem__)[0])
            subscripts = site.emit_subscripts(b, self.__getitem__)
            self.peeled[op] = b.effect(Kind.LOAD, guard, *subscripts, attr=op.attr, type=op.type)
        super().loop(loop)

    def op(self, op: Op) -> Op:
        return self.peeled.get(op) or self.copy(op)
