"""Allocations: their bytes in the store, and their addresses on a memory's bus."""

import bisect
import math
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from ipgen.errors import LaunchError
from ipgen.interface.model import PAGE_BYTES, Interface, MemoryPort
from ipgen.runtime.arrays import address, round_up
from ipgen.runtime.store import Store

Kind = Literal["host", "shared", "device"]


class Space(Protocol):
    """Hands out the addresses behind one port."""

    @property
    def free(self) -> int: ...

    def claim(self, size: int, alignment: int, shift: int) -> int | None: ...

    def release(self, start: int) -> None: ...


class AddressSpace:
    """The addresses behind one port. Allocations lie far from 0 and apart, to show a lost bit or an overrun."""

    def __init__(self, port: MemoryPort) -> None:
        self._base, self._end = port.base, port.base + port.size
        # With every bit of it set but the top one, counting up from here carries through the whole address.
        self._preferred = port.base + port.size // 2 - PAGE_BYTES if port.size >= 1 << 40 else port.base
        self._roomy = port.size >= 1 << 28
        self._taken: list[tuple[int, int]] = []

    def claim(self, size: int, alignment: int, shift: int) -> int | None:
        """The address of `size` free bytes: `shift` into a page, if there is room to spare."""
        size = max(size, 1)
        start = None
        if self._roomy:
            after = max(self._preferred, self._taken[-1][1] + PAGE_BYTES if self._taken else 0)
            start = round_up(round_up(after, PAGE_BYTES) + shift, alignment)
        if start is None or start + size > self._end:
            start = self._first_fit(size, alignment)
        if start is not None:
            bisect.insort(self._taken, (start, start + size))
        return start

    def release(self, start: int) -> None:
        del self._taken[bisect.bisect_left(self._taken, (start, start))]

    @property
    def free(self) -> int:
        return self._end - self._base - sum(end - start for start, end in self._taken)

    def _first_fit(self, size: int, alignment: int) -> int | None:
        start = self._base
        for low, high in [*self._taken, (self._end, self._end)]:
            if (start := round_up(start, alignment)) + size <= low:
                return start
            start = high
        return None


@dataclass(eq=False)
class Allocation:
    kind: Kind
    location: int | None  # as the user gave it
    contents: np.ndarray  # bytes
    offset: int  # in the store
    alignment: int
    port: MemoryPort | None = None
    address: int = 0  # on the port's bus
    settled: bool = False  # an allocation with no location may move to another port until a kernel has used it
    freed: bool = False
    former: list[tuple[MemoryPort, int]] = field(default_factory=list)  # addresses that it also holds until it is freed

    def offset_of(self, view: np.ndarray) -> int:
        return address(view) - address(self.contents)


class Heap:
    """One queue's allocations. With a `scatter` seed they lie off bus alignment and across 4 KiB boundaries."""

    def __init__(
        self, interface: Interface, scatter: int | None, space: Callable[[MemoryPort], Space] = AddressSpace
    ) -> None:
        self.store = Store()
        self._interface = interface
        self._random = None if scatter is None else random.Random(scatter)
        self._spaces = {port: space(port) for port in interface.memories}
        self._by_base: dict[int, Allocation] = {}
        self._abandoned: defaultdict[MemoryPort | None, list[Allocation]] = defaultdict(list)

    def allocate(
        self, kind: Kind, size: int, alignment: int, location: int | None = None, port: MemoryPort | None = None
    ) -> Allocation:
        """Allocate on `port`, else at `location`, else in the first memory of the kind that has room."""
        ports = [port] if port else self._candidates(kind, location)
        port, start = self._claim(ports, size, alignment) if ports else (None, 0)
        try:
            offset, contents = self.store.reserve(size)
        except LaunchError:
            if port:
                self._spaces[port].release(start)
            raise
        allocation = Allocation(kind, location, contents, offset, alignment, port, start)
        self._by_base[id(contents)] = allocation
        return allocation

    def array(self, kind: Kind, shape: tuple[int, ...], dtype: np.dtype, location: int | None) -> np.ndarray:
        allocation = self.allocate(kind, math.prod(shape) * dtype.itemsize, dtype.alignment, location)
        return allocation.contents.view(dtype).reshape(shape)

    def find(self, array: object) -> Allocation | None:
        """The allocation that an array is a view of."""
        while array is not None and id(array) not in self._by_base:
            array = getattr(array, "base", None)
        return self._by_base.get(id(array))

    def settle(self, allocation: Allocation, port: MemoryPort, alignment: int) -> None:
        """Fix the allocation on a port, at an address that suits the elements that a kernel sees in it."""
        if allocation.port != port or allocation.address % alignment:
            allocation.alignment = max(allocation.alignment, alignment)
            _, start = self._claim([port], allocation.contents.size, allocation.alignment)
            if allocation.settled and allocation.port:  # a running kernel may still be using the old address
                allocation.former.append((allocation.port, allocation.address))
            else:
                self._release_address(allocation)
            allocation.port, allocation.address = port, start
        allocation.settled = True

    def free(self, allocation: Allocation) -> None:
        self._release_address(allocation)
        for port, start in allocation.former:
            self._spaces[port].release(start)
        self.store.release(allocation.offset, allocation.contents.size)
        allocation.freed = True

    def abandon(self, allocation: Allocation) -> None:
        """Free it before the next claim on its port. Unlike `free`, this is safe in a finalizer."""
        self._abandoned[allocation.port].append(allocation)

    def _candidates(self, kind: Kind, location: int | None) -> list[MemoryPort]:
        if location is not None:
            port = self._interface.port_at(location)
            return [port] if port else []
        ports = self._interface.memories
        return [port for port in ports if port.unified or (port.kind == "device") == (kind == "device")]

    def _claim(self, ports: list[MemoryPort], size: int, alignment: int) -> tuple[MemoryPort, int]:
        shift = 0 if self._random is None else PAGE_BYTES - 1 - self._random.randrange(min(max(size, 1), PAGE_BYTES))
        for port in ports:
            while self._abandoned[port]:
                self.free(self._abandoned[port].pop())
            if (start := self._spaces[port].claim(size, alignment, shift - shift % alignment)) is not None:
                return port, start
        port = ports[0]
        raise LaunchError(
            f"out of memory: {size:,} bytes do not fit in one piece at buffer_location {port.buffer_location}, "
            f"which has {self._spaces[port].free:,} of its {port.size:,} bytes free"
        )

    def _release_address(self, allocation: Allocation) -> None:
        if allocation.port:
            self._spaces[allocation.port].release(allocation.address)
