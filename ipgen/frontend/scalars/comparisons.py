"""Comparisons of numbers of one known type each."""

from __future__ import annotations

import math
import operator

from ipgen.frontend.scalars.conversions import Operator, cast, result_type
from ipgen.frontend.tracing.trace import Trace
from ipgen.frontend.tracing.values import Scalar, settle
from ipgen.frontend.types.numbers import format_of, is_float
from ipgen.ir import floats
from ipgen.ir.attributes import Truncation
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range
from ipgen.numerics.formats import F64


def compare(t: Trace, function: Operator, a: Scalar, b: Scalar) -> Scalar:
    kind = result_type(t, function, a, b)
    if function in (operator.gt, operator.ge):
        function, a, b = operator.lt if function is operator.gt else operator.le, b, a
    if function is operator.ne:
        return Scalar(kind, t.not_(_compare(t, operator.eq, a, b)))
    return Scalar(kind, _compare(t, function, a, b))


def _compare(t: Trace, function: Operator, a: Scalar, b: Scalar) -> Op:
    """`a == b`, `a < b` or `a <= b`."""
    if not is_float(a.type) and not is_float(b.type):
        return _compare_integers(t, function, a.op, b.op)
    kind = result_type(t, operator.add, a, b)
    if is_float(a.type) != is_float(b.type):
        whole, real = (b, a) if is_float(a.type) else (a, b)
        exact = floats.holds_exactly(whole.op.type, format_of(kind))
        bound = settle(cast(t, real, kind))
        if (exact or kind is float) and not isinstance(bound, Scalar) and math.isfinite(bound):
            # Doubled, the constant is an integer, or lies between the same two even numbers as an odd one does.
            low, high = math.floor(bound), math.ceil(bound)
            x, y = (whole.op, t.value(low)) if low == high else (t.shl(whole.op, 1), t.value(low + high))
            return _compare_integers(t, function, *((x, y) if whole is a else (y, x)))
        if kind is float and not exact:
            return _compare_unrounded(t, function, a, b)
    return _compare_floats(t, function, cast(t, a, kind), cast(t, b, kind))


def _compare_integers(t: Trace, function: Operator, x: Op, y: Op) -> Op:
    return t.eq(x, y) if function is operator.eq else t.lt(x, y) if function is operator.lt else t.not_(t.lt(y, x))


def _compare_floats(t: Trace, function: Operator, a: Scalar, b: Scalar) -> Op:
    test = {operator.eq: floats.equal, operator.lt: floats.less, operator.le: floats.less_or_equal}[function]
    return test(t, a.op, b.op, format_of(a.type))


def _compare_unrounded(t: Trace, function: Operator, a: Scalar, b: Scalar) -> Op:
    """Python compares an int with a float exactly, so a tie after rounding is decided on integers."""
    x, y = cast(t, a, float), cast(t, b, float)
    wide = Range.of_bits(max(n.op.type.width for n in (a, b) if not is_float(n.type)) + 2, signed=True)
    whole = [t.op(Kind.FTOI, n.op, attr=Truncation(F64, wide)) if is_float(n.type) else n.op for n in (a, b)]
    tie = _compare_floats(t, operator.eq, x, y)
    return t.select(tie, _compare_integers(t, function, *whole), _compare_floats(t, function, x, y))
