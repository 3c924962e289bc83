"""Overlaps the successive loops of a nest: each stage becomes a process, at work on an iteration of its own.

    for b in r: load(b, tile); store(tile, b)
    ->    for b in r: n = free(); load(b, tile[n]); full(n)
    beside    for b in r: n = full(); store(tile[n], b); free(n)

An array that stages pass on gets several buffers, whose numbers go round a ring of queues. Values have queues too.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

from ipgen.analysis.affine import Affine
from ipgen.analysis.uses import results_of
from ipgen.ir.attributes import Channel, Storage
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Function, Kind, Loop, Node, Op, Parallel, loops_in, operations, walk
from ipgen.ir.records import Record
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.rounding import ceil_div, power_of_two_from
from ipgen.ir.types import Range
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.nests.stages import Partition, Stage, Statement, is_spine
from ipgen.report import OverlapReport

_WORTHWHILE = 1.25  # times faster
_WORTHWHILE_FOR_LANES = 1.05  # a whole array of them is idle while a tile is filled
_MAX_LOOPS = 128
_VALUE_QUEUE = 8
_LONG_BUFFER = 1024  # words, beside which the time to pass it on is slight
_WIDEST_BANKING = 64
_IN_ORDER = (Kind.FENCE, Kind.TRY_SEND, Kind.TRY_RECEIVE)  # someone outside could tell if these moved


@compiler_pass(Level.UNITS, without=(Kind.PEEK, Kind.NEXT))
def overlap_loops(function: Function, context: Context) -> Function:
    nests = any(isinstance(node, Loop) and is_spine(node) for node in function.body)
    if not nests or not context.reorders or function.hands_over:
        return function
    overlapper = _Overlapper(function, context)
    return overlapper.function(function) if overlapper.partitions else function


class _Overlapper(Rewriter):
    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function.span)
        self.source, self.context = function, context
        self.affine = Affine(function.body)
        self.accesses: dict[Storage, list[Op]] = defaultdict(list)
        for op in operations(function.body):
            if isinstance(op.attr, Storage):
                self.accesses[op.attr].append(op)
        self.partitions = {partition.root: partition for partition in self._choose(function.body)}

    def _choose(self, block: Block) -> list[Partition]:
        """The outermost loops that pay, unless loops further in make more stages."""
        chosen = []
        for loop in (node for node in block if isinstance(node, Loop) and is_spine(node)):
            inner, own = self._choose(loop.body), self._partition(loop)
            if own and all(len(partition.stages) <= len(own.stages) for partition in inner):
                chosen.append(own)
            else:
                chosen += inner
        return chosen

    def _partition(self, loop: Loop) -> Partition | None:
        ops = list(operations(loop.body))
        loops = sum(isinstance(node, Loop) for node in walk(loop.body))
        if loops > _MAX_LOOPS or loop.index.type.hi == 0 or any(op.kind in _IN_ORDER for op in ops):
            return None
        partition = Partition(self.source, self.affine, loop, self.accesses)
        worthwhile = _WORTHWHILE_FOR_LANES if self.context.allowance.is_blocked(loop) else _WORTHWHILE
        return partition if partition.speed_up(self.context.links) >= worthwhile else None

    def loop(self, loop: Loop) -> None:
        if loop not in self.partitions:
            return super().loop(loop)
        b, partition = self.b, self.partitions[loop]
        queues = _Queues(partition)
        for ring in queues.rings:
            for number in range(ring.count):
                b.effect(Kind.SEND, 1, number, attr=ring.queues[0])
        processes: list[Block] = []
        for stage in partition.stages:
            process = _Process(self, queues, stage)
            with b.scope() as block:
                process.loop(loop)
            processes.append(block)
            if stage is partition.stages[-1]:
                self.values.update((carry.final, process[carry.final]) for carry in loop.carries)
        body: Block = processes.pop()
        for ahead in reversed(processes):
            body = [Parallel(ahead, body, loop.span, peer=True)]
        b.block += body
        b.span = loop.span
        for ring in queues.rings:
            for _ in range(ring.count):
                ring.take(self, 0)
        self.context.overlaps.append(queues.report())


@dataclass(eq=False)
class _Ring:
    """Passes the numbers of `count` buffers from stage to stage. Each holds one from `first` to `last` of its nodes."""

    holders: tuple[tuple[Stage, Node, Node], ...]
    count: int

    def __post_init__(self) -> None:
        self.numbers = Range(0, self.count - 1)
        queue = partial(Channel, width=self.numbers.width, depth=self.count, pipe=None, barrier=True)
        self.queues = [queue("free_buffers", identity=object(), recycles=True)]
        self.queues += (queue("full_buffers", identity=object()) for _ in self.holders[1:])

    def take(self, copy: Rewriter, holder: int) -> Op:
        queue = self.queues[holder]
        return copy.b.assume(copy.b.effect(Kind.RECEIVE, 1, attr=queue, type=Range.of_bits(queue.width)), self.numbers)

    def give(self, copy: Rewriter, holder: int, number: Op) -> None:
        copy.b.effect(Kind.SEND, 1, number, attr=self.queues[(holder + 1) % len(self.queues)])


class _Buffers:
    """The copies of an array. They are one RAM if a single write port will do, and nothing fills a whole RAM."""

    def __init__(self, storage: Storage, ring: _Ring, apart: bool) -> None:
        self.ring = ring
        rounding = min(power_of_two_from(storage.depth), _WIDEST_BANKING)  # so that each starts in the same bank
        self.stride = 0 if apart else ceil_div(storage.depth, rounding) * rounding
        whole = replace(storage, depth=self.stride * ring.count, transient=False)
        self.rams = [replace(storage, transient=False) for _ in range(ring.count)] if apart else [whole]

    def access(self, copy: Rewriter, op: Op, number: Op) -> Op:
        b = copy.b
        guard, *operands = (copy[operand] for operand in op.operands)
        if self.stride:
            index = b.add(b.mul(number, self.stride), b.assume(operands[-1], Range(0, op.storage.depth - 1)))
            return b.effect(op.kind, guard, *operands[:-1], index, attr=self.rams[0], type=op.type)
        guards = [b.and_(guard, b.eq(number, at)) for at in range(len(self.rams))]
        words = [b.effect(op.kind, guards[at], *operands, attr=ram, type=op.type) for at, ram in enumerate(self.rams)]
        return b.pick(words, number) if op.kind is Kind.GET else words[0]


class _Queues:
    """All that joins the stages of a partition."""

    def __init__(self, partition: Partition) -> None:
        self.partition = partition
        self.buffers: dict[Storage, _Buffers] = {}
        self.messages: dict[Statement, dict[Stage, tuple[Channel, list[Op]]]] = defaultdict(dict)
        self._rings: dict[object, _Ring] = {}
        last = partition.stages[-1]
        last.needs |= partition.closure([partition.root, *(carry.final for carry in partition.root.carries)])
        for reader, writers in partition.readers.items():
            for writer in writers:
                partition.stage_of[writer].needs |= partition.closure([partition.affine.nests[reader][-1]])
        for statement in partition.statements:
            self._connect(statement)
        for storage, (loop, users) in partition.buffered.items():
            self._buffer(storage, loop, users)
        self.rings = list(self._rings.values())

    def _connect(self, statement: Statement) -> None:
        partition = self.partition
        writers = partition.readers.get(statement, ())
        overwriters = [partition.stage_of[writer] for writer in writers]
        earlier = partition.statements[: partition.statements.index(statement)]
        wrapping = [partition.stage_of[writer] for writer in writers if writer in earlier]
        for stage in partition.stages:
            values = [value for value in results_of([statement]) if value in stage.needs]
            if stage is not partition.stage_of[statement] and (values or stage in overwriters):
                width = max(Record(value.type for value in values).width, 1)
                name = values[0].name or "values" if values else "has_read"
                channel = Channel(name, width, _VALUE_QUEUE, None, object(), barrier=stage in overwriters)
                self.messages[statement][stage] = replace(channel, guards_next=stage in wrapping), values

    def _buffer(self, storage: Storage, loop: Loop, users: list[Statement]) -> None:
        partition = self.partition
        nodes: dict[Stage, list[Node]] = defaultdict(list)
        for user in users:
            nodes[partition.stage_of[user]].append(partition.within(loop, user))
        if len(nodes) > 1:
            holders = tuple((stage, own[0], own[-1]) for stage, own in nodes.items())
            ring = self._rings.setdefault(holders, _Ring(holders, len(holders) + (storage.depth < _LONG_BUFFER)))
            ops = [(user, op) for user in users for op in operations([user]) if op.attr is storage]
            writers = {partition.stage_of[user] for user, op in ops if op.kind is not Kind.GET}
            fills = any(op.kind is Kind.FILL for _, op in ops)
            self.buffers[storage] = _Buffers(storage, ring, apart=fills or len(writers) > 1)

    def report(self) -> OverlapReport:
        loops = (list(loops_in(list(stage.statements))) for stage in self.partition.stages)
        stages = tuple(tuple(dict.fromkeys(loop.span for loop in own if loop.innermost)) for own in loops)
        buffers = tuple(dict.fromkeys((storage.name, own.ring.count) for storage, own in self.buffers.items()))
        bits = sum(storage.depth * storage.width * (own.ring.count - 1) for storage, own in self.buffers.items())
        return OverlapReport(self.partition.root.span, stages, buffers, bits)


class _Process(Rewriter):
    """Copies what one stage needs of the nest."""

    def __init__(self, outside: Rewriter, queues: _Queues, stage: Stage) -> None:
        super().__init__(queues.partition.root.span)
        self.b, self.values = outside.b, dict(outside.values)
        self.queues, self.stage = queues, stage
        self.numbers: dict[_Ring, Op] = {}  # of the buffers that it holds
        self.holds = [
            (ring, at, *nodes) for ring in queues.rings for at, (by, *nodes) in enumerate(ring.holders) if by is stage
        ]

    def loop(self, loop: Loop) -> None:
        if loop not in self.queues.partition.spine:
            return super().loop(loop)
        needed = replace(loop, carries=[carry for carry in loop.carries if carry.current in self.stage.needs])
        with self.copy_loop(needed):
            for node in loop.body:
                self.b.span = node.span
                self.numbers.update((ring, ring.take(self, at)) for ring, at, first, _ in self.holds if first is node)
                self._node(node)
                for ring, at, _, last in self.holds:
                    if last is node:
                        ring.give(self, at, self.numbers[ring])

    def _node(self, node: Node) -> None:
        assert not isinstance(node, Parallel)
        b, owner = self.b, self.queues.partition.stage_of.get(node)
        if owner is self.stage or (owner is None and node in self.stage.needs):
            self.block([node])
        for stage, (channel, values) in self.queues.messages.get(node, {}).items():
            record = Record(value.type for value in values)
            if owner is self.stage:
                b.effect(Kind.SEND, 1, record.pack(b, [self[value] for value in values]), attr=channel)
            elif stage is self.stage:
                word = b.effect(Kind.RECEIVE, 1, attr=channel, type=Range.of_bits(channel.width))
                self.values.update(zip(values, record.unpack(b, word), strict=True))

    def op(self, op: Op) -> Op:
        buffers = self.queues.buffers.get(op.storage) if isinstance(op.attr, Storage) else None
        return buffers.access(self, op, self.numbers[buffers.ring]) if buffers else self.copy(op)
