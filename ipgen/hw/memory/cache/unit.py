"""The hardware of a `Cache` itself: its epochs, and the wires between its writer and its ports."""

from collections.abc import Mapping
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ipgen.hw.bus.logic import register
from ipgen.hw.memory.cache.cells import key_of
from ipgen.hw.memory.cache.port import choose
from ipgen.hw.memory.cache.table import slot_bits
from ipgen.ir.units import Cache, CachePort, Unit, Writer


class CacheUnit(wiring.Component):
    """`parts` has the hardware of its ports and its writer. It forgets everything as a drain ends, and at a reset."""

    job = "Joins the ports and the store unit of a cache, and empties it"

    pointer: Signal
    bounds: stream.Interface
    drain: Signal
    idle: Signal

    def __init__(self, cache: Cache, parts: Mapping[Unit, Any]) -> None:
        self._cache = cache
        self._ports = {unit: built for unit, built in parts.items() if isinstance(unit, CachePort)}
        self._writer = next((built for unit, built in parts.items() if isinstance(unit, Writer)), None)
        bounds = stream.Signature(cache.offset_bits, always_ready=True)
        super().__init__({"pointer": In(64), "bounds": In(bounds), "drain": In(1), "idle": Out(1)})

    @property
    def ports(self) -> list[Any]:
        return list(self._ports.values())

    def elaborate(self, platform: object) -> Module:
        m, writer = Module(), self._writer
        invalidate = Signal(init=1)
        epoch = Signal(slot_bits(self._cache), reset_less=True)  # a reset leaves the tables as they are
        m.d.sync += [invalidate.eq(self.drain & self.idle), epoch.eq(epoch + invalidate)]
        m.d.comb += self.idle.eq(1 if writer is None else writer.idle)
        if writer is not None:
            m.d.comb += [writer.flush.eq(self.drain), writer.clear.eq(invalidate)]

        bounded = Signal()
        m.d.sync += bounded.eq(self.bounds.valid)
        bound = register(m, key_of(self._cache, self.bounds.payload), "bound")
        for unit, port in self._ports.items():
            m.d.comb += [port.epoch.eq(epoch), port.invalidate.eq(invalidate), port.bound.eq(Cat(bounded, bound))]
            if writer is not None:
                m.d.comb += port.feed.eq(writer.feed)
            # A port that blocks cannot afford to miss what another has just read.
            others = [built for other, built in self._ports.items() if other.pipelined and other.size == unit.size]
            if others and not unit.pipelined:
                choose(m, port.shared_fills, [other.fills for other in others])
        return m
