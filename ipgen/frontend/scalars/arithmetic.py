"""Arithmetic and bitwise operators on numbers of one known type each."""

from __future__ import annotations

import operator

import numpy as np

from ipgen.frontend.ranges.path_conditions import unassumed
from ipgen.frontend.scalars import powers, remainders
from ipgen.frontend.scalars.conversions import Operator, cast, convertible, result_type
from ipgen.frontend.tracing.folding import TOO_BIG_HELP, constant_binary
from ipgen.frontend.tracing.trace import Trace
from ipgen.frontend.tracing.values import Scalar, lift, settle
from ipgen.frontend.types.numbers import bits_of, format_of, is_float, range_of, type_name
from ipgen.ir import floats
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.ops import FLOATS
from ipgen.ir.types import Range
from ipgen.limits import MAX_INTEGER_BITS
from ipgen.numerics.formats import F64

_INTEGER_KINDS: dict[Operator, Kind] = {
    operator.add: Kind.ADD,
    operator.sub: Kind.SUB,
    operator.mul: Kind.MUL,
    operator.floordiv: Kind.FLOORDIV,
    operator.mod: Kind.MOD,
    operator.and_: Kind.AND,
    operator.or_: Kind.OR,
    operator.xor: Kind.XOR,
}
_FLOAT_KINDS: dict[Operator, Kind] = {
    operator.add: Kind.FADD,
    operator.sub: Kind.FADD,
    operator.mul: Kind.FMUL,
    operator.truediv: Kind.FDIV,
}
OPERATORS = (*_INTEGER_KINDS, operator.truediv, operator.lshift, operator.rshift)
_MOST_POWERS = 64  # of a constant, that are chosen among


def float_operation(t: Trace, kind: Kind, result: type, operands: list[Op], sources: tuple[Scalar, ...]) -> Scalar:
    return warn_of_precision(t, Scalar(result, t.op(kind, *operands, attr=format_of(result))), sources)


def warn_of_precision(t: Trace, value: Scalar, sources: tuple[Scalar, ...]) -> Scalar:
    """Warn if `value` is an f64, or a float16, that nobody asked for."""
    result, op = value.type, value.op
    if bits_of(result) == 64 and not any(x.op is op or _is_wanted_double(t, x) for x in sources):
        given = " and ".join(type_name(x.type) for x in sources)
        message = f"on {given} this is computed in f64, which takes several times the hardware of f32"
        t.warnings.append((message, t.span, "cast the operands with `f32(x)`, or one with `f64(x)` to keep it", op))
    if result is np.float16 and not any(is_float(x.type) for x in sources):
        message = f"NumPy computes this on {type_name(sources[0].type)} in float16, which has about three digits"
        t.warnings.append((message, t.span, "cast the operand with `f32(x)`, or with `np.float16(x)` to keep it", op))
    return value


def _is_wanted_double(t: Trace, x: Scalar) -> bool:
    """An f64, or a Python float that was computed from one, as `math.exp` gives."""
    if x.type is not float or x.op.kind not in FLOATS - {Kind.ITOF, Kind.FCONVERT}:
        return x.type is np.float64
    return not any(op is x.op for *_, op in reversed(t.warnings))


def binary(t: Trace, function: Operator, a: Scalar, b: Scalar) -> Scalar:
    if settle(a) is not a and settle(b) is not b:
        return lift(t, constant_binary(t, function, settle(a), settle(b)))
    if function is operator.pow:
        return _power(t, a, b)
    kind = result_type(t, function, a, b)
    if is_float(kind):
        return _float_binary(t, function, kind, a, b)
    x, y = cast(t, a, kind).op, cast(t, b, kind).op
    if kind is np.bool_:
        function = {operator.add: operator.or_, operator.mul: operator.and_}.get(function, function)
    if function in (operator.lshift, operator.rshift):
        return _fit(t, kind, _shift(t, kind, x, y, left=function is operator.lshift))
    return _fit(t, kind, _sharpen(t, function, x, y, t.op(_INTEGER_KINDS[function], x, y)))


def _fit(t: Trace, kind: type, exact: Op) -> Scalar:
    """The result of an integer operation, given its exact value."""
    exact = t.known(exact)
    if kind is int and not exact.type.within(range_of(int)):
        t.complain(f"this Python integer can need more than {MAX_INTEGER_BITS} bits", TOO_BIG_HELP)
    return Scalar(kind, t.op(Kind.WRAP, exact, attr=range_of(kind)))


def _sharpen(t: Trace, function: Operator, x: Op, y: Op, result: Op) -> Op:
    """Narrow a result by what intervals alone cannot see: how its operands are related."""
    if function is operator.mul and unassumed(x) is unassumed(y):
        return t.assume(result, Range(0, result.type.hi))
    if function is operator.and_ and (_is_negative_of(x, y) or _is_negative_of(y, x)):
        return t.assume(result, Range(0, max(-x.type.lo, x.type.hi)))  # the lowest set bit
    if function is operator.sub and (gap := t.state.path.gap(y, x)) is not None:
        return t.assume(result, Range(gap, max(gap, result.type.hi)))
    if function is operator.sub and (gap := t.state.path.gap(x, y)) is not None:
        return t.assume(result, Range(min(-gap, result.type.lo), -gap))
    if function is operator.add:
        for start, part in ((x, y), (y, x)):
            if (end := _far_end(start, unassumed(part))) is not None:
                return t.assume(result, start.type | end.type)
    return result


def _is_negative_of(x: Op, y: Op) -> bool:
    x = unassumed(x)
    return x.kind is Kind.SUB and x.operands[0].constant == 0 and unassumed(x.operands[1]) is unassumed(y)


def _far_end(start: Op, part: Op) -> Op | None:
    """`end`, if `part` is `(end - start) // k`: adding that to `start` gives a value between the two."""
    if part.kind not in (Kind.SHR, Kind.FLOORDIV) or part.operands[1].type.lo < (part.kind is Kind.FLOORDIV):
        return None
    distance = unassumed(part.operands[0])
    if distance.kind is Kind.SUB and unassumed(distance.operands[1]) is unassumed(start):
        return distance.operands[0]
    return None


def _shift(t: Trace, kind: type, x: Op, count: Op, left: bool) -> Op:
    if kind is int:
        if count.type.hi < 0:
            raise t.raises("this shift count is negative", "shift the other way")
        count = t.assume(count, Range(0, count.type.hi))
        if left and count.type.hi > MAX_INTEGER_BITS and x.constant != 0:
            t.complain(
                f"a Python integer shifted left by up to {count.type.hi} has no useful bound",
                "bound the count, as in `1 << (n & 31)` or after `assert n < 32`, or shift a NumPy type: `i64(1) << n`",
            )
            count = t.wrap(count, 6)
        return t.shr(x, count) if not left else t.shl(x, count) if x.constant != 0 else x
    width = bits_of(kind)
    count = t.wrap(count, width)  # NumPy takes a negative count as a huge one
    if not left:
        return t.shr(x, count)
    in_reach = t.eq(t.shr(count, width.bit_length() - 1), 0)
    return t.select(in_reach, t.op(Kind.WRAP, t.shl(x, t.wrap(count, width.bit_length() - 1)), attr=range_of(kind)), 0)


def _power(t: Trace, base: Scalar, exponent: Scalar) -> Scalar:
    kind, known = result_type(t, operator.pow, base, exponent), settle(exponent)
    if is_float(kind):
        return warn_of_precision(t, powers.float_power(t, operator.pow, "**", kind, base, exponent), (base, exponent))
    if known is exponent:
        radix = base.op.constant or 0
        shifts, exponents = radix >= 2 and radix.bit_count() == 1, exponent.op.type
        if not shifts and base.op.constant is not None and exponents.lo >= 0 and exponents.hi <= _MOST_POWERS:
            return _tabulated_power(t, kind, radix, exponent.op)
        if not shifts or (kind is int and exponents.signed):
            remedy = f"multiply in a loop; or make the base a constant, and assert `0 <= n <= {_MOST_POWERS}`"
            raise t.error("`**` needs a constant exponent", remedy)
        count = t.maximum(cast(t, exponent, kind).op, 0)
        count = count if kind is int else t.minimum(count, bits_of(kind))
        return _fit(t, kind, _shift(t, int, t.value(1), t.mul(count, radix.bit_length() - 1), left=True))
    result, base = lift(t, kind(1)), cast(t, base, kind)
    for bit in f"{int(known):b}":
        result = binary(t, operator.mul, result, result)
        if bit == "1":
            result = binary(t, operator.mul, result, base)
    return result


def _tabulated_power(t: Trace, kind: type, radix: int, exponent: Op) -> Scalar:
    power = t.value(radix**exponent.type.lo)
    for count in range(exponent.type.lo + 1, exponent.type.hi + 1):
        power = t.select(t.eq(exponent, count), radix**count, power)
    return _fit(t, kind, power)


def _float_binary(t: Trace, function: Operator, kind: type, a: Scalar, b: Scalar) -> Scalar:
    if function not in _FLOAT_KINDS:
        if not is_float(a.type) and not is_float(b.type):
            raise t.error(
                f"NumPy makes f64 of {type_name(a.type)} with {type_name(b.type)}", "cast both to one integer type"
            )
        divide = remainders.modulo if function is operator.mod else remainders.floor_quotient
        return warn_of_precision(t, divide(t, cast(t, a, kind), cast(t, b, kind)), (a, b))
    if kind is float and a.op.constant == 0 and function is operator.truediv and not is_float(b.type):
        return Scalar(float, t.shl(t.lt(b.op, 0), 63))  # the mean of an empty sum needs no divider
    if (
        kind is float
        and not all(is_float(x.type) or floats.holds_exactly(x.op.type, F64) for x in (a, b))
        and float not in (a.type, b.type)
    ):
        return Scalar(float, floats.divide_integers(t, convertible(t, a.op), convertible(t, b.op)))
    x, y = cast(t, a, kind).op, cast(t, b, kind).op
    if function is operator.sub:
        y = floats.negate(t, y, format_of(kind))
    return float_operation(t, _FLOAT_KINDS[function], kind, [x, y], (a, b))


def unary(t: Trace, function: Operator, x: Scalar) -> Scalar:
    """`-x`, `+x`, `~x` or `abs(x)`."""
    kind = result_type(t, function, x)
    if function is operator.pos:
        return Scalar(kind, x.op)
    if is_float(kind):
        return Scalar(kind, (floats.negate if function is operator.neg else floats.magnitude)(t, x.op, format_of(kind)))
    if function is operator.neg:
        return _fit(t, kind, t.sub(0, x.op))
    if function is operator.invert:
        return Scalar(kind, t.xor(x.op, -1 if range_of(kind).signed else range_of(kind).hi))
    return _fit(t, kind, floats.absolute_integer(t, x.op))
