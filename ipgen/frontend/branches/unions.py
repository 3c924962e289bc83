"""Merges values where paths meet, as phi nodes would, and narrows them by the path condition.

Values of one type merge into a SELECT. Values of several types merge into a Union, which has a SELECT for each.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np

from ipgen.frontend.ranges.path_conditions import constant_choices
from ipgen.frontend.scalars.conversions import convert
from ipgen.frontend.tracing.heap import note_meeting
from ipgen.frontend.tracing.tables import as_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import (
    Complex,
    Conflict,
    Member,
    Option,
    Scalar,
    Symbolic,
    Union,
    View,
    as_complex,
    describe,
    identity,
    is_optional,
    lift,
    operands,
    options_of,
    rebuilt,
    settle,
    with_operands,
)
from ipgen.frontend.types.numbers import (
    NUMPY_TYPES,
    bits_of,
    fixed_type,
    format_of,
    fraction_bits,
    is_fixed,
    is_float,
    range_of,
    scale_varies,
)
from ipgen.ir import floats
from ipgen.ir.nodes import Op
from ipgen.ir.semantics import from_bits
from ipgen.ir.types import Range

_INTEGERS_BY_COST = (*(kind for kind in NUMPY_TYPES if not is_float(kind)), bool, int)


def numbers_among(options: Iterable[Option]) -> list[Scalar]:
    return [option.value for option in options if isinstance(option.value, Scalar)]


def refine(t: Trace, value: Value) -> Value:
    """`value`, narrowed by the path condition."""
    if isinstance(value, Member) or (isinstance(value, Scalar) and not is_float(value.type)):
        op = t.known(value.op)
        return value if op is value.op else settle(replace(value, op=op))
    if isinstance(value, View) and value.base.parameter:
        return _refine_view(t, value)
    if isinstance(value, Union):
        return _refine_union(t, value)
    if isinstance(value, Complex):
        return Complex(refine(t, value.real), refine(t, value.imag))
    if isinstance(value, tuple):
        parts = tuple(refine(t, part) if isinstance(part, Symbolic | tuple) else part for part in value)
        unchanged = all(new is old for new, old in zip(parts, value, strict=True))
        return value if unchanged else rebuilt(value, parts)
    return value


def _refine_union(t: Trace, union: Union) -> Value:
    """Drop the options that cannot be present here. What is known of the whole holds for each number."""
    limit = None
    if union.whole and not is_float(union.whole.type) and not is_fixed(union.whole.type):
        limit = t.state.path.range_of(union.whole.op)
    options = []
    for option in union.options:
        when = t.known(option.when)
        own = option.value
        if limit and isinstance(own, Scalar):
            if own.op.type.meet(limit) is None:
                continue
            own = replace(own, op=t.assume(t.known(own.op), limit))
        if when.constant != 0:
            options.append(Option(when, own))
    return make_union(t, options, union.whole, union) if options else union


def _refine_view(t: Trace, view: View) -> View:
    """After `assert a.shape == (4, 4)`, the shape is constant."""
    axes = list(view.axes)
    for at, axis in enumerate(axes):
        known = t.state.path.range_of(axis.length)
        if known and known.lo == known.hi and axis.length.constant is None:
            axes[at] = replace(axis, length=t.value(known.lo))
    return view if axes == list(view.axes) else replace(view, axes=tuple(axes))


def merge(t: Trace, condition: Op, a: Value, b: Value) -> Value:
    """`a` if `condition`, else `b`."""
    if condition.constant is not None or a is b:
        return a if condition.constant else b
    if isinstance(a, Conflict) or isinstance(b, Conflict):
        return a if isinstance(a, Conflict) else b
    optional = isinstance(a, tuple) != isinstance(b, tuple) and is_optional(a) and is_optional(b)
    if not optional and (isinstance(a, tuple | list) or isinstance(b, tuple | list)):
        return _merge_sequences(t, condition, a, b)
    if pair := _as_complex_pair(t, a, b):
        x, y = pair
        return Complex(merge(t, condition, x.real, y.real), merge(t, condition, x.imag, y.imag))
    a = as_view(t, a)
    b = as_view(t, b)
    options = _merge_options(t, condition, options_of(t, a), options_of(t, b))
    if len(options) == 1:
        return settle(options[0].value)
    whole = None
    if kind := common_type(options):
        x = whole_as(t, a, kind)
        y = whole_as(t, b, kind)
        whole = Scalar(kind, t.select(condition, x.op, y.op)) if x and y else x or y
    earlier = next((side for side in (a, b) if isinstance(side, Union)), None)
    return make_union(t, options, whole, earlier)


def _as_complex_pair(t: Trace, a: Value, b: Value) -> tuple[Complex, Complex] | None:
    if not (as_complex(a) or as_complex(b)):
        return None
    x, y = (as_complex(value) or widened_to_complex(t, value) for value in (a, b))
    return (x, y) if x and y else None


def widened_to_complex(t: Trace, value: Value) -> Complex | None:
    """A real number that meets a complex one."""
    return Complex(value, 0) if all(isinstance(option.value, Scalar) for option in options_of(t, value)) else None


def _merge_sequences(t: Trace, condition: Op, a: Value, b: Value) -> Value:
    if type(a) is not type(b) or len(a) != len(b):
        note_meeting(t, a, b)
        return Conflict(f"{describe(a)} on one path and {describe(b)} on another", t.span)
    parts = [merge(t, condition, x, y) for x, y in zip(a, b, strict=True)]
    return rebuilt(a, parts)


def _merge_options(t: Trace, condition: Op, if_set: Sequence[Option], if_clear: Sequence[Option]) -> list[Option]:
    """One option for each identity that either side has."""
    left = {identity(option.value): option for option in if_set}
    right = {identity(option.value): option for option in if_clear}
    merged = []
    for key, option in (left | right).items():
        x = left.get(key)
        y = right.get(key)
        when = t.select(condition, x.when if x else 0, y.when if y else 0)
        value = _select(t, condition, x.value, y.value) if x and y else option.value
        merged.append(Option(when, value))
    return merged


def _select(t: Trace, condition: Op, a: Value, b: Value) -> Value:
    """`merge` for two values of one identity."""
    if isinstance(a, tuple):
        return _merge_sequences(t, condition, a, b)
    if isinstance(a, View):
        axes = (replace(x, unmeasured=x.unmeasured or y.unmeasured) for x, y in zip(a.axes, b.axes, strict=True))
        a = replace(a, axes=tuple(axes), lasting=a.lasting or b.lasting)
    return with_operands(a, [t.select(condition, x, y) for x, y in zip(operands(a), operands(b), strict=True)])


def pick(t: Trace, choices: Sequence[tuple[Op, Value]]) -> Value:
    """The value whose condition holds. One does."""
    _, result = choices[-1]
    for condition, value in reversed(choices[:-1]):
        result = merge(t, condition, value, result)
    return result


def make_union(t: Trace, options: Sequence[Option], whole: Scalar | None, like: Union | None) -> Value:
    """The simplest value that has these options. `whole`, if given, equals whichever number is present."""
    numbers = numbers_among(options)
    kind = common_type(options)
    if whole and len(numbers) == 1:
        whole = _only_number(t, numbers[0], whole, kind)
    if kind is None:
        whole = None
    elif whole is None:
        whole = _select_number(t, options, kind)
    else:
        whole = _retyped(t, whole, kind, numbers)
    if len(options) == 1:
        return settle(whole or options[0].value)
    return Union(tuple(options), whole, like.origin if like else t.span)


def _only_number(t: Trace, number: Scalar, whole: Scalar, kind: type | None) -> Scalar:
    """The one number that is left. It is taken from `whole` where that is free, so that its own wires can go."""
    if number.op.constant is not None:
        return number
    if whole.type is kind:
        return whole
    if kind is None or is_float(whole.type) or is_fixed(whole.type):
        return number
    return _retyped(t, whole, kind, [number])


def common_type(options: Sequence[Option]) -> type | None:
    """A type that holds each of the numbers among `options` exactly; one of their own, if possible."""
    numbers = numbers_among(options)
    if not numbers:
        return None
    own = {number.type for number in numbers}
    candidates = [kind for kind in _INTEGERS_BY_COST if kind in own]
    candidates += sorted(filter(is_float, own), key=lambda kind: (bits_of(kind), kind is float, kind.__name__))
    if any(map(is_fixed, own)):
        candidates.append(fixed_type(max(map(fraction_bits, own)), any(map(scale_varies, own))))
    candidates.append(np.float64 if any(map(is_float, own)) else int)
    for kind in candidates:
        if all(holds_exactly(kind, number) for number in numbers):
            return kind
    return None


def holds_exactly(kind: type, x: Scalar) -> bool:
    """Whether converting `x` to `kind` never changes its value."""
    if is_fixed(kind) or is_fixed(x.type):
        return is_fixed(kind) and not is_float(x.type) and fraction_bits(x.type) <= fraction_bits(kind)
    if not is_float(kind):
        return not is_float(x.type) and x.op.type.within(range_of(kind))
    if not is_float(x.type):
        return floats.holds_exactly(x.op.type, format_of(kind))
    if format_of(kind).holds(format_of(x.type)):
        return True
    # A float fits a narrower format only if it is one of a few constants that do.
    constants = [from_bits(bits, format_of(x.type)) for _, bits in constant_choices(x.op)]
    with np.errstate(all="ignore"):
        return bool(constants) and all(np.float64(kind(value)) == value or np.isnan(value) for value in constants)


def _retyped(t: Trace, x: Scalar, kind: type, members: Sequence[Scalar]) -> Scalar:
    """`x` as a `kind`, given that it equals one of `members`, all of which that type holds."""
    if is_float(kind):
        return convert(t, x, kind)
    scale = fixed_type(fraction_bits(kind))
    hull: Range = reduce(or_, (convert(t, member, scale).op.type for member in members))
    if is_float(x.type):
        x = convert(t, x, int)
    return Scalar(kind, t.assume(convert(t, x, scale).op, hull))


def _select_number(t: Trace, options: Sequence[Option], kind: type) -> Scalar:
    numbers = [option for option in options if isinstance(option.value, Scalar)]
    return lift(t, pick(t, [(option.when, convert(t, option.value, kind)) for option in numbers]))


def whole_as(t: Trace, value: Value, kind: type) -> Scalar | None:
    """The number in `value`, if there can be one, as a type that holds it exactly."""
    options = options_of(t, value)
    numbers = numbers_among(options)
    if isinstance(value, Union) and value.whole and (value.whole.type is kind or not is_float(value.whole.type)):
        return _retyped(t, value.whole, kind, numbers)
    return _select_number(t, options, kind) if numbers else None
