"""Checks a schedule against its constraints, sharing no logic with the scheduler."""

from ipgen.schedule.graph import Edge, Mark, Task, Why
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
