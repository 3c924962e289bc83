"""What the bench and the IP write in the simulator's log while they run: prints, complaints, and registers' timing."""

import sys

from ipgen.errors import SimulationError
from ipgen.hw.stream_checks import COMPLAINT
from ipgen.ir.printing import formatted
from ipgen.runtime.history import OWN_WRITES, Moment, Timelines
from ipgen.runtime.rtl.bench import Bench
from ipgen.runtime.rtl.process import Simulator


class Listener:
    """It keeps `timelines` up to date, if it is given any."""

    def __init__(self, bench: Bench, simulator: Simulator, timelines: Timelines | None) -> None:
        self._prints, self._simulator = bench.probes.prints, simulator
        self._timelines = [
            timelines[probe.register.declared, access.kernel, access.stage]
            for probe in bench.probes.registers
            for access in probe.accesses
            if timelines is not None
        ]
        for number in range(len(self._timelines)):
            simulator.set(f"accesses{number}", traced=1)

    def listen(self, cycle: int) -> None:
        for line in self._simulator.news():
            match line.split():
                case ["ipgen:", "print", number, values]:
                    sys.stdout.write(formatted(self._prints[int(number)].text, _number(values)))
                case ["ipgen:", "saw", number, access, host_writes, kernel_writes]:
                    moment = Moment(int(host_writes), OWN_WRITES if kernel_writes == "own" else int(kernel_writes))
                    self._timelines[int(number)].changes.append((int(access), moment))
                case _ if line.startswith(COMPLAINT):
                    raise SimulationError(f"{line.removeprefix(COMPLAINT)} (by cycle {cycle:,})")
        if self._timelines:
            counts = self._simulator.read([f"accesses{number}.count" for number in range(len(self._timelines))])
            for timeline, count in zip(self._timelines, counts, strict=True):
                timeline.count = count


def _number(hexadecimal: str) -> int:
    """An element that was never written may have unknown bits."""
    return int(hexadecimal.translate(str.maketrans("xXzZ", "0000")), 16)
