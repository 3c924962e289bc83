"""The live values on a control bus. An element of several words is read and written whole."""

from collections.abc import Mapping
from typing import Protocol

from amaranth import Cat, Const, Elaboratable, Module, Mux, Signal, Value

from ipgen.hw.control.window import any_of
from ipgen.hw.register_store import RegisterStore
from ipgen.interface.live import LiveValue
from ipgen.lang.numbers.dtypes import sized_type


class Shown(Protocol):
    """`host_word` follows a pulse of `host_reads` by a cycle."""

    host_reads: Signal
    host_word: Signal


def _bus_bits(value: LiveValue) -> int:
    """The sign of a sized type fills its storage."""
    return 8 * value.dtype.itemsize if (sized := sized_type(value.dtype)) and sized.signed else value.bits


def _extended(value: LiveValue, word: Signal) -> Value:
    spare = _bus_bits(value) - value.bits
    return Cat(word[: value.bits], word[value.bits - 1].replicate(spare)) if spare else word


class LiveBus(Elaboratable):
    """Hold `write` or `read`, with its address in words, until `written` or `fetched` pulses. `word` comes with that.

    A write ends only when the kernels can see it. Bytes wait in one buffer until their element's last comes, and a read
    of an element's first byte copies it all to another. An address that holds nothing is answered too, with 0.
    """

    job = "Reads and writes live registers for the control bus, a whole element at a time"

    def __init__(self, values: Mapping[LiveValue, Shown], address_bits: int, word_bytes: int) -> None:
        self._values, self._word_bytes = values, word_bytes
        self.write = Signal(name="write")
        self.write_address = Signal(address_bits, name="write_address")
        self.data = Signal(8 * word_bytes, name="data")
        self.write_strobes = Signal(word_bytes, name="write_strobes")
        self.read = Signal(name="read")
        self.read_address = Signal(address_bits, name="read_address")
        self.read_strobes = Signal(word_bytes, name="read_strobes")
        self.written = Signal(name="written")
        self.fetched = Signal(name="fetched")
        self.word = Signal(8 * word_bytes, name="word", reset_less=True)

        self._address = Signal(address_bits, name="address", reset_less=True)
        self._strobes = Signal(word_bytes, name="strobes", reset_less=True)
        self._writing = Signal(name="writing")
        self._chosen = {value: Signal(name=f"at_{value.name}", reset_less=True) for value in values}
        # One bit for each step of an access: decode, act, wait for the store, take its word, answer.
        self._step = Signal(6, name="step")
        self._copy = Signal(max(map(_bus_bits, values)), name="copy", reset_less=True)
        self._copied = Signal(address_bits, name="copied_element", reset_less=True)
        self._has_copy = Signal(name="has_copy")

    def elaborate(self, platform: object) -> Module:
        m, step = Module(), self._step
        stores = [shown for shown in self._values.values() if isinstance(shown, RegisterStore)]
        begins = Signal(name="begins")
        writes = self.write & ~(self.read & self._writing)  # they take turns
        m.d.comb += begins.eq((self.write | self.read) & ~step.any() & Cat(store.ready for store in stores).all())
        m.d.sync += [
            step.eq(Cat(begins, step)),
            self.written.eq(step[4] & self._writing),
            self.fetched.eq(step[4] & ~self._writing),
        ]
        with m.If(begins):
            m.d.sync += [
                self._writing.eq(writes),
                self._address.eq(Mux(writes, self.write_address, self.read_address)),
                self._strobes.eq(Mux(writes, self.write_strobes, self.read_strobes)),
            ]
        for value, chosen in self._chosen.items():
            inner = self._part_bits(value) + (value.size - 1).bit_length()
            inside = self._index(value) < value.size if value.size.bit_count() > 1 else 1
            m.d.sync += chosen.eq((self._address[inner:] == value.offset // self._word_bytes >> inner) & inside)
        self._write(m)
        self._read(m)
        return m

    def _part_bits(self, value: LiveValue) -> int:
        return (value.stride // self._word_bytes).bit_length() - 1

    def _part(self, value: LiveValue) -> Value:
        """Which word of its element is addressed."""
        return self._address[: self._part_bits(value)]

    def _index(self, value: LiveValue) -> Value:
        return self._address[self._part_bits(value) :][: (value.size - 1).bit_length()]

    def _touches(self, value: LiveValue, byte: int) -> Value:
        part, lane = divmod(byte, self._word_bytes)
        return self._chosen[value] & (self._part(value) == part) & self._strobes[lane]

    def _write(self, m: Module) -> None:
        stores = {value: shown for value, shown in self._values.items() if isinstance(shown, RegisterStore)}
        acts = self._step[1] & self._writing
        staged = Signal(8 * max((value.dtype.itemsize for value in stores), default=0), name="staged", reset_less=True)
        for byte in range(len(staged) // 8):
            with m.If(acts & any_of(self._touches(value, byte) for value in stores if byte < value.dtype.itemsize)):
                m.d.sync += staged.word_select(byte, 8).eq(self.data.word_select(byte % self._word_bytes, 8))
        for value, store in stores.items():
            m.d.sync += store.host.enable.eq(acts & self._touches(value, value.dtype.itemsize - 1))
            m.d.comb += store.host.data.eq(staged[:8].any() if value.bits == 1 else staged)  # any byte but 0 is True
            if value.size > 1:
                m.d.comb += store.host.element.eq(self._index(value))

    def _read(self, m: Module) -> None:
        step, bits = self._step, 8 * self._word_bytes
        copy, copied, has_copy = self._copy, self._copied, self._has_copy
        reads = ~self._writing

        def of_chosen(field: Mapping[LiveValue, Value]) -> Value:
            return any_of(Mux(self._chosen[value], own, 0) for value, own in field.items())

        element = Signal(len(self._address), name="element")
        m.d.comb += element.eq(
            of_chosen({each: self._address >> self._part_bits(each) << self._part_bits(each) for each in self._values})
        )
        first, last = (any_of(self._touches(each, at % each.dtype.itemsize) for each in self._values) for at in (0, -1))
        known = Cat(self._chosen.values()).any()
        afresh = Signal(name="afresh", reset_less=True)
        m.d.sync += afresh.eq(first | ~has_copy | (copied != element))
        for value, shown in self._values.items():
            m.d.comb += shown.host_reads.eq(step[2] & reads & self._chosen[value])
        with m.If(step[3] & reads & known):
            m.d.sync += [copied.eq(element), has_copy.eq(~last)]
            with m.If(afresh):
                words = {value: _extended(value, shown.host_word) for value, shown in self._values.items()}
                m.d.sync += copy.eq(of_chosen(words))
        part = of_chosen({value: self._part(value) for value in self._values})
        m.d.sync += self.word.eq(Mux(known, Cat(copy, Const(0, bits)).word_select(part, bits), 0))
