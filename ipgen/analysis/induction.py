"""Conditional induction variables: counters that advance only sometimes, as in `if keep: out[n] = x; n += 1`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ipgen.analysis.affine import Affine
from ipgen.analysis.guards import Conjunction, literals
from ipgen.analysis.polynomial import Poly
from ipgen.ir.nodes import Carry, Kind, Loop, Op, operations
from ipgen.ir.types import BIT, Range

_MAX_FORKS = 32  # in one amount


class ConditionalInduction:
    """`step` bounds what one iteration adds, if it is such a counter. Bounds hold only modulo 2**32 if it `wraps`."""

    def __init__(self, affine: Affine, loop: Loop, carry: Carry) -> None:
        self._advances: dict[Op, Range] = {carry.current: Range(0, 0)}
        self.wraps = affine.wrap_bits(carry.next) is not None
        for op in operations(loop.body):
            if op.kind is Kind.SELECT:
                arms = op.operands[1:]
                if_set, if_clear = (self.advance(affine.residue(arm)) for arm in arms)
                if if_set and if_clear:
                    self._advances[op] = if_set | if_clear
                    self.wraps |= any(map(affine.wrap_bits, arms))
        self.step = self.advance(affine.residue(carry.next))

    def advance(self, value: Poly) -> Range | None:
        """Bounds on `value` less what the counter was as the iteration began, if it is the counter plus something."""
        bases = [atom for atom in value.atoms if atom in self._advances and value.terms.get((atom,)) == 1]
        if len(bases) != 1:
            return None
        before = self._advances[bases[0]]
        added = (value - bases[0]).bounds()
        return Range(before.lo + added.lo, before.hi + added.hi)


class Fork(NamedTuple):
    """An amount that depends on a condition."""

    test: Op
    if_set: Amount
    if_clear: Amount


Amount = int | Fork


def amount_of(affine: Affine, value: Poly, given: Conjunction = frozenset()) -> Amount | None:
    """`value` as a choice among constants, modulo its wraps, where `given` holds. None if it is no such choice."""
    budget = _MAX_FORKS

    def expand(value: Poly, given: Conjunction) -> Amount | None:
        nonlocal budget
        if value.constant is not None:
            return value.offset
        atom = max(value.atoms, key=lambda atom: atom.serial)
        if atom.kind is Kind.SELECT:
            test, cases = atom.operands[0], [affine.residue(arm) for arm in atom.operands[1:]]
        elif atom.type == BIT:
            test, cases = atom, [Poly.of(1), Poly()]
        else:
            return None
        if (budget := budget - 1) < 0:
            return None
        arms = [
            expand(value.substitute({atom: case}), given | literals(test, holds))
            for holds, case in zip((True, False), cases, strict=True)
            if not literals(test, not holds) <= given
        ]
        match arms:
            case [only]:
                return only
            case [if_set, if_clear] if if_set is not None and if_clear is not None:
                return if_set if if_set == if_clear else Fork(test, if_set, if_clear)
        return None

    return expand(value, given)


def cases_of(amount: Amount, when: Conjunction = frozenset()) -> Iterator[tuple[Conjunction, int]]:
    """Each constant, with the conditions for it."""
    if isinstance(amount, int):
        yield when, amount
    else:
        yield from cases_of(amount.if_set, when | literals(amount.test))
        yield from cases_of(amount.if_clear, when | literals(amount.test, False))
