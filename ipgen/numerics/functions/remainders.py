"""C's `fmod`, which is exact. With significands `a` and `b` and exponents `gap` apart, it is `a * 2**gap % b`.

Long division would take a step for each place of the gap, which is thousands in an f64. The power of two is found
modulo `b` instead: by squaring and doubling, or from a table if `b` is a constant.
"""

from collections.abc import Callable

from ipgen.lang.hints import unroll
from ipgen.numerics.bits import bit, low, signed
from ipgen.numerics.formats import Format, is_nan, is_special, magnitude_of, sign_of, unpack, unpack_normalized
from ipgen.numerics.functions.roots import reciprocal
from ipgen.numerics.products import truncated_product
from ipgen.numerics.rounding import denormalize, join, rounder

_MOST_POWERS = 512  # in a constant's table: the depth of a block RAM at its widest


def _reducer(f: Format, bits: int) -> Callable[[int, int, int], int]:
    """Barrett's: a function for a number that is congruent to `x`, and smaller in size than the modulus.

    `x` has `bits` bits and a sign. `inverse` is 2 over the modulus's significand, with `bits - precision + 6` fraction
    bits. The quotient is rounded to nearest, so it may be wrong by up to a half.
    """
    precision, guard = f.precision, 4
    times = truncated_product(bits - precision + guard + 1, bits - precision + 8, bits - precision + 7)

    def reduced(x: int, modulus: int, inverse: int) -> int:
        quotient = times(x << guard + 1 >> precision, inverse, 1 << guard - 1) >> guard
        return signed(x - low(quotient, precision + 1) * modulus, precision + 1)

    return reduced


def _finisher(f: Format) -> Callable[[int, int, int, bool, bool], int]:
    """A function that makes the result of a remainder, whose top bit has that exponent."""
    parts = rounder(f, f.precision + 1, f.precision, subnormal=True)

    def finish(x: int, exponent: int, rest: int, unchanged: bool, nan: bool) -> int:
        zero = rest == 0
        exponent, rest = denormalize(exponent, rest, f.precision)
        nan |= is_special(f, x)
        result = join(f, sign_of(f, x), parts(exponent, rest << 1), zero, False, nan)
        return x if unchanged & (nan ^ True) else result

    return finish


def remainder(f: Format) -> Callable[[int, int], int]:
    precision, bits = f.precision, 2 * f.precision + 1
    widest_gap = f.special + f.fraction_bits
    squarings = next(count for count in range(f.width) if widest_gap >> count < bits)
    inverse_of, reduced, finish = reciprocal(f.fraction_bits, precision + 7), _reducer(f, bits), _finisher(f)

    def fmod(x: int, y: int) -> int:
        above, a = unpack(f, x)
        exponent, b = unpack_normalized(f, y)
        gap, inverse = low(above - exponent, widest_gap.bit_length()), inverse_of(low(b, f.fraction_bits))
        power = reduced(low(1 << (gap >> squarings), bits), b, inverse)
        for place in unroll(range(squarings - 1, -1, -1)):
            power = reduced(low(power * power, bits - 1) << bit(gap, place), b, inverse)
        rest = reduced(a * power, b, inverse)
        rest = low(rest + (b if rest < 0 else 0), precision)
        unchanged = magnitude_of(f, x) < magnitude_of(f, y)
        return finish(x, exponent, rest, unchanged, is_nan(f, y) | (magnitude_of(f, y) == 0))

    return fmod


def remainder_by_constant(f: Format, divisor: int) -> Callable[[int], int]:
    """`divisor` is the bits of a finite positive float. Only the odd part of its significand needs a reduction."""
    precision, finish = f.precision, _finisher(f)
    exponent, b = unpack_normalized(f, divisor)
    twos = (b & -b).bit_length() - 1
    odd, widest_gap = b >> twos, f.special - exponent
    odd_bits, shift_bits = odd.bit_length(), (widest_gap // _MOST_POWERS).bit_length()
    powers = tuple(pow(2, gap, odd) for gap in range(0, widest_gap + 1, 1 << shift_bits))
    bits = precision + odd_bits + (1 << shift_bits) - 1
    # A quotient from this reciprocal is right, or short by one.
    drop = max(odd_bits - 3, 0)
    inverse, times = (1 << bits + 2) // odd, truncated_product(bits - drop, bits + 3 - odd_bits, bits - drop - 1)

    def fmod(x: int) -> int:
        above, a = unpack(f, x)
        gap = max(above - exponent, 0)
        # The bits that stay below the divisor's lowest one pass straight through.
        left = max(gap - twos, 0)
        spread = a << min(gap, twos)
        rest = 0
        if odd > 1:
            product = (spread >> twos << low(left, shift_bits)) * powers[left >> shift_bits]
            rest = low(product - (times(product >> drop, inverse, 0) >> 3) * odd, odd_bits + 1)
            rest = low(rest - odd if rest >= odd else rest, odd_bits)
        return finish(x, exponent, rest << twos | low(spread, twos), magnitude_of(f, x) < divisor, False)

    return fmod
