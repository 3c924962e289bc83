"""Reductions whose result is one of their terms: a minimum or a maximum, and the last value that was assigned.

Ties and NaNs come out as they do in program order, so these are exact for floats too.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from ipgen.ir import floats
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.ops import COMMUTATIVE, PURE
from ipgen.ir.types import Range
from ipgen.numerics.formats import Format
from ipgen.passes.loops.reductions.reduction import Dependent, Reduction, Update


@dataclass(frozen=True)
class Candidate:
    """The one term of an iteration that may replace the accumulator."""

    value: Op
    absent: Op  # 1 if there is no such term, so that `value` means nothing
    forced: Op  # 1 if it replaces the accumulator whatever that holds


class _Choice(Reduction[Candidate]):
    """The identity is the absent candidate, and a reset is a forced one."""

    def identity(self, b: Builder) -> Candidate:
        return Candidate(b.value(0), absent=b.value(1), forced=b.value(0))

    def reset(self, b: Builder, value: Op) -> Candidate:
        return Candidate(value, absent=b.value(0), forced=b.value(1))

    def select(self, b: Builder, predicate: Op, if_set: Candidate, if_clear: Candidate) -> Candidate:
        if if_set.absent.constant == 1:
            value = if_clear.value
        elif if_clear.absent.constant == 1:
            value = if_set.value
        else:
            value = b.select(predicate, if_set.value, if_clear.value)
        absent = b.select(predicate, if_set.absent, if_clear.absent)
        forced = b.select(predicate, if_set.forced, if_clear.forced)
        return Candidate(value, absent, forced)


class LastValue(_Choice):
    """A variable that is only ever overwritten, as the index of a maximum is. It has resets, and no updates."""

    @classmethod
    def match(cls, op: Op, dependent: Dependent) -> Update | None:
        return None

    def combine(self, b: Builder, before: Candidate, term: Op) -> Candidate:
        return self.reset(b, term)

    def apply(self, b: Builder, accumulator: Op, contribution: Candidate) -> Op:
        return b.select(contribution.absent, accumulator, contribution.value)


@dataclass(frozen=True)
class Selection(_Choice):
    """A minimum or a maximum: a comparison decides whether a term replaces the value that is held.

    Terms are compared with each other just as they are with the accumulator, which keeps the rule for ties.
    """

    held_first: bool  # whether the comparison is `held < term`, and not `term < held`
    keeps_if_true: bool = False  # if so, a NaN on either side replaces the held value. If not, a NaN never does
    format: Format | None = None
    or_equal: bool = False  # for floats. With integers, `x <= y` is `not y < x`
    keeps_nan: bool = False  # as `np.maximum` does. A NaN is then simply the value that beats all others

    @classmethod
    def match(cls, op: Op, dependent: Dependent) -> Update | None:
        if op.kind not in (Kind.MIN, Kind.MAX, Kind.SELECT):
            return None
        term, held = sorted(op.operands[-2:], key=dependent)
        if dependent(term) or not dependent(held):
            return None
        if op.kind is not Kind.SELECT:
            return Update(cls(held_first=op.kind is Kind.MAX), held, term)
        variant = cls.making(op.operands[0], held, term, keeps_if_true=op.operands[1] is held)
        return variant and Update(variant, held, term)

    @classmethod
    def making(cls, test: Op, held: Op, term: Op, keeps_if_true: bool = False) -> Selection | None:
        """The variant whose comparison `test` is. That of floats is a dozen operations, so build each and compare."""
        scratch = Builder(test.span)
        variants = cls._variants(held.type | term.type, keeps_if_true)
        return next((each for each in variants if _same_expression(each.test(scratch, held, term), test)), None)

    @classmethod
    def _variants(cls, values: Range, keeps_if_true: bool) -> Iterator[Selection]:
        for held_first in (True, False):
            yield cls(held_first, keeps_if_true)
        formats = [f for f in Format if values.within(Range.of_bits(f.width))]
        for f, held_first, or_equal in product(formats, (True, False), (False, True)):
            yield cls(held_first, keeps_if_true, f, or_equal)
            if keeps_if_true:
                yield cls(held_first, keeps_if_true, f, or_equal, keeps_nan=True)

    def test(self, b: Builder, held: Op, term: Op) -> Op:
        """The comparison, as the source has it."""
        x, y = (held, term) if self.held_first else (term, held)
        if self.format is None:
            return b.lt(x, y)
        compare = floats.less_or_equal if self.or_equal else floats.less
        holds = compare(b, x, y, self.format)
        return b.or_(holds, floats.is_nan(b, held, self.format)) if self.keeps_nan else holds

    def combine(self, b: Builder, before: Candidate, term: Op) -> Candidate:
        nan = floats.is_nan(b, term, self.format) if self.format and not self.keeps_nan else b.value(0)
        value = b.select(b.or_(before.absent, self._replaces(b, before.value, term)), term, before.value)
        if self.keeps_if_true:
            return Candidate(value, absent=b.value(0), forced=b.or_(before.forced, nan))
        return Candidate(value, absent=b.and_(before.absent, nan), forced=before.forced)

    def apply(self, b: Builder, accumulator: Op, contribution: Candidate) -> Op:
        present = b.not_(contribution.absent)
        replaces = b.or_(contribution.forced, self._replaces(b, accumulator, contribution.value))
        return b.select(b.and_(present, replaces), contribution.value, accumulator)

    def _replaces(self, b: Builder, held: Op, term: Op) -> Op:
        return b.xor(self.test(b, held, term), self.keeps_if_true)


def _same_expression(x: Op, y: Op) -> bool:
    """Whether the two are the same operations on the same values."""
    if x is y:
        return True
    if x.kind is not y.kind or x.attr != y.attr:
        return False
    if x.kind not in PURE:
        return x.kind is Kind.CONST
    if all(map(_same_expression, x.operands, y.operands)):
        return True
    return x.kind in COMMUTATIVE and all(map(_same_expression, x.operands, reversed(y.operands)))
