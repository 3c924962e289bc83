"""Everything behind one memory port."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from amaranth import Elaboratable, Module

from ipgen.hw.bus.protocol import Geometry
from ipgen.hw.memory.cache import CacheUnit, LoggedWriteUnit, port_unit
from ipgen.hw.memory.coalescer import gather_unit
from ipgen.hw.memory.credited_writer import CreditedWriteUnit
from ipgen.hw.memory.reader import ReadUnit
from ipgen.hw.memory.routes import BankedRoute, DirectRoute
from ipgen.hw.memory.writer import WriteUnit
from ipgen.interface.model import MemoryPort
from ipgen.ir.units import Cache, CachePort, Gatherer, Reader, Unit, Writer, cache_of

_BUILDERS: dict[type[Unit], Any] = {Reader: ReadUnit, Gatherer: gather_unit, CachePort: port_unit, Writer: WriteUnit}
_ABANDONED_BURST = 16  # words, on a tuned port: the longer a reader's bursts, the more an early exit must wait for


def _builder(unit: Unit) -> Any:
    if isinstance(unit, Writer) and unit.cache:
        return LoggedWriteUnit
    return CreditedWriteUnit if isinstance(unit, Writer) and unit.credits else _BUILDERS[type(unit)]


class MemorySystem(Elaboratable):
    """`units` maps each unit to its hardware, `buses` have the pins, and `error` pulses at a faulty response."""

    job = "One memory port: its load/store units, arbiters and bus adapter"

    def __init__(self, port: MemoryPort, units: Sequence[Unit], *, fast_clock: bool = False) -> None:
        caches = [unit for unit in units if isinstance(unit, Cache)]
        units = [unit for unit in units if not isinstance(unit, Cache)]
        writers = sum(isinstance(unit, Writer) for unit in units)
        route = BankedRoute if port.banks else DirectRoute
        self._route = route(port, reads=writers < len(units), writes=writers > 0, fast_clock=fast_clock)
        self.units: dict[Unit, Any] = {}
        shared = Geometry.of(port, fast_clock=fast_clock)
        for unit in units:
            sharers = writers if isinstance(unit, Writer) else len(units) - writers
            geometry = replace(shared, lone_unit=sharers == 1 and self._route.is_short)
            if port.tuning and isinstance(unit, Reader) and unit.abandoned:
                geometry = geometry.within(_ABANDONED_BURST)
            self.units[unit] = _builder(unit)(unit, geometry)
        self._readers = [built for unit, built in self.units.items() if not isinstance(unit, Writer)]
        self._writers = [built for unit, built in self.units.items() if isinstance(unit, Writer)]
        for cache in caches:
            self.units[cache] = CacheUnit(cache, {unit: self.units[unit] for unit in units if cache_of(unit) is cache})
        self.buses, self.error = self._route.buses, self._route.error

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._route.add_adapters(m)
        for number, (unit, built) in enumerate(self.units.items()):
            owner = f"{unit.array.name}_" if unit.array else ""
            kind = "cachewriter" if isinstance(built, LoggedWriteUnit) else type(unit).__name__.lower()
            m.submodules[f"{owner}{kind}{number}"] = built
        self._route.join(m, self._readers, self._writers)
        return m
