"""The values and ranges that take more than a line in the table of operations."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ipgen.ir.attributes import Conversion, Masks, Table, Truncation
from ipgen.ir.nodes import Attribute
from ipgen.ir.types import BIT, Range
from ipgen.numerics.elementary import Elementary
from ipgen.numerics.formats import BF16, F16, F32, F64, Format

_NUMPY_TYPES = {F16: (np.float16, np.uint16), F32: (np.float32, np.uint32), F64: (np.float64, np.uint64)}


def quotient(a: int, b: int) -> int:
    return a // b if b else 0


def remainder(a: int, b: int) -> int:
    return a % b if b else 0


def parity(masks: Masks, x: int) -> int:
    return sum(((x & mask).bit_count() & 1) << bit for bit, mask in enumerate(masks.rows))


def look_up(table: Table, index: int) -> int:
    return table.values[index if 0 <= index < len(table.values) else 0]


def corners(function: Callable[[int, int], int], a: Range, b: Range) -> Range:
    values = [function(x, y) for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    return Range(min(values), max(values))


def quotient_range(a: Range, b: Range) -> Range:
    signs = (Range(min(b.lo, -1), -1), Range(0, 0), Range(1, max(b.hi, 1)))
    ranges = [corners(quotient, a, divisors) for sign in signs if (divisors := b.meet(sign))]
    return Range(min(each.lo for each in ranges), max(each.hi for each in ranges))


def remainder_range(a: Range, b: Range) -> Range:
    top = max(b.hi - 1, 0)
    return Range(min(b.lo + 1, 0), top if a.signed else min(top, a.hi))


def and_range(a: Range, b: Range) -> Range:
    masks = [side.hi for side in (a, b) if not side.signed]
    return Range(0, min(masks)) if masks else xor_range(a, b)


def or_range(a: Range, b: Range) -> Range:
    bits = xor_range(a, b)
    return bits if bits.signed else Range(max(a.lo, b.lo), bits.hi)


def xor_range(a: Range, b: Range) -> Range:
    both = a | b
    bits = Range.of_bits(both.width, both.signed)
    return bits if both.signed else Range(0, min(bits.hi, a.hi + b.hi))


def equal_range(a: Range, b: Range) -> Range:
    return BIT if a.meet(b) else Range(0, 0)


def less_range(a: Range, b: Range) -> Range:
    return Range(int(a.hi < b.lo), int(a.lo < b.hi))


def bit_length_range(_: None, x: Range) -> Range:
    return Range(x.lo.bit_length(), x.hi.bit_length())


def look_up_range(table: Table, index: Range) -> Range:
    reached = table.values[max(index.lo, 0) : max(index.hi + 1, 0)] or table.values
    return Range(min(reached), max(reached))


def from_bits(bits: int, f: Format) -> Any:
    """As a NumPy scalar. NumPy has no bfloat16, which is the top half of an f32."""
    if f is BF16:
        return from_bits(bits << 16, F32)
    floating, unsigned = _NUMPY_TYPES[f]
    return unsigned(bits).view(floating)


def to_bits(value: Any, f: Format) -> int:
    """Of a value that the format holds."""
    if f is BF16:
        return to_bits(value, F32) >> 16
    floating, unsigned = _NUMPY_TYPES[f]
    return int(floating(value).view(unsigned))


def operand_format(attr: Attribute) -> Format:
    """That of the floats that a float operation takes."""
    if isinstance(attr, Truncation | Conversion):
        return attr.source
    if isinstance(attr, Elementary):
        return attr.format
    assert isinstance(attr, Format)
    return attr


def operand_width(attr: Attribute) -> int:
    """That of the values that a float operation takes. A reduced angle is wider than its float."""
    return attr.operand_width if isinstance(attr, Elementary) else operand_format(attr).width


def float_operation(ufunc: np.ufunc, f: Format, *operands: int) -> int:
    with np.errstate(all="ignore"):
        return _rounded(ufunc(*(from_bits(bits, f) for bits in operands)), f)


def convert_float(conversion: Conversion, bits: int) -> int:
    with np.errstate(all="ignore"):
        return _rounded(from_bits(bits, conversion.source), conversion.target)


def integer_to_float(f: Format, x: int) -> int:
    """Rounds once. Going through a double would round twice."""
    unit = 1 << max(x.bit_length() - f.precision, 0)
    units, rest = divmod(x, unit)
    rounds_up = 2 * rest + (units & 1) > unit
    with np.errstate(over="ignore"):
        return to_bits(float((units + rounds_up) * unit), f)


def float_to_integer(truncation: Truncation, bits: int) -> int:
    with np.errstate(all="ignore"):
        value = float(from_bits(bits, truncation.source))
    return truncation.target.wrap(int(value)) if math.isfinite(value) else 0


def _rounded(value: Any, f: Format) -> int:
    if math.isnan(value):
        return f.quiet_nan
    if f is BF16:
        last_place = max(math.frexp(value)[1], 2 - f.bias) - f.precision
        value = np.ldexp(np.rint(np.ldexp(np.float64(value), -last_place)), last_place)
    return to_bits(value, f)
