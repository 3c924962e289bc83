"""Moves data between its place in a bus word and its place in an item.

A lane is the smallest step that a unit's addresses take inside a word. Counting lanes, not bytes, keeps shifters small.

A descending unit works on the mirror image of memory, in which addresses are complemented and lanes are in reverse
order. There it ascends, and mirroring is only wiring.
"""

from dataclasses import dataclass
from typing import Self

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.utils import exact_log2

from ipgen.hw.bus.logic import wire
from ipgen.hw.bus.protocol import Geometry
from ipgen.ir.units import Unit


@dataclass(frozen=True)
class Lanes:
    bytes: int  # in one lane
    per_word: int

    @classmethod
    def of(cls, unit: Unit, geometry: Geometry) -> Self:
        size = min(unit.alignment, geometry.word_bytes)
        return cls(size, geometry.word_bytes // size)

    @property
    def bits(self) -> int:
        return 8 * self.bytes

    @property
    def index_bits(self) -> int:
        return exact_log2(self.per_word)

    def covering(self, size: int) -> int:
        """The lanes that `size` bytes take."""
        return -(-size // self.bytes)

    def most_words(self, lanes: int) -> int:
        """The most words that so many adjacent lanes can touch."""
        return (lanes + 2 * self.per_word - 2) // self.per_word

    def count(self, byte_count: Value) -> Value:
        """An address or a length, in lanes."""
        return byte_count.shift_right(exact_log2(self.bytes))


def split(value: Value, width: int) -> list[Value]:
    return [value[at : at + width] for at in range(0, len(value), width)]


def mirror(value: Value, step: int) -> Value:
    """The `step`-bit pieces of a value in reverse order."""
    return Cat(*reversed(split(value, step)))


def ending_at(m: Module, lanes: Lanes, count: int, word: Value, lane: Value, leave: Value) -> Value:
    """The `count` lanes that end at `lane` of `word`. They may begin in earlier words, each seen until `leave`."""
    earlier = Signal((count - 1) * lanes.bits, reset_less=True)
    value = Cat(earlier, word)
    if count > 1:
        with m.If(leave):
            m.d.sync += earlier.eq(value[len(word) :])
    # The longest shift comes first, so that each level is narrower than the last.
    for bit in reversed(range(len(lane))):
        distance = lanes.bits << bit
        value = wire(m, Mux(lane[bit], value[distance:], value[:-distance]), f"shifted{bit}")
    return value


def rotate(m: Module, value: Value, step: int, steps: Value) -> Value:
    """`value`, rotated left by `steps` times `step` bits."""
    for bit in range(len(steps)):
        if (step << bit) % len(value):
            value = wire(m, Mux(steps[bit], value.rotate_left(step << bit), value), f"rotated{bit}")
    return value
