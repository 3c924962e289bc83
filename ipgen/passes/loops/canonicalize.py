"""Trip-count analysis: a `while` loop that tests an induction variable becomes counted, and can then burst.

while i < n: f(i); i += 2    ->    for k in range((n - i + 1) // 2): f(i + 2 * k)
"""

from ipgen.analysis.affine import Affine
from ipgen.analysis.guards import comparison, in_order, literals
from ipgen.analysis.polynomial import Poly
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op, loops_in
from ipgen.ir.ops import GUARDED
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import BIT
from ipgen.passes.base import Context, compiler_pass


@compiler_pass(Level.LOOPS)
def count_whiles(function: Function, _: Context) -> Function:
    whiles = any(loop.trips is None for loop in loops_in(function.body))
    return _Counter(function).function(function) if whiles else function


class _Counter(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function.span)
        self.affine = Affine(function.body)
        self.decided: dict[Op, bool] = {}

    def op(self, op: Op) -> Op:
        return self.b.value(self.decided[op]) if op in self.decided else self.copy(op)

    def loop(self, loop: Loop) -> None:
        tests = literals(loop.again) if loop.trips is None and not self._resumes(loop) else ()
        for test, holds in in_order(tests):
            countdown = self._countdown(loop, test, holds)
            if countdown and _no_effect_unless(loop, test, holds):
                return self._count(loop, test, holds, *countdown)
        super().loop(loop)

    def _resumes(self, loop: Loop) -> bool:
        """Whether each run of a search goes on from where the last one stopped. Its count would be on their cycle."""
        around = self.affine.nests[loop]
        if not around or len(literals(loop.again)) < 2:
            return False
        handed_on = {(outer.current, outer.next) for outer in around[-1].carries}
        counters = (carry for carry in loop.carries if self.affine.slope(self.affine.poly(carry.current), loop))
        return any((carry.init, carry.final) in handed_on for carry in counters)

    def _count(self, loop: Loop, test: Op, holds: bool, start: Poly, step: int) -> None:
        b = self.b
        trips = b.op(Kind.FLOORDIV, (start + step - 1).emit(b, self.__getitem__), step)
        new = self.blank_loop(loop, trips, self[loop.guard])
        ran_out = b.carry(new, new.guard, BIT)  # no other exit was taken
        self.decided[test] = holds
        with self.copy_loop(loop, new):
            self.block(loop.body)
            b.set_next(ran_out, self[loop.again])
        self.decided[test] = not holds
        self._last_iteration(loop, b.op(Kind.MAX, trips, 0), ran_out.final)

    def _last_iteration(self, loop: Loop, index: Op, happens: Op) -> None:
        """The one that fails the test. It has no effects, but may still change variables."""
        self.values[loop.index] = index
        self.values.update((carry.current, self[carry.final]) for carry in loop.carries)
        for node in loop.body:
            if isinstance(node, Loop):
                self.values.update((carry.final, self[carry.init]) for carry in node.carries)
            elif isinstance(node, Op) and node.kind in GUARDED:
                self.values[node] = self.b.value(node.type.lo)
            else:
                self.block([node])
        for carry in loop.carries:
            self.values[carry.final] = self.b.select(happens, self[carry.next], self[carry.final])

    def _countdown(self, loop: Loop, test: Op, holds: bool) -> tuple[Poly, int] | None:
        """If the test says that a quantity which falls evenly is still positive: its start, and its fall."""
        if not self.affine.varies(test, loop):
            return None
        if compared := comparison(test, holds):
            low, high, strict = compared
            return self.affine.falling(self.affine.poly(high) - self.affine.poly(low) + int(not strict), loop)
        if test.kind is Kind.EQ and not holds:
            # `i != n` says the same as `i < n` if `i` can neither start beyond `n` nor step over it.
            gap = self.affine.poly(test.operands[0]) - self.affine.poly(test.operands[1])
            countdown = self.affine.falling(gap, loop) or self.affine.falling(-gap, loop)
            reaches_zero = countdown and countdown[1] == 1 and countdown[0].bounds().lo >= 0
            return countdown if reaches_zero else None
        return None


def _no_effect_unless(loop: Loop, test: Op, holds: bool) -> bool:
    effects = (node for node in loop.body if isinstance(node, Loop) or (isinstance(node, Op) and node.kind in GUARDED))
    return all((test, holds) in literals(node.guard) for node in effects)
