"""Tells hardware that is stuck from hardware that is merely busy."""

from collections.abc import Collection, Iterable

from ipgen.board.timing import Dram
from ipgen.errors import SimulationError
from ipgen.interface.model import MemoryPort
from ipgen.ip import IP
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Function, Kind, operations
from ipgen.limits import MAX_FRUITLESS_POLLS
from ipgen.runtime.commands import Launch, Read
from ipgen.runtime.deadlock import Blocked, deadlock, may_poll_for_ever
from ipgen.runtime.rtl.options import Options
from ipgen.runtime.rtl.process import Simulator
from ipgen.runtime.rtl.timing import longest_wait
from ipgen.runtime.rtl.unseen import SilentWork, array_iterations

_SLACK = 256  # cycles, for the queues and handshakes round a pipeline
_TRIPS_PER_LINE = 16  # to memory and back, one after the other, for one line of Python; far more than any needs


class OutOfTime(SimulationError):
    def __init__(self, deadline: int) -> None:
        super().__init__(f"the hardware is still running after {deadline:,} cycles")
        self.deadline = deadline


class Watchdog:
    def __init__(self, ip: IP, simulator: Simulator, options: Options) -> None:
        self._interface, self._probes = ip._interface, ip._probes
        self._simulator = simulator
        self._silent_work = [
            SilentWork(kernel.function, plan.function)
            for kernel, plan in zip(self._interface.kernels, ip._plans, strict=True)
        ]
        self._slowdown = options.slowdown
        self._deadline = options.hardships.deadline
        latencies = [options.latency_of(port.latency) for port in self._interface.memories]
        self._latency = max(options.hardships.write_latency or 0, *latencies, 0)
        self._queueing = max((self._longest_wait(port, options) for port in self._interface.memories), default=0)
        pipeline = max(plan.longest_pipeline for plan in ip._plans)
        # One line of Python may fill a whole on-chip array.
        filled = max(_largest_storage(kernel.function) for kernel in self._interface.kernels)
        self._line_cycles = pipeline + filled + 16
        self._line_trips = _TRIPS_PER_LINE + filled
        self.calm = self._latency + pipeline + _SLACK  # quiet cycles after which nothing is under way

    def _longest_wait(self, port: MemoryPort, options: Options) -> int:
        """What a DRAM or a link may add to a trip. Its port counts as moving all the while, so `calm` needs none."""
        if (timing := options.timing_of(port.timing)) is None or port.tuning is None:
            return 0
        latency, words = options.latency_of(port.latency), port.tuning.group_words
        writing = (timing.write_latency or 0) if isinstance(timing, Dram) else 0
        return writing + longest_wait(timing, port.data_width // 8, words, latency, self._interface.clock_mhz)

    def check(self, quiet: int, busy: int, launches: Collection[Launch], reads: Iterable[tuple[Read, int]]) -> None:
        """Raise if the host would wait for ever.

        Nothing has moved for `quiet` cycles, and it is `busy` cycles since a launch last started or ended.
        """
        if self._deadline is not None and busy > self._deadline:
            raise OutOfTime(self._deadline)
        python_ends = bool(launches) and all(launch.lines is not None for launch in launches)
        if quiet > self.calm:
            self._check_pipes(quiet, launches, reads, python_ends)
        if not python_ends:
            return  # there is no telling how much work there is
        lines = max(launch.lines or 0 for launch in launches)
        names = ", ".join(repr(launch.function.name) for launch in launches)
        ran = f"though the Python function ends after {lines:,} lines"
        lines += sum(array_iterations(launch, lines) for launch in launches)
        if quiet > self.calm + lines * self._line_cycles:
            raise SimulationError(f"the hardware of {names} hangs: no bus has moved for {quiet:,} cycles, {ran}")
        line_cycles = self._line_cycles + self._line_trips * (self._latency + self._queueing + 16 * self._slowdown)
        if busy > self.calm + (lines + 8) * line_cycles:
            raise SimulationError(f"the hardware of {names} does not end: it has run for {busy:,} cycles, {ran}")

    def _check_pipes(
        self, quiet: int, launches: Collection[Launch], reads: Iterable[tuple[Read, int]], python_ends: bool
    ) -> None:
        interface, read = self._interface, self._simulator.read
        running = read([f"kernel{n}.running" for n in range(len(interface.kernels))])
        for launch in launches:
            if not running[launch.kernel]:
                raise SimulationError(
                    f"the hardware of {launch.function.name!r} is idle, but has not signalled its end"
                )
        waiting = read([f"wait{n}.waiting" for n in range(len(self._probes.waits))])
        blocked = []
        for index, kernel in enumerate(interface.kernels):
            if not running[index]:
                continue
            waits = [
                wait for wait, high in zip(self._probes.waits, waiting, strict=True) if high and wait.kernel == index
            ]
            if (python_ends or quiet <= MAX_FRUITLESS_POLLS) and self._silent_work[index].is_possible(waits):
                return
            own = [Blocked(index, wait.span, wait.channel, wait.direction == "read") for wait in waits]
            if not own and quiet > MAX_FRUITLESS_POLLS and may_poll_for_ever(kernel.function):
                own = [
                    Blocked(index, op.span, op.channel, op.kind is Kind.TRY_RECEIVE, polling=True)
                    for op in operations(kernel.function.body)
                    if op.kind in (Kind.TRY_RECEIVE, Kind.TRY_SEND)
                ]
            if not own:
                return  # it is computing
            blocked += own
        raise deadlock(interface, dict.fromkeys(blocked), reads)


def _largest_storage(function: Function) -> int:
    return max((op.attr.depth for op in operations(function.body) if isinstance(op.attr, Storage)), default=0)
