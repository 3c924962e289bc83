"""What every proof is written with. The reset is left free, so each also covers a reset at any moment."""

from collections.abc import Iterator
from typing import Any

from amaranth import Assert, Assume, Cat, ClockDomain, Cover, Module, ResetSignal, Signal, Value
from amaranth.asserts import AnyConst, AnySeq

from ipgen.hw import amaranth_internals as hdl
from ipgen.hw.fifo import Fifo


class Harness:
    def __init__(self) -> None:
        self.m = Module()
        self.m.domains.sync = self.domain = ClockDomain()
        self.leave_free(self.domain.rst)

    def add(self, design: Any) -> None:
        """Add a design, and check that none of its queues is given an item that it has no room for."""
        fragment = hdl.elaborated(design)
        self.m.submodules += fragment
        for fifo in _queues(fragment):
            self.check(~(fifo.i.valid & fifo.i.ready & (fifo.level == fifo.depth)), "no queue overflows")

    def leave_free(self, *signals: Any) -> None:
        """The solver chooses these anew in each cycle."""
        self.m.d.comb += [value.eq(AnySeq(len(value))) for value in map(Value.cast, signals) if len(value)]

    def free(self, width: int = 1) -> Signal:
        self.leave_free(signal := Signal(width))
        return signal

    def constant(self, width: int) -> Signal:
        """The solver chooses this once."""
        return self.wire(AnyConst(width))

    def wire(self, value: Value) -> Signal:
        self.m.d.comb += (signal := Signal(value.shape())).eq(value)
        return signal

    def last(self, value: Any, when: Value | int = 1) -> Signal:
        """The value in the latest earlier cycle with `when` high, or 0."""
        with self.m.If(when):
            self.m.d.sync += (signal := Signal(len(Value.cast(value)))).eq(value)
        return signal

    def count(self, up: Value, down: Value | int = 0, width: int = 6) -> Signal:
        signal = Signal(width)
        self.m.d.sync += signal.eq(signal + up - down)
        return signal

    def assume(self, condition: Value) -> None:
        self.m.d.comb += Assume(condition)

    def check(self, condition: Value, rule: str, when: Value | int = 1) -> None:
        """Outside reset, `condition` holds whenever `when` does."""
        with self.m.If(when & ~ResetSignal()):
            self.m.d.comb += Assert(condition, rule, src_loc_at=1)

    def reach(self, condition: Value) -> None:
        """The solver must find a way here within the proof's depth, or the proof says too little."""
        self.m.d.comb += Cover(condition, src_loc_at=1)

    def check_stable(self, valid: Value, ready: Value, *payload: Any) -> None:
        stalled, offer = self.last(valid & ~ready), Cat(valid, *payload)
        self.check(offer == self.last(offer), "an offer holds still while it is stalled", stalled)

    def assume_stable(self, valid: Value, ready: Value, *payload: Any) -> None:
        stalled, offer = self.last(valid & ~ready), Cat(valid, *payload)
        self.assume(~stalled | ResetSignal() | (offer == self.last(offer)))

    def check_low_in_reset(self, valids: Value) -> None:
        self.m.d.comb += Assert(~(ResetSignal() & valids.any()), "nothing is offered or taken in reset")


def _queues(fragment: Any) -> Iterator[Fifo]:
    body = hdl.contents(fragment)
    if isinstance(body, hdl.ModuleBody):
        yield from (origin for origin in body.origins if isinstance(origin, Fifo))
        for _, child in body.children:
            yield from _queues(child)
