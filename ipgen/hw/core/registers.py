"""A pipeline's reads and writes of live registers."""

from collections.abc import Mapping
from typing import NamedTuple

from amaranth import Const, Mux, Signal, Value

from ipgen.hw.core.datapath import Datapath
from ipgen.hw.core.flow import Flow
from ipgen.hw.core.roles import access_name
from ipgen.hw.register_store import RegisterStore, Write
from ipgen.ir.attributes import LiveRegister
from ipgen.ir.nodes import Op
from ipgen.schedule.live import reads_ram


class Tap(NamedTuple):
    """For the simulator: an iteration `passes` the point at which an access happens, if it is `made`."""

    passes: Signal
    made: Signal


class Registers:
    def __init__(
        self, path: Datapath, flow: Flow, stores: Mapping[LiveRegister, RegisterStore], taps: Mapping[Op, Tap]
    ) -> None:
        self.path, self.flow, self.stores, self.taps = path, flow, stores, taps
        self.m, self.schedule = path.m, path.schedule

    def tap(self, op: Op) -> None:
        schedule = self.schedule
        stage = schedule.result_stage(op) if op in schedule.graph.snooping else schedule.stages[op]
        tap = self.taps[op]
        self.m.d.comb += [tap.passes.eq(self.flow.advance[stage]), tap.made.eq(self.path.at(op.guard, stage))]

    def read(self, op: Op) -> Value:
        store, stage = self.stores[op.register], self.schedule.stages[op]
        index = self.path.at(op.operands[1], stage)
        if reads_ram(op):
            port = store.read_port()
            self.m.d.comb += [port.addr.eq(index), port.en.eq(self.flow.advance[stage])]
            if op in self.schedule.graph.snooping:
                return self._snooped(op, port.addr, port.data, store.written)
            return self.path.registered(op, port.data, stage + 1)
        word = store.cell(index.value) if isinstance(index, Const) else store.element(index)
        for write in self.schedule.graph.forwarded.get(op, ()):
            if self.schedule.stages[write] == stage:
                guard, data, written = self.path.operands(write)
                word = Mux(guard & (written == index), data, word)
        return word

    def _snooped(self, op: Op, address: Value, stored: Value, write: Write) -> Value:
        """The element as it is two stages on, whatever has been written on the way there and while waiting."""
        m, stage, name = self.m, self.schedule.stages[op], self.path.signals.roles.fresh(access_name(op))

        def register(role: str, width: int) -> Signal:
            return Signal(width, name=f"{name}_{role}", reset_less=True)

        def is_written(at: Value) -> Value:
            return write.enable & (write.element == at)

        asked, held = register("asked", len(address)), register("held", len(address))
        replaced = register("replaced", 1)
        replacement, word = register("replacement", len(stored)), register("word", len(stored))
        asks, arrives = self.flow.advance[stage], self.flow.advance[stage + 1]
        with m.If(asks):
            m.d.sync += [asked.eq(address), replaced.eq(is_written(address)), replacement.eq(write.data)]
        with m.Elif(is_written(asked)):
            m.d.sync += [replaced.eq(1), replacement.eq(write.data)]
        with m.If(Mux(arrives, is_written(asked), is_written(held))):
            m.d.sync += word.eq(write.data)
        with m.Elif(arrives):
            m.d.sync += word.eq(Mux(replaced, replacement, stored))
        with m.If(arrives):
            m.d.sync += held.eq(asked)
        return word
