"""Credited flow control: lets the deep parts of a loop run free, so that no stall has to reach their registers.

An operation that waits stalls all stages before it. So the pipeline is cut before such an operation if many registers
lie between it and the last one. An iteration enters those stages only with a credit for the queue at the cut.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise

from ipgen.ir.nodes import Op
from ipgen.ir.units import Reader
from ipgen.schedule.graph import Task, Why, may_wait
from ipgen.schedule.modulo import Schedule, recurrences
from ipgen.targets import Target

# The register bits that one stall may enable. A clock that leaves time for a tree of buffers allows the most.
_MOST_STALLED_BITS, _MOST_STALLED_BITS_WHEN_TIGHT = 4096, 1024
_LEAST_GAIN = 6  # register bits that run free, for each bit of the queue's width


def free_running_segments(
    schedule: Schedule, widths: Mapping[Op, int], inner_bits: Callable[[Op], int], target: Target
) -> dict[Task, int]:
    """The first segment that each task may be in, or nothing if no cut pays. `inner_bits` counts an operator's own."""
    if any(isinstance(op, Op) and isinstance(op.attr, Reader) and op.attr.unbuffered for op in schedule.stages):
        return {}  # with forward credits the whole loop runs free
    waits = [schedule.stages[op] for op in schedule.waiting]
    tight = target.budget_ps < 3 * target.part.fabric.stall_ps // 2
    most = _MOST_STALLED_BITS_WHEN_TIGHT if tight else _MOST_STALLED_BITS
    live, inner = live_bits(schedule, widths), _inner_bits(schedule, inner_bits)
    spans = [[schedule.stages[task] for task in tasks] for tasks in recurrences(schedule.graph)]
    spans = [(min(stages), max(stages)) for stages in spans]

    ends = []
    for last_wait, wait in pairwise(sorted({0, *waits})):
        free_bits = sum(live[last_wait + 1 : wait]) // schedule.ii + sum(inner[last_wait + 1 : wait])
        splits_a_cycle = any(first < wait <= last for first, last in spans)
        has_a_queue = any(last_wait < cut <= wait for cut in schedule.cuts)
        if free_bits >= max(most, _LEAST_GAIN * live[wait - 1]) and not splits_a_cycle and not has_a_queue:
            ends.append(wait)

    def cuts_before(task: Task, stage: int) -> int:
        waits_here = isinstance(task, Op) and may_wait(task)
        return sum(end < stage or (end == stage and waits_here) for end in ends)

    segments = {task: schedule.segment(task) + cuts_before(task, stage) for task, stage in schedule.stages.items()}
    return segments if ends else {}


def live_bits(schedule: Schedule, widths: Mapping[Op, int]) -> list[int]:
    """The bits that pass from each stage to the next."""
    last_use: dict[Task, int] = defaultdict(int)
    for edge in schedule.graph.edges:
        if edge.why is Why.DATA:
            last_use[edge.source] = max(last_use[edge.source], schedule.stages[edge.sink])
    changes = [0] * (schedule.depth + 1)
    for value, until in last_use.items():
        if isinstance(value, Op):
            changes[schedule.result_stage(value)] += widths.get(value, 0)
            changes[until] -= widths.get(value, 0)
    return list(accumulate(changes))


def _inner_bits(schedule: Schedule, inner_bits: Callable[[Op], int]) -> list[int]:
    """The bits of operators' registers after each stage."""
    bits = [0] * schedule.depth
    for op, timing in schedule.graph.timings.items():
        if isinstance(op, Op) and timing.latency:
            for stage in range(schedule.stages[op], schedule.result_stage(op)):
                bits[stage] += inner_bits(op) // timing.latency
    return bits
