"""Builds a pipeline's graph: its data flow, and the order that its effects must keep.

Hardware may stall any stage and all before it, so iterations can drift further apart than the II, but never closer.
Every constraint here stays true under that. In particular the users of one port sit within II stages of each other.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, pairwise, product

from ipgen.analysis.affine import Affine
from ipgen.analysis.dependence import may_overlap
from ipgen.analysis.guards import exclusive, literals
from ipgen.analysis.ordered import ordered_accesses
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Channel, Global, Storage
from ipgen.ir.nodes import Kind, Loop, Op
from ipgen.ir.ops import GUARDED, OBSERVED
from ipgen.ir.units import Cache, CachePort, Reader, Unit, Writer, cache_of
from ipgen.schedule.graph import BLOCKING, Edge, Graph, Mark, Why, may_wait
from ipgen.schedule.live import SNOOPING, in_ram, reads_ram, writes_ram
from ipgen.schedule.timing import Timing
from ipgen.targets import Fabric

CACHE_LATENCY = 2  # stages from a request to the reply of a hit, and from a write to a reply that has it

_ACCESSES = frozenset({Kind.GET, Kind.SET, Kind.NEXT, Kind.REPLY, Kind.WRITE})
_MAX_COPIED_BITS = 1 << 20  # a RAM is copied to give it more read ports, up to this size in all
_NEIGHBOURS = 16  # earlier users of a port that are checked for being exclusive with a later one


def build_graph(
    ops: Sequence[Op],
    loop: Loop | None,
    timing: Callable[[Op], Timing],
    fabric: Fabric,
    may_alias: bool,
    hands_over: bool,
    relays: bool,
) -> Graph:
    graph = Graph(loop)
    _add_data_flow(graph, ops, timing, fabric)
    _order_effects(graph, ops, fabric, may_alias, hands_over)
    if relays:
        _order_relayed(graph, ops)
    if loop:
        _add_control(graph, loop, fabric)
    return graph


def _add_data_flow(graph: Graph, ops: Sequence[Op], timing: Callable[[Op], Timing], fabric: Fabric) -> None:
    carries = graph.loop.carries if graph.loop else []
    graph.timings[Mark.START] = Timing()
    graph.timings.update((carry.current, Timing(0, 0, fabric.lut_ps * (carry.distance > 1))) for carry in carries)
    updated = {op.attr for op in ops if op.kind is Kind.UPDATE}
    for op in ops:
        graph.timings[op] = own = timing(op)
        if reads_ram(op) and op.attr in updated:
            graph.snooping.add(op)
            graph.timings[op] = own = replace(SNOOPING, setup_ps=2 * fabric.lut_ps)
        for position, operand in enumerate(op.operands):
            if position or op.kind is not Kind.GET:  # a RAM may as well be read whatever the guard
                graph.flow(operand, op, fabric.stall_ps if may_wait(op) and not position else own.setup_ps)
    for carry in carries:
        graph.timings[carry] = Timing()
        graph.flow(carry.next, carry, 0 if carry.init.kind is Kind.CONST else fabric.gate_ps)
        graph.order(carry.current, carry, Why.CARRY, 0)
        graph.order(carry, carry.current, Why.CARRY, 1, carry.distance)


def _order_effects(graph: Graph, ops: Sequence[Op], fabric: Fabric, may_alias: bool, hands_over: bool) -> None:
    effects = [op for op in ops if op.kind in GUARDED]
    _share_ports(graph, [op for op in effects if op.kind not in (Kind.FENCE, *OBSERVED) or writes_ram(op)])
    _order_handoffs(graph, effects, hands_over)
    _order_pipes(graph, effects)
    _order_processes(graph, effects)
    _order_storage(graph, effects, Affine(list(ops)))
    _order_units(graph, effects, may_alias)
    _order_emptying(graph, effects)
    _order_blocks(graph, effects)
    _order_registers(graph, effects, fabric)
    _forward_updates(graph, fabric)
    _order_prints(graph, [op for op in effects if op.kind is Kind.PRINT])


def _add_control(graph: Graph, loop: Loop, fabric: Fabric) -> None:
    """An iteration starts after the exit test of the one before, and each of its tasks after that start."""
    graph.timings[Mark.AGAIN] = Timing()
    graph.flow(loop.again, Mark.AGAIN, fabric.gate_ps)
    graph.order(Mark.AGAIN, Mark.START, Why.CONTROL, 1, 1)
    led = {Mark.START, *(edge.sink for edge in graph.edges if not edge.distance)}
    graph.edges += [Edge(Mark.START, task, Why.CONTROL) for task in graph.timings if task not in led]


def _ports(graph: Graph, effects: list[Op]) -> Iterator[list[Op]]:
    users: dict[object, list[Op]] = defaultdict(list)
    reads: dict[Storage, int] = defaultdict(int)
    drained = {op.attr for op in effects if op.kind is Kind.DRAIN}
    for op in effects:
        side: object = {Kind.TRY_SEND: Kind.SEND, Kind.TRY_RECEIVE: Kind.RECEIVE}.get(op.kind, op.kind)
        if op.kind is Kind.GET:
            copies = max(_MAX_COPIED_BITS // (op.storage.depth * op.storage.width * op.storage.siblings), 1)
            side = graph.read_ports[op] = reads[op.storage] % copies
            reads[op.storage] += 1
        users[op.attr, None if op.attr in drained else side].append(op)
    return iter(users.values())


def _share_ports(graph: Graph, effects: list[Op]) -> None:
    """Users of a port go in program order, a stage apart unless their guards exclude each other."""
    for users in _ports(graph, effects):
        guards = [frozenset() if op.kind is Kind.GET else literals(op.guard) for op in users]
        for position, op in enumerate(users):
            for back in range(1, min(position, _NEIGHBOURS) + 1):
                together = back < _NEIGHBOURS and exclusive(guards[position - back], guards[position])
                graph.order(users[position - back], op, Why.PORT, int(not together))
                if not together and not guards[position - back]:
                    break
        graph.order(users[-1], users[0], Why.PORT, 1, 1)


def _order_pipes(graph: Graph, effects: list[Op]) -> None:
    """Operations on pipes keep their order, or they could deadlock where Python does not."""
    ops = [op for op in effects if isinstance(op.attr, Channel) and op.attr.pipe]
    last: dict[Channel, Op] = {}
    for op in ops:
        for channel, earlier in last.items():
            if channel != op.attr or earlier.kind is not op.kind:
                in_turn = channel != op.attr and earlier.kind in BLOCKING and op.kind in BLOCKING
                graph.order(earlier, op, Why.PIPES if in_turn else Why.PORT, 1)
        last[op.channel] = op


def _order_processes(graph: Graph, effects: list[Op]) -> None:
    """An answer follows its call. On a barrier a SEND is a release, and a RECEIVE an acquire."""
    calls: dict[object, Op] = {}
    for op in effects:
        if op.kind is Kind.SEND and op.channel.answered_by:
            calls[op.channel.answered_by] = op
        elif op.kind is Kind.RECEIVE and op.attr in calls:
            graph.order(calls[op.attr], op, Why.ROUND_TRIP, 1)
    barriers = [op for op in effects if isinstance(op.attr, Channel) and op.attr.barrier]
    accesses = [op for op in effects if op.kind in _ACCESSES] if barriers else []
    position = {op: number for number, op in enumerate(effects)}
    for barrier, access in product(barriers, accesses):
        if barrier.kind is Kind.SEND and position[access] < position[barrier]:
            graph.order(access, barrier, Why.ORDER, 0)
        elif barrier.kind is Kind.RECEIVE and position[barrier] < position[access]:
            # A SET claims its RAM's port even while its stage is stalled, and until now another process may have that.
            graph.order(barrier, access, Why.ORDER, int(access.kind is Kind.SET))
        elif barrier.kind is Kind.RECEIVE and barrier.channel.guards_next and access.kind is Kind.WRITE:
            graph.order(barrier, access, Why.ORDER, 0, 1)


def _order_handoffs(graph: Graph, effects: list[Op], hands_over: bool) -> None:
    """Keeps accesses to memory on their side of the pipe operations that pass that memory between kernels."""

    def keep_order(firsts: list[Op], seconds: list[Op]) -> None:
        for first, second in product(firsts, seconds):
            graph.order(first, second, Why.ORDER, 0, int(position[first] > position[second]))

    def of_kinds(ops: list[Op], *kinds: Kind) -> list[Op]:
        return [op for op in ops if op.kind in kinds]

    position = {op: number for number, op in enumerate(effects)}
    on_pipes = [op for op in effects if isinstance(op.attr, Channel) and op.attr.pipe]
    sends = of_kinds(on_pipes, Kind.SEND, Kind.TRY_SEND)
    receives = of_kinds(on_pipes, Kind.RECEIVE, Kind.TRY_RECEIVE)
    if hands_over:
        keep_order(of_kinds(effects, Kind.NEXT, Kind.REPLY), sends)
        keep_order(receives, of_kinds(effects, Kind.WRITE))
        # A token waits for an access process's reads only through what it gets from there. The arithmetic between
        # the two may have cancelled since `releases.py` saw it.
        for read, served in product(of_kinds(effects, Kind.NEXT, Kind.REPLY), filter(_serves_a_nest, effects)):
            if position[read] < position[served]:
                graph.order(read, served, Why.ORDER, 0)
    for fence in of_kinds(effects, Kind.FENCE):
        accesses = [op for op in effects if isinstance(op.attr, Unit) and _may_reach(op.attr, fence.array)]
        keep_order([*receives, *of_kinds(accesses, Kind.DRAIN)], [fence])
        keep_order([fence], [*sends, *of_kinds(accesses, Kind.OPEN, Kind.REQUEST)])


def _serves_a_nest(op: Op) -> bool:
    """Whether an access process opens a run with it, or sends a loop's bounds."""
    if op.kind is Kind.OPEN:
        return op.attr_as(Reader).queued
    return op.kind is Kind.SEND and isinstance(op.channel.identity, Loop)


def _may_reach(unit: Unit, array: Global) -> bool:
    """One cache serves all the arrays that may overlap, under the name of the first."""
    cache = unit if isinstance(unit, Cache) else cache_of(unit)
    return unit.array is array or (cache is not None and cache.aliased)


def _order_relayed(graph: Graph, ops: Sequence[Op]) -> None:
    """No token is passed on before the last iteration has taken its own. `_order_pipes` does the rest."""
    on_pipes = [op for op in ops if isinstance(op.attr, Channel) and op.attr.pipe]
    for send, receive in combinations(on_pipes, 2):
        if send.kind in (Kind.SEND, Kind.TRY_SEND) and receive.kind in (Kind.RECEIVE, Kind.TRY_RECEIVE):
            graph.order(receive, send, Why.ORDER, 0, 1)


def _order_storage(graph: Graph, effects: list[Op], affine: Affine) -> None:
    """SETs are in order already, so each GET need only be placed among them. A RAM reads before it writes.

    The WRITEs and REPLYs of a cache are ordered in the same way.
    """

    def index(op: Op) -> Poly:
        return affine.sites[op].element if op in affine.sites else affine.residue(graph.indices[op])

    def clash(a: Op, b: Op) -> bool:
        apart = (index(a) - index(b)).constant
        return not apart and not exclusive(literals(a.guard), literals(b.guard))

    def rival(read: Op, nearest_first: list[Op]) -> Op | None:
        return next((x for rank, x in enumerate(nearest_first) if rank >= _NEIGHBOURS or clash(read, x)), None)

    accesses: dict[Storage | Cache, list[Op]] = defaultdict(list)
    for op, place, element in ordered_accesses(effects):
        accesses[place].append(op)
        graph.indices[op] = element
    for storage, ops in accesses.items():
        writes = [op for op in ops if op.kind in (Kind.SET, Kind.WRITE)]
        latency = CACHE_LATENCY if isinstance(storage, Cache) else 1
        if not writes:
            continue
        before = 0  # writes so far
        distance = graph.loop and graph.loop.distances.get(storage, 1)
        for op in ops:
            if op.kind in (Kind.SET, Kind.WRITE):
                before += 1
                continue
            if write := rival(op, writes[:before][::-1]):
                graph.order(write, op, Why.STORED, latency)
            if write := rival(op, writes[before:]):
                graph.order(op, write, Why.ORDER, 0)
            graph.order(op, writes[0], Why.ORDER, 0, 1)
            if distance:
                graph.order(writes[-1], op, Why.STORED, latency, distance)


def _order_emptying(graph: Graph, effects: list[Op]) -> None:
    """No access to a cache is under way while a DRAIN empties it."""
    for at, drain in enumerate(effects):
        if drain.kind is Kind.DRAIN and isinstance(drain.attr, Cache):
            for position, op in enumerate(effects):
                if cache_of(op.attr) is drain.attr:
                    graph.order(op, drain, Why.ORDER, CACHE_LATENCY, int(position > at))
                    graph.order(drain, op, Why.ORDER, CACHE_LATENCY, int(position < at))


def _order_blocks(graph: Graph, effects: list[Op]) -> None:
    """An operation on a pipe of blocks swaps that end's buffer, so every access to it keeps to its own side."""
    for at, swap in enumerate(effects):
        if isinstance(swap.attr, Channel) and swap.attr.block_words:
            for position, op in enumerate(effects):
                if isinstance(op.attr, Storage) and op.attr.end == (swap.attr, swap.kind is Kind.SEND):
                    graph.order(op, swap, Why.ORDER, int(swap.kind is Kind.RECEIVE), int(position > at))
                    graph.order(swap, op, Why.ORDER, 1, int(position < at))


def _order_prints(graph: Graph, prints: list[Op]) -> None:
    for earlier, later in pairwise(prints):
        graph.order(earlier, later, Why.ORDER, 0)
    if prints:
        graph.order(prints[-1], prints[0], Why.ORDER, 1, 1)


def _order_registers(graph: Graph, effects: list[Op], fabric: Fabric) -> None:
    """An iteration's accesses to live registers keep their order, among themselves and with its pipe operations.

    Only a write to a pipe may fall behind, which is no different from a deeper pipe.
    """

    def order(source: Op, sink: Op, why: Why, latency: int) -> None:
        late = [graph.timings[op].latency if op in graph.snooping else 0 for op in (source, sink)]
        graph.order(source, sink, why, latency + late[0] - late[1], int(position[source] > position[sink]))

    position = {op: number for number, op in enumerate(effects)}
    accesses = [op for op in effects if op.kind in (Kind.SAMPLE, Kind.UPDATE)]
    for earlier, later in pairwise(accesses):
        order(earlier, later, Why.ORDER, 0)
    for access, op in product(accesses, [op for op in effects if isinstance(op.attr, Channel) and op.attr.pipe]):
        if op.kind in (Kind.SEND, Kind.TRY_SEND):
            order(access, op, Why.ORDER, 1)
            continue
        order(op, access, Why.ORDER, 0)
        if position[access] < position[op]:
            order(access, op, Why.PIPES, 1)
    for write, other in product([op for op in accesses if op.kind is Kind.UPDATE], accesses):
        indices = {op.operands[-1].constant for op in (write, other)}
        apart = other.kind is Kind.SAMPLE and len(indices) == 2 and None not in indices
        if other is write or other.attr != write.attr or apart:
            continue
        if other.kind is Kind.SAMPLE and position[other] > position[write]:
            order(other, write, Why.ORDER, 0)
            if in_ram(write.register):
                order(write, other, Why.LIVE, 1)
            else:
                graph.forwarded.setdefault(other, []).append(write)
        elif position[other] < position[write]:
            order(write, other, Why.LIVE, 1)


def _forward_updates(graph: Graph, fabric: Fabric) -> None:
    """A read of flip-flops takes the data of its own iteration's earlier writes, through a multiplexer for each."""
    for read, writes in graph.forwarded.items():
        graph.timings[read] = own = Timing(graph.timings[read].setup_ps + fabric.gate_ps * len(writes))
        for operand in (operand for write in writes for operand in write.operands):
            graph.flow(operand, read, own.setup_ps)


def _order_units(graph: Graph, effects: list[Op], may_alias: bool) -> None:
    """A write waits for the data of the reads before it, and everything waits for the DRAINs before it."""
    asked: dict[Unit, Op] = {}
    taken: dict[Unit, Op] = {}
    drained: dict[Unit, Op] = {}
    first_write: dict[Unit, Op] = {}

    def after(earlier: dict[Unit, Op], op: Op, distance: int = 0) -> None:
        for unit, source in earlier.items():
            together = cache_of(unit) and cache_of(unit) is cache_of(op.attr)
            if unit is not op.attr and not together and may_overlap(unit.array, op.array, may_alias):
                graph.order(source, op, Why.ORDER, 0, distance)

    for op in effects:
        match op.kind:
            case Kind.OPEN | Kind.REQUEST:
                asked[op.unit] = op
                after(drained, op)
            case Kind.NEXT | Kind.REPLY:
                taken[op.unit] = op
                if op.attr in asked:
                    why = Why.ORDER if isinstance(op.attr, Reader) else Why.ROUND_TRIP
                    graph.order(asked[op.unit], op, why, CACHE_LATENCY if isinstance(op.attr, CachePort) else 1)
            case Kind.WRITE:
                first_write.setdefault(op.unit, op)
                after(taken, op)
                after(drained, op)
            case Kind.DRAIN if isinstance(op.attr, Writer | Cache):
                drained[op.attr] = op
    for write in first_write.values():
        after(taken, write, distance=1)
    # A writer is drained before the access that needs it, but a cache after its loop, and the nest may be flat.
    emptied: dict[Unit, Op] = {unit: op for unit, op in drained.items() if isinstance(unit, Cache) and unit.size}
    for op in effects:
        if op.kind in (Kind.OPEN, Kind.REQUEST, Kind.WRITE):
            after({unit: drain for unit, drain in emptied.items() if unit is not cache_of(op.attr)}, op, distance=1)
