"""Divergence analysis: which values can differ between a group's items, and so which barriers only some may reach."""

from collections import defaultdict

from ipgen.analysis.graphs import spread
from ipgen.errors import CompileError
from ipgen.ir.attributes import ItemId, Storage
from ipgen.ir.nodes import Block, Kind, Loop, Node, Op, operations, walk

_DIVERGENT = (Kind.RECEIVE, Kind.TRY_RECEIVE, Kind.TRY_SEND, Kind.SAMPLE)  # each item gets a result of its own


def has_barrier(node: Node) -> bool:
    return any(op.kind is Kind.BARRIER for op in operations([node]))


def is_item_id(op: Op) -> bool:
    return op.kind is Kind.ITEM and op.attr_as(ItemId).name != "group_id"


def controls(loop: Loop) -> list[Op]:
    return [value for value in (loop.guard, loop.trips, loop.again) if value]


def is_private(op: Op) -> bool:
    """Whether it accesses an on-chip array that each item has to itself."""
    return isinstance(op.attr, Storage) and not op.attr.shared


def check_barriers(body: Block) -> None:
    seeds = [op for op in operations(body) if is_item_id(op) or op.kind in _DIVERGENT]
    divergent = spread(seeds, _dependences(body))
    for op in operations(body):
        if op.kind is Kind.BARRIER and op in divergent:
            raise CompileError(
                "only some items of a work-group may reach this barrier",
                op.span,
                "move it out of the branch or loop that depends on the item, and put no such `return` before it",
            )


def _dependences(body: Block) -> dict[object, list[object]]:
    """For each value, effect, loop and private array, what would make it divergent by being so."""
    inputs: dict[object, list[object]] = defaultdict(list)
    for node in walk(body):
        if isinstance(node, Loop):
            inputs[node] += controls(node)
            for carry in node.carries:
                inputs[carry.current] += carry.init, carry.next
                inputs[carry.final] += carry.current, node
            for op in operations(node.body):
                if op.kind in (Kind.BARRIER, Kind.SET, Kind.FILL):
                    inputs[op].append(node)
        elif isinstance(node, Op) and node.kind in (Kind.LOAD, Kind.GET):
            # A read from a uniform address counts as uniform, whatever its guard. If it is not, the items race for it.
            inputs[node] += node.operands[1:]
            if is_private(node):
                inputs[node].append(node.attr)
        elif isinstance(node, Op):
            inputs[node] += node.operands
            if is_private(node):
                inputs[node.attr].append(node)
    return inputs
