"""Shifters and subtractors that the operators share, in the kernel language. Every `width` is a constant."""

from ipgen.lang.hints import unroll


def low(x: int, width: int) -> int:
    return x & (1 << width) - 1


def bit(x: int, position: int) -> int:
    return x >> position & 1


def signed(x: int, width: int) -> int:
    """The low `width` bits, read as two's complement. The front end knows this function, and makes wires of it."""
    half = 1 << width - 1
    return (x + half & 2 * half - 1) - half


def inverted_if(x: int, invert: int) -> int:
    return ~x if invert else x


def negated_if(x: int, negate: int) -> int:
    """The inverters merge into the logic before them, which a multiplexer after a negation would not."""
    return inverted_if(x, negate) + negate


def leading_zeros(x: int, width: int) -> int:
    """The zeros above the top set bit; all ones, which is at least `width`, if there is none."""
    span = (1 << width.bit_length()) - 1  # all ones, so that subtracting from it is an XOR
    return (x << span - width).bit_length() ^ span


def normalize(x: int, width: int) -> tuple[int, int]:
    """`x` with its top set bit moved to the top of `width` bits, and the distance that it moved."""
    distance = leading_zeros(x, width)
    return low(x << distance, width), distance


def shifted_right(x: int, count: int, width: int) -> int:
    """`x >> count`, for an `x` of `width` bits. Any count that is out of range gives 0, and a negative one too.

    The count saturates, which takes far less logic than a shifter with a row for each of its bits.
    """
    stages = width.bit_length()
    return x >> ((1 << stages) - 1 if count >> stages else low(count, stages))


def top_bits(x: int, distance: int, width: int, kept: int) -> int:
    """The top `kept` of `width` bits, after a left shift. Long steps come first, so that the rows get narrower."""
    for fine_bits in unroll((4, 2)):
        dropped = max(width - kept - (1 << fine_bits) + 1, 0)
        x = low(x << (distance >> fine_bits << fine_bits), width) >> dropped
        distance, width = low(distance, fine_bits), width - dropped
    return low(x << distance, width) >> width - kept


def jam(x: int, count: int) -> int:
    """Shift right by a constant. The lowest bit is sticky: it is set if any set bit was dropped."""
    return x >> count | int(low(x, count) != 0)


def shift_and_jam(x: int, count: int, width: int) -> int:
    """`jam` by a variable count. It may give 0 from `width` up, where no rounding to nearest can tell."""
    stages = (width - 1).bit_length()
    sticky = 0
    for stage in unroll(range(stages - 1, -1, -1)):
        if bit(count, stage):
            sticky |= int(low(x, 1 << stage) != 0)
            x >>= 1 << stage
    return 0 if count >> stages else x | sticky


def subtract_if_fits(remainder: int, trial: int, width: int) -> tuple[int, int]:
    """One restoring step on operands of `width` bits: what remains, and whether `trial` was taken off."""
    difference = remainder - trial
    borrow = bit(difference, width)
    return (remainder if borrow else low(difference, width)), borrow ^ 1


def nonrestoring_step(partial: int, negative: int, trial: int, width: int) -> tuple[int, int]:
    """Takes `trial` off a remainder, or adds it to a `negative` one. Gives the new remainder, and its sign.

    A negative remainder is held inverted, so both cases subtract, and what remains fits `width` bits. With `trial` as
    the minuend the inverters merge into the next carry chain's LUTs, so a bit takes one LUT and not two.
    """
    inverse = (trial << 1) - (partial << 1 | 1) >> 1
    fits = bit(inverse, width)
    mask = (1 << width) - 1 if fits else 0  # a choice between `inverse` and its inverse could have both in registers
    return low(inverse, width) ^ mask, negative ^ fits ^ 1
