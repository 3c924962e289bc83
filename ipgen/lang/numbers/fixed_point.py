"""Fixed-point values. Their arithmetic is exact, so like Python's integers they have no width until they are cast."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any, ClassVar, Literal

import numpy as np

Rounding = Literal["floor", "toward_zero", "nearest", "nearest_away", "nearest_even"]

# What to add to `raw` before its low `drop` bits are dropped.
ROUNDING_BIAS: dict[Rounding, Callable[[int, int], int]] = {
    "floor": lambda raw, drop: 0,
    "toward_zero": lambda raw, drop: (raw < 0) * ((1 << drop) - 1),
    "nearest": lambda raw, drop: 1 << drop - 1,
    "nearest_away": lambda raw, drop: (1 << drop - 1) - (raw < 0),
    "nearest_even": lambda raw, drop: (1 << drop - 1) - (~raw >> drop & 1),
}
FLOAT_MEETS_FIXED = "a float cannot meet a fixed-point number without a cast"
CAST_ONE = "cast the float to a `Fixed` type, as in `Q(0.5)`, or the fixed-point number to a float"
INTEGERS = (int, np.integer, np.bool_)
MATHS: dict[str, Callable[..., Any]] = {}  # `ipgen.math` fills this in, since its definitions rest on this package


def rescaled(raw: int, drop: int, rounding: Rounding) -> int:
    """`raw / 2 ** drop`, rounded to an integer."""
    return raw + ROUNDING_BIAS[rounding](raw, drop) >> drop if drop > 0 else raw << -drop


def _aligned(function: Callable[[int, int], Any], *, scaled: bool, reflected: bool = False) -> Callable[..., Any]:
    """An operator on the two raw values, once they have the same fraction bits. A `scaled` result has those too."""

    def method(self: FixedPoint, other: Any) -> Any:
        kind, x = type(self), self._raw
        if type(other) is kind:
            y = other._raw
        else:
            if isinstance(other, FixedPoint):
                y, finer = other._raw, other.fraction_bits - kind.fraction_bits
            elif isinstance(other, INTEGERS):
                y, finer = int(other), -kind.fraction_bits
            else:
                return _unsupported(other)
            if finer > 0:
                kind, x = point(kind.fraction_bits + finer), x << finer
            else:
                y <<= -finer
        result = function(y, x) if reflected else function(x, y)
        return kind(result) if scaled else result

    return method


def _unsupported(other: Any) -> Any:
    if isinstance(other, float | np.floating):
        raise TypeError(f"{FLOAT_MEETS_FIXED}; {CAST_ONE}")
    return NotImplemented


def _ufunc(name: str) -> Callable[..., Any]:
    """NumPy's function on an object calls the object's method."""
    return lambda *operands: MATHS[name](*operands)


class FixedPoint:
    """`bits / 2 ** fraction_bits`. There is one subclass for each number of fraction bits, which `point` gives."""

    __slots__ = ("_raw",)
    fraction_bits: ClassVar[int]

    def __init__(self, raw: int) -> None:
        self._raw = raw

    @property
    def bits(self) -> int:
        """The raw integer."""
        return self._raw

    __add__ = __radd__ = _aligned(operator.add, scaled=True)
    __sub__ = _aligned(operator.sub, scaled=True)
    __rsub__ = _aligned(operator.sub, scaled=True, reflected=True)
    __mod__ = _aligned(operator.mod, scaled=True)
    __rmod__ = _aligned(operator.mod, scaled=True, reflected=True)
    __floordiv__ = _aligned(operator.floordiv, scaled=False)
    __rfloordiv__ = _aligned(operator.floordiv, scaled=False, reflected=True)
    # A quotient has no exact fixed-point form, so it is a Fraction until a cast or a store names its type.
    __truediv__ = _aligned(Fraction, scaled=False)
    __rtruediv__ = _aligned(Fraction, scaled=False, reflected=True)
    __lt__ = _aligned(operator.lt, scaled=False)
    __le__ = _aligned(operator.le, scaled=False)
    __gt__ = _aligned(operator.gt, scaled=False)
    __ge__ = _aligned(operator.ge, scaled=False)
    _equals = _aligned(operator.eq, scaled=False)

    sin = _ufunc("sin")
    cos = _ufunc("cos")
    arctan2 = _ufunc("atan2")
    sqrt = _ufunc("sqrt")
    exp = _ufunc("exp")
    log = _ufunc("log")

    def __eq__(self, other: object) -> bool:
        is_real = isinstance(other, float | np.floating | Fraction)
        return Fraction(*self.as_integer_ratio()) == other if is_real else self._equals(other)

    def __hash__(self) -> int:
        return hash(Fraction(*self.as_integer_ratio()))

    def __mul__(self, other: Any) -> FixedPoint:
        if isinstance(other, FixedPoint):
            return point(self.fraction_bits + other.fraction_bits)(self._raw * other._raw)
        return type(self)(self._raw * int(other)) if isinstance(other, INTEGERS) else _unsupported(other)

    __rmul__ = __mul__

    def __pow__(self, exponent: Any) -> FixedPoint:
        if not isinstance(exponent, INTEGERS):
            return _unsupported(exponent)
        if exponent < 0:
            raise ValueError("a fixed-point number has no negative powers; divide, as in `Q(1 / x)`")
        return point(self.fraction_bits * int(exponent))(self._raw ** int(exponent))

    def __lshift__(self, count: Any) -> FixedPoint:
        return type(self)(self._raw << operator.index(count))

    def __rshift__(self, count: Any) -> FixedPoint:
        if (count := operator.index(count)) < 0:
            raise ValueError("negative shift count")
        return point(self.fraction_bits + count)(self._raw)

    def __neg__(self) -> FixedPoint:
        return type(self)(-self._raw)

    def __pos__(self) -> FixedPoint:
        return self

    def __abs__(self) -> FixedPoint:
        return type(self)(abs(self._raw))

    def __bool__(self) -> bool:
        return self._raw != 0

    def __int__(self) -> int:
        return rescaled(self._raw, self.fraction_bits, "toward_zero")

    __trunc__ = __int__

    def __floor__(self) -> int:
        return rescaled(self._raw, self.fraction_bits, "floor")

    def __ceil__(self) -> int:
        return -rescaled(-self._raw, self.fraction_bits, "floor")

    def __round__(self) -> int:
        return rescaled(self._raw, self.fraction_bits, "nearest_even")

    def __float__(self) -> float:
        return self._raw / (1 << self.fraction_bits) if self.fraction_bits > 0 else float(int(self))

    def as_integer_ratio(self) -> tuple[int, int]:
        return (self._raw * Fraction(2) ** -self.fraction_bits).as_integer_ratio()

    def __repr__(self) -> str:
        return repr(float(self))

    def __format__(self, spec: str) -> str:
        return format(float(self), spec)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.fraction_bits, self._raw)


@functools.cache
def point(fraction_bits: int) -> type[FixedPoint]:
    return type("FixedPoint", (FixedPoint,), {"__slots__": (), "fraction_bits": fraction_bits})


def _rebuilt(fraction_bits: int, raw: int) -> FixedPoint:
    return point(fraction_bits)(raw)
