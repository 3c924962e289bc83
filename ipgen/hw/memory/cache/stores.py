"""The store side of a cache: writes go through to memory, and every port hears of them."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ipgen.hw.bus.logic import wire
from ipgen.hw.bus.protocol import Geometry
from ipgen.hw.memory.cache.cells import key_of
from ipgen.hw.memory.cache.log import feed_layout, newest_with_hash, position_bits, stamp_bits
from ipgen.hw.memory.writer import WriteUnit
from ipgen.ir.units import Cache, Writer


def feed_stores(m: Module, cache: Cache, feed: Any, takes: Value, key: Value, data: Value, clear: Value) -> None:
    """Drives all of `feed` but its stamp."""
    m.d.sync += [
        feed.store.valid.eq(takes),
        feed.store.key.eq(key),
        feed.store.data.eq(data),
        feed.entry.eq(feed.store),
        feed.head.eq(Mux(clear, 0, feed.head + feed.store.valid)),
    ]
    m.d.comb += feed.link.eq(newest_with_hash(m, cache, feed, feed.store.key, feed.store.valid))


class LoggedWriteUnit(wiring.Component):
    """A `WriteUnit` that takes no write while the log is too full of those that have yet to land."""

    job = "Store unit of a cache: logs each write, and follows how many have landed"

    pointer: Signal
    writes: stream.Interface
    drain: Signal
    idle: Signal
    beats: stream.Interface
    unanswered: Signal
    owed: Signal  # the responses that the whole port waits for
    answered: Signal  # a pulse for each
    feed: Any
    flush: Signal  # the cache's own `drain`
    clear: Signal  # only while it is idle

    def __init__(self, unit: Writer, geometry: Geometry) -> None:
        assert unit.cache is not None
        self._cache = unit.cache
        self._writer = WriteUnit(unit, geometry, count_bits=position_bits(unit.cache))
        self.bursts_in_flight = self._writer.bursts_in_flight
        owed = range(2 * (geometry.round_trip + geometry.block_words))
        own = {"owed": In(owed), "answered": In(1), "feed": Out(feed_layout(unit.cache)), "flush": In(1)}
        members = {name: member for name, member in self._writer.signature.members.items() if name != "sent"}
        super().__init__(members | own)

    def elaborate(self, platform: object) -> Module:
        m, cache, feed = Module(), self._cache, self.feed
        m.submodules.writer = writer = self._writer
        wiring.connect(m, writer.beats, wiring.flipped(self.beats))
        room = Signal(init=1)
        m.d.comb += [
            writer.pointer.eq(self.pointer),
            writer.writes.valid.eq(self.writes.valid & room),
            writer.writes.payload.eq(self.writes.payload),
            writer.drain.eq(self.drain | self.flush | ~room),  # or it might hold back the writes that must land
            writer.unanswered.eq(self.unanswered),
            writer.clear.eq(self.clear),
            self.writes.ready.eq(writer.writes.ready & room),
            self.idle.eq(writer.idle),
        ]
        write = self.writes.payload
        takes = wire(m, self.writes.valid & self.writes.ready, "takes")
        feed_stores(m, cache, feed, takes, key_of(cache, write.offset), write.data, self.clear)

        landed = self._landed(m, writer.sent)
        rounding = len(landed) - stamp_bits(cache)
        m.d.comb += feed.stamp.eq(landed[rounding:])
        # Two more may be on their way when the count is taken, and one more enters before `room` falls.
        most = cache.log_entries - cache.overtaking - (1 << rounding) - 3
        m.d.sync += room.eq((feed.head - landed)[: len(landed)] <= most)
        return m

    def _landed(self, m: Module, sent: Value) -> Signal:
        """Responses come in order. So what has been sent has landed once those that are owed now have come."""
        landed = Signal(len(sent))
        marked = Signal(len(sent))
        to_come = Signal(len(self.owed))
        with m.If(to_come == 0):
            m.d.sync += [landed.eq(marked), marked.eq(sent), to_come.eq(self.owed - self.answered)]
        with m.Elif(self.answered):
            m.d.sync += to_come.eq(to_come - 1)
        with m.If(self.clear):
            m.d.sync += [landed.eq(0), marked.eq(0)]
        return landed
