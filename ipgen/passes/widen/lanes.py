"""Gives innermost loops lanes, as `unroll` would, until a limit of the loop stops each or the part has no more room.

The room goes first to the loop that is expected to take longest, one doubling at a time.
"""

from dataclasses import dataclass, replace
from math import prod

from ipgen.analysis.affine import Affine
from ipgen.area import Area
from ipgen.ir.attributes import Storage
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, loops_in, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.rounding import ceil_div
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.widen.allowance import Limit
from ipgen.passes.widen.area import Areas, datapath, less, ram_area, shortage, times
from ipgen.passes.widen.limits import Limits
from ipgen.report import WideningReport

_USUAL_TRIPS = 256  # of a loop whose bound is known only at run time


@compiler_pass(Level.UNITS, without=(Kind.PEEK, Kind.NEXT))
def widen_loops(function: Function, context: Context) -> Function:
    if not context.widens:
        return function
    allowance, limits, areas = context.allowance, Limits(function, context), Areas(function, context)
    loops = [loop for loop in loops_in(function.body) if _is_open(loop, limits.affine, context)]
    bids = [_Bid(loop, limits.of(loop), _work(loop, limits.affine), areas) for loop in loops]
    spare = areas.share()
    while growing := [bid for bid in bids if bid.lanes < bid.limit.lanes]:
        bid = max(growing, key=lambda bid: bid.work / bid.lanes)
        more = less(bid.area(2 * bid.lanes), bid.area(bid.lanes))
        if reason := shortage(more, spare):
            bid.limit = Limit(bid.lanes, reason)
        else:
            bid.lanes *= 2
            spare = less(spare, more)
            allowance.spent += more
    allowance.claimants -= bool(bids)
    allowance.chosen += (WideningReport(bid.loop.span, bid.built, bid.limit.reason) for bid in bids)
    lanes = {bid.loop: bid.built for bid in bids if bid.lanes > 1}
    return _Hinter(function, lanes).function(function) if lanes else function


def _is_open(loop: Loop, affine: Affine, context: Context) -> bool:
    """Whether its lanes are still to be chosen: not by the user, and not with those of its nest."""
    rams = [op.attr for op in operations(loop.body) if isinstance(op.attr, Storage)]
    once_after_reset = any(ram.persistent and ram.span == loop.span for ram in rams)
    jammed = any(loop.span in each.inner for each in context.interleaves if each.lanes > 1)
    hinted = jammed or any(each.unroll > 1 for each in (loop, *affine.nests[loop]))
    return loop.innermost and not (hinted or loop.brief or once_after_reset) and not context.allowance.is_blocked(loop)


def _work(loop: Loop, affine: Affine) -> int:
    def trips(each: Loop) -> int:
        return (each.trips and each.trips.constant) or min(each.most_trips, _USUAL_TRIPS)

    return prod(map(trips, (loop, *affine.nests[loop])))


@dataclass
class _Bid:
    loop: Loop
    limit: Limit
    work: int  # in iterations
    areas: Areas
    lanes: int = 1

    @property
    def built(self) -> int:
        return min(self.lanes, self.loop.most_trips)

    def area(self, lanes: int) -> Area:
        """Small banks waste more of their RAMs."""
        area = times(self.areas.of(datapath(self.loop)), lanes)
        for ram in {op.attr for op in operations(self.loop.body) if isinstance(op.attr, Storage)}:
            area += times(ram_area(ceil_div(ram.depth, lanes), ram.width, self.areas.part), lanes)
        return area


class _Hinter(Rewriter):
    def __init__(self, function: Function, lanes: dict[Loop, int]) -> None:
        super().__init__(function.span)
        self.lanes = lanes

    def loop(self, loop: Loop) -> None:
        super().loop(replace(loop, unroll=self.lanes[loop]) if loop in self.lanes else loop)
