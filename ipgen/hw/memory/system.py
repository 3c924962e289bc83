"""Everything behind one memory port."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from amaranth import Elaboratable, Module

from ipgen.hw.bus import ADAPTERS
from ipgen.hw.bus.protocol import Adapter, Geometry, Relay
from ipgen.hw.memory.arbiter import ReadArbiter, WriteArbiter
from ipgen.hw.memory.cache import CacheUnit, LoggedWriteUnit, port_unit
from ipgen.hw.memory.coalescer import gather_unit
from ipgen.hw.memory.credited_writer import CreditedWriteUnit
from ipgen.hw.memory.reader import ReadUnit
from ipgen.hw.memory.splitter import BurstSplitter
from ipgen.hw.memory.turns import DirectionTurns
from ipgen.hw.memory.writer import WriteUnit
from ipgen.interface.model import MemoryPort
from ipgen.ir.units import Cache, CachePort, Gatherer, Reader, Unit, Writer, cache_of

_BUILDERS: dict[type[Unit], Any] = {Reader: ReadUnit, Gatherer: gather_unit, CachePort: port_unit, Writer: WriteUnit}
_ABANDONED_BURST = 16  # words, on a tuned port: the longer a reader's bursts, the more an early exit must wait for


def _builder(unit: Unit) -> Any:
    if isinstance(unit, Writer) and unit.cache:
        return LoggedWriteUnit
    return CreditedWriteUnit if isinstance(unit, Writer) and unit.credits else _BUILDERS[type(unit)]


def relays_for(port: MemoryPort, adapter: Adapter, *, reads: bool, writes: bool) -> dict[str, Relay]:
    """What a tuned port needs, from the adapter inwards."""
    geometry, relays = Geometry.of(port), {}
    bus = geometry.within(port.max_burst)
    if port.tuning and port.tuning.one_way and reads and writes:
        relays["turns"] = DirectionTurns(bus, one_channel=adapter.takes_turns)
    if bus != geometry and (reads or writes):
        relays["splitter"] = BurstSplitter(geometry, bus, reads=reads, writes=writes, posted=port.bus == "avalon")
    return relays


def add_relays(m: Module, relays: dict[str, Relay], adapter: Adapter) -> Adapter | Relay:
    """Returns what the arbiters are to feed."""
    sink = adapter
    for name, relay in relays.items():
        m.submodules[name] = relay
        relay.lead_to(m, sink)
        sink = relay
    return sink


class MemorySystem(Elaboratable):
    """`units` maps each unit to its hardware, `bus` has the port's pins, and `error` pulses at a faulty response."""

    job = "One memory port: its load/store units, arbiters and bus adapter"

    def __init__(self, port: MemoryPort, units: Sequence[Unit], *, fast_clock: bool = False) -> None:
        self._geometry = Geometry.of(port, fast_clock=fast_clock)
        caches = [unit for unit in units if isinstance(unit, Cache)]
        units = [unit for unit in units if not isinstance(unit, Cache)]
        writers = sum(isinstance(unit, Writer) for unit in units)
        self._adapter = ADAPTERS[port.bus](port, reads=writers < len(units), writes=writers > 0)
        self._relays = relays_for(port, self._adapter, reads=writers < len(units), writes=writers > 0)
        self.units: dict[Unit, Any] = {}
        for unit in units:
            sharers = writers if isinstance(unit, Writer) else len(units) - writers
            lone = sharers == 1 and not self._adapter.takes_turns
            geometry = replace(self._geometry, lone_unit=lone and not self._relays)
            if port.tuning and isinstance(unit, Reader) and unit.abandoned:
                geometry = geometry.within(_ABANDONED_BURST)
            self.units[unit] = _builder(unit)(unit, geometry)
        self._readers = [built for unit, built in self.units.items() if not isinstance(unit, Writer)]
        self._writers = [built for unit, built in self.units.items() if isinstance(unit, Writer)]
        for cache in caches:
            self.units[cache] = CacheUnit(cache, {unit: self.units[unit] for unit in units if cache_of(unit) is cache})
        self.bus = self._adapter.bus
        self.error = self._adapter.error

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.adapter = self._adapter
        for number, (unit, built) in enumerate(self.units.items()):
            owner = f"{unit.array.name}_" if unit.array else ""
            kind = "cachewriter" if isinstance(built, LoggedWriteUnit) else type(unit).__name__.lower()
            m.submodules[f"{owner}{kind}{number}"] = built
        # A lone unit's `ready` is short enough as it is, unless it moves a pipeline of commands.
        fast, takes_turns = self._geometry.fast_clock, self._adapter.takes_turns or bool(self._relays)
        sink, words = add_relays(m, self._relays, self._adapter), self._adapter.read_words
        if self._readers:
            long_ready = takes_turns or len(self._readers) > 1 or self._readers[0].overlapped
            m.submodules.reads = ReadArbiter(self._geometry, self._readers, sink, words, skid=fast and long_ready)
        if self._writers:
            long_ready = takes_turns or len(self._writers) > 1
            m.submodules.writes = WriteArbiter(self._geometry, self._writers, sink, skid=fast and long_ready)
        return m
