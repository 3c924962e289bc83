"""`check=True` on a board, which cannot say when each access to a register happened.

Python replays whatever does not depend on that. The rest is withdrawn from the check, with a warning that says why.
"""

import time
from collections.abc import Iterator

import numpy as np

from ipgen.interface.live import LiveValue
from ipgen.interface.model import Interface
from ipgen.ip import IP
from ipgen.ir.nodes import Kind, operations
from ipgen.ir.stages import by_stage
from ipgen.runtime.arrays import overlap
from ipgen.runtime.commands import Access, Command, Launch
from ipgen.runtime.compare import compare_arrays
from ipgen.runtime.hardware.device import HardwareDevice, warn
from ipgen.runtime.replay import ReplayedDevice
from ipgen.runtime.schedule import teams_of
from ipgen.runtime.shadows import Use

_HEAD_START = 0.25  # seconds for which Python runs alone, so that an input on which it soon raises never runs


class HardwareReplay(ReplayedDevice):
    """A launch is *open* from its start until it has been compared or, if it is unchecked, until it ends."""

    def __init__(self, ip: IP, hardware: HardwareDevice) -> None:
        super().__init__(ip, hardware, overseer=self)
        self._interface = interface = ip._interface
        self._board = hardware
        self._values = [value for value in interface.live if value.register]
        self._teams = teams_of(interface)
        self._autorun = {index for index, kernel in enumerate(interface.kernels) if kernel.function.autorun}
        self._lost: dict[int, str] = {}  # the kernels that Python can no longer follow, and why
        self._unchecked: list[Launch] = []
        self._unknown: set[LiveValue] = set()  # registers that an unchecked launch may have written
        self._comparable: set[Access] = set()
        self._notices: dict[str, bool] = {}  # and whether each has been given
        self._overtime_at = 0.0
        for index in range(len(interface.kernels)):
            if why := _why_never(interface, index):
                self._lose(index, why)
        for index in self._autorun:
            self._note_start(index)
            if index not in self._teams:
                self._lose(index, "it runs by itself")

    def start(self, command: Command) -> None:
        if isinstance(command, Launch):
            self._start_launch(command)
            return
        super().start(command)
        if isinstance(command, Access) and command.value.register:
            self._start_access(command)

    def advance(self) -> list[Command]:
        self._adopt_registers()
        self._overtime_at = time.monotonic() + _HEAD_START
        finished = super().advance()
        self._unchecked = [launch for launch in self._unchecked if not launch.done]
        for text in [text for text, given in self._notices.items() if not given]:
            self._notices[text] = True
            warn(text)
        return finished

    def has_ended(self, twin: Launch) -> bool:
        return any(check.twin is twin and check.command.done for check in self._checks.values())

    def pulse(self, twin: Launch) -> None:
        """A function that never returns must time out as its hardware does."""
        if time.monotonic() > self._overtime_at and not self.has_ended(twin):
            self._board.watch()

    def _start_launch(self, launch: Launch) -> None:
        super().start(launch)
        kernel = launch.kernel
        if any(op.kind is Kind.PRINT for op in operations(launch.function.body)):
            self._notify(f"what {self._names[kernel]!r} prints is not checked: hardware prints nothing")
        self._note_start(kernel)
        if why := next(self._reasons_against(launch), None):
            self._withdraw(launch, why)

    def _reasons_against(self, launch: Launch) -> Iterator[str]:
        if launch.kernel in self._lost:
            yield self._lost[launch.kernel]
        for other in self._unchecked:
            if _writes_for(other, launch):
                yield f"it shares memory with {self._names[other.kernel]!r}, which is not checked"
        for use in self._checks[launch].uses if launch in self._checks else ():
            for other in self._shadows.writers_beside(use):
                if not other.running:
                    yield f"it uses what {self._names[other.launch.kernel]!r} wrote, which Python has yet to finish"

    def _note_start(self, kernel: int) -> None:
        """Two kernels race on a register if one writes it, the other reads it, and both are open."""
        open_kernels = self._open_kernels()
        for value in self._values:
            for reader in value.readers if value.writer in open_kernels else ():
                if reader != value.writer and reader in open_kernels and kernel in (reader, value.writer):
                    assert value.writer is not None
                    why = f"it reads the Register {value.name!r} while {self._names[value.writer]!r} may write it"
                    self._give_up_on(reader, why)

    def _start_access(self, access: Access) -> None:
        value, open_kernels = access.value, self._open_kernels()
        if access.elements is not None:
            for kernel in open_kernels & {value.writer, *value.readers}:
                self._give_up_on(kernel, f"the host set the Register {value.name!r} while it ran")
        elif value.writer is not None and value.writer in open_kernels:
            writer = self._names[value.writer]
            self._notify(f"q.get of the Register {value.name!r} is not checked while {writer!r} runs")
        else:
            self._comparable.add(access)

    def _note(self, access: Access) -> None:
        value = access.value
        if value.register is None:
            return
        python = self._python.elements(value.register.declared)
        if access.elements is not None:
            python[access.positions] = access.elements
        elif access in self._comparable:
            self._comparable.remove(access)
            hardware = python.copy()
            hardware[access.positions] = access.result
            tolerance = self._tolerances.of_place(value.register)
            written = self._python.histories[value.register.declared].written
            tolerance.weigh(np.array(written, value.dtype))  # a sum that has cancelled is judged by its largest value
            written.clear()
            hardware, python = hardware.reshape(value.shape), python.reshape(value.shape)
            compare_arrays("the Register", value.name, hardware, python, tolerance)

    def _suspect(self, writer: str, uses: list[Use]) -> None:
        for use in uses:
            self._withdraw(use.launch, f"{writer} wrote {use.parameter.name!r} while it ran")

    def _changes(self, involved: set[int]) -> list[str]:
        leftovers = [f"note: {self._board.leftovers}"] if self._board.leftovers else []
        return leftovers + super()._changes(involved)

    def _open_launches(self) -> list[Launch]:
        return [command for command in [*self._checks, *self._unchecked] if isinstance(command, Launch)]

    def _open_kernels(self) -> set[int]:
        return self._autorun | {launch.kernel for launch in self._open_launches()}

    def _give_up_on(self, kernel: int, why: str) -> None:
        """On what the kernel is doing now."""
        if kernel in self._autorun:
            self._lose(kernel, why)
        for launch in self._open_launches():
            if launch.kernel == kernel:
                self._withdraw(launch, why)

    def _withdraw(self, launch: Launch, why: str) -> None:
        if self._checks.pop(launch, None) is None:
            return
        kernel, name = launch.kernel, self._names[launch.kernel]
        self._notify(f"a launch of {name!r} is not checked: {why}")
        self._shadows.close(launch)
        self._python.retire(kernel)
        self._unchecked.append(launch)
        self._unknown.update(value for value in self._values if value.writer == kernel)
        if kernel in self._teams:
            self._lose(kernel, why, later="what its pipes hold is unknown, since an earlier launch was not checked")
        elif any(state.kernel == kernel for state in self._interface.states):
            self._lose(kernel, why, later="its State is unknown, since an earlier launch was not checked")
        for other in self._open_launches():
            if _writes_for(launch, other):
                self._withdraw(other, f"it shares memory with {name!r}, which is not checked")

    def _lose(self, kernel: int, why: str, later: str | None = None) -> None:
        """For the rest of the queue, and with it all that pipes join it to."""
        if kernel in self._lost:
            return
        team = self._teams.get(kernel, frozenset({kernel}))
        joined = f"pipes join it to {self._names[kernel]!r}, which is not checked since {why}"
        self._lost |= dict.fromkeys(team, joined) | {kernel: later or why}
        for member in team:
            self._python.retire(member)
        for launch in self._open_launches():
            if launch.kernel in team:
                self._withdraw(launch, self._lost[launch.kernel])

    def _adopt_registers(self) -> None:
        """Once an unchecked launch has ended, Python takes what it left in its registers from the hardware."""
        writers = {launch.kernel for launch in self._unchecked if not launch.done}
        for value in [value for value in self._unknown if value.writer not in writers]:
            assert value.register is not None
            self._python.elements(value.register.declared)[:] = self._board.read_all(value)
            self._unknown.remove(value)

    def _notify(self, text: str) -> None:
        self._notices.setdefault(text, False)


def _why_never(interface: Interface, index: int) -> str | None:
    """Why no launch of a kernel can be replayed."""
    streams = {port.channel for port in interface.streams}
    accesses = []
    for op, path in by_stage(interface.kernels[index].function.body):
        if op.kind in (Kind.RECEIVE, Kind.TRY_RECEIVE, Kind.SEND, Kind.TRY_SEND) and op.channel in streams:
            return f"it uses the stream port {op.channel.name!r}, whose other end is on the board"
        if op.kind in (Kind.TRY_RECEIVE, Kind.TRY_SEND):
            return f"what it gets from trying the pipe {op.channel.name!r} depends on timing"
        if op.kind in (Kind.SAMPLE, Kind.UPDATE):
            accesses.append((op.attr, op.kind, path))
    for register, kind, path in dict.fromkeys(accesses):
        for other in {other for each, _, other in accesses if each == register} if kind is Kind.UPDATE else ():
            if any(mine != theirs for mine, theirs in zip(path, other, strict=False)):
                return f"its stages share the Register {register.name!r}"
    return None


def _writes_for(writer: Launch, user: Launch) -> bool:
    written = [array for array, writes in writer.touches() if writes]
    return any(overlap(array, used) for array in written for used, _ in user.touches())
