"""What floats need besides arithmetic, made of integer operations on their bits."""

from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range
from ipgen.numerics.formats import F64, Format

_DOUBLE_SIGN = 63  # the position of the bit
_QUOTIENT_BITS = F64.fraction_bits + 3  # a double's significand, a guard bit and a sticky bit


def holds_exactly(values: Range, f: Format) -> bool:
    """Whether every integer in `values` is a float of this format."""
    largest = max(-values.lo, values.hi)
    if values.lo == values.hi and 0 < largest < 1 << min(f.bias, 127):
        largest //= largest & -largest  # a constant's trailing zeros go into the exponent
    return largest <= 2 << f.fraction_bits


def sign(b: Builder, x: Op, f: Format) -> Op:
    return b.field(x, f.width - 1, 1)


def negate(b: Builder, x: Op, f: Format) -> Op:
    return b.xor(x, 1 << f.width - 1)


def magnitude(b: Builder, x: Op, f: Format) -> Op:
    return b.wrap(x, f.width - 1)


def is_zero(b: Builder, x: Op, f: Format) -> Op:
    return b.eq(magnitude(b, x, f), 0)


def is_finite(b: Builder, x: Op, f: Format) -> Op:
    exponent = b.field(x, f.fraction_bits, f.exponent_bits)
    return b.not_(b.eq(exponent, f.special))


def is_infinite(b: Builder, x: Op, f: Format) -> Op:
    return b.and_(b.not_(is_finite(b, x, f)), _fraction_is_zero(b, x, f))


def is_nan(b: Builder, x: Op, f: Format) -> Op:
    return b.and_(b.not_(is_finite(b, x, f)), b.not_(_fraction_is_zero(b, x, f)))


def equal(b: Builder, x: Op, y: Op, f: Format) -> Op:
    # Where the bits are equal, either side can be tested for NaN. A constant's test folds away.
    tested = x if x.constant is not None else y
    same = b.and_(b.eq(x, y), b.not_(is_nan(b, tested, f)))
    return b.or_(same, _both_zero(b, x, y, f))


def less(b: Builder, x: Op, y: Op, f: Format) -> Op:
    return b.and_(_ordered(b, x, y, f), _below(b, x, y, f))


def less_or_equal(b: Builder, x: Op, y: Op, f: Format) -> Op:
    return b.and_(_ordered(b, x, y, f), b.not_(_below(b, y, x, f)))


def divide_integers(b: Builder, x: Op, y: Op) -> Op:
    """Python's `x / y` for integers, which rounds once even where they are not doubles."""
    negative = b.xor(b.lt(x, 0), b.lt(y, 0))
    x = absolute_integer(b, x)
    y = absolute_integer(b, y)
    # Scale the dividend, so that the quotient has two bits more than a double keeps.
    shortfall = b.sub(b.op(Kind.BIT_LENGTH, y), b.op(Kind.BIT_LENGTH, x))
    scale = b.op(Kind.MAX, b.add(shortfall, _QUOTIENT_BITS), 0)
    scaled = b.wrap(b.shl(x, scale), max(x.type.width, y.type.width + _QUOTIENT_BITS))
    # A sticky bit for any remainder then makes it round as the exact quotient would.
    sticky = b.not_(b.eq(b.op(Kind.MOD, scaled, y), 0))
    quotient = b.wrap(b.op(Kind.FLOORDIV, scaled, y), max(x.type.width, _QUOTIENT_BITS + 2))
    rounded = to_double(b, b.or_(quotient, sticky))
    # The exponent takes the scale back.
    zero = b.eq(x, 0)
    unscaled = b.wrap(b.sub(rounded, b.shl(scale, F64.fraction_bits)), _DOUBLE_SIGN)
    size = b.select(zero, 0, unscaled)
    return b.or_(b.shl(negative, _DOUBLE_SIGN), size)


def to_double(b: Builder, x: Op) -> Op:
    """`float(x)`, even for an integer that is too wide for ITOF."""
    if x.type.within(Range.of_bits(65, signed=True)):
        return b.op(Kind.ITOF, x, attr=F64)
    # Convert the top 64 bits, with a sticky bit for the rest, and add what was dropped to the exponent.
    size = absolute_integer(b, x)
    excess = b.op(Kind.MAX, b.sub(b.op(Kind.BIT_LENGTH, size), 64), 0)
    top = b.wrap(b.shr(size, excess), 64)
    sticky = b.not_(b.eq(b.shl(top, excess), size))
    rounded = b.op(Kind.ITOF, b.or_(top, sticky), attr=F64)
    sign_bit = b.shl(b.lt(x, 0), _DOUBLE_SIGN)
    rescaled = b.wrap(b.add(rounded, b.shl(excess, F64.fraction_bits)), _DOUBLE_SIGN)
    return b.or_(sign_bit, rescaled)


def absolute_integer(b: Builder, x: Op) -> Op:
    if not x.type.signed:
        return x
    return b.assume(b.select(b.lt(x, 0), b.sub(0, x), x), Range(0, max(-x.type.lo, x.type.hi)))


def _fraction_is_zero(b: Builder, x: Op, f: Format) -> Op:
    return b.eq(b.wrap(x, f.fraction_bits), 0)


def _both_zero(b: Builder, x: Op, y: Op, f: Format) -> Op:
    return b.and_(is_zero(b, x, f), is_zero(b, y, f))


def _ordered(b: Builder, x: Op, y: Op, f: Format) -> Op:
    return b.not_(b.or_(is_nan(b, x, f), is_nan(b, y, f)))


def _below(b: Builder, x: Op, y: Op, f: Format) -> Op:
    """`x < y`, if neither is NaN."""
    if is_zero(b, y, f).constant:
        return b.and_(sign(b, x, f), b.not_(is_zero(b, x, f)))
    if is_zero(b, x, f).constant:
        return b.and_(b.not_(sign(b, y, f)), b.not_(is_zero(b, y, f)))
    return b.and_(b.lt(_sort_key(b, x, f), _sort_key(b, y, f)), b.not_(_both_zero(b, x, y, f)))


def _sort_key(b: Builder, x: Op, f: Format) -> Op:
    """An integer that sorts as the float does, but with -0.0 just below 0.0."""
    size = magnitude(b, x, f)
    ones_if_negative = b.shr(b.wrap(x, f.width, signed=True), f.width - 1)
    return b.xor(size, ones_if_negative)
