"""Takes one design through compilation, simulation and synthesis."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import ipgen
from benchmarks import duel, stream_duel, with_ipgen
from benchmarks.datapaths import DATAPATHS, ITEMS
from benchmarks.records import kept
from benchmarks.suite import BENCHMARKS, LATENCY
from ipgen import synth

ROOT = Path(__file__).parents[1]
OUTPUT = ROOT / "build" / "benchmarks"
RIVALS_PYTHON = Path(os.environ.get("RIVALS_PYTHON") or ROOT / ".venv" / "newest" / "bin" / "python").absolute()
TOOLS = {"holoso": "holoso", "zkf": "ZKF", "da4ml": "da4ml"}  # which run on that Python
MAKERS = TOOLS | {"with_ipgen": "ipgen", "in_veriloggen": "Veriloggen", "by_hand": "RTL by hand"}
_SIMULATED_WITH = ("suite.py", "kernels.py", "datapaths.py", "rivals/constants.py", "*duel.*", "on_dram.py")

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


@dataclass(frozen=True)
class Compilation:
    """Of a whole Python process, from its start and imports to the written files."""

    folder: Path
    cpu_seconds: float
    peak_megabytes: float


@dataclass(frozen=True)
class Result:
    name: str
    maker: str
    bus: str
    limit: int
    cycles: int | None
    compilation: Compilation
    synthesis: synth.Synthesis | None

    @property
    def microseconds(self) -> float | None:
        return self.cycles / self.synthesis.mhz if self.cycles and self.synthesis and self.synthesis.mhz else None

    @property
    def lut_milliseconds(self) -> float | None:
        return self.synthesis.luts * self.microseconds / 1000 if self.synthesis and self.microseconds else None


def folder_of(module: str, name: str, bus: str, output: Path) -> Path:
    return output.resolve() / f"{name}-{module}-{bus}"


def compile_design(module: str, name: str, bus: str, output: Path) -> Compilation:
    folder = folder_of(module, name, bus, output)
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", f"benchmarks.{module}", name, str(folder), bus]
    if module in TOOLS:
        command = [str(RIVALS_PYTHON), "benchmarks/rivals/generate.py", module, name, str(folder)]
    same_everywhere = os.environ | {
        "AMARANTH_USE_YOSYS": "builtin",  # and not whichever Yosys is on the PATH
        "PYTHONDONTWRITEBYTECODE": "",  # an installed package has its bytecode
    }
    printed = subprocess.check_output([sys.executable, "-c", _METER, *command], cwd=ROOT, env=same_everywhere)
    seconds, kibibytes = map(float, printed.split()[-2:])
    return Compilation(folder, seconds, kibibytes / 1024)


def has_rivals() -> bool:
    program = f"import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, {list(TOOLS)})))"
    return RIVALS_PYTHON.exists() and subprocess.run([RIVALS_PYTHON, "-c", program]).returncode == 0


def measure(name: str, module: str, bus: str, compilation: Compilation, *, area: bool, route: bool) -> Result:
    limit = ITEMS if name in DATAPATHS else BENCHMARKS[name].limit
    cycles = _kept_cycles(name, bus, compilation.folder)
    synthesis = synthesize(compilation.folder, name, "ecp5", route=route) if area else None
    return Result(name, MAKERS[module], bus, limit, cycles, compilation, synthesis)


def runtime_files() -> list[Path]:
    """The sources of ipgen's testbench."""
    return sorted(path for path in Path(ipgen.__file__).with_name("runtime").rglob("*.*") if path.suffix != ".pyc")


def simulation_inputs() -> list[bytes]:
    """The benchmarks' arguments and the testbenches."""
    benches = (path for pattern in _SIMULATED_WITH for path in Path(__file__).parent.glob(pattern))
    return [path.read_bytes() for path in (*sorted(benches), *runtime_files())]


def _kept_cycles(name: str, bus: str, folder: Path) -> int | None:
    """They are kept for as long as the design, its input and the testbenches stay the same."""
    design = [path.read_bytes() for path in (folder / f"{name}.v", *folder.glob(f"{name}.json"))]
    return kept(folder / "cycles.json", [*design, *simulation_inputs()], lambda: _cycles(name, bus, folder))


def _cycles(name: str, bus: str, folder: Path) -> int | None:
    if name in DATAPATHS:
        return stream_duel.cycles(DATAPATHS[name], folder)
    benchmark = BENCHMARKS[name]
    if benchmark.arguments is not None:
        ip, rtol = with_ipgen.build(name, bus), 1e-4 if benchmark.kernel.reassociate else None
        return ipgen.cosim(ip, *benchmark.arguments(), latency=LATENCY, rtol=rtol).cycles
    return duel.cycles(benchmark, folder) if bus == "axi4" else None  # the duels' testbench speaks only AXI


def synthesize(folder: Path, name: str, family: str, *, route: bool) -> synth.Synthesis:
    """Routing takes minutes, so a result is kept for as long as the Verilog stays the same."""
    verilog = (folder / f"{name}.v").read_text()
    for result in synth.load(folder, name, verilog):
        if result.family == family and (result.mhz or not route or family != "ecp5"):
            return result
    result = synth.synthesize(verilog, name, family, route=route)
    synth.save(folder, name, result)
    return result
