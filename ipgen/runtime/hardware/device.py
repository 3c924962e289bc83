"""A board as a queue sees it: the driver that turns commands into calls on a `Hardware`."""

import contextlib
import time
import warnings
from collections.abc import Iterator

import numpy as np

from ipgen.activity import Traffic
from ipgen.errors import DeviceError, DeviceWarning, LaunchError, SimulationError, caller_span
from ipgen.interface.live import LiveValue
from ipgen.interface.model import StreamPort
from ipgen.ip import IP
from ipgen.runtime.commands import Access, Command, Copy, Launch
from ipgen.runtime.control import bus_error, failed_check, register_map
from ipgen.runtime.deadlock import Deadlock, pipe_users
from ipgen.runtime.hardware.connection import Connection
from ipgen.runtime.hardware.memory import BoardSpace, Stretch
from ipgen.runtime.hardware.protocol import PROBE, Hardware
from ipgen.runtime.heap import Heap
from ipgen.runtime.registers import register_values, result_value

_CALM = 0.05  # seconds of waiting after which a kernel may be stuck
_LONGEST_NAP = 0.01  # seconds between polls


class _Hang(Deadlock, DeviceError):
    """It may be a deadlock, which the scheduler can sometimes undo."""


def warn(text: str) -> None:
    """At the host program's own line."""
    span = caller_span()
    warnings.warn_explicit(text, DeviceWarning, *((span.file, span.line) if span else (__file__, 0)))


class HardwareDevice:
    """If `checked`, it fetches what kernels write to device memory too, so that the host has every array."""

    cycles = 0

    def __init__(self, ip: IP, hardware: Hardware, timeout: float, *, checked: bool) -> None:
        self._interface = interface = ip._interface
        if interface.control == "wires":
            raise LaunchError(f'a host has no way to the wires of {ip.name!r}; build it with control="registers"')
        self._timeout, self._checked = timeout, checked
        self._connection = Connection(hardware, ip, timeout)
        self._map = register_map(interface, self._connection, interrupts=False)
        self._spaces = {port: BoardSpace(self._connection, port) for port in interface.memories}
        self._waiting: list[Command] = []
        self._running: list[Launch] = []
        self._finished: list[Command] = []
        # Until a kernel starts, its fault word may be an earlier queue's.
        self._begun = {index for index, kernel in enumerate(interface.kernels) if kernel.function.autorun}
        self._note_progress()
        try:
            self.heap = Heap(interface, None, self._spaces.__getitem__)
            self.leftovers = self._start_afresh()
        except BaseException:
            self._connection.close()
            raise

    def traffic(self) -> dict[int, Traffic]:
        return {port.buffer_location: Traffic() for port in self._interface.memories}

    def expect(self, launch: Launch) -> None:
        pass

    def start(self, command: Command) -> None:
        self._waiting.append(command)
        self._note_progress()

    def feed(self, port: StreamPort, beats: np.ndarray) -> None:
        raise AssertionError("the queue refuses streams on hardware")

    def advance(self) -> list[Command]:
        faults_read_at = time.monotonic()
        while True:
            quiet = self._look()
            if self._finished:
                finished, self._finished = self._finished, []
                return finished
            if quiet > self._timeout or time.monotonic() - faults_read_at > _CALM:
                self._check_faults()
                faults_read_at = time.monotonic()
            if quiet > self._timeout:
                raise _Hang(self._hang())
            if quiet > _CALM and not self._has_hinted:
                self._has_hinted = True
                return []
            time.sleep(min(quiet / 16, _LONGEST_NAP))

    def watch(self) -> None:
        """Keep the hardware going, and its time-out, while the host is busy. `advance` returns what has finished."""
        if self._look() > self._timeout and self._running:
            raise DeviceError(self._hang())

    def read_all(self, value: LiveValue) -> np.ndarray:
        """The elements of a live value, now."""
        access = Access(value, list(range(value.size)))
        self._access(access)
        return access.result

    def depths_to_cure(self) -> None:
        return None

    def close(self, *, orderly: bool) -> None:
        try:
            if orderly and self._connection.is_up:
                self._check_faults()
        finally:
            with contextlib.closing(self._connection), contextlib.suppress(DeviceError):
                kernels = self._interface.kernels
                busy = [launch for launch in self._running if not self._map.is_idle(kernels[launch.kernel])]
                for space in self._spaces.values():
                    space.release_all(but=[each for launch in busy for each in launch.allocations.values()])

    def _start_afresh(self) -> str | None:
        """Bring the IP as near to its state after reset as can be. Returns what may be left of an earlier queue."""
        interface, name = self._interface, self._connection.name
        lasting = [f"the State {state.name!r}" for state in interface.states]
        lasting += [f"the pipe {channel.name!r}" for channel in interface.pipes]
        lasting += [f"the autorun kernel {interface.label(interface.kernels[index])!r}" for index in self._begun]
        self._probe()
        busy = self._busy_kernel()
        was_reset = bool(busy or lasting) and self._connection.reset()
        if busy := self._busy_kernel() if was_reset else busy:
            raise DeviceError(
                f"{busy!r} on {name} is not idle: an earlier program has left it running, or this is not "
                f"the IP {interface.name!r}\nhelp: reset the board, or load its bitstream again"
            )
        if was_reset:
            return None
        for value in interface.live:
            if value.register:
                self._access(Access(value, list(range(value.size)), value.register.declared.initial.reshape(-1)))
        leftovers = f"{name} cannot reset the IP, so an earlier program may have left its mark on {', '.join(lasting)}"
        if interface.states:
            warn(leftovers)
        return leftovers if lasting else None

    def _busy_kernel(self) -> str | None:
        busy = [kernel for kernel in self._interface.launched if not self._map.is_idle(kernel)]
        return self._interface.label(busy[0]) if busy else None

    def _probe(self) -> None:
        """Wait for earlier writes, which a link may post, and see that it is still the IP that answers."""
        if (word := self._connection.read(PROBE)) > 1:
            raise DeviceError(
                f"{self._connection.name} answers {word:#x} where the IP has 0 or 1, so the IP is not there"
            )

    def _note_progress(self) -> None:
        self._progress_at, self._has_hinted = time.monotonic(), False

    def _finish(self, command: Command) -> None:
        command.done = True
        self._finished.append(command)
        self._note_progress()

    def _look(self) -> float:
        """Start what can start, and collect what has ended. Returns the seconds for which neither has happened."""
        ready = [command for command in self._waiting if not self._obstacle(command)]
        self._waiting = [command for command in self._waiting if command not in ready]
        # Everything is sent before any kernel starts, so kernels that start together never hold each other up.
        for command in ready:
            if isinstance(command, Copy):
                self._copy(command)
            elif isinstance(command, Launch):
                for stretch, _ in self._stretches(command):
                    self._send(stretch)
        for command in ready:
            if isinstance(command, Launch):
                self._launch(command)
            elif isinstance(command, Access):
                self._access(command)
                self._finish(command)
        now = time.monotonic()  # before the polls, so that a host that is held up does not blame the kernels
        for launch in list(self._running):
            self._collect(launch)
        return max(now - self._progress_at, 0)

    def _stretch(self, view: np.ndarray) -> Stretch | None:
        allocation = self.heap.find(view)
        if allocation is None or allocation.port is None:
            return None
        mirror = self._spaces[allocation.port].mirror_of(allocation)
        return Stretch(mirror, mirror.lines_of(view))

    def _stretches(self, command: Command) -> Iterator[tuple[Stretch, bool]]:
        """What it uses on the board, and whether it writes that."""
        return ((stretch, writes) for view, writes in command.touches() if (stretch := self._stretch(view)))

    def _being_written(self) -> Iterator[tuple[Stretch, Launch]]:
        return ((each, launch) for launch in self._running for each, writes in self._stretches(launch) if writes)

    def _obstacle(self, command: Command) -> Launch | None:
        """A running launch that may write a line which the command must send."""
        for stretch, writes in self._stretches(command):
            for written, launch in self._being_written():
                if not (shared := stretch.shared_with(written)):
                    continue
                if isinstance(command, Launch) and stretch.mirror.unsent(shared).size:
                    return launch
                if isinstance(command, Copy) and writes and not stretch.mirror.is_hosts:
                    return launch
        return None

    def _send(self, stretch: Stretch) -> None:
        alone = all(written.mirror is not stretch.mirror for written, _ in self._being_written())
        stretch.mirror.send(stretch.lines, alone=alone)

    def _copy(self, copy: Copy) -> None:
        source, destination = self._stretch(copy.source), self._stretch(copy.destination)
        if source and (
            not source.mirror.is_hosts or any(source.shared_with(each) for each, _ in self._being_written())
        ):
            source.mirror.fetch(source.lines)
        if destination and not destination.mirror.is_hosts:
            destination.mirror.take(copy.destination)
            copy.perform()
            self._send(destination)
            self._probe()
        else:
            copy.perform()  # a launch sends the host's memory
        self._finish(copy)

    def _launch(self, launch: Launch) -> None:
        kernel = self._interface.kernels[launch.kernel]
        self._running.append(launch)
        self._begun.add(launch.kernel)
        self._map.start(kernel, register_values(kernel, launch))
        self._probe()
        self._note_progress()

    def _collect(self, launch: Launch) -> None:
        kernel = self._interface.kernels[launch.kernel]
        if (ending := self._map.poll(kernel)) is None:
            return
        self._running.remove(launch)
        for stretch, writes in self._stretches(launch):
            if writes and (stretch.mirror.is_hosts or self._checked):
                stretch.mirror.fetch(stretch.lines)
        self._probe()
        if fault := self._fault():
            raise fault
        if ending.bus_error:
            raise bus_error(kernel)
        launch.result = result_value(kernel, ending.result)
        if self._interface.debug:
            launch.cycles = int(self.read_all(self._interface.debug_words(launch.kernel)["cycles"])[0])
        self._finish(launch)

    def _access(self, access: Access) -> None:
        if access.elements is None:
            access.answer(sum(self._map.read_element(access.value, position)) for position in access.positions)
        else:
            for position, bits in access.words():
                self._map.write_element(access.value, position, bits)
        self._probe()

    def _fault(self) -> SimulationError | None:
        """The first failed check of a debug build."""
        for index in sorted(self._begun) if self._interface.debug else ():
            kernel = self._interface.kernels[index]
            if number := self._connection.read(self._interface.debug_words(index)["fault"].offset):
                if number > len(kernel.checks):
                    return DeviceError(f"{self._connection.name} has another build of {self._interface.name!r}")
                return failed_check(self._interface, kernel, number)
        return None

    def _check_faults(self) -> None:
        """A kernel that has stopped may leave others waiting."""
        if fault := self._fault():
            for launch in list(self._running):
                self._collect(launch)  # if it has just ended, this fetches what it wrote, and raises
            raise fault

    def _hang(self) -> str:
        interface = self._interface
        names = [repr(interface.label(kernel)) for kernel in interface.kernels]
        running = {launch.kernel for launch in self._running}
        subject = " and ".join(names[index] for index in sorted(running))
        lines = [
            f"time-out: the hardware of {subject} on {self._connection.name} has not ended after {self._timeout:g} s"
        ]
        idle = {index for index, kernel in enumerate(interface.kernels) if not kernel.function.autorun} - running
        for channel, ends in pipe_users(interface).items():
            for absent in ends & idle if ends & running else ():
                lines.append(f"note: {names[absent]}, at the other end of the pipe {channel.name!r}, is not running")
        for command in self._waiting:
            if launch := self._obstacle(command):
                what = names[command.kernel] if isinstance(command, Launch) else "a copy"
                lines.append(
                    f"note: {what} waits to send data within 64 bytes of what {names[launch.kernel]} writes; "
                    "give it an allocation of its own"
                )
        return "\n".join([*lines, "help: if it only needs longer, give the queue a larger timeout"])
