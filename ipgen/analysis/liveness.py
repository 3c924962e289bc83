"""Array liveness: which elements of an on-chip array may still be read before they are overwritten.

This is array data-flow analysis by regions. A region is an integer set over one unknown, the element, and over the
values that are fixed where the region is used. Reads are overestimated, and writes underestimated.
"""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from ipgen.analysis.affine import Affine
from ipgen.analysis.guards import literals
from ipgen.analysis.induction import amount_of, cases_of
from ipgen.analysis.integer_sets import IntegerSets, Points
from ipgen.analysis.polynomial import Poly
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Block, Kind, Loop, Op
from ipgen.ir.types import Range

_WHOLE = (Kind.FILL, Kind.SEND)


class _Summary(NamedTuple):
    exposed: Points  # may be read before they are written
    killed: Points  # are sure to be written


class Liveness:
    """The analysis of one array, given its GETs, SETs and FILLs, and any SENDs that hand all of it over."""

    def __init__(self, affine: Affine, storage: Storage, accesses: list[Op]) -> None:
        self._affine = affine
        self._sets = sets = IntegerSets(affine, follows_wraps=True)
        self._element = Op(Kind.INPUT, (), Range(-1, storage.depth), storage.span)
        self._all = self._between(Poly(), Poly.of(storage.depth))
        self._none = ~sets.everywhere
        self._accesses = set(accesses)
        self._loops = {loop for op in accesses for loop in affine.nests[op]}
        self._summaries: dict[Op | Loop, _Summary] = {}

    def dead_fills(self, body: Block, repeats: bool = False) -> Iterator[Op]:
        """The FILLs of a kernel's body that no GET can see, and the SENDs after which no element is read again.

        If the body `repeats`, its next run may read what this one leaves.
        """
        read_again = repeats and self._sets.typed(self._block(body).exposed)
        return self._dead_fills(body, self._all if read_again else self._none)

    def is_private_to(self, loop: Loop) -> bool:
        """Whether each iteration writes an element before it reads it."""
        inside = self._sets.domain(self._affine.nests[loop.index])
        return not self._sets.typed(self._block(loop.body).exposed & inside)

    def _dead_fills(self, block: Block, live: Points) -> Iterator[Op]:
        sets = self._sets
        for node in reversed(self._relevant(block)):
            if isinstance(node, Loop):
                if any(op.kind in _WHOLE and node in self._affine.nests[op] for op in self._accesses):
                    again = self._for_some(self._block(node.body).exposed & sets.domain((node,)), node)
                    yield from self._dead_fills(node.body, live | again)
            elif node.kind in _WHOLE and not sets.typed(live & self._reached(node)):
                yield node
            exposed, killed = self._summary(node)
            live = exposed | (live - killed)

    def _reached(self, op: Op) -> Points:
        return self._sets.where(op.guard) & self._sets.domain(self._affine.nests[op])

    def _relevant(self, block: Block) -> list[Op | Loop]:
        nodes = (node for node in block if isinstance(node, Op | Loop))
        return [node for node in nodes if node in self._accesses or node in self._loops]

    def _summary(self, node: Op | Loop) -> _Summary:
        if node not in self._summaries:
            self._summaries[node] = self._loop(node) if isinstance(node, Loop) else self._access(node)
        return self._summaries[node]

    def _access(self, op: Op) -> _Summary:
        region = self._sets.where(op.guard) & self._all
        if op.kind not in _WHOLE:
            region &= self._sets.equal(op.operands[-1], Poly.of(self._element))
        return _Summary(region, self._none) if op.kind in (Kind.GET, Kind.SEND) else _Summary(self._none, region)

    def _block(self, block: Block) -> _Summary:
        exposed = killed = self._none
        for summary in map(self._summary, self._relevant(block)):
            exposed |= summary.exposed - killed
            killed |= summary.killed
        return _Summary(exposed, killed)

    def _loop(self, loop: Loop) -> _Summary:
        sets = self._sets
        domain = sets.domain((loop,))
        exposed, killed = self._block(loop.body)
        killed = self._whatever_the_data(killed, loop) & domain
        if exposed:
            exposed = self._for_some((exposed & domain) - sets.after(killed, loop.index), loop)
        by_index = self._for_some(killed, loop) if loop.counted else self._none
        return _Summary(exposed, reduce(or_, self._appended(loop), by_index))

    def _appended(self, loop: Loop) -> Iterator[Points]:
        """What a counter has passed, if it never steps without a write: `t[n] = x; n += 1`."""
        affine = self._affine
        writes = [op for op in loop.body if isinstance(op, Op) and op in self._accesses and op.kind is Kind.SET]
        for carry in loop.carries:
            own = [op for op in writes if affine.sites[op].element == Poly.of(carry.current)]
            steps = amount_of(affine, affine.residue(carry.next) - carry.current) if own else None
            if steps is not None and all(
                step == 0 or (step == 1 and any(literals(op.guard) <= conditions for op in own))
                for conditions, step in cases_of(steps)
            ):
                yield self._between(affine.poly(carry.init), Poly.of(carry.final))

    def _between(self, first: Poly, end: Poly) -> Points:
        element = Poly.of(self._element)
        return self._sets.not_negative(element - first) & self._sets.not_negative(end - element - 1)

    def _for_some(self, points: Points, loop: Loop) -> Points:
        """The union over all that `loop` changes."""
        unknowns = self._sets.unknowns(points)
        fixed = [unknown for unknown in unknowns if not self._affine.varies(Poly([(unknown, 1)]), loop)]
        return self._sets.project(self._sets.typed(points), fixed)

    def _whatever_the_data(self, points: Points, loop: Loop) -> Points:
        """The intersection over all that `loop` changes, but for its index."""
        unknowns = self._sets.unknowns(points)
        kept = [x for x in unknowns if x == (loop.index,) or not self._affine.varies(Poly([(x, 1)]), loop)]
        return points if kept == unknowns else ~self._sets.project(~points, kept)
