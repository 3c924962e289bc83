"""The reads of global memory that cannot be asked for ahead, because asking needs what an earlier one gave."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from ipgen.analysis.graphs import components
from ipgen.analysis.ordered import ram_or_cache_of
from ipgen.ir.nodes import Block, Kind, Loop, Op, Parallel, operations


class _Request(NamedTuple):
    load: Op


def recurrent_loads(loop: Loop, together: Collection[Op] = ()) -> set[Op]:
    """The LOADs on a cycle of variables, RAMs, caches and exits. The accesses of `together` keep their order."""
    sources: dict[object, list[object]] = defaultdict(list)
    written = {ram_or_cache_of(op) for op in operations(loop.body) if op.kind in (Kind.SET, Kind.WRITE)}
    asked: dict[object, Op] = {}

    def enter(block: Block, around: list[Loop]) -> None:
        for node in block:
            if isinstance(node, Parallel):
                enter(node.ahead + node.body, around)
            elif isinstance(node, Loop):
                sources[node] += [*around, node.guard, node.again, *filter(None, [node.trips])]
                for carry in node.carries:
                    sources[carry.current], sources[carry.final] = [carry.init, carry.next], [carry.current, node]
                enter(node.body, [node])
            else:
                start = _Request(node) if node.kind is Kind.LOAD else node
                sources[start] += [*around, *node.operands]
                sources[node].append(asked[node.attr] if node.kind is Kind.REPLY else start)
                if node.kind is Kind.REQUEST:
                    asked[node.attr] = node
                if place := (loop,) if node in together else _ordered_place(node, written):
                    sources[node].append(place)
                    sources[place].append(node)

    enter([loop], [])
    cycles = (component for component in components(dict(sources)) if len(component) > 1)
    return {vertex.load for component in cycles for vertex in component if isinstance(vertex, _Request)}


def _ordered_place(op: Op, written: Collection[object]) -> object:
    """The RAM or the cache whose reads and writes tie this one to those of other iterations."""
    return ram_or_cache_of(op) if op.kind is not Kind.REQUEST and ram_or_cache_of(op) in written else None
