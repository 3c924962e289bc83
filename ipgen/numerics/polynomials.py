"""Piecewise polynomials in fixed point: a table of coefficients, and Horner's rule with truncated products.

The top bits of the argument pick a segment. Its polynomial interpolates the function at the Chebyshev nodes, which is
close to the best there is. It takes the offset from the segment's middle, so each step halves the error before it.
"""

import functools
import itertools
from collections.abc import Callable, Sequence

from ipgen.lang.hints import unroll
from ipgen.numerics.bits import signed
from ipgen.numerics.products import truncated_product
from ipgen.numerics.reals import Real, fixed, real

Curve = Callable[[Real], Real]  # smooth from 0 to 1. It is never asked for its value at either end

_TOLERANCE = 2  # last places, for the polynomial before anything is rounded
_FINE = 128  # fraction bits while fitting
_PROBES = 8  # intervals between the segments of a curve whose error decides the degree
_LUT_ROM = 32, 256  # up to this many fraction bits, a table of no more entries is worth a DSP
_BLOCK_ROM_ENTRIES = 512  # the depth of a block RAM at its widest


def piecewise(curves: Sequence[Curve], bits: int, point: int, *, truncated: bool = False) -> Callable[[int], int]:
    """A function that takes `n << bits | x` to `curves[n](x / 2**bits)`, with `point` fraction bits.

    It is right to within about 3 last places. A `truncated` argument stands for the middle of its last place.
    """
    shift = real.ldexp(int(truncated), -bits - 1)
    if len(curves) << bits <= _LUT_ROM[1]:
        return _tabulated(curves, bits, point, shift or real.ldexp(1, -_FINE // 2))
    degree, index_bits = _shape(curves, bits, point)
    segments = [
        _fit(curve, real.ldexp(index, -index_bits) + shift, index_bits, degree)
        for curve in curves
        for index in range(1 << index_bits)
    ]
    # Every sum but the first takes a product that was rounded down, which half a last place makes up for.
    table = tuple(
        tuple((value >> _FINE - point - 1) + 1 + (power < degree) >> 1 for power, value in enumerate(segment))
        for segment in segments
    )
    offset_bits = bits - index_bits
    half = 1 << offset_bits - 1
    steps, bound = [], 0
    for power in range(degree, 0, -1):
        bound = max(abs(row[power]) for row in table) + (bound >> 1) + 2
        steps.append((power - 1, truncated_product(offset_bits - 1, bound.bit_length(), offset_bits)))

    def polynomial(argument: int) -> int:
        coefficients = table[argument >> offset_bits]
        offset = signed(argument ^ half, offset_bits)
        total = coefficients[degree]
        for power, product in unroll(steps):
            total = product(offset, total, coefficients[power])
        return total

    return polynomial


def _tabulated(curves: Sequence[Curve], bits: int, point: int, shift: Real) -> Callable[[int], int]:
    table = tuple(fixed(curve(real.ldexp(x, -bits) + shift), point) for curve in curves for x in range(1 << bits))
    return lambda argument: table[argument]


def _shape(curves: Sequence[Curve], bits: int, point: int) -> tuple[int, int]:
    """The lowest degree that a table of the largest size allows, and the fewest index bits that it needs."""
    entries = _LUT_ROM[1] if point <= _LUT_ROM[0] else _BLOCK_ROM_ENTRIES
    index_bits = min(max(entries // len(curves), 1).bit_length() - 1, bits - 2)
    last = (1 << index_bits) - 1
    starts = [real.ldexp(last * probe // _PROBES, -index_bits) for probe in range(_PROBES + 1)]
    allowed = _TOLERANCE << _FINE - point
    for degree in itertools.count(1):
        # What the next power would add is a Chebyshev polynomial, of this height.
        steepest = max(abs(_fit(curve, start, index_bits, degree + 1)[-1]) for curve in curves for start in starts)
        error = steepest >> 2 * degree + 1
        if error <= allowed:
            while index_bits and (error := error << degree + 1) <= allowed:
                index_bits -= 1
            return degree, index_bits
    raise AssertionError


def _fit(curve: Curve, start: Real, index_bits: int, degree: int) -> list[int]:
    """The coefficients, lowest power first, for an offset from -1/2 to 1/2 of the segment."""
    nodes, inverse = _interpolation(degree)
    values = [fixed(curve(start + real.ldexp(node, -index_bits)), _FINE) for node in nodes]
    return [sum(weight * value for weight, value in zip(row, values, strict=True)) >> _FINE for row in inverse]


@functools.cache
def _interpolation(degree: int) -> tuple[list[Real], list[list[int]]]:
    """The Chebyshev nodes from 0 to 1, and the matrix that takes the values there to coefficients."""
    count = degree + 1
    offsets = [real.cospi(real.mpf(2 * node + 1) / (2 * count)) / 2 for node in range(count)]
    inverse = real.inverse(real.matrix([[offset**power for power in range(count)] for offset in offsets]))
    return [offset + 0.5 for offset in offsets], [[fixed(each, _FINE) for each in row] for row in inverse.tolist()]
