"""Decides when each of a queue's commands starts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from ipgen.errors import Error, LaunchError
from ipgen.interface.model import Interface
from ipgen.lang.numbers.dtypes import loaded
from ipgen.runtime.arrays import overlap
from ipgen.runtime.commands import Command, Device, Launch
from ipgen.runtime.deadlock import Deadlock, pipe_users

Team = frozenset[int]  # kernels that pipes join, directly or through one another


class Event:
    """A launch or a copy that has been submitted."""

    def __init__(self, scheduler: Scheduler, command: Command, after: list[Event], team: Team | None) -> None:
        self._scheduler = scheduler
        self._command = command
        self._after = after
        self._team = team
        self._round = 0  # how many launches of its kernel came before
        self._rather_after: list[Event] = []  # as `_after`, unless that ends in a deadlock
        self._started = False
        self._cycles, self._result = 0, None

    def wait(self) -> None:
        self._scheduler.run_until(lambda: self._done)

    def result(self) -> Any:
        """Wait, and return what the kernel returned."""
        self.wait()
        return self._result

    @property
    def cycles(self) -> int:
        """Wait, and return the cycles from start to done. They are 0 on "cpu", and on a board without `debug`."""
        self.wait()
        return self._cycles

    @property
    def _done(self) -> bool:
        return self._command is _FINISHED

    def _finish(self) -> None:
        """Keep the outcome, and let go of the arrays and of earlier events."""
        self._cycles, self._result = self._command.cycles, self._command.result
        if isinstance(self._command, Launch) and (dtype := self._command.function.result_dtype) is not None:
            if self._command.function.returns_tuple:
                self._result = tuple(loaded(self._result[name], dtype[name]) for name in dtype.names or ())
            else:
                self._result = loaded(self._result, dtype)
        self._command, self._after, self._rather_after = _FINISHED, [], []


_FINISHED = Command(done=True)


class Scheduler:
    """Commands start, and time passes, only while the host waits for something."""

    def __init__(self, interface: Interface, device: Device, in_order: bool) -> None:
        self._device = device
        self._in_order = in_order
        self._pending: dict[Command, Event] = {}  # in the order of submission
        self._launches: Counter[int] = Counter()  # by kernel
        self._autorun = {index for index, kernel in enumerate(interface.kernels) if kernel.function.autorun}
        self._register_pairs = [
            {value.writer, reader} for value in interface.live for reader in value.readers if reader != value.writer
        ]
        self.teams = teams_of(interface)
        self.failure: BaseException | None = None

    def submit(self, command: Command, after: Iterable[Event], team: Team | None = None) -> Event:
        """In order, a command waits for all earlier ones but those of its own team."""
        event = self._pending[command] = Event(self, command, list(after), team)
        if isinstance(command, Launch):
            event._round = self._launches[command.kernel]
            self._launches[command.kernel] += 1
        return event

    def perform(self, command: Command) -> Any:
        """Start a command at once, whatever the order, and return its result."""
        self._raise_any_failure()
        self._start_ready()
        event = self.submit(command, ())
        self._start(event)
        return event.result()

    def checked_events(self, after: Event | Iterable[Event]) -> list[Event]:
        """Events of other queues are waited for now, since their time is not this queue's."""
        events = list(after) if isinstance(after, Iterable) else [after]
        for event in events:
            if not isinstance(event, Event):
                raise LaunchError(f"after= takes the events that submit and copy return, not {event!r}")
            if event._scheduler is not self:
                event.wait()
        return events

    def wait_for(self, chosen: Callable[[Command], bool]) -> None:
        for event in [event for command, event in self._pending.items() if chosen(command)]:
            event.wait()

    def run_until(self, satisfied: Callable[[], bool]) -> None:
        if satisfied():
            return
        self._raise_any_failure()
        try:
            while not satisfied():
                self._start_ready()
                try:
                    finished = self._device.advance()
                except Deadlock as deadlock:
                    if self._let_one_past():
                        continue
                    if deadlock.full:
                        deadlock.advise(self._device.depths_to_cure())
                    raise
                for command in finished:
                    self._pending.pop(command)._finish()
                if not finished and self._may_hurry():
                    self._let_one_past()
        except BaseException as failure:
            self.failure = failure
            self._device.close(orderly=False)
            raise

    def _raise_any_failure(self) -> None:
        if self.failure is not None:
            raise self.failure if isinstance(self.failure, Error) else LaunchError("the queue was interrupted")

    def _start(self, event: Event) -> None:
        event._started = True
        self._device.start(event._command)

    def _start_ready(self) -> None:
        teams_ahead: set[Team | None] = set()
        kernels_ahead: set[int] = set()
        for command, event in self._pending.items():
            in_turn = not self._in_order or not teams_ahead or (event._team and teams_ahead == {event._team})
            if in_turn and _could_start(event, kernels_ahead) and all(other._done for other in event._rather_after):
                self._start(event)
            if isinstance(command, Launch):
                kernels_ahead.add(command.kernel)
            teams_ahead.add(event._team)
            if self._in_order and (None in teams_ahead or len(teams_ahead) > 1):
                break

    def _may_hurry(self) -> bool:
        """Whether a kernel's teammate of the same round is held up, and no data could show that it was let past.

        There may be no deadlock, so teammates must not be made to overlap if they share an array or a register.
        """
        kernels = self._autorun | {command.kernel for command in self._pending if isinstance(command, Launch)}
        members = [event for command, event in self._pending.items() if event._team and isinstance(command, Launch)]
        running = {(event._team, event._round) for event in members if event._started}
        held = [(position, event) for position, event in enumerate(members) if not event._started]
        return (
            any((event._team, event._round) in running for _, event in held)
            and not any(pair <= kernels for pair in self._register_pairs)
            and not any(event._rather_after for _, event in held)
            and not any(_clash(event, other) for position, event in held for other in members[:position])
        )

    def _let_one_past(self) -> bool:
        """Break the order where it alone makes a kernel wait for its team, and no data can show the difference.

        That happens when a copy, say, was submitted between a kernel and the one that feeds its pipe.
        """
        events = list(self._pending.values())
        stuck = {event._team for event in events if event._started and event._team}
        wanted = [position for position, event in enumerate(events) if not event._started and event._team in stuck]
        kernels_ahead: set[int] = set()
        for position, event in enumerate(events[: max(wanted, default=-1) + 1]):
            if _could_start(event, kernels_ahead) and not any(_conflict(event, other) for other in events[:position]):
                self._start(event)
                return True
            if isinstance(event._command, Launch):
                kernels_ahead.add(event._command.kernel)
        return False


def _could_start(event: Event, kernels_ahead: set[int]) -> bool:
    """A kernel's hardware takes its launches one at a time, in order."""
    command = event._command
    if event._started or (isinstance(command, Launch) and command.kernel in kernels_ahead):
        return False
    return all(earlier._done for earlier in event._after)


def _conflict(event: Event, other: Event) -> bool:
    return not (event._team and event._team == other._team) and _clash(event, other)


def _clash(event: Event, other: Event) -> bool:
    return any(
        (writes or other_writes) and overlap(array, other_array)
        for array, writes in event._command.touches()
        for other_array, other_writes in other._command.touches()
    )


def teams_of(interface: Interface) -> dict[int, Team]:
    """The team of each kernel that has one."""
    teams: dict[int, Team] = {}
    for ends in pipe_users(interface).values():
        if len(ends) == 1:
            continue
        team = frozenset(ends).union(*(teams.get(index, ()) for index in ends))
        teams |= dict.fromkeys(team, team)
    return teams
