"""What a fixed-point function is built for."""

from typing import NamedTuple

# Below the result's last place. A polynomial's error is then under a quarter of that place, and the rounding's a half,
# which leaves a quarter for the argument's reduction.
GUARD = 4


class Scales(NamedTuple):
    """`bits` only sizes the hardware. A value on a CPU has no width, so no result may depend on it."""

    fraction: int  # bits of the operands
    point: int  # fraction bits of the result
    bits: int  # that hold the magnitude of every raw operand
    highest: int | None = None  # raw value of the result's type, if it has one


def moved(raw: int, fraction: int, wanted: int) -> int:
    """With `wanted` fraction bits, rounded down."""
    return raw << max(wanted - fraction, 0) >> max(fraction - wanted, 0)
