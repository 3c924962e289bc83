"""The sized types, `Int`, `UInt` and `Fixed`. Each call of one makes a type, and a call of that type casts."""

from __future__ import annotations

import copyreg
import functools
import math
import operator
from fractions import Fraction
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from ipgen.errors import NumberError
from ipgen.lang.numbers.arrays import SizedArray
from ipgen.lang.numbers.fixed_point import INTEGERS, FixedPoint, Rounding, point, rescaled
from ipgen.lang.numbers.overflows import overflow_log
from ipgen.limits import MAX_FRACTION_BITS, MAX_SIZED_BITS

OverflowMode = Literal["wrap", "saturate"]


class Sized(type):
    """A type of `bits` bits. In memory a value is its raw integer, as a `storage`: the smallest NumPy type for it."""

    bits: int
    signed: bool
    storage: np.dtype
    fraction_bits = 0
    rounding: Rounding = "toward_zero"
    overflow: OverflowMode = "wrap"
    _arguments: tuple[Any, ...]
    _lowest: int
    _highest: int

    def __init__(cls, *arguments: Any, **keywords: Any) -> None:
        pass  # `__new__` gives a finished type

    def __repr__(cls) -> str:
        return cls.__name__

    def __call__(cls, value: Any) -> Any:
        """Round `value` to this type, and then wrap or saturate it."""
        return cls._value(cls._raw_of(value))

    @property
    def min(cls) -> Any:
        return cls._value(cls._lowest)

    @property
    def max(cls) -> Any:
        return cls._value(cls._highest)

    def from_bits(cls, raw: Any) -> Any:
        """The value whose raw integer this is."""
        if not cls._lowest <= (raw := operator.index(raw)) <= cls._highest:
            raise NumberError(f"the raw value {raw} is outside the range of {cls}, {cls._lowest} to {cls._highest}")
        return cls._value(raw)

    def encode(cls, values: ArrayLike) -> np.ndarray:
        """Cast every element, and give an array of the raw values."""
        given = np.asarray(values, None if isinstance(values, np.ndarray) else object)
        return np.array([cls._stored(value) for value in given.flat], cls.storage).reshape(given.shape)

    def decode(cls, raw: ArrayLike) -> np.ndarray:
        """An array of raw values as the doubles that they stand for."""
        raw = np.asarray(raw)
        if raw.dtype.kind not in "iu" and raw.dtype != cls.storage:
            raise NumberError(f"the raw values of {cls} are integers, not {raw.dtype}")
        return np.array([float(cls._loaded(element)) for element in raw.flat], float).reshape(raw.shape)

    def array(cls, values: ArrayLike) -> SizedArray:
        """An array whose elements are of this type: a read gives one, and a store casts."""
        return SizedArray(cls.encode(values), cls)

    def zeros(cls, shape: int | tuple[int, ...]) -> SizedArray:
        """As `array`, of zeros."""
        return SizedArray(np.zeros(shape, cls.storage), cls)

    def _value(cls, raw: int) -> Any:
        return raw

    def _raw_of(cls, value: Any) -> int:
        raw = cls._rounded(value)
        if cls._lowest <= raw <= cls._highest:
            return raw
        saturates = cls.overflow == "saturate"
        if log := overflow_log.get():
            log.note(cls, raw, room=cls.bits - cls.signed, signed=cls.signed, saturates=saturates)
        if saturates:
            return cls._lowest if raw < 0 else cls._highest
        return (raw - cls._lowest & cls._highest - cls._lowest) + cls._lowest

    def _rounded(cls, value: Any) -> int:
        """The raw value that it would have with any number of bits."""
        if isinstance(value, FixedPoint):
            return rescaled(value._raw, value.fraction_bits - cls.fraction_bits, cls.rounding)
        if isinstance(value, INTEGERS):
            return rescaled(int(value), -cls.fraction_bits, cls.rounding)
        if isinstance(value, Fraction):
            # Two more bits, the last of them sticky, round as the whole quotient does.
            halves, rest = divmod(value * Fraction(2) ** (cls.fraction_bits + 1), 1)
            return rescaled(halves << 1 | (rest != 0), 2, cls.rounding)
        if isinstance(value, np.ndarray) and not value.ndim:
            return cls._rounded(value[()])
        if isinstance(value, np.complexfloating | np.ndarray | SizedArray) or not hasattr(value, "__float__"):
            raise TypeError(f"{cls} takes one real number, not a {type(value).__name__}; `encode` takes an array")
        if math.isinf(value := float(value)) and cls.overflow == "saturate":
            return cls._lowest - 1 if value < 0 else cls._highest + 1
        if not math.isfinite(value):
            raise NumberError(f"{cls} cannot hold {value}")
        numerator, denominator = value.as_integer_ratio()
        return rescaled(numerator, denominator.bit_length() - 1 - cls.fraction_bits, cls.rounding)

    def _stored(cls, value: Any) -> int | bytes:
        """What a cast of `value` leaves in an array of `storage`."""
        raw = cls._raw_of(value)
        return raw if cls.bits <= 64 else raw.to_bytes(cls.storage.itemsize, "little", signed=cls.signed)

    def _loaded(cls, element: np.generic) -> Any:
        wide = isinstance(element, np.void)
        return cls.from_bits(int.from_bytes(element.tobytes(), "little", signed=cls.signed) if wide else element)


class Int(Sized):
    """Signed integers of `bits` bits. A cast truncates and wraps, and gives a Python integer."""

    def __new__(cls, bits: int) -> Any:
        return _made(cls, f"{cls.__name__}({bits})", (bits := _width(bits),), bits=bits, signed=cls is not UInt)

    def __instancecheck__(cls, value: object) -> bool:
        return type(value) is int and cls._lowest <= value <= cls._highest


class UInt(Int):
    """As `Int`, with no sign."""


class Fixed(Sized):
    """Fixed-point numbers of `bits` bits in all, of which `fraction_bits` lie below the point.

    Only a cast or a store rounds, by `rounding`, and then wraps or saturates, by `overflow`.
    """

    _point: type[FixedPoint]

    def __new__(
        cls,
        bits: int,
        fraction_bits: int,
        signed: bool = True,
        rounding: Rounding = "floor",
        overflow: OverflowMode = "wrap",
    ) -> Any:
        bits = _width(bits)
        fraction_bits = _whole(fraction_bits, "`fraction_bits`", -MAX_FRACTION_BITS, MAX_FRACTION_BITS)
        if not isinstance(signed, bool | np.bool_):
            raise NumberError(f"`signed` is True or False, not {signed!r}")
        for name, mode, modes in (("rounding", rounding, Rounding), ("overflow", overflow, OverflowMode)):
            if not isinstance(mode, str) or mode not in get_args(modes):
                raise NumberError(f"there is no {name} mode {mode!r}", f"use one of {', '.join(get_args(modes))}")
        modes = {"signed": bool(signed), "rounding": rounding, "overflow": overflow}
        unusual = "".join(f", {name}={mode!r}" for name, mode in modes.items() if mode not in (True, "floor", "wrap"))
        name, arguments = f"Fixed({bits}, {fraction_bits}{unusual})", (bits, fraction_bits, *modes.values())
        return _made(cls, name, arguments, bits=bits, fraction_bits=fraction_bits, _point=point(fraction_bits), **modes)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls._point) and cls._lowest <= value._raw <= cls._highest

    def _value(cls, raw: int) -> FixedPoint:
        return cls._point(raw)


def _width(bits: Any) -> int:
    return _whole(bits, "a width", 1, MAX_SIZED_BITS)


def _whole(number: Any, what: str, least: int, most: int) -> int:
    if isinstance(number, bool) or not isinstance(number, int | np.integer) or not least <= number <= most:
        raise NumberError(f"{what} is a whole number from {least} to {most}, not {number!r}")
    return int(number)


@functools.cache
def _made(kind: type[Sized], name: str, arguments: tuple[Any, ...], **attributes: Any) -> Sized:
    """Equal arguments give the same type."""
    bits, signed = attributes["bits"], attributes["signed"]
    size = -(-bits // 8)
    storage = np.dtype(f"{'i' if signed else 'u'}{1 << (size - 1).bit_length()}" if bits <= 64 else f"V{size}")
    lowest = -signed << bits - 1
    attributes |= {"storage": storage, "_arguments": arguments, "_lowest": lowest, "_highest": lowest + (1 << bits) - 1}
    return type.__new__(kind, name, (), attributes)


for _kind in (Int, UInt, Fixed):
    copyreg.pickle(_kind, lambda made: (type(made), made._arguments))
