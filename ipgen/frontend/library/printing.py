"""`print`, and the f-strings that it takes."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ipgen.frontend.arrays import bulk, elements, lazy, sequences
from ipgen.frontend.arrays.views import Shape
from ipgen.frontend.branches.if_conversion import for_each
from ipgen.frontend.numbers import complexes
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Complex, Scalar, Symbolic, Union, View, describe, is_constant
from ipgen.frontend.types.numbers import PYTHON_TYPES, fraction_bits, is_fixed, is_numpy
from ipgen.ir.attributes import Printed, Text
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.records import Record
from ipgen.lang.numbers.dtypes import sized_type
from ipgen.lang.state import Lasting
from ipgen.limits import MAX_PRINTED_ELEMENTS


@dataclass(frozen=True)
class _Field:
    """`how` follows the colon or the exclamation mark of a replacement field, with that sign."""

    printed: Printed
    bits: Op
    how: str


@dataclass(frozen=True)
class _Undecided:
    value: Union
    how: str


_Piece = str | _Field | _Undecided


@dataclass(frozen=True, eq=False)
class Formatted(Symbolic):
    """A string with values that are known only at run time."""

    pieces: tuple[_Piece, ...]

    def describe(self) -> str:
        return "an f-string"


def replacement(t: Trace, value: Value, conversion: str, spec: Value) -> Value:
    """`f"{value!conversion:spec}"`."""
    if not isinstance(spec, str) or "{" in spec or "}" in spec:
        raise t.error("a format must be a constant, with no braces", "write the width and the precision as numbers")
    return joined(list(_pieces(t, value, (conversion and f"!{conversion}") + (spec and f":{spec}"))))


def joined(parts: Sequence[Value]) -> Value:
    if all(isinstance(part, str) for part in parts):
        return "".join(parts)
    return Formatted(
        tuple(piece for part in parts for piece in (part.pieces if isinstance(part, Formatted) else [part]))
    )


def print_(
    t: Trace, *values: Value, sep: Value = None, end: Value = None, file: Value = None, flush: Value = False
) -> None:
    if not isinstance(sep, str | None) or not isinstance(end, str | None):
        raise t.error("`sep` and `end` must be constant strings", "put what varies in an f-string")
    if file not in (None, sys.stdout):
        raise t.error("kernels print to the standard output only", "leave `file` out")
    pieces: list[_Piece] = []
    for position, value in enumerate(values):
        pieces += [(" " if sep is None else sep) * bool(position), *_pieces(t, value, "!s")]
    _emit(t, [*pieces, "\n" if end is None else end])


def _pieces(t: Trace, value: Value, how: str) -> Iterator[_Piece]:
    if isinstance(value, Shape):
        value = sequences.items(t, value)
    value = lazy.as_stored(t, value, "it is printed")
    if isinstance(value, Lasting):
        raise t.error(f"this prints {describe(value)}", "print its `.value`")
    if is_constant(value):
        yield folding.run(t, f"{{{how}}}".format, value)
    elif isinstance(value, Union):
        yield _Undecided(value, how)
    elif isinstance(value, Formatted) and how in ("", "!s"):
        yield from value.pieces
    elif isinstance(value, tuple | list) and type(value) in (tuple, list) and ":" not in how:
        yield "(" if isinstance(value, tuple) else "["
        for position, member in enumerate(value):
            yield ", " * bool(position)
            yield from _pieces(t, member, "!r")
        yield "]" if isinstance(value, list) else ",)" if len(value) == 1 else ")"
    else:
        yield _field(t, value, how)


def _field(t: Trace, value: Value, how: str) -> _Field:
    if isinstance(value, Scalar):
        bits, sample = value.op, value.type(1)
        if is_fixed(value.type):
            printed = Printed(bits.type, np.dtype(int), python=True, fraction_bits=fraction_bits(value.type))
        else:
            printed = Printed(bits.type, np.dtype(value.type), value.type in PYTHON_TYPES)
    elif isinstance(value, Complex):
        sample = complexes.sample(t, value)
        dtype = np.result_type(sample, 1j)
        bits = elements.to_raw(t, value, dtype)
        printed = Printed(bits.type, dtype, not is_numpy(type(sample)))
    elif isinstance(value, View) and sized_type(value.dtype):
        raise t.error("kernels cannot print a whole array of a sized type", "print one number at a time")
    elif isinstance(value, View) and all(axis.length.constant for axis in value.axes):
        shape = tuple(bulk.constant_shape(t, value))
        if math.prod(shape) > MAX_PRINTED_ELEMENTS:
            raise t.error(f"one `print` takes up to {MAX_PRINTED_ELEMENTS} elements", "print them in a loop")
        bits, sample = bulk.pack(t, value, value.dtype, shape), np.zeros(shape, value.dtype)[()]
        printed = Printed(bits.type, value.dtype, shape=shape)
    else:
        raise t.error(f"kernels cannot print {describe(value)} like this", "print one number at a time")
    folding.run(t, f"{{{how}}}".format, sample)
    return _Field(printed, bits, how)


def _emit(t: Trace, pieces: Sequence[_Piece]) -> None:
    for at, piece in enumerate(pieces):
        if isinstance(piece, _Undecided):
            before, how, after = pieces[:at], piece.how, pieces[at + 1 :]
            return for_each(t, piece.value, lambda own: _emit(t, [*before, *_pieces(t, own, how), *after]))  # noqa: B023
    fields = [piece for piece in pieces if isinstance(piece, _Field)]
    template = "".join(
        f"{{{piece.how}}}" if isinstance(piece, _Field) else str(piece).replace("{", "{{").replace("}", "}}")
        for piece in pieces
    )
    operand = Record(field.printed.bits for field in fields).pack(t, [field.bits for field in fields])
    t.act(Kind.PRINT, operand, attr=Text(template, tuple(field.printed for field in fields)))
    return None
