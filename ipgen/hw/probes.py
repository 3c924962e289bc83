"""Wires of the top module that the simulator watches. They drive nothing, so synthesis drops them."""

from dataclasses import dataclass
from typing import Literal

from ipgen.errors import Span
from ipgen.ir.attributes import Channel


@dataclass(frozen=True)
class KernelProbe:
    """`start` and `done` last a cycle. `running` is high from the cycle after `start` to that of `done`."""

    start: str
    running: str
    done: str


@dataclass(frozen=True)
class WaitProbe:
    """`wire` is high while the pipe operation at `span` holds up `interface.kernels[kernel]`."""

    wire: str
    kernel: int
    span: Span
    channel: Channel
    direction: Literal["read", "write"]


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
class Probes:
    kernels: tuple[KernelProbe, ...]  # in the order of `interface.kernels`
    waits: tuple[WaitProbe, ...]
    pipes: tuple[PipeProbe, ...]  # `interface.pipes`, then `interface.streams`
    caches: tuple[CacheProbe, ...] = ()
