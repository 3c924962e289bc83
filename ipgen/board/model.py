"""What a board offers an IP, as data."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ipgen.errors import BoardError

MemoryKind = Literal["host", "device"]


@dataclass(frozen=True)
class BoardMemory:
    """One global memory. Its banks adjoin, so together they are one range of addresses."""

    name: str
    id: int | None
    kinds: frozenset[MemoryKind]
    default: bool
    data_width: int
    max_burst: int  # beats
    latency: int | None  # cycles; None if the spec gives no figure
    base: int
    size: int  # bytes
    waitrequest_allowance: int = 0
    readable: bool = True
    writable: bool = True
    line: int = field(default=0, compare=False)


@dataclass(frozen=True)
class BoardChannel:
    """A stream between the board and the IP. `direction` is as the IP sees it."""

    name: str
    direction: Literal["in", "out"]
    width: int
    line: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Board:
    name: str
    memories: tuple[BoardMemory, ...]
    channels: tuple[BoardChannel, ...] = ()
    path: Path | None = field(default=None, compare=False)

    @property
    def default_memory(self) -> BoardMemory | None:
        return next((memory for memory in self.memories if memory.default), next(iter(self.memories), None))

    def location_of(self, memory: BoardMemory) -> int:
        """The buffer location that names a memory: its id, else its index."""
        if memory.id is not None:
            return memory.id
        return next(index for index, other in enumerate(self.memories) if other is memory)

    def select(self, location: int, kind: MemoryKind) -> BoardMemory | None:
        """The memory that serves a location, or None if the board has none of that kind."""
        if len(self.memories) == 1:
            return self.memories[0]
        by_id = [memory for memory in self.memories if memory.id == location]
        named = by_id or [memory for memory in self.memories[location : location + 1] if memory.id is None]
        return next((memory for memory in (*named, *self.memories) if kind in memory.kinds), None)

    def error(self, message: str, about: BoardMemory | BoardChannel | None = None) -> BoardError:
        position = f"{self.path}:{about.line}" if about else self.path
        return BoardError(f"{position}: error: {message}")
