"""Picks the wires that the simulator watches, and names them."""

from collections.abc import Iterator, Mapping, Sequence

from amaranth import Cat, Value

from ipgen.hw.control import Call
from ipgen.hw.core import KernelCore
from ipgen.hw.fifo import Fifo
from ipgen.hw.live import LiveValues
from ipgen.hw.memory import MemorySystem
from ipgen.hw.ping_pong import PingPong
from ipgen.hw.probes import (
    AccessProbe,
    CacheProbe,
    KernelProbe,
    PipeProbe,
    PrintProbe,
    Probes,
    RegisterProbe,
    WaitProbe,
)
from ipgen.interface.model import Interface, MemoryPort
from ipgen.ir.attributes import Channel, LiveRegister, Text
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.stages import Path, by_stage
from ipgen.schedule.caches import cached_reads
from ipgen.schedule.modulo import Schedule
from ipgen.schedule.queues import iterations_between


class Prober:
    """`wires` has the value of each name that `probes` has given out."""

    def __init__(self, interface: Interface) -> None:
        self._interface = interface
        self.wires: dict[str, Value] = {}

    def probes(
        self,
        calls: Sequence[Call],
        cores: Sequence[KernelCore],
        fifos: Mapping[Channel, Fifo | PingPong],
        memories: Mapping[MemoryPort, MemorySystem],
        live: LiveValues,
    ) -> Probes:
        kernels, waits, pipes, caches, prints, registers = [], [], [], [], [], []
        for k, (call, core) in enumerate(zip(calls, cores, strict=True)):
            fault = {"fault": live.monitors[k].words["fault"].value} if live.monitors else {}
            names = self._name(f"kernel{k}", start=call.start, running=call.busy & ~call.start, done=call.done, **fault)
            kernels.append(KernelProbe(*names))
            for op, path in by_stage(core.plan.function.body):
                if isinstance(op.attr, Channel) and op in core.watched.waits:
                    [name] = self._name(f"wait{len(waits)}", stalled=core.watched.waits[op])
                    direction = "read" if op.kind is Kind.RECEIVE else "write"
                    waits.append(WaitProbe(name, k, op.span, op.channel, direction, path))
                elif isinstance(op.attr, Text):
                    names = self._name(f"print{len(prints)}", **core.watched.reports[op]._asdict())
                    prints.append(PrintProbe(op.attr, *names))
        for k, (channel, fifo) in enumerate(fifos.items()):
            push, pop = fifo.i.valid & fifo.i.ready, fifo.o.valid & fifo.o.ready
            pipes.append(PipeProbe(channel, *self._name(f"pipe{k}", level=fifo.level, push=push, pop=pop)))
        for k, core in enumerate(cores):
            for cache in cached_reads(core.plan.function):
                ports = memories[self._interface.port_of[cache.array]].units[cache].ports
                reads, misses = Cat(port.looks_up for port in ports), Cat(port.misses for port in ports)
                names = self._name(f"cache{len(caches)}", reads=reads, misses=misses)
                caches.append(CacheProbe(k, cache.array.name, len(ports), *names))
        for k, (register, store) in enumerate(live.stores.items()):
            writes, reads = self._name(f"register{k}", host_writes=store.host.enable, host_reads=store.host_reads)
            registers.append(
                RegisterProbe(register, writes, reads, tuple(self._accesses(f"register{k}", register, cores)))
            )
        return Probes(tuple(kernels), tuple(waits), tuple(pipes), tuple(caches), tuple(prints), tuple(registers))

    def _name(self, stem: str, **values: Value) -> list[str]:
        names = [f"probe_{stem}_{name}" for name in values]
        self.wires.update(zip(names, values.values(), strict=True))
        return names

    def _accesses(self, stem: str, register: LiveRegister, cores: Sequence[KernelCore]) -> Iterator[AccessProbe]:
        for k, core in enumerate(cores):
            home = {op: schedule for schedule in core.plan.schedules.values() for op in schedule.stages}
            processes: dict[Path, dict[Schedule, list[Op]]] = {}
            for op, path in by_stage(core.plan.function.body):
                if op.attr == register:
                    processes.setdefault(path, {}).setdefault(home[op], []).append(op)
            for number, (path, pipelines) in enumerate(processes.items()):
                taps = [core.watched.taps[op] for ops in pipelines.values() for op in ops]
                passes, made = Cat(tap.passes for tap in taps), Cat(tap.made for tap in taps)
                passing, making = self._name(f"{stem}_kernel{k}_process{number}", passes=passes, made=made)
                writes = tuple(tuple(op.kind is Kind.UPDATE for op in ops) for ops in pipelines.values())
                apart = max(iterations_between(each, 0, each.depth, core.plan.links) for each in pipelines)
                yield AccessProbe(k, path, passing, making, writes, apart)
