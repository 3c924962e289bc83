"""`x**y` as `2**(y * log2(x))`, with a logarithm that is longer by the bits of the result's exponent."""

from collections.abc import Callable

from ipgen.numerics.bits import leading_zeros, shifted_right, top_bits
from ipgen.numerics.formats import Format, is_nan, is_special, is_zero, magnitude_of, sign_of, unpack
from ipgen.numerics.functions.exponentials import exponential, power_of_two, to_fixed, whole_bits
from ipgen.numerics.functions.logarithms import fixed_logarithm
from ipgen.numerics.products import truncated_product
from ipgen.numerics.reals import real


def _parity(f: Format, y: int) -> tuple[bool, bool]:
    """Whether `y` is a whole number, and whether it is an odd one. An infinity is even."""
    exponent, significand = unpack(f, y)
    if exponent < f.bias:
        return is_zero(f, y), False
    below_twos = shifted_right((1 << f.precision) - 1, exponent - f.bias, f.precision)
    whole = significand & below_twos >> 1 == 0
    return whole, whole & (significand & below_twos != 0)


def power(f: Format) -> Callable[[int, int], int]:
    point = f.precision + 3
    bits = whole_bits(f) + point - 1
    log_point = bits + 2
    size_of, whole = fixed_logarithm(f, 1 / real.ln2, log_point)
    width = whole + log_point + f.fraction_bits
    kept = whole + f.precision + 1  # the top bits, one of which is set
    times, raised = truncated_product(f.precision, bits + 2, f.precision), power_of_two(f, point)
    one = f.bias << f.fraction_bits

    def pow(x: int, y: int) -> int:
        below_one, size = size_of(x)
        distance = leading_zeros(size >> width - kept, kept)
        logarithm = top_bits(size, distance, width, bits + 2)
        exponent, significand = unpack(f, y)
        t, huge = to_fixed(f, exponent + (whole - 1 - f.bias) - distance, times(significand, logarithm, 0), point)

        extreme, unit, trivial = is_zero(f, x) | is_special(f, x), magnitude_of(f, x) == one, is_zero(f, y)
        huge = (huge | extreme | is_special(f, y)) & ((unit | trivial) ^ True)
        whole_y, odd_y = _parity(f, y)
        complex_result = (sign_of(f, x) == 1) & ((extreme | whole_y) ^ True)
        nan = is_nan(f, x) & (trivial ^ True) | is_nan(f, y) & (x != one) | complex_result
        return raised(sign_of(f, x) & int(odd_y), below_one ^ sign_of(f, y), t, huge, nan)

    return pow


def power_of_constant(f: Format, base: int) -> Callable[[int], int]:
    """`base` is the bits of a finite positive float other than 1."""
    exponent, significand = unpack(f, base)
    return exponential(f, real.ldexp(significand, exponent - f.bias - f.fraction_bits))
