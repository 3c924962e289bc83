"""Queues between streams.

`amaranth.lib.fifo` compares its level to make `ready`, and leaves a block RAM's slow output unregistered. A pipeline
that stalls on these signals can afford neither.
"""

from typing import TYPE_CHECKING

from amaranth import Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ipgen.hw.remarks import Remark, counted, remarked

if TYPE_CHECKING:
    from amaranth_types import ShapeLike

DEEPEST_IN_LUTS = 32

# For each width, the bits whose parity makes a linear-feedback shift register of the longest period.
_TAPS = {3: (1, 2), 4: (2, 3), 5: (2, 4), 6: (4, 5), 7: (5, 6), 8: (3, 4, 5, 7), 9: (4, 8), 10: (6, 9), 11: (8, 10)}


class Fifo(wiring.Component):
    """Holds exactly `depth` items, and passes one a cycle if `depth` is above 1. Every output is a register.

    An item takes one cycle to cross registers (depths 1 and 2), two to cross LUT RAM and three to cross block RAM.
    The writer of a `credited` queue promises that there is room, so `i.ready` is constant and costs no logic.
    A `leisurely` queue of depth 2 passes only two items in three cycles, and needs no multiplexer.
    A `headless` queue in block RAM gives the RAM's own output, a cycle sooner, to a reader that registers it at once.
    One that is `in_luts` takes no block RAM however deep it is, which suits items of a few bits.
    `ready_next` is what `i.ready` will be in the next cycle.
    """

    i: stream.Interface
    o: stream.Interface
    level: Signal
    ready_next: Signal

    def __init__(
        self,
        shape: "ShapeLike",
        depth: int,
        *,
        credited: bool = False,
        leisurely: bool = False,
        headless: bool = False,
        in_luts: bool = False,
    ) -> None:
        self._in_block = depth > DEEPEST_IN_LUTS and not in_luts
        self._headless = headless and self._in_block
        self.depth = self._slots = depth
        self._credited, self._leisurely = credited, leisurely
        self._width = Shape.cast(shape).width
        self.job = f"A queue of {counted(depth, 'item')} of {counted(self._width, 'bit')}"
        super().__init__(
            {
                "i": In(stream.Signature(shape, always_ready=credited)),
                "o": Out(stream.Signature(shape)),
                "level": Out(range(depth + 1)),
                "ready_next": Out(1),
            }
        )
        for pin in map(Value.cast, (self.i.valid, self.i.payload, self.o.ready)):
            if isinstance(pin, Signal):
                remarked(pin, Remark(pin=True))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        push = Signal()
        pop = Signal()
        vacant = Signal()
        room = Signal(init=1)
        head = Signal(self._width, reset_less=True)
        m.d.comb += [
            push.eq(self.i.valid if self._credited else self.i.valid & room),
            pop.eq(self.o.valid & self.o.ready),
            vacant.eq(~self.o.valid | self.o.ready),
            Value.cast(self.o.payload).eq(head),
        ]
        if not self._credited:
            m.d.comb += self.i.ready.eq(room)
        m.d.sync += room.eq(self.ready_next)

        item = Value.cast(self.i.payload)
        if self.depth == 1:
            m.d.sync += self.o.valid.eq(push | ~vacant)
            m.d.comb += [self.ready_next.eq(vacant & ~push), self.level.eq(self.o.valid)]
            with m.If(push):
                m.d.sync += head.eq(item)
            return m

        if self.depth == 2:
            spare = Signal(self._width, reset_less=True)
            with m.If(room):
                m.d.sync += spare.eq(item)
            if self._leisurely:
                offered = Signal()
                following = spare
                m.d.sync += offered.eq(push | offered & ~vacant)
                m.d.comb += self.ready_next.eq(~Mux(vacant, push & offered, push | offered))
                m.d.comb += self.level.eq(offered + self.o.valid)
            else:
                offered, following = push | ~room, Mux(room, item, spare)
                m.d.comb += self.ready_next.eq(vacant | ~offered)
                m.d.comb += self.level.eq(Mux(room, self.o.valid, 2))
        else:
            with m.If(push != pop):
                m.d.sync += self.level.eq(self.level + Mux(pop, -1, 1))
            m.d.comb += self.ready_next.eq(pop | room & ~(push & (self.level == self.depth - 1)))
            offered, following = self._through_ram(m, push, vacant)

        if self._headless:
            m.d.comb += [self.o.valid.eq(offered), head.eq(following)]
            return m
        with m.If(vacant):
            m.d.sync += self.o.valid.eq(offered)
            with m.If(offered):
                m.d.sync += head.eq(following)
        return m

    def _through_ram(self, m: Module, push: Value, vacant: Value) -> tuple[Value, Value]:
        """Whether an item waits behind the head, and that item."""
        # The oldest item is outside the RAM, which therefore never fills: equal positions mean that it is empty.
        written = Signal(ceil_log2(self._slots))
        fetch = Signal()
        with m.If(push):
            m.d.sync += written.eq(self._slot_after(written))
        stored, position = self._next_to_read(m, written, fetch)

        in_block = self._in_block
        if in_block:
            offered = Signal()
            m.d.comb += fetch.eq(stored & (vacant | ~offered))
            m.d.sync += offered.eq(stored | offered & ~vacant)
        else:
            offered = stored
            m.d.comb += fetch.eq(stored & vacant)
        if not self._width:
            return offered, Value.cast(0)

        attrs = {"ram_style": "block", "no_rw_check": "1"} if in_block else {}
        m.submodules.ram = ram = Memory(shape=self._width, depth=1 << len(written), init=[], attrs=attrs)
        write = ram.write_port()
        read = ram.read_port(domain="sync" if in_block else "comb")
        m.d.comb += [write.en.eq(push), write.addr.eq(written), write.data.eq(self.i.payload), read.addr.eq(position)]
        if in_block:
            m.d.comb += read.en.eq(fetch)
        return offered, read.data

    def _slot_after(self, slot: Signal) -> Value:
        """Any order of the slots will do, and a de Bruijn sequence takes a shift where counting takes an adder."""
        if len(slot) not in _TAPS:
            return slot + 1
        feedback = Cat(slot[tap] for tap in _TAPS[len(slot)]).xor() ^ (slot[:-1] == 0)
        return Cat(feedback, slot[:-1])

    def _next_to_read(self, m: Module, written: Signal, fetch: Value) -> tuple[Value, Value]:
        """Whether the RAM has an item to give, and where it is."""
        position = Signal.like(written)
        stored = Signal()
        with m.If(fetch):
            m.d.sync += position.eq(self._slot_after(position))
        m.d.comb += stored.eq(position != written)
        return stored, position
