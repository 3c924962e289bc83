"""What an IP did in a simulation, as data. Times are cycles from the moment that the queue was made."""

from collections.abc import Mapping
from dataclasses import dataclass

from ipgen.errors import Span


@dataclass(frozen=True)
class Traffic:
    """What passed through one memory port. A beat is one word of the bus."""

    read_bursts: int = 0
    read_beats: int = 0
    write_bursts: int = 0
    write_beats: int = 0


@dataclass(frozen=True)
class Cost:
    """How often something happened in a DRAM or on a link, and the cycles that it took from moving data."""

    cause: str
    count: int
    cycles: int


@dataclass(frozen=True)
class PortActivity:
    """Counts for each bucket of time. In a stall cycle the port has work offered or under way, but moves no beat."""

    traffic: Traffic
    read_beats: tuple[int, ...]
    write_beats: tuple[int, ...]
    stall_cycles: tuple[int, ...]
    model: str = "ideal"  # the memory that the simulation imitated, in words
    costs: tuple[Cost, ...] = ()


@dataclass(frozen=True)
class Wait:
    """How long the pipe operation at `span` held up its kernel."""

    kernel: str
    pipe: str
    direction: str  # "read" or "write"
    span: Span
    cycles: int


@dataclass(frozen=True)
class PipeFill:
    """`wanted` is a depth that would have kept its reader busy, if its own did not."""

    pipe: str
    depth: int
    peak: int
    wanted: int | None = None

    @property
    def advice(self) -> str | None:
        if self.wanted is None:
            return None
        cause = f"the writer of the pipe {self.pipe!r} waited for room, and that starved its reader"
        return f"{cause}; give it depth={self.wanted}"


@dataclass(frozen=True)
class CacheUse:
    """A miss is a read that went to memory."""

    kernel: str
    array: str
    reads: int
    misses: int

    @property
    def hit_rate(self) -> float:
        return 1 - self.misses / self.reads if self.reads else 0


@dataclass(frozen=True)
class Call:
    kernel: str
    start: int
    done: int


@dataclass(frozen=True)
class Activity:
    simulator: str
    cycles: int
    bucket_cycles: int  # the last bucket may be shorter
    ports: Mapping[int, PortActivity]  # by buffer location
    waits: tuple[Wait, ...]
    pipes: tuple[PipeFill, ...]
    calls: tuple[Call, ...]
    caches: tuple[CacheUse, ...] = ()  # in the order of the report's
