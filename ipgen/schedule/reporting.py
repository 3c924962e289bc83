"""Gathers what was decided about a kernel into its report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ipgen.errors import Span
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, Parallel, operations
from ipgen.ir.types import Range
from ipgen.passes import Context
from ipgen.report import AccessReport, KernelReport, LoopReport, OperatorReport, Step, StorageReport
from ipgen.schedule.explain import describe, is_wiring, limit_of, subject, waits_for_memory
from ipgen.schedule.graph import Why
from ipgen.schedule.instances import Instance, OperatorType
from ipgen.schedule.modulo import Schedule
from ipgen.schedule.sharing.classes import NAMES, is_costly, own_type


def report_kernel(
    function: Function,
    schedules: Mapping[Op | Loop, Schedule],
    refusals: Mapping[Span, Schedule],
    context: Context,
    widths: Mapping[Op, int],
) -> KernelReport:
    loops = (
        _with_assertions(_pipelined(loop, schedules[loop], context.in_order), context.accesses)
        if loop in schedules
        else _sequential(loop, refusals.get(loop.span))
        for loop in _loops(function.body)
    )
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
    )


def _loops(block: Block) -> Iterator[Loop]:
    """The user's loops: not their copies that run ahead."""
    for node in block:
        if isinstance(node, Loop) and not node.brief:
            yield node
        if isinstance(node, Parallel) and node.peer:
            yield from _loops(node.ahead)
        if isinstance(node, Loop | Parallel):
            yield from _loops(node.body)


def _pipelined(loop: Loop, schedule: Schedule, in_order: Mapping[Span, str]) -> LoopReport:
    waits = waits_for_memory(schedule)
    asked = ("pipeline() asks for it", None) if schedule.ii > 1 else (None, None)
    cause, remedy = waits or limit_of(schedule) or asked
    obstacle = next((in_order[span] for span in (loop.span, *loop.merged) if span in in_order), None)
    if obstacle and (schedule.round_trips or any(edge.why is Why.CARRY for edge in schedule.limit)):
        cause = f"{cause}; {obstacle}"
    critical = {edge.sink for edge in schedule.limit}
    steps = tuple(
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
        steps,
        schedule.cuts,
        interlocks=tuple(dict.fromkeys(map(subject, schedule.awaited))),
    )


def _with_assertions(loop: LoopReport, accesses: Iterable[AccessReport]) -> LoopReport:
    """If the loop is slowed by reads that an `assert` would let it make ahead, that is the remedy."""
    slow = {step.span for step in loop.steps if step.critical or loop.waits}
    wanted = dict.fromkeys(f"`{each.assertion}`" for each in accesses if each.assertion and each.span in slow)
    return replace(loop, remedy=f"add {' and '.join(wanted)} before the loop, to let it read ahead") if wanted else loop


def _sequential(loop: Loop, flat: Schedule | None) -> LoopReport:
    why = flat and (waits_for_memory(flat) or limit_of(flat))
    if not flat or not why:
        return LoopReport(loop.span, None, 0, cause="its inner loops start afresh in each iteration")
    cause = f"as one pipeline with its inner loops it would be slower, at II {flat.ii}: {why[0]}"
    return LoopReport(loop.span, None, 0, cause=cause, remedy=why[1])


def _operators(schedules: Iterable[Schedule], widths: Mapping[Op, int]) -> Iterator[OperatorReport]:
    users: dict[tuple[OperatorType, Instance | Op], list[Span]] = defaultdict(list)
    for schedule in schedules:
        for op in (task for task in schedule.graph.timings if isinstance(task, Op) and is_costly(task, widths)):
            binding = schedule.binding.get(op)
            users[(binding.instance.type, binding.instance) if binding else (own_type(op, widths), op)].append(op.span)
    for (type, _), spans in users.items():
        yield OperatorReport(NAMES[type.kind], max(port.width for port in type.operands), tuple(spans), type.iterative)


def _storage(function: Function, context: Context) -> Iterator[StorageReport]:
    for storage in context.registers:
        yield StorageReport(storage.span, storage.name, "registers", storage.depth, storage.width)
    tables = {}
    for op in operations(function.body):
        if isinstance(ram := op.attr, Storage):
            yield StorageReport(ram.span, ram.name, "ram", ram.depth, ram.width, ram.siblings)
        elif op.kind is Kind.LOOKUP:
            tables.setdefault(id(op.attr), op)
    for op in tables.values():
        values = op.table.values
        yield StorageReport(op.span, op.attr.name, "rom", len(values), Range(min(values), max(values)).width)
