"""The table of operations: each one's operands, attribute, effect, levels, value and range.

The builder, the verifier, the interpreter and the parser all read it, so a new operation starts with a row here.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from types import NoneType, UnionType
from typing import Any

import numpy as np

from ipgen.ir import semantics
from ipgen.ir.attributes import (
    Access,
    Callee,
    Channel,
    Check,
    Conversion,
    Global,
    ItemId,
    LiveRegister,
    Masks,
    Storage,
    Table,
    Text,
    Truncation,
)
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Attribute, Kind, Op
from ipgen.ir.types import ADDRESS, BIT, EXTENT, Range
from ipgen.ir.units import Cache, Gatherer, Reader, Sweep, Writer
from ipgen.numerics import elementary
from ipgen.numerics.formats import Format

Limit = Callable[[Op], Range] | None  # the range that an operand's type must lie in, given the operation


class Effect(Enum):
    LEAF = auto()  # it stands in no block
    NONE = auto()  # its result follows from its operands
    CONTEXT = auto()  # its result follows from where it runs
    READ = auto()  # it may go if nothing uses its result
    WRITE = auto()  # it may go if nothing reads what it writes
    VISIBLE = auto()  # it always stays


@dataclass(frozen=True)
class Definition:
    """An operand whose name starts with `*` stands for one or more. `value` and `range` take the attribute first."""

    effect: Effect
    operands: Mapping[str, Limit] = field(default_factory=dict)
    attr: type | UnionType = NoneType
    levels: frozenset[Level] = frozenset(Level)
    value: Callable[..., int] | None = None
    range: Callable[..., Range] | None = None
    result: Limit = None  # the type of an effect's result, if it has one
    commutative: bool = False
    floating: bool = False


def _bit(_: Op) -> Range:
    return BIT


def _not_negative(op: Op) -> Range:
    return Range.of_bits(op.operands[-1].type.width)


def _float_bits(op: Op) -> Range:
    return Range.of_bits(semantics.operand_width(op.attr))


def _word(op: Op) -> Range:
    return Range.of_bits(op.attr.width if isinstance(op.attr, Storage | LiveRegister) else op.channel.width)


def _element(op: Op) -> Range:
    return Range.of_bits(8 * op.access.size)


def _flagged_word(op: Op) -> Range:
    return Range.of_bits(op.channel.width + 1)


def _fetched(op: Op) -> Range:
    unit = op.unit
    return Range.of_bits(8 * (unit.span if isinstance(unit, Reader | Sweep) else op.attr_as(Gatherer).size))


def _integer(
    function: Callable[[int, int], int],
    bounds: Callable[[Range, Range], Range] | None = None,
    *,
    second: Limit = None,
    commutative: bool = False,
) -> Definition:
    """Of two operands. Without `bounds` it is monotonic in each, so its extremes are at the corners."""
    bounds = bounds or partial(semantics.corners, function)
    return Definition(
        Effect.NONE,
        {"a": None, "b": second},
        value=lambda _, a, b: function(a, b),
        range=lambda _, a, b: bounds(a, b),
        commutative=commutative,
    )


def _pure(
    operands: Mapping[str, Limit], attr: type, value: Callable[..., int], bounds: Callable[..., Range]
) -> Definition:
    return Definition(Effect.NONE, operands, attr, value=value, range=bounds)


def _float(value: Callable[..., int], **operands: Limit) -> Definition:
    """Its attribute is the format of its result."""
    return Definition(
        Effect.NONE, operands, Format, value=value, range=lambda f, *_: Range.of_bits(f.width), floating=True
    )


def _ieee(ufunc: np.ufunc) -> Definition:
    return _float(partial(semantics.float_operation, ufunc), **dict.fromkeys("ab"[: ufunc.nin], _float_bits))


def _routine(*operands: str) -> Definition:
    return Definition(
        Effect.NONE,
        dict.fromkeys(operands, _float_bits),
        elementary.Elementary,
        value=lambda function, *bits: elementary.definition(function)(*bits),
        range=lambda function, *_: Range.of_bits(function.result_width),
        floating=True,
    )


def _guarded(
    effect: Effect,
    attr: type | UnionType,
    levels: frozenset[Level],
    operands: Mapping[str, Limit] | None = None,
    result: Limit = None,
) -> Definition:
    return Definition(effect, {"guard": _bit, **(operands or {})}, attr, levels, result=result)


_ANY = frozenset(Level)
_SOURCE = frozenset({Level.LOOPS})
_ABSTRACT = frozenset({Level.LOOPS, Level.UNITS})
_BETWEEN = frozenset({Level.UNITS})
_LOWERED = frozenset({Level.UNITS, Level.SCHEDULED})

OPERATIONS: dict[Kind, Definition] = {
    Kind.CONST: Definition(Effect.LEAF, attr=int),
    Kind.INPUT: Definition(Effect.LEAF),
    Kind.INDEX: Definition(Effect.LEAF, levels=_ABSTRACT),
    Kind.CARRIED: Definition(Effect.LEAF),
    Kind.FINAL: Definition(Effect.LEAF),
    # Integers
    Kind.ADD: _integer(operator.add, commutative=True),
    Kind.SUB: _integer(operator.sub),
    Kind.MUL: _integer(operator.mul, commutative=True),
    Kind.FLOORDIV: _integer(semantics.quotient, semantics.quotient_range),
    Kind.MOD: _integer(semantics.remainder, semantics.remainder_range),
    Kind.AND: _integer(operator.and_, semantics.and_range, commutative=True),
    Kind.OR: _integer(operator.or_, semantics.or_range, commutative=True),
    Kind.XOR: _integer(operator.xor, semantics.xor_range, commutative=True),
    Kind.SHL: _integer(operator.lshift, second=_not_negative),
    Kind.SHR: _integer(operator.rshift, second=_not_negative),
    Kind.MIN: _integer(min, commutative=True),
    Kind.MAX: _integer(max, commutative=True),
    Kind.EQ: _integer(lambda a, b: int(a == b), semantics.equal_range, commutative=True),
    Kind.LT: _integer(lambda a, b: int(a < b), semantics.less_range),
    Kind.BIT_LENGTH: _pure({"x": _not_negative}, NoneType, lambda _, x: x.bit_length(), semantics.bit_length_range),
    Kind.PARITY: _pure({"x": _not_negative}, Masks, semantics.parity, lambda masks, _: Range.of_bits(len(masks.rows))),
    Kind.SELECT: _pure(
        {"condition": _bit, "if_set": None, "if_clear": None},
        NoneType,
        lambda _, condition, if_set, if_clear: if_set if condition else if_clear,
        lambda _, __, if_set, if_clear: if_set | if_clear,
    ),
    Kind.WRAP: _pure({"x": None}, Range, Range.wrap, lambda target, x: x if x.within(target) else target),
    Kind.ASSUME: _pure({"x": None}, Range, Range.wrap, lambda claim, x: x.meet(claim) or Range(claim.lo, claim.lo)),
    Kind.LOOKUP: _pure({"index": None}, Table, semantics.look_up, semantics.look_up_range),
    Kind.EXTERN: _pure(
        {"inputs": _not_negative},
        Callee,
        lambda callee, inputs: callee.model(inputs) if callee.model else callee.result.lo,
        lambda callee, _: callee.result,
    ),
    # Floats
    Kind.FADD: _ieee(np.add),
    Kind.FMUL: _ieee(np.multiply),
    Kind.FDIV: _ieee(np.divide),
    Kind.FSQRT: _ieee(np.sqrt),
    Kind.FFLOOR: _ieee(np.floor),
    Kind.FCEIL: _ieee(np.ceil),
    Kind.FMATH: _routine("a"),
    Kind.FMATH2: _routine("a", "b"),
    Kind.FCONVERT: Definition(
        Effect.NONE,
        {"a": _float_bits},
        Conversion,
        value=semantics.convert_float,
        range=lambda conversion, _: Range.of_bits(conversion.target.width),
        floating=True,
    ),
    Kind.ITOF: _float(semantics.integer_to_float, x=lambda _: Range.of_bits(65, signed=True)),
    Kind.FTOI: Definition(
        Effect.NONE,
        {"a": _float_bits},
        Truncation,
        value=semantics.float_to_integer,
        range=lambda truncation, _: truncation.target,
        floating=True,
    ),
    # Arrays
    Kind.LOAD: _guarded(Effect.READ, Access, _ABSTRACT, {"*subscripts": None, "byte": None}, result=_element),
    Kind.STORE: _guarded(Effect.VISIBLE, Access, _ABSTRACT, {"data": _element, "*subscripts": None, "byte": None}),
    Kind.GET: _guarded(Effect.READ, Storage, _ANY, {"index": None}, result=_word),
    Kind.SET: _guarded(Effect.WRITE, Storage, _ANY, {"data": _word, "index": None}),
    Kind.FILL: _guarded(Effect.WRITE, Storage, _ABSTRACT, {"data": _word}),
    Kind.FENCE: _guarded(Effect.VISIBLE, Global, _ANY),
    # Queues
    Kind.RECEIVE: _guarded(Effect.VISIBLE, Channel, _ANY, result=_word),
    Kind.SEND: _guarded(Effect.VISIBLE, Channel, _ANY, {"data": _word}),
    Kind.TRY_RECEIVE: _guarded(Effect.VISIBLE, Channel, _ANY, result=_flagged_word),
    Kind.TRY_SEND: _guarded(Effect.VISIBLE, Channel, _ANY, {"data": _word}, result=_bit),
    # What the host sees
    Kind.SAMPLE: _guarded(Effect.VISIBLE, LiveRegister, _ANY, {"index": None}, result=_word),
    Kind.UPDATE: _guarded(Effect.VISIBLE, LiveRegister, _ANY, {"data": _word, "index": None}),
    Kind.PRINT: _guarded(Effect.VISIBLE, Text, _ANY, {"values": _not_negative}),
    Kind.TRAP: _guarded(Effect.VISIBLE, Check, _ANY),
    # Work-items
    Kind.ITEM: Definition(Effect.CONTEXT, attr=ItemId, levels=_SOURCE, result=lambda _: EXTENT),
    Kind.BARRIER: _guarded(Effect.VISIBLE, NoneType, _SOURCE),
    # Load/store units. A reader's operations stay or go together, with the uses of its NEXTs.
    Kind.PREFETCH: _guarded(Effect.READ, Sweep, _BETWEEN, {"offset": None, "items": None, "skipped": None}),
    Kind.PEEK: Definition(
        Effect.CONTEXT, {"wanted": _bit, "row": None, "item": None}, Sweep, _BETWEEN, result=_fetched
    ),
    Kind.OPEN: _guarded(Effect.READ, Reader, _LOWERED, {"offset": None, "length": None}),
    Kind.NEXT: _guarded(Effect.READ, Reader, _LOWERED, result=_fetched),
    Kind.REQUEST: _guarded(Effect.VISIBLE, Gatherer, _LOWERED, {"offset": None}),
    Kind.REPLY: _guarded(Effect.VISIBLE, Gatherer, _LOWERED, result=_fetched),
    Kind.WRITE: _guarded(Effect.VISIBLE, Writer, _LOWERED, {"offset": None, "data": None, "mask": None}),
    Kind.DRAIN: _guarded(Effect.VISIBLE, Reader | Writer | Cache | Global, _LOWERED),
    Kind.BOUND: _guarded(Effect.VISIBLE, Cache, _LOWERED, {"offset": None}),
    Kind.ADDRESS: Definition(Effect.CONTEXT, attr=Global, levels=_LOWERED, result=lambda _: ADDRESS),
}


def _where(test: Callable[[Definition], bool]) -> frozenset[Kind]:
    return frozenset(kind for kind, definition in OPERATIONS.items() if test(definition))


LEAVES = _where(lambda definition: definition.effect is Effect.LEAF)
PURE = _where(lambda definition: definition.effect is Effect.NONE)
GUARDED = _where(lambda definition: "guard" in definition.operands)
FLOATS = _where(lambda definition: definition.floating)
MATHS = frozenset({Kind.FMATH, Kind.FMATH2})
# Someone outside sees these in the order that they happen, so no pass changes that or splits them among processes.
OBSERVED = frozenset({Kind.SAMPLE, Kind.UPDATE, Kind.PRINT, Kind.TRAP})
COMMUTATIVE = _where(lambda definition: definition.commutative)

_VALUES: dict[Kind, Any] = {kind: OPERATIONS[kind].value for kind in PURE}
_RANGES: dict[Kind, Any] = {kind: OPERATIONS[kind].range for kind in PURE}


def evaluate(kind: Kind, operands: Sequence[int], attr: Attribute = None) -> int:
    """The result of a pure operation."""
    return _VALUES[kind](attr, *operands)


def result_range(kind: Kind, operands: Sequence[Range], attr: Attribute = None) -> Range:
    """A range that holds the result of a pure operation, for any operands in the given ranges."""
    return _RANGES[kind](attr, *operands)
