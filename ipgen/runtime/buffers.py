"""Buffers: host arrays that the queue copies to wherever a kernel needs them."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field

import numpy as np

from ipgen.errors import LaunchError
from ipgen.interface.model import MemoryPort
from ipgen.runtime.arrays import as_bytes
from ipgen.runtime.commands import Copy, Launch
from ipgen.runtime.heap import Heap
from ipgen.runtime.schedule import Event, Scheduler, Team


class Buffer:
    """Wraps an array as a kernel argument. Launches that share a Buffer wait for each other as its data requires."""

    def __init__(self, array: np.ndarray) -> None:
        if not isinstance(array, np.ndarray):
            raise LaunchError(f"a Buffer wraps a NumPy array, not {type(array).__name__}")
        self._array = array
        self._keeper: BufferKeeper | None = None  # set while a queue holds newer data than the array

    def __repr__(self) -> str:
        return f"Buffer({self._array.shape}, {self._array.dtype})"

    def host(self) -> np.ndarray:
        """Wait for the kernels that write the buffer, copy it back, and return the array."""
        if self._keeper is not None:
            self._keeper.fetch(self)
        return self._array


@dataclass
class _Replicas:
    """One buffer's copies in one queue."""

    arrays: dict[MemoryPort | None, np.ndarray] = field(default_factory=dict)
    current: list[MemoryPort | None] = field(default_factory=list)
    known: np.ndarray | None = None  # the host's array when the copies last agreed with it
    uses: list[tuple[Event, bool]] = field(default_factory=list)  # and whether each writes


class BufferKeeper:
    """Tracks the buffers of one queue. On the "cpu" device there is one place for them, the port None."""

    def __init__(self, heap: Heap, scheduler: Scheduler) -> None:
        self._heap = heap
        self._scheduler = scheduler
        self._replicas: weakref.WeakKeyDictionary[Buffer, _Replicas] = weakref.WeakKeyDictionary()
        self._written: dict[Buffer, None] = {}

    def replica(self, buffer: Buffer, port: MemoryPort | None) -> np.ndarray:
        """The buffer's place on a port. It is freed when neither the buffer nor a command needs it."""
        arrays = self._replicas.setdefault(buffer, _Replicas()).arrays
        if port not in arrays:
            like = buffer._array
            allocation = self._heap.allocate("device", like.nbytes, like.dtype.alignment, port=port)
            arrays[port] = allocation.contents.view(like.dtype).reshape(like.shape)
            weakref.finalize(arrays[port], self._heap.abandon, allocation)
        return arrays[port]

    def prepare(
        self, buffer: Buffer, port: MemoryPort | None, writes: bool, after: list[Event], team: Team | None
    ) -> list[Event]:
        """Bring the replica on `port` up to date, and return what a launch must wait for before it uses that."""
        state = self._replicas[buffer]
        if buffer._keeper is not self:
            array = buffer.host()
            if state.known is None or not np.array_equal(as_bytes(array), as_bytes(state.known)):
                state.known, state.current = _snapshot(array), []
        state.uses = [(event, wrote) for event, wrote in state.uses if not event._done]
        if port not in state.current:
            moved = buffer._keeper is self
            source = state.arrays[state.current[0]] if moved else state.known
            assert source is not None
            copy = Copy(
                source,
                state.arrays[port],
                from_device=moved and _on_device(state.current[0]),
                to_device=_on_device(port),
            )
            earlier = [event for event, wrote in state.uses if wrote or not moved]
            state.uses.append((self._scheduler.submit(copy, after + earlier, team), True))
            state.current.append(port)
        return [event for event, wrote in state.uses if (wrote or writes) and not _teammate(event, team)]

    def record(self, buffer: Buffer, port: MemoryPort | None, writes: bool, launch: Event) -> None:
        state = self._replicas[buffer]
        # Its team runs beside it. But a launch of an earlier round is meant to come first, if that can be.
        launch._rather_after += [
            event for event, wrote in state.uses if (wrote or writes) and event._round < launch._round
        ]
        if writes:
            if launch._team is None:  # whatever comes later waits for it, and so for all before it
                state.uses = []
            state.current = [port]
            buffer._keeper, self._written[buffer] = self, None
        state.uses.append((launch, writes))

    def fetch(self, buffer: Buffer) -> None:
        state = self._replicas[buffer]
        for event, wrote in state.uses:
            if wrote:
                event.wait()
        port = state.current[0]
        self._scheduler.perform(Copy(state.arrays[port], buffer._array, from_device=_on_device(port), to_device=False))
        state.known, buffer._keeper = _snapshot(buffer._array), None
        del self._written[buffer]

    def fetch_all(self) -> None:
        for buffer in list(self._written):
            self.fetch(buffer)


def _snapshot(array: np.ndarray) -> np.ndarray:
    """Unlike `array.copy()`, this keeps the padding of records, so that bytes can be compared."""
    return as_bytes(array).copy().view(array.dtype).reshape(array.shape)


def _on_device(port: MemoryPort | None) -> bool:
    return port is None or port.kind == "device"


def _teammate(event: Event, team: Team | None) -> bool:
    return team is not None and event._team == team and isinstance(event._command, Launch)
