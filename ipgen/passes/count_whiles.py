"""Turns `while i < n: ...; i += step` into a counted loop, so that it can burst like a `for`."""

from collections.abc import Container

from ipgen.analysis.affine import Affine
from ipgen.analysis.guards import comparison, implies, literals
from ipgen.analysis.polynomial import Poly
from ipgen.analysis.uses import count_uses
from ipgen.ir.nodes import GUARDED, Function, Kind, Loop, Op, walk
from ipgen.ir.rewriter import Rewriter


def count_whiles(function: Function) -> Function:
    whiles = any(isinstance(node, Loop) and node.trips is None for node in walk(function.body))
    return _Counter(function).function(function) if whiles else function


class _Counter(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function.span)
        self.affine = Affine(function.body, exact=True)
        self.used = {function.result, *count_uses(function.body)}
        self.settled: dict[Op, bool] = {}

    def op(self, op: Op) -> Op:
        return self.b.value(self.settled[op]) if op in self.settled else self.copy(op)

    def loop(self, loop: Loop) -> None:
        tests = literals(loop.again) if loop.trips is None else ()
        for test, holds in sorted(tests, key=lambda literal: literal[0].serial):
            if (room := self._room(loop, test, holds)) and _idle_unless(loop, test, holds, self.used):
                self.settled[test] = holds
                start, step = room
                trips = self.b.op(Kind.FLOORDIV, (start + step - 1).emit(self.b, self.__getitem__), step)
                with self.copy_loop(loop, self.blank_loop(loop, trips, self[loop.guard])):
                    self.block(loop.body)
                return
        super().loop(loop)

    def _room(self, loop: Loop, test: Op, holds: bool) -> tuple[Poly, int] | None:
        """If the test says that a quantity which falls evenly is still positive: its start, and its fall."""
        compared = comparison(test, holds)
        if compared is None or not self.affine.varies(test, loop):
            return None
        low, high, strict = compared
        parts = self.affine.slope(self.affine.poly(high) - self.affine.poly(low) + int(not strict), loop)
        if parts is None or parts[0].constant is None or parts[0].constant >= 0:
            return None
        return parts[1], -parts[0].constant


def _idle_unless(loop: Loop, test: Op, holds: bool, used: Container[Op]) -> bool:
    """Whether the iteration that fails the test does nothing, so that it can be left out."""
    for node in loop.body:
        guard = node.guard if isinstance(node, Loop) or (isinstance(node, Op) and node.kind in GUARDED) else None
        if guard and (test, holds) not in literals(guard):
            return False
    for carry in (carry for carry in loop.carries if carry.final in used):
        value = carry.next
        while value.kind in (Kind.ASSUME, Kind.SELECT):
            if value.kind is Kind.ASSUME:
                value = value.operands[0]
            elif (test, holds) in literals(value.operands[0]):
                value = value.operands[2]
            elif not holds and implies(test, value.operands[0]):
                value = value.operands[1]
            else:
                break
        if value is not carry.current:
            return False
    return True
