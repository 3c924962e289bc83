"""`check=True` for the host's own accesses to registers: its writes enter the replay, and its reads are compared."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ipgen.interface.model import Interface
from ipgen.lang.state import Register
from ipgen.runtime.commands import Access
from ipgen.runtime.compare import compare_arrays
from ipgen.runtime.history import OWN_WRITES, History, Moment
from ipgen.runtime.tolerance import Tolerances


class _Reading(NamedTuple):
    access: Access
    elements: np.ndarray
    history: History
    host_writes: int

    @property
    def is_due(self) -> bool:
        return self.history.kernel_writes >= max(self.access.kernel_writes, default=0)


class RegisterCheck:
    def __init__(self, interface: Interface, histories: Mapping[Register, History], tolerances: Tolerances) -> None:
        self._interface, self._histories, self._tolerances = interface, histories, tolerances
        self._readings: list[_Reading] = []
        self._weighed: Counter[History] = Counter()  # how many of the kernel's writes the tolerance has seen

    def note(self, access: Access) -> None:
        """The hardware has finished it."""
        if access.value.register is None:
            return
        history = self._histories[access.value.register.declared]
        if access.elements is None:
            self._readings.append(_Reading(access, access.result.copy(), history, history.host_writes))
            return
        is_pins = self._interface.control == "wires" and not access.value.shape  # then only a change is a write
        for position, element in zip(access.positions, access.elements, strict=True):
            now = Moment(history.host_writes, OWN_WRITES)
            if not is_pins or element.tobytes() != history.element(0, now).tobytes():
                history.host_write(position, element)

    def caught_up(self) -> bool:
        """Whether Python has made every write that the host has seen."""
        return all(reading.is_due for reading in self._readings)

    def compare(self) -> None:
        while self._readings and self._readings[0].is_due:
            access, elements, history, host_writes = self._readings.pop(0)
            value = access.value
            hardware, python = np.zeros((2, value.size), value.dtype)
            hardware[access.positions] = elements
            for position, kernel_writes in zip(access.positions, access.kernel_writes, strict=True):
                python[position] = history.element(position, Moment(host_writes, kernel_writes))
            hardware, python = hardware.reshape(value.shape), python.reshape(value.shape)
            tolerance = self._tolerances.of_place(value.register)
            tolerance.weigh(np.array(history.written[self._weighed[history] :], value.dtype))
            self._weighed[history] = history.kernel_writes
            compare_arrays("the Register", value.name, hardware, python, tolerance)
