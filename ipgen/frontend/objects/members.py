"""Enum members that are known only at run time. Each is one integer, as a state variable written by hand would be."""

from __future__ import annotations

import operator
from collections.abc import Callable
from enum import Enum, EnumType, Flag
from functools import reduce
from typing import Any

import numpy as np

from ipgen.frontend.branches.dispatch import as_integer, without_members
from ipgen.frontend.branches.unions import pick
from ipgen.frontend.numbers import casts
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Member, Scalar, Union, codes_of, describe, member_of, python_int, settle
from ipgen.frontend.types.numbers import PYTHON_TYPES, is_fixed, is_float, is_numpy, number_type
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range

_BITWISE = {operator.and_: Kind.AND, operator.or_: Kind.OR, operator.xor: Kind.XOR}


def from_value(t: Trace, cls: EnumType, value: Value) -> Value:
    """`cls(value)`."""
    if isinstance(value, Member) and value.cls is cls:
        return value
    if any(type(member.value) is not int for member in codes_of(cls).values()) or "_missing_" in _overridden(cls):
        remedy = f"choose among its members: `list({cls.__name__})[k]`"
        raise t.error(f"a run-time number cannot be looked up in `{cls.__name__}`", remedy)
    if isinstance(value, Scalar) and (is_float(value.type) or is_fixed(value.type)):  # Python finds 1 by 1.0
        raise t.error(f"kernels look up only integers in `{cls.__name__}`", "convert it with `int(x)`")
    code = as_integer(t, value, f"the value of a `{cls.__name__}`", allowed=(bool, np.bool_))
    if issubclass(cls, Flag):
        if code.type.signed:
            raise t.error(f"the bits of a `{cls.__name__}` may be negative here", "mask them with `&`")
        if cls._boundary_.name not in ("KEEP", "STRICT"):  # pyright: ignore[reportAttributeAccessIssue]
            raise t.error(f"`{cls.__name__}` drops unknown bits", "use the default `boundary`, and mask with `&`")
        if cls._boundary_.name == "STRICT":  # pyright: ignore[reportAttributeAccessIssue]
            t.require(t.eq(t.and_(code, ~_all_bits(cls)), 0), f"a value is no `{cls.__name__}`")
            code = t.and_(code, _all_bits(cls))
        return settle(Member(cls, code))
    codes = codes_of(cls)
    if not codes or not (values := code.type.meet(Range(min(codes), max(codes)))):
        raise t.raises(f"no member of `{cls.__name__}` has such a value", "give the value of a member")
    if t.debug:
        t.require(reduce(t.or_, (t.eq(code, known) for known in codes)), f"a value is no `{cls.__name__}`")
    return settle(Member(cls, t.assume(code, values)))


def _overridden(cls: type) -> set[str]:
    return {name for base in cls.__mro__ if base.__module__ != "enum" for name in vars(base)}


def _all_bits(cls: EnumType) -> int:
    return reduce(operator.or_, codes_of(cls), 0)


def each(t: Trace, member: Member, function: Callable[[Any], Value]) -> Value:
    """`function` of whichever member it is."""
    if issubclass(member.cls, Flag):
        raise t.error(f"{member.describe()} may be any mix of flags", "use its `.value`, or test it with `&` or `in`")
    possible = {code: own for code, own in codes_of(member.cls).items() if member.op.type.meet(Range(code, code))}
    return pick(t, [(t.eq(member.op, code), function(own)) for code, own in possible.items()])


def value_of(t: Trace, member: Member) -> Value:
    if all(type(own.value) is int for own in codes_of(member.cls).values()):
        return python_int(member.op)
    return each(t, member, lambda own: own.value)


def is_member(value: Value) -> bool:
    if isinstance(value, Union):
        return any(is_member(option.value) for option in value.options)
    return isinstance(value, Member | Enum)


def same(t: Trace, a: Value, b: Value) -> Op:
    """`a is b`, where one is a member."""
    x, y = member_of(t, a), member_of(t, b)
    return t.eq(x.op, y.op) if isinstance(x, Member) and isinstance(y, Member) and x.cls is y.cls else t.value(0)


def as_number(t: Trace, value: Value, beside: Value = 0) -> Value:
    """An IntEnum or IntFlag as an operand. NumPy takes it for an i64, where a Python integer would adapt."""
    if not (isinstance(value, Member | Enum) and isinstance(member := member_of(t, value), Member)):
        return value
    if not issubclass(member.cls, int):
        if isinstance(value, Enum):
            return value
        raise t.error(f"a number is needed here, not {describe(value)}", "use its `.value`")
    kind = beside.type if isinstance(beside, Scalar) else number_type(beside)
    adapts = kind in PYTHON_TYPES or isinstance(beside, Member | tuple | list) or (kind and not is_numpy(kind))
    if adapts or type(np.uint8(0) + next(iter(codes_of(member.cls).values()))) is np.uint8:
        return python_int(member.op)
    return casts.cast(t, python_int(member.op), np.int64)


def as_numbers(t: Trace, value: Member | Union) -> Value:
    """`value` for a function that takes an IntEnum as the integer that it is."""
    if isinstance(value, Member):
        return python_int(value.op) if issubclass(value.cls, int) else value
    integers = all(issubclass(own.value.cls, int) for own in value.options if isinstance(own.value, Member))
    return without_members(t, value) if integers else value


def flag_operator(t: Trace, function: Callable[..., Any], *operands: Value) -> Value:
    """The operators that give a flag again. NotImplemented for any other."""
    members = [member_of(t, operand) for operand in operands]
    cls = next((own.cls for own in members if isinstance(own, Member) and issubclass(own.cls, Flag)), None)
    if cls is None:
        return NotImplemented
    if function is operator.invert:
        mask = folding.run(t, operator.invert, cls(0)).value
        if not members[0].op.type.within(Range(0, mask)) or mask & (mask + 1):
            raise t.error(f"this `{cls.__name__}` may have bits without names", "invert its `.value`")
        return settle(Member(cls, t.xor(members[0].op, mask)))
    codes = []
    for own in members:
        kind = own.type if isinstance(own, Scalar) else number_type(own)
        if isinstance(own, Member) and own.cls is cls:
            codes.append(own.op)
        elif kind in (int, bool) and issubclass(cls, int):
            codes.append(as_integer(t, own, "a mask"))
    if function not in _BITWISE or len(codes) < 2:
        return NotImplemented
    return from_value(t, cls, Scalar(int, t.op(_BITWISE[function], *codes)))
