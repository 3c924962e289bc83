"""Integers as bytes: `int.from_bytes`, `int.to_bytes` and `struct`."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from ipgen.frontend.arrays import sequences
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.objects import iterators, lists
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Scalar, View, describe, is_constant, lift, options_of, python_int
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range
from ipgen.limits import MAX_INTEGER_BITS

_MOST_BYTES = MAX_INTEGER_BITS // 8


def _is_big(t: Trace, byteorder: Value, signed: Value) -> bool:
    if not is_constant((byteorder, signed)):
        raise t.error("the byte order and `signed` must be constants", "choose between two calls with `if`")
    folding.run(t, int.from_bytes, b"", byteorder)
    return byteorder == "big"


def _arrays_in(t: Trace, data: Value) -> list[View | Lazy | np.ndarray]:
    return [option.value for option in options_of(t, data) if isinstance(option.value, View | Lazy | np.ndarray)]


def _check_buffer(t: Trace, data: Value) -> None:
    for array in _arrays_in(t, data):
        if array.dtype.itemsize != 1 or len(array.axes if isinstance(array, View) else array.shape) != 1:
            raise t.error(f"kernels take bytes from a row of u8 or i8, not {describe(array)}", "view it as u8 first")


def _byte(t: Trace, data: Value, item: Value) -> Op:
    if _arrays_in(t, data):
        return t.wrap(as_integer(t, item, "a byte", allowed=(bool, np.bool_)), 8)
    return lift(t, lists.as_byte(t, item)).op


def _joined(t: Trace, parts: Sequence[Op], big: bool, signed: bool) -> Op:
    shifted = [t.shl(part, 8 * at) for at, part in enumerate(parts[::-1] if big else parts)]
    return t.wrap(t.tree(Kind.OR, shifted), 8 * len(parts), signed) if parts else t.value(0)


def from_bytes(t: Trace, bytes: Value, byteorder: Value = "big", *, signed: Value = False) -> Value:
    big = _is_big(t, byteorder, signed)
    _check_buffer(t, bytes)
    if not isinstance(bytes, View | Lazy | lists.StoredList):
        return python_int(_joined(t, [_byte(t, bytes, item) for item in iterators.all_items(t, bytes)], big, signed))
    # A slice that runs past the end is shorter.
    count = lift(t, sequences.length(t, bytes)).op
    if count.type.hi > _MOST_BYTES:
        remedy = "take a slice of constant width, such as `a[k : k + 4]`, or assert a bound on its length"
        raise t.error(f"nothing keeps this within {_MOST_BYTES} bytes", remedy)
    parts = []
    for at in range(count.type.hi):
        present = t.lt(at, count)
        with t.setting(entered=t.and_(t.entered, present), debug=False):
            parts.append(t.select(present, _byte(t, bytes, sequences.subscript(t, bytes, at)), 0))
    result = _joined(t, parts, big, signed)
    for length in range(max(count.type.lo, 0), len(parts)) if big or signed else ():
        result = t.select(t.eq(count, length), _joined(t, parts[:length], big, signed), result)
    return python_int(result)


def _split(t: Trace, value: Op, size: int, big: bool, signed: bool) -> list[Value]:
    fits = Range.of_bits(8 * size, signed) if size else Range(0, 0)
    if not value.type.meet(fits):
        raise t.raises(f"this integer never fits {size} bytes", "mask it, or give it more bytes")
    t.require(t.and_(t.not_(t.lt(value, fits.lo)), t.lt(value, fits.hi + 1)), "an integer does not fit its bytes")
    parts = [python_int(t.field(value, 8 * at, 8)) for at in range(size)]
    return parts[::-1] if big else parts


def to_bytes(t: Trace, value: Value, /, length: Value = 1, byteorder: Value = "big", *, signed: Value = False) -> Value:
    if isinstance(value, Scalar) and value.type not in (int, bool):
        raise t.raises(f"{describe(value)} has no `.to_bytes`", "convert it first: `int(x).to_bytes(...)`")
    size = as_integer(t, length, "a count of bytes").constant
    if size is None or not 0 <= size <= _MOST_BYTES:
        raise t.error(f"the count of bytes must be a constant, up to {_MOST_BYTES}", "shift and mask in a loop")
    whole = as_integer(t, value, "what is turned into bytes")
    return lists.as_bytes(t, _split(t, whole, size, _is_big(t, byteorder, signed), bool(signed)))


def _fields(t: Trace, format: Value) -> Iterator[tuple[int, int, bool, bool]]:
    """The offset and size of each integer, whether it is big-endian, and whether it is signed."""
    if not isinstance(format, str) or not re.fullmatch(r"[<>!](\s*\d*[xbBhHiIlLqQ])*\s*", format):
        remedy = 'give a constant format of integers that starts with "<", ">" or "!"; or view the bytes as a record'
        raise t.error("kernels cannot use this `struct` format", remedy)
    t.check_size(foreseen=folding.run(t, struct.calcsize, format))
    offset = 0
    for count, code in re.findall(r"(\d*)([a-zA-Z])", format):
        size = struct.calcsize(f"<{code}")
        for _ in range(int(count or 1)):
            if code != "x":
                yield offset, size, format[0] != "<", code.islower()
            offset += size


def unpack_from(t: Trace, format: Value, /, buffer: Value, offset: Value = 0) -> Value:
    _check_buffer(t, buffer)
    start = as_integer(t, offset, "an offset")

    def byte(at: int) -> Op:
        return _byte(t, buffer, sequences.subscript(t, buffer, python_int(t.add(start, at))))

    return tuple(
        python_int(_joined(t, [byte(first + at) for at in range(size)], big, signed))
        for first, size, big, signed in _fields(t, format)
    )


def pack(t: Trace, format: Value, /, *values: Value) -> Value:
    fields = list(_fields(t, format))
    if len(fields) != len(values):
        raise t.raises(f"{len(values)} values do not fit {len(fields)} fields", "give one for each")
    parts: list[Value] = [0] * struct.calcsize(format)
    for (first, size, big, signed), value in zip(fields, values, strict=True):
        parts[first : first + size] = _split(t, as_integer(t, value, "a field"), size, big, signed)
    return lists.as_bytes(t, parts)
