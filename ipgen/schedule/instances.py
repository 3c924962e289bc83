"""Operators as hardware: their types, their instances, and which operation uses which."""

from typing import NamedTuple

from ipgen.ir.nodes import Attribute, Kind, Op
from ipgen.ir.ops import FLOATS
from ipgen.ir.semantics import operand_width
from ipgen.ir.types import Range
from ipgen.numerics.elementary import Elementary

OPERATORS = FLOATS | {Kind.FLOORDIV, Kind.MOD}  # always a module of their own. A multiplier is one only if it is shared


class OperatorType(NamedTuple):
    """What one Verilog module computes, and how."""

    kind: Kind
    operands: tuple[Range, ...]
    attr: Attribute = None
    product_bits: int = 0  # that a multiplier gives
    multiplexer_ps: int = 0  # left for the multiplexers before a shared operator
    iterative: bool = False


class Instance(NamedTuple):
    """A shared operator. Processes run side by side, so each has its own."""

    type: OperatorType
    process: int
    number: int


class Binding(NamedTuple):
    instance: Instance
    operands: tuple[Op, ...]  # in the order of the instance's ports


class Window(NamedTuple):
    """The stages in which a pipeline's operations take turns at its operators.

    Turns are fixed by stage, so iterations in these stages must stay a multiple of the II apart.
    """

    first: int
    last: int
    freezing: frozenset[Op] = frozenset()  # while one of these waits, the older iterations in the window wait too
    gated: bool = False  # whether an iteration may come out of step, and must then wait in `first` for its turn


def mnemonic(what: Op | OperatorType) -> str:
    """A word for what an operator does."""
    return what.attr.routine.value if isinstance(what.attr, Elementary) else what.kind.name.lower()


def whole_bits(values: Range) -> Range:
    return Range.of_bits(values.width, values.signed)


def private_type(op: Op) -> OperatorType:
    """That of a float or division operator which serves this operation alone."""
    types = [operand.type for operand in op.operands]
    if op.kind in FLOATS and op.kind is not Kind.ITOF:
        types = [Range.of_bits(operand_width(op.attr))] * len(types)
    return OperatorType(op.kind, tuple(map(whole_bits, types)), op.attr)
