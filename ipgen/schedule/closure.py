"""Warns of a clock that the design will not reach, and names what holds it back."""

import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ipgen.errors import CompileWarning, Span
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.units import CachePort
from ipgen.schedule.explain import describe
from ipgen.schedule.graph import may_wait
from ipgen.schedule.modulo import Schedule
from ipgen.schedule.scheduler import Scheduler

_TAG_LEVELS = 3  # of LUTs, that compare a key with what a block RAM has just given


class _Path(NamedTuple):
    logic_ps: int
    what: str
    span: Span


def warn_of_slow_paths(schedules: Iterable[Schedule], scheduler: Scheduler, kernel: Span) -> None:
    """Only of logic that no register can cut, and that misses the clock even with short routes."""
    part, clock_mhz = scheduler.target.part, scheduler.target.clock_mhz
    paths = (path for schedule in schedules for path in _paths(schedule, scheduler))
    logic_ps, what, span = max(paths, key=lambda path: path.logic_ps, default=_Path(0, "", kernel))
    mhz = 1e6 / (logic_ps + part.fabric.register_ps)
    if part.fastest_mhz < mhz:
        mhz, what, span = part.fastest_mhz, "its clock network", kernel
    if mhz < clock_mhz:
        message = (
            f"{part} will not reach {clock_mhz:g} MHz: {what} limits it to about {mhz:.0f} MHz; "
            "lower clock_mhz, or name a faster part"
        )
        warnings.warn_explicit(message, CompileWarning, span.file, span.line)


def _paths(schedule: Schedule, scheduler: Scheduler) -> Iterator[_Path]:
    if schedule.graph.loop and schedule.control_ps:
        yield _Path(schedule.control_ps, "counting this loop's iterations", schedule.graph.loop.span)
    for op, timing in schedule.graph.timings.items():
        if not isinstance(op, Op):
            continue
        if plan := scheduler.plan_of(op, schedule):
            steps = (step for part in plan.schedules for step in part.graph.timings.values())
            yield _Path(max(step.setup_ps for step in steps), f"a step of this {describe(op)}", op.span)
        elif op.kind is Kind.REPLY and isinstance(op.attr, CachePort):
            part = scheduler.target.part
            compare_ps = _TAG_LEVELS * part.fabric.lut_ps
            yield _Path(part.ram.block_read_ps + compare_ps, f"the cache of `{op.array.name}`", op.span)
        elif may_wait(op):
            yield _Path(scheduler.target.part.fabric.stall_ps, f"the handshake of this {describe(op)}", op.span)
        else:
            yield _Path(max(timing.setup_ps, timing.output_ps or 0), f"this {describe(op)}", op.span)
