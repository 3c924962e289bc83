"""The hardware of an interlock: a scoreboard of the older iterations that will write what a read wants.

Indices are compared as the read's iteration enters its stage. Each match is a bit that then moves down the pipeline
with the older iteration, until that has written. So the stall comes straight from flip-flops.
"""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value

from ipgen.hw.core.datapath import Datapath
from ipgen.hw.core.flow import Flow
from ipgen.hw.core.sections import FLOW_CONTROL
from ipgen.hw.core.signals import control
from ipgen.ir.nodes import Op
from ipgen.schedule.graph import Address


class Stage(NamedTuple):
    """One that an older iteration passes on its way to a write."""

    advance: Value
    matches: Value  # whether it has one, and that will write the element of the read which is about to enter


def interlock(path: Datapath, flow: Flow, read: Op, name: str) -> Signal:
    """High while `read` must wait."""
    m, schedule = path.m, path.schedule
    lock, before = schedule.graph.interlocks[read], schedule.stages[read] - 1
    wanted = path.at(lock.read.index, before)
    pending = []
    for number, write in enumerate(schedule.awaited[read]):
        address, stages = lock.writes[write], []
        for stage in range(before + schedule.ii, schedule.stages[write] + 1):
            same = path.at(address.index, stage) == wanted
            writes = flow.valid[stage] & _may_act(path, address, stage)
            stages.append(Stage(flow.advance[stage], same & writes & _may_act(path, lock.read, before)))
        stem = f"{name}_awaits{number or ''}"
        pending += scoreboard(m, flow.advance[before], stages, lock.latency, stem)
    m.d.comb += (hazard := control(f"{name}_hazard", FLOW_CONTROL, before + 1)).eq(Cat(*pending).any())
    return hazard


def scoreboard(m: Module, enters: Value, stages: Sequence[Stage], latency: int, name: str) -> list[Signal]:
    """Bits that are set until a write which matched can be read: `latency` cycles after it leaves the last stage."""
    bits = [control(f"{name}_{number}", FLOW_CONTROL) for number in range(len(stages) + latency - 1)]
    arrives: Value = Const(0)
    for bit, stage in zip(bits, stages, strict=False):
        here = Mux(enters, stage.matches, bit)
        m.d.sync += bit.eq(arrives | here & ~stage.advance)
        arrives = here & stage.advance
    for bit in bits[len(stages) :]:
        m.d.sync += bit.eq(arrives)
        arrives = bit
    return bits


def _may_act(path: Datapath, address: Address, stage: int) -> Value:
    return Cat(path.at(bit, stage) == value for bit, value in address.conditions).all()
