"""Dynamic disambiguation: finds the latest store to a cell among all those that a read may have missed.

Stores go into a ring, the log, in order. A read is stamped with the number of stores that had landed when it began, so
it needs those from its stamp on: its window. Stores whose keys share a hash are chained, the newest first, from that
hash's bucket. A search ends at the key or where the chain leaves the window, which is nearly always its first step.

Nothing is ever cleared. A stale pointer either lies outside the window, or leads to a store with another hash.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ipgen.hw.bus.logic import register, wire
from ipgen.hw.memory.cache.cells import Snooper, hashed, update_layout
from ipgen.ir.units import Cache

_BUCKETS_PER_ENTRY = 4
_STAMP_BITS = 6  # a stamp is rounded down to so many, which only widens its window


def position_bits(cache: Cache) -> int:
    return exact_log2(cache.log_entries)


def stamp_bits(cache: Cache) -> int:
    return min(position_bits(cache), _STAMP_BITS)


def feed_layout(cache: Cache) -> StructLayout:
    """`store` takes the position `head`. Its entry is written a cycle later, when its bucket has given the `link`."""
    positions, store = position_bits(cache), update_layout(cache, cache.size)
    return StructLayout(
        {"store": store, "head": positions, "entry": store, "link": positions, "stamp": stamp_bits(cache)}
    )


def read_layout(cache: Cache, size: int, *, stamped: bool = False) -> StructLayout:
    """A cell's value, and a `note` of the port's own."""
    return StructLayout({"key": cache.key_bits, "data": 8 * size, "note": 1, "stamp": stamp_bits(cache) * stamped})


def _bucket(cache: Cache, key: Value) -> Value:
    return hashed(key, exact_log2(_BUCKETS_PER_ENTRY * cache.log_entries))


def newest_with_hash(m: Module, cache: Cache, feed: Any, key: Value, enable: Value) -> Value:
    """A copy of the buckets. A cycle after `enable`, it gives the position of a store before that cycle's."""
    m.submodules.buckets = buckets = Memory(shape=len(feed.head), depth=1 << len(_bucket(cache, key)), init=[])
    write, read = buckets.write_port(), buckets.read_port()
    m.d.comb += [write.en.eq(feed.store.valid), write.addr.eq(_bucket(cache, feed.store.key)), write.data.eq(feed.head)]
    m.d.comb += [read.en.eq(enable), read.addr.eq(_bucket(cache, key))]
    return read.data


class LogSearch(wiring.Component):
    """Three stages that move together: the bucket, the entry and the result. Each snoops on the stores that follow.

    A result has every store of an earlier cycle. A window must stay shorter than the log until its read has left.
    """

    job = "Brings each read up to date with the stores that it may have missed"

    i: stream.Interface
    o: stream.Interface
    feed: Any

    def __init__(self, cache: Cache, size: int) -> None:
        self._cache, self._size = cache, size
        super().__init__(
            {
                "i": In(stream.Signature(read_layout(cache, size, stamped=True))),
                "o": Out(stream.Signature(read_layout(cache, size))),
                "feed": In(feed_layout(cache)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, feed, read, bits = Module(), self.feed, self.i.payload, position_bits(self._cache)
        following = Signal()  # the last stage holds a link to follow
        comparing = Signal()  # or has read the entry that it leads to
        moves = wire(m, ~following & ~comparing & (~self.o.valid | self.o.ready), "moves")
        m.d.comb += self.i.ready.eq(moves)

        def stages(value: Value, name: str, count: int) -> list[Any]:
            return [(value := register(m, value, f"{name}_s{stage}", moves)) for stage in range(count)]

        def start(stamp: Value) -> Value:
            return stamp.shift_left(bits - len(stamp))

        first = Snooper(m, "s0", feed.store, moves, read.key, read.data, 0)
        second = Snooper(m, "s1", feed.store, moves, first.key, first.data, first.updated)
        last = Snooper(m, "s2", feed.store, moves, second.key, second.data, second.updated)
        valid = Signal(2)
        with m.If(moves):
            m.d.sync += valid.eq(Cat(self.i.valid, valid))
        stamps = stages(read.stamp, "stamp", 3)
        window = stages((feed.head - start(read.stamp))[:bits], "window", 2)[-1]
        newest = newest_with_hash(m, self._cache, feed, read.key, moves)
        position = register(m, newest, "position", moves)

        # Following a link takes the log's port from the second stage, which gets its entry back a cycle later.
        link = Signal(bits, reset_less=True)
        rest = Signal(bits, reset_less=True)  # of the window: the stores before the one that was last compared
        place = wire(m, (position - start(stamps[1]))[:bits], "place")
        link_place = wire(m, (link - start(stamps[2]))[:bits], "link_place")
        address = Mux(following, link, Mux(comparing, position, newest))
        follows = wire(m, following & (link_place < rest), "follows")
        entry = self._log(m, address, moves | follows | comparing)

        suspect = wire(m, valid[1] & (place < window), "suspect")
        key = wire(m, Mux(comparing, last.key, second.key), "key")
        matches = wire(m, entry.key == key, "matches")
        in_chain = wire(m, _bucket(self._cache, entry.key) == _bucket(self._cache, key), "in_chain")
        found = Signal(reset_less=True)
        with m.If(moves | comparing):
            goes_on = wire(m, (comparing | suspect) & in_chain & ~matches, "goes_on")
            m.d.sync += [
                following.eq(goes_on),
                self.o.valid.eq((comparing | valid[1]) & ~goes_on),
                found.eq((comparing | suspect) & matches),
                link.eq(entry.link),
                rest.eq(Mux(comparing, link_place, place)),
            ]
        with m.Elif(following):
            m.d.sync += [following.eq(0), self.o.valid.eq(~follows)]
        m.d.sync += comparing.eq(follows)

        logged = register(m, entry.data, "logged", moves | comparing)
        m.d.comb += [
            self.o.payload.key.eq(last.key),
            self.o.payload.data.eq(Mux(found & ~last.updated, logged, last.data)),
            self.o.payload.note.eq(stages(read.note, "note", 3)[-1]),
        ]
        return m

    def _log(self, m: Module, address: Value, enable: Value) -> Any:
        """An entry that is being written lies in no window, so what a read of it gives does not matter."""
        feed = self.feed
        layout = StructLayout({"key": len(feed.entry.key), "link": len(feed.link), "data": 8 * self._size})
        m.submodules.log = log = Memory(
            shape=layout, depth=self._cache.log_entries, init=[], attrs={"no_rw_check": "1"}
        )
        write, read = log.write_port(), log.read_port()
        m.d.comb += [
            write.en.eq(feed.entry.valid),
            write.addr.eq(register(m, feed.head, "entry_position")),
            write.data.eq(Cat(feed.entry.key, feed.link, feed.entry.data)),
            read.en.eq(enable),
            read.addr.eq(address),
        ]
        return read.data
