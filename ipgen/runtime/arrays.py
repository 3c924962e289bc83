"""Arrays that the host can name but not read, and helpers for the arrays that it can."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import DTypeLike

from ipgen.errors import LaunchError
from ipgen.lang.numbers.dtypes import as_dtype, untagged

Shape = int | Sequence[int]


def checked_shape(shape: Any, what: str) -> tuple[int, ...]:
    try:
        lengths = tuple(map(operator.index, shape if isinstance(shape, Sequence | np.ndarray) else [shape]))
    except TypeError:
        lengths = ()
    if not lengths or min(lengths) < 0:
        raise LaunchError(f"{what} is a whole number from 0 up, or a tuple of them, not {shape!r}")
    return lengths


def checked_dtype(dtype: DTypeLike) -> np.dtype:
    try:
        checked = untagged(as_dtype(dtype))
    except TypeError:
        raise LaunchError(f"{dtype!r} is not a NumPy type") from None
    if checked.hasobject or checked.shape or not checked.itemsize:
        raise LaunchError(f"an array's elements are numbers, booleans or records, not {checked}")
    return checked


class _Opaque:
    """Has an array's shape and type, and refuses every way to its contents."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape = shape
        self.dtype = dtype
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.shape}, {self.dtype})"

    def _refuse(self, *args: Any, **keywords: Any) -> NoReturn:
        raise LaunchError(self._why)

    _why: str
    __array__ = __iter__ = __setitem__ = _refuse
    data = ctypes = address = property(_refuse)


class DeviceArray(_Opaque):
    """An array in device memory. It can be sliced, copied and passed to kernels."""

    _why = "the host cannot reach device memory; move the data with q.copy, or allocate with q.malloc_host"

    def __init__(self, contents: np.ndarray) -> None:
        super().__init__(contents.shape, contents.dtype)
        self._contents = contents

    def __getitem__(self, key: Any) -> "DeviceArray":
        part = self._contents[key]
        # Anything but a view is data: an element, or what a list of indices picks.
        if not isinstance(part, np.ndarray) or part.base is not self._contents.base or part.ndim == 0:
            self._refuse()
        return DeviceArray(part)

    def reshape(self, *shape: Any) -> "DeviceArray":
        return DeviceArray(np.reshape(self._contents, shape[0] if len(shape) == 1 else shape, copy=False))


class LocalAccessor(_Opaque):
    """Gives a `Local` argument its shape for one launch."""

    _why = "local memory exists only while a kernel runs, so the host can ask a LocalAccessor for no data or address"

    def __init__(self, shape: Shape, dtype: DTypeLike) -> None:
        super().__init__(checked_shape(shape, "the shape of a LocalAccessor"), checked_dtype(dtype))

    __getitem__ = _Opaque._refuse


def address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def overlap(first: np.ndarray, second: np.ndarray) -> bool:
    """Exact for contiguous arrays."""
    return np.may_share_memory(first, second)


def relocate(arrays: Sequence[np.ndarray], allocate: Callable[[int, int], np.ndarray]) -> list[np.ndarray]:
    """Copy contiguous arrays into bytes from `allocate(size, alignment)`. The copies overlap as the originals do."""
    clusters: list[list[int]] = []
    end = 0
    for position in sorted(range(len(arrays)), key=lambda position: address(arrays[position])):
        low, high = byte_bounds(arrays[position])
        if not clusters or low >= end:
            clusters.append([])
        clusters[-1].append(position)
        end = max(end, high)

    copies = list(arrays)
    for cluster in sorted(clusters, key=min):  # so that no address depends on where Python put the originals
        members = [arrays[position] for position in cluster]
        strictest = max(members, key=lambda array: array.dtype.alignment)
        alignment = strictest.dtype.alignment
        start = address(members[0]) - (address(members[0]) - address(strictest)) % alignment
        block = allocate(max(address(array) + array.nbytes for array in members) - start, alignment)
        for position, array in zip(cluster, members, strict=True):
            room = block[address(array) - start :][: array.nbytes]
            room[:] = as_bytes(array)
            copies[position] = room.view(array.dtype).reshape(array.shape)
    return copies


def as_bytes(array: np.ndarray) -> np.ndarray:
    """A contiguous array's bytes, the padding of its records included."""
    return np.asarray(array).reshape(-1).view(np.uint8)
