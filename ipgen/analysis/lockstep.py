"""Whether several iterations of an outer loop can go through its inner loops in step, and what they then share.

That is so if they are independent, and the inner loops have the same bounds in all of them. A value is *varying* if it
may differ between those iterations, and otherwise *uniform*.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ipgen.analysis.affine import Affine
from ipgen.analysis.independence import conflict_across, data_flow, sites_in, spread
from ipgen.analysis.polynomial import Poly
from ipgen.analysis.uses import inputs_of
from ipgen.ir.nodes import Block, Kind, Loop, Op, operations, walk
from ipgen.ir.ops import FLOATS, PURE

_REORDERABLE = {*PURE, Kind.LOAD, Kind.STORE, Kind.GET, Kind.SET}
_MAX_FORMULA = 48  # operations that are worth computing again


@dataclass(eq=False)
class Run:
    """Straight-line code, and the loop that follows it."""

    ops: list[Op] = field(default_factory=list)
    then: Loop | None = None


def runs_of(block: Block) -> list[Run]:
    runs = [Run()]
    for node in block:
        if isinstance(node, Loop):
            runs[-1].then = node
            runs.append(Run())
        elif isinstance(node, Op):
            runs[-1].ops.append(node)
    return runs


class Lockstep:
    """Of the loop's own variables, the `ordered` are no induction variables. One run, their `home`, updates them."""

    def __init__(self, affine: Affine, loop: Loop) -> None:
        self.affine, self.loop = affine, loop
        self.inner = [node for node in walk(loop.body) if isinstance(node, Loop)]
        self.varying = spread([loop.index, *(carry.current for carry in loop.carries)], data_flow(loop.body))
        self.ordered = [carry for carry in loop.carries if self.induction(carry.current) is None]
        self.runs = runs_of(loop.body)
        variables = {carry.current for carry in self.ordered}
        self.home = next((run for run in self.runs if not variables.isdisjoint(_inputs(run))), self.runs[-1])

    def obstacle(self, may_alias: bool) -> str | None:
        """Why not, in the source's terms."""
        if not self.loop.counted:
            return "that loop may end early"
        if uneven := next((loop for loop in self.inner if loop in self.varying), None):
            return f"the loop on line {uneven.span.line} does not run equally long in all its iterations"
        if ordered := next((op for op in operations(self.loop.body) if op.kind not in _REORDERABLE), None):
            return f"the operation on line {ordered.span.line} must keep its order"
        later = {value for run in self.runs[self.runs.index(self.home) :] for value in _results(run, self.home)}
        if late := next((carry for carry in self.ordered if carry.next in later), None):
            return f"`{late.current.name or 'a variable'}` passes from each iteration to the next"
        sites = sites_in(self.affine, self.loop.body)
        if conflict_across(self.affine, self.loop, sites, sites, may_alias):
            return "one iteration may use an element that another writes"
        return None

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


def _inputs(run: Run) -> Iterator[Op]:
    for node in walk([*run.ops, *filter(None, [run.then])]):
        yield from inputs_of(node)


def _results(run: Run, home: Run) -> Iterator[Op]:
    """The values that it makes later than the code of `home`."""
    yield from () if run is home else run.ops
    yield from (carry.final for carry in run.then.carries) if run.then else ()
