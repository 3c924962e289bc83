"""Address decoding for one kernel's registers, on a bus of any word size."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Signal, Value

from ipgen.interface.model import KERNEL_SPAN, KernelInterface, Register


@dataclass(frozen=True)
class Accesses:
    """The write and the read that happen in this cycle. Addresses count words.

    A write's address may come before its data. `hold` then keeps what is decoded from it until the data comes.
    """

    write: Value
    write_address: Value
    hold: Callable[[str, Value], Value]
    data: Value
    strobes: Value
    read: Value
    read_address: Value


def any_of(values: Iterable[Value]) -> Value:
    """The bitwise OR, as a balanced tree."""
    level = list(values) or [Const(0)]
    while len(level) > 1:
        level = [a | b for a, b in zip(level[::2], level[1::2], strict=False)] + level[len(level) & ~1 :]
    return level[0]


def flags(bits: Mapping[int, Value]) -> Value:
    """A word from one-bit values, by their masks."""
    return Cat(bits.get(1 << position, Const(0, 1)) for position in range(max(bits).bit_length()))


def flag(word: Value, mask: int) -> Value:
    return word[mask.bit_length() - 1]


class Window:
    """The accesses that fall within a kernel's map. Offsets are bytes from its base."""

    def __init__(self, m: Module, accesses: Accesses, kernel: KernelInterface, words_used: int) -> None:
        """Only the first `words_used` words hold anything, so the address bits above those are decoded once."""
        self.m, self.accesses, self.name = m, accesses, kernel.name
        self.word_bytes = len(accesses.strobes)
        end = max((register.offset + register.bits // 8 for register in kernel.registers), default=0)
        last = min(max(end // self.word_bytes, words_used - 1), KERNEL_SPAN // self.word_bytes - 1)
        bits, page = last.bit_length(), kernel.base // self.word_bytes >> last.bit_length()
        self.write_index, self.read_index = accesses.write_address[:bits], accesses.read_address[:bits]
        self._on_page = self.wire("on_page", accesses.write_address[bits:] == page)
        self._targets: dict[int, Value] = {}
        self.addressed = self.wire("addressed", accesses.read_address[bits:] == page)

    def signal(self, name: str, width: int = 1, *, reset_less: bool = False) -> Signal:
        return Signal(width, name=f"{self.name}_{name}", reset_less=reset_less)

    def wire(self, name: str, value: Value) -> Signal:
        signal = self.signal(name, len(value))
        self.m.d.comb += signal.eq(value)
        return signal

    def written(self, offset: int) -> Value:
        """Whether the byte at `offset` is being written."""
        word, lane = divmod(offset, self.word_bytes)
        if word not in self._targets:
            self._targets[word] = self.writing(f"at_{word * self.word_bytes:02x}", self.write_index == word)
        return self._targets[word] & self.accesses.strobes[lane]

    def writing(self, name: str, fits: Value) -> Value:
        """Whether a write to this map is happening whose `write_index` fits."""
        return self.accesses.write & self.accesses.hold(f"{self.name}_{name}", Mux(self._on_page, fits, 0))

    def selected(self, offset: int) -> Value:
        return self.addressed & (self.read_index == offset // self.word_bytes)

    def read(self, offset: int) -> Value:
        return self.accesses.read & self.selected(offset)

    def store(self, register: Register, target: Signal) -> None:
        for byte in range(register.bits // 8):
            lane = (register.offset + byte) % self.word_bytes
            with self.m.If(self.written(register.offset + byte)):
                self.m.d.sync += target[8 * byte : 8 * byte + 8].eq(self.accesses.data[8 * lane : 8 * lane + 8])

    def show(self, values: Mapping[int, Value]) -> Iterator[Value]:
        """Each word of the values, by their offsets, where it is the one being read, and otherwise 0."""
        for offset, value in values.items():
            placed = Cat(Const(0, 8 * (offset % self.word_bytes)), value)
            for start in range(0, len(placed), 8 * self.word_bytes):
                yield Mux(self.selected(offset + start // 8), placed[start : start + 8 * self.word_bytes], 0)
