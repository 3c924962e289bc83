"""Whether the iterations of a loop may run in any order, and which values are the same in all of them."""

from collections import defaultdict

from ipgen.analysis.affine import Affine, Site
from ipgen.analysis.dependence import MAX_PAIRS, distance, may_overlap
from ipgen.analysis.uses import inputs_of
from ipgen.ir.nodes import Block, Loop, Op, operations, walk


def sites_in(affine: Affine, block: Block) -> list[Site]:
    return [affine.sites[op] for op in operations(block) if op in affine.sites]


def conflict_across(affine: Affine, loop: Loop, sites: list[Site], may_alias: bool) -> bool:
    """Whether two of them may touch a byte in different iterations, and either writes it."""
    pairs = [(a, b) for a in sites if a.writes for b in sites if may_overlap(a.place, b.place, may_alias)]
    return 2 * len(pairs) > MAX_PAIRS or any(  # each is compared both ways
        distance(affine, a, b, loop) is not None or distance(affine, b, a, loop) is not None for a, b in pairs
    )


def data_flow(block: Block) -> dict[object, list[object]]:
    """What each value and loop of a block is computed from."""
    inputs: dict[object, list[object]] = defaultdict(list)
    for node in walk(block):
        if isinstance(node, Op):
            inputs[node] += inputs_of(node)
        elif isinstance(node, Loop):
            inputs[node] += filter(None, [node.guard, node.trips, node.again])
            for carry in node.carries:
                inputs[carry.current] += carry.init, carry.next
                inputs[carry.final] += carry.current, node
    return inputs
