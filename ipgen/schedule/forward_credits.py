"""Forward credits: a loop that only its writer could stall takes its words straight from the bus.

The reader asks for a burst once the writer's buffer has room for it. So the reader needs no buffer of its own, and the
stages between the two need no clock enables. A loop that writes no memory needs no credits either.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise

from ipgen.analysis.guards import implies
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Attribute, Function, Kind, Loop, Op, operations, walk
from ipgen.ir.ops import PURE, evaluate
from ipgen.ir.rounding import power_of_two_from
from ipgen.ir.units import Link, Reader, Writer
from ipgen.schedule.graph import BLOCKING, may_wait
from ipgen.schedule.modulo import Schedule

_SHORTEST_BURST = 4  # words, in which the writer has time to prepare the next
_OWN_CYCLES = 28  # that a credit spends in the two units and the reader's bus adapter


def grant_forward_credits(
    function: Function, schedules: Mapping[Op | Loop, Schedule], links: Mapping[Global, Link]
) -> None:
    """Marks the units of each loop that can run so. Such a loop then needs no cut for a credited queue."""
    uses = Counter(op.attr for op in operations(function.body) if op.kind in BLOCKING - {Kind.DRAIN})
    runs = (schedule for schedule in schedules.values() if not schedule.graph.loop)
    straight = {op: schedule for schedule in runs for op in schedule.graph.operations}
    for block in (function.body, *(node.body for node in walk(function.body) if not isinstance(node, Op))):
        for before, loop in pairwise(block):
            if isinstance(loop, Loop) and loop in schedules and before in straight:
                _grant(loop, schedules[loop], straight[before], uses, links)


def _grant(
    loop: Loop, schedule: Schedule, before: Schedule, uses: Counter[Attribute], links: Mapping[Global, Link]
) -> None:
    waits = _waits(schedule)
    if [op.kind for op in waits] not in ([Kind.NEXT], [Kind.NEXT, Kind.WRITE]):
        return
    if schedule.ii > 1 or schedule.cuts or schedule.awaited or any(op.guard.constant != 1 for op in waits):
        return
    reader, source = waits[0].attr_as(Reader), links[waits[0].array]
    if uses[reader] != 2 or not _gives_words(reader, source) or not _opens_last(before, reader, loop):
        return
    for write in waits[1:]:
        writer, sink = write.attr_as(Writer), links[write.array]
        if uses[writer] != 1 or not _takes_words(writer, sink) or schedule.stages[write] < schedule.stages[waits[0]]:
            return
        words = source.latency + _OWN_CYCLES + schedule.depth + 2 * source.burst_words + sink.burst_words
        reader.credits = writer.credits = power_of_two_from(words)
        writer.first_offset = _first_value(write.operands[1], loop)
    reader.unbuffered = True


def credit_loops(schedules: Mapping[Op | Loop, Schedule]) -> Iterator[tuple[Reader, Writer]]:
    """Each reader that spends credits, with the writer that returns them."""
    for schedule in schedules.values():
        match [op.attr for op in _waits(schedule)]:
            case [Reader() as reader, Writer() as writer] if reader.credits and schedule.graph.loop:
                yield reader, writer


def _waits(schedule: Schedule) -> list[Op]:
    return [op for op in schedule.graph.operations if may_wait(op)]


def _gives_words(reader: Reader, link: Link) -> bool:
    whole = reader.span == reader.stride == link.word_bytes <= reader.alignment
    return whole and not reader.queued and not reader.abandoned


def _takes_words(writer: Writer, link: Link) -> bool:
    whole = writer.size == writer.grain == link.word_bytes <= writer.alignment
    return whole and writer.sequential and not writer.descending and link.burst_words >= _SHORTEST_BURST


def _opens_last(before: Schedule, reader: Reader, loop: Loop) -> bool:
    """Whether the loop has a run of its own, opened after all other waits: reading no longer overlaps with those."""
    waits = _waits(before)
    opening = next((op for op in waits if op.attr is reader), None)
    if opening is None or not implies(loop.guard, opening.guard):
        return False
    return all(op.kind is Kind.OPEN or before.stages[op] <= before.stages[opening] for op in waits)


def _first_value(value: Op, loop: Loop) -> int | None:
    """What it is in the loop's first iteration, if that is a constant."""
    known = {carry.current: carry.init.constant for carry in loop.carries if carry.distance == 1}
    for op in operations(loop.body):
        operands = [number for operand in op.operands if (number := known.get(operand, operand.constant)) is not None]
        if op.kind in PURE and len(operands) == len(op.operands):
            known[op] = evaluate(op.kind, operands, op.attr)
    return known.get(value, value.constant)
