"""Reads and writes live values as a driver would: over the control bus, or on their pins."""

from collections.abc import Callable

from ipgen.interface.live import LiveValue
from ipgen.runtime.commands import Access
from ipgen.runtime.control import Control, RegisterMap
from ipgen.runtime.rtl.bench import Bench
from ipgen.runtime.rtl.process import Simulator


class LiveAccess:
    def __init__(self, bench: Bench, simulator: Simulator, control: Control, run_for: Callable[[int], None]) -> None:
        self._bench, self._simulator, self._run_for = bench, simulator, run_for
        self._map = control if isinstance(control, RegisterMap) else None

    def perform(self, access: Access) -> None:
        value = access.value
        if access.elements is not None:
            for position, bits in access.words():
                self._write(value, position, bits)
            return
        readings = [self._read(value, position) for position in access.positions]
        access.answer(bits for bits, _ in readings)
        access.kernel_writes = [kernel_writes for _, kernel_writes in readings]

    def _write(self, value: LiveValue, position: int, bits: int) -> None:
        if self._map:
            self._map.write_element(value, position, bits)
        elif value.shape:
            self._pulse(value, "write", address=position, writedata=bits)
        else:
            self._simulator.set_all({f"{self._bench.instance_of(value)}_value": bits})
            self._run_for(1)

    def _read(self, value: LiveValue, position: int) -> tuple[int, int]:
        """An element, and how many writes a kernel had made to its register by then."""
        if self._map:
            words = self._map.read_element(value, position)
            first, kernel_writes = next(words), self._count(value, "kernel_writes_when_read")
            return first + sum(words), kernel_writes
        pins = self._bench.instance_of(value)
        if value.shape:
            self._pulse(value, "read", address=position)
            return self._simulator.read([f"{pins}_readdata"])[0], self._count(value, "kernel_writes_when_read")
        self._run_for(1)
        return self._simulator.read([f"{pins}_value"])[0], self._count(value, "kernel_writes")

    def _count(self, value: LiveValue, name: str) -> int:
        return (
            self._simulator.read([f"register{self._bench.interface.live.index(value)}.{name}"])[0]
            if value.register
            else 0
        )

    def _pulse(self, value: LiveValue, strobe: str, **others: int) -> None:
        pins = self._bench.instance_of(value)
        while not self._simulator.read([f"{pins}_ready"])[0]:
            self._run_for(16)
        self._simulator.set_all({f"{pins}_{role}": level for role, level in {strobe: 1, **others}.items()})
        self._run_for(1)
        self._simulator.set_all({f"{pins}_{strobe}": 0})
        self._run_for(1)
