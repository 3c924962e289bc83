"""The operations whose latency may set a loop's II."""

from collections import defaultdict

from ipgen.analysis.graphs import components
from ipgen.analysis.uses import inputs_of
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Kind, Loop, Op, Parallel, walk

_Vertex = Op | Loop | Storage


def on_cycles(loop: Loop) -> set[Op]:
    """Those whose result comes back to them, through a variable or an on-chip array, or decides when the loop ends."""
    sources: dict[_Vertex, list[_Vertex]] = defaultdict(list)
    sources[loop] = [loop.again]
    for carry in loop.carries:
        sources[carry.current] = [carry.next]
    for node in walk(loop.body):
        if isinstance(node, Parallel):
            continue
        sources[node] += [loop, *inputs_of(node)]
        if isinstance(node, Loop):
            for carry in node.carries:
                sources[carry.current], sources[carry.final] = [carry.init, carry.next], [carry.current, node]
        elif node.kind is Kind.GET:
            sources[node].append(node.storage)
        elif node.kind is Kind.SET:
            sources[node.storage].append(node)
    cycles = (component for component in components(dict(sources)) if len(component) > 1)
    return {vertex for component in cycles for vertex in component if isinstance(vertex, Op)}
