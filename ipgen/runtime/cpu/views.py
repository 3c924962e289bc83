"""The arrays that a kernel sees on the "cpu" device. They refuse what Python allows and hardware does not."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ipgen.ir.nodes import Subscript
from ipgen.lang.numbers.arrays import READ_NO_ELEMENT, SizedArray
from ipgen.runtime.commands import Watcher
from ipgen.runtime.cpu.frames import expression_at, is_users

_get, _set = np.ndarray.__getitem__, np.ndarray.__setitem__

_REARRANGING_METHODS = ("reshape", "ravel", "transpose", "swapaxes", "squeeze", "diagonal")
_REARRANGING = {getattr(np, name) for name in _REARRANGING_METHODS}
_REARRANGING |= {np.moveaxis, np.expand_dims, np.flip, np.flipud, np.fliplr}
_UNWATCHED = -1  # the stamp of what may have been written through a view of another type


class KernelFault(Exception):
    """A kernel's mistake that Python itself would not raise for."""


@dataclass(frozen=True)
class Argument:
    """`count_work` hears how many elements each write to a whole row or slice has."""

    name: str
    from_end: Set[Subscript]
    count_work: Callable[[int], None]
    watch: Watcher | None = None

    def view(self, array: np.ndarray) -> _ArgumentView:
        view = array.view(_ArgumentView)
        view.argument = self
        return view


class _ArgumentView(np.ndarray):
    """An array argument. A negative index is out of range, unless the compiler saw that it counts from the end."""

    argument: Argument | None = None  # stays None in a copy, which is an on-chip array

    def __array_finalize__(self, source: Any) -> None:
        # A ufunc's result has a base too, but it is a new array.
        if isinstance(source, _ArgumentView) and self.base is not None and np.may_share_memory(self, source):
            self.argument = source.argument

    def __getitem__(self, key: Any) -> Any:
        if type(key) is not int or key < 0:
            self._check_sign(key)
        try:
            if self.argument and self.argument.watch:
                self.argument.watch(self, key, False)
            return _get(self, key)
        except IndexError as error:
            raise self._named(error) from None

    def __setitem__(self, key: Any, value: Any) -> None:
        try:
            if type(key) is not int or key < 0 or self.ndim > 1:
                self._check_sign(key)
                if self.argument:
                    self.argument.count_work(_get(self, key).size)
            if self.argument and self.argument.watch:
                self.argument.watch(self, key, True)
                if isinstance(value, _ArgumentView) and value.argument and value.argument.watch:
                    value.argument.watch(value, ..., False)
            _set(self, key, value)
        except IndexError as error:
            raise self._named(error) from None

    def fill(self, value: Any) -> None:
        self[...] = value

    def _named(self, error: IndexError) -> IndexError:
        return IndexError(f"in argument {self.argument.name!r}, {error}") if self.argument else error

    def _check_sign(self, key: Any) -> None:
        parts = [part for part in (key if type(key) is tuple else (key,)) if part is not None]
        dots = next((at for at, part in enumerate(parts) if part is ...), len(parts))
        for at, part in enumerate(parts):
            position = at if at < dots else self.ndim - len(parts) + at
            index = part.start if isinstance(part, slice) and (part.step or 1) > 0 else part
            if isinstance(index, int | np.signedinteger) and index < 0 and self.argument:
                frame, name = sys._getframe(2), self.argument.name
                if isinstance(frame.f_locals.get("self"), SizedArray) and frame.f_back:
                    frame = frame.f_back
                if not is_users(frame.f_code):
                    return  # NumPy indexes again on its own behalf, as when it stores to a row
                if Subscript(expression_at(frame), name, position) not in self.argument.from_end:
                    raise KernelFault(
                        f"indexes argument {name!r} with {index}, which is out of range: "
                        "an index whose sign comes from the input does not count from the end, so add the length to it"
                    )


class Writers(Protocol):
    """A work-group's record of who writes its local memory."""

    stamp: int  # of the running item in the present phase; it grows from item to item and from barrier to barrier
    phase_start: int  # the first stamp since the last barrier

    def item_of(self, stamp: int) -> tuple[int, ...]: ...


class LocalView(NDArrayOperatorsMixin):
    """Local memory, or a row, slice or record of it. `stamps` has its shape, and says who wrote each value first."""

    __slots__ = ("data", "name", "stamps", "writers")

    def __init__(self, data: np.ndarray, stamps: np.ndarray, name: str, writers: Writers) -> None:
        self.data, self.stamps, self.name, self.writers = data, stamps, name, writers

    @classmethod
    def fresh(cls, data: np.ndarray, name: str, writers: Writers) -> LocalView:
        return cls(data, np.zeros(data.shape, _stamp_dtype(data.dtype)), name, writers)

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getattr__(self, attribute: str) -> Any:
        if attribute in ("shape", "dtype", "ndim", "size", "nbytes", "itemsize"):
            return getattr(self.data, attribute)
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        if attribute in _REARRANGING_METHODS:
            return lambda *rest, **named: self._part(lambda array: getattr(array, attribute)(*rest, **named))
        if attribute == "T":
            return self._part(np.transpose)
        if attribute == "flat" and self.data.flags.c_contiguous:
            return self._part(np.ravel)
        return getattr(self.__array__(), attribute)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if not all(stamps.all() for stamps in _leaves(self.stamps)):
            raise KernelFault(f"reads local memory that nothing has written, in {self.name}")
        return np.array(self.data, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        out = named.pop("out", ())
        return _computed(getattr(ufunc, method), inputs, named, out[0] if len(out) == 1 else out or None)

    def __array_function__(self, function: Any, types: Any, arguments: Any, named: Any) -> Any:
        first, *rest = arguments or [None]
        if first is self and function in READ_NO_ELEMENT:
            return function(self.data, *rest, **named)
        if first is self and function in _REARRANGING:
            return self._part(lambda array: function(array, *rest, **named))
        if first is self and function is np.copyto:
            return _computed(lambda source, out: np.copyto(out, source, **named), rest, {}, self)
        return _computed(function, arguments, named, named.pop("out", None))

    def __getitem__(self, key: Any) -> Any:
        stamp = self.stamps[key]
        if type(stamp) is not np.int64 and (stamp.ndim or stamp.dtype.names):
            return self._part(lambda array: array[_as_view(key)])
        if not stamp:
            raise KernelFault(f"reads local memory that nothing has written: {_describe(key)} of {self.name}")
        return self.data[key][()] if type(key) is str else self.data[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        writers, stamp = self.writers, self.stamps[key]
        if type(stamp) is np.int64 and (stamp < writers.phase_start or stamp == writers.stamp):
            self.data[key], self.stamps[key] = value, writers.stamp
            return
        if isinstance(value, LocalView):
            value = value.__array__()[()]
        part = _as_view(key)
        before, stamps = self.data[part].copy(), self.stamps[part]
        self.data[key] = value
        for old, new, who in zip(_leaves(before), _leaves(self.data[part]), _leaves(stamps), strict=True):
            raced = (who >= writers.phase_start) & (who != writers.stamp) & (old != new) & ((old == old) | (new == new))
            if raced.any():
                raise KernelFault(
                    f"has a race on {_describe(key)} of {self.name}: between the same barriers, local item "
                    f"{writers.item_of(int(who[raced][0]))} writes {old[raced][0]!s} and "
                    f"{writers.item_of(writers.stamp)} writes {new[raced][0]!s}"
                )
            who[who < writers.phase_start] = writers.stamp
        self.stamps[part] = stamps  # an array of indices gave a copy

    def fill(self, value: Any) -> None:
        self[...] = value

    def view(self, *arguments: Any, **named: Any) -> np.ndarray:
        for stamps in _leaves(self.stamps):
            stamps[stamps == 0] = _UNWATCHED
        return self.data.view(*arguments, **named)

    def _part(self, pick: Callable[[np.ndarray], np.ndarray]) -> Any:
        """If `pick` copies, that is a read, and the copy is the item's own."""
        part = LocalView(pick(self.data), pick(self.stamps), self.name, self.writers)
        return part if np.may_share_memory(part.data, self.data) else part.__array__()


def _computed(function: Callable[..., Any], arguments: Any, named: dict[str, Any], out: Any) -> Any:
    """Call NumPy on what local memory holds. An `out` in local memory gets the result by a store."""
    arguments, named = _plain(arguments), {name: _plain(each) for name, each in named.items()}
    if not isinstance(out, LocalView):
        return function(*arguments, **named, **({} if out is None else {"out": _plain(out)}))
    function(*arguments, **named, out=(result := out.data.copy()))
    out[...] = result
    return out


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return value.__array__() if isinstance(value, LocalView) else value


def _as_view(key: Any) -> Any:
    """The same subscript, but one that gives an array of rank 0 where `key` gives a scalar."""
    if isinstance(key, str):
        return key
    keys = key if type(key) is tuple else (key,)
    return keys if any(each is ... for each in keys) else (*keys, ...)


def _describe(key: Any) -> str:
    if isinstance(key, str):
        return f"field {key!r}"
    return f"element [{', '.join(map(str, key if type(key) is tuple else (key,)))}]"


def _stamp_dtype(dtype: np.dtype) -> np.dtype:
    if dtype.names is None:
        return np.dtype(np.int64)
    return np.dtype([(name, _stamp_dtype(dtype[name].base), dtype[name].shape) for name in dtype.names])


def _leaves(array: np.ndarray) -> list[np.ndarray]:
    if array.dtype.names is None:
        return [array]
    return [leaf for name in array.dtype.names for leaf in _leaves(array[name])]
