"""Decoupled access/execute: a second process runs ahead of a loop nest and opens its streams, so that no row waits.

    for y: open row(y); for x: next    ->    for y: open row(y)    beside    for y: for x: next

The access process is the slice of the nest that computes where each run starts and how long it is. It also sends the
nest the bounds of its inner loops, which takes their arithmetic, and any reads that they need, out of its control.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace

from ipgen.analysis.dependence import may_overlap
from ipgen.analysis.patterns import drain_in
from ipgen.analysis.releases import Releases
from ipgen.analysis.uses import Needs, keep_only
from ipgen.ir.attributes import Channel, Global
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, Parallel, loops_in, operations, walk
from ipgen.ir.ops import GUARDED
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range
from ipgen.ir.units import Link, Reader, Unit, Writer, cache_of
from ipgen.passes.base import Context, compiler_pass

_MIN_QUEUE = 4
_SHORT_ROW = 4  # iterations. Bounds are queued deeply enough to hide the latency with rows of this length


@compiler_pass(Level.UNITS, without=(Kind.LOAD, Kind.STORE, Kind.PEEK))
def decouple(function: Function, context: Context) -> Function:
    return _decoupled(function, context.links, set()) if context.decouples else function


def _decoupled(function: Function, links: Mapping[Global, Link], volatile: set[Global]) -> Function:
    nested = not all(loop.innermost for loop in loops_in(function.body))
    return _Decoupler(function, links, volatile).function(function) if nested else function


def _countdown(loop: Loop) -> Range:
    """What is sent for a loop that runs at all: its trips less 2, from which it will count down."""
    return Range(-1, loop.index.type.hi - 1)


def _written(block: Block) -> set[Global]:
    """By the block, by other kernels, or by earlier writes that the block waits for."""
    return {op.array for op in operations(block) if op.kind is Kind.FENCE or isinstance(op.attr, Writer)}


class _Slice:
    """What can be done ahead of `loop`. `opened` has the OPENs before it in its own block whose items it alone takes.

    The loops in `bounded` get their bounds from further out. A read of a `volatile` array must stay in the nest.
    """

    def __init__(
        self, loop: Loop, opened: list[Op], function: Function, bounded: Container[Loop], volatile: set[Global]
    ) -> None:
        self.loop = loop
        self.may_alias = function.may_alias
        self.needs = Needs([*opened, loop])
        self.inside = list(walk(loop.body))
        self.ops = dict.fromkeys(operations(loop.body))
        self.written = volatile | _written([loop])
        self.drained = {op.attr for op in self.ops if op.kind is Kind.DRAIN}
        self.openable = {op.attr for op in (*opened, *self.ops) if op.kind is Kind.OPEN}
        sends = [op for op in self.ops if op.kind in (Kind.SEND, Kind.TRY_SEND) and op.channel.pipe]
        self.releases = Releases(loop, sends) if sends and function.hands_over else None
        self.bounds = list(self._bounds(bounded))
        taken = {op.attr for op in self.ops if op.kind is Kind.NEXT}
        self.opens = [op for op in self.ops if op.kind is Kind.OPEN and op.attr in taken and self._may_open(op)]

    def _may_open(self, op: Op) -> bool:
        reader = op.attr_as(Reader)
        if reader.abandoned or drain_in(self.loop.body, reader.array, self.may_alias):
            return False
        needed = self.needs.closure([op])
        return self._is_independent(needed - {op}, reader) and (
            not self.releases or self.releases.allow_open(op, needed)
        )

    def _bounds(self, bounded: Container[Loop]) -> Iterator[Loop]:
        """The inner loops whose trip counts change within the nest, and can be computed ahead of it."""
        parents = [node for node in [self.loop, *self.inside] if isinstance(node, Loop)]
        for parent in parents:
            for inner in parent.body:
                if not isinstance(inner, Loop) or inner in bounded or not inner.trips or inner.trips not in self.ops:
                    continue
                needed = self.needs.closure([parent, inner.trips, inner.guard])
                if self._is_independent(needed, inner) and (
                    not self.releases or self.releases.allow_bounds(inner, needed)
                ):
                    yield inner

    def _is_independent(self, needed: set[Op | Loop], served: Reader | Loop) -> bool:
        """Whether a copy of all that is `needed` can run at any time, without the reader or loop that it serves."""
        for node in needed:
            if node is served:
                return False
            if isinstance(node, Op) and node in self.ops and node.kind in GUARDED:
                unit = node.attr
                if not isinstance(unit, Unit) or unit is served or node.kind is Kind.DRAIN:
                    return False
                if any(may_overlap(unit.array, array, self.may_alias) for array in self.written):
                    return False
                if isinstance(unit, Reader) and (unit not in self.openable or unit.abandoned):
                    return False
                if cache_of(unit) in self.drained:  # the nest would empty it in the middle of a read
                    return False
        return True


class _Decoupler(Rewriter):
    def __init__(self, function: Function, links: Mapping[Global, Link], volatile: set[Global]) -> None:
        super().__init__(function.span)
        self.source = function
        self.volatile = volatile
        self.beside: set[Global] = set()  # what the stages of an overlapped nest write
        self.links = links
        self.moved: set[Op] = set()  # the OPENs that an access process makes
        self.queues: dict[Loop, Channel] = {}
        self.before: list[Op] = []  # the OPENs so far in this block
        self.takes: dict[object, set[Op]] = defaultdict(set)  # the NEXTs of each reader
        for op in operations(function.body):
            if op.kind is Kind.NEXT:
                self.takes[op.attr].add(op)

    def block(self, block: Block) -> None:
        outer = self.before
        self.before = []
        super().block(block)
        self.before = outer

    def parallel(self, parallel: Parallel) -> None:
        outer = self.beside
        self.beside = outer | _written([parallel])
        super().parallel(parallel)
        self.beside = outer

    def op(self, op: Op) -> Op:
        if op in self.moved:
            return self.b.value(0)
        if op.kind is Kind.OPEN:
            self.before.append(op)
        return self.copy(op)

    def loop(self, loop: Loop) -> None:
        ops = set(operations(loop.body))
        # A barrier may let another stage overwrite what this one has read, and would not wait for a copy of the read.
        signals = any(op.kind is Kind.SEND and op.channel.barrier for op in ops)
        volatile = self.volatile | self.beside if signals else self.volatile
        # A copy of a run must take all its items, and a cursor takes some before its loops and after them.
        opened = [op for op in self.before if self.takes[op.attr] <= ops]
        plan = _Slice(loop, opened, self.source, self.queues, volatile)
        plan.opens = [op for op in plan.opens if op not in self.moved]
        # A nest that is served from further out needs more only for streams that a fence out there holds back.
        inside = (node for node in walk(loop.body) if not isinstance(node, Parallel))
        served = any(node in self.moved or node in self.queues for node in inside)
        if not (plan.opens or (plan.bounds and not served)):
            return self._copy(loop)
        latency = max((self.links[op.array].latency for op in plan.opens), default=0)
        for inner in plan.bounds:
            assert inner.trips is not None
            width = _countdown(inner).width + 1
            self.queues[inner] = Channel("bounds", width, _MIN_QUEUE + latency // _SHORT_ROW, None, inner)
        ahead = self._ahead(plan)
        self.moved.update(plan.opens)
        for op in plan.opens:
            op.attr_as(Reader).queued = True
        with self.b.scope() as body:
            self._copy(loop)
        self.b.block.append(Parallel(ahead, body, loop.span))

    def _copy(self, loop: Loop) -> None:
        if loop not in self.queues:
            return super().loop(loop)
        b, queue = self.b, self.queues[loop]
        bounds = b.effect(Kind.RECEIVE, 1, attr=queue, type=Range.of_bits(queue.width))
        trips = b.add(b.assume(b.wrap(b.shr(bounds, 1), queue.width - 1, signed=True), _countdown(loop)), 2)
        with self.copy_loop(loop, self.blank_loop(loop, trips, b.wrap(bounds, 1))):
            self.block(loop.body)

    def _ahead(self, plan: _Slice) -> Block:
        slicer = _Slicer(plan, self.queues, self.values)
        slicer.block([*self.before, plan.loop])
        sliced = keep_only(slicer.b.block, Needs(slicer.b.block).closure(slicer.roots))
        # The slice may read arrays itself, and then needs a process of its own to run ahead of it.
        # No token would wait for what that one reads.
        volatile = {op.array for op in plan.ops if isinstance(op.attr, Unit)} if plan.releases else self.volatile
        return _decoupled(replace(self.source, body=sliced, result=None), self.links, volatile).body


class _Slicer(Rewriter):
    """Copies a nest with units of its own, and adds the operations that serve the original."""

    def __init__(self, plan: _Slice, queues: Mapping[Loop, Channel], outside: Mapping[Op, Op]) -> None:
        super().__init__(plan.loop.span)
        self.values.update(outside)
        self.plan = plan
        self.queues = queues
        self.units: dict[Unit, Unit] = {}
        self.roots: list[Op] = []

    def op(self, op: Op) -> Op:
        if op in self.plan.opens:
            self.roots.append(self.copy(op))
        if isinstance(op.attr, Unit):
            op = replace(op, attr=self.units.setdefault(op.attr, replace(op.attr)))
        return self.copy(op)

    def loop(self, loop: Loop) -> None:
        if loop in self.plan.bounds and loop.trips is not None:
            b, trips = self.b, self[loop.trips]
            count = b.wrap(b.sub(trips, 2), _countdown(loop).width)
            bounds = b.or_(b.shl(count, 1), b.and_(self[loop.guard], b.lt(0, trips)))
            self.roots.append(b.effect(Kind.SEND, 1, bounds, attr=self.queues[loop]))
        with self.copy_loop(loop) as new:
            new.ii = None
            new.unroll = 1
            self.block(loop.body)
