"""The text that a PRINT gives."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ipgen.ir.attributes import Printed, Text
from ipgen.lang.numbers.fixed_point import point


def formatted(text: Text, operand: int) -> str:
    return text.template.format(*(_value(value, value.bits.wrap(operand >> start)) for value, start in fields(text)))


def fields(text: Text) -> Iterator[tuple[Printed, int]]:
    """Each value, and the bit of the operand at which it starts."""
    start = 0
    for value in text.values:
        yield value, start
        start += value.bits.width


def _value(printed: Printed, bits: int) -> Any:
    if printed.python and printed.dtype.kind == "i":
        return bits if printed.fraction_bits is None else point(printed.fraction_bits)(bits)
    size = printed.dtype.itemsize * math.prod(printed.shape)
    value = np.frombuffer((bits % (1 << 8 * size)).to_bytes(size, "little"), printed.dtype).reshape(printed.shape)
    return value.item() if printed.python else value[()]
