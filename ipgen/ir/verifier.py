"""Checks that IR is well formed and keeps to its level, so that a broken pass is caught where it breaks."""

from ipgen.errors import Span
from ipgen.ir.attributes import Access, Global
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, Parallel, operations, walk
from ipgen.ir.ops import LEAVES, OPERATIONS, PURE, result_range
from ipgen.ir.types import BIT, Range
from ipgen.ir.units import Reader
from ipgen.numerics.elementary import Elementary

_CONSTANTS = (Kind.CONST, Kind.INPUT)
_OF_ITEMS = (Kind.ITEM, Kind.BARRIER)


class InvalidIR(Exception):
    """A bug in the compiler, never in a kernel."""


def verify(function: Function, after: str = "the frontend") -> None:
    try:
        _VERIFIERS[function.level](function).run()
    except InvalidIR as error:
        raise InvalidIR(f"{function.name}, after {after}: {error}") from None


def verify_replacement(function: Function, loop: Loop, block: Block, after: str) -> None:
    """Check a block that is to take the place of a loop: it uses only what that could, and gives the same results."""
    verifier = _VERIFIERS[function.level](function)
    visible = _outside(loop)
    try:
        verifier.block(block, visible)
        for carry in loop.carries:
            verifier.use(carry.final, visible)
    except InvalidIR as error:
        raise InvalidIR(f"{function.name}, after {after}: {error}") from None


def _outside(loop: Loop) -> set[Op]:
    """The values that a loop takes from before it, and their operands, which simplification may use in their place."""
    pending = [operand for op in operations(loop.body) for operand in op.operands]
    inside = set(operations(loop.body))
    for node in walk([loop]):
        if isinstance(node, Loop):
            pending += filter(None, [node.guard, node.trips, node.again])
            pending += (value for carry in node.carries for value in (carry.init, carry.next))
            inside.update(value for carry in node.carries for value in (carry.current, carry.final))
    found: set[Op] = set()
    while pending:
        value = pending.pop()
        if value not in inside and value not in found:
            found.add(value)
            pending += value.operands
    return found


def _require(holds: object, span: Span, problem: str) -> None:
    if not holds:
        raise InvalidIR(f"{span}: {problem}")


class _Verifier:
    """What holds at every level: each value is defined before its use, in scope there, and fits where it is used."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.depth = 0

    def run(self) -> None:
        visible: set[Op] = set()
        self.block(self.function.body, visible)
        if self.function.result is not None:
            self.use(self.function.result, visible)
        for carry in self.function.carries:
            self.use(carry.next, visible, carry.current.type)

    def use(self, value: Op, visible: set[Op], limit: Range | None = None) -> None:
        if value.kind not in _CONSTANTS and value not in visible:
            raise InvalidIR(f"{value} from {value.span} is used where it is not defined")
        if limit is not None and not value.type.within(limit):
            raise InvalidIR(f"{value} from {value.span} is used where only {limit} fits")

    def block(self, block: Block, visible: set[Op]) -> None:
        for node in block:
            if isinstance(node, Loop):
                self.loop(node, visible)
            elif isinstance(node, Parallel):
                self.parallel(node, visible)
            else:
                self.operation(node, visible)

    def parallel(self, parallel: Parallel, visible: set[Op]) -> None:
        made_ahead = set(visible)
        self.block(parallel.ahead, made_ahead)
        self.block(parallel.body, visible)
        visible |= made_ahead

    def loop(self, loop: Loop, visible: set[Op]) -> None:
        self.use(loop.guard, visible, BIT)
        if loop.trips is not None:
            self.use(loop.trips, visible)
        inside = visible | {carry.current for carry in loop.carries}
        if self.function.level in OPERATIONS[Kind.INDEX].levels:
            inside.add(loop.index)
        self.depth += 1
        self.block(loop.body, inside)
        self.depth -= 1
        self.use(loop.again, inside, BIT)
        for carry in loop.carries:
            self.use(carry.init, visible, carry.current.type)
            self.use(carry.next, inside, carry.current.type)
        visible.update(carry.final for carry in loop.carries)

    def operation(self, op: Op, visible: set[Op]) -> None:
        definition = OPERATIONS[op.kind]
        if op.kind in LEAVES or op in visible:
            raise InvalidIR(f"{op} from {op.span} is defined twice")
        if self.function.level not in definition.levels or (op.kind in _OF_ITEMS and not self.function.per_item):
            raise InvalidIR(f"{op} from {op.span} has no place at the level {self.function.level.name}")
        if not isinstance(op.attr, definition.attr):
            raise InvalidIR(f"{op} from {op.span} has the attribute {op.attr!r}")
        limits = list(definition.operands.values())
        if isinstance(op.attr, Access):
            limits += [None] * (max(len(op.attr.array.shape), 1) - 1)
            _require(op.attr.stale_in in (None, self.depth), op.span, "a stale read has left its loop")
        if isinstance(op.attr, Elementary):
            _require(op.attr.arity == len(limits), op.span, f"{op.attr.routine} takes {op.attr.arity} operands")
        if len(op.operands) != len(limits):
            raise InvalidIR(f"{op} from {op.span} has {len(op.operands)} operands, not {len(limits)}")
        for operand, limit in zip(op.operands, limits, strict=True):
            self.use(operand, visible, limit and limit(op))
        if op.kind in PURE and not result_range(op.kind, [x.type for x in op.operands], op.attr).within(op.type):
            raise InvalidIR(f"{op} from {op.span} has too narrow a type")
        visible.add(op)


class _Loops(_Verifier):
    """No process but the user's stages, each in program order."""

    def parallel(self, parallel: Parallel, visible: set[Op]) -> None:
        _require(parallel.stage, parallel.span, "a second process needs load/store units")
        super().parallel(parallel, visible)

    def loop(self, loop: Loop, visible: set[Op]) -> None:
        _unscheduled(loop)
        super().loop(loop, visible)


class _Units(_Verifier):
    """No stream reads ahead past a wait for the array that it reads."""

    def loop(self, loop: Loop, visible: set[Op]) -> None:
        if self.function.level is Level.UNITS:
            _unscheduled(loop)
        ops = list(operations(loop.body))
        awaited = {op.array for op in ops if op.kind in (Kind.DRAIN, Kind.FENCE) and not isinstance(op.attr, Reader)}
        opened = {op.attr for op in ops if op.kind in (Kind.OPEN, Kind.PREFETCH)}
        for op in ops if awaited else ():
            if op.kind in (Kind.NEXT, Kind.PEEK) and op.attr not in opened:
                waits = self.function.may_alias or op.array in awaited
                _require(not waits, op.span, f"a stream of {op.array.name} is opened before a wait that it needs")
        super().loop(loop, visible)


class _Scheduled(_Units):
    """Every loop is a do-while, and every wait is for a unit."""

    def loop(self, loop: Loop, visible: set[Op]) -> None:
        _require(loop.trips is None, loop.span, "a loop has no counter")
        super().loop(loop, visible)

    def operation(self, op: Op, visible: set[Op]) -> None:
        _require(op.kind is not Kind.DRAIN or not isinstance(op.attr, Global), op.span, "a DRAIN has no unit")
        super().operation(op, visible)


def _unscheduled(loop: Loop) -> None:
    """Distances count iterations, which unrolling and strip-mining change. Neither takes a loop with no trip count."""
    delayed = loop.trips is not None and any(carry.distance > 1 for carry in loop.carries)
    _require(not loop.distances and not delayed, loop.span, "a loop has distances before its iterations are final")


_VERIFIERS = {Level.LOOPS: _Loops, Level.UNITS: _Units, Level.SCHEDULED: _Scheduled}
