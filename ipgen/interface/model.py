"""An IP's memories, streams and registers, as data."""

from dataclasses import dataclass
from typing import Literal

from ipgen.ir.nodes import Channel, Function, Global, Op

Bus = Literal["axi4", "avalon"]
Role = Literal["pointer", "scalar", "shape", "return", "global_size", "local_size", "num_groups"]

KERNEL_SPAN = 0x1000  # bytes of control address space that each kernel has


@dataclass(frozen=True)
class MemoryPort:
    """One bus interface. Its signals are named `<prefix>_<name>`."""

    buffer_location: int
    kind: Literal["host", "device"]
    bus: Bus
    prefix: str
    data_width: int
    address_width: int
    max_burst: int  # beats
    latency: int  # cycles
    reads: bool
    writes: bool
    base: int  # the first address of the memory behind the port
    size: int  # bytes
    waitrequest_allowance: int = 0


@dataclass(frozen=True)
class StreamPort:
    """A pipe with one end in the IP."""

    channel: Channel
    direction: Literal["in", "out"]
    prefix: str


@dataclass(frozen=True)
class Register:
    """A value that the host writes, or the result that it reads."""

    role: Role
    name: str  # an identifier that is safe in Verilog, C and Python, and unique in its kernel
    offset: int  # bytes from the kernel's base
    bits: int
    arg: str | None = None  # the parameter's own name
    axis: int | None = None  # of a shape or an ND-range size
    drives: Op | Global | None = None  # the INPUT that it feeds, or the array that it points at


@dataclass(frozen=True)
class KernelInterface:
    name: str  # safe and unique, like a register's; `function.name` is the user's own
    function: Function  # as the frontend made it. Passes keep its parameters and INPUTs
    base: int
    registers: tuple[Register, ...]


@dataclass(frozen=True)
class Interface:
    name: str  # safe as a Verilog module, a C identifier and a file name
    bus: Bus
    control: Literal["registers", "wires"]
    clock_mhz: float
    memories: tuple[MemoryPort, ...]
    streams: tuple[StreamPort, ...]
    pipes: tuple[Channel, ...]  # those with both ends in the IP
    kernels: tuple[KernelInterface, ...]
    port_of: dict[Global, MemoryPort]
