"""Promotion and conversion between number types. Result types come from running the operator on samples."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from ipgen.frontend.ranges.path_conditions import constant_choices
from ipgen.frontend.tracing.folding import run
from ipgen.frontend.tracing.trace import Raises, Trace
from ipgen.frontend.tracing.values import Scalar, lift, settle
from ipgen.frontend.types.numbers import (
    PYTHON_TYPES,
    format_of,
    fraction_bits,
    is_bool,
    is_fixed,
    is_float,
    number_type,
    range_of,
    type_name,
)
from ipgen.ir import floats
from ipgen.ir.attributes import Conversion, Truncation
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range
from ipgen.lang.numbers.fixed_point import FixedPoint, Rounding
from ipgen.numerics.formats import BF16, F32, F64, Format

Operator = Callable[..., Any]
_CONVERTIBLE = Range.of_bits(1000, signed=True)  # integers whose doubles, and quotients, are all normal


def result_type(t: Trace, function: Operator, *operands: Scalar) -> type:
    """What Python and NumPy make of these types, and of the operands that are constants."""
    samples = [known if (known := settle(x)) is not x else x.type(1) for x in operands]
    is_numpys = isinstance(function, np.ufunc) or function is np.clip
    if is_numpys and t.on_objects and all(x.type in (int, bool) for x in operands):
        samples = [np.array(sample, object) for sample in samples]
    result = run(t, function, *samples)
    if isinstance(result, FixedPoint):
        raise t.error("kernels cannot use this function on fixed-point numbers", "write it with operators")
    if (kind := number_type(result)) is None:
        raise t.error(f"this gives a {type(result).__name__}, which kernels lack", "cast the operand first: `f32(x)`")
    if operands[0].type is int and not t.on_objects and not isinstance(function, BuiltinFunctionType):
        _check_one_type(t, function, kind, operands[0].op, samples[1:])
    return kind


def _check_one_type(t: Trace, function: Operator, kind: type, first: Op, others: list[Any]) -> None:
    """Some of NumPy's functions make a u64 or an object of a Python integer that is beyond i64."""
    if first.constant is not None or first.type.within(range_of(np.int64)):
        return
    values = t.known(first).type
    for beyond in (2**63, 2**64, -(2**63) - 1):
        with suppress(Raises):
            is_reached = values.hi >= beyond if beyond > 0 else values.lo <= beyond
            if is_reached and number_type(run(t, function, beyond, *others)) is not kind:
                message = "this integer may not fit i64, and then wraps where NumPy would choose another type"
                t.warnings.append((message, t.span, "cast it, as with `i64(x)` or `u64(x)`", first))
                return


def truth(t: Trace, x: Scalar) -> Op:
    return t.not_(floats.is_zero(t, x.op, format_of(x.type)) if is_float(x.type) else t.eq(x.op, 0))


def convert(t: Trace, x: Scalar, kind: type) -> Scalar:
    """`x` as a `kind`, in the way of `astype`: integers wrap and floats are truncated."""
    if x.type is kind:
        return x
    if is_bool(kind):
        return Scalar(kind, truth(t, x))
    if is_fixed(kind):
        return Scalar(kind, rescaled(t, x.op, fraction_bits(x.type) - fraction_bits(kind), "floor"))
    if is_fixed(x.type):
        if is_float(kind):
            return _fixed_to_float(t, x, kind)
        x = Scalar(int, rescaled(t, x.op, fraction_bits(x.type), "toward_zero"))
    if is_float(kind):
        if format_of(kind) is BF16 and x.type is not np.float32 and _rounds_twice(kind):
            x = convert(t, x, np.float32)
        return Scalar(kind, _to_float(t, x, format_of(kind)))
    if is_float(x.type):
        target = range_of(np.int64 if kind is int else kind)
        return Scalar(kind, t.op(Kind.FTOI, x.op, attr=Truncation(format_of(x.type), target)))
    return Scalar(kind, x.op if kind is int else t.op(Kind.WRAP, x.op, attr=range_of(kind)))


def cast(t: Trace, x: Scalar, kind: type) -> Scalar:
    """`x` as a `kind`, in the way of a call of the type, a store or an operand's promotion."""
    if x.type in PYTHON_TYPES and (known := settle(x)) is not x:
        return lift(t, run(t, kind, known))
    if x.type is int and is_float(kind) and not floats.holds_exactly(x.op.type, F64):
        x = convert(t, x, float)  # NumPy takes a Python integer through a double, so it can round twice
    if x.type is int and issubclass(kind, np.integer) and not x.op.type.meet(range_of(kind)):
        raise t.raises(
            f"this Python integer, in {x.op.type}, never fits {type_name(kind)}", "cast to a wider type, such as i64"
        )
    return convert(t, x, kind)


def _to_float(t: Trace, x: Scalar, f: Format) -> Op:
    if is_float(x.type) and format_of(x.type) is f:
        return x.op
    if len(choices := constant_choices(x.op)) > 1:
        result = t.value(0)
        for at, (path, value) in enumerate(reversed(choices)):
            converted = _to_float(t, Scalar(x.type, t.value(value)), f)
            result = t.select(all_of(t, path), converted, result) if at else converted
        return result
    if is_float(x.type):
        source = format_of(x.type)
        if x.op.kind is Kind.FCONVERT and x.op.attr == Conversion(f, source) and source.holds(f):
            return x.op.operands[0]  # there and back, as an f32 goes through `.item()`
        if (source, f) == (BF16, F32):
            return t.shl(x.op, f.width - source.width)
        if not (f.holds(source) or source.holds(f)):
            return _to_float(t, convert(t, x, np.float32), f)
        return t.op(Kind.FCONVERT, x.op, attr=Conversion(source, f))
    if f is F64:
        return floats.to_double(t, convertible(t, x.op))
    if x.op.type.within(range_of(np.int64) | range_of(np.uint64)):
        return t.op(Kind.ITOF, x.op, attr=f)
    return _to_float(t, convert(t, x, float), f)


def _rounds_twice(kind: type) -> bool:
    """ml_dtypes did so before it learned to make a bfloat16 without going through an f32."""
    return bool(kind(1 + 2**-8 + 2**-40) == 1)


def _fixed_to_float(t: Trace, x: Scalar, kind: type) -> Scalar:
    """NumPy goes through a double. The raw integer converts, and its exponent then takes the scale."""
    f, scale, raw = format_of(kind), fraction_bits(x.type), Scalar(int, x.op)
    stays_normal = abs(scale) + x.op.type.width < f.bias
    if f is not F64 and not (stays_normal and floats.holds_exactly(x.op.type, F64)):
        exact = np.float32 if f is not F32 and floats.holds_exactly(x.op.type, F32) else float
        return convert(t, _fixed_to_float(t, x, exact), kind)
    if not stays_normal:
        t.complain("this fixed-point number has too many bits to become a float", "cast it to a `Fixed` type first")
    whole = convert(t, raw, kind).op
    if not scale:
        return Scalar(kind, whole)
    exponent = t.select(t.eq(x.op, 0), 0, t.sub(t.field(whole, f.fraction_bits, f.exponent_bits), scale))
    top = t.or_(t.shl(floats.sign(t, whole, f), f.exponent_bits), t.wrap(exponent, f.exponent_bits))
    return Scalar(kind, t.or_(t.shl(top, f.fraction_bits), t.wrap(whole, f.fraction_bits)))


def rescaled(t: Trace, raw: Op, drop: int, rounding: Rounding) -> Op:
    """`raw / 2 ** drop`, rounded to an integer. The dropped bits decide an increment, so they need no adder."""
    if drop <= 0:
        return t.shl(raw, -drop)
    if rounding == "nearest":
        return t.shr(t.add(raw, 1 << drop - 1), drop)
    floor, negative = t.shr(raw, drop), t.lt(raw, 0)
    half, sticky = t.field(raw, drop - 1, 1), t.not_(t.eq(t.wrap(raw, drop - 1), 0)) if drop > 1 else t.value(0)
    match rounding:
        case "toward_zero":
            return t.add(floor, t.and_(negative, t.or_(half, sticky)))
        case "nearest_away":
            return t.add(floor, t.and_(half, t.or_(sticky, t.not_(negative))))
        case "nearest_even":
            return t.add(floor, t.and_(half, t.or_(sticky, t.wrap(floor, 1))))
    return floor


def all_of(t: Trace, conditions: Iterable[tuple[Op, bool]]) -> Op:
    return reduce(t.and_, (bit if holds else t.not_(bit) for bit, holds in conditions), t.value(1))


def convertible(t: Trace, op: Op) -> Op:
    if op.type.within(_CONVERTIBLE):
        return op
    t.complain(f"a Python integer of {op.type.width} bits cannot become a float", "narrow it first: `i64(x)`")
    return t.assume(op, _CONVERTIBLE)
