"""Shadows the key by which a held variable is compared with its rivals, which makes the loop a plain reduction."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

from ipgen.analysis.affine import Affine
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Loop, Op, operations
from ipgen.ir.ops import COMMUTATIVE, PURE
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import BIT
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.loops.reductions.selections import Selection
from ipgen.passes.loops.shadows.web import HeldVariables, Shadow, Shadower, State

_MAX_KEY = 48  # operations
_FLOAT_TEST_DEPTH = 3  # of the logic between a comparison of floats and the LT at its heart


@compiler_pass(Level.LOOPS)
def carry_keys(function: Function, _: Context) -> Function:
    uses = dict(_Planner(function).uses())
    return _Replacer(function, uses).function(function) if uses else function


class _Contest(NamedTuple):
    """`test` compares `key`, a function of the versions in `state`, with `rival`, the same function of `term`."""

    test: Op
    order: Selection
    key: Op
    rival: Op
    state: State
    term: State
    steps: list[Op]  # that lead from the state to the key


@dataclass(eq=False)
class _Key(Shadow):
    model: _Contest
    rivals: dict[State, Op]  # the keys of terms, where the source has them

    def compute(self, copy: Rewriter, state: State, initial: bool) -> Op:
        b, model = copy.b, self.model
        if state in self.rivals and self.rivals[state] in copy.values:
            return copy[self.rivals[state]]
        values = {old: b.assume(copy[new], old.type) for old, new in zip(model.state, state, strict=True)}
        for op in model.steps:
            b.span = op.span
            values[op] = b.op(op.kind, *(values.get(x) or copy[x] for x in op.operands), attr=op.attr)
        return values[model.key]


class _Planner:
    def __init__(self, function: Function) -> None:
        self.affine = Affine(function.body)
        self.held = HeldVariables(self.affine)
        self.ops = [op for op in operations(function.body) if self.affine.nests[op]] if self.held.variable_of else []
        self.logic_after: dict[Op, list[Op]] = defaultdict(list)
        for op in self.ops:
            for operand in op.operands if op.type == BIT and op.kind in (Kind.AND, Kind.XOR) else ():
                self.logic_after[operand].append(op)

    def uses(self) -> Iterator[tuple[Op, tuple[_Key, _Contest]]]:
        families: dict[object, list[_Contest]] = defaultdict(list)
        for op in self.ops:
            if op.kind is not Kind.LT:
                continue
            if contest := self._contest(op, *op.operands) or self._contest(op, *op.operands[::-1]):
                families[self.affine.nests[op], self._shape(contest)].append(contest)
        for contests in families.values():
            keys = (self._key(contests, region) for region in self.affine.nests[contests[0].test])
            if key := next(filter(None, keys), None):
                yield from ((contest.test, (key, contest)) for contest in contests)

    def _key(self, contests: list[_Contest], region: Loop) -> _Key | None:
        model = contests[0]
        others = {x for op in model.steps for x in op.operands} - {*model.steps, *model.state}
        if any(self.affine.varies(value, region) for value in others):
            return None
        web = self.held.web([contest.state for contest in contests], region)
        if web is None or any(contest.term not in web.terms for contest in contests):
            return None
        loop = self.affine.nests[model.test][-1]
        rivals = {each.term: each.rival for each in contests if any(self.affine.varies(x, loop) for x in each.term)}
        type = reduce(or_, (rival.type for rival in rivals.values()), model.key.type)
        return _Key(web, type, f"{model.state[0].name}_key", model, rivals)

    def _shape(self, contest: _Contest) -> object:
        """Equal for the same function of the same variables."""
        variable_of = self.held.variable_of  # two that swap are one variable, so their places tell them apart
        names: dict[Op, object] = {x: (at, variable_of[x], x.type) for at, x in enumerate(contest.state)}
        names |= {op: number for number, op in enumerate(contest.steps)}
        return tuple((op.kind, op.attr, *(names.get(x, _identity(x)) for x in op.operands)) for op in contest.steps)

    def _contest(self, less: Op, held: Op, other: Op) -> _Contest | None:
        loop = self.affine.nests[less][-1]
        steps = self._steps(held, loop)
        rivals = _match(held, other, {op: self._is_version(op) for op in steps}, {}) if steps else None
        if not steps or not rivals:
            return None
        # A comparison of floats has a key of its own inside it. What counts is the float that this is made from.
        tests = tips = [less]
        for _ in range(_FLOAT_TEST_DEPTH):
            tests = tests + (tips := [user for tip in tips for user in self.logic_after[tip]])
        floats = ((key, test) for test in reversed(tests[1:]) for key in steps)
        for key, test in (*floats, (held, less)):
            if order := Selection.making(test, key, rivals[key]):
                own = self._steps(key, loop) or []
                state = sorted(filter(self._is_version, own), key=self.held.variable_of.__getitem__)
                work = [op for op in own if op not in state]
                contest = _Contest(test, order, key, rivals[key], (*state,), (*map(rivals.__getitem__, state),), work)
                return contest if work else None
        return None

    def _is_version(self, value: Op) -> bool:
        return value in self.held.variable_of and value.kind is not Kind.ASSUME

    def _steps(self, value: Op, loop: Loop) -> list[Op] | None:
        """The versions that `value` is a pure function of, and the operations from those to it, in order."""
        found: set[Op] = set()
        pending = [value]
        while pending:
            op = pending.pop()
            if op in found or not self.affine.varies(op, loop):
                continue
            found.add(op)
            if not self._is_version(op):
                if op.kind not in PURE or len(found) > _MAX_KEY:
                    return None
                pending += op.operands
        return sorted(found, key=lambda op: op.serial)


def _identity(value: Op) -> object:
    return value if value.constant is None else str(value.constant)


def _match(op: Op, other: Op, steps: dict[Op, bool], found: dict[Op, Op]) -> dict[Op, Op] | None:
    """If `other` is the same expression of other values, the twin of each of `steps`, which marks the versions."""
    if op not in steps:
        return found if _identity(op) == _identity(other) else None
    if op in found:
        return found if found[op] is other else None
    found = {**found, op: other}
    if steps[op]:
        return found
    if op.kind is not other.kind or op.attr != other.attr:
        return _match(op.operands[0], other, steps, found) if op.kind is Kind.ASSUME else None
    for operands in (other.operands, other.operands[::-1])[: 1 + (op.kind in COMMUTATIVE)]:
        result = found
        for mine, theirs in zip(op.operands, operands, strict=True):
            result = result and _match(mine, theirs, steps, result)
        if result:
            return result
    return None


class _Replacer(Shadower):
    def __init__(self, function: Function, uses: dict[Op, tuple[_Key, _Contest]]) -> None:
        super().__init__(function.span, dict.fromkeys(key for key, _ in uses.values()))
        self.uses = uses

    def op(self, op: Op) -> Op:
        if op not in self.uses:
            return self.copy(op)
        key, contest = self.uses[op]
        return contest.order.test(self.b, self.shadow_of(key, contest.state), self[contest.rival])
