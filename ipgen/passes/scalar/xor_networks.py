"""Flattens deep networks of shifts and XORs, such as CRCs and LFSRs, which are affine functions over GF(2).

for _ in range(8): c = (c >> 1) ^ (POLY if c & 1 else 0)    ->    bit k of c = parity(c & MASKS[k])
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import xor

from ipgen.ir.attributes import Masks
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Block, Function, Kind, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.base import Context, compiler_pass

_MAX_WIDTH = 128
_MAX_FAN_IN = 256
_MAX_SOURCES = 20  # values that one network draws on; each must be carried to it down the pipeline
_MIN_LEVELS = 7  # of logic. A shallower network is left as it was written, with whatever it shares

_WITH_CONSTANT = frozenset({Kind.SHL, Kind.SHR, Kind.EQ, Kind.LT, Kind.MUL})  # affine only if their last operand is one
_KINDS = _WITH_CONSTANT | {Kind.XOR, Kind.AND, Kind.OR, Kind.WRAP, Kind.ASSUME, Kind.SELECT, Kind.SUB, Kind.LOOKUP}

Bit = frozenset[tuple[Op, int] | None]  # the bits of other values that it is the XOR of; None is the constant 1
_ZERO: Bit = frozenset()
_ONE: Bit = frozenset([None])


@compiler_pass(Level.LOOPS, Level.UNITS)
def flatten_xor_networks(function: Function, _: Context) -> Function:
    worthwhile = any(op.kind is Kind.XOR and op.type.width > 1 for op in operations(function.body))
    return _Flattener(function).function(function) if worthwhile else function


@dataclass(frozen=True)
class _Form:
    """A value as an affine function over GF(2), and the levels of logic that the source spends on it."""

    bits: tuple[Bit, ...]  # the last repeats for ever, as a sign does
    levels: int

    @staticmethod
    def of(value: Op, bits: list[Bit], levels: int) -> _Form:
        return _Form(tuple(bits) if value.type.signed else (*bits, _ZERO), levels)

    def __getitem__(self, position: int) -> Bit:
        return self.bits[min(position, len(self.bits) - 1)] if position >= 0 else _ZERO

    @property
    def is_bit(self) -> bool:
        """Whether it is 0 or 1. A lone sign, such as `x >> 31`, is 0 or -1."""
        return not self[1] and not any(self.bits[1:])

    @property
    def sources(self) -> set[Op]:
        return {term[0] for bit in self.bits for term in bit if term}


class _Flattener(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function.span)
        self.needed = _needed_anyway(function.body)
        self.forms: dict[Op, _Form] = {}

    def block(self, block: Block) -> None:
        """A network stays inside one block."""
        outer = self.forms
        self.forms = {}
        super().block(block)
        self.forms = outer

    def op(self, op: Op) -> Op:
        form = self._form_of_result(op)
        if form is None or max(map(len, form.bits)) > _MAX_FAN_IN:
            return self.copy(op)
        # Logic that is built anyway is a cheaper start for the next network than its own sources are.
        is_source = len(form.sources) >= _MAX_SOURCES or (op in self.needed and form.levels > 0)
        if not is_source:
            self.forms[op] = form
        return self.copy(op) if form.levels < _MIN_LEVELS else self._emit(op, form)

    def _form_of_operand(self, value: Op) -> _Form:
        if value not in self.forms:
            positions = range(value.type.width)
            if value.kind is Kind.CONST:
                bits = [_ONE if value.integer >> p & 1 else _ZERO for p in positions]
            else:
                bits = [Bit([(value, p)]) for p in positions]
            self.forms[value] = _Form.of(value, bits, 0)
        return self.forms[value]

    def _form_of_result(self, op: Op) -> _Form | None:
        if not _may_be_affine(op):
            return None
        operands = [self._form_of_operand(operand) for operand in op.operands]
        bits = _result_bits(op, operands)
        if bits is None:
            return None
        return _Form.of(op, bits, max(form.levels for form in operands) + _levels(op))

    def _emit(self, op: Op, form: _Form) -> Op:
        """One PARITY of all the sources side by side, and then the constant terms."""
        b = self.b
        packed = b.value(0)
        offsets: dict[Op, int] = {}
        offset = 0
        for source in sorted(form.sources, key=lambda value: value.serial):
            packed = b.or_(packed, b.shl(b.wrap(self[source], source.type.width), offset))
            offsets[source] = offset
            offset += source.type.width
        masks = []
        inverted = 0
        for position, bit in enumerate(form.bits[: op.type.width]):
            masks.append(sum(1 << offsets[source] + at for source, at in filter(None, bit)))
            inverted |= (None in bit) << position
        result = b.xor(b.op(Kind.PARITY, packed, attr=Masks(tuple(masks))), inverted)
        return b.assume(b.wrap(result, op.type.width, op.type.signed), op.type)


def _needed_anyway(block: Block) -> set[Op]:
    """The values that logic outside any network uses, directly or through wiring."""
    needed: set[Op] = set()
    for op in reversed(list(operations(block))):
        if op.kind not in _KINDS or (op in needed and not _levels(op)):
            needed.update(op.operands)
    return needed


def _levels(op: Op) -> int:
    """The levels of logic that an affine operation takes: none if it just moves or inverts bits."""
    if op.kind is Kind.LOOKUP:
        return _MIN_LEVELS  # a table is always worth replacing
    mixes = op.kind is Kind.SELECT or (op.kind is Kind.XOR and op.operands[1].kind is not Kind.CONST)
    return int(mixes)


def _may_be_affine(op: Op) -> bool:
    if op.kind not in _KINDS or any(value.type.width > _MAX_WIDTH for value in (op, *op.operands)):
        return False
    if op.kind in _WITH_CONSTANT:
        return op.operands[-1].kind is Kind.CONST
    return op.kind is not Kind.LOOKUP or _is_linear(op)


def _is_linear(lookup: Op) -> bool:
    """Whether table[a ^ b] is table[a] ^ table[b] for all that the index can be, as in a table-driven CRC."""
    index = lookup.operands[0].type
    values = lookup.table.values
    if index.signed or len(values) < 1 << index.width or values[0]:
        return False
    # It is enough to split off each index's lowest set bit.
    return all(values[at] == values[at & -at] ^ values[at & at - 1] for at in range(1, 1 << index.width))


def _result_bits(op: Op, operands: list[_Form]) -> list[Bit] | None:
    """None if, with these operands, the operation is not affine."""
    positions = range(op.type.width)
    x = operands[0]
    y = operands[-1]
    match op.kind:
        case Kind.XOR:
            return [x[p] ^ y[p] for p in positions]
        case Kind.WRAP | Kind.ASSUME:
            return [x[p] for p in positions]
        case Kind.SHL:
            return [x[p - op.operands[1].integer] for p in positions]
        case Kind.SHR:
            return [x[p + op.operands[1].integer] for p in positions]
        case Kind.AND | Kind.OR if all(_is_constant(x[p]) or _is_constant(y[p]) for p in positions):
            if op.kind is Kind.AND:
                return [_and(x[p], y[p]) for p in positions]
            return [x[p] ^ y[p] ^ _and(x[p], y[p]) for p in positions]
        case Kind.SELECT:  # between arms that differ by a constant
            condition, if_set, if_clear = operands
            differences = [if_set[p] ^ if_clear[p] for p in positions]
            if all(map(_is_constant, differences)):
                return [if_clear[p] ^ _and(condition[0], differences[p]) for p in positions]
        case Kind.EQ:  # where one bit decides it
            distinct = {x[p] ^ y[p] for p in range(len(x.bits + y.bits))} - {_ZERO}
            if len(distinct) == 1:
                return [distinct.pop() ^ _ONE]
        case Kind.LT if op.operands[1].constant == 0:  # the sign
            return [x.bits[-1]]
        case Kind.MUL if x.is_bit:  # a bit times a constant
            return [_and(x[0], y[p]) for p in positions]
        case Kind.SUB if not any(x.bits) and y.is_bit:  # 0 minus a bit, which is a mask
            return [y[0] for _ in positions]
        case Kind.LOOKUP:
            rows = [(x[p], op.table.values[1 << p]) for p in range(op.operands[0].type.width)]
            return [reduce(xor, (bit for bit, row in rows if row >> p & 1), _ZERO) for p in positions]
    return None


def _is_constant(bit: Bit) -> bool:
    return bit <= _ONE


def _and(x: Bit, y: Bit) -> Bit:
    """At least one of the two is constant."""
    if x == _ONE:
        return y
    return x if y == _ONE else _ZERO
