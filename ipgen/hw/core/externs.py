"""The user's modules in a pipeline."""

from itertools import accumulate
from pathlib import Path
from typing import Any

from amaranth import Cat, ClockSignal, Const, EnableInserter, Instance, Module, Mux, Signal, Value
from amaranth.lib.memory import Memory

from ipgen.hw.core.flow import Flow
from ipgen.ir.attributes import Callee


class Placed:
    """One copy of a module. Call `connect` once it is known which stages can stall."""

    def __init__(self, m: Module, name: str, callee: Callee, inputs: Value) -> None:
        self.m, self.name, self.latency = m, name, callee.latency
        self.result = Signal(callee.result.width, name=f"{name}_result")
        self._enable = Signal(name=f"{name}_enable")
        self._output = Signal(callee.result.width, name=f"{name}_output")
        starts = list(accumulate((each.width for each in callee.inputs), initial=0))
        whole = Cat(inputs, Const(0, starts[-1]))
        ports = {port: whole[start:end] for port, start, end in zip(callee.ports, starts, starts[1:], strict=False)}
        assert callee.declared is not None
        if isinstance(source := callee.declared.source, Path):
            pins = [
                ("i", port, value) for port, value in {"clk": ClockSignal(), "enable": self._enable, **ports}.items()
            ]
            m.submodules[name] = Instance(callee.name, *pins, ("o", "result", self._output))
            return
        component: Any = source()
        m.d.comb += [Value.cast(getattr(component, port)).eq(value) for port, value in ports.items()]
        m.d.comb += self._output.eq(component.result)
        if hasattr(component, "enable"):
            m.d.comb += component.enable.eq(self._enable)
        m.submodules[name] = component if hasattr(component, "enable") else EnableInserter(self._enable)(component)

    def connect(self, flow: Flow, stage: int) -> None:
        """A module has one enable for all its stages. Where they may stall apart, it runs free into a queue."""
        m, last = self.m, stage + self.latency
        if not flow.may_stall_between(stage, last):
            m.d.comb += [
                self._enable.eq(flow.undisturbed(stage, last) if self.latency else 1),
                self.result.eq(self._output),
            ]
            return
        under_way = Signal(self.latency, name=f"{self.name}_under_way")
        bits = self.latency.bit_length()
        m.submodules[f"{self.name}_results"] = ring = Memory(shape=len(self.result), depth=1 << bits, init=[])
        tail, head = ring.write_port(), ring.read_port(domain="comb")
        tail.addr.name, head.addr.name = f"{self.name}_tail", f"{self.name}_head"
        m.d.sync += [
            under_way.eq(Cat(flow.advance[stage], under_way)),
            tail.addr.eq(tail.addr + under_way[-1]),
            head.addr.eq(head.addr + flow.advance[last]),
        ]
        m.d.comb += [
            self._enable.eq(1),
            tail.en.eq(under_way[-1]),
            tail.data.eq(self._output),
            self.result.eq(Mux(head.addr == tail.addr, self._output, head.data)),
        ]
