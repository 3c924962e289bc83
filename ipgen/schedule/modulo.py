"""Modulo scheduling with operator chaining.

Every constraint is an edge, so the earliest schedule at a given II is a longest-path problem. Time is counted in
picoseconds, `period` to a stage. If the paths do not settle, a cycle of edges is too long, and gives the next II.

A loop is also cut into segments at each trip to memory that lies on no cycle. A queue joins two segments, so that many
iterations can wait for their replies at once.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from ipgen.analysis.graphs import components
from ipgen.ir.nodes import Op
from ipgen.ir.rounding import ceil_div
from ipgen.ir.units import CachePort
from ipgen.schedule.graph import Edge, Graph, Task, Why, may_wait
from ipgen.schedule.instances import Binding, OperatorType, Window


@dataclass(frozen=True, eq=False)
class Schedule:
    graph: Graph
    ii: int
    depth: int
    stages: dict[Task, int]  # where each task takes its operands
    finish_ps: dict[Task, int]  # when, in the stage of its result, that is ready
    cuts: tuple[int, ...]  # the first stage of each segment but the first
    limit: tuple[Edge, ...]  # the cycle that sets the II, if it is above the least asked for
    control_ps: int = 0  # what the loop's counters take, if that is too long for the one stage that they get
    binding: Mapping[Op, Binding] = field(default_factory=dict)  # of the operations whose operators are shared
    windows: tuple[Window, ...] = ()
    scarce: OperatorType | None = None  # the operators whose number sets the II

    def result_stage(self, op: Op) -> int:
        return self.stages[op] + self.graph.timings[op].latency

    def segment(self, task: Task) -> int:
        return sum(cut <= self.stages[task] for cut in self.cuts)

    @cached_property
    def awaited(self) -> dict[Op, list[Op]]:
        """The reads that need their interlocks at this II, each with the writes that it could overtake."""
        found = {}
        for read, lock in self.graph.interlocks.items():
            seen_by = self.stages[read] + lock.distance * self.ii - lock.latency
            if writes := [write for write in lock.writes if self.stages[write] > seen_by]:
                found[read] = writes
        return found

    @property
    def waiting(self) -> list[Op]:
        """The operations that can stall their stages."""
        return [op for op in self.stages if isinstance(op, Op) and (may_wait(op) or op in self.awaited)]

    @property
    def round_trips(self) -> list[Edge]:
        """The trips to memory that the whole pipeline waits for, in every iteration that makes them."""
        return [edge for edge in self.blocking_reads if not _is_cached(edge)]

    @property
    def blocking_misses(self) -> list[Edge]:
        """The reads of caches whose misses the whole pipeline waits for."""
        return list(filter(_is_cached, self.blocking_reads))

    @property
    def blocking_reads(self) -> list[Edge]:
        trips = (edge for edge in self.graph.edges if edge.why is Why.ROUND_TRIP)
        return [edge for edge in trips if self.segment(edge.source) == self.segment(edge.sink)]


def _is_cached(trip: Edge) -> bool:
    return isinstance(trip.sink, Op) and isinstance(trip.sink.attr, CachePort)


def schedule(graph: Graph, budget_ps: int, least_ii: int = 1, floors: Mapping[Task, int] | None = None) -> Schedule:
    """`floors` has the first segment that a task may be in, for cuts that no trip to memory makes."""
    solver = Solver(graph, budget_ps, least_ii, floors or {})
    while not solver.solve():
        pass
    return solver.result()


class _Trail(NamedTuple):
    """The edge that moved a task, and what had moved that edge's source by then."""

    edge: Edge
    before: "_Trail | None"


class Solver:
    def __init__(self, graph: Graph, budget_ps: int, ii: int, floors: Mapping[Task, int], *, cut: bool = True) -> None:
        self.graph = graph
        self.budget = budget_ps
        self.period = budget_ps + 1  # so that a result at the very end of the budget is still in its stage
        self.ii = ii
        self.limit: tuple[Edge, ...] = ()
        self.starts: dict[Task, int] = {}
        self.incoming: dict[Task, list[Edge]] = defaultdict(list)
        for edge in graph.edges:
            self.incoming[edge.sink].append(edge)
        self.components = _components(graph)
        self.segments: dict[Task, int] = {}
        for component in self.components:
            entries = (edge for task in component for edge in self.incoming[task] if edge.source in self.segments)
            after = (self.segments[edge.source] + (cut and edge.why is Why.ROUND_TRIP) for edge in entries)
            segment = max(after, default=0)
            segment = max(segment, *(floors.get(task, 0) for task in component))
            self.segments.update(dict.fromkeys(component, segment))
        for task, edges in self.incoming.items():
            edges[:] = [edge for edge in edges if self.segments[edge.source] == self.segments[task]]

    def result(self) -> Schedule:
        graph, period, segments = self.graph, self.period, self.segments
        lengths = [self.ii] * (max(segments.values()) + 1)
        for task, start in self.starts.items():
            lengths[segments[task]] = max(lengths[segments[task]], start // period + graph.timings[task].latency + 1)
        for edge in () if graph.loop else graph.edges:  # no queue lies between these segments to take up a latency
            if segments[edge.source] < segments[edge.sink] and edge.latency > 1:
                end = self.starts[edge.source] // period + edge.latency
                lengths[segments[edge.source]] = max(lengths[segments[edge.source]], end)
        firsts = [0, *accumulate(lengths)]
        return Schedule(
            graph,
            self.ii,
            firsts[-1],
            {task: firsts[segments[task]] + start // period for task, start in self.starts.items()},
            {task: self.finish(task, start) % period for task, start in self.starts.items()},
            tuple(firsts[1:-1]) if graph.loop else (),  # straight code just sends all its requests before it waits
            self.limit,
        )

    def finish(self, task: Task, start: int) -> int:
        timing = self.graph.timings[task]
        stage = start // self.period
        if timing.output_ps is None:
            return min(start + timing.setup_ps, stage * self.period + self.budget)
        return (stage + timing.latency) * self.period + min(timing.output_ps, self.budget)

    def earliest(self, edge: Edge, start: int, ii: int) -> int:
        """When the sink can start, if the source starts at `start`."""
        if edge.why is not Why.DATA:
            return (start // self.period + edge.latency - edge.distance * ii) * self.period
        ready = self.finish(edge.source, start)
        offset = ready % self.period
        return ready - offset + self.period if offset and offset + edge.setup_ps > self.budget else ready

    def solve(self) -> bool:
        """Schedule at the present II, or raise it."""
        self.starts = dict.fromkeys(self.graph.timings, 0)
        return all(self.settle(component) for component in self.components)

    def settle(self, component: list[Task]) -> bool:
        """Bellman-Ford on one component. False if it had to raise the II."""
        starts = self.starts
        causes: dict[Task, Edge] = {}  # the edge that last moved each task
        trails: dict[Task, _Trail] = {}
        moved: list[Task] = []
        for _ in range(len(component) + 2):
            moved = []
            for task in component:
                for edge in self.incoming[task]:
                    if (start := self.earliest(edge, starts[edge.source], self.ii)) > starts[task]:
                        starts[task] = start
                        causes[task] = edge
                        trails[task] = _Trail(edge, trails.get(edge.source))
                        moved.append(task)
            if not moved or len(component) == 1:
                return True
            for cycle in _cycles(moved, causes):
                if (ii := self._least_ii(cycle)) > self.ii:
                    self.ii = ii
                    self.limit = cycle
                    return False
        # A cycle that passes one task twice, at two times within a stage, is no cycle of last causes.
        self.limit = _closed_walk(trails[moved[-1]]) or self.limit
        self.ii += 1
        return False

    def _least_ii(self, cycle: tuple[Edge, ...]) -> int:
        time = 0
        for edge in cycle:
            time = self.earliest(edge, time, ii=0)
        return ceil_div(time // self.period, sum(edge.distance for edge in cycle))


def _cycles(tasks: list[Task], causes: dict[Task, Edge]) -> list[tuple[Edge, ...]]:
    """The cycles that lead back from `tasks`, each in forward order and ending with a loop-carried edge."""
    cycles = []
    walks: dict[Task, int] = {}  # which walk first reached each task
    for walk, task in enumerate(tasks):
        path = []
        while task not in walks and task in causes:
            walks[task] = walk
            path.append(causes[task])
            task = causes[task].source
        if path and walks.get(task) == walk:
            cycle = path[[edge.sink for edge in path].index(task) :][::-1]
            end = max(position for position, edge in enumerate(cycle) if edge.distance) + 1
            cycles.append((*cycle[end:], *cycle[:end]))
    return cycles


def _closed_walk(trail: _Trail | None) -> tuple[Edge, ...]:
    """The latest stretch of a trail from a loop-carried edge to the same one, in forward order."""
    edges: list[Edge] = []
    carried: dict[Edge, int] = {}
    while trail:
        if trail.edge in carried:
            return tuple(reversed(edges[carried[trail.edge] :]))
        if trail.edge.distance:
            carried[trail.edge] = len(edges)
        edges.append(trail.edge)
        trail = trail.before
    return ()


def recurrences(graph: Graph) -> list[list[Task]]:
    """The groups of tasks that lie on cycles with each other."""
    return [component for component in _components(graph) if len(component) > 1]


def recurrence_numbers(graph: Graph) -> dict[Task, int]:
    """Of each task that lies on a cycle."""
    return {task: number for number, tasks in enumerate(recurrences(graph)) for task in tasks}


def _components(graph: Graph) -> list[list[Task]]:
    """The strongly connected components, sources first, each in the graph's order."""
    sources: dict[Task, list[Task]] = {task: [] for task in graph.timings}
    for edge in graph.edges:
        sources[edge.sink].append(edge.source)
    position = {task: number for number, task in enumerate(graph.timings)}
    return [sorted(component, key=position.__getitem__) for component in components(sources)]
