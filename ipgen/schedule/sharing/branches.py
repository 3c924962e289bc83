"""Shares operators between exclusive branches, in the pipelines that are no slower for it.

An operator then waits for its branch's condition, which it did not need before.
"""

from collections.abc import Mapping

from ipgen.analysis.exclusion import Group, exclusive_groups
from ipgen.analysis.uses import inputs_of
from ipgen.analysis.widths import built_widths
from ipgen.ir.nodes import Function, Kind, Loop, Op, walk
from ipgen.passes.scalar.cleanup import clean_up
from ipgen.passes.scalar.merge_exclusive import merge_exclusive
from ipgen.schedule.legalize import legalize
from ipgen.schedule.modulo import Schedule
from ipgen.schedule.pipelines import Pipeline, pipelines
from ipgen.schedule.scheduler import Scheduler
from ipgen.schedule.sharing.classes import classes, is_costly
from ipgen.schedule.sharing.policy import Policy


def share_branches(function: Function, scheduler: Scheduler, policy: Policy) -> Function:
    """`function` itself, if there is nothing to share."""
    found = list(pipelines(function.body))
    groups = _groups(function, found, scheduler, policy)
    if not any(groups):
        return function
    merged = merge_exclusive(function, (group for own in groups for group in own))
    before, after = _schedules(function, scheduler), _schedules(merged, scheduler)
    if len(before) != len(found) or len(after) != len(found):
        return function  # a run of operations has folded away, so the two cannot be compared
    kept: list[Group] = []
    for pipeline, own, old, new in zip(found, groups, before, after, strict=True):
        spare = policy.spare_stages(pipeline, old, (op for group in own for op in group))
        no_slower = new.ii <= old.ii and new.depth <= old.depth + spare and len(new.round_trips) <= len(old.round_trips)
        if no_slower or policy.insists(pipeline):
            kept += own
    if not kept:
        return function
    merged = merge_exclusive(function, kept)
    clean_up(merged)
    return merged


def _groups(function: Function, found: list[Pipeline], scheduler: Scheduler, policy: Policy) -> list[list[Group]]:
    widths = _widths(function)
    home = {op: number for number, pipeline in enumerate(found) for op in pipeline.ops}
    live_out = set(function.outputs)
    for node in walk(function.body):
        if isinstance(node, Op):
            live_out.update(operand for operand in node.operands if home.get(operand) != home[node])
        elif isinstance(node, Loop):
            live_out.update(inputs_of(node), (value for carry in node.carries for value in (carry.init, carry.next)))

    def of(pipeline: Pipeline) -> list[Group]:
        costly = [op for op in pipeline.ops if is_costly(op, widths)]
        alike = classes(costly, widths, scheduler.target.part.dsp, policy.limited_kinds - {Kind.MUL})
        return exclusive_groups(pipeline.ops, [ops for _, ops in alike], live_out)

    return [of(pipeline) for pipeline in found]


def _widths(function: Function) -> Mapping[Op, int]:
    return built_widths(function.body, function.outputs)


def _schedules(function: Function, scheduler: Scheduler) -> list[Schedule]:
    function = legalize(function, scheduler.target)
    widths = _widths(function)
    return [scheduler.schedule(pipeline.ops, pipeline.loop, widths) for pipeline in pipelines(function.body)]
