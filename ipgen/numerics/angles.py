"""The bits of a reduced angle, which the sine, the cosine and the tangent of one float share."""

from dataclasses import dataclass
from functools import cached_property

from ipgen.numerics.bits import bit, low, signed
from ipgen.numerics.formats import Format


@dataclass(frozen=True)
class Angle:
    """A whole number of right angles, modulo 4, and a rest of at most half of one.

    From the top it has the `quadrant`; bits for `negative`, `nan` and `tiny`; and the size of the rest, both as a float
    (`exponent`, `significand`) and as a fraction of half a right angle (`position`). The exponent is biased, but may
    be negative. The float of a `tiny` angle is in radians, and equals its own sine and tangent.
    """

    format: Format

    @cached_property
    def point(self) -> int:
        """The fraction bits of the significand and of the position."""
        return self.format.precision + 4

    @cached_property
    def flags_at(self) -> int:
        return 2 * self.point + 1 + self.format.exponent_bits

    @cached_property
    def quadrant_at(self) -> int:
        return self.flags_at + 3

    @cached_property
    def width(self) -> int:
        return self.quadrant_at + 2

    def pack(self, quadrant: int, negative: int, nan: bool, tiny: bool, size: tuple[int, int, int]) -> int:
        exponent, significand, position = size
        exponent = low(exponent, self.format.exponent_bits)
        flags = quadrant << 3 | negative << 2 | int(nan) << 1 | int(tiny)
        return flags << self.flags_at | exponent << 2 * self.point + 1 | significand << self.point | position

    def flags(self, angle: int) -> tuple[int, int, bool, bool]:
        at = self.flags_at
        return angle >> at + 3, bit(angle, at + 2), bit(angle, at + 1) == 1, bit(angle, at) == 1

    def size(self, angle: int) -> tuple[int, int, int]:
        point = self.point
        return (
            signed(angle >> 2 * point + 1, self.format.exponent_bits),
            low(angle >> point, point + 1),
            low(angle, point),
        )

    def next_quadrant(self, angle: int) -> int:
        """A right angle more, whose sine is this one's cosine."""
        return angle ^ (bit(angle, self.quadrant_at) << 1 | 1) << self.quadrant_at
