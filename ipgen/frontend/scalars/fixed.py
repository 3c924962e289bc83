"""Fixed-point arithmetic and casts to sized types, as arithmetic on Python integers."""

from __future__ import annotations

import operator

from ipgen.frontend.scalars import arithmetic, comparisons
from ipgen.frontend.scalars.conversions import Operator, rescaled, result_type
from ipgen.frontend.tracing.folding import run
from ipgen.frontend.tracing.trace import Trace
from ipgen.frontend.tracing.values import Scalar, describe_range, lift, settle
from ipgen.frontend.types.numbers import (
    fixed_type,
    format_of,
    fraction_bits,
    is_fixed,
    is_float,
    range_of,
    scale_varies,
    type_name,
)
from ipgen.ir import floats
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range
from ipgen.lang.numbers.fixed_point import CAST_ONE, FLOAT_MEETS_FIXED
from ipgen.lang.numbers.types import Fixed, Sized
from ipgen.limits import MAX_FRACTION_BITS, MAX_INTEGER_BITS


def check_operands(t: Trace, *operands: Scalar) -> None:
    if any(is_float(x.type) for x in operands):
        raise t.error(FLOAT_MEETS_FIXED, CAST_ONE)


def _result(t: Trace, raw: Scalar, fraction: int, *sources: Scalar, varies: bool = False) -> Scalar:
    if abs(fraction) > MAX_INTEGER_BITS:
        raise t.error(f"this number has more than {MAX_INTEGER_BITS} fraction bits", "cast it to a `Fixed` type")
    return Scalar(fixed_type(fraction, varies or any(scale_varies(x.type) for x in sources)), raw.op)


def _raw(x: Scalar) -> Scalar:
    return Scalar(int, x.op)


def _aligned(t: Trace, a: Scalar, b: Scalar) -> tuple[Scalar, Scalar, int]:
    """The raw integers with the fraction bits of the finer, and those."""
    fraction = max(fraction_bits(a.type), fraction_bits(b.type))
    x, y = (Scalar(int, t.shl(each.op, fraction - fraction_bits(each.type))) for each in (a, b))
    return x, y, fraction


def binary(t: Trace, function: Operator, a: Scalar, b: Scalar) -> Scalar:
    """Any operator but `/`, where one side is in fixed point."""
    check_operands(t, a, b)
    run(t, function, *(known if (known := settle(x)) is not x else x.type(1) for x in (a, b)))
    own = fraction_bits(a.type)
    match function:
        case operator.mul:
            return _result(t, arithmetic.binary(t, function, _raw(a), _raw(b)), own + fraction_bits(b.type), a, b)
        case operator.pow:
            if b.op.constant is None:
                raise t.error("a fixed-point power needs a constant exponent", "multiply in a loop, with a cast")
            return _result(t, arithmetic.binary(t, function, _raw(a), _raw(b)), own * b.op.constant, a)
        case operator.lshift:
            return _result(t, arithmetic.binary(t, function, _raw(a), _raw(b)), own, a)
        case operator.rshift:
            return _shifted_right(t, a, t.assume(b.op, Range(0, max(b.op.type.hi, 0))))
    x, y, fraction = _aligned(t, a, b)
    raw = arithmetic.binary(t, function, x, y)
    return raw if function is operator.floordiv else _result(t, raw, fraction, a, b)


def _shifted_right(t: Trace, x: Scalar, count: Op) -> Scalar:
    """No bit is lost, so the result has room for the longest shift."""
    most = count.type.hi
    if most > MAX_FRACTION_BITS and count.constant is None:
        remedy = "bound the count, as in `x >> (n & 15)` or after `assert n < 16`"
        t.complain(f"a fixed-point number shifted right by up to {most} has no useful bound", remedy)
        count, most = t.wrap(count, 4), 15
    raw = x.op if count.constant is not None else t.shr(t.shl(x.op, most), count)
    return _result(t, Scalar(int, raw), fraction_bits(x.type) + most, x, varies=count.constant is None)


def unary(t: Trace, function: Operator, x: Scalar) -> Scalar:
    run(t, function, x.type(1))
    return Scalar(x.type, arithmetic.unary(t, function, _raw(x)).op)


def compare(t: Trace, function: Operator, a: Scalar, b: Scalar) -> Scalar:
    check_operands(t, a, b)
    x, y, _ = _aligned(t, a, b)
    return Scalar(result_type(t, function, a, b), comparisons.compare(t, function, x, y).op)


def bits(t: Trace, x: Scalar) -> Scalar:
    """`x.bits`."""
    if not is_fixed(x.type):
        raise t.raises(f"{type_name(x.type)} has no `.bits`", "cast it to a `Fixed` type first")
    if scale_varies(x.type):
        raise t.error("the fraction bits of this number depend on a shift's count", "cast it first: `Q(x).bits`")
    return _raw(x)


def value_of(kind: Sized, raw: Op) -> Scalar:
    return Scalar(fixed_type(kind.fraction_bits) if isinstance(kind, Fixed) else int, raw)


def from_bits(t: Trace, kind: Sized, raw: Op) -> Scalar:
    """`kind.from_bits(raw)`. Python raises for a value that does not fit."""
    values, raw = range_of(kind), t.known(raw)
    if not raw.type.meet(values):
        message = f"the raw value {describe_range(raw)} is outside the range of {kind}"
        raise t.raises(message, f"wrap it first: `Int({kind.bits})(n)`")
    wrapped = t.op(Kind.WRAP, raw, attr=values)
    if t.debug:
        t.require(t.eq(wrapped, raw), f"a raw value is outside the range of {kind}")
    return value_of(kind, wrapped)


def cast(t: Trace, x: Scalar, kind: Sized) -> Scalar:
    """`kind(x)`."""
    if (known := settle(x)) is not x:
        return lift(t, run(t, kind, known))
    if is_float(x.type):
        return _fitted(t, rescaled(t, _scaled_float(t, x, kind), 2, kind.rounding), kind)
    return _fitted(t, rescaled(t, x.op, fraction_bits(x.type) - kind.fraction_bits, kind.rounding), kind)


def divide(t: Trace, a: Scalar, b: Scalar, kind: Sized) -> Scalar:
    """`kind(a / b)`, rounded once."""
    if a.op.constant == 0 and b.op.constant != 0:
        return value_of(kind, a.op)
    if not (is_fixed(a.type) or is_fixed(b.type)):
        return cast(t, arithmetic.binary(t, operator.truediv, a, b), kind)
    check_operands(t, a, b)
    if b.op.constant == 0:
        raise t.raises("this divides by zero", "correct the divisor")
    halves = kind.rounding not in ("floor", "toward_zero")
    scale = kind.fraction_bits + halves + fraction_bits(b.type) - fraction_bits(a.type)
    x, y = t.shl(a.op, max(scale, 0)), t.shl(b.op, max(-scale, 0))
    if kind.rounding == "toward_zero":
        size = t.op(Kind.FLOORDIV, floats.absolute_integer(t, x), floats.absolute_integer(t, y))
        return _fitted(t, t.select(t.xor(t.lt(x, 0), t.lt(y, 0)), t.sub(0, size), size), kind)
    quotient, drop = t.op(Kind.FLOORDIV, x, y), int(halves)
    if kind.rounding in ("nearest_away", "nearest_even"):  # they must tell a tie
        quotient, drop = t.or_(t.shl(quotient, 1), t.not_(t.eq(t.op(Kind.MOD, x, y), 0))), 2
    return _fitted(t, rescaled(t, quotient, drop, kind.rounding), kind)


def _fitted(t: Trace, raw: Op, kind: Sized) -> Scalar:
    values, raw = range_of(kind), t.known(raw)
    if kind.overflow == "saturate":
        return value_of(kind, t.minimum(t.maximum(raw, values.lo), values.hi))
    return value_of(kind, t.op(Kind.WRAP, raw, attr=values))


def _scaled_float(t: Trace, x: Scalar, kind: Sized) -> Op:
    """A float in units of a quarter of the type's last place, with a sticky last bit, and no more bits than matter."""
    f, kept = format_of(x.type), kind.bits + 2
    field = t.field(x.op, f.fraction_bits, f.exponent_bits)
    significand = t.wrap(x.op, f.fraction_bits)
    significand = t.or_(t.shl(t.not_(t.eq(field, 0)), f.fraction_bits), significand)
    exponent = t.maximum(field, 1) if kind.fraction_bits + 2 >= f.bias else field  # or subnormals are all sticky
    # The significand starts just above the bits that are kept, and moves down.
    count = t.sub(kept + f.bias + f.fraction_bits - kind.fraction_bits - 2, exponent)
    count = t.minimum(t.maximum(count, 0), kept + f.precision)
    size = t.wrap(t.shr(t.shl(significand, kept), count), kept)
    dropped = t.xor(t.shr(t.shl(-1, count), kept), -1)
    size = t.or_(size, t.not_(t.eq(t.and_(significand, dropped), 0)))
    if kind.overflow == "saturate":
        too_large = t.not_(t.lt(field, min(max(f.bias + kind.bits - kind.fraction_bits, 1), f.special)))
        if f.bias + kind.bits - kind.fraction_bits < 1:  # then even a subnormal number may be too large
            too_large = t.or_(too_large, t.lt(0, t.shr(t.shl(significand, kept), t.add(count, kept))))
        size = t.or_(t.shl(too_large, kept), size)
    return t.select(floats.sign(t, x.op, f), t.sub(0, size), size)
