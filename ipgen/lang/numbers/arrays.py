"""Arrays of a sized type, as kernels see them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from ipgen.lang.numbers.types import Sized

READ_NO_ELEMENT = (np.zeros_like, np.ones_like, np.empty_like, np.full_like, np.shape, np.ndim, np.size)
_OF_FORM = ("shape", "ndim", "size", "dtype", "itemsize", "nbytes")
_REARRANGING_METHODS = ("reshape", "ravel", "flatten", "transpose", "swapaxes", "squeeze", "copy")
_REARRANGING = (np.reshape, np.ravel, np.transpose, np.swapaxes, np.squeeze, np.flip, np.flipud, np.fliplr)


class SizedArray(NDArrayOperatorsMixin):
    """A read gives a value of `type`, and a store casts to it. `raw` is whatever holds the raw values.

    To NumPy's functions it is an array of Python objects, so whole-array arithmetic is exact too.
    """

    def __init__(self, raw: Any, type: Sized) -> None:
        self.raw, self.type = raw, type

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, key: Any) -> Any:
        return self._typed(self.raw[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        several = isinstance(value, list | tuple) or (hasattr(value, "__array__") and not isinstance(value, np.generic))
        self.raw[key] = self.type.encode(value) if several else self.type._stored(value)

    def __iter__(self) -> Iterator[Any]:
        return map(self._typed, self.raw)

    def __reversed__(self) -> Iterator[Any]:
        return map(self._typed, reversed(self.raw))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "raw":
            raise AttributeError(name)
        if name in _REARRANGING_METHODS:
            return lambda *arguments, **keywords: self._typed(getattr(self.raw, name)(*arguments, **keywords))
        if name in ("T", "flat"):
            return self._typed(getattr(self.raw, name))
        return getattr(self.raw if name in _OF_FORM else np.asarray(self), name)

    def fill(self, value: Any) -> None:
        self.raw.fill(self.type._stored(value))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("the values of a sized type are made on demand; `.raw` has the raw ones")
        raw = np.asarray(self.raw)
        values = np.array([self.type._loaded(element) for element in raw.flat], dtype or object).reshape(raw.shape)
        values.flags.writeable = bool(copy)  # a write to it would be lost
        return values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = (), **keywords: Any) -> Any:
        result = getattr(ufunc, method)(*_plain(inputs), **keywords)
        if not out:
            return result
        out[0][...] = result
        return out[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function in _REARRANGING:
            return self._typed(function(self.raw, *arguments[1:], **keywords))
        fills = {np.zeros_like: (0,), np.empty_like: (0,), np.ones_like: (1,), np.full_like: ()}
        if function in fills and arguments[0] is self:
            return self._like(*fills[function], *arguments[1:], **keywords)
        if function in (np.shape, np.ndim, np.size):
            return function(self.raw, *arguments[1:], **keywords)
        return function(*_plain(arguments), **{name: _plain(each) for name, each in keywords.items()})

    def _like(self, fill_value: Any, dtype: DTypeLike | None = None, *, shape: Any = None) -> Any:
        shape = self.raw.shape if shape is None else shape
        array = self.type.zeros(shape) if dtype is None else np.zeros(shape, dtype)
        array[...] = fill_value
        return array

    def _typed(self, part: Any) -> Any:
        return self.type._loaded(part) if isinstance(part, np.generic) else SizedArray(part, self.type)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __str__(self) -> str:
        return str(np.asarray(self))


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    return np.asarray(value) if isinstance(value, SizedArray) else value
