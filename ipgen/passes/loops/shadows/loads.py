"""Shadows an element whose index is a held variable, as `a[best]` is, so that no iteration waits to read it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ipgen.analysis.affine import READS, Affine, Site, place_of
from ipgen.analysis.cycles import on_cycles
from ipgen.analysis.dependence import may_overlap
from ipgen.analysis.guards import Conjunction, emit_guard, implies, literals
from ipgen.analysis.patterns import can_clip, emit_bounds_test, in_range
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Global, Storage
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.loops.shadows.web import HeldVariables, Shadow, Shadower, State, Web

_MAX_ROUNDS = 3


@compiler_pass(Level.LOOPS)
def carry_loads(function: Function, _: Context) -> Function:
    """In rounds, since an element that is carried may be another's index. Scalar replacement merges the new reads."""
    for number in range(_MAX_ROUNDS):
        uses = dict(_Planner(function, reads_early=number == 0).uses())
        if not uses:
            break
        function = _Replacer(function, uses).function(function)
    return function


@dataclass(eq=False)
class _Element(Shadow):
    affine: Affine
    model: Site  # one of the reads
    variables: State  # what its subscripts are made of
    sure: dict[State, Op]  # a guard of all the reads, under which the first iteration reads that initial element
    guards: dict[State, Conjunction]  # under which each term's element is in range

    def site(self, state: State) -> Site:
        """The read, with other values for the variables."""
        values = dict(zip(self.variables, map(self.affine.residue, state), strict=True))
        wrap_bits = min(filter(None, [self.model.wrap_bits, *map(self.affine.wrap_bits, state)]), default=None)
        if not isinstance(self.model.place, Global):
            values, wrap_bits = dict(zip(self.variables, map(self.affine.poly, state), strict=True)), None
        subscripts = tuple(subscript.substitute(values) for subscript in self.model.subscripts)
        return replace(self.model, subscripts=subscripts, wrap_bits=wrap_bits)

    def compute(self, copy: Rewriter, state: State, initial: bool) -> Op:
        b, op, array = copy.b, self.model.op, self.model.place
        b.span = op.span
        subscripts = self.site(state).emit_subscripts(b, copy.__getitem__)
        if not isinstance(array, Global):
            guard = b.value(1)
            if _signed_index(op):
                (index,), depth = subscripts, array.depth
                from_end = b.select(b.lt(index, 0), b.add(index, depth), index)
                subscripts = [b.op(Kind.MOD, index, depth) if depth.bit_count() == 1 else from_end]
        elif not initial:
            guard = emit_guard(b, self.guards[state], copy.__getitem__)
        elif state in self.sure:
            guard = b.and_(copy.reaches(self.web.region, 0), copy[self.sure[state]])
        else:
            guard = b.and_(copy.reaches(self.web.region, 0), emit_bounds_test(b, array, subscripts))
        return b.effect(op.kind, guard, *subscripts, attr=op.attr, type=op.type)


class _Planner:
    def __init__(self, function: Function, reads_early: bool) -> None:
        self.reads_early = reads_early
        self.affine = Affine(function.body)
        self.held = HeldVariables(self.affine)
        self.may_alias = function.may_alias
        reads = (site for site in self.affine.sites.values() if site.nest and not site.writes)
        reads = (site for site in reads if not (isinstance(site.place, Storage) and site.place.pinned))
        self.reads = [_with_signed_index(self.affine, site) for site in reads]

    def uses(self) -> Iterator[tuple[Op, tuple[_Element, State]]]:
        variable_of = self.held.variable_of
        families: dict[object, dict[Site, State]] = defaultdict(dict)
        holes: dict[int, Poly] = {}  # a name for each variable, whatever its version
        for site in self.reads:
            moving = [atom for atom in _atoms(site) if self.affine.varies(atom, site.nest[-1])]
            variables = {variable_of.get(atom) for atom in moving}
            if moving and None not in variables and len(variables) == len(moving):
                state = tuple(sorted(moving, key=variable_of.__getitem__))
                names = {atom: holes.setdefault(variable_of[atom], Poly.of(atom)) for atom in state}
                shape = tuple(subscript.substitute(names) for subscript in site.subscripts)
                families[site.nest, site.op.attr, shape, site.wrap_bits, bool(_signed_index(site.op))][site] = state
        for family in families.values():
            elements = (self._element(family, region) for region in next(iter(family)).nest)
            if element := next(filter(None, elements), None):
                yield from ((site.op, (element, state)) for site, state in family.items())

    def _element(self, family: dict[Site, State], region: Loop) -> _Element | None:
        affine = self.affine
        model, variables = next(iter(family.items()))
        if any(affine.varies(atom, region) for atom in _atoms(model) - set(variables)) or self._changes(model, region):
            return None
        web = self.held.web(list(family.values()), region)
        if web is None:
            return None
        sure: dict[State, Op] = {}
        for site, state in family.items():
            first = site.nest[-1] is region and state in web.phis and not affine.varies(site.op.guard, region)
            if first and all(implies(other.op.guard, site.op.guard) for other in family):
                sure.setdefault(web.phis[state].init, site.op.guard)
        element = _Element(web, model.op.type, model.place.name, affine, model, variables, sure, {})
        if not all(_can_test(element.site(state)) for state in web.initial if state not in sure):
            return None
        for term, when in web.terms.items():
            guard = self._safe_guard(element.site(term), when, web)
            if guard is None:
                return None
            element.guards[term] = guard
        return element

    def _changes(self, site: Site, region: Loop) -> bool:
        touched = (place_of(op) for op in operations(region.body) if op.kind not in READS)
        return any(place and may_overlap(place, site.place, self.may_alias) for place in touched)

    def _safe_guard(self, wanted: Site, when: Conjunction, web: Web) -> Conjunction | None:
        """For a new read, if it is one that the loop makes anyway or one that streams."""
        if any(phi.loop not in wanted.nest for phi in web.phis.values()):
            return None
        if not any(self.affine.varies(atom, wanted.nest[-1]) for atom in _atoms(wanted)):
            return None  # the read might stand outside the loop whose bounds or reads vouch for it
        moves_evenly = all(self.affine.slope(subscript, wanted.nest[-1]) for subscript in wanted.subscripts)
        if moves_evenly and (not isinstance(wanted.place, Global) or in_range(self.affine, wanted)):
            return frozenset()
        if not isinstance(wanted.place, Global) and self._steps_through(wanted, web):
            return frozenset()
        for site in self.reads:
            same = site.op.attr == wanted.op.attr and site.subscripts == wanted.subscripts
            if same and site.nest == wanted.nest and (guard := literals(site.op.guard)) <= when:
                return guard
        return None

    def _steps_through(self, wanted: Site, web: Web) -> bool:
        """Whether it is a neighbour of the element that a pointer is at. Reading that early halves the RAM's cycle."""
        phis = {phi for state in web.phis for phi in state}
        moving = {atom for atom in _atoms(wanted) if self.affine.varies(atom, wanted.nest[-1])}
        return self.reads_early and moving <= phis and wanted.op in on_cycles(wanted.nest[-1])


def _can_test(read: Site) -> bool:
    """Whether a test of the array's lengths makes it safe. That does not bound an index within a record."""
    if not isinstance(read.place, Global):
        return True
    byte = read.subscripts[-1].constant
    in_element = byte is not None and 0 <= byte <= read.place.dtype.itemsize - read.size
    return in_element and can_clip(read.place, read.subscripts)


def _signed_index(read: Op) -> Op | None:
    """The index of an on-chip read as the source has it, if a negative one is made to count from the end."""
    if read.kind is not Kind.GET:
        return None
    index, depth = read.operands[-1].unassumed, read.storage.depth
    if index.kind is Kind.WRAP and index.range == Range(0, depth - 1):
        return index.operands[0]
    if index.kind is not Kind.SELECT:
        return None
    test, moved, plain = index.operands
    negative = test.kind is Kind.LT and test.operands[0] is plain and test.operands[1].constant == 0
    from_end = moved.kind is Kind.ADD and moved.operands[0] is plain and moved.operands[1].constant == depth
    return plain if negative and from_end else None


def _with_signed_index(affine: Affine, site: Site) -> Site:
    index = _signed_index(site.op)
    return replace(site, subscripts=(affine.poly(index),)) if index else site


def _atoms(site: Site) -> set[Op]:
    return set().union(*(subscript.atoms for subscript in site.subscripts))


class _Replacer(Shadower):
    def __init__(self, function: Function, uses: dict[Op, tuple[_Element, State]]) -> None:
        super().__init__(function.span, dict.fromkeys(element for element, _ in uses.values()))
        self.uses = uses

    def op(self, op: Op) -> Op:
        return self.shadow_of(*self.uses[op]) if op in self.uses else self.copy(op)
