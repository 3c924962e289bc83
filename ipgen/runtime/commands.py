"""What a queue asks of a device."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ipgen.activity import Traffic
from ipgen.errors import SimulationError
from ipgen.interface.live import LiveValue
from ipgen.interface.model import StreamPort
from ipgen.ir.attributes import Channel, Global
from ipgen.ir.nodes import Function
from ipgen.lang.numbers.dtypes import from_wires
from ipgen.runtime.heap import Allocation

Watcher = Callable[[np.ndarray, Any, bool], None]  # hears of an array, a subscript of it, and whether that is written


@dataclass(frozen=True)
class NDRange:
    """Both sizes have three dimensions."""

    global_size: tuple[int, ...]
    local_size: tuple[int, ...]

    @property
    def num_groups(self) -> tuple[int, ...]:
        return tuple(whole // part for whole, part in zip(self.global_size, self.local_size, strict=True))


@dataclass(eq=False, kw_only=True)
class Command:
    """The device fills in what came of it."""

    done: bool = False
    cycles: int = 0
    result: Any = None

    def touches(self) -> list[tuple[np.ndarray, bool]]:
        """The arrays that it uses, and whether it writes each."""
        return []


@dataclass(eq=False)
class Launch(Command):
    kernel: int  # an index into the interface's kernels
    function: Function
    arguments: dict[str, Any]  # by name, in order: NumPy scalars, arrays and LocalAccessors
    sizes: NDRange | None = None
    allocations: dict[Global, Allocation] = field(default_factory=dict)
    rtol: float | None = None
    lines: int | None = None  # if it has ended as Python: how many lines that took, with all that ran beside it
    watchers: dict[str, Watcher] = field(default_factory=dict)  # of its arrays as Python uses them, by name

    @property
    def arrays(self) -> dict[Global, np.ndarray]:
        return {array: self.arguments[array.name] for array in self.function.parameters if isinstance(array, Global)}

    def touches(self) -> list[tuple[np.ndarray, bool]]:
        return [(array, parameter.written) for parameter, array in self.arrays.items()]


@dataclass(eq=False)
class Copy(Command):
    source: np.ndarray
    destination: np.ndarray
    from_device: bool
    to_device: bool

    def touches(self) -> list[tuple[np.ndarray, bool]]:
        return [(self.source, False), (self.destination, True)]

    def perform(self) -> None:
        self.destination[...] = self.source.reshape(self.destination.shape)


@dataclass(eq=False)
class Read(Command):
    """Its result is `count` beats of a stream, or with `to_last` all up to the end of a packet."""

    port: StreamPort
    count: int
    to_last: bool = False


@dataclass(eq=False)
class Access(Command):
    """Writes `elements` at those flat positions of a live value or, if that is None, reads them as its result."""

    value: LiveValue
    positions: list[int]
    elements: np.ndarray | None = None
    kernel_writes: list[int] = field(default_factory=list)  # that the register had had, as the hardware read each

    def words(self) -> Iterator[tuple[int, int]]:
        """Each position of a write, with its element's bits as a wire carries them."""
        assert self.elements is not None
        for at, position in enumerate(self.positions):
            yield position, int.from_bytes(self.elements[at : at + 1].tobytes(), "little") % (1 << self.value.bits)

    def answer(self, words: Iterable[int]) -> None:
        """Make the result of a read from the bits of each element."""
        value, size = self.value, self.value.dtype.itemsize
        raw = bytearray().join((bits % (1 << value.bits)).to_bytes(size, "little") for bits in words)
        self.result = from_wires(np.frombuffer(raw, np.uint8).reshape(-1, size), value.dtype)


class SimulatorFailure(SimulationError):
    """The simulator or the machine has failed, whatever the kernels do."""


class Device(Protocol):
    """Commands start only inside `advance`, and in a simulation time passes only there."""

    @property
    def cycles(self) -> int: ...

    def traffic(self) -> dict[int, Traffic]: ...

    def expect(self, launch: Launch) -> None:
        """Hear of a launch that will be started later."""

    def start(self, command: Command) -> None: ...

    def feed(self, port: StreamPort, beats: np.ndarray) -> None: ...

    def advance(self) -> list[Command]:
        """Run until some commands are done, and return them. Raises `Deadlock` if none ever will be.

        Real hardware can tell that only at its time-out. Well before then it returns none, once, as a sign that it may.
        """
        ...

    def depths_to_cure(self) -> dict[Channel, int] | None:
        """After a deadlock: the depths with which there would be none. None if it cannot tell."""
        ...

    def close(self, *, orderly: bool) -> None: ...
