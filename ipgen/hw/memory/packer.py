"""Turns writes into bus words with strobes."""

from dataclasses import dataclass
from math import gcd
from typing import Any

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ipgen.hw.bus.logic import register, select, wire
from ipgen.hw.bus.protocol import Geometry
from ipgen.hw.fifo import Fifo
from ipgen.hw.memory.lanes import Lanes, mirror, rotate, split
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
    """Gives the words that writes touch, in order. Neighbours share a word, which is held back for them until `flush`.

    A word `follows` if it is in the same block as the word before and in the next place, and is not `used` if no strobe
    is set. A descending writer's words are mirror images. `words.valid` is raised only when `words.ready` is high.
    """

    job = "Shifts writes into bus words, and merges neighbours"

    pointer: Signal
    writes: stream.Interface
    words: stream.Interface
    flush: Signal
    busy: Signal
    packed: Signal  # a pulse for each write, when the last of it is in a word

    def __init__(self, unit: Writer, geometry: Geometry, place_bits: int) -> None:
        self._unit, self._word_bits, self._place_bits = unit, geometry.word_bits, place_bits
        self.lanes = lanes = Lanes.of(unit, geometry)
        self.strobe_bytes = gcd(unit.grain, lanes.bytes)
        self._word_strobes = geometry.word_bytes // self.strobe_bytes
        self.lane_strobes = lanes.bytes // self.strobe_bytes
        self._count = lanes.covering(unit.size)
        self._pieces = lanes.most_words(self._count)
        self._address_bits = geometry.address_bits
        self._skid = geometry.fast_clock and self._pieces > 1  # with one piece, `writes.ready` is `words.ready`
        word = {"data": geometry.word_bits, "strobes": self._word_strobes, "address": self._address_bits}
        super().__init__(
            {
                "pointer": In(64),
                "writes": In(stream.Signature(write_layout(unit))),
                "words": Out(stream.Signature(StructLayout(word | {"follows": 1, "used": 1}))),
                "flush": In(1),
                "busy": Out(1),
                "packed": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lingers = self._count > self.lanes.per_word  # each write stays in the last stage for several words
        if self._unit.pipelined and not self._skid:
            stages = Stages(m, self.writes, overlapped=True, elastic=lingers)
            stages.step()
            write, arrived = stages.compute(self.writes.payload, "write"), stages.valid
        else:
            m.submodules.writes = writes = Fifo(write_layout(self._unit), 2 if self._unit.pipelined else 1)
            wiring.connect(m, wiring.flipped(self.writes), writes.i)
            stages = Stages(m, writes.o, overlapped=self._unit.pipelined, elastic=lingers)
            write, arrived = writes.o.payload, writes.o.valid
        placed = self._place(m, stages, *self._shift(m, stages, *self._locate(m, stages, write)))
        waiting = wire(m, arrived | stages.close(self.words.ready if self._pieces == 1 else None), "waiting")

        step = wire(m, stages.valid & self.words.ready, "step")
        next_piece = Signal(range(self._pieces))
        merges = self._unit.pipelined and self.lanes.per_word > 1
        # A write that completes the held word moves on to its second piece at once, so writes that straddle words
        # still pass at one a cycle.
        holding = Signal()
        joins = wire(m, holding & stages.valid & placed.joins & (next_piece == 0), "joining")
        completes = wire(m, joins & placed.last.any(), "completes")
        piece = wire(m, (next_piece | completes)[: len(next_piece)], "piece")
        finishes = wire(m, piece == placed.last, "finishes")
        m.d.comb += [stages.done.eq(step & finishes), self.packed.eq(stages.done), self.busy.eq(waiting | holding)]
        with m.If(step):
            m.d.sync += next_piece.eq(Mux(finishes, 0, piece + 1))

        word: Any = Signal(self.words.payload.shape())
        m.d.comb += [
            word.data.eq(select(piece, placed.data)),
            word.strobes.eq(select(piece, placed.strobes)),
            word.used.eq(select(piece, placed.used)),
            word.address.eq(placed.address),
            word.follows.eq((placed.follows | piece.any()) & ~select(piece, self._opens_block(placed.address))),
        ]
        if merges:
            absorbs = wire(m, joins & ~completes, "absorbs")
            flushing = Signal()
            m.d.comb += self.words.valid.eq(holding & (step & ~absorbs | flushing & self.words.ready))
            m.d.sync += [flushing.eq(self.flush & ~waiting), holding.eq(step | holding & ~self.words.valid)]
            self._hold(m, word, piece, step, absorbs, placed.data[0], Mux(completes, placed.strobes[0], 0))
        else:
            m.d.comb += [self.words.valid.eq(step), self.words.payload.eq(word)]
            m.d.comb += self.words.payload.address.eq(word.address + next_piece)
        return m

    def _opens_block(self, address: Value) -> list[Value]:
        """Whether each piece of a write is the first word of a block."""
        places = 1 << self._place_bits
        return [address[: self._place_bits] == -piece % places for piece in range(self._pieces)]

    def _locate(self, m: Module, stages: Stages, write: Any) -> tuple[Value, Value, Value]:
        """A write's first lane, with its data and its strobes."""
        unit, lanes = self._unit, self.lanes
        stages.step()
        offset = lanes.count(write.offset)
        position = lanes.count(self.pointer) + (offset + (self._count - 1) if unit.descending else offset)
        position = stages.compute(_resize(position, lanes.index_bits + self._address_bits), "position")
        data = _resize(stages.keep(write.data, "data"), self._count * lanes.bits)
        mask = stages.keep(write.mask, "mask") if len(write.mask) > 1 else C(1)
        strobes = Cat(bit.replicate(unit.grain // self.strobe_bytes) for bit in mask)
        strobes = _resize(strobes, self._count * self.lane_strobes)
        if unit.descending:
            return ~position, mirror(data, lanes.bits), mirror(strobes, self.lane_strobes)
        return position, data, strobes

    def _shift(self, m: Module, stages: Stages, position: Value, data: Value, strobes: Value) -> tuple[Value, ...]:
        """A write's first word, with its data and its strobes moved to their lanes."""
        lane, address = position[: self.lanes.index_bits], position[self.lanes.index_bits :]
        # Only strobes need a true shift. Data may repeat, so it is rotated inside the shortest period that holds it.
        whole_words = -(-len(data) // self._word_bits)
        data = _resize(data, min(1 << ceil_log2(len(data)), whole_words * self._word_bits))
        strobes = _resize(strobes, self._pieces * self._word_strobes)
        if not len(lane):
            return address, data, strobes
        stages.step()
        return (
            stages.keep(address, "shifted_address"),
            stages.compute(rotate(m, data, self.lanes.bits, lane), "shifted_data"),
            stages.compute(rotate(m, strobes, self.lane_strobes, lane), "shifted_strobes"),
        )

    def _place(self, m: Module, stages: Stages, address: Value, data: Value, strobes: Value) -> _Placed:
        # Sequential writes of one word each leave nothing to work out, and need no stage for it.
        in_step = self._unit.sequential and self._count == self.lanes.per_word == 1
        keep = (lambda value, _: value) if in_step else stages.keep
        if not in_step:
            stages.step()
        used: list[Value] = [C(1)] * self._pieces
        last = held_last = C(self._pieces - 1, range(self._pieces))
        if self.lanes.per_word > 1 or self._unit.size > self._unit.grain:  # else every write has the same strobes
            if self._pieces > 1:
                used = []
                last = Signal(range(self._pieces))
                for number, piece in enumerate(split(strobes, self._word_strobes)):
                    in_use = wire(m, piece.any(), f"in_use{number}")
                    used.append(stages.compute(in_use, f"used{number}"))
                    with m.If(in_use):
                        m.d.comb += last.eq(number)
                held_last = stages.compute(last, "held_last")
            strobes = keep(strobes, "placed_strobes")
        compares = self._unit.pipelined and not in_step
        joins, follows = self._compare(m, stages, address, last) if compares else (C(0), C(1))
        data = keep(data, "placed_data").replicate(max(self._word_bits // len(data), 1))
        return _Placed(
            address=keep(address, "placed_address"),
            data=(split(data, self._word_bits) * 2)[: self._pieces],
            strobes=split(strobes, self._word_strobes),
            used=used,
            last=held_last,
            joins=joins,
            follows=follows,
        )

    def _compare(self, m: Module, stages: Stages, address: Value, last: Value) -> tuple[Value, Value]:
        """Whether a write starts in the word where the one before it ended, and whether in the next."""
        # Two writes cannot be far apart, so the low bits can tell.
        apart = self._pieces + (0 if self._unit.sequential else (8 << self._unit.offset_bits) // self._word_bits + 1)
        low = self._place_bits
        address = address[: max(low, apart.bit_length())]
        ended = stages.compute((address + last)[: len(address)], "ended")
        same_block = wire(m, address[low:] == ended[low:], "same_block")
        joins = stages.compute(same_block & (address[:low] == ended[:low]), "joins")
        return joins, stages.compute(same_block & (address[:low] == (ended + 1)[:low]), "follows")

    def _hold(
        self, m: Module, word: Any, piece: Value, step: Value, absorbs: Value, rest: Value, rest_strobes: Value
    ) -> None:
        """Keep `word`, in the held one if that `absorbs` it, and give out the held word together with its `rest`."""
        out, replace = self.words.payload, wire(m, step & ~absorbs, "replace")
        strobes = Signal(len(word.strobes), reset_less=True)
        with m.If(step):
            m.d.sync += strobes.eq(word.strobes | Mux(absorbs, strobes, 0))
        # A register for each strobe, so that clock enables do the merging.
        width, enables = 8 * self.strobe_bytes, wire(m, Mux(step, word.strobes, 0), "enables")
        parts = [register(m, part, f"held{k}", enables[k]) for k, part in enumerate(split(word.data, width))]
        added = wire(m, rest_strobes, "added")
        if self._pieces > 1:
            parts = [Mux(added[k], part, parts[k]) for k, part in enumerate(split(rest, width))]
        # The piece is known too late in its cycle to enter a wide sum.
        address = register(m, word.address, "held_address", replace) + register(m, piece, "held_piece", replace)
        m.d.comb += [
            out.data.eq(Cat(*parts)),
            out.strobes.eq(strobes | added),
            out.address.eq(address),
            out.follows.eq(register(m, word.follows, "held_follows", replace)),
            out.used.eq(register(m, word.used, "held_used", replace) if self._pieces > 1 else 1),
        ]


def _resize(value: Value, width: int) -> Value:
    return value[:width] if len(value) >= width else Cat(value, C(0, width - len(value)))
