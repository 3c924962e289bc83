"""Proofs of the queue, the adapters, the arbiters and the load/store units."""

from types import SimpleNamespace
from typing import Any

from amaranth import Cat, Mux, Signal, Value
from amaranth.lib import stream, wiring

from formal.buses import Burst, attach_memory, check_handshakes
from formal.harness import Harness
from ipgen.hw.bus import ADAPTERS
from ipgen.hw.bus.protocol import Geometry
from ipgen.hw.fifo import Fifo
from ipgen.hw.memory import MemorySystem
from ipgen.hw.memory.arbiter import ReadArbiter, WriteArbiter
from ipgen.hw.memory.routes import add_relays, relays_for
from ipgen.interface.model import MemoryPort
from ipgen.ir.units import Gatherer, Reader, Unit, Writer

_NO_ARRAY: Any = None
_OFFSET_BITS = 5


def queue(h: Harness, depth: int, **options: bool) -> None:
    """Items are numbered as they go in, and must come out so."""
    h.add(fifo := Fifo(3, depth, **options))
    h.leave_free(fifo.i.valid, fifo.o.ready)
    push, pop = h.wire(fifo.i.valid & fifo.i.ready), h.wire(fifo.o.valid & fifo.o.ready)
    h.m.d.comb += fifo.i.payload.eq(h.count(push, width=3))
    h.check(fifo.o.payload == h.count(pop, width=3), "items keep their order", fifo.o.valid)
    h.check(fifo.level == h.count(push, pop), "the level is right")
    h.check(fifo.i.ready == (fifo.level < depth), "it takes exactly its depth")
    h.check(fifo.i.ready != h.last(~fifo.ready_next), "it foretells its ready")
    h.check_stable(fifo.o.valid, fifo.o.ready, fifo.o.payload)
    h.reach(h.count(pop) == 5)


def adapter(h: Harness, port: MemoryPort) -> None:
    """Nothing at all is assumed, of the memory or of the units."""
    h.add(design := ADAPTERS[port.bus](port, reads=True, writes=True))
    for offers in (design.read_commands, design.write_beats):
        h.leave_free(offers.valid, offers.payload)
    check_handshakes(h, port, design.bus)
    h.reach(h.count(design.write_beats.valid & design.write_beats.ready) == 3)


def arbiters(h: Harness, port: MemoryPort, readers: int = 0, writers: int = 0, skid: bool = False) -> None:
    """Units that do anything that the internal protocol allows, behind their arbiters and an adapter."""
    geometry, design = Geometry.of(port), ADAPTERS[port.bus](port, reads=bool(readers), writes=bool(writers))
    h.add(design)
    check_handshakes(h, port, design.bus)
    traffic = attach_memory(h, port, design.bus)
    sink = add_relays(h.m, relays_for(port, design, reads=bool(readers), writes=bool(writers)), design)
    if readers:
        units = [_any_reader(h, geometry, number) for number in range(readers)]
        h.add(ReadArbiter(geometry, units, sink, design.read_words, skid=skid))
    if writers:
        units = [_any_writer(h, geometry) for _ in range(writers)]
        h.add(WriteArbiter(geometry, units, sink, skid=skid))
        # Responses come in order. Each writer has a bit for each unanswered burst, oldest first, that says "mine".
        # With an acknowledgement each beat counts as a burst.
        sent = [h.wire(u.beats.valid & u.beats.ready & (u.beats.payload.last | port.write_ack)) for u in units]
        unanswered = h.count(Cat(*sent).any(), sink.written, width=2)
        if sink is not design:
            between_bursts = Cat(unit.beats.payload.first for unit in units).all()
            h.check(~traffic.writing, "a burst is answered after all its pieces", between_bursts & ~unanswered.any())
        for unit, ends in zip(units, sent, strict=True):
            mine = Signal(3)
            h.m.d.sync += mine.eq((mine | ends << unanswered) >> sink.written)
            h.check(unit.unanswered == mine.any(), "a writer knows when it has all its responses")
            h.reach(h.last(unit.unanswered) & ~unit.unanswered)


def direction_turns(h: Harness, port: MemoryPort) -> None:
    """Whatever the other direction offers, a burst is taken within a few cycles in which the bus is ready."""
    geometry = Geometry.of(port)
    h.add(design := ADAPTERS[port.bus](port, reads=True, writes=True))
    turns = add_relays(h.m, relays_for(port, design, reads=True, writes=True), design)
    reads, writes, ready = turns.read_commands, _any_writer(h, geometry).beats, h.free()
    wiring.connect(h.m, writes, turns.write_beats)
    h.leave_free(reads.valid)
    if port.bus == "axi4":
        h.m.d.comb += Cat(design.bus.ARREADY, design.bus.AWREADY, design.bus.WREADY).eq(ready.replicate(3))
    else:
        h.m.d.comb += design.bus.waitrequest.eq(~ready)
    h.check(writes.payload.first, "no read comes inside a write burst", reads.valid & reads.ready)
    paused = ~writes.payload.first & ~writes.valid
    for offers in (reads, writes):
        waited = Signal(4)
        h.m.d.sync += waited.eq(Mux(offers.valid & ~offers.ready, waited + (ready & ~paused), 0))
        h.check(waited <= geometry.turn_cycles + geometry.block_words + 5, "neither direction starves")
        h.reach(waited > geometry.turn_cycles)


def _any_reader(h: Harness, geometry: Geometry, number: int) -> Any:
    commands = stream.Signature(geometry.read_command(1)).create()
    beats = stream.Signature(geometry.read_beat(1), always_ready=True).create()
    h.leave_free(commands.valid, commands.payload.length)
    h.m.d.comb += commands.payload.tag.eq(number)
    taken = h.wire(commands.valid & commands.ready)
    owed = h.count(Mux(taken, commands.payload.length + 1, 0), beats.valid)
    bursts = h.count(taken, beats.valid & beats.payload.last)
    h.check(owed.any() & (beats.payload.tag == number), "a reader gets only its own words", beats.valid)
    h.check(owed.any() == bursts.any(), "the last word of each burst is marked")
    h.reach(beats.valid & beats.payload.last)
    return SimpleNamespace(commands=commands, beats=beats, bursts_in_flight=2)


def _any_writer(h: Harness, geometry: Geometry) -> Any:
    beats = stream.Signature(geometry.write_beat()).create()
    beat, taken, sent = beats.payload, h.wire(beats.valid & beats.ready), Signal(geometry.length_bits)
    h.leave_free(beats.valid, beat.length)
    length = Mux(beat.first, beat.length, h.last(beat.length, taken & beat.first))
    h.m.d.comb += [beat.first.eq(sent == 0), beat.last.eq(sent == length), beat.strobes.eq(1)]
    with h.m.If(taken):
        h.m.d.sync += sent.eq(Mux(beat.last, 0, sent + 1))
    return SimpleNamespace(beats=beats, bursts_in_flight=1, unanswered=Signal())


def reader(h: Harness, port: MemoryPort, size: int, alignment: int, **options: Any) -> None:
    """It reads one run, at any address and of any length, as often as it likes, and may abandon it."""
    length_bits = (2 * port.max_burst * port.data_width // 8).bit_length()
    unit = Reader(
        array=_NO_ARRAY, alignment=alignment, offset_bits=_OFFSET_BITS, length_bits=length_bits, span=size, **options
    )
    built, traffic, pointer = _alone(h, port, unit)
    offset, length = _aligned(h.constant(_OFFSET_BITS), unit), _aligned(h.constant(length_bits), unit)
    h.assume(length >= size)
    h.leave_free(built.runs.valid, built.items.ready, built.drain)
    h.m.d.comb += built.runs.payload.eq(Cat(offset, length))
    _check_inside(h, port, traffic.read, pointer + offset, length)
    h.check(~traffic.reading, "an idle reader has no read outstanding", built.idle)
    h.check(~built.idle, "a new run ends idleness", h.last(built.runs.valid & built.runs.ready))
    h.reach(built.items.valid)


def gatherer(h: Harness, port: MemoryPort, size: int, alignment: int) -> None:
    unit = Gatherer(array=_NO_ARRAY, alignment=alignment, offset_bits=_OFFSET_BITS, size=size, pending=2)
    built, traffic, pointer = _alone(h, port, unit)
    offset = _aligned(h.constant(_OFFSET_BITS), unit)
    h.leave_free(built.requests.valid, built.replies.ready)
    h.m.d.comb += built.requests.payload.eq(offset)
    _check_inside(h, port, traffic.read, pointer + offset, size)
    waiting = h.count(built.requests.valid & built.requests.ready, built.replies.valid & built.replies.ready)
    h.check(waiting.any(), "every read and every reply has a request", traffic.reading | built.replies.valid)
    h.reach(built.replies.valid)


def writer(h: Harness, port: MemoryPort, size: int, alignment: int, **options: Any) -> None:
    """It writes anywhere in a stretch of memory, and drains at any time."""
    options = {"grain": size} | options
    unit = Writer(array=_NO_ARRAY, alignment=alignment, offset_bits=_OFFSET_BITS, size=size, **options)
    built, traffic, pointer = _alone(h, port, unit)
    h.leave_free(built.writes.valid, built.drain)
    write = built.writes.payload
    h.m.d.comb += write.offset.eq(_aligned(h.free(_OFFSET_BITS), unit))
    h.leave_free(write.mask)
    h.assume(write.mask.any())
    _check_inside(h, port, traffic.write, pointer, (1 << _OFFSET_BITS) - alignment + size)
    h.check(~traffic.writing, "an idle writer has no write outstanding", built.idle)
    h.check(~built.idle, "a new write ends idleness", h.last(built.writes.valid & built.writes.ready))
    h.reach(built.idle & h.last(traffic.writing, traffic.writing))


def forward_credits(h: Harness, port: MemoryPort, first_offset: int | None = None) -> None:
    """An unbuffered reader copies one run to a credited writer, at any two addresses, as often as it likes."""
    word, credits = port.data_width // 8, 2 * port.max_burst
    common = {"array": _NO_ARRAY, "alignment": word, "offset_bits": _OFFSET_BITS, "credits": credits}
    source = Reader(**common, length_bits=(4 * credits * word).bit_length(), span=word, stride=word, unbuffered=True)
    sink = Writer(**common, size=word, grain=word, pipelined=True, sequential=True, first_offset=first_offset)
    (reader, _, _), (writer, traffic, pointer) = _alone(h, port, source), _alone(h, port, sink)
    offset = _aligned(h.constant(_OFFSET_BITS), sink) if first_offset is None else first_offset
    length = _aligned(h.constant(source.length_bits), source)
    h.assume(length.any())

    running, moved = Signal(), Signal(source.length_bits)
    h.m.d.comb += [
        reader.runs.valid.eq(h.free() & ~running),
        reader.runs.payload.length.eq(length),
        reader.wanted.eq(running),
        reader.freed.eq(writer.freed),
        writer.writes.valid.eq(reader.items.valid),
        writer.writes.payload.offset.eq(offset + moved),
        writer.drain.eq(moved == length),
    ]
    done = h.wire(writer.drain & writer.idle)
    h.m.d.sync += [
        running.eq(reader.runs.valid | running & ~done),
        moved.eq(Mux(done, 0, moved + word * reader.items.valid)),
    ]
    _check_inside(h, port, traffic.write, pointer + offset, moved)
    h.check(running & ~writer.drain, "no word comes unless it is waited for", reader.items.valid)
    h.check(~traffic.writing & (h.count(reader.items.valid, writer.freed) == 0), "an idle writer has sent all", done)
    h.reach(done)


def _alone(h: Harness, port: MemoryPort, unit: Unit) -> tuple[Any, Any, Value]:
    """A unit on a port of its own, with any pointer that keeps it clear of the end of memory."""
    h.add(system := MemorySystem(port, [unit]))
    check_handshakes(h, port, system.buses[0])
    pointer = _aligned(h.constant(port.address_width - 1), unit)
    h.m.d.comb += system.units[unit].pointer.eq(pointer)
    return system.units[unit], attach_memory(h, port, system.buses[0]), pointer


def _aligned(value: Value, unit: Unit) -> Value:
    return (value & -unit.alignment)[: len(value)]


def _check_inside(h: Harness, port: MemoryPort, burst: Burst, start: Value, length: Value | int) -> None:
    word = port.data_width // 8
    inside = (burst.address + word > start) & (burst.address + burst.beats * word < start + length + word)
    h.check(inside, "every word of a burst holds a byte that was asked for", burst.offered)
