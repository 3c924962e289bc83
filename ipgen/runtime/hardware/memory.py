"""Keeps allocations in step with their copies on a board.

Data moves in whole lines, as a cache between the two would move it anyway. So a line that a running kernel may write
cannot be sent: the rest of the line would land on what the kernel wrote.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ipgen.errors import DeviceError, LaunchError
from ipgen.interface.model import MemoryPort
from ipgen.runtime.arrays import address, round_up
from ipgen.runtime.hardware.connection import Connection
from ipgen.runtime.hardware.protocol import LINE
from ipgen.runtime.heap import Allocation

_MOST_RUNS = 32  # of changed lines. Beyond that, the calls cost more than the unchanged lines between them


class Mirror:
    """An allocation's `contents`, and its copy on the board.

    Until a line is sent, `contents` has it. After that the board has the newest device memory, which the host reads
    only on demand. Either side may write host memory, so there the host's writes are found by comparison.
    """

    def __init__(self, connection: Connection, allocation: Allocation) -> None:
        assert allocation.port is not None
        self._connection, self._location, self._address = (
            connection,
            allocation.port.buffer_location,
            allocation.address,
        )
        self._contents = contents = allocation.contents
        self._sent = np.zeros(round_up(contents.size, LINE) // LINE, bool)
        self._agreed = None if allocation.kind == "device" else np.zeros(contents.size, np.uint8)

    @property
    def is_hosts(self) -> bool:
        return self._agreed is not None

    def lines_of(self, view: np.ndarray) -> range:
        low, high = self._bounds(view)
        return range(low // LINE, round_up(high, LINE) // LINE) if view.size else range(0)

    def unsent(self, lines: range) -> np.ndarray:
        """Those in which the host has something that the board lacks."""
        behind = ~self._sent[lines.start : lines.stop]
        if self._agreed is not None and lines:
            changed = self._contents[_bytes(lines)] != self._agreed[_bytes(lines)]
            behind |= np.logical_or.reduceat(changed, np.arange(0, changed.size, LINE))
        return lines.start + np.flatnonzero(behind)

    def send(self, lines: range, *, alone: bool) -> None:
        """It is `alone` if no running kernel writes any part of the allocation."""
        runs = list(_runs(self.unsent(lines)))
        if len(runs) > _MOST_RUNS and alone and self.is_hosts:
            runs = [range(runs[0].start, runs[-1].stop)]
        for run in runs:
            part = self._contents[_bytes(run)]
            data = part.tobytes().ljust(len(run) * LINE, b"\0")
            self._connection.write_memory(self._location, self._address + run.start * LINE, data)
            self._sent[run.start : run.stop] = True
            if self._agreed is not None:
                self._agreed[_bytes(run)] = part

    def fetch(self, lines: range) -> None:
        """Bytes that the host has changed meanwhile stay as they are."""
        for run in _runs(lines.start + np.flatnonzero(self._sent[lines.start : lines.stop])):
            part = self._contents[_bytes(run)]
            data = self._connection.read_memory(self._location, self._address + run.start * LINE, len(run) * LINE)
            fetched = np.frombuffer(data, np.uint8, part.size)
            if self._agreed is None:
                part[:] = fetched
            else:
                np.copyto(part, fetched, where=part == self._agreed[_bytes(run)])
                self._agreed[_bytes(run)] = fetched

    def take(self, view: np.ndarray) -> None:
        """Get ready for the host to overwrite a view of device memory: fetch what shares its lines."""
        lines, (low, high) = self.lines_of(view), self._bounds(view)
        if high - low != view.nbytes:
            self.fetch(lines)
        else:
            if low % LINE:
                self.fetch(lines[:1])
            if high % LINE and high < self._contents.size:
                self.fetch(lines[-1:])
        self._sent[lines.start : lines.stop] = False

    def _bounds(self, view: np.ndarray) -> tuple[int, int]:
        low, high = byte_bounds(view)
        return low - address(self._contents), high - address(self._contents)


class Stretch(NamedTuple):
    """The lines that hold a view."""

    mirror: Mirror
    lines: range

    def shared_with(self, other: "Stretch") -> range:
        if self.mirror is not other.mirror:
            return range(0)
        return range(max(self.lines.start, other.lines.start), min(self.lines.stop, other.lines.stop))


class BoardSpace:
    """The memory behind one port. The hardware picks the addresses, each at the start of a line."""

    def __init__(self, connection: Connection, port: MemoryPort) -> None:
        self.free = port.size  # only the hardware knows better, and `claim` raises with what it says
        self._connection, self._port = connection, port
        self._mirrors: dict[int, Mirror | None] = {}  # by address; made at first use

    def claim(self, size: int, alignment: int, shift: int) -> int:
        size, port = round_up(max(size, 1), LINE), self._port
        start = self._connection.allocate(port.buffer_location, size)
        if start % LINE or start < 0 or start + size > 1 << port.live_address_bits:
            self._connection.free(port.buffer_location, start)
            given = f"{self._connection.name} gave the address {start:#x} for {size:,} bytes"
            if start % LINE:
                raise DeviceError(f"{given}, which is not a multiple of {LINE}")
            raise LaunchError(
                f"{given}, beyond the {port.live_address_bits} address bits of the port at buffer_location "
                f"{port.buffer_location}; build the IP for this board, or with a larger address_width"
            )
        self._mirrors[start] = None
        return start

    def release(self, start: int) -> None:
        if self._mirrors.pop(start, False) is not False and self._connection.is_up:
            self._connection.free(self._port.buffer_location, start)

    def mirror_of(self, allocation: Allocation) -> Mirror:
        mirror = self._mirrors[allocation.address] or Mirror(self._connection, allocation)
        self._mirrors[allocation.address] = mirror
        return mirror

    def release_all(self, but: Collection[Allocation]) -> None:
        kept = {allocation.address for allocation in but if allocation.port == self._port}
        for start in self._mirrors.keys() - kept:
            self.release(start)


def _bytes(lines: range) -> slice:
    return slice(lines.start * LINE, lines.stop * LINE)


def _runs(lines: np.ndarray) -> Iterator[range]:
    for run in np.split(lines, np.flatnonzero(np.diff(lines) > 1) + 1) if lines.size else ():
        yield range(int(run[0]), int(run[-1]) + 1)
