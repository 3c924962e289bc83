"""Resource-constrained modulo scheduling: list scheduling over a modulo reservation table.

Recurrences are placed whole, and all else one task at a time, the longest path to the end first. An operation takes
the first stage in which an operator of its pool is free. If that makes a recurrence too long, it is tried again later.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ipgen.ir.nodes import Kind, Op
from ipgen.schedule.graph import Edge, Graph, Mark, Task, Why
from ipgen.schedule.instances import Binding, Instance
from ipgen.schedule.modulo import Schedule, Solver
from ipgen.schedule.sharing.lockstep import delays_for_lockstep, windows_of

_TRIES = 12  # for one recurrence
_LOCKSTEP_TRIES = 4
_COMMUTATIVE = (Kind.FADD, Kind.FMUL)  # to the bit, since there is one NaN


@dataclass(frozen=True, eq=False)
class Pool:
    """Operators that are all alike, for the operations of one segment."""

    instances: tuple[Instance, ...]


@dataclass
class Problem:
    graph: Graph
    budget_ps: int
    ports: Mapping[Op, tuple[Op, ...]]  # each shared operation's operands, in the order of its operator's ports
    floors: Mapping[Task, int] = field(default_factory=dict)  # the first segment that a task may be in
    cut: bool = True  # whether trips to memory cut the loop into segments
    decoupled: bool = False  # whether another process may open this one's streams


def reserve(problem: Problem, ii: int, pools: Mapping[Op, Pool]) -> tuple[Schedule | None, Counter[Pool]]:
    """A schedule at that II if one is found, and the stages that operations waited for each pool."""
    not_before: dict[Task, int] = {}
    waits: Counter[Pool] = Counter()
    for _ in range(_LOCKSTEP_TRIES):
        solver = _Reserver(problem, ii, pools, waits)
        if not solver.place(not_before):
            break
        schedule = replace(solver.result(), binding=solver.binding)
        schedule = replace(schedule, windows=windows_of(schedule, problem.decoupled))
        if not (delays := delays_for_lockstep(schedule)):
            return schedule, waits
        not_before |= delays
    return None, waits


def reserve_again(bound: Schedule, floors: Mapping[Task, int], budget_ps: int, decoupled: bool) -> Schedule | None:
    """With the same binding and II, in other segments. None if those would come between the users of an operator."""
    segments = Solver(bound.graph, budget_ps, bound.ii, floors).segments
    pools = {instance: Pool((instance,)) for instance, _ in bound.binding.values()}
    if len({(instance, segments[op]) for op, (instance, _) in bound.binding.items()}) > len(pools):
        return None
    ports = {op: operands for op, (_, operands) in bound.binding.items()}
    problem = Problem(bound.graph, budget_ps, ports, floors, decoupled=decoupled)
    return reserve(problem, bound.ii, {op: pools[instance] for op, (instance, _) in bound.binding.items()})[0]


class _Reserver(Solver):
    def __init__(self, problem: Problem, ii: int, pools: Mapping[Op, Pool], waits: Counter[Pool]) -> None:
        super().__init__(problem.graph, problem.budget_ps, ii, problem.floors, cut=problem.cut)
        self.ports, self.pools, self.waits = problem.ports, pools, waits
        self.binding: dict[Op, Binding] = {}
        self.busy: dict[tuple[Pool, int, int], set[int]] = defaultdict(set)  # by segment and slot
        self.sources: Counter[tuple[Instance, int, object]] = Counter()  # of each port's multiplexer

    def place(self, not_before: Mapping[Task, int]) -> bool:
        self.starts = {task: not_before.get(task, 0) * self.period for task in self.graph.timings}
        heights = self._heights()
        for component in sorted(self.components, key=lambda tasks: -max(map(heights.__getitem__, tasks))):
            if not self.settle(component):
                return False
            shares = any(task in self.pools for task in component)
            if shares and not self._place_together(sorted(component, key=lambda task: -heights[task])):
                return False
        return self.starts[Mark.START] == 0

    def _heights(self) -> dict[Task, int]:
        """The time from each task to the end. A whole recurrence counts as being as high as its highest task."""
        heights: dict[Task, int] = defaultdict(int)
        for component in reversed(self.components):
            inside = set(component)
            for task in reversed(component):
                timing = self.graph.timings[task]
                heights[task] += timing.latency * self.period + timing.setup_ps
                for edge in self.incoming[task]:
                    if edge.source in inside and not edge.distance:
                        heights[edge.source] = max(heights[edge.source], heights[task] + self._length(edge))
            highest = max(heights[task] for task in component)
            for edge in (edge for task in component for edge in self.incoming[task] if edge.source not in inside):
                heights[edge.source] = max(heights[edge.source], highest + self._length(edge))
        return heights

    def _length(self, edge: Edge) -> int:
        """Never negative, so that a source is at least as high as its sink, and is placed first."""
        return 0 if edge.why is Why.DATA else max(edge.latency, 0) * self.period

    def _place_together(self, tasks: list[Task]) -> bool:
        starts = self.starts
        floors = {task: starts[task] for task in tasks}
        carried = [edge for task in tasks for edge in self.incoming[task] if edge.distance]
        for _ in range(_TRIES):
            for task in tasks:
                forward = (edge for edge in self.incoming[task] if not edge.distance)
                starts[task] = max([floors[task], *(self.earliest(e, starts[e.source], self.ii) for e in forward)])
                if isinstance(task, Op) and task in self.pools and not self._take_operator(task):
                    return False
            needed = ((edge.sink, self.earliest(edge, starts[edge.source], self.ii)) for edge in carried)
            late = [(task, start) for task, start in needed if start > starts[task]]
            if not late:
                return True
            for task, start in late:
                floors[task] = max(floors[task], start)
            for task in reversed(tasks):
                if isinstance(task, Op) and task in self.pools:
                    self._release(task)
        return False

    def _slots(self, op: Op, stage: int) -> list[set[int]]:
        """The operators that are busy in each cycle for which `op` would need one."""
        stages = range(stage, stage + self.graph.timings[op].interval)
        slots = (stage % self.ii for stage in stages) if self.graph.loop else stages
        return [self.busy[self.pools[op], self.segments[op], slot] for slot in slots]

    def _take_operator(self, op: Op) -> bool:
        pool, ready = self.pools[op], self.starts[op] // self.period
        stage = ready
        while len(busy := set().union(*self._slots(op, stage))) == len(pool.instances):
            stage += 1
            self.waits[pool] += 1
            if self.graph.loop and stage == ready + self.ii:
                return False
        orders = [self.ports[op], self.ports[op][::-1]] if op.kind in _COMMUTATIVE else [self.ports[op]]
        free = (instance for instance in pool.instances if instance.number not in busy)
        binding = min((Binding(instance, order) for instance in free for order in orders), key=self._new_sources)
        self.binding[op] = binding
        self.starts[op] = max(self.starts[op], stage * self.period)
        self.sources.update(self._sources(binding))
        for slot in self._slots(op, stage):
            slot.add(binding.instance.number)
        return True

    def _release(self, op: Op) -> None:
        self.sources.subtract(self._sources(self.binding[op]))
        for slot in self._slots(op, self.starts[op] // self.period):
            slot.remove(self.binding[op].instance.number)
        del self.binding[op]

    def _sources(self, binding: Binding) -> list[tuple[Instance, int, object]]:
        """The results of one operator count as one source, since a register file can hold them all."""
        sources = (self.binding[value].instance if value in self.binding else value for value in binding.operands)
        return [(binding.instance, port, source) for port, source in enumerate(sources)]

    def _new_sources(self, binding: Binding) -> int:
        """The inputs that this binding would add to multiplexers."""
        return sum(not self.sources[source] for source in self._sources(binding))
