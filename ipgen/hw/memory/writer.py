"""The hardware of a `Writer`: writes become words, which wait in a buffer until their burst is complete."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ipgen.hw.bus.logic import register, wire
from ipgen.hw.bus.protocol import Geometry
from ipgen.hw.fifo import Fifo
from ipgen.hw.memory.lanes import mirror
from ipgen.hw.memory.packer import Packer, write_layout
from ipgen.hw.memory.reversing import burst_buffer
from ipgen.hw.memory.runs import next_run
from ipgen.ir.units import Writer

_SLACK = 12  # words that pile up between the end of a burst and its first beat on the bus


class WriteUnit(wiring.Component):
    job = "Store unit: gathers the writes to an array into words and bursts"

    pointer: Signal
    writes: stream.Interface
    drain: Signal
    idle: Signal
    beats: stream.Interface
    unanswered: Signal  # from the cycle after a burst's last beat until the memory has it
    sent: Signal  # a count of writes, all of which are in bursts that have had their last beat
    clear: Signal  # of that count

    def __init__(self, unit: Writer, geometry: Geometry, count_bits: int = 0) -> None:
        self._unit = unit
        self._longest = geometry.block_words if unit.pipelined else 1
        self._place_bits = exact_log2(self._longest)
        self._packer = Packer(unit, geometry, self._place_bits)
        self._bursts_whole_words = geometry.contiguous_writes and self._packer.strobe_bytes < geometry.word_bytes
        self._splits = geometry.contiguous_writes and self._may_leave_gaps(geometry)
        scattered = not unit.sequential or (self._bursts_whole_words and unit.grain < unit.size)
        if not unit.pipelined:
            self.bursts_in_flight, waiting = 8, 1
        elif not scattered and geometry.long_bursts:
            self.bursts_in_flight, waiting = geometry.round_trip // self._longest + 2, 2
        else:
            self.bursts_in_flight, waiting = geometry.round_trip, 16
        burst = StructLayout({"address": geometry.address_bits, "length": self._place_bits, "writes": count_bits})
        self._few_bursts = waiting == 2
        self._bursts = Fifo(burst, waiting, leisurely=self._few_bursts)
        super().__init__(
            {
                "pointer": In(64),
                "writes": In(stream.Signature(write_layout(unit))),
                "drain": In(1),
                "idle": Out(1, init=1),
                "beats": Out(stream.Signature(geometry.write_beat())),
                "unanswered": In(1),
                "sent": Out(count_bits),
                "clear": In(1),
            }
        )

    def _may_leave_gaps(self, geometry: Geometry) -> bool:
        """Whether a word's strobes can have a hole: from a write's mask, or between writes that share the word."""
        unit = self._unit
        shares_words = unit.pipelined and self._packer.lanes.per_word > 1
        has_holes = unit.grain < unit.size or (shares_words and not unit.sequential)
        return has_holes and geometry.word_bytes > 2 * self._packer.strobe_bytes

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.packer = packer = self._packer
        wiring.connect(m, wiring.flipped(self.writes), packer.writes)
        m.d.comb += [packer.pointer.eq(self.pointer), packer.flush.eq(self.drain)]
        words, word = packer.words, packer.words.payload

        m.submodules.bursts = bursts = self._bursts
        buffer = self._buffer(m, StructLayout({"data": len(word.data), "strobes": len(word.strobes)}))
        room = Signal(init=1)
        m.d.sync += room.eq(bursts.ready_next & (1 if self._few_bursts else buffer.ready_next))
        m.d.comb += [
            words.ready.eq(room),
            buffer.i.valid.eq(words.valid & word.used),
            buffer.i.payload.eq(Cat(word.data, word.strobes)),
        ]
        growing = self._gather(m, words, bursts.i)
        sending = send_bursts(m, bursts.o, buffer.o, self.beats, used_up=self._fill_beat(m, buffer.o.payload))
        buffered = wire(m, growing | bursts.level.any() | sending, "buffered")
        m.d.sync += self.idle.eq(~(self.writes.valid | packer.busy | buffered | self.unanswered))
        if len(self.sent):
            self._count_writes(m, bursts, buffer.o)
        return m

    def _count_writes(self, m: Module, bursts: Fifo, words: stream.Interface) -> None:
        """Each burst carries the number of writes that were complete before its last word."""
        packed, in_words, sent = Signal.like(self.sent, name="packed"), bursts.i.payload.writes, self.sent
        first, last = self.beats.payload.first, self.beats.payload.last
        m.d.sync += packed.eq(packed + self._packer.packed)
        with m.If(self._packer.words.valid):
            m.d.sync += (before_word := Signal.like(sent, name="before_word")).eq(packed)
        m.d.comb += in_words.eq(before_word if self._longest > 1 else packed)
        carried = bursts.o.payload.writes
        in_burst = register(m, carried, "in_burst", first)
        with m.If(words.valid & words.ready & last):
            m.d.sync += sent.eq(Mux(first, carried, in_burst))
        with m.If(self.clear):
            m.d.sync += [packed.eq(0), before_word.eq(0), sent.eq(0)]

    def _buffer(self, m: Module, word: StructLayout) -> Fifo:
        """Where few bursts can wait, it has room for them all and for the one on the bus, and need count nothing."""
        words = 2 * self._longest + _SLACK if self._unit.pipelined else 1
        if self._few_bursts:
            words = max(words, (self._bursts.depth + 1) * self._longest)
        reverse_on = self._bursts.i.valid if self._unit.descending and self._longest > 1 else None
        return burst_buffer(m, word, words, self._longest, reverse_on, credited=self._few_bursts)

    def _gather(self, m: Module, words: stream.Interface, bursts: stream.Interface) -> Value:
        """Make a burst of words that follow each other. It ends at a word that does not, or on `drain`.

        Returns whether one is growing.
        """
        word, descending = words.payload, self._unit.descending
        address = ~word.address if descending else word.address
        if self._longest == 1:
            m.d.comb += [bursts.valid.eq(words.valid & word.used), bursts.payload.address.eq(address)]
            return Value.cast(0)

        growing = Signal()
        flushing = Signal()
        length = Signal(self._place_bits, reset_less=True)
        extends = growing & word.used & word.follows
        if self._bursts_whole_words:
            whole = wire(m, word.strobes.all(), "whole")
            extends &= whole & register(m, whole, "was_whole", words.valid)
        extends = wire(m, extends, "extends")
        m.d.sync += flushing.eq(self.drain & ~self._packer.busy)
        m.d.comb += [
            bursts.valid.eq(growing & (words.valid & ~extends | flushing & bursts.ready)),
            bursts.payload.address.eq(register(m, address, "lowest", words.valid & (descending | ~extends))),
            bursts.payload.length.eq(length),
        ]
        with m.If(words.valid):
            m.d.sync += [growing.eq(word.used), length.eq(Mux(extends, length + 1, 0))]
        with m.Elif(bursts.valid):
            m.d.sync += growing.eq(0)
        return growing

    def _fill_beat(self, m: Module, word: Any) -> Value:
        """Returns whether this beat uses the word up. A word with gaps is a burst of one, sent once for each run."""
        packer, beats = self._packer, self.beats
        data, strobes = word.data, word.strobes
        if self._unit.descending:
            data = mirror(data, packer.lanes.bits)
            strobes = mirror(strobes, packer.lane_strobes)
        used_up = Value.cast(1)
        if self._splits:
            strobes, used_up = next_run(m, strobes, beats.valid & beats.ready)
        m.d.comb += [
            beats.payload.data.eq(data),
            beats.payload.strobes.eq(Cat(bit.replicate(packer.strobe_bytes) for bit in strobes)),
        ]
        return used_up


def send_bursts(
    m: Module, bursts: stream.Interface, words: stream.Interface, beats: stream.Interface, *, used_up: Value
) -> Value:
    """Drives all of a beat but its data and strobes. Returns whether a burst that has left `bursts` is being sent."""
    beat = beats.payload
    first = Signal(init=1)
    left = Signal(len(bursts.payload.length), reset_less=True)
    to_come = wire(m, Mux(first, bursts.payload.length, left), "to_come")
    begun = wire(m, bursts.valid | ~first, "begun")
    finished = wire(m, beats.ready & used_up, "finished")
    m.d.comb += [
        beats.valid.eq(begun & words.valid),
        words.ready.eq(begun & finished),
        bursts.ready.eq(first & words.valid & finished),
        beat.address.eq(bursts.payload.address),
        beat.length.eq(bursts.payload.length),
        beat.first.eq(first),
        beat.last.eq(to_come == 0),
    ]
    with m.If(beats.valid & beats.ready):
        m.d.sync += [first.eq(beat.last), left.eq(to_come - 1)]
    return ~first
