"""Float addition, multiplication, division and square root, on bit patterns."""

from collections.abc import Callable

from ipgen.lang.hints import unroll
from ipgen.operators.bits import bit, jam, leading_zeros, low, normalize, shift_and_jam, subtract_if_fits
from ipgen.operators.formats import (
    Format,
    exponent_of,
    is_nan,
    is_special,
    is_zero,
    magnitude_of,
    round_and_pack,
    sign_of,
    unpack,
)


def adder(f: Format) -> Callable[[int, int], int]:
    width = f.precision + 4  # a carry above the significand; guard, round and sticky bits below it

    def fadd(a: int, b: int) -> int:
        # Of equal magnitudes the positive one counts as larger, so the sum always has the larger one's sign.
        swap = (magnitude_of(f, a) << 1 | sign_of(f, b)) < (magnitude_of(f, b) << 1 | sign_of(f, a))
        subtract = sign_of(f, a) ^ sign_of(f, b)
        exponent_a, significand_a = unpack(f, a)
        exponent_b, significand_b = unpack(f, b)
        # Both gaps are ready by the time that the comparison is.
        if swap:
            sign, exponent, gap = sign_of(f, b), exponent_b, low(exponent_b - exponent_a, f.exponent_bits)
            larger, smaller = significand_b, significand_a
        else:
            sign, exponent, gap = sign_of(f, a), exponent_a, low(exponent_a - exponent_b, f.exponent_bits)
            larger, smaller = significand_a, significand_b

        aligned = shift_and_jam(smaller << 3, gap, width - 1)
        if subtract:
            aligned ^= (1 << width) - 1
        total = low((larger << 3 | subtract) + aligned, width)  # the carry in rides in a spare low bit

        # A marker bit stops the normalisation where the result becomes subnormal.
        distance = leading_zeros(total | 1 << width - 1 >> exponent, width)
        unrounded = jam(low(total << distance, width), 2)

        special = exponent == f.special
        overflow = (exponent == f.special - 1) & (bit(total, width - 1) == 1)
        opposed = (subtract == 1) & (gap == 0)
        nan = special & ((low(larger, f.fraction_bits) != 0) | opposed)
        return round_and_pack(f, sign, exponent + 1 - distance, unrounded, special | overflow, nan)

    return fadd


def multiplier(f: Format) -> Callable[[int, int], int]:
    def fmul(a: int, b: int) -> int:
        exponent_a, significand_a = unpack(f, a)
        exponent_b, significand_b = unpack(f, b)
        product = significand_a * significand_b

        # One shifter serves a subnormal operand and a subnormal result, and its count is found beside the product.
        # Two subnormal operands give zero, so only one needs measuring.
        length = (significand_a if exponent_of(f, a) == 0 else significand_b).bit_length()
        unshifted = exponent_a + exponent_b - (f.bias + f.precision)
        count = max(length, 1 - unshifted)
        exponent = unshifted + count
        unrounded = low(shift_and_jam(product << 3, count, 2 * f.precision + 3), f.precision + 3)

        overflow = exponent >= f.special
        if bit(unrounded, f.precision + 2):
            overflow = exponent >= f.special - 1
            exponent, unrounded = exponent + 1, jam(unrounded, 1)

        special_a, special_b = is_special(f, a), is_special(f, b)
        nan = is_nan(f, a) | is_nan(f, b) | (special_a & is_zero(f, b)) | (special_b & is_zero(f, a))
        sign = sign_of(f, a) ^ sign_of(f, b)
        return round_and_pack(f, sign, exponent, unrounded, special_a | special_b | overflow, nan)

    return fmul


def unpack_normalized(f: Format, x: int) -> tuple[int, int]:
    """As `unpack`, but a subnormal gets a leading bit, and an exponent below 1."""
    exponent, significand = unpack(f, x)
    significand, distance = normalize(significand, f.precision)
    return exponent - distance, significand


def divider(f: Format) -> Callable[[int, int], int]:
    def fdiv(a: int, b: int) -> int:
        exponent_a, remainder = unpack_normalized(f, a)
        exponent_b, divisor = unpack_normalized(f, b)
        quotient = 0
        for _ in unroll(range(f.precision + 2)):
            remainder, fits = subtract_if_fits(remainder, divisor, f.precision + 1)
            remainder = low(remainder, f.precision) << 1
            quotient = quotient << 1 | fits

        # The quotient lies between a half and two; `exponent` is right for one below 1.
        whole = bit(quotient, f.precision + 1)
        exponent = -f.bias if is_special(f, b) else exponent_a - exponent_b + (f.bias - 1)
        count = max(whole, 1 - exponent)
        unrounded = shift_and_jam(quotient << 1 | int(remainder != 0), count, f.precision + 3)
        exponent += whole

        special_a, zero_b = is_special(f, a), is_zero(f, b)
        nan = is_nan(f, a) | is_nan(f, b) | (special_a & is_special(f, b)) | (zero_b & is_zero(f, a))
        sign = sign_of(f, a) ^ sign_of(f, b)
        return round_and_pack(f, sign, exponent, unrounded, special_a | zero_b | (exponent >= f.special), nan)

    return fdiv


def square_root(f: Format) -> Callable[[int], int]:
    def fsqrt(a: int) -> int:
        exponent, significand = unpack_normalized(f, a)
        doubled = exponent + f.bias
        radicand = (significand << 1 if bit(doubled, 0) else significand) << f.precision + 1
        root, remainder = 0, 0
        for step in unroll(range(f.precision + 1)):
            remainder = low(remainder, step + 1) << 2 | low(radicand >> 2 * (f.precision - step), 2)
            remainder, fits = subtract_if_fits(remainder, root << 2 | 1, step + 3)
            root = root << 1 | fits

        nan = is_nan(f, a) | ((sign_of(f, a) == 1) & (magnitude_of(f, a) != 0))
        # No root lies exactly between two floats, so the sticky bit may as well be set.
        return round_and_pack(f, sign_of(f, a), doubled >> 1, root << 1 | 1, is_special(f, a), nan)

    return fsqrt
