"""Whether a pipe's token could overtake a read that a nest's access process makes for it.

A token may let another kernel overwrite all that has been read. The nest knows that such a read has ended only when it
takes what was computed from it: a loop's bounds, or an item of a stream. A row that is skipped takes no item.
"""

from collections.abc import Iterator, Sequence

from ipgen.analysis.affine import Affine, Nest
from ipgen.analysis.graphs import reachable
from ipgen.analysis.guards import implies
from ipgen.ir.nodes import Kind, Loop, Op, operations, walk
from ipgen.ir.ops import GUARDED

_READS = (Kind.NEXT, Kind.REPLY)

_Awaited = dict[Loop, set[Op]]  # the reads that every iteration of a loop waits for


class Releases:
    """`sends` are the tokens of `loop`. Ask about all bounds first, outermost first, since each that passes is sent."""

    def __init__(self, loop: Loop, sends: Sequence[Op]) -> None:
        self._sends = sends
        self._nests = Affine([loop]).nests
        self._position = {node: number for number, node in enumerate(walk([loop]))}
        self._reads = [op for op in operations(loop.body) if op.kind in _READS]
        self._awaited: _Awaited = {}

    def allow_bounds(self, inner: Loop, needed: set[Op | Loop]) -> bool:
        """`needed` is all that the access process must copy to compute them."""
        parent, reads = self._nests[inner][-1], self._reads_behind(inner.trips, inner.guard)
        unsettled = reads - _awaited_in(self._nests[inner], self._awaited)
        in_time = all(self._follows(send, inner) for read in unsettled for send in self._sent(read, inner))
        awaited = self._with(parent, reads)
        allowed = in_time and self._lead_to(inner, needed, reads) and self._are_awaited(needed, awaited)
        if allowed:
            self._awaited = awaited
        return allowed

    def allow_open(self, opening: Op, needed: set[Op | Loop]) -> bool:
        takes = [op for op in self._reads if op.attr is opening.attr]
        nest, reads = self._nests[opening], self._reads_behind(*opening.operands)
        in_time = {read for read in reads if self._is_taken_in_time(read, opening, takes)}
        # A read that only places the run does not matter where there is none. Any other use of it would.
        awaited = self._with(nest[-1], in_time) if opening.guard.constant == 1 else self._awaited
        return (
            self._lead_to(takes[0], needed, reads)
            and self._reads_behind(opening.guard) | (reads - in_time) <= _awaited_in(nest, awaited)
            and self._are_awaited(needed - {opening}, awaited)
        )

    def _with(self, loop: Loop, reads: set[Op]) -> _Awaited:
        return self._awaited | {loop: self._awaited.get(loop, set()) | reads}

    def _reads_behind(self, *values: Op | None) -> set[Op]:
        return reachable(filter(None, values), lambda op: op.operands).intersection(self._reads)

    def _lead_to(self, wait: Op | Loop, needed: set[Op | Loop], reads: set[Op]) -> bool:
        """Whether all needed reads are among `reads` or bound a loop, and stand before `wait` with no token between."""
        bounds = (value for node in needed if isinstance(node, Loop) for value in (node.trips, node.guard))
        known, at = reads | self._reads_behind(*bounds), self._position
        return all(
            read in known and at[read] < at[wait] and not any(at[read] < at[send] < at[wait] for send in self._sends)
            for read in self._reads
            if read in needed
        )

    def _are_awaited(self, needed: set[Op | Loop], awaited: _Awaited) -> bool:
        """Whether the nest waits for each read wherever the access process would act on it."""
        return all(self._reads_behind(value) <= _awaited_in(nest, awaited) for value, nest in self._uses(needed))

    def _uses(self, needed: set[Op | Loop]) -> Iterator[tuple[Op | None, Nest]]:
        for node in needed.intersection(self._position):
            nest = self._nests[node]
            if isinstance(node, Loop):
                carries = [carry for carry in node.carries if carry.current in needed]
                yield from ((value, nest) for value in (node.trips, node.guard, *(carry.init for carry in carries)))
                yield from ((value, (*nest, node)) for value in (node.again, *(carry.next for carry in carries)))
            elif node.kind in GUARDED:
                yield from ((operand, nest) for operand in node.operands)

    def _sent(self, read: Op, wait: Op | Loop) -> list[Op]:
        """The tokens that may go between a read and the last run of `wait` that could need it."""
        at, depth = self._position, len(self._nests[read])
        around = self._nests[wait][depth : depth + 1]
        return [
            send
            for send in self._sends
            if at[read] < at[send] < at[wait] or (around and self._nests[send][depth : depth + 1] == around)
        ]

    def _follows(self, send: Op, node: Op | Loop) -> bool:
        """Whether every way to `send` passes the place where `node` stands."""
        nest = self._nests[node]
        return self._position[node] < self._position[send] and self._nests[send][: len(nest)] == nest

    def _is_taken_in_time(self, read: Op, opening: Op, takes: list[Op]) -> bool:
        """Whether an item comes before the next token, if `read` places any run."""

        def is_steady(op: Op) -> bool:
            return len(self._nests.get(op.guard, ())) <= len(self._nests[read])

        def waits(send: Op) -> bool:
            if any(self._follows(send, take) and implies(send.guard, take.guard) for take in takes):
                return True
            after_run = self._position[last] < self._position[send] and not self._follows(send, last)
            after_item = len(takes) == 1 and self._follows(send, last) and is_steady(last)
            return is_steady(opening) and self._follows(send, opening) and (after_run or after_item)

        last = takes[-1]
        return all(map(waits, self._sent(read, last)))


def _awaited_in(nest: Nest, awaited: _Awaited) -> set[Op]:
    return {read for loop in nest for read in awaited.get(loop, ())}
