"""The way from a port's units to its pins: through arbiters and relays, to one adapter or to one for each bank."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module

from ipgen.hw.bus import ADAPTERS
from ipgen.hw.bus.protocol import Adapter, Geometry, Relay
from ipgen.hw.memory.arbiter import ReadArbiter, WriteArbiter
from ipgen.hw.memory.banks import ReadSpreader, WriteSpreader
from ipgen.hw.memory.splitter import BurstSplitter
from ipgen.hw.memory.turns import DirectionTurns
from ipgen.interface.model import MemoryPort


def relays_for(port: MemoryPort, adapter: Adapter, *, reads: bool, writes: bool) -> dict[str, Relay]:
    """What a tuned port needs, from the adapter inwards."""
    geometry, relays = Geometry.of(port), {}
    bus = geometry.within(port.max_burst)
    if port.tuning and port.tuning.one_way and reads and writes:
        relays["turns"] = DirectionTurns(bus, one_channel=adapter.takes_turns)
    if bus != geometry and (reads or writes):
        relays["splitter"] = BurstSplitter(geometry, bus, reads=reads, writes=writes, posted=port.bus == "avalon")
    return relays


def add_relays(m: Module, relays: dict[str, Relay], adapter: Adapter, suffix: str = "") -> Adapter | Relay:
    """Returns what the arbiters are to feed."""
    sink = adapter
    for name, relay in relays.items():
        m.submodules[name + suffix] = relay
        relay.lead_to(m, sink)
        sink = relay
    return sink


class DirectRoute:
    def __init__(self, port: MemoryPort, *, reads: bool, writes: bool, fast_clock: bool) -> None:
        self.geometry = Geometry.of(port, fast_clock=fast_clock)
        self.adapter = ADAPTERS[port.bus](port, reads=reads, writes=writes)
        self.relays = relays_for(port, self.adapter, reads=reads, writes=writes)
        self.is_short = not (self.adapter.takes_turns or self.relays)  # a lone unit feeds the adapter's registers
        self.buses, self.error = [self.adapter.bus], self.adapter.error

    def add_adapters(self, m: Module) -> None:
        m.submodules.adapter = self.adapter

    def join(self, m: Module, readers: Sequence[Any], writers: Sequence[Any]) -> None:
        # A lone unit's `ready` is short enough as it is, unless it moves a pipeline of commands.
        fast, sink = self.geometry.fast_clock, add_relays(m, self.relays, self.adapter)
        if readers:
            skid = fast and (not self.is_short or len(readers) > 1 or readers[0].overlapped)
            m.submodules.reads = ReadArbiter(self.geometry, readers, sink, self.adapter.read_words, skid=skid)
        if writers:
            skid = fast and (not self.is_short or len(writers) > 1)
            m.submodules.writes = WriteArbiter(self.geometry, writers, sink, skid=skid)


class BankedRoute:
    """A spreader passes a word a cycle. The readers have as many as there are banks, and the writers share one."""

    is_short = False

    def __init__(self, port: MemoryPort, *, reads: bool, writes: bool, fast_clock: bool) -> None:
        self._port, self._geometry = port, Geometry.of(port, fast_clock=fast_clock)
        self._banks = [DirectRoute(bank, reads=reads, writes=writes, fast_clock=fast_clock) for bank in port.banks]
        self.buses = [bank.adapter.bus for bank in self._banks]
        self.error = Cat(bank.error for bank in self._banks).any()

    def add_adapters(self, m: Module) -> None:
        for number, bank in enumerate(self._banks):
            m.submodules[f"adapter{number}"] = bank.adapter

    def join(self, m: Module, readers: Sequence[Any], writers: Sequence[Any]) -> None:
        sinks = [add_relays(m, bank.relays, bank.adapter, str(number)) for number, bank in enumerate(self._banks)]
        spreaders = []
        for number in range(min(len(readers), len(sinks))):
            group = readers[number :: len(sinks)]
            spreader = ReadSpreader(self._port, sum(unit.bursts_in_flight for unit in group))
            m.submodules[f"read_spreader{number}"] = spreader
            m.submodules[f"reads{number}"] = ReadArbiter(self._geometry, group, spreader, spreader.read_words)
            spreaders.append(spreader)
        for number, (bank, sink) in enumerate(zip(self._banks, sinks, strict=True) if readers else ()):
            taps, words = [spreader.taps[number] for spreader in spreaders], bank.adapter.read_words
            skid = bank.geometry.fast_clock and len(taps) > 1
            m.submodules[f"bank_reads{number}"] = ReadArbiter(bank.geometry, taps, sink, words, skid=skid)
        if writers:
            m.submodules.write_spreader = spreader = WriteSpreader(self._port, sinks)
            m.submodules.writes = WriteArbiter(self._geometry, writers, spreader)
