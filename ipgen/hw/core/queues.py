"""The queue at a cut in a pipeline, and the credits for its room."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value

from ipgen.hw.core.sections import FLOW_CONTROL
from ipgen.hw.core.signals import control
from ipgen.hw.fifo import Fifo
from ipgen.hw.remarks import Remark, remarked
from ipgen.schedule.queues import queue_depth


class Cut(NamedTuple):
    stage: int  # the first after it
    transfers: Sequence[tuple[Signal, Value]]  # that stage's registers, and what each takes
    wait: int  # cycles that an iteration is expected to wait here


class Queue:
    """Holds the live values of iterations between two segments.

    An iteration takes a credit `free_stages` before the queue, and waits there if there is none. It then needs no stall
    on its way, since its room is kept for it.
    """

    def __init__(self, m: Module, cut: Cut, free_stages: int, ii: int) -> None:
        self.m, self.stage, self.transfers = m, cut.stage, cut.transfers
        live = Cat(value for _, value in cut.transfers)
        depth = queue_depth(free_stages, cut.wait, ii)
        m.submodules[f"queue_s{cut.stage}"] = self.fifo = Fifo(max(len(live), 1), depth, credited=True)
        m.d.comb += self.fifo.i.payload.eq(live)

    def credit(self, taken: Value) -> Value:
        """Whether there is one. They count from -1, so that a flip-flop tells."""
        m, depth = self.m, self.fifo.depth
        spare = Signal(range(-1, depth), init=depth - 1, name=f"spare_credits_s{self.stage}")
        remarked(spare, Remark(FLOW_CONTROL, self.stage))
        returned = control(f"credit_returned_s{self.stage}", FLOW_CONTROL, self.stage)
        m.d.sync += returned.eq(self.fifo.o.valid & self.fifo.o.ready)
        with m.If(taken != returned):
            m.d.sync += spare.eq(spare + Mux(returned, 1, -1))
        return ~spare[-1]

    def push(self, valid: Value) -> None:
        self.m.d.comb += self.fifo.i.valid.eq(valid)

    def pop(self, ready: Value) -> Value:
        """Load the registers after the cut. Gives whether an iteration enters them."""
        m, position = self.m, 0
        m.d.comb += self.fifo.o.ready.eq(ready)
        with m.If(self.fifo.o.ready):
            for register, _ in self.transfers:
                m.d.sync += register.eq(self.fifo.o.payload[position : position + len(register)])
                position += len(register)
        return self.fifo.o.valid & self.fifo.o.ready
