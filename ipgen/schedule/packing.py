"""Fits a pipeline's products and reads to the hard blocks, now that its graph shows their users and recurrences.

A sum whose operand is a product goes into the multiplier's post-adder. The register after the product is then the
block's pipeline register, and the one after the sum is its output register:

    a, b -> | -> a * b -> | -> + c -> |
"""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import replace

from ipgen.ir.nodes import Carry, Kind, Op
from ipgen.schedule.explain import is_wiring
from ipgen.schedule.graph import Edge, Graph, Task, Why
from ipgen.schedule.hard_blocks import hard_block_timing
from ipgen.schedule.modulo import Schedule, recurrence_numbers
from ipgen.schedule.timing import Timing
from ipgen.targets import Target

_CASTS = (Kind.WRAP, Kind.ASSUME)


def pack_hard_blocks(graph: Graph, widths: Mapping[Op, int], target: Target, shared: Container[Op] = ()) -> None:
    """Changes the graph's timings, and fills in its `post_adders` and `isolated`."""
    tight = [op for op, timing in graph.timings.items() if isinstance(op, Op) and _is_tight(op, timing, target)]
    tight = [op for op in tight if op not in shared]
    if not tight:
        return
    packer = _Packer(graph, widths, target)
    for op in reversed(tight):  # of two products in one sum, the later takes the post-adder
        packer.pack(op)
    graph.edges[:] = [packer.retimed.get(edge, edge) for edge in graph.edges]


def _is_tight(op: Op, timing: Timing, target: Target) -> bool:
    """Whether it is a product that has no time to spare, or a read that has an output register."""
    if op.kind is Kind.MUL:
        return timing.setup_ps >= target.budget_ps
    return op.kind in (Kind.GET, Kind.LOOKUP) and timing.latency > 1


def align_products(schedule: Schedule) -> Schedule:
    """Moves each product down to the stage before its post-adder, so that one register lies between the two."""
    stages = dict(schedule.stages)
    for total, (product, *casts) in schedule.graph.post_adders.items():
        if stages[total] not in schedule.cuts:  # else a queue lies between them, and the sum is built from LUTs
            stages[product] = stages[total] - 1
            stages.update(dict.fromkeys(casts, stages[total]))
    return replace(schedule, stages=stages)


class _Packer:
    def __init__(self, graph: Graph, widths: Mapping[Op, int], target: Target) -> None:
        self.graph, self.widths, self.target = graph, widths, target
        self.retimed: dict[Edge, Edge] = {}
        self.cycle_of = recurrence_numbers(graph)
        self.uses: dict[Task, list[Edge]] = defaultdict(list)
        self.inputs: dict[Task, list[Edge]] = defaultdict(list)
        for edge in graph.edges:
            if edge.why is Why.DATA:
                self.uses[edge.source].append(edge)
                self.inputs[edge.sink].append(edge)

    def pack(self, op: Op) -> None:
        if op in self.cycle_of and (timing := hard_block_timing(op, self.target, recurrent=True)):
            self._set_timing(op, timing)
        if op.kind is Kind.MUL:
            self._isolate(op)
            if self.graph.timings[op].latency:
                self._take_sum(op)

    def _isolate(self, product: Op) -> None:
        """An argument's register or a variable's is placed near its other users, which may be far from the block."""
        graph = self.graph
        if not graph.loop:
            return
        graph.isolated.add(product)
        if product not in self.cycle_of and not self.target.part.dsp.registers:  # else tools copy it into the block
            for operand in product.operands:
                while operand in graph.timings and is_wiring(operand) and operand.operands:
                    operand = operand.operands[0]
                if operand.kind is Kind.CARRIED and operand in graph.timings:
                    graph.order(operand, product, Why.ORDER, 1)

    def _take_sum(self, op: Op) -> None:
        *path, total = self._path_to_user(op)
        if self._fits_post_adder(path, total) and (timing := self._post_adder_timing(total)):
            self.graph.post_adders[total] = path
            self._set_timing(op, Timing(self.target.budget_ps, 1, 0))
            self._set_timing(total, timing)

    def _set_timing(self, op: Op, timing: Timing) -> None:
        self.graph.timings[op] = timing
        self.retimed.update((edge, replace(edge, setup_ps=timing.setup_ps)) for edge in self.inputs[op])

    def _path_to_user(self, product: Op) -> list[Op]:
        """The product, its casts and their user, as far as each has only one."""
        path = [product]
        while path[-1] is product or path[-1].kind in _CASTS:
            users = [edge.sink for edge in self.uses[path[-1]]]
            if len(users) != 1 or not isinstance(users[0], Op):
                break
            path.append(users[0])
        return path

    def _fits_post_adder(self, path: list[Op], total: Op) -> bool:
        if total.kind is not Kind.ADD or total in self.graph.post_adders:
            return False
        width = self.widths.get(total, total.type.width)
        wraps = any(cast.kind is Kind.WRAP and cast.type.width < width for cast in path)
        return not wraps and width <= self.target.part.dsp.adder_bits

    def _post_adder_timing(self, total: Op) -> Timing | None:
        """Never quicker than an adder of LUTs, which it may yet become. None if it would lengthen a recurrence."""
        dsp, in_luts_ps = self.target.part.dsp, self.graph.timings[total].setup_ps
        uses = self._uses_through_casts(total)
        updates = [edge for edge in uses if isinstance(edge.sink, Carry)]
        if total in self.cycle_of:
            others = (edge for edge in uses if not isinstance(edge.sink, Carry))
            if any(self.cycle_of.get(edge.sink) == self.cycle_of[total] for edge in others) or not updates:
                return None
        if not updates:
            return Timing(max(in_luts_ps, dsp.addend_ps), 1, dsp.output_ps)
        # An accumulator: the variable's own register is the block's output register.
        update_ps = max(edge.setup_ps for edge in updates)
        return Timing(in_luts_ps + update_ps, 0, self.target.budget_ps - update_ps)

    def _uses_through_casts(self, value: Op) -> list[Edge]:
        found = []
        for edge in self.uses[value]:
            user = edge.sink
            found += self._uses_through_casts(user) if isinstance(user, Op) and user.kind in _CASTS else [edge]
        return found
