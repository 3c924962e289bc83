"""How the system round the IP behaves in one simulation."""

import numbers
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ipgen.board.timing import Timing
from ipgen.errors import LaunchError
from ipgen.limits import MAX_LATENCY

SIMULATORS = ("icarus", "verilator")
MEMORY_MODELS = ("board", "ideal")


@dataclass(frozen=True, kw_only=True)
class Hardships:
    """Hard but legal systems, and faults, for ipgen's own tests."""

    one_burst: bool = False  # a memory serves one burst at a time
    write_order: Literal["any", "address_first", "data_first"] = "any"  # on AXI
    write_latency: int | None = None  # on AXI, or with `write_ack`: the cycles until a write lands and is answered
    failing_read: int = 0  # on AXI, which burst of each port, from 1, is answered with an error
    failing_write: int = 0
    start_twice: bool = False  # write a second start while the kernel runs
    reset_after: int | None = None  # reset the IP this many cycles into the first launch, then launch again
    deadline: int | None = None  # give up on a launch that has run for this many cycles


@dataclass(frozen=True)
class Options:
    latency: int | None
    stall: float
    seed: int
    simulator: str | None
    waves: str | os.PathLike[str] | None
    hardships: Hardships
    memory_model: str | None = None

    def __post_init__(self) -> None:
        latency, stall = self.latency, self.stall
        if latency is not None and not (isinstance(latency, numbers.Integral) and 0 <= latency <= MAX_LATENCY):
            raise LaunchError(f"latency is a whole number of cycles from 0 to {MAX_LATENCY}, not {latency!r}")
        if not (isinstance(stall, numbers.Real) and 0 <= stall < 1):
            raise LaunchError(f"stall is a probability from 0 up to, but not including, 1; not {stall!r}")
        if not isinstance(self.seed, numbers.Integral):
            raise LaunchError(f"seed is a whole number, not {self.seed!r}")
        if self.simulator not in (None, *SIMULATORS):
            raise LaunchError(f"simulator must be 'icarus' or 'verilator', not {self.simulator!r}")
        if self.memory_model not in (None, *MEMORY_MODELS):
            raise LaunchError(f"memory_model must be 'board' or 'ideal', not {self.memory_model!r}")
        if self.waves is not None and not (
            isinstance(self.waves, str | os.PathLike) and Path(self.waves).suffix.lower() in (".vcd", ".fst")
        ):
            raise LaunchError(f"waves is the path of a .vcd or .fst file, not {self.waves!r}")

    def latency_of(self, built_for: int) -> int:
        return built_for if self.latency is None else max(int(self.latency), 1)

    def timing_of(self, described: Timing | None) -> Timing | None:
        """None is the ideal model. A `latency` says when every memory answers, so by itself it asks for that one."""
        model = self.memory_model or ("board" if self.latency is None else "ideal")
        return described if model == "board" else None

    @property
    def slowdown(self) -> float:
        """How many times longer stalls make a transfer, on average."""
        return 1 / (1 - float(self.stall))
