"""Which lengths are equal in every valid launch, because an array expression needs them to be."""

from collections.abc import Hashable

from ipgen.analysis.affine import Nest
from ipgen.analysis.guards import literals
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Function, Kind, Op
from ipgen.ir.ops import PURE

_MAX_DEPTH = 6  # of the operations between a length and the arguments


class EqualLengths:
    """Value numbering with the function's requirements, as far as they hold wherever the body of `nest` runs."""

    def __init__(self, function: Function, nest: Nest) -> None:
        self._same_as: dict[Hashable, Hashable] = {}
        b = Builder(function.span)
        entered = [b.and_(loop.guard, b.lt(0, loop.trips) if loop.trips else 1) for loop in nest]
        known = {literal for condition in entered for literal in self._literals(condition)}
        holding = [each for each in function.requirements if self._literals(each.when) <= known]
        for each in holding:
            if (first := self.number(each.first)) != (second := self.number(each.second)):
                self._same_as[second] = first

    def _literals(self, condition: Op) -> set[tuple[Hashable, bool]]:
        return {(self.number(op), sense) for op, sense in literals(condition)}

    def number(self, op: Op, depth: int = _MAX_DEPTH) -> Hashable:
        """The same for two values only if they are equal."""
        if op.kind is Kind.ASSUME:
            return self.number(op.operands[0], depth)
        number: Hashable = op if op.constant is None else op.constant
        if number is op and depth and op.kind in PURE and op.kind is not Kind.LOOKUP:
            number = op.kind, op.attr, *(self.number(operand, depth - 1) for operand in op.operands)
        while number in self._same_as:
            number = self._same_as[number]
        return number
