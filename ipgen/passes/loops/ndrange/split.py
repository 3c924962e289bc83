"""Loop fission at barriers: each region between two of them becomes a loop over the items of a group.

    x = f(id); barrier(); g(x)    ->    for item: saved[item] = f(id); for item: g(saved[item])

A loop with a barrier in it runs once for the whole group, around its regions. A value that a later region needs is
computed once for the group if it is uniform, rematerialised if that is cheap, and otherwise saved for each item.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ipgen.analysis.graphs import spread
from ipgen.analysis.uses import inputs_of
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Block, Carry, Function, Kind, Loop, Node, Op, loops_in, operations, walk
from ipgen.ir.ops import FLOATS, PURE
from ipgen.ir.types import NOTHING
from ipgen.passes.loops.ndrange.nests import ItemRewriter
from ipgen.passes.loops.ndrange.uniformity import has_barrier, is_item_id, is_private

_NOT_REMATERIALISED = FLOATS | {Kind.FLOORDIV, Kind.MOD, Kind.LOOKUP, Kind.CARRIED}


@dataclass
class _Region:
    nodes: Block = field(default_factory=list)
    then: Loop | None = None  # the loop with barriers that follows it
    updates: list[tuple[Op, Op]] = field(default_factory=list)  # carried variables, and the values that it gives them


class Splitter(ItemRewriter):
    """`varying` has the values that each item computes for itself, and `saved` those of them that go in a RAM."""

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        group_loops = [loop for loop in loops_in(function.body) if has_barrier(loop)]
        carries = [carry for loop in group_loops for carry in loop.carries]
        self.variable_of = {carry.final: carry.current for carry in carries}  # the two share a RAM
        self.per_item = _live_across_barriers(function.body, group_loops)

        nodes = [*function.body, *(node for loop in group_loops for node in loop.body)]
        inputs: dict[object, Iterable[object]] = {op: op.operands for op in nodes if isinstance(op, Op)}
        for carry in carries:
            inputs[carry.current] = (carry.init, carry.next)
            inputs[carry.final] = (carry.current,)
        effects = [node for node in nodes if not has_barrier(node) and not _is_pure(node)]
        results = [value for node in effects for value in _results(node)]
        ids = [node for node in nodes if isinstance(node, Op) and is_item_id(node)]
        self.varying = spread(results + ids, inputs)
        costly = [op for op in self.varying if isinstance(op, Op) and op.kind in _NOT_REMATERIALISED]
        self.saved = spread(results + costly, inputs)

    def group(self, block: Block, around: Loop | None = None) -> None:
        """Emit the kernel's body, or that of the loop `around`, for a whole group."""
        regions = _regions(block)
        for region in regions:
            if region.then:
                region.updates += [(carry.current, carry.init) for carry in self._varying_carries(region.then)]
        if around:
            for carry in self._varying_carries(around):
                _region_to_update(carry, around, regions).updates.append((carry.current, carry.next))
        for region in regions:
            self.block([node for node in region.nodes if self._is_uniform(node)])
            self._item_loop(region)
            if region.then:
                self._group_loop(region.then)

    def _is_uniform(self, node: Node) -> bool:
        return _is_pure(node) and node not in self.varying

    def _varying_carries(self, loop: Loop) -> list[Carry]:
        return [carry for carry in loop.carries if carry.current in self.varying]

    def _item_loop(self, region: _Region) -> None:
        nodes = [node for node in region.nodes if not self._is_uniform(node)]
        used = [value for node in walk(nodes) for value in inputs_of(node)]
        used += [value for _, value in region.updates]
        defined = {value for node in nodes for value in _results(node)}
        span = next((node.span for node in nodes if not _is_pure(node)), None)
        with self.items(span):
            self._live_ins(used, defined)
            for node in nodes:
                self.block([node])
                for value in _results(node):
                    if value in self.saved:
                        self.save(value, self[value])
            for variable, value in region.updates:
                self.save(variable, self[value])

    def _live_ins(self, used: Sequence[Op], defined: set[Op]) -> None:
        """Restore or rematerialise the values of earlier regions that this one uses."""
        needed: set[Op] = set()
        pending = list(used)
        while pending:
            op = pending.pop()
            if op in self.varying and op not in defined and op not in needed:
                needed.add(op)
                if op not in self.saved:
                    pending += op.operands
        for op in sorted(needed, key=lambda op: op.serial):
            self.b.span = op.span
            self.values[op] = self.restore(self.variable_of.get(op, op)) if op in self.saved else self.op(op)

    def _agreed(self, value: Op) -> Op:
        """A value that is the same for every item, even if each computed it."""
        return self.restore(self.variable_of.get(value, value), item=0) if value in self.varying else self[value]

    def _group_loop(self, loop: Loop) -> None:
        b = self.b
        new = self.blank_loop(loop, loop.trips and self._agreed(loop.trips), self._agreed(loop.guard))
        new.unroll = 1
        new.ii = None
        uniform = [carry for carry in loop.carries if carry.current not in self.varying]
        carries = {old: b.carry(new, self[old.init], old.current.type, old.current.name) for old in uniform}
        for old, carry in carries.items():
            self.values[old.current] = carry.current
            self.values[old.final] = carry.final
        self.values[loop.index] = new.index
        with b.body(new):
            # A carried variable must be read before the body overwrites it.
            again = self._agreed(loop.again) if loop.again.kind is Kind.CARRIED else None
            self.group(loop.body, loop)
            new.again = again or self._agreed(loop.again)
            for old, carry in carries.items():
                b.set_next(carry, self[old.next])


def _is_pure(node: Node) -> bool:
    return isinstance(node, Op) and (node.kind in PURE or node.kind is Kind.ITEM)


def _results(node: Node) -> list[Op]:
    if isinstance(node, Loop):
        return [carry.final for carry in node.carries]
    return [node] if isinstance(node, Op) and node.type != NOTHING else []


def _regions(block: Block) -> list[_Region]:
    regions = [_Region()]
    for node in block:
        if has_barrier(node):
            regions[-1].then = node if isinstance(node, Loop) else None
            regions.append(_Region())
        else:
            regions[-1].nodes.append(node)
    return regions


def _region_to_update(carry: Carry, loop: Loop, regions: Sequence[_Region]) -> _Region:
    """The first region after which neither the variable's old value nor its new one is made or used."""
    if carry.current in (loop.again, *(other.next for other in loop.carries)):
        return regions[-1]

    def touches(nodes: Block) -> bool:
        values = (value for node in walk(nodes) for value in (*inputs_of(node), *_results(node)))
        return any(value in (carry.current, carry.next) for value in values)

    last = regions[0]
    for at, region in enumerate(regions):
        if region.then and touches([region.then]):
            last = regions[at + 1]
        elif touches(region.nodes):
            last = region
    return last


def _live_across_barriers(body: Block, group_loops: Sequence[Loop]) -> set[Storage]:
    """The private arrays whose contents may be needed after a barrier."""
    seen: set[Storage] = set()
    live: set[Storage] = set()
    for block in (body, *(loop.body for loop in group_loops)):
        for region in _regions(block):
            first_accesses: dict[Storage, Op] = {}
            for op in filter(is_private, operations(region.nodes)):
                first_accesses.setdefault(op.storage, op)
            for storage, first in first_accesses.items():
                overwritten = first.kind is Kind.FILL and first.guard.constant == 1 and first in region.nodes
                from_last_iteration = block is not body and not overwritten
                if storage in seen or from_last_iteration:
                    live.add(storage)
                seen.add(storage)
    return live
