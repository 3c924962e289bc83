"""Starts kernels and learns of their ends, as a driver would: by the registers and the interrupt, or by wires."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ipgen.interface.control import BUS_ERROR, Avalon, Axi
from ipgen.interface.model import KernelInterface, Register
from ipgen.runtime.rtl.bench import Bench
from ipgen.runtime.rtl.process import Simulator


@dataclass(frozen=True)
class Ending:
    result: int  # raw bits
    bus_error: bool


class Control(ABC):
    """`await_answer` runs the simulation until the access that was set up has been answered."""

    def __init__(self, bench: Bench, simulator: Simulator, await_answer: Callable[[], None]) -> None:
        self._bench = bench
        self._simulator = simulator
        self._await_answer = await_answer

    @abstractmethod
    def start(self, kernel: KernelInterface, values: Mapping[Register, int], *, twice: bool) -> None: ...

    @abstractmethod
    def poll(self, kernel: KernelInterface) -> Ending | None:
        """If the kernel has ended, acknowledge that."""


def control_for(bench: Bench, simulator: Simulator, await_answer: Callable[[], None]) -> Control:
    """For an IP that has just been reset."""
    kind = _Wires if bench.control is None else _AxiRegisters if bench.interface.bus == "axi4" else _AvalonRegisters
    return kind(bench, simulator, await_answer)


class Registers(Control):
    WORD_BYTES: int

    def __init__(self, bench: Bench, simulator: Simulator, await_answer: Callable[[], None]) -> None:
        super().__init__(bench, simulator, await_answer)
        assert bench.control is not None
        self._instance = bench.control.instance
        self._written: dict[int, int] = {}

    def write(self, offset: int, word: int) -> None:
        self._simulator.set(self._instance, offset=offset, word=word, writing=1, request=1)
        self._await_answer()

    def _keep(self, offset: int, word: int) -> None:
        """Write a register that holds its value, unless it has that value already."""
        if self._written.get(offset) != word:
            self.write(offset, word)
            self._written[offset] = word

    def read(self, offset: int) -> int:
        self._simulator.set(self._instance, offset=offset, writing=0, request=1)
        self._await_answer()
        return self._simulator.read([f"{self._instance}.word"])[0]

    def _words(self, register: Register) -> range:
        first = register.offset - register.offset % self.WORD_BYTES
        return range(first, register.offset + register.bits // 8, self.WORD_BYTES)

    def _write_arguments(self, kernel: KernelInterface, values: Mapping[Register, int]) -> None:
        image = sum(value << 8 * register.offset for register, value in values.items())
        for offset in sorted({offset for register in values for offset in self._words(register)}):
            self._keep(kernel.base + offset, (image >> 8 * offset) % (1 << 8 * self.WORD_BYTES))

    def _ending(self, kernel: KernelInterface, status: int) -> Ending:
        result = 0
        for register in kernel.registers:
            if register.role == "return":
                image = sum(self.read(kernel.base + offset) << 8 * offset for offset in self._words(register))
                result = (image >> 8 * register.offset) % (1 << register.bits)
        return Ending(result, bool(status & BUS_ERROR))


class _AxiRegisters(Registers):
    WORD_BYTES = Axi.WORD_BITS // 8

    def start(self, kernel: KernelInterface, values: Mapping[Register, int], *, twice: bool) -> None:
        self._keep(kernel.base + Axi.GLOBAL_INTERRUPT_ENABLE, 1)
        self._keep(kernel.base + Axi.INTERRUPT_ENABLE, Axi.ON_DONE)
        self._write_arguments(kernel, values)
        for _ in range(1 + twice):  # this map ignores a start while it runs
            self.write(kernel.base + Axi.CONTROL, Axi.START)

    def poll(self, kernel: KernelInterface) -> Ending | None:
        status = self.read(kernel.base + Axi.CONTROL)
        if not status & Axi.DONE:
            return None
        self.write(kernel.base + Axi.INTERRUPT_STATUS, Axi.ON_DONE)
        return self._ending(kernel, status)


class _AvalonRegisters(Registers):
    WORD_BYTES = Avalon.WORD_BITS // 8

    def __init__(self, bench: Bench, simulator: Simulator, await_answer: Callable[[], None]) -> None:
        super().__init__(bench, simulator, await_answer)
        self._calls: dict[int, int] = {}  # that have yet to end, by the kernel's base

    def start(self, kernel: KernelInterface, values: Mapping[Register, int], *, twice: bool) -> None:
        self._write_arguments(kernel, values)
        self._calls[kernel.base] = 1 + twice  # this map queues a start while it runs
        for _ in range(1 + twice):
            self.write(kernel.base + Avalon.START, 1)

    def poll(self, kernel: KernelInterface) -> Ending | None:
        status = self.read(kernel.base + Avalon.STATUS)
        if status & Avalon.DONE:
            self._calls[kernel.base] -= self.read(kernel.base + Avalon.FINISH_COUNT)
        return None if self._calls[kernel.base] else self._ending(kernel, status)


class _Wires(Control):
    def start(self, kernel: KernelInterface, values: Mapping[Register, int], *, twice: bool) -> None:
        caller = self._bench.instance_of(kernel)
        pins = {register.name: value % (1 << kernel.pin_bits(register)) for register, value in values.items()}
        self._simulator.set_all({f"{caller}_arg_{name}": value for name, value in pins.items()})
        self._simulator.set(caller, start=1)

    def poll(self, kernel: KernelInterface) -> Ending | None:
        caller = self._bench.instance_of(kernel)
        finished, value, failed = self._simulator.read([f"{caller}.{name}" for name in ("finished", "value", "failed")])
        if not finished:
            return None
        self._simulator.set(caller, finished=0)
        return Ending(value, bool(failed))
