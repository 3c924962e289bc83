"""The state of the frontend as it runs a kernel symbolically, emitting IR for what it cannot compute."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ipgen.errors import CompileError, Span
from ipgen.frontend.ranges.growth import Growth
from ipgen.frontend.ranges.negative_indices import SignedIndex
from ipgen.frontend.ranges.path_conditions import PathCondition
from ipgen.frontend.source.definitions import Definition, Source
from ipgen.frontend.source.liveness import Variables
from ipgen.frontend.tracing.ledger import Constants
from ipgen.ir.attributes import Approximation, Channel, Check, Table
from ipgen.ir.builder import Builder, Operand
from ipgen.ir.nodes import Kind, Loop, Op, Requirement, Subscript
from ipgen.ir.types import NOTHING, Range
from ipgen.lang.pipe import Pipe
from ipgen.lang.state import Lasting
from ipgen.limits import MAX_DEEP_TRIALS, MAX_OPERATIONS

if TYPE_CHECKING:
    from ipgen.frontend.tracing.expressions import Assignment, Deferred, Lazy, Loan, Order
    from ipgen.frontend.tracing.values import Base

_TRIALS = 8  # times that the largest kernel may be traced over

Value = Any  # a class of values.py, a tuple or list of values, or any other object, which is a constant
ScalarType = type | np.dtype  # a number's, or a record's
ResultType = ScalarType | tuple[ScalarType, ...]


class Raises(CompileError):
    """Python would raise here, whatever the input. That is a refusal unless the same code works on another visit."""


class Unreachable(Exception):
    """Execution cannot go on from here."""


class NotConstant(Exception):
    """A helper that was being worked out at build time needs hardware after all."""


class Retrace(Exception):
    """Something was added to the `Discoveries` that earlier code should have known."""


@dataclass
class Discoveries:
    """What later code reveals about earlier code. Each starts at the cheapest guess."""

    ranks: dict[str, int] = field(default_factory=dict)  # of array arguments
    mutable: set[Span] = field(default_factory=set)  # expressions whose constant array is written afterwards
    from_end: set[Subscript] = field(default_factory=set)  # those that may be negative, and then count from the end
    copied: set[Channel | Span] = field(default_factory=set)  # the pipes of blocks, and their reads, that need a copy
    lists: set[Hashable] = field(default_factory=set)  # expressions whose list is changed afterwards
    stored: dict[Hashable, Any] = field(default_factory=dict)  # those whose list is in memory, and what it holds
    unrolled: set[Hashable] = field(default_factory=set)  # loops that build a list whose length must be constant
    adopted: dict[Hashable, dict[Any, bool]] = field(default_factory=dict)  # by loop: where it replaces objects
    rolled: set[Hashable] = field(default_factory=set)  # comprehensions whose length is not constant
    on_chip: dict[tuple[Hashable, int], str] = field(default_factory=dict)  # why, by an array's site and rank
    written: set[Hashable] = field(default_factory=set)  # the sites of the array expressions that are written
    orders: dict[Hashable, list[Order]] = field(default_factory=dict)  # that each assignment has tried; the last holds
    grouped: bool = False  # whether it has barriers or local memory
    local_bytes: int = 0
    lanes: int = 0  # of the widest pipe. Loops over that many are as short as any that is unrolled


@dataclass(frozen=True)
class State:
    """The symbolic state on one path through a function, or on several that have merged."""

    reached: Op  # whether execution is here, given that it entered the innermost function or loop
    variables: dict[str, Value]
    path: PathCondition

    @property
    def dead(self) -> bool:
        return self.reached.constant == 0

    def copy(self) -> State:
        return replace(self, variables=dict(self.variables))


@dataclass(eq=False)
class Frame:
    """One call of the kernel or of a helper."""

    source: Source
    definition: Definition
    variables: Variables
    function: Any  # the Python function whose globals and closure it sees
    caller: Span | None
    arguments: dict[str, Value]
    parent: Frame | None = None  # the call in which a nested function was defined
    result_type: ResultType | None = None
    suspended: dict[str, Value] = field(default_factory=dict)  # its variables while it waits for a helper
    carried: frozenset[str] = frozenset()  # the variables that the loops around this point carry
    returns: int = 0  # traced so far
    left: dict[str, Value] = field(default_factory=dict)  # by the latest. After just one, its closures see these
    number: int = 0  # which tells its cells from those of other calls
    comprehensions: tuple[tuple[Any, list[str]], ...] = ()  # that are being unrolled, and the variables of each
    consumer: Callable[[Value, ast.AST], None] | None = None  # of a generator: traces a loop's body for one item


@dataclass(frozen=True)
class Exit:
    """A way that left its block early."""

    kind: type[ast.stmt]  # Break, Continue, Return, or While for a test that failed
    state: State


@dataclass(frozen=True)
class Sweep:
    """One iteration of a loop over an array's axis. `guard` is that of the whole iteration."""

    key: Hashable
    index: Op
    guard: Op


@dataclass(frozen=True)
class Complaint:
    """A refusal that stands only if this trace of the code is kept, and `unless` never runs to its end."""

    error: CompileError
    unless: Hashable = None


class Trace(Builder):
    def __init__(
        self,
        span: Span,
        discoveries: Discoveries,
        inline: Callable[..., Value],
        sweep: Callable[..., tuple[Value, ...]],
        call: Callable[..., Value],
    ) -> None:
        super().__init__(span)
        self.discoveries = discoveries
        self.inline = inline  # given from outside, because expressions call helpers and helpers have statements
        self.sweep = sweep  # likewise: arrays are copied by loops, and loops carry arrays
        self.call = call  # likewise: methods and iterators call whatever they are given
        self.state = State(self.value(1), {}, PathCondition())
        self.entered = self.value(1)  # the guard of the call that is being inlined
        self.frames: list[Frame] = []
        self.exits: list[Exit] = []
        self.straight = False  # whether every loop must be unrolled, unless it has `pipeline`
        self.folding = False  # whether a helper is being worked out at build time, so that loops simply run
        self.tentative = False  # whether a loop around this point is being unrolled on trial
        self.may_alias = False
        self.debug = False  # whether the hardware checks assertions and indices
        self.nesting = 0
        self.node: ast.AST | None = None  # that is being traced
        self.sites_made: Counter[str] = Counter()  # in tracing it, apart from its children
        self.sweeps: tuple[Sweep, ...] = ()  # the loops round this point that the source does not spell out
        self.on_objects = False  # whether NumPy's functions are at work on the elements of an array of Python objects
        self.picking: tuple[Lazy, ...] = ()  # the array expressions whose parts are being computed
        self.stores: Counter[Hashable] = Counter()  # to each memory, so far
        self.loop_depth = 0
        self.nest: tuple[Loop, ...] = ()  # the rolled loops round this point
        self.branch_depth = 0  # of branches that are decided at run time
        self.copies: tuple[int, ...] = ()  # which copy of each enclosing unrolled loop this is
        self.size = 0  # operations and statements so far
        self.discarded = 0  # and those of trial runs
        self.trials = 0  # deeply nested loops that were traced and thrown away
        self.stages = 0  # of `concurrently` calls so far
        self.forks: list[int] = []  # the serial number of the operations where each such call began
        self.rolled = 0  # loops in the IR so far
        self.with_lanes: set[Span] = set()  # rolled loops, whose bodies have a loop that a hint unrolls in full

        # Logs, which `rewind` cuts back.
        self.complaints: list[Complaint] = []
        self.warnings: list[tuple[str, Span, str, Op]] = []  # each stands if its operation is used
        self.measured: list[Base] = []  # arguments whose first axis's length is used
        self.counted_back: list[Base] = []  # and those that need it only to check an index, or to count from the end
        self.from_end: list[Subscript] = []  # with a constant negative index
        self.signed_indices: list[SignedIndex] = []
        self.allocated: list[Base] = []
        self.list_uses: list[Any] = []  # reads and writes of lists in memory
        self.approximations: list[Approximation] = []
        self.deferred: list[Deferred] = []
        self.assignments: list[Assignment] = []
        self.lent: list[tuple[Loan, Loop | None]] = []  # memory that must not be written in that loop, or ever again
        self.requirements: list[Requirement] = []
        self.broadcasts: list[tuple[Base, Span]] = []  # of arguments that would not be broadcast at a higher rank

        self.certain: list[tuple[int, PathCondition]] = []  # what holds on every way past that many nodes of the body
        self.ranks_tested: list[Base] = []  # the arguments whose rank the latest comparison has asked for
        self.ranks_shown: set[Base] = set()  # those whose rank is tested, or whose elements are used as numbers
        self.without_axes: dict[type, Span] = {}  # arrays that are traced as numbers, by type
        self.element_views: dict[ast.AST, tuple[Span, set[type], set[Hashable]]] = {}  # `a[i, ...]`: types, memories
        self.updated: dict[type, Span] = {}  # numbers under `+=` that may be such arrays
        self.outlived: set[tuple[ast.AST, str]] = set()  # closures, and the variables of comprehensions that have ended
        self.unordered: set[Span] = set()  # the float sums and products whose order NumPy leaves open
        self.completed: set[Hashable] = set()  # the attempts that ran to their end, which cancel their complaints
        self.loop_memory: dict[Hashable, Any] = {}  # what earlier traces of each loop found
        self.summaries: dict[Op, Growth] = {}  # how each carried integer grows
        self.tables: dict[Hashable, Table] = {}
        self.arrays: dict[Hashable, Base] = {}  # tracing the same code again gives the same array
        self.objects: dict[Hashable, Any] = {}  # and the same object
        # Of each kept expression's storage: its recipe, the version at which that holds, and the view of all of it.
        self.recipes: dict[Base, tuple[Hashable, Hashable, Value]] = {}
        self.lists: dict[int, tuple[list[Value], Hashable]] = {}  # those that are plain values, and where each is made
        self.walked: list[tuple[Any, Value]] = []  # the lists that the latest iterable goes through, and their lengths
        self.serials: dict[Hashable, int] = {}
        self.constants = Constants()
        self.names: dict[Pipe | Lasting, str] = {}
        self.channels: dict[Pipe, Channel] = {}
        self.blocks: dict[Op, Base] = {}  # the array that each operation on a pipe of blocks passes without a copy
        self.target = ""  # the variable that the current statement assigns, to name what it makes
        self.work_item: Any = None

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def guard(self) -> Op:
        return self.and_(self.entered, self.state.reached)

    def op(self, kind: Kind, *operands: Operand, attr: Any = None) -> Op:
        before = len(self.block)
        made = super().op(kind, *operands, attr=attr)
        self.size += len(self.block) > before and self.block[-1] is made
        return made

    def minimum(self, a: Operand, b: Operand) -> Op:
        return self.op(Kind.MIN, a, b)

    def maximum(self, a: Operand, b: Operand) -> Op:
        return self.op(Kind.MAX, a, b)

    def assume_index(self, index: Operand, length: Op) -> Op:
        """`index`, which is known to lie within an axis of that length."""
        return self.assume(index, Range(0, max(length.type.hi - 1, 0)))

    def act(self, kind: Kind, *operands: Operand, attr: Any = None, type: Range = NOTHING) -> Op:
        """An effect that happens if execution gets here."""
        self.size += 1
        return self.effect(kind, self.guard, *operands, attr=attr, type=type)

    def require(self, holds: Operand, problem: str) -> None:
        """A debug build stops here unless that holds."""
        if self.debug:
            check = Check(self.span.file, self.span.line, problem)
            self.effect(Kind.TRAP, self.and_(self.guard, self.not_(holds)), attr=check)

    def new_site(self, kind: str) -> Hashable:
        """A name for the next array or loop that this piece of source makes. Every trace of it gives the same."""
        self.sites_made[kind] += 1
        return self.node, self.frame.caller, self.sites_made[kind]

    def now(self) -> int:
        """Above the serial number of every operation so far, and below those to come."""
        return self.leaf(Kind.INPUT, NOTHING).serial

    def serial(self, key: Hashable) -> int:
        """A small number for `key`, the same each time."""
        return self.serials.setdefault(key, len(self.serials))

    def once(self, key: tuple[Any, ...], make: Callable[[], Value]) -> Value:
        """`make()`, or what that gave for the same key in a block that still holds here."""
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    def inexact(self, what: str) -> None:
        """NumPy leaves the last bits of this to the machine, so the kernel is checked within a tolerance."""
        self.approximations.append(Approximation(self.span.file, self.span.line, what))

    def known(self, op: Op) -> Op:
        """`op`, narrowed by the conditions that hold here."""
        narrow = self.state.path.range_of(op)
        return op if narrow is None or narrow == op.type else self.assume(op, narrow)

    def note_certainties(self) -> None:
        """Keep the path condition, if every input that is not in error comes this way."""
        nested = self.loop_depth or self.nest or self.branch_depth or self.folding
        known = self.certain and self.certain[-1][1] is self.state.path
        if not nested and not known and self.entered.constant == self.state.reached.constant == 1:
            self.certain.append((len(self.block), self.state.path))

    def stop(self) -> None:
        self.state = replace(self.state, reached=self.value(0))

    def leave(self, kind: type[ast.stmt]) -> None:
        if not self.state.dead:
            self.exits.append(Exit(kind, self.state.copy()))
        self.stop()

    def error(self, message: str, help: str) -> CompileError:
        return CompileError(message, self.span, help)

    def raises(self, message: str, help: str) -> Raises:
        return Raises(message, self.span, help)

    def check_size(self, foreseen: int = 0) -> None:
        if self.discarded > _TRIALS * MAX_OPERATIONS or self.trials > MAX_DEEP_TRIALS:
            raise self.error("finding the types and ranges here takes too long", "give each variable one NumPy type")
        if self.size + foreseen > MAX_OPERATIONS:
            raise self.error(f"the kernel has more than {MAX_OPERATIONS} operations", "unroll less")

    def complain(self, message: str, help: str) -> None:
        """Refuse, unless this trace is a loop's trial run whose ranges turn out too wide."""
        self.complaints.append(Complaint(self.error(message, help)))

    @contextmanager
    def attempt(self, node: ast.AST) -> Iterator[None]:
        """Trace `node`. If Python would raise in it, this way through the function ends."""
        key = (node, self.frame.caller)
        certain = self.entered.constant == self.state.reached.constant == 1
        try:
            yield
        except Raises as error:
            self.complaints.append(Complaint(error, None if certain else key))
            self.stop()
        except Unreachable:
            self.stop()
        else:
            self.completed.add(key)

    @contextmanager
    def setting(self, **fields: Any) -> Iterator[None]:
        """Change some fields for a while."""
        before = {name: getattr(self, name) for name in fields}
        vars(self).update(fields)
        try:
            yield
        finally:
            vars(self).update(before)

    def checkpoint(self) -> Callable[[], None]:
        """A function that forgets all that is traced from now on. The caller throws the IR away."""
        logs = (self.exits, self.complaints, self.warnings, self.allocated, self.broadcasts, self.approximations)
        logs += (self.measured, self.counted_back, self.from_end, self.signed_indices, self.list_uses)
        logs += (self.deferred, self.assignments, self.requirements, self.lent)
        lengths = [len(log) for log in logs]
        state = self.state.copy()
        size = self.size
        rolled, stages = self.rolled, self.stages

        def rewind() -> None:
            for log, length in zip(logs, lengths, strict=True):
                del log[length:]
            self.discarded += self.size - size
            self.state = state.copy()
            self.size = size
            self.rolled, self.stages = rolled, stages

        return rewind
