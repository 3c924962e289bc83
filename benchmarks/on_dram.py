"""A benchmark's cycles with all its arrays in one DRAM, on the model that `benchmarks.dram` calibrates."""

import inspect
from dataclasses import dataclass
from pathlib import Path

import ipgen
from benchmarks.measure import simulation_inputs
from benchmarks.records import kept
from benchmarks.suite import BENCHMARKS, Benchmark, N, noise
from ipgen import i32
from ipgen.board.catalog import builtin_boards


@dataclass(frozen=True)
class OnDram:
    cycles: int
    words: int  # read and written


def measure_on_dram(name: str, output: Path) -> OnDram:
    benchmark = BENCHMARKS[name]
    board = "litex_sdr32" if benchmark.options["data_width"] == 32 else "litex_ddr3"
    ip = ipgen.build(benchmark.kernel, name=name, board=board)

    def simulate() -> tuple[int, int]:
        run = ipgen.cosim(ip, *_arguments(benchmark), rtol=1e-4 if benchmark.kernel.reassociate else None)
        return run.cycles, sum(traffic.read_beats + traffic.write_beats for traffic in run.traffic.values())

    inputs = [ip._verilog.encode(), builtin_boards()[board].read_bytes(), *simulation_inputs()]
    return OnDram(*kept(output / f"{name}-dram.json", inputs, simulate))


def _arguments(benchmark: Benchmark) -> tuple:
    """A duel's kernel takes arrays of `i32` and then their length, with room for a filter to read on."""
    if benchmark.arguments is not None:
        return benchmark.arguments()
    arrays = len(inspect.signature(benchmark.kernel.__wrapped__).parameters) - 1
    return *(noise(i32, N + 16, high=2**10 + number) for number in range(arrays)), i32(N)
