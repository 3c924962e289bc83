"""Work that the watchdog cannot see: it is in no count of Python's lines, or it moves no bus and no pipe."""

import re
from collections.abc import Collection

from ipgen.errors import Span
from ipgen.hw.probes import WaitProbe
from ipgen.ir.attributes import Channel
from ipgen.ir.nodes import Block, Function, Kind, Loop, Op, Parallel, operations, walk
from ipgen.runtime.commands import Launch

_STATEMENT = re.compile(r"(for|while)\b")


def array_iterations(launch: Launch, lines: int) -> int:
    """Roughly, how many iterations its whole-array operations may take. `a.sum()` is one line of Python."""
    shapes = [argument.shape for argument in launch.arguments.values()]
    longest = max((length for shape in shapes for length in shape), default=1)
    largest = max((array.size for array in launch.arrays.values()), default=0)

    def within(block: Block, *, repeated: bool = False) -> int:
        total = 0
        for node in block:
            if isinstance(node, Parallel):
                total += within(node.ahead + node.body, repeated=repeated)
            elif isinstance(node, Loop) and _STATEMENT.match(node.span.text, node.span.column):
                total += (1 if repeated else lines) * within(node.body, repeated=True)
            elif isinstance(node, Loop):
                trips = max((node.trips and node.trips.constant) or longest, 1)
                total += trips * max(within(node.body, repeated=repeated), 1)
        return total

    iterations = within(launch.function.body)
    return iterations and max(iterations, largest)


class SilentWork:
    """One process of a kernel may wait at a pipe while another computes on chip."""

    def __init__(self, source: Function, scheduled: Function) -> None:
        loops = (node for node in walk(source.body) if isinstance(node, Loop))
        self._silent = {loop.span for loop in loops if not _always_moves(loop.body)}
        self._forks = [node for node in walk(scheduled.body) if isinstance(node, Parallel)]

    def is_possible(self, waits: Collection[WaitProbe]) -> bool:
        """Beside these waits. No probe tells a process that computes from one that has ended."""
        places = {(wait.span, wait.channel) for wait in waits}
        for fork in self._forks:
            ahead, behind = (_waits(block, places) for block in (fork.ahead, fork.body))
            if ahead and not behind and self._may_be_silent(fork.body):
                return True
            if behind and not ahead and (fork.stage or fork.peer) and self._may_be_silent(fork.ahead):
                return True
        return False

    def _may_be_silent(self, block: Block) -> bool:
        return any(self._silent & {node.span, *node.merged} for node in walk(block) if isinstance(node, Loop))


def _waits(block: Block, places: Collection[tuple[Span, Channel]]) -> bool:
    return any(isinstance(op.attr, Channel) and (op.span, op.attr) in places for op in operations(block))


def _always_moves(block: Block) -> bool:
    """Whether each run of it uses a pipe."""
    return any(
        node.kind in (Kind.SEND, Kind.RECEIVE) and node.operands[0].constant == 1
        if isinstance(node, Op)
        else isinstance(node, Loop) and node.guard.constant == 1 and _always_moves(node.body)
        for node in block
    )
