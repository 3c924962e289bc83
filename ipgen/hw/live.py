"""An IP's live values, and what joins them to the host."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Value

from ipgen.hw.control import Call
from ipgen.hw.control.debug import Monitor, Word
from ipgen.hw.control.live import LiveBus
from ipgen.hw.core import KernelCore
from ipgen.hw.register_store import RegisterStore
from ipgen.interface.live import DebugRole, LiveValue
from ipgen.interface.model import Interface
from ipgen.ir.attributes import Channel, Check


class LiveValues:
    """Call `watch` once the kernels exist, and `add_to` after adding them, since they ask for ports when built."""

    def __init__(self, interface: Interface) -> None:
        self._interface = interface
        self.stores = {
            each.register: RegisterStore(each.register, each.name) for each in interface.live if each.register
        }
        self.monitors: list[Monitor] = []

    def __getitem__(self, value: LiveValue) -> RegisterStore | Word:
        if value.role == "register":
            assert value.register is not None
            return self.stores[value.register]
        assert value.writer is not None
        return self.monitors[value.writer].words[value.role]

    def ready_for(self, kernel: int) -> Value:
        used = (each.register for each in self._interface.live if kernel in (each.writer, *each.readers))
        return Cat(self.stores[register].ready for register in used if register).all()

    def watch(self, calls: Sequence[Call], cores: Sequence[KernelCore]) -> None:
        for call, core in zip(calls, cores, strict=True) if self._interface.debug else ():
            numbers = {check: number for number, check in enumerate(call.kernel.checks, 1)}
            reports, waits = core.watched.reports.items(), core.watched.waits.items()
            failures = [(numbers[op.attr], report.happens) for op, report in reports if isinstance(op.attr, Check)]
            counted: dict[DebugRole, list[Value]] = {
                "cycles": [call.busy & ~call.start],
                "memory_stalls": [high for op, high in waits if not isinstance(op.attr, Channel)],
                "pipe_stalls": [high for op, high in waits if isinstance(op.attr, Channel)],
            }
            self.monitors.append(Monitor(call.kernel.name, call.start, failures, counted))

    def bus(self, control: Any) -> LiveBus | None:
        """For the control interface with these pins."""
        if not self._interface.live:
            return None
        word_bytes = len(control.wstrb if self._interface.bus == "axi4" else control.byteenable)
        address_bits = (self._interface.control_bytes // word_bytes - 1).bit_length()
        return LiveBus({value: self[value] for value in self._interface.live}, address_bits, word_bytes)

    def add_to(self, m: Module) -> None:
        for store in self.stores.values():
            m.submodules[f"register_{store.name}"] = store
        for kernel, monitor in zip(self._interface.kernels, self.monitors, strict=False):
            m.submodules[f"monitor_{kernel.name}"] = monitor
