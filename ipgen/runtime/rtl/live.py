"""Reads and writes live values as a driver would: over the control bus, or on their pins."""

from collections.abc import Callable

import numpy as np

from ipgen.interface.live import LiveValue
from ipgen.lang.numbers.dtypes import from_wires
from ipgen.runtime.commands import Access
from ipgen.runtime.rtl.bench import Bench
from ipgen.runtime.rtl.control import Control, Registers
from ipgen.runtime.rtl.process import Simulator


class LiveAccess:
    def __init__(self, bench: Bench, simulator: Simulator, control: Control, run_for: Callable[[int], None]) -> None:
        self._bench, self._simulator, self._run_for = bench, simulator, run_for
        self._bus = control if isinstance(control, Registers) else None

    def perform(self, access: Access) -> None:
        value = access.value
        if access.elements is not None:
            for at, position in enumerate(access.positions):
                self._write(value, position, int.from_bytes(access.elements[at : at + 1].tobytes(), "little"))
            return
        raw = bytearray()
        for position in access.positions:
            bits, kernel_writes = self._read(value, position)
            raw += (bits % (1 << value.bits)).to_bytes(value.dtype.itemsize, "little")
            access.kernel_writes.append(kernel_writes)
        access.result = from_wires(np.frombuffer(raw, np.uint8).reshape(-1, value.dtype.itemsize), value.dtype)

    def _write(self, value: LiveValue, position: int, bits: int) -> None:
        bits %= 1 << value.bits
        if self._bus:
            for byte in range(0, value.dtype.itemsize, size := self._bus.WORD_BYTES):
                self._bus.write(value.offset + position * value.stride + byte, (bits >> 8 * byte) % (1 << 8 * size))
        elif value.shape:
            self._pulse(value, "write", address=position, writedata=bits)
        else:
            self._simulator.set_all({f"{self._bench.instance_of(value)}_value": bits})
            self._run_for(1)

    def _read(self, value: LiveValue, position: int) -> tuple[int, int]:
        """An element, and how many writes a kernel had made to its register by then."""
        if self._bus:
            start, size = value.offset + position * value.stride, self._bus.WORD_BYTES
            first, kernel_writes = self._bus.read(start), self._count(value, "kernel_writes_when_read")
            rest = (self._bus.read(start + byte) << 8 * byte for byte in range(size, value.dtype.itemsize, size))
            return first + sum(rest), kernel_writes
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
