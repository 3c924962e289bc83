"""Loop flattening: merges a loop and its inner loops into one, so that the pipeline does not drain between rows.

    for y in range(h): f(y); for x in range(w): g(y, x)
    ->    do: (if x == 0: f(y)); g(y, x); y, x = (y + 1, 0) if x == w - 1 else (y, x + 1); while y < h

The flat loop is in one inner loop at a time: its phase. The code before an inner loop runs with that loop's first
iteration, and the code after the last one with its last. An inner loop that is skipped takes one idle iteration.
One that comes straight after an empty loop has its variables loaded there, which keeps a multiplexer off their cycles.
"""

from itertools import pairwise

from ipgen.analysis.counters import is_rewiring
from ipgen.analysis.uses import count_uses
from ipgen.ir.nodes import Block, Carry, Kind, Loop, Op
from ipgen.ir.ops import PURE
from ipgen.ir.rewriter import LoopRewriter
from ipgen.ir.types import BIT, NOTHING, Range
from ipgen.passes.scalar.cleanup import replace_loop


def flatten(loop: Loop) -> Block:
    """`loop` and its inner loops are all of the do ... while form, and those have no loops inside."""
    return replace_loop(_Flattener(loop))


class _Flattener(LoopRewriter):
    def __init__(self, loop: Loop) -> None:
        super().__init__(loop)
        self.inner = [node for node in loop.body if isinstance(node, Loop)]
        self.uses = count_uses([loop])
        self.flat = self.blank_loop(loop, None, self[loop.guard])
        self.flat.merged = tuple(span for inner in self.inner for span in (inner.span, *inner.merged))
        self.flat.unroll = max(inner.unroll for inner in self.inner)
        self.flat.ii = max((inner.ii for inner in self.inner if inner.ii), default=None)
        self.outer = {carry: self._register(self[carry.init], carry.current) for carry in loop.carries}
        self.primed = {b for a, b in pairwise(loop.body) if isinstance(a, Loop) and not a.body and not a.carries}
        # A variable that only passes through the last inner loop needs one register, not two.
        self.coalesced: dict[Carry, Carry] = {}
        for inner in self.inner[-1].carries:
            for outer in loop.carries:
                if self._passes_through(outer, inner):
                    self.coalesced[inner] = self.outer[outer]

    def _passes_through(self, outer: Carry, inner: Carry) -> bool:
        linked = inner.init is outer.current and outer.next is inner.final
        return linked and self.uses[outer.current] == 1 and inner.current.type == outer.current.type

    def _register(self, init: Op | int, like: Op) -> Carry:
        return self.b.carry(self.flat, init, like.type, like.name)

    def loop(self, loop: Loop) -> None:
        b = self.b
        first = b.carry(self.flat, 1, BIT, "first")  # whether this iteration starts a phase
        phase = b.carry(self.flat, 0, Range(0, len(self.inner) - 1), "phase")
        self.values.update((old.current, new.current) for old, new in self.outer.items())
        with b.body(self.flat):
            endings = self._phases(loop, phase.current, first.current)
            b.span = loop.span
            phase_ends = b.value(0)
            for ending in endings:
                phase_ends = b.or_(phase_ends, ending)
            outer_ends = endings[-1]
            b.set_next(first, phase_ends)
            b.set_next(phase, b.select(outer_ends, 0, b.add(phase.current, phase_ends)))
            for old, new in self.outer.items():
                if new not in self.coalesced.values():
                    b.set_next(new, b.select(outer_ends, self[old.next], new.current))
            self.flat.again = b.or_(b.not_(outer_ends), self[loop.again])
        self.values.update((old.final, new.final) for old, new in self.outer.items())

    def _phases(self, loop: Loop, phase: Op, first: Op) -> list[Op]:
        """Emit the outer loop's body, and give for each phase the condition under which it ends."""
        b = self.b
        endings: list[Op] = []
        for node in loop.body:
            b.span = loop.span
            if len(endings) == len(self.inner):
                self.when = endings[-1]
                self.block([node])
                continue
            in_phase = b.eq(phase, len(endings))
            if isinstance(node, Loop):
                endings.append(self._inner_iteration(node, in_phase, first, b.eq(phase, len(endings) - 1)))
                continue
            assert isinstance(node, Op)
            self.when = b.and_(in_phase, first)
            self.block([node])
            if node.kind not in PURE and node.type != NOTHING:
                self._hold(node)
        return endings

    def _hold(self, op: Op) -> None:
        """An effect happens once in an outer iteration, but its result is needed throughout."""
        held = self._register(op.type.lo, op)
        held.next = self.b.select(self.when, self[op], held.current)
        self.values[op] = held.next

    def _inner_iteration(self, loop: Loop, in_phase: Op, first: Op, is_next: Op) -> Op:
        """Emit one iteration of an inner loop, and give the condition under which it ends its phase."""
        b = self.b
        b.span = loop.span
        active = b.and_(in_phase, self[loop.guard])
        entering = b.and_(in_phase, first)
        registers = {old: self._enter(loop, old, entering) for old in loop.carries}
        self.when = active
        self.block(loop.body)

        b.span = loop.span
        continues = b.and_(active, self[loop.again])
        for old, new in registers.items():
            if self._resets_on_exit(loop, old):
                final = b.select(active, self[old.next], self[old.init])
                b.set_next(new, b.select(continues, self[old.next], self[old.init]))
            elif loop in self.primed and old not in self.coalesced:
                final = b.select(active, self[old.next], b.select(is_next, self[old.init], new.current))
                b.set_next(new, final)
            else:
                final = b.select(active, self[old.next], self[old.current])
                # Unless its result is used, it may change while its loop is idle: the next entry loads it again.
                b.set_next(new, final if self.uses[old.final] else self[old.next])
            # Only the code after the last phase runs in the iteration that ends it.
            self.values[old.final] = final if loop is self.inner[-1] else new.current
        return b.and_(in_phase, b.not_(b.and_(self[loop.guard], self[loop.again])))

    def _enter(self, loop: Loop, old: Carry, entering: Op) -> Carry:
        """Give an inner loop's variable its register, and its value at the start of the iteration."""
        if old in self.coalesced:
            new = self.coalesced[old]
            self.values[old.current] = new.current
        elif self._resets_on_exit(loop, old):
            new = self._register(self[old.init], old.current)
            self.values[old.current] = new.current
        elif loop in self.primed:
            new = self._register(old.current.type.lo, old.current)
            self.values[old.current] = new.current
        else:
            new = self._register(old.current.type.lo, old.current)
            self.values[old.current] = self.b.select(entering, self._on_entry(self[old.init], entering), new.current)
        return new

    def _on_entry(self, value: Op, entering: Op) -> Op:
        """A result that is held for the rest of the phase is still fresh in its first iteration."""
        if value.kind is Kind.SELECT and value.operands[0] is entering:
            return value.operands[1]
        if is_rewiring(value) and (fresh := self._on_entry(value.operands[0], entering)) is not value.operands[0]:
            return self.b.op(value.kind, fresh, *value.operands[1:], attr=value.attr)
        return value

    def _resets_on_exit(self, loop: Loop, carry: Carry) -> bool:
        """Going back to a constant as the loop ends costs nothing: it is the flip-flops' own reset."""
        read_later = loop is not self.inner[-1] and self.uses[carry.final] > 0
        return carry.init.kind is Kind.CONST and not read_later
