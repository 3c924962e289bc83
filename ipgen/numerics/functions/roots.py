"""Reciprocals and roots. The exponent is divided, and what remains of it picks one of the significand's curves."""

from collections.abc import Callable

from ipgen.numerics.bits import bit, low, shifted_right
from ipgen.numerics.formats import Format, is_nan, is_special, is_zero, magnitude_of, sign_of, unpack_normalized
from ipgen.numerics.polynomials import piecewise
from ipgen.numerics.products import truncated_product
from ipgen.numerics.reals import real
from ipgen.numerics.rounding import denormalize, join, rounder


def reciprocal(bits: int, point: int) -> Callable[[int], int]:
    """A function from the fraction of a significand `m` to `2 / m`."""
    return piecewise([lambda u: 2 / (1 + u)], bits, point)


def square_root(bits: int, point: int) -> Callable[[int], int]:
    """A function from the fraction of a significand `m` to the root of `m`, or of `2 * m` if the bit above is set."""
    return piecewise([lambda u: real.sqrt(1 + u), lambda u: real.sqrt(2 + 2 * u)], bits, point)


def reciprocal_square_root(f: Format) -> Callable[[int], int]:
    point = f.precision + 3
    curve = piecewise([lambda u: 2 / real.sqrt(1 + u), lambda u: 2 / real.sqrt(2 + 2 * u)], f.fraction_bits, point)
    parts = rounder(f, point + 1, 0)

    def rsqrt(x: int) -> int:
        exponent, significand = unpack_normalized(f, x)
        n = exponent - f.bias
        value = curve(bit(n, 0) << f.fraction_bits | low(significand, f.fraction_bits))
        zero = is_zero(f, x)
        nan = is_nan(f, x) | (sign_of(f, x) == 1) & (zero ^ True)
        return join(f, sign_of(f, x), parts(f.bias - 1 - (n >> 1), value), is_special(f, x), zero, nan)

    return rsqrt


def cube_root(f: Format) -> Callable[[int], int]:
    point = f.precision + 3
    curve = piecewise([lambda u, n=n: real.cbrt(2**n * (1 + u)) for n in range(3)], f.fraction_bits, point)
    parts = rounder(f, point + 1, 0)
    shift = f.exponent_bits + 4
    third = (1 << shift) // 3 + 1

    def cbrt(x: int) -> int:
        exponent, significand = unpack_normalized(f, x)
        tripled = exponent + 2 * f.bias  # three times the result's exponent, with its bias
        exponent = tripled * third >> shift
        value = curve(min(low(tripled - 3 * exponent, 2), 2) << f.fraction_bits | low(significand, f.fraction_bits))
        return join(f, sign_of(f, x), parts(exponent, value), is_zero(f, x), is_special(f, x), is_nan(f, x))

    return cbrt


def by_size(f: Format, x: int, y: int) -> tuple[bool, int, int]:
    """Whether `y` is larger in size than `x`, the larger size and the smaller one. A NaN is larger than any number."""
    x, y = magnitude_of(f, x), magnitude_of(f, y)
    swap = x < y
    return swap, y if swap else x, x if swap else y


def hypotenuse(f: Format) -> Callable[[int, int], int]:
    point = f.precision + 3
    guard = point - 1 - f.fraction_bits
    square = truncated_product(point, point, point - 2)
    root, parts = square_root(point, point), rounder(f, f.precision + 1, 0)
    infinity = f.special << f.fraction_bits

    def hypot(x: int, y: int) -> int:
        _, larger, smaller = by_size(f, x, y)
        exponent, a = unpack_normalized(f, larger)
        other, b = unpack_normalized(f, smaller)
        b = shifted_right(b << guard, exponent - other, point)
        total = square(b, b, a * a << point >> 2 * f.fraction_bits)  # from 1 to 8
        fours, twos = bit(total, point + 2), bit(total, point + 1)
        total = total >> 2 if fours else total >> 1 if twos else total
        value = root((twos & (fours ^ 1)) << point | low(total, point))
        exponent, value = denormalize(exponent + fours, value >> point - f.precision, f.precision + 2)
        nan = is_nan(f, larger) & (smaller != infinity)
        return join(f, 0, parts(exponent, value), larger == 0, is_special(f, larger), nan)

    return hypot
