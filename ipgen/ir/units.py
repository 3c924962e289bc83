"""Load/store units: what the compiler asks of the memory system. `hw/memory` builds them.

An offset counts bytes from the array's pointer. Every address is a multiple of `alignment`, a power of two. Units know
nothing of each other: the compiler keeps Python's order with DRAIN, and by taking a read's data before a later write.
Only the units of one `Cache` keep order among themselves.
"""

from __future__ import annotations

from dataclasses import dataclass

from ipgen.ir.attributes import Global

PATIENCE = 32  # cycles: enough for a burst to grow, and short beside a round trip
WIDEST_COALESCED_WORD = 16  # bytes, unless it stands in for a stream. Joining requests takes a queue of whole words
ROUND_TRIP_OVERHEAD = 20  # cycles that a request and its reply spend in the unit, the arbiter and the bus adapter


@dataclass(frozen=True)
class Link:
    """What the compiler needs to know of the memory port that an array is behind."""

    word_bytes: int = 8
    latency: int = 64
    burst_words: int = 16
    location: int = 0  # arrays with the same one share the port
    banks: int = 1  # so many readers can each take a word a cycle


@dataclass(eq=False, kw_only=True)
class Unit:
    array: Global
    alignment: int
    offset_bits: int = 1


@dataclass(eq=False, kw_only=True)
class Sweep(Unit):
    """A reader to be: items of `span` bytes, `stride` apart, that may all be fetched when the PREFETCH is made.

    PREFETCH gives the lowest offset, their count, and the number of the first. A PEEK gives item `row + item`, or
    something unspecified if there is none or it is not `wanted`. A loop peeks at the items in order, one more in each
    iteration, and looks up to `reach` items ahead. Unless it is `clipped`, there is just one item for each iteration.
    """

    stride: int
    span: int
    clipped: bool = False
    reach: int = 0


@dataclass(eq=False, kw_only=True)
class Reader(Unit):
    """Reads runs of bytes in bursts, ahead of their use.

    OPEN queues the run of `length` bytes (never 0) at `offset`. The k-th NEXT of a run gives the `span` bytes that
    start `k * stride` bytes into it. With a negative stride it gives those that end `k * -stride` bytes before the
    run's end. A run has `ceil((length - span) / abs(stride)) + 1` items. The last may overhang the run by less than
    both `span` and `abs(stride)`; those bytes are unspecified, and are not fetched.

    DRAIN abandons whatever is left of the open runs.

    An `unbuffered` reader gives whole words as they arrive. It starts to read when a NEXT waits, and from then on one
    must be waiting in every cycle, to the end of the run.
    """

    stride: int
    span: int
    length_bits: int = 1
    queued: bool = False  # runs are opened ahead of their use, and may be short: many must be in flight
    abandoned: bool = False  # DRAIN is used
    resumed: bool = False  # a run outlasts the loop that takes its items, so that loop must take none too many
    unbuffered: bool = False
    credits: int = 0  # the words that it may read ahead of those that a writer has sent on, if there is a limit


@dataclass(eq=False, kw_only=True)
class Gatherer(Unit):
    """Reads `size` bytes at any offset: a REQUEST and, in the same order, a REPLY."""

    size: int
    pending: int = 1  # it must take this many requests before any reply is taken
    pipelined: bool = False  # it should sustain a request a cycle at the memory's latency
    patience: int = 0  # cycles for which a request may wait for its neighbours, to share a word or a burst with them
    descending: bool = False  # those are expected at falling offsets

    @property
    def delay(self) -> int:
        """What bursts add to a round trip: the wait for one to grow, and as long again for it and a rival to pass."""
        return 2 * self.patience


@dataclass(eq=False, kw_only=True)
class Cache(Unit):
    """Holds cells of an array: the bytes of one access. Two cells are the same, or else have no byte in common.

    Between two DRAINs nothing but its writer may write a cell that it reads. DRAIN waits for that, and empties it.
    BOUND gives the offset of the array's last `alignment` bytes. It may read any cell up to that, or up to one that was
    asked for, unless it is `aliased`: its offsets then reach into other arrays, in two's complement.
    """

    entries: int
    size: int = 0  # of its writer, if it has one
    aliased: bool = False
    overtaking: int = 0  # a promise: no more writes than this come between a REQUEST and its REPLY
    log_entries: int = 1  # the recent writes that it keeps in order

    @property
    def key_bits(self) -> int:
        """Of a cell's number."""
        return max(self.offset_bits + 1 - self.alignment.bit_length(), 1)

    @property
    def slots(self) -> int:
        """No more entries than there can be cells."""
        return min(self.entries, 1 << self.key_bits)


@dataclass(eq=False, kw_only=True)
class CachePort(Gatherer):
    """A REPLY gives the cell as it is then, with every earlier WRITE of the cache's writer, landed or not."""

    cache: Cache


@dataclass(eq=False, kw_only=True)
class Writer(Unit):
    """Writes `size` bytes at any offset, in order, and gathers neighbouring writes into words and bursts.

    Bit k of the mask enables the k-th `grain` bytes of the data; at least one is set. Bytes that are not enabled may
    lie outside the array, even before it: `offset_bits` is then 64, and the offset is in two's complement. The writer
    may hold data back until DRAIN, which ends when the memory has it all.
    """

    size: int
    grain: int
    descending: bool = False  # successive writes are expected at falling offsets
    pipelined: bool = False  # it should sustain a write a cycle; if not, it may be small and never burst
    sequential: bool = False  # a promise: between DRAINs, each write is `size` bytes on from the one before
    credits: int = 0  # a promise: it writes whole words, upwards, and never has more than this many left to send
    first_offset: int | None = None  # of the first write after each DRAIN, if it has credits and that is a constant
    cache: Cache | None = None  # each write is then one cell


def cache_of(unit: object) -> Cache | None:
    """The cache that a port or a writer belongs to."""
    return unit.cache if isinstance(unit, CachePort | Writer) else None
