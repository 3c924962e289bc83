"""A design as the Verilog will have it: modules of wires, registers, memories and instances."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from amaranth import Elaboratable, Value

from ipgen.emit.verilog.graph import Node
from ipgen.hw.remarks import Remark

Attributes = dict[str, int | str]  # the Amaranth object's own dictionary


@dataclass(eq=False)
class Wire:
    """A named word. It is continuously assigned if it has a `value`; otherwise `source` drives it, or a pin does."""

    name: str
    width: int
    scope: Scope
    value: Node | None = None
    source: object = None
    init: int = 0
    attributes: Attributes = field(default_factory=dict)
    remark: Remark | None = None


@dataclass(eq=False)
class Store:
    """At the clock edge, `value` goes into `register` from bit `lo` up."""

    register: Wire
    lo: int
    value: Node


@dataclass(eq=False)
class If:
    """The first arm whose condition holds. Only the last can have None, which is `else`."""

    arms: list[tuple[Node | None, list[Store | If]]]


def nodes_of(statements: Sequence[Store | If]) -> Iterator[Node]:
    for statement in statements:
        if isinstance(statement, Store):
            yield statement.value
            continue
        for condition, body in statement.arms:
            if condition is not None:
                yield condition
            yield from nodes_of(body)


class Shown(NamedTuple):
    """A value in a message, with Python's format specification. A `real` one is the bits of a double."""

    value: Node
    signed: bool
    spec: str
    real: bool


@dataclass(eq=False)
class Message:
    """Text that a simulator prints at the clock edge, if `condition` holds."""

    condition: Node
    parts: list[str | Shown]

    def nodes(self) -> list[Node]:
        return [self.condition, *(part.value for part in self.parts if isinstance(part, Shown))]


@dataclass(eq=False)
class WritePort:
    address: Node
    lanes: list[tuple[Node, int, Node]]  # enable, lowest bit, data


@dataclass(eq=False)
class ReadPort:
    data: Wire
    address: Node
    enable: Node | None  # None if it is not clocked
    transparent_for: list[WritePort]


@dataclass(eq=False)
class Ram:
    name: str
    width: int
    contents: Sequence[int]
    attributes: Attributes
    writes: list[WritePort]
    reads: list[ReadPort]

    def nodes(self) -> Iterator[Node]:
        for write in self.writes:
            yield write.address
            for enable, _, data in write.lanes:
                yield from (enable, data)
        for read in self.reads:
            yield read.address
            if read.enable is not None:
                yield read.enable


@dataclass(eq=False)
class Instance:
    """A use of a module that is written once, however often it is used."""

    name: str
    module: str
    attributes: Attributes
    inputs: dict[str, Node]
    outputs: dict[str, Wire]


@dataclass(eq=False)
class Scope:
    """One module of the hierarchy, with only what its design's outputs depend on."""

    name: str
    parent: Scope | None
    job: str = ""
    prints: bool = False  # whether its messages are a kernel's
    children: list[Scope] = field(default_factory=list)
    wires: list[Node] = field(default_factory=list)  # those with a value, each after those that it reads
    registers: list[Wire] = field(default_factory=list)
    clocked: list[Store | If] = field(default_factory=list)
    rams: list[Ram] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)

    def walk(self) -> Iterator[Scope]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Port:
    name: str
    is_input: bool
    value: Value


@dataclass(frozen=True)
class Origin:
    """The elaborated design that a netlist was made from, which a proof can give to Amaranth's own backend."""

    design: Elaboratable
    ports: Sequence[Port]
    kept: Mapping[str, Value]


@dataclass(eq=False)
class Netlist:
    top: Scope
    clock: Wire
    reset: Node
    ports: list[Wire]  # an output has a value
    kept: list[Wire]  # wires of the top module that must keep their names
    unmerged: set[Wire]  # see `adders.py`
    origin: Origin
