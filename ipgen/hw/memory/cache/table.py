"""The cells that a port has at hand: a direct-mapped table, which every store and every fill writes.

An entry counts only in the epoch that wrote it, so emptying the table takes one cycle. That cycle also clears the slot
whose number is the epoch's. By the time an epoch's number comes round again, none of its entries is left.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ipgen.hw.bus.logic import register, wire
from ipgen.hw.memory.cache.cells import hashed, update_layout
from ipgen.hw.remarks import counted
from ipgen.ir.units import Cache


def slot_bits(cache: Cache) -> int:
    return exact_log2(cache.slots)


class Table(wiring.Component):
    """Looks a key up in one cycle. A result follows the updates of all earlier cycles, however long it waits."""

    keys: stream.Interface
    results: stream.Interface
    updates: Any
    epoch: Signal
    invalidate: Signal  # the epoch ends with this cycle

    def __init__(self, cache: Cache, size: int) -> None:
        self._slot_bits, keys = slot_bits(cache), cache.key_bits
        self._entry = StructLayout(
            {"data": 8 * size, "tag": keys - self._slot_bits, "epoch": self._slot_bits, "used": 1}
        )
        self.job = f"A direct-mapped table of {counted(1 << self._slot_bits, 'cell')} of {counted(size, 'byte')}"
        super().__init__(
            {
                "keys": In(stream.Signature(keys)),
                "results": Out(stream.Signature(StructLayout({"key": keys, "hit": 1, "data": 8 * size}))),
                "updates": In(update_layout(cache, size)),
                "epoch": In(self._slot_bits),
                "invalidate": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, bits, updates = Module(), self._slot_bits, self.updates
        attrs = {"starts_at_zero": "1", "no_rw_check": "1"}
        m.submodules.ram = ram = Memory(shape=self._entry, depth=1 << bits, init=[], attrs=attrs)
        write = ram.write_port()
        read: Any = ram.read_port()
        m.d.comb += [
            write.en.eq(updates.valid | self.invalidate),
            write.addr.eq(Mux(self.invalidate, self.epoch, hashed(updates.key, bits))),
            write.data.eq(Cat(updates.data, updates.key[bits:], self.epoch, ~self.invalidate)),
        ]

        # A spare register takes the key that cannot enter, so that `ready` is a flip-flop.
        keys, results = self.keys, self.results
        room = Signal(init=1)
        vacant = wire(m, ~results.valid | results.ready, "vacant")
        offered = wire(m, keys.valid | ~room, "offered")
        following = wire(m, Mux(room, keys.payload, register(m, keys.payload, "spare", room)), "following")
        key = register(m, following, "key", vacant)
        m.d.sync += [room.eq(vacant | ~offered), results.valid.eq(offered | ~vacant)]
        m.d.comb += [
            keys.ready.eq(room),
            read.addr.eq(Mux(vacant, hashed(following, bits), hashed(key, bits))),
            results.payload.key.eq(key),
        ]

        # The RAM gives nothing of use for a slot that was being written, so that write is kept for a cycle.
        entry, latest = read.data, register(m, updates, "latest")
        collided = wire(m, latest.valid & (hashed(latest.key, bits) == hashed(key, bits)), "collided")
        current = entry.used & (entry.epoch == self.epoch) & ~register(m, self.invalidate, "invalidated")
        held = wire(m, current & (entry.tag == key[bits:]), "held")
        m.d.comb += [
            results.payload.hit.eq(Mux(collided, latest.key[bits:] == key[bits:], held)),
            results.payload.data.eq(Mux(collided, latest.data, entry.data)),
        ]
        return m
