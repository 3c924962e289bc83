"""What the compiler made of each kernel, as data."""

from dataclasses import dataclass
from typing import Literal

from ipgen.errors import Span


@dataclass(frozen=True)
class Step:
    """One operation in a pipeline's schedule. It takes its operands in `stage` and is done `latency` stages later."""

    operation: str
    name: str  # of the variable, array or pipe, if it has one
    span: Span
    stage: int
    latency: int
    critical: bool  # whether it is on the cycle that limits the II


@dataclass(frozen=True)
class LoopReport:
    """A loop of the source. `ii` is None if it is not pipelined, and `cause` then says why; so it does if `ii` > 1."""

    span: Span
    ii: int | None
    depth: int  # stages
    unroll: int = 1
    flattened: tuple[Span, ...] = ()  # inner loops that run in the same pipeline
    cause: str | None = None
    remedy: str | None = None
    waits: bool = False  # whether an iteration may also wait a round trip to memory; `cause` says for what
    steps: tuple[Step, ...] = ()
    cuts: tuple[int, ...] = ()  # the stages before which iterations queue: for memory, or after running free
    interlocks: tuple[str, ...] = ()  # the arrays whose reads stall if a write to the same element is in the pipeline
    restarts: bool = False  # whether the loop round it waits a round trip to memory between its runs
    blocking: tuple[str, ...] = ()  # the arrays whose cache misses hold up the pipeline
    stage: tuple[int, ...] = ()  # its position in a `concurrently`, from 1, after those of the stages round that
    initializes: tuple[str, ...] = ()  # if it runs only once after reset: the State that it gives its initial value


@dataclass(frozen=True)
class AccessReport:
    """A read or write of an array argument. `reason` says why it does not burst."""

    span: Span
    array: str
    direction: Literal["read", "write"]
    burst: bool
    reason: str | None = None
    cached: bool = False
    assertion: str | None = None  # the `assert` statement that would let a read be made ahead


@dataclass(frozen=True)
class StorageReport:
    """An on-chip array or table. Each of its `banks` holds `depth` words of `width` bits.

    A pipe of blocks is listed with its writer, and its banks are its buffers.
    """

    span: Span
    name: str
    kind: Literal["registers", "ram", "rom"]
    depth: int
    width: int
    banks: int = 1
    role: Literal["array", "state", "blocks"] = "array"


@dataclass(frozen=True)
class CacheReport:
    """The cache of an argument, and of any that may overlap it. `spans` are the reads that go through it.

    Each port has a table of `entries` cells of up to `width` bits and, if the cache takes writes, a log of the latest.
    """

    array: str
    spans: tuple[Span, ...]
    entries: int
    width: int
    ports: int
    log_entries: int = 0


@dataclass(frozen=True)
class OperatorReport:
    """One costly operator, and the operations that take turns at it. `kind` is a key of `max_operators`."""

    kind: str
    bits: int  # of its widest operand
    spans: tuple[Span, ...]
    iterative: bool = False  # whether it takes several cycles over each operation, and starts no other meanwhile


@dataclass(frozen=True)
class InterleaveReport:
    """`depth` iterations of the loop at `span` take turns in the pipelines of its `inner` loops.

    As `strips` they keep in step, and as `threads` each has its own length. As `lanes` they only run side by side.
    They take `bits` of on-chip memory, with the tiles through which the `staged` arrays pass in order to burst.
    """

    span: Span
    inner: tuple[Span, ...]
    kind: Literal["lanes", "strips", "threads"]
    depth: int
    bits: int
    lanes: int = 1
    staged: tuple[str, ...] = ()


@dataclass(frozen=True)
class WideningReport:
    """The `lanes` that `optimize="speed"` has given the loop at `span`, and the `limit` that stopped more.

    A nest with its `inner` loops may have an `array` of them, rows by columns. It then works on a `block` of that many
    iterations of each loop at a time, from tiles of the `staged` arrays.
    """

    span: Span
    lanes: int
    limit: str
    inner: tuple[Span, ...] = ()
    array: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    staged: tuple[str, ...] = ()


@dataclass(frozen=True)
class OverlapReport:
    """The `stages` of the loop at `span` run side by side. Each is listed by its innermost loops.

    The arrays that they pass on have several `buffers`, which take `bits` more of on-chip memory.
    """

    span: Span
    stages: tuple[tuple[Span, ...], ...]
    buffers: tuple[tuple[str, int], ...]
    bits: int


@dataclass(frozen=True)
class StageReport:
    """A callable of the `concurrently` at `span`. Its `position` is the `stage` of its loops."""

    span: Span
    position: tuple[int, ...]
    name: str
    reads: tuple[str, ...]  # the names of pipes
    writes: tuple[str, ...]


@dataclass(frozen=True)
class ApproximationReport:
    """A line whose last bits NumPy leaves to the machine, so that its kernel is checked within a tolerance."""

    span: Span
    operations: tuple[str, ...]


@dataclass(frozen=True)
class KernelReport:
    name: str
    span: Span
    loops: tuple[LoopReport, ...]
    accesses: tuple[AccessReport, ...]
    storage: tuple[StorageReport, ...]
    local_bytes: int = 0
    operators: tuple[OperatorReport, ...] = ()
    interleaves: tuple[InterleaveReport, ...] = ()
    overlaps: tuple[OverlapReport, ...] = ()
    caches: tuple[CacheReport, ...] = ()
    stages: tuple[StageReport, ...] = ()
    approximations: tuple[ApproximationReport, ...] = ()
    widenings: tuple[WideningReport, ...] = ()


@dataclass(frozen=True)
class Report:
    """Each property lists those of every kernel."""

    kernels: tuple[KernelReport, ...]

    @property
    def loops(self) -> tuple[LoopReport, ...]:
        return tuple(loop for kernel in self.kernels for loop in kernel.loops)

    @property
    def accesses(self) -> tuple[AccessReport, ...]:
        return tuple(access for kernel in self.kernels for access in kernel.accesses)

    @property
    def storage(self) -> tuple[StorageReport, ...]:
        return tuple(storage for kernel in self.kernels for storage in kernel.storage)

    @property
    def operators(self) -> tuple[OperatorReport, ...]:
        return tuple(operator for kernel in self.kernels for operator in kernel.operators)

    @property
    def interleaves(self) -> tuple[InterleaveReport, ...]:
        return tuple(interleave for kernel in self.kernels for interleave in kernel.interleaves)

    @property
    def widenings(self) -> tuple[WideningReport, ...]:
        return tuple(widening for kernel in self.kernels for widening in kernel.widenings)

    @property
    def overlaps(self) -> tuple[OverlapReport, ...]:
        return tuple(overlap for kernel in self.kernels for overlap in kernel.overlaps)

    @property
    def stages(self) -> tuple[StageReport, ...]:
        return tuple(stage for kernel in self.kernels for stage in kernel.stages)

    @property
    def caches(self) -> tuple[CacheReport, ...]:
        return tuple(cache for kernel in self.kernels for cache in kernel.caches)

    @property
    def approximations(self) -> tuple[ApproximationReport, ...]:
        return tuple(line for kernel in self.kernels for line in kernel.approximations)
