"""Which pipe to deepen in a deadlock, by Parks's rule: the shallowest full one on a cycle of waits."""

from collections.abc import Callable, Mapping

from ipgen.interface.model import Interface
from ipgen.ir.attributes import Channel
from ipgen.ir.nodes import Kind
from ipgen.ir.stages import Path, by_stage

Process = tuple[int, Path]  # a kernel's index, and one of its stages
Wait = tuple[Channel, bool]  # a pipe, and whether to read it


class WaitGraph:
    def __init__(self, interface: Interface) -> None:
        self._partners: dict[Wait, list[Process]] = {}  # those that could end each wait
        for index, kernel in enumerate(interface.kernels):
            for op, path in by_stage(kernel.function.body):
                if isinstance(op.attr, Channel) and op.attr in interface.pipes:
                    writes = op.kind in (Kind.SEND, Kind.TRY_SEND)
                    self._partners.setdefault((op.attr, writes), []).append((index, path))

    def to_deepen(self, waits: Mapping[Process, Wait], depth_of: Callable[[Channel], float]) -> Channel | None:
        """A chain of waits may also end at a full pipe whose reader is not there to read it."""
        for start in waits:
            chain: list[Process] = []
            process: Process | None = start
            while process is not None and process not in chain:
                chain.append(process)
                process = next((each for each in self._partners.get(waits[process], ()) if each in waits), None)
            causes = (waits[each] for each in chain[-1 if process is None else chain.index(process) :])
            if full := [channel for channel, reads in causes if not reads and (channel, reads) in self._partners]:
                return min(full, key=depth_of)
        return None
