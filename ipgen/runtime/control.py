"""Drives an IP's control registers as a driver would, over any bus: a simulated one, or a board's."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from ipgen.errors import SimulationError, Span, diagnostic
from ipgen.interface.control import BUS_ERROR, Avalon, Axi
from ipgen.interface.live import LiveValue
from ipgen.interface.model import Interface, KernelInterface, Register


class ControlBus(Protocol):
    """Offsets count bytes from the start of the control port, and are multiples of `word_bytes`."""

    word_bytes: int

    def read(self, offset: int) -> int: ...

    def write(self, offset: int, word: int) -> None: ...


@dataclass(frozen=True)
class Ending:
    result: int  # raw bits
    bus_error: bool


class Control(ABC):
    @abstractmethod
    def start(self, kernel: KernelInterface, values: Mapping[Register, int], *, twice: bool = False) -> None: ...

    @abstractmethod
    def poll(self, kernel: KernelInterface) -> Ending | None:
        """If the kernel has ended, acknowledge that."""


class RegisterMap(Control):
    """It remembers what it has written, so a reset needs a new one."""

    def __init__(self, bus: ControlBus) -> None:
        self._bus = bus
        self._written: dict[int, int] = {}

    @abstractmethod
    def is_idle(self, kernel: KernelInterface) -> bool:
        """It also forgets the end of any call that nobody waited for."""

    def write_element(self, value: LiveValue, position: int, bits: int) -> None:
        size = self._bus.word_bytes
        for byte in range(0, value.dtype.itemsize, size):
            self._bus.write(value.offset + position * value.stride + byte, (bits >> 8 * byte) % (1 << 8 * size))

    def read_element(self, value: LiveValue, position: int) -> Iterator[int]:
        """Its words, each shifted into place, as they are read. The first read takes a copy of them all."""
        for byte in range(0, value.dtype.itemsize, self._bus.word_bytes):
            yield self._bus.read(value.offset + position * value.stride + byte) << 8 * byte

    def _keep(self, offset: int, word: int) -> None:
        """Write a register that holds its value, unless it has that value already."""
        if self._written.get(offset) != word:
            self._bus.write(offset, word)
            self._written[offset] = word

    def _words(self, register: Register) -> range:
        size = self._bus.word_bytes
        return range(register.offset - register.offset % size, register.offset + register.bits // 8, size)

    def _write_arguments(self, kernel: KernelInterface, values: Mapping[Register, int]) -> None:
        image = sum(value << 8 * register.offset for register, value in values.items())
        for offset in sorted({offset for register in values for offset in self._words(register)}):
            self._keep(kernel.base + offset, (image >> 8 * offset) % (1 << 8 * self._bus.word_bytes))

    def _ending(self, kernel: KernelInterface, status: int) -> Ending:
        result = 0
        for register in kernel.registers:
            if register.role == "return":
                image = sum(self._bus.read(kernel.base + offset) << 8 * offset for offset in self._words(register))
                result = (image >> 8 * register.offset) % (1 << register.bits)
        return Ending(result, bool(status & BUS_ERROR))


def register_map(interface: Interface, bus: ControlBus, *, interrupts: bool) -> RegisterMap:
    """Avalon's interrupt is always enabled."""
    return _AxiMap(bus, interrupts) if interface.bus == "axi4" else _AvalonMap(bus)


class _AxiMap(RegisterMap):
    def __init__(self, bus: ControlBus, interrupts: bool) -> None:
        super().__init__(bus)
        self._interrupts = interrupts

    def is_idle(self, kernel: KernelInterface) -> bool:
        self._bus.read(kernel.base + Axi.CONTROL)
        return self._bus.read(kernel.base + Axi.CONTROL) & (Axi.START | Axi.DONE | Axi.IDLE) == Axi.IDLE

    def start(self, kernel: KernelInterface, values: Mapping[Register, int], *, twice: bool = False) -> None:
        if self._interrupts:
            self._keep(kernel.base + Axi.GLOBAL_INTERRUPT_ENABLE, 1)
            self._keep(kernel.base + Axi.INTERRUPT_ENABLE, Axi.ON_DONE)
        self._write_arguments(kernel, values)
        for _ in range(1 + twice):  # this map ignores a start while it runs
            self._bus.write(kernel.base + Axi.CONTROL, Axi.START)

    def poll(self, kernel: KernelInterface) -> Ending | None:
        status = self._bus.read(kernel.base + Axi.CONTROL)
        if not status & Axi.DONE:
            return None
        if self._interrupts:
            self._bus.write(kernel.base + Axi.INTERRUPT_STATUS, Axi.ON_DONE)
        return self._ending(kernel, status)


class _AvalonMap(RegisterMap):
    def __init__(self, bus: ControlBus) -> None:
        super().__init__(bus)
        self._calls: dict[int, int] = {}  # that have yet to end, by the kernel's base

    def is_idle(self, kernel: KernelInterface) -> bool:
        self._bus.read(kernel.base + Avalon.FINISH_COUNT)
        return self._bus.read(kernel.base + Avalon.STATUS) & ~BUS_ERROR == Avalon.VERSION

    def start(self, kernel: KernelInterface, values: Mapping[Register, int], *, twice: bool = False) -> None:
        self._write_arguments(kernel, values)
        self._calls[kernel.base] = 1 + twice  # this map queues a start while it runs
        for _ in range(1 + twice):
            self._bus.write(kernel.base + Avalon.START, 1)

    def poll(self, kernel: KernelInterface) -> Ending | None:
        status = self._bus.read(kernel.base + Avalon.STATUS)
        if status & Avalon.DONE:
            self._calls[kernel.base] -= self._bus.read(kernel.base + Avalon.FINISH_COUNT)
        return None if self._calls[kernel.base] else self._ending(kernel, status)


def failed_check(interface: Interface, kernel: KernelInterface, number: int) -> SimulationError:
    """`number` is what the kernel's `fault` word holds, in a debug build."""
    file, line, problem = kernel.checks[number - 1]
    message = f"the hardware of {interface.label(kernel)!r} has stopped: {problem}"
    return SimulationError(diagnostic("error", message, Span(file, line)))


def bus_error(kernel: KernelInterface, note: str = "") -> SimulationError:
    return SimulationError(
        f"bus error: a memory answered {kernel.function.name!r} with an error, so its results are not valid{note}"
    )
