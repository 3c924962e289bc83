"""Holds the lanes that `optimize="speed"` chooses to what their schedule shows.

The passes choose by estimates. If a loop then has a higher II than without lanes, or waits where it did not, the
lanes to blame are capped and the kernel is planned again. So no lanes are kept that cost speed, a warning or an error.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Generic, Protocol, TypeVar

from ipgen.area import Area
from ipgen.errors import CompileError, Span
from ipgen.ir.nodes import Function, Kind, Op, Parallel, walk
from ipgen.ir.rounding import power_of_two_within
from ipgen.passes.widen.allowance import Allowance, Limit
from ipgen.passes.widen.area import logic_area
from ipgen.report import KernelReport, LoopReport, WideningReport
from ipgen.schedule.credits import live_bits
from ipgen.schedule.instances import OPERATORS
from ipgen.schedule.scheduler import Scheduler
from ipgen.schedule.sharing.classes import name_of
from ipgen.targets import Target

_MAX_ATTEMPTS = 5


class _Reported(Protocol):
    @property
    def report(self) -> KernelReport: ...


_Plan = TypeVar("_Plan", bound=_Reported)


def allowance_for(function: Function, target: Target, spare: Area | None = None) -> Allowance:
    stages = sum(isinstance(node, Parallel) for node in walk(function.body))
    return Allowance(spare, max(stages, 1), {}, cache(partial(_operator_area, target)), _operator_name)


def _operator_area(target: Target, op: Op) -> Area:
    plan = Scheduler(target).operator(op)
    ops = (each for each in plan.schedule.graph.operations if each.operands)
    logic = sum((logic_area(each, plan.widths, target.part) for each in ops), Area())
    return replace(logic, flip_flops=sum(live_bits(plan.schedule, plan.widths)) + op.type.width * (plan.latency + 1))


def _operator_name(op: Op) -> str | None:
    return name_of(op) if op.kind in OPERATORS or op.kind is Kind.MUL else None


@dataclass
class _Attempt(Generic[_Plan]):
    plan: _Plan
    warned: list[warnings.WarningMessage]

    @property
    def wide(self) -> list[WideningReport]:
        return [each for each in self.plan.report.widenings if each.lanes > 1]

    def kept(self) -> _Plan:
        for each in self.warned:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        return self.plan


def _attempt(plan: Callable[[Allowance | None], _Plan], allowance: Allowance | None) -> _Attempt[_Plan]:
    with warnings.catch_warnings(record=True, action="always") as warned:
        return _Attempt(plan(allowance), warned or [])


def widened(plan: Callable[[Allowance | None], _Plan], blank: Allowance) -> _Plan:
    """`plan` makes no lanes of its own if it is given None. That plan is made only if there is reason to compare."""
    plain = cache(partial(_attempt, plan, None))
    caps: dict[Span, Limit] = {}
    for attempts_left in reversed(range(_MAX_ATTEMPTS)):
        allowance = blank.fresh(caps)
        try:
            attempt = _attempt(plan, allowance)
            lowered = dict(_faults(attempt, plain))
        except CompileError:
            plain()  # which raises it again, if the kernel itself is at fault
            attempt, lowered = None, dict(_halved(allowance.chosen, "more could not be built"))
        lanes = {each.span for each in allowance.chosen if each.lanes > 1}
        needless = (each for each in allowance.chosen if each.span in allowance.buffered - lanes)
        lowered |= {each.span: Limit(1, each.limit) for each in needless}
        if attempt and not lowered:
            return attempt.kept()
        caps |= {span: limit if attempts_left > 1 else limit._replace(lanes=1) for span, limit in lowered.items()}
    return plain().kept()


def _faults(attempt: _Attempt[_Plan], plain: Callable[[], _Attempt[_Plan]]) -> Iterator[tuple[Span, Limit]]:
    wide, loops = attempt.wide, attempt.plan.report.loops
    if not wide or (not attempt.warned and all(_is_flawless(loop) for loop in loops)):
        return
    if {_place(each) for each in attempt.warned} - {_place(each) for each in plain().warned}:
        yield from _halved(wide, "more would not meet the clock")
        return
    before = _by_span(plain().plan.report.loops)
    blocked = {span for each in wide if each.block for span in (each.span, *each.inner)}
    for loop in loops:
        spans = {loop.span, *loop.flattened}
        rivals = [other for span in spans for other in before.get(span, ())]
        own = [each for each in wide if not spans.isdisjoint((each.span, *each.inner))]
        if loop.ii is None:
            if spans.isdisjoint(blocked) and rivals and all(other.ii for other in rivals):
                reason = f"with more, it could not share a pipeline with the loop on line {loop.span.line}"
                inside = {span for other in rivals for span in other.flattened}
                yield from _halved([each for each in wide if each.span in inside], reason)
            continue
        ii = max((other.ii for other in rivals if other.ii), default=1)
        waits = (loop.waits or loop.restarts) and not any(other.waits or other.restarts for other in rivals)
        if loop.ii > ii or waits:
            where = "" if own else f"the loop on line {loop.span.line} is slower: "
            for each in own or wide:
                lanes = 1 if waits else power_of_two_within(each.lanes * ii // loop.ii)
                yield each.span, Limit(lanes, f"with more, {where}{loop.cause}")


def _is_flawless(loop: LoopReport) -> bool:
    return loop.ii == 1 and not (loop.waits or loop.restarts)


def _place(warning: warnings.WarningMessage) -> tuple[str, int]:
    return warning.filename, warning.lineno


def _by_span(loops: tuple[LoopReport, ...]) -> Mapping[Span, list[LoopReport]]:
    found: dict[Span, list[LoopReport]] = {}
    for loop in loops:
        for span in (loop.span, *loop.flattened):
            found.setdefault(span, []).append(loop)
    return found


def _halved(chosen: list[WideningReport], reason: str) -> Iterator[tuple[Span, Limit]]:
    return ((each.span, Limit(power_of_two_within(each.lanes - 1), reason)) for each in chosen if each.lanes > 1)
