"""Pipeline interlocks: a read waits only while an older iteration in flight is going to write its element.

    for i in r: h[k[i]] += x[i]    # at II 1, and slower only where two keys close together are equal

A stage before the read, its index is compared with that of every write that has yet to be made. So the read need not be
scheduled after the writes of the iteration before, only after their indices.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ipgen.analysis.graphs import reachable
from ipgen.analysis.guards import in_order, literals
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Op
from ipgen.ir.units import Cache, cache_of
from ipgen.schedule.graph import Address, Edge, Graph, Interlock, Mark, Task, Why
from ipgen.schedule.timing import Timing
from ipgen.targets import Fabric

_MOST_STAGES = 256  # from a comparison to a write. Each takes a comparator


def add_interlocks(graph: Graph, fabric: Fabric) -> None:
    """In place of the edges from one iteration's writes to the next one's reads, where the loop asks for that."""
    places = graph.loop.interlocks if graph.loop else ()
    carried = [edge for edge in graph.edges if is_carried_by_memory(edge) and written_place(edge) in places]
    if not carried:
        return
    replaced = set(carried)
    graph.edges[:] = [edge for edge in graph.edges if edge not in replaced]
    late = _downstream(graph, (edge.sink for edge in carried))
    addresses: dict[Task, Address] = {}

    def address_of(access: Op) -> Address:
        if access not in addresses:
            # A condition that rests on such a read would lengthen its cycle, so it is taken to hold.
            known = in_order((bit, holds) for bit, holds in literals(access.guard) if bit not in late)
            addresses[access] = address = Address(graph.indices[access], tuple(known))
            graph.order(Mark.START, address, Why.CONTROL, 0)
            graph.flow(address.index, address, _compare_ps(address, fabric))
            for condition, _ in known:
                graph.flow(condition, address, 2 * fabric.lut_ps)
        return addresses[access]

    for edge in carried:
        assert isinstance(edge.source, Op) and isinstance(edge.sink, Op)
        read, last_write = edge.sink, edge.source
        writes = {
            op: address_of(op) for op in graph.indices if op.attr is last_write.attr and op.kind is last_write.kind
        }
        graph.interlocks[read] = Interlock(address_of(read), writes, edge.latency, edge.distance)
        graph.order(addresses[read], read, Why.INTERLOCK, 1)
        for write, address in writes.items():
            graph.order(address, write, Why.INTERLOCK, 0)
            graph.order(address, addresses[read], Why.INTERLOCK, 0, 1)
        graph.order(last_write, addresses[read], Why.INTERLOCK, -_MOST_STAGES, 1)  # so no queue comes between them
    timings: dict[Task, Timing] = {}
    for task, timing in graph.timings.items():
        if task in addresses:
            timings[addresses[task]] = Timing(_compare_ps(addresses[task], fabric))
        timings[task] = timing
    graph.timings = timings


def with_reads_within(graph: Graph, reads: Iterable[Op], stages: int) -> Graph:
    """A copy in which each of those reads has its index compared no more than about `stages` before the writes."""
    locks = (graph.interlocks[read] for read in reads)
    near = [Edge(write, lock.read, Why.INTERLOCK, -stages, 1) for lock in locks for write in lock.writes]
    return replace(graph, edges=[*graph.edges, *near])


def is_carried_by_memory(edge: Edge) -> bool:
    return edge.why is Why.STORED and edge.distance > 0


def written_place(edge: Edge) -> Storage | Cache:
    """What the write at the start of such an edge goes to."""
    assert isinstance(edge.source, Op)
    return cache_of(edge.source.attr) or edge.source.storage


def _compare_ps(address: Address, fabric: Fabric) -> int:
    return fabric.lut_ps * (3 if address.index.type.width <= 2 * fabric.lut_inputs else 4)


def _downstream(graph: Graph, sources: Iterable[Task]) -> set[Task]:
    """All that takes a value from these, in their iteration or a later one."""
    users: dict[Task, list[Task]] = defaultdict(list)
    for edge in graph.edges:
        if edge.why in (Why.DATA, Why.CARRY) or not edge.distance:
            users[edge.source].append(edge.sink)
    return reachable(sources, users.__getitem__)
