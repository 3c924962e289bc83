"""Keeps iterations in step where they take turns at operators.

A stall lets older iterations run on, which would shift their turns. Two kinds of waiting are told apart:

- A wait for memory ends by itself. The older iterations wait with it, and all stay in step.
- A wait for a pipe, an interlock or room in a queue may end only if older iterations go on. It must come before the
  first shared operator, where a gate puts the iteration back in step, or so late that no older one is in the window.
"""

from collections import Counter, defaultdict

from ipgen.ir.nodes import Kind, Op
from ipgen.schedule.graph import Task
from ipgen.schedule.instances import Window
from ipgen.schedule.modulo import Schedule


def taking_turns(schedule: Schedule) -> list[Op]:
    """The operations whose operator has other work in this pipeline, or stays busy for several cycles."""
    uses = Counter(binding.instance for binding in schedule.binding.values())
    return [op for op, (instance, _) in schedule.binding.items() if uses[instance] > 1 or instance.type.iterative]


def window_of_each(schedule: Schedule) -> dict[Op, Window]:
    return {
        op: next(window for window in schedule.windows if window.first <= schedule.stages[op] <= window.last)
        for op in taking_turns(schedule)
    }


def windows_of(schedule: Schedule, decoupled: bool) -> tuple[Window, ...]:
    """One for each segment that has turns to take."""
    # A stream that another process opens may wait for that process, and that for this one's older iterations.
    ends_by_itself = {Kind.WRITE, Kind.UPDATE, Kind.DRAIN, Kind.REPLY, *([] if decoupled else [Kind.NEXT])}
    by_segment: dict[int, list[Op]] = defaultdict(list)
    for op in taking_turns(schedule):
        by_segment[schedule.segment(op)].append(op)
    windows = []
    for ops in by_segment.values():
        window = Window(min(schedule.stages[op] for op in ops), max(map(schedule.result_stage, ops)))
        waiting = _with_older_iterations(schedule, window)
        freezing = frozenset(op for op in waiting if op.kind in ends_by_itself and op not in schedule.awaited)
        overlaps = bool(schedule.graph.loop) and window.first + schedule.ii <= window.last
        gated = overlaps and (bool(schedule.cuts) or len(freezing) < len(waiting))
        windows.append(window._replace(freezing=freezing, gated=gated))
    return tuple(windows)


def _with_older_iterations(schedule: Schedule, window: Window) -> list[Op]:
    """The operations that may wait while an older iteration is in the window."""
    if not schedule.graph.loop:
        return []
    first = max(cut for cut in (0, *schedule.cuts) if cut <= window.first)
    return [op for op in schedule.waiting if first <= schedule.stages[op] <= window.last - schedule.ii]


def delays_for_lockstep(schedule: Schedule) -> dict[Task, int]:
    """Later stages, counted within their segments, that would move each wait which cannot freeze out of its window."""
    turns = taking_turns(schedule)
    downstream: set[Task] = set(turns)
    position = {task: number for number, task in enumerate(schedule.graph.timings)}
    for edge in sorted(schedule.graph.edges, key=lambda edge: position[edge.sink]):
        if not edge.distance and edge.source in downstream:
            downstream.add(edge.sink)
    delays: dict[Task, int] = {}
    for window in schedule.windows:
        origin = max(cut for cut in (0, *schedule.cuts) if cut <= window.first)
        inside = [op for op in turns if window.first <= schedule.stages[op] <= window.last]
        for op in sorted(_with_older_iterations(schedule, window), key=schedule.stages.__getitem__):
            if op in window.freezing or schedule.stages[op] <= window.first:
                continue
            if op in downstream:
                delays[op] = window.last - schedule.ii + 1 - origin
            else:
                delays |= dict.fromkeys(inside, schedule.stages[op] - origin)
    return delays
