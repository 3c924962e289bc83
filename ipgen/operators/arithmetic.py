"""Float addition, multiplication, division and square root, on bit patterns."""

from collections.abc import Callable

from ipgen.lang.hints import pipeline, unroll
from ipgen.numerics.bits import bit, jam, leading_zeros, low, nonrestoring_step, shift_and_jam
from ipgen.numerics.formats import (
    Format,
    exponent_of,
    is_nan,
    is_special,
    is_zero,
    magnitude_of,
    round_and_pack,
    rounds_up,
    sign_of,
    sum_fields,
    unpack,
    unpack_normalized,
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
    stages = (2 * f.precision + 3).bit_length()
    reach = 1 << stages - 1  # of the shifter, either way

    def fmul(a: int, b: int) -> int:
        exponent_a, significand_a = unpack(f, a)
        exponent_b, significand_b = unpack(f, b)
        product = significand_a * significand_b

        # One shifter serves a subnormal operand and a subnormal result, and its count is found beside the product.
        # Two subnormal operands give zero, so only one needs measuring.
        zeros = leading_zeros(significand_a if exponent_of(f, a) == 0 else significand_b, f.precision)
        zero = zeros == (1 << f.precision.bit_length()) - 1
        headroom = exponent_a + exponent_b - (f.bias + 1)  # how far left the product may move
        exponent = headroom - zeros  # the significand's leading bits are yet to be added
        left = headroom if exponent < 0 else zeros
        vanishes = (headroom < 0) & (headroom >> stages - 1 != -1)
        count = 2 * reach - 1 if vanishes else low(left, stages) ^ reach - 1  # to the right, from the far left
        aligned = shift_and_jam(product << reach - f.precision + 2, count, 2 * reach)

        # A product of 2 or more moves one place further, and adds 2 to the field.
        top = bit(aligned, f.precision + 2)
        unrounded = jam(aligned, 1) if top else aligned
        leading = top << 1 | bit(aligned, f.precision + 1) & (top ^ 1)
        field = 0 if (exponent < 0) | zero else low(exponent, f.exponent_bits + 1)
        near_end = int(low(field >> 2, f.exponent_bits - 2) == f.special >> 2)
        overflow = bit(field, f.exponent_bits) | near_end & (bit(field, 1) | bit(field, 0) & top)

        special = is_special(f, a) | is_special(f, b)
        nan = is_nan(f, a) | is_nan(f, b) | (special & zero)
        sign = sign_of(f, a) ^ sign_of(f, b)
        significand = leading << f.fraction_bits | low(unrounded >> 2, f.fraction_bits)
        return sum_fields(f, sign, field, significand, rounds_up(unrounded), special | (overflow == 1), nan)

    return fmul


def divider(f: Format, *, iterative: bool = False) -> Callable[[int, int], int]:
    steps = pipeline if iterative else unroll
    stages = (f.precision + 2).bit_length()

    def fdiv(a: int, b: int) -> int:
        exponent_a, partial = unpack_normalized(f, a)
        exponent_b, divisor = unpack_normalized(f, b)
        divisor |= 1 << f.fraction_bits  # only a zero lacks it
        quotient, negative = 0, 0
        for _ in steps(range(f.precision + 2)):
            remainder, negative = nonrestoring_step(partial, negative, divisor, f.precision)
            partial = remainder << 1 | negative
            quotient = low(quotient << 1, f.precision + 2) | negative ^ 1

        # An exact quotient ends in a 0, and leaves minus the divisor. This tests `last + 1 == divisor` with no carry.
        last = partial >> 1
        changed = last ^ divisor
        inexact = (negative == 0) | (changed != (last & changed) << 1 | 1)

        # The quotient lies between a half and two. One below 1 is `deficit` places short of the normal range.
        whole = bit(quotient, f.precision + 1)
        special_b = is_special(f, b)
        deficit = exponent_b - exponent_a + (2 - f.bias)
        count = 0 if deficit < 0 else low(deficit, stages)
        if special_b | (deficit >= 0) & (deficit >> stages != 0):
            count = (1 << stages) - 1
        unrounded = shift_and_jam(quotient << 1, count | whole & int(count == 0), f.precision + 3) | int(inexact)
        exponent = ~deficit + (whole | 2)
        beyond = (bit(exponent, f.exponent_bits) == 1) | (low(exponent, f.exponent_bits) == f.special)
        overflow = beyond & (deficit < 0) & (exponent_of(f, b) != f.special)

        special_a, zero_b = is_special(f, a), is_zero(f, b)
        nan = is_nan(f, a) | is_nan(f, b) | (special_a & special_b) | (zero_b & is_zero(f, a))
        sign = sign_of(f, a) ^ sign_of(f, b)
        return round_and_pack(f, sign, exponent, unrounded, special_a | zero_b | overflow, nan)

    return fdiv


def square_root(f: Format, *, iterative: bool = False) -> Callable[[int], int]:
    steps = pipeline if iterative else unroll

    def fsqrt(a: int) -> int:
        exponent, significand = unpack_normalized(f, a)
        doubled = exponent + f.bias
        radicand = (significand << 1 if bit(doubled, 0) else significand) << f.precision + 1
        # The root starts with a 1, which leaves 0, 1 or 2 of the radicand's first digit.
        twos, ones = bit(radicand, 2 * f.precision + 1), bit(radicand, 2 * f.precision)
        root, remainder, negative = 1, (twos & ones) << 1 | twos & (ones ^ 1), 0
        for step in steps(range(1, f.precision + 1)):
            digits = low(radicand >> 2 * f.precision - 2, 2) ^ (negative << 1 | negative)
            radicand = low(radicand << 2, 2 * f.precision)
            trial = root << 2 | negative << 1 | 1
            width = (f.precision if iterative else step) + 2
            remainder, negative = nonrestoring_step(remainder << 2 | digits, negative, trial, width)
            root = low(root << 1, f.precision + 1) | negative ^ 1

        nan = is_nan(f, a) | ((sign_of(f, a) == 1) & (magnitude_of(f, a) != 0))
        field = 0 if is_zero(f, a) else doubled >> 1
        # No root lies exactly between two floats, so the half bit alone decides the rounding.
        fraction = low(root >> 1, f.fraction_bits)
        return sum_fields(f, sign_of(f, a), field, fraction, negative ^ 1, is_special(f, a) | nan, nan)

    return fsqrt
