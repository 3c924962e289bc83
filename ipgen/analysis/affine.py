"""Where each value is defined, and subscripts as polynomials in the loop indices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from ipgen.analysis.guards import arm_taken
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Global, Storage
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Block, Carry, Kind, Loop, Op, Parallel
from ipgen.ir.types import EXTENT, Range

Nest = tuple[Loop, ...]
Place = Global | Storage
_T = TypeVar("_T")

READS = frozenset({Kind.LOAD, Kind.GET})
WRITES = frozenset({Kind.STORE, Kind.SET})
_ARITHMETIC = frozenset({Kind.ADD, Kind.SUB, Kind.MUL, Kind.SHL})
_MAX_TERMS, _MAX_DEGREE = 16, 4  # past these a value is an atom, which keeps the analysis linear in time


def place_of(op: Op) -> Place | None:
    """The array that a LOAD, STORE, GET, SET, FILL or FENCE touches."""
    if op.kind in (Kind.LOAD, Kind.STORE, Kind.FENCE):
        return op.array
    return op.attr if isinstance(op.attr, Storage) else None


def subscripts_of(op: Op) -> tuple[Op, ...]:
    return op.operands[2:] if op.kind in WRITES else op.operands[1:]


class AxisParts(NamedTuple):
    """A subscript's variable terms, in a form that is quick to compare, and its constant."""

    terms: frozenset[object]
    offset: int


@dataclass(frozen=True, eq=False)
class Site:
    """One access. `axes` has a subscript per axis; for a Global the last counts bytes, and it touches `size`.

    With `wrap_bits`, the source's arithmetic may wrap, and the polynomials are right only in that many low bits.
    """

    op: Op
    place: Place
    nest: Nest
    subscripts: tuple[Poly, ...]  # one for each of the operation's own
    axes: tuple[Poly, ...]
    size: int
    wrap_bits: int | None = None
    row: int | None = None  # a guess at the length of the last axis

    @property
    def writes(self) -> bool:
        return self.op.kind in WRITES

    @property
    def address(self) -> tuple[object, ...]:
        """Equal for two accesses to just the same bytes."""
        return self.place, self.axes, self.size

    @cached_property
    def parts(self) -> list[AxisParts]:
        return [AxisParts(frozenset(axis.variable.terms.items()), axis.offset) for axis in self.axes]

    @cached_property
    def element(self) -> Poly:
        """The flat index of the element."""
        if isinstance(self.place, Storage):
            return self.subscripts[0]
        flat = self.subscripts[0]
        for subscript, extent in zip(self.subscripts[1:-1], self.place.shape[1:], strict=True):
            assert extent is not None
            flat = flat * extent + subscript
        return flat if self.row is None else flat.substitute({self.last_extent: Poly.of(self.row)})

    def emit_subscripts(self, b: Builder, value: Callable[[Op], Op], polys: Sequence[Poly] = ()) -> list[Op]:
        """Its subscripts, or `polys` in their place, computed afresh so that they rest on no guard."""
        subscripts = [poly.emit(b, value) for poly in polys or self.subscripts]
        if self.wrap_bits:
            subscripts[:-1] = [b.wrap(subscript, self.wrap_bits) for subscript in subscripts[:-1]]
        return subscripts

    @property
    def last_extent(self) -> Op:
        assert isinstance(self.place, Global) and self.place.shape[-1] is not None
        return self.place.shape[-1]

    @cached_property
    def offset(self) -> Poly:
        """Bytes from the start of a Global."""
        assert isinstance(self.place, Global)
        return self.element * self.place.dtype.itemsize + self.subscripts[-1]


def narrowest_wrap(sites: Iterable[Site]) -> int | None:
    """The `wrap_bits` of an access that stands for all of these."""
    return min(filter(None, (site.wrap_bits for site in sites)), default=None)


class Affine:
    """The analysis of one block. Values from outside it are atoms that no loop of it changes.

    It looks through every ASSUME, so a polynomial equals its value only where the program uses that value.
    """

    def __init__(self, block: Block) -> None:
        self.nests: dict[Op | Loop, Nest] = {}
        self.sites: dict[Op, Site] = {}
        self.carries: dict[Op, tuple[Loop, Carry]] = {}
        self._per_loop: dict[object, Any] = {}
        self._exact = _Polynomials(self, modular=False)
        self._modular = _Polynomials(self, modular=True)
        self._enter(block, ())
        for node, nest in self.nests.items():
            if isinstance(node, Op) and (node.kind in READS or node.kind in WRITES):
                self.sites[node] = self._site(node, nest)

    def _enter(self, block: Block, nest: Nest) -> None:
        for node in block:
            if isinstance(node, Parallel):
                self._enter(node.ahead + node.body, nest)
                continue
            self.nests[node] = nest
            if isinstance(node, Loop):
                self.nests[node.index] = inner = (*nest, node)
                for carry in node.carries:
                    self.nests[carry.current], self.nests[carry.final] = inner, nest
                    self.carries[carry.current] = node, carry
                self._enter(node.body, inner)

    def _site(self, op: Op, nest: Nest) -> Site:
        *indices, last = subscripts_of(op)
        if isinstance(op.attr, Storage):
            return Site(op, op.attr, nest, (self.poly(last),), (self.poly(last),), 1)
        subscripts = (*map(self.residue, indices), self.poly(last))
        in_row = subscripts[-2] * op.array.dtype.itemsize + subscripts[-1]
        bits = min(filter(None, map(self.wrap_bits, indices)), default=None)
        return Site(op, op.array, nest, subscripts, (*subscripts[:-2], in_row), op.access.size, bits)

    @cached_property
    def unguarded_subscripts(self) -> dict[tuple[Nest, Poly], set[int]]:
        """The indices into arguments that every iteration uses: their constants, by their loops and other terms."""
        found: dict[tuple[Nest, Poly], set[int]] = {}
        for site in self.sites.values():
            for subscript in site.subscripts[:-1] if site.op.guard.constant == 1 else ():
                found.setdefault((site.nest, subscript.variable), set()).add(subscript.offset)
        return found

    def per_loop(self, analysis: Callable[[Affine, Loop], _T], loop: Loop) -> _T:
        """A further analysis of one loop, made once."""
        if (analysis, loop) not in self._per_loop:
            self._per_loop[analysis, loop] = analysis(self, loop)
        return self._per_loop[analysis, loop]

    def varies(self, value: Op | Poly, loop: Loop) -> bool:
        """Whether `value` is computed inside `loop`."""
        atoms = [value] if isinstance(value, Op) else value.atoms
        return any(loop in self.nests.get(atom, ()) for atom in atoms)

    def slope(self, value: Poly, loop: Loop) -> tuple[Poly, Poly] | None:
        """How much `value` grows in each iteration and where it starts, if it grows evenly."""
        parts = value.split(loop.index)
        return None if parts is None or any(self.varies(part, loop) for part in parts) else parts

    def falling(self, value: Poly, loop: Loop) -> tuple[Poly, int] | None:
        """Where `value` starts and how much it falls in each iteration, if that is a constant."""
        parts = self.slope(value, loop)
        return (parts[1], -parts[0].offset) if parts and (parts[0].constant or 0) < 0 else None

    def assumed(self, index: Op) -> dict[Op, Range]:
        """What the ASSUMEs in a flat index say of its atoms: `x` is below 256 in `lines[1, x]`, whatever its type."""
        known: dict[Op, Range] = {}
        parts = [index]
        for op in islice(parts, _MAX_TERMS):
            if op.kind in (Kind.ADD, Kind.ASSUME):
                parts += op.operands
            if op.kind is Kind.ASSUME and len((poly := self.poly(op)).atoms) == 1:
                (atom,), step = poly.atoms, poly.step
                if poly.variable == Poly.of(atom) * step:
                    lo, hi = -((poly.offset - op.type.lo) // step), (op.type.hi - poly.offset) // step
                    before = known.get(atom, atom.type)
                    known[atom] = (before.meet(Range(lo, hi)) if lo <= hi else None) or before
        return known

    def poly(self, value: Op) -> Poly:
        """A polynomial that equals `value`. A WRAP is an atom."""
        return self._exact.of(value)

    def residue(self, value: Op) -> Poly:
        """A polynomial that equals `value` in its low `wrap_bits`. It looks through WRAPs as wide as an index."""
        return self._modular.of(value)

    def is_multiple(self, value: Op, factor: int) -> bool:
        poly = self.residue(value) if factor.bit_count() == 1 else self.poly(value)
        return all(coefficient % factor == 0 for coefficient in poly.terms.values())

    def wrap_bits(self, value: Op) -> int | None:
        """None if the residue is exact."""
        self._modular.of(value)
        return self._modular.wrap_bits.get(value)


class _Polynomials:
    def __init__(self, affine: Affine, modular: bool) -> None:
        self.affine, self.modular = affine, modular
        self.wrap_bits: dict[Op, int] = {}
        self._polys: dict[Op, Poly] = {}

    def of(self, value: Op) -> Poly:
        pending = [value]  # not recursion: a chain of sums may be thousands long
        while pending:
            op = pending[-1]
            if op in self._polys:
                pending.pop()
            elif missing := [part for part in self._parts(op) if part not in self._polys]:
                pending += missing
            else:
                self._define(op, self._parts(op))
        return self._polys[value]

    def _define(self, op: Op, parts: tuple[Op, ...]) -> None:
        poly = self._combine(op, [self._polys[part] for part in parts])
        if len(poly.terms) > _MAX_TERMS or any(len(monomial) > _MAX_DEGREE for monomial in poly.terms):
            self._polys[op] = Poly.of(op)
            return
        self._polys[op] = poly
        widths = [self.wrap_bits[part] for part in parts if part in self.wrap_bits]
        if parts and op.kind is Kind.WRAP:
            widths.append(op.range.width)
        if parts and op.kind is Kind.CARRIED:
            widths += self._steps(*self.affine.carries[op]).wrap_bits
        if widths:
            self.wrap_bits[op] = min(widths)

    def _parts(self, op: Op) -> tuple[Op, ...]:
        """The values that `op` is a polynomial of; none if it is an atom."""
        if op.kind is Kind.SHL:
            return op.operands if op.operands[1].kind is Kind.CONST else ()
        if op.kind is Kind.SELECT:  # what strength reduction makes of a product with the index of a loop of two trips
            return op.operands if [x.kind for x in op.operands] == [Kind.INDEX, Kind.CONST, Kind.CONST] else ()
        if op.kind in _ARITHMETIC or self._transparent(op) or (op.kind is Kind.XOR and op.operands[1].constant == -1):
            return op.operands
        if op in self.affine.carries and (steps := self._steps(*self.affine.carries[op]).amounts):
            return self.affine.carries[op][1].init, *(step for _, step in steps)
        return ()

    def _combine(self, op: Op, parts: list[Poly]) -> Poly:
        if not parts:
            return Poly.of(op.integer if op.kind is Kind.CONST else op)
        match op.kind:
            case Kind.ADD:
                return parts[0] + parts[1]
            case Kind.SUB:
                return parts[0] - parts[1]
            case Kind.MUL:
                return parts[0] * parts[1]
            case Kind.XOR:
                return -parts[0] - 1
            case Kind.SHL:
                return parts[0] * (1 << parts[1].offset)
            case Kind.SELECT:
                return parts[0] * (parts[1] - parts[2]) + parts[2]
            case Kind.CARRIED:
                loop, carry = self.affine.carries[op]
                signs = [sign for sign, _ in self._steps(loop, carry).amounts]
                return sum((step * loop.index * sign for sign, step in zip(signs, parts[1:], strict=True)), parts[0])
        return parts[0]

    def _steps(self, loop: Loop, carry: Carry) -> _Steps:
        """What every iteration adds to `carry`; nothing if it is no induction variable."""
        steps = _Steps([], [])
        value = carry.next
        while value is not carry.current:
            changing = [operand for operand in value.operands if self.affine.varies(operand, loop)]
            if self._transparent(value):
                steps.wrap_bits.extend([value.range.width] if value.kind is Kind.WRAP else [])
                value = value.operands[0]
            elif value.kind is Kind.SELECT and (arm := arm_taken(value, loop.again)):
                value = arm  # the other is taken only when the loop ends
            elif value.kind is Kind.ADD and len(changing) == 1:
                steps.amounts.append((1, value.operands[value.operands[0] is changing[0]]))
                value = changing[0]
            elif value.kind is Kind.SUB and changing == [value.operands[0]]:
                steps.amounts.append((-1, value.operands[1]))
                value = changing[0]
            else:
                return _Steps([], [])
        return steps if carry.distance == 1 else _Steps([], [])

    def _transparent(self, op: Op) -> bool:
        if op.kind is Kind.WRAP and self.modular:
            core = op.operands[0].unassumed
            return op.range.width >= EXTENT.width and (core.kind in _ARITHMETIC or core.kind is Kind.INDEX)
        return op.kind is Kind.ASSUME


class _Steps(NamedTuple):
    amounts: list[tuple[int, Op]]  # each with its sign; the loop changes none of them
    wrap_bits: list[int]  # of the WRAPs on the way
