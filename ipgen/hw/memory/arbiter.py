"""Shares a bus between units, burst by burst and in turn, and brings each unit its own responses."""

from collections.abc import Sequence

from amaranth import Elaboratable, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.utils import ceil_log2

from ipgen.hw.bus.logic import select, take_turns, wire
from ipgen.hw.bus.protocol import Adapter, Geometry, Relay
from ipgen.hw.fifo import Fifo
from ipgen.hw.memory.banks import ReadSpreader, Tap, WriteSpreader
from ipgen.hw.memory.cache import LoggedWriteUnit
from ipgen.hw.memory.gatherer import GatherUnit
from ipgen.hw.memory.reader import ReadUnit
from ipgen.hw.memory.turns import turn_is_up
from ipgen.hw.memory.writer import WriteUnit


class ReadArbiter(Elaboratable):
    job = "Shares the port between the units that read, and hands each its own words"

    def __init__(
        self,
        geometry: Geometry,
        units: Sequence[ReadUnit | GatherUnit | Tap],
        sink: Adapter | Relay | ReadSpreader,
        words: stream.Interface,
        *,
        skid: bool = False,
    ) -> None:
        self._geometry, self._units, self._sink, self._words, self._skid = geometry, units, sink, words, skid

    def elaborate(self, platform: object) -> Module:
        m = Module()
        offers, bus, words = [u.commands for u in self._units], self._sink.read_commands, self._words
        if self._skid:
            bus = _skid_buffer(m, bus)
        release = Signal()
        room = Signal()
        turn = take_turns(m, [offer.valid for offer in offers], release)
        offered = wire(m, select(turn, [offer.valid for offer in offers]), "offered")
        ready = wire(m, bus.ready & room, "ready")
        m.d.comb += [
            release.eq(_may_pass(m, self._geometry, turn, release, ready) | ~offered),
            bus.valid.eq(offered & room),
            bus.payload.address.eq(select(turn, [offer.payload.address for offer in offers])),
            bus.payload.length.eq(select(turn, [offer.payload.length for offer in offers])),
        ]
        m.d.comb += [offer.ready.eq(ready & (turn == k)) for k, offer in enumerate(offers)]
        m.d.comb += [unit.beats.payload.data.eq(words.payload) for unit in self._units]

        tag = select(turn, [offer.payload.tag for offer in offers])
        if not len(turn) and not len(tag):
            m.d.comb += [room.eq(1), self._units[0].beats.valid.eq(words.valid)]
            return m

        # A burst's first word takes three cycles at least, so its entry is at the head by then.
        entry = StructLayout({"owner": len(turn), "length": self._geometry.length_bits, "tag": len(tag)})
        m.submodules.in_flight = in_flight = Fifo(entry, _most_in_flight(self._geometry, self._units))
        asked, oldest = in_flight.i.payload, in_flight.o.payload
        m.d.comb += [asked.owner.eq(turn), asked.length.eq(bus.payload.length), asked.tag.eq(tag)]
        m.d.comb += [in_flight.i.valid.eq(offered & bus.ready), room.eq(in_flight.i.ready)]

        arrived = Signal(self._geometry.length_bits)
        last = wire(m, arrived == oldest.length, "last")
        with m.If(words.valid):
            m.d.sync += arrived.eq(Mux(last, 0, arrived + 1))
        m.d.comb += in_flight.o.ready.eq(words.valid & last)
        for k, unit in enumerate(self._units):
            m.d.comb += [
                unit.beats.valid.eq(words.valid & (oldest.owner == k)),
                unit.beats.payload.last.eq(last),
                Value.cast(unit.beats.payload.tag).eq(oldest.tag),
            ]
        return m


class WriteArbiter(Elaboratable):
    job = "Shares the port between the units that write, a burst at a time, and counts responses"

    def __init__(
        self,
        geometry: Geometry,
        units: Sequence[WriteUnit],
        sink: Adapter | Relay | WriteSpreader,
        *,
        skid: bool = False,
    ) -> None:
        self._geometry, self._units, self._sink, self._skid = geometry, units, sink, skid

    def elaborate(self, platform: object) -> Module:
        m = Module()
        offers, bus, written = [unit.beats for unit in self._units], self._sink.write_beats, self._sink.written
        if self._skid:
            bus = _skid_buffer(m, bus)
        unanswered = Signal(ceil_log2(self._most_unanswered()) + 1)
        room = ~unanswered[-1]
        release = Signal()
        turn = take_turns(m, [offer.valid for offer in offers], release)
        offered = wire(m, select(turn, [offer.valid for offer in offers]), "offered")
        ready = wire(m, bus.ready & room, "ready")
        taken = wire(m, offered & ready, "taken")
        beat = bus.payload
        ends = _may_pass(m, self._geometry, turn, release, beat.last)
        m.d.comb += [
            release.eq(Mux(taken, ends, ~offered & beat.first)),  # its burst ends, or it has none
            bus.valid.eq(offered & room),
            beat.eq(select(turn, [offer.payload for offer in offers])),
        ]
        m.d.comb += [offer.ready.eq(ready & (turn == k)) for k, offer in enumerate(offers)]

        sent = wire(m, taken if self._geometry.answers_each_beat else taken & beat.last, "sent")
        with m.If(sent != written):
            m.d.sync += unanswered.eq(unanswered + Mux(written, -1, 1))
        for unit in self._units:
            if isinstance(unit, LoggedWriteUnit):
                m.d.comb += [unit.owed.eq(unanswered), unit.answered.eq(written)]
        if len(self._units) == 1:
            m.d.comb += self._units[0].unanswered.eq(unanswered.any())
            return m

        # Responses come in order, so a unit need only count down to that of its latest burst.
        for k, unit in enumerate(self._units):
            to_come = Signal.like(unanswered, name=f"to_come{k}")
            m.d.comb += unit.unanswered.eq(to_come.any())
            with m.If(sent & (turn == k)):
                m.d.sync += to_come.eq(unanswered + ~written)  # this one too, less any that comes now
            with m.Elif(written & unit.unanswered):
                m.d.sync += to_come.eq(to_come - 1)
        return m

    def _most_unanswered(self) -> int:
        geometry = self._geometry
        if geometry.answers_each_beat:
            # A memory may answer no beat until it has the whole burst.
            return geometry.round_trip + geometry.block_words
        return _most_in_flight(geometry, self._units)


def _may_pass(m: Module, geometry: Geometry, turn: Value, release: Value, between_bursts: Value) -> Value:
    """Whether the turn leaves a unit that has more to offer. In a DRAM, that is likely to be in the same row."""
    if not geometry.turn_cycles or not len(turn):
        return between_bursts
    return between_bursts & turn_is_up(m, geometry.turn_cycles, release)


def _skid_buffer(m: Module, sink: stream.Interface) -> stream.Interface:
    """A way into `sink` whose `ready` is a register."""
    m.submodules.skid = skid = Fifo(sink.payload.shape(), 2)
    wiring.connect(m, skid.o, sink)
    return skid.i


def _most_in_flight(geometry: Geometry, units: Sequence[ReadUnit | GatherUnit | Tap | WriteUnit]) -> int:
    return min(sum(unit.bursts_in_flight for unit in units), geometry.round_trip)
