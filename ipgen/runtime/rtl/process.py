"""A running simulator, as variables of the bench that can be set and read."""

import contextlib
import functools
import multiprocessing.connection
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

import find_libpython
from cocotb_tools import config

from ipgen.limits import MAX_SILENT_SECONDS
from ipgen.runtime import scratch
from ipgen.runtime.commands import SimulatorFailure
from ipgen.runtime.rtl import simulators
from ipgen.runtime.rtl.bench import TOP
from ipgen.runtime.rtl.options import Options


class Simulator:
    """The process ends when this object does, and by itself if the host is killed."""

    def __init__(self, name: str, design: simulators.Design, store: int, clock_mhz: float, options: Options) -> None:
        self.name = name
        self._patience: float = MAX_SILENT_SECONDS
        self._settings: dict[str, int] = {}
        cleanup = contextlib.ExitStack()
        self.kill = weakref.finalize(self, cleanup.close)
        try:
            with scratch.failing_as(SimulatorFailure, "start the simulation"):
                self._start(cleanup, design, store, clock_mhz, options)
        except BaseException:
            self.kill()
            raise

    def _start(
        self, cleanup: contextlib.ExitStack, design: simulators.Design, store: int, clock_mhz: float, options: Options
    ) -> None:
        folder = Path(tempfile.mkdtemp(prefix="ipgen-"))
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        if options.waves is not None:
            cleanup.callback(_deliver, folder / f"waves.{design.waves}", _created(Path(options.waves)))
        command = simulators.command(self.name, design, folder, store)
        self._log = cleanup.enter_context(tempfile.TemporaryFile("a+", errors="replace"))  # noqa: SIM115
        self._heard = 0  # bytes of the log
        self._link, theirs = multiprocessing.connection.Pipe()
        cleanup.callback(self._link.close)
        with theirs:
            own = {"LINK": theirs.fileno(), "STORE": store, "PERIOD_PS": 2 * round(5e5 / clock_mhz)}
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=_environment() | {f"IPGEN_{key}": str(value) for key, value in own.items()},
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                pass_fds=(theirs.fileno(), store),
                start_new_session=True,  # Ctrl-C is for the host to handle
            )
        cleanup.callback(simulators.kill, self._process)
        self.read([])
        if options.waves is None:
            shutil.rmtree(folder)  # now nothing stays behind even if the host is killed

    def set(self, instance: str, **values: int) -> None:
        self.set_all({f"{instance}.{name}".lstrip("."): value for name, value in values.items()})

    def set_all(self, values: Mapping[str, int]) -> None:
        """They take effect with the next run."""
        self._settings |= {path: int(value) for path, value in values.items()}

    def read(self, paths: Sequence[str]) -> list[int]:
        return self._ask(({}, False, paths))

    def run(self, paths: Sequence[str]) -> list[int]:
        """Run until the bench pauses, and then read."""
        settings, self._settings = self._settings, {}
        return self._ask((settings, True, paths))

    def log(self) -> list[str]:
        self._log.seek(0)
        return self._log.read().splitlines()

    def news(self) -> list[str]:
        """The whole lines that have been logged since the last call."""
        log = self._log.fileno()
        text = os.pread(log, os.fstat(log).st_size - self._heard, self._heard).rpartition(b"\n")[0]
        self._heard += len(text)
        return text.decode(errors="replace").splitlines()

    def finish(self) -> None:
        """Let the simulator end by itself, so that its waves are whole. If it is not listening, it is killed."""
        if self.kill.alive:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                self._link.send(None)
                self._process.wait(min(self._patience, 20))
        self.kill()

    def _ask(self, request: object) -> list[int]:
        try:
            self._link.send(request)
            if self._link.poll(self._patience):
                return self._link.recv()
        except (EOFError, ConnectionError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            status = self._process.returncode or 0
            problem = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
        except KeyboardInterrupt:
            self.kill()  # its answer would be taken for that of the next request
            raise
        else:
            problem = f"hung: it gave no answer in {self._patience:g} seconds"
        last_words = "".join(f"\n    {line}" for line in self.log()[-25:])
        self.kill()
        raise SimulatorFailure(f"the simulator ({self.name}) {problem}{last_words}{scratch.shortages()}")


def _created(waves: Path) -> Path:
    try:
        waves.parent.mkdir(parents=True, exist_ok=True)
        waves.touch()
    except OSError as error:
        raise SimulatorFailure(f"cannot write the waves to {waves}: {error.strerror}") from None
    return waves.resolve()


def _deliver(written: Path, waves: Path) -> None:
    """Simulators are fussy about file names, so they write under a plain one."""
    try:
        if written.exists():
            shutil.move(written, waves)
    except OSError as error:
        raise SimulatorFailure(f"cannot write the waves to {waves}: {error.strerror}") from None


@functools.cache
def _libpython() -> str:
    library = find_libpython.find_libpython()
    if library is None:
        raise SimulatorFailure("cocotb needs Python's shared library, and this Python has none; install libpython")
    return library


def _environment() -> dict[str, str]:
    """A user's settings for their own cocotb tests must not reach this one."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("COCOTB_", "GPI_", "PYGPI_"))}
    return inherited | {
        "GPI_USERS": f"{os.environ.get('LIBPYTHON_LOC') or _libpython()};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).with_name("server")), str(config.base_tools_dir.parent)]),
        "COCOTB_TOPLEVEL": TOP,
        "COCOTB_TEST_MODULES": "ipgen_server",
        "COCOTB_LOG_LEVEL": "WARNING",
        "GPI_LOG_LEVEL": "ERROR",
        "COCOTB_RESULTS_FILE": os.devnull,
        "COCOTB_REWRITE_ASSERTION_FILES": "",
        "COCOTB_TRUST_INERTIAL_WRITES": "1",
    }
