"""The cases in ipgen's own simulation, where each launch is also checked against its Python."""

from dataclasses import dataclass

import numpy as np

from benchmarks.dram.cases import ARENA, At
from ipgen import Queue, i32


@dataclass(frozen=True)
class Outcome:
    cycles: int
    result: int | None
    words: int = 0  # read and written


def run(ip, launches, simulator):
    """An outcome for each launch. The first allocation of a queue is at the memory's first address."""
    outcomes = []
    with Queue(ip, check=True, simulator=simulator) as queue, np.errstate(over="ignore"):
        arena = queue.malloc_shared(ARENA, i32)
        arena[:] = 0

        def value(given):
            return arena[given.first :][: given.size].reshape(given.shape) if isinstance(given, At) else given

        def words():
            return sum(traffic.read_beats + traffic.write_beats for traffic in queue.traffic.values())

        for launch in launches:
            before = words()
            event = queue.submit(launch.kernel, *map(value, launch.arguments.values()))
            result = event.result()
            outcomes.append(Outcome(event.cycles, None if result is None else int(result), words() - before))
    return outcomes
