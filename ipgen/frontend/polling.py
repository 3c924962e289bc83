"""Refuses a loop that only someone else's write to memory could end, such as `while flag[0] == 0: pass`.

A kernel owns its arguments while it runs, so it would read the flag once and then spin for ever.
"""

from ipgen.analysis.dependence import may_overlap
from ipgen.analysis.guards import arm_taken
from ipgen.errors import CompileError
from ipgen.ir.attributes import Channel, LiveRegister
from ipgen.ir.nodes import Function, Kind, Loop, Op, operations, walk
from ipgen.ir.ops import PURE


def refuse_polling(function: Function) -> None:
    for loop in walk(function.body):
        if isinstance(loop, Loop) and loop.trips is None and (read := _polled_read(loop, function.may_alias)):
            raise CompileError(
                f"this loop waits for `{read.array.name}` to change, and nothing in the loop changes it",
                read.span,
                "a kernel does not see others' writes to its arguments: wait on a Pipe, with `pipe.read()`, "
                "or poll a Register",
            )


def _polled_read(loop: Loop, may_alias: bool) -> Op | None:
    """A read that the exit test depends on, if the test is the same in every iteration."""
    ops = list(operations(loop.body))
    if any(isinstance(op.attr, Channel | LiveRegister) or op.kind is Kind.BARRIER for op in ops):
        return None  # another kernel, or another work-item, may write in between
    sources = _sources(loop.again, loop, deciding=True)
    following = {carry.current: carry.next for carry in loop.carries}
    if all(source in following for source in sources):
        # As in `while x == 0: x = flag[0]`, where a variable only holds the read for the next test.
        sources = [read for source in sources for read in _sources(following[source], loop, deciding=False)]
    written = [op.array for op in ops if op.kind is Kind.STORE]
    for op in sources:
        if op.kind is not Kind.LOAD or any(may_overlap(op.array, array, may_alias) for array in written):
            return None
    return sources[0] if sources else None


def _sources(value: Op, loop: Loop, deciding: bool) -> list[Op]:
    """What in the loop `value` is computed from, other than arithmetic. Unless `deciding`, the loop goes on."""
    inside = {loop.index, *(carry.current for carry in loop.carries), *operations(loop.body)}
    inside.update(carry.final for node in walk(loop.body) if isinstance(node, Loop) for carry in node.carries)
    seen: dict[Op, None] = {}
    pending = [value]
    while pending:
        if (op := pending.pop()) in inside and op not in seen:
            seen[op] = None
            arm = arm_taken(op, loop.again) if op.kind is Kind.SELECT and not deciding else None
            pending += [arm] if arm else op.operands if op.kind in PURE else op.operands[1:]
    return [op for op in seen if op.kind not in PURE]
