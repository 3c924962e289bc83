"""Exponentials and the hyperbolic sine and cosine. All go by `2**t`, whose whole part is the result's exponent."""

from collections.abc import Callable

from ipgen.numerics.bits import bit, inverted_if, low, shifted_right
from ipgen.numerics.formats import Format, is_nan, is_special, sign_of, unpack
from ipgen.numerics.polynomials import piecewise
from ipgen.numerics.products import truncated_product
from ipgen.numerics.reals import Real, normalized, real
from ipgen.numerics.rounding import denormalize, join, rounder


def whole_bits(f: Format) -> int:
    """Of the largest `t` for which `2**t` and `2**-t` are not both out of range."""
    return (f.bias + f.precision + 1).bit_length()


def to_fixed(f: Format, exponent: int, product: int, point: int) -> tuple[int, bool]:
    """`t` with `point` fraction bits, and whether it is too large for `whole_bits`.

    `product` is from 1 to 4, and has `whole_bits + point - 1` fraction bits. `exponent` has no bias.
    """
    whole = (f.bias + f.precision + 1).bit_length()
    count = whole - 1 - exponent
    t = shifted_right(product, count, whole + point + 1)
    return low(t, whole + point), (count < 0) | (bit(t, whole + point) == 1)


def _scaler(f: Format, factor: Real, point: int) -> Callable[[int], tuple[int, bool]]:
    """A function for `abs(x) * factor`, in the form that `to_fixed` gives."""
    bits = whole_bits(f) + point - 1
    scale, constant = normalized(factor, bits)
    times, exact = truncated_product(f.precision, bits + 1, f.fraction_bits), constant == 1 << bits

    def scaled(x: int) -> tuple[int, bool]:
        exponent, significand = unpack(f, x)
        product = significand << bits - f.fraction_bits if exact else times(significand, constant, 0)
        t, huge = to_fixed(f, exponent + (scale - f.bias), product, point)
        return t, huge | is_special(f, x)

    return scaled


def power_of_two(f: Format, point: int) -> Callable[[int, int, int, bool, bool], int]:
    """A function for `2**t`, or `2**-t` if `negative`, with a sign."""
    result_point = f.precision + 3
    curve = piecewise([lambda u: 2**u], point, result_point, truncated=True)
    parts = rounder(f, f.precision + 1, 0)

    def raised(sign: int, negative: int, t: int, huge: bool, nan: bool) -> int:
        signed = inverted_if(t, negative)
        significand = curve(low(signed, point)) >> result_point - f.precision
        exponent, significand = denormalize((signed >> point) + f.bias, significand, f.precision + 2)
        return join(f, sign, parts(exponent, significand), huge, huge & (negative == 0), nan)

    return raised


def exponential(f: Format, base: Real) -> Callable[[int], int]:
    """Of a positive base other than 1."""
    point, falling = f.precision + 2, int(base < 1)
    scaled, raised = _scaler(f, abs(real.log(base, 2)), point), power_of_two(f, point)

    def exp(x: int) -> int:
        t, huge = scaled(x)
        return raised(0, sign_of(f, x) ^ falling, t, huge, is_nan(f, x))

    return exp


def exponential_less_one(f: Format) -> Callable[[int], int]:
    """Where `t` is under 1, the subtraction would cancel. There the result is `x` times a ratio."""
    point, whole = f.precision + 4, whole_bits(f)
    scaled = _scaler(f, 1 / real.ln2, point)
    curves = [
        lambda u: 2**u,
        lambda u: 2**-u,
        lambda u: (2**u - 1) / (u * real.ln2),
        lambda u: (1 - 2**-u) / (u * real.ln2),
    ]
    curve, times = (
        piecewise(curves, point, point, truncated=True),
        truncated_product(f.precision, point + 1, f.fraction_bits),
    )
    parts = rounder(f, point + 2, 2, subnormal=True)

    def expm1(x: int) -> int:
        negative = sign_of(f, x)
        t, huge = scaled(x)
        n = (1 << whole) - 1 if huge else t >> point
        small = n == 0
        value = curve((int(small) << 1 | negative) << point | low(t, point))
        exponent, significand = unpack(f, x)
        if small:
            value = times(significand, value, 0)
        elif negative:
            exponent, value = f.bias, (1 << point) - shifted_right(value, n, point + 2)
        else:
            exponent, value = n + f.bias, value - shifted_right(1 << point, n, point + 1)
        return join(f, negative, parts(exponent + 1, low(value, point + 2)), False, False, is_nan(f, x))

    return expm1


def hyperbolic(f: Format, odd: bool) -> Callable[[int], int]:
    """`sinh` if `odd`, else `cosh`: half of `2**t` less or plus `2**-t`. A small `sinh` is `x` times a ratio."""
    point = f.precision + 3 + odd
    scaled = _scaler(f, 1 / real.ln2, point)
    rising = piecewise([lambda u: 2**u], point, point, truncated=True)
    curves = [lambda u: 2**-u, lambda u: real.sinh(u * real.ln2) / (u * real.ln2)]
    falling = piecewise(curves[: 1 + odd], point, point, truncated=True)
    times = truncated_product(f.precision, point + 1, f.fraction_bits)
    parts = rounder(f, point + 2, 1 + odd, subnormal=odd)

    def sinh_or_cosh(x: int) -> int:
        t, huge = scaled(x)
        n, fraction = t >> point, low(t, point)
        small = odd and n == 0
        lesser = falling(int(small) << point | fraction)
        if small:
            exponent, significand = unpack(f, x)
            exponent, value = exponent + 1, times(significand, lesser, 0)
        else:
            lesser = shifted_right(lesser, n << 1, point + 1)
            exponent, value = n + f.bias, rising(fraction) - lesser if odd else rising(fraction) + lesser
        return join(f, sign_of(f, x) if odd else 0, parts(exponent, low(value, point + 2)), False, huge, is_nan(f, x))

    return sinh_or_cosh
