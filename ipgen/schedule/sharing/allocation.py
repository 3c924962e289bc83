"""Allocation: how many operators of each type a kernel gets, and which operations share them.

Pipelines of one process never run together, so each numbers its operators from 0 and equal numbers are one operator.
Each pipeline is scheduled twice at most. First its *limited* operators are shared, whatever that costs. Then the
others are, with as few of each as keep its II and nearly its depth.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ipgen.ir.nodes import Op
from ipgen.ir.rounding import ceil_div
from ipgen.schedule.graph import Task, Why
from ipgen.schedule.instances import OperatorType
from ipgen.schedule.modulo import Schedule, recurrences
from ipgen.schedule.pipelines import Pipeline
from ipgen.schedule.scheduler import Scheduler
from ipgen.schedule.sharing.classes import classes, is_costly, multiplexer_ps
from ipgen.schedule.sharing.policy import Policy
from ipgen.schedule.sharing.search import Search, fewest_operators


class Job(NamedTuple):
    pipeline: Pipeline
    schedule: Schedule  # with an operator for each operation


class Allocator:
    """For one process."""

    def __init__(
        self,
        jobs: Sequence[Job],
        process: int,
        scheduler: Scheduler,
        widths: Mapping[Op, int],
        policy: Policy,
    ) -> None:
        self.jobs, self.process, self.scheduler, self.widths, self.policy = jobs, process, scheduler, widths, policy
        self.target = scheduler.target
        self.job_of = {
            op: number for number, job in enumerate(jobs) for op in job.pipeline.ops if is_costly(op, widths)
        }
        self.type_of: dict[Op, OperatorType] = {}
        self.needs: dict[OperatorType, dict[int, int]] = {}  # the fewest operators that each job could do with
        for plain, ops in classes(self.job_of, widths, self.target.part.dsp, policy.limited_kinds):
            self._choose_type(plain, ops)

    def _choose_type(self, plain: OperatorType, ops: list[Op]) -> None:
        by_job: dict[int, list[Op]] = defaultdict(list)
        for op in ops:
            by_job[self.job_of[op]].append(op)

        def needs(interval: int) -> dict[int, int]:
            return {number: self._need(plain, self.jobs[number], own, interval) for number, own in by_job.items()}

        pipelined = needs(1)
        operators = max(pipelined.values())
        inputs = sum(ceil_div(len(own), operators) for own in by_job.values())
        type = plain._replace(multiplexer_ps=multiplexer_ps(inputs, self.target.part.fabric))
        if (iterative := self.scheduler.iterative(type)) and max(needs(iterative.interval).values()) == operators:
            type = type._replace(iterative=True)
        elif len(ops) == 1:
            return
        self.needs[type] = pipelined
        self.type_of.update(dict.fromkeys(ops, type))

    def _need(self, type: OperatorType, job: Job, ops: list[Op], interval: int) -> int:
        schedule = job.schedule
        if schedule.graph.loop:
            segments = Counter(map(schedule.segment, ops))
            need = sum(fewest_operators(uses, interval, schedule.ii) for uses in segments.values())
            if interval > schedule.ii:
                need += 1  # no number of them would do
        elif interval == 1:
            need = 1
        else:
            need = max(Counter(schedule.stages[op] + late for op in ops for late in range(interval)).values())
        if interval > 1 and not self.policy.insists(job.pipeline):
            return need  # a limit bounds the number of operators, and gives no leave to slow them down
        return min(need, self.policy.limit(type, job.pipeline) or need)

    def schedules(self) -> list[Schedule]:
        shared = [self._schedule(number, job) for number, job in enumerate(self.jobs)]
        uses = Counter(binding.instance for schedule in shared for binding in schedule.binding.values())

        def gains(schedule: Schedule) -> bool:
            return any(uses[instance] > 1 or instance.type.iterative for instance, _ in schedule.binding.values())

        return [schedule if gains(schedule) else job.schedule for schedule, job in zip(shared, self.jobs, strict=True)]

    def _schedule(self, number: int, job: Job) -> Schedule:
        pipeline, policy = job.pipeline, self.policy
        limited = [op for op in pipeline.ops if op in self.type_of and policy.limit(op, pipeline)]
        optional = [op for op in pipeline.ops if op in self.type_of and not policy.limit(op, pipeline)]

        def search(ops: list[Op]) -> Search:
            types = {op: self.type_of[op] for op in ops}
            limits = {type: limit for type in types.values() if (limit := policy.limit(type, pipeline))}
            return Search(pipeline, self.process, self.scheduler, self.widths, types, limits)

        base = search(limited).at_any_cost() if limited else job.schedule
        for choice in self._choices(number, base, optional):
            deepest = base.depth + policy.spare_stages(pipeline, base, choice)
            if schedule := search([*limited, *choice]).within(base, deepest):
                return schedule
        return base

    def _choices(self, number: int, base: Schedule, ops: list[Op]) -> Iterator[list[Op]]:
        """All of them; then without those whose multiplexers would lengthen a recurrence; then the pipeline."""
        if not ops:
            return
        recurrent = {task for tasks in recurrences(base.graph) for task in tasks}
        ops = sorted(ops, key=recurrent.__contains__)
        tried: list[Op] = []
        for private in (set(), recurrent, recurrent | _critical_path(base)):
            choice = self._worth_sharing(number, base, [op for op in ops if op not in private])
            if choice and choice != tried:
                yield (tried := choice)

    def _worth_sharing(self, number: int, base: Schedule, ops: list[Op]) -> list[Op]:
        """With no turns to take in this pipeline, only as many as other pipelines have a use for."""
        by_type: dict[OperatorType, list[Op]] = defaultdict(list)
        for op in ops:
            by_type[self.type_of[op]].append(op)
        found = []
        for type, own in by_type.items():
            takes_turns = type.iterative or (len(own) > 1 and (base.ii > 1 or not base.graph.loop))
            elsewhere = max((need for other, need in self.needs[type].items() if other != number), default=0)
            found += own if takes_turns else own[:elsewhere]
        return found


def _critical_path(schedule: Schedule) -> set[Task]:
    """The tasks whose results are used at once, all the way to the last stage."""
    timings, stages = schedule.graph.timings, schedule.stages
    critical = {task for task in timings if stages[task] + timings[task].latency + 1 >= schedule.depth}
    position = {task: number for number, task in enumerate(timings)}
    for edge in sorted(schedule.graph.edges, key=lambda edge: -position[edge.sink]):
        ready = stages[edge.source] + (timings[edge.source].latency + 1 if edge.why is Why.DATA else edge.latency)
        if not edge.distance and edge.sink in critical and ready >= stages[edge.sink]:
            critical.add(edge.source)
    return critical
