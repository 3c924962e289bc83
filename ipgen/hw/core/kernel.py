"""Runs a kernel's pipelines in program order: each one's `done` is the next one's `start`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from amaranth import Elaboratable, Module, Signal, Value
from amaranth.lib import stream

from ipgen.hw.core.logic import constant
from ipgen.hw.core.operators import OperatorModules
from ipgen.hw.core.pipeline import Pipeline, Surroundings
from ipgen.hw.core.resources import Resources
from ipgen.hw.core.roles import Roles, loop_name
from ipgen.hw.core.sections import ARGUMENTS, SEQUENCE, STATE, Sources
from ipgen.hw.core.shared import SharedOperators
from ipgen.hw.core.signals import Signals, control
from ipgen.hw.core.watched import Watched
from ipgen.hw.ping_pong import PingPong
from ipgen.hw.register_store import RegisterStore
from ipgen.hw.remarks import remarked
from ipgen.ir.attributes import Channel, Global, LiveRegister, Storage
from ipgen.ir.nodes import Block, Kind, Loop, Op, Parallel, walk
from ipgen.ir.types import BIT
from ipgen.ir.units import Unit
from ipgen.schedule import KernelPlan
from ipgen.schedule.pipelines import steps


class KernelCore(Elaboratable):
    """One kernel. It drives the units and pipe ends that it is given.

    `start` and `done` are pulses, and `inputs` must be steady from one to the other. `result` holds from `done` until
    the next launch ends.
    """

    def __init__(
        self,
        plan: KernelPlan,
        *,
        inputs: Mapping[Op, Value],
        pointers: Mapping[Global, Value],
        units: Mapping[Unit, Any],
        sources: Mapping[Channel, stream.Interface],
        sinks: Mapping[Channel, stream.Interface],
        stores: Mapping[LiveRegister, RegisterStore],
        blocks: Mapping[Channel, PingPong],
        operators: OperatorModules,
        quoted: Sources,
        debug: bool = False,
    ) -> None:
        self.job = f"The kernel {plan.function.name}: runs its pipelines in program order, and holds its on-chip arrays"
        self.quoted = quoted
        self.plan, self.inputs, self.operators = plan, inputs, operators
        self._ports = units, sources, sinks, pointers, stores, blocks
        dtype = plan.function.result_dtype
        self.start = Signal(name="start")
        self.done = control("done", SEQUENCE)
        self.result = Signal(0 if dtype is None else 8 * dtype.itemsize, reset_less=True)
        self.watched = Watched(plan.function, on_memory=debug)

    def elaborate(self, platform: object) -> Module:
        m, function = Module(), self.plan.function
        resources = Resources(m, *self._ports, _read_first(self.plan))
        shared = SharedOperators(m, self.plan.scheduler, self.operators)
        sequencer = _Sequencer(m, self, resources, shared)
        finished = sequencer.block(function.body, self.start)
        m.d.sync += self.done.eq(finished)
        if function.result is not None:
            with m.If(finished):
                m.d.sync += self.result.eq(sequencer.value(function.result))
        for carry in function.carries:
            with m.If(finished):
                m.d.sync += sequencer.value(carry.current).eq(sequencer.value(carry.next))
        for pipeline in reversed(sequencer.pipelines.values()):  # a later one may still ask an earlier for values
            pipeline.finish()
        for name, pipeline in sequencer.pipelines.items():
            m.submodules[name] = pipeline.m
        resources.connect()
        shared.connect()
        return m


def _read_first(plan: KernelPlan) -> set[Storage]:
    """The RAMs in which a read may meet a later write to its element, and must then give the old word."""
    found = set()
    for schedule in plan.schedules.values():
        ops = [(task, stage) for task, stage in schedule.stages.items() if isinstance(task, Op)]
        first_write: dict[Storage, int] = {}
        for op, stage in ops:
            if op.kind is Kind.SET:
                first_write.setdefault(op.storage, stage)
        found |= {
            op.storage for op, stage in ops if op.kind is Kind.GET and stage >= first_write.get(op.storage, stage + 1)
        }
    return found


class _Sequencer:
    def __init__(self, m: Module, core: KernelCore, resources: Resources, shared: SharedOperators) -> None:
        self.m, self.plan, self.inputs = m, core.plan, core.inputs
        function = core.plan.function
        roles = Roles(walk(function.body), function.result, core.plan.widths)
        self.signals = Signals(core.plan.widths, roles, core.quoted)
        self.around = Surroundings(core.plan, self.signals, resources, core.operators, shared, self.value, core.watched)
        self.pipelines: dict[str, Pipeline] = {}
        self._values: dict[Op, Value] = {}
        self._held: dict[Op, Callable[[], Value]] = {}
        for carry in function.carries:
            kept = Signal(carry.current.type.width, init=carry.init.integer, name=roles[carry.current])
            self._values[carry.current] = remarked(kept, self.signals.remark(STATE))

    def value(self, op: Op) -> Value:
        if op.kind is Kind.CONST:
            return constant(op)
        if op.kind is Kind.INPUT and op not in self._values:
            self._values[op] = self.signals.value(op, ARGUMENTS)
            given = self.inputs[op]
            self.m.d.comb += self._values[op].eq(given.any() if op.type == BIT else given)  # any byte but 0 is True
        return self._values[op] if op in self._values else self._held[op]()

    def block(self, block: Block, start: Value) -> Value:
        for step in steps(block):
            if isinstance(step, Parallel):
                start = self._join(self._ahead(step, start), self.block(step.body, start))
            elif isinstance(step, list):
                pipeline = self._pipeline("code", step[0], start)
                self._held.update((op, partial(pipeline.path.held, op)) for op in step)
                start = pipeline.done
            elif step in self.plan.schedules:
                pipeline = self._pipeline("loop", step, start)
                self._values.update(pipeline.finals)
                start = pipeline.done
            else:
                start = self._loop(step, start)
        return start

    def _ahead(self, parallel: Parallel, start: Value) -> Value:
        outer = self.around
        self.around = replace(outer, process=parallel)
        done = self.block(parallel.ahead, start)
        self.around = outer
        return done

    def _pipeline(self, word: str, key: Op | Loop, start: Value) -> Pipeline:
        pipeline = Pipeline(self.plan.schedules[key], start, self.around)
        self.pipelines[f"{word}{len(self.pipelines)}_line{key.span.line}"] = pipeline
        return pipeline

    def _loop(self, loop: Loop, start: Value) -> Value:
        m = self.m
        begin = self.signals.flag(f"{loop_name(loop)}_iterates", loop.span)
        done = self.signals.flag(f"{loop_name(loop)}_done", loop.span)
        section = self.signals.sources.section(loop.span)
        registers = [self.signals.value(carry.current, section) for carry in loop.carries]
        for carry, register in zip(loop.carries, registers, strict=True):
            self._values[carry.current] = self._values[carry.final] = register
        end = self.block(loop.body, begin)
        guard, again = self.value(loop.guard), self.value(loop.again)
        m.d.sync += [begin.eq(start & guard | end & again), done.eq(start & ~guard | end & ~again)]
        inits, nexts = ([self.value(getattr(carry, side)) for carry in loop.carries] for side in ("init", "next"))
        with m.If(start):
            m.d.sync += [register.eq(value) for register, value in zip(registers, inits, strict=True)]
        with m.Elif(end):
            m.d.sync += [register.eq(value) for register, value in zip(registers, nexts, strict=True)]
        return done

    def _join(self, one: Value, other: Value) -> Value:
        half = control("half_done", SEQUENCE)
        done = control("both_done", SEQUENCE)
        self.m.d.sync += [half.eq(half ^ one ^ other), done.eq(one & other | half & (one | other))]
        return done
