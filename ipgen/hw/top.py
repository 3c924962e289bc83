"""The whole IP: control, kernels, memory ports, pipes and streams, joined."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ipgen.hw.control import REGISTERS, WIRES, Call
from ipgen.hw.control.live_pins import join_pins
from ipgen.hw.core import KernelCore, OperatorModules, Sources
from ipgen.hw.fifo import Fifo
from ipgen.hw.live import LiveValues
from ipgen.hw.memory import MemorySystem
from ipgen.hw.ping_pong import PingPong
from ipgen.hw.prober import Prober
from ipgen.hw.stream_checks import check_writes
from ipgen.hw.streams import join_stream, stream_member, stream_pin
from ipgen.interface.live import LiveValue
from ipgen.interface.model import Interface, MemoryPort, StreamPort
from ipgen.interface.names import identifier
from ipgen.interface.pins import Pin, PinGroup, pin_groups
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Op
from ipgen.schedule import KernelPlan
from ipgen.schedule.forward_credits import credit_loops
from ipgen.targets import Target

_LONGEST_READY = 6  # LUTs on a memory system's longest chain of `ready`, if it has no skid buffers


class Top(wiring.Component):
    """An IP in the `sync` domain. Signals are named as in their bus's specification, in lower case.

    Members:
        control, interrupt: The register bus, with `control="registers"`.
        kernels.<name>: A kernel's handshake, its `arg_<name>` and its `result`, with `control="wires"`.
        live.<name>: A register's or a debug word's pins, likewise.
        gmem<location>: A memory port. An interleaved memory has `gmem<location>_bank<number>` instead.
        streams.<name>: A pipe that leaves the IP, as an `amaranth.lib.stream`.
    """

    def __init__(
        self,
        interface: Interface,
        plans: Sequence[KernelPlan],
        quoted: Sources,
        *,
        operators: OperatorModules | None = None,
    ) -> None:
        self.job = f"The IP {interface.name}: its control, kernels, pipes and memory ports, joined"
        self.interface = interface
        self._quoted = quoted
        self.operators = OperatorModules(None) if operators is None else operators
        self._groups = [group for group in pin_groups(interface) if group.kind not in ("clock", "reset")]
        super().__init__(_members(self._groups))
        self.pins = {pin: self._signal(group, pin) for group in self._groups for pin in group.pins}

        channels = [*interface.pipes, *(port.channel for port in interface.streams)]
        self._blocks = {channel: PingPong(channel) for channel in channels if channel.block_words}
        self._fifos = {each: self._blocks.get(each) or Fifo(each.width, each.depth) for each in channels}
        self._live = LiveValues(interface)
        self._units = {port: [] for port in interface.memories}
        for plan in plans:
            for unit in plan.units:
                self._units[interface.port_of[unit.array]].append(unit)
        fast_clock = _is_fast(Target(interface.part, interface.clock_mhz))
        self._memories = {port: MemorySystem(port, units, fast_clock=fast_clock) for port, units in self._units.items()}
        self._calls = [Call(kernel, self._live.ready_for(index)) for index, kernel in enumerate(interface.kernels)]
        self._plans = plans
        self._cores = [self._core(call, plan) for call, plan in zip(self._calls, plans, strict=True)]
        self._live.watch(self._calls, self._cores)

        prober = Prober(interface)
        self.probes = prober.probes(self._calls, self._cores, self._fifos, self._memories, self._live)
        self.probed = prober.wires

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self.interface.control == "registers":
            outside: Any = self
            live = self._live.bus(outside.control)
            m.submodules.control = REGISTERS[self.interface.bus](outside.control, outside.interrupt, self._calls, live)
            if live:
                m.submodules.live_bus = live
        for call, plan, core in zip(self._calls, self._plans, self._cores, strict=True):
            self._join_kernel(m, call, plan, core)
        for number, (channel, fifo) in enumerate(self._fifos.items()):
            m.submodules[f"pipe{number}_{identifier(channel.name)}"] = fifo
            if channel in self.interface.pipes:
                check_writes(m, channel, fifo.i)
        for group in self._groups:
            if isinstance(group.port, MemoryPort):
                self._join_memory(m, group, group.port)
            elif isinstance(group.port, StreamPort):
                fifo = self._fifos[group.port.channel]
                assert isinstance(fifo, Fifo)
                join_stream(m, group.port, self._outside(group), fifo)
            elif isinstance(group.port, LiveValue):
                join_pins(m, group.port, self._live[group.port], self._outside(group))
            elif group.kind == "call":
                [call] = [call for call in self._calls if call.kernel is group.port]
                m.submodules[f"wires_{group.name}"] = WIRES[self.interface.bus](self._outside(group), call)
        self._live.add_to(m)
        return m

    def _outside(self, group: PinGroup) -> Any:
        found = self
        for name in _path(group):
            found = getattr(found, name)
        return found

    def _signal(self, group: PinGroup, pin: Pin) -> Value:
        outside = self._outside(group)
        if isinstance(group.port, StreamPort):
            return stream_pin(group.port, outside, pin)
        return outside if group.kind == "interrupt" else getattr(outside, pin.role)

    def _core(self, call: Call, plan: KernelPlan) -> KernelCore:
        arguments = call.arguments.items()
        return KernelCore(
            plan,
            inputs={register.drives: value for register, value in arguments if isinstance(register.drives, Op)},
            pointers={register.drives: value for register, value in arguments if isinstance(register.drives, Global)},
            units={unit: self._memories[self.interface.port_of[unit.array]].units[unit] for unit in plan.units},
            sources={channel: fifo.o for channel, fifo in self._fifos.items()},
            sinks={channel: fifo.i for channel, fifo in self._fifos.items()},
            stores=self._live.stores,
            blocks=self._blocks,
            operators=self.operators,
            quoted=self._quoted,
            debug=self.interface.debug,
        )

    def _join_kernel(self, m: Module, call: Call, plan: KernelPlan, core: KernelCore) -> None:
        m.submodules[f"call_{call.kernel.name}"] = call
        m.submodules[f"kernel_{call.kernel.name}"] = core
        m.d.comb += [core.start.eq(call.start), call.done.eq(core.done)]
        if call.returns is not None:
            m.d.comb += call.value.eq(core.result)
        pointers = {register.drives: value for register, value in call.arguments.items()}
        memories = [self._memories[self.interface.port_of[unit.array]] for unit in plan.units]
        for unit, memory in zip(plan.units, memories, strict=True):
            m.d.comb += memory.units[unit].pointer.eq(pointers[unit.array])
        built = {unit: memory.units[unit] for unit, memory in zip(plan.units, memories, strict=True)}
        m.d.comb += [built[reader].freed.eq(built[writer].freed) for reader, writer in credit_loops(plan.schedules)]
        # A response does not say whose it is, so every kernel that is using the port hears of an error.
        m.d.comb += call.fault.eq(Cat(memory.error for memory in dict.fromkeys(memories)).any())

    def _join_memory(self, m: Module, group: PinGroup, port: MemoryPort) -> None:
        [(whole, memory)] = [(whole, memory) for whole, memory in self._memories.items() if port in whole.buses]
        if port is whole.buses[0]:
            m.submodules[f"gmem{port.buffer_location}"] = memory
        bus = memory.buses[whole.buses.index(port)]
        for pin in group.pins:
            inside, outside = getattr(bus, pin.name.removeprefix(f"{group.name}_")), self.pins[pin]
            m.d.comb += inside.eq(outside) if pin.direction == "in" else outside.eq(inside)


def _is_fast(target: Target) -> bool:
    return target.budget_ps < _LONGEST_READY * target.part.fabric.lut_ps


def _path(group: PinGroup) -> tuple[str, ...]:
    """Where a group is in the signature. Users' names stay apart from the component's own attributes."""
    if isinstance(group.port, MemoryPort):
        bank = f"_bank{group.port.bank}" if group.port.stripe_bytes else ""
        return (f"gmem{group.port.buffer_location}{bank}",)
    if group.port is None:
        return (group.kind,)
    outer = {"call": "kernels", "live": "live"}.get(group.kind, "streams")
    return outer, "signature_" if group.name == "signature" else group.name


def _members(groups: Sequence[PinGroup]) -> dict[str, wiring.Member]:
    members: dict[str, wiring.Member] = {}
    nested: dict[str, dict[str, wiring.Member]] = {}
    for group in groups:
        *outer, name = _path(group)
        into = nested.setdefault(outer[0], {}) if outer else members
        if isinstance(group.port, StreamPort):
            into[name] = stream_member(group.port)
        elif group.kind == "interrupt":
            into[name] = Out(1)
        else:
            flows = {"in": In, "out": Out}
            into[name] = Out(wiring.Signature({pin.role: flows[pin.direction](pin.width) for pin in group.pins}))
    return members | {name: Out(wiring.Signature(inner)) for name, inner in nested.items()}
