"""Optimistic value numbering of a loop's variables: two that start alike and change alike are one.

    p = q = 1; do: use(p, q); p, q = not q, not p    ->    p = 1; do: use(p, p); p = not p

So after `old, new = new, old`, the flag that picks the array to read is seen to exclude that of the array to write.
"""

from collections.abc import Hashable

from ipgen.ir.levels import Level
from ipgen.ir.nodes import Carry, Function, Kind, Loop, Op, loops_in
from ipgen.ir.ops import FLOATS, PURE
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass

_MAX_ROUNDS = 6  # a shift register takes one for each stage, and has nothing to merge


@compiler_pass(Level.LOOPS)
def merge_congruent_carries(function: Function, _: Context) -> Function:
    pairs = (pair for loop in loops_in(function.body) for pair in _leaders(loop, function).items())
    leaders = {carry: leader for carry, leader in pairs if leader is not carry}
    return _Merger(function, leaders).function(function) if leaders else function


def _leaders(loop: Loop, function: Function) -> dict[Carry, Carry]:
    """The first variable that each equals. All that start alike are taken to, until their next values differ."""
    leaders = _firsts({carry: (_number(carry.init, {}), carry.current.type, carry.distance) for carry in loop.carries})
    for _ in range(_MAX_ROUNDS):
        if len(set(leaders.values())) == len(leaders):
            break
        numbers: dict[Op, Op] = {carry.current: leader.current for carry, leader in leaders.items()}
        known: dict[Hashable, Op] = {}
        for op in loop.body:
            if isinstance(op, Op) and op.kind in PURE:
                attr = id(op.attr) if op.kind is Kind.LOOKUP else op.attr
                unordered = op.kind in FLOATS and op.span in function.unordered  # a sum that may come out differently
                operands = (_number(x, numbers) for x in op.operands)
                numbers[op] = known.setdefault((op.kind, attr, unordered, *operands), op)
        refined = _firsts({carry: (leaders[carry], _number(carry.next, numbers)) for carry in loop.carries})
        if refined == leaders:
            return leaders
        leaders = refined
    return {}


def _number(value: Op, numbers: dict[Op, Op]) -> Op | int:
    return numbers.get(value, value) if value.constant is None else value.constant


def _firsts(keys: dict[Carry, Hashable]) -> dict[Carry, Carry]:
    first: dict[Hashable, Carry] = {}
    return {carry: first.setdefault(key, carry) for carry, key in keys.items()}


class _Merger(Rewriter):
    def __init__(self, function: Function, leaders: dict[Carry, Carry]) -> None:
        super().__init__(function.span)
        self.leaders = leaders

    def loop(self, loop: Loop) -> None:
        with self.copy_loop(loop):
            for carry in loop.carries:
                if leader := self.leaders.get(carry):
                    self.values[carry.current] = self[leader.current]
                    self.values[carry.final] = self[leader.final]
            self.block(loop.body)
