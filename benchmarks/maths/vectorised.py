"""Runs a function's compiled definition, which is what the hardware is built from, on whole arrays."""

import numpy as np

from ipgen import operators
from ipgen.errors import Span
from ipgen.ir import elementary
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Kind
from ipgen.ir.ops import MATHS, evaluate
from ipgen.ir.types import Range

_WORD = Range.of_bits(64, signed=True)
_CHUNK = 1 << 14  # inputs, whose values then stay in the cache
_UFUNCS = {
    Kind.ADD: np.add,
    Kind.SUB: np.subtract,
    Kind.MUL: np.multiply,
    Kind.AND: np.bitwise_and,
    Kind.OR: np.bitwise_or,
    Kind.XOR: np.bitwise_xor,
    Kind.SHL: np.left_shift,
    Kind.SHR: np.right_shift,
    Kind.MIN: np.minimum,
    Kind.MAX: np.maximum,
    Kind.EQ: np.equal,
    Kind.LT: np.less,
    Kind.SELECT: np.where,
}


def _dtype(*types):
    return np.int64 if all(each.within(_WORD) and each.width < 64 for each in types) else object


def _value(op, operands):
    if op.kind in MATHS:
        ranges = (Range.of_bits(op.attr.operand_width),) * len(operands)
        function = operators.definition(op.kind, ranges, op.attr)
        return _run(function.body, [parameter.value for parameter in function.parameters], function.result, operands)
    if op.kind in _UFUNCS:
        return _UFUNCS[op.kind](*operands)
    if op.kind in (Kind.WRAP, Kind.ASSUME):
        half = op.type.signed << op.type.width - 1
        return (operands[0] + half & (1 << op.type.width) - 1) - half
    if op.kind is Kind.LOOKUP:
        return np.array(op.table.values, _dtype(op.type))[operands[0].astype(np.int64)]
    return np.frompyfunc(lambda *values: evaluate(op.kind, values, op.attr), len(operands), 1)(*operands)


def _run(block, inputs, result, arguments):
    values = dict(zip(inputs, arguments, strict=True))
    for op in block:
        dtype = _dtype(op.type, *(each.type for each in op.operands))
        operands = [np.asarray(values.get(each, each.attr)).astype(dtype, copy=False) for each in op.operands]
        values[op] = _value(op, operands).astype(_dtype(op.type), copy=False)
    return values[result]


def compiled_results(name, f, operands):
    b = Builder(Span(__file__, 1))
    inputs = [b.leaf(Kind.INPUT, Range.of_bits(f.width)) for _ in operands]
    result = elementary.by_name(b, name, f, *inputs)
    chunks = ([each[start : start + _CHUNK] for each in operands] for start in range(0, len(operands[0]), _CHUNK))
    return np.concatenate([_run(b.block, inputs, result, chunk).astype(np.uint64) for chunk in chunks])
