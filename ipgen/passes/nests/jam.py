"""Unroll-and-jam: `unroll` on an outer loop gives each inner loop that many lanes, which share what is uniform.

for i in unroll(r, 2): for k in q: f(a[i, k], b[k])
->    for i in r[::2]: for k in q: x = b[k]; f(a[i, k], x); if i + 1 in r: f(a[i + 1, k], x)
"""

from collections.abc import Iterator

from ipgen.analysis.lockstep import Lockstep, Run, runs_of
from ipgen.ir.nodes import Carry, Loop, Op
from ipgen.ir.rewriter import Rewriter
from ipgen.passes.nests.in_step import InStep


class Jam(InStep):
    def __init__(self, outside: Rewriter, lockstep: Lockstep, size: int) -> None:
        super().__init__(outside, lockstep, size)
        self._lanes: list[tuple[Op, dict[Op, Op]]] = []  # whether each has an iteration, and its varying values

    def emit(self) -> None:
        b, loop = self.b, self.lockstep.loop
        with self.groups() as (first, width):
            for lane in range(self.size):
                self._lanes.append((b.lt(lane, width), {loop.index: b.assume(b.add(first, lane), loop.index.type)}))
            self._body(self.lockstep.runs)

    def _each_lane(self) -> Iterator[int]:
        uniform = self.values
        for number, (active, own) in enumerate(self._lanes):
            self.values, self.when = uniform | own, active
            yield number
            own.update((old, new) for old, new in self.values.items() if old in self.lockstep.varying)
        self.values, self.when = uniform, self.b.value(1)

    def _body(self, runs: list[Run]) -> None:
        b, lockstep = self.b, self.lockstep
        for run in runs:
            self.block([node for node in run.nodes if node not in lockstep.varying])
            ordered = lockstep.ordered if run is lockstep.home else []
            for _ in self._each_lane():
                self.values.update((carry.current, self.state[carry]) for carry in ordered)
                self.block([node for node in run.nodes if node in lockstep.varying])
                self.state.update([(c, b.select(self.when, self[c.next], self.state[c])) for c in ordered])
            if run.then:
                self._inner(run.then)

    def _inner(self, loop: Loop) -> None:
        self.b.span = loop.span
        new = self.blank_copy(loop)
        carried = {key: carry.current for key, carry in self._variables(loop)}
        self.state.update([(key, self[carry.init]) for key, carry in self._variables(loop)])
        outer = self._lanes
        self._lanes = [(active, dict(own)) for active, own in outer]
        with self.carrying(new, carried):
            self.values[loop.index] = new.index
            for key, carry in self._variables(loop):
                self.values[carry.current] = self.state[key]
            self._body(runs_of(loop.body))
            self.state.update([(key, self[carry.next]) for key, carry in self._variables(loop)])
            new.again = self[loop.again]
        self._lanes = outer
        for key, carry in self._variables(loop):
            self.values[carry.final] = self.state[key]

    def _variables(self, loop: Loop) -> Iterator[tuple[object, Carry]]:
        """Each uniform variable once, and each varying one for every lane, while that lane's values are in scope."""
        varying = [carry for carry in loop.carries if carry.current in self.lockstep.varying]
        yield from ((carry, carry) for carry in loop.carries if carry not in varying)
        for lane in self._each_lane():
            yield from (((carry, lane), carry) for carry in varying)
