"""Which values and effects a result depends on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ipgen.analysis.graphs import reachable
from ipgen.ir.nodes import Block, Kind, Loop, Node, Op, Parallel, walk


def inputs_of(node: Node) -> Iterator[Op]:
    """The values that a node uses itself, not counting its body."""
    if isinstance(node, Op):
        yield from node.operands
    elif isinstance(node, Loop):
        yield from (node.guard, node.again) if node.trips is None else (node.guard, node.again, node.trips)
        yield from (value for carry in node.carries for value in (carry.init, carry.next))


def results_of(block: Block) -> Iterator[Op]:
    """The values that its operations and loops leave behind."""
    for node in block:
        if isinstance(node, Op):
            yield node
        elif isinstance(node, Loop):
            yield from (carry.final for carry in node.carries)


def count_uses(block: Block) -> Counter[Op]:
    return Counter(value for node in walk(block) for value in inputs_of(node))


class Needs:
    """The graph of what each operation and loop of a block needs in order to run."""

    def __init__(self, block: Block) -> None:
        self._needs: dict[Op | Loop, list[Op | Loop]] = {}
        self._runs: dict[object, list[Op]] = {}  # what a reader's NEXT needs besides its guard
        self._requests: dict[object, Op] = {}
        self._enter(block, [])

    def _enter(self, block: Block, around: list[Op | Loop]) -> None:
        for node in block:
            if isinstance(node, Parallel):
                self._enter(node.ahead + node.body, around)
            elif isinstance(node, Loop):
                self._needs[node] = [*around, node.guard, node.again, *filter(None, [node.trips])]
                self._needs[node.index] = [node]
                for carry in node.carries:
                    self._needs[carry.current] = [node, carry.init, carry.next]
                    self._needs[carry.final] = [carry.current]
                self._enter(node.body, [node])
            else:
                self._needs[node] = [*around, *node.operands]
                if node.kind in (Kind.OPEN, Kind.PREFETCH, Kind.NEXT, Kind.DRAIN):
                    self._runs.setdefault(node.attr, []).append(node)
                elif node.kind is Kind.REQUEST:
                    self._requests[node.attr] = node
                elif node.kind is Kind.REPLY:
                    self._needs[node].append(self._requests[node.attr])

    def closure(self, roots: Iterable[Op | Loop]) -> set[Op | Loop]:
        return reachable(roots, self._directly)

    def _directly(self, node: Op | Loop) -> Sequence[Op | Loop]:
        needs = self._needs.get(node, ())
        if isinstance(node, Op) and node.kind in (Kind.NEXT, Kind.PEEK):
            return [*needs, *self._runs.get(node.attr, ())]
        return needs


def keep_only(block: Block, needed: set[Op | Loop]) -> Block:
    """Remove all else. Changes the loops of `block` in place."""
    for node in block:
        if isinstance(node, Parallel):
            node.ahead = keep_only(node.ahead, needed)
            node.body = keep_only(node.body, needed)
        elif isinstance(node, Loop):
            node.body = keep_only(node.body, needed)
            node.carries = [carry for carry in node.carries if carry.current in needed]
    return [node for node in block if isinstance(node, Parallel) or node in needed]
