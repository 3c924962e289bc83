"""A gatherer whose requests share words and bursts wherever they turn out to be neighbours."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream
from amaranth.lib.data import StructLayout

from ipgen.hw.bus.logic import register, select, wire
from ipgen.hw.bus.protocol import Geometry
from ipgen.hw.fifo import Fifo
from ipgen.hw.memory.gatherer import GatherUnit
from ipgen.hw.memory.lanes import Lanes, split
from ipgen.hw.memory.reversing import burst_buffer
from ipgen.hw.memory.stages import Stages
from ipgen.ir.units import Gatherer

_LONGEST_PAUSE = 6  # cycles with no request, after which a burst goes as it is


def gather_unit(unit: Gatherer, geometry: Geometry) -> GatherUnit:
    coalesces = unit.patience and Lanes.of(unit, geometry).covering(unit.size) == 1
    return (CoalescingGatherUnit if coalesces else GatherUnit)(unit, geometry)


class CoalescingGatherUnit(GatherUnit):
    """A request joins the burst that is growing if it is for that burst's last word, or for the next one on.

    So its word is read no sooner than it is asked for, and a burst has only words that were asked for.
    """

    job = "Load unit: reads an array at any offsets, joins neighbours into bursts, and replies in order"

    def _tag(self) -> StructLayout:
        return StructLayout({"counted": self._reverses})  # the arbiter marks the last beat only if there is a tag

    @property
    def _reverses(self) -> bool:
        return self._unit.descending and self._geometry.block_words > 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.requests = requests = Fifo(self._unit.offset_bits, max(self._waiting, 2))
        use = StructLayout({"lane": self._lanes.index_bits, "new_word": 1})
        m.submodules.uses = uses = Fifo(use, self._capacity, credited=True, in_luts=True)
        words = self._buffer(m)
        m.d.comb += [words.i.valid.eq(self.beats.valid), words.i.payload.eq(self.beats.payload.data)]
        self._admit(m, requests)
        self._ask(m, requests.o, uses.i)
        self._reply(m, uses.o, words.o)
        return m

    def _buffer(self, m: Module) -> Fifo:
        burst_over = None
        if self._reverses:
            m.d.sync += (burst_over := Signal(name="burst_over")).eq(self.beats.valid & self.beats.payload.last)
        word = StructLayout({"data": self._geometry.word_bits})
        return burst_buffer(m, word, self._capacity, self._geometry.block_words, burst_over, credited=True)

    def _ask(self, m: Module, requests: stream.Interface, uses: stream.Interface) -> None:
        lanes, commands = self._lanes, self.commands
        stages = Stages(m, requests, overlapped=True)
        stages.step()
        position = lanes.count(self.pointer) + lanes.count(requests.payload)
        position = stages.compute(position[: lanes.index_bits + self._geometry.address_bits], "position")
        stages.step()
        placed = stages.compute(position, "placed")
        word, before = position[lanes.index_bits :], placed[lanes.index_bits :]
        same, follows = self._compare(m, *((before, word) if self._reverses else (word, before)))
        same, follows = stages.compute(same, "same"), stages.compute(follows, "follows")
        stages.close()

        growing = Signal()
        overdue = Signal()
        joins = wire(m, growing & ~overdue & (same | follows), "joins")
        opens = wire(m, stages.done & ~joins, "opens")
        length = Signal(self._geometry.length_bits, reset_less=True)
        m.d.comb += [
            commands.valid.eq(growing & (overdue | stages.valid & ~joins)),
            commands.payload.address.eq(register(m, before, "lowest", stages.done if self._reverses else opens)),
            commands.payload.length.eq(length),
            stages.done.eq(stages.valid & (joins | ~growing | commands.ready)),
            uses.valid.eq(stages.done),
            uses.payload.eq(Cat(placed[: lanes.index_bits], ~(joins & same))),
        ]
        m.d.sync += growing.eq(stages.done | growing & ~(commands.valid & commands.ready))
        m.d.sync += overdue.eq(~opens & (overdue | self._has_waited(m, opens, stages.done)))
        with m.If(stages.done):
            m.d.sync += length.eq(Mux(joins, length + follows, 0))

    def _compare(self, m: Module, word: Value, before: Value) -> tuple[Value, Value]:
        """Whether `word` is the one before, and whether the next in its block. The low bits can tell."""
        low = self._geometry.length_bits
        bits = max(low, self._unit.offset_bits + 3 - self._geometry.word_bytes.bit_length())
        same_block = wire(m, word[low:][: bits - low] == before[low:][: bits - low], "same_block")
        return same_block & (word[:low] == before[:low]), same_block & (word[:low] == before[:low] + 1)

    def _has_waited(self, m: Module, opens: Value, takes: Value) -> Value:
        age = Signal(range(self._unit.patience + 1), reset_less=True)
        pause = Signal(range(_LONGEST_PAUSE + 1), reset_less=True)
        m.d.sync += [age.eq(Mux(opens, 1, age + 1)), pause.eq(Mux(takes, 1, pause + 1))]
        return (age == self._unit.patience) | (pause == _LONGEST_PAUSE)

    def _reply(self, m: Module, uses: stream.Interface, words: stream.Interface) -> None:
        replies, use = self.replies, uses.payload
        vacant = wire(m, ~replies.valid | replies.ready, "vacant")
        at_hand = wire(m, uses.valid & (words.valid | ~use.new_word), "at_hand")
        m.d.comb += [uses.ready.eq(vacant & at_hand), words.ready.eq(vacant & uses.valid & use.new_word)]
        word = register(m, words.payload.data, "word", words.ready)
        lane = register(m, use.lane, "lane", vacant)
        m.d.comb += replies.payload.eq(select(lane, split(word, self._lanes.bits)))
        with m.If(vacant):
            m.d.sync += replies.valid.eq(at_hand)
