"""Takes one algorithm through compilation and simulation, and compares its cycles with its limit."""

import copy
import dataclasses
import pickle
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ipgen
from benchmarks import measure
from benchmarks.records import kept
from benchmarks.suite import LATENCY
from benchmarks.suites import limit
from benchmarks.suites.algorithm import Algorithm
from ipgen.area import Area
from ipgen.frontend import compile_kernel
from ipgen.ir.printer import format_function
from ipgen.runtime.rtl.options import Hardships
from ipgen.runtime.rtl.watchdog import OutOfTime
from ipgen.synth import Synthesis


@dataclass(frozen=True)
class Settings:
    """A run is stopped at `cap` times its limit. `area` is "estimate", "synth" or None."""

    bus: str = "axi4"
    cap: float | None = None
    area: str | None = "estimate"
    output: Path = measure.OUTPUT
    tiny: bool = False


@dataclass(frozen=True)
class Score:
    """If the run was `stopped`, it takes more than `cycles`, and its result is unchecked."""

    name: str
    limit: int
    cycles: int
    stopped: bool = False
    area: Area | Synthesis | None = None

    @property
    def ratio(self) -> float:
        return self.cycles / self.limit


def mean_ratio(scores: Iterable[Score]) -> float:
    """Geometric. A kernel that beats its limit, by overlapping loops, does not make up for a slow one."""
    return statistics.geometric_mean(max(score.ratio, 1) for score in scores)


def build(algorithm: Algorithm, bus: str) -> ipgen.IP:
    return ipgen.build(algorithm.kernel, bus=bus, latency=LATENCY, data_width=8 * limit.WORD_BYTES)


def score(algorithm: Algorithm, settings: Settings) -> Score:
    name, arguments = algorithm.name, algorithm.arguments(tiny=settings.tiny)
    folder = measure.folder_of("suites", name, settings.bus, settings.output)
    folder.mkdir(parents=True, exist_ok=True)
    ip, data = build(algorithm, settings.bus), pickle.dumps(arguments)
    function = compile_kernel(algorithm.loop_form or algorithm.kernel)
    (folder / f"{name}.v").write_text(ip._verilog)

    sources = [format_function(function, brief=True).encode(), data, Path(limit.__file__).read_bytes()]
    least = kept(folder / "limit.json", sources, lambda: limit.limit_of(function, arguments).cycles)
    deadline = None if settings.cap is None else round(settings.cap * least)
    sources = [ip._verilog.encode(), data, *(path.read_bytes() for path in measure.runtime_files())]
    simulate = partial(_simulate, algorithm, ip, arguments, deadline, "icarus" if settings.tiny else "verilator")
    try:
        result = Score(name, least, kept(folder / "cycles.json", sources, simulate))
    except OutOfTime as stop:
        result = Score(name, least, stop.deadline, stopped=True)

    if settings.area == "synth":
        return dataclasses.replace(result, area=measure.synthesize(folder, name, "ecp5", route=False))
    return dataclasses.replace(result, area=ip.estimate if settings.area else None)


def _simulate(algorithm: Algorithm, ip: ipgen.IP, before: tuple, deadline: int | None, simulator: str) -> int:
    """`cosim` compares every bit with the kernel's Python, and the algorithm's own check follows."""
    after = copy.deepcopy(before)
    run = ipgen.cosim(ip, *after, latency=LATENCY, simulator=simulator, _hardships=Hardships(deadline=deadline))
    algorithm.verify(before, after, run.value)
    return run.cycles
