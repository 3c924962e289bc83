"""Values that last between launches: a kernel's own `State`, and a `Register` that the host can reach too."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from ipgen.errors import CompileError, caller_span, reason
from ipgen.lang.numbers.arrays import READ_NO_ELEMENT
from ipgen.lang.numbers.dtypes import as_dtype, dtype_name, from_host, loaded, sized_type, typed
from ipgen.limits import MAX_ON_CHIP_BYTES, MAX_RANK, MAX_REGISTER_BYTES


class Elements(Protocol):
    """What holds a register's elements, indexed flat, while kernels run as Python."""

    def __getitem__(self, position: int, /) -> Any: ...
    def __setitem__(self, position: int, value: Any, /) -> None: ...


# The "cpu" device sets these for each kernel that it runs.
array_of: ContextVar[Callable[[State], np.ndarray]] = ContextVar("array_of")
elements_of: ContextVar[Callable[[Register], Elements]] = ContextVar("elements_of")


class _Operand(NDArrayOperatorsMixin):
    """Takes NumPy's operators and functions, as the array that it is to the compiler."""

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        return _on_copies(function, arguments, keywords)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        written = (*keywords.get("out", ()), *inputs[: method == "at"])
        if any(isinstance(each, Register | _Table) for each in written):
            raise TypeError("a Register is not updated in place; assign its elements: `r[:] = r[:] + x`")
        result = _on_copies(getattr(ufunc, method), inputs, keywords)
        # `s += x` assigns the result to `s`, which must stay the State.
        return written[0] if method != "at" and len(written) == 1 else result


class Lasting(_Operand):
    """What `State` and `Register` have in common. `initial` is a read-only array, of rank 0 for a scalar."""

    _MOST_BYTES: int

    def __init__(
        self, dtype: DTypeLike, initial: Any = 0, shape: int | tuple[int, ...] | None = None, name: str | None = None
    ) -> None:
        what, span = type(self).__name__, caller_span()
        try:
            self.dtype = as_dtype(dtype)
            axes = () if shape is None else shape if isinstance(shape, tuple | list) else (shape,)
            self.shape = tuple(map(operator.index, axes))
        except (TypeError, ValueError) as error:
            raise CompileError(f"a {what} needs a NumPy type, and whole numbers as its shape: {error}", span) from None
        if self.dtype.shape or self.dtype.hasobject or not self.dtype.itemsize:
            raise CompileError(f"a {what} cannot hold {self.dtype}", span, "give a number type, and perhaps a `shape`")
        if len(self.shape) > MAX_RANK or any(length < 1 for length in self.shape):
            raise CompileError(f"a {what} has up to {MAX_RANK} axes of at least one element, not {self.shape}", span)
        if (size := math.prod(self.shape) * self.dtype.itemsize) > self._MOST_BYTES:
            raise CompileError(f"this {what} takes {size:,} bytes, and the limit is {self._MOST_BYTES:,}", span)
        if not isinstance(name, str | None):
            raise CompileError(f"a {what}'s name is a string, not {name!r}", span)
        self.name = name
        try:
            self.initial = exact_array(initial, self.dtype, self.shape)
        except ValueError as error:
            remedy = "give a `shape`" if shape is None and isinstance(initial, list | np.ndarray) else None
            raise CompileError(f"the initial value does not suit this {what}: {reason(error)}", span, remedy) from None
        self._own = self.initial.copy()  # for kernels that are called outside any queue
        self.initial.flags.writeable = False

    def __repr__(self) -> str:
        if self.shape and array_of.get(None):  # a kernel prints an array's elements
            return repr(np.asarray(self))
        return f"{type(self).__name__}({dtype_name(self.dtype)}, shape={self.shape or None}, name={self.name!r})"

    def __str__(self) -> str:
        return str(np.asarray(self)) if self.shape else repr(self)

    def __len__(self) -> int:
        self._expect(scalar=False)
        return self.shape[0]

    def __eq__(self, other: object) -> Any:
        return super().__eq__(other) if self._compares_elements(other) else self is other

    def __ne__(self, other: object) -> Any:
        return super().__ne__(other) if self._compares_elements(other) else self is not other

    def __hash__(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        return id(self)

    def _compares_elements(self, other: object) -> bool:
        """Not with another of these, since they serve as keys."""
        return bool(self.shape) and other is not None and not isinstance(other, Lasting | str)

    def __bool__(self) -> bool:
        raise TypeError(f"a {type(self).__name__} is neither true nor false; test its `.value`, or an element")

    def _expect(self, *, scalar: bool) -> None:
        if scalar == bool(self.shape):
            how = "is an array, which takes subscripts" if scalar else "is a scalar, which has a `.value`"
            raise TypeError(f"this {type(self).__name__} {how}")


def exact_array(value: Any, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    """`value`, broadcast to that shape. Raises ValueError if it does not fit, or if an integer type would change it."""
    array = np.zeros(shape, dtype)
    sized = sized_type(dtype)
    try:
        with np.errstate(all="ignore"):
            array[...] = from_host(value, sized) if sized else value
    except (TypeError, OverflowError) as error:
        raise ValueError(error) from None
    if value is None or isinstance(value, str | bytes):
        raise ValueError(f"{value!r} is not a number")
    if (
        dtype.kind in "biu"
        and not sized
        and not np.all(array == (np.array(value, object) if isinstance(value, list) else value))
    ):
        raise ValueError(f"{dtype} cannot hold {'it' if np.ndim(value) == 0 else 'all of its elements'} exactly")
    return array


class State(Lasting):
    """A scalar, `s.value`, or an array that one kernel keeps between its launches. It holds `initial` after reset."""

    _MOST_BYTES = MAX_ON_CHIP_BYTES

    @property
    def value(self) -> Any:
        self._expect(scalar=True)
        return self._array()[()]

    @value.setter
    def value(self, value: Any) -> None:
        self._expect(scalar=True)
        self._array().reshape(1)[0] = value

    def __getitem__(self, key: Any) -> Any:
        self._expect(scalar=False)
        return self._array()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._expect(scalar=False)
        self._array()[key] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self[:])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[:], dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        """An array has NumPy's attributes and methods."""
        if name.startswith("_") or not self.shape:
            raise AttributeError(f"this State has no attribute {name!r}")
        return getattr(self._array(), name)

    def _array(self) -> Any:
        lookup = array_of.get(None)
        return typed(self._own if lookup is None else lookup(self), self.dtype)


class Register(Lasting):
    """State that the host can also set and get, at any time. Any kernel may read it, and one may write it.

    Each read or write of an element is one event, so an element never tears, and a record is read and written whole.
    """

    _MOST_BYTES = MAX_REGISTER_BYTES

    @property
    def value(self) -> Any:
        self._expect(scalar=True)
        return loaded(_read(self._elements(), 0), self.dtype)

    @value.setter
    def value(self, value: Any) -> None:
        self._expect(scalar=True)
        typed(self._elements(), self.dtype)[0] = value

    def __getitem__(self, key: Any) -> Any:
        return self._whole()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._whole()[key] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self._whole())

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self._whole())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._whole(), dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not self.shape:
            raise AttributeError(f"this Register has no attribute {name!r}")
        return getattr(self._whole(), name)

    def _elements(self) -> Elements:
        lookup = elements_of.get(None)
        return self._own.reshape(-1) if lookup is None else lookup(self)

    def _whole(self) -> Any:
        self._expect(scalar=False)
        if "_positions" not in vars(self):
            self._positions = np.arange(math.prod(self.shape)).reshape(self.shape)
        return typed(_Table(self._elements(), self.dtype, self._positions), self.dtype)


def _read(elements: Elements, position: int) -> Any:
    """A record comes as a frozen copy, since a write to one of its fields would not reach the register."""
    element = elements[position]
    if not isinstance(element, np.void):
        return element
    return np.frombuffer(element.tobytes(), element.dtype)[0]


class _Table(_Operand):
    """A register's array, or a part of it. It makes the same reads and writes as the hardware, in the same order."""

    def __init__(self, elements: Elements, dtype: np.dtype, positions: np.ndarray) -> None:
        self._elements, self._positions = elements, positions
        self.dtype, self.itemsize = dtype, dtype.itemsize
        self.shape, self.ndim, self.size = positions.shape, positions.ndim, positions.size

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, key: Any) -> Any:
        chosen = self._positions[key]
        return self._part(chosen) if isinstance(chosen, np.ndarray) else _read(self._elements, int(chosen))

    def __setitem__(self, key: Any, value: Any) -> None:
        chosen = self._positions[key]
        if not isinstance(chosen, np.ndarray):
            self._elements[int(chosen)] = value
            return
        values = np.zeros(chosen.shape, self.dtype)
        values[...] = value
        for position, element in zip(chosen.flat, values.flat, strict=True):
            self._elements[int(position)] = element

    def __iter__(self) -> Iterator[Any]:
        return iter(self.copy())

    def __reversed__(self) -> Iterator[Any]:
        return iter(self.copy()[::-1])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.copy(), dtype)

    def __repr__(self) -> str:
        return repr(self.copy())

    def __str__(self) -> str:
        return str(self.copy())

    @property
    def T(self) -> _Table:
        return self._part(self._positions.T)

    def reshape(self, *shape: Any) -> _Table:
        return self._part(self._positions.reshape(*shape))

    def copy(self) -> np.ndarray:
        return np.array([self._elements[int(at)] for at in self._positions.flat], self.dtype).reshape(self.shape)

    def fill(self, value: Any) -> None:
        self[:] = value

    def _part(self, positions: np.ndarray) -> _Table:
        return _Table(self._elements, self.dtype, positions)


def _on_copies(function: Any, arguments: Any, keywords: Any) -> Any:
    """A NumPy function. One that only wants an array's form reads none of its elements."""

    def plain(each: Any) -> Any:
        if isinstance(each, list | tuple):
            return type(each)(map(plain, each))
        if isinstance(each, State):
            return each[:]
        if not isinstance(each, _Table | Register):
            return each
        if function not in READ_NO_ELEMENT:
            return each.copy()
        blank = np.zeros(each.shape, each.dtype)
        return typed(blank, each.dtype) if isinstance(each, Register) else blank

    return function(*map(plain, arguments), **{name: plain(each) for name, each in keywords.items()})
