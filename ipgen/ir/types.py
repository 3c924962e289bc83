"""A value's type is the interval of integers that it may hold. A float is held as its bit pattern."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Range:
    """The integers from `lo` to `hi`, both included."""

    lo: int
    hi: int

    @staticmethod
    def of_bits(width: int, signed: bool = False) -> Range:
        return Range(-(1 << width - 1), (1 << width - 1) - 1) if signed else Range(0, (1 << width) - 1)

    @property
    def signed(self) -> bool:
        return self.lo < 0

    @property
    def width(self) -> int:
        """The bits that hold every member, in two's complement if any is negative."""
        if self.signed:
            return max((~self.lo).bit_length(), max(self.hi, 0).bit_length()) + 1
        return max(self.hi.bit_length(), 1)

    def wrap(self, value: int) -> int:
        """What a register of this range's width and signedness holds after it is given `value`."""
        if self.lo <= value <= self.hi:
            return value
        width = self.width
        value &= (1 << width) - 1
        return value - (1 << width) if self.signed and value >> width - 1 else value

    def within(self, other: Range) -> bool:
        return other.lo <= self.lo and self.hi <= other.hi

    def __or__(self, other: Range) -> Range:
        return Range(min(self.lo, other.lo), max(self.hi, other.hi))

    def meet(self, other: Range) -> Range | None:
        """The members of both, or None if there are none."""
        lo, hi = max(self.lo, other.lo), min(self.hi, other.hi)
        return Range(lo, hi) if lo <= hi else None

    def __str__(self) -> str:
        if self == Range.of_bits(self.width, self.signed):
            return f"{'i' if self.signed else 'u'}{self.width}"
        return f"[{self.lo}, {self.hi}]"


BIT = Range(0, 1)
NOTHING = Range(0, 0)  # the type of an operation that has no result
EXTENT = Range.of_bits(32)  # an axis's length, or an argument's element count
ADDRESS = Range.of_bits(64)
