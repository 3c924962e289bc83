"""A PRINT as Amaranth's, for the simulators that ipgen does not drive. Its own formats the values in Python."""

import re
import string
from collections.abc import Iterator

import numpy as np
from amaranth import Cat, Const, Format, Module, Mux, Print, Signal, Value

from ipgen.hw.remarks import Remark, remarked
from ipgen.ir.attributes import Printed, Text
from ipgen.ir.printing import fields

_PLAIN_SPEC = re.compile(r"(0?[1-9][0-9]?)?[bodxX]?")


def print_when(m: Module, enable: Value, text: Text, operand: Value) -> None:
    vars(m)["prints"] = True
    chunks: list[Format] = []

    def flush() -> None:
        if chunks:
            m.d.sync += Print(*chunks, sep="", end="")
        chunks.clear()

    values = list(_values(m, text, operand))
    with m.If(enable):
        for literal, field, spec, _ in string.Formatter().parse(text.template):
            chunks.append(Format("{}", literal))
            if field is None:
                continue
            printed, value = values.pop(0)
            if _kind(printed) == "b" and not spec:
                flush()
                for word, holds in (("True", value), ("False", ~value)):
                    with m.If(holds):
                        m.d.sync += Print(word, end="")
            elif _kind(printed) in "biu":
                chunks.append(Format(f"{{:{spec if spec and _PLAIN_SPEC.fullmatch(spec) else ''}}}", value))
            else:
                chunks.append(Format("{:x}" if _kind(printed) == "f" else "0x{:x}", value))
        flush()


def _kind(printed: Printed) -> str:
    """As NumPy's, and `V` for what shows as its bits: an array, a fixed-point number or a small float."""
    is_small_float = printed.dtype == np.float16
    return "V" if printed.shape or printed.fraction_bits is not None or is_small_float else printed.dtype.kind


def _values(m: Module, text: Text, operand: Value) -> Iterator[tuple[Printed, Value]]:
    whole = Cat(operand, Const(0, sum(value.bits.width for value in text.values)))
    for printed, start in fields(text):
        bits = whole[start : start + printed.bits.width]
        if _kind(printed) == "f":
            real = remarked(Signal(64, name="printed_real"), Remark(real=True))
            m.d.comb += real.eq(_widened(Cat(bits, Const(0, 32))) if printed.dtype == np.float32 else bits)
            yield printed, real
        else:
            yield printed, bits.as_signed() if printed.bits.signed and _kind(printed) != "V" else bits


def _widened(single: Value) -> Value:
    """As a double. A subnormal number shows as zero."""
    fraction, exponent, sign = single[:23], single[23:31], single[31]
    rebiased = Mux(exponent.all(), 2047, exponent + (1023 - 127))[:11]
    return Cat(Mux(exponent.any(), Cat(Const(0, 29), fraction, rebiased), 0)[:63], sign)
