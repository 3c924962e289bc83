"""The exponential and the logarithm. Each is a shift, and a polynomial over one octave."""

import functools
from collections.abc import Callable

from ipgen.lang.hints import unroll
from ipgen.numerics.bits import low
from ipgen.numerics.fixed.scales import GUARD, Scales, moved
from ipgen.numerics.polynomials import piecewise
from ipgen.numerics.reals import fixed, real

# A larger result needs more bits to be right in its last place. With no type to say how many, the argument does:
# up to each of these, the result has that many bits above the point.
_BANDS = ((0, 1), (8, 12), (16, 24))


@functools.cache
def largest_argument(fraction: int, point: int, highest: int | None) -> int:
    """The last raw argument whose exponential is at most `highest`, or that is in a band."""
    if highest is None:
        return moved(_BANDS[-1][0], 0, fraction)
    return int(real.floor(real.ldexp(real.log(real.ldexp(highest or 0.5, -point)), fraction)))


def exponential(scales: Scales) -> Callable[[int], int]:
    """`exp(x)`, which saturates."""
    fraction, point, bits, highest = scales
    if highest is None:
        ends = [moved(end, 0, fraction) for end, _ in _BANDS]
        reached = 1 + sum(end < 1 << bits for end in ends[:-1])
        sizes = [whole + point for _, whole in _BANDS[:reached]]
    else:
        ends, sizes = [largest_argument(fraction, point, highest)], [max(highest.bit_length(), 1)]
    bands = [(end, _exponential(fraction, point, size)) for end, size in zip(ends, sizes, strict=False)]
    vanishing = int(real.floor(real.ldexp(-(point + 1) * real.ln2, fraction)))
    beyond = highest or 0

    def exp(x: int) -> int:
        if x <= vanishing:
            return 0
        for end, band in unroll(bands):
            if x <= end:
                return band(x)
        return beyond

    return exp


@functools.cache
def _exponential(given: int, point: int, size: int) -> Callable[[int], int]:
    """For results from a half of their last place up to `size` bits."""
    top = size - point - 1  # the highest power of two
    kept, fraction = size + GUARD - 1, min(given, size + GUARD + 1)
    factor_point = kept + (abs(top) + 1).bit_length()
    factor, curve = fixed(1 / real.ln2, factor_point), _power_of_two(kept)
    count_bits = (size + 1).bit_length()

    def exp(x: int) -> int:
        power = moved(moved(x, given, fraction) * factor, fraction + factor_point, kept)
        halves = low(curve(low(power, kept)) >> GUARD - 1, size + 2) >> low(top - (power >> kept), count_bits)
        return halves + 1 >> 1

    return exp


@functools.cache
def _power_of_two(bits: int) -> Callable[[int], int]:
    return piecewise([lambda u: 2**u], bits, bits, truncated=True)


def logarithm(scales: Scales) -> Callable[[int], int]:
    """`log(x)`, for a positive `x`."""
    kept, point = scales.point + 2, scales.point + GUARD
    curve, rounding = _logarithm_of_significand(kept, point), 1 << GUARD - 1
    octaves = tuple(
        fixed((length - 1 - scales.fraction) * real.ln2, point) + rounding for length in range(scales.bits + 1)
    )

    def log(x: int) -> int:
        length = x.bit_length()
        return octaves[length] + curve(low(x << kept + 1 >> length, kept)) >> GUARD

    return log


@functools.cache
def _logarithm_of_significand(bits: int, point: int) -> Callable[[int], int]:
    return piecewise([real.log1p], bits, point, truncated=True)
