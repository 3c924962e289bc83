"""Loop multithreading: the runs of an inner loop that waits for itself share one pipeline, each with its own length.

    for i in r: y[i] = loop(x[i])    ->    barrel(loop)    beside    for i in r: call(x[i]); y[i] = answer()

The outer loop keeps its order and its streams. It waits for an answer as it would for a read of memory, with many calls
under way. So only the inner loop's own accesses must be independent.
"""

from collections import Counter

from ipgen.analysis.affine import Affine, place_of
from ipgen.analysis.dependence import conflict_within, may_overlap
from ipgen.analysis.graphs import spread
from ipgen.analysis.guards import implies
from ipgen.analysis.independence import conflict_across, data_flow, sites_in
from ipgen.analysis.recurrences import Recurrences
from ipgen.analysis.uses import count_uses
from ipgen.ir.attributes import Channel, Global, Storage
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op, Parallel, loops_in, operations
from ipgen.ir.ops import GUARDED, OBSERVED, PURE
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range
from ipgen.ir.units import Unit
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.nests.barrel import Barrel
from ipgen.report import InterleaveReport

_FEWEST_THREADS = 4
_IN_A_THREAD = {*PURE, Kind.LOAD, Kind.STORE, Kind.GET}


@compiler_pass(Level.UNITS, without=(Kind.PEEK, Kind.NEXT))
def thread_loops(function: Function, context: Context) -> Function:
    callers = [loop for loop in loops_in(function.body) if _may_call(loop) and not _hands_over(loop, function)]
    if not callers or not context.reorders:
        return function
    threader = _Threader(function, context)
    for caller in callers:
        threader.consider(caller)
    return threader.function(function) if threader.regions else function


def _hands_over(loop: Loop, function: Function) -> bool:
    """Whether its pipe operations must keep their order with its inner loops' accesses, which threads would not."""
    inner = operations([node for node in loop.body if isinstance(node, Loop)])
    piped = any(isinstance(op.attr, Channel) and op.attr.pipe for op in operations(loop.body))
    return function.hands_over and piped and any(op.kind in (Kind.LOAD, Kind.STORE) for op in inner)


def _may_call(loop: Loop) -> bool:
    """Whether it would be one pipeline, with nothing to wait for, if its inner loops were calls."""
    inner = [node for node in loop.body if not isinstance(node, Op)]
    plain = all(isinstance(node, Loop) and node.innermost and node.unroll == 1 and not node.ii for node in inner)
    waits = any(op.kind in (Kind.DRAIN, Kind.FENCE, Kind.FILL) for op in operations(loop.body))
    return bool(inner) and plain and not waits and not loop.ii


class _Threader(Rewriter):
    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function.span)
        self.source, self.context = function, context
        self.affine = Affine(function.body)
        self.used = {*count_uses(function.body), *function.outputs}
        self.regions: dict[Loop, list[Barrel]] = {}  # the loops beside which barrels run
        self.barrels: dict[Loop, list[Barrel]] = {}  # one for each lane of the caller
        self.hoisted: dict[Loop, list[Op]] = {}
        self.lanes: dict[Loop, Op] = {}

    def consider(self, caller: Loop) -> None:
        inner = [node for node in caller.body if isinstance(node, Loop)]
        self.hoisted.update((loop, self._invariant_reads(loop)) for loop in inner)
        if not self._pays(inner):
            return
        if any(self._waits_for_itself(caller, loop) for loop in inner):
            return self._refuse(caller, "each needs a result of the one before")
        nest = [*self.affine.nests[caller], caller]
        legal = (at for at in range(len(nest)) if all(self._is_independent(loop, nest[at:]) for loop in inner))
        if (at := next(legal, None)) is None:
            return self._refuse(caller, "their inner loops use a pipe, or an array that may be written meanwhile")
        if not self._runs_often(nest[at:]):
            return
        varying = {value for value, around in self.affine.nests.items() if isinstance(value, Op) and nest[at] in around}
        for loop in inner:
            # Barrels that wrote one array would need one writer, which processes cannot share.
            lanes = 1 if any(op.kind is Kind.STORE for op in operations(loop.body)) else caller.unroll
            barrels = [Barrel(loop, varying, self.used, self.context.latency, self.hoisted[loop]) for _ in range(lanes)]
            self.barrels[loop] = barrels
            self.regions.setdefault(nest[at], []).extend(barrels)
            slots, bits = lanes * barrels[0].slots, lanes * barrels[0].bits
            self.context.interleaves.append(InterleaveReport(caller.span, (loop.span,), "threads", slots, bits, lanes))

    def _refuse(self, caller: Loop, why: str) -> None:
        note = f"the iterations of the loop on line {caller.span.line} cannot be interleaved, as {why}"
        for loop in (node for node in caller.body if isinstance(node, Loop)):
            self.context.in_order.setdefault(loop.span, note)

    @staticmethod
    def _runs_often(nest: list[Loop]) -> bool:
        return sum(loop.index.type.hi for loop in nest) + 1 >= _FEWEST_THREADS

    def _pays(self, inner: list[Loop]) -> bool:
        """A thread's accesses do not burst, so each takes a cycle of its port."""
        slowest, beats = 0, Counter[object]()
        for loop in inner:
            recurrences = Recurrences(loop, self.context.latency, self.source)
            sites = [site for site in sites_in(self.affine, loop.body) if site.op not in self.hoisted[loop]]
            accesses = [site for site in sites if not isinstance(site.place, Storage)]
            beats.update((self.context.links[site.op.array].location, site.writes) for site in accesses)
            # A read that only ends the loop can be a stream, and would be much slower as a round trip.
            awaited = [site for site in accesses if site.op in recurrences.loads]
            if any(self.affine.slope(site.offset, loop) for site in awaited):
                return False
            if recurrences.slow:
                slowest = max(slowest, recurrences.cycles)
        return slowest > max(beats.values(), default=0)

    def _waits_for_itself(self, caller: Loop, loop: Loop) -> bool:
        """Whether a call needs the answer to an earlier one."""
        inputs = data_flow([caller])
        inputs[loop] += [caller, *(carry.init for carry in loop.carries), *operations(loop.body)]
        written = {op.attr for op in operations(caller.body) if op.kind is Kind.SET}
        for op in operations(caller.body):
            if op.attr in written or isinstance(op.attr, Channel):  # these keep their order
                inputs[op].append(op.attr)
                inputs[op.attr].append(op)
            if op.kind in OBSERVED:
                inputs[op].append(OBSERVED)
                inputs[OBSERVED].append(op)
        return loop in spread([carry.final for carry in loop.carries], inputs)

    def _is_independent(self, loop: Loop, nest: list[Loop]) -> bool:
        """Whether the loop's accesses may be made at any time while the outermost of `nest` runs."""
        affine, may_alias = self.affine, self.source.may_alias
        ops = list(operations(loop.body))
        if any(op.kind not in _IN_A_THREAD for op in ops):
            return False
        if any(isinstance(op.attr, Channel) and op.attr.barrier for op in operations(nest[0].body)):
            return False
        own = sites_in(affine, loop.body)
        if any(conflict_across(affine, carrier, own, may_alias) for carrier in nest):
            return False
        for op in (op for op in operations(nest[0].body) if op.kind in GUARDED and loop not in affine.nests[op]):
            other, place = affine.sites.get(op), op.array if isinstance(op.attr, Global | Unit) else place_of(op)
            for site in (site for site in own if place and may_overlap(site.place, place, may_alias)):
                if other is None or site.writes or (other.writes and isinstance(place, Storage)):
                    return False
                if other.writes and conflict_within(affine, site, other, nest[0]):
                    return False
        return True

    def _invariant_reads(self, loop: Loop) -> list[Op]:
        """Those that the first iteration makes if any does, under a condition that the caller can compute."""
        written = [site.place for site in sites_in(self.affine, loop.body) if site.writes]
        return [
            op
            for op in operations(loop.body)
            if op.kind is Kind.LOAD
            and not any(self.affine.varies(subscript, loop) for subscript in op.operands[1:])
            and not any(may_overlap(op.array, place, self.source.may_alias) for place in written)
            and (implies(loop.again, op.guard) or not self.affine.varies(op.guard, loop))
            and all(part.kind in PURE for part in _slice(loop, op.guard))
        ]

    def loop(self, loop: Loop) -> None:
        if loop in self.barrels:
            self._call(loop)
        else:
            self._beside(loop, self.regions.get(loop, []))

    def _call(self, loop: Loop) -> None:
        """Each lane's barrel takes its turn of the calls."""
        b, barrels, guard = self.b, self.barrels[loop], self.reaches(loop, 0)
        for read in self.hoisted[loop]:
            self._hoist(read, loop, guard)
        lane = self.lanes[self.affine.nests[loop][-1]] if len(barrels) > 1 else b.value(0)
        answers = [barrel.emit_call(self, b.and_(guard, b.eq(lane, at))) for at, barrel in enumerate(barrels)]
        for carry, *values in zip(barrels[0].results, *answers, strict=True):
            self.values[carry.final] = b.select(guard, b.pick(values, lane), self[carry.init])

    def _copy(self, loop: Loop) -> None:
        if not any(node in self.barrels for node in loop.body if isinstance(node, Loop)):
            return super().loop(loop)
        b = self.b
        new = self.blank_copy(loop)
        new.unroll = 1
        lane = b.carry(new, 0, Range(0, loop.unroll - 1), "lane")
        self.lanes[loop] = lane.current
        with self.copy_loop(loop, new):
            self.block(loop.body)
            b.set_next(lane, b.select(b.eq(lane.current, loop.unroll - 1), 0, b.add(lane.current, 1)))

    def _hoist(self, read: Op, loop: Loop, guard: Op) -> None:
        self.values[loop.index] = self.b.value(0)
        self.values.update((carry.current, self[carry.init]) for carry in loop.carries)
        self.when = guard
        self.block([*_slice(loop, read.guard), read])
        self.when = self.b.value(1)
        self.b.span = loop.span

    def _beside(self, loop: Loop, barrels: list[Barrel]) -> None:
        if not barrels:
            return self._copy(loop)
        b = self.b
        with b.scope() as ahead:
            barrels[0].emit_process(self)
        with b.scope() as body:
            self._beside(loop, barrels[1:])
            b.effect(Kind.SEND, 1, 0, attr=barrels[0].stop)
        b.block.append(Parallel(ahead, body, loop.span, peer=True))


def _slice(loop: Loop, value: Op) -> list[Op]:
    """The operations of one iteration that `value` needs."""
    needed = {value}
    ops = list(operations(loop.body))
    for op in reversed(ops):
        if op in needed:
            needed.update(op.operands)
    return [op for op in ops if op in needed]
