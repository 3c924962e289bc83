"""Loops that the source does not spell out, as over the elements of an array."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from ipgen.frontend.arrays.sequences import counting
from ipgen.frontend.branches.unions import refine
from ipgen.frontend.loops.unrolling import trace_loop
from ipgen.frontend.source.liveness import LoopVariables
from ipgen.frontend.tracing.trace import Sweep, Trace, Unreachable, Value
from ipgen.frontend.tracing.values import lift
from ipgen.ir.nodes import Op


def sweep(t: Trace, count: Op, body: Callable[..., tuple[Value, ...] | None], **initial: Value) -> tuple[Value, ...]:
    """`for index in range(count): values = body(index, *values)`. It unrolls where a user's loop would."""
    if count.constant == 1:
        return body(t.value(0), *initial.values()) or ()
    names = ["%" * (len(t.sweeps) + 1) + name for name in initial]
    key = (t.new_site("loop"), tuple(names), tuple(each.key for each in t.sweeps))
    iteration = counting(t, t.value(0), count, t.value(1))

    def step(number: Op) -> None:
        index = lift(t, iteration.item(number)).op
        with t.setting(sweeps=(*t.sweeps, Sweep(key, index, t.guard)), sites_made=Counter()):
            values = body(index, *(refine(t, t.state.variables[name]) for name in names))
        t.state.variables.update(zip(names, values or (), strict=True))

    t.state.variables.update(zip(names, initial.values(), strict=True))
    carried = frozenset(names)
    trace_loop(t, key, LoopVariables(carried, carried, carried), iteration, step, lambda: None)
    if t.state.dead:
        raise Unreachable
    return tuple(t.state.variables.pop(name) for name in names)
