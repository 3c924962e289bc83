"""One use of a function on fixed-point numbers: what it accepts, and its definition, for a CPU and the compiler."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ipgen.errors import NumberError
from ipgen.lang.numbers.fixed_point import CAST_ONE, FLOAT_MEETS_FIXED, INTEGERS, FixedPoint, point
from ipgen.lang.numbers.types import Sized
from ipgen.numerics.fixed.scales import Scales, moved

NAMES = ("sin", "cos", "sinpi", "cospi", "atan2", "sqrt", "exp", "log")
NO_FLOATS = ("sinpi", "cospi")
TO_FLOAT = "cast the argument to a float, as in `f32(x)`, or index a table"
TO_FIXED = "cast the argument to a `Fixed` type"

_MOST_BITS = 64  # of a result's fraction, and of an exponential; and above the point, of an angle in radians
_LARGEST_EXPONENT = 600  # whose raw exponential a double holds


def lacking(spelling: str) -> str:
    return f"{spelling} does not take fixed-point numbers; only {', '.join(NAMES[:-1])} and {NAMES[-1]} do"


def only_fixed(name: str) -> str:
    return f"ipgen.math.{name} takes only fixed-point numbers and integers{' with a `dtype`' * (name not in NO_FLOATS)}"


class Domain(NamedTuple):
    """The raw arguments that are not in error, and what to say of the others. An end that is None is open."""

    lowest: int | None = None
    highest: int | None = None
    problem: str = ""
    remedy: str = ""


@dataclass(frozen=True)
class Call:
    """The operands have `fraction` bits below the point, and so has the result unless there is a `dtype`."""

    name: str
    fraction: int
    dtype: Sized | None

    def __post_init__(self) -> None:
        if not isinstance(self.dtype, Sized | None):
            remedy = "leave it out, and cast the result"
            raise NumberError(f"`dtype` is a `Fixed`, an `Int` or a `UInt` type, not {self.dtype!r}", remedy)
        if self.name != "sqrt" and not 0 <= self.point <= _MOST_BITS:
            problem = f"the result of `{self.name}` can have 0 to {_MOST_BITS} fraction bits, not {self.point}"
            raise NumberError(problem, f"name such a type: `ipgen.math.{self.name}(..., dtype=Q)`")
        if self.name == "exp" and self.dtype and self.dtype.bits > _MOST_BITS:
            raise NumberError(f"the `dtype` of `exp` can have up to {_MOST_BITS} bits", "name a narrower type")

    @property
    def point(self) -> int:
        return self.dtype.fraction_bits if self.dtype else self.fraction

    @property
    def highest(self) -> int | None:
        """The largest raw value of the `dtype`."""
        return (1 << self.dtype.bits - self.dtype.signed) - 1 if self.dtype else None

    @functools.cached_property
    def last_unsaturated(self) -> int:
        """The raw argument of `exp`."""
        from ipgen.numerics.fixed.exponentials import largest_argument

        return largest_argument(self.fraction, self.point, self.highest)

    @functools.cached_property
    def domain(self) -> Domain:
        match self.name:
            case "sqrt":
                return Domain(0, None, "the argument of `sqrt` is negative", "write `max(x, Q(0))`")
            case "log":
                return Domain(1, None, "the argument of `log` is not positive", "write `max(x, Q.from_bits(1))`")
            case "sin" | "cos":
                limit = moved(1, -_MOST_BITS, self.fraction)
                problem = f"the argument of `{self.name}` is beyond 2 ** {_MOST_BITS}"
                return Domain(-limit, limit, problem, "keep the phase in half turns, for `sinpi` and `cospi`")
            case "exp" if not self.dtype:
                remedy = "name a result's type that saturates: `ipgen.math.exp(x, dtype=Q)`"
                return Domain(None, self.last_unsaturated, "the argument of `exp` is over 16", remedy)
            case "exp" if self.dtype and self.dtype.overflow == "wrap":
                # The bits that a wrap would keep take a precision that has no bound.
                remedy = 'give the type more bits, or `overflow="saturate"`'
                return Domain(None, self.last_unsaturated, f"the result of `exp` is too large for {self.dtype}", remedy)
        return Domain()

    def definition(self, bits: int) -> Callable[..., int]:
        """From raw operands, whose magnitudes fit `bits` bits, to the raw result before it wraps or saturates."""
        return _definition(self.name, Scales(self.fraction, self.point, bits, self.highest))


@functools.lru_cache(maxsize=1024)
def _definition(name: str, scales: Scales) -> Callable[..., int]:
    from ipgen.numerics.fixed import exponentials, roots, trigonometry  # mpmath is slow to load

    builders: dict[str, Callable[[Scales], Callable[..., int]]] = {
        "sin": functools.partial(trigonometry.of_radians, 0),
        "cos": functools.partial(trigonometry.of_radians, 1),
        "sinpi": functools.partial(trigonometry.of_half_turns, 0),
        "cospi": functools.partial(trigonometry.of_half_turns, 1),
        "atan2": trigonometry.angle_of_point,
        "sqrt": roots.square_root,
        "exp": exponentials.exponential,
        "log": exponentials.logarithm,
    }
    return builders[name](scales)


_call = functools.lru_cache(maxsize=256)(Call)


def evaluate(name: str, *operands: Any, dtype: Sized | None = None) -> Any:
    """The function of that name, on fixed-point numbers and integers."""
    if name not in NAMES:
        raise TypeError(f"{lacking(f'ipgen.math.{name}')}; {TO_FLOAT}")
    if not all(isinstance(x, (FixedPoint, *INTEGERS)) for x in operands):
        if any(isinstance(x, FixedPoint) for x in operands):
            raise TypeError(f"{FLOAT_MEETS_FIXED}; {CAST_ONE}")
        raise TypeError(f"{only_fixed(name)}; {TO_FIXED}")
    values = [x if isinstance(x, FixedPoint) else point(0)(int(x)) for x in operands]
    call = _call(name, max(x.fraction_bits for x in values), dtype)
    raws = [x.bits << call.fraction - x.fraction_bits for x in values]
    lowest, highest, problem, remedy = call.domain
    if (lowest is not None and raws[0] < lowest) or (highest is not None and raws[0] > highest):
        raise NumberError(problem, remedy)
    if name == "exp" and dtype and raws[0] > call.last_unsaturated:
        # It saturates, and the record of that says how many bits it needed.
        estimate = int(math.exp(min(values[0], _LARGEST_EXPONENT)) * 2**call.point)
        return dtype(max(point(call.point)(estimate), dtype.max + point(call.point)(1)))
    result = point(call.point)(call.definition(max(raw.bit_length() for raw in raws))(*raws))
    return dtype(result) if dtype else result
