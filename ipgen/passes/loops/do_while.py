"""Loop rotation: every counted loop gets a counter of its own and becomes a do-while, the one form that hardware has.

    for i in range(n): f(i)    ->    if n > 0: i = 0; c = 1; do: f(i); i = c while c++ != n

Indices cannot be compared after this, so it also records how far apart a loop's on-chip writes and reads are.
"""

from ipgen.analysis.distances import storage_distances
from ipgen.ir.levels import Level
from ipgen.ir.nodes import Carry, Function, Kind, Loop, Op, loops_in, operations
from ipgen.ir.ops import FLOATS
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.types import Range
from ipgen.passes.base import Context, compiler_pass

_DEEP = FLOATS | {Kind.FLOORDIV, Kind.MOD}


@compiler_pass(Level.UNITS, gives=Level.SCHEDULED, without=(Kind.LOAD, Kind.STORE, Kind.FILL, Kind.PEEK))
def make_do_whiles(function: Function, _: Context) -> Function:
    return _Rotator(function).function(function)


class _Rotator(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function.span)
        self.in_loops = {node for loop in loops_in(function.body) for node in loop.body}

    def loop(self, loop: Loop) -> None:
        b = self.b
        trips = loop.trips and self[loop.trips]
        new = self.blank_loop(loop, None, b.and_(self[loop.guard], 1 if trips is None else b.lt(0, trips)))
        if any(op.kind is Kind.SET for op in operations(loop.body)):
            new.distances = dict(storage_distances(loop).items())
        index = b.carry(new, 0, loop.index.type, loop.index.name or "count")
        counter = index if trips is None or trips.constant is not None else self._counter(loop, new, trips)
        with self.copy_loop(loop, new):
            self.values[loop.index] = index.current
            self.block(loop.body)
            b.span = loop.span
            # Beside a deep pipeline the index counts by itself, so that it can stand in the stage that uses it.
            trails = not counter.current.type.signed and not any(op.kind in _DEEP for op in operations(loop.body))
            b.set_next(index, counter.current if trails else b.add(index.current, 1))
            if counter.current.type.signed:
                b.set_next(counter, b.sub(counter.current, 1))
                new.again = b.not_(b.lt(counter.current, 0))
                return
            b.set_next(counter, b.add(counter.current, 1))
            if trips is not None:
                last = b.sub(trips, 1) if counter is index else trips
                new.again = b.not_(b.eq(counter.current, b.assume(last, counter.current.type)))

    def _counter(self, loop: Loop, new: Loop, trips: Op) -> Carry:
        """A count from 1 needs no subtractor for its bound, and the index can just trail it.

        A bound that changes within a nest comes too late for a comparator. That loop counts down, until the sign flips.
        """
        name, most = loop.index.name or "trip", loop.most_trips
        if loop.trips in self.in_loops and most > 1:
            return self.b.carry(new, self.b.sub(trips, 2), Range(-1, most - 2), f"{name}_countdown")
        return self.b.carry(new, 1, Range(1, most), f"{name}_count")
