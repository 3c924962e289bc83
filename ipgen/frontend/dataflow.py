"""Refuses stages that would race, and warns of stages in a row that need to run side by side."""

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ipgen.analysis.affine import Affine
from ipgen.analysis.dependence import common_loops
from ipgen.errors import CompileError, CompileWarning
from ipgen.ir.attributes import Channel, LiveRegister, Storage
from ipgen.ir.nodes import Function, Kind, Loop, Op, operations, walk
from ipgen.ir.stages import by_stage, is_fork, stages_of

_SENDS = (Kind.SEND, Kind.TRY_SEND)
_WRITES = (*_SENDS, Kind.SET, Kind.FILL, Kind.UPDATE)


def check_stages(function: Function) -> None:
    for fork in filter(is_fork, walk(function.body)):
        users: dict[object, dict[tuple[int, bool], Op]] = defaultdict(dict)  # each stage's first read and first write
        for stage in stages_of(fork):
            for op in operations(stage.ahead):
                if isinstance(op.attr, Channel | Storage | LiveRegister):
                    users[op.attr].setdefault((stage.stage, op.kind in _WRITES), op)
                    for (number, _), other in users[op.attr].items():
                        if number != stage.stage:
                            _refuse_race(op, other)
    _warn_of_pipes_to_itself(function)


def _refuse_race(op: Op, other: Op) -> None:
    writes = sum(each.kind in _WRITES for each in (op, other))
    if isinstance(op.attr, Storage) and writes:
        message = f"two stages use `{op.attr.name}` at once, and {'both write' if writes == 2 else 'one writes'} it"
        remedy = "give each stage its own, and pass values through a Pipe, or return them"
    elif isinstance(op.attr, Channel) and writes != 1:
        message = f"the pipe `{op.attr.name}` is {'written' if writes else 'read'} by two stages"
        remedy = "a pipe has one writer and one reader; give each stage a pipe of its own"
    elif isinstance(op.attr, LiveRegister) and writes == 2:
        message = f"the Register `{op.attr.name}` is written by two stages"
        remedy = "any stage may read it, and one may write it; give each writer its own"
    else:
        return
    raise CompileError(f"{message}: here and at {other.span}", op.span, remedy)


def _warn_of_pipes_to_itself(function: Function) -> None:
    """Where one process has both ends of a pipe, and is through with the one before it gets to the other."""
    uses: dict[Channel, list[tuple[Op, object]]] = defaultdict(list)
    for op, path in by_stage(function.body):
        if isinstance(op.attr, Channel):
            uses[op.attr].append((op, path))
    for channel, found in uses.items():
        ops = [op for op, _ in found]
        if {op.kind for op in ops} != {Kind.SEND, Kind.RECEIVE} or len({path for _, path in found}) > 1:
            continue
        if text := _deadlock(channel, ops, Affine(function.body).nests):
            warnings.warn_explicit(text, CompileWarning, ops[0].span.file, ops[0].span.line)


def _deadlock(channel: Channel, ops: Sequence[Op], nests: Mapping[Op | Loop, tuple[Loop, ...]]) -> str | None:
    """How a process that does these sends and receives, in this order, may come to wait for itself."""
    first = ops[0]
    turn = next(at for at, op in enumerate(ops) if op.kind is not first.kind)
    other_end = ops[turn]
    side_by_side = "run the two side by side, with `ipgen.concurrently`"
    if first.kind is Kind.RECEIVE:
        if not first.guard.constant or common_loops(nests[first], nests[other_end]):
            return None
        problem = f"this reads the pipe `{channel.name}` before line {other_end.span.line} has written it"
        return f"{problem}, so the kernel deadlocks; {side_by_side}"
    own_loops = [nests[op][len(common_loops(nests[op], nests[other_end])) :] for op in ops[:turn]]
    most = sum(math.prod(loop.index.type.hi + 1 for loop in nest) for nest in own_loops)
    if most <= channel.depth:
        return None
    problem = f"nothing reads the pipe `{channel.name}` until line {other_end.span.line}"
    text = f"{problem}, so the kernel deadlocks if this writes more than {channel.depth}; {side_by_side}"
    exact = all(loop.counted and loop.trips and loop.trips.constant for nest in own_loops for loop in nest)
    return f"{text}, or give it a depth of {most}" if exact else text
