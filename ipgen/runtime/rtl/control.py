"""Starts kernels in the bench and learns of their ends: by the registers and the interrupt, or by wires."""

from collections.abc import Callable, Mapping

from ipgen.interface.control import Avalon, Axi
from ipgen.interface.model import KernelInterface, Register
from ipgen.runtime.control import Control, Ending, register_map
from ipgen.runtime.rtl.bench import Bench
from ipgen.runtime.rtl.process import Simulator


def control_for(bench: Bench, simulator: Simulator, await_answer: Callable[[], None]) -> Control:
    """For an IP that has just been reset. `await_answer` runs the simulation until an access has been answered."""
    if bench.control is None:
        return _Wires(bench, simulator)
    return register_map(bench.interface, _Bus(bench, simulator, await_answer), interrupts=True)


class _Bus:
    def __init__(self, bench: Bench, simulator: Simulator, await_answer: Callable[[], None]) -> None:
        assert bench.control is not None
        self.word_bytes = (Axi if bench.interface.bus == "axi4" else Avalon).WORD_BITS // 8
        self._instance = bench.control.instance
        self._simulator = simulator
        self._await_answer = await_answer

    def read(self, offset: int) -> int:
        self._simulator.set(self._instance, offset=offset, writing=0, request=1)
        self._await_answer()
        return self._simulator.read([f"{self._instance}.word"])[0]

    def write(self, offset: int, word: int) -> None:
        self._simulator.set(self._instance, offset=offset, word=word, writing=1, request=1)
        self._await_answer()


class _Wires(Control):
    def __init__(self, bench: Bench, simulator: Simulator) -> None:
        self._bench = bench
        self._simulator = simulator

    def start(self, kernel: KernelInterface, values: Mapping[Register, int], *, twice: bool = False) -> None:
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
