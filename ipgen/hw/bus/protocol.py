"""The one protocol that load/store units, arbiters and bus adapters speak.

An address counts bus words, and a length is a burst's beats less one. Reads are answered in order and cannot be
stalled, so whoever asks has reserved the room. A write burst is offered only when all its data is at hand. A unit may
withdraw a read command that has not been taken: only an adapter's own registers face the bus.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ipgen.interface.model import PAGE_BYTES, MemoryPort
from ipgen.interface.pins import memory_pins
from ipgen.interface.tuning import Tuning
from ipgen.ir.units import Link

if TYPE_CHECKING:
    from amaranth_types import ShapeLike

_OWN_LATENCY = 16  # cycles that a read spends inside the IP, at most


@dataclass(frozen=True)
class Geometry:
    """The sizes that follow from a port. A burst stays inside an aligned block, and so inside a page.

    On a tuned port a block is a group, which may be longer than the bus's own bursts.
    """

    word_bytes: int
    address_bits: int
    block_words: int
    round_trip: int  # cycles from reserving room for a read until that room is free again
    contiguous_writes: bool  # a beat's strobes must be adjacent, and a burst of several beats must have them all
    answers_each_beat: bool  # of a write, and not each burst
    fast_clock: bool  # so few LUTs fit in a cycle that chains of `ready` are worth cutting with skid buffers
    lone_unit: bool = False  # no multiplexer lies between the unit's address and the adapter's register
    turn_cycles: int = 0  # as in `Tuning`
    words_in_flight: int | None = None

    @classmethod
    def of(cls, port: MemoryPort, *, fast_clock: bool = False) -> Self:
        word_bytes, tuning = port.data_width // 8, port.tuning or Tuning(port.max_burst)
        return cls(
            word_bytes=word_bytes,
            address_bits=port.live_address_bits - exact_log2(word_bytes),
            block_words=min(tuning.group_words, min(port.stripe_bytes or PAGE_BYTES, PAGE_BYTES) // word_bytes),
            round_trip=_latency(port) + _OWN_LATENCY,
            contiguous_writes=port.contiguous_writes,
            answers_each_beat=port.write_ack,
            fast_clock=fast_clock,
            turn_cycles=tuning.turn_cycles,
            words_in_flight=tuning.words_in_flight,
        )

    def within(self, words: int) -> Self:
        """The same, with bursts of at most so many words."""
        return replace(self, block_words=min(self.block_words, words))

    @property
    def word_bits(self) -> int:
        return 8 * self.word_bytes

    @property
    def length_bits(self) -> int:
        return exact_log2(self.block_words)

    @property
    def long_bursts(self) -> bool:
        """Whether a burst lasts long enough to hide a pause between commands."""
        return self.block_words >= 4

    def read_command(self, tag: "ShapeLike" = 0) -> StructLayout:
        """A burst to read. Each of its beats brings `tag` back."""
        return StructLayout({"address": self.address_bits, "length": self.length_bits, "tag": tag})

    def read_beat(self, tag: "ShapeLike") -> StructLayout:
        return StructLayout({"data": self.word_bits, "last": 1, "tag": tag})

    def write_beat(self) -> StructLayout:
        """The address and the length count only on a burst's `first` beat."""
        burst = {"address": self.address_bits, "length": self.length_bits}
        return StructLayout(burst | {"data": self.word_bits, "strobes": self.word_bytes, "first": 1, "last": 1})


def _latency(port: MemoryPort) -> int:
    """Words from one bank of several also wait for the stripes before theirs."""
    if not port.banks:
        return port.latency
    return port.latency + _OWN_LATENCY + len(port.banks) * min(port.stripe_bytes * 8 // port.data_width, port.latency)


def spare_words(words: int, longest: int, name: str) -> Signal:
    """Counts a read buffer's unreserved words. It is negative while the longest burst would not fit."""
    return Signal(range(-longest, words - longest + 1), init=words - longest, name=name)


def reservation(taken: Value, length: Value) -> Value:
    """What a burst adds to `spare_words`: `~length` is minus its words."""
    return Mux(taken, Cat(~length, 1).as_signed(), 0)


def link_to(port: MemoryPort) -> Link:
    geometry = Geometry.of(port)
    return Link(geometry.word_bytes, _latency(port), geometry.block_words, port.buffer_location, len(port.buses))


def _signature(port: MemoryPort) -> wiring.Signature:
    """A port's pins, as the IP sees them. Each is named `<prefix>_<member>`."""
    flows = {"in": In, "out": Out}
    return wiring.Signature(
        {pin.name.removeprefix(f"{port.prefix}_"): flows[pin.direction](pin.width) for pin in memory_pins(port)}
    )


def _requests(geometry: Geometry) -> dict[str, wiring.Member]:
    return {
        "read_commands": In(stream.Signature(geometry.read_command())),
        "write_beats": In(stream.Signature(geometry.write_beat())),
        "written": Out(1),
    }


class Relay(wiring.Component, ABC):
    """Stands between the arbiters and an adapter, and looks to them as that does. Read words go round it."""

    read_commands: stream.Interface
    write_beats: stream.Interface
    written: Signal
    onward: Any

    def __init__(self, geometry: Geometry, onward: Geometry) -> None:
        super().__init__(_requests(geometry) | {"onward": In(wiring.Signature(_requests(onward)))})

    @abstractmethod
    def elaborate(self, platform: object) -> Module: ...

    def lead_to(self, m: Module, sink: "Relay | Adapter") -> None:
        wiring.connect(m, self.onward.read_commands, sink.read_commands)
        wiring.connect(m, self.onward.write_beats, sink.write_beats)
        m.d.comb += self.onward.written.eq(sink.written)


class Adapter(wiring.Component, ABC):
    """Turns the protocol into one kind of bus. It may tie off a direction that is not in use."""

    bus: wiring.PureInterface
    read_commands: stream.Interface
    read_words: stream.Interface
    write_beats: stream.Interface
    written: Signal  # a pulse for each write burst that the memory has, in order; for each beat if `answers_each_beat`
    error: Signal  # a pulse for each response that reports a fault

    def __init__(self, port: MemoryPort, *, reads: bool, writes: bool) -> None:
        self._port, self._reads, self._writes = port, reads, writes
        self._geometry = geometry = Geometry.of(port).within(port.max_burst)
        super().__init__(
            {
                "bus": Out(_signature(port)),
                "read_commands": In(stream.Signature(geometry.read_command())),
                "read_words": Out(stream.Signature(geometry.word_bits, always_ready=True)),
                "write_beats": In(stream.Signature(geometry.write_beat())),
                "written": Out(1),
                "error": Out(1),
            }
        )

    @property
    def takes_turns(self) -> bool:
        """Whether reads and writes must wait for each other."""
        return False

    @abstractmethod
    def elaborate(self, platform: object) -> Module: ...

    def _pin(self, name: str) -> Signal:
        return getattr(self.bus, name)

    def _byte_address(self, address: Value) -> Value:
        return address.shift_left(exact_log2(self._geometry.word_bytes))
