"""Wires of the top module that the simulator watches. They drive nothing, so synthesis drops them."""

from dataclasses import dataclass
from typing import Literal

from ipgen.errors import Span
from ipgen.ir.attributes import Channel, LiveRegister, Text
from ipgen.ir.stages import Path


@dataclass(frozen=True)
class KernelProbe:
    """`start` and `done` last a cycle. `running` is high from the cycle after `start` to that of `done`."""

    start: str
    running: str
    done: str
    fault: str | None = None  # in a debug build: 0, or the number of the check that has failed


@dataclass(frozen=True)
class WaitProbe:
    """`wire` is high while the pipe operation at `span` holds up `interface.kernels[kernel]`."""

    wire: str
    kernel: int
    span: Span
    channel: Channel
    direction: Literal["read", "write"]
    stage: Path = ()


@dataclass(frozen=True)
class PipeProbe:
    """How many elements a pipe holds, and whether one enters or leaves it in this cycle."""

    channel: Channel
    level: str
    push: str
    pop: str


@dataclass(frozen=True)
class CacheProbe:
    """Each wire has a bit for each port, which is high in a cycle when that has a read, or a miss."""

    kernel: int
    array: str
    ports: int
    reads: str
    misses: str


@dataclass(frozen=True)
class PrintProbe:
    text: Text
    happens: str
    values: str


@dataclass(frozen=True)
class AccessProbe:
    """One process's accesses to a register. Each wire has a bit for each, in program order.

    `passes` is high as an iteration passes the access, and `made` then says whether its guard holds.
    """

    kernel: int
    stage: Path
    passes: str
    made: str
    writes: tuple[tuple[bool, ...], ...]  # for each pipeline, whether each of its accesses is a write
    apart: int  # iterations, at most, between two accesses of one pipeline

    @property
    def is_write(self) -> list[bool]:
        return [write for pipeline in self.writes for write in pipeline]

    @property
    def is_first(self) -> list[bool]:
        return [not at for pipeline in self.writes for at in range(len(pipeline))]

    @property
    def beside_a_write(self) -> list[bool]:
        return [any(pipeline) for pipeline in self.writes for _ in pipeline]


@dataclass(frozen=True)
class RegisterProbe:
    register: LiveRegister
    host_writes: str
    host_reads: str
    accesses: tuple[AccessProbe, ...]


@dataclass(frozen=True)
class Probes:
    kernels: tuple[KernelProbe, ...]  # in the order of `interface.kernels`
    waits: tuple[WaitProbe, ...]
    pipes: tuple[PipeProbe, ...]  # `interface.pipes`, then `interface.streams`
    caches: tuple[CacheProbe, ...] = ()
    prints: tuple[PrintProbe, ...] = ()
    registers: tuple[RegisterProbe, ...] = ()  # in the order of `interface.live`
