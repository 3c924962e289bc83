"""Copies IR through a Builder. A pass is a subclass that overrides `op` or `loop`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ipgen.errors import Span
from ipgen.ir.builder import Builder, Operand
from ipgen.ir.nodes import Block, Carry, Function, Kind, Loop, Op, Parallel
from ipgen.ir.ops import GUARDED, LEAVES, PURE


class Rewriter:
    """`values` maps old values to new ones. A value that is not in it, such as an INPUT, stands for itself.

    `when` is a predicate on all that is copied, which does nothing while that is 0. If it is set inside `copy_loop`, it
    predicates the whole iteration: the carried variables keep their values, and the loop does not exit.
    """

    drops_idle_carries = True  # whether a carried variable that never changes is replaced by its initial value

    def __init__(self, span: Span) -> None:
        self.b = Builder(span)
        self.values: dict[Op, Op] = {}
        self.when = self.b.value(1)

    def __getitem__(self, old: Op) -> Op:
        if old.kind is Kind.CONST:
            return self.b.value(old.type.lo)
        return self.values.get(old, old)

    def function(self, function: Function) -> Function:
        self.block(function.body)
        return self.finished(function)

    def finished(self, function: Function) -> Function:
        """`function`, with what has been emitted as its body."""
        carries = [replace(old, next=self.b.assume(self[old.next], old.current.type)) for old in function.carries]
        return replace(function, body=self.b.block, result=function.result and self[function.result], carries=carries)

    def block(self, block: Block) -> None:
        for node in block:
            self.b.span = node.span
            if isinstance(node, Loop):
                self.loop(node)
            elif isinstance(node, Parallel):
                self.parallel(node)
            else:
                new = self.op(node)
                self.values[node] = new
                if node.name and not new.name and new.kind not in LEAVES:
                    new.name = node.name

    def op(self, op: Op) -> Op:
        """Emit what replaces `op`, and give its value."""
        return self.copy(op)

    def loop(self, loop: Loop) -> None:
        with self.copy_loop(loop):
            self.block(loop.body)

    def parallel(self, parallel: Parallel) -> None:
        with self.b.scope() as ahead:
            self.block(parallel.ahead)
        with self.b.scope() as body:
            self.block(parallel.body)
        self.b.block.append(replace(parallel, ahead=ahead, body=body))

    def copy(self, op: Op) -> Op:
        """Emit `op` as it is, on the new values of its operands."""
        operands = [self[operand] for operand in op.operands]
        if op.kind in PURE:
            return self.b.op(op.kind, *operands, attr=op.attr)
        if op.kind in GUARDED:
            guard = self.b.and_(self.when, operands[0])
            return self.b.effect(op.kind, guard, *operands[1:], attr=op.attr, type=op.type)
        made = Op(op.kind, tuple(operands), op.type, op.span, op.attr)
        self.b.block.append(made)
        return made

    def reaches(self, loop: Loop, iteration: Operand) -> Op:
        """Whether `loop` gets to that iteration, unless it ends early."""
        in_range = 1 if loop.trips is None else self.b.lt(iteration, self[loop.trips])
        return self.b.and_(self[loop.guard], in_range)

    def blank_loop(self, loop: Loop, trips: Operand | None, guard: Operand) -> Loop:
        """An empty loop with the position and the hints of `loop`.

        A rewrite of scheduled loops keeps each access in its iteration, so its distances still hold.
        """
        new = self.b.new_loop(trips, guard, loop.index.name)
        new.distances, new.interlocks, new.brief = loop.distances, loop.interlocks, loop.brief
        return replace(new, span=loop.span, unroll=loop.unroll, ii=loop.ii, merged=loop.merged)

    def blank_copy(self, loop: Loop) -> Loop:
        """A blank loop that also has the trips and the guard of `loop`."""
        return self.blank_loop(loop, loop.trips and self[loop.trips], self[loop.guard])

    @contextmanager
    def copy_loop(self, loop: Loop, new: Loop | None = None) -> Iterator[Loop]:
        """Copy all but the body, which the caller emits. `new` is a blank loop to use, perhaps with more carries."""
        new = new or self.blank_copy(loop)
        b = self.b
        copies = self._copy_carries(loop, new)
        self.values[loop.index] = new.index
        # The predicate moves to the loop's guard, so the body starts without one.
        outer = self.when
        new.guard = b.and_(outer, new.guard)
        self.when = b.value(1)
        with b.body(new):
            yield new
            for old, carry in copies.items():
                b.set_next(carry, b.select(self.when, self[old.next], carry.current))
            new.again = b.and_(new.again, b.or_(b.not_(self.when), self[loop.again]))
        self.when = outer

    def _copy_carries(self, loop: Loop, new: Loop) -> dict[Carry, Carry]:
        copies = {}
        for old in loop.carries:
            init = self[old.init]
            if old.next is old.current and self.drops_idle_carries:
                self.values[old.current] = init
                self.values[old.final] = init
                continue
            carry = self.b.carry(new, init, old.current.type, old.current.name)
            carry.distance = old.distance
            self.values[old.current] = carry.current
            self.values[old.final] = carry.final
            copies[old] = carry
        return copies


class LoopRewriter(Rewriter):
    """Rewrites one loop into a block that can take its place: the values that it leaves behind keep their identity."""

    drops_idle_carries = False

    def __init__(self, loop: Loop) -> None:
        super().__init__(loop.span)
        self.original = loop

    def replacement(self) -> Block:
        self.loop(self.original)
        loops = [node for node in self.b.block if isinstance(node, Loop)]
        carry_of = {carry.final: carry for loop in loops for carry in loop.carries}
        for old in self.original.carries:
            carry_of[self[old.final]].final = old.final
        return self.b.block
