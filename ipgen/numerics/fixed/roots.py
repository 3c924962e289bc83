"""The square root, by a digit recurrence. It needs no table and no multiplier, and is correctly rounded."""

from collections.abc import Callable

from ipgen.lang.hints import unroll
from ipgen.numerics.bits import low, nonrestoring_step
from ipgen.numerics.fixed.scales import Scales, moved


def square_root(scales: Scales) -> Callable[[int], int]:
    """`sqrt(x)`, for an `x` that is not negative. A tie rounds up."""
    fraction, wanted = scales.fraction, 2 * scales.point + 2
    steps = max(scales.bits + wanted - fraction + 1, 0) // 2

    def sqrt(x: int) -> int:
        radicand = moved(x, fraction, wanted)
        halves, remainder, overdrawn = 0, 0, 0
        for step in unroll(range(1, steps + 1)):
            digits = low(radicand >> 2 * (steps - step), 2) ^ (overdrawn << 1 | overdrawn)
            trial = halves << 2 | overdrawn << 1 | 1
            remainder, overdrawn = nonrestoring_step(remainder << 2 | digits, overdrawn, trial, step + 1)
            halves = halves << 1 | overdrawn ^ 1
        return halves + 1 >> 1

    return sqrt
