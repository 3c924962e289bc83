"""The "rtl" device as a queue sees it. The simulator starts late, once the size of the run is known."""

import contextlib
import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from ipgen.activity import Traffic
from ipgen.errors import SimulationError
from ipgen.interface.model import StreamPort
from ipgen.ip import IP
from ipgen.runtime.commands import Access, Command, Copy, Launch, Read
from ipgen.runtime.history import Timeline, Timelines
from ipgen.runtime.rtl import simulators
from ipgen.runtime.rtl.bench import Bench
from ipgen.runtime.rtl.link import Link
from ipgen.runtime.rtl.options import Options
from ipgen.runtime.rtl.process import Simulator
from ipgen.runtime.rtl.rings import Ring
from ipgen.runtime.rtl.session import Session
from ipgen.runtime.store import Store


class RtlDevice:
    """If `traced`, its `timelines` say when each access to a register happened."""

    def __init__(self, ip: IP, store: Store, options: Options, *, traced: bool = False) -> None:
        self.timelines: Timelines = defaultdict(Timeline)
        self._traced = traced
        self._accesses: list[Access] = []
        self._ip = ip
        self._store = store
        self._options = options
        self._link = Link(ip._interface, options)
        self._rings = {port: Ring(port, store) for port in ip._interface.streams}
        self._expected: list[Launch] = []
        self._launches: list[Launch] = []  # started, but not yet in the simulator
        self._reads: list[Read] = []
        self._session: Session | None = None
        # What holds before the session starts, and after it ends.
        self._now = 0
        self._traffic = {port.buffer_location: Traffic() for port in ip._interface.memories}

    @property
    def cycles(self) -> int:
        return self._session.now if self._session else self._now

    def traffic(self) -> dict[int, Traffic]:
        return self._session.recorder.traffic() if self._session else self._traffic

    def expect(self, launch: Launch) -> None:
        if self._session is None:
            self._expected.append(launch)

    def start(self, command: Command) -> None:
        if isinstance(command, Launch):
            self._launches.append(command)
        elif isinstance(command, Access):
            self._accesses.append(command)
        elif isinstance(command, Copy):
            self._link.start(command, self.cycles)
        elif isinstance(command, Read):
            self._reads.append(command)
            self._rings[command.port].ask(command)
            self._note_change()

    def feed(self, port: StreamPort, beats: np.ndarray) -> None:
        self._rings[port].held += beats.tobytes()
        self._note_change()

    def advance(self) -> list[Command]:
        try:
            while not (finished := self._step()):
                if self._session and self._link.next_due is None:
                    self._session.check_progress([(read, self._rings[read.port].beats_held) for read in self._reads])
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"ipgen: the simulation was stopped near cycle {self.cycles:,}")
            raise
        for command in finished:
            command.done = True
        return finished

    def depths_to_cure(self) -> None:
        return None

    def close(self, *, orderly: bool) -> None:
        session, self._now, self._session = self._session, self.cycles, None
        if session is None:
            return
        try:
            if session.simulator.kill.alive:
                with contextlib.suppress(*[] if orderly else [SimulationError]):
                    self._ip._activity = activity = session.recorder.activity(self._now)
                    self._traffic = {location: port.traffic for location, port in activity.ports.items()}
                if orderly:
                    session.check_faults()
                if self._options.waves is not None:
                    session.simulator.finish()
        finally:
            session.simulator.kill()

    def _note_change(self) -> None:
        if self._session:
            self._session.note_change()

    def _step(self) -> list[Command]:
        if finished := [*self._link.finished(self.cycles), *self._finished_reads()]:
            return finished
        due = self._link.next_due
        if due is not None and self._idle():
            self._now = due
            if self._session:
                self._session.skip_to(due)
            return []
        if self._session is None:
            self._session = self._open()
        while self._launches:
            self._session.start(self._launches.pop(0))
        if self._accesses:
            self._session.access(self._accesses[0])
            return [self._accesses.pop(0)]
        return [*self._session.run(due), *self._link.finished(self.cycles), *self._finished_reads()]

    def _idle(self) -> bool:
        """Whether the IP would do nothing if time passed."""
        if self._launches or self._reads or self._accesses or (self._session and self._session.running):
            return False
        return self._session is None or not (self._rings or any(kernel.autorun for kernel in self._ip._kernels))

    def _finished_reads(self) -> list[Read]:
        for read in self._reads:
            read.result = self._rings[read.port].answer(read)
        finished = [read for read in self._reads if read.result is not None]
        self._reads = [read for read in self._reads if read.result is None]
        return finished

    def _open(self) -> Session:
        ip, options = self._ip, self._options
        bench = Bench(ip._interface, ip._probes)
        waves = None if options.waves is None else Path(options.waves).suffix.lower().removeprefix(".")
        design = simulators.Design(bench.text(), ip._verilog, waves, ip._interface.externs)
        name = options.simulator or simulators.choose(design, self._likely_cycles())
        self._expected.clear()
        simulator = Simulator(name, design, self._store.file.fileno(), ip._interface.clock_mhz, options)
        try:
            return Session(
                ip, bench, simulator, options, self._rings, self._now, self.timelines if self._traced else None
            )
        except BaseException:
            simulator.kill()
            raise

    def _likely_cycles(self) -> float:
        """A guess from what has been submitted. Later launches are likely to be about as large as the allocations."""
        launched = sum(_likely_cycles(launch) for launch in self._expected)
        streamed = max((max(ring.beats_held, ring.wanted) for ring in self._rings.values()), default=0)
        return max(launched, streamed, self._store.reserved / 16) * math.sqrt(self._options.slowdown)


def _likely_cycles(launch: Launch) -> float:
    elements = max((array.size for array in launch.arrays.values()), default=0)
    items = math.prod(launch.sizes.global_size) if launch.sizes else 0
    return 300 + max(elements, items, (launch.lines or 0) / 16)
