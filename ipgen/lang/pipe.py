"""Pipes: FIFOs between kernels, or stream ports."""

from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from ipgen.errors import CompileError, SimulationError
from ipgen.limits import MAX_ON_CHIP_BYTES


class Beat(NamedTuple):
    """One element on its way through a pipe."""

    data: bytes
    first: bool = False
    last: bool = False


class Fifo(Protocol):
    """What holds a pipe's elements while kernels run as Python."""

    def put(self, beat: Beat, *, wait: bool) -> bool: ...
    def get(self, *, wait: bool) -> Beat | None: ...


# The "cpu" device sets this for each kernel that it runs.
fifo_of: ContextVar[Callable[["Pipe"], Fifo]] = ContextVar("fifo_of")


class _UnboundedFifo:
    """Serves kernels that are called one after another, outside any queue."""

    def __init__(self) -> None:
        self._beats: deque[Beat] = deque()

    def put(self, beat: Beat, *, wait: bool) -> bool:
        self._beats.append(beat)
        return True

    def get(self, *, wait: bool) -> Beat | None:
        if wait and not self._beats:
            raise SimulationError("this pipe is empty and nothing else is running; submit its kernels to a Queue")
        return self._beats.popleft() if self._beats else None


class Pipe:
    """A FIFO of `depth` elements. With both ends in an IP it joins two kernels; with one it is a stream port.

    A value is converted as a store into an array of `dtype` converts it. With `packets`, every element carries two
    markers, `first` and `last`.
    """

    def __init__(self, dtype: DTypeLike, depth: int = 16, name: str | None = None, packets: bool = False) -> None:
        self.dtype = np.dtype(dtype)
        deepest = MAX_ON_CHIP_BYTES // max(self.dtype.itemsize, 1)
        if not isinstance(depth, int | np.integer) or not 1 <= depth <= deepest:
            raise CompileError(f"a pipe of {self.dtype} needs a depth from 1 to {deepest}, not {depth!r}")
        if not isinstance(name, str | None):
            raise CompileError(f"a pipe's name is a string, not {name!r}")
        self.depth = int(depth)
        self.name = name
        self.packets = bool(packets)
        self._own_fifo = _UnboundedFifo()

    def __repr__(self) -> str:
        return f"Pipe({self.dtype}, depth={self.depth}, name={self.name!r}, packets={self.packets})"

    def write(self, value: Any, *, first: Any = False, last: Any = False) -> None:
        """Send one element, waiting for room."""
        self._fifo().put(self._pack(value, first, last), wait=True)

    def try_write(self, value: Any, *, first: Any = False, last: Any = False) -> bool:
        """Send one element if there is room, and say whether there was."""
        return self._fifo().put(self._pack(value, first, last), wait=False)

    def read(self) -> Any:
        """Wait for an element and return it; with packets, `(element, first, last)`."""
        fields = self._unpack(self._fifo().get(wait=True))
        return fields if self.packets else fields[0]

    def try_read(self) -> tuple[Any, ...]:
        """`(ok, element)`, or with packets `(ok, element, first, last)`. All are zero if the pipe is empty."""
        beat = self._fifo().get(wait=False)
        return (beat is not None, *self._unpack(beat))

    def _fifo(self) -> Fifo:
        lookup = fifo_of.get(None)
        return self._own_fifo if lookup is None else lookup(self)

    def _pack(self, value: Any, first: Any, last: Any) -> Beat:
        cell = np.zeros(1, self.dtype)
        cell[0] = value
        return Beat(cell.tobytes(), bool(first), bool(last))

    def _unpack(self, beat: Beat | None) -> tuple[Any, ...]:
        data, first, last = beat or Beat(bytes(self.dtype.itemsize))
        value = np.frombuffer(bytearray(data), self.dtype)[0]
        return (value, first, last) if self.packets else (value,)
