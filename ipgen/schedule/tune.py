"""Tries the rewrites whose worth only a schedule can show, and keeps those that pay.

1. From the inside out, a nest is flattened into one loop. That is kept unless it raises the II or adds a wait for
   memory, though short rows of cached reads may lose a cycle of II. Both sides are compared as step 2 would leave them,
   since flattening lengthens cycles that it can shorten.
2. Each innermost loop goes through the rewrites in `rewrites.py`. A series of them is kept if it lowers the II.

Whatever is kept is verified.
"""

from collections.abc import Iterable
from dataclasses import replace

from ipgen.errors import Span
from ipgen.ir.nodes import Block, Function, Loop, Op, Parallel, loops_in, operations
from ipgen.ir.units import CachePort
from ipgen.ir.verifier import verify_replacement
from ipgen.passes.loops.flatten import flatten
from ipgen.passes.loops.phases import flatten_apart, forget_distances
from ipgen.passes.scalar.licm import hoist_invariants
from ipgen.schedule.graph import Edge, Why
from ipgen.schedule.legalize import legalize_loop
from ipgen.schedule.modulo import Schedule
from ipgen.schedule.rewrites import REWRITES, Rewrite, Trial
from ipgen.schedule.scheduler import Scheduler

_QUICK_RESTART, _MOST_HELD_BITS = 3, 128  # stages, and bits
_MAX_TRIALS = 48  # for one loop. The series of rewrites are exponentially many, and one that pays comes early


class Tuner:
    """`refusals` has the schedule that a nest would have had as one loop, for each nest that stays as it is."""

    def __init__(self, function: Function, scheduler: Scheduler) -> None:
        self.function = function
        self.scheduler = scheduler
        self.refusals: dict[Span, Schedule] = {}
        self._best: dict[Loop, Trial] = {}
        self._trials_left = 0

    def tuned(self) -> Function:
        """Changes the function's loops in place."""
        body = self._flatten_nests(self.function.body)
        body = self._rewrite_innermost(body)
        return replace(self.function, body=hoist_invariants(body))

    def _flatten_nests(self, block: Block, around: tuple[Loop, ...] = ()) -> Block:
        result: Block = []
        for node in block:
            if isinstance(node, Parallel):
                node.ahead = self._flatten_nests(node.ahead, around)
            if not isinstance(node, Op):
                node.body = self._flatten_nests(node.body, (*around, node) if isinstance(node, Loop) else around)
            if isinstance(node, Loop):
                result += hoist_invariants([node])[:-1]
                flat, idles = self._flattened(node) or ([node], False)
                result += flat
                if idles:
                    forget_distances(around, node)
            else:
                result.append(node)
        return result

    def _flattened(self, nest: Loop) -> tuple[Block, bool] | None:
        """The flat loop, and whether it has idle phases."""
        parts = [node for node in nest.body if not isinstance(node, Op)]
        inner = [part for part in parts if isinstance(part, Loop) and part.innermost]
        if not inner or inner != parts or nest.ii:
            return None
        apart = [self._best_version(loop).built for loop in inner]
        second_best = None
        for rewrite in (flatten, flatten_apart):
            if (block := rewrite(nest)) and (rewrite is flatten or _is_worth_holding(nest, _loop_of(block), apart)):
                flat = self._best_version(_loop_of(block)).built
                if _is_no_slower(flat, apart):
                    verify_replacement(self.function, nest, block, after=rewrite.__name__)
                    return block, rewrite is flatten_apart
                self.refusals[nest.span] = flat
                may_be_slower = not second_best and _are_costly_to_start(nest, inner, apart)
                if may_be_slower and _is_no_slower(flat, apart, spare_cycles=1):
                    verify_replacement(self.function, nest, block, after=rewrite.__name__)
                    second_best = block, rewrite is flatten_apart
        return second_best

    def _rewrite_innermost(self, block: Block) -> Block:
        result: Block = []
        for node in block:
            if isinstance(node, Loop) and node.innermost:
                best = self._best_version(node)
                if best.history:
                    verify_replacement(self.function, node, best.block, after=" and ".join(best.history))
                result += best.block
                continue
            if isinstance(node, Parallel):
                node.ahead = self._rewrite_innermost(node.ahead)
            if not isinstance(node, Op):
                node.body = self._rewrite_innermost(node.body)
            result.append(node)
        return result

    def _best_version(self, loop: Loop) -> Trial:
        if loop not in self._best:
            self._trials_left = _MAX_TRIALS
            self._best[loop] = self._search(self._trial([loop], ()), list(REWRITES))
        return self._best[loop]

    def _trial(self, block: Block, history: tuple[str, ...]) -> Trial:
        self._trials_left -= 1
        built = schedule = self.scheduler.trial(_loop_of(block))
        if self.scheduler.has_slow_logic(schedule) and (split := legalize_loop(_loop_of(block), self.scheduler.target)):
            built = self.scheduler.trial(_loop_of(split))
        return Trial(block, schedule, built, history)

    def _search(self, trial: Trial, rewrites: list[Rewrite]) -> Trial:
        """Depth first, and on through rewrites that gain nothing yet, since two cycles may be equally long."""
        best = trial
        goal = trial.loop.ii or 1
        untried = rewrites
        for rewrite in rewrites if self._trials_left else ():
            for block in rewrite.offers(trial, self.function):
                # The search below covers every series with this rewrite, so the later branches leave it out.
                untried = [other for other in untried if other is not rewrite]
                rewritten = self._trial(trial.block[:-1] + block, (*trial.history, rewrite.name))
                once_more = [rewrite] if rewritten.history.count(rewrite.name) < rewrite.repeats else []
                outcome = self._search(rewritten, once_more + untried)
                if outcome.beats(best):
                    best = outcome
                if best.cost <= (goal, 0) or not self._trials_left:
                    return best
        return best


def _is_worth_holding(nest: Loop, flat: Loop, apart: list[Schedule]) -> bool:
    """Idle phases keep values in registers. Many do not pay for a restart of a few cycles."""

    def bits(block: Block) -> int:
        return sum(carry.current.type.width for loop in loops_in(block) for carry in loop.carries)

    quick = all(each.depth <= _QUICK_RESTART and not each.cuts and not each.blocking_reads for each in apart)
    return not quick or bits([flat]) - bits([nest]) <= _MOST_HELD_BITS


def _are_costly_to_start(nest: Loop, inner: list[Loop], apart: list[Schedule]) -> bool:
    """Rows whose lengths vary are mostly short, and each may start with a cache miss. That outweighs a cycle of II."""
    cached = all(any(isinstance(op.attr, CachePort) for op in operations(loop.body)) for loop in inner)
    hides_misses = cached and not any(schedule.blocking_misses for schedule in apart)
    return hides_misses and all(not loop.merged and loop.guard in nest.body for loop in inner)


def _is_no_slower(flat: Schedule, apart: list[Schedule], spare_cycles: int = 0) -> bool:
    def ports(trips: Iterable[Edge]) -> set[object]:
        return {trip.sink.attr for trip in trips if isinstance(trip.sink, Op)}

    trips = (edge for schedule in apart for edge in schedule.graph.edges if edge.why is Why.ROUND_TRIP)
    hidden = ports(trips) - ports(trip for schedule in apart for trip in schedule.blocking_reads)
    waits_more = len(flat.round_trips) > sum(len(schedule.round_trips) for schedule in apart)
    misses_more = not hidden.isdisjoint(ports(flat.blocking_misses))
    paced = [schedule for schedule in apart if not (schedule.graph.loop and schedule.graph.loop.brief)] or apart
    return flat.ii <= min(schedule.ii for schedule in paced) + spare_cycles and not waits_more and not misses_more


def _loop_of(block: Block) -> Loop:
    """A rewritten loop comes last in its block, after its invariants."""
    assert isinstance(block[-1], Loop)
    return block[-1]
