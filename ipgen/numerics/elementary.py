"""Names a function of the maths library, and gives its operands and its definition."""

import functools
from collections.abc import Callable
from enum import StrEnum, auto
from typing import NamedTuple

from ipgen.numerics.angles import Angle
from ipgen.numerics.formats import Format


class Routine(StrEnum):
    """`ANGLE` reduces a float to an `Angle`, which is what `SIN` and `TAN` take. All other values are floats."""

    EXP = auto()
    EXP2 = auto()
    EXPM1 = auto()
    SINH = auto()
    COSH = auto()
    LOG = auto()
    LOG2 = auto()
    LOG10 = auto()
    LOG1P = auto()
    POW = auto()
    ANGLE = auto()
    SIN = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN = auto()
    ATAN2 = auto()
    TANH = auto()
    ERF = auto()
    HYPOT = auto()
    RSQRT = auto()
    CBRT = auto()
    FMOD = auto()


BINARY = (Routine.POW, Routine.ATAN2, Routine.HYPOT, Routine.FMOD)


class Elementary(NamedTuple):
    """`constant` has the bits of an operand that is built in: the base of `POW`, or the divisor of `FMOD`."""

    routine: Routine
    format: Format
    constant: int | None = None

    @property
    def arity(self) -> int:
        return 1 + (self.routine in BINARY and self.constant is None)

    @property
    def operand_width(self) -> int:
        return Angle(self.format).width if self.routine in (Routine.SIN, Routine.TAN) else self.format.width

    @property
    def result_width(self) -> int:
        return Angle(self.format).width if self.routine is Routine.ANGLE else self.format.width


@functools.lru_cache(maxsize=256)
def definition(function: Elementary) -> Callable[..., int]:
    """As integer code in the kernel language. Its tables are computed now."""
    from ipgen.numerics.functions import GENERAL, WITH_CONSTANT  # mpmath is slow to load, and few kernels need it

    if function.constant is None:
        return GENERAL[function.routine](function.format)
    return WITH_CONSTANT[function.routine](function.format, function.constant)


@functools.cache
def on_bits(name: str, f: Format) -> Callable[..., int]:
    """The function of that name, from the bits of floats to the bits of a float."""
    if name not in ("sin", "cos", "tan"):
        return definition(Elementary(Routine(name), f))
    reduce = definition(Elementary(Routine.ANGLE, f))
    finish = definition(Elementary(Routine.TAN if name == "tan" else Routine.SIN, f))
    if name == "cos":
        turn = Angle(f).next_quadrant
        return lambda x: finish(turn(reduce(x)))
    return lambda x: finish(reduce(x))
