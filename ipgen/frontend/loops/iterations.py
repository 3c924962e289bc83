"""One iteration of a loop's body, and the exits that it takes."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

from ipgen.frontend.branches.if_conversion import join
from ipgen.frontend.loops.carries import Layout
from ipgen.frontend.ranges.growth import Growth
from ipgen.frontend.ranges.slots import Slot
from ipgen.frontend.tracing.heap import Ref
from ipgen.frontend.tracing.trace import State, Trace
from ipgen.frontend.tracing.values import Base
from ipgen.ir.nodes import Op

Step = Callable[[Op], None]  # traces one iteration, given its number


class StaysRolled(Exception):
    """A loop that was being unrolled on trial has a rolled loop inside."""


@dataclass(eq=False)
class LoopMemo:
    """What one trace of a loop leaves for the next, so that a nest is not solved afresh at every level."""

    header: Layout = field(default_factory=Layout)
    sums: dict[Slot, tuple[Growth, Op | None]] = field(default_factory=dict)  # each with its initial value
    cells: frozenset[str] = frozenset()  # that an iteration may change
    forms: dict[Hashable, dict[Hashable, Ref]] = field(default_factory=dict)  # of the objects that places hold
    site: Hashable = None  # the loop, in whichever copy of the code
    too_big: bool = False  # to unroll
    kept: dict[Hashable, Base] = field(default_factory=dict)  # storage for arrays that outlive an iteration


def take_exits(t: Trace, since: int, *kinds: type[ast.stmt]) -> list[State]:
    """Remove the recent exits of these kinds, and give their states."""
    recent = t.exits[since:]
    t.exits[since:] = [exit for exit in recent if exit.kind not in kinds]
    return [exit.state for exit in recent if exit.kind in kinds]


def iterate_once(t: Trace, step: Step, index: Op) -> None:
    before = t.state
    exits = len(t.exits)
    with t.setting(loop_depth=t.loop_depth + 1):
        step(index)
    t.state = join(t, [t.state, *take_exits(t, exits, ast.Continue)], before.path)
    if len(t.exits) == exits and not t.state.dead:
        t.state = replace(t.state, reached=before.reached, path=before.path)


def end_loop(t: Trace, before: State, exits: int, orelse: Callable[[], None]) -> None:
    """Trace the `else` clause, and join the ways that broke out. The loop began in `before`, with that many exits."""
    broken = take_exits(t, exits, ast.Break)
    orelse()
    t.state = join(t, [t.state, *broken], before.path)
    if len(t.exits) == exits and not t.state.dead:
        t.state = replace(t.state, reached=before.reached)
