"""Python's flooring `//` and `%`, with 0 for a zero divisor.

Both divide a non-negative number by a positive one. A negative divisor changes the sign of both operands, and for a
negative `n`, `n // d` is `~(~n // d)`, which takes only inverters.
"""

import itertools
from collections.abc import Callable

from ipgen.ir.types import Range
from ipgen.lang.hints import pipeline, unroll
from ipgen.numerics.bits import bit, inverted_if, low, negated_if, nonrestoring_step, subtract_if_fits


def _largest_numerator(dividend: Range, divisor: Range) -> int:
    """The largest number that is left to divide, once the signs are out of the way."""
    return max(dividend.hi, -dividend.lo if divisor.signed else ~dividend.lo)


def long_divider(dividend: Range, divisor: Range, modulo: bool, iterative: bool = False) -> Callable[[int, int], int]:
    """One step for each bit that the quotient can have."""
    numerator_bits = _largest_numerator(dividend, divisor).bit_length()
    divisor_bits = max(-divisor.lo, divisor.hi).bit_length()
    smallest_divisor = max(divisor.lo, -divisor.hi, 1)
    steps = max(numerator_bits - smallest_divisor.bit_length() + 1, 0)

    def tapered(numerator: int, magnitude: int) -> tuple[int, int, int]:
        """Steps restore, and are narrow, until the remainder is as long as the divisor."""
        length = magnitude.bit_length()
        quotient, remainder, overdrawn = 0, numerator >> steps, 0
        for position in unroll(range(steps - 1, -1, -1)):
            partial, width = remainder << 1 | bit(numerator, position) ^ overdrawn, numerator_bits - position
            if width > divisor_bits:
                remainder, overdrawn = nonrestoring_step(partial, overdrawn, magnitude, divisor_bits)
                fits = overdrawn ^ 1
            else:
                # While the remainder is short, one bit stands for all of the divisor's bits above it.
                trial = int(length > width) << width | low(magnitude, width)
                remainder, fits = subtract_if_fits(partial, trial, width + 1)
                remainder = low(remainder, width)
            quotient = quotient << 1 | fits
        return quotient, remainder, overdrawn

    def uniform(numerator: int, magnitude: int) -> tuple[int, int, int]:
        """The quotient's bits enter one register as the numerator's leave it."""
        digits, remainder, overdrawn = low(numerator, steps), numerator >> steps, 0
        for _ in pipeline(range(steps)):
            partial = remainder << 1 | bit(digits, steps - 1) ^ overdrawn
            remainder, overdrawn = nonrestoring_step(partial, overdrawn, magnitude, divisor_bits)
            digits = low(digits << 1, steps) | overdrawn ^ 1
        return digits, remainder, overdrawn

    recurrence = uniform if iterative and steps else tapered

    def divide(a: int, b: int) -> int:
        flip = int(b < 0)
        flipped = negated_if(a, flip)
        negative = int(flipped < 0)
        numerator = low(inverted_if(flipped, negative), numerator_bits)
        magnitude = low(negated_if(b, flip), divisor_bits)
        quotient, remainder, overdrawn = recurrence(numerator, magnitude)

        if b == 0:
            return 0
        if not modulo:
            return quotient ^ (-1 if negative else 0)
        # An overdrawn remainder counts down from the divisor, as that of a negative numerator does.
        down = negative ^ overdrawn
        # One adder, whose carry in comes from a bit below both operands.
        return ((b if down else 0) << 1 | flip) + (inverted_if(remainder, down ^ flip) << 1 | flip) >> 1

    return divide


def reciprocal(divisor: int, largest: int) -> tuple[int, int]:
    """A short `factor` and a `shift` such that `n * factor >> shift` is `n // divisor` for `n` from 0 to `largest`."""
    shift = next(shift for shift in itertools.count() if -(1 << shift) % divisor * largest < 1 << shift)
    return -(-(1 << shift) // divisor), shift


def constant_divider(dividend: Range, divisor: int, modulo: bool) -> Callable[[int, int], int]:
    """Multiplies by the reciprocal of a divisor other than 0, and ignores its second operand."""
    largest = _largest_numerator(dividend, Range(divisor, divisor))
    twos = (divisor & -divisor).bit_length() - 1
    factor, shift = reciprocal(abs(divisor) >> twos, largest >> twos)
    remainder_bits = (abs(divisor) - 1).bit_length()

    def divide(a: int, _: int) -> int:
        flipped = -a if divisor < 0 else a
        negative = int(flipped < 0)
        numerator = low(inverted_if(flipped, negative), largest.bit_length())
        quotient = inverted_if((numerator >> twos) * factor >> shift, negative)
        if not modulo:
            return quotient
        # The remainder is short, so only the quotient's low bits are multiplied back.
        remainder = low(flipped - low(quotient, remainder_bits) * abs(divisor), remainder_bits)
        return -remainder if divisor < 0 else remainder

    return divide
