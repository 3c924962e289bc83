"""Samples the bench's counters into an `Activity`."""

import dataclasses
import itertools
from collections.abc import Sequence
from functools import partial

from ipgen.activity import Activity, CacheUse, Call, Cost, PipeFill, PortActivity, Traffic, Wait
from ipgen.interface.model import MemoryPort
from ipgen.ir.attributes import Channel
from ipgen.runtime.rtl.bench import Bench
from ipgen.runtime.rtl.options import Options
from ipgen.runtime.rtl.process import Simulator
from ipgen.runtime.rtl.timing import costs

_MOST_BUCKETS = 128
_REFILL = 4  # cycles for room in a pipe to reach its writer, and for that to send again
_SLIGHT = 20  # a wait of less than one cycle in this many is not worth a word
_SAMPLED = ("read_beats", "write_beats", "stall_cycles")


class Recorder:
    """Buckets double in length as the run grows, so a long run costs little more than a short one."""

    def __init__(self, bench: Bench, simulator: Simulator, options: Options) -> None:
        self.calls: list[Call] = []
        self._bench = bench
        self._simulator = simulator
        self._options = options
        self._bucket = 64
        self._samples = [[0] * len(_SAMPLED) * len(bench.interface.memories)]  # at each edge of a bucket

    @property
    def next_edge(self) -> int:
        return len(self._samples) * self._bucket

    def sample(self, now: int) -> None:
        """Call it at `next_edge`, or later if the ports have been idle since."""
        counts = self._sampled() if now >= self.next_edge else []
        while now >= self.next_edge:
            self._samples.append(counts)
            if len(self._samples) > _MOST_BUCKETS:
                self._samples, self._bucket = self._samples[::2], 2 * self._bucket

    def traffic(self) -> dict[int, Traffic]:
        names = [field.name for field in dataclasses.fields(Traffic)]
        return {port.buffer_location: Traffic(*self._totals(port, names)) for port in self._bench.interface.memories}

    def _totals(self, port: MemoryPort, counters: Sequence[str]) -> list[int]:
        """Over its banks."""
        instances = map(self._bench.instance_of, port.buses)
        counts = self._simulator.read([f"{instance}.{name}" for instance in instances for name in counters])
        return [sum(counts[at :: len(counters)]) for at in range(len(counters))]

    def _sampled(self) -> list[int]:
        return [count for port in self._bench.interface.memories for count in self._totals(port, _SAMPLED)]

    def activity(self, now: int) -> Activity:
        read, probes, interface = self._simulator.read, self._bench.probes, self._bench.interface
        samples = self._samples + [self._sampled()] * (now % self._bucket != 0)
        series = (
            tuple(end - start for start, end in itertools.pairwise(column)) for column in zip(*samples, strict=True)
        )
        ports = {
            location: PortActivity(traffic, next(series), next(series), next(series), *self._model(port))
            for port, (location, traffic) in zip(interface.memories, self.traffic().items(), strict=True)
        }
        waited = read([f"wait{n}.cycles" for n in range(len(probes.waits))])
        waits = tuple(
            Wait(
                interface.label(interface.kernels[probe.kernel]),
                probe.channel.name,
                probe.direction,
                probe.span,
                cycles,
            )
            for probe, cycles in zip(probes.waits, waited, strict=True)
        )
        pipes = tuple(self._fill(n, probe.channel, waited, now) for n, probe in enumerate(probes.pipes))
        caches = tuple(
            CacheUse(
                interface.label(interface.kernels[probe.kernel]),
                probe.array,
                *read([f"cache{n}.reads", f"cache{n}.misses"]),
            )
            for n, probe in enumerate(probes.caches)
        )
        return Activity(self._simulator.name, now, self._bucket, ports, waits, pipes, tuple(self.calls), caches)

    def _model(self, port: MemoryPort) -> tuple[str, tuple[Cost, ...]]:
        if (timing := self._options.timing_of(port.timing)) is None:
            return "ideal", ()
        return timing.model, costs(timing, partial(self._totals, port))

    def _fill(self, number: int, channel: Channel, waited: list[int], now: int) -> PipeFill:
        peak, shortfall = self._simulator.read([f"pipe{number}.peak", f"pipe{number}.shortfall"])
        waits = zip(self._bench.probes.waits, waited, strict=True)
        lost = sum(cycles for probe, cycles in waits if (probe.channel, probe.direction) == (channel, "write"))
        if channel.block_words:
            wanted = channel.depth - (-shortfall // channel.block_words)
        else:
            wanted = 1 << (channel.depth + shortfall + _REFILL - 1).bit_length()
        return PipeFill(channel.name, channel.depth, peak, wanted if shortfall and lost * _SLIGHT > now else None)
