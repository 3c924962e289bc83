"""What a board offers an IP, as data."""

from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Literal

from ipgen.board.timing import Timing
from ipgen.errors import BoardError
from ipgen.targets import Part, known_part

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
    write_ack: bool = False
    address_width: int | None = None  # bits that a port must have, where the range alone would give it fewer
    timing: Timing | None = None  # of each bank
    bank_sizes: tuple[int, ...] = ()  # in the order of their addresses, if there are several
    interleaved_bytes: int | None = 0  # that go to one bank before the next. None if the spec's figure is no number
    line: int = field(default=0, compare=False)

    @property
    def banks(self) -> list[tuple[int, int]]:
        """The base and the size of each."""
        sizes = self.bank_sizes or (self.size,)
        return list(zip(accumulate(sizes, initial=self.base), sizes, strict=False))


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
    device: str | None = None  # the FPGA, as the spec names it

    @property
    def part(self) -> Part | None:
        """None if the spec names no device, or one that ipgen does not know."""
        return known_part(self.device) if self.device else None

    @property
    def default_memory(self) -> BoardMemory | None:
        return next((memory for memory in self.memories if memory.default), next(iter(self.memories), None))

    def location_of(self, memory: BoardMemory) -> int:
        """The buffer location that names a memory: its id, else its index."""
        if memory.id is not None:
            return memory.id
        return next(index for index, other in enumerate(self.memories) if other is memory)

    def select(self, location: int, kind: MemoryKind | None) -> BoardMemory | None:
        """The memory that serves a location, if any does. With no kind, an id decides; failing that, device memory."""
        if len(self.memories) == 1:
            return self.memories[0]
        by_id = [memory for memory in self.memories if memory.id == location]
        if by_id and kind is None:
            return by_id[0]
        named = by_id or [memory for memory in self.memories[location : location + 1] if memory.id is None]
        fitting = [memory for memory in (*named, *self.memories) if (kind or "device") in memory.kinds]
        if kind is None:
            fitting += named
        return next(iter(fitting), None)

    def error(self, message: str, about: BoardMemory | BoardChannel | None = None) -> BoardError:
        position = f"{self.path}:{about.line}" if about else self.path
        return BoardError(f"{position}: error: {message}")
