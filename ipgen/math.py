"""The maths library. Each function gives the same bits on a CPU as in hardware, within one ULP of the true value.

They take NumPy scalars and arrays, with NumPy's promotion, and Python numbers, which give a Python float. Special
values are those of C99 and NumPy: nothing raises or warns. There is one NaN.
"""

import struct
from typing import Any

import numpy as np

from ipgen.numerics.elementary import on_bits
from ipgen.numerics.formats import BF16, F16, F32, F64

__all__ = [
    "acos",
    "asin",
    "atan",
    "atan2",
    "cos",
    "cosh",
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


def exp(x: Any, /) -> Any:
    """`e ** x`."""
    return _apply("exp", x)


def exp2(x: Any, /) -> Any:
    """`2 ** x`."""
    return _apply("exp2", x)


def expm1(x: Any, /) -> Any:
    """`exp(x) - 1`, without the cancellation near 0."""
    return _apply("expm1", x)


def log(x: Any, /) -> Any:
    """The natural logarithm."""
    return _apply("log", x)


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


def sin(x: Any, /) -> Any:
    """The sine of an angle in radians, of any size."""
    return _apply("sin", x)


def cos(x: Any, /) -> Any:
    """The cosine of an angle in radians, of any size."""
    return _apply("cos", x)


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


def atan2(y: Any, x: Any, /) -> Any:
    """The angle of the point `(x, y)`, from -pi to pi."""
    return _apply("atan2", y, x)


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


def rsqrt(x: Any, /) -> Any:
    """`1 / sqrt(x)`."""
    return _apply("rsqrt", x)


def _apply(name: str, *operands: Any) -> Any:
    kind = type(operands[0])
    if kind in _SCALARS and type(operands[-1]) is kind:
        f, number, word = _SCALARS[kind]
        bits = on_bits(name, f)(*[word.unpack(number.pack(x))[0] for x in operands])
        return kind(number.unpack(word.pack(bits))[0])
    if all(type(x) in _PYTHON_NUMBERS for x in operands):
        return _apply(name, *map(float, operands))
    return _elementwise(name, [x if type(x) in _PYTHON_NUMBERS else np.asarray(x) for x in operands])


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
    results = map(on_bits(name, _FORMATS[dtype.name]), *(array.view(word).ravel().tolist() for array in arrays))
    return np.fromiter(results, word).view(dtype.type).reshape(arrays[0].shape)[()]
