"""What ND-range kernels use: the work-item, and storage that a work-group shares."""

from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ipgen.errors import LaunchError
from ipgen.lang.numbers.arrays import SizedArray
from ipgen.lang.numbers.dtypes import as_dtype, typed

ARGUMENT_ALIGNMENT = 32  # bytes; `Local` arguments start at a multiple of it


class LocalLayout:
    """Places a kernel's local storage: first every variable, then every `Local` argument at its `max_size`."""

    def __init__(self, size: int = 0) -> None:
        self.size = size

    def place(self, dtype: np.dtype, count: int) -> int:
        """Make room for `count` elements at their natural alignment, and return the byte offset of the first."""
        offset = self.size + -self.size % dtype.alignment
        self.size = offset + count * dtype.itemsize
        return offset

    def start_arguments(self) -> None:
        self.size += -self.size % ARGUMENT_ALIGNMENT


class WorkGroup(Protocol):
    """What the "cpu" device gives the work-items of one group."""

    id: tuple[int, ...]
    local_size: tuple[int, ...]
    num_groups: tuple[int, ...]

    def barrier(self) -> None: ...
    def local(self, shape: int | tuple[int, ...], dtype: np.dtype) -> NDArray[Any]: ...
    def address_of(self, array: NDArray[Any], index: Any) -> int: ...


running_group: ContextVar[WorkGroup] = ContextVar("running_group")


class Item:
    """One work-item. Each method takes a dimension, 0 to 2, and returns a Python integer."""

    __slots__ = ("_group", "_local_id")

    def __init__(self, group: WorkGroup, local_id: tuple[int, ...]) -> None:
        self._group = group
        self._local_id = local_id

    def global_id(self, dimension: int) -> int:
        group = self._group
        return group.id[dimension] * group.local_size[dimension] + self._local_id[dimension]

    def local_id(self, dimension: int) -> int:
        return self._local_id[dimension]

    def group_id(self, dimension: int) -> int:
        return self._group.id[dimension]

    def global_size(self, dimension: int) -> int:
        return self.local_size(dimension) * self.num_groups(dimension)

    def local_size(self, dimension: int) -> int:
        return self._group.local_size[dimension]

    def num_groups(self, dimension: int) -> int:
        return self._group.num_groups[dimension]

    def barrier(self) -> None:
        """Wait until every item of the group has come here."""
        self._group.barrier()


def local(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Declare an array that the items of a work-group share. It starts uninitialised."""
    dtype = as_dtype(dtype)
    return typed(_group("local").local(shape, dtype), dtype)


def address_of(array: NDArray[Any], index: Any) -> int:
    """The byte offset of `array[index]` in the kernel's local memory."""
    return _group("address_of").address_of(array.raw if isinstance(array, SizedArray) else array, index)


def _group(caller: str) -> WorkGroup:
    group = running_group.get(None)
    if group is None:
        raise LaunchError(f"local memory exists only while an ND-range kernel runs, so the host cannot call {caller}()")
    return group
