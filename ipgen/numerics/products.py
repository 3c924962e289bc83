"""Truncated products, which leave out the partial products that lie below the last bit of the result.

One factor is cut into strips that fit a DSP's narrow port, and each strip meets only the bits of the other that it can
lift into the result. The cuts are the same on every part, because they decide the result's bits.
"""

from collections.abc import Callable
from typing import NamedTuple

from ipgen.lang.hints import unroll
from ipgen.numerics.bits import bit

_STRIP_BITS = 17  # besides a sign
_WIDE_BITS = 24  # of a DSP's other port, besides a sign
_MOST_ROWS = 4  # a last strip of no more bits takes an adder for each, and no DSP


class _Strip(NamedTuple):
    shift: int
    bits: int
    cut: int  # the low bits of the other factor that it ignores


def _strips(whole_bits: int, cut_bits: int, drop: int) -> list[_Strip]:
    """Lowest first. Each leaves out less than half of the result's last place."""
    lowest = max(drop - whole_bits - 1, 0)
    strips = []
    for top in range(cut_bits, lowest, -_STRIP_BITS):
        shift = max(top - _STRIP_BITS, lowest)
        strips.insert(0, _Strip(shift, top - shift, max(drop - top - 1, 0)))
    return strips


def _is_rows(strip: _Strip, strips: list[_Strip]) -> bool:
    return strip.bits <= _MOST_ROWS and len(strips) > 1


def _dsps(whole_bits: int, strips: list[_Strip]) -> int:
    return sum(-((strip.cut - whole_bits) // _WIDE_BITS) for strip in strips if not _is_rows(strip, strips))


def truncated_product(a_bits: int, b_bits: int, drop: int) -> Callable[[int, int, int], int]:
    """A function for `(a * b >> drop) + addend`, to within one last place and half of one for each strip.

    Either factor may be signed; its bits do not count the sign.
    """
    one_way, other_way = _strips(a_bits, b_bits, drop), _strips(b_bits, a_bits, drop)
    swap = (_dsps(b_bits, other_way), len(other_way)) < (_dsps(a_bits, one_way), len(one_way))
    strips = other_way if swap else one_way
    if not strips:
        return lambda a, b, addend: addend

    # `level` is the weight of the running sum's last bit, over that of the result's.
    corner = strips[0]
    level = min(corner.shift + corner.cut - drop, 0)
    rows: list[tuple[int, int]] = []
    if _is_rows(corner, strips) and level:
        rows = [(corner.shift + row, row) for row in range(corner.bits)]
        strips = strips[1:]
    corner_cut, spare = corner.cut, -level
    steps: list[tuple[int, ...]] = []
    for strip in strips:
        weight = strip.shift + strip.cut - drop
        rise, level = min(weight, 0) - level, min(weight, 0)
        mask = -1 if strip is strips[-1] else (1 << strip.bits) - 1
        steps.append((strip.cut, strip.shift, mask, weight - level, max(-rise, 0), max(rise, 0)))
    last = -level

    def product(a: int, b: int, addend: int) -> int:
        if swap:
            a, b = b, a
        total = 0
        for position, row in unroll(rows):
            total += (a >> corner_cut if bit(b, position) else 0) << row
        total += addend << spare
        for cut, shift, mask, lift, up, down in unroll(steps):
            total = ((a >> cut) * (b >> shift & mask) << lift) + (total << up >> down)
        return total >> last

    return product
