"""Gathers what was decided about a kernel into its report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from ipgen.errors import Span
from ipgen.ir.attributes import Channel, Storage
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, Parallel, operations
from ipgen.ir.stages import by_stage
from ipgen.ir.types import Range
from ipgen.ir.units import CachePort
from ipgen.passes import Context
from ipgen.report import (
    AccessReport,
    ApproximationReport,
    CacheReport,
    KernelReport,
    LoopReport,
    OperatorReport,
    StageReport,
    Step,
    StorageReport,
)
from ipgen.schedule.caches import cached_reads
from ipgen.schedule.explain import (
    Diagnosis,
    describe,
    is_wiring,
    limit_of,
    subject,
    waits_between_runs,
    waits_for_memory,
)
from ipgen.schedule.graph import Why
from ipgen.schedule.instances import Instance, OperatorType
from ipgen.schedule.modulo import Schedule
from ipgen.schedule.pipelines import steps
from ipgen.schedule.sharing.classes import is_costly, name_of, own_type
from ipgen.schedule.stage_names import numbered_stages, stage_name


def report_kernel(
    function: Function,
    schedules: Mapping[Op | Loop, Schedule],
    refusals: Mapping[Span, Schedule],
    context: Context,
    widths: Mapping[Op, int],
) -> KernelReport:
    loops = _Loops(schedules, refusals, context).of(function.body, None)
    return KernelReport(
        function.name,
        function.span,
        tuple(loops),
        tuple(dict.fromkeys(context.accesses)),
        tuple(dict.fromkeys(_storage(function, context))),
        function.grid.local_bytes if function.grid else 0,
        tuple(_operators(schedules.values(), widths)),
        interleaves=tuple(context.interleaves),
        overlaps=tuple(context.overlaps),
        caches=tuple(_caches(function)),
        stages=tuple(_stages(function)),
        approximations=tuple(_approximations(function)),
        widenings=tuple(dict.fromkeys(context.allowance.chosen)),
    )


def _approximations(function: Function) -> Iterator[ApproximationReport]:
    by_line: dict[Span, list[str]] = {}
    for file, line, what in function.approximations:
        by_line.setdefault(Span(file, line), []).append(what)
    return (ApproximationReport(span, tuple(names)) for span, names in by_line.items())


@dataclass(frozen=True)
class _Loops:
    schedules: Mapping[Op | Loop, Schedule]
    refusals: Mapping[Span, Schedule]
    context: Context

    def of(self, block: Block, around: LoopReport | None) -> Iterator[LoopReport]:
        """The user's loops: not their copies that run ahead."""
        for node in block:
            if isinstance(node, Parallel) and node.stage:
                yield from (replace(loop, stage=(node.stage, *loop.stage)) for loop in self.of(node.ahead, around))
                yield from self.of(node.body, around)
            elif isinstance(node, Parallel):
                yield from self.of([*node.ahead, *node.body] if node.peer else node.body, around)
            elif isinstance(node, Loop) and node not in self.schedules:
                yield (report := self._sequential(node))
                yield from self.of(node.body, report)
            elif isinstance(node, Loop) and not node.brief:
                report = _with_assertions(_pipelined(node, self.schedules[node], self.context), self.context.accesses)
                yield _restarted(report, around) if around and around.waits else report

    def _sequential(self, loop: Loop) -> LoopReport:
        flat, uncached = self.refusals.get(loop.span), self.context.uncached
        code = (self.schedules[step[0]] for step in steps(loop.body) if isinstance(step, list))
        if waits := waits_between_runs(code, uncached):
            cause = f"each iteration waits a round trip to memory, since {waits.cause}"
            return LoopReport(loop.span, None, 0, cause=cause, remedy=waits.remedy, waits=True)
        why = flat and (waits_for_memory(flat, uncached) or limit_of(flat) or _blocks_on_misses(flat))
        if not flat or not why:
            return LoopReport(loop.span, None, 0, cause="its inner loops start afresh in each iteration")
        cause = f"as one pipeline with its inner loops it would be slower, at II {flat.ii}: {why.cause}"
        return LoopReport(loop.span, None, 0, cause=cause, remedy=why.remedy)


def _restarted(loop: LoopReport, around: LoopReport) -> LoopReport:
    cause = f"it starts afresh in the loop on line {around.span.line}, where {around.cause}"
    cause = f"{loop.cause}; and {cause}" if loop.cause else cause
    return replace(loop, cause=cause, remedy=loop.remedy or around.remedy, restarts=True)


def _blocks_on_misses(schedule: Schedule) -> Diagnosis | None:
    if not (names := _blocking(schedule)):
        return None
    cause = f"a miss in the cache of `{names[0]}` holds up the pipeline, since that read depends on an earlier one"
    return Diagnosis(cause, f"if a simulation shows many misses, give `{names[0]}` a larger `Cache`")


def _blocking(schedule: Schedule) -> tuple[str, ...]:
    return tuple(dict.fromkeys(subject(trip.sink) for trip in schedule.blocking_misses if isinstance(trip.sink, Op)))


def _pipelined(loop: Loop, schedule: Schedule, context: Context) -> LoopReport:
    waits, in_order = waits_for_memory(schedule, context.uncached), context.in_order
    asked = ("pipeline() asks for it", None) if schedule.ii > 1 else (None, None)
    cause, remedy = waits or limit_of(schedule) or _blocks_on_misses(schedule) or asked
    obstacle = next((in_order[span] for span in (loop.span, *loop.merged) if span in in_order), None)
    if obstacle and (schedule.round_trips or any(edge.why is Why.CARRY for edge in schedule.limit)):
        cause = f"{cause}; {obstacle}"
    critical = {edge.sink for edge in schedule.limit}
    stages = tuple(
        Step(
            describe(op), subject(op), op.span, schedule.stages[op], schedule.graph.timings[op].latency, op in critical
        )
        for op in operations(loop.body)
        if not is_wiring(op)
    )
    return LoopReport(
        loop.span,
        schedule.ii,
        schedule.depth,
        loop.unroll,
        tuple(span for span in dict.fromkeys(loop.merged) if span != loop.span),
        cause,
        remedy,
        bool(waits),
        stages,
        schedule.cuts,
        interlocks=tuple(dict.fromkeys(map(subject, schedule.awaited))),
        blocking=_blocking(schedule),
        initializes=_initialized(loop),
    )


def _initialized(loop: Loop) -> tuple[str, ...]:
    """The loop that fills a State after reset has no line of its own, and so has the State's span."""
    rams = [op.storage for op in operations(loop.body) if op.kind is Kind.SET and isinstance(op.attr, Storage)]
    if any(ram.persistent and ram.span == loop.span for ram in rams):
        return tuple(dict.fromkeys(ram.state_name or ram.name for ram in rams if ram.persistent))
    return ()


def _stages(function: Function) -> Iterator[StageReport]:
    for stage, position in numbered_stages(function.body):
        own = (op for op, inner in by_stage(stage.ahead) if not inner)
        pipes = [op for op in own if isinstance(op.attr, Channel) and op.attr.pipe is not None]
        reads = dict.fromkeys(op.channel.name for op in pipes if op.kind in (Kind.RECEIVE, Kind.TRY_RECEIVE))
        writes = dict.fromkeys(op.channel.name for op in pipes if op.kind in (Kind.SEND, Kind.TRY_SEND))
        yield StageReport(stage.span, position, stage_name(stage), tuple(reads), tuple(writes))


def _with_assertions(loop: LoopReport, accesses: Iterable[AccessReport]) -> LoopReport:
    """If the loop is slowed by reads that an `assert` would let it make ahead, that is the remedy."""
    slow = {step.span for step in loop.steps if step.critical or loop.waits}
    wanted = dict.fromkeys(f"`{each.assertion}`" for each in accesses if each.assertion and each.span in slow)
    return replace(loop, remedy=f"add {' and '.join(wanted)} before the loop, to let it read ahead") if wanted else loop


def _caches(function: Function) -> Iterator[CacheReport]:
    for cache, reads in cached_reads(function).items():
        ports = {read.attr_as(CachePort) for read in reads}
        spans, width = tuple(dict.fromkeys(read.span for read in reads)), 8 * max(port.size for port in ports)
        yield CacheReport(cache.array.name, spans, cache.slots, width, len(ports), cache.log_entries * bool(cache.size))


def _operators(schedules: Iterable[Schedule], widths: Mapping[Op, int]) -> Iterator[OperatorReport]:
    users: dict[tuple[OperatorType, Instance | Op], list[Span]] = defaultdict(list)
    for schedule in schedules:
        for op in (op for op in schedule.graph.operations if is_costly(op, widths)):
            binding = schedule.binding.get(op)
            users[(binding.instance.type, binding.instance) if binding else (own_type(op, widths), op)].append(op.span)
    for (type, _), spans in users.items():
        yield OperatorReport(name_of(type), max(port.width for port in type.operands), tuple(spans), type.iterative)


def _role(storage: Storage) -> Literal["array", "state"]:
    return "state" if storage.persistent else "array"


def _storage(function: Function, context: Context) -> Iterator[StorageReport]:
    for storage in context.registers:
        yield StorageReport(storage.span, storage.name, "registers", storage.depth, storage.width, 1, _role(storage))
    tables, pipes = {}, {}
    for op in operations(function.body):
        if isinstance(ram := op.attr, Storage) and not ram.end:
            yield StorageReport(ram.span, ram.name, "ram", ram.depth, ram.width, ram.siblings, _role(ram))
        elif op.kind is Kind.SEND and op.channel.block_words:
            pipes.setdefault(op.channel, op.span)
        elif op.kind is Kind.LOOKUP:
            tables.setdefault(id(op.attr), op)
    for pipe, span in pipes.items():
        yield StorageReport(span, pipe.name, "ram", pipe.block_words, pipe.width, pipe.depth + 2, "blocks")
    for op in tables.values():
        values = op.table.values
        yield StorageReport(op.span, op.attr.name, "rom", len(values), Range(min(values), max(values)).width)
