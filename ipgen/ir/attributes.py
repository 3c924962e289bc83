"""What an operation acts on, besides its operands: an array, a RAM, a table or a queue."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ipgen.errors import Span
from ipgen.ir.types import Range
from ipgen.lang.extern import Extern
from ipgen.lang.memory import Memory
from ipgen.lang.pipe import Pipe
from ipgen.lang.state import Register, State
from ipgen.numerics.formats import Format

if TYPE_CHECKING:
    from ipgen.ir.nodes import Op


@dataclass(eq=False)
class Global:
    """An array argument in global memory. `shape` has an INPUT for each axis; the first is None if it is not used."""

    name: str
    dtype: np.dtype
    memory: Memory | None  # None for a bare Array[T]
    span: Span
    shape: list[Op | None] = field(default_factory=list)
    read: bool = False  # whether the source reads it
    written: bool = False
    late_length: bool = False  # whether only a negative index asks for the first axis's length
    cache_entries: int | None = None  # that the user asks for
    fixed: tuple[int | None, ...] = ()  # the lengths that the signature gives, which have no registers
    extents: tuple[Op, ...] = ()  # the INPUT of every axis, for the checks of a launch


@dataclass(frozen=True)
class Access:
    """`size` bytes of one element of `array`.

    A stale LOAD may miss any write made since its innermost loop began, so it needs no fence in that loop. `stale_in`
    is that loop's depth, from 1. The verifier holds it to the real depth, so no pass can move such a LOAD unawares.
    """

    array: Global
    size: int
    stale_in: int | None = None

    @property
    def fresh(self) -> Access:
        """For a LOAD that moves to another loop. It is always right to see the writes that it might have missed."""
        return Access(self.array, self.size)


@dataclass(eq=False)
class Storage:
    """An on-chip array of unsigned words, indexed flat. An array of records is one Storage per field."""

    name: str
    depth: int
    width: int
    span: Span
    shared: bool = False  # one per work-group, not one per work-item
    transient: bool = False  # a promise: the innermost loop round its accesses passes nothing on in it
    siblings: int = 1  # the banks that the user's array was split into, of which this is one
    persistent: bool = False  # whether it lasts between launches
    initial: tuple[int, ...] = ()  # its words after reset, until code sets them. The last one repeats
    pinned: bool = False  # whether other processes use it too, so that no pass may reshape it or skip an access
    state: State | None = None  # that it holds, or holds a field of
    state_name: str = ""
    sent_by: Channel | None = None  # a pipe of blocks: it is the buffer that the next SEND hands over
    received_by: Channel | None = None  # or the one that the last RECEIVE took

    @property
    def end(self) -> tuple[Channel, bool] | None:
        """The pipe whose buffer it is, and whether at the writer's end."""
        channel = self.sent_by or self.received_by
        return channel and (channel, channel is self.sent_by)


@dataclass(frozen=True)
class LiveRegister:
    """A `Register`: unsigned words, indexed flat, that the host or another kernel may read or write at any time."""

    name: str = field(compare=False)
    depth: int
    width: int
    initial: tuple[int, ...] = field(compare=False, repr=False)  # its words after reset. The last one repeats
    identity: object = None  # the user's object

    @property
    def declared(self) -> Register:
        assert isinstance(self.identity, Register)
        return self.identity


def initial_word(place: Storage | LiveRegister, index: int) -> int:
    return place.initial[min(index, len(place.initial) - 1)]


@dataclass(frozen=True)
class Callee:
    """The user's module. Its operand has the bits of all its input ports, the first lowest."""

    name: str
    ports: tuple[str, ...]
    inputs: tuple[Range, ...]
    result: Range
    latency: int
    declared: Extern | None = None
    model: Callable[[int], int] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Table:
    """A constant array, indexed flat. An index outside it gives an unspecified value."""

    name: str = field(compare=False)
    values: tuple[int, ...] = field(repr=False)


@dataclass(frozen=True)
class Channel:
    """A FIFO of `width` bits: a user's pipe, or the compiler's own.

    A pipe carries its element's bytes and then, with packets, `first` and `last`.

    A channel that is `answered_by` another makes split-phase calls. It writes a ticket into the top bits of each
    element, and each answer has that ticket in its own. The other one `reorders`: it gives the answers in the order of
    the calls, of which no more than its depth are under way.
    """

    name: str = field(compare=False)
    width: int
    depth: int
    pipe: Pipe | None
    identity: object = None  # tells the compiler's own channels apart
    answered_by: Channel | None = None
    reorders: bool = False
    barrier: bool = False  # whether a SEND waits for the accesses before it, and those after a RECEIVE wait for that
    block_words: int = 0  # if it passes whole buffers of that many words. Its operations then carry no data themselves
    recycles: bool = False  # whether it hands back buffers whose contents no longer matter
    guards_next: bool = False  # whether the writes before a RECEIVE wait for it too, in the next iteration

    @property
    def ticket_bits(self) -> int:
        """Tickets count to twice the depth, so that a new answer differs from the old one in its place."""
        answers = self if self.reorders else self.answered_by
        return answers.depth.bit_length() if answers else 0


class Truncation(NamedTuple):
    """From a float to an integer that wraps into `target`."""

    source: Format
    target: Range


class Conversion(NamedTuple):
    """From one float format to another, of which one holds the other."""

    source: Format
    target: Format


class Masks(NamedTuple):
    """For each bit of a result, the bits of the operand that go into it."""

    rows: tuple[int, ...]


@dataclass(frozen=True)
class Printed:
    """A value in a line of text. A `python` one is a `bool`, an `int` or a `float`, as its dtype's kind says."""

    bits: Range
    dtype: np.dtype
    python: bool = False
    shape: tuple[int, ...] = ()
    fraction_bits: int | None = None  # if the integer is the raw value of a fixed-point number


class Text(NamedTuple):
    """`template` is for `str.format`. The values stand side by side in the operand, the first lowest."""

    template: str
    values: tuple[Printed, ...] = ()


class Check(NamedTuple):
    """What has gone wrong, if a debug build stops at this line."""

    file: str
    line: int
    problem: str


class Approximation(NamedTuple):
    """A line whose last bits NumPy leaves to the machine, and what in it does so."""

    file: str
    line: int
    what: str


class ItemId(NamedTuple):
    """A work-item's `global_id`, `local_id` or `group_id` in one dimension."""

    name: str
    dimension: int
