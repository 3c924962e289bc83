"""Pipes of blocks. A block is passed by value, but the user's array is the pipe's own buffer wherever none could tell.

The first trace assumes that, and `share_buffers` starts again with a copy wherever it was wrong.
"""

from __future__ import annotations

import math
from collections import defaultdict

from ipgen.analysis.affine import Affine
from ipgen.analysis.integer_sets import within_budget
from ipgen.analysis.liveness import Liveness
from ipgen.frontend.arrays import bulk, stores
from ipgen.frontend.arrays.elements import storage_of
from ipgen.frontend.tracing.tables import flat_view
from ipgen.frontend.tracing.trace import Retrace, Trace, Value
from ipgen.frontend.tracing.values import Base, View
from ipgen.frontend.types.numbers import element_key
from ipgen.ir.attributes import Channel, Storage
from ipgen.ir.nodes import Block, Function, Kind, Op, Parallel, loops_in, operations, walk
from ipgen.ir.stages import by_stage
from ipgen.ir.types import Range


def write_block(t: Trace, channel: Channel, value: Value) -> None:
    assert channel.pipe is not None
    dtype, shape = channel.pipe.dtype, channel.pipe.shape
    is_local = isinstance(value, View) and value.base in t.allocated and element_key(value.dtype) == element_key(dtype)
    if is_local and channel not in t.discoveries.copied and _is_whole(t, value, shape):
        base = value.base
    else:
        base = t.arrays.setdefault(
            (channel, "written"), Base(f"{channel.name}_block", dtype, t.span, channel.block_words)
        )
        stores.assign(t, flat_view(t, base, shape), value)
    t.blocks[t.act(Kind.SEND, 0, attr=channel)] = base


def _is_whole(t: Trace, view: View, shape: tuple[int, ...]) -> bool:
    whole = flat_view(t, view.base, shape)
    return (view.subscripts, view.axes) == (whole.subscripts, whole.axes) and view.base.size == math.prod(shape)


def read_block(t: Trace, channel: Channel) -> View:
    assert channel.pipe is not None
    copied = t.span in t.discoveries.copied
    block = bulk.allocate(t, channel.pipe.shape, channel.pipe.dtype, f"{channel.name}_block" if copied else "")
    t.blocks[t.act(Kind.RECEIVE, attr=channel, type=Range.of_bits(channel.width))] = block.base
    return bulk.duplicate(t, block) if copied else block


def share_buffers(t: Trace, function: Function) -> None:
    """Once the whole kernel is traced, make those arrays the pipes' buffers."""
    if not t.blocks:
        return
    ops = list(operations(function.body))
    sends: dict[Channel, list[Op]] = defaultdict(list)
    wrong = set()
    for op in (op for op in ops if op in t.blocks):
        if op.kind is Kind.SEND:
            sends[op.channel].append(op)
        elif _reads_in_place(function, op, ram := storage_of(t.blocks[op])):
            ram.received_by, ram.pinned = op.channel, True
        else:
            wrong.add(op.span)
    for channel, own in sends.items():
        ram, *others = dict.fromkeys(storage_of(t.blocks[op]) for op in own)
        if channel in t.discoveries.copied or (not others and not ram.end and _dies_when_sent(function, ram, own)):
            ram.sent_by, ram.pinned = channel, True
        else:
            wrong.add(channel)
    if wrong - t.discoveries.copied:
        t.discoveries.copied |= wrong
        raise Retrace


def _reads_in_place(function: Function, receive: Op, ram: Storage) -> bool:
    """Whether the block is only read, and only until the pipe's next."""
    ops, nests = list(operations(function.body)), Affine(function.body).nests
    accesses = [op for op in ops if op.attr is ram]
    if any(op.kind is not Kind.GET for op in accesses):
        return False
    loops = {loop for op in accesses for loop in nests[op]} - set(nests[receive])
    between = ops[ops.index(receive) + 1 : ops.index(accesses[-1])] if accesses else []
    between += (op for loop in loops for op in operations(loop.body))
    return not any(op.kind is Kind.RECEIVE and op.attr == receive.attr for op in between)


def _dies_when_sent(function: Function, ram: Storage, sends: list[Op]) -> bool:
    accesses = [op for op in operations(function.body) if op.attr is ram] + sends
    in_loops = {node for loop in loops_in(function.body) for node in walk(loop.body)}
    stages = ((node.ahead, node in in_loops) for node in walk(function.body) if isinstance(node, Parallel))
    for block, repeats in ((function.body, False), *stages):
        if _own_operations(block).issuperset(accesses):
            with within_budget():
                return set(Liveness(Affine(block), ram, accesses).dead_fills(block, repeats)).issuperset(sends)
    return False


def _own_operations(block: Block) -> set[Op]:
    return {op for op, path in by_stage(block) if not path}
