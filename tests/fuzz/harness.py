"""Runs one kernel's file through the compiler, and finds the first stage that disagrees with CPython."""

import contextlib
import random
import signal
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path

import ipgen
from tests.fuzz import contractions
from tests.fuzz.timing import OutOfOrder
from tests.fuzz.trial import Disagreement, EndlessTrial, Trial

STAGES = ("frontend", "passes", "plan", "rtl")
CPU_SECONDS = 60  # for one kernel, after which the compiler or the interpreter counts as hung
BOARDS = ["cyclone5_soc", "pcie_card", "zynq7000", "zynq_ultrascale"]
FOUR_BANKS = str(Path(__file__).with_name("four_banks.xml"))
LITEX_BOARDS = ["litex_sdr32", "litex_ddr3", "ulx3s"]
# One part of each family, and a factor for the clock that takes it to where its hard blocks need their registers.
PARTS = {"lfe5u-85f": 1, "xc7z020": 1.6, "xczu7ev": 2.4, "5cseba6": 1.4, "agfb014": 2.4}


@dataclass(frozen=True)
class Outcome:
    verdict: str  # "agreed", "refused", "failed", or "invalid" if Python raises on every launch
    stage: str = ""
    cause: str = ""  # the same for outcomes that are probably one fault, or one rule of the language
    detail: str = ""


def random_options(seed):
    """Options for `build`, and for `Queue`."""
    rng = random.Random(f"options {seed}")  # not the generator's sequence, or a kernel's first choices would set these
    build = {
        "bus": rng.choice(["axi4", "avalon"]),
        "control": rng.choice(["registers"] * 5 + ["wires"]),
        "clock_mhz": rng.choice([25, 100, 100, 150, 250]),
    }
    if rng.random() < 0.2:
        build["board"] = rng.choice(BOARDS)
        if seed % 7 < len(LITEX_BOARDS):  # with no further draw, which would change the options of recorded seeds
            build["board"] = LITEX_BOARDS[seed % 7]
    else:
        build["data_width"] = rng.choice([32, 32, 64, 64, 128, 256, 512])
        build["address_width"] = rng.choice([64, 64, 40, 32, 24, 18])
        build["max_burst"] = rng.choice([1, 2, 4, 16, 16, 64])
        build["latency"] = rng.choice([1, 4, 16, 64])
    queue = {"stall": rng.choice([0, 0.1, 0.3, 0.6]), "latency": rng.choice([1, 3, 10, 40]), "seed": seed}
    if "board" in build:
        queue["memory_model"] = "board" if seed % 4 else "ideal"
    else:  # a board names its own
        build["part"] = rng.choice(list(PARTS))
        build["clock_mhz"] = round(build["clock_mhz"] * PARTS[build["part"]])
    build["optimize"] = rng.choice(["balanced", "balanced", "area", "speed"])
    if "board" in build and rng.random() < 0.3:
        build |= {"board": rng.choice([FOUR_BANKS, FOUR_BANKS, FOUR_BANKS, "pcie_card"]), "split_banks": True}
    if seed % contractions.EVERY == contractions.FIRST:  # a small part keeps the array of lanes quick to build
        build |= {"optimize": "speed", "part": "lfe5u-25f", "clock_mhz": rng.choice([25, 100, 100, 150])}
    return build, queue


def check(path, seed, last_stage="plan"):
    """`seed` picks the options. A stage includes those before it, so they run alone only to share out the blame."""
    outcome = _check(Path(path), seed, ["plan", "rtl"] if last_stage == "rtl" else [last_stage])
    if outcome.verdict == "failed" and outcome.stage in ("passes", "plan"):
        earlier = _check(Path(path), seed, STAGES[: STAGES.index(outcome.stage)])
        return earlier if earlier.verdict == "failed" else outcome
    return outcome


def _check(path, seed, stages):
    with warnings.catch_warnings(action="ignore"), _time_limit():
        stage = stages[0]
        try:
            trial = (EndlessTrial if "autorun=True" in path.read_text() else Trial)(path, *random_options(seed))
            for stage in stages:
                if trial.expected:
                    getattr(trial, stage)()
        except ipgen.CompileError as error:
            return Outcome("refused", stage, _gist(error), str(error))
        except (Disagreement, ipgen.Mismatch) as error:
            return Outcome("failed", stage, "a different result", str(error))
        except OutOfOrder as error:
            return Outcome("failed", stage, "out of program order", str(error))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1].name
            return Outcome("failed", stage, f"{type(error).__name__} in {place}", traceback.format_exc(-8))
    return Outcome("agreed" if trial.expected else "invalid")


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
