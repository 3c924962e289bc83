"""How many iterations the queue at a cut holds."""

from collections.abc import Mapping

from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Op
from ipgen.ir.units import CachePort, Gatherer, Link
from ipgen.schedule.graph import Why
from ipgen.schedule.modulo import Schedule

_ROUND_TRIP_OVERHEAD = 20  # cycles that a request and its reply spend in the unit, the arbiter and the bus adapter
_CACHE_OVERHEAD = 8  # and in a cache's table and log
_CREDIT_LOOP = 6  # cycles for an iteration to cross an empty queue, and for its credit to come back


def wait_at(schedule: Schedule, cut: int, links: Mapping[Global, Link]) -> int:
    """The cycles that an iteration waits in a queue for replies from memory."""
    replies = (edge.sink for edge in schedule.graph.edges if edge.why is Why.ROUND_TRIP)
    after = (op for op in replies if isinstance(op, Op) and schedule.segment(op) == schedule.cuts.index(cut) + 1)
    return max((links[op.array].latency + _overhead(op.attr_as(Gatherer)) for op in after), default=0)


def queue_depth(free_stages: int, wait: int, ii: int) -> int:
    """For iterations that take their credits `free_stages` before it."""
    return max((free_stages + wait + _CREDIT_LOOP) // ii + 1, 3)


def iterations_between(schedule: Schedule, first: int, last: int, links: Mapping[Global, Link]) -> int:
    """The most that can be in stages `first` to `last` and the queues between them."""
    starts = zip((0, *schedule.cuts), schedule.cuts, strict=False)
    queues = ((cut - start, wait_at(schedule, cut, links)) for start, cut in starts if first < cut <= last)
    return sum(queue_depth(*queue, schedule.ii) + 1 for queue in queues) + max(last - first, 0) // schedule.ii + 1


def _overhead(unit: Gatherer) -> int:
    return _ROUND_TRIP_OVERHEAD + unit.delay + _CACHE_OVERHEAD * isinstance(unit, CachePort)
