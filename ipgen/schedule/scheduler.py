"""Schedules blocks for one clock."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

from ipgen.analysis.counters import Counters
from ipgen.analysis.widths import built_widths
from ipgen.ir.nodes import Kind, Loop, Op, operations
from ipgen.schedule.check import check_schedule
from ipgen.schedule.constraints import build_graph
from ipgen.schedule.control import control_ps, in_one_stage, is_plain_control
from ipgen.schedule.credits import free_running_segments, live_bits
from ipgen.schedule.delays import Delays
from ipgen.schedule.graph import Graph, Task, Why
from ipgen.schedule.instances import OPERATORS, Instance, OperatorType, private_type
from ipgen.schedule.interlocks import add_interlocks, with_reads_within
from ipgen.schedule.modulo import Schedule, schedule
from ipgen.schedule.operators import OperatorPlan, plan_iterative, plan_pipelined
from ipgen.schedule.packing import align_products, pack_hard_blocks
from ipgen.schedule.pipe_turns import with_pipes_in_turn
from ipgen.schedule.sharing.reservation import reserve_again
from ipgen.schedule.sink import sink_operations
from ipgen.schedule.timing import Timing
from ipgen.targets import Target

_SHALLOW = 3  # stages, in which no value waits long enough to be worth moving
_CACHED_OPERATORS = 256  # far more than one design uses, but a sweep over clocks would fill any cache


@dataclass(frozen=True)
class Scheduler:
    target: Target
    may_alias: bool = False
    hands_over: bool = False
    relays: bool = False
    decoupled: bool = False  # whether a second process may open the streams
    operand_ps: int = 0  # when an operator's operands come, if multiplexers make that later than one gate

    def schedule(
        self,
        ops: Sequence[Op],
        loop: Loop | None,
        widths: Mapping[Op, int],
        shared: Mapping[Op, OperatorType] | None = None,
    ) -> Schedule:
        """As if there were operators enough. The `shared` operations leave time for multiplexers."""
        shared = shared or {}
        delays = Delays(widths, self.target)
        fabric = self.target.part.fabric

        def timing(op: Op) -> Timing:
            if op.kind is Kind.INPUT:
                return Timing(0, 0, self.operand_ps or fabric.gate_ps)
            if op in shared or op.kind in OPERATORS:
                return self._operator_timing(shared.get(op) or private_type(op))
            return delays.timing(op)

        graph = build_graph(ops, loop, timing, fabric, self.may_alias, self.hands_over, self.relays)
        add_interlocks(graph, fabric)
        pack_hard_blocks(graph, widths, self.target, shared)
        result = self._solve(graph)
        if loop and result.limit:
            result = self._without_control_cycles(self._with_pipes_in_turn(result), loop)
        return result

    def _with_pipes_in_turn(self, apart: Schedule) -> Schedule:
        """`apart`, unless the stages between its pipe operations set its II."""
        if not any(edge.why is Why.PIPES for edge in apart.graph.edges):
            return apart
        together = self._solve(with_pipes_in_turn(apart.graph))
        return together if together.ii < apart.ii else apart

    def _solve(self, graph: Graph, floors: Mapping[Task, int] | None = None) -> Schedule:
        budget = self.target.budget_ps
        result = align_products(schedule(graph, budget, (graph.loop and graph.loop.ii) or 1, floors))
        check_schedule(result, budget)
        return result

    def _without_control_cycles(self, timed: Schedule, loop: Loop) -> Schedule:
        """`timed`, unless the loop's counters set its II."""
        control = Counters(loop).control
        logic_ps = control_ps(timed.graph, control)
        if logic_ps <= self.target.budget_ps or not is_plain_control(logic_ps, self.target.part.fabric):
            return timed
        forced = self._solve(in_one_stage(timed.graph, control, self.target.budget_ps))
        if forced.ii < timed.ii:
            return replace(forced, control_ps=logic_ps)
        return replace(timed, limit=forced.limit) if forced.ii == timed.ii else timed

    def final(self, result: Schedule, widths: Mapping[Op, int]) -> Schedule:
        """For a schedule that will be built, so that its registers count too."""
        budget = self.target.budget_ps
        result = self._with_late_reads(result)
        inner_bits = partial(self._inner_bits, result, Counter(instance for instance, _ in result.binding.values()))
        if result.graph.loop and (floors := free_running_segments(result, widths, inner_bits, self.target)):
            result = self._with_cuts(result, floors)
        result = align_products(result)
        if result.depth > _SHALLOW:
            result = sink_operations(result, widths, budget)
        check_schedule(result, budget)
        return result

    def _with_late_reads(self, early: Schedule) -> Schedule:
        """An interlock stalls for as long as a write is behind its read, so the read goes as late as the II allows."""
        reads = [read for read in early.awaited if read.kind is Kind.GET]
        if not reads or early.windows or early.control_ps:
            return early
        longest = max(early.stages[write] - early.stages[read] for read in reads for write in early.awaited[read])
        solve = cache(lambda stages: self._solve(with_reads_within(early.graph, reads, stages)))
        stages = bisect_left(range(longest), True, key=lambda stages: solve(stages).ii <= early.ii)
        if stages == longest:
            return early
        return replace(solve(stages), binding=early.binding, limit=early.limit, scarce=early.scarce)

    def _with_cuts(self, whole: Schedule, floors: Mapping[Task, int]) -> Schedule:
        if not whole.windows:
            cut = replace(self._solve(whole.graph, floors), binding=whole.binding)
        elif not (cut := reserve_again(whole, floors, self.target.budget_ps, self.decoupled)):
            return whole
        return replace(cut, limit=whole.limit, control_ps=whole.control_ps, scarce=whole.scarce)

    def _inner_bits(self, schedule: Schedule, uses: Counter[Instance], op: Op) -> int:
        """An operation's share of its operator's registers."""
        if not (plan := self.plan_of(op, schedule)):
            return op.type.width
        bits = sum(sum(live_bits(part, plan.widths)) for part in plan.schedules)
        return bits // uses[schedule.binding[op].instance] if op in schedule.binding else bits

    def trial(self, loop: Loop) -> Schedule:
        """The schedule of a loop by itself."""
        widths = built_widths([loop], [carry.final for carry in loop.carries])
        return self.schedule(list(operations(loop.body)), loop, widths)

    def has_slow_logic(self, trial: Schedule) -> bool:
        return any(timing.setup_ps > self.target.budget_ps for timing in trial.graph.timings.values())

    def operator(self, op: Op) -> OperatorPlan:
        """For an operation that has one to itself."""
        return self.plan(private_type(op))

    def plan_of(self, op: Op, schedule: Schedule) -> OperatorPlan | None:
        """None if the operation is plain logic of its pipeline."""
        if op in schedule.binding:
            return self.plan(schedule.binding[op].instance.type)
        return self.operator(op) if op.kind in OPERATORS else None

    def plan(self, type: OperatorType) -> OperatorPlan:
        plan = _plan_operator(type, self.target)
        assert plan is not None
        return plan

    def iterative(self, type: OperatorType) -> OperatorPlan | None:
        """The iterative form of an operator, if it has one at this clock."""
        return _plan_operator(type._replace(iterative=True), self.target)

    def _operator_timing(self, type: OperatorType) -> Timing:
        plan = self.plan(type)
        if not plan.latency:
            return Timing(plan.finish_ps)
        setup_ps = max(self.target.budget_ps - self.target.part.fabric.gate_ps * (not type.multiplexer_ps), 0)
        return Timing(setup_ps, plan.latency, plan.finish_ps, plan.interval)


@lru_cache(maxsize=_CACHED_OPERATORS)
def _plan_operator(type: OperatorType, target: Target) -> OperatorPlan | None:
    scheduler = Scheduler(target, operand_ps=type.multiplexer_ps)
    plan = plan_iterative if type.iterative else plan_pipelined
    return plan(type, target, lambda ops, widths: scheduler.schedule(ops, None, widths))
