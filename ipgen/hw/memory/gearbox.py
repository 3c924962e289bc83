"""Turns the words of runs into their items."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from ipgen.hw.bus.logic import register, wire
from ipgen.hw.memory.lanes import Lanes, ending_at


class Gearbox(wiring.Component):
    """An item is `span` lanes, and starts `stride` lanes after the one before. `words` are marked with their run's edges.

    Each cycle it takes a chunk from the word in hand, or moves to the next word, or both. A chunk is a whole item, unless
    items overlap: then it is the part that is new, and the first few chunks of a run only fill the window.
    """

    words: stream.Interface
    items: stream.Interface
    busy: Signal

    def __init__(self, word: StructLayout, lanes: Lanes, span: int, stride: int) -> None:
        self._lanes, self._span, self._stride = lanes, span, stride
        self._chunk = min(span, stride)
        self._filling_chunks = (span - 1) // stride
        super().__init__(
            {"words": In(stream.Signature(word)), "items": Out(stream.Signature(span * lanes.bits)), "busy": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        vacant = wire(m, ~self.items.valid | self.items.ready, "vacant")
        holding = Signal()
        chunk, taken, final = self._chunks(m, holding, wire(m, holding & vacant, "step"))
        m.d.comb += self.busy.eq(holding | self.items.valid)

        window = Signal.like(self.items.payload, name="window", reset_less=True)
        missing = Signal(range(self._filling_chunks + 1), init=self._filling_chunks)
        full = wire(m, missing == 0, "full")
        m.d.comb += self.items.payload.eq(window)
        m.d.sync += self.items.valid.eq(taken & full | ~vacant)
        with m.If(taken):
            m.d.sync += window.eq(Cat(window, chunk)[len(chunk) :])
            with m.If(final):
                m.d.sync += missing.eq(self._filling_chunks)
            with m.Elif(~full):
                m.d.sync += missing.eq(missing - 1)
        return m

    def _chunks(self, m: Module, holding: Signal, step: Value) -> tuple[Value, Value, Value]:
        """The chunk in view, whether this step takes it, and whether it is its run's last."""
        lanes, words, stride = self._lanes, self.words, self._stride
        load = wire(m, words.valid & words.ready, "load")
        word, end = register(m, words.payload.data, "word", load), register(m, words.payload.edges.end, "end", load)
        final_word, past_the_end = Signal(init=1), Signal()

        # Where the chunk's last lane is, counted from the word in hand. The first chunk may begin before the run does.
        lead = self._span - self._filling_chunks * stride - 1
        position = Signal(range(max(stride, lanes.per_word + lead)), reset_less=True)
        lane = position[: lanes.index_bits]
        due = wire(m, position[lanes.index_bits :] == 0, "due")
        finishes = wire(m, due & final_word & (past_the_end | (lane >= end)), "finishes")
        crosses = wire(m, position >= max(lanes.per_word - stride, 0), "crosses")
        leave = wire(m, step & (finishes | crosses), "leave")
        # The last chunk may end in a word that was never fetched. The final word stays, to stand in for it.
        overhangs = wire(m, final_word & ~finishes & (self._chunk > 1), "overhangs")

        m.d.comb += words.ready.eq(~holding | leave & ~overhangs)
        with m.If(words.ready):
            m.d.sync += holding.eq(words.valid)
        with m.If(load):
            m.d.sync += final_word.eq(words.payload.edges.final)
        with m.If(leave):
            m.d.sync += past_the_end.eq(overhangs)
        with m.If(words.ready & final_word):
            m.d.sync += position.eq(words.payload.edges.begin + lead)
        with m.Elif(step):
            forward = Mux(due, Mux(crosses, stride - lanes.per_word, stride), -lanes.per_word)
            m.d.sync += position.eq(position + forward)
        return ending_at(m, lanes, self._chunk, word, lane, leave), wire(m, step & due, "taken"), finishes
