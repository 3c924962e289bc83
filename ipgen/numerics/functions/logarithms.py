"""Logarithms of `2**n * m`, with `m` from 3/4 to 3/2. That of `m` is `m - 1` times a ratio, so nothing cancels."""

from collections.abc import Callable

from ipgen.numerics.bits import bit, inverted_if, low, negated_if, normalize, shifted_right, signed
from ipgen.numerics.formats import Format, is_nan, is_special, is_zero, magnitude_of, sign_of, unpack, unpack_normalized
from ipgen.numerics.polynomials import piecewise
from ipgen.numerics.products import truncated_product
from ipgen.numerics.reals import Real, fixed, real
from ipgen.numerics.rounding import join, rounder


def _ratio(scale: Real, bits: int, point: int) -> Callable[[int], int]:
    """A function of a significand's fraction. The logarithm of `m` is that times the fraction, read as signed."""
    curves = [
        lambda u: scale * real.ln(1 + u / 2) / (u / 2),
        lambda u: scale * real.ln((3 + u) / 4) / ((u - 1) / 2),
    ]
    return piecewise(curves, bits - 1, point)


def fixed_logarithm(f: Format, scale: Real, point: int) -> tuple[Callable[[int], tuple[int, int]], int]:
    """A function for the sign and the size of `scale * ln(abs(x))`, and the size's whole bits. `scale` is from 1 to 2.

    The size has `point + fraction_bits` fraction bits, so that even the smallest has about `point` significant ones.
    """
    fraction_bits = f.fraction_bits
    ratio, step = _ratio(scale, fraction_bits, point), fixed(scale * real.ln2, point)
    whole = int(scale * real.ln2 * (f.bias + fraction_bits) + 1).bit_length()

    def size_of(x: int) -> tuple[int, int]:
        exponent, significand = unpack_normalized(f, x)
        fraction = low(significand, fraction_bits)
        n = exponent + bit(fraction, fraction_bits - 1) - f.bias
        product = signed(fraction, fraction_bits) * ratio(fraction)
        total = (product >> fraction_bits) + n * step << fraction_bits | low(product, fraction_bits)
        negative = int(exponent < f.bias)
        return negative, low(inverted_if(total, negative), whole + point + fraction_bits)

    return size_of, whole


def logarithm(f: Format, base: Real) -> Callable[[int], int]:
    doublings = 1 - real.frexp(1 / real.ln(base))[1]
    scale = real.ldexp(1 / real.ln(base), doublings)
    point = f.precision + 3 + (scale < real.sqrt(2))  # a larger scale gives a significant bit by itself
    size_of, whole = fixed_logarithm(f, scale, point)
    parts = rounder(f, whole + point + f.fraction_bits, whole + f.precision)
    one, exponent = f.bias << f.fraction_bits, f.bias + whole - 1 - doublings

    def log(x: int) -> int:
        negative, size = size_of(x)
        zero = is_zero(f, x)
        nan = is_nan(f, x) | (sign_of(f, x) == 1) & (zero ^ True)
        return join(f, negative, parts(exponent, size), x == one, zero | is_special(f, x), nan)

    return log


def logarithm_of_one_more(f: Format) -> Callable[[int], int]:
    """Below 1/4, `x` itself stands for `m - 1`, so the bits that `1 + x` loses reach only the ratio."""
    point, bits = f.precision + 6, f.precision + 4
    ratio, step = _ratio(1, bits, point), fixed(real.ln2, point)
    times = truncated_product(bits - 1, point + 1, bits)
    whole = int(real.ln2 * (f.bias + 1) + 1).bit_length()
    parts = rounder(f, whole + point, whole + 3, subnormal=True)
    one, guard = f.bias << f.fraction_bits, bits - 1 - f.fraction_bits

    def log1p(x: int) -> int:
        negative = sign_of(f, x)
        exponent, significand = unpack(f, x)
        if exponent < f.bias:
            n, gap, larger, smaller = 0, f.bias - exponent, 1 << f.fraction_bits, significand
        else:
            n, gap, larger, smaller = exponent - f.bias, exponent - f.bias, significand, 1 << f.fraction_bits
        aligned = shifted_right(smaller << guard, gap, bits)
        total = low((larger << guard) + negated_if(aligned, negative), bits + 1)
        total, distance = normalize(total, bits + 1)
        fraction, halved = low(total, bits), bit(total, bits - 1)

        small = exponent < f.bias - 2
        factor = significand << bits - f.fraction_bits - 2 if small else signed(fraction, bits)
        value = times(factor, ratio(fraction), (n + halved + 1 - distance) * step)
        size = low(inverted_if(value, 0 if small else negative), whole + point)
        exponent = (exponent + halved + 2 if small else f.bias) + whole - 1

        nan = is_nan(f, x) | (negative == 1) & (magnitude_of(f, x) > one)
        infinite = is_special(f, x) | (x == 1 << f.width - 1 | one)
        return join(f, negative, parts(exponent, size), False, infinite, nan)

    return log1p
