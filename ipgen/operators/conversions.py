"""Conversions between the float formats and integers, and rounding to whole numbers."""

from collections.abc import Callable

from ipgen.ir.types import Range
from ipgen.numerics.bits import jam, low, negated_if, normalize, shift_and_jam
from ipgen.numerics.formats import (
    Format,
    exponent_of,
    is_nan,
    is_special,
    magnitude_of,
    pack,
    round_and_pack,
    sign_of,
    unpack,
    unpack_normalized,
)


def rounder(f: Format, upwards: bool) -> Callable[[int], int]:
    """`np.ceil` if `upwards`, else `np.floor`."""

    def to_whole(a: int) -> int:
        magnitude, exponent = magnitude_of(f, a), exponent_of(f, a)
        away_from_zero = sign_of(f, a) != int(upwards)
        if exponent < f.bias:
            magnitude = f.bias << f.fraction_bits if away_from_zero & (magnitude != 0) else 0
        else:
            below_point = (1 << f.fraction_bits) - 1 >> low(exponent - f.bias, f.exponent_bits)
            magnitude = low((magnitude + (below_point if away_from_zero else 0)) & ~below_point, f.width - 1)
        if is_nan(f, a):
            return pack(f, 0, 0, 0, False, True)
        return sign_of(f, a) << f.width - 1 | magnitude

    return to_whole


def widener(source: Format, target: Format) -> Callable[[int], int]:
    def widen(a: int) -> int:
        # With the same exponents, a subnormal number stays one.
        exponent, significand = unpack(source, a) if source.bias == target.bias else unpack_normalized(source, a)
        exponent += target.bias - source.bias
        significand <<= target.precision - source.precision
        return pack(target, sign_of(source, a), exponent, significand, is_special(source, a), is_nan(source, a))

    return widen


def narrower(source: Format, target: Format) -> Callable[[int], int]:
    width = target.precision + 2

    def narrow(a: int) -> int:
        exponent, significand = unpack(source, a)
        exponent -= source.bias - target.bias
        unrounded = shift_and_jam(jam(significand, source.precision - width), max(1 - exponent, 0), width)
        overflow = exponent >= target.special
        return round_and_pack(target, sign_of(source, a), exponent, unrounded, overflow, is_nan(source, a))

    return narrow


def from_integer(f: Format, operand: Range) -> Callable[[int], int]:
    width = max(-operand.lo, operand.hi, 1).bit_length()

    def itof(x: int) -> int:
        sign = int(x < 0)
        significand, distance = normalize(low(negated_if(x, sign), width), width)
        exponent = f.bias + width - 1 - distance
        if width <= f.precision:
            return pack(f, sign, exponent, significand << f.precision - width, False, False)
        overflow = (exponent >= f.special) & (x != 0)
        return round_and_pack(f, sign, exponent, jam(significand << 2, width - f.precision), overflow, False)

    return itof


def to_integer(f: Format, width: int) -> Callable[[int], int]:
    """Truncates towards zero, and gives the low `width` bits."""
    stages = (width + f.precision - 1).bit_length()

    def ftoi(a: int) -> int:
        significand = 1 << f.fraction_bits | low(a, f.fraction_bits)  # a subnormal is shifted out anyway
        count = f.bias + f.fraction_bits + width - exponent_of(f, a)
        magnitude = low(significand << width >> low(count, stages), width)
        if (count >> stages != 0) | is_special(f, a):
            magnitude = 0
        return low(negated_if(magnitude, sign_of(f, a)), width)

    return ftoi
