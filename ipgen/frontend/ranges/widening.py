"""Finds the ranges of a loop's variables by abstract interpretation over intervals.

The body is traced with a guess at each range. Widening grows the guesses until the body stays inside them, and
narrowing then shrinks them to what the body really produces.

    h = (h * 31 + c) % 1000     # [0, 0] widens to [0, 255], then to [0, 1023], and narrows to [0, 999]
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ipgen.frontend.ranges.growth import Growth, Recurrence, solve_recurrences
from ipgen.frontend.ranges.path_conditions import unassumed
from ipgen.frontend.ranges.slots import Slot
from ipgen.frontend.types.numbers import range_of
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range

_THRESHOLDS = (0, 0, 32, 64, 256)  # the bits that a range is given, at least, each time that it proves too narrow
_LOOSE_BOUND_FROM = 3  # the threshold from which even a loose bound on growth is preferred
_PATIENCE = 16  # joins before a variable is suspected of feeding itself through a comparison


class RangeSolver:
    """Improves `ranges` in place after each trace of the body. `trips` is None if the loop has no bound."""

    def __init__(self, ranges: dict[Slot, Range], trips: int | None) -> None:
        self.ranges = ranges
        self.trips = trips
        self.runaway: dict[Slot, Op] = {}  # integers with no bound, and their next values
        self._joins: Counter[Slot] = Counter()
        self._widenings: Counter[Slot] = Counter()
        self._narrowings = 0
        self._guessed: set[Slot] = set()

        # What the latest trace showed.
        self.growth: dict[Slot, Growth] = {}
        self._cyclic: set[Slot] = set()  # those that depend on themselves
        self._needed: dict[Slot, Range] = {}
        self._guesses: dict[Slot, Range] = {}  # of counters that seem to wrap round
        self._restarts: dict[Slot, Range] = {}  # the initial ranges of those with loose bounds

    def widen(
        self,
        current: Mapping[Slot, Op],
        init: Mapping[Slot, Op],
        following: Mapping[Slot, Op],
        inner: Mapping[Op, Growth],
    ) -> bool:
        """Widen each range that one iteration leaves, and say whether to trace again.

        `inner` has the growth of the variables of the loops inside this one.
        """
        self._needed = {}
        self._guesses = {}
        self._measure_growth(current, init, following, inner)
        changed = False
        for slot, op in following.items():
            if slot in self.ranges and slot not in self.runaway:
                changed |= self._widen_slot(slot, current.get(slot), init.get(slot), op)
        return changed and not self.runaway

    def narrow(self, insist: bool) -> bool:
        """Shrink the ranges to what the last trace needed, if that saves any bits or the caller insists."""
        self._guessed |= self._guesses.keys()
        smaller = {
            slot: needed
            for slot, needed in (self._needed | self._guesses).items()
            if needed != self.ranges[slot] and needed.within(self.ranges[slot])
        }
        if not smaller or self._narrowings > len(self._needed) + 1:
            return False
        saves_bits = any(needed.width < self.ranges[slot].width for slot, needed in smaller.items())
        if not saves_bits and not insist:
            return False
        self._narrowings += 1
        self.ranges.update(smaller)
        if self._guesses.keys() & smaller.keys():
            # What grew while a guessed slot was too wide cannot shrink by itself, so it starts again.
            self.ranges.update({slot: start for slot, start in self._restarts.items() if slot not in self._guesses})
            self._widenings.clear()
            self.runaway.clear()
        return True

    def sums(self) -> dict[Slot, Growth]:
        """The growth of each variable whose range is just what its growth allows."""
        return {
            slot: growth
            for slot, growth in self.growth.items()
            if slot not in self.runaway and growth.bound() == self.ranges[slot]
        }

    def _measure_growth(
        self,
        current: Mapping[Slot, Op],
        init: Mapping[Slot, Op],
        following: Mapping[Slot, Op],
        inner: Mapping[Op, Growth],
    ) -> None:
        slots = [slot for slot in current if slot.unbounded]
        recurrences = [Recurrence(current[slot], init.get(slot), following.get(slot)) for slot in slots]
        solutions = dict(zip(slots, solve_recurrences(recurrences, self.trips, inner), strict=True))
        self.growth = {slot: solution.growth for slot, solution in solutions.items()}
        self._cyclic = {slot for slot, solution in solutions.items() if solution.cyclic}
        self._restarts = {slot: init[slot].type for slot in slots if slot in init and self.growth[slot].loose}

    def _widen_slot(self, slot: Slot, current: Op | None, init: Op | None, following: Op) -> bool:
        """Whether the slot's range proved too narrow."""
        cyclic = slot in self._cyclic
        bound = self.growth[slot].bound() if cyclic else None
        if slot.unbounded:
            produced = following.type | init.type if init else following.type
            if cyclic and current and init:
                produced = produced.meet(_new_values(current, following, init.type)) or produced
            self._needed[slot] = (bound and produced.meet(bound)) or produced
        if cyclic and self.growth[slot].compounds:
            self.runaway[slot] = following
            return False
        may_guess = cyclic and slot not in self._guessed
        if may_guess and current and init and (guess := _wrap_around_range(current, following)):
            self._guesses[slot] = guess | init.type

        old = self.ranges[slot]
        if following.type.within(old) or (bound and bound.within(old)):
            return False
        wider = range_of(float) if slot.option is float else old | following.type
        self._joins[slot] += 1
        if cyclic or (slot.unbounded and self._joins[slot] > _PATIENCE):
            wider = self._extrapolate(slot, wider, bound)
        if wider is None:
            self.runaway[slot] = following
        else:
            self.ranges[slot] = wider
        return True

    def _extrapolate(self, slot: Slot, seen: Range, bound: Range | None) -> Range | None:
        """Widening with thresholds: each end that moved jumps to a power of two. None once the thresholds run out."""
        step = self._widenings[slot]
        self._widenings[slot] += 1
        old = self.ranges[slot]
        if bound and (not self.growth[slot].loose or step >= _LOOSE_BOUND_FROM):
            return bound | old
        if step >= len(_THRESHOLDS):
            return None
        bits = max(_THRESHOLDS[step], seen.width - seen.signed)
        lo = seen.lo
        if seen.lo != old.lo and step > 0:
            lo = 0 if seen.lo >= 0 else -(1 << bits)
        hi = old.hi if seen.hi == old.hi else (1 << bits) - 1
        return Range(lo, hi)


def _new_values(current: Op, following: Op, start: Range, depth: int = 4) -> Range:
    """`start`, and what an iteration may assign. One that leaves the variable alone adds nothing to its range."""
    inner = unassumed(following)
    if inner is current:
        return start
    if inner.kind is not Kind.SELECT or not depth:
        return start | following.type
    a, b = (_new_values(current, arm, start, depth - 1) for arm in inner.operands[1:])
    return a | b


def _wrap_around_range(current: Op, following: Op) -> Range | None:
    """A guess at the range of a counter that turns back at a constant. The next trace checks it."""
    following = unassumed(following)
    if following.kind is not Kind.SELECT:
        return None
    test, if_set, if_clear = following.operands
    if (limit := _reset_at(current, test)) is not None:
        return if_set.type | Range(limit, limit)
    if (limit := _kept_up_to(current, test)) is not None:
        return Range(0, limit)
    # It may count on some iterations only.
    moved = [arm for arm in (if_set, if_clear) if unassumed(arm) is not current]
    return _wrap_around_range(current, moved[0]) if len(moved) == 1 else None


def _reset_at(counter: Op, test: Op) -> int | None:
    """The value of `counter` for which a test such as `k == 5` or `k + 1 == 6` holds."""
    if test.kind is not Kind.EQ or (limit := test.operands[1].constant) is None:
        return None
    tested = unassumed(test.operands[0])
    if tested.kind is Kind.ADD and (offset := tested.operands[1].constant) is not None:
        tested = unassumed(tested.operands[0])
        limit -= offset
    return limit if tested is counter else None


def _kept_up_to(counter: Op, test: Op) -> int | None:
    """The largest sum that stays below the limit of a test such as `k + step < 8` or `7 < k + step`."""
    if test.kind is not Kind.LT:
        return None
    left, right = test.operands
    for total, limit, margin in ((left, right.constant, 1), (right, left.constant, 0)):
        total = unassumed(total)
        if limit is not None and limit > 1 and total.kind is Kind.ADD and counter in map(unassumed, total.operands):
            return limit - margin
    return None
