"""Proofs of the logic that keeps reads behind writes: the interlock, and the parts of a cache.

Each follows one cell, which the solver chooses, and so holds for every cell.
"""

from dataclasses import replace
from typing import Any

from amaranth import Cat, Mux, ResetSignal, Signal, Value

from formal.buses import attach_memory, check_handshakes
from formal.harness import Harness
from ipgen.hw.bus.protocol import Geometry
from ipgen.hw.core.interlocks import Stage, scoreboard
from ipgen.hw.memory import MemorySystem
from ipgen.hw.memory.cache import port_unit
from ipgen.hw.memory.cache.log import LogSearch
from ipgen.hw.memory.cache.stores import feed_stores
from ipgen.hw.memory.cache.table import Table
from ipgen.interface.model import MemoryPort
from ipgen.ir.units import Cache, CachePort, Gatherer, Writer

_NO_ARRAY: Any = None


def interlock(h: Harness, stages: int, latency: int) -> None:
    """A read in stage 1 and a write in the last, in a pipeline whose stages stall at any time."""
    valid, advance = ([Signal() for _ in range(stages)] for _ in range(2))
    read, written = h.free(2), [h.free(2), *(Signal(2) for _ in range(stages - 1))]
    wanted, hazard = h.last(read, advance[0]), Signal()
    h.leave_free(valid[0])
    stalled: Any = 0
    for stage in reversed(range(stages)):
        if stage + 1 < stages:
            h.m.d.sync += valid[stage + 1].eq(advance[stage] | valid[stage + 1] & stalled)
            h.m.d.comb += written[stage + 1].eq(h.last(written[stage], advance[stage]))
        stalled = h.wire(stalled | valid[stage] & (h.free() | hazard & (stage == 1)))
        h.m.d.comb += advance[stage].eq(valid[stage] & ~stalled)
    older = [Stage(advance[stage], valid[stage] & (written[stage] == read)) for stage in range(1, stages)]
    h.m.d.comb += hazard.eq(Cat(*scoreboard(h.m, advance[0], older, latency, "awaits")).any())

    unseen = [valid[stage] & (written[stage] == wanted) for stage in range(2, stages)]
    leaves, index = advance[-1], written[-1]
    for _ in range(latency - 1):
        leaves, index = h.last(leaves), h.last(index)
        unseen.append(leaves & (index == wanted))
    h.check(hazard == Cat(*unseen).any(), "a read waits just while an older write to its element is unseen", valid[1])
    h.reach(advance[1] & h.last(h.last(hazard)))


def table(h: Harness) -> None:
    """It has two slots, so that its epochs come round."""
    h.add(design := Table(_cache(key_bits=3, entries=2), size=1))
    updates, results, cell = design.updates, design.results, h.constant(3)
    h.leave_free(design.keys.valid, design.keys.payload, results.ready, updates.valid, updates.key, updates.data[0])
    # As `CacheUnit` drives them.
    invalidate, epoch = Signal(init=1), Signal(1, reset_less=True)
    h.m.d.sync += [invalidate.eq(h.free()), epoch.eq(epoch + invalidate)]
    h.m.d.comb += [design.invalidate.eq(invalidate), design.epoch.eq(epoch)]
    h.assume(~(invalidate & (updates.valid | design.keys.valid | results.valid)))

    changes = h.wire(updates.valid & (updates.key == cell))
    known, value = h.last(changes, changes | invalidate), h.last(updates.data, changes)
    hit = h.wire(results.valid & results.payload.hit & (results.payload.key == cell))
    h.check(known, "nothing outlives an invalidation", hit)
    h.check(results.payload.data == value, "a hit has the latest value", hit)
    h.reach(hit & (h.count(invalidate) == 4))


class _Stores:
    """Any stores, of which any number have landed. `current` and `landed` are the cell's value after each lot."""

    def __init__(self, h: Harness, cache: Cache, feed: Any) -> None:
        self.cell, self._h, self._entries = h.constant(cache.key_bits), h, cache.log_entries
        feed_stores(h.m, cache, feed, h.free(), h.free(cache.key_bits), h.free(), Value.cast(0))
        self.stores = feed.store.valid
        self.current = h.last(feed.store.data, self.stores & (feed.store.key == self.cell))
        lands = h.free()
        self.landed = h.last(self.current, lands)
        h.m.d.comb += feed.stamp.eq(h.last(feed.head, lands))
        self._in_flight = Signal(6)
        h.m.d.sync += self._in_flight.eq(Mux(lands, 0, self._in_flight) + self.stores)

    def in_memory(self) -> Value:
        """A write may have landed before that is known."""
        return Mux(self._h.free(), self.current, self.landed)

    def keep_the_promise(self, reading: Value) -> None:
        """That the log holds every store which had not landed when an unfinished read began."""
        window = Signal(6)
        self._h.m.d.sync += window.eq(Mux(reading, window, self._in_flight) + self.stores)
        self._h.assume((window < self._entries) & (self._in_flight < self._entries))


def log(h: Harness) -> None:
    """Each read brings what memory had. Two keys share each hash, so that there are chains to follow."""
    cache = _cache(key_bits=5, log_entries=4)
    h.add(search := LogSearch(cache, size=1))
    stores, read, result = _Stores(h, cache, search.feed), search.i.payload, search.o.payload
    h.leave_free(search.i.valid, read.key, search.o.ready)
    h.m.d.comb += [read.data.eq(stores.in_memory()), read.stamp.eq(search.feed.stamp)]
    inside = h.count(search.i.valid & search.i.ready, search.o.valid & search.o.ready)
    stores.keep_the_promise(inside.any())
    h.check(inside.any(), "every result has a read", search.o.valid)
    h.check(
        result.data == stores.current, "a result has every earlier store", search.o.valid & (result.key == stores.cell)
    )
    searching = h.wire(~search.i.ready & ~search.o.valid)
    h.check(~searching, "with no store in its window a read never waits", h.count(stores.stores) == 0)
    h.reach(search.o.valid & (result.data != stores.landed) & h.last(h.last(searching)))


def port(h: Harness, memory: MemoryPort, *, pipelined: bool) -> None:
    """A whole port, whose table has two slots, before a memory that answers one word at a time."""
    cache = _cache(key_bits=2, entries=2, log_entries=4, alignment=4)
    unit = CachePort(array=_NO_ARRAY, alignment=4, size=1, pipelined=pipelined, cache=cache)
    h.add(design := port_unit(unit, replace(Geometry.of(memory), round_trip=1)))
    stores, requests, replies = _Stores(h, cache, design.feed), design.requests, design.replies
    h.assume(~ResetSignal())  # what a reset leaves in the table is for `CacheUnit` to invalidate
    key = h.free(2)
    h.leave_free(requests.valid, replies.ready)
    h.m.d.comb += requests.payload.eq(key << 2)

    commands, beats = design.commands, design.beats
    taken = h.wire(commands.valid & commands.ready)
    owed = h.count(taken, beats.valid, width=1)
    word = Mux(commands.payload.address == stores.cell, stores.in_memory(), h.free())
    h.m.d.comb += [
        commands.ready.eq(h.free() & ~owed),
        beats.valid.eq(h.free() & owed),
        beats.payload.data.eq(h.last(word, taken)),
    ]

    asks, answers, chosen = (
        h.wire(requests.valid & requests.ready),
        h.wire(replies.valid & replies.ready),
        h.constant(3),
    )
    h.assume(~(asks & (h.count(asks) == chosen)) | (key == stores.cell))
    waiting = h.count(asks, answers)
    stores.keep_the_promise(waiting.any())
    h.check(waiting.any(), "every read and every reply has a request", replies.valid | commands.valid | owed)
    is_chosen = h.wire(replies.valid & (h.count(answers) == chosen))
    h.check(replies.payload == stores.current, "a reply has every earlier store", is_chosen)
    h.reach(is_chosen & (stores.current != stores.landed) & h.last(taken, taken))


def landing(h: Harness, memory: MemoryPort) -> None:
    """Each write is a word, and the memory acknowledges each word."""
    cache = replace(_cache(key_bits=1, log_entries=16, alignment=4), size=4, overtaking=10)
    common = {"array": _NO_ARRAY, "alignment": 4, "offset_bits": cache.offset_bits}
    unit = Writer(**common, size=4, grain=4, pipelined=True, cache=cache)
    h.add(system := MemorySystem(memory, [unit, cache]))
    check_handshakes(h, memory, system.buses[0])
    traffic = attach_memory(h, memory, system.buses[0])
    writer, whole = system.units[unit], system.units[cache]
    h.leave_free(whole.drain)
    h.m.d.comb += writer.writes.valid.eq(h.free() & ~whole.drain & ~writer.clear)
    h.m.d.comb += [writer.writes.payload.offset.eq(h.free() << 2), writer.writes.payload.mask.eq(1)]

    landed = Signal(6)
    bus: Any = system.buses[0]
    h.m.d.sync += landed.eq(Mux(writer.clear, 0, landed + bus.writeack))
    feed = writer.feed
    h.check(feed.stamp <= landed, "a stamp counts only writes that have landed")
    h.check((feed.head - feed.stamp)[:4] + cache.overtaking < cache.log_entries, "the log has room for those to come")
    h.check(~traffic.writing, "an idle cache has no write outstanding", whole.idle)
    h.reach(feed.stamp.any())


def coalescer(h: Harness, memory: MemoryPort, *, descending: bool = False) -> None:
    """Any requests, but for none of one word."""
    unit = Gatherer(array=_NO_ARRAY, alignment=2, offset_bits=4, size=2, pending=4, patience=4, descending=descending)
    h.add(system := MemorySystem(memory, [unit]))
    check_handshakes(h, memory, system.buses[0])
    traffic, built = attach_memory(h, memory, system.buses[0]), system.units[unit]
    pointer, offset, shunned = h.constant(4) << 1, h.free(3) << 1, h.constant(4)
    h.leave_free(built.requests.valid, built.replies.ready)
    h.m.d.comb += [built.pointer.eq(pointer), built.requests.payload.eq(offset)]
    h.assume((pointer + offset) >> 2 != shunned)
    first = traffic.read.address >> 2
    has_it = (first <= shunned) & (shunned < first + traffic.read.beats)
    h.check(~has_it, "every word of a burst was asked for", traffic.read.offered)
    waiting = h.count(built.requests.valid & built.requests.ready, built.replies.valid & built.replies.ready)
    h.check(waiting.any(), "every read and every reply has a request", traffic.reading | built.replies.valid)
    h.reach(traffic.read.offered & (traffic.read.beats == 2))


def _cache(*, key_bits: int, entries: int = 2, log_entries: int = 4, alignment: int = 1) -> Cache:
    offset_bits = key_bits + alignment.bit_length() - 1
    return Cache(
        array=_NO_ARRAY, alignment=alignment, offset_bits=offset_bits, entries=entries, size=1, log_entries=log_entries
    )
