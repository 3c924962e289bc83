"""The rewrites of an innermost loop that pay only sometimes: when each applies, and the reason for their order.

Each looks at the critical cycle, the one that sets the II. If it could shorten that, it offers one or more new loops,
the cheapest first. `tune.py` schedules them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ipgen.analysis.counters import Counters
from ipgen.analysis.guards import literals
from ipgen.analysis.recurrences import may_reorder
from ipgen.analysis.uses import Needs
from ipgen.ir.nodes import Block, Carry, Function, Kind, Loop, Op
from ipgen.ir.ops import GUARDED
from ipgen.ir.rounding import ceil_div
from ipgen.passes.loops.early_exit import speculate_exit
from ipgen.passes.loops.look_ahead import carry_functions, look_ahead
from ipgen.passes.loops.precompute import precompute_comparisons
from ipgen.passes.loops.reductions import KINDS, Reduction, shorten_reductions
from ipgen.passes.memory.bypass import bypass_reads, interlock_reads, merge_writes
from ipgen.passes.scalar.limbs import ADDERS, LIMBWISE, skew_accumulators
from ipgen.schedule.graph import Task, Why
from ipgen.schedule.interlocks import is_carried_by_memory, written_place
from ipgen.schedule.legalize import NARROWEST_LIMB
from ipgen.schedule.modulo import Schedule, recurrences

_MAX_BYPASSED_ITERATIONS = 5  # covers a RAM with an output register, and a stage each to choose, compute and write
_MAX_BYPASSED_READS = 16  # of one RAM. Each is compared with every recent write


@dataclass(frozen=True)
class Trial:
    """One version of a loop, scheduled."""

    block: Block  # invariants, then the loop
    schedule: Schedule
    built: Schedule  # the same, unless some operation is too slow for the clock: then that of the loop with it split
    history: tuple[str, ...] = ()  # the rewrites that made it

    @property
    def cost(self) -> tuple[int, int]:
        """The II, and then how far the counters miss the clock."""
        return self.built.ii, self.built.control_ps

    def beats(self, other: "Trial") -> bool:
        """Keys in real data repeat, so an interlock on them must save more than a cycle over a bypass."""
        if "bypass" in other.history and any(map(self._is_keyed_by_data, self.built.awaited)):
            return self.built.ii + 1 < other.built.ii
        return self.cost < other.cost

    def _is_keyed_by_data(self, read: Op) -> bool:
        graph = self.built.graph
        sources = Needs([*graph.operations]).closure([graph.indices[read]])
        return any(isinstance(op, Op) and op.kind in GUARDED and op in graph.timings for op in sources)

    @property
    def loop(self) -> Loop:
        assert self.schedule.graph.loop is not None
        return self.schedule.graph.loop

    @property
    def critical_operations(self) -> list[Op]:
        return [edge.sink for edge in self.schedule.limit if isinstance(edge.sink, Op)]

    @property
    def critical_carries(self) -> list[Carry]:
        return [edge.sink for edge in self.schedule.limit if isinstance(edge.sink, Carry)]


@dataclass(frozen=True)
class Rewrite:
    name: str
    offers: Callable[[Trial, Function], Iterator[Block]]
    repeats: int = 1  # how often it may be applied to one loop


def _look_ahead(trial: Trial, _: Function) -> Iterator[Block]:
    """Applies if the counters miss the clock, or the cycle runs through arithmetic on them."""
    if not trial.schedule.control_ps and not trial.schedule.limit:
        return
    carries = trial.critical_carries
    on_cycle = not Counters(trial.loop, carries).arithmetic().keys().isdisjoint(trial.critical_operations)
    if (on_cycle or trial.schedule.control_ps) and (block := look_ahead(trial.loop, carries)):
        yield block


def _speculate_exit(trial: Trial, _: Function) -> Iterator[Block]:
    """Applies if the cycle runs through the exit test, and no iteration waits for memory anyway."""
    built = trial.built
    tests = {test for test, _holds in literals(trial.loop.again)}
    on_exit = any(edge.why is Why.CONTROL for edge in built.limit) or not tests.isdisjoint(trial.critical_operations)
    if built.round_trips or not on_exit:
        return
    # The test ends within the II that it set. The discarded iterations cost least if the lag is just long enough.
    for lag in sorted({2, 3, built.ii + 1, built.depth + 2}):
        if block := speculate_exit(trial.loop, lag):
            yield block


def _carry_functions(trial: Trial, _: Function) -> Iterator[Block]:
    """Applies if the cycle runs through a variable."""
    if trial.critical_carries and (block := carry_functions(trial.loop, trial.critical_carries)):
        yield block


def _precompute(trial: Trial, _: Function) -> Iterator[Block]:
    """Applies if the cycle has a comparison."""
    compares = any(op.kind in (Kind.LT, Kind.MIN, Kind.MAX) for op in trial.critical_operations)
    if compares and (block := precompute_comparisons(trial.loop, trial.critical_carries)):
        yield block


def _skew(trial: Trial, _: Function) -> Iterator[Block]:
    """Applies if the cycle has a wide adder, and nothing that needs all of its bits at once."""
    if not trial.critical_carries or any(op.kind not in {*LIMBWISE, Kind.CARRIED} for op in trial.critical_operations):
        return
    if not any(map(_is_adder, trial.critical_operations)):
        return
    widest = max(carry.current.type.width for carry in trial.critical_carries)
    # The other accumulators go too, or the next would take its turn as the critical cycle.
    control = Counters(trial.loop).control
    sums = (tasks for tasks in recurrences(trial.schedule.graph) if any(map(_is_adder, tasks)))
    carries = [task for tasks in sums for task in tasks if isinstance(task, Carry) and task.current not in control]
    for limbs in (2, 4):
        if carries and (bits := ceil_div(widest, limbs)) >= NARROWEST_LIMB:
            yield skew_accumulators(trial.loop, carries, bits)


def _is_adder(task: Task) -> bool:
    return isinstance(task, Op) and task.kind in ADDERS


def _reduction(kind: type[Reduction[Any]], trial: Trial, function: Function) -> Iterator[Block]:
    """Applies if the cycle runs through an accumulator of this kind."""
    if not trial.critical_carries or not (kind.exact or may_reorder(function, trial.loop)):
        return
    lags = [1]
    if not kind.exact:
        # Interleave to cover the operator's latency. If the logic around it costs a stage, that takes twice as many.
        latency = max(trial.schedule.graph.timings[op].latency for op in trial.critical_operations)
        lag = 1 << latency.bit_length()
        lags = [lag, 2 * lag]
    for lag in lags:
        if block := shorten_reductions(trial.loop, kind, trial.critical_carries, lag):
            yield block


def _merge_writes(trial: Trial, _: Function) -> Iterator[Block]:
    """Applies if the cycle has an access to a RAM."""
    on_ram = any(op.kind in (Kind.GET, Kind.SET) for op in trial.critical_operations)
    if on_ram and "bypass" not in trial.history and (block := merge_writes(trial.loop)):
        yield block


def _bypass(trial: Trial, _: Function) -> Iterator[Block]:
    """Applies if the cycle has a read of a RAM that waits for an earlier iteration's write."""
    if not any(map(is_carried_by_memory, trial.schedule.limit)):
        return
    carried = filter(is_carried_by_memory, trial.schedule.graph.edges)
    reads = Counter(written_place(edge) for edge in carried if edge.distance <= _MAX_BYPASSED_ITERATIONS)
    storages = [storage for storage, count in reads.items() if count <= _MAX_BYPASSED_READS]
    if storages:
        for iterations in range(1, _MAX_BYPASSED_ITERATIONS + 1):
            yield bypass_reads(trial.loop, storages, iterations)


def _interlock(trial: Trial, _: Function) -> Iterator[Block]:
    """Applies where a bypass does, to the RAMs whose writes are too late for the II that is wanted."""
    schedule, goal = trial.schedule, trial.loop.ii or 1
    if "bypass" in trial.history or not any(map(is_carried_by_memory, schedule.limit)):
        return
    carried = list(filter(is_carried_by_memory, schedule.graph.edges))
    reads, stages = Counter(map(written_place, carried)), schedule.stages
    late = (e for e in carried if stages[e.source] + e.latency > stages[e.sink] + e.distance * goal)
    if places := [place for place in dict.fromkeys(map(written_place, late)) if reads[place] <= _MAX_BYPASSED_READS]:
        yield interlock_reads(trial.loop, places)


# Of two ways to one II the earlier is kept.
REWRITES: Sequence[Rewrite] = (
    Rewrite("look_ahead", _look_ahead, repeats=2),  # first, because it costs only flip-flops
    # Then reductions: they leave the accesses as they are, and no later rewrite makes a new one.
    *(Rewrite(kind.__name__, partial(_reduction, kind)) for kind in KINDS),
    Rewrite("merge_writes", _merge_writes),  # it saves hardware. Never after a bypass, which keeps a copy of each write
    Rewrite("bypass", _bypass),  # it costs a comparator for each read and each recent write
    Rewrite("interlock", _interlock, repeats=2),  # as many comparators, and it stalls where a bypass would not
    Rewrite("carry_functions", _carry_functions),  # it costs registers
    Rewrite("precompute", _precompute),  # it costs an adder for each comparison
    Rewrite("skew", _skew),  # after those that must see a sum whole
    Rewrite("speculate_exit", _speculate_exit),  # last, because it costs cycles as well
)
