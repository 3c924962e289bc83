"""Sines and cosines, from a quarter of a wave, and the angle of a point, from an eighth of a circle."""

import functools
from collections.abc import Callable

from ipgen.lang.hints import unroll
from ipgen.numerics.bits import bit, inverted_if, low, negated_if, nonrestoring_step, signed
from ipgen.numerics.fixed.scales import GUARD, Scales, moved
from ipgen.numerics.polynomials import piecewise
from ipgen.numerics.reals import fixed, real

_TABLE_BITS = 10  # a quarter wave of no more steps fits one block RAM, and needs no multiplier
_PHASE_GUARD = 5  # bits of a phase, in half turns, beyond those of its sine
_NEAR_BITS = 4  # above the point: an angle from -8 to 8 radians takes one product
_DIGIT_BITS = 6  # of the rest of an angle, which address a table of one LUT a bit


def of_half_turns(quadrants: int, scales: Scales) -> Callable[[int], int]:
    """`sin(pi * x)`, that many right angles on."""
    fraction = scales.fraction
    if fraction - 1 <= _TABLE_BITS:
        kept = max(fraction, 2)
        quarter = _tabulated_quarter(kept - 1, scales.point)
    else:
        kept, quarter = scales.point + _PHASE_GUARD, _fitted_quarter(scales.point)

    def sine(x: int) -> int:
        phase = moved(x, fraction, kept)
        quadrant = low(phase >> kept - 1, 2) + quadrants
        return negated_if(quarter(low(phase, kept - 1), bit(quadrant, 0)), bit(quadrant, 1))

    return sine


def of_radians(quadrants: int, scales: Scales) -> Callable[[int], int]:
    """`sin(x)`, that many right angles on. Those come last, so a sine and a cosine have the same reduction."""
    kept = max(scales.point + _PHASE_GUARD, _TABLE_BITS + 2)
    reduce, finish = _half_turns(scales, kept), of_half_turns(quadrants, scales._replace(fraction=kept))
    return lambda x: finish(reduce(x))


def _half_turns(scales: Scales, kept: int) -> Callable[[int], int]:
    """A function for `x / pi`, modulo 2, with `kept` fraction bits.

    The angle is cut into signed digits, so those that it is too small to have are 0, and add nothing.
    """
    given, fraction = scales.fraction, min(max(scales.fraction, 0), kept - 1)
    factor_point, point = kept + 3, kept + 4
    factor, near_bits = fixed(1 / real.pi, factor_point), fraction + _NEAR_BITS
    tables = [_digit_phases(weight, point) for weight in range(_NEAR_BITS, scales.bits - given + 2, _DIGIT_BITS)]

    def reduce(x: int) -> int:
        x = moved(x, given, fraction)
        phase = moved(signed(x, near_bits) * factor, fraction + factor_point, point)
        rest = (x >> near_bits - 1) + 1 >> 1
        for table in unroll(tables):
            phase += table[low(rest, _DIGIT_BITS)]
            rest = (rest >> _DIGIT_BITS - 1) + 1 >> 1
        return low(phase >> point - kept, kept + 1)

    return reduce


@functools.cache
def _digit_phases(weight: int, point: int) -> tuple[int, ...]:
    angles = (real.ldexp(signed(digit, _DIGIT_BITS), weight) for digit in range(1 << _DIGIT_BITS))
    return tuple(low(fixed(angle / real.pi, point), point + 1) for angle in angles)


@functools.cache
def _tabulated_quarter(bits: int, point: int) -> Callable[[int, int], int]:
    """A function from a fraction of a right angle to its sine, or if `falling` to its cosine."""
    table = tuple(fixed(real.sinpi(real.ldexp(step, -bits - 1)), point) for step in range(1 << bits))

    def quarter(position: int, falling: int) -> int:
        size = table[low(negated_if(position, falling), bits)]
        peak = falling & int(position == 0)  # which wraps to the first entry, a zero
        return size | peak << point

    return quarter


@functools.cache
def _fitted_quarter(point: int) -> Callable[[int, int], int]:
    """The same by a polynomial. A position stands for the middle of its last place, so inverters mirror it."""
    bits, half = point + _PHASE_GUARD - 1, real.ldexp(1, -point - 1)
    curve = piecewise([lambda u: real.sinpi(u / 2) + half], bits, point + GUARD, truncated=True)
    return lambda position, falling: low(curve(low(inverted_if(position, falling), bits)) >> GUARD, point + 1)


def angle_of_point(scales: Scales) -> Callable[[int, int], int]:
    """`atan2(y, x)`. The smaller coordinate is divided by the larger one, exactly, so neither needs normalising."""
    width, steps = max(scales.bits, 1), scales.point + 2
    curve, starts = _arctangent(steps, scales.point + GUARD)

    def atan2(y: int, x: int) -> int:
        below, left = int(y < 0), int(x < 0)
        height, reach = abs(y), abs(x)
        steep = int(reach < height)
        remainder = reach if steep else height
        divisor = height if steep else reach | int(x == 0)  # the origin's angle is 0
        ratio, overdrawn = 0, 0
        for _ in unroll(range(steps)):
            remainder, overdrawn = nonrestoring_step(remainder << 1 | overdrawn, overdrawn, divisor, width)
            ratio = ratio << 1 | overdrawn ^ 1
        return starts[below << 2 | left << 1 | steep] + inverted_if(curve(ratio), below ^ left ^ steep) >> GUARD

    return atan2


@functools.cache
def _arctangent(bits: int, point: int) -> tuple[Callable[[int], int], tuple[int, ...]]:
    """The curve, and the axis that each octant starts from, with what rounds the sum and completes a negation."""
    right_angles = (0, 1, 2, 1, 0, -1, -2, -1)
    starts = tuple(
        fixed(count * real.pi / 2, point) + (1 << GUARD - 1) + octant.bit_count() % 2
        for octant, count in enumerate(right_angles)
    )
    return piecewise([real.atan], bits, point, truncated=True), starts
