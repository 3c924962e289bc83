"""The constraint graph of a pipeline: its tasks, and which must come how many stages after which."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

from ipgen.analysis.guards import Literal
from ipgen.ir.nodes import Carry, Kind, Loop, Op
from ipgen.schedule.live import writes_ram
from ipgen.schedule.timing import Timing

BLOCKING = frozenset({Kind.RECEIVE, Kind.SEND, Kind.OPEN, Kind.NEXT, Kind.REQUEST, Kind.REPLY, Kind.WRITE, Kind.DRAIN})


def may_wait(op: Op) -> bool:
    return op.kind in BLOCKING or writes_ram(op)


class Mark(Enum):
    START = auto()  # an iteration enters the pipeline
    AGAIN = auto()  # it is known whether another follows


@dataclass(frozen=True, eq=False)
class Address:
    """What an interlock compares of one access: its index, and those parts of its guard that are known in time."""

    index: Op
    conditions: tuple[Literal, ...]


@dataclass(frozen=True)
class Interlock:
    """A read sees each of `writes` `latency` cycles on, and needs those of `distance` or more iterations before."""

    read: Address
    writes: dict[Op, Address]
    latency: int
    distance: int


Task = Op | Carry | Mark | Address  # a Carry is the update of its register; its `current` is the read


class Why(Enum):
    DATA = auto()
    CARRY = auto()
    CONTROL = auto()
    PORT = auto()  # the two use one port, or are pipe operations that must be in different stages
    PIPES = auto()  # two pipe operations keep their order. They may share a stage, at the cost of a register
    STORED = auto()  # a GET may need what a SET wrote
    LIVE = auto()  # an access to a live register must follow an UPDATE
    INTERLOCK = auto()  # addresses are compared before a read
    ORDER = auto()  # any other order between accesses to memory
    ROUND_TRIP = auto()  # from a REQUEST to its REPLY, or from a call of another process to its answer


@dataclass(frozen=True, eq=False, slots=True)
class Edge:
    """`sink`, `distance` iterations later, starts at least `latency` stages after `source`.

    On a DATA edge it instead needs the source's result `setup_ps` before the end of its stage.
    """

    source: Task
    sink: Task
    why: Why
    latency: int = 0
    distance: int = 0
    setup_ps: int = 0


@dataclass
class Graph:
    """`timings` has the tasks in an order that every edge of distance 0 follows."""

    loop: Loop | None
    timings: dict[Task, Timing] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    read_ports: dict[Op, int] = field(default_factory=dict)  # which of its RAM's ports each GET uses
    post_adders: dict[Op, list[Op]] = field(default_factory=dict)  # each sum in a DSP, with its product and its casts
    isolated: set[Op] = field(default_factory=set)  # products that need their own copies of steady operands
    indices: dict[Op, Op] = field(default_factory=dict)  # of the accesses that an interlock could compare
    interlocks: dict[Op, Interlock] = field(default_factory=dict)  # of each read that has one
    snooping: set[Op] = field(default_factory=set)  # the reads of registers that happen in the stage of their result
    forwarded: dict[Op, list[Op]] = field(default_factory=dict)  # the writes whose data each read takes within a stage

    @property
    def operations(self) -> list[Op]:
        return [task for task in self.timings if isinstance(task, Op)]

    def order(self, source: Task, sink: Task, why: Why, latency: int, distance: int = 0) -> None:
        if not distance or (self.loop and source is not sink):
            self.edges.append(Edge(source, sink, why, latency, distance))

    def flow(self, value: Op, sink: Task, setup_ps: int) -> None:
        if value in self.timings:  # all else is steady while the pipeline runs
            self.edges.append(Edge(value, sink, Why.DATA, setup_ps=setup_ps))
