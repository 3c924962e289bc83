"""What a goal and a kernel's limits allow sharing to cost."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ipgen.analysis.counters import Counters
from ipgen.errors import Span
from ipgen.ir.nodes import Kind, Loop, Op
from ipgen.schedule.instances import OperatorType
from ipgen.schedule.modulo import Schedule
from ipgen.schedule.pipelines import Pipeline
from ipgen.schedule.sharing.classes import NAMES, name_of
from ipgen.targets import Goal

_SPARE_STAGES = 2
_CYCLES_FOR_A_STAGE = 32  # that an inner loop must be able to run, for each stage that it may gain


@dataclass(frozen=True)
class Policy:
    goal: Goal
    limits: Mapping[str, int]  # the user's, by the name of the kind
    with_lanes: frozenset[Span] = frozenset()  # the loops that run at II 1, round one that is unrolled in full

    def insists(self, pipeline: Pipeline) -> bool:
        """Whether area comes before speed there. It does not where a hint says how fast a loop must run."""
        loop = pipeline.loop
        hinted = loop and (loop.ii is not None or loop.unroll > 1 or loop.span in self.with_lanes)
        return self.goal == "area" and not hinted

    @property
    def limited_kinds(self) -> set[Kind]:
        return {kind for kind, name in NAMES.items() if name in self.limits or self.goal == "area"}

    def limit(self, what: Op | OperatorType, pipeline: Pipeline) -> int | None:
        """The most operators of one type that the pipeline may have, whatever that costs in cycles."""
        return 1 if self.insists(pipeline) else self.limits.get(name_of(what))

    def spare_stages(self, pipeline: Pipeline, schedule: Schedule, ops: Iterable[Op]) -> float:
        """By how much the pipeline may grow, so that these operations can share."""
        loop = pipeline.loop
        if self.goal == "area" or (loop and (loop.ii or 1) > 1):
            return float("inf")
        if self.goal == "speed" or (loop and schedule.round_trips):
            return 0
        if loop and pipeline.once:
            return schedule.ii + _SPARE_STAGES
        if all(op.kind is Kind.MUL for op in ops):  # most are sizes and addresses, and a DSP is not worth a cycle a row
            return 0
        if loop:
            return min(_most_iterations(loop) * schedule.ii // _CYCLES_FOR_A_STAGE, _SPARE_STAGES)
        return _SPARE_STAGES * pipeline.once


def _most_iterations(loop: Loop) -> int:
    """As far as its counters show."""
    control = Counters(loop).control
    spans = (carry.current.type for carry in loop.carries if carry.current in control)
    return max((values.hi - values.lo + 1 for values in spans), default=0)
