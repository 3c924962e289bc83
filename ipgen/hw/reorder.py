"""A reorder buffer: takes the answers to calls in any order, and gives them in the order of the calls."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ipgen.hw.fifo import DEEPEST_IN_LUTS
from ipgen.hw.remarks import counted


class ReorderBuffer(wiring.Component):
    """While there is `room`, a caller may `issue` a call with `ticket`. Its answer has the ticket in its top bits.

    `depth` is a power of two. A ticket is a slot and, above that, the parity of the lap. Each slot keeps the lap of its
    last answer, so it needs no clearing, except once after reset. There is no room during those `depth` cycles.
    """

    i: stream.Interface
    o: stream.Interface
    issue: Signal
    ticket: Signal
    room: Signal

    def __init__(self, width: int, depth: int) -> None:
        self._depth, self._data_bits = depth, width - depth.bit_length()
        self.job = f"A reorder buffer for {counted(depth, 'answer')} of {counted(self._data_bits, 'bit')}"
        super().__init__(
            {
                "i": In(stream.Signature(width, always_ready=True)),
                "o": Out(stream.Signature(width)),
                "issue": In(1),
                "ticket": Out(depth.bit_length(), init=depth),
                "room": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        oldest = Signal.like(self.ticket, init=0)
        fetch = Signal()
        clearing = Signal(init=1)
        with m.If(self.issue | clearing):
            m.d.sync += self.ticket.eq(self.ticket + 1)
        with m.If(self.ticket.all()):
            m.d.sync += clearing.eq(0)
        with m.If(fetch):
            m.d.sync += oldest.eq(oldest + 1)
        # A call this cycle, and the flip-flop's own delay, leave two slots unused.
        under_way = (self.ticket - oldest)[: len(oldest)]
        m.d.sync += self.room.eq(~clearing & (under_way < self._depth - 2))

        payload = Value.cast(self.i.payload)
        answered = Mux(clearing, self.ticket, payload[self._data_bits :])
        m.submodules.laps = laps = Memory(shape=1, depth=self._depth, init=[])
        mark, check = laps.write_port(), laps.read_port(domain="comb")
        m.d.comb += [mark.en.eq(self.i.valid | clearing), mark.addr.eq(answered), mark.data.eq(answered[-1])]
        m.d.comb += check.addr.eq(oldest)
        stored = Signal()
        m.d.comb += stored.eq(~clearing & (check.data == oldest[-1]))

        vacant = Signal()
        offered = Signal()
        m.d.comb += [vacant.eq(~self.o.valid | self.o.ready), fetch.eq(stored & (vacant | ~offered))]
        m.d.sync += offered.eq(stored | offered & ~vacant)
        with m.If(vacant):
            m.d.sync += self.o.valid.eq(offered)
        if self._data_bits:
            self._answers(m, oldest, fetch, vacant)
        return m

    def _answers(self, m: Module, oldest: Value, fetch: Value, vacant: Value) -> None:
        attrs = {"ram_style": "block", "no_rw_check": "1"} if self._depth > DEEPEST_IN_LUTS else {}
        m.submodules.ram = ram = Memory(shape=self._data_bits, depth=self._depth, init=[], attrs=attrs)
        write, read = ram.write_port(), ram.read_port()
        payload = Value.cast(self.i.payload)
        m.d.comb += [write.en.eq(self.i.valid), write.addr.eq(payload[self._data_bits :]), write.data.eq(payload)]
        m.d.comb += [read.en.eq(fetch), read.addr.eq(oldest)]
        head = Signal(self._data_bits, reset_less=True)
        with m.If(vacant):
            m.d.sync += head.eq(read.data)
        m.d.comb += Value.cast(self.o.payload).eq(head)
