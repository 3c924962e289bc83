"""Algebraic simplification: the peephole rules that the builder tries on each pure operation as it is made.

    (x + 1) + 2    ->    x + 3

A rule gets the builder and the operands, and gives an equal value, or None if it has nothing better. The builder has
folded constants already, and has put a commutative operation's constant last.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from ipgen.ir.nodes import Attribute, Kind, Op
from ipgen.ir.types import BIT, Range

if TYPE_CHECKING:
    from ipgen.ir.builder import Builder

Simpler = Op | int | None


def apply_rules(b: Builder, kind: Kind, operands: tuple[Op, ...], attr: Attribute) -> Simpler:
    rule = _RULES.get(kind)
    if rule is None:
        return None
    return rule(b, *operands) if attr is None else rule(b, *operands, attr)


def negated(bit: Op) -> Op | None:
    """The value that `bit` is the logical inverse of, if it is written so."""
    if bit.kind is Kind.XOR and bit.operands[1].constant == 1 and bit.operands[0].type == BIT:
        return bit.operands[0]
    return None


class _Sides(NamedTuple):
    value: Op
    constant: int


def _with_constant(x: Op, kind: Kind) -> _Sides | None:
    """The two sides of `x`, if it is `kind` applied to a value and a constant."""
    if x.kind is kind and (constant := x.operands[1].constant) is not None:
        return _Sides(x.operands[0], constant)
    return None


def _other_operand(op: Op, operand: Op) -> Op:
    first, second = op.operands
    return second if first is operand else first


def _complementary(x: Op, y: Op) -> bool:
    return negated(x) is y or negated(y) is x


def _log2(x: int | None) -> int | None:
    """None unless `x` is a power of two."""
    if x is None or x <= 0 or x.bit_count() != 1:
        return None
    return x.bit_length() - 1


def _residue(x: Op, modulus: int) -> int | None:
    """`x % modulus`, if `x` is a multiple of it plus a constant, as an unrolled loop's index is."""
    x = x.unassumed
    x, offset = _with_constant(x, Kind.ADD) or (x, 0)
    factor = 1
    if shifted := _with_constant(x, Kind.SHL):
        factor = 1 << shifted.constant
    elif scaled := _with_constant(x, Kind.MUL):
        factor = scaled.constant
    return offset % modulus if factor % modulus == 0 else None


def _add(b: Builder, x: Op, y: Op) -> Simpler:
    if y.constant == 0:
        return x
    if y.constant is not None and (inner := _with_constant(x, Kind.ADD)):
        return b.add(inner.value, inner.constant + y.constant)
    return None


def _sub(b: Builder, x: Op, y: Op) -> Simpler:
    if x is y:
        return 0
    if y.constant is not None:
        return b.add(x, -y.constant)
    if x.kind is Kind.ADD and y in x.operands:
        return _other_operand(x, y)
    return None


def _mul(b: Builder, x: Op, y: Op) -> Simpler:
    if y.constant == -1:
        return b.sub(0, x)
    if (count := _log2(y.constant)) is not None:
        return b.shl(x, count)
    return None


def _floordiv(b: Builder, x: Op, y: Op) -> Simpler:
    if (count := _log2(y.constant)) is not None:
        return b.shr(x, count)
    return None


def _mod(b: Builder, x: Op, y: Op) -> Simpler:
    if x.constant == 0 or (x.type.lo >= 0 and x.type.hi < y.type.lo):
        return x
    if (count := _log2(y.constant)) is not None:
        return b.wrap(x, count)
    if y.constant:
        return _residue(x, y.constant)
    return None


def _and(b: Builder, x: Op, y: Op) -> Simpler:
    if x is y or y.constant == -1:
        return x
    if y.constant is not None and (count := _log2(y.constant + 1)):
        return b.wrap(x, count)
    if _complementary(x, y):
        return 0
    for one, other in ((x, y), (y, x)):
        if one.kind is Kind.AND and other in one.operands:
            return one
    return None


def _or(b: Builder, x: Op, y: Op) -> Simpler:
    if x is y or y.constant == 0:
        return x
    if _complementary(x, y):
        return 1
    if x.kind is y.kind is Kind.AND and x.type == y.type == BIT:
        # The two arms of a branch meet again: (g and c) or (g and not c) is g.
        for common in x.operands:
            shared = common.type == BIT and common in y.operands
            if shared and _complementary(_other_operand(x, common), _other_operand(y, common)):
                return common
    return None


def _xor(b: Builder, x: Op, y: Op) -> Simpler:
    if x is y:
        return 0
    if y.constant == 0:
        return x
    if y.constant is not None and (inner := _with_constant(x, Kind.XOR)):
        return b.xor(inner.value, inner.constant ^ y.constant)
    return None


def _shl(b: Builder, x: Op, count: Op) -> Simpler:
    if count.constant is not None and (inner := _with_constant(x, Kind.SHL)):
        return b.shl(inner.value, inner.constant + count.constant)
    if count.constant == 0:
        return x
    return None


def _shr(b: Builder, x: Op, count: Op) -> Simpler:
    if count.constant is None:
        return None
    if inner := _with_constant(x, Kind.SHR):
        return b.shr(inner.value, inner.constant + count.constant)
    if inner := _with_constant(x, Kind.SHL):
        leftward = inner.constant - count.constant
        return b.shl(inner.value, leftward) if leftward >= 0 else b.shr(inner.value, -leftward)
    if count.constant == 0:
        return x
    return None


def _min(b: Builder, x: Op, y: Op) -> Simpler:
    if x is y or x.type.hi <= y.type.lo:
        return x
    if y.type.hi <= x.type.lo:
        return y
    return None


def _max(b: Builder, x: Op, y: Op) -> Simpler:
    if x is y or x.type.lo >= y.type.hi:
        return x
    if y.type.lo >= x.type.hi:
        return y
    return None


def _eq(b: Builder, x: Op, y: Op) -> Simpler:
    if x.type == BIT and y.constant is not None:
        return x if y.constant else b.not_(x)
    if x is y:
        return 1
    return None


def _lt(b: Builder, x: Op, y: Op) -> Simpler:
    if x.constant == y.type.lo:
        return b.not_(b.eq(x, y))
    if x is y:
        return 0
    return None


def _select(b: Builder, condition: Op, x: Op, y: Op) -> Simpler:
    if condition.constant is not None:
        return x if condition.constant else y
    if x is y:
        return x
    if (inverse := negated(condition)) is not None:
        return b.select(inverse, y, x)
    if x.kind is Kind.SELECT and x.operands[0] is condition:
        return b.select(condition, x.operands[1], y)
    if y.kind is Kind.SELECT and y.operands[0] is condition:
        return b.select(condition, x, y.operands[2])
    if (x.type | y.type) == BIT:
        if x.constant is not None:
            return b.or_(condition, y) if x.constant else b.and_(b.not_(condition), y)
        if y.constant is not None:
            return b.or_(b.not_(condition), x) if y.constant else b.and_(condition, x)
    return None


def _wrap(b: Builder, x: Op, target: Range) -> Simpler:
    if x.type.within(target):
        return x
    if x.kind is Kind.WRAP and x.range.width >= target.width:
        return b.op(Kind.WRAP, x.operands[0], attr=target)
    if (low_bits := _residue(x, 1 << target.width)) is not None:
        return b.op(Kind.WRAP, low_bits, attr=target)
    return None


def _assume(b: Builder, x: Op, claim: Range) -> Simpler:
    return x if x.type.within(claim) else None


_RULES: dict[Kind, Callable[..., Simpler]] = {
    Kind.ADD: _add,
    Kind.SUB: _sub,
    Kind.MUL: _mul,
    Kind.FLOORDIV: _floordiv,
    Kind.MOD: _mod,
    Kind.AND: _and,
    Kind.OR: _or,
    Kind.XOR: _xor,
    Kind.SHL: _shl,
    Kind.SHR: _shr,
    Kind.MIN: _min,
    Kind.MAX: _max,
    Kind.EQ: _eq,
    Kind.LT: _lt,
    Kind.SELECT: _select,
    Kind.WRAP: _wrap,
    Kind.ASSUME: _assume,
}
