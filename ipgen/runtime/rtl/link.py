"""Times copies. They pass over the host's link and not through the IP, so they need no simulator."""

from ipgen.interface.model import Interface
from ipgen.interface.options import DEFAULTS
from ipgen.runtime.commands import Copy
from ipgen.runtime.rtl.options import Options


class Link:
    """Has the width and latency of the host's memory, or of the first memory if there is none of that kind.

    It is no faster than a long run of that memory's DRAM or PCIe link. It carries one copy at a time in each direction.
    """

    def __init__(self, interface: Interface, options: Options) -> None:
        memories = [port for port in interface.memories if port.kind == "host"]
        memories += [
            memory for memory in (interface.board.memories if interface.board else ()) if "host" in memory.kinds
        ]
        memory = next(iter([*memories, *interface.memories]), None)
        self._bytes = (memory.data_width if memory else DEFAULTS["data_width"]) // 8
        self._latency = options.latency_of((memory and memory.latency) or DEFAULTS["latency"])
        timing = options.timing_of(memory and memory.timing)
        self._slowdown = max(options.slowdown, timing.word_time(self._bytes, interface.clock_mhz) if timing else 1)
        self._free_at: dict[tuple[bool, bool], int] = {}
        self._due: dict[Copy, int] = {}

    @property
    def next_due(self) -> int | None:
        return min(self._due.values(), default=None)

    def start(self, copy: Copy, now: int) -> None:
        direction = copy.from_device, copy.to_device
        beats = round(-(-copy.source.nbytes // self._bytes) * self._slowdown)
        self._free_at[direction] = max(now, self._free_at.get(direction, 0)) + beats
        copy.cycles = self._latency + beats
        self._due[copy] = self._free_at[direction] + self._latency

    def finished(self, now: int) -> list[Copy]:
        """The data lands only now, so a kernel that should have waited for it does not see it."""
        copies = [copy for copy, due in self._due.items() if due <= now]
        for copy in copies:
            del self._due[copy]
            copy.perform()
        return copies
