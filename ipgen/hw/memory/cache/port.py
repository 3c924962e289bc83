"""The hardware of a `CachePort`. One that is pipelined hides its misses; the other kind answers its hits sooner."""

from collections.abc import Sequence
from typing import Any

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ipgen.hw.bus.logic import register, wire
from ipgen.hw.bus.protocol import Geometry
from ipgen.hw.fifo import Fifo
from ipgen.hw.memory.cache.cells import Snooper, key_of, update_layout
from ipgen.hw.memory.cache.log import LogSearch, feed_layout, read_layout
from ipgen.hw.memory.cache.table import Table, slot_bits
from ipgen.hw.memory.coalescer import gather_unit
from ipgen.ir.units import WIDEST_COALESCED_WORD, CachePort, Gatherer

_LONGEST_LINE = 32  # cells
_MOST_BLOCKED = 3  # requests that a blocking port holds
_OWN_CYCLES = 8  # that a miss spends in a port, besides those in its gatherer


def port_unit(unit: CachePort, geometry: Geometry) -> "CachePortUnit":
    return (PipelinedPort if unit.pipelined or unit.pending > _MOST_BLOCKED else BlockingPort)(unit, geometry)


class CachePortUnit(wiring.Component):
    """A reply has every write that its cache took two cycles before, or earlier."""

    pointer: Signal
    requests: stream.Interface
    replies: stream.Interface
    commands: stream.Interface
    beats: stream.Interface
    feed: Any
    epoch: Signal
    invalidate: Signal
    bound: Any  # a key that is known to lie in the array
    fills: Any  # what it has read from memory
    shared_fills: Any  # what other ports have
    looks_up: Signal
    misses: Signal

    def __init__(self, unit: CachePort, geometry: Geometry, **gathering: Any) -> None:
        self._unit, self._cache = unit, unit.cache
        cache, fill = unit.cache, update_layout(unit.cache, unit.size)
        offset_bits = cache.key_bits + exact_log2(cache.alignment)
        plain = Gatherer(
            array=unit.array, alignment=unit.alignment, offset_bits=offset_bits, size=unit.size, **gathering
        )
        self._gatherer = gather_unit(plain, geometry)
        self.overlapped, self.bursts_in_flight = self._gatherer.overlapped, self._gatherer.bursts_in_flight
        super().__init__(
            dict(self._gatherer.signature.members)
            | {
                "feed": In(feed_layout(cache)),
                "epoch": In(slot_bits(cache)),
                "invalidate": In(1),
                "bound": In(update_layout(cache, 0)),
                "fills": Out(fill),
                "shared_fills": In(fill),
                "looks_up": Out(1),
                "misses": Out(1),
            }
        )

    def _parts(self, m: Module, fills: Sequence[Any]) -> tuple[Table, stream.Interface, stream.Interface]:
        """The table, and both ends of what brings a read up to date. A store has the table before any of `fills`."""
        cache, size, requests = self._cache, self._unit.size, self.requests
        m.submodules.gatherer = gatherer = self._gatherer
        wiring.connect(m, gatherer.commands, wiring.flipped(self.commands))
        wiring.connect(m, gatherer.beats, wiring.flipped(self.beats))
        m.submodules.table = table = Table(cache, size)
        m.d.comb += [
            gatherer.pointer.eq(self.pointer),
            table.epoch.eq(self.epoch),
            table.invalidate.eq(self.invalidate),
            table.keys.valid.eq(requests.valid),
            table.keys.payload.eq(key_of(cache, requests.payload)),
            requests.ready.eq(table.keys.ready),
            self.looks_up.eq(table.results.valid & table.results.ready),
        ]
        choose(m, table.updates, [self.feed.store, *fills] if cache.size else fills)
        if not cache.size:
            m.submodules.fetched = fetched = Fifo(read_layout(cache, size, stamped=True), 2)
            return table, fetched.i, fetched.o
        m.submodules.search = search = LogSearch(cache, size)
        m.d.comb += search.feed.eq(self.feed)
        return table, search.i, search.o

    def _ask(self, m: Module, valid: Value, key: Value) -> None:
        requests = self._gatherer.requests
        m.d.comb += [requests.valid.eq(valid), requests.payload.eq(key.shift_left(exact_log2(self._cache.alignment)))]


def choose(m: Module, chosen: Any, updates: Sequence[Any]) -> None:
    """The first of `updates` that is valid."""
    m.d.comb += chosen.valid.eq(Cat(update.valid for update in updates).any())
    for number, update in enumerate(reversed(updates)):
        with m.If(update.valid if number else 1):
            m.d.comb += [chosen.key.eq(update.key), chosen.data.eq(update.data)]


class PipelinedPort(CachePortUnit):
    """Hits and misses wait in one queue. A miss fills the table as it leaves, unless stores keep that busy."""

    job = "Cache port: takes a read a cycle, whether it hits or misses, and replies in order"

    def __init__(self, unit: CachePort, geometry: Geometry) -> None:
        joining = {"patience": unit.patience, "descending": unit.descending}
        super().__init__(unit, geometry, pipelined=True, pending=unit.pending, **joining)
        self._capacity = unit.pending + geometry.round_trip + unit.delay + _OWN_CYCLES

    def elaborate(self, platform: object) -> Module:
        m, gatherer = Module(), self._gatherer
        table, stale, current = self._parts(m, [self.fills])
        m.submodules.waiting = waiting = Fifo(stale.payload.shape(), self._capacity)

        # The stamp is that of the cycle in which the table was read, since a hit's value goes stale from then on.
        result = table.results.payload
        valid = Signal()
        vacant = wire(m, ~valid | waiting.i.ready & gatherer.requests.ready, "vacant")
        with m.If(vacant):
            m.d.sync += valid.eq(table.results.valid)
        read = waiting.i.payload
        m.d.comb += [
            table.results.ready.eq(vacant),
            waiting.i.valid.eq(valid & vacant),
            read.eq(register(m, Cat(result.key, result.data, ~result.hit, self.feed.stamp), "looked_up", vacant)),
            self.misses.eq(waiting.i.valid & read.note),
        ]
        self._ask(m, self.misses, read.key)

        oldest, fetched = waiting.o.payload, gatherer.replies
        m.d.comb += [
            stale.valid.eq(waiting.o.valid & (fetched.valid | ~oldest.note)),
            stale.payload.eq(oldest),
            stale.payload.data.eq(Mux(oldest.note, fetched.payload, oldest.data)),
            waiting.o.ready.eq(stale.valid & stale.ready),
            fetched.ready.eq(waiting.o.valid & oldest.note & stale.ready),
            self.replies.valid.eq(current.valid),
            self.replies.payload.eq(current.payload.data),
            current.ready.eq(self.replies.ready),
            self.fills.eq(Cat(current.valid & current.payload.note, current.payload.key, current.payload.data)),
        ]
        return m


class BlockingPort(CachePortUnit):
    """For a read on a recurrence. A hit is answered two cycles after its request, and a miss holds up all behind it.

    So a miss fetches its whole line, as far as that is known to lie in the array: up to the highest cell that any miss
    has asked for, or the cache's bound.
    """

    job = "Cache port: answers a hit in two cycles, and fetches a line for a miss"

    def __init__(self, unit: CachePort, geometry: Geometry) -> None:
        cache = unit.cache
        has_lines = unit.size == cache.alignment and not cache.aliased
        self._line_bits = min(exact_log2(_LONGEST_LINE), slot_bits(cache) - 1) if has_lines else 0
        joins = self._line_bits > 0 and unit.size <= geometry.word_bytes <= WIDEST_COALESCED_WORD
        gathering = {"patience": unit.patience} if joins else {"pipelined": self._line_bits > 0}
        super().__init__(unit, geometry, pending=1 << self._line_bits, **gathering)

    def elaborate(self, platform: object) -> Module:
        m, replies = Module(), self.replies
        table, stale, current = self._parts(m, [self.fills, self.shared_fills])
        result = table.results.payload
        blocked = Signal()
        vacant = wire(m, ~blocked & (~replies.valid | replies.ready), "vacant")
        head = Snooper(m, "head", table.updates, vacant, result.key, result.data, 0)
        missed = wire(m, self.looks_up & ~result.hit & ~head.sees, "missed")
        filled = wire(m, current.valid & current.ready & current.payload.note, "filled")
        m.d.sync += [
            self.misses.eq(missed),
            blocked.eq(missed | blocked & ~filled),
            replies.valid.eq(Mux(vacant, table.results.valid & ~missed, replies.valid | filled)),
        ]
        m.d.comb += [
            table.results.ready.eq(vacant),
            replies.payload.eq(head.data),
            current.ready.eq(~self.feed.store.valid),
            self.fills.eq(Cat(current.valid, current.payload.key, current.payload.data)),
        ]
        self._fetch_line(m, head.key, stale)
        return m

    def _fetch_line(self, m: Module, key: Value, stale: stream.Interface) -> None:
        """The last cell has a note. The head gets its own as the table does."""
        bits, gatherer = self._line_bits, self._gatherer
        asked = Signal(bits)
        taken = Signal(bits)
        last = self._last_of_line(m, key) if bits else C(0)
        asking = Signal()
        with m.If(self.misses):
            m.d.sync += [asking.eq(1), asked.eq(0), taken.eq(0)]
        with m.If(asking & gatherer.requests.ready):
            m.d.sync += [asking.eq(asked != last), asked.eq(asked + 1)]
        with m.If(stale.valid & stale.ready):
            m.d.sync += taken.eq(taken + 1)
        self._ask(m, asking, Cat(asked, key[bits:]))
        stamp = register(m, self.feed.stamp, "stamp", self.misses)
        m.d.comb += [
            stale.valid.eq(gatherer.replies.valid),
            stale.payload.eq(Cat(taken, key[bits:], gatherer.replies.payload, taken == last, stamp)),
            gatherer.replies.ready.eq(stale.ready),
        ]

    def _last_of_line(self, m: Module, key: Value) -> Value:
        """From the cycle after a miss."""
        bits = self._line_bits
        highest = Signal(len(key))
        with m.If(self.invalidate):
            m.d.sync += highest.eq(0)
        with m.Elif(self.bound.valid | self.misses & (key > highest)):
            m.d.sync += highest.eq(Mux(self.bound.valid, self.bound.key, key))
        return wire(m, Mux(highest[bits:] == key[bits:], highest[:bits], (1 << bits) - 1), "last_of_line")
