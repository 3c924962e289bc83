"""Searches for the fewest operators, or else the lowest II, at which a pipeline can be scheduled."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate

from ipgen.ir.nodes import Op
from ipgen.ir.rounding import ceil_div
from ipgen.schedule.instances import Binding, Instance, OperatorType
from ipgen.schedule.modulo import Schedule, Solver
from ipgen.schedule.pipelines import Pipeline
from ipgen.schedule.scheduler import Scheduler
from ipgen.schedule.sharing.classes import in_port_order
from ipgen.schedule.sharing.reservation import Pool, Problem, reserve

Demand = tuple[OperatorType, int]  # a type of operator, in one segment


def fewest_operators(uses: int, interval: int, ii: int) -> int:
    return ceil_div(uses, max(ii // interval, 1))


class Search:
    """`types` has the operations that are to share, and `limits` the most operators of some types."""

    def __init__(
        self,
        pipeline: Pipeline,
        process: int,
        scheduler: Scheduler,
        widths: Mapping[Op, int],
        types: Mapping[Op, OperatorType],
        limits: Mapping[OperatorType, int],
    ) -> None:
        self.process, self.types, self.limits = process, types, limits
        self.unconstrained = scheduler.schedule(pipeline.ops, pipeline.loop, widths, types)
        graph = self.unconstrained.graph
        self.intervals = {type: graph.timings[op].interval for op, type in self.types.items()}
        ports = {op: in_port_order(op, widths) for op in types}
        self.problem = Problem(graph, scheduler.target.budget_ps, ports, decoupled=scheduler.decoupled)
        self.demands = self._demands()
        if self._has_too_many_segments():
            self._join_segments()

    def _demands(self) -> dict[Demand, list[Op]]:
        problem = self.problem
        segments = Solver(problem.graph, problem.budget_ps, 1, problem.floors, cut=problem.cut).segments
        demands: dict[Demand, list[Op]] = defaultdict(list)
        for op, type in self.types.items():
            demands[type, segments[op] if problem.graph.loop else 0].append(op)
        return demands

    def _has_too_many_segments(self) -> bool:
        """Segments run at their own pace, so each needs its own operators."""
        segments = Counter(type for type, _ in self.demands)
        return any(segments[type] > limit for type, limit in self.limits.items())

    def _join_segments(self) -> None:
        """Puts off the limited operations until the last of them, or else waits for memory in every iteration."""
        limited = {demand: ops for demand, ops in self.demands.items() if demand[0] in self.limits}
        last = max(segment for _, segment in limited)
        self.problem.floors = {op: last for ops in limited.values() for op in ops}
        self.demands = self._demands()
        if self._has_too_many_segments():
            self.problem = replace(self.problem, floors={}, cut=False)
            self.demands = self._demands()

    def _most(self, demand: Demand) -> int:
        type, uses = demand[0], len(self.demands[demand])
        segments = sum(other == type for other, _ in self.demands)
        return min(uses, self.limits[type] // segments) if type in self.limits else uses

    def _fewest(self, ii: int) -> dict[Demand, int]:
        if not self.problem.graph.loop:
            return dict.fromkeys(self.demands, 1)
        counts = {
            demand: fewest_operators(len(ops), self.intervals[demand[0]], ii) for demand, ops in self.demands.items()
        }
        return {demand: min(count, self._most(demand)) for demand, count in counts.items()}

    def _cycles(self, demand: Demand) -> int:
        """For which its operators are busy in each iteration, if it has all that it may."""
        return ceil_div(len(self.demands[demand]), self._most(demand)) * self.intervals[demand[0]]

    def at_any_cost(self) -> Schedule:
        loop, least = self.problem.graph.loop, self.unconstrained
        scarce = max(self.demands, key=self._cycles)
        ii = max(least.ii, self._cycles(scarce)) if loop else 1
        while not (schedule := self._at(ii, least.depth, insist=True)):
            ii += 1 + ii // 16
        return schedule if ii == least.ii else replace(schedule, limit=(), scarce=scarce[0])

    def within(self, base: Schedule, deepest: float) -> Schedule | None:
        least = self.unconstrained
        too_busy = least.graph.loop and max(map(self._cycles, self.demands)) > base.ii
        if least.ii > base.ii or least.depth > deepest or too_busy:
            return None
        schedule = self._at(base.ii, deepest, insist=False)
        return schedule and replace(schedule, scarce=base.scarce, limit=() if base.scarce else schedule.limit)

    def _at(self, ii: int, deepest: float, *, insist: bool) -> Schedule | None:
        """Adds operators where operations wait longest, until the schedule is good or there can be no more."""
        counts = self._fewest(ii)
        while True:
            pools = self._pools(counts)
            schedule, waits = self._solve(ii, pools)
            if schedule and schedule.depth <= deepest:
                return schedule
            short = [demand for demand in counts if counts[demand] < self._most(demand)]
            if not short:
                return schedule if insist else None
            demand = max(short, key=lambda demand: waits[pools[demand]])
            counts[demand] = min(counts[demand] + 1 + counts[demand] // 4, self._most(demand))

    def _pools(self, counts: Mapping[Demand, int]) -> dict[Demand, Pool]:
        pools = {}
        for type in self.intervals:
            own = [demand for demand in counts if demand[0] == type]
            for demand, end in zip(own, accumulate(counts[demand] for demand in own), strict=True):
                numbers = range(end - counts[demand], end)
                pools[demand] = Pool(tuple(Instance(type, self.process, number) for number in numbers))
        return pools

    def _solve(self, ii: int, pools: Mapping[Demand, Pool]) -> tuple[Schedule | None, Counter[Pool]]:
        least, problem = self.unconstrained, self.problem
        one_each = all(len(pool.instances) == len(self.demands[demand]) for demand, pool in pools.items())
        if one_each and ii == least.ii and not any(type.iterative for type in self.intervals):
            pairs = (pair for key, ops in self.demands.items() for pair in zip(ops, pools[key].instances, strict=True))
            binding = {op: Binding(instance, problem.ports[op]) for op, instance in pairs}
            return replace(least, binding=binding), Counter()
        schedule, waits = reserve(problem, ii, {op: pools[key] for key, ops in self.demands.items() for op in ops})
        return schedule and replace(schedule, limit=least.limit, control_ps=least.control_ps), waits
