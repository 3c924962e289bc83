"""Reads that the source does not make there: under a weaker predicate, or ahead of a loop. None may be out of range."""

from dataclasses import replace
from functools import reduce

from ipgen.analysis.affine import Affine, Site, narrowest_wrap, subscripts_of
from ipgen.analysis.guards import literals
from ipgen.analysis.iteration_sets import iterations_where
from ipgen.analysis.patterns import can_test_bounds, emit_bounds_test, in_range
from ipgen.analysis.polynomial import Poly
from ipgen.analysis.reuse import Element, ReuseEdge, ReuseGroup, subscripts_at
from ipgen.errors import Span
from ipgen.ir.attributes import Global, Storage
from ipgen.ir.nodes import Kind, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import EXTENT


def can_preload(affine: Affine, group: ReuseGroup) -> bool:
    """Whether the values that the first iterations need can be read before the loop."""
    if group.invariant:
        if isinstance(group.place, Storage) or group.root.always_touched:
            return True
        return _knows_if_touched(affine, group) or _knows_if_it_exists(group)
    safe = _can_check_bounds(group) or all(_loop_touches(group, edge) for edge in group.edges)
    return safe and group.root.always_touched


class Speculator(Rewriter):
    def __init__(self, span: Span, affine: Affine) -> None:
        super().__init__(span)
        self.affine = affine

    def read(self, like: Site, predicate: Op, subscripts: list[Op], stale: bool = False) -> Op:
        op = like.op
        attr = replace(op.access, stale_in=len(like.nest)) if stale and op.kind is Kind.LOAD else op.attr
        self.b.span = op.span
        return self.b.effect(op.kind, predicate, *subscripts, attr=attr, type=op.type)

    def subscripts(self, element: Element, hoisted: bool = False) -> list[Op]:
        """They are right wherever any access to the element is made. `hoisted` ones stand outside its loop."""
        site = element.first
        own = subscripts_of(site.op)
        spelt_alike = all(subscripts_of(other.op) == own for other in element.sites)
        if spelt_alike and not (hoisted and any(self.affine.varies(subscript, site.nest[-1]) for subscript in own)):
            return [self[subscript] for subscript in own]
        # Each spelling may rest on its own guard, and may be the only one that wraps.
        wrap_bits = narrowest_wrap(element.sites)
        return replace(site, wrap_bits=wrap_bits).emit_subscripts(self.b, self.__getitem__)

    def preload_invariant(self, group: ReuseGroup) -> Op:
        """Reads the element if some iteration will touch it."""
        element = group.root
        self.b.span = element.reads[0].op.span
        if isinstance(group.place, Storage):
            predicate = self.b.value(1)
        elif element.always_touched:
            predicate = self.reaches(group.loop, 0)
        elif not _knows_if_touched(self.affine, group):
            return self._preload_if_it_exists(group.root, group.loop)
        else:
            predicate = reduce(self.b.or_, (self._ever_holds(guard, group.loop) for guard in _weakest_guards(element)))
        return self.read(element.reads[0], predicate, self.subscripts(element, hoisted=True))

    def _preload_if_it_exists(self, element: Element, loop: Loop) -> Op:
        wrap_bits = narrowest_wrap(element.sites)
        site = replace(element.reads[0], wrap_bits=wrap_bits)
        subscripts = site.emit_subscripts(self.b, self.__getitem__)
        if site.nest[:-1] and in_range(self.affine, replace(site, nest=site.nest[:-1])):
            return self.read(site, self.b.value(1), subscripts)  # with no guard, it streams with the loop outside
        exists = emit_bounds_test(self.b, site.op.array, subscripts)
        return self.read(site, self.b.and_(self.reaches(loop, 0), exists), subscripts)

    def _ever_holds(self, guard: Op, loop: Loop) -> Op:
        if not self.affine.varies(guard, loop):
            return self.b.and_(self.reaches(loop, 0), self[guard])
        iterations = iterations_where(self.affine, guard, loop)
        assert iterations is not None
        return self.b.and_(self[loop.guard], iterations.emit(self.b, self.__getitem__)[0])

    def preload_edge(self, group: ReuseGroup, edge: ReuseEdge, iteration: Op) -> Op:
        """Reads what the sink is in one of the first iterations, which the source never is."""
        b = self.b
        wraps = any(site.wrap_bits for site in group.sites)
        wanted = subscripts_at(
            edge.sink.first, Poly.of(iteration if iteration.constant is None else iteration.constant)
        )
        subscripts = self._from_root(group, wanted) if wraps else [poly.emit(b, self.__getitem__) for poly in wanted]
        if _loop_touches(group, edge):
            predicate = self.reaches(group.loop, iteration)
        else:
            predicate = self.reaches(group.loop, 0)
            for subscript, stride, extent in zip(subscripts, group.strides, _extents(group), strict=True):
                if stride:
                    in_bounds = b.lt(subscript, extent) if stride < 0 and extent else b.lt(-1, subscript)
                    predicate = b.and_(predicate, in_bounds)
        if wraps:
            subscripts[:-1] = [b.wrap(subscript, EXTENT.width) for subscript in subscripts[:-1]]
        return self.read(group.read, predicate, subscripts)

    def _from_root(self, group: ReuseGroup, wanted: tuple[Poly, ...]) -> list[Op]:
        """Counted from the root's first element, which is valid, so that none outside the array wraps into it."""
        root = replace(group.root.first, wrap_bits=EXTENT.width)
        origin = subscripts_at(root, Poly.of(0))
        starts = root.emit_subscripts(self.b, self.__getitem__, origin)
        moves = [(there - here).emit(self.b, self.__getitem__) for there, here in zip(wanted, origin, strict=True)]
        return [self.b.add(start, move) for start, move in zip(starts, moves, strict=True)]


def _knows_if_touched(affine: Affine, group: ReuseGroup) -> bool:
    """Whether it can be told before the loop if any iteration will touch a fixed element."""
    varying = [guard for guard in _weakest_guards(group.root) if affine.varies(guard, group.loop)]
    return all(iterations_where(affine, guard, group.loop) for guard in varying)


def _knows_if_it_exists(group: ReuseGroup) -> bool:
    site = group.root.first
    array = site.op.array
    return all(array.shape) and site.subscripts[-1].constant is not None and can_test_bounds(array, site.subscripts)


def _weakest_guards(element: Element) -> list[Op]:
    """The guards of its accesses, without those that imply another."""
    guards = {literals(site.op.guard): site.op.guard for site in element.sites}
    return [guard for predicate, guard in guards.items() if not any(other < predicate for other in guards)]


def _loop_touches(group: ReuseGroup, edge: ReuseEdge) -> bool:
    """Whether a preload for each iteration that the loop may reach is safe: the loop would touch the same, or a RAM."""
    return isinstance(group.place, Storage) or (edge.sink.always_touched and (group.loop.counted or edge.distance == 1))


def _can_check_bounds(group: ReuseGroup) -> bool:
    """Whether the kernel can tell where the array ends behind the root."""
    axes = zip(group.strides, _extents(group), strict=True)
    return all(stride is not None and (stride >= 0 or extent) for stride, extent in axes)


def _extents(group: ReuseGroup) -> list[Op | None]:
    """What each subscript stays below, where a register says so."""
    return [*group.place.shape, None] if isinstance(group.place, Global) else [None]
