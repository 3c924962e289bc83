"""The maths library. Each function gives the same bits on a CPU as in hardware, within one ULP of the true value.

They take NumPy scalars and arrays, with NumPy's promotion, and Python numbers, which give a Python float. Special
values are those of C99 and NumPy: nothing raises or warns. There is one NaN.

Those with a `dtype` also take fixed-point numbers, and arrays of them. The result then has that type, or else the
argument's fraction bits. Fixed point has no special values, so an argument outside the domain raises.
"""

import functools
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from ipgen.lang.numbers.fixed_point import MATHS, FixedPoint
from ipgen.numerics.elementary import on_bits
from ipgen.numerics.fixed import calls
from ipgen.numerics.formats import BF16, F16, F32, F64, Format

__all__ = [
    "acos",
    "asin",
    "atan",
    "atan2",
    "cos",
    "cosh",
    "cospi",
    "erf",
    "exp",
    "exp2",
    "expm1",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "pow",
    "rsqrt",
    "sin",
    "sinh",
    "sinpi",
    "sqrt",
    "tan",
    "tanh",
]

_FORMATS = {"float16": F16, "bfloat16": BF16, "float32": F32, "float64": F64}
_PYTHON_NUMBERS = (bool, int, float)
# A scalar of these types becomes bits, and back, several times faster through `struct` than through a view.
_SCALARS = {
    kind: (f, struct.Struct(codes[0]), struct.Struct(codes[1]))
    for kind, f, codes in (
        (np.float16, F16, "eH"),
        (np.float32, F32, "fI"),
        (np.float64, F64, "dQ"),
        (float, F64, "dQ"),
    )
}


def exp(x: Any, /, *, dtype: Any = None) -> Any:
    """`e ** x`."""
    return _apply("exp", x, dtype=dtype)


def exp2(x: Any, /) -> Any:
    """`2 ** x`."""
    return _apply("exp2", x)


def expm1(x: Any, /) -> Any:
    """`exp(x) - 1`, without the cancellation near 0."""
    return _apply("expm1", x)


def log(x: Any, /, *, dtype: Any = None) -> Any:
    """The natural logarithm."""
    return _apply("log", x, dtype=dtype)


def log2(x: Any, /) -> Any:
    """The logarithm to base 2."""
    return _apply("log2", x)


def log10(x: Any, /) -> Any:
    """The logarithm to base 10."""
    return _apply("log10", x)


def log1p(x: Any, /) -> Any:
    """`log(1 + x)`, without the rounding of the sum."""
    return _apply("log1p", x)


def pow(x: Any, y: Any, /) -> Any:
    """`x ** y`. A negative `x` gives NaN unless `y` is a whole number."""
    return _apply("pow", x, y)


def sin(x: Any, /, *, dtype: Any = None) -> Any:
    """The sine of an angle in radians, of any size."""
    return _apply("sin", x, dtype=dtype)


def cos(x: Any, /, *, dtype: Any = None) -> Any:
    """The cosine of an angle in radians, of any size."""
    return _apply("cos", x, dtype=dtype)


def sinpi(x: Any, /, *, dtype: Any = None) -> Any:
    """`sin(pi * x)`, of a fixed-point phase in half turns. It needs no multiplier to reduce the angle."""
    return _apply("sinpi", x, dtype=dtype)


def cospi(x: Any, /, *, dtype: Any = None) -> Any:
    """`cos(pi * x)`, as `sinpi`."""
    return _apply("cospi", x, dtype=dtype)


def tan(x: Any, /) -> Any:
    """The tangent of an angle in radians, of any size."""
    return _apply("tan", x)


def asin(x: Any, /) -> Any:
    """The arcsine, from -pi/2 to pi/2."""
    return _apply("asin", x)


def acos(x: Any, /) -> Any:
    """The arccosine, from 0 to pi."""
    return _apply("acos", x)


def atan(x: Any, /) -> Any:
    """The arctangent, from -pi/2 to pi/2."""
    return _apply("atan", x)


def atan2(y: Any, x: Any, /, *, dtype: Any = None) -> Any:
    """The angle of the point `(x, y)`, from -pi to pi."""
    return _apply("atan2", y, x, dtype=dtype)


def sinh(x: Any, /) -> Any:
    """The hyperbolic sine."""
    return _apply("sinh", x)


def cosh(x: Any, /) -> Any:
    """The hyperbolic cosine."""
    return _apply("cosh", x)


def tanh(x: Any, /) -> Any:
    """The hyperbolic tangent."""
    return _apply("tanh", x)


def erf(x: Any, /) -> Any:
    """The error function."""
    return _apply("erf", x)


def hypot(x: Any, y: Any, /) -> Any:
    """`sqrt(x * x + y * y)`, without overflow or underflow on the way."""
    return _apply("hypot", x, y)


def sqrt(x: Any, /, *, dtype: Any = None) -> Any:
    """The square root, correctly rounded."""
    return _apply("sqrt", x, dtype=dtype)


def rsqrt(x: Any, /) -> Any:
    """`1 / sqrt(x)`."""
    return _apply("rsqrt", x)


def _apply(name: str, *operands: Any, dtype: Any = None) -> Any:
    kind = type(operands[0])
    if dtype is not None or name in calls.NO_FLOATS or isinstance(operands[0], FixedPoint):
        return _in_fixed_point(name, operands, dtype)
    if kind in _SCALARS and type(operands[-1]) is kind:
        f, number, word = _SCALARS[kind]
        bits = _on_bits(name, f)(*[word.unpack(number.pack(x))[0] for x in operands])
        return kind(number.unpack(word.pack(bits))[0])
    if all(type(x) in _PYTHON_NUMBERS for x in operands):
        return _apply(name, *map(float, operands))
    arrays = [x if type(x) in _PYTHON_NUMBERS else np.asarray(x) for x in operands]
    if any(isinstance(x, np.ndarray) and _holds_fixed_point(x) for x in arrays):
        return _in_fixed_point(name, operands, None)
    return _elementwise(name, arrays)


def _holds_fixed_point(array: np.ndarray) -> bool:
    return array.dtype == object and (not array.size or any(isinstance(x, FixedPoint) for x in array.flat))


def _in_fixed_point(name: str, operands: tuple[Any, ...], dtype: Any) -> Any:
    """An array gives an array of objects, as NumPy's own functions do."""
    if all(isinstance(x, FixedPoint | int) for x in operands):
        return calls.evaluate(name, *operands, dtype=dtype)
    each = np.frompyfunc(functools.partial(calls.evaluate, name, dtype=dtype), len(operands), 1)
    return each(*map(np.asarray, operands))


@functools.cache
def _on_bits(name: str, f: Format) -> Callable[..., int]:
    return functools.partial(_root_on_bits, f) if name == "sqrt" else on_bits(name, f)


def _root_on_bits(f: Format, bits: int) -> int:
    """IEEE 754 defines it to the bit, so the processor's will do."""
    if f is BF16:  # rounding a root twice is harmless where the first has over twice the bits
        wide = _root_on_bits(F32, bits << 16)
        return wide + 0x7FFF + (wide >> 16 & 1) >> 16
    size = f.width // 8
    with np.errstate(all="ignore"):
        root = np.sqrt(np.array(bits, f"u{size}").view(f"f{size}"))
    return f.quiet_nan if np.isnan(root) else int(root.view(f"u{size}"))


def _elementwise(name: str, operands: list[Any]) -> Any:
    for dtype in (x.dtype for x in operands if isinstance(x, np.ndarray)):
        if dtype.kind not in "biu" and dtype.name not in _FORMATS:
            raise TypeError(f"ipgen.math.{name} takes real numbers of up to 64 bits, not {dtype}")
    dtype = np.result_type(*operands)
    if dtype.kind in "biu":
        dtype = np.promote_types(dtype, np.float16)
    word = f"u{dtype.itemsize}"
    with np.errstate(all="ignore"):
        arrays = [np.asarray(x, dtype.type) for x in operands]
    if len(arrays) > 1 and arrays[0].shape != arrays[1].shape:
        arrays = np.broadcast_arrays(*arrays)
    results = map(_on_bits(name, _FORMATS[dtype.name]), *(array.view(word).ravel().tolist() for array in arrays))
    return np.fromiter(results, word).view(dtype.type).reshape(arrays[0].shape)[()]


MATHS.update({name: functools.partial(calls.evaluate, name) for name in calls.NAMES})
