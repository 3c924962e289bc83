"""Finds, chooses and builds a simulator.

cocotb's runner would make every signal of the design public, which slows Verilator several times over, and it gives no
handle by which to stop a simulator. So the commands are put together here, from `cocotb_tools.config`.
"""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import filelock
import platformdirs
from cocotb_tools import config

from ipgen.interface.externs import ExternFile
from ipgen.runtime import scratch
from ipgen.runtime.commands import SimulatorFailure
from ipgen.runtime.rtl import costs
from ipgen.runtime.rtl.bench import TOP, hdl

OLDEST_VERILATOR = (5, 36)  # that cocotb works with
_KEPT_BUILDS = 200
# make and the shell split or expand many characters of a path. So the tools see only relative paths, and reach other
# folders through links with these names.
_COCOTB_LINK = "cocotb-libs"
_VERILATOR_LINK = "verilator-root"
_PREFIX_LINK = "verilator-prefix"

_HOW_TO_INSTALL = (
    "install Icarus Verilog (apt install iverilog, or brew install icarus-verilog) or Verilator 5.036 or later "
    "(conda install -c conda-forge verilator), and put it on PATH"
)


@dataclass(frozen=True)
class Design:
    """All that goes into a build."""

    bench: str
    verilog: str
    waves: str | None  # "vcd" or "fst"
    externs: tuple[ExternFile, ...] = ()

    def write(self, folder: Path) -> list[str]:
        sources = {"bench.sv": self.bench, "design.v": self.verilog}
        for name, text in sources.items():
            (folder / name).write_text(text, "utf-8")
        theirs = {f"extern/{file.name}": file.contents for file in self.externs}
        for name, contents in theirs.items():
            (folder / "extern").mkdir(exist_ok=True)
            (folder / name).write_bytes(contents)
        return [*sources, *theirs]


def choose(design: Design, cycles: float) -> str:
    """The simulator that should finish first. Icarus starts at once and shows unknown bits; Verilator runs faster."""
    if not shutil.which("iverilog"):
        if not shutil.which("verilator"):
            raise SimulatorFailure(f"there is no simulator: {_HOW_TO_INSTALL}")
        return "verilator"
    lines = costs.flat_lines(design.verilog)
    icarus = costs.icarus_seconds(lines, cycles)
    if icarus < 2 or _verilator_problem():
        return "icarus"
    built = os.path.exists(_executable(design))
    if icarus < costs.verilator_seconds(lines, cycles, built=built, library_built=os.path.exists(_library())):
        return "icarus"
    try:
        _built_with_verilator(design)
    except SimulatorFailure as error:
        print(f"ipgen: Icarus will run this, more slowly, because {error}", file=sys.stderr)
        return "icarus"
    return "verilator"


def command(simulator: str, design: Design, folder: Path, store: int) -> list[str]:
    """Build, and return the command that simulates in `folder`. Waves go to `waves.vcd` or `waves.fst` there."""
    waves = f"waves.{design.waves}"
    (folder / _COCOTB_LINK).symlink_to(config.libs_dir)
    if simulator == "verilator":
        return [str(_built_with_verilator(design)), *(["--trace", "--trace-file", waves] if design.waves else [])]
    if not shutil.which("iverilog"):
        raise SimulatorFailure(f"iverilog is not on PATH: {_HOW_TO_INSTALL}")
    _run(["iverilog", "-g2012", "-s", TOP, "-o", "bench.vvp", *design.write(folder)], folder)
    dump = [f"+waves={waves}", f"-{design.waves}"] if design.waves else []
    return ["vvp", "-m", str(config.lib_entry("vpi", "icarus")), "bench.vvp", f"+store=/dev/fd/{store}", *dump]


def kill(process: subprocess.Popen[bytes]) -> None:
    """End a process that was started in a session of its own, with its children."""
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _run(arguments: list[str], folder: Path) -> None:
    process = subprocess.Popen(
        arguments,
        cwd=folder,
        env=os.environ | {"TMPDIR": ".", "TMP": ".", "TEMP": ".", "MAKEFLAGS": ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        output, _ = process.communicate()
    finally:
        kill(process)
    if process.returncode:
        last_words = output.decode(errors="replace")[-3000:].rstrip()
        raise SimulatorFailure(f"{arguments[0]} failed to build the simulation:\n{last_words}{scratch.shortages()}")


@functools.cache
def _version_of(verilator: str) -> str:
    return subprocess.run([verilator, "--version"], capture_output=True, text=True).stdout.strip()


def _verilator_problem() -> str | None:
    for tool in ("verilator", "make"):
        if not shutil.which(tool):
            return f"{tool} is not on PATH"
    version = _version_of(shutil.which("verilator"))
    if not version:
        return "verilator does not run (it cannot from a folder whose path has a space)"
    number = re.match(r"Verilator (\d+)\.(\d+)", version)
    if number and (int(number[1]), int(number[2])) < OLDEST_VERILATOR:
        return f"{version} is too old for cocotb"
    return None


def _cache() -> Path:
    return platformdirs.user_cache_path("ipgen")


def _digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]


def _library() -> Path:
    """Where the objects of Verilator's own library are kept, which take longer to compile than most designs."""
    verilator = shutil.which("verilator")
    return _cache() / "library" / _digest([verilator, _version_of(verilator)])


def _executable(design: Design) -> Path:
    toolchain = [_library().name, metadata.version("cocotb"), _verilator_options(design), hdl("store.cpp")]
    sources = [design.bench, design.verilog, *(file.contents.hex() for file in design.externs)]
    return _cache() / "designs" / f"{_digest([*toolchain, *sources])}.bench"


def _verilator_options(design: Design) -> list[str]:
    options = ["--cc", "--exe", "--vpi", "--top-module", TOP, "--prefix", "Vtop", "-o", "bench", "-Mdir", "."]
    options += ["-O3", "--x-assign", "0", "--x-initial", "0", "-Wno-fatal", "-Wno-lint", "-Wno-style", "--no-MMD"]
    options += ["-LDFLAGS", f"-Wl,-rpath,{_COCOTB_LINK} -L{_COCOTB_LINK} -lcocotbvpi_verilator"]
    if design.waves == "vcd":
        options.append("--trace")
    if design.waves == "fst":
        # conda's compiler does not look for zlib and lz4 in its own environment.
        options += ["--trace-fst", "-CFLAGS", f"-I{_PREFIX_LINK}/include", "-LDFLAGS", f"-L{_PREFIX_LINK}/lib"]
    return options


def _built_with_verilator(design: Design) -> Path:
    """Entries enter the cache whole, by renaming. The lock only saves two processes from doing the same work."""
    if problem := _verilator_problem():
        raise SimulatorFailure(f"{problem}: {_HOW_TO_INSTALL}")
    executable = _executable(design)
    try:
        executable.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(executable.with_suffix(".lock")):
            if not executable.exists():
                print("ipgen: building the simulation with Verilator; the result is cached", file=sys.stderr)
                _build(design, executable)
                _evict(executable.parent)
            executable.touch()
    except OSError as error:
        raise SimulatorFailure(f"cannot keep Verilator's build in {_cache()}: {error}") from None
    return executable


def _build(design: Design, executable: Path) -> None:
    kept = list(_library().glob("*.o"))
    with contextlib.ExitStack() as cleanup:
        with scratch.failing_as(SimulatorFailure, "build the simulation"):
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ipgen-")))
            ready = [Path(shutil.copy(file, folder)).name for file in kept]
            _compile(design, folder, ready)
        for built in folder.glob("verilated*.o"):
            if built.name not in ready:
                _publish(built, _library() / built.name)
        _publish(folder / "bench", executable)


def _compile(design: Design, folder: Path, ready: list[str]) -> None:
    """`ready` names the objects that are in the folder already."""
    (folder / "store.cpp").write_text(hdl("store.cpp"), "utf-8")
    shutil.copy(config.share_dir / "lib" / "verilator" / "verilator.cpp", folder / "main.cpp")
    root = subprocess.run(["verilator", "--getenv", "VERILATOR_ROOT"], capture_output=True).stdout.rstrip(b"\n")
    (folder / _VERILATOR_LINK).symlink_to(os.fsdecode(root))
    (folder / _PREFIX_LINK).symlink_to(Path(shutil.which("verilator") or "").resolve().parent.parent)
    (folder / _COCOTB_LINK).symlink_to(config.libs_dir)
    _run(["verilator", *_verilator_options(design), "main.cpp", "store.cpp", *design.write(folder)], folder)
    make = ["make", "-f", "Vtop.mk", f"-j{os.cpu_count() or 1}", "OPT_FAST=-O1", "OPT_GLOBAL=-O1"]
    make += ["CURDIR=.", f"VERILATOR_ROOT={_VERILATOR_LINK}"]
    _run([*make, *(f"--old-file={name}" for name in ready)], folder)


def _publish(file: Path, entry: Path) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_cache()) as staging:
        os.replace(shutil.copy(file, staging), entry)


def _evict(designs: Path) -> None:
    with contextlib.suppress(FileNotFoundError):  # another process is doing the same
        for build in sorted(designs.glob("*.bench"), key=lambda entry: entry.stat().st_mtime)[:-_KEPT_BUILDS]:
            build.unlink()
            build.with_suffix(".lock").unlink()
