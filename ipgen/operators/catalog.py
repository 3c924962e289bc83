"""Picks the definition of an IR operation and compiles it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from ipgen import frontend
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Function, Kind, Loop
from ipgen.ir.ops import result_range
from ipgen.ir.types import Range
from ipgen.numerics import elementary
from ipgen.operators import arithmetic, conversions, division

_BY_FORMAT: dict[Kind, Callable[..., Callable[..., int]]] = {
    Kind.FADD: arithmetic.adder,
    Kind.FMUL: arithmetic.multiplier,
    Kind.FDIV: arithmetic.divider,
    Kind.FSQRT: arithmetic.square_root,
    Kind.FFLOOR: functools.partial(conversions.rounder, upwards=False),
    Kind.FCEIL: functools.partial(conversions.rounder, upwards=True),
}


def source(kind: Kind, operand_ranges: tuple[Range, ...], attr: Any) -> Callable[..., int]:
    """The operation as a Python function. Its result is right in as many bits as the operation's result has."""
    match kind:
        case Kind.FLOORDIV | Kind.MOD:
            dividend, divisor = operand_ranges
            if divisor.lo == divisor.hi != 0:
                return division.constant_divider(dividend, divisor.lo, modulo=kind is Kind.MOD)
            return division.long_divider(dividend, divisor, modulo=kind is Kind.MOD)
        case Kind.FCONVERT:
            return (conversions.widener if attr.target.holds(attr.source) else conversions.narrower)(*attr)
        case Kind.FMATH | Kind.FMATH2:
            return elementary.definition(attr)
        case Kind.ITOF:
            return conversions.from_integer(attr, operand_ranges[0])
        case Kind.FTOI:
            return conversions.to_integer(attr.source, attr.target.width)
    return _BY_FORMAT[kind](attr)


@functools.lru_cache(maxsize=256)
def definition(kind: Kind, operand_ranges: tuple[Range, ...], attr: Any) -> Function:
    """The operation as straight-line integer IR, whose result has the operation's range. Callers must not change it."""
    return _compiled(source(kind, operand_ranges, attr), kind, operand_ranges, attr)


def iterative_source(kind: Kind, operand_ranges: tuple[Range, ...], attr: Any) -> Callable[..., int] | None:
    match kind:
        case Kind.FLOORDIV | Kind.MOD:
            return division.long_divider(*operand_ranges, modulo=kind is Kind.MOD, iterative=True)
        case Kind.FDIV | Kind.FSQRT:
            return _BY_FORMAT[kind](attr, iterative=True)
    return None


@functools.lru_cache(maxsize=256)
def iterative_definition(kind: Kind, operand_ranges: tuple[Range, ...], attr: Any) -> Function | None:
    """As `definition`, but its digit recurrence is a loop whose steps are all alike. None if it has no such loop."""
    python = iterative_source(kind, operand_ranges, attr)
    function = python and _compiled(python, kind, operand_ranges, attr)
    return function if function and any(isinstance(node, Loop) for node in function.body) else None


def _compiled(python: Callable[..., int], kind: Kind, operand_ranges: tuple[Range, ...], attr: Any) -> Function:
    function = frontend.compile_pure(python, operand_ranges)
    assert function.result is not None
    limits = result_range(kind, operand_ranges, attr)
    builder = Builder(function.span)
    result = builder.assume(builder.wrap(function.result, limits.width, limits.signed), limits)
    return dataclasses.replace(function, name=kind.name.lower(), body=function.body + builder.block, result=result)
