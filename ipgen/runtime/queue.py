"""The queue that a host program talks to."""

from __future__ import annotations

import dataclasses
import numbers
import operator
import os
from collections.abc import Iterable
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike

from ipgen.activity import Traffic
from ipgen.errors import LaunchError
from ipgen.interface.model import StreamPort
from ipgen.ip import IP
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, LocalArgument, Scalar
from ipgen.lang.kernel import Kernel
from ipgen.lang.numbers.dtypes import loaded, sized_type, typed
from ipgen.lang.numbers.overflows import Overflow
from ipgen.lang.pipe import Pipe
from ipgen.lang.state import Register
from ipgen.runtime import checks, live, streams
from ipgen.runtime.arrays import DeviceArray, LocalAccessor, Shape, address, checked_dtype, checked_shape
from ipgen.runtime.buffers import Buffer, BufferKeeper
from ipgen.runtime.commands import Access, Command, Copy, Device, Launch
from ipgen.runtime.cpu.device import CpuDevice
from ipgen.runtime.hardware.connection import checked_hardware, name_of
from ipgen.runtime.hardware.device import HardwareDevice
from ipgen.runtime.hardware.protocol import Hardware
from ipgen.runtime.hardware.replay import HardwareReplay
from ipgen.runtime.heap import Allocation, Heap, Kind
from ipgen.runtime.replay import ReplayedDevice
from ipgen.runtime.rtl.device import RtlDevice
from ipgen.runtime.rtl.options import Hardships, Options
from ipgen.runtime.schedule import Event, Scheduler
from ipgen.runtime.stale import StaleValues

_LONGEST_TIMEOUT = 1_000_000  # seconds; a socket's has a limit


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    is_fpga: bool


class Queue:
    """Runs a host program against an IP. Leaving the `with` block waits for all that was submitted.

    Args:
        device: "rtl" simulates the Verilog; "cpu" runs the Python functions; a `Hardware` is the way to a board.
        in_order: Whether each command waits for those before it. Kernels joined by pipes never wait for each other.
        check: Replay every launch on "cpu", and raise `Mismatch` at the first difference.
        timeout: On a board, the seconds for which a kernel may run, or its link be silent, with nothing finishing.
        latency: The cycles that every memory takes to answer. By default, what each port was built for.
        memory_model: "board" imitates the DRAM or PCIe link that the board describes, and "ideal" has only a latency.
            By default it is "board", unless `latency` is given.
        stall: The chance that a bus channel pauses in a cycle.
        seed: Picks the stalls and, if there are any, where the arrays lie.
        simulator: "icarus" or "verilator". By default, whichever should finish first.
        waves: The path of a `.vcd` or `.fst` file to write.
    """

    def __init__(
        self,
        ip: IP,
        *,
        device: Literal["rtl", "cpu"] | Hardware = "rtl",
        in_order: bool = True,
        check: bool = False,
        timeout: float = 10.0,
        latency: int | None = None,
        memory_model: Literal["board", "ideal"] | None = None,
        stall: float = 0.0,
        seed: int = 0,
        simulator: Literal["icarus", "verilator"] | None = None,
        waves: str | os.PathLike[str] | None = None,
        _hardships: Hardships | None = None,
    ) -> None:
        if not isinstance(ip, IP):
            raise LaunchError(f"a queue runs what ipgen.build returns, not {ip!r}")
        if not (isinstance(timeout, numbers.Real) and 0 < timeout <= _LONGEST_TIMEOUT):
            raise LaunchError(f"timeout is in seconds, above 0 and at most {_LONGEST_TIMEOUT:,}; not {timeout!r}")
        options = Options(latency, stall, seed, simulator, waves, _hardships or Hardships(), memory_model)
        self._ip = ip
        self._interface = ip._interface
        self._device: Device
        if isinstance(device, str) and device in ("rtl", "cpu"):
            self.device = DeviceInfo(device, is_fpga=device == "rtl")
            self._heap = Heap(ip._interface, scatter=int(seed) if stall else None)
            if device == "cpu":
                self._device = CpuDevice(ip, StaleValues(ip, warn=True))
            else:
                rtl = RtlDevice(ip, self._heap.store, options, traced=check)
                self._device = ReplayedDevice(ip, rtl, timelines=rtl.timelines) if check else rtl
        else:
            hardware = checked_hardware(device)
            _refuse_on_a_board(
                latency=latency, memory_model=memory_model, stall=stall or None, simulator=simulator, waves=waves
            )
            self.device = DeviceInfo(name_of(hardware), is_fpga=True)
            board = HardwareDevice(ip, hardware, float(timeout), checked=check)
            self._heap = board.heap
            self._device = HardwareReplay(ip, board) if check else board
        self._scheduler = Scheduler(ip._interface, self._device, in_order)
        self._buffers = BufferKeeper(self._heap, self._scheduler)
        ports = ip._interface.streams
        self._writers = {port: streams.Writer(port) for port in ports if port.direction == "in"}
        self._readers = {
            port: streams.Reader(port, self._scheduler.perform) for port in ports if port.direction == "out"
        }
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        orderly = False
        try:
            if error is None and self._scheduler.failure is None:
                self.wait()
                self._buffers.fetch_all()
                orderly = True
        finally:
            self._closed = True
            self._scheduler.failure = self._scheduler.failure or LaunchError("the queue was closed before this ran")
            self._heap.store.close()
            self._device.close(orderly=orderly)

    @property
    def cycles(self) -> int:
        """The simulated time so far, copies and register accesses included. Off "rtl" it stays 0."""
        return self._device.cycles

    @property
    def traffic(self) -> dict[int, Traffic]:
        """What has passed through each memory port so far, by buffer location."""
        return self._device.traffic()

    @property
    def overflows(self) -> tuple[Overflow, ...]:
        """Where casts to sized types have wrapped or saturated so far. Python finds them, on "cpu" or with `check`."""
        if not isinstance(self._device, CpuDevice | ReplayedDevice):
            raise LaunchError('the hardware does not count overflows; use check=True, or device="cpu"')
        return self._device.overflow_log.overflows

    def malloc_host(self, shape: Shape, dtype: DTypeLike, buffer_location: int | None = None) -> np.ndarray:
        """An array that kernels read and write in place."""
        return self._malloc("host", shape, dtype, buffer_location)

    def malloc_shared(self, shape: Shape, dtype: DTypeLike, buffer_location: int | None = None) -> np.ndarray:
        """As `malloc_host`, but an argument of either kind of memory takes it."""
        return self._malloc("shared", shape, dtype, buffer_location)

    def malloc_device(self, shape: Shape, dtype: DTypeLike, buffer_location: int | None = None) -> DeviceArray:
        """An array that the host reaches only by `copy`."""
        return DeviceArray(self._malloc("device", shape, dtype, buffer_location))

    def free(self, array: np.ndarray | DeviceArray) -> None:
        """Wait for the commands that use an allocation, and release it."""
        self._check_open()
        contents = array._contents if isinstance(array, DeviceArray) else array
        allocation = self._heap.find(contents)
        if allocation is None:
            raise LaunchError("free takes what this queue's malloc_host, malloc_shared or malloc_device returned")
        if allocation.freed:
            raise LaunchError("this allocation was freed already")
        if contents.nbytes != allocation.contents.size:
            raise LaunchError("free takes a whole allocation, not a slice of one")

        def uses_it(command: Command) -> bool:
            return any(self._heap.find(used) is allocation for used, _ in command.touches())

        self._scheduler.wait_for(uses_it)
        self._heap.free(allocation)

    def copy(
        self, src: np.ndarray | DeviceArray, dst: np.ndarray | DeviceArray, *, after: Event | Iterable[Event] = ()
    ) -> Event:
        """Copy between arrays of one dtype and size. Leave both alone until the event is done."""
        self._check_open()
        source, destination = self._copied(src, "source"), self._copied(dst, "destination")
        if (source.dtype, source.size) != (destination.dtype, destination.size):
            raise LaunchError(
                f"a copy needs the same dtype and size at both ends, but the source has {source.size} of "
                f"{source.dtype} and the destination {destination.size} of {destination.dtype}"
            )
        if not destination.flags.writeable:
            raise LaunchError("the destination of the copy is read-only")
        command = Copy(source, destination, isinstance(src, DeviceArray), isinstance(dst, DeviceArray))
        return self._scheduler.submit(command, self._scheduler.checked_events(after))

    def submit(
        self,
        kernel: Kernel,
        *args: Any,
        global_size: Shape | None = None,
        local_size: Shape | None = None,
        after: Event | Iterable[Event] = (),
    ) -> Event:
        """Launch a kernel. Leave its arrays alone until the event is done."""
        return self._launch(kernel, args, global_size, local_size, after, rtol=None)

    def wait(self) -> None:
        """Wait for every launch and copy."""
        self._scheduler.wait_for(lambda command: True)

    def write(
        self,
        pipe: Pipe,
        values: Any,
        *,
        first: Any = None,
        last: Any = None,
        user: Any = None,
        dest: Any = None,
        id: Any = None,
        error: Any = None,
    ) -> None:
        """Queue elements for a stream port, without waiting. With packets, they are one unless markers are given.

        A marker or a sideband is one value for all the elements, or one for each.
        """
        self._check_open()
        port = self._stream_port(pipe, "in")
        fields = {"first": first, "last": last, "user": user, "dest": dest, "id": id, "error": error}
        self._device.feed(port, self._writers[port].beats(values, fields))

    def read(self, pipe: Pipe, count: int) -> Any:
        """Wait for `count` elements from a stream port.

        If it has markers or sidebands, return the arrays `(values, first, last, user, dest, id, error)` that it has.
        """
        self._check_open()
        port = self._stream_port(pipe, "out")
        if not isinstance(count, int | np.integer) or count < 0:
            raise LaunchError(f"the count to read is a whole number from 0 up, not {count!r}")
        return self._readers[port].read(int(count))

    def read_packet(self, pipe: Pipe) -> Any:
        """Wait for the next packet to end, and return its elements; with sidebands, `(values, *sidebands)`."""
        self._check_open()
        return self._readers[self._stream_port(pipe, "out")].read_packet()

    def set(self, register: Register, value: Any, *, at: Any = ...) -> None:
        """Write a register now, whatever is running or waiting to run. `at` is a subscript, for a part of a table."""
        self._check_open()
        self._scheduler.perform(live.writing(self._interface, live.find_register(self._interface, register), value, at))

    def get(self, register: Register, *, at: Any = ...) -> Any:
        """Read a register now. Each element is read at one instant, and a table's one after another."""
        self._check_open()
        value = live.find_register(self._interface, register)
        positions = live.positions(value, at)
        elements = self._scheduler.perform(Access(value, positions.reshape(-1).tolist())).reshape(positions.shape)
        if elements.ndim and (sized := sized_type(value.dtype)) and sized.bits > 64:
            return np.array(typed(elements, value.dtype))
        return elements if elements.ndim else loaded(elements[()], value.dtype)

    def counters(self, kernel: Kernel) -> live.Counters:
        """Read a debug build's `cycles`, `memory_stalls` and `pipe_stalls` now. On "cpu" they stay 0."""
        self._check_open()
        if not (words := self._interface.debug_words(self._index_of(kernel))):
            raise LaunchError("only an IP that is built with debug=True has counters")
        accesses = (Access(words[field.name], [0]) for field in dataclasses.fields(live.Counters))
        return live.Counters(*(int(self._scheduler.perform(access)[0]) for access in accesses))

    def _check_open(self) -> None:
        if self._closed:
            raise LaunchError("the queue is closed")

    def _stream_port(self, pipe: Pipe, direction: str) -> StreamPort:
        port = streams.find_port(self._interface, pipe, direction)
        if isinstance(self._device, HardwareDevice | HardwareReplay):
            raise LaunchError(
                f"on {self.device.name} the stream port {port.channel.name!r} is joined to other logic, not to the "
                "host; add a kernel that moves its data to or from an array"
            )
        return port

    def _malloc(self, kind: Kind, shape: Shape, dtype: DTypeLike, location: int | None) -> np.ndarray:
        self._check_open()
        if location is not None and not (isinstance(location, int | np.integer) and location >= 0):
            raise LaunchError(f"buffer_location is a whole number from 0 up, not {location!r}")
        location = None if location is None else operator.index(location)
        return self._heap.array(kind, checked_shape(shape, "a shape"), checked_dtype(dtype), location)

    def _copied(self, array: Any, end: str) -> np.ndarray:
        if isinstance(array, LocalAccessor):
            array._refuse()
        contents = array._contents if isinstance(array, DeviceArray) else array
        if not isinstance(contents, np.ndarray):
            raise LaunchError(f"the {end} of a copy is a NumPy array or an allocation, not {type(array).__name__}")
        allocation = self._heap.find(contents)
        if allocation is None and isinstance(array, DeviceArray):
            raise LaunchError(f"the {end} of the copy is another queue's device memory")
        if allocation is not None and allocation.freed:
            raise LaunchError(f"the {end} of the copy was freed")
        return contents

    def _launch(
        self,
        kernel: Kernel,
        args: Iterable[Any],
        global_size: Shape | None,
        local_size: Shape | None,
        after: Event | Iterable[Event],
        rtol: float | None,
    ) -> Event:
        self._check_open()
        index, function = self._find(kernel)
        given = checks.named_arguments(kernel, function, list(args))
        sizes = checks.checked_sizes(function, global_size, local_size)
        arguments = {each.name: self._checked(function, each, given[each.name]) for each in function.parameters}
        checks.check_shapes(function, arguments)
        launch = Launch(index, function, arguments, sizes, rtol=rtol)
        ports = {array: self._interface.port_of[array] if self.device.is_fpga else None for array in launch.arrays}
        buffers = {array: given[array.name] for array in ports if isinstance(given[array.name], Buffer)}
        checks.check_overlap(function, launch.arrays, {array: (ports[array], buffers.get(array)) for array in ports})
        events = self._scheduler.checked_events(after)

        for array, buffer in buffers.items():
            arguments[array.name] = self._buffers.replica(buffer, ports[array])
        if self.device.is_fpga:
            launch.allocations = {
                array: self._settled(function, array, view, array in buffers) for array, view in launch.arrays.items()
            }

        team = self._scheduler.teams.get(index)
        waits = list(events)
        for array, buffer in buffers.items():
            waits += self._buffers.prepare(buffer, ports[array], array.written, events, team)
        self._device.expect(launch)
        event = self._scheduler.submit(launch, waits, team)
        for array, buffer in buffers.items():
            self._buffers.record(buffer, ports[array], array.written, event)
        return event

    def _find(self, kernel: Kernel) -> tuple[int, Function]:
        index = self._index_of(kernel)
        function = self._interface.kernels[index].function
        if function.autorun:
            raise LaunchError(f"{function.name!r} is an autorun kernel: it starts by itself")
        return index, function

    def _index_of(self, kernel: Kernel) -> int:
        for index, candidate in enumerate(self._ip._kernels):
            if candidate is kernel:
                return index
        name = getattr(kernel, "__name__", kernel)
        raise LaunchError(f"{name!r} is not among the kernels of this IP: {', '.join(self._ip.kernels)}")

    def _checked(self, function: Function, parameter: Scalar | Global | LocalArgument, value: Any) -> Any:
        """The argument as the kernel will see it. For a Buffer, its host array stands in."""
        if isinstance(parameter, Scalar):
            return checks.checked_scalar(function, parameter, value)
        if isinstance(parameter, LocalArgument):
            return checks.checked_accessor(function, parameter, value)
        if isinstance(value, Buffer):
            checks.check_array(function, parameter, value._array)
            return value._array

        array = value._contents if isinstance(value, DeviceArray) else value
        allocation = self._heap.find(array) if isinstance(array, np.ndarray) else None
        if allocation is None:
            what = "a plain NumPy array, or another queue's" if isinstance(array, np.ndarray) else type(value).__name__
            remedy = "wrap an array in a Buffer, or allocate it with this queue's malloc_host or malloc_device"
            raise checks.refusal(function, parameter.name, f"is {what}; {remedy}")
        if allocation.freed:
            raise checks.refusal(function, parameter.name, "was freed")
        checks.check_array(function, parameter, array)
        if address(array) % array.dtype.alignment:
            raise checks.refusal(function, parameter.name, f"is not aligned to {array.dtype.alignment} bytes")
        if self.device.is_fpga:
            checks.check_location(self._interface, function, parameter, allocation)
        return array

    def _settled(self, function: Function, parameter: Global, view: np.ndarray, is_buffer: bool) -> Allocation:
        allocation = self._heap.find(view)
        assert allocation is not None
        if not is_buffer:  # an earlier argument may just have fixed it elsewhere
            checks.check_location(self._interface, function, parameter, allocation)
        self._heap.settle(allocation, self._interface.port_of[parameter], view.dtype.alignment)
        return allocation


def _refuse_on_a_board(**options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise LaunchError(f'only device="rtl" can simulate {" and ".join(given)}; leave that out on real hardware')
