"""Spreads the bursts of one memory over a bus for each bank, and puts the answers back in order.

An address is always in the same bank, so accesses to it keep their order. No burst crosses a stripe.
"""

from collections.abc import Sequence
from typing import Any

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ipgen.hw.bus.logic import select, wire
from ipgen.hw.bus.protocol import Adapter, Geometry, Relay, reservation, spare_words
from ipgen.hw.fifo import DEEPEST_IN_LUTS, Fifo
from ipgen.interface.model import MemoryPort


class _Stripes:
    """The address map, in bus words."""

    def __init__(self, port: MemoryPort) -> None:
        word_bytes = port.data_width // 8
        self.banks = len(port.buses)
        self.words = port.stripe_bytes // word_bytes
        self._base = port.base // word_bytes
        self._bases = [bus.base // word_bytes for bus in port.buses]
        self._offset_bits = (port.size // word_bytes - 1).bit_length()

    def bank_of(self, address: Value) -> Value:
        return self._offset(address)[exact_log2(self.words) :][: exact_log2(self.banks)]

    def address_in(self, bank: int, address: Value) -> Value:
        offset, low = self._offset(address), exact_log2(self.words)
        return _plus(Cat(offset[:low], offset[low + exact_log2(self.banks) :]), self._bases[bank])

    def _offset(self, address: Value) -> Value:
        return _plus(address, -self._base % (1 << self._offset_bits))[: self._offset_bits]


def _plus(value: Value, constant: int) -> Value:
    """Memories lie at round addresses, so most sums are only wires."""
    if not constant:
        return value
    zeros = min(exact_log2(constant & -constant), len(value))
    upper = C(constant >> zeros)
    return Cat(value[:zeros], value[zeros:] + upper if zeros < len(value) else upper)


class Tap:
    """A `ReadSpreader`, as the arbiter of one bank sees it: a unit like any other."""

    def __init__(self, geometry: Geometry, words: int) -> None:
        self.commands: Any = stream.Signature(geometry.read_command()).create(path=("tap", "commands"))
        self.beats: Any = stream.Signature(geometry.read_beat(0), always_ready=True).create(path=("tap", "beats"))
        self.bursts_in_flight = words


class ReadSpreader(wiring.Component):
    """The read side of an adapter. Banks answer when they like, so a burst first reserves room in a buffer."""

    job = "Sends each read to its bank, and hands the words back in order"

    read_commands: stream.Interface
    read_words: stream.Interface

    def __init__(self, port: MemoryPort, bursts_in_flight: int) -> None:
        self._geometry = geometry = Geometry.of(port)
        self._stripes = stripes = _Stripes(port)
        self._bursts = min(bursts_in_flight, geometry.round_trip)
        # A sweep has an equal share of a round trip in each bank, give or take a stripe.
        share = min(geometry.round_trip // stripes.banks + stripes.words, geometry.round_trip)
        self._words = min(share, self._bursts * geometry.block_words) + 2 * geometry.block_words
        self.taps = [Tap(geometry, min(self._bursts, self._words)) for _ in port.buses]
        super().__init__(
            {
                "read_commands": In(stream.Signature(geometry.read_command())),
                "read_words": Out(stream.Signature(geometry.word_bits, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, geometry, stripes = Module(), self._geometry, self._stripes
        m.submodules.commands = commands = Fifo(geometry.read_command(), 2)
        wiring.connect(m, wiring.flipped(self.read_commands), commands.i)
        command = commands.o.payload
        bank = wire(m, stripes.bank_of(command.address), "bank")

        entry = StructLayout({"bank": len(bank), "length": geometry.length_bits})
        m.submodules.order = order = Fifo(entry, max(self._bursts, 2))
        taken = wire(m, commands.o.valid & commands.o.ready, "taken")
        m.d.comb += [order.i.valid.eq(taken), order.i.payload.bank.eq(bank), order.i.payload.length.eq(command.length)]
        oldest = order.o.payload

        buffers, accepting = [], []
        for k, tap in enumerate(self.taps):
            # While one bank is busy, the commands for the next must be able to pass.
            waiting = min(max(2 * stripes.words // geometry.block_words, 2), DEEPEST_IN_LUTS)
            m.submodules[f"asks{k}"] = asks = Fifo(geometry.read_command(), waiting)
            m.submodules[f"words{k}"] = buffer = Fifo(geometry.word_bits, self._words, credited=True)
            wiring.connect(m, asks.o, wiring.flipped(tap.commands))
            m.d.comb += [
                asks.i.valid.eq(taken & (bank == k)),
                asks.i.payload.address.eq(stripes.address_in(k, command.address)),
                asks.i.payload.length.eq(command.length),
                buffer.i.valid.eq(tap.beats.valid),
                buffer.i.payload.eq(tap.beats.payload.data),
                buffer.o.ready.eq(order.o.valid & (oldest.bank == k)),
            ]
            spare = spare_words(self._words, geometry.block_words, f"spare{k}")
            reserved = reservation(asks.i.valid, command.length)
            m.d.sync += spare.eq(spare + reserved + (buffer.o.valid & buffer.o.ready))
            buffers.append(buffer.o)
            accepting.append(asks.i.ready & ~spare[-1])
        m.d.comb += commands.o.ready.eq(order.i.ready & select(bank, accepting))

        given = Signal(geometry.length_bits)
        gives = wire(m, order.o.valid & select(oldest.bank, [buffer.valid for buffer in buffers]), "gives")
        m.d.comb += order.o.ready.eq(gives & (given == oldest.length))
        with m.If(gives):
            m.d.sync += given.eq(Mux(order.o.ready, 0, given + 1))
        word = Signal(geometry.word_bits, reset_less=True)
        m.d.sync += [self.read_words.valid.eq(gives), word.eq(select(oldest.bank, [each.payload for each in buffers]))]
        m.d.comb += self.read_words.payload.eq(word)
        return m


class WriteSpreader(wiring.Component):
    """The write side of an adapter. An answer counts only once all earlier writes have theirs, from any bank."""

    job = "Sends each write to its bank, and passes the responses on in order"

    write_beats: stream.Interface
    written: Signal

    def __init__(self, port: MemoryPort, banks: Sequence[Adapter | Relay]) -> None:
        self._geometry, self._stripes, self._banks = Geometry.of(port), _Stripes(port), banks
        super().__init__({"write_beats": In(stream.Signature(self._geometry.write_beat())), "written": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, geometry, stripes = Module(), self._geometry, self._stripes
        m.submodules.beats = beats = Fifo(geometry.write_beat(), 2)
        wiring.connect(m, wiring.flipped(self.write_beats), beats.i)
        beat = beats.o.payload
        taken = wire(m, beats.o.valid & beats.o.ready, "taken")
        latest = Signal(range(stripes.banks))
        bank = wire(m, Mux(beat.first, stripes.bank_of(beat.address), latest), "bank")
        with m.If(taken):
            m.d.sync += latest.eq(bank)

        most = geometry.round_trip + geometry.block_words
        m.submodules.order = order = Fifo(len(bank), most)
        m.d.comb += [order.i.valid.eq(taken & (beat.last | geometry.answers_each_beat)), order.i.payload.eq(bank)]

        accepting, answered = [], []
        for k, adapter in enumerate(self._banks):
            # A bank that also serves reads takes a stripe slowly, and meanwhile the next bank can start.
            words = max(min(stripes.words, geometry.round_trip), 2 * geometry.block_words)
            m.submodules[f"words{k}"] = buffer = Fifo(adapter.write_beats.payload.shape(), words)
            wiring.connect(m, buffer.o, adapter.write_beats)
            kept = (name for name, _ in geometry.write_beat() if name != "address")
            m.d.comb += [buffer.i.payload[name].eq(beat[name]) for name in kept]
            m.d.comb += buffer.i.payload.address.eq(stripes.address_in(k, beat.address))
            m.d.comb += buffer.i.valid.eq(taken & (bank == k))
            early = Signal(range(most + 1), name=f"early{k}")
            passed = order.o.valid & order.o.ready & (order.o.payload == k)
            m.d.sync += early.eq(early + adapter.written - passed)
            accepting.append(buffer.i.ready)
            answered.append(early.any())
        m.d.comb += beats.o.ready.eq(order.i.ready & select(bank, accepting))
        m.d.comb += order.o.ready.eq(select(order.o.payload, answered))
        m.d.sync += self.written.eq(order.o.valid & order.o.ready)
        return m
