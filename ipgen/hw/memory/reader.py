"""The hardware of a `Reader`: runs become bursts, whose words wait in a buffer and become items."""

from typing import Any

from amaranth import C, Cat, Module, ResetInserter, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from ipgen.hw.bus.logic import wire
from ipgen.hw.bus.protocol import Geometry, reservation, spare_words
from ipgen.hw.fifo import Fifo
from ipgen.hw.memory.bursts import edges_layout, run_layout
from ipgen.hw.memory.gearbox import Gearbox
from ipgen.hw.memory.lanes import Lanes, mirror
from ipgen.hw.memory.paced_bursts import smallest_cutter
from ipgen.hw.memory.reversing import burst_buffer
from ipgen.ir.units import Reader


class ReadUnit(wiring.Component):
    job = "Load unit: reads runs of an array in bursts, ahead of their use"

    pointer: Signal
    runs: stream.Interface
    items: stream.Interface
    wanted: Signal  # a NEXT waits; only an unbuffered unit needs to know
    freed: Signal  # a credit comes back
    drain: Signal
    idle: Signal
    commands: stream.Interface
    beats: stream.Interface

    def __init__(self, unit: Reader, geometry: Geometry) -> None:
        self._unit, self._geometry, self._lanes = unit, geometry, Lanes.of(unit, geometry)
        self._run = run_layout(unit.offset_bits, unit.length_bits)
        self.overlapped = unit.queued
        self._reverses = unit.stride < 0 and geometry.block_words > 1
        self._items_are_words = self._lanes.bytes == unit.span == abs(unit.stride) == geometry.word_bytes
        self._tag = 0 if self._items_are_words and not self._reverses else edges_layout(self._lanes)

        # The buffer covers a round trip at the rate that words are used up, and the bursts at either end of it.
        bytes_a_cycle = geometry.word_bytes if unit.queued else min(abs(unit.stride), geometry.word_bytes)
        in_flight = -(-geometry.round_trip * bytes_a_cycle // geometry.word_bytes)
        self._words = min(in_flight, geometry.words_in_flight or in_flight) + 2 * geometry.block_words
        self.bursts_in_flight = self._words if unit.queued else self._words // geometry.block_words + 2
        super().__init__(
            {
                "pointer": In(64),
                "runs": In(stream.Signature(self._run)),
                "items": Out(stream.Signature(8 * unit.span)),
                "wanted": In(1),
                "freed": In(1),
                "drain": In(1),
                "idle": Out(1, init=1),
                "commands": Out(stream.Signature(geometry.read_command(self._tag))),
                "beats": In(stream.Signature(geometry.read_beat(self._tag), always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        unit, lanes = self._unit, self._lanes
        abandoning = Signal()

        def abandonable(part: Any) -> Any:
            return ResetInserter(abandoning)(part) if unit.abandoned else part

        runs = Fifo(self._run, 2 if unit.queued else 1)
        cutter = smallest_cutter(self._geometry, lanes, self._run, overlapped=unit.queued, descending=unit.stride < 0)
        m.submodules.runs, m.submodules.cutter = abandonable(runs), abandonable(cutter)
        wiring.connect(m, wiring.flipped(self.runs), runs.i)
        wiring.connect(m, runs.o, cutter.runs)
        m.d.comb += cutter.pointer.eq(self.pointer)

        if unit.unbuffered:
            self._ask(m, cutter.commands, self.wanted, unit.credits, self.freed)
            m.d.comb += [self.items.valid.eq(self.beats.valid), self.items.payload.eq(self.beats.payload.data)]
            return m

        buffer = self._buffer(m)
        bursts, busy = cutter.commands, runs.o.valid | cutter.busy
        if unit.queued and self._geometry.fast_clock and not self._geometry.lone_unit:
            # Else the arbiter's choice would have to reach through the cutter's stages, to the queue of runs.
            skid = Fifo(bursts.payload.shape(), 2)
            m.submodules.bursts = abandonable(skid)
            wiring.connect(m, bursts, skid.i)
            bursts, busy = skid.o, busy | skid.o.valid
        busy |= self._ask(m, bursts, C(1), buffer.depth, buffer.o.valid & buffer.o.ready)
        if self._items_are_words:
            source, item = buffer.o, buffer.o.payload.data
            m.d.comb += buffer.o.ready.eq(self.items.ready | abandoning)
        else:
            span, stride = lanes.covering(unit.span), lanes.covering(abs(unit.stride))
            word = buffer.o.payload.shape()
            gearbox = Gearbox(word, lanes, span, stride, short_runs=unit.queued, skid=self._geometry.fast_clock)
            m.submodules.gearbox = abandonable(gearbox)
            wiring.connect(m, buffer.o, gearbox.words)  # it is always ready while it is being reset
            source, item = gearbox.items, gearbox.items.payload
            m.d.comb += gearbox.items.ready.eq(self.items.ready)
            busy |= gearbox.busy
        m.d.comb += [self.items.valid.eq(source.valid), self.items.payload.eq(self._in_order(item))]

        busy = wire(m, busy, "busy")
        m.d.sync += self.idle.eq(~busy & ~self.runs.valid)
        if unit.abandoned:
            m.d.sync += abandoning.eq(self.drain & busy)
        return m

    def _buffer(self, m: Module) -> Fifo:
        """The words that have arrived, in the order of their use. Only a run's last word is marked `final`."""
        beats, beat = self.beats, self.beats.payload
        first_beat = Signal(init=1)
        burst_over = Signal()
        if self._reverses:
            m.d.sync += burst_over.eq(beats.valid & beat.last)
            with m.If(beats.valid):
                m.d.sync += first_beat.eq(beat.last)

        word = StructLayout({"data": len(beat.data), "edges": 0 if self._items_are_words else self._tag})
        reverse_on = burst_over if self._reverses else None
        buffer = burst_buffer(m, word, self._words, self._geometry.block_words, reverse_on, credited=True)
        m.d.comb += [buffer.i.valid.eq(beats.valid), buffer.i.payload.data.eq(self._in_order(beat.data))]
        if not self._items_are_words:
            final = beat.tag.final & (first_beat if self._reverses else beat.last)
            m.d.comb += buffer.i.payload.edges.eq(Cat(final, beat.tag.begin, beat.tag.end))
        return buffer

    def _ask(self, m: Module, bursts: stream.Interface, wanted: Value, words: int, leaves: Value) -> Value:
        """Pass a burst on once a buffer of so many `words`, if any, has room for the longest.

        Returns whether any room is reserved.
        """
        spare = spare_words(words, self._geometry.block_words, "spare")
        room = wanted & ~spare[-1] if words else wanted
        returned = Signal()
        m.d.comb += [
            self.commands.valid.eq(bursts.valid & room),
            self.commands.payload.eq(bursts.payload),
            bursts.ready.eq(self.commands.ready & room),
        ]
        taken = reservation(bursts.valid & bursts.ready, bursts.payload.length)
        m.d.sync += [returned.eq(leaves), spare.eq(spare + taken + returned)]
        return spare != spare.init

    def _in_order(self, value: Value) -> Value:
        return mirror(value, self._lanes.bits) if self._unit.stride < 0 else value
