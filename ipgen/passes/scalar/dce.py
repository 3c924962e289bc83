"""Dead-code elimination: drops what has no visible effect and leads to no result, RAMs that nothing reads included.

t[i] = a[i]; out[i] = 0    ->    out[i] = 0
"""

from collections.abc import Iterable

from ipgen.analysis.uses import Needs, keep_only
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Block, Kind, Loop, Op, loops_in, operations
from ipgen.ir.ops import GUARDED, OPERATIONS, Effect
from ipgen.ir.units import Reader


def eliminate_dead_code(block: Block, results: Iterable[Op | Loop], whole: bool = True) -> Block:
    """Changes the loops of `block` in place. Unless it is a `whole` kernel, other code may see any of its effects."""
    effects = [op for op in operations(block) if op.kind in GUARDED]
    if whole:
        read = {op.attr for op in effects if op.kind is Kind.GET or (isinstance(op.attr, Storage) and op.attr.pinned)}
        effects = [op for op in effects if _is_visible(op) or (_effect(op) is Effect.WRITE and op.attr in read)]
    # A loop with no bound stays, or a launch that never returns in Python would report done.
    endless = [loop for loop in loops_in(block) if loop.trips is None]
    return keep_only(block, Needs(block).closure([*results, *effects, *endless]))


def _effect(op: Op) -> Effect:
    return OPERATIONS[op.kind].effect


def _is_visible(op: Op) -> bool:
    return _effect(op) is Effect.VISIBLE and not isinstance(op.attr, Reader)
