"""What floats need besides arithmetic, made of integer operations on their bits."""

from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range

FRACTION_BITS = {32: 23, 64: 52}


def holds_exactly(values: Range, width: int) -> bool:
    """Whether every integer in `values` is a float of this width."""
    largest = max(-values.lo, values.hi)
    if values.lo == values.hi and 0 < largest < 1 << 127:
        largest //= largest & -largest
    return largest <= 2 << FRACTION_BITS[width]


def sign(b: Builder, x: Op, width: int) -> Op:
    return b.field(x, width - 1, 1)


def negate(b: Builder, x: Op, width: int) -> Op:
    return b.xor(x, 1 << width - 1)


def magnitude(b: Builder, x: Op, width: int) -> Op:
    return b.wrap(x, width - 1)


def is_zero(b: Builder, x: Op, width: int) -> Op:
    return b.eq(magnitude(b, x, width), 0)


def is_finite(b: Builder, x: Op, width: int) -> Op:
    exponent_bits = width - 1 - FRACTION_BITS[width]
    return b.not_(b.eq(b.field(x, FRACTION_BITS[width], exponent_bits), (1 << exponent_bits) - 1))


def is_infinite(b: Builder, x: Op, width: int) -> Op:
    return b.and_(b.not_(is_finite(b, x, width)), b.eq(b.wrap(x, FRACTION_BITS[width]), 0))


def is_nan(b: Builder, x: Op, width: int) -> Op:
    return b.and_(b.not_(is_finite(b, x, width)), b.not_(b.eq(b.wrap(x, FRACTION_BITS[width]), 0)))


def equal(b: Builder, x: Op, y: Op, width: int) -> Op:
    same = b.and_(b.eq(x, y), b.not_(is_nan(b, x if x.constant is not None else y, width)))
    return b.or_(same, _both_zero(b, x, y, width))


def less(b: Builder, x: Op, y: Op, width: int) -> Op:
    return b.and_(_ordered(b, x, y, width), _below(b, x, y, width))


def less_or_equal(b: Builder, x: Op, y: Op, width: int) -> Op:
    return b.and_(_ordered(b, x, y, width), b.not_(_below(b, y, x, width)))


def divide_integers(b: Builder, x: Op, y: Op) -> Op:
    """Python's `x / y` for integers, which rounds once even where they are not doubles."""
    negative = b.xor(b.lt(x, 0), b.lt(y, 0))
    x, y = absolute_integer(b, x), absolute_integer(b, y)
    # With two spare bits in the quotient, setting its lowest for any remainder rounds as the exact quotient would.
    spare = b.add(b.sub(b.op(Kind.BIT_LENGTH, y), b.op(Kind.BIT_LENGTH, x)), FRACTION_BITS[64] + 3)
    scale = b.op(Kind.MAX, spare, 0)
    scaled = b.wrap(b.shl(x, scale), max(x.type.width, y.type.width + FRACTION_BITS[64] + 3))
    inexact = b.not_(b.eq(b.op(Kind.MOD, scaled, y), 0))
    rounded = to_double(b, b.or_(b.wrap(b.op(Kind.FLOORDIV, scaled, y), max(x.type.width, 57)), inexact))
    quotient = b.select(b.eq(x, 0), 0, b.wrap(b.sub(rounded, b.shl(scale, FRACTION_BITS[64])), 63))
    return b.or_(b.shl(negative, 63), quotient)


def to_double(b: Builder, x: Op) -> Op:
    """`float(x)`, even for an integer that is too wide for ITOF."""
    if x.type.within(Range.of_bits(65, signed=True)):
        return b.op(Kind.ITOF, x, attr=64)
    size = absolute_integer(b, x)
    excess = b.op(Kind.MAX, b.sub(b.op(Kind.BIT_LENGTH, size), 64), 0)
    top = b.wrap(b.shr(size, excess), 64)
    rounded = b.op(Kind.ITOF, b.or_(top, b.not_(b.eq(b.shl(top, excess), size))), attr=64)
    return b.or_(b.shl(b.lt(x, 0), 63), b.wrap(b.add(rounded, b.shl(excess, FRACTION_BITS[64])), 63))


def absolute_integer(b: Builder, x: Op) -> Op:
    if not x.type.signed:
        return x
    return b.assume(b.select(b.lt(x, 0), b.sub(0, x), x), Range(0, max(-x.type.lo, x.type.hi)))


def _both_zero(b: Builder, x: Op, y: Op, width: int) -> Op:
    return b.and_(is_zero(b, x, width), is_zero(b, y, width))


def _ordered(b: Builder, x: Op, y: Op, width: int) -> Op:
    return b.not_(b.or_(is_nan(b, x, width), is_nan(b, y, width)))


def _below(b: Builder, x: Op, y: Op, width: int) -> Op:
    """`x < y`, if neither is NaN."""
    if is_zero(b, y, width).constant:
        return b.and_(sign(b, x, width), b.not_(is_zero(b, x, width)))
    if is_zero(b, x, width).constant:
        return b.and_(b.not_(sign(b, y, width)), b.not_(is_zero(b, y, width)))
    return b.and_(b.lt(_key(b, x, width), _key(b, y, width)), b.not_(_both_zero(b, x, y, width)))


def _key(b: Builder, x: Op, width: int) -> Op:
    """An integer that sorts as the float does, but with -0.0 just below 0.0."""
    return b.xor(magnitude(b, x, width), b.shr(b.wrap(x, width, signed=True), width - 1))
