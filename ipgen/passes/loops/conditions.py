"""Canonicalises conditions on a loop's index, so that equal conditions give equal hardware however they are spelled.

if i < 1:  /  if not i:  /  if i - 1 < 0:    ->    if i == 0:
if i == 0 or i == 1:                         ->    if i < 2:
if first: ...; first = False                 ->    if i == 0:
"""

from ipgen.analysis.affine import Affine
from ipgen.analysis.guards import literals
from ipgen.analysis.iteration_sets import IndexTest, IterationSpace
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op, operations
from ipgen.ir.ops import PURE
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.rules import negated
from ipgen.ir.types import BIT
from ipgen.passes.base import Context, compiler_pass

_COMPARISONS = (Kind.LT, Kind.EQ)
_MAX_CONDITIONS = 256  # in one kernel. Each takes a millisecond or so


@compiler_pass(Level.LOOPS)
def canonicalize_conditions(function: Function, _: Context) -> Function:
    affine = Affine(function.body)
    if flags := _first_iteration_flags(affine):
        function = _FlagRemover(function, flags).function(function)
        affine = Affine(function.body)
    tests = _normal_forms(function, affine)
    return _Canonicalizer(function, tests).function(function) if tests else function


def _first_iteration_flags(affine: Affine) -> set[Op]:
    """The variables that guard an access and only tell the first iteration from the rest."""
    guarding = {bit for site in affine.sites.values() for bit, _ in literals(site.op.guard)}
    flags = set()
    for current, (loop, carry) in affine.carries.items():
        constant = carry.init.kind is carry.next.kind is Kind.CONST
        if constant and current in guarding and loop.trips is not None:
            flags.add(current)
    return flags


class _FlagRemover(Rewriter):
    def __init__(self, function: Function, flags: set[Op]) -> None:
        super().__init__(function.span)
        self.flags = flags

    def loop(self, loop: Loop) -> None:
        with self.copy_loop(loop) as new:
            for carry in loop.carries:
                if carry.current in self.flags:
                    is_first = self.b.eq(new.index, 0)
                    self.values[carry.current] = self.b.select(is_first, self[carry.init], self[carry.next])
            self.block(loop.body)


def _normal_forms(function: Function, affine: Affine) -> dict[Op, IndexTest]:
    conditions = [op for op in operations(function.body) if _is_condition(op) and affine.nests[op]]
    spaces = {op: IterationSpace.of(affine, affine.nests[op][-1]) for op in conditions}
    on_index = [op for op in conditions if spaces[op].loop.trips and spaces[op].follows_index(op)]
    tests = {}
    for op in on_index[:_MAX_CONDITIONS]:
        test = spaces[op].test(op)
        # Logic that does not shrink to one comparison stays, and joins comparisons that are in normal form.
        if test and test.comparisons <= (2 if op.kind in _COMPARISONS else 1):
            tests[op] = test
    return tests


def _is_condition(op: Op) -> bool:
    return op.type == BIT and op.kind in PURE and negated(op) is None


class _Canonicalizer(Rewriter):
    def __init__(self, function: Function, tests: dict[Op, IndexTest]) -> None:
        super().__init__(function.span)
        self.tests = tests

    def op(self, op: Op) -> Op:
        return self.tests[op].emit(self.b, self.__getitem__) if op in self.tests else self.copy(op)
