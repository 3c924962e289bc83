"""High-level synthesis: a Python function on NumPy arrays becomes an FPGA IP that computes exactly the same."""

import importlib
from typing import TYPE_CHECKING, Any

from ipgen import math as math
from ipgen.errors import (
    BoardError,
    CompileError,
    CompileWarning,
    DeviceError,
    DeviceWarning,
    Error,
    LaunchError,
    Mismatch,
    SimulationError,
)
from ipgen.lang.adapt import kernel_from
from ipgen.lang.extern import extern
from ipgen.lang.hints import pipeline, unroll
from ipgen.lang.item import Item, address_of, local
from ipgen.lang.kernel import kernel
from ipgen.lang.memory import Cache, Local, Memory, Shape
from ipgen.lang.numbers.types import Fixed, Int, UInt
from ipgen.lang.pipe import Pipe
from ipgen.lang.stages import concurrently
from ipgen.lang.state import Register, State
from ipgen.lang.types import Array, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64

if TYPE_CHECKING:
    from ipgen.ip import IP, build
    from ipgen.runtime import Buffer, Hardware, LocalAccessor, Queue, cosim

__all__ = [
    "IP",
    "Array",
    "BoardError",
    "Buffer",
    "Cache",
    "CompileError",
    "CompileWarning",
    "DeviceError",
    "DeviceWarning",
    "Error",
    "Fixed",
    "Hardware",
    "Int",
    "Item",
    "LaunchError",
    "Local",
    "LocalAccessor",
    "Memory",
    "Mismatch",
    "Pipe",
    "Queue",
    "Register",
    "Shape",
    "SimulationError",
    "State",
    "UInt",
    "address_of",
    "build",
    "concurrently",
    "cosim",
    "extern",
    "f32",
    "f64",
    "i8",
    "i16",
    "i32",
    "i64",
    "kernel",
    "kernel_from",
    "local",
    "pipeline",
    "u8",
    "u16",
    "u32",
    "u64",
    "unroll",
]

# A file of kernels that is only run as Python should not wait for the compiler and the simulator to load.
_ON_FIRST_USE = {
    "IP": "ipgen.ip",
    "build": "ipgen.ip",
    "Buffer": "ipgen.runtime",
    "Hardware": "ipgen.runtime",
    "LocalAccessor": "ipgen.runtime",
    "Queue": "ipgen.runtime",
    "cosim": "ipgen.runtime",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'ipgen' has no attribute {name!r}")
    return getattr(importlib.import_module(_ON_FIRST_USE[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "math"]
