"""`concurrently`: each callable is traced into a process of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

from ipgen.frontend.tracing.heap import cells_in
from ipgen.frontend.tracing.trace import Trace, Unreachable, Value
from ipgen.ir.nodes import Block, Parallel
from ipgen.limits import MAX_STAGES


def run_stages(t: Trace, stages: Sequence[Callable[[], Value]]) -> tuple[Value, ...]:
    """Gives what each has returned."""
    if t.work_item or t.straight:
        raise t.error("an ND-range kernel cannot run stages", "make each stage a kernel of its own")
    t.stages += len(stages)
    if t.stages > MAX_STAGES:
        raise t.error(f"the kernel has more than {MAX_STAGES} stages", "merge some of them")
    t.forks.append(t.now())
    blocks, results = [], []
    cells = cells_in(t.state.variables)
    for number, stage in enumerate(stages):
        # One stage may never get to its assertions while another runs on, so they tell nothing of the whole kernel.
        with (
            t.scope() as block,
            t.setting(copies=(*t.copies, number), branch_depth=t.branch_depth + 1),
            suppress(Unreachable),
        ):
            results.append(stage())
        blocks.append(block)
        if any(t.state.variables.get(cell, value) is not value for cell, value in cells.items()):
            remedy = "make it inside the stage, and return what is needed or send it through a pipe"
            raise t.error("a stage changes an object, a list or a variable that other code can see", remedy)
    rest: Block = []
    for number, block in reversed(list(enumerate(blocks, 1))):
        rest = [Parallel(block, rest, t.span, peer=True, stage=number)]
    t.block += rest
    t.rolled += 1
    if len(results) < len(stages):
        raise Unreachable
    return tuple(results)
