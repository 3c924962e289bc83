"""One simulation of an IP, from its reset on."""

import random
import sys
import time
from collections.abc import Mapping

from ipgen.activity import Call
from ipgen.errors import SimulationError
from ipgen.interface.model import StreamPort
from ipgen.ip import IP
from ipgen.runtime import scratch
from ipgen.runtime.commands import Access, Launch, Read
from ipgen.runtime.control import bus_error, failed_check
from ipgen.runtime.history import Timelines
from ipgen.runtime.registers import register_values, result_value
from ipgen.runtime.rtl.bench import LONGEST_RUN, Bench
from ipgen.runtime.rtl.control import control_for
from ipgen.runtime.rtl.events import Listener
from ipgen.runtime.rtl.live import LiveAccess
from ipgen.runtime.rtl.memories import memory_settings, stray_access, windows
from ipgen.runtime.rtl.options import Options
from ipgen.runtime.rtl.process import Simulator
from ipgen.runtime.rtl.recorder import Recorder
from ipgen.runtime.rtl.rings import Ring
from ipgen.runtime.rtl.watchdog import Watchdog

_RESET_CYCLES = 4
_ANSWER_CYCLES = 1000  # that the control interface may take, without stalls
_PROGRESS_SECONDS = 10


class Session:
    """`now` is the queue's time, which goes on without the simulator's while only copies are under way."""

    def __init__(
        self,
        ip: IP,
        bench: Bench,
        simulator: Simulator,
        options: Options,
        rings: Mapping[StreamPort, Ring],
        now: int,
        timelines: Timelines | None = None,
    ) -> None:
        self.simulator = simulator
        self.recorder = Recorder(bench, simulator, options)
        self.running: list[Launch] = []
        self._bench = bench
        self._options = options
        self._rings = {bench.instance_of(port): ring for port, ring in rings.items()}
        self._counts = [0] * len(rings)  # of the elements that each stream end has moved
        self._watchdog = Watchdog(ip, simulator, options)
        self._listener = Listener(bench, simulator, timelines)
        self._patience = _ANSWER_CYCLES + max((value.size for value in bench.interface.live), default=0)
        self._cycle = self._moved_at = self._changed_at = self._skipped = 0
        self._answered = self._interrupt = 0
        self._reset_after = options.hardships.reset_after
        self._reported = time.monotonic(), 0

        generator = random.Random(int(options.seed))
        for part in bench.parts:
            if part.group.bus_pins:
                chance = min(round(options.stall * 4096), 4095)
                simulator.set(f"{part.instance}.stalls", chance=chance, state=generator.getrandbits(64) | 1)
        simulator.set_all(memory_settings(bench, options))
        for kernel in range(len(bench.interface.kernels)):
            simulator.set_all(windows(bench, kernel, None))
        self.skip_to(now)
        self._reset()

    @property
    def now(self) -> int:
        return self._cycle + self._skipped

    def skip_to(self, now: int) -> None:
        self._skipped += now - self.now
        self.recorder.sample(now)

    def start(self, launch: Launch) -> None:
        self.running.append(launch)
        self.simulator.set_all(windows(self._bench, launch.kernel, launch))
        self._call(launch)
        if self._reset_after is not None:
            self._run_for(self._reset_after)
            self._reset_after = None
            self._reset()
            self._call(launch)

    def run(self, until: int | None) -> list[Launch]:
        """Run for a while: at most to the time `until`, or until a kernel ends or a stream has what is wanted."""
        self._run(LONGEST_RUN if until is None else until - self.now, listening=True)
        return [launch for launch in list(self.running) if self._collect(launch)] if self._interrupt else []

    def access(self, access: Access) -> None:
        LiveAccess(self._bench, self.simulator, self._control, self._run_for).perform(access)
        self.note_change()

    def check_faults(self) -> None:
        """Raise if a check of a debug build has failed."""
        interface = self._bench.interface
        for index, kernel in enumerate(interface.kernels if interface.debug else ()):
            if number := self.simulator.read([f"fault{index}"])[0]:
                raise failed_check(interface, kernel, number)

    def check_progress(self, reads: list[tuple[Read, int]]) -> None:
        quiet = self._cycle - max(self._moved_at, self._changed_at)
        if quiet > self._watchdog.calm:  # a kernel that has stopped may leave others waiting
            self.check_faults()
        self._watchdog.check(quiet, self._cycle - self._changed_at, self.running, reads)

    def note_change(self) -> None:
        """The host has done something that may set the IP going again."""
        self._changed_at = self._cycle

    def _reset(self) -> None:
        self.simulator.set("", reset=1)
        self._run_for(_RESET_CYCLES)
        self.simulator.set("", reset=0)
        self._run_for(2)
        self._control = control_for(self._bench, self.simulator, self._await_answer)

    def _call(self, launch: Launch) -> None:
        kernel = self._bench.interface.kernels[launch.kernel]
        self._control.start(kernel, register_values(kernel, launch), twice=self._options.hardships.start_twice)
        self.note_change()

    def _collect(self, launch: Launch) -> bool:
        interface = self._bench.interface
        kernel, probe = interface.kernels[launch.kernel], f"kernel{launch.kernel}"
        if (ending := self._control.poll(kernel)) is None:
            return False
        self.check_faults()
        start, done = self.simulator.read([f"{probe}.started_at", f"{probe}.finished_at"])
        self.recorder.calls.append(Call(interface.label(kernel), start + self._skipped, done + self._skipped))
        if ending.bus_error:
            raise bus_error(kernel, f" (it finished after {done - start:,} cycles)")
        launch.cycles, launch.result = done - start, result_value(kernel, ending.result)
        self.running.remove(launch)
        self.simulator.set_all(windows(self._bench, launch.kernel, None))
        self.note_change()
        return True

    def _await_answer(self) -> None:
        assert self._bench.control is not None
        deadline = self._cycle + round(self._patience * self._options.slowdown)
        self._run(deadline - self._cycle)
        while not self._answered:
            if self._cycle >= deadline:
                raise SimulationError(f"the IP does not answer on {self._bench.control.group.name}")
            self._run(deadline - self._cycle)
        self.simulator.set(self._bench.control.instance, answered=0)

    def _run_for(self, cycles: int) -> None:
        end = self._cycle + cycles
        while self._cycle < end:
            self._run(end - self._cycle)

    def _run(self, cycles: int, listening: bool = False) -> None:
        """Run for at most `cycles`, and see to all that needs the host now and then."""
        self._service_rings()
        cycles = min(cycles, LONGEST_RUN, self.recorder.next_edge - self.now)
        self.simulator.set("", pause_at=self._cycle + cycles, listening=listening)
        counts = [f"{instance}.count" for instance in self._rings]
        status = self.simulator.run(["faulted", "cycle", "moved_at", "answered", "irq", *counts])
        faulted, self._cycle, self._moved_at, self._answered, self._interrupt, *self._counts = status
        self.recorder.sample(self.now)
        self._listener.listen(self._cycle)
        if faulted:
            raise self._fault()
        self._service_rings()
        self._show_progress()

    def _service_rings(self) -> None:
        for (instance, ring), count in zip(self._rings.items(), self._counts, strict=True):
            self.simulator.set(instance, **ring.service(count))

    def _fault(self) -> SimulationError:
        """Of those in one cycle, a broken rule comes first: it may be what made an access stray."""
        line = min((line for line in self.simulator.log() if line.startswith("fault: ")), default="")
        if line.count(": ") < 2:
            return SimulationError(f"the bench found a fault, but could not log it{scratch.shortages()}")
        _, subject, detail = line.split(": ", 2)
        verb, port = subject.split(" ", 1)
        if verb == "protocol":
            return SimulationError(f"protocol violation on {port}, near cycle {self._cycle:,}: {detail}")
        return stray_access(self._bench, self.running, verb, port, int(detail))

    def _show_progress(self) -> None:
        then, cycle = self._reported
        if (seconds := time.monotonic() - then) >= _PROGRESS_SECONDS:
            rate = (self._cycle - cycle) / seconds
            print(f"ipgen: cycle {self.now:,}, at {rate:,.0f} a second on {self.simulator.name}", file=sys.stderr)
            self._reported = then + seconds, self._cycle
