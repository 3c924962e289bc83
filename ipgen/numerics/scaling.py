"""`ldexp` and `frexp`, on bit patterns."""

from collections.abc import Callable

from ipgen.numerics.bits import low, normalize, shift_and_jam
from ipgen.numerics.formats import Format, is_nan, is_special, is_zero, pack, round_and_pack, sign_of, unpack


def scaler(f: Format) -> Callable[[int, int], int]:
    reach = f.special + f.precision  # any further, and every result is a zero or an infinity

    def ldexp(x: int, count: int) -> int:
        exponent, significand = unpack(f, x)
        significand, distance = normalize(significand, f.precision)
        exponent += min(max(count, -reach), reach) - distance
        unrounded = shift_and_jam(significand << 2, max(1 - exponent, 0), f.precision + 2)
        infinite = is_special(f, x) | ((exponent >= f.special) & (significand != 0))
        return round_and_pack(f, sign_of(f, x), exponent, unrounded, infinite, is_nan(f, x))

    return ldexp


def splitter(f: Format) -> Callable[[int], tuple[int, int]]:
    def frexp(x: int) -> tuple[int, int]:
        exponent, significand = unpack(f, x)
        significand, distance = normalize(significand, f.precision)
        if is_special(f, x) | is_zero(f, x):
            return x, 0
        return low(
            pack(f, sign_of(f, x), f.bias - 1, significand, False, False), f.width
        ), exponent - distance - f.bias + 1

    return frexp
