"""The hardware of a `Gatherer`. A reply is cut from its words as they arrive, so its queue is no wider than it is."""

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ipgen.hw.bus.logic import register, wire
from ipgen.hw.bus.protocol import Geometry
from ipgen.hw.fifo import DEEPEST_IN_LUTS, Fifo
from ipgen.hw.memory.bursts import run_layout
from ipgen.hw.memory.lanes import Lanes, ending_at
from ipgen.hw.memory.paced_bursts import smallest_cutter
from ipgen.hw.memory.stages import Stages
from ipgen.ir.units import Gatherer


class GatherUnit(wiring.Component):
    job = "Load unit: reads an array at any offsets, and replies in order"

    pointer: Signal
    requests: stream.Interface
    replies: stream.Interface
    commands: stream.Interface
    beats: stream.Interface

    def __init__(self, unit: Gatherer, geometry: Geometry) -> None:
        self._unit, self._geometry, self._lanes = unit, geometry, Lanes.of(unit, geometry)
        self.overlapped = unit.pipelined
        self._count = self._lanes.covering(unit.size)
        wait = geometry.round_trip + unit.delay
        self._capacity = 1 << ceil_log2(unit.pending + wait) if unit.pipelined else unit.pending
        self.bursts_in_flight = self._capacity * self._lanes.most_words(self._count)
        # Requests that wait can follow each other in one turn, and so, with luck, in one row of a DRAM.
        self._waiting = (DEEPEST_IN_LUTS if geometry.turn_cycles else 2) if unit.pipelined else 1
        tag = self._tag()
        super().__init__(
            {
                "pointer": In(64),
                "requests": In(stream.Signature(unit.offset_bits)),
                "replies": Out(stream.Signature(8 * unit.size)),
                "commands": Out(stream.Signature(geometry.read_command(tag))),
                "beats": In(stream.Signature(geometry.read_beat(tag), always_ready=True)),
            }
        )

    def _tag(self) -> StructLayout:
        return StructLayout({"end": self._lanes.index_bits, "final": int(self._count > 1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.requests = requests = Fifo(self._unit.offset_bits, self._waiting)
        m.submodules.replies = replies = Fifo(8 * self._unit.size, self._capacity, credited=True)
        wiring.connect(m, replies.o, wiring.flipped(self.replies))
        self._admit(m, requests)
        (self._ask_for_words if self._count > 1 else self._ask_for_a_word)(m, requests.o)
        beats, beat = self.beats, self.beats.payload
        reply = ending_at(m, self._lanes, self._count, beat.data, beat.tag.end, beats.valid)
        complete = beats.valid & beat.last & beat.tag.final if self._count > 1 else beats.valid
        if self._lanes.per_word > 1:
            reply, complete = register(m, reply, "reply"), _delay(m, complete)
        m.d.comb += [replies.i.valid.eq(complete), replies.i.payload.eq(reply)]
        return m

    def _admit(self, m: Module, requests: Fifo) -> None:
        """Take a request only if there is room for its reply."""
        spare = Signal(range(-1, self._capacity), init=self._capacity - 1)
        freed = Signal()
        room = Signal(init=1)
        taken = wire(m, self.requests.valid & room, "taken")
        m.d.comb += [self.requests.ready.eq(room), requests.i.valid.eq(taken)]
        m.d.comb += requests.i.payload.eq(self.requests.payload)
        m.d.sync += [
            freed.eq(self.replies.valid & self.replies.ready),
            room.eq(requests.ready_next & (freed | ~spare[-1] & ~(taken & (spare == 0)))),
        ]
        with m.If(freed != taken):
            m.d.sync += spare.eq(spare + Mux(freed, 1, -1))

    def _ask_for_a_word(self, m: Module, requests: stream.Interface) -> None:
        lanes, commands = self._lanes, self.commands
        stages = Stages(m, requests, overlapped=self._unit.pipelined)
        stages.step()
        address = lanes.count(self.pointer) + lanes.count(requests.payload)
        address = stages.compute(address[: lanes.index_bits + self._geometry.address_bits], "address")
        stages.close()
        m.d.comb += [
            commands.valid.eq(stages.valid),
            commands.payload.address.eq(address[lanes.index_bits :]),
            commands.payload.tag.end.eq(address[: lanes.index_bits]),
            stages.done.eq(commands.valid & commands.ready),
        ]

    def _ask_for_words(self, m: Module, requests: stream.Interface) -> None:
        """A request that may span words is a run of a fixed length."""
        length, commands = self._count * self._lanes.bytes, self.commands
        run = run_layout(self._unit.offset_bits, length.bit_length())
        cutter = smallest_cutter(self._geometry, self._lanes, run, overlapped=self._unit.pipelined)
        m.submodules.cutter = cutter
        burst = cutter.commands.payload
        m.d.comb += [
            cutter.pointer.eq(self.pointer),
            cutter.runs.valid.eq(requests.valid),
            cutter.runs.payload.eq(Cat(requests.payload, C(length))),
            requests.ready.eq(cutter.runs.ready),
            commands.valid.eq(cutter.commands.valid),
            commands.payload.eq(Cat(burst.address, burst.length, burst.tag.end, burst.tag.final)),
            cutter.commands.ready.eq(commands.ready),
        ]


def _delay(m: Module, pulse: Value) -> Signal:
    delayed = Signal()
    m.d.sync += delayed.eq(pulse)
    return delayed
