"""How many iterations the queue at a cut holds."""

from collections.abc import Mapping

from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.units import ROUND_TRIP_OVERHEAD, CachePort, Gatherer, Link
from ipgen.schedule.graph import Why
from ipgen.schedule.modulo import Schedule

_CACHE_OVERHEAD = 8  # cycles that a request and its reply spend in a cache's table and log
_CREDIT_LOOP = 6  # cycles for an iteration to cross an empty queue, and for its credit to come back


def wait_at(schedule: Schedule, cut: int, links: Mapping[Global, Link]) -> int:
    """The cycles that an iteration waits in a queue for replies from memory, or from another process."""
    replies = (edge.sink for edge in schedule.graph.edges if edge.why is Why.ROUND_TRIP)
    after = (op for op in replies if isinstance(op, Op) and schedule.segment(op) == schedule.cuts.index(cut) + 1)
    return max((_wait_for(op, schedule.ii, links) for op in after), default=0)


def _wait_for(reply: Op, ii: int, links: Mapping[Global, Link]) -> int:
    if reply.kind is Kind.RECEIVE:
        return reply.channel.depth * ii  # so that every call that may be under way has room
    return links[reply.array].latency + _overhead(reply.attr_as(Gatherer))


def queue_depth(free_stages: int, wait: int, ii: int) -> int:
    """For iterations that take their credits `free_stages` before it."""
    return max((free_stages + wait + _CREDIT_LOOP) // ii + 1, 3)


def iterations_between(schedule: Schedule, first: int, last: int, links: Mapping[Global, Link]) -> int:
    """The most that can be in stages `first` to `last` and the queues between them."""
    starts = zip((0, *schedule.cuts), schedule.cuts, strict=False)
    queues = ((cut - start, wait_at(schedule, cut, links)) for start, cut in starts if first < cut <= last)
    return sum(queue_depth(*queue, schedule.ii) + 1 for queue in queues) + max(last - first, 0) // schedule.ii + 1


def _overhead(unit: Gatherer) -> int:
    return ROUND_TRIP_OVERHEAD + unit.delay + _CACHE_OVERHEAD * isinstance(unit, CachePort)
