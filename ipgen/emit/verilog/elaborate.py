"""From an Amaranth design with one clock domain to a netlist of the logic that its outputs depend on.

This reads Amaranth's statements a word at a time. Amaranth's own netlist has an object for every bit, and takes several
times as long to build as the rest of the compiler runs.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from amaranth import Elaboratable, Signal, Value

from ipgen.emit.verilog.adders import wires_between_adders
from ipgen.emit.verilog.drivers import Assignment, Branch, Driver, Drivers, Statement
from ipgen.emit.verilog.graph import Graph, Node
from ipgen.emit.verilog.lowering import Lowering
from ipgen.emit.verilog.netlist import (
    If,
    Instance,
    Message,
    Netlist,
    Origin,
    Port,
    Ram,
    ReadPort,
    Scope,
    Shown,
    Store,
    Wire,
    WritePort,
    nodes_of,
)
from ipgen.hw import amaranth_internals as hdl
from ipgen.hw.remarks import job_among, remark_on


@dataclass(eq=False)
class _Cell:
    """A memory or an instance. Its inputs are lowered only if one of its outputs is used."""

    name: str
    contents: hdl.MemoryCell | hdl.InstanceCell
    scope: Scope
    outputs: dict[Any, Wire]


def elaborate(
    design: Elaboratable, ports: Sequence[Port], *, clock: str, reset_n: str | None, keep: Mapping[str, Value]
) -> Netlist:
    """`keep` names values that become wires of the top module, although nothing reads them."""
    return _Elaboration(clock, reset_n).run(hdl.elaborated(design), ports, keep)


class _Elaboration:
    def __init__(self, clock: str, reset_n: str | None) -> None:
        self.graph, self.drivers = Graph(), Drivers()
        self.top = Scope("", None)
        self.clock = Wire(clock, 1, self.top)
        self.ports = [self.clock]
        self.reset = self.graph.const(0, 1)
        if reset_n is not None:
            self.ports.append(Wire(reset_n, 1, self.top))
            self.reset = self.read(Wire("reset", 1, self.top, self.graph.invert(self.read(self.ports[-1]))))
        self.lower = Lowering(self.graph, self.drivers, self.read(self.clock), self.reset)
        self.clocked: dict[Scope, list[Statement]] = {}
        self.live: set[object] = set()

    def read(self, wire: Wire) -> Node:
        return self.graph.node("wire", wire.width, attr=wire)

    def run(self, fragment: Any, ports: Sequence[Port], keep: Mapping[str, Value]) -> Netlist:
        body = hdl.contents(fragment)
        assert isinstance(body, hdl.ModuleBody)
        self.collect(body, self.top)
        pins = [Wire(port.name, len(port.value), self.top) for port in ports]
        for port, pin in zip(ports, pins, strict=True):
            if port.is_input:
                self.drivers.bind(port.value, self.read(pin), self.top)
        for port, pin in zip(ports, pins, strict=True):
            if not port.is_input:
                pin.value = self.lower(port.value)
                pin.remark = remark_on(port.value)
        kept = [Wire(name, len(value), self.top, self.lower(value)) for name, value in keep.items()]
        self.mark(self.read(wire) for wire in pins + kept)
        for scope, statements in self.clocked.items():
            scope.messages = list(self.messages(statements, []))
            self.mark(node for message in scope.messages for node in message.nodes())
        for scope in self.top.walk():
            scope.wires.sort(key=lambda node: node.serial)
            scope.registers.sort(key=lambda register: self.read(register).serial)
            scope.clocked = self.clocked_logic(self.clocked.get(scope, [])) + self.resets(scope.registers)
        unmerged = wires_between_adders(node for node in self.live if isinstance(node, Node))
        return Netlist(
            self.top, self.clock, self.reset, self.ports + pins, kept, unmerged, Origin(fragment, ports, keep)
        )

    def collect(self, body: hdl.ModuleBody, scope: Scope) -> None:
        scope.job = job_among(body.origins)
        scope.prints = any(getattr(origin, "prints", False) is True for origin in body.origins)
        for domain, statements in body.domains.items():
            if domain not in ("comb", "sync"):
                raise ValueError(f"{scope.name} uses the clock domain {domain!r}")
            plain = self.drivers.add(statements, scope, clocked=domain == "sync")
            if domain == "sync":
                self.clocked[scope] = plain
        for name, child in body.children:
            match hdl.contents(child):
                case hdl.MemoryCell() as memory:
                    self.add_memory(name or "memory", memory, scope)
                case hdl.InstanceCell() as instance:
                    self.add_cell(name or "instance", instance, scope, instance.outputs)
                case inner:
                    scope.children.append(Scope(name or "part", scope))
                    self.collect(inner, scope.children[-1])

    def add_memory(self, name: str, memory: hdl.MemoryCell, scope: Scope) -> None:
        for kind, ports in (("read", memory.reads), ("write", memory.writes)):
            for port in ports:
                for role, signal in (("address", port.address), ("data", port.data), ("enable", port.enable)):
                    self.lower.pins[id(signal)] = f"{name}_{kind}_{role}"
        self.add_cell(name, memory, scope, {number: port.data for number, port in enumerate(memory.reads)})

    def add_cell(
        self, name: str, contents: hdl.MemoryCell | hdl.InstanceCell, scope: Scope, outputs: Mapping[Any, Value]
    ) -> None:
        cell = _Cell(name, contents, scope, {})
        for port, target in outputs.items():
            label, attributes = (target.name, target.attrs) if isinstance(target, Signal) else (name, {})
            label = self.lower.pins.setdefault(id(target), label)
            cell.outputs[port] = Wire(
                label, len(target), scope, source=cell, attributes=attributes, remark=remark_on(target)
            )
            self.drivers.bind(target, self.read(cell.outputs[port]), scope)

    def mark(self, roots: Iterable[Node]) -> None:
        """Put everything that the roots depend on into its scope."""
        pending = list(roots)
        while pending:
            node = pending.pop()
            if node in self.live:
                continue
            self.live.add(node)
            pending += node.args
            if node.op != "wire":
                continue
            wire: Wire = node.attr
            source = wire.source
            if wire.value is not None:
                wire.scope.wires.append(node)
                pending.append(wire.value)
            elif source is not None and source not in self.live:
                self.live.add(source)
                if isinstance(source, Driver):
                    wire.scope.registers.append(wire)
                    pending += nodes_of(self.clocked_logic(source.statements) + self.resets([wire]))
                elif isinstance(source, _Cell):
                    cell = source.contents
                    is_memory = isinstance(cell, hdl.MemoryCell)
                    pending += self.ram(source, cell) if is_memory else self.instance(source, cell)

    def clocked_logic(self, statements: list[Statement]) -> list[Store | If]:
        """The statements that can happen and that drive a live register."""
        logic: list[Store | If] = []
        for statement in statements:
            if isinstance(statement, Assignment) and statement.driver in self.live:
                lo, width = statement.offset, statement.hi - statement.lo
                value = self.graph.window(*self.lower.word(statement.source), lo, lo + width)
                logic.append(Store(self.lower.registers[statement.driver], statement.lo, value))
            if not isinstance(statement, Branch):
                continue
            arms: list[tuple[Node | None, list[Store | If]]] = []
            for patterns, body in statement.cases:
                condition = self.graph.matches(self.lower(statement.test), patterns)
                if condition.value != 0:
                    arms.append((None if condition.value else condition, self.clocked_logic(body)))
                if condition.value:
                    break
            while arms and not arms[-1][1]:
                arms.pop()
            if arms:
                logic += arms[0][1] if arms[0][0] is None else [If(arms)]
        return logic

    def messages(self, statements: list[Statement], path: list[tuple[Branch, int]]) -> Iterator[Message]:
        """`path` has the case that is taken of each branch round the statements. Nothing is printed in reset."""
        g = self.graph
        for statement in statements:
            if isinstance(statement, Branch):
                for taken, (_, body) in enumerate(statement.cases):
                    yield from self.messages(body, [*path, (statement, taken)])
            elif isinstance(statement, hdl.Print):
                terms = [g.invert(self.reset)]
                for branch, taken in path:
                    fits = [g.matches(self.lower(branch.test), patterns) for patterns, _ in branch.cases[: taken + 1]]
                    terms += [*map(g.invert, fits[:-1]), fits[-1]]
                parts = [chunk if isinstance(chunk, str) else self.shown(*chunk) for chunk in statement.chunks]
                yield Message(reduce(partial(g.binary, "&"), terms), parts)

    def shown(self, value: Value, spec: str) -> Shown:
        remark = remark_on(value)
        return Shown(self.lower(value), value.shape().signed, spec, real=bool(remark and remark.real))

    def resets(self, registers: list[Wire]) -> list[Store | If]:
        stores: list[Store | If] = [
            Store(register, 0, self.graph.const(register.init, register.width))
            for register in registers
            if isinstance(register.source, Driver) and not register.source.signal.reset_less
        ]
        return [If([(self.reset, stores)])] if stores and self.reset.op != "const" else []

    def ram(self, cell: _Cell, memory: hdl.MemoryCell) -> Iterable[Node]:
        g = self.graph

        def address(port: hdl.ReadPort | hdl.WritePort) -> Node:
            return self.lower(port.address) if len(port.address) else g.const(0, 1)

        writes = []
        for port in memory.writes:
            enables, data, size = self.lower(port.enable), self.lower(port.data), port.granularity
            lanes = [
                (g.slice(enables, k, k + 1), k * size, g.slice(data, k * size, (k + 1) * size))
                for k in range(enables.width)
            ]
            writes.append(WritePort(address(port), lanes))
        reads = [
            ReadPort(
                data,
                address(port),
                self.lower(port.enable) if port.clocked else None,
                [writes[index] for index in port.transparent_for],
            )
            for port, data in zip(memory.reads, cell.outputs.values(), strict=True)
        ]
        ram = Ram(cell.name, reads[0].data.width, memory.contents, memory.attributes, writes, reads)
        cell.scope.rams.append(ram)
        return ram.nodes()

    def instance(self, cell: _Cell, instance: hdl.InstanceCell) -> Iterable[Node]:
        inputs = {port: self.lower(value) for port, value in instance.inputs.items()}
        cell.scope.instances.append(Instance(cell.name, instance.module, instance.attributes, inputs, cell.outputs))
        return inputs.values()
