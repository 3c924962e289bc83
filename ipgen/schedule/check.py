"""Checks a schedule against its constraints, sharing no logic with the scheduler."""

from collections import defaultdict

from ipgen.ir.attributes import Channel
from ipgen.ir.nodes import Kind, Op
from ipgen.schedule.graph import Edge, Mark, Task, Why
from ipgen.schedule.instances import Instance, Window
from ipgen.schedule.modulo import Schedule


class InvalidSchedule(Exception):
    """A bug in the scheduler, never in a kernel."""


def check_schedule(schedule: Schedule, budget_ps: int) -> None:
    graph, stages = schedule.graph, schedule.stages
    if stages[Mark.START] or (graph.loop and stages[Mark.AGAIN] >= schedule.ii):
        raise InvalidSchedule("the next iteration cannot start on time")
    inputs: dict[Task, list[Edge]] = {task: [] for task in graph.timings}
    for edge in graph.edges:
        if schedule.segment(edge.source) > schedule.segment(edge.sink):
            raise InvalidSchedule(f"{edge} runs back across a queue")
        if edge.why is Why.DATA:
            inputs[edge.sink].append(edge)
        elif edge.why is Why.ROUND_TRIP and schedule.segment(edge.source) < schedule.segment(edge.sink):
            continue  # the queue between them takes as long as it must
        elif stages[edge.sink] + edge.distance * schedule.ii < stages[edge.source] + edge.latency:
            raise InvalidSchedule(f"{edge} is broken")

    ready_ps: dict[Task, int] = {}
    for task, timing in graph.timings.items():
        latest = 0
        for edge in inputs[task]:
            slack = stages[task] - stages[edge.source] - graph.timings[edge.source].latency
            arrival = 0 if slack else ready_ps[edge.source]
            # An operation that is slower than the clock gets a stage to itself.
            if slack < 0 or (arrival and min(arrival, budget_ps) + edge.setup_ps > budget_ps):
                raise InvalidSchedule(f"{edge} comes too late")
            latest = max(latest, arrival)
        ready_ps[task] = latest + timing.setup_ps if timing.output_ps is None else timing.output_ps
        if stages[task] + timing.latency >= schedule.depth:
            raise InvalidSchedule(f"{task} ends after the last stage")
    _check_binding(schedule)
    _check_interlocks(schedule)


def _check_interlocks(schedule: Schedule) -> None:
    """Every iteration between a read and a write is in a stage, and so in sight of the comparators."""
    for read, writes in schedule.awaited.items():
        if any(schedule.stages[read] <= cut <= schedule.stages[write] for cut in schedule.cuts for write in writes):
            raise InvalidSchedule(f"a queue hides writes from the interlock of {read}")


def _check_binding(schedule: Schedule) -> None:
    """Each operator suits its operations, and no two of them can want it in one cycle."""
    users: dict[Instance, list[Op]] = defaultdict(list)
    for op, (instance, operands) in schedule.binding.items():
        swapped = op.kind in (Kind.MUL, Kind.FADD, Kind.FMUL) and operands == op.operands[::-1]
        if (op.kind, op.attr) != (instance.type.kind, instance.type.attr) or not (operands == op.operands or swapped):
            raise InvalidSchedule(f"{op} is bound to an operator that computes something else")
        for operand, port in zip(operands, instance.type.operands, strict=True):
            if not operand.type.within(port) and not (op.kind is Kind.MUL and port.signed):
                raise InvalidSchedule(f"{operand} does not fit its operator's port")
        users[instance].append(op)
    for instance, ops in users.items():
        if len(ops) > 1 or instance.type.iterative:
            _check_turns(schedule, ops)
    for window in schedule.windows if schedule.graph.loop else ():
        _check_lockstep(schedule, window)


def _check_turns(schedule: Schedule, ops: list[Op]) -> None:
    stages = schedule.stages
    busy = [stages[op] + late for op in ops for late in range(schedule.graph.timings[op].interval)]
    if len({stage % schedule.ii if schedule.graph.loop else stage for stage in busy}) < len(busy):
        raise InvalidSchedule(f"{ops} want one operator in the same cycle")
    first, last = min(busy), max(map(schedule.result_stage, ops))
    if not any(window.first <= first and last <= window.last for window in schedule.windows):
        raise InvalidSchedule(f"{ops} share an operator where iterations may drift apart")


def _check_lockstep(schedule: Schedule, window: Window) -> None:
    """No wait can move two iterations in the window to a distance that is not a multiple of the II."""
    if any(window.first < cut <= window.last for cut in schedule.cuts):
        raise InvalidSchedule(f"a queue lies inside {window}")
    overlaps = window.first + schedule.ii <= window.last
    if overlaps and schedule.cuts and not window.gated:
        raise InvalidSchedule(f"iterations may leave a queue out of step with {window}")
    for op in schedule.waiting:
        if overlaps and (stage := schedule.stages[op]) + schedule.ii <= window.last:
            if op in window.freezing and (isinstance(op.attr, Channel) or op in schedule.awaited):
                raise InvalidSchedule(f"{op} would stop the iterations that it may be waiting for")
            if op not in window.freezing and not (window.gated and stage <= window.first):
                raise InvalidSchedule(f"a wait of {op} would put iterations out of step")
