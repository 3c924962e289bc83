"""Runs each kernel in a greenlet, which gives way when a pipe makes it wait. The order never varies."""

from __future__ import annotations

import sys
import traceback
from collections import deque
from collections.abc import Callable
from types import FrameType
from typing import Any, Protocol

import greenlet
import numpy as np

from ipgen.activity import Traffic
from ipgen.errors import Error, SimulationError, diagnostic
from ipgen.interface.model import StreamPort
from ipgen.ip import IP
from ipgen.ir.attributes import Channel
from ipgen.lang.kernel import scalar_annotation
from ipgen.lang.pipe import Beat, fifo_of
from ipgen.limits import MAX_FRUITLESS_POLLS, MAX_UNREAD_ELEMENTS
from ipgen.runtime.commands import Command, Copy, Launch, Read
from ipgen.runtime.cpu.frames import is_users, position, span_of
from ipgen.runtime.cpu.ndrange import run_ndrange
from ipgen.runtime.cpu.views import Argument, KernelFault
from ipgen.runtime.deadlock import Blocked, Deadlock, deadlock
from ipgen.runtime.stale import StaleValues

_SETTLING_POLLS = 1000


class PipeListener(Protocol):
    """Hears of each element that a kernel, given by its index, puts into a pipe or takes from one."""

    def sent(self, who: int, channel: Channel) -> None: ...
    def received(self, who: int, channel: Channel) -> None: ...


class _Task:
    """A launch that is under way."""

    def __init__(self, launch: Launch, run: Callable[[Launch], None]) -> None:
        self.launch = launch
        self.root = greenlet.greenlet(lambda: run(launch))
        self.suspended = self.root  # or one of its work-items
        self.refused: tuple[Channel, bool, bool] | None = None  # the pipe, and whether it reads and polls


class _Fifo:
    def __init__(self, device: CpuDevice, channel: Channel, room: float, to_host: bool = False) -> None:
        self.beats: deque[Beat] = deque()
        self.room = room
        self.unended = 0  # beats at the front that are known not to be last
        self._device, self._channel, self._to_host = device, channel, to_host

    def put(self, beat: Beat, *, wait: bool) -> bool:
        while len(self.beats) >= self.room:
            self._device.give_way((self._channel, False, not wait))
            if not wait:
                return False
        self.beats.append(beat)
        self._device.note_move(self._channel, sent=True)
        if self._to_host:  # nothing else would stop a kernel that writes for ever
            self._device.give_way(None)
        return True

    def get(self, *, wait: bool) -> Beat | None:
        while not self.beats:
            self._device.give_way((self._channel, True, not wait))
            if not wait:
                return None
        self._device.note_move(self._channel, sent=False)
        return self.beats.popleft()

    def packet_length(self, port: StreamPort) -> int | None:
        """The beats up to the first that is last, if there is one."""
        while self.unended < len(self.beats):
            if np.frombuffer(self.beats[self.unended], port.pipe._beat)["last"][0]:
                return self.unended + 1
            self.unended += 1
        return None


class CpuDevice:
    """With `count_lines`, `lines` counts the lines of Python that the kernels have run.

    A line that writes many elements of an argument at once counts for each of them.
    """

    cycles = 0

    def __init__(
        self, ip: IP, stale: StaleValues, count_lines: bool = False, listener: PipeListener | None = None
    ) -> None:
        self.moves = 0  # elements that have entered or left a pipe
        self.lines = 0
        self._ip = ip
        self._stale = stale
        self._count_lines = count_lines
        self._listener = listener
        interface = ip._interface
        self._fifos = {channel.pipe: _Fifo(self, channel, channel.depth) for channel in interface.pipes}
        for port in interface.streams:
            self._fifos[port.channel.pipe] = _Fifo(self, port.channel, MAX_UNREAD_ELEMENTS, port.direction == "out")
        self._tasks: list[deque[_Task]] = [deque() for _ in interface.kernels]  # only the first of each runs
        for index, kernel in enumerate(interface.kernels):
            if kernel.function.autorun:
                self._tasks[index].append(_Task(Launch(index, kernel.function, {}), self._run))
        self._reads: list[Read] = []
        self._finished: list[Command] = []
        self._unfinished = 0
        self._running: _Task | None = None
        self._host = greenlet.getcurrent()

    def traffic(self) -> dict[int, Traffic]:
        return {port.buffer_location: Traffic() for port in self._ip._interface.memories}

    def expect(self, launch: Launch) -> None:
        pass

    def start(self, command: Command) -> None:
        self._unfinished += 1
        if isinstance(command, Launch):
            self._tasks[command.kernel].append(_Task(command, self._run))
        elif isinstance(command, Read):
            self._reads.append(command)
            self._fifos[command.port.channel.pipe].room += command.count
        elif isinstance(command, Copy):
            command.perform()
            self._finish(command)

    def feed(self, port: StreamPort, beats: np.ndarray) -> None:
        raw, size = beats.tobytes(), beats.itemsize
        self._fifos[port.channel.pipe].beats.extend(raw[at : at + size] for at in range(0, len(raw), size))

    def advance(self) -> list[Command]:
        if not self._run_until(lambda: bool(self._finished), MAX_FRUITLESS_POLLS):
            raise self.deadlock()
        finished, self._finished = self._finished, []
        return finished

    def settle(self) -> None:
        """Run all that can be run for now."""
        self._run_until(lambda: not self._unfinished, _SETTLING_POLLS)
        self._finished.clear()

    def deadlock(self) -> Deadlock:
        blocked = [
            Blocked(task.launch.kernel, position(task.suspended) or task.launch.function.span, *task.refused)
            for task in self._heads()
            if task.refused is not None
        ]
        reads = [(read, len(self._fifos[read.port.channel.pipe].beats)) for read in self._reads]
        return deadlock(self._ip._interface, blocked, reads)

    def close(self, *, orderly: bool) -> None:
        for task in self._heads():
            if task.root:
                task.root.parent = greenlet.getcurrent()
                task.root.throw()
        self._tasks = []

    def note_move(self, channel: Channel, *, sent: bool) -> None:
        """Called by the running kernel."""
        self.moves += 1
        if self._listener and self._running:
            tell = self._listener.sent if sent else self._listener.received
            tell(self._running.launch.kernel, channel)

    def give_way(self, refused: tuple[Channel, bool, bool] | None) -> None:
        """Called by the running kernel. It goes on in the next round."""
        task = self._running
        assert task is not None
        task.refused, task.suspended = refused, greenlet.getcurrent()
        self._host.switch()

    def _heads(self) -> list[_Task]:
        return [tasks[0] for tasks in self._tasks if tasks]

    def _run_until(self, satisfied: Callable[[], bool], patience: int) -> bool:
        """Give every kernel turns. `patience` is for rounds in which nothing moves but some kernel polls."""
        self._host = greenlet.getcurrent()
        for task in self._heads():
            self._stale.check(task.launch.kernel)
        fruitless = 0
        self._serve_reads()
        while not satisfied():
            before, tasks = self.moves, self._heads()
            for task in tasks:
                self._resume(task)
            self._serve_reads()
            fruitless = 0 if self.moves != before else fruitless + 1
            # A poll that fails is over, so its kernel may yet go on. After a wait, it cannot.
            if fruitless > (patience if any(task.refused and task.refused[2] for task in tasks) else 0):
                return satisfied()
        return True

    def _resume(self, task: _Task) -> None:
        launch = task.launch
        self._running, task.root.parent = task, self._host
        tracer = sys.gettrace()
        if self._count_lines:
            sys.settrace(self._on_call)
        try:
            task.suspended.switch()
        finally:
            self._running = None
            if self._count_lines:
                sys.settrace(tracer)
        if task.root.dead:
            self._tasks[launch.kernel].popleft()
            self.moves += 1
            if not launch.function.autorun:
                self._finish(launch)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self._on_line if is_users(frame.f_code) else None

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        self.lines += 1
        return self._on_line

    def _count(self, elements: int) -> None:
        self.lines += elements

    def _serve_reads(self) -> None:
        while self._reads:
            read = self._reads[0]
            fifo = self._fifos[read.port.channel.pipe]
            count = fifo.packet_length(read.port) if read.to_last else read.count
            if count is None or len(fifo.beats) < count:
                return
            read.result = np.frombuffer(b"".join(fifo.beats.popleft() for _ in range(count)), read.port.pipe._beat)
            fifo.unended = 0
            fifo.room -= read.count
            self._finish(self._reads.pop(0))

    def _finish(self, command: Command) -> None:
        command.done = True
        self._finished.append(command)
        self._unfinished -= 1

    def _run(self, launch: Launch) -> None:
        kernel, function = self._ip._kernels[launch.kernel], launch.function
        views = {
            each.name: Argument(each.name, function.from_end, self._count, launch.watchers.get(each.name)).view(array)
            for each, array in launch.arrays.items()
        }
        arguments = launch.arguments | views
        arguments |= {name: kind(arguments[name]) for name in arguments if (kind := scalar_annotation(kernel, name))}
        fifo_of.set(self._fifos.__getitem__)
        try:
            with np.errstate(all="ignore"):
                if launch.sizes is None:
                    result = kernel(*arguments.values())
                    launch.result = None if function.result_dtype is None else function.result_dtype.type(result)
                else:
                    run_ndrange(kernel.__wrapped__, launch, arguments)
        except Error:
            raise
        except Exception as error:
            what = error if isinstance(error, KernelFault) else f"raises on this input: {type(error).__name__}: {error}"
            span = span_of(traceback.walk_tb(error.__traceback__)) or function.span
            raise SimulationError(diagnostic("error", f"the Python function {function.name!r} {what}", span)) from None
