"""Takes a chain of choices out of a recurrence, as unrolling leaves of `if x > best: best, at = x, i`.

The lanes first choose among themselves, which feeds only forward. Their winner then meets the carried value once.
Ties and NaNs come out as they do in order, so this needs no `reassociate`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

from ipgen.ir import floats
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Block, Carry, Kind, Loop, Op, operations
from ipgen.ir.rewriter import LoopRewriter
from ipgen.ir.types import Range
from ipgen.passes.cleanup import replace_loop


def shorten_choices(loop: Loop) -> Block:
    return replace_loop(_Chooser(loop))


@dataclass(frozen=True)
class _Contest:
    """How a float that is held is compared with a challenger."""

    compare: Callable[[Builder, Op, Op, int], Op]
    held_first: bool  # as the comparison's operand
    keeps: bool  # whether the held value stays if the comparison is true. A NaN on either side then unseats it
    width: int

    def test(self, b: Builder, held: Op, challenger: Op) -> Op:
        return self.compare(b, *((held, challenger) if self.held_first else (challenger, held)), self.width)

    def unseats(self, b: Builder, held: Op, challenger: Op) -> Op:
        return b.xor(self.test(b, held, challenger), self.keeps)


@dataclass(frozen=True)
class _Outcome:
    """The carried value if `empty`; else `winner` if `outright`; else whichever of the two wins the contest."""

    empty: Op
    outright: Op
    winner: Op


class _Chooser(LoopRewriter):
    def loop(self, loop: Loop) -> None:
        with self.copy_loop(loop):
            self.block(loop.body)
            shortened = {carry.next: value for carry in loop.carries if (value := self._shortened(loop, carry))}
            self.values.update(shortened)

    def _shortened(self, loop: Loop, carry: Carry) -> Op | None:
        b, contests = self.b, set[_Contest]()
        # For each value that depends on the carried one. None: in some other way.
        outcomes: dict[Op, _Outcome | None] = {carry.current: _Outcome(b.value(1), b.value(0), b.value(0))}
        for op in operations(loop.body):
            if any(operand in outcomes for operand in op.operands):
                b.span = op.span
                outcomes[op] = self._outcome(op, outcomes, contests)
        if (last := outcomes.get(carry.next)) is None or len(contests) > 1:
            return None
        held, wins = self[carry.current], b.not_(last.empty)
        for contest in contests:
            wins = b.and_(wins, b.or_(last.outright, contest.unseats(b, held, last.winner)))
        return b.select(wins, last.winner, held)

    def _outcome(self, op: Op, outcomes: dict[Op, _Outcome | None], contests: set[_Contest]) -> _Outcome | None:
        b = self.b
        if op.kind is Kind.ASSUME:
            return outcomes[op.operands[0]]
        if op.kind is not Kind.SELECT:
            return None
        condition, *arms = op.operands
        x, y = (outcomes.get(arm, _Outcome(b.value(0), b.value(1), self[arm])) for arm in arms)
        if x is None or y is None:
            return None
        if condition not in outcomes:
            test = self[condition]
            winner = y.winner if x.empty.constant else x.winner if y.empty.constant else None
            winner = winner or b.select(test, x.winner, y.winner)
            return _Outcome(b.select(test, x.empty, y.empty), b.select(test, x.outright, y.outright), winner)
        keeps = arms[0] in outcomes
        held, challenger = arms if keeps else arms[::-1]
        if held not in outcomes or challenger in outcomes:
            return None
        if (contest := self._contest(self[condition], self[held], self[challenger], keeps)) is None:
            return None
        contests.add(contest)
        return self._challenged(x if keeps else y, self[challenger], contest)

    def _contest(self, condition: Op, held: Op, challenger: Op, keeps: bool) -> _Contest | None:
        """The builder shares equal operations, so the comparison that made `condition` gives that very value."""
        for width, compare, held_first in product((32, 64), (floats.less, floats.less_or_equal), (True, False)):
            contest = _Contest(compare, held_first, keeps, width)
            if held.type == Range.of_bits(width) and contest.test(self.b, held, challenger) is condition:
                return contest
        return None

    def _challenged(self, before: _Outcome, challenger: Op, contest: _Contest) -> _Outcome:
        b = self.b
        nan = floats.is_nan(b, challenger, contest.width)
        winner = b.select(b.or_(before.empty, contest.unseats(b, before.winner, challenger)), challenger, before.winner)
        if contest.keeps:
            return _Outcome(b.value(0), b.or_(before.outright, nan), winner)
        return _Outcome(b.and_(before.empty, nan), before.outright, winner)
