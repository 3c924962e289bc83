"""Checks that IR is well formed, so that a broken pass is caught where it breaks."""

from ipgen.ir.nodes import FLOATS, GUARDED, LEAVES, PURE, Block, Function, Kind, Loop, Op, Parallel
from ipgen.ir.semantics import result_range
from ipgen.ir.types import BIT, Range


class InvalidIR(Exception):
    """A bug in the compiler, never in a kernel."""


def verify(function: Function, after: str = "the frontend") -> None:
    """Every value is defined before its use and in scope there, and fits the place where it is used."""
    try:
        visible: set[Op] = set()
        _block(function.body, visible)
        if function.result is not None:
            _use(function.result, visible)
    except InvalidIR as error:
        raise InvalidIR(f"{function.name}, after {after}: {error}") from None


def _use(value: Op, visible: set[Op], limit: Range | None = None) -> None:
    if value.kind not in (Kind.CONST, Kind.INPUT) and value not in visible:
        raise InvalidIR(f"{value} from {value.span} is used where it is not defined")
    if limit is not None and not value.type.within(limit):
        raise InvalidIR(f"{value} from {value.span} is used where only {limit} fits")


def _block(block: Block, visible: set[Op]) -> None:
    for node in block:
        if isinstance(node, Loop):
            _loop(node, visible)
        elif isinstance(node, Parallel):
            _block(node.ahead, set(visible))
            _block(node.body, visible)
        else:
            _operation(node, visible)


def _loop(loop: Loop, visible: set[Op]) -> None:
    _use(loop.guard, visible, BIT)
    if loop.trips is not None:
        _use(loop.trips, visible)
    inside = visible | {loop.index} | {carry.current for carry in loop.carries}
    _block(loop.body, inside)
    _use(loop.again, inside, BIT)
    for carry in loop.carries:
        _use(carry.init, visible, carry.current.type)
        _use(carry.next, inside, carry.current.type)
    visible.update(carry.final for carry in loop.carries)


def _operation(op: Op, visible: set[Op]) -> None:
    if op.kind in LEAVES or op in visible:
        raise InvalidIR(f"{op} from {op.span} is defined twice")
    limits = _operand_limits(op)
    for position, operand in enumerate(op.operands):
        _use(operand, visible, limits.get(position))
    if op.kind in PURE and not result_range(op.kind, [x.type for x in op.operands], op.attr).within(op.type):
        raise InvalidIR(f"{op} from {op.span} has too narrow a type")
    visible.add(op)


def _operand_limits(op: Op) -> dict[int, Range]:
    match op.kind:
        case Kind.STORE:
            return {0: BIT, 1: Range.of_bits(8 * op.attr.size)}
        case Kind.SET | Kind.FILL | Kind.SEND | Kind.TRY_SEND:
            return {0: BIT, 1: Range.of_bits(op.attr.width)}
        case Kind.SHL | Kind.SHR | Kind.BIT_LENGTH | Kind.PARITY:
            return {len(op.operands) - 1: Range.of_bits(op.operands[-1].type.width)}
        case Kind.ITOF:
            return {0: Range.of_bits(65, signed=True)}
        case Kind.FTOI:
            return {0: Range.of_bits(op.attr[0])}
        case Kind.FCONVERT:
            return {0: Range.of_bits(96 - op.attr)}
        case kind if kind in FLOATS:
            return dict.fromkeys((0, 1), Range.of_bits(op.attr))
    return {0: BIT} if op.kind in GUARDED or op.kind is Kind.SELECT else {}
