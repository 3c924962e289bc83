"""Sizes each cache's log of stores, now that the pipelines show how far a write can overtake a read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, Kind, Op, operations
from ipgen.ir.units import Cache, Link, Unit, cache_of
from ipgen.schedule.modulo import Schedule
from ipgen.schedule.queues import iterations_between

_LONGEST_GATHERING = 256  # writes that are let wait for their burst to be complete
_OWN_CYCLES = 16  # that a write spends in its unit and the bus adapter


def size_caches(schedules: Iterable[Schedule], units: Iterable[Unit], links: Mapping[Global, Link]) -> None:
    """All the units of a cache get offsets of one width, too."""
    for schedule in schedules:
        accesses: dict[Cache, list[Op]] = defaultdict(list)
        for op in schedule.stages:
            if isinstance(op, Op) and (cache := cache_of(op.attr)):
                accesses[cache].append(op)
        for cache, ops in accesses.items():
            cache.overtaking = max(cache.overtaking, _overtaking(schedule, ops, links))
    members = [(unit, cache) for unit in units if (cache := cache_of(unit))]
    for unit, cache in members:
        cache.offset_bits = max(cache.offset_bits, unit.offset_bits, cache.alignment.bit_length())
    for unit, cache in members:
        unit.offset_bits = cache.offset_bits
        if cache.size:
            needed = cache.overtaking + _in_flight(cache, links[cache.array])
            cache.log_entries = 1 << (needed + needed // 16).bit_length()  # with room for stamps that are rounded down


def cached_reads(function: Function) -> dict[Cache, list[Op]]:
    """The REPLYs of each cache that has any, in the order of the report."""
    reads: dict[Cache, list[Op]] = defaultdict(list)
    for op in operations(function.body):
        if op.kind is Kind.REPLY and (cache := cache_of(op.attr)):
            reads[cache].append(op)
    return reads


def _overtaking(schedule: Schedule, ops: list[Op], links: Mapping[Global, Link]) -> int:
    """The most writes that can be made between a request and its reply."""
    requests, writes = ([schedule.stages[op] for op in ops if op.kind is kind] for kind in (Kind.REQUEST, Kind.WRITE))
    if not requests or not writes:
        return 0
    if not schedule.graph.loop:
        return len(writes)
    return min(len(writes), schedule.ii) * (iterations_between(schedule, min(requests), max(writes), links) + 1)


def _in_flight(cache: Cache, link: Link) -> int:
    """The writes that are not known to have landed, at one a cycle. The news of that takes up to two round trips."""
    gathering = min(link.burst_words * max(link.word_bytes // cache.size, 1), _LONGEST_GATHERING)
    return 2 * (link.latency + _OWN_CYCLES) + 2 * gathering
