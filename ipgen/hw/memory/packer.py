"""Turns writes into bus words with strobes."""

from dataclasses import dataclass
from math import gcd
from typing import Any

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ipgen.hw.bus.logic import select, wire
from ipgen.hw.bus.protocol import Geometry
from ipgen.hw.fifo import Fifo
from ipgen.hw.memory.lanes import Lanes, mirror, rotate
from ipgen.hw.memory.stages import Stages
from ipgen.ir.units import Writer


def write_layout(unit: Writer) -> StructLayout:
    return StructLayout({"offset": unit.offset_bits, "data": 8 * unit.size, "mask": unit.size // unit.grain})


@dataclass(frozen=True)
class _Placed:
    """A write, shifted to its place in the words that it touches. Its part of each word is a piece."""

    address: Value  # of its first piece
    data: list[Value]
    strobes: list[Value]
    used: list[Value]  # whether a piece has any strobe
    last: Value  # the number of its last used piece
    joins: Value  # its first piece is in the word where the write before it ended
    follows: Value  # or in the word after that


class Packer(wiring.Component):
    """Gives the words that writes touch, in order. Neighbours in one word share it, which holds it back until `flush`.

    A word's `address` counts from the block that the pointer is in. It `follows` if it comes straight after the word before,
    in the same block, and is not `used` if no strobe is set. A descending writer's words are mirror images.
    `words.valid` is raised only when `words.ready` is high.
    """

    pointer: Signal
    writes: stream.Interface
    words: stream.Interface
    flush: Signal
    busy: Signal

    def __init__(self, unit: Writer, geometry: Geometry, block_words: int) -> None:
        self._unit, self._word_bits = unit, geometry.word_bits
        self.lanes = lanes = Lanes.of(unit, geometry)
        self.strobe_bytes = gcd(unit.grain, lanes.bytes)
        self._strobes = geometry.word_bytes // self.strobe_bytes
        self._count = lanes.covering(unit.size)
        self._pieces = lanes.most_words(self._count)
        self._merges = unit.pipelined and lanes.per_word > 1
        self._place_bits = ceil_log2(block_words)
        furthest = (1 << unit.offset_bits) // geometry.word_bytes + block_words + self._pieces
        self._address_bits = min(furthest.bit_length(), geometry.address_bits)
        word = {"data": geometry.word_bits, "strobes": self._strobes, "address": self._address_bits}
        super().__init__(
            {
                "pointer": In(64),
                "writes": In(stream.Signature(write_layout(unit))),
                "words": Out(stream.Signature(StructLayout(word | {"follows": 1, "used": 1}))),
                "flush": In(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self._unit.pipelined:
            stages = Stages(m, self.writes, overlapped=True)
            stages.step()
            write, waiting = stages.compute(self.writes.payload, "write"), C(0)
        else:
            m.submodules.writes = writes = Fifo(write_layout(self._unit), 1)
            wiring.connect(m, wiring.flipped(self.writes), writes.i)
            stages = Stages(m, writes.o, overlapped=False)
            write, waiting = writes.o.payload, writes.o.valid
        placed = self._place(m, stages, write)
        waiting = wire(m, waiting | stages.close(), "waiting")

        step = wire(m, stages.valid & self.words.ready, "step")
        next_piece, piece = Signal(range(self._pieces)), Signal(range(self._pieces))
        finishes = wire(m, piece == placed.last, "finishes")
        m.d.comb += stages.done.eq(step & finishes)
        with m.If(step):
            m.d.sync += next_piece.eq(Mux(finishes, 0, piece + 1))

        word = Signal(self.words.payload.shape())
        m.d.comb += [
            word.data.eq(select(piece, placed.data)),
            word.strobes.eq(select(piece, placed.strobes)),
            word.used.eq(select(piece, placed.used)),
            word.address.eq(placed.address + piece),
            word.follows.eq(placed.follows | piece.any()),
        ]
        if self._merges:
            holding = self._merge(m, placed, word, step, next_piece, piece, waiting)
            m.d.comb += self.busy.eq(waiting | holding)
        else:
            m.d.comb += [piece.eq(next_piece), self.words.valid.eq(step), self.words.payload.eq(word)]
            m.d.comb += self.busy.eq(waiting)
        return m

    def _place(self, m: Module, stages: Stages, write: Any) -> _Placed:
        unit, lanes = self._unit, self.lanes
        per_lane = lanes.bytes // self.strobe_bytes
        stages.step()
        skew = lanes.count(self.pointer)[: lanes.index_bits + self._place_bits]
        position = lanes.count(write.offset) + (wire(m, skew + (self._count - 1), "top") if unit.descending else skew)
        position = stages.compute(_resize(position, lanes.index_bits + self._address_bits), "position")
        data = _resize(stages.keep(write.data, "data"), self._count * lanes.bits)
        mask = stages.keep(write.mask, "mask") if len(write.mask) > 1 else C(1)
        strobes = _resize(Cat(bit.replicate(unit.grain // self.strobe_bytes) for bit in mask), self._count * per_lane)
        if unit.descending:
            position, data, strobes = ~position, mirror(data, lanes.bits), mirror(strobes, per_lane)
        lane, address = position[: lanes.index_bits], position[lanes.index_bits :]

        # Only strobes need a true shift. Data may repeat, so it is rotated inside the shortest period that holds it.
        whole_words = -(-len(data) // self._word_bits)
        data = _resize(data, min(1 << ceil_log2(len(data)), whole_words * self._word_bits))
        if len(lane):
            stages.step()
            data = stages.compute(rotate(m, data, lanes.bits, lane), "rotated")
            strobes = _resize(strobes, self._pieces * self._strobes)
            strobes = stages.compute(rotate(m, strobes, per_lane, lane), "strobes")
            address = stages.keep(address, "shifted_address")

        used: list[Value] = [C(1)] * self._pieces
        last: Value = C(self._pieces - 1, range(self._pieces))
        if self._pieces > 1 and (len(lane) or len(mask) > 1):
            used = [wire(m, piece.any(), "used") for piece in _split(strobes, self._strobes)]
            last = Signal(range(self._pieces))
            for number in range(1, self._pieces):
                with m.If(used[number]):
                    m.d.comb += last.eq(number)

        stages.step()
        joins, follows = self._compare(m, stages, address, last) if unit.pipelined else (C(0), C(0))
        data = stages.keep(data, "placed_data").replicate(max(self._word_bits // len(data), 1))
        return _Placed(
            address=stages.keep(address, "placed_address"),
            data=(_split(data, self._word_bits) * 2)[: self._pieces],
            strobes=_split(
                stages.keep(strobes, "placed_strobes") if len(lane) or len(mask) > 1 else strobes, self._strobes
            ),
            used=[bit if isinstance(bit, C) else stages.compute(bit, "placed_used") for bit in used],
            last=last if isinstance(last, C) else stages.compute(last, "last"),
            joins=joins,
            follows=follows,
        )

    def _compare(self, m: Module, stages: Stages, address: Value, last: Value) -> tuple[Value, Value]:
        """Whether a write starts in the word where the one before it ended, and whether in the next."""
        low = self._place_bits
        if self._unit.sequential:
            # It starts at most a write's length further on, which the low bits can tell.
            address = address[: max(low, self._pieces.bit_length())]
        ended = stages.compute((address + last)[: len(address)], "ended")
        same_block = wire(m, address[low:] == ended[low:], "same_block")
        joins = stages.compute(same_block & (address[:low] == ended[:low]), "joins")
        return joins, stages.compute(same_block & (address[:low] == (ended + 1)[:low]), "follows")

    def _merge(
        self, m: Module, placed: _Placed, word: Any, step: Value, next_piece: Signal, piece: Signal, waiting: Value
    ) -> Signal:
        """Hold each word until a piece of another comes. Returns whether one is held.

        A write that completes the held word puts its second piece in that word's place in the same cycle, so writes that
        straddle words still pass at one a cycle.
        """
        holding, flushing, out = Signal(), Signal(), self.words.payload
        held = Signal(word.shape(), reset_less=True)
        joins = wire(m, holding & placed.joins & (next_piece == 0), "joining")
        completes = wire(m, joins & placed.last.any(), "completes")
        absorbs = wire(m, joins & ~completes, "absorbs")
        m.d.comb += [
            piece.eq(next_piece | completes),
            self.words.valid.eq(holding & (step & ~absorbs | flushing & self.words.ready)),
        ]
        m.d.sync += [flushing.eq(self.flush & ~waiting), holding.eq(step | holding & ~self.words.valid)]

        with m.If(step):
            m.d.sync += held.strobes.eq(word.strobes | Mux(absorbs, held.strobes, 0))
            with m.If(~absorbs):
                m.d.sync += [held.address.eq(word.address), held.follows.eq(word.follows), held.used.eq(word.used)]
        # A register for each strobe, so that merging is done by clock enables.
        width, kept = 8 * self.strobe_bytes, []
        enables = wire(m, Mux(step, word.strobes, 0), "enables")
        for number, part in enumerate(_split(word.data, width)):
            kept.append(Signal(width, name=f"held{number}", reset_less=True))
            with m.If(enables[number]):
                m.d.sync += kept[-1].eq(part)

        added = wire(m, Mux(completes & step, placed.strobes[0], 0), "added")
        if self._pieces > 1:
            kept = [Mux(added[k], new, kept[k]) for k, new in enumerate(_split(placed.data[0], width))]
        m.d.comb += [
            out.data.eq(Cat(*kept)),
            out.strobes.eq(held.strobes | added),
            out.address.eq(held.address),
            out.follows.eq(held.follows),
            out.used.eq(held.used if self._pieces > 1 else 1),
        ]
        return holding


def _resize(value: Value, width: int) -> Value:
    return value[:width] if len(value) >= width else Cat(value, C(0, width - len(value)))


def _split(value: Value, width: int) -> list[Value]:
    return [value[at : at + width] for at in range(0, len(value), width)]
