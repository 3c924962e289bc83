"""Where each value is defined, and subscripts as polynomials in the loop indices."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from ipgen.analysis.guards import arm_taken
from ipgen.analysis.polynomial import Poly
from ipgen.ir.nodes import Block, Carry, Global, Kind, Loop, Op, Parallel, Storage
from ipgen.ir.types import Range

Nest = tuple[Loop, ...]
Place = Global | Storage

READS = frozenset({Kind.LOAD, Kind.GET})
WRITES = frozenset({Kind.STORE, Kind.SET})
_ARITHMETIC = frozenset({Kind.ADD, Kind.SUB, Kind.MUL, Kind.SHL})
_MAX_TERMS, _MAX_DEGREE = 16, 4  # past these a value is an atom, which keeps the analysis linear in time


def place_of(op: Op) -> Place | None:
    """The array that a LOAD, STORE, GET, SET or FILL touches."""
    if op.kind in (Kind.LOAD, Kind.STORE):
        return op.attr.array
    return op.attr if op.kind in (Kind.GET, Kind.SET, Kind.FILL) else None


def subscripts_of(op: Op) -> tuple[Op, ...]:
    return op.operands[2:] if op.kind in WRITES else op.operands[1:]


@dataclass(frozen=True, eq=False)
class Site:
    """One access. `axes` has a subscript per axis; for a Global the last counts bytes, and it touches `size`."""

    op: Op
    place: Place
    nest: Nest
    subscripts: tuple[Poly, ...]  # one for each of the operation's own
    axes: tuple[Poly, ...]
    size: int
    row: int | None = None  # a guess at the length of the last axis

    @property
    def writes(self) -> bool:
        return self.op.kind in WRITES

    @property
    def address(self) -> tuple[object, ...]:
        """Equal for two accesses to just the same bytes."""
        return self.place, self.axes, self.size

    @cached_property
    def parts(self) -> list[tuple[frozenset[object], int]]:
        """The variable terms and the constant of each axis."""
        return [(frozenset(axis.variable.terms.items()), axis.offset) for axis in self.axes]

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

    @property
    def last_extent(self) -> Op:
        assert isinstance(self.place, Global) and self.place.shape[-1] is not None
        return self.place.shape[-1]

    @cached_property
    def offset(self) -> Poly:
        """Bytes from the start of a Global."""
        assert isinstance(self.place, Global)
        return self.element * self.place.dtype.itemsize + self.subscripts[-1]


class Affine:
    """The analysis of one block. Values from outside it are atoms that no loop of it changes.

    The language says that index arithmetic of 32 bits or more does not wrap. That is relied on unless `exact`.
    """

    def __init__(self, block: Block, exact: bool = False) -> None:
        self.exact = exact
        self.nests: dict[Op | Loop, Nest] = {}
        self.sites: dict[Op, Site] = {}
        self._carries: dict[Op, tuple[Loop, Carry]] = {}
        self._polys: dict[Op, Poly] = {}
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
                    self._carries[carry.current] = node, carry
                self._enter(node.body, inner)

    def _site(self, op: Op, nest: Nest) -> Site:
        subscripts = tuple(map(self.poly, subscripts_of(op)))
        if isinstance(op.attr, Storage):
            return Site(op, op.attr, nest, subscripts, subscripts, 1)
        last = subscripts[-2] * op.attr.array.dtype.itemsize + subscripts[-1]
        return Site(op, op.attr.array, nest, subscripts, (*subscripts[:-2], last), op.attr.size)

    def varies(self, value: Op | Poly, loop: Loop) -> bool:
        """Whether `value` is computed inside `loop`."""
        atoms = [value] if isinstance(value, Op) else value.atoms
        return any(loop in self.nests.get(atom, ()) for atom in atoms)

    def slope(self, value: Poly, loop: Loop) -> tuple[Poly, Poly] | None:
        """How much `value` grows in each iteration and where it starts, if it grows evenly."""
        parts = value.split(loop.index)
        return None if parts is None or any(self.varies(part, loop) for part in parts) else parts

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
        pending = [value]  # not recursion: a chain of sums may be thousands long
        while pending:
            op = pending[-1]
            if op in self._polys:
                pending.pop()
            elif missing := [part for part in self._parts(op) if part not in self._polys]:
                pending += missing
            else:
                poly = self._combine(op, [self._polys[part] for part in self._parts(op)])
                small = len(poly.terms) <= _MAX_TERMS and all(len(m) <= _MAX_DEGREE for m in poly.terms)
                self._polys[op] = poly if small else Poly.of(op)
        return self._polys[value]

    def _parts(self, op: Op) -> tuple[Op, ...]:
        """The values that `op` is a polynomial of; none if it is an atom."""
        if op.kind is Kind.SHL:
            return op.operands if op.operands[1].kind is Kind.CONST else ()
        if op.kind in _ARITHMETIC or self._transparent(op):
            return op.operands
        if op in self._carries and (steps := self._steps(*self._carries[op])):
            return self._carries[op][1].init, *(step for _, step in steps)
        return ()

    def _combine(self, op: Op, parts: list[Poly]) -> Poly:
        if not parts:
            return Poly.of(op.attr if op.kind is Kind.CONST else op)
        match op.kind:
            case Kind.ADD:
                return parts[0] + parts[1]
            case Kind.SUB:
                return parts[0] - parts[1]
            case Kind.MUL:
                return parts[0] * parts[1]
            case Kind.SHL:
                return parts[0] * (1 << parts[1].offset)
            case Kind.CARRIED:
                loop, carry = self._carries[op]
                signs = [sign for sign, _ in self._steps(loop, carry)]
                return sum((step * loop.index * sign for sign, step in zip(signs, parts[1:], strict=True)), parts[0])
        return parts[0]

    def _steps(self, loop: Loop, carry: Carry) -> list[tuple[int, Op]]:
        """The signed, loop-invariant amounts that every iteration adds to `carry`; none if it does anything else."""
        steps: list[tuple[int, Op]] = []
        value = carry.next
        while value is not carry.current:
            changing = [operand for operand in value.operands if self.varies(operand, loop)]
            if self._transparent(value):
                value = value.operands[0]
            elif value.kind is Kind.SELECT and (arm := arm_taken(value, loop.again)):
                value = arm  # the other is taken only when the loop ends
            elif value.kind is Kind.ADD and len(changing) == 1:
                steps.append((1, value.operands[value.operands[0] is changing[0]]))
                value = changing[0]
            elif value.kind is Kind.SUB and changing == [value.operands[0]]:
                steps.append((-1, value.operands[1]))
                value = changing[0]
            else:
                return []
        return steps if carry.distance == 1 else []

    def _transparent(self, op: Op) -> bool:
        if op.kind is Kind.WRAP and not self.exact:
            core = op.operands[0]
            while core.kind is Kind.ASSUME:
                core = core.operands[0]
            return op.attr.width >= 32 and (core.kind in _ARITHMETIC or core.kind is Kind.INDEX)
        return op.kind is Kind.ASSUME
