"""Lets units move a long group of words at once on a bus whose bursts are short."""

from amaranth import Cat, Module, Mux, Signal, Value

from ipgen.hw.bus.logic import register, wire
from ipgen.hw.bus.protocol import Geometry, Relay
from ipgen.hw.fifo import Fifo

_ACCEPTANCE = 4  # bursts that may be unanswered, if the adapter answers each itself as it leaves


class BurstSplitter(Relay):
    """Cuts each burst at the edges of the bus's blocks, sends the pieces in a row, and answers a write once."""

    job = "Cuts long bursts into those that the bus allows"

    def __init__(self, geometry: Geometry, bus: Geometry, *, reads: bool, writes: bool, posted: bool) -> None:
        """A write that is `posted` counts as written when the bus takes it."""
        self._geometry, self._bus = geometry, bus
        self._reads, self._writes, self._posted = reads, writes, posted
        super().__init__(geometry, bus)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self._reads:
            self._split_reads(m)
        if self._writes:
            self._split_writes(m)
        return m

    def _piece(self, m: Module, place: Value, left: Value, name: str) -> tuple[Value, Value]:
        """Whether the piece at `place` is a burst's last, and its length. Like that, `left` counts words less one."""
        to_edge = ~place[: self._bus.length_bits]
        final = wire(m, left <= to_edge, f"final_{name}")
        return final, wire(m, Mux(final, left, to_edge)[: len(to_edge)], f"{name}_length")

    def _split_reads(self, m: Module) -> None:
        whole, pieces = self.read_commands, self.onward.read_commands
        bits = self._geometry.length_bits
        place = Signal(bits, reset_less=True)
        left = Signal(bits, reset_less=True)
        final, length = self._piece(m, place, left, "read")
        m.d.comb += [
            whole.ready.eq(~pieces.valid | pieces.ready & final),
            pieces.payload.address.eq(Cat(place, register(m, whole.payload.address[bits:], "read_block", whole.ready))),
            pieces.payload.length.eq(length),
        ]
        with m.If(whole.ready):
            m.d.sync += [pieces.valid.eq(whole.valid), place.eq(whole.payload.address), left.eq(whole.payload.length)]
        with m.Elif(pieces.ready):
            m.d.sync += [place.eq(place + length + 1), left.eq(left - length - 1)]

    def _split_writes(self, m: Module) -> None:
        whole, pieces = self.write_beats, self.onward.write_beats
        beat, piece = whole.payload, pieces.payload
        bits, low = self._geometry.length_bits, self._bus.length_bits
        next_place = Signal(bits, reset_less=True)
        next_left = Signal(bits, reset_less=True)
        place = wire(m, Mux(beat.first, beat.address[:bits], next_place), "write_place")
        left = wire(m, Mux(beat.first, beat.length, next_left), "write_left")
        block = Mux(beat.first, beat.address[bits:], register(m, beat.address[bits:], "write_block", beat.first))
        room = Signal()
        m.d.comb += [
            pieces.valid.eq(whole.valid & room),
            whole.ready.eq(pieces.ready & room),
            piece.address.eq(Cat(place, block)),
            piece.length.eq(self._piece(m, place, left, "write")[1]),
            piece.data.eq(beat.data),
            piece.strobes.eq(beat.strobes),
            piece.first.eq(beat.first | ~place[:low].any()),
            piece.last.eq(beat.last | place[:low].all()),
        ]
        with m.If(pieces.valid & pieces.ready):
            m.d.sync += [next_place.eq(place + 1), next_left.eq(left - 1)]

        if self._geometry.answers_each_beat:
            m.d.comb += [room.eq(1), self.written.eq(self.onward.written)]
            return
        # Whether each unanswered piece ends its burst. An answer takes as long as its entry needs to reach the head.
        m.submodules.endings = endings = Fifo(1, _ACCEPTANCE if self._posted else self._geometry.round_trip)
        m.d.comb += [
            room.eq(endings.i.ready),
            endings.i.valid.eq(whole.valid & pieces.ready & piece.last),
            endings.i.payload.eq(beat.last),
            endings.o.ready.eq(self.onward.written),
            self.written.eq(self.onward.written & endings.o.payload),
        ]
