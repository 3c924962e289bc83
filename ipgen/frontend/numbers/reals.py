"""Python's operators on real numbers, whatever their types."""

from __future__ import annotations

import functools
import operator

from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.branches.unions import numbers_among
from ipgen.frontend.scalars import arithmetic, comparisons, fixed
from ipgen.frontend.scalars.conversions import Operator
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Quotient, Scalar, is_constant, options_of
from ipgen.frontend.types.numbers import is_fixed

COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


def operate(t: Trace, function: Operator, *operands: Value) -> Value:
    if all(map(is_constant, operands)):
        if len(operands) == 1:
            return folding.run(t, function, *operands)
        return folding.constant_binary(t, function, *operands)
    t.ranks_shown.update(x.element_of for x in operands if isinstance(x, Scalar) and x.element_of)
    if function is operator.truediv and may_be_fixed(t, *operands):
        fixed.check_operands(t, *(number for x in operands for number in numbers_among(options_of(t, x))))
        return Quotient(*operands)
    single, sums = functools.partial(_on_scalars, t, function), function in (operator.add, operator.sub)
    return apply(t, single, *operands, arithmetic=function not in COMPARISONS, sums=sums)


def may_be_fixed(t: Trace, *values: Value) -> bool:
    return any(is_fixed(number.type) for value in values for number in numbers_among(options_of(t, value)))


def _on_scalars(t: Trace, function: Operator, *operands: Scalar) -> Scalar:
    in_fixed_point = any(is_fixed(x.type) for x in operands)
    if function in COMPARISONS:
        return (fixed if in_fixed_point else comparisons).compare(t, function, *operands)
    rules = fixed if in_fixed_point else arithmetic
    return rules.unary(t, function, *operands) if len(operands) == 1 else rules.binary(t, function, *operands)
