"""Makes a float of a fixed-point value. That is only near the true value, so it has no sticky bit."""

from collections.abc import Callable

from ipgen.numerics.bits import low, shifted_right, top_bits
from ipgen.numerics.formats import Format


def rounder(f: Format, width: int, slack: int, *, subnormal: bool = False) -> Callable[[int, int], tuple[int, int]]:
    """A function from `exponent` and `value` to the two parts of a magnitude, for `join`.

    `value` has `width` bits, and up to `slack` leading zeros. `exponent` is that of its top bit, is biased, and is at
    least 1. Unless the result may be `subnormal`, it must also be above `slack`.
    """
    below_slack, unused = width - slack - 1, width - f.precision - 1

    def parts(exponent: int, value: int) -> tuple[int, int]:
        field = exponent - 1
        if not slack:
            return field, value >> unused
        # A marker bit stops the normalisation where the result becomes subnormal.
        marker = shifted_right(1 << slack, field, slack + 1) if subnormal else 0
        distance = slack - (low(value >> below_slack + 1, slack) | marker >> 1).bit_length()
        if slack < 4:
            return field - distance, low(value << distance, width) >> unused
        return field - distance, top_bits(value, distance, width, f.precision + 1)

    return parts


def denormalize(exponent: int, value: int, width: int) -> tuple[int, int]:
    """The same number with an exponent of at least 1."""
    normal = exponent - 1 >= 0
    return (exponent if normal else 1), shifted_right(value, 0 if normal else 1 - exponent, width)


def join(f: Format, sign: int, parts: tuple[int, int], zero: bool, infinite: bool, nan: bool) -> int:
    """Rounds the significand, which ends in a half bit, and adds all above its fraction to the exponent's field.

    Of the three conditions, a later one wins. Unless there is one, an exponent that is too large gives an infinity.
    """
    field, significand = parts
    special = infinite | nan | (field >= f.special - 1) & (zero ^ True)
    magnitude = low((field << f.precision | 1) + significand >> 1, f.width - 1)
    if special | zero:
        magnitude = (f.special if special else 0) << f.fraction_bits | int(nan) << f.fraction_bits - 1
    return (0 if nan else sign) << f.width - 1 | magnitude
