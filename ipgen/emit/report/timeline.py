"""A simulation over time, as strips that share one axis. Outlines are SVG paths, a cycle wide and 100 high."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from ipgen.activity import Activity
from ipgen.interface.model import Interface

_MOST_TICKS = 8


@dataclass(frozen=True)
class Strip:
    label: str
    kind: str  # "running", "read", "write" or "stalled"
    outline: str
    cycles: int  # in which it was so


@dataclass(frozen=True)
class Timeline:
    cycles: int
    ticks: range
    groups: list[tuple[str, list[Strip]]]


def timeline(interface: Interface, activity: Activity) -> Timeline:
    groups = [("Kernels", [_calls(interface.label(kernel), activity) for kernel in interface.launched])]
    for port in interface.memories:
        use = activity.ports[port.buffer_location]
        series = (("read", use.read_beats, port.reads), ("write", use.write_beats, port.writes))
        series += (("stalled", use.stall_cycles, True),)
        strips = [_shares(kind, counts, activity, len(port.buses)) for kind, counts, used in series if used]
        groups.append((port.prefix, strips))
    cycles = max(activity.cycles, 1)
    return Timeline(cycles, _ticks(cycles), [(name, strips) for name, strips in groups if strips])


def _calls(kernel: str, activity: Activity) -> Strip:
    calls = [call for call in activity.calls if call.kernel == kernel]
    outline = "".join(f"M{call.start} 0V100H{call.done}V0Z" for call in calls)
    return Strip(kernel, "running", outline, sum(call.done - call.start for call in calls))


def _shares(kind: str, counts: Sequence[int], activity: Activity, buses: int) -> Strip:
    edges = (min(bucket * activity.bucket_cycles, activity.cycles) for bucket in range(len(counts) + 1))
    steps = "".join(
        f"V{100 - round(100 * count / buses / (end - start))}H{end}"
        for count, (start, end) in zip(counts, itertools.pairwise(edges), strict=True)
    )
    return Strip(kind, kind, f"M0 100{steps}V100Z", sum(counts))


def _ticks(cycles: int) -> range:
    decade = 10 ** math.floor(math.log10(max(cycles / _MOST_TICKS, 1)))
    return range(0, cycles, next(decade * n for n in (1, 2, 5, 10) if decade * n * _MOST_TICKS >= cycles))
