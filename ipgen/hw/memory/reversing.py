"""Bursts only ascend, so a descending unit turns each of them round in its buffer."""

from amaranth import Module, Signal, Value
from amaranth.lib.data import StructLayout
from amaranth.utils import ceil_log2

from ipgen.hw.bus.logic import wire
from ipgen.hw.fifo import Fifo


class ReversingFifo(Fifo):
    """Gives groups of items in order, and the items of each group last first.

    A pulse on `close` makes a group of the items that came in earlier cycles: at least one, and at most `longest`.
    A queue of depth 2 has no RAM to reverse in, so its groups must be single items.
    """

    def __init__(self, shape: StructLayout, depth: int, longest: int, *, credited: bool) -> None:
        super().__init__(shape, depth, credited=credited)
        self.job += ", which gives each group of them in reverse"
        # A group's first slot is freed last, so the writer must stay a group further away.
        self._slots = depth + longest
        self._longest = longest
        self.close = Signal()

    def _slot_after(self, slot: Signal) -> Value:
        return slot + 1

    def _next_to_read(self, m: Module, written: Signal, fetch: Value) -> tuple[Value, Value]:
        m.submodules.ends = ends = Fifo(len(written), self.depth, credited=True)
        m.d.comb += [ends.i.valid.eq(self.close), ends.i.payload.eq(written)]

        stored = Signal()
        position = Signal.like(written)
        bottom = Signal.like(written)
        top = Signal.like(written)
        low = slice(ceil_log2(self._longest))
        exhausted = wire(m, ~stored | fetch & (position[low] == bottom[low]), "exhausted")
        m.d.comb += ends.o.ready.eq(exhausted)
        with m.If(exhausted):
            m.d.sync += stored.eq(ends.o.valid)
            with m.If(ends.o.valid):
                m.d.sync += [position.eq(ends.o.payload - 1), bottom.eq(top), top.eq(ends.o.payload)]
        with m.Elif(fetch):
            m.d.sync += position.eq(position - 1)
        return stored, position


def burst_buffer(
    m: Module, word: StructLayout, words: int, longest: int, reverse_on: Value | None, *, credited: bool = False
) -> Fifo:
    """A queue for `words` words, or more if its RAM has room. It reverses bursts if it is told when they end."""
    if reverse_on is None:
        buffer = Fifo(word, 1 << ceil_log2(words), credited=credited)
    else:
        buffer = ReversingFifo(word, (1 << ceil_log2(words + longest)) - longest, longest, credited=credited)
        m.d.comb += buffer.close.eq(reverse_on)
    m.submodules.buffer = buffer
    return buffer
