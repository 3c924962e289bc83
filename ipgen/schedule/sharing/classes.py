"""Which operations can use one operator, and the type of operator that serves them all."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from functools import reduce
from math import ceil, log
from operator import or_

from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range
from ipgen.schedule.instances import OPERATORS, OperatorType, mnemonic, private_type, whole_bits
from ipgen.targets import Dsp, Fabric

# The names by which users limit operators, and the report lists them. The maths routines go by their own.
NAMES = {
    Kind.FADD: "fadd",
    Kind.FMUL: "fmul",
    Kind.FDIV: "fdiv",
    Kind.FSQRT: "fsqrt",
    Kind.FFLOOR: "floor",
    Kind.FCEIL: "ceil",
    Kind.FCONVERT: "convert",
    Kind.ITOF: "convert",
    Kind.FTOI: "convert",
    Kind.MUL: "mul",
    Kind.FLOORDIV: "div",
    Kind.MOD: "mod",
}

_ANY_WIDTH = (Kind.MUL, Kind.FLOORDIV, Kind.MOD, Kind.ITOF)  # a wider operator gives the same result
_FEWEST_PRODUCT_BITS = 9  # tools build a shorter product from LUTs, and it is then no larger than its multiplexers
_FEWEST_DIVIDEND_BITS = 5
_MULTIPLEXER_WAYS = 4  # in one level of logic


def name_of(what: Op | OperatorType) -> str:
    return NAMES.get(what.kind) or mnemonic(what)


def is_costly(op: Op, widths: Mapping[Op, int]) -> bool:
    """Whether its operator is larger than the inputs that sharing it adds to multiplexers."""
    if op.kind is Kind.MUL:
        return widths.get(op, 0) >= _FEWEST_PRODUCT_BITS
    return op.kind in OPERATORS and (op.kind not in _ANY_WIDTH or op.operands[0].type.width >= _FEWEST_DIVIDEND_BITS)


def in_port_order(op: Op, widths: Mapping[Op, int]) -> tuple[Op, ...]:
    """A multiplier's wide port comes first."""
    if op.kind is not Kind.MUL:
        return op.operands
    return tuple(sorted(op.operands, key=lambda factor: -_signed_bits(_factor(factor, widths[op]))))


def own_type(op: Op, widths: Mapping[Op, int]) -> OperatorType:
    if op.kind is not Kind.MUL:
        return private_type(op)
    factors = tuple(_factor(factor, widths[op]) for factor in in_port_order(op, widths))
    return OperatorType(Kind.MUL, factors, product_bits=widths[op])


def _factor(factor: Op, product_bits: int) -> Range:
    return Range.of_bits(product_bits, signed=True) if factor.type.width >= product_bits else whole_bits(factor.type)


def _signed_bits(values: Range) -> int:
    return values.width + (not values.signed)


def classes(
    ops: Iterable[Op], widths: Mapping[Op, int], dsp: Dsp, widened: set[Kind]
) -> list[tuple[OperatorType, list[Op]]]:
    """Operations of the `widened` kinds share a type whatever their widths, though the narrow ones then take longer."""
    groups: dict[Hashable, list[tuple[Op, OperatorType]]] = defaultdict(list)
    for op in ops:
        own = own_type(op, widths)
        if op.kind in widened and op.kind in _ANY_WIDTH:
            key = (op.kind, op.attr)
        elif op.kind is Kind.MUL:
            wide, narrow = map(_signed_bits, own.operands)
            key = (op.kind, wide <= dsp.wide_bits and narrow <= dsp.narrow_bits)  # else it needs an unsigned block
        else:
            key = own
        groups[key].append((op, own))
    return [(_hull([own for _, own in group]), [op for op, _ in group]) for group in groups.values()]


def _hull(types: list[OperatorType]) -> OperatorType:
    ports = zip(*(own.operands for own in types), strict=True)
    operands = tuple(whole_bits(reduce(or_, port)) for port in ports)
    return types[0]._replace(operands=operands, product_bits=max(own.product_bits for own in types))


def multiplexer_ps(inputs: int, fabric: Fabric) -> int:
    return ceil(log(max(inputs, 2), _MULTIPLEXER_WAYS) - 1e-9) * fabric.lut_ps * 5 // 6
