"""Which inner loops several iterations of an outer loop can go through in step, and what they then share.

An inner loop must have the same bounds in all those iterations, and none of them may depend on another in it. Any other
inner loop is part of the code round it, which the iterations go through in turn. A value is *varying* if it may differ
between the iterations, and otherwise *uniform*.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from ipgen.analysis.affine import Affine, Site
from ipgen.analysis.dependence import MAX_PAIRS, distance, feeds, may_overlap
from ipgen.analysis.graphs import spread
from ipgen.analysis.independence import data_flow, sites_in
from ipgen.analysis.patterns import in_range
from ipgen.analysis.polynomial import Poly
from ipgen.analysis.uses import inputs_of, results_of
from ipgen.ir.nodes import Block, Kind, Loop, Op, loops_in, operations, walk
from ipgen.ir.ops import FLOATS, PURE

_REORDERABLE = {*PURE, Kind.LOAD, Kind.STORE, Kind.GET, Kind.SET}
_MAX_FORMULA = 48  # operations that are worth computing again


@dataclass(eq=False)
class Run:
    """Code that the iterations go through in turn, and the loop after it, which they go through in step."""

    nodes: Block = field(default_factory=list)
    then: Loop | None = None


def runs_of(block: Block, in_turn: Collection[Loop] = ()) -> list[Run]:
    runs = [Run()]
    for node in block:
        if isinstance(node, Loop) and node not in in_turn:
            runs[-1].then = node
            runs.append(Run())
        else:
            runs[-1].nodes.append(node)
    return runs


class Lockstep:
    """`in_turn` says of each inner loop that cannot be in step why not, and `obstacle` why none can.

    Of the loop's own variables, the `ordered` are no induction variables. One run, their `home`, updates them.
    """

    def __init__(self, affine: Affine, loop: Loop, may_alias: bool) -> None:
        self.affine, self.loop = affine, loop
        self.ordered = [carry for carry in loop.carries if self.induction(carry.current) is None]
        self.in_turn: dict[Loop, str] = {}
        self.varying: set[object] = set()
        self.obstacle = None if loop.counted else "that loop may end early"
        if moves := next((op for op in operations(loop.body) if op.kind not in _REORDERABLE), None):
            self.obstacle = f"the operation on line {moves.span.line} must keep its order"
        if not self.obstacle:
            self._separate(may_alias)
        self.runs = runs_of(loop.body, self.in_turn)
        self.home = next((run for run in self.runs if self._uses_ordered(run)), self.runs[-1])
        self.inner = list(loops_in([run.then for run in self.runs if run.then]))
        if not self.inner:
            self.obstacle = self.obstacle or next(iter(self.in_turn.values()), None)

    def _separate(self, may_alias: bool) -> None:
        """A dependence that runs back up the body, or stays in one inner loop, keeps all that it spans in turn."""
        affine, body = self.affine, self.loop.body
        position = {part: at for at, node in enumerate(body) for part in (*walk([node]), *results_of([node]))}
        sites = sites_in(affine, body)
        pairs = [(a, b) for a in sites if a.writes for b in sites if may_overlap(a.place, b.place, may_alias)]
        if len(pairs) > MAX_PAIRS:
            self.obstacle = "it has too many accesses to compare"
            return
        shared: list[Site] = []
        for first, second in (each for pair in pairs for each in (pair, pair[::-1])):
            if distance(affine, first, second, self.loop) is not None:
                shared += first, second
                why = f"one iteration may use an element of `{first.place.name}` that another writes"
                self._keep(body[position[second.op] : position[first.op] + 1], why)
        variables = {carry.current for carry in self.ordered}
        users = (at for at, node in enumerate(body) for part in walk([node]) if variables & {*inputs_of(part)})
        first_use = next(users, len(body))
        for carry in self.ordered:
            why = f"`{carry.current.name or 'a variable'}` passes from each iteration to the next"
            self._keep(body[first_use : position.get(carry.next, -1) + 1], why)

        flow = data_flow(body)
        # Its guard may be all that keeps a read from the writes of other iterations.
        fed = {b for a, b in pairs if not b.writes and b.op.guard.constant != 1 and feeds(affine, a, b, self.loop)}
        safe = [site.op for site in sites if site.op.kind is Kind.LOAD and site not in fed and in_range(affine, site)]
        flow.update((read, list(read.operands[1:])) for read in safe)  # one read serves all, whichever want it
        seeds = [self.loop.index, *(carry.current for carry in self.loop.carries), *(site.op for site in shared)]
        while True:
            kept = [part for loop in self.in_turn for part in (*walk([loop]), *results_of([loop]))]
            self.varying = spread([*seeds, *kept], flow)
            free = (node for node in body if isinstance(node, Loop) and node not in self.in_turn)
            parts = ((loop, part) for loop in free for part in walk([loop]) if isinstance(part, Loop))
            if not (uneven := next((pair for pair in parts if pair[1] in self.varying), None)):
                return
            self._keep([uneven[0]], f"the loop on line {uneven[1].span.line} is not equally long in all of them")

    def _keep(self, block: Block, why: str) -> None:
        for node in block:
            if isinstance(node, Loop):
                self.in_turn.setdefault(node, why)

    def _uses_ordered(self, run: Run) -> bool:
        inputs = (value for node in walk([*run.nodes, *filter(None, [run.then])]) for value in inputs_of(node))
        return not {carry.current for carry in self.ordered}.isdisjoint(inputs)

    def induction(self, value: Op) -> Poly | None:
        """A carried variable as a function of its loop's index."""
        poly = self.affine.poly(value)
        return None if value in poly.atoms else poly

    def has_formula(self, value: Op, inner: Loop | None = None) -> bool:
        """Whether it is cheap to compute from the indices and uniform values, of which none is made in `inner`."""
        pending, steps = [value], 0
        while pending and steps < _MAX_FORMULA:
            op = pending.pop()
            if op.kind is Kind.INDEX or not (op in self.varying or (inner and self.affine.varies(op, inner))):
                continue
            steps += 1
            if op.kind is Kind.CARRIED and (poly := self.induction(op)):
                pending += poly.atoms
            elif _is_cheap(op):
                pending += op.operands
            else:
                return False
        return not pending


def _is_cheap(op: Op) -> bool:
    if op.kind in (Kind.FLOORDIV, Kind.MOD):
        return op.operands[1].constant is not None
    return op.kind in PURE and op.kind not in FLOATS and op.kind is not Kind.LOOKUP
