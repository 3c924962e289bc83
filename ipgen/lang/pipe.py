"""Pipes: FIFOs between kernels, or stream ports."""

import math
import operator
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from ipgen.errors import CompileError, SimulationError, caller_span
from ipgen.lang.numbers.dtypes import (
    as_dtype,
    dtype_name,
    from_wires,
    is_float_dtype,
    loaded,
    sized_type,
    typed,
    wire_bits,
)
from ipgen.lang.numbers.types import Fixed
from ipgen.lang.stages import pass_turn, wait_until
from ipgen.limits import MAX_ON_CHIP_BYTES, MAX_RANK

Beat = bytes  # what one `write` sends: the elements, and then each field as its dtype

MARKERS = ("first", "last")
SIDEBANDS = ("user", "dest", "id", "error")
_WIDEST_BEAT = 512  # bytes in all the lanes


class Field(NamedTuple):
    """What a beat carries beside its elements. It has `bits` wires."""

    name: str
    dtype: np.dtype
    bits: int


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
        if not wait and not self._beats:
            pass_turn()
        if wait and not wait_until(lambda: bool(self._beats)):
            raise SimulationError("this pipe is empty and nothing else is running; submit its kernels to a Queue")
        return self._beats.popleft() if self._beats else None


class Pipe:
    """A FIFO of `depth` beats. With both ends in an IP it joins two kernels; with one it is a stream port.

    A beat is one element, or an array of `lanes`. A value is converted as a store into an array of `dtype` converts it.
    Beside that, a beat has these fields, in this order, if the pipe has them:

    - `count`, with `lanes` and `packets`: how many lanes are in use. The rest hold zero. Only a last beat may be short.
    - `first` and `last`, with `packets`: where a packet starts and ends.
    - `user`, `dest`, `id` and `error`: the sidebands, each of the type that is given for it.

    With a `shape` it passes whole arrays instead, through buffers on chip. Each end has one, and `depth` more may wait
    between them: none by default, which makes a ping-pong pair. Any other pipe's depth is 16 by default.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        depth: int | None = None,
        name: str | None = None,
        packets: bool = False,
        *,
        shape: tuple[int, ...] | int | None = None,
        lanes: int | None = None,
        user: np.dtype | type | None = None,
        dest: np.dtype | type | None = None,
        id: np.dtype | type | None = None,
        error: np.dtype | type | None = None,
    ) -> None:
        self.dtype = as_dtype(dtype)
        sized = sized_type(self.dtype)
        self._element_bytes = -(-sized.bits // 8) if sized else self.dtype.itemsize
        most = max(_WIDEST_BEAT // max(self._element_bytes, 1), 1)
        if lanes is not None and (not _is_whole(lanes) or not 1 <= lanes <= most):
            raise CompileError(f"a pipe of {self.dtype} has from 1 to {most} lanes, not {lanes!r}")
        self.lanes = None if lanes is None else int(lanes)
        self.shape = () if shape is None else _block_shape(shape, self.dtype)
        self._data_bytes = self._element_bytes * (self.lanes or math.prod(self.shape))
        self._data_bits = sized.bits if sized and not self.lanes else 8 * self._data_bytes
        least, deepest = 0 if self.shape else 1, MAX_ON_CHIP_BYTES // max(self._data_bytes, 1)
        depth = 16 * least if depth is None else depth
        if not isinstance(depth, int | np.integer) or not least <= depth <= deepest:
            raise CompileError(f"a pipe of {self.dtype} needs a depth from {least} to {deepest}, not {depth!r}")
        if not isinstance(name, str | None):
            raise CompileError(f"a pipe's name is a string, not {name!r}")
        self.depth = int(depth)
        self.name = name
        self.packets = bool(packets)

        fields = _beat_fields(self.lanes, self.packets, (user, dest, id, error))
        if self.shape and (fields or self.lanes):
            raise CompileError("a pipe of blocks has no lanes, packets or sidebands", caller_span())
        self._fields = {field.name: field for field in fields}
        self.user, self.dest, self.id, self.error = (
            self._fields[name].dtype if name in self._fields else None for name in SIDEBANDS
        )
        self._beat = np.dtype([("values", np.uint8, (self._data_bytes,)), *(field[:2] for field in fields)])
        self._own_fifo = _UnboundedFifo()

    def __repr__(self) -> str:
        more = f", lanes={self.lanes}" if self.lanes else f", shape={self.shape}" if self.shape else ""
        more += "".join(
            f", {name}={dtype_name(field.dtype)}" for name, field in self._fields.items() if name in SIDEBANDS
        )
        return f"Pipe({dtype_name(self.dtype)}, depth={self.depth}, name={self.name!r}, packets={self.packets}{more})"

    def write(self, value: Any, *, count: Any = None, first: Any = False, last: Any = False, **sidebands: Any) -> None:
        """Send one beat, waiting for room. `count` defaults to the length of `value`, and a sideband to zero."""
        self._fifo().put(self._pack(value, count, first, last, sidebands), wait=True)

    def try_write(
        self, value: Any, *, count: Any = None, first: Any = False, last: Any = False, **sidebands: Any
    ) -> bool:
        """Send one beat if there is room, and say whether there was."""
        return self._fifo().put(self._pack(value, count, first, last, sidebands), wait=False)

    def read(self) -> Any:
        """Wait for a beat and return its data; if the pipe has fields, `(data, *fields)`."""
        parts = self._unpack(self._fifo().get(wait=True))
        return parts if self._fields else parts[0]

    def try_read(self) -> tuple[Any, ...]:
        """`(ok, data, *fields)`. All are zero if the pipe is empty."""
        beat = self._fifo().get(wait=False)
        return (beat is not None, *self._unpack(beat))

    def _fifo(self) -> Fifo:
        lookup = fifo_of.get(None)
        return self._own_fifo if lookup is None else lookup(self)

    def _pack(self, value: Any, count: Any, first: Any, last: Any, sidebands: dict[str, Any]) -> Beat:
        for name in [*sidebands, *["count"] * (count is not None)]:
            if name not in self._fields:
                raise TypeError(f"this pipe carries no `{name}`")
        raw = np.zeros(self.shape or self.lanes or 1, self.dtype)
        cells = typed(raw, self.dtype)
        if self.shape:
            cells[...] = value
        elif self.lanes:
            count = self._fill(cells, value, count, bool(last))
        else:
            cells[0] = value
        given = {"count": count, "first": bool(first), "last": bool(last), **sidebands}
        beat = (self._rows(raw) if self.dtype.metadata else raw).tobytes()
        for name, dtype, _ in self._fields.values():
            cell = np.zeros(1, dtype)
            typed(cell, dtype)[0] = given.get(name, 0)
            beat += cell.tobytes()
        return beat

    def _rows(self, elements: np.ndarray) -> np.ndarray:
        """The bytes that a beat has of each element."""
        return elements.reshape(-1).view(np.uint8).reshape(-1, self.dtype.itemsize)[:, : self._element_bytes]

    def _elements(self, data: bytes) -> np.ndarray:
        """The inverse of `_rows`."""
        if not self.dtype.metadata:
            return np.frombuffer(bytearray(data), self.dtype)
        return from_wires(np.frombuffer(data, np.uint8).reshape(-1, self._element_bytes), self.dtype)

    def _fill(self, cells: Any, values: Any, count: Any, last: bool) -> int:
        """Put the first `count` values in their lanes, and return that count."""
        lanes, given = len(cells), len(values)
        if given > lanes or (given < lanes and not self.packets):
            raise ValueError(f"{given} elements do not fit a beat of {lanes} lanes")
        count = given if count is None else operator.index(count)
        if not 1 <= count <= lanes:
            raise ValueError(f"a beat's count is from 1 to {lanes}, not {count}")
        if count > given:
            raise ValueError(f"the count is {count}, but only {given} elements are given")
        if count < lanes and not last:
            raise ValueError(f"only a packet's last beat may be short, but this one has {count} of {lanes} elements")
        if hasattr(values, "__array__"):
            cells[:count] = np.asanyarray(values)[:count]
        else:
            for lane in range(count):
                cells[lane] = values[lane]
        return count

    def _unpack(self, beat: Beat | None) -> tuple[Any, ...]:
        raw = beat or bytes(self._beat.itemsize)
        cells = typed(self._elements(raw[: self._data_bytes]), self.dtype)
        if self.shape:
            return (cells.reshape(self.shape),)
        parts = [cells if self.lanes else cells[0]]
        if self._fields:
            record = np.frombuffer(raw, self._beat)[0]
            parts += [
                loaded(record[name], dtype) if name in SIDEBANDS else record[name].item()
                for name, dtype, _ in self._fields.values()
            ]
        return tuple(parts)

    def _bits_of(self, name: str) -> range:
        """Where a field lies in the hardware's FIFO, which holds the elements' bits and then each field's wires."""
        before = list(self._fields.values())[: list(self._fields).index(name)]
        start = self._data_bits + sum(field.bits for field in before)
        return range(start, start + self._fields[name].bits)


def _is_whole(number: object) -> bool:
    return isinstance(number, int | np.integer) and not isinstance(number, bool)


def _block_shape(shape: Any, dtype: np.dtype) -> tuple[int, ...]:
    axes = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    if not 1 <= len(axes) <= MAX_RANK or not all(_is_whole(length) and length > 0 for length in axes):
        raise CompileError(f"a block's shape is 1 to {MAX_RANK} whole numbers above 0, not {shape!r}", caller_span())
    if dtype.kind not in "biuc" and not is_float_dtype(dtype) and not sized_type(dtype):
        raise CompileError(f"a block holds numbers, not {dtype}", caller_span(), "use a pipe for each field")
    if math.prod(map(int, axes)) * dtype.itemsize > MAX_ON_CHIP_BYTES // 2:
        raise CompileError(f"a block has at most {MAX_ON_CHIP_BYTES // 2:,} bytes", caller_span())
    return tuple(map(int, axes))


def _beat_fields(lanes: int | None, packets: bool, sidebands: Sequence[np.dtype | type | None]) -> list[Field]:
    """In their order. `sidebands` has the type of each of `SIDEBANDS`, or None if the pipe lacks it."""
    fields = [Field("count", np.dtype(np.uint16), lanes.bit_length())] if lanes and packets else []
    fields += [Field(marker, np.dtype(bool), 1) for marker in MARKERS if packets]
    return fields + [_sideband(name, kind) for name, kind in zip(SIDEBANDS, sidebands, strict=True) if kind is not None]


def _sideband(name: str, kind: Any) -> Field:
    try:
        dtype = as_dtype(kind) if isinstance(kind, type | str | np.dtype) and kind is not int else None
    except TypeError:
        dtype = None
    if dtype is None or dtype.kind not in "biu" or not dtype.isnative or isinstance(kind, Fixed):
        raise CompileError(f"a pipe's `{name}` is a type, bool or an integer such as u8 or UInt(3), not {kind!r}")
    return Field(name, dtype, wire_bits(dtype))
