"""Runs one kernel's file through every stage of the compiler, and finds the first that disagrees with CPython."""

import contextlib
import random
import runpy
import signal
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import ipgen
from ipgen.frontend import compile_kernel
from ipgen.interface.describe import describe
from ipgen.interface.options import Options
from ipgen.ir.interpreter import interpret
from ipgen.ir.nodes import Global
from ipgen.ir.units import Link
from ipgen.ir.verifier import verify
from ipgen.passes import optimize
from ipgen.schedule import plan_kernel
from tests.fuzz.inputs import make_arguments, parameter_names
from tests.fuzz.monitor import Monitor, Unspecified, monitored

STAGES = ("frontend", "passes", "plan", "rtl")
CPU_SECONDS = 60  # for one kernel, after which the compiler or the interpreter counts as hung
PYTHON_ERRORS = (Unspecified, ArithmeticError, AttributeError, LookupError, NameError, TypeError, ValueError)


@dataclass(frozen=True)
class Outcome:
    verdict: str  # "agreed", "refused", "failed", or "invalid" if Python raises on every launch
    stage: str = ""
    cause: str = ""  # the same for outcomes that are probably one fault, or one rule of the language
    detail: str = ""


class Disagreement(Exception):
    pass


def random_options(seed):
    """Options for `build`, and for `cosim`."""
    rng = random.Random(seed)
    build = {
        "bus": rng.choice(["axi4", "avalon"]),
        "data_width": rng.choice([32, 32, 64, 64, 128, 256, 512]),
        "max_burst": rng.choice([1, 2, 4, 16, 16, 64]),
        "latency": rng.choice([1, 4, 16, 64]),
        "clock_mhz": rng.choice([25, 100, 100, 150, 250]),
    }
    return build, {"stall": rng.choice([0, 0.1, 0.3, 0.6]), "latency": rng.choice([1, 3, 10, 40]), "seed": seed}


def check(path, seed, last_stage="plan"):
    """`seed` picks the options."""
    with warnings.catch_warnings(action="ignore"), _time_limit():
        stage = STAGES[0]
        try:
            trial = _Trial(Path(path), seed)
            if not trial.expected:
                return Outcome("invalid")
            for stage in STAGES[: STAGES.index(last_stage) + 1]:
                getattr(trial, stage)()
        except ipgen.CompileError as error:
            return Outcome("refused", stage, _gist(error), str(error))
        except (Disagreement, ipgen.Mismatch) as error:
            return Outcome("failed", stage, "a different result", str(error))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1].name
            return Outcome("failed", stage, f"{type(error).__name__} in {place}", traceback.format_exc(-8))
    return Outcome("agreed")


def _gist(error):
    """The words of a message, without the names, types and numbers that vary."""
    words = str(error).splitlines()[0].partition("error: ")[2].split()
    return " ".join(word if word.strip(",:;").replace("-", "").isalpha() else "_" for word in words)


@contextlib.contextmanager
def _time_limit():
    def expire(*_):
        raise TimeoutError(f"no result after {CPU_SECONDS} seconds")

    previous = signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


class _Trial:
    """One method for each stage."""

    def __init__(self, path, seed):
        self.build_options, self.cosim_options = random_options(seed)
        self.kernel = runpy.run_path(str(path))["fuzzed"]
        self.names = parameter_names(self.kernel)
        self.expected = []  # (launch, the arguments afterwards, the result)
        checked = monitored(path.read_text(), str(path))
        reference = _reference(self.kernel, checked["fuzzed"], checked["LAUNCHES"])
        for launch in checked["LAUNCHES"]:
            checked["monitor"], arguments = Monitor(), make_arguments(launch, self.names)
            with contextlib.suppress(*PYTHON_ERRORS, ipgen.SimulationError):
                self.expected.append((launch, arguments, reference(arguments, _sizes(launch))))

    def frontend(self):
        self.function = compile_kernel(self.kernel)
        verify(self.function)
        if self.function.grid is None:  # work-items have no meaning in the IR until the passes make loops of them
            self._interpret(self.function)

    def passes(self):
        self._interpret(optimize(self.function))

    def plan(self):
        link = Link(self.build_options["data_width"] // 8, self.build_options["latency"])
        links = {array: link for array in self.function.parameters if isinstance(array, Global)}
        self._interpret(plan_kernel(self.function, clock_mhz=self.build_options["clock_mhz"], links=links).function)

    def rtl(self):
        ip = ipgen.build(self.kernel, **self.build_options)
        self._compare(lambda arguments, sizes: ipgen.cosim(ip, *arguments, **sizes, **self.cosim_options).value)

    def _interpret(self, function):
        self._compare(lambda arguments, sizes: interpret(function, arguments, _grid_inputs(function.grid, **sizes)))

    def _compare(self, run):
        for launch, wanted, result in self.expected:
            arguments = make_arguments(launch, self.names)
            got = run(arguments, _sizes(launch))
            for name, ours, theirs in [*zip(self.names, arguments, wanted, strict=True), ("result", got, result)]:
                if isinstance(theirs, np.ndarray | np.generic | bool) and not _same(
                    np.asarray(ours), np.asarray(theirs)
                ):
                    raise Disagreement(f"{name} is\n{ours!r}\nbut Python gives\n{theirs!r}")


def _reference(kernel, checked, launches):
    """Runs `checked`, which is `kernel` under the monitor. Work-items need the "cpu" device, but no hardware."""
    if not any(map(_sizes, launches)):
        return lambda arguments, sizes: checked(*arguments)
    ip = ipgen.IP([checked], describe([compile_kernel(kernel)], Options()), plans=[])
    return lambda arguments, sizes: ipgen.cosim(ip, *arguments, **sizes, device="cpu", check=False).value


def _sizes(launch):
    return {name: launch[name] for name in ("global_size", "local_size") if name in launch}


def _grid_inputs(grid, global_size=(), local_size=None):
    if grid is None:
        return {}
    local_size = local_size or (1,) * len(global_size)
    groups = [total // size for total, size in zip(global_size, local_size, strict=True)]
    pairs = [(grid.global_size, global_size), (grid.local_size, local_size), (grid.num_groups, groups)]
    return {op: value for ops, values in pairs for op, value in zip(ops, values, strict=False)}


def _same(a, b):
    """Equal bit for bit, but for the padding of records, and with all NaNs alike."""
    if a.dtype != b.dtype:
        return False
    if a.dtype.names:
        return all(_same(a[name], b[name]) for name in a.dtype.names)
    if a.dtype.kind == "f":
        a, b = (np.where(np.isnan(x), np.nan, x) for x in (a, b))
    return a.tobytes() == b.tobytes()
