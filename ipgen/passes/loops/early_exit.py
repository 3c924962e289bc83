"""Control speculation: a loop runs on past an exit that depends on data, and discards the extra iterations.

    do: x = next; put(x) while x    ->    do: x = next; (if live: put(x)); live &= x while live, as of k iterations ago

The exit test then has k iterations to take. Exits that depend only on counters stay exact.
"""

from ipgen.analysis.counters import Counters
from ipgen.analysis.guards import arm_taken, emit_guard, literals
from ipgen.ir.nodes import Block, Kind, Loop, Op
from ipgen.ir.rewriter import LoopRewriter
from ipgen.ir.types import BIT, Range
from ipgen.ir.units import Reader
from ipgen.passes.scalar.cleanup import replace_loop


def speculate_exit(loop: Loop, lag: int) -> Block | None:
    """The loop learns of its exit `lag` iterations late, which is at least 1. None if only counters end it."""
    speculator = _Speculator(loop, lag)
    return replace_loop(speculator) if speculator.late else None


class _Speculator(LoopRewriter):
    def __init__(self, loop: Loop, lag: int) -> None:
        super().__init__(loop)
        self.lag = lag
        counters = Counters(loop)
        self.exit_slice = counters.exit_slice
        tests = literals(loop.again)
        self.exact = frozenset(test for test in tests if test[0] in counters.control or counters.is_invariant(test[0]))
        self.late = tests - self.exact
        self.live = self.b.value(1)

    def loop(self, loop: Loop) -> None:
        b = self.b
        new = self.blank_loop(loop, None, self[loop.guard])
        live = b.carry(new, 1, BIT, "live")
        was_live = b.carry(new, 1, BIT, "was_live")
        was_live.distance = self.lag
        started = b.carry(new, 0, Range.of_bits(self.lag), "started")  # a 1 for each iteration so far
        # The variables themselves run on, so their results are kept in copies. DCE drops those that nothing uses.
        results = {old: b.carry(new, self[old.init], old.current.type, old.current.name) for old in loop.carries}
        self.live = live.current
        with self.copy_loop(loop, new):
            self.block(loop.body)
            b.span = loop.span
            for old, result in results.items():
                b.set_next(result, b.select(live.current, self[old.next], result.current))
            b.set_next(live, b.and_(live.current, emit_guard(b, self.late, self.__getitem__)))
            b.set_next(was_live, live.next)
            b.set_next(started, b.wrap(b.or_(b.shl(started.current, 1), 1), self.lag))
            has_news = b.shr(started.current, self.lag - 1)
            again = b.and_(emit_guard(b, self.exact, self.__getitem__), b.or_(b.not_(has_news), was_live.current))
            # Only an iteration that goes on need give the variables their right values.
            nexts = {old.next: self._if_it_goes_on(old.next) for old in loop.carries}
            self.values.update(nexts)
        new.again = again
        self.values.update((old.final, result.final) for old, result in results.items())

    def op(self, op: Op) -> Op:
        self.when = self.b.value(1) if op in self.exit_slice and self._is_harmless(op) else self.live
        value = self.copy(op)
        self.when = self.b.value(1)
        return value

    def _if_it_goes_on(self, value: Op) -> Op:
        if value.kind is Kind.SELECT and (arm := arm_taken(value, self.original.again)):
            return self._if_it_goes_on(arm)
        if value.kind in (Kind.WRAP, Kind.ASSUME) and value in self.values:
            return self.b.op(value.kind, self._if_it_goes_on(value.operands[0]), attr=value.attr)
        return self[value]

    def _is_harmless(self, op: Op) -> bool:
        """Whether a discarded iteration may make this read.

        A run that is abandoned after the loop has an item for each trip. In a flattened nest, trips are not iterations.
        """
        if op.kind is not Kind.NEXT:
            return op.kind is Kind.GET
        reader = op.attr_as(Reader)
        return reader.abandoned and not reader.resumed and not self.original.merged
