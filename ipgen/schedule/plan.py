"""From the frontend's IR to everything that hardware generation needs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ipgen.analysis.widths import built_widths
from ipgen.area import Area
from ipgen.errors import CompileError, Span
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, Kind, Loop, Op, Parallel, loops_in, operations, walk
from ipgen.ir.units import Gatherer, Link, Reader, Unit
from ipgen.ir.verifier import verify
from ipgen.passes import Context, optimize
from ipgen.passes.manager import announce
from ipgen.passes.scalar.cleanup import clean_up
from ipgen.passes.widen.allowance import Allowance
from ipgen.passes.widen.area import Areas, less, times, usable
from ipgen.report import KernelReport
from ipgen.schedule.caches import size_caches
from ipgen.schedule.closure import warn_of_slow_paths
from ipgen.schedule.explain import limit_of, waits_for_memory
from ipgen.schedule.forward_credits import grant_forward_credits
from ipgen.schedule.latencies import estimate_cycles
from ipgen.schedule.legalize import legalize
from ipgen.schedule.modulo import Schedule
from ipgen.schedule.pipelines import pipelines
from ipgen.schedule.reporting import report_kernel
from ipgen.schedule.scheduler import Scheduler
from ipgen.schedule.sharing.allocation import Allocator, Job
from ipgen.schedule.sharing.branches import share_branches
from ipgen.schedule.sharing.policy import Policy
from ipgen.schedule.tune import Tuner
from ipgen.schedule.widening import allowance_for, widened
from ipgen.targets import DEFAULT_TARGET, Target


@dataclass(frozen=True, eq=False)
class KernelPlan:
    function: Function
    schedules: dict[Op | Loop, Schedule]  # of each innermost loop, and of each run of other operations by its first
    widths: dict[Op, int]
    units: list[Unit]
    links: Mapping[Global, Link]
    scheduler: Scheduler
    report: KernelReport
    spent: Area  # roughly, on the lanes that the compiler chose

    @property
    def longest_pipeline(self) -> int:
        return max((schedule.depth for schedule in self.schedules.values()), default=0)


def plan_kernel(
    function: Function,
    target: Target = DEFAULT_TARGET,
    links: Mapping[Global, Link] | None = None,
    spare: Area | None = None,
) -> KernelPlan:
    """`spare` is what it may spend on lanes, if not all that it leaves of the part."""
    plan = partial(_plan, function, target, links or defaultdict(Link))
    return widened(plan, allowance_for(function, target, spare)) if target.goal == "speed" else plan(None)


def plan_together(
    functions: Sequence[Function], target: Target, links: Mapping[Global, Link], room: Area | None = None
) -> list[KernelPlan]:
    """Kernels share the room for lanes equally: by default, all that is spare. The smallest pass on what they leave."""
    if target.goal != "speed":
        return [plan_kernel(function, target, links) for function in functions]
    sizes = {f: Areas(f, Context(links, target, allowance=allowance_for(f, target))).whole() for f in functions}
    spare = less(usable(target.part), sum(sizes.values(), Area())) if room is None else room
    plans: dict[Function, KernelPlan] = {}
    for function in sorted(functions, key=lambda function: (sizes[function].dsps, sizes[function].luts)):
        plans[function] = plan_kernel(function, target, links, times(spare, 1 / (len(functions) - len(plans))))
        spare = less(spare, plans[function].spent)
    return [plans[function] for function in functions]


def _plan(function: Function, target: Target, links: Mapping[Global, Link], allowance: Allowance | None) -> KernelPlan:
    policy = Policy(target.goal, dict(function.max_operators))
    context = Context(links, target, operator_cycles=partial(estimate_cycles, target), may_widen=allowance is not None)
    context.allowance = allowance or context.allowance
    function, context = _optimized(function, context, policy)
    decoupled = any(isinstance(node, Parallel) for node in walk(function.body))
    scheduler = Scheduler(target, function.may_alias, function.hands_over, function.relays, decoupled)
    tuner = Tuner(function, scheduler)
    function = tuner.tuned()
    clean_up(function)
    verify(function, after="tuning")
    announce("tune", function)
    if target.goal == "area":
        policy = replace(policy, with_lanes=_with_lanes(function, scheduler))
    if (merged := share_branches(function, scheduler, policy)) is not function:
        verify(function := merged, after="sharing between branches")
        announce("share_branches", function)
    if (split := legalize(function, target)) is not function:
        verify(function := split, after="legalization")
        announce("legalize", function)
    widths = built_widths(function.body, function.outputs)
    schedules = _schedule_pipelines(function, scheduler, widths, policy)
    grant_forward_credits(function, schedules, context.links)
    schedules = {key: scheduler.final(schedule, widths) for key, schedule in schedules.items()}
    for loop in loops_in(function.body):
        if loop.ii:
            _check_asked_ii(loop, schedules.get(loop), context)
    warn_of_slow_paths(schedules.values(), scheduler, function.span)
    units = _size_units(function, schedules)
    size_caches(schedules.values(), units, context.links)
    report = report_kernel(function, schedules, tuner.refusals, context, widths)
    return KernelPlan(function, schedules, widths, units, context.links, scheduler, report, context.allowance.spent)


def _optimized(function: Function, context: Context, policy: Policy) -> tuple[Function, Context]:
    """A second process needs operators of its own, so there is none where that would pass a limit."""
    unspent = context.allowance.fresh(context.allowance.caps)
    optimized = optimize(function, context)
    users: dict[Kind, set[Parallel | None]] = defaultdict(set)
    for pipeline in pipelines(optimized.body):
        for kind in policy.limited_kinds.intersection(op.kind for op in pipeline.ops):
            users[kind].add(pipeline.process)
    if all(len(processes) == 1 for processes in users.values()):
        return optimized, context
    alone = Context(context.links, context.target, decouples=False, operator_cycles=context.operator_cycles)
    alone.allowance, alone.may_widen = unspent, context.may_widen
    return optimize(function, alone), alone


def _with_lanes(function: Function, scheduler: Scheduler) -> frozenset[Span]:
    """Where something else paces a loop, a hint to unroll inside it says nothing about its rate."""
    loops = (pipeline.loop for pipeline in pipelines(function.body) if pipeline.loop)
    hinted = (loop for loop in loops if not function.with_lanes.isdisjoint({loop.span, *loop.merged}))
    return frozenset(loop.span for loop in hinted if scheduler.trial(loop).ii == 1)


def _schedule_pipelines(
    function: Function, scheduler: Scheduler, widths: dict[Op, int], policy: Policy
) -> dict[Op | Loop, Schedule]:
    schedules: dict[Op | Loop, Schedule] = {}
    processes: dict[Parallel | None, list[Job]] = defaultdict(list)
    for pipeline in pipelines(function.body):
        schedules[pipeline.key] = scheduler.schedule(pipeline.ops, pipeline.loop, widths)
        processes[pipeline.process].append(Job(pipeline, schedules[pipeline.key]))
    for number, jobs in enumerate(processes.values()):
        shared = Allocator(jobs, number, scheduler, widths, policy).schedules()
        schedules.update(zip((job.pipeline.key for job in jobs), shared, strict=True))
    return schedules


def _check_asked_ii(loop: Loop, schedule: Schedule | None, context: Context) -> None:
    span = loop.merged[-1] if loop.merged else loop.span
    if schedule is None:
        message = f"cannot reach ii={loop.ii}: the loop has another loop inside"
        raise CompileError(message, span, "put pipeline() on the inner loop, or unroll() that one fully")
    if waits := waits_for_memory(schedule, context.uncached):
        raise CompileError(f"cannot reach ii={loop.ii}: {waits.cause}", span, waits.remedy)
    if limit := limit_of(schedule):
        remedy = f"ask for ii={schedule.ii}, or {limit.remedy}"
        raise CompileError(f"cannot reach ii={loop.ii}: {limit.cause}", span, remedy)


def _size_units(function: Function, schedules: dict[Op | Loop, Schedule]) -> list[Unit]:
    """Fill in what is known only now: how wide each unit's operands are, and how many requests it must hold."""
    for schedule in schedules.values():
        ops = [op for op in schedule.graph.operations if isinstance(op.attr, Unit)]
        requests = Counter(op.unit for op in ops if op.kind is Kind.REQUEST)
        waited_for = {trip.source for trip in schedule.blocking_reads}
        for op in ops:
            unit = op.unit
            if op.kind in (Kind.OPEN, Kind.REQUEST, Kind.WRITE, Kind.BOUND):
                offset = op.operands[1].type
                unit.offset_bits = max(unit.offset_bits, 64 if offset.signed else offset.width)
            if op.kind is Kind.OPEN and isinstance(unit, Reader):
                unit.length_bits = max(unit.length_bits, op.operands[2].type.width)
            if op.kind is Kind.REQUEST and isinstance(unit, Gatherer):
                unit.pending = max(unit.pending, requests[unit])
                unit.pipelined |= op not in waited_for
    return list(dict.fromkeys(op.unit for op in operations(function.body) if isinstance(op.attr, Unit)))
