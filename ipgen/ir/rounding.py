"""Whole numbers, rounded up or down."""


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def power_of_two_from(least: int) -> int:
    return 1 << (least - 1).bit_length()


def power_of_two_within(most: float) -> int:
    """At least 1."""
    return 1 << max(int(most).bit_length() - 1, 0)
