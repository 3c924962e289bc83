"""An IP's memories, streams and registers, as data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ipgen.board.model import Board, MemoryKind
from ipgen.board.timing import Timing
from ipgen.interface.externs import ExternFile
from ipgen.interface.live import KeptState, LiveValue
from ipgen.interface.tuning import Tuning
from ipgen.ir.attributes import Channel, Check, Global
from ipgen.ir.nodes import Function, Op, operations
from ipgen.lang.numbers.dtypes import sized_type
from ipgen.lang.pipe import Field, Pipe
from ipgen.targets import DEFAULT_TARGET, Goal, Part

Bus = Literal["axi4", "avalon"]
Role = Literal["pointer", "scalar", "shape", "return", "global_size", "local_size", "num_groups"]

KERNEL_SPAN = 0x1000  # bytes of control address space that each kernel has
PAGE_BYTES = 4096  # no burst crosses a page

# The sidebands in each pin, lowest first. One that a bus lacks shares the pin that is most like it.
_SIDEBAND_PINS = {
    "axi4": {"tuser": ("user", "error"), "tdest": ("dest",), "tid": ("id",)},
    "avalon": {"channel": ("dest", "id"), "error": ("error", "user")},
}
_WIDEST_INDEXED_ROUTE = 8  # bits
_OPEN_PACKETS = 16  # that an input follows at once, if its routes are too many to have a flag each


def address_bits_for(end: int) -> int:
    """The bits that address every byte below `end`, and at least one page."""
    return (max(end, PAGE_BYTES) - 1).bit_length()


@dataclass(frozen=True)
class MemoryPort:
    """One bus interface. Its signals are named `<prefix>_<name>`."""

    buffer_location: int
    kind: MemoryKind
    bus: Bus
    prefix: str
    data_width: int
    address_width: int
    max_burst: int  # beats; a power of two
    latency: int  # cycles
    reads: bool
    writes: bool
    base: int  # the first address of the memory behind the port
    size: int  # bytes
    waitrequest_allowance: int = 0
    unified: bool = False  # arguments of both kinds share it, as one memory of a board may allow
    aliases: tuple[int, ...] = ()  # further locations that the board sends to the same memory
    contiguous_writes: bool = False  # a write enables adjacent bytes only, and a longer burst only whole words
    write_ack: bool = False  # a write has landed only when `writeack` has pulsed for each of its words
    coherent: bool = False
    secure: bool = True
    timing: Timing | None = None  # what the board says of the memory behind the port
    tuning: Tuning | None = None  # what follows from that
    bank: int | None = None  # of the board's memory, if the port reaches only that
    stripe_bytes: int = 0  # of an interleaved memory and its banks: so many go to one bank, and then to the next
    banks: tuple["MemoryPort", ...] = ()  # of an interleaved memory. They have the pins, and it has none itself

    @property
    def buses(self) -> tuple["MemoryPort", ...]:
        return self.banks or (self,)

    @property
    def live_address_bits(self) -> int:
        """The address bits that follow a pointer; the rest are 0.

        On AXI4 that is all of them, because XRT may place a buffer anywhere that the port's width reaches.
        """
        return self.address_width if self.bus == "axi4" else address_bits_for(self.base + self.size)


@dataclass(frozen=True)
class StreamPort:
    """A pipe with one end in the IP."""

    channel: Channel
    direction: Literal["in", "out"]
    prefix: str
    bus: Bus = "axi4"

    @property
    def pipe(self) -> Pipe:
        assert self.channel.pipe is not None
        return self.channel.pipe

    @property
    def dtype(self) -> np.dtype:
        return self.pipe.dtype

    @property
    def packets(self) -> bool:
        return self.pipe.packets

    @property
    def data_width(self) -> int:
        """AXI4-Stream carries whole bytes."""
        return 8 * self.pipe._data_bytes if self.bus == "axi4" else self.pipe._data_bits

    @property
    def element_bytes(self) -> int:
        return self.pipe._element_bytes

    @property
    def symbol_bits(self) -> int:
        """Avalon's unit: a byte, or else the whole element."""
        return self.data_width if self.data_width % 8 else 8

    @property
    def fields(self) -> dict[str, Field]:
        return self.pipe._fields

    @property
    def counted(self) -> bool:
        """Whether a beat may be short."""
        return "count" in self.fields

    @property
    def sideband_pins(self) -> dict[str, list[Field]]:
        """The sidebands that each pin carries, lowest first, by its role."""
        pins = {
            role: [self.fields[name] for name in names if name in self.fields]
            for role, names in _SIDEBAND_PINS[self.bus].items()
        }
        return {role: fields for role, fields in pins.items() if fields}

    @property
    def implies_first(self) -> bool:
        """Whether `first` has no pin, and so follows from the `last` before it on the same route."""
        return self.packets and "tuser" in self.sideband_pins

    @property
    def route(self) -> list[Field]:
        """The sidebands that tell interleaved packets apart."""
        return [self.fields[name] for name in ("dest", "id") if name in self.fields]

    @property
    def max_open_packets(self) -> int | None:
        """How many packets may be interleaved, if there is a limit."""
        wide = sum(field.bits for field in self.route) > _WIDEST_INDEXED_ROUTE
        return _OPEN_PACKETS if wide and self.implies_first and self.direction == "in" else None


@dataclass(frozen=True)
class Register:
    """A value that the host writes, or the result that it reads."""

    role: Role
    name: str  # an ASCII identifier, unique in its kernel. It may be a keyword, so use it after a prefix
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

    @property
    def checks(self) -> tuple[Check, ...]:
        """Those of a debug build, in the order of their numbers, which start at 1."""
        return tuple(dict.fromkeys(op.attr for op in operations(self.function.body) if isinstance(op.attr, Check)))

    def dtype_of(self, register: Register) -> np.dtype:
        """The type of a register's value. Addresses and sizes are unsigned."""
        if register.role == "scalar":
            return next(parameter.dtype for parameter in self.function.parameters if parameter.name == register.arg)
        if register.role == "return":
            return np.dtype(self.function.result_dtype)
        return np.dtype(f"uint{register.bits}")

    def pin_bits(self, register: Register) -> int:
        """A sized type has just its own bits on a wire. On a control bus it is extended to fill its storage."""
        return sized.bits if (sized := sized_type(self.dtype_of(register))) else register.bits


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
    board: Board | None = None
    chosen_part: Part | None = None  # by the option or by the board
    goal: Goal = "balanced"
    live: tuple[LiveValue, ...] = ()  # after the kernels' maps
    states: tuple[KeptState, ...] = ()
    externs: tuple[ExternFile, ...] = ()
    debug: bool = False

    @property
    def control_bytes(self) -> int:
        """The size of the control interface's address space: a power of two."""
        end = max((value.end for value in self.live), default=len(self.kernels) * KERNEL_SPAN)
        return 1 << (end - 1).bit_length()

    def debug_words(self, kernel: int) -> dict[str, LiveValue]:
        """By their roles."""
        return {value.role: value for value in self.live if value.register is None and value.writer == kernel}

    @property
    def part(self) -> Part:
        """The part that the IP is scheduled for."""
        return self.chosen_part or DEFAULT_TARGET.part

    @property
    def launched(self) -> tuple[KernelInterface, ...]:
        """The kernels that a host starts."""
        return tuple(kernel for kernel in self.kernels if not kernel.function.autorun)

    @property
    def buses(self) -> tuple[MemoryPort, ...]:
        """The memory ports that have pins."""
        return tuple(bus for port in self.memories for bus in port.buses)

    @property
    def ignores_locations(self) -> bool:
        """Whether the board has one memory, whose one port then reaches every allocation of any kind and location."""
        return self.board is not None and len(self.board.memories) == 1 and len(self.memories) <= 1

    def port_at(self, location: int) -> MemoryPort | None:
        """The port that serves the arguments of a buffer location."""
        for port in self.memories:
            if self.ignores_locations or location in (port.buffer_location, *port.aliases):
                return port
        return None

    def label(self, kernel: KernelInterface) -> str:
        """What users call a kernel: its function's name, unless another kernel has that too."""
        namesakes = sum(other.function.name == kernel.function.name for other in self.kernels)
        return kernel.function.name if namesakes == 1 else kernel.name
