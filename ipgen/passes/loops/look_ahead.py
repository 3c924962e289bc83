"""Look-ahead, or backward retiming: a function of carried variables is computed an iteration early, and carried too.

    do: c += 1 while c != n    ->    last = 1 == n; c = 2; do: stop = last; last = c == n; c += 1 while not stop

A variable that restarts or holds is a SELECT of its cases, and each case is computed before the choice among them. So a
counter's path has one adder or one comparator, and a running maximum of floats keeps its sort key and its test for NaN.
"""

from collections.abc import Collection, Mapping

from ipgen.analysis.counters import Counters, is_rewiring
from ipgen.analysis.guards import arm_if
from ipgen.ir.nodes import Block, Carry, Kind, Loop, Op, operations
from ipgen.ir.ops import FLOATS, PURE
from ipgen.ir.rewriter import LoopRewriter
from ipgen.passes.scalar.cleanup import replace_loop

_LOGIC = PURE - FLOATS - {Kind.MUL, Kind.FLOORDIV, Kind.MOD, Kind.LOOKUP}
_MAX_FUNCTION = 24  # operations
_MAX_CHOICES = 3  # nested SELECTs that an operation is copied through


def look_ahead(loop: Loop, carries: Collection[Carry] = ()) -> Block | None:
    """Carries each operation on counters that the exit test or one of `carries` needs. None if there is none."""
    cones = Counters(loop, carries).arithmetic()
    return replace_loop(_Retimer(loop, cones)) if cones else None


def carry_functions(loop: Loop, carries: Collection[Carry]) -> Block | None:
    """Carries all that follows from one of `carries` alone, if that only holds or takes a new value. Else None."""
    cones: dict[Op, list[Op]] = {}
    body = list(operations(loop.body))
    varying = {*body, *(carry.current for carry in loop.carries)}
    for carry in carries:
        inside = {carry.current}
        for op in body:
            operands = varying.intersection(op.operands)
            if op.kind in _LOGIC and operands and operands <= inside and len(inside) < _MAX_FUNCTION:
                inside.add(op)
        if carry.distance == 1 and _holds_or_loads(carry, inside):
            results = [x for op in body if op not in inside for x in op.operands if x in inside]
            cones |= {result: [carry.current] for result in results if _has_logic(result, inside)}
    return replace_loop(_Retimer(loop, cones)) if cones else None


def _holds_or_loads(carry: Carry, functions: Collection[Op]) -> bool:
    choice = carry.next.unassumed
    arms = (arm.unassumed for arm in choice.operands[1:])
    return choice.kind is Kind.SELECT and [arm for arm in arms if arm in functions] == [carry.current]


def _has_logic(value: Op, inside: Collection[Op]) -> bool:
    while value in inside and is_rewiring(value):
        value = value.operands[0]
    return value in inside and value.kind is not Kind.CARRIED


class _Retimer(LoopRewriter):
    def __init__(self, loop: Loop, cones: Mapping[Op, list[Op]]) -> None:
        super().__init__(loop)
        self.cones = cones
        self.body = set(operations(loop.body))
        self.registers: dict[Op, Carry] = {}

    def loop(self, loop: Loop) -> None:
        b = self.b
        new = self.blank_loop(loop, None, self[loop.guard])
        carries = {carry.current: carry for carry in loop.carries}
        for op, variables in self.cones.items():
            b.span = op.span
            first = self._given(op, {variable: self[carries[variable].init] for variable in variables})
            self.registers[op] = b.carry(new, first, op.type, f"{variables[0].name or 'count'}_{op.kind.name.lower()}")
        with self.copy_loop(loop, new):
            self.block(loop.body)
            for op, variables in self.cones.items():
                b.span = op.span
                following = {variable: self[carries[variable].next] for variable in variables}
                b.set_next(self.registers[op], self._by_cases(op, following, _MAX_CHOICES))

    def op(self, op: Op) -> Op:
        return self.registers[op].current if op in self.registers else self.copy(op)

    def _given(self, op: Op, variables: Mapping[Op, Op]) -> Op:
        """`op`, where the variables have those values."""
        known = {variable: self.b.assume(value, variable.type) for variable, value in variables.items()}

        def evaluate(value: Op) -> Op:
            if value not in known and value in self.body:
                known[value] = self.b.op(value.kind, *map(evaluate, value.operands), attr=value.attr)
            return known.get(value) or self[value]

        return evaluate(op)

    def _by_cases(self, op: Op, variables: Mapping[Op, Op], choices: int) -> Op:
        """As `_given`, by Shannon expansion."""
        values = {variable: value.unassumed for variable, value in variables.items()}
        if all(value is self[variable] for variable, value in values.items()):
            return self[op]
        choice = next((value for value in values.values() if value.kind is Kind.SELECT), None)
        if choice is None or not choices:
            return self._given(op, variables)
        condition = choice.operands[0]
        cases = (
            {variable: arm_if(value, condition, holds) for variable, value in values.items()} for holds in (True, False)
        )
        return self.b.select(condition, *(self._by_cases(op, case, choices - 1) for case in cases))
