"""Prints netlists as Verilog-2005 modules, in the idioms from which tools infer enables, resets and RAMs."""

from __future__ import annotations

import json
import math
import textwrap
from collections.abc import Iterator, Sequence

from ipgen.emit.verilog.comments import comment, headed
from ipgen.emit.verilog.expressions import Expressions, declaration, literal, select
from ipgen.emit.verilog.graph import Node
from ipgen.emit.verilog.messages import write_statements
from ipgen.emit.verilog.names import Namespace
from ipgen.emit.verilog.netlist import (
    Attributes,
    If,
    Instance,
    Netlist,
    Ram,
    ReadPort,
    Scope,
    Store,
    Wire,
    WritePort,
    nodes_of,
)
from ipgen.hw.remarks import NO_SECTION, Section

LINE_LENGTH = 120

_RESET = Section((), ("Reset",))

# Vitis requires this pin's name, and Verilator warns about it, however it is spelt, as a word of old C++ compilers.
_VENDOR_NAME = "/* verilator lint_off SYMRSVDWORD */ {} /* verilator lint_on SYMRSVDWORD */"

QUIET = "IPGEN_QUIET"  # the macro that keeps a simulator from giving the kernels' prints

_LONGEST_LOOP = 4096  # iterations. Quartus refuses to unroll more than 5,000


class Printer:
    """One file. Modules with the same text are printed once."""

    def __init__(self, name: str, taken: Sequence[str] = ()) -> None:
        self.name = name
        # The name goes last: Icarus takes a macro such as `linear_KEEP` for the directive `line`.
        self.simulation = f"IPGEN_SIMULATION_{name}"
        self.keep = f"IPGEN_KEEP_{name}"
        self.netlists: dict[str, Netlist] = {}
        self.identifiers: dict[Wire | Ram | Instance | Scope, str] = {}  # of each, in the module that declares it
        self._names = Namespace([name, *taken])
        self._submodules: dict[tuple[str, str], str] = {}
        self._modules: list[str] = []

    def add(self, name: str, netlist: Netlist) -> None:
        self.netlists[name] = netlist
        inputs = {wire for wire in netlist.ports if wire.value is None}
        text = _Module(self, netlist, netlist.top, name).print(netlist.ports, inputs)
        self._append(netlist.top.job, name, text)

    def submodule(self, scope: Scope, text: str) -> str:
        key = scope.job, text
        if key not in self._submodules:
            self._submodules[key] = self._names.fresh(_path(scope), prefix=f"{self.name}__")
            self._append(scope.job, self._submodules[key], text)
        return self._submodules[key]

    def _append(self, job: str, name: str, text: str) -> None:
        heading = f"{comment(job)}\n" if job else ""
        self._modules.append(f"{heading}module {name} {text}")

    def text(self) -> str:
        head = f"""\
            // Written by ipgen for {self.name}. Change its kernels and build it again, rather than editing this file.

            `timescale 1ns / 1ps

            // Simulators get RAMs that start at zero and answer every address. Synthesis need not pay for either.
            `ifndef SYNTHESIS
            `ifndef ALTERA_RESERVED_QIS
            `define {self.simulation}
            `endif
            `endif

            // Keeps Yosys from moving chained adders off the carry chains.
            `ifdef YOSYS
            `define {self.keep} (* keep *)
            `else
            `define {self.keep}
            `endif
            """
        tail = f"`ifdef {self.simulation}\n`undef {self.simulation}\n`endif\n`undef {self.keep}\n"
        return "\n".join([textwrap.dedent(head), *self._modules, tail])


class _Module:
    """A scope's text, from its port list on. Its ports are the wires that cross its boundary."""

    def __init__(self, printer: Printer, netlist: Netlist, scope: Scope, name: str) -> None:
        self.printer, self.netlist, self.scope = printer, netlist, scope
        self.wires = sorted(scope.wires, key=lambda node: _order(node.attr))
        assigned, connected = list(self.assigned()), list(self.connected())
        self.users = [user for user, _ in assigned + connected]
        self.expression = Expressions([root for _, root in assigned], [root for _, root in connected])
        self.children = [_Module(printer, netlist, child, name) for child in scope.children]
        self.inside = {scope, *(inner for child in self.children for inner in child.inside)}
        self.reads = dict.fromkeys([netlist.clock] if self.is_clocked() else []) | self.expression.wires
        self.readers = {wire: child.scope for child in self.children for wire in child.inputs}
        self.reads |= dict.fromkeys(self.readers)
        self.inputs = [wire for wire in self.reads if wire.scope not in self.inside]
        self.names = {wire: wire.name for wire in netlist.ports + netlist.kept if scope is netlist.top}
        self.namespace = Namespace([name, *self.names.values()])

    def assigned(self) -> Iterator[tuple[Wire, Node]]:
        """Each right-hand side and condition, after the wire or the register that it is for."""
        yield from ((node.attr, node.attr.value) for node in self.wires)
        for statement in self.scope.clocked:
            register = _first_register(statement)
            yield from ((register, node) for node in nodes_of([statement]))

    def connected(self) -> Iterator[tuple[Wire, Node]]:
        for ram in self.scope.rams:
            yield from ((ram.reads[0].data, node) for node in ram.nodes())
        for instance in self.scope.instances:
            yield from ((_first_output(instance), node) for node in instance.inputs.values())
        yield from ((self.netlist.clock, node) for message in self.scope.messages for node in message.nodes())

    def is_clocked(self) -> bool:
        if self.scope.clocked or self.scope.messages:
            return True
        return any(ram.writes or any(read.enable for read in ram.reads) for ram in self.scope.rams)

    def name(self, wire: Wire) -> str:
        if wire not in self.names:
            self.names[wire] = self.namespace.fresh(self.prefix(wire) + wire.name)
        return self.names[wire]

    def prefix(self, wire: Wire) -> str:
        """The name of the module that a wire comes from or goes to, where that makes it clearer."""
        owner, remark = wire.scope, wire.remark
        if owner is self.scope:
            return f"{self.readers[wire].name}_" if remark and remark.pin and wire in self.readers else ""
        if owner.parent is None or owner is self.scope.parent or (remark and remark.unique):
            return ""
        return f"{owner.name}_"

    def print(self, ports: list[Wire], inputs: set[Wire]) -> str:
        scope, name = self.scope, self.name
        reads = [read for ram in scope.rams for read in ram.reads]
        registers = dict.fromkeys(scope.registers, True) | {read.data: False for read in reads if read.enable}
        own = [*registers, *(node.attr for node in scope.wires), *(read.data for read in reads)]
        own += [wire for instance in scope.instances for wire in instance.outputs.values()]
        needed = dict.fromkeys([*own, *self.reads, *ports])
        for wire in needed:
            name(wire)
        self.printer.identifiers.update((wire, name(wire)) for wire in own)
        self.expression.write(name, lambda user: self.namespace.fresh(f"{name(self.users[user])}_term"))

        def declare(wire: Wire, direction: str = "") -> str:
            init = f" = {literal(wire.init, wire.width)}" if registers.get(wire) else ""
            attributes = _attributes(wire.attributes) if wire.scope is scope else ""
            if wire.scope is scope and wire in self.netlist.unmerged:
                attributes += f"`{self.printer.keep} "
            kind = "reg" if wire in registers else "wire"
            text = f"{attributes}{direction}{kind} {declaration(wire.width)}{name(wire)}{init}"
            is_pin = direction and scope.parent is None
            return _VENDOR_NAME.format(text) if is_pin and wire.name == "interrupt" else text

        head = [declare(wire, "input " if wire in inputs else "output ") for wire in ports]
        internal = needed.keys() - ports
        declared = sorted((wire for wire in needed if wire in internal), key=_order)
        temporaries = [f"wire {declaration(term.width)}{term.name};" for term in self.expression.temporaries]
        sections = [
            [f"{declare(wire)};" for wire in declared] + temporaries,
            list(headed(self.combinational())),
            self.always(list(headed(self.sequential()))),
            self.messages(),
            *(self.ram(ram) for ram in scope.rams),
            *(self.child(child, needed) for child in self.children),
        ]
        body = "".join(_paragraph(section) for section in sections if section)
        return "(\n" + ",\n".join(_indent(head)) + f"\n);\n{body}\nendmodule\n"

    def combinational(self) -> list[tuple[Section | None, list[str]]]:
        """Assignments and instances, in the order that their remarks ask for, or else that of the data's flow."""
        parts: list[tuple[Wire, float, list[str]]] = []
        for node in self.wires:
            wire = node.attr
            parts.append((wire, node.serial, [f"assign {self.name(wire)} = {self.expression(wire.value)};"]))
        for term in self.expression.temporaries:
            parts.append((self.users[term.user], term.serial, [f"assign {term.name} = {term.text};"]))
        for instance in self.scope.instances:
            connections = {port: self.expression(node) for port, node in instance.inputs.items()}
            connections |= {port: self.name(wire) for port, wire in instance.outputs.items()}
            lines = self.instantiate(_attributes(instance.attributes) + instance.module, instance, connections)
            parts.append((_first_output(instance), math.inf, lines))
        parts.sort(key=lambda part: (_order(part[0]), part[1]))
        return [(wire.remark and wire.remark.section, lines) for wire, _, lines in parts]

    def sequential(self) -> list[tuple[Section | None, list[str]]]:
        """The clocked statements. Their order matters, so it stays."""
        parts = []
        for statement in self.scope.clocked:
            remark = _first_register(statement).remark
            is_reset = isinstance(statement, If) and statement.arms[0][0] is self.netlist.reset
            parts.append((_RESET if is_reset else remark and remark.section, self.statements([statement])))
        return parts

    def messages(self) -> list[str]:
        lines = [line for message in self.scope.messages for line in write_statements(message, self.expression)]
        if not lines:
            return []
        block = [f"`ifndef {QUIET}", *self.always(lines), "`endif"] if self.scope.prints else self.always(lines)
        return [f"`ifdef {self.printer.simulation}", *block, "`endif"]

    def child(self, child: _Module, needed: dict[Wire, None]) -> list[str]:
        outputs = [wire for wire in needed if wire.scope in child.inside]
        if not outputs and not any(scope.messages for scope in child.inside):
            return []
        ports = child.inputs + outputs
        module = self.printer.submodule(child.scope, child.print(ports, set(child.inputs)))
        return self.instantiate(module, child.scope, {child.name(wire): self.name(wire) for wire in ports})

    def instantiate(self, module: str, instance: Instance | Scope, connections: dict[str, str]) -> list[str]:
        lines = ",\n".join(f".{port}({value})" for port, value in connections.items()).splitlines()
        return [f"{module} {self.identify(instance)} (", *_indent(lines), ");"]

    def identify(self, part: Ram | Instance | Scope) -> str:
        name = self.printer.identifiers[part] = self.namespace.fresh(part.name)
        return name

    def always(self, lines: list[str]) -> list[str]:
        return [f"always @(posedge {self.name(self.netlist.clock)}) begin", *_indent(lines), "end"] if lines else []

    def statements(self, statements: list[Store | If]) -> list[str]:
        lines = []
        for statement in statements:
            if isinstance(statement, Store):
                register, lo = statement.register, statement.lo
                target = select(self.name(register), register.width, lo, lo + statement.value.width)
                lines.append(f"{target} <= {self.expression(statement.value)};")
                continue
            match statement.arms:
                case [(Node() as condition, [Store() as store])]:
                    lines.append(f"if ({self.expression(condition)}) {self.statements([store])[0]}")
                    continue
            for index, (condition, body) in enumerate(statement.arms):
                test = "" if condition is None else f"if ({self.expression(condition)}) "
                lines += [f"{'end else ' if index else ''}{test}begin", *_indent(self.statements(body))]
            lines.append("end")
        return lines

    def ram(self, ram: Ram) -> list[str]:
        name = self.identify(ram)
        return self.ram_words(ram, name) + self.ram_ports(ram, name)

    def ram_words(self, ram: Ram, name: str) -> list[str]:
        """Its declaration and its first contents. A simulator's copy has a word for every address."""
        depth = len(ram.contents)
        addresses = 1 << ram.reads[0].address.width
        zero = literal(0, ram.width)
        attributes = dict(ram.attributes)
        if "no_rw_check" in attributes:
            attributes |= {"no_rw_check": 1, "ramstyle": "no_rw_check"}  # as Yosys and Quartus spell it
        zeroed = attributes.pop("starts_at_zero", False)  # in hardware too
        words = f"{_attributes(attributes)}reg [{ram.width - 1}:0] {name}"
        given = depth if any(ram.contents) or not ram.writes else 0

        simulated = [f"{words} [0:{addresses - 1}];"]
        simulated += [f"initial {self.name(read.data)} = {zero};" for read in ram.reads if read.enable]
        zeroing = []
        if zeroed:
            k = self.namespace.fresh(f"{name}_index")
            runs = ((first, min(first + _LONGEST_LOOP, depth)) for first in range(0, depth, _LONGEST_LOOP))
            loops = (f"for ({k} = {first}; {k} < {end}; {k} = {k} + 1) {name}[{k}] = {zero};" for first, end in runs)
            zeroing = [f"integer {k};", "initial begin", *(f"  {loop}" for loop in loops), "end"]
        elif given < addresses:
            k = self.namespace.fresh(f"{name}_index")
            loop = f"for ({k} = {given}; {k} < {addresses}; {k} = {k} + 1)"
            simulated += [f"integer {k};", f"initial {loop} {name}[{k}] = {zero};"]
        lines = [
            f"`ifdef {self.printer.simulation}",
            *simulated,
            "`else",
            f"{words} [0:{depth - 1}];",
            "`endif",
            *zeroing,
        ]
        ones = (1 << ram.width) - 1
        lines += [
            f"initial {name}[{k}] = {literal(word & ones, ram.width)};" for k, word in enumerate(ram.contents[:given])
        ]
        return lines

    def ram_ports(self, ram: Ram, name: str) -> list[str]:
        lines, clocked = [], []
        for write in ram.writes:
            clocked += self.write(write, f"{name}[{self.expression(write.address)}]", ram.width)
        for read in ram.reads:
            word = f"{name}[{self.expression(read.address)}]"
            if read.enable is None:
                lines.append(f"assign {self.name(read.data)} = {word};")
            else:
                body = [f"{self.name(read.data)} <= {word};", *self.forward(read)]
                clocked += [f"if ({self.expression(read.enable)}) begin", *_indent(body), "end"]
        return lines + self.always(clocked)

    def write(self, port: WritePort, word: str, width: int) -> list[str]:
        return [
            f"if ({self.expression(enable)}) {select(word, width, lo, lo + data.width)} <= {self.expression(data)};"
            for enable, lo, data in port.lanes
        ]

    def forward(self, read: ReadPort) -> Iterator[str]:
        for write in read.transparent_for:
            yield f"if (({self.expression(write.address)}) == ({self.expression(read.address)})) begin"
            yield from _indent(self.write(write, self.name(read.data), read.data.width))
            yield "end"


def _order(wire: Wire) -> tuple[Section, int]:
    return (NO_SECTION, 0) if wire.remark is None else (wire.remark.section, wire.remark.position)


def _first_register(statement: Store | If) -> Wire:
    while isinstance(statement, If):
        statement = next(body[0] for _, body in statement.arms if body)
    return statement.register


def _first_output(instance: Instance) -> Wire:
    return next(iter(instance.outputs.values()))


def _path(scope: Scope) -> str:
    parent = scope.parent
    return scope.name if parent is None or parent.parent is None else f"{_path(parent)}_{scope.name}"


def _attributes(attributes: Attributes) -> str:
    pairs = [
        f"{key} = {json.dumps(value) if isinstance(value, str) else int(value)}" for key, value in attributes.items()
    ]
    return f"(* {', '.join(pairs)} *) " if pairs else ""


def _indent(lines: Sequence[str]) -> list[str]:
    return [line and f"  {line}" for line in lines]


def _paragraph(lines: Sequence[str]) -> str:
    return "\n" + "".join(f"{_fit(line)}\n" for line in _indent(lines))


def _fit(line: str) -> str:
    if len(line) <= LINE_LENGTH or '"' in line or line.lstrip().startswith("//"):
        return line
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    return textwrap.fill(line, LINE_LENGTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
