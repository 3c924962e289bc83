"""The IR's grammar.

A function is a block of operations and loops. There are no branches: a merge is a SELECT, and whatever has an effect
takes a one-bit guard as its first operand and does nothing when that is 0. Guards are relative to the enclosing loop.
Arithmetic is exact; only WRAP drops bits.

Pure operations run whatever the guards say, so they may see operands that the program never meant them to: the result
of a guarded-off LOAD, or of an ASSUME that does not hold. Such a value is unspecified, and may lie outside its
type's range, but it always fits its type's bits. That lets `1 | x` stand for a SELECT of bits, and lets fields be
packed side by side whether or not each one matters. So a rewrite may drop an ASSUME only where a bad value would spoil
the whole result anyway, as in a sum.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeVar

import numpy as np

from ipgen.errors import Span
from ipgen.ir.attributes import (
    Access,
    Approximation,
    Callee,
    Channel,
    Check,
    Conversion,
    Global,
    ItemId,
    LiveRegister,
    Masks,
    Storage,
    Table,
    Text,
    Truncation,
)
from ipgen.ir.levels import Level
from ipgen.ir.types import Range
from ipgen.ir.units import Cache, Unit
from ipgen.numerics.elementary import Elementary
from ipgen.numerics.formats import Format


class Kind(Enum):
    """What an operation does. The table in `ops.py` has its operands and its attribute."""

    # Leaves. They stand in no block.
    CONST = auto()
    INPUT = auto()  # a control register: a scalar argument, a shape or an ND-range size
    INDEX = auto()  # a loop's count of finished iterations
    CARRIED = auto()  # a loop-carried variable at the start of an iteration
    FINAL = auto()  # the same variable after the loop

    # Integers, as Python computes them.
    ADD = auto()
    SUB = auto()
    MUL = auto()
    FLOORDIV = auto()  # 0 when the divisor is 0
    MOD = auto()  # 0 when the divisor is 0
    AND = auto()
    OR = auto()
    XOR = auto()
    SHL = auto()  # the count's type is small
    SHR = auto()
    MIN = auto()
    MAX = auto()
    EQ = auto()
    LT = auto()
    BIT_LENGTH = auto()
    PARITY = auto()  # bit k of the result is the XOR of the bits that the k-th mask selects
    SELECT = auto()
    WRAP = auto()  # into all the values of some number of bits
    ASSUME = auto()  # the operand lies in this range wherever the result matters
    LOOKUP = auto()
    EXTERN = auto()  # what the user's module computes

    # IEEE 754 on bit patterns, rounding to nearest even. Every NaN result is the positive quiet NaN.
    FADD = auto()
    FMUL = auto()
    FDIV = auto()
    FSQRT = auto()
    FFLOOR = auto()
    FCEIL = auto()
    FMATH = auto()  # a routine of the maths library
    FMATH2 = auto()  # one of two operands
    FCONVERT = auto()
    ITOF = auto()
    FTOI = auto()  # truncates, then wraps; 0 for infinities and NaN

    # Effects, as the frontend writes them. Data is unsigned raw bits, little-endian.
    LOAD = auto()  # from an argument, by one subscript for each axis and the byte within the element
    STORE = auto()
    GET = auto()  # from an on-chip array
    SET = auto()
    FILL = auto()
    FENCE = auto()  # someone else may use the array here, so no access to it moves across
    RECEIVE = auto()
    SEND = auto()
    TRY_RECEIVE = auto()  # the bit above the data says whether there was any
    TRY_SEND = auto()  # the result says whether there was room
    SAMPLE = auto()  # from a live register
    UPDATE = auto()
    PRINT = auto()
    TRAP = auto()  # a check of a debug build has failed, and no later effect of this process happens
    ITEM = auto()
    BARRIER = auto()

    # What LOAD and STORE become: see `units.py`.
    PREFETCH = auto()
    PEEK = auto()
    OPEN = auto()
    NEXT = auto()
    REQUEST = auto()
    REPLY = auto()
    WRITE = auto()
    DRAIN = auto()  # of a unit; of a whole array until that has its writers
    BOUND = auto()
    ADDRESS = auto()  # of an argument's first byte

    __hash__ = object.__hash__  # Enum's own hashes the name, in Python


_Subject = Table | Callee | Access | Global | Storage | LiveRegister | Channel | Unit
_Numeric = Format | Conversion | Truncation | Elementary
Attribute = int | Range | _Numeric | Masks | ItemId | Text | Check | _Subject | None

_T = TypeVar("_T")


@dataclass(eq=False, slots=True, repr=False)
class Op:
    """An operation, and the value that it defines. Its kind decides the type of `attr`, which a property then gives."""

    kind: Kind
    operands: tuple[Op, ...]
    type: Range
    span: Span
    attr: Attribute = None
    name: str = ""  # the user's variable, for waveforms and reports
    serial: int = field(default_factory=itertools.count().__next__)  # orders operations deterministically

    @property
    def constant(self) -> int | None:
        return self.type.lo if self.kind is Kind.CONST else None

    @property
    def guard(self) -> Op:
        return self.operands[0]

    @property
    def unassumed(self) -> Op:
        """The value inside any ASSUMEs."""
        value = self
        while value.kind is Kind.ASSUME:
            value = value.operands[0]
        return value

    def attr_as(self, kind: type[_T]) -> _T:
        assert isinstance(self.attr, kind), f"{self} has the attribute {self.attr!r}"
        return self.attr

    @property
    def integer(self) -> int:
        """A constant's value, or the width of a float operation's result."""
        return self.attr_as(int)

    @property
    def range(self) -> Range:
        return self.attr_as(Range)

    @property
    def table(self) -> Table:
        return self.attr_as(Table)

    @property
    def access(self) -> Access:
        return self.attr_as(Access)

    @property
    def storage(self) -> Storage:
        return self.attr_as(Storage)

    @property
    def channel(self) -> Channel:
        return self.attr_as(Channel)

    @property
    def register(self) -> LiveRegister:
        return self.attr_as(LiveRegister)

    @property
    def unit(self) -> Unit:
        return self.attr_as(Unit)

    @property
    def array(self) -> Global:
        """The argument that the operation touches, itself or through a unit."""
        return self.attr.array if isinstance(self.attr, Access | Unit) else self.attr_as(Global)

    def __repr__(self) -> str:
        return f"<{self.kind.name} {self.name or self.serial}: {self.type}>"


@dataclass(eq=False)
class Carry:
    """A loop-carried variable: `current` is `init`, then the `next` of the iteration before.

    With a `distance` above 1, `current` is the `next` of that many iterations before, and unspecified until then.
    """

    current: Op
    init: Op
    next: Op
    final: Op
    distance: int = 1


@dataclass(eq=False)
class Loop:
    """If `guard`, run `body` `trips` times (none if negative, for ever if None), or until it ends with `again` 0."""

    guard: Op
    trips: Op | None
    index: Op
    again: Op
    span: Span
    carries: list[Carry] = field(default_factory=list)
    body: Block = field(default_factory=list)
    unroll: int = 1  # iterations to do at once
    ii: int | None = None  # the initiation interval that the user asked for
    brief: bool = False  # whether it has so few iterations that their pace does not matter
    merged: tuple[Span, ...] = ()  # the inner loops that were flattened into this one
    # A GET may miss the SETs of fewer iterations before than this: of any, if None. It misses none if not listed.
    distances: dict[Storage | Cache, int | None] = field(default_factory=dict)
    # A GET of these waits for an earlier iteration only if that sets its element. Both hold for a cache's accesses too.
    interlocks: tuple[Storage | Cache, ...] = ()

    @property
    def counted(self) -> bool:
        """Whether the number of iterations is known on entry."""
        return self.trips is not None and self.again.constant == 1

    @property
    def most_trips(self) -> int:
        """The most iterations that the type of its index allows."""
        return self.index.type.hi + 1

    @property
    def innermost(self) -> bool:
        return all(isinstance(node, Op) for node in self.body)


MAX_ITERATIONS = 2**63 - 1


def index_range(trips: Op | None) -> Range:
    """The type of the index of a loop with that trip count."""
    return Range(0, MAX_ITERATIONS if trips is None else max(trips.type.hi - 1, 0))


@dataclass(eq=False)
class Parallel:
    """Two processes: runs `ahead` beside `body` and waits for both. Only queues order one against the other."""

    ahead: Block
    body: Block
    span: Span
    peer: bool = False  # whether `ahead` does a part of the source's work, and does not just prepare that of `body`
    stage: int = 0  # if `ahead` is a callable of a `concurrently`: its position, from 1. `body` has the next one


Node = Op | Loop | Parallel
Block = list[Node]


def walk(block: Block) -> Iterator[Node]:
    """Every node, in program order, each loop before its body."""
    for node in block:
        yield node
        if isinstance(node, Parallel):
            yield from walk(node.ahead)
        if not isinstance(node, Op):
            yield from walk(node.body)


def blocks(block: Block) -> Iterator[Block]:
    """`block`, and every block within it."""
    yield block
    for node in walk(block):
        if isinstance(node, Parallel):
            yield node.ahead
        if not isinstance(node, Op):
            yield node.body


def operations(block: Block) -> Iterator[Op]:
    return (node for node in walk(block) if isinstance(node, Op))


def loops_in(block: Block) -> Iterator[Loop]:
    """At any depth, each before those inside it."""
    return (node for node in walk(block) if isinstance(node, Loop))


@dataclass(eq=False)
class Scalar:
    """A scalar argument. `value` has the range of `dtype`: 0 to 1 for a boolean, the bit patterns for a float."""

    name: str
    dtype: np.dtype
    value: Op
    span: Span


@dataclass(eq=False)
class LocalArgument:
    """An array argument in work-group storage, sized at launch. `shape` is as in `Global`."""

    name: str
    dtype: np.dtype
    max_size: int
    span: Span
    shape: list[Op | None] = field(default_factory=list)
    late_length: bool = False
    fixed: tuple[int | None, ...] = ()
    extents: tuple[Op, ...] = ()


Parameter = Scalar | Global | LocalArgument


@dataclass(eq=False)
class Grid:
    """The launch sizes of an ND-range kernel: an INPUT of each for every dimension that the source uses."""

    global_size: list[Op]
    local_size: list[Op]
    num_groups: list[Op]
    max_group_size: int
    grouped: bool = False  # whether the source uses barriers or local memory, so that max_group_size binds
    local_bytes: int = 0


@dataclass(frozen=True)
class Subscript:
    """One of the indices that a subscript in the source gives to an argument. `span` has no caller."""

    span: Span
    array: str
    position: int


@dataclass(frozen=True)
class Requirement:
    """Two lengths that a launch must make equal, if `when` holds. All three follow from the arguments alone."""

    span: Span
    when: Op
    first: Op
    second: Op


@dataclass(eq=False)
class Function:
    """A kernel. `result` has the range of `result_dtype`, in the way of `Scalar.value`.

    The `carries` go from launch to launch: `current` is an INPUT, and `init` the constant that it is after reset.
    """

    name: str
    span: Span
    parameters: list[Parameter]
    body: Block
    result: Op | None = None
    result_dtype: np.dtype | None = None
    level: Level = Level.LOOPS
    grid: Grid | None = None
    per_item: bool = False  # whether the body is still that of one work-item of the grid
    may_alias: bool = False
    reassociate: bool = False
    autorun: bool = False
    repeats: bool = False  # whether it is a stage in a loop, so that each run finds its arrays as the last left them
    max_operators: tuple[tuple[str, int], ...] = ()  # the user's limit on each kind
    with_lanes: frozenset[Span] = frozenset()  # the loops round one that the user had unrolled in full
    unordered: frozenset[Span] = frozenset()  # the float sums and products whose order NumPy leaves open
    requirements: tuple[Requirement, ...] = ()
    hands_over: bool = False  # whether reads must end before later pipe writes, and writes wait for earlier pipe reads
    relays: bool = False  # whether pipe writes wait for the pipe reads of earlier iterations too
    from_end: frozenset[Subscript] = frozenset()  # where a negative index counts from the end; elsewhere it is an error
    approximations: tuple[Approximation, ...] = ()  # with any, the kernel is checked within a tolerance
    carries: list[Carry] = field(default_factory=list)
    returns_tuple: bool = False  # whether the fields of `result_dtype` are separate results

    @property
    def outputs(self) -> list[Op]:
        """The values that outlast the body."""
        return [*filter(None, [self.result]), *(carry.next for carry in self.carries)]
