"""Keeps a port to one unit or one direction for a while, because a DRAM pays for each change."""

from amaranth import C, Module, Mux, Signal, Value

from ipgen.hw.bus.logic import wire
from ipgen.hw.bus.protocol import Geometry, Relay


def turn_is_up(m: Module, cycles: int, restart: Value) -> Value:
    """Whether so many cycles have passed since `restart`."""
    if not cycles:
        return C(1)
    left = Signal(range(-1, cycles), init=cycles - 1, name="turn_left")
    with m.If(restart):
        m.d.sync += left.eq(left.init)
    with m.Elif(~left[-1]):
        m.d.sync += left.eq(left - 1)
    return left[-1]


class DirectionTurns(Relay):
    """Passes reads or writes, and changes over when the others wait and these have run out, or have had their time.

    A turn is never kept in the hope of more to come, so neither direction can hold the other up for good.
    """

    job = "Lets reads and writes take long turns, so that a DRAM's data bus seldom turns round"

    def __init__(self, geometry: Geometry, *, one_channel: bool) -> None:
        """A bus with `one_channel` for both directions keeps their order by itself."""
        self._cycles, self._one_channel = geometry.turn_cycles, one_channel
        super().__init__(geometry, geometry)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        reads, writes, bus = self.read_commands, self.write_beats, self.onward
        writing = Signal()
        in_burst = Signal()
        changes = Signal()
        begun = Signal()  # or a slow bus could use up every turn before it took anything
        rival = wire(m, Mux(writing, reads.valid, writes.valid), "rival")
        time_up = turn_is_up(m, self._cycles, changes | ~rival | ~begun)
        may_read = wire(m, ~writing & ~time_up, "may_read")
        may_write = wire(m, writing & (~time_up | in_burst), "may_write")
        m.d.comb += [
            bus.read_commands.payload.eq(reads.payload),
            bus.write_beats.payload.eq(writes.payload),
            bus.read_commands.valid.eq(reads.valid & may_read),
            reads.ready.eq(bus.read_commands.ready & may_read),
            bus.write_beats.valid.eq(writes.valid & may_write),
            bus.write_beats.payload.first.eq(~in_burst),  # also between bursts, so that `ready` speaks for the address
            writes.ready.eq(bus.write_beats.ready & may_write),
            self.written.eq(bus.written),
        ]
        with m.If(writes.valid & writes.ready):
            m.d.sync += in_burst.eq(~writes.payload.last)

        # The memory must have taken this turn's last burst, or the next turn's first would overtake it.
        taken = C(1) if self._one_channel else Mux(writing, bus.write_beats.ready, bus.read_commands.ready)
        m.d.comb += changes.eq(rival & taken & ~(in_burst | bus.read_commands.valid | bus.write_beats.valid))
        passes = reads.valid & reads.ready | writes.valid & writes.ready
        m.d.sync += [writing.eq(writing ^ changes), begun.eq(~changes & (begun | passes))]
        return m
