"""Induction-variable strength reduction: a product that grows evenly with a loop's index becomes a running sum.

    for y: f((y + 1) * w)    ->    row = 0; for y: f(row + w); row += w

Each sum starts from 0, which a flattened nest restores for free, and serves all the products that have its step.
"""

from collections import defaultdict
from math import gcd
from typing import NamedTuple

from ipgen.analysis.affine import Affine
from ipgen.analysis.graphs import reachable
from ipgen.analysis.polynomial import Monomial, Poly
from ipgen.analysis.widths import ALL, wrapped_widths
from ipgen.ir.attributes import Storage
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Carry, Function, Kind, Loop, Op, loops_in, operations
from ipgen.ir.ops import PURE
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.scalar.digits import FEW_DIGITS, signed_digits
from ipgen.targets import Target

_POLYNOMIAL = (Kind.MUL, Kind.ADD, Kind.SUB, Kind.SHL, Kind.WRAP, Kind.ASSUME)


@compiler_pass(Level.LOOPS, Level.UNITS)
def make_running_sums(function: Function, context: Context) -> Function:
    loops = list(loops_in(function.body))
    products = [op for loop in loops for op in loop.body if isinstance(op, Op) and _takes_a_multiplier(op)]
    if not products:
        return function
    affine = Affine(function.body)
    widths = wrapped_widths(function.body, function.outputs)
    subscripts = {op for loop in loops for op in _compared_subscripts(loop)}
    expansions = {
        op: expansion
        for op in products
        if op in widths and op not in subscripts
        if (expansion := _expand(affine, op, min(widths[op], op.type.width))) and _fits(expansion, context.target)
    }
    chosen = _worthwhile(expansions)
    return _Summer(function, chosen).function(function) if chosen else function


class _Ramp(NamedTuple):
    """Stands for `loop.index * step`."""

    loop: Loop
    step: Poly

    def type(self, bits: int) -> Range:
        """One that keeps at least that many low bits."""
        exact = (self.step * self.loop.index).bounds() | Range(0, 0)
        return exact if exact.width <= bits else Range.of_bits(bits)


class _Expansion(NamedTuple):
    """A product is the sum of `rest` and of these multiples of ramps, in its low `bits`."""

    ramps: dict[_Ramp, int]
    rest: Poly
    bits: int

    @property
    def products(self) -> frozenset[tuple[Monomial, int]]:
        """Those that still take a multiplier: each is one more factor, or a constant, times a shorter one."""
        terms = [term for poly in (self.rest, *(ramp.step for ramp in self.ramps)) for term in poly.terms.items()]
        found = {(monomial[:length], 1) for monomial, _ in terms for length in range(2, len(monomial) + 1)}
        return frozenset(found | {(monomial, factor) for monomial, factor in terms if monomial and _is_dense(factor)})


def _is_dense(constant: int) -> bool:
    return len(signed_digits(constant, ALL)) > FEW_DIGITS


def _takes_a_multiplier(op: Op) -> bool:
    if op.kind is not Kind.MUL or any(factor.type.width == 1 for factor in op.operands):
        return False
    return op.operands[1].constant is None or _is_dense(op.operands[1].integer)


def _compared_subscripts(loop: Loop) -> set[Op]:
    """What goes into the indices of the on-chip arrays that `loop` reads and writes. Its distances rest on them."""
    ops = dict.fromkeys(operations(loop.body))
    accesses = [op for op in ops if isinstance(op.attr, Storage) and op.kind is not Kind.FILL]
    read, written = ({op.attr for op in accesses if op.kind is kind} for kind in (Kind.GET, Kind.SET))
    found = {op.operands[-1] for op in accesses if op.attr in read and op.attr in written}
    for op in reversed(ops):
        if op in found and op.kind in PURE:
            found.update(op.operands)
    return found.intersection(loop.body)


def _expand(affine: Affine, product: Op, bits: int) -> _Expansion | None:
    rest = affine.residue(product) if (affine.wrap_bits(product) or ALL) >= bits else affine.poly(product)
    ramps: dict[_Ramp, int] = {}
    for loop in reversed(affine.nests[product]):
        even = Poly(term for term in rest.terms.items() if _grows_evenly(affine, term[0], loop))
        step = even.substitute({loop.index: Poly.of(1)})
        if step.terms and (step.constant is None or _is_dense(step.constant)):
            # Steps that differ only in sign or by a shift share a sum.
            _, leading = max(step.terms.items(), key=lambda term: [atom.serial for atom in term[0]])
            common = gcd(*step.terms.values())
            scale = (common & -common) * (1 if leading > 0 else -1)
            ramps[_Ramp(loop, Poly((monomial, factor // scale) for monomial, factor in step.terms.items()))] = scale
            rest -= even
    return _Expansion(ramps, rest, bits) if ramps else None


def _grows_evenly(affine: Affine, monomial: Monomial, loop: Loop) -> bool:
    return [atom for atom in monomial if affine.varies(atom, loop)] == [loop.index]


def _fits(expansion: _Expansion, target: Target) -> bool:
    """Whether each sum, and the multiplexer that holds it in a flattened nest, fit one cycle."""
    fabric = target.part.fabric
    bits = max(ramp.type(expansion.bits).width for ramp in expansion.ramps)
    return fabric.carry_start_ps + fabric.carry_bit_ps * bits + fabric.lut_ps <= target.budget_ps


def _worthwhile(expansions: dict[Op, _Expansion]) -> dict[Op, _Expansion]:
    """Those that leave fewer products than they replace. `(top + y) * w` alone would only trade one for another."""
    groups: dict[frozenset[tuple[Monomial, int]], list[Op]] = defaultdict(list)
    for op, expansion in expansions.items():
        groups[expansion.products].append(op)
    return {op: expansions[op] for left, ops in groups.items() if len(left) < _count_products(ops) for op in ops}


def _count_products(ops: list[Op]) -> int:
    """These, and those that their polynomials are made of."""
    parts = reachable(ops, lambda op: op.operands if op.kind in _POLYNOMIAL else ())
    return sum(map(_takes_a_multiplier, parts))


class _Summer(Rewriter):
    def __init__(self, function: Function, expansions: dict[Op, _Expansion]) -> None:
        super().__init__(function.span)
        self.expansions = expansions
        self.bits: dict[Loop, dict[_Ramp, int]] = defaultdict(dict)
        self.sums: dict[_Ramp, Carry] = {}
        for expansion in expansions.values():
            for ramp in expansion.ramps:
                self.bits[ramp.loop][ramp] = max(expansion.bits, self.bits[ramp.loop].get(ramp, 0))

    def loop(self, loop: Loop) -> None:
        b, ramps = self.b, self.bits[loop]
        new = self.blank_copy(loop)
        name = f"{loop.index.name or 'index'}_times_step"
        self.sums.update((ramp, b.carry(new, 0, ramp.type(bits), name)) for ramp, bits in ramps.items())
        with self.copy_loop(loop, new):
            self.block(loop.body)
            b.span = loop.span
            for ramp in ramps:
                carry = self.sums[ramp]
                total, type = b.add(carry.current, ramp.step.emit(b, self.__getitem__)), carry.current.type
                b.set_next(carry, b.wrap(total, type.width, type.signed))

    def op(self, op: Op) -> Op:
        if op not in self.expansions:
            return self.copy(op)
        b, (ramps, rest, bits) = self.b, self.expansions[op]
        total = rest.emit(b, self.__getitem__)
        for ramp, scale in reversed(ramps.items()):
            total = b.op(Kind.ADD if scale > 0 else Kind.SUB, total, b.mul(self.sums[ramp].current, abs(scale)))
        return total if bits < op.type.width else b.assume(b.wrap(total, bits, op.type.signed), op.type)
