"""The reduction of an angle, and the sine and tangent of a reduced one. A cosine is the sine of the next quadrant."""

import functools
from collections.abc import Callable

from ipgen.numerics.angles import Angle
from ipgen.numerics.bits import bit, inverted_if, leading_zeros, low, top_bits
from ipgen.numerics.formats import Format, is_special, sign_of, unpack
from ipgen.numerics.functions.roots import reciprocal
from ipgen.numerics.polynomials import piecewise
from ipgen.numerics.products import truncated_product
from ipgen.numerics.reals import real
from ipgen.numerics.rounding import denormalize, join, rounder

_WINDOW_INDEX_BITS = 6  # of the exponent. Its other bits shift the window


def _two_over_pi(point: int) -> int:
    context = real.clone()
    context.prec = point + 64
    return int(context.ldexp(2 / context.pi, point))


@functools.cache
def cancelled_bits(f: Format) -> int:
    """No float from 1 up is closer than `2**-n` right angles to a whole number of them.

    At each exponent, the closest multiple below a bound is a convergent of the continued fraction.
    """
    point = 4 * f.precision
    constant, closest = _two_over_pi(f.bias + point), 1 << point
    for exponent in range(-f.fraction_bits, f.bias - f.fraction_bits + 1):
        before, distance, earlier, multiple = 1 << point, low(constant >> f.bias - exponent, point), 0, 1
        while multiple >> f.precision == 0:
            closest, steps = min(closest, distance), before // distance
            before, distance, earlier, multiple = distance, before % distance, multiple, earlier + steps * multiple
    return point + 1 - closest.bit_length()


def reduction(f: Format) -> Callable[[int], int]:
    """Payne and Hanek's: the significand times the bits of 2/pi that give neither whole turns nor too little."""
    layout = Angle(f)
    point, smallest = layout.point, f.bias - f.precision // 2 - 1  # the exponent below which an angle is tiny
    slack = max(cancelled_bits(f), f.bias - smallest + 1)
    bits = slack + point + 1  # of the right angle's fraction
    window_bits = 2 + bits + f.precision
    shift_bits = max(f.exponent_bits - _WINDOW_INDEX_BITS, 0)
    reach = (1 << shift_bits) - 1
    constant = _two_over_pi(f.special - f.bias + bits + 1)  # as the largest exponent needs it
    windows = tuple(
        low(constant >> f.special - reach - first, window_bits + reach) for first in range(0, f.special + 1, reach + 1)
    )

    def angle(x: int) -> int:
        exponent, significand = unpack(f, x)
        window = low(windows[exponent >> shift_bits] >> (exponent & reach ^ reach), window_bits)
        turned = low(significand * window, window_bits) >> f.precision
        past_half = bit(turned, bits - 1)
        rest = low(inverted_if(turned, past_half), bits - 1)
        negative = sign_of(f, x)
        quadrant = low(inverted_if((turned >> bits) + past_half, negative) + negative, 2)

        tiny = exponent < smallest
        if tiny:
            significand <<= point - f.fraction_bits
        else:
            distance = leading_zeros(rest >> bits - slack, slack - 1)
            exponent = f.bias - 2 - distance
            significand = top_bits(rest, distance, bits - 1, point + 1)
        size = exponent, significand, rest >> bits - 1 - point
        return layout.pack(quadrant, negative ^ past_half, is_special(f, x), tiny, size)

    return angle


def _finisher(f: Format, width: int, slack: int) -> Callable[[int, int], tuple[int, int]]:
    """As `rounder`. Only in a format of short range can a rest that is not tiny be too small for a normal float."""
    parts = rounder(f, width, slack, subnormal=True)
    if cancelled_bits(f) < f.bias - 1:
        return lambda exponent, value: parts(low(exponent, f.exponent_bits), low(value, width))

    def underflowing(exponent: int, value: int) -> tuple[int, int]:
        exponent, value = denormalize(exponent, low(value, width), width)
        return parts(exponent, value)

    return underflowing


def sine(f: Format) -> Callable[[int], int]:
    """The rest times a ratio, or in an odd quadrant 1/2 times twice the cosine of the rest."""
    layout = Angle(f)
    point, ratio_point = layout.point, f.precision + 3
    curves = [lambda u: real.sinpi(u / 4) / (u / 2), lambda u: 2 * real.cospi(u / 4)]
    curve = piecewise(curves, point, ratio_point, truncated=True)
    times, parts = truncated_product(point + 1, ratio_point + 2, ratio_point), _finisher(f, point + 2, 1)

    def sin(angle: int) -> int:
        quadrant, negative, nan, tiny = layout.flags(angle)
        exponent, significand, position = layout.size(angle)
        odd = bit(quadrant, 0)
        ratio = curve(odd << point | position)
        if odd:
            negative, exponent, significand = 0, f.bias - 1, 1 << point
        elif tiny:
            ratio = 1 << ratio_point
        value = times(significand, ratio, 0)
        return join(f, negative ^ quadrant >> 1, parts(exponent + 1, value), False, False, nan)

    return sin


def tangent(f: Format) -> Callable[[int], int]:
    """The rest times a ratio, or in an odd quadrant its reciprocal times another."""
    layout = Angle(f)
    point = layout.point
    curves = [lambda u: real.tan(real.pi * u / 4) / (u / 2), lambda u: u * real.cot(real.pi * u / 4)]
    curve, inverse = piecewise(curves, point, point, truncated=True), reciprocal(point, point)
    times, parts = truncated_product(point + 2, point + 2, point), _finisher(f, point + 3, 3)

    def tan(angle: int) -> int:
        quadrant, negative, nan, tiny = layout.flags(angle)
        exponent, significand, position = layout.size(angle)
        odd = bit(quadrant, 0)
        ratio, factor = curve(odd << point | position), significand
        if odd:
            exponent, factor = 2 * f.bias - 2 - exponent, inverse(low(significand, point))
        elif tiny:
            ratio = 1 << point
        value = times(factor, ratio, 0)
        return join(f, negative ^ odd, parts(exponent + 2, value), False, False, nan)

    return tan
