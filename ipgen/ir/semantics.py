"""What each pure operation computes, and the range of its result."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ipgen.ir.nodes import FLOATS, Kind
from ipgen.ir.types import BIT, Range

_INTEGER: dict[Kind, Callable[..., int]] = {
    Kind.ADD: operator.add,
    Kind.SUB: operator.sub,
    Kind.MUL: operator.mul,
    Kind.FLOORDIV: lambda a, b: a // b if b else 0,
    Kind.MOD: lambda a, b: a % b if b else 0,
    Kind.AND: operator.and_,
    Kind.OR: operator.or_,
    Kind.XOR: operator.xor,
    Kind.SHL: operator.lshift,
    Kind.SHR: operator.rshift,
    Kind.MIN: min,
    Kind.MAX: max,
    Kind.EQ: lambda a, b: int(a == b),
    Kind.LT: lambda a, b: int(a < b),
    Kind.BIT_LENGTH: int.bit_length,
    Kind.SELECT: lambda condition, a, b: a if condition else b,
}
_FLOAT: dict[Kind, Callable[..., Any]] = {
    Kind.FADD: np.add,
    Kind.FMUL: np.multiply,
    Kind.FDIV: np.divide,
    Kind.FSQRT: np.sqrt,
    Kind.FFLOOR: np.floor,
    Kind.FCEIL: np.ceil,
}
_FORMATS = {32: (np.float32, np.uint32), 64: (np.float64, np.uint64)}
QUIET_NAN = {32: 0x7FC0_0000, 64: 0x7FF8_0000_0000_0000}


def from_bits(bits: int, width: int) -> Any:
    floating, unsigned = _FORMATS[width]
    return unsigned(bits).view(floating)


def to_bits(value: Any, width: int) -> int:
    floating, unsigned = _FORMATS[width]
    return int(floating(value).view(unsigned))


def evaluate(kind: Kind, operands: Sequence[int], attr: Any) -> int:
    if function := _INTEGER.get(kind):
        return function(*operands)
    x = operands[0]
    match kind:
        case Kind.WRAP | Kind.ASSUME:
            return attr.wrap(x)
        case Kind.LOOKUP:
            return attr.values[x] if 0 <= x < len(attr.values) else attr.values[0]
        case Kind.PARITY:
            return sum(((x & mask).bit_count() & 1) << bit for bit, mask in enumerate(attr))
        case Kind.FTOI:
            width, target = attr
            value = float(from_bits(x, width))
            return target.wrap(int(value)) if math.isfinite(value) else 0
    with np.errstate(all="ignore"):
        if kind is Kind.ITOF:
            value = _round_integer(x, np.finfo(_FORMATS[attr][0]).nmant + 1)
        elif kind is Kind.FCONVERT:
            value = from_bits(x, 96 - attr)
        else:
            value = _FLOAT[kind](*(from_bits(bits, attr) for bits in operands))
        return QUIET_NAN[attr] if math.isnan(value) else to_bits(value, attr)


def _round_integer(x: int, precision: int) -> float:
    """Round once to `precision` bits. Going through a double would round twice."""
    unit = 1 << max(x.bit_length() - precision, 0)
    quotient, remainder = divmod(x, unit)
    return float((quotient + (2 * remainder + (quotient & 1) > unit)) * unit)


def result_range(kind: Kind, operands: Sequence[Range], attr: Any) -> Range:
    """A range that holds the result for any operands in the given ranges."""
    if kind in FLOATS:
        return attr[1] if kind is Kind.FTOI else Range.of_bits(attr)
    a, b = operands[0], operands[-1]
    match kind:
        case Kind.ADD | Kind.SUB | Kind.MUL | Kind.SHL | Kind.SHR | Kind.MIN | Kind.MAX:
            return _corners(_INTEGER[kind], a, b)
        case Kind.FLOORDIV:
            sides = (b.meet(Range(min(b.lo, -1), -1)), b.meet(Range(0, 0)), b.meet(Range(1, max(b.hi, 1))))
            ranges = [_corners(_INTEGER[kind], a, side) for side in sides if side]
            return Range(min(r.lo for r in ranges), max(r.hi for r in ranges))
        case Kind.MOD:
            top = max(b.hi - 1, 0)
            return Range(min(b.lo + 1, 0), top if a.signed else min(top, a.hi))
        case Kind.AND if not (a.signed and b.signed):
            return Range(0, min(r.hi for r in (a, b) if not r.signed))
        case Kind.AND | Kind.OR | Kind.XOR:
            both = a | b
            full = Range.of_bits(both.width, both.signed)
            if both.signed:
                return full
            return Range(max(a.lo, b.lo) if kind is Kind.OR else 0, min(full.hi, a.hi + b.hi))
        case Kind.EQ:
            return BIT if a.meet(b) else Range(0, 0)
        case Kind.LT:
            return Range(int(a.hi < b.lo), int(a.lo < b.hi))
        case Kind.BIT_LENGTH:
            return Range(a.lo.bit_length(), a.hi.bit_length())
        case Kind.PARITY:
            return Range.of_bits(len(attr))
        case Kind.SELECT:
            return operands[1] | b
        case Kind.WRAP:
            return a if a.within(attr) else attr
        case Kind.ASSUME:
            return a.meet(attr) or Range(attr.lo, attr.lo)
        case Kind.LOOKUP:
            reached = attr.values[max(a.lo, 0) : max(a.hi + 1, 0)] or attr.values
            return Range(min(reached), max(reached))
    raise ValueError(f"{kind.name} is not pure")


def _corners(function: Callable[..., int], a: Range, b: Range) -> Range:
    values = [function(x, y) for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    return Range(min(values), max(values))
