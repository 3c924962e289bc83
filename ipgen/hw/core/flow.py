"""A pipeline's flow control: which stages hold work, and which of them move on.

An operation that must wait stalls its own stage and all before it in its segment. Later stages run on, so the oldest
iteration always makes progress, and a kernel deadlocks only where the Python program would.
"""

from collections.abc import Sequence
from itertools import pairwise

from amaranth import Cat, Const, Module, Signal, Value

from ipgen.hw.core.queues import Cut, Queue
from ipgen.hw.core.sections import FLOW_CONTROL
from ipgen.hw.core.signals import control
from ipgen.hw.remarks import Remark, remarked
from ipgen.schedule.modulo import Schedule


class Flow:
    """Say what blocks each stage, and then call `finish`.

    A stage will `advance` if it is `valid` and `unstalled`. The stages between two that can block share one stall.
    The registers after a stage may take its values whenever it `loads`, unless they must last for several stages.
    """

    def __init__(self, m: Module, schedule: Schedule) -> None:
        self.m, self.schedule = m, schedule
        stages = range(schedule.depth)
        self.valid = [control(f"valid_s{stage}", FLOW_CONTROL, stage) for stage in stages]
        self.advance = [control(f"advance_s{stage}", FLOW_CONTROL, stage) for stage in stages]
        self.unstalled = [
            remarked(Signal(name=f"unstalled_s{stage}"), Remark(FLOW_CONTROL, stage, optional=True)) for stage in stages
        ]
        self.loads = [
            remarked(Signal(name=f"loads_s{stage}"), Remark(FLOW_CONTROL, stage, optional=True)) for stage in stages
        ]
        self._blocked: list[list[Value]] = [[] for _ in stages]
        self._turns: list[list[tuple[Value, Signal]]] = [[] for _ in stages]

    def block(self, stage: int, waits: Value) -> None:
        self._blocked[stage].append(waits)

    def block_in_turn(self, stage: int, waits: Value, name: str) -> Signal:
        """For operations of one stage that wait one after another. Gives whether nothing holds this one up."""
        has_turn = control(f"{name}_has_turn", FLOW_CONTROL, stage)
        self._turns[stage].append((waits, has_turn))
        return has_turn

    def finish(self, begins: Value, again: Value | None, cuts: Sequence[Cut]) -> None:
        """`again` is None if the block is no loop."""
        firsts = [0, *(cut.stage for cut in cuts)]
        queues = [self._queue(first, cut) for first, cut in zip(firsts, cuts, strict=False)]
        stalls = [self._segment(first, end) for first, end in pairwise([*firsts, self.schedule.depth])]
        self._enter(begins, again, stalls[0])
        for queue, stalled in zip(queues, stalls[1:], strict=True):
            self._enter_from(queue, stalled)

    def undisturbed(self, first: int, last: int) -> Value:
        """Whether nothing waits that has left stage `first`, and not yet left `last`."""
        if self.schedule.graph.loop:
            return self.unstalled[first + 1]
        return Cat(self.unstalled[first + 1 : last + 1]).all()

    def may_stall_between(self, first: int, last: int) -> bool:
        """Whether an iteration can be held up after `first` and before `last`, while an older one goes on."""
        return bool(self.schedule.graph.loop) and any(
            self._blocked[at] or self._turns[at] for at in range(first + 1, last)
        )

    def operator_enables(self, stage: int, latency: int) -> Sequence[Value]:
        """For each stage of an operator that has one use in this pipeline. All are high while the pipeline is idle."""
        if self.schedule.graph.loop:
            return self.loads[stage : stage + latency]
        return [self.undisturbed(stage, stage + latency)] * latency

    def together(self) -> list[range]:
        """The runs of stages that share one stall, or have none. A stage before a queue is in none."""
        cuts, last = self.schedule.cuts, self.schedule.depth - 1
        blocking = (stage + 1 for stage in range(last) if self._blocked[stage] or self._turns[stage])
        bounds = sorted({0, *blocking, *cuts, last})
        return [range(first, end - (end in cuts)) for first, end in pairwise(bounds)]

    def _queue(self, first: int, cut: Cut) -> Queue:
        """Credits are taken in the last stage that can block anyway, so the stages after that never stall."""
        blocking = (stage for stage in range(first, cut.stage) if self._blocked[stage] or self._turns[stage])
        stage = max(blocking, default=first)
        queue = Queue(self.m, cut, cut.stage - 1 - stage, self.schedule.ii)
        self.block(stage, self.valid[stage] & ~queue.credit(self.advance[stage]))
        queue.push(self.advance[cut.stage - 1])
        return queue

    def _segment(self, first: int, end: int) -> Value:
        """Move the stages on. Gives the signal that the first of them is stalled."""
        m = self.m
        stalled: Value = Const(0)
        alone = not self.schedule.graph.loop  # nothing is behind a stage that waits, so its stall goes no further
        for stage in reversed(range(first, end)):
            if stage + 1 < end:
                m.d.sync += self.valid[stage + 1].eq(self.valid[stage + 1] & stalled | self.advance[stage])
            nothing_to_keep = stage + 1 < end and isinstance(stalled, Const)  # the next stage never stalls
            m.d.comb += self.loads[stage].eq(1 if nothing_to_keep else self.unstalled[stage])
            if alone:
                stalled = Const(0)
            causes = [stalled, *self._blocked[stage]]
            for waits, has_turn in self._turns[stage]:
                m.d.comb += has_turn.eq(~Cat(*causes).any())
                causes.append(waits)
            if len(causes) > 1:
                stalled = control(f"stall_s{stage}", FLOW_CONTROL, stage)
                m.d.comb += stalled.eq(Cat(*causes).any())
            m.d.comb += [self.unstalled[stage].eq(~stalled), self.advance[stage].eq(self.valid[stage] & ~stalled)]
        return stalled

    def _enter(self, begins: Value, again: Value | None, stalled: Value) -> None:
        m, stays = self.m, self.valid[0] & stalled
        if again is None:
            m.d.sync += (waiting := control("waiting", FLOW_CONTROL)).eq(stays)
            m.d.comb += self.valid[0].eq(begins | waiting)
        else:
            m.d.sync += self.valid[0].eq(begins | self.advance[self.schedule.ii - 1] & again | stays)

    def _enter_from(self, queue: Queue, stalled: Value) -> None:
        cut = queue.stage
        too_close = Cat(self.valid[cut : cut + self.schedule.ii - 1]).any()
        self.m.d.sync += self.valid[cut].eq(self.valid[cut] & stalled | queue.pop(~stalled & ~too_close))
