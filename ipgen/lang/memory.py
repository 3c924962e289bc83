"""Annotations that say where an array argument lives, and how it is reached."""

from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class Memory:
    """One global memory, and so one bus interface. A field left None comes from `build`, or from the board."""

    buffer_location: int
    _: KW_ONLY
    kind: str | None = None
    bus: str | None = None
    data_width: int | None = None
    address_width: int | None = None
    max_burst: int | None = None
    latency: int | None = None
    write_ack: bool | None = None  # on Avalon: a write has landed only when the `writeack` pin says so
    coherent: bool | None = None  # on AXI4: AxCACHE asks to snoop the processor's caches
    secure: bool | None = None  # on AXI4: False sets AxPROT's non-secure bit
    bank: int | None = None  # on a board memory of several banks: the one that holds it, which gets its own port


@dataclass(frozen=True)
class Local:
    """Marks an argument of an ND-range kernel as work-group storage of at most `max_size` elements."""

    max_size: int = 1024


@dataclass(frozen=True)
class Cache:
    """Gives an argument's reads a cache of `entries` elements, a power of two, unless they stream. 0 allows it none."""

    entries: int


@dataclass(frozen=True, init=False)
class Shape:
    """Fixes an argument's rank, and the length of each axis that is not None. A fixed axis has no register."""

    lengths: tuple[int | None, ...]

    def __init__(self, *lengths: int | None) -> None:
        object.__setattr__(self, "lengths", lengths)
