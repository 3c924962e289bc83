"""Conditions as integer sets, and values as piecewise affine functions. Only this file knows isl.

`i == 0`, `i < 1` and `not i` are one set of iterations, however each is spelled. Whatever is not affine, such as a
loaded value or the product `y * w`, is an unknown: a parameter that may have any value of its type.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ipgen.analysis.affine import Affine, Nest
from ipgen.analysis.guards import in_order, literals
from ipgen.analysis.polynomial import Monomial, Poly
from ipgen.errors import Span
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import BIT

if TYPE_CHECKING:
    import islpy

Constraints = list[Poly]  # none of them is negative

# Past these a value is an unknown, which keeps each question cheap.
_MAX_PIECES, _MAX_DEPTH, _MAX_MODULUS = 8, 12, 1 << 16
_MAX_OPERATIONS = 500_000  # of isl's own, for a question that may be given up


@functools.cache
def _isl() -> Any:
    """Imported on first use: most kernels never need it, and it takes as long as compiling a small one."""
    import islpy

    return islpy


@contextlib.contextmanager
def within_budget() -> Iterator[None]:
    """Abandons the block if its sets grow too intricate. It counts steps, not time, so builds stay repeatable."""
    context = _isl().DEFAULT_CONTEXT
    context.reset_operations()
    context.set_max_operations(_MAX_OPERATIONS)
    try:
        with contextlib.suppress(_isl().Error):
            yield
    finally:
        context.set_max_operations(0)


@dataclass(frozen=True)
class Points:
    """A set of values of the unknowns, loop indices among them."""

    _set: islpy.Set

    def __and__(self, other: Points) -> Points:
        return Points(self._set.intersect(other._set))

    def __or__(self, other: Points) -> Points:
        return Points(self._set.union(other._set).coalesce())

    def __sub__(self, other: Points) -> Points:
        return Points(self._set.subtract(other._set).coalesce())

    def __invert__(self) -> Points:
        return Points(self._set.complement().coalesce())

    def __le__(self, other: Points) -> bool:
        return self._set.is_subset(other._set)

    def __bool__(self) -> bool:
        return not self._set.is_empty()


class IntegerSets:
    """Translates the values of one block.

    With `modular`, arithmetic as wide as an index is taken not to wrap. `poly` may stand in for the polynomials.
    A value that it does not look into is an unknown. So is a wide WRAP, unless it `follows_wraps`, which is slower.
    """

    def __init__(
        self,
        affine: Affine,
        modular: bool = False,
        looks_into: Callable[[Op], bool] = bool,
        poly: Callable[[Op], Poly] | None = None,
        follows_wraps: bool = False,
    ) -> None:
        self.affine = affine
        self._follows_wraps = follows_wraps
        self._looks_into = looks_into
        self._poly = poly or (affine.residue if modular else affine.poly)
        self._universe: islpy.Set = _isl().Set("{ : }")
        self._names: dict[Monomial, str] = {}
        self._unknowns: dict[str, Monomial] = {}
        self._values: dict[Op, islpy.PwAff] = {}
        self._conditions: dict[Op, islpy.Set] = {}
        self._depth = 0

    @property
    def everywhere(self) -> Points:
        return Points(self._universe)

    def where(self, bit: Op) -> Points:
        """Where a condition holds."""
        return Points(self._condition(bit))

    def not_negative(self, value: Op | Poly) -> Points:
        return Points(self._function(value).nonneg_set())

    def equal(self, value: Op, poly: Poly) -> Points:
        return Points(self._function(value).eq_set(self._function(poly)))

    def simplified(self, points: Points, context: Points) -> Points:
        """A set with few constraints that is the same within `context`, and within the unknowns' types."""
        within = context._set.intersect(self._types(self.unknowns(points) + self.unknowns(context)))
        return Points(points._set.intersect(within).coalesce().gist(within).coalesce())

    def constraints(self, points: Points) -> list[Constraints] | None:
        """`points` as a union of polyhedra. None if it has a stride, as the even numbers do."""
        found = []
        for polyhedron in points._set.coalesce().compute_divs().get_basic_sets():
            if polyhedron.is_empty():
                continue
            polyhedron = polyhedron.detect_equalities().remove_redundancies()
            plain = polyhedron.remove_divs()
            if not plain.is_subset(polyhedron):
                return None
            found.append([])
            for constraint in plain.get_constraints():
                poly = self._polynomial(constraint.get_aff())
                assert poly is not None
                found[-1] += [poly, -poly] if constraint.is_equality() else [poly]
        return found

    def pieces(self, value: Op, context: Points) -> list[Poly] | None:
        """The polynomials of which `value` is always one. None if any divides."""
        pieces = self._function(value).get_pieces()
        polys = [self._polynomial(aff) for points, aff in pieces if Points(points) & context]
        return None if None in polys else list(dict.fromkeys(poly for poly in polys if poly is not None))

    def _polynomial(self, aff: islpy.Aff) -> Poly | None:
        parameter = _isl().dim_type.param
        if aff.dim(_isl().dim_type.div) or not aff.get_denominator_val().is_one():
            return None
        terms: list[tuple[Monomial, int]] = [((), aff.get_constant_val().to_python())]
        for position in range(aff.dim(parameter)):
            unknown = self._unknowns[aff.get_dim_name(parameter, position) or ""]
            terms.append((unknown, aff.get_coefficient_val(parameter, position).to_python()))
        return Poly(terms)

    def domain(self, nest: Nest) -> Points:
        """The iterations of some loops, if none of them ends early."""
        points = self.everywhere
        for loop in nest:
            points &= self.where(loop.guard) & self.not_negative(loop.index)
            if loop.trips is not None:
                points &= self.not_negative(self._poly(loop.trips) - loop.index - 1)
        return points

    def typed(self, points: Points) -> Points:
        """Those of `points` at which each unknown lies within its type."""
        return Points(points._set.intersect(self._types(self.unknowns(points))))

    def _types(self, unknowns: Iterable[Monomial]) -> islpy.Set:
        points = self._universe
        for unknown in unknowns:
            bounds = Poly([(unknown, 1)]).bounds()
            parameter = self._unknown(unknown)
            points = points.intersect(parameter.ge_set(self._constant(bounds.lo)))
            points = points.intersect(parameter.le_set(self._constant(bounds.hi)))
        return points

    def unknowns(self, points: Points) -> list[Monomial]:
        return list(self._involved(points._set))

    def inputs(self, value: Op) -> list[Monomial]:
        """The unknowns that `value` depends on."""
        return list(self._involved(self._function(value)))

    def terms(self, value: Op) -> list[Monomial]:
        """The unknowns that `value` is made of, without those that only choose among its pieces."""
        pieces = self._function(value).get_pieces()
        return list(dict.fromkeys(term for _, aff in pieces for term in self._involved(aff)))

    def project(self, points: Points, kept: Iterable[Monomial]) -> Points:
        """The values of `kept` for which the other unknowns can be chosen to give one of `points`."""
        result = points._set
        for unknown in set(self.unknowns(points)) - set(kept):
            result = result.project_out_param_id(_isl().Id(self._names[unknown]))
        return Points(result)

    def least(self, value: Poly, points: Points) -> int | None:
        """The minimum of `value` over `points`. None if there are none. It must have a lower bound there."""
        result = Op(Kind.INPUT, (), value.bounds(), Span("", 0))
        values = self.project(points & self.equal(result, value), [(result,)])._set
        if values.is_empty():
            return None
        kinds = _isl().dim_type
        return values.from_params().move_dims(kinds.set, 0, kinds.param, 0, 1).dim_min_val(0).to_python()

    def after(self, points: Points, index: Op) -> Points:
        """Where some lower value of `index` gives one of `points`."""
        later = Op(index.kind, (), index.type, index.span)
        others = [unknown for unknown in self.unknowns(points) if unknown != (index,)]
        points = self.project(points & self.not_negative(Poly.of(later) - index - 1), [*others, (later,)])
        return self.project(points & self.equal(later, Poly.of(index)), [*others, (index,)])

    def _involved(self, thing: islpy.Set | islpy.Aff | islpy.PwAff) -> Iterator[Monomial]:
        kind = _isl().dim_type.param
        for position in range(thing.dim(kind)):
            if thing.involves_dims(kind, position, 1):
                yield self._unknowns[thing.get_dim_name(kind, position) or ""]

    def _constant(self, number: int) -> islpy.PwAff:
        return _isl().PwAff.val_on_domain(self._universe, _number(number))

    def _unknown(self, monomial: Monomial) -> islpy.PwAff:
        name = self._names.setdefault(monomial, f"u{len(self._names)}")
        self._unknowns[name] = monomial
        return _isl().PwAff.param_on_domain_id(self._universe, _isl().Id(name))

    def _function(self, value: Op | Poly) -> islpy.PwAff:
        poly = self._poly(value) if isinstance(value, Op) else value
        total = self._constant(poly.offset)
        for monomial, coefficient in poly.variable.terms.items():
            term = self._atom(monomial[0]) if len(monomial) == 1 else self._unknown(monomial)
            if term.n_piece() * total.n_piece() > _MAX_PIECES:
                term = self._unknown(monomial)
            total = total.add(term.scale_val(_number(coefficient)))
        return total

    def _atom(self, op: Op) -> islpy.PwAff:
        if op not in self._values:
            self._depth += 1
            function = self._operation(op) if self._depth <= _MAX_DEPTH and self._looks_into(op) else None
            self._depth -= 1
            if function is None or (function := function.coalesce()).n_piece() > _MAX_PIECES:
                function = self._unknown((op,))
            self._values[op] = function
        return self._values[op]

    def _operation(self, op: Op) -> islpy.PwAff | None:
        """None unless the operation is quasi-affine."""
        if _is_logical(op):
            return self._condition(op).indicator_function()
        by = op.operands[-1].constant if op.operands else None
        match op.kind:
            case Kind.MIN:
                return self._function(op.operands[0]).min(self._function(op.operands[1]))
            case Kind.MAX:
                return self._function(op.operands[0]).max(self._function(op.operands[1]))
            case Kind.SELECT:
                condition, if_set, if_clear = op.operands
                return self._condition(condition).indicator_function().cond(*map(self._function, (if_set, if_clear)))
            case Kind.SHR if by is not None and 1 << by <= _MAX_MODULUS:
                return self._function(op.operands[0]).scale_down_val(_number(1 << by)).floor()
            case Kind.FLOORDIV if by is not None and 0 < by <= _MAX_MODULUS:
                return self._function(op.operands[0]).scale_down_val(_number(by)).floor()
            case Kind.MOD if by is not None and 0 < by <= _MAX_MODULUS:
                return self._function(op.operands[0]).mod_val(_number(by))
            case Kind.WRAP if self._follows_wraps:
                lowest = self._constant(op.range.lo)
                return self._function(op.operands[0]).sub(lowest).mod_val(_number(1 << op.range.width)).add(lowest)
            case Kind.WRAP if not op.range.signed and op.range.hi < _MAX_MODULUS:
                moving = any(atom.kind is Kind.INDEX for atom in self._poly(op.operands[0]).atoms)
                return self._function(op.operands[0]).mod_val(_number(op.range.hi + 1)) if moving else None
        return None

    def _condition(self, bit: Op) -> islpy.Set:
        if bit not in self._conditions:
            self._depth += 1
            points = self._logic(bit) if self._depth <= _MAX_DEPTH and self._looks_into(bit) else None
            self._depth -= 1
            if points is None or points.n_basic_set() > _MAX_PIECES:
                points = self._unknown((bit,)).pos_set()
            self._conditions[bit] = points
        return self._conditions[bit]

    def _logic(self, bit: Op) -> islpy.Set | None:
        if not _is_logical(bit):
            return self._function(bit).pos_set()
        if bit.kind in (Kind.LT, Kind.EQ):
            difference = self._function(self._poly(bit.operands[1]) - self._poly(bit.operands[0]))
            return (difference.pos_set() if bit.kind is Kind.LT else difference.zero_set()).coalesce()
        if bit.kind is Kind.XOR:
            one, other = map(self._condition, bit.operands)
            return one.subtract(other).union(other.subtract(one)).coalesce()
        conjunction = bit.kind is Kind.AND
        points = self._universe
        for part, holds in in_order(literals(bit, conjunction)):
            own = self._condition(part)
            points = (points.intersect(own) if holds else points.subtract(own)).coalesce()
            if points.n_basic_set() > _MAX_PIECES:
                return None
        return points if conjunction else points.complement().coalesce()


def _is_logical(op: Op) -> bool:
    bitwise = op.kind in (Kind.AND, Kind.OR, Kind.XOR) and all(operand.type.within(BIT) for operand in op.operands)
    return bitwise or op.kind in (Kind.LT, Kind.EQ)


def _number(number: int) -> islpy.Val:
    return _isl().Val(str(number))
