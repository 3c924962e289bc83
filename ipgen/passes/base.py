"""What a pass is: a rewrite of a function that declares the IR that it takes and gives."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ipgen.errors import Span
from ipgen.ir.attributes import Global, Storage
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function, Kind, Op, operations
from ipgen.ir.ops import FLOATS
from ipgen.ir.units import ROUND_TRIP_OVERHEAD, Link
from ipgen.passes.widen.allowance import Allowance
from ipgen.report import AccessReport, InterleaveReport, OverlapReport
from ipgen.targets import DEFAULT_TARGET, Target


class MisplacedPass(Exception):
    """A pass was run at a point where it could give a wrong result. A bug in the compiler, never in a kernel."""


def _rough_cycles(op: Op) -> float:
    """For passes that run with no scheduler."""
    return 4 if op.kind in FLOATS else 0


@dataclass
class Context:
    """What passes know of the target, and what they note for the report."""

    links: Mapping[Global, Link] = field(default_factory=lambda: defaultdict(Link))
    target: Target = DEFAULT_TARGET
    decouples: bool = True  # whether a nest may be split into processes
    operator_cycles: Callable[[Op], float] = _rough_cycles
    accesses: list[AccessReport] = field(default_factory=list)
    registers: list[Storage] = field(default_factory=list)  # the arrays that became plain values
    rolled: dict[Span, str] = field(default_factory=dict)  # why each outer loop could not be unrolled
    in_order: dict[Span, str] = field(default_factory=dict)  # why no other iterations fill an inner loop's waits
    uncached: dict[Global, str] = field(default_factory=dict)  # what would get each array a cache
    interleaves: list[InterleaveReport] = field(default_factory=list)
    overlaps: list[OverlapReport] = field(default_factory=list)
    allowance: Allowance = field(default_factory=Allowance)
    may_widen: bool = True

    @property
    def widens(self) -> bool:
        """Whether loops get lanes that the user has not asked for."""
        return self.may_widen and self.target.goal == "speed"

    @property
    def reorders(self) -> bool:
        """Whether area may be spent to run a nest's iterations out of order."""
        return self.decouples and self.target.goal != "area"

    def latency(self, op: Op) -> float:
        """In cycles, for passes that must guess at a schedule."""
        if op.kind is Kind.LOAD:
            return self.links[op.array].latency + ROUND_TRIP_OVERHEAD
        return self.operator_cycles(op)


Rewrite = Callable[[Function, Context], Function]


@dataclass(frozen=True)
class Pass:
    """`rewrite` leaves its function as it is. With nothing to do, it may give that same function back."""

    rewrite: Rewrite
    takes: frozenset[Level]
    gives: Level | None  # None if it is the level that it took
    without: frozenset[Kind]  # operations that earlier passes must have lowered
    per_item: bool  # whether it can take the code of one work-item
    across_stages: bool  # whether it can take a kernel with all its stages, and not only one of them at a time

    @property
    def name(self) -> str:
        return self.rewrite.__name__

    def __call__(self, function: Function, context: Context | None = None) -> Function:
        if function.level not in self.takes:
            raise MisplacedPass(f"{self.name} cannot take {function.name} at the level {function.level.name}")
        if function.per_item and not self.per_item:
            raise MisplacedPass(f"{self.name} cannot take {function.name} before its work-items are loops")
        left = next((op for op in operations(function.body) if op.kind in self.without), None) if self.without else None
        if left:
            raise MisplacedPass(f"{self.name} cannot take {function.name} while it has a {left.kind.name}")
        result = self.rewrite(function, context or Context())
        return result if self.gives in (None, result.level) else replace(result, level=self.gives)


def compiler_pass(
    *takes: Level,
    gives: Level | None = None,
    without: tuple[Kind, ...] = (),
    per_item: bool = False,
    across_stages: bool = False,
) -> Callable[[Rewrite], Pass]:
    return lambda rewrite: Pass(rewrite, frozenset(takes), gives, frozenset(without), per_item, across_stages)
