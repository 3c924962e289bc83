"""The options of `build`, and the checks on them and on a `Memory`."""

import numbers
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from ipgen.board.model import Board
from ipgen.errors import CompileError, Span
from ipgen.interface.model import Bus
from ipgen.interface.names import VERILOG_KEYWORDS, identifier
from ipgen.limits import MAX_BUFFER_LOCATION, MAX_LATENCY, MAX_NAME_LENGTH
from ipgen.targets import Goal, Part

BUSES = ("axi4", "avalon")
CONTROLS = ("registers", "wires")
GOALS = get_args(Goal)
DATA_WIDTHS = (32, 64, 128, 256, 512, 1024)
ADDRESS_WIDTHS = range(12, 65)  # from one 4 KiB page
LONGEST_BURST = {"axi4": 256, "avalon": 1024}  # beats, by each bus's specification
CLOCKS_MHZ = (1, 1000)

# What a Memory's fields may be, and what they are if neither it nor `build` says.
_ALLOWED: dict[str, Collection[Any]] = {
    "buffer_location": range(MAX_BUFFER_LOCATION + 1),
    "bank": range(MAX_BUFFER_LOCATION + 1),
    "kind": ("host", "device"),
    "bus": BUSES,
    "control": CONTROLS,
    "optimize": GOALS,
    "data_width": DATA_WIDTHS,
    "address_width": ADDRESS_WIDTHS,
    "max_burst": range(1, max(LONGEST_BURST.values()) + 1),
    "latency": range(MAX_LATENCY + 1),
}
_SWITCHES = ("write_ack", "coherent", "secure", "debug", "split_banks")
DEFAULTS = {"data_width": 64, "address_width": 64, "max_burst": 16, "latency": 64}


def checked(option: str, value: Any, span: Span | None = None) -> Any:
    """The value as a plain `bool`, `int` or `str`, if the option may have it."""
    if option in _SWITCHES:
        if not isinstance(value, bool | np.bool_):
            raise CompileError(f"{option} must be True or False, not {value!r}", span)
        return bool(value)
    allowed = _ALLOWED[option]
    plain = int(value) if isinstance(value, numbers.Integral) and not isinstance(value, bool) else value
    if isinstance(plain, int | str) and not isinstance(plain, bool) and plain in allowed:
        return plain
    if isinstance(allowed, range):
        expected = f"a whole number from {allowed[0]} to {allowed[-1]}"
    else:
        expected = f"one of {', '.join(map(repr, allowed))}"
    raise CompileError(f"{option} must be {expected}, not {value!r}", span)


@dataclass(frozen=True, kw_only=True)
class Options:
    name: str | None = None
    bus: Bus = "axi4"
    control: Literal["registers", "wires"] = "registers"
    board: Board | None = None
    part: Part | None = None
    clock_mhz: float = 100
    optimize: Goal = "balanced"
    data_width: int | None = None
    address_width: int | None = None
    max_burst: int | None = None
    latency: int | None = None
    debug: bool = False
    split_banks: bool = False

    def __post_init__(self) -> None:
        checked("bus", self.bus)
        checked("control", self.control)
        checked("optimize", self.optimize)
        checked("debug", self.debug)
        checked("split_banks", self.split_banks)
        self.memory_fields()
        lowest, highest = CLOCKS_MHZ
        clock: object = self.clock_mhz
        if not (isinstance(clock, numbers.Real) and not isinstance(clock, bool) and lowest <= float(clock) <= highest):
            raise CompileError(f"clock_mhz must be a number from {lowest} to {highest}, not {clock!r}")
        if self.name is not None and self.name != module_name(str(self.name)):
            raise CompileError(
                f"name={self.name!r} cannot name a Verilog module and its files",
                help=f"start with a letter, go on with up to {MAX_NAME_LENGTH} letters, digits and single underscores, "
                f"and avoid Verilog's keywords: {module_name(str(self.name))!r} would do",
            )

    @property
    def chosen_part(self) -> Part | None:
        return self.part or (self.board.part if self.board else None)

    def memory_fields(self) -> dict[str, int]:
        """The options that were given and that stand in for a Memory's fields."""
        return {name: checked(name, value) for name in DEFAULTS if (value := getattr(self, name)) is not None}


def module_name(text: str) -> str:
    name = identifier(text)
    return f"{name}_ip" if name in VERILOG_KEYWORDS else name
