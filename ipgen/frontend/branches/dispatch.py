"""Applies an operation on numbers to values whose type depends on the path taken.

The operation is traced for each type of a Union, and once more on its `whole`. If that gives the same IR for every
type's values, the types provably agree and only the whole is used. If not, the right result is selected at run time,
or the kernel is refused where the types wrap or round differently in a way that its author can hardly intend.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from ipgen.errors import CompileError
from ipgen.frontend.branches.unions import holds_exactly, make_union, numbers_among, pick
from ipgen.frontend.ranges.path_conditions import constant_choices
from ipgen.frontend.scalars.conversions import all_of, convert
from ipgen.frontend.tracing.trace import Complaint, Raises, Trace, Value
from ipgen.frontend.tracing.values import Member, Option, Scalar, Union, describe, lift, options_of, settle
from ipgen.frontend.types.numbers import (
    PYTHON_TYPES,
    bits_of,
    is_bool,
    is_fixed,
    is_float,
    is_numpy,
    number_type,
    range_of,
    type_name,
)
from ipgen.ir.nodes import Op


class _Case(NamedTuple):
    """An operation on one combination of its operands' types."""

    when: Op
    operands: list[Scalar]
    result: Scalar


def apply(
    t: Trace, function: Callable[..., Scalar], *values: Value, arithmetic: bool = False, sums: bool = False
) -> Value:
    """`function` of Scalars, extended to constants and Unions.

    With `arithmetic`, the result may wrap or round by its type. With `sums` too, it adds or subtracts.
    """
    values = tuple(without_members(t, value) for value in values)
    union = next((value for value in values if isinstance(value, Union)), None)
    if union is None:
        return settle(function(*(lift(t, value) for value in values)))
    wholes = [value.whole if isinstance(value, Union) else lift(t, value) for value in values]
    cases = _split_by_type(t, function, values, union)
    whole = _on_wholes(t, function, wholes, cases)
    if arithmetic and whole is None:
        _check_intent(t, union, cases, sums)
    return make_union(t, _group_by_type(t, cases), whole, union)


def without_members(t: Trace, value: Value) -> Value:
    """A Union, with each IntEnum in it as the integer that it is."""
    if not isinstance(value, Union) or not any(isinstance(option.value, Member) for option in value.options):
        return value
    return pick(t, [(o.when, lift(t, o.value) if isinstance(o.value, Member) else o.value) for o in value.options])


def _split_by_type(t: Trace, function: Callable[..., Scalar], values: Sequence[Value], union: Union) -> list[_Case]:
    """Trace `function` for each combination of types. Those for which Python raises are taken not to occur."""
    cases = []
    failures: dict[bool, Raises] = {}  # by whether a Union held a Python number
    for when, operands in _combinations(t, values, union):
        try:
            cases.append(_Case(when, operands, function(*operands)))
        except Raises as error:
            varying = [x for x, value in zip(operands, values, strict=True) if isinstance(value, Union)]
            failures[any(x.type in PYTHON_TYPES for x in varying)] = error
    if not cases:
        raise next(iter(failures.values()), _not_a_number(t, union))
    if False in failures:  # a placeholder such as -1 may never come here, but what replaces it is meant to
        t.complaints.append(Complaint(failures[False]))
    return cases


def _on_wholes(
    t: Trace, function: Callable[..., Scalar], wholes: Sequence[Scalar | None], cases: Sequence[_Case]
) -> Scalar | None:
    """`function` of the wholes, if that provably gives the value of every case."""
    operands = [whole for whole in wholes if whole]
    if len(operands) < len(wholes):
        return None
    result = _probe(t, function, operands)
    if result is None or not all(_agrees(t, function, case, operands) for case in cases):
        return None
    return result


def _combinations(t: Trace, values: Sequence[Value], union: Union) -> Iterator[tuple[Op, list[Scalar]]]:
    """Each way to take one number from every value. Values that have the same tags go together."""
    choices = [_options_and_constants(t, value) for value in values]
    tags = [tuple(option.when for option in options) for options in choices]
    groups = list(dict.fromkeys(tags))
    for positions in itertools.product(*(range(len(group)) for group in groups)):
        chosen = dict(zip(groups, positions, strict=True))
        when = reduce(t.and_, (group[at] for group, at in chosen.items()))
        if when.constant == 0:
            continue
        operands = [options[chosen[group]].value for options, group in zip(choices, tags, strict=True)]
        if all(isinstance(operand, Scalar) for operand in operands):
            yield when, operands
        elif not all(isinstance(operand, Scalar | None) for operand in operands):
            raise _not_a_number(t, union)


def _options_and_constants(t: Trace, value: Value) -> Sequence[Option]:
    """The options. Beside a float, each Python constant is one of its own, so that Python does its arithmetic."""
    options = options_of(t, value)
    if len(options) == 1 or not any(is_float(number.type) for number in numbers_among(options)):
        return options
    split = []
    for option in options:
        own = option.value
        choices = constant_choices(own.op) if isinstance(own, Scalar) and own.type in PYTHON_TYPES else []
        if not choices:
            split.append(option)
        for literals, bits in choices:
            when = t.and_(option.when, all_of(t, literals))
            split.append(Option(when, replace(own, op=t.value(bits))))
    return split


def _not_a_number(t: Trace, union: Union) -> Exception:
    return t.error(f"a number is needed here, not {union.describe()}", "give it a number on every path")


def _probe(t: Trace, function: Callable[..., Scalar], arguments: Sequence[Scalar]) -> Scalar | None:
    """`function` on types that the program may never give it, so it may fail."""
    complaints = len(t.complaints)
    try:
        result = function(*arguments)
    except CompileError:
        result = None
    failed = len(t.complaints) > complaints
    del t.complaints[complaints:]
    return None if failed else result


def _agrees(t: Trace, function: Callable[..., Scalar], case: _Case, wholes: Sequence[Scalar]) -> bool:
    """Whether the case has the same value in the types of `wholes`. Value numbering makes equal values one Op."""
    converted = [convert(t, x, whole.type) for x, whole in zip(case.operands, wholes, strict=True)]
    other = _probe(t, function, converted)
    if other is None or not holds_exactly(other.type, case.result):
        return False
    return convert(t, case.result, other.type).op is other.op


def _is_wide_integer(kind: type) -> bool:
    return issubclass(kind, np.integer) and bits_of(kind) >= 32


def _group_by_type(t: Trace, cases: Sequence[_Case]) -> list[Option]:
    groups: dict[type, list[tuple[Op, Value]]] = {}
    for case in cases:
        groups.setdefault(case.result.type, []).append((case.when, case.result))
    options = []
    for group in groups.values():
        when = reduce(t.or_, (when for when, _ in group))
        options.append(Option(when, lift(t, pick(t, group))))
    return options


def _check_intent(t: Trace, union: Union, cases: Sequence[_Case], sums: bool) -> None:
    """Refuse arithmetic that wraps, or rounds, on one path and not on another."""
    for narrow, other in itertools.permutations(cases, 2):
        if not _loses_more(narrow.result.type, other, sums):
            continue
        kinds = " or ".join(type_name(number.type) for number in numbers_among(union.options))
        wanted = narrow.result.type if other.result.type in PYTHON_TYPES else other.result.type
        remedy = f"give it one type on every path: cast with `{type_name(wanted)}(x)`"
        if not is_float(narrow.result.type):
            remedy += ", or with `int(x)` for exact arithmetic"
        t.complain(
            f"the result depends on whether an operand is {kinds}, "
            f"and that depends on the path taken at {union.origin}",
            remedy,
        )
        return


def _loses_more(kind: type, other: _Case, sums: bool) -> bool:
    """Whether a result of type `kind` wraps or rounds where the result of `other` does not."""
    result = other.result
    if not is_numpy(kind) or kind is result.type or is_float(kind) != is_float(result.type):
        return False
    if is_float(kind):
        from_zero = any(x.type in PYTHON_TYPES and x.op.constant == 0 for x in other.operands)
        return bits_of(kind) < bits_of(result.type) and result.op.constant is None and not from_zero
    if _is_wide_integer(kind) and (sums or result.type in PYTHON_TYPES):  # counts and indices, most often
        return result.op.type.meet(range_of(kind)) is None
    return not holds_exactly(kind, result)


def as_integer(t: Trace, value: Value, role: str, allowed: tuple[type, ...] = (bool,)) -> Op:
    """`value` where Python wants an integer. `allowed` are the boolean types that will do."""

    def exact(x: Scalar) -> Scalar:
        if is_float(x.type) or is_fixed(x.type) or (is_bool(x.type) and x.type not in allowed):
            remedy = "divide with `//`, or convert with `int(x)`" if is_float(x.type) else "convert it with `int(x)`"
            refuse = t.error if is_bool(x.type) else t.raises
            raise refuse(f"{role} must be an integer, not {type_name(x.type)}", remedy)
        return Scalar(int, x.op)

    if not isinstance(value, Scalar | Member | Union) and number_type(value) is None:
        remedy = "work on one element at a time, in a loop"
        if isinstance(value, range):
            remedy = "to index an array, write a slice or `np.arange`"
        raise t.error(f"{role} must be an integer, not {describe(value)}", remedy)
    return lift(t, apply(t, exact, value)).op
