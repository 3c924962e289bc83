"""The binary float formats, and kernel-language helpers that take their bit patterns apart and put them together."""

from enum import Enum

from ipgen.numerics.bits import bit, low, normalize


class Format(Enum):
    F16 = 16, 10
    BF16 = 16, 7
    F32 = 32, 23
    F64 = 64, 52

    def __init__(self, width: int, fraction_bits: int) -> None:
        self.width = width
        self.fraction_bits = fraction_bits
        self.precision = fraction_bits + 1
        self.exponent_bits = width - self.precision
        self.special = (1 << self.exponent_bits) - 1  # the exponent of infinities and NaNs
        self.bias = self.special >> 1
        self.quiet_nan = (self.special << 1 | 1) << fraction_bits - 1

    def holds(self, other: "Format") -> bool:
        """Whether it has every number that the other has."""
        return self.precision >= other.precision and self.bias >= other.bias


F16, BF16, F32, F64 = Format


def sign_of(f: Format, x: int) -> int:
    return x >> f.width - 1


def magnitude_of(f: Format, x: int) -> int:
    return low(x, f.width - 1)


def exponent_of(f: Format, x: int) -> int:
    return low(x >> f.fraction_bits, f.exponent_bits)


def is_zero(f: Format, x: int) -> bool:
    return magnitude_of(f, x) == 0


def is_special(f: Format, x: int) -> bool:
    return exponent_of(f, x) == f.special


def is_nan(f: Format, x: int) -> bool:
    return is_special(f, x) & (low(x, f.fraction_bits) != 0)


def unpack(f: Format, x: int) -> tuple[int, int]:
    """The biased exponent, which is 1 for a subnormal, and the significand with its leading bit."""
    exponent = exponent_of(f, x)
    subnormal = int(exponent == 0)
    return exponent | subnormal, (subnormal ^ 1) << f.fraction_bits | low(x, f.fraction_bits)


def unpack_normalized(f: Format, x: int) -> tuple[int, int]:
    """As `unpack`, but a subnormal gets a leading bit, and an exponent below 1."""
    exponent, significand = unpack(f, x)
    significand, distance = normalize(significand, f.precision)
    return exponent - distance, significand


def pack(f: Format, sign: int, exponent: int, significand: int, infinite: bool, nan: bool) -> int:
    """A float that needs no rounding. Without its leading bit it is subnormal, whatever `exponent` says."""
    field = low(exponent, f.exponent_bits) if bit(significand, f.fraction_bits) else 0
    magnitude = field << f.fraction_bits | low(significand, f.fraction_bits)
    if infinite | nan:
        magnitude = f.special << f.fraction_bits | int(nan) << f.fraction_bits - 1
    return (0 if nan else sign) << f.width - 1 | magnitude


def rounds_up(unrounded: int) -> int:
    """To nearest even, for a significand that is followed by a half bit and a sticky bit."""
    return bit(unrounded, 1) & (bit(unrounded, 2) | bit(unrounded, 0))


def round_and_pack(f: Format, sign: int, exponent: int, unrounded: int, infinite: bool, nan: bool) -> int:
    """As `pack`, from a significand that is followed by a half bit and a sticky bit."""
    up = 0 if infinite | nan else rounds_up(unrounded)
    # A carry out of the fraction is just what the exponent needs, into the normal range and into infinity too.
    return low(pack(f, sign, exponent, unrounded >> 2, infinite, nan) + up, f.width)


def sum_fields(f: Format, sign: int, field: int, significand: int, up: int, special: bool, nan: bool) -> int:
    """Rounds a significand `up` or not, and adds all above its fraction to the exponent. A NaN is `special` too."""
    if special:
        field, significand, up = f.special, int(nan) << f.fraction_bits - 1, 0
    return (0 if nan else sign) << f.width - 1 | low((field << f.fraction_bits | up) + significand, f.width - 1)
