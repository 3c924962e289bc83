"""Which calls on constants Python may run at build time."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable
from types import BuiltinFunctionType, ModuleType

import numpy as np

from ipgen.frontend.library.functions import HANDLERS
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.tables import check_size
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.types.numbers import is_numpy
from ipgen.lang.numbers.fixed_point import FixedPoint
from ipgen.lang.numbers.types import Fixed, Int, Sized, UInt
from ipgen.limits import MAX_INTEGER_BITS

_PURE_BUILTINS = {abs, all, any, bin, bool, bytes, chr, divmod, float, hex, int, isinstance, issubclass, max, min}
_PURE_BUILTINS |= {ord, pow, round, slice, sorted, str, sum, type}
_PURE_MODULES = {"ipgen.math", "math", "cmath", "numpy", "numpy.linalg", "numpy.fft"}
_IMPURE_NUMPY = ("load", "save", "fromfile", "fromregex", "genfromtxt", "memmap", "set", "show", "test", "info")
_IMMUTABLE = (int, float, complex, str, bytes, tuple, range, frozenset, np.generic, np.ndarray, np.dtype, np.ufunc)
_READING_METHODS = {"get", "keys", "values", "items", "index", "count"}
_WRITING_METHODS = {"tofile", "dump", "setflags", "resize", "at"}
_GROWING = (np.arange, np.linspace, np.eye, np.identity, np.tile, np.repeat, np.resize, bytes)
_BYTE = np.dtype(np.uint8)


def is_function(callee: Value) -> bool:
    """Whether `callee` is a module's function, as opposed to a method bound to an object."""
    return isinstance(getattr(callee, "__self__", None), ModuleType | None)


def is_pure(callee: Value) -> bool:
    """Whether Python may run `callee` at build time: it changes nothing, and always gives the same result."""
    name = getattr(callee, "__name__", "")
    if isinstance(callee, Sized) or callee in (Int, UInt, Fixed, complex) or is_numpy(callee):
        return True
    if not is_function(callee):
        owner = callee.__self__
        if isinstance(owner, Sized | FixedPoint):
            return True
        unchanging = isinstance(owner, _IMMUTABLE) or owner is int or owner is float or owner is bytes
        reads = name not in _WRITING_METHODS if unchanging else name in _READING_METHODS
        return reads and isinstance(callee, BuiltinFunctionType)
    if isinstance(callee, np.ufunc) or (isinstance(callee, Hashable) and callee in _PURE_BUILTINS):
        return True
    module = getattr(callee, "__module__", None)
    return (module in _PURE_MODULES and not name.startswith(_IMPURE_NUMPY)) or (
        module == "_operator" and callee in HANDLERS
    )


def check_effort(t: Trace, callee: Value, arguments: tuple[Value, ...]) -> None:
    """Refuse a call that would take Python too long or too much memory, before it does."""
    integers = [int(value) for value in arguments if isinstance(value, int | np.integer)]
    if callee is pow and len(arguments) == 2:
        folding.constant_binary(t, operator.pow, *arguments)
    elif callee in (math.factorial, math.comb, math.perm) and min(integers, default=0) > MAX_INTEGER_BITS:
        raise t.error(f"this Python integer has more than {MAX_INTEGER_BITS} bits", "use a smaller constant")
    elif callee is np.arange and len(integers) > 1:
        check_size(t, [(integers[1] - integers[0]) // ([*integers[2:], 1][0] or 1)], _BYTE)
    elif callee in _GROWING and integers:
        check_size(t, [max(integers)] * (2 if callee in (np.eye, np.identity) else 1), _BYTE)
