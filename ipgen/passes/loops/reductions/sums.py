"""Sums and products: reductions by an associative, commutative operator that has a neutral element."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import ClassVar

from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Attribute, Kind, Op
from ipgen.ir.semantics import to_bits
from ipgen.ir.types import Range
from ipgen.numerics.formats import Format
from ipgen.passes.loops.reductions.reduction import Dependent, Reduction, Update


@dataclass(frozen=True)
class Terms:
    """The new value is the fold of `values` and, if `keeps` is 1, of the accumulator."""

    keeps: Op
    values: tuple[Op, ...]


@dataclass(frozen=True)
class Fold(Reduction[Terms]):
    """A term under a false predicate becomes the neutral element. A reset drops the accumulator, and is a term."""

    operator: ClassVar[Kind]
    attr: Attribute  # of the operator

    @property
    @abstractmethod
    def neutral(self) -> int: ...

    @classmethod
    def match(cls, op: Op, dependent: Dependent) -> Update | None:
        if op.kind is not cls.operator:
            return None
        term, before = sorted(op.operands, key=dependent)
        return None if dependent(term) else Update(cls(op.attr), before, term)

    def identity(self, b: Builder) -> Terms:
        return Terms(b.value(1), ())

    def reset(self, b: Builder, value: Op) -> Terms:
        return self.combine(b, Terms(b.value(0), ()), value)

    def combine(self, b: Builder, before: Terms, term: Op) -> Terms:
        return before if term.constant == self.neutral else Terms(before.keeps, (*before.values, term))

    def select(self, b: Builder, predicate: Op, if_set: Terms, if_clear: Terms) -> Terms:
        """Term by term, so that the two arms share their operators."""
        pairs = zip_longest(if_set.values, if_clear.values, fillvalue=self.neutral)
        keeps = b.select(predicate, if_set.keeps, if_clear.keeps)
        return Terms(keeps, tuple(b.select(predicate, x, y) for x, y in pairs))

    def apply(self, b: Builder, accumulator: Op, contribution: Terms) -> Op:
        kept = b.select(contribution.keeps, accumulator, self.neutral)
        return self.fold(b, [kept, self.fold(b, contribution.values)])

    def fold(self, b: Builder, values: Sequence[Op]) -> Op:
        return b.tree(self.operator, list(values), self.attr) if values else b.value(self.neutral)


class IntegerSum(Fold):
    """Modulo 2 to the accumulator's width, so it does not matter where the source wraps."""

    operator = Kind.ADD

    @property
    def neutral(self) -> int:
        return 0

    @classmethod
    def match(cls, op: Op, dependent: Dependent) -> Update | None:
        if op.kind is Kind.SUB and not dependent(op.operands[1]):
            return Update(cls(None), op.operands[0], op.operands[1], subtracts=True)
        return super().match(op, dependent)

    def suits(self, accumulator: Range, wraps: Sequence[Range]) -> bool:
        return all(wrap.width >= accumulator.width for wrap in wraps)

    def select(self, b: Builder, predicate: Op, if_set: Terms, if_clear: Terms) -> Terms:
        if if_set.keeps is not if_clear.keeps:
            # A reset clears all the terms before it. Clearing their sum takes one gate, not one for each.
            if_set = Terms(if_set.keeps, (self.fold(b, if_set.values),))
            if_clear = Terms(if_clear.keeps, (self.fold(b, if_clear.values),))
        return super().select(b, predicate, if_set, if_clear)

    def apply(self, b: Builder, accumulator: Op, contribution: Terms) -> Op:
        total = super().apply(b, accumulator, contribution)
        return b.wrap(total, accumulator.type.width, accumulator.type.signed)


class _FloatFold(Fold):
    exact = False

    @property
    def format(self) -> Format:
        assert isinstance(self.attr, Format)
        return self.attr

    def suits(self, accumulator: Range, wraps: Sequence[Range]) -> bool:
        return not wraps and accumulator == Range.of_bits(self.format.width)


class FloatSum(_FloatFold):
    operator = Kind.FADD

    @property
    def neutral(self) -> int:
        return to_bits(0.0, self.format)


class FloatProduct(_FloatFold):
    operator = Kind.FMUL

    @property
    def neutral(self) -> int:
        return to_bits(1.0, self.format)
