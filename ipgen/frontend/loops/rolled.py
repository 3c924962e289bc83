"""A loop that stays rolled. Its body is traced until the types and ranges of its variables reach a fixed point.

The variables have two sets of phis: at the header for those that the next iteration reads, and at the exit for those
that later code reads. Each phi becomes a carry, and a variable that has both shares one. Every `break` and `return`
merges into the loop's single exit, with a flag on which the code after the loop branches again.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ipgen.errors import CompileError
from ipgen.frontend.arrays.sequences import Iteration
from ipgen.frontend.branches.if_conversion import VALUE, branch
from ipgen.frontend.loops.carries import Layout, Phis, values_in
from ipgen.frontend.loops.iterations import LoopMemo, StaysRolled, Step, iterate_once
from ipgen.frontend.loops.kept_arrays import check_sizes_settle, keep_if_carried
from ipgen.frontend.loops.kept_objects import KeptObjects
from ipgen.frontend.ranges.growth import Growth
from ipgen.frontend.ranges.path_conditions import unassumed
from ipgen.frontend.ranges.slots import Slot
from ipgen.frontend.ranges.widening import RangeSolver
from ipgen.frontend.source.liveness import LoopVariables
from ipgen.frontend.tracing.trace import Complaint, Exit, State, Trace, Value
from ipgen.frontend.tracing.values import View, lift
from ipgen.frontend.types.numbers import is_fixed
from ipgen.ir.nodes import Carry, Kind, Loop, Op, operations
from ipgen.ir.ops import LEAVES

_MAX_TRIALS = 200
_DEEP = 4  # loops round a loop, from which its trials count against the kernel's limit
_BROKE = "%broke"
_RETURNED = "%returned"


@dataclass
class _Point:
    """The variables at the loop's header, or at its exit."""

    layout: Layout
    phis: Phis
    inits: dict[Slot, Op] = field(default_factory=dict)  # each phi's value from before the loop
    nexts: dict[Slot, Op] = field(default_factory=dict)  # and from the body


class _Edge(NamedTuple):
    """One way from the body to the exit."""

    taken: Op
    variables: dict[str, Value]
    from_latch: bool  # whether it is the end of the body, where a `for` loop may run out


class _Traced(NamedTuple):
    loop: Loop
    header: _Point
    exit: _Point
    exit_kinds: list[type[ast.stmt]]


class RolledLoop:
    """`iteration` is None for a `while`."""

    def __init__(self, t: Trace, names: LoopVariables, iteration: Iteration | None, step: Step, memo: LoopMemo) -> None:
        if t.straight and not (iteration and iteration.pipelined):
            raise t.error("only loops of constant length can be used here", "loop over `range` of a constant")
        if t.tentative:
            raise StaysRolled
        self.t = t
        self.iteration = iteration
        self.step = step
        self.memo = memo
        # `a += b` changes an array in place, so the variable stays as it is.
        self.names = names.without(name for name in names.only_updated if isinstance(t.state.variables.get(name), View))
        self.objects = KeptObjects(t, memo, self.names.carried, iteration.trips.constant if iteration else None)
        self.before = t.state
        self.initial = values_in(t, t.state, self.names.carried | self.names.escaping)
        self.live_in = {name: value for name, value in self.initial.items() if name in self.names.carried}
        self.invariant = {name: value for name, value in t.state.variables.items() if name not in self.names.assigned}
        self.carried = self.names.carried
        self.escaping = self.names.escaping  # and the cells that leave with them
        self.results: list[Op] = []  # the values after the loop, in their own ranges

    def trace(self) -> None:
        loop, header, exit, exit_kinds = self._fixed_point()
        exit.inits = exit.layout.split(self.t, self._after_no_iterations(), exit.phis.wholes)
        header.inits = header.layout.split(self.t, self.live_in, header.phis.wholes)
        self._make_carries(loop, header, exit)
        self._place(loop)
        self._resume(exit, exit_kinds)

    # Tracing the body.

    def _fixed_point(self) -> _Traced:
        t = self.t
        layout = self.memo.header
        self._cover()
        self._foresee_sums(layout.split(t, self.live_in))
        guard = t.guard
        most_trips = max(self.iteration.trips.type.hi, 1) if self.iteration else None
        solver = RangeSolver(layout.ranges, most_trips)
        for _ in range(_MAX_TRIALS):
            inits = layout.split(t, self.live_in)
            rewind = t.checkpoint()
            rolled = t.rolled
            if traced := self._trial(solver, guard, inits):
                self.memo.sums = {slot: (growth, inits.get(slot)) for slot, growth in solver.sums().items()}
                t.summaries.update({traced.header.phis.ops[slot]: growth for slot, growth in solver.growth.items()})
                return traced
            if t.loop_depth >= _DEEP:
                t.trials += t.rolled - rolled
            rewind()
            if not self.memo.cells <= self.carried:
                self._cover()
        check_sizes_settle(t, self.memo.kept, _MAX_TRIALS // 2)
        raise t.error("the types of this loop's variables do not settle", "cast each to one NumPy type")

    def _cover(self) -> None:
        """Make room at the header for what enters the loop. Which cells it changes shows only as it is traced."""
        self.carried = self.names.carried | self.memo.cells
        self.live_in |= values_in(self.t, self.before, self.memo.cells)
        self.memo.header.cover(self.t, self.live_in)

    def _foresee_sums(self, inits: Mapping[Slot, Op]) -> None:
        """Guess that each sum grows as it did last time. A right guess saves a trace at every level of a nest."""
        for slot, (growth, old_init) in self.memo.sums.items():
            if slot in inits and (bound := growth.restarted(old_init, inits[slot]).bound()):
                self.memo.header.ranges[slot] = bound

    def _trial(self, solver: RangeSolver, guard: Op, inits: Mapping[Slot, Op]) -> _Traced | None:
        """Trace the body once. None means that it changed the header's types or ranges."""
        t = self.t
        layout = self.memo.header
        complaints = len(t.complaints)
        loop = t.new_loop(self.iteration.trips if self.iteration else None, guard)
        with t.scope() as loop.body, t.setting(entered=t.value(1), exits=[], nest=(*t.nest, loop)):
            header = _Point(layout, layout.make_phis(t, Kind.CARRIED))
            self._trace_body(loop, header)
            if not self.memo.cells <= self.carried:
                return None
            following = values_in(t, t.state, self.carried)
            new_types = layout.add(t, following)
            nexts = layout.split(t, following)
            widened = solver.widen(header.phis.ops, inits, nexts, t.summaries)
            if not new_types:
                new_types = layout.pair_tags(inits, nexts)
            elif any(len(samples) > 1 for samples in layout.options.values()):
                layout.pair_tags(layout.split(t, self.live_in), nexts)
            # A refusal may come only from ranges that are too wide, so then any narrowing is worth a trace.
            if new_types or widened or solver.narrow(insist=len(t.complaints) > complaints):
                return None
            self._complain_of_growth(solver)
            exit = self._close(loop, header, t.state, t.exits)
            return _Traced(loop, header, exit, [each.kind for each in t.exits])

    def _trace_body(self, loop: Loop, header: _Point) -> None:
        t = self.t
        t.state = State(t.value(1), self.invariant | header.layout.variables(t, header.phis), self.before.path)
        allocated, start = len(t.allocated), dict(t.state.variables)
        iterate_once(t, self.step, loop.index)
        t.span = loop.span
        if not t.state.dead:
            leaving = self.names.escaping if self.iteration else frozenset()  # only a `for` can end at the latch
            self.objects.end_iteration(start, leaving)
            escaping = self.names.escaping | self.objects.live_cells(t.state.variables, leaving)
            for base in dict.fromkeys(t.allocated[allocated:]):
                keep_if_carried(t, base, self.names.carried | self.memo.cells, escaping, self.memo.kept)
        if t.exits:
            loop.again = t.state.reached

    def _complain_of_growth(self, solver: RangeSolver) -> None:
        for slot, op in solver.runaway.items():
            what = "Python integer"
            remedy = "bound it with a mask, `%` or a test, or start it as a NumPy type such as `u64(0)`, which wraps"
            if is_fixed(slot.option):
                what, remedy = "fixed-point number", f"cast it in each iteration: `{slot.name} = Q(...)`"
            error = CompileError(f"the {what} `{slot.name}` can grow without bound", _culprit(self.t, op).span, remedy)
            self.t.complaints.append(Complaint(error))

    # Merging the exits.

    def _close(self, loop: Loop, header: _Point, latch: State, exits: Sequence[Exit]) -> _Point:
        """Make the exit's phis, and give those of both points their values from the body."""
        t = self.t
        onward = header.layout.split(t, values_in(t, latch, self.carried), header.phis.wholes)
        edges = self._exit_edges(latch, exits)
        layout = self._exit_layout(edges)
        exit = _Point(layout, layout.make_phis(t, Kind.FINAL))
        exit.nexts = self._merge_edges(exit, edges)
        header.nexts = {
            slot: t.assume(onward[slot], phi.type) for slot, phi in header.phis.ops.items() if slot in onward
        }
        if self.iteration is None:
            # The latch of a `while` is no exit edge, so a shared carry must choose between the two.
            for slot, value in header.nexts.items():
                if slot in exit.nexts and _shares_a_carry(slot, header, exit):
                    exit.nexts[slot] = t.select(loop.again, value, exit.nexts[slot])
        return exit

    def _exit_edges(self, latch: State, exits: Sequence[Exit]) -> list[_Edge]:
        if self.iteration:
            exits = [Exit(ast.Continue, latch), *exits]
        ways = [(each, frozenset({VALUE}) if each.kind is ast.Return else self.names.escaping) for each in exits]
        ways = [(each, names) for each, names in ways if not each.state.dead]
        cells = frozenset().union(*(self.objects.live_cells(each.state.variables, names) for each, names in ways))
        self.escaping = self.names.escaping | cells
        self.initial |= values_in(self.t, self.before, cells)
        edges = []
        for each, names in ways:
            live_out = names | cells
            flags = {_BROKE: each.kind is ast.Break, _RETURNED: each.kind is ast.Return}
            variables = values_in(self.t, each.state, live_out) | flags
            edges.append(_Edge(each.state.reached, variables, from_latch=each.kind is ast.Continue))
        return edges

    def _after_no_iterations(self) -> dict[str, Value]:
        """The variables at the exit if the body never runs. It is empty if that cannot happen."""
        if self.iteration is None or self.iteration.trips.type.lo > 0:
            return {}
        live_out = {name: value for name, value in self.initial.items() if name in self.escaping}
        return live_out | {_BROKE: False, _RETURNED: False}

    def _exit_layout(self, edges: Sequence[_Edge]) -> Layout:
        """The types of the variables after the loop, each with just the range that reaches it."""
        t = self.t
        at_header = self.memo.header.ranges
        edges = [_Edge(t.value(1), self._after_no_iterations(), from_latch=False), *edges]
        layout = Layout()
        for edge in edges:
            layout.add(t, edge.variables)
        layout.ranges = {slot: values for slot, values in layout.ranges.items() if slot.is_tag}
        points = [layout.split(t, edge.variables) for edge in edges]
        layout.pair_tags(*points)
        for edge, point in zip(edges, points, strict=True):
            for slot, op in point.items():
                if edge.from_latch and slot in at_header:
                    op = t.assume(op, at_header[slot])
                layout.ranges[slot] = layout.ranges.get(slot, op.type) | op.type
        return layout

    def _merge_edges(self, exit: _Point, edges: Sequence[_Edge]) -> dict[Slot, Op]:
        """Each phi of the exit, as a chain of selects."""
        t = self.t
        incoming = [(edge.taken, exit.layout.split(t, edge.variables, exit.phis.wholes)) for edge in edges]
        merged = {}
        for slot, phi in exit.phis.ops.items():
            arms = [(taken, t.assume(values[slot], phi.type)) for taken, values in incoming if slot in values]
            if not arms:
                continue
            _, merged[slot] = arms.pop()
            for taken, value in reversed(arms):
                merged[slot] = t.select(taken, value, merged[slot])
        return merged

    # Building the Loop.

    def _make_carries(self, loop: Loop, header: _Point, exit: _Point) -> None:
        for slot, phi in header.phis.ops.items():
            init = header.inits.get(slot)
            following = header.nexts.get(slot)
            if _shares_a_carry(slot, header, exit):
                init = init or exit.inits.get(slot)
                following = exit.nexts.get(slot) or following
                self._carry(loop, slot, init, following, inside=phi, after=exit.phis.ops[slot])
            else:
                self._carry(loop, slot, init, following, inside=phi)
        for slot, phi in exit.phis.ops.items():
            if not _shares_a_carry(slot, header, exit):
                self._carry(loop, slot, exit.inits.get(slot), exit.nexts.get(slot), after=phi)

    def _carry(
        self,
        loop: Loop,
        slot: Slot,
        init: Op | None,
        following: Op | None,
        inside: Op | None = None,
        after: Op | None = None,
    ) -> None:
        """One carry, for the header's phi `inside`, the exit's phi `after`, or both."""
        t = self.t
        ranges = [phi.type for phi in (inside, after) if phi]
        values = ranges[0] | ranges[-1]
        if inside and inside.type == values:
            current = inside
        else:
            current = t.leaf(Kind.CARRIED, values, slot.name)
            if inside:
                # The body was traced with the narrower range that holds while the loop goes on.
                _turn_into_assumption(inside, current)
                loop.body.insert(0, inside)
        nearest_zero = min(max(0, values.lo), values.hi)
        start = t.assume(init, values) if init else t.value(nearest_zero)
        carry = Carry(current, start, following or current, t.leaf(Kind.FINAL, values, slot.name))
        loop.carries.append(carry)
        if after:
            _turn_into_assumption(after, carry.final)
            self.results.append(after)
            if slot.unbounded:
                t.summaries[carry.final] = Growth(sources=frozenset(filter(None, (init, following))))

    def _place(self, loop: Loop) -> None:
        t = self.t
        if self.iteration:
            loop.unroll = self.iteration.unroll or 1
            loop.ii = self.iteration.ii
            t.size += (loop.unroll - 1) * sum(1 for _ in operations(loop.body))
            t.check_size()
        t.block += [loop, *self.results]
        t.rolled += 1

    def _resume(self, exit: _Point, exit_kinds: Sequence[type[ast.stmt]]) -> None:
        """Go on after the loop by each way that it can end."""
        t = self.t
        t.state = replace(self.before, variables=self.invariant | exit.layout.variables(t, exit.phis))
        if _RETURNED not in t.state.variables:
            t.stop()  # no edge reaches the exit
            return
        for flag, kind in ((_RETURNED, ast.Return), (_BROKE, ast.Break)):
            taken = lift(t, t.state.variables.pop(flag)).op
            if kind in exit_kinds and not t.state.dead:
                branch(t, taken, lambda kind=kind: t.leave(kind), lambda: None)
        t.state.variables.pop(VALUE, None)


def _shares_a_carry(slot: Slot, header: _Point, exit: _Point) -> bool:
    if slot not in header.phis.ops or slot not in exit.phis.ops:
        return False
    # The whole of a Union may have another type at each point.
    return slot.option is not None or header.phis.wholes.get(slot.place) is exit.phis.wholes.get(slot.place)


def _turn_into_assumption(phi: Op, value: Op) -> None:
    """Make `phi` stand for `value` in its own range. It changes in place, because it already has users."""
    phi.kind = Kind.ASSUME
    phi.operands = (value,)
    phi.attr = phi.type


def _culprit(t: Trace, op: Op) -> Op:
    """The operation that makes the largest of the values that `op` chooses from."""

    def blame(arm: Op) -> tuple[bool, int, int]:
        computed = unassumed(arm).kind not in LEAVES - {Kind.FINAL}
        return computed, arm.type.hi - arm.type.lo, arm.serial

    while True:
        match op.kind:
            case Kind.SELECT:
                op = max(op.operands[1:], key=blame)
            case Kind.ASSUME:
                op = op.operands[0]
            case Kind.FINAL if op in t.summaries and t.summaries[op].sources:
                op = max(t.summaries[op].sources, key=blame)
            case _:
                return op
