"""Odd functions that level out at 1: `tanh` and `erf`."""

import itertools
from collections.abc import Callable

from ipgen.numerics.bits import low, shifted_right
from ipgen.numerics.formats import Format, is_nan, sign_of, unpack
from ipgen.numerics.polynomials import Curve, piecewise
from ipgen.numerics.products import truncated_product
from ipgen.numerics.reals import real
from ipgen.numerics.rounding import join, rounder


def sigmoid(f: Format, curve: Curve) -> Callable[[int], int]:
    """Below 1 it is `x` times a ratio. Above, each binade has a curve, so segments widen as the function flattens."""
    point, bits = f.precision + 4, f.precision + 2
    binades = next(n for n in itertools.count() if 1 - curve(2**n) < real.ldexp(1, -f.precision - 1))
    curves = [lambda u: curve(u) / u, *(lambda u, n=n: curve(2**n * (1 + u)) for n in range(binades))]
    polynomial, times = piecewise(curves, bits, point), truncated_product(f.precision, point + 1, f.fraction_bits)
    parts = rounder(f, point + 2, 2, subnormal=True)

    def tanh_or_erf(x: int) -> int:
        exponent, significand = unpack(f, x)
        level, scaled = exponent >= f.bias + binades, significand << bits - f.fraction_bits
        if exponent < f.bias:
            argument = shifted_right(scaled >> 1, f.bias - 1 - exponent, bits)
        else:
            argument = (0 if level else exponent - (f.bias - 1)) << bits | low(scaled, bits)
            exponent, significand = f.bias, 1 << f.fraction_bits
        value = times(significand, 1 << point if level else polynomial(argument), 0)
        return join(f, sign_of(f, x), parts(exponent + 1, low(value, point + 2)), False, False, is_nan(f, x))

    return tanh_or_erf
