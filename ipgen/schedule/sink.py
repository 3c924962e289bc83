"""Register minimisation: moves logic and operators down the pipeline, to just before its users.

The scheduler starts everything as early as it can. In a long `elif` chain that computes every arm at once, and then
carries each result through every stage. Carrying the arms' one shared operand is far cheaper.

A counter that needs nothing from the pipeline moves as a whole, past any queue, so no address travels beside its data.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ipgen.ir.nodes import Kind, Op
from ipgen.ir.ops import PURE
from ipgen.ir.rounding import ceil_div
from ipgen.schedule.graph import Edge, Mark, Task, Why
from ipgen.schedule.instances import OPERATORS, Window
from ipgen.schedule.modulo import Schedule, recurrences
from ipgen.schedule.sharing.lockstep import window_of_each

_LOGIC = PURE - OPERATORS
_MANY_USERS = 8


def sink_operations(schedule: Schedule, widths: Mapping[Op, int], budget_ps: int, *, tables: bool = False) -> Schedule:
    """A schedule with the same II and depth that needs fewer register bits, or else `schedule` itself.

    With `tables`, clocked reads of constant tables move too.
    """
    sinker = _Sinker(schedule, budget_ps)
    uses, counters = sinker.uses, _independent_recurrences(schedule)
    sinking, rootless = _worth_sinking(schedule, uses, widths, {task for tasks in counters for task in tasks}, tables)
    for op in reversed(sinking):
        if schedule.graph.timings[op].latency:
            sinker.sink_operator(op)
        else:
            sinker.sink_logic(op, past_queues=op in rootless)
    for tasks in counters:
        sinker.sink_counter(tasks)
    sunk = replace(schedule, stages=sinker.stages, finish_ps=sinker.finish_ps)
    return sunk if _register_bits(sunk, uses, widths) < _register_bits(schedule, uses, widths) else schedule


class _Sinker:
    """Moves tasks as late as their users allow, so those must have moved first."""

    def __init__(self, schedule: Schedule, budget_ps: int) -> None:
        self.schedule = schedule
        self.budget_ps = budget_ps
        self.windows = window_of_each(schedule)
        self.stages = dict(schedule.stages)
        self.finish_ps = dict(schedule.finish_ps)
        self.start_ps: dict[Task, int] = {}  # of the operations that have moved
        self.uses: dict[Task, list[Edge]] = defaultdict(list)
        self.followers: dict[Task, list[Edge]] = defaultdict(list)
        for edge in schedule.graph.edges:
            (self.uses if edge.why is Why.DATA else self.followers)[edge.source].append(edge)

    def sink_operator(self, op: Op) -> None:
        stage, ready_ps = min(self._deadline(edge) for edge in self.uses[op])
        needed = stage - (self.finish_ps[op] > ready_ps)
        later = _latest_start(self.schedule, op, needed, self.windows.get(op))
        if later > self.stages[op]:
            self.stages[op] = later
            self.start_ps[op] = 0

    def sink_logic(self, op: Op, *, past_queues: bool) -> None:
        delay = self.schedule.graph.timings[op].setup_ps
        stage, ready_ps = min(self._deadline(edge) for edge in self.uses[op])
        if ready_ps < delay:
            stage, ready_ps = stage - 1, self.budget_ps
        cuts = [cut for cut in self.schedule.cuts if self.stages[op] < cut <= stage]
        if cuts and not past_queues:
            stage, ready_ps = cuts[0] - 1, self.budget_ps
        if stage > self.stages[op]:
            self.stages[op] = stage
            self.finish_ps[op] = ready_ps
            self.start_ps[op] = ready_ps - delay

    def sink_counter(self, tasks: set[Task]) -> None:
        """As a whole, unless a queue would then cut it."""
        stages = self.stages
        leaving = (edge for task in tasks for edge in self.uses[task] if edge.sink not in tasks)
        slack = min(map(self._slack, leaving), default=0)
        for edge in (edge for task in tasks for edge in self.followers[task] if edge.sink not in tasks):
            slack = min(slack, stages[edge.sink] - edge.latency - stages[edge.source])
        moved = {task: stages[task] + max(slack, 0) for task in tasks}
        first, last = min(moved.values()), max(moved.values())
        if last < self.schedule.depth and not any(first < cut <= last for cut in self.schedule.cuts):
            stages.update(moved)

    def _deadline(self, use: Edge) -> tuple[int, int]:
        """The stage and the time by which an operand must be ready. A user that stays put takes it from a register."""
        return self.stages[use.sink], self.start_ps.get(use.sink, 0)

    def _slack(self, use: Edge) -> int:
        """The stages by which the operand could be later."""
        stage, ready_ps = self._deadline(use)
        return stage - self.stages[use.source] - (self.finish_ps[use.source] > ready_ps)


def _latest_start(schedule: Schedule, op: Op, needed: int, window: Window | None) -> int:
    """An operator stays in its segment. One that is shared stays in its window, and in its slot of the II."""
    start, ready = schedule.stages[op], schedule.result_stage(op)
    needed = min([needed, *(cut - 1 for cut in schedule.cuts if cut > start)])
    if window is None:
        return start + needed - ready
    spare = min(needed, window.last) - ready
    return start + spare - spare % schedule.ii if schedule.graph.loop else start


def _independent_recurrences(schedule: Schedule) -> list[set[Task]]:
    """Those of plain logic that take no value from the rest of the pipeline."""
    cycles = [set(tasks) for tasks in recurrences(schedule.graph)]
    cycle_of = {task: number for number, tasks in enumerate(cycles) for task in tasks}
    tied = {cycle_of.get(Mark.START)}
    for edge in schedule.graph.edges:
        if edge.source is not Mark.START and cycle_of.get(edge.source) != cycle_of.get(edge.sink):
            tied.add(cycle_of.get(edge.sink))
    for task, timing in schedule.graph.timings.items():
        if timing.latency or (isinstance(task, Op) and task.kind not in _LOGIC and task.kind is not Kind.CARRIED):
            tied.add(cycle_of.get(task))
    return [tasks for number, tasks in enumerate(cycles) if number not in tied]


def _worth_sinking(
    schedule: Schedule, uses: Mapping[Task, list[Edge]], widths: Mapping[Op, int], counters: set[Task], tables: bool
) -> tuple[list[Op], set[Task]]:
    """The logic whose result is at least as wide as the operands that would have to wait in its place.

    The second result has the values for which nothing need wait, since all that they come from can move too.
    """
    found: list[Op] = []
    rootless = set(counters)
    free = set(counters)  # values that cost next to nothing to have later
    for op, timing in schedule.graph.timings.items():
        if not isinstance(op, Op) or op in counters:
            continue
        is_operator = op.kind in OPERATORS or op in schedule.binding or (tables and op.kind is Kind.LOOKUP)
        if (is_operator or (op.kind in _LOGIC and timing.output_ps is None)) and uses.get(op):
            inside = [operand for operand in op.operands if operand in schedule.stages]
            waiting = [operand for operand in inside if operand not in free]
            if sum(widths.get(operand, 0) for operand in waiting) <= widths.get(op, 0):
                found.append(op)
            if not waiting:
                free.add(op)
            if rootless.issuperset(inside) and not is_operator:
                rootless.add(op)
        if len(uses.get(op, ())) >= _MANY_USERS:
            free.add(op)
    return found, rootless


def _register_bits(schedule: Schedule, uses: Mapping[Task, list[Edge]], widths: Mapping[Op, int]) -> int:
    spacing = schedule.ii if schedule.graph.loop else schedule.depth
    bits = 0
    for value, edges in uses.items():
        if isinstance(value, Op) and edges:
            wait = max(schedule.stages[edge.sink] for edge in edges) - schedule.result_stage(value)
            bits += widths.get(value, 0) * ceil_div(wait, spacing)
    return bits
