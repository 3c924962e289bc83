"""Decides whether a loop is run at build time, unrolled in full or left rolled, and does the first two."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable
from contextlib import suppress

from ipgen.frontend.arrays.sequences import Iteration
from ipgen.frontend.branches.if_conversion import join
from ipgen.frontend.loops.iterations import LoopMemo, StaysRolled, Step, end_loop, iterate_once, take_exits
from ipgen.frontend.loops.rolled import RolledLoop
from ipgen.frontend.source.liveness import LoopVariables
from ipgen.frontend.tracing.trace import NotConstant, Trace
from ipgen.ir.nodes import Block, Kind, operations
from ipgen.ir.ops import FLOATS
from ipgen.limits import MAX_LOOP_DEPTH, MAX_UNROLL

SMALL_TRIPS = 16  # a loop of no more trips, inside another loop, is unrolled if its cost stays in the budget
_BUDGET = 2560
_COSTS = dict.fromkeys((*FLOATS, Kind.FLOORDIV, Kind.MOD), 32) | dict.fromkeys((Kind.MUL, Kind.LOAD, Kind.STORE), 12)


def trace_loop(
    t: Trace, node: Hashable, names: LoopVariables, iteration: Iteration | None, step: Step, orelse: Callable[[], None]
) -> None:
    """`node` tells the loop from the others of its function.

    `iteration` is None for a `while`, whose `step` leaves by an exit of that kind when its test fails.
    """
    if t.loop_depth >= MAX_LOOP_DEPTH:
        raise t.error(f"loops are nested more than {MAX_LOOP_DEPTH} deep", "merge some into one")
    memo = t.loop_memory.setdefault((node, t.frame.caller, t.copies), LoopMemo(site=(node, t.frame.caller)))
    before = t.state
    exits = len(t.exits)
    carried = t.frame.carried
    t.frame.carried |= names.carried
    try:
        if t.folding:
            _run_now(t, iteration, step)
        elif not (iteration and _unrolls(t, iteration, step, memo)):
            RolledLoop(t, names, iteration, step, memo).trace()
    finally:
        t.frame.carried = carried
    end_loop(t, before, exits, orelse)


def _run_now(t: Trace, iteration: Iteration | None, step: Step) -> None:
    """Run the loop at build time. Raises NotConstant if it needs any hardware."""
    before = t.state
    exits = len(t.exits)
    trips = iteration.trips.constant if iteration else MAX_UNROLL
    if trips is None or trips > MAX_UNROLL or not _unroll(t, trips, step, lambda: not t.block):
        raise NotConstant
    if iteration is None:
        if not t.state.dead:
            raise NotConstant
        t.state = join(t, take_exits(t, exits, ast.While), before.path)


def _unrolls(t: Trace, iteration: Iteration, step: Step, memo: LoopMemo) -> bool:
    """Unroll the loop in full, if it must or should be."""
    trips = 0 if iteration.trips.type.hi <= 0 else iteration.trips.constant
    factor = iteration.unroll
    straight = t.straight and not iteration.pipelined
    straight |= trips is not None and memo.site in t.discoveries.unrolled
    if factor is None or straight or (trips is not None and factor > 1 and factor >= trips):
        t.with_lanes.update(loop.span for loop in t.nest[-1:])
        _unroll_as_told(t, trips, step)
        return True
    nested = t.loop_depth > 0 or t.work_item is not None
    hinted = iteration.pipelined or factor > 1
    small = trips is not None and trips <= max(SMALL_TRIPS, t.discoveries.lanes) and not memo.too_big
    if trips is None or not (trips <= 0 or (small and nested and not hinted)):
        return False
    memo.too_big = not _unroll_within_budget(t, trips, step)
    return not memo.too_big


def _unroll_as_told(t: Trace, trips: int | None, step: Step) -> None:
    remedy = "give a factor: `unroll(x, 8)`"
    if trips is None:
        raise t.error("only a loop of constant length can be unrolled in full", remedy)
    if trips > MAX_UNROLL:
        raise t.error(f"this unrolls {trips} iterations; the limit is {MAX_UNROLL}", remedy)
    _unroll(t, trips, step, lambda: True)


def _unroll_within_budget(t: Trace, trips: int, step: Step) -> bool:
    """Unroll on trial, and undo that if the code grows too large or has a rolled loop inside."""
    rewind = t.checkpoint()
    rolled = t.rolled
    budget = _BUDGET * max(t.discoveries.lanes // SMALL_TRIPS, 1)  # a wider beat leaves each lane no less
    with suppress(StaysRolled):
        with t.scope() as block, t.setting(tentative=True):
            fits = _unroll(t, trips, step, lambda: t.rolled == rolled and _cost(block) <= budget)
        if fits:
            t.block += block
            return True
    rewind()
    return False


def _unroll(t: Trace, trips: int, step: Step, affordable: Callable[[], bool]) -> bool:
    for at in range(trips):
        if t.state.dead:
            break
        size = t.size
        with t.setting(copies=(*t.copies, at)):
            iterate_once(t, step, t.value(at))
        if not affordable():
            return False
        if at == 1 and not t.state.dead:
            t.check_size(foreseen=(t.size - size) * trips // 4)  # with a margin, as later copies may be smaller
    return True


def _cost(block: Block) -> int:
    return sum(_COSTS.get(op.kind, 1) for op in operations(block))
