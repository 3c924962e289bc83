"""The inverse trigonometric functions. Each is some right angles, plus or less a small number times a ratio."""

from collections.abc import Callable

from ipgen.numerics.bits import bit, inverted_if, low, normalize, shifted_right
from ipgen.numerics.formats import Format, is_nan, is_special, magnitude_of, sign_of, unpack, unpack_normalized
from ipgen.numerics.functions.roots import by_size, reciprocal, square_root
from ipgen.numerics.polynomials import piecewise
from ipgen.numerics.products import truncated_product
from ipgen.numerics.reals import fixed, real
from ipgen.numerics.rounding import join, rounder

_Number = tuple[int, int]  # a biased exponent, and a factor from 1 to 4


def _arc(f: Format, point: int) -> Callable[[int, int, _Number, int], tuple[int, int]]:
    """A function for `right_angles`, plus or less `number * ratio`. The number is at most 1, and may underflow."""
    width = point + 2
    times, parts = truncated_product(width, point + 1, point), rounder(f, width, 2, subnormal=True)
    right, straight = fixed(real.pi / 2, point), fixed(real.pi, point)

    def arc(right_angles: int, subtract: int, number: _Number, ratio: int) -> tuple[int, int]:
        exponent, factor = number
        target = f.bias if right_angles else max(exponent, 0)
        term = shifted_right(times(factor, ratio, 0), target - exponent, width)
        offset = straight if bit(right_angles, 1) else right if right_angles else 0
        return parts(target + 1, low(offset + inverted_if(term, subtract), width))

    return arc


def _nothing(point: int) -> int:
    """An exponent so low that the number is shifted out."""
    return -point - 2


def arcsine(f: Format, complement: bool) -> Callable[[int], int]:
    """`acos` if `complement`. From 1/2 up, the arccosine is the root of `1 - x` times a ratio."""
    point, bits = f.precision + 4, f.precision + 2
    curves = [lambda u: real.asin(u / 2) / (u / 2), lambda u: real.acos((1 + u) / 2) / real.sqrt((1 - u) / 2)]
    curve, root, arc = piecewise(curves, bits - 1, point), square_root(f.fraction_bits, point), _arc(f, point)
    one, nothing = f.bias << f.fraction_bits, _nothing(point)

    def asin_or_acos(x: int) -> int:
        negative = sign_of(f, x)
        exponent, significand = unpack(f, x)
        ratio = curve(shifted_right(significand << bits - f.precision, f.bias - 1 - exponent, bits))
        large = int(exponent >= f.bias - 1)
        if large:
            rest, distance = normalize(low(-significand, f.precision), f.precision)
            factor = root((bit(distance, 0) ^ 1) << f.fraction_bits | low(rest, f.fraction_bits))
            exponent = nothing if exponent >= f.bias else f.bias - 1 - (distance >> 1)
        else:
            factor = significand << point - f.fraction_bits
        if complement:
            sign, right_angles, subtract = 0, negative << 1 if large else 1, negative ^ large ^ 1
        else:
            sign, right_angles, subtract = negative, large, large
        parts = arc(right_angles, subtract, (exponent, factor), ratio)
        return join(f, sign, parts, False, False, magnitude_of(f, x) > one)

    return asin_or_acos


def _ratio_of_tangent(f: Format, point: int) -> Callable[[_Number], int]:
    """A function for `atan(q) / q`, of a `q` up to 1."""
    bits = point - 1
    curve = piecewise([lambda u: real.atan(u) / u], bits, point, truncated=True)

    def ratio(number: _Number) -> int:
        exponent, factor = number
        position = shifted_right(factor >> point - bits, f.bias - exponent, bits + 2)
        return curve((1 << bits) - 1 if bit(position, bits) else low(position, bits))

    return ratio


def arctangent(f: Format) -> Callable[[int], int]:
    point = f.precision + 4
    inverse, ratio, arc = reciprocal(f.fraction_bits, point), _ratio_of_tangent(f, point), _arc(f, point)
    nothing = _nothing(point)

    def atan(x: int) -> int:
        exponent, significand = unpack(f, x)
        large = int(exponent >= f.bias)
        if large:
            exponent = nothing if is_special(f, x) else 2 * f.bias - 1 - exponent
            factor = inverse(low(x, f.fraction_bits))
        else:
            factor = significand << point - f.fraction_bits
        number = exponent, factor
        return join(f, sign_of(f, x), arc(large, large, number, ratio(number)), False, False, is_nan(f, x))

    return atan


def arctangent_of_two(f: Format) -> Callable[[int, int], int]:
    point = f.precision + 4
    inverse, ratio, arc = reciprocal(f.fraction_bits, point), _ratio_of_tangent(f, point), _arc(f, point)
    times, nothing = truncated_product(f.precision, point + 2, f.fraction_bits), _nothing(point)

    def atan2(y: int, x: int) -> int:
        steep, larger, smaller = by_size(f, x, y)
        below, divisor = unpack_normalized(f, larger)
        above, dividend = unpack_normalized(f, smaller)
        vanishes = (smaller == 0) | is_special(f, larger) & (is_special(f, smaller) ^ True)
        exponent = nothing if vanishes else above - below + (f.bias - 1)
        number = exponent, low(times(dividend, inverse(low(divisor, f.fraction_bits)), 0), point + 2)
        leftward = sign_of(f, x)
        parts = arc(1 if steep else leftward << 1, leftward ^ int(steep), number, ratio(number))
        return join(f, sign_of(f, y), parts, False, False, is_nan(f, larger))

    return atan2
