"""The values that on-chip arrays may hold, by abstract interpretation over intervals.

A word is raw bits, so a small negative number fills all of it. The analysis therefore keeps the interval from before
such a WRAP. It starts from arrays that hold only 0 and widens them, so a copy within an array adds nothing to it.
"""

from collections import Counter
from typing import NamedTuple

from ipgen.analysis.widths import ALL
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Block, Kind, Loop, Op
from ipgen.ir.ops import PURE, result_range
from ipgen.ir.types import Range

_PATIENCE = 3  # times that an array or a variable may grow before it is taken to hold anything
_MAX_ROUNDS = 12


class _Fact(NamedTuple):
    """A value agrees with some member of `range` in that many low bits."""

    range: Range
    bits: int = ALL

    def join(self, other: "_Fact") -> "_Fact":
        return _Fact(self.range | other.range, min(self.bits, other.bits))


def stored_ranges(block: Block) -> dict[Storage, Range]:
    """Each word of an array is the low bits of some member of its range. An array that may hold anything has none."""
    analysis = _Analysis()
    for _ in range(2):
        if not all(analysis.step(block) for _ in range(_MAX_ROUNDS)):
            facts = analysis.held.items()
            return {place: fact.range for place, fact in facts if isinstance(place, Storage) and fact is not None}
        # A long chain of variables settles by one link a round. Their types will have to do.
        analysis.held.update((place, None) for place in list(analysis.held) if isinstance(place, Op))
    return {}


class _Analysis:
    def __init__(self) -> None:
        self.facts: dict[Op, _Fact] = {}
        self.held: dict[Storage | Op, _Fact | None] = {}  # by arrays and carried variables. None is anything
        self.growths: Counter[Storage | Op] = Counter()

    def step(self, block: Block) -> bool:
        """Whether anything grew."""
        before = dict(self.held)
        self._block(block)
        grown = [place for place, fact in self.held.items() if place not in before or fact != before[place]]
        self.growths.update(grown)
        self.held.update((place, None) for place in grown if self.growths[place] > _PATIENCE)
        return bool(grown)

    def _block(self, block: Block) -> None:
        for node in block:
            if isinstance(node, Op):
                self._op(node)
            elif isinstance(node, Loop):
                self._loop(node)
            else:
                self._block(node.ahead + node.body)

    def _loop(self, loop: Loop) -> None:
        for carry in loop.carries:
            self.facts[carry.current] = self._hold(carry.current, carry.init) or _Fact(carry.current.type)
        self._block(loop.body)
        for carry in loop.carries:
            self.facts[carry.final] = self._hold(carry.current, carry.next) or _Fact(carry.final.type)

    def _op(self, op: Op) -> None:
        if op.kind in (Kind.SET, Kind.FILL):
            fact = self._hold(op.storage, op.operands[1])
            if fact and not fact.range.width < op.storage.width <= fact.bits:
                self.held[op.storage] = None
        elif op.kind is Kind.GET and not op.storage.pinned:
            fact = self.held.setdefault(op.storage, _Fact(Range(0, 0)))
            self.facts[op] = _wrapped(_Fact(fact.range), op.type) if fact else _Fact(op.type)
        elif op.kind is Kind.WRAP:
            self.facts[op] = _wrapped(self._fact(op.operands[0]), op.range)
        elif op.kind is Kind.SELECT:
            self.facts[op] = self._fact(op.operands[1]).join(self._fact(op.operands[2]))
        elif op.kind in PURE:
            found = result_range(op.kind, [self._range(operand) for operand in op.operands], op.attr)
            self.facts[op] = _Fact(found.meet(op.type) or op.type)

    def _hold(self, place: Storage | Op, value: Op) -> _Fact | None:
        fact = self.held.get(place, _Fact(Range(0, 0)) if isinstance(place, Storage) else self._fact(value))
        self.held[place] = fact and fact.join(self._fact(value))
        return self.held[place]

    def _fact(self, op: Op) -> _Fact:
        return self.facts.get(op) or _Fact(op.type)

    def _range(self, op: Op) -> Range:
        fact = self._fact(op)
        return (fact.range.meet(op.type) if fact.bits == ALL else None) or op.type


def _wrapped(fact: _Fact, target: Range) -> _Fact:
    if fact.bits < target.width:
        return _Fact(target)
    if fact.range.within(target):
        return _Fact(fact.range)
    return _Fact(fact.range, target.width) if fact.range.width < target.width else _Fact(target)
