"""How many low bits of each value matter."""

from collections import defaultdict
from collections.abc import Iterable

from ipgen.analysis.uses import inputs_of
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Block, Kind, Loop, Op, operations, walk
from ipgen.ir.ops import PURE

ALL = 1 << 30
_LOW_BITS_SUFFICE = frozenset({Kind.ADD, Kind.SUB, Kind.MUL, Kind.AND, Kind.OR, Kind.XOR, Kind.SELECT, Kind.WRAP})


def wrapped_widths(block: Block, results: Iterable[Op]) -> dict[Op, int]:
    """A value may be replaced by any other that has the same low bits, this many; ALL if it may not."""
    return _demand(block, results, registers=False)


def built_widths(block: Block, results: Iterable[Op]) -> dict[Op, int]:
    """The bits that hardware must compute. It holds no value wider than its type, so types cut demands too."""
    return _demand(block, results, registers=True)


def read_widths(block: Block, results: Iterable[Op]) -> dict[Storage, int]:
    """The low bits of each on-chip array's words that matter. A read that is only written back asks for none itself."""
    widths = _demand(block, results, registers=False, arrays=True)
    found: dict[Storage, int] = {}
    for op in operations(block):
        if op.kind is Kind.GET:
            found[op.storage] = max(found.get(op.storage, 1), min(widths.get(op, 1), op.storage.width))
    return found


def _demand(block: Block, results: Iterable[Op], registers: bool, arrays: bool = False) -> dict[Op, int]:
    stored: dict[Storage, list[Op]] = defaultdict(list)
    read: dict[Storage, int] = {}
    widths: dict[Op, int] = {}
    sources: dict[Op, tuple[Op, ...]] = {}
    pending = [(result, ALL) for result in results]
    for node in walk(block):
        if isinstance(node, Loop) and registers:
            pending += [(value, ALL) for value in (node.guard, node.again, node.trips) if value]
            for carry in node.carries:
                sources[carry.current], sources[carry.final] = (carry.init, carry.next), (carry.current,)
        elif arrays and isinstance(node, Op) and node.kind in (Kind.SET, Kind.FILL) and not node.storage.pinned:
            guard, data, *index = node.operands
            stored[node.storage].append(data)
            pending += [(value, ALL) for value in (guard, *index)]
        elif not (isinstance(node, Op) and node.kind in PURE):
            pending += [(value, ALL) for value in inputs_of(node)]
    while pending:
        op, bits = pending.pop()
        if registers or op.kind is Kind.WRAP:
            bits = min(bits, op.range.width if op.kind is Kind.WRAP and not registers else op.type.width)
        if bits > widths.get(op, 0):
            widths[op] = bits
            pending += [(source, bits) for source in sources.get(op, ())]
            if op.kind in PURE:
                pending += zip(op.operands, _operand_demands(op, bits, registers), strict=True)
            elif arrays and op.kind is Kind.GET and bits > read.get(op.storage, 0):
                read[op.storage] = bits
                pending += [(data, min(bits, op.storage.width)) for data in stored[op.storage]]
    return widths


def _operand_demands(op: Op, bits: int, registers: bool) -> list[int]:
    if op.kind in _LOW_BITS_SUFFICE or (op.kind is Kind.ASSUME and registers):
        return [ALL if op.kind is Kind.SELECT else bits] + [bits] * (len(op.operands) - 1)
    if bits < ALL and op.kind is Kind.SHL:
        return [max(bits - op.operands[1].type.lo, 1), ALL]
    if bits < ALL and op.kind is Kind.SHR:
        return [min(bits + op.operands[1].type.hi, ALL), ALL]
    return [ALL] * len(op.operands)
