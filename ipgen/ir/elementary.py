"""The maths library's functions as IR."""

from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Kind, Op
from ipgen.numerics.angles import Angle
from ipgen.numerics.elementary import Elementary, Routine
from ipgen.numerics.formats import Format


def routine(b: Builder, function: Elementary, *operands: Op) -> Op:
    return b.op(Kind.FMATH if len(operands) == 1 else Kind.FMATH2, *operands, attr=function)


def by_name(b: Builder, name: str, f: Format, *operands: Op) -> Op:
    """What `on_bits` computes. Value numbering makes the functions of one angle share its reduction."""
    if name not in ("sin", "cos", "tan"):
        return routine(b, Elementary(Routine(name), f), *operands)
    angle = routine(b, Elementary(Routine.ANGLE, f), *operands)
    if name == "cos":
        at = Angle(f).quadrant_at
        angle = b.xor(angle, b.shl(b.or_(b.shl(b.field(angle, at, 1), 1), 1), at))
    return routine(b, Elementary(Routine.TAN if name == "tan" else Routine.SIN, f), angle)
