"""Float `fmod`, `%` and `//`, in the very steps that Python and NumPy take, so to the bit."""

from __future__ import annotations

import numpy as np

from ipgen.frontend.scalars.conversions import convert
from ipgen.frontend.tracing.trace import Trace
from ipgen.frontend.tracing.values import Scalar, lift
from ipgen.frontend.types.numbers import format_of
from ipgen.ir import elementary, floats
from ipgen.ir.nodes import Kind, Op
from ipgen.numerics.elementary import Elementary, Routine
from ipgen.numerics.formats import Format


def fmod(t: Trace, x: Scalar, y: Scalar) -> Scalar:
    """Of two floats of one type, as are those below."""
    f = format_of(x.type)
    size = floats.magnitude(t, y.op, f)
    if size.constant and floats.is_finite(t, size, f).constant:
        return Scalar(x.type, elementary.routine(t, Elementary(Routine.FMOD, f, size.constant), x.op))
    return Scalar(x.type, elementary.by_name(t, "fmod", f, x.op, y.op))


def modulo(t: Trace, x: Scalar, y: Scalar) -> Scalar:
    f, rest = format_of(x.type), fmod(t, x, y).op
    moved = t.select(_opposed(t, rest, y.op, f), t.op(Kind.FADD, rest, y.op, attr=f), rest)
    zero = t.shl(floats.sign(t, y.op, f), f.width - 1)
    return Scalar(x.type, t.select(floats.is_zero(t, rest, f), zero, moved))


def floor_quotient(t: Trace, x: Scalar, y: Scalar) -> Scalar:
    f = format_of(x.type)
    if f.width < 32:
        return convert(t, floor_quotient(t, convert(t, x, np.float32), convert(t, y, np.float32)), x.type)
    rest, one, half = fmod(t, x, y).op, lift(t, x.type(1)).op, lift(t, x.type(0.5)).op

    def less(a: Op, b: Op) -> Op:
        return t.op(Kind.FADD, a, floats.negate(t, b, f), attr=f)

    # The multiple is rounded, so its quotient is only near a whole number.
    multiple = t.select(floats.is_zero(t, y.op, f), x.op, less(x.op, rest))
    quotient = t.op(Kind.FDIV, multiple, y.op, attr=f)
    quotient = t.select(_opposed(t, rest, y.op, f), less(quotient, one), quotient)
    whole = t.op(Kind.FFLOOR, quotient, attr=f)
    whole = t.select(floats.less(t, half, less(quotient, whole), f), t.op(Kind.FADD, whole, one, attr=f), whole)
    zero = t.shl(t.xor(floats.sign(t, x.op, f), floats.sign(t, y.op, f)), f.width - 1)
    return Scalar(x.type, t.select(floats.is_zero(t, quotient, f), zero, whole))


def _opposed(t: Trace, rest: Op, divisor: Op, f: Format) -> Op:
    """Whether a remainder is not 0, and has not the divisor's sign."""
    return t.and_(t.xor(floats.sign(t, rest, f), floats.sign(t, divisor, f)), t.not_(floats.is_zero(t, rest, f)))
