"""The maths library: each function once, for any format, as integer code in the kernel language.

Each reduces its argument, evaluates a piecewise polynomial in fixed point, and rounds once. Before that rounding the
error is under half a last place. So a result is one of the two floats around the true value, and is exact if it can be.

A definition runs to its end on every input, special ones too, as its hardware does. Its indices and shift counts are
therefore always in range.
"""

from collections.abc import Callable
from functools import partial

from ipgen.numerics.elementary import Routine
from ipgen.numerics.formats import Format
from ipgen.numerics.functions import arcs, exponentials, logarithms, powers, remainders, roots, sigmoids, trigonometry
from ipgen.numerics.reals import real

Definition = Callable[..., int]

GENERAL: dict[Routine, Callable[[Format], Definition]] = {
    Routine.EXP: partial(exponentials.exponential, base=real.e),
    Routine.EXP2: partial(exponentials.exponential, base=2),
    Routine.EXPM1: exponentials.exponential_less_one,
    Routine.SINH: partial(exponentials.hyperbolic, odd=True),
    Routine.COSH: partial(exponentials.hyperbolic, odd=False),
    Routine.LOG: partial(logarithms.logarithm, base=real.e),
    Routine.LOG2: partial(logarithms.logarithm, base=2),
    Routine.LOG10: partial(logarithms.logarithm, base=10),
    Routine.LOG1P: logarithms.logarithm_of_one_more,
    Routine.POW: powers.power,
    Routine.ANGLE: trigonometry.reduction,
    Routine.SIN: trigonometry.sine,
    Routine.TAN: trigonometry.tangent,
    Routine.ASIN: partial(arcs.arcsine, complement=False),
    Routine.ACOS: partial(arcs.arcsine, complement=True),
    Routine.ATAN: arcs.arctangent,
    Routine.ATAN2: arcs.arctangent_of_two,
    Routine.TANH: partial(sigmoids.sigmoid, curve=real.tanh),
    Routine.ERF: partial(sigmoids.sigmoid, curve=real.erf),
    Routine.HYPOT: roots.hypotenuse,
    Routine.RSQRT: roots.reciprocal_square_root,
    Routine.CBRT: roots.cube_root,
    Routine.FMOD: remainders.remainder,
}
WITH_CONSTANT: dict[Routine, Callable[[Format, int], Definition]] = {
    Routine.POW: powers.power_of_constant,
    Routine.FMOD: remainders.remainder_by_constant,
}
