"""Flattens deep networks of shifts and XORs, such as CRCs and LFSRs: each output bit is one XOR of input bits.

A bit is tracked as a linear form over GF(2): a mask of the input bits that it is the XOR of, where bit 0 stands for the
constant 1.
"""

from dataclasses import dataclass
from functools import reduce
from operator import or_, xor

from ipgen.ir.nodes import Block, Function, Kind, Op, operations
from ipgen.ir.rewriter import Rewriter

_MAX_WIDTH = 128
_MIN_LEVELS = 5  # of logic, below which a network is left as it was written


def flatten_parity(function: Function) -> Function:
    linear = sum(op.kind is Kind.XOR and op.type.width > 1 for op in operations(function.body))
    return _Flattener(function.span).function(function) if linear else function


@dataclass(frozen=True)
class _Form:
    bits: tuple[int, ...]  # the last repeats for ever, as a sign does
    levels: int = 0

    def __getitem__(self, position: int) -> int:
        return self.bits[min(position, len(self.bits) - 1)] if position >= 0 else 0


class _Flattener(Rewriter):
    forms: dict[Op, _Form]
    inputs: list[tuple[Op, int]]  # each value that is not linear, and where its bits are in a mask

    def block(self, block: Block) -> None:
        outer = getattr(self, "forms", {}), getattr(self, "inputs", [])
        self.forms, self.inputs = {}, []
        super().block(block)
        self.forms, self.inputs = outer

    def op(self, op: Op) -> Op:
        narrow = all(value.type.width <= _MAX_WIDTH for value in (op, *op.operands))
        if not narrow or (form := self._linear(op)) is None:
            return self.copy(op)
        self.forms[op] = form
        fan_in = max(bit.bit_count() for bit in form.bits)
        if form.levels < max(_MIN_LEVELS, fan_in.bit_length()):
            return self.copy(op)
        return self._emit(op, form)

    def _form(self, value: Op) -> _Form:
        if value not in self.forms:
            width = value.type.width
            if value.kind is Kind.CONST:
                bits = [value.attr >> position & 1 for position in range(width)]
            else:
                start = self.inputs[-1][1] + self.inputs[-1][0].type.width if self.inputs else 1
                self.inputs.append((value, start))
                bits = [1 << start + position for position in range(width)]
            self.forms[value] = _fitted(value, bits, 0)
        return self.forms[value]

    def _linear(self, op: Op) -> _Form | None:
        positions, constant = range(op.type.width), op.operands[-1].constant if op.operands else None
        if op.kind not in _KINDS or (op.kind in _WITH_CONSTANT and constant is None):
            return None
        if op.kind is Kind.LOOKUP and not _is_linear(op):
            return None
        forms = [self._form(operand) for operand in op.operands]
        a, b, levels = forms[0], forms[-1], max(form.levels for form in forms)
        span = range(max(len(form.bits) for form in forms))
        match op.kind:
            case Kind.XOR:
                return _fitted(op, [a[p] ^ b[p] for p in positions], levels + (constant is None))
            case Kind.WRAP | Kind.ASSUME:
                return _fitted(op, [a[p] for p in positions], levels)
            case Kind.SHL | Kind.SHR:
                by = op.operands[1].attr * (1 if op.kind is Kind.SHR else -1)
                return _fitted(op, [a[p + by] for p in positions], levels)
            case Kind.AND | Kind.OR if all(a[p] < 2 or b[p] < 2 for p in positions):
                products = [a[p] * b[p] for p in positions]
                return _fitted(op, [x ^ (a[p] ^ b[p]) * (op.kind is Kind.OR) for p, x in enumerate(products)], levels)
            case Kind.SELECT if all(forms[1][p] ^ b[p] < 2 for p in positions):
                return _fitted(op, [b[p] ^ a[0] * (forms[1][p] ^ b[p]) for p in positions], levels + 1)
            case Kind.EQ if len(differences := {a[p] ^ b[p] for p in span} - {0}) == 1:
                return _fitted(op, [differences.pop() ^ 1], levels)
            case Kind.LT if constant == 0:
                return _fitted(op, [a[len(a.bits)]], levels)
            case Kind.MUL if not any(a.bits[1:]):
                return _fitted(op, [a[0] * b[p] for p in positions], levels)
            case Kind.SUB if not any(a.bits + b.bits[1:]):
                return _fitted(op, [b[0] for _ in positions], levels)
            case Kind.LOOKUP:
                rows = [(a[p], op.attr.values[1 << p]) for p in range(op.operands[0].type.width)]
                bits = [reduce(xor, (bit for bit, row in rows if row >> p & 1), 0) for p in positions]
                return _fitted(op, bits, levels + _MIN_LEVELS)
        return None

    def _emit(self, op: Op, form: _Form) -> Op:
        b, bits = self.b, form.bits[: op.type.width]
        used, packed, masks, width = reduce(or_, bits), b.value(0), [0] * len(bits), 0
        for value, start in self.inputs:
            field = (1 << value.type.width) - 1
            if used >> start & field:
                packed = b.or_(packed, b.shl(b.wrap(self[value], value.type.width), width))
                masks = [mask | (bit >> start & field) << width for mask, bit in zip(masks, bits, strict=True)]
                width += value.type.width
        result = b.xor(b.op(Kind.PARITY, packed, attr=tuple(masks)), sum((bit & 1) << p for p, bit in enumerate(bits)))
        return b.assume(b.wrap(result, op.type.width, op.type.signed), op.type)


_WITH_CONSTANT = frozenset({Kind.SHL, Kind.SHR, Kind.EQ, Kind.LT, Kind.MUL})
_KINDS = _WITH_CONSTANT | {Kind.XOR, Kind.AND, Kind.OR, Kind.WRAP, Kind.ASSUME, Kind.SELECT, Kind.SUB, Kind.LOOKUP}


def _fitted(value: Op, bits: list[int], levels: int) -> _Form:
    return _Form(tuple(bits) if value.type.signed else (*bits, 0), levels)


def _is_linear(lookup: Op) -> bool:
    """Whether table[a ^ b] is table[a] ^ table[b] for all that the index can be, as in a table-driven CRC."""
    index, values = lookup.operands[0].type, lookup.attr.values
    if index.signed or len(values) < 1 << index.width or values[0]:
        return False
    return all(values[at] == values[at & -at] ^ values[at & at - 1] for at in range(1, 1 << index.width))
