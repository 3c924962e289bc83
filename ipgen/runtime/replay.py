"""`check=True`: every launch also runs as Python, on shadows of its arrays, and the outcomes are compared."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ipgen.activity import Traffic
from ipgen.errors import Mismatch, SimulationError, diagnostic
from ipgen.interface.model import StreamPort
from ipgen.ip import IP
from ipgen.ir.attributes import Channel
from ipgen.runtime.arrays import as_bytes, overlap
from ipgen.runtime.commands import Access, Command, Copy, Device, Launch, Read, SimulatorFailure
from ipgen.runtime.compare import compare, outcome_of
from ipgen.runtime.cpu.device import CpuDevice, Overseer
from ipgen.runtime.history import Timelines
from ipgen.runtime.perturbation import Rerun
from ipgen.runtime.races import HOST, RaceDetector
from ipgen.runtime.register_check import RegisterCheck
from ipgen.runtime.shadows import Shadows, Use
from ipgen.runtime.stale import REMEDY, StaleValues
from ipgen.runtime.tolerance import Tolerances

_RACE_REMEDY = "send an element down a pipe after the one access and read it before the other, or launch with after="


@dataclass(eq=False)
class _Check:
    """A launch or a read, from its start until its two outcomes have been compared."""

    command: Launch | Read
    twin: Launch | Read  # the same command for Python
    uses: list[Use] = field(default_factory=list)
    rerun: Rerun | None = None  # of an inexact launch, while its outcome follows from its arguments alone
    is_alone: bool = True  # whether nothing else may have written its arrays
    outcome: dict[str, np.ndarray] = field(default_factory=dict)  # the hardware's
    # Bytes that another running kernel may write. They are compared when that one ends.
    unsettled: list[tuple[str, slice]] = field(default_factory=list)


class ReplayedDevice:
    """Python runs first: an input that makes it raise is then reported as that, and its work bounds the hardware's.

    At a register, though, it waits for the `timelines` to say when the hardware got there, or else for the `overseer`.
    """

    def __init__(
        self, ip: IP, hardware: Device, *, timelines: Timelines | None = None, overseer: Overseer | None = None
    ) -> None:
        interface = ip._interface
        self._names = [interface.label(kernel) for kernel in interface.kernels]
        self._hardware = hardware
        self._shadows = Shadows()
        self._detector = RaceDetector(self._names) if len(self._names) > 1 else None
        self._stale = StaleValues(ip, warn=False)
        self._python = CpuDevice(
            ip, self._stale, count_lines=True, listener=self._detector, timelines=timelines, overseer=overseer
        )
        self._tolerances = Tolerances(
            [kernel.function for kernel in interface.kernels], [plan.function for plan in ip._plans]
        )
        self._registers = RegisterCheck(interface, self._python.histories, self._tolerances)
        self.overflow_log = self._python.overflow_log
        self._has_pipes = bool(interface.pipes or interface.streams)
        self._earlier_lines = 0  # of work that the hardware is known to have finished
        self._checks: dict[Command, _Check] = {}
        self._suspicions: dict[str, set[int]] = {}  # of races that cannot be proved, each with its kernels

    @property
    def cycles(self) -> int:
        return self._hardware.cycles

    def traffic(self) -> dict[int, Traffic]:
        return self._hardware.traffic()

    def expect(self, launch: Launch) -> None:
        self._hardware.expect(launch)

    def start(self, command: Command) -> None:
        self._hardware.start(command)
        if isinstance(command, Launch | Read):
            if isinstance(command, Launch):
                check = self._open(command)
            else:
                check = _Check(command, dataclasses.replace(command))
            self._checks[command] = check
            self._python.start(check.twin)

    def feed(self, port: StreamPort, beats: np.ndarray) -> None:
        self._hardware.feed(port, beats)
        self._python.feed(port, beats)
        if self._detector:
            self._detector.sent(HOST, port.channel, len(beats))

    def advance(self) -> list[Command]:
        self._suspect("the host", self._shadows.after_hosts_turn())
        with self._explaining():
            self._python.settle(self._registers.caught_up)
            for check in self._checks.values():
                if isinstance(check.command, Launch) and check.twin.done:
                    check.command.lines = self._python.lines - self._earlier_lines
            try:
                finished = self._hardware.advance()
            except SimulationError:
                self._python.settle()  # an error of Python's own says more
                raise
            for access in finished:
                if isinstance(access, Access):
                    self._note(access)
            twins = [self._checks[command].twin for command in finished if command in self._checks]
            if self._python.histories:
                self._python.settle(self._registers.caught_up)
            if not all(twin.done for twin in twins):
                self._python.catch_up(twins)
            if self._python.histories:
                self._registers.compare()
        for copy in finished:
            if isinstance(copy, Copy):
                self._suspect("a copy", self._shadows.after_copy(copy.destination))
        self._collect([self._checks[command] for command in finished if command in self._checks])
        for check in [check for check in self._checks.values() if self._is_ready(check)]:
            self._conclude(check)
        if not self._checks and not self._has_pipes:
            self._start_afresh()
        self._shadows.before_hosts_turn()
        return finished

    def depths_to_cure(self) -> dict[Channel, int]:
        return self._python.depths_to_cure()

    def close(self, *, orderly: bool) -> None:
        try:
            if orderly and (self._checks or not self._registers.caught_up()):
                with self._explaining():
                    raise Mismatch(f"the hardware finished, but the Python functions cannot: {self._python.deadlock()}")
        finally:
            self._python.close(orderly=orderly)
            self._hardware.close(orderly=orderly)

    def _note(self, access: Access) -> None:
        self._registers.note(access)

    def _open(self, launch: Launch) -> _Check:
        uses = self._shadows.open(launch)
        shadows = {use.parameter.name: use.shadow.like(use.array) for use in uses}
        twin = dataclasses.replace(launch, arguments=launch.arguments | shadows)
        check = _Check(launch, twin, uses, self._tolerances.starting(twin))
        if self._detector is None:
            return check
        self._detector.started(launch.kernel)
        twin.watchers = {use.parameter.name: functools.partial(self._detector.accessed, use) for use in uses}
        for use in uses:
            for other in self._shadows.beside(use):
                if use.parameter.written or other.parameter.written:
                    self._detector.watch(use)
                    self._detector.watch(other)
                    self._share(check, self._checks[other.launch], use, other)
        return check

    def _share(self, check: _Check, peer: _Check, use: Use, other: Use) -> None:
        for writer, user, affected in ((use, other, peer), (other, use, check)):
            if writer.parameter.written:
                self._tolerances.flow.share(writer.parameter, user.parameter)
                affected.rerun, affected.is_alone = None, False
        kernels = other.launch.kernel, use.launch.kernel
        first, second = (self._names[kernel] for kernel in kernels)
        self._suspicions[f"{first!r} and {second!r} used the same memory at the same time"] = set(kernels)

    def _suspect(self, writer: str, uses: list[Use]) -> None:
        for use in uses:
            kernel = use.launch.kernel
            check = self._checks[use.launch]
            check.rerun, check.is_alone = None, False
            self._suspicions[f"{writer} wrote {use.parameter.name!r} while {self._names[kernel]!r} ran"] = {kernel}

    def _collect(self, checks: list[_Check]) -> None:
        """Keep the outcomes of commands that the hardware has just finished."""
        for check in checks:
            for use in check.uses:
                use.running = False
        for check in checks:
            check.unsettled = [
                (use.parameter.name, use.within(other))
                for use in check.uses
                for other in self._shadows.writers_beside(use)
                if use.parameter.written and other.running
            ]
            check.outcome = outcome_of(check.command)
            if check.is_alone and check.twin.done:
                check.outcome |= _changed_inputs(check.uses)
            if check.unsettled or not self._is_ready(check):
                check.outcome = {name: array.copy() for name, array in check.outcome.items()}

    def _is_ready(self, check: _Check) -> bool:
        """A pipeline holds a few elements beyond its pipe's depth, so the hardware may finish before Python can."""
        writers = [other for use in check.uses for other in self._shadows.writers_beside(use) if not other.running]
        return check.command.done and check.twin.done and all(self._checks[use.launch].twin.done for use in writers)

    def _conclude(self, check: _Check) -> None:
        command, python = check.command, outcome_of(check.twin)
        for name, part in check.unsettled:
            as_bytes(check.outcome[name])[part] = as_bytes(python[name])[part]
        if isinstance(command, Launch):
            kernel, tolerances = command.kernel, self._tolerances.of_launch(command, check.rerun)
        else:
            kernel, tolerances = None, {"values": self._tolerances.of_place(command.port.channel)}
        with self._explaining(kernel):
            compare(check.twin, check.outcome, tolerances)
        del self._checks[command]
        if isinstance(command, Launch):
            self._shadows.close(command)
        if self._detector and isinstance(command, Launch):
            self._detector.finished(command.kernel)
        elif self._detector and isinstance(command, Read):
            self._detector.received(HOST, command.port.channel, len(command.result))

    def _start_afresh(self) -> None:
        """Nothing that has run can bear on what is to come."""
        self._earlier_lines = self._python.lines
        self._stale.found.clear()
        self._suspicions.clear()
        if self._detector:
            self._detector.races.clear()

    @contextlib.contextmanager
    def _explaining(self, kernel: int | None = None) -> Iterator[None]:
        """Add to an error whatever in the program, and not in the hardware, may have caused it."""
        try:
            yield
        except SimulatorFailure:
            raise
        except (Mismatch, SimulationError) as error:
            # Through pipes, any kernel may be the cause.
            involved = set(range(len(self._names))) if kernel is None or self._has_pipes else {kernel}
            error.args = ("\n".join([*self._with_races(error, involved), *self._changes(involved)]),)
            raise

    def _with_races(self, error: Exception, involved: set[int]) -> list[str]:
        races = self._detector.races.values() if self._detector else ()
        race = next((race for race in races if involved.intersection(race.kernels)), None)
        if race is None:
            suspicions = [text for text, kernels in self._suspicions.items() if kernels & involved]
            notes = (f"note: {text}; unless a pipe orders the accesses, that is a race" for text in suspicions)
            return [str(error), *notes]
        if not isinstance(error, Mismatch):
            return [str(error), diagnostic("note", f"there is also a race: {race.text}", race.span, _RACE_REMEDY)]
        found = diagnostic("error", f"the kernels race on memory: {race.text}", race.span, _RACE_REMEDY)
        return [found, f"note: so the outcome depends on timing, and this time {error}"]

    def _changes(self, involved: set[int]) -> list[str]:
        notes = [f"note: {text}" for kernel, text in self._stale.found.items() if kernel in involved]
        return [*notes, f"help: {REMEDY}"] if notes else []


def _changed_inputs(uses: list[Use]) -> dict[str, np.ndarray]:
    """The arrays that Python has changed, though the hardware has no store to them."""
    outputs = [use.array for use in uses if use.parameter.written]
    return {
        use.parameter.name: use.array
        for use in uses
        if not any(overlap(use.array, output) for output in outputs)
        and not np.array_equal(as_bytes(use.array), as_bytes(use.shadow.like(use.array)))
    }
