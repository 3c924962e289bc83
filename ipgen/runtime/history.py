"""What Python sees of the registers when it replays the hardware.

The simulator counts each process's accesses to a register in program order, and says how many writes had landed by
each. Python makes its own writes and knows the host's, so it takes only their timing from the hardware.
"""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ipgen.ir.stages import Path
from ipgen.lang.state import Register

OWN_WRITES = -1  # in place of a count of the kernel's writes: all that the process has made itself


class Moment(NamedTuple):
    host_writes: int
    kernel_writes: int


class Timeline:
    """The hardware has made `count` accesses. Each of the `changes` has the first of them that saw a new moment."""

    def __init__(self) -> None:
        self.count = 0
        self.changes: deque[tuple[int, Moment]] = deque()
        self.replayed = 0
        self._moment = Moment(0, 0)

    def step(self) -> Moment:
        """That of the next access."""
        if self.changes and self.changes[0][0] == self.replayed:
            _, self._moment = self.changes.popleft()
        self.replayed += 1
        return self._moment


Timelines = dict[tuple[Register, int, Path], Timeline]  # by the register, the kernel and its stage


class _Write(NamedTuple):
    number: int  # among the host's, or the kernel's, from 1
    host_writes: int  # up to and with this one
    element: Any


class History:
    """Every write to one register."""

    def __init__(self, register: Register) -> None:
        self.host_writes = self.kernel_writes = 0
        self.written: list[Any] = []  # the kernel's elements, in order
        self._initial = register.initial.reshape(-1)
        self._host: dict[int, list[_Write]] = defaultdict(list)
        self._kernel: dict[int, list[_Write]] = defaultdict(list)

    def host_write(self, position: int, element: Any) -> None:
        self.host_writes += 1
        self._host[position].append(_Write(self.host_writes, self.host_writes, element))

    def kernel_write(self, position: int, value: Any, moment: Moment) -> None:
        element = np.zeros(1, self._initial.dtype)
        element[0] = value
        self.kernel_writes += 1
        self.written.append(element[0])
        self._kernel[position].append(_Write(self.kernel_writes, moment.host_writes, element[0]))

    def element(self, position: int, moment: Moment) -> Any:
        host = _latest(self._host[position], moment.host_writes)
        own = moment.kernel_writes == OWN_WRITES
        kernel = _latest(self._kernel[position], self.kernel_writes if own else moment.kernel_writes)
        if kernel and not (host and host.number > kernel.host_writes):
            return kernel.element
        return host.element if host else self._initial[position]


def _latest(writes: list[_Write], count: int) -> _Write | None:
    at = bisect_right(writes, count, key=lambda write: write.number)
    return writes[at - 1] if at else None


class Replayed:
    """A register's elements, for one process. `wait` gives way until its condition holds."""

    def __init__(self, history: History, timeline: Timeline, wait: Callable[[Callable[[], bool]], None]) -> None:
        self._history, self._timeline, self._wait = history, timeline, wait

    def __getitem__(self, position: int) -> Any:
        moment = self._next()
        self._wait(lambda: self._history.kernel_writes >= moment.kernel_writes)
        return self._history.element(position, moment)

    def __setitem__(self, position: int, value: Any) -> None:
        self._history.kernel_write(position, value, self._next())

    def _next(self) -> Moment:
        self._wait(lambda: self._timeline.replayed < self._timeline.count)
        return self._timeline.step()
