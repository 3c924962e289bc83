"""Runs each kernel and each stage in a greenlet, which gives way when a pipe makes it wait. The order never varies."""

from __future__ import annotations

import contextlib
import itertools
import math
import sys
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from types import FrameType
from typing import Any, NamedTuple, Protocol

import greenlet
import numpy as np

from ipgen.activity import Traffic
from ipgen.errors import Error, NumberError, SimulationError, diagnostic, reason
from ipgen.interface.model import StreamPort
from ipgen.ip import IP
from ipgen.ir.attributes import Channel, Global
from ipgen.ir.stages import Path
from ipgen.lang.kernel import scalar_annotation
from ipgen.lang.numbers.dtypes import loaded, stored, typed
from ipgen.lang.numbers.overflows import OverflowLog, overflow_log
from ipgen.lang.pipe import Beat, fifo_of
from ipgen.lang.stages import Stage, run_stages
from ipgen.lang.state import Elements, Register, array_of, elements_of
from ipgen.limits import MAX_FRUITLESS_POLLS, MAX_UNREAD_ELEMENTS
from ipgen.runtime.commands import Access, Command, Copy, Launch, Read
from ipgen.runtime.cpu.depths import Process, WaitGraph
from ipgen.runtime.cpu.frames import is_users, position, span_of
from ipgen.runtime.cpu.ndrange import run_ndrange
from ipgen.runtime.cpu.registers import Polled
from ipgen.runtime.cpu.views import Argument, KernelFault
from ipgen.runtime.deadlock import Blocked, Deadlock, deadlock, may_poll_for_ever
from ipgen.runtime.history import History, Replayed, Timelines
from ipgen.runtime.stale import StaleValues

_SETTLING_POLLS = 1000
_MOST_DEEPENINGS = 1 << 16
_ROUNDS_PER_ACCESS = 32  # that the kernels get before the host reaches a register, as if that took time
_LINES_PER_PULSE = 4096


class PipeListener(Protocol):
    """Hears of each element that a kernel, given by its index, puts into a pipe or takes from one."""

    def sent(self, who: int, channel: Channel) -> None: ...
    def received(self, who: int, channel: Channel) -> None: ...


class Overseer(Protocol):
    """Stands for hardware that runs in its own time, beside the Python that replays it."""

    def has_ended(self, twin: Launch) -> bool:
        """Whether the hardware has finished the same launch."""
        ...

    def pulse(self, twin: Launch) -> None:
        """Called now and then while its Python runs. It may raise."""


class _Refusal(NamedTuple):
    """Why a task has given way at a pipe."""

    channel: Channel
    reading: bool
    polling: bool  # whether it only tried, and so may yet go on


class _Task:
    """A launch that is under way, or one of its stages."""

    def __init__(self, launch: Launch, run: Callable[[], object], path: Path = ()) -> None:
        self.launch, self.path = launch, path
        self.root = greenlet.greenlet(run)
        self.polls = False  # whether it gave way at a register, and so may yet go on
        self.is_released = False  # whether an overseer has let it use registers
        self.suspended = self.root  # or one of its work-items
        self.refused: _Refusal | None = None

    @property
    def process(self) -> Process:
        return self.launch.kernel, self.path

    def stop(self) -> None:
        if self.root:
            self.root.parent = greenlet.getcurrent()
            self.root.throw()


class _Fifo:
    def __init__(self, device: CpuDevice, channel: Channel, room: float, to_host: bool = False) -> None:
        self.beats: deque[Beat] = deque()
        self.room = room
        self.overflows = False  # whether the next beat goes in even if there is no room
        self.unended = 0  # beats at the front that are known not to be last
        self._awaited = False  # whether the reader waits, which a pipe with no room needs to pass anything
        self._device, self._channel, self._to_host = device, channel, to_host

    def put(self, beat: Beat, *, wait: bool) -> bool:
        while len(self.beats) >= (self.room or self._awaited) and not self.overflows:
            self._device.give_way(_Refusal(self._channel, reading=False, polling=not wait))
            if not wait:
                return False
        self.beats.append(beat)
        self.overflows = False
        self._device.note_move(self._channel, sent=True)
        if self._to_host:  # nothing else would stop a kernel that writes for ever
            self._device.give_way(None)
        return True

    def get(self, *, wait: bool) -> Beat | None:
        while not self.beats:
            if not self.room and not self._awaited:
                self._awaited = True
                self._device.moves += 1
            self._device.give_way(_Refusal(self._channel, reading=True, polling=not wait))
            if not wait:
                return None
        self._awaited = False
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
    With `timelines` it replays the hardware: each access to a register waits for the hardware's, and it prints nothing.
    With an `overseer` it does too, but a launch's first access waits for the end of its hardware.
    """

    cycles = 0

    def __init__(
        self,
        ip: IP,
        stale: StaleValues,
        count_lines: bool = False,
        listener: PipeListener | None = None,
        timelines: Timelines | None = None,
        overseer: Overseer | None = None,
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
                self._tasks[index].append(self._task(Launch(index, kernel.function, {})))
        self._stages: list[_Task] = []
        self._endless = [may_poll_for_ever(kernel.function) for kernel in interface.kernels]
        self._states = {state.declared: state.declared.initial.copy() for state in interface.states}
        declared = [value.register.declared for value in interface.live if value.register]
        self.histories = {register: History(register) for register in declared}
        self._registers = {
            register: Polled(register, self._poll, history.written if overseer else None)
            for register, history in self.histories.items()
        }
        self._timelines = timelines
        self._overseer = overseer
        self._next_pulse = _LINES_PER_PULSE if overseer else math.inf
        self._quiet = timelines is not None or overseer is not None
        self._accesses: list[Access] = []
        self.overflow_log = OverflowLog()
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
            self._tasks[command.kernel].append(self._task(command))
        elif isinstance(command, Access):
            self._accesses.append(command)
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
        while self._accesses:
            self._access(self._accesses.pop(0))
        if not self._run_until(lambda: bool(self._finished), MAX_FRUITLESS_POLLS):
            raise self.deadlock()
        finished, self._finished = self._finished, []
        return finished

    def settle(self, caught_up: Callable[[], bool] = lambda: True) -> None:
        """Run all that can be run for now, or until nothing is unfinished and it has `caught_up`."""
        overseer, launches = self._overseer, [task.launch for task in self._heads()]
        # If the hardware has finished all, there may be no later chance, and an autorun kernel only seems to poll.
        is_last = overseer and all(launch.function.autorun or overseer.has_ended(launch) for launch in launches)
        patience = MAX_FRUITLESS_POLLS if is_last else _SETTLING_POLLS
        self._run_until(lambda: not self._unfinished and caught_up(), patience)
        self._finished.clear()

    def catch_up(self, commands: Sequence[Command]) -> None:
        """Finish what the hardware has finished, if that only takes more polls than `settle` allows."""
        self._run_until(lambda: all(command.done for command in commands), MAX_FRUITLESS_POLLS)
        self._finished.clear()

    def deadlock(self) -> Deadlock:
        blocked = [
            Blocked(task.launch.kernel, position(task.suspended) or task.launch.function.span, *task.refused)
            for task in self._heads()
            if task.refused is not None
        ]
        reads = [(read, len(self._fifos[read.port.channel.pipe].beats)) for read in self._reads]
        polling = [position(task.suspended) for task in self._heads() if task.polls]
        return deadlock(self._ip._interface, blocked, reads, list(filter(None, polling)))

    def depths_to_cure(self) -> dict[Channel, int]:
        """After a deadlock: run on, deepening pipes, until all that was started has ended. Empty if it never does."""
        graph, depths = WaitGraph(self._ip._interface), {}
        self._quiet = True
        with contextlib.suppress(Error):
            for _ in range(_MOST_DEEPENINGS):
                waits = {task.process: (why.channel, why.reading) for task in self._heads() if (why := task.refused)}
                if (channel := graph.to_deepen(waits, lambda each: self._fifos[each.pipe].room)) is None:
                    break
                depths[channel] = self._fifos[channel.pipe].room = depths.get(channel, channel.depth) + 1
                if self._run_until(lambda: not self._unfinished, 1):
                    return depths
        return {}

    def close(self, *, orderly: bool) -> None:
        for task in self._heads():
            task.stop()
        self._tasks, self._stages = [], []

    def retire(self, kernel: int) -> None:
        """Drop whatever one kernel is doing or is yet to do."""
        for task in self._heads():
            if task.launch.kernel == kernel:
                task.stop()
        self._unfinished -= sum(not task.launch.function.autorun for task in self._tasks[kernel])
        self._tasks[kernel].clear()
        self._stages = [task for task in self._stages if task.launch.kernel != kernel]

    def elements(self, register: Register) -> np.ndarray:
        """A flat array that is the register itself. A replay by `timelines` does not use it."""
        return self._registers[register].array

    def note_move(self, channel: Channel, *, sent: bool) -> None:
        """Called by the running kernel."""
        self.moves += 1
        if self._listener and self._running:
            tell = self._listener.sent if sent else self._listener.received
            tell(self._running.launch.kernel, channel)

    def give_way(self, refused: _Refusal | None, *, polls: bool = False) -> None:
        """Called by the running kernel. It goes on in the next round."""
        task = self._running
        assert task is not None
        task.refused, task.polls, task.suspended = refused, polls, greenlet.getcurrent()
        self._host.switch()

    def _poll(self) -> None:
        if not (self._running and self._running.is_released):  # its hardware has ended, so it awaits no change
            self.give_way(None, polls=True)

    def _wait(self, ready: Callable[[], bool]) -> None:
        while not ready():
            self.give_way(None)
        self.moves += 1

    def _elements(self, register: Register) -> Elements:
        task = self._running
        if (overseer := self._overseer) and task and not (task.launch.function.autorun or task.is_released):
            self._wait(lambda: overseer.has_ended(task.launch))
            task.is_released = True
        if self._timelines is None or task is None:
            return self._registers[register]
        return Replayed(self.histories[register], self._timelines[register, task.launch.kernel, task.path], self._wait)

    def _access(self, access: Access) -> None:
        rounds = itertools.count()
        self._run_until(lambda: next(rounds) >= _ROUNDS_PER_ACCESS, _ROUNDS_PER_ACCESS)
        register = access.value.register
        array = self.elements(register.declared) if register else np.zeros(1, access.value.dtype)
        if access.elements is None:
            access.result = array[access.positions]
        else:
            array[access.positions] = access.elements
        self._finish(access)

    def _run_stages(self, stages: Sequence[Stage]) -> None:
        parent = self._running
        assert parent is not None
        tasks = [
            _Task(parent.launch, partial(self._guarded, parent.launch, stage), (*parent.path, number))
            for number, stage in enumerate(stages, 1)
        ]
        self._stages += tasks
        self.moves += 1
        self._wait(lambda: all(task.root.dead for task in tasks))

    def _task(self, launch: Launch) -> _Task:
        return _Task(launch, partial(self._guarded, launch, partial(self._run, launch)))

    def _heads(self) -> list[_Task]:
        return [tasks[0] for tasks in self._tasks if tasks] + self._stages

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
            polls = [task for task in tasks if task.polls or (task.refused and task.refused.polling)]
            if patience == MAX_FRUITLESS_POLLS and not all(self._endless[task.launch.kernel] for task in polls):
                continue
            if fruitless > (patience if polls else 0) and not self._follow_hardware():
                return satisfied()
        return True

    def _follow_hardware(self) -> bool:
        """Let a writer past a full pipe, if in hardware it has made a later access to a register.

        A pipeline starts further iterations while an earlier one is yet to write, and others see what those store.
        """
        ahead = {key[1:] for key, timeline in (self._timelines or {}).items() if timeline.replayed < timeline.count}
        for task in self._heads():
            refused = task.refused
            if task.process in ahead and refused and not (refused.reading or refused.polling):
                self._fifos[refused.channel.pipe].overflows = True
                return True
        return False

    def _resume(self, task: _Task) -> None:
        launch = task.launch
        self._running, task.root.parent = task, self._host
        tracer, output = sys.gettrace(), sys.stdout
        if self._quiet:
            sys.stdout = None  # `print` then does nothing
        if self._count_lines:
            sys.settrace(self._on_call)
        try:
            task.suspended.switch()
        finally:
            self._running, sys.stdout = None, output
            if self._count_lines:
                sys.settrace(tracer)
        if task.root.dead and task.path:
            self._stages.remove(task)
            self.moves += 1
        elif task.root.dead:
            self._tasks[launch.kernel].popleft()
            self.moves += 1
            if not launch.function.autorun:
                self._finish(launch)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self._on_line if is_users(frame.f_code) else None

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        self.lines += 1
        if self.lines >= self._next_pulse and self._overseer and self._running:
            self._next_pulse = self.lines + _LINES_PER_PULSE
            self._overseer.pulse(self._running.launch)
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
        for each in function.parameters:
            if isinstance(each, Global):
                arguments[each.name] = typed(arguments[each.name], each.dtype)
            elif kind := scalar_annotation(kernel, each.name):
                arguments[each.name] = kind(loaded(arguments[each.name], each.dtype))
        if launch.sizes is not None:
            run_ndrange(kernel.__wrapped__, launch, arguments)
            return
        result = kernel(*arguments.values())
        launch.result = None if function.result_dtype is None else stored(result, function.result_dtype)

    def _guarded(self, launch: Launch, run: Callable[[], object]) -> None:
        """Run the user's code on this device, and give what it raises its place in the source."""
        function = launch.function
        fifo_of.set(self._fifos.__getitem__)
        array_of.set(self._states.__getitem__)
        elements_of.set(self._elements)
        run_stages.set(self._run_stages)
        overflow_log.set(self.overflow_log)
        try:
            with np.errstate(all="ignore"):
                run()
        except Exception as error:
            if isinstance(error, Error) and not isinstance(error, NumberError):
                raise
            raised = f"raises on this input: {type(error).__name__}: {reason(error)}"
            what = error if isinstance(error, KernelFault) else raised
            span = span_of(traceback.walk_tb(error.__traceback__)) or function.span
            raise SimulationError(diagnostic("error", f"the Python function {function.name!r} {what}", span)) from None
