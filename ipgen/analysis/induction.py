"""Conditional induction variables: counters that advance only sometimes, as in `if keep: out[n] = x; n += 1`."""

from ipgen.analysis.affine import Affine
from ipgen.analysis.guards import Conjunction, literals
from ipgen.analysis.polynomial import Poly
from ipgen.ir.nodes import Carry, Kind, Loop, Op, operations
from ipgen.ir.types import BIT, Range

_MAX_PATHS = 32  # through the branches of one iteration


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


def steps_of(affine: Affine, carry: Carry) -> list[tuple[Conjunction, int]] | None:
    """Each constant that an iteration may add to a counter, modulo its wraps, with the conditions for it."""
    steps: list[tuple[Conjunction, int]] = []
    pending: list[tuple[Conjunction, Poly]] = [(frozenset(), affine.residue(carry.next) - carry.current)]
    while pending:
        conditions, added = pending.pop()
        if added.constant is not None:
            steps.append((conditions, added.offset))
            continue
        atom = max(added.atoms, key=lambda atom: atom.serial)
        if len(steps) + len(pending) > _MAX_PATHS:
            return None
        if atom.kind is Kind.SELECT:
            test, cases = atom.operands[0], [affine.residue(arm) for arm in atom.operands[1:]]
        elif atom.type == BIT:
            test, cases = atom, [Poly.of(1), Poly()]
        else:
            return None
        for holds, case in zip((True, False), cases, strict=True):
            if not literals(test, not holds) <= conditions:
                pending.append((conditions | literals(test, holds), added.substitute({atom: case})))
    return steps
