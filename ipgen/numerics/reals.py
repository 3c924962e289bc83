"""Real numbers of high precision, from which tables and constants are computed.

mpmath computes in integers, and here with a hundred bits to spare, so every machine gets the same tables.
"""

from typing import Any

import mpmath

Real = Any  # mpmath has no type annotations

real: Any = mpmath.MPContext()  # of our own, since users set the precision of the shared one
real.prec = 192


def fixed(value: Real, point: int) -> int:
    """The nearest fixed-point number with `point` fraction bits."""
    return int(real.nint(real.ldexp(value, point)))


def normalized(value: Real, point: int) -> tuple[int, int]:
    """A positive value's exponent, and its significand, which is from 1 to 2 and has `point` fraction bits."""
    exponent = real.frexp(value)[1] - 1
    return exponent, min(fixed(value, point - exponent), (2 << point) - 1)
