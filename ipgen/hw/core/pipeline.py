"""One scheduled block as a pipeline: its variables and its operations."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from amaranth import Cat, Mux, Signal, Value
from amaranth.lib.memory import Memory
from amaranth.utils import ceil_log2

from ipgen.hw.core.datapath import Datapath
from ipgen.hw.core.externs import Placed
from ipgen.hw.core.flow import Flow
from ipgen.hw.core.interlocks import interlock
from ipgen.hw.core.messages import print_when
from ipgen.hw.core.operators import OperatorModules
from ipgen.hw.core.queues import Cut
from ipgen.hw.core.registers import Registers
from ipgen.hw.core.resources import Resources, Use
from ipgen.hw.core.roles import access_name, subject
from ipgen.hw.core.sections import FLOW_CONTROL
from ipgen.hw.core.shared import SharedOperators
from ipgen.hw.core.signals import Signals, control
from ipgen.hw.core.turns import Turns
from ipgen.hw.core.watched import Watched
from ipgen.hw.remarks import Remark, Section, counted, remarked
from ipgen.ir.attributes import Callee, Text
from ipgen.ir.nodes import Carry, Kind, Op, Parallel
from ipgen.ir.ops import GUARDED
from ipgen.schedule import KernelPlan
from ipgen.schedule.instances import OPERATORS, mnemonic
from ipgen.schedule.modulo import Schedule
from ipgen.schedule.queues import wait_at


@dataclass(frozen=True)
class Surroundings:
    plan: KernelPlan
    signals: Signals
    resources: Resources
    operators: OperatorModules
    shared: SharedOperators
    value: Callable[[Op], Value]  # of whatever was computed before the pipeline starts
    watched: Watched
    process: Parallel | None = None  # the one that the pipeline runs ahead in


def _job(schedule: Schedule) -> str:
    stages = counted(schedule.depth, "stage")
    loop = schedule.graph.loop
    if loop is None:
        return f"Code between loops, as a pipeline of {stages}"
    pace = "cycle" if schedule.ii == 1 else f"{schedule.ii} cycles"
    return f"The loop at line {loop.span.line}, as a pipeline of {stages} that can start an iteration every {pace}"


class Pipeline:
    """`start` and `done` are pulses. Call `finish` when nothing more will be asked of `path`."""

    def __init__(self, schedule: Schedule, start: Value, around: Surroundings) -> None:
        self.schedule, self.start, self.around = schedule, start, around
        spacing = schedule.ii if schedule.graph.loop else schedule.depth
        self.path = Datapath(schedule, around.signals, around.value, spacing)
        self.m = self.path.m
        vars(self.m)["job"] = _job(schedule)
        self.done = control("done", FLOW_CONTROL)
        self.finals: dict[Op, Value] = {}
        self.flow = Flow(self.m, schedule)
        self._turns = Turns(self.path, self.flow, around.shared)
        self._registers = Registers(self.path, self.flow, around.resources.stores, around.watched.taps)
        self._externs: list[tuple[Placed, int]] = []
        self._in_turn = _sharing_a_stage(schedule)
        loop = schedule.graph.loop
        carries = sorted(loop.carries, key=self._section) if loop else []
        updates = {carry: self._register(carry) for carry in carries}
        for number, task in enumerate(schedule.graph.timings):
            if isinstance(task, Carry):
                self.m.d.comb += updates[task].eq(self.path.at(task.next, schedule.stages[task]))
            elif isinstance(task, Op) and task.kind is not Kind.CARRIED:
                self._operation(task, number)
        for read in schedule.awaited:
            name = around.signals.roles.fresh(access_name(read))
            self.flow.block(schedule.stages[read], interlock(self.path, self.flow, read, name))
        self._turns.connect()

    def _section(self, carry: Carry) -> Section:
        """That of the line which computes the variable's next value."""
        op = carry.next if carry.next.operands else carry.current
        return self.around.signals.sources.section(op.span)

    def _register(self, carry: Carry) -> Signal:
        """Define the variable's current value, and give the signal that takes its next."""
        m, stages = self.m, self.schedule.stages
        reads, writes = self.flow.advance[stages[carry.current]], self.flow.advance[stages[carry]]
        signals = self.around.signals
        section = self._section(carry)
        register = signals.value(carry.current, section)
        following = signals.value(carry.current, section, suffix="_next", optional=True)
        self.path.define(carry.current, register, optional=True)
        self.finals[carry.final] = register
        if carry.distance == 1:
            with m.If(self.start):
                m.d.sync += register.eq(self.around.value(carry.init))
            with m.Elif(writes):
                m.d.sync += register.eq(following)
            return following
        ring = Memory(shape=register.shape(), depth=1 << ceil_log2(carry.distance), init=[])
        m.submodules[signals.roles.fresh(f"{register.name}_delay")] = ring
        head = ring.read_port(domain="comb")
        tail = ring.write_port()
        for port, step, first in ((head, reads, 0), (tail, writes, carry.distance)):
            port.addr.name = f"{register.name}_{'head' if port is head else 'tail'}"
            remarked(port.addr, Remark(section))
            with m.If(self.start | step):
                m.d.sync += port.addr.eq(Mux(self.start, first, port.addr + 1))
        m.d.comb += [register.eq(head.data), tail.en.eq(writes), tail.data.eq(following)]
        return following

    def _operation(self, op: Op, number: int) -> None:
        path, around, stage = self.path, self.around, self.schedule.stages[op]
        if op in self.schedule.binding:
            self._turns.compute(op)
        elif op.kind in OPERATORS:
            plan = around.plan.scheduler.operator(op)
            advance = Cat(self.flow.operator_enables(stage, plan.latency))
            name = f"{mnemonic(op)}_{number}"
            remark = around.signals.remark(around.signals.sources.section(op.span), optional=True)
            path.define(op, around.operators.place(self.m, name, plan, path.operands(op), advance, remark))
        elif op.kind is Kind.LOOKUP:
            word = around.resources.look_up(op.table, self.flow.advance[stage], *path.operands(op))
            path.define(op, path.registered(op, word, stage + 1))
        elif op.kind is Kind.GET:
            use = Use(self.flow.valid[stage], self.flow.advance[stage])
            port = around.resources.read_port(op.storage, around.process, self.schedule.graph.read_ports[op])
            word = around.resources.read(op.storage, port, use, path.at(op.operands[1], stage))
            if self.schedule.result_stage(op) > stage + 1:
                word = around.resources.output_register(op.storage, port, self.flow.advance[stage + 1])
            path.define(op, word)
        elif op.kind is Kind.ADDRESS:
            path.define(op, around.resources.pointers[op.array])
        elif op.kind is Kind.EXTERN:
            placed = Placed(self.m, f"{subject(op)}_{number}", op.attr_as(Callee), *path.operands(op))
            self._externs.append((placed, stage))
            path.define(op, placed.result)
        elif op.kind is Kind.SAMPLE:
            path.define(op, self._registers.read(op))
        elif op.kind in (Kind.PRINT, Kind.TRAP):
            self._report(op, stage)
        elif op.kind is Kind.FENCE:
            pass  # the schedule has kept its order
        elif op.kind in GUARDED:
            self._effect(op, stage)
        else:
            path.compute(op)
        if op in around.watched.taps:
            self._registers.tap(op)

    def _report(self, op: Op, stage: int) -> None:
        guard, *operands = self.path.operands(op)
        happens, values = self.around.watched.reports[op]
        self.m.d.comb += happens.eq(self.flow.advance[stage] & guard)
        if op.kind is Kind.PRINT:
            self.m.d.comb += values.eq(*operands)
            print_when(self.m, happens, op.attr_as(Text), values)

    def _effect(self, op: Op, stage: int) -> None:
        guard, *operands = self.path.operands(op)
        signals, flow = self.around.signals, self.flow
        wants = signals.flag(f"{access_name(op)}_wanted", op.span, optional=op.kind is not Kind.DRAIN)
        acts = signals.flag(f"{access_name(op)}_enable", op.span)
        ready, result = self.around.resources.effect(op, Use(wants, acts), operands)
        waits = None if ready is None else wants & ~ready
        if op in self._in_turn and waits is not None:
            # It acts as soon as it can, and remembers that while the rest of the stage waits. So its operands must
            # be steady, and the accesses before it must be over: `schedule/pipe_turns.py` sees to both.
            done = signals.flag(f"{access_name(op)}_done", op.span)
            has_turn = flow.block_in_turn(stage, waits, done.name.removesuffix("_done"))
            self.m.d.comb += [wants.eq(flow.valid[stage] & guard & ~done), acts.eq(wants & ~waits & has_turn)]
            self.m.d.sync += done.eq((done | acts) & ~flow.advance[stage])
            waits &= has_turn
            result = None if result is None else self._kept(op, result, done)
        else:
            self.m.d.comb += [wants.eq(flow.valid[stage] & guard), acts.eq(flow.advance[stage] & guard)]
            if waits is not None:
                flow.block(self._turns.stalled_stage(op), waits)
        if op in self.around.watched.waits and waits is not None:
            self.m.d.comb += self.around.watched.waits[op].eq(waits)
        if result is not None:
            self.path.define(op, result)

    def _kept(self, op: Op, word: Value, done: Value) -> Value:
        kept = self.around.signals.value(op, suffix="_kept")
        with self.m.If(~done):
            self.m.d.sync += kept.eq(word)
        return Mux(done, kept, word)

    def finish(self) -> None:
        m, flow, schedule, loop = self.m, self.flow, self.schedule, self.schedule.graph.loop
        last = schedule.depth - 1
        for placed, stage in self._externs:
            placed.connect(flow, stage)
        if loop:
            runs = self.around.value(loop.guard)
            m.d.sync += self.done.eq(flow.advance[last] & ~self.path.at(loop.again, last) | self.start & ~runs)
            again = self.path.at(loop.again, schedule.ii - 1)
            cuts = [
                Cut(cut, self.path.transfers[cut - 1], wait_at(schedule, cut, self.around.plan.links))
                for cut in schedule.cuts
            ]
            flow.finish(self.start & runs, again, cuts)
        else:
            m.d.sync += self.done.eq(flow.advance[last])
            flow.finish(self.start, None, [])
        # A register that need not keep its value may take that of an empty stage. A delay line then has one enable, or
        # none, and can be a shift register.
        enables = flow.loads if loop and schedule.ii == 1 else flow.advance
        if enables is flow.loads and not self.around.plan.scheduler.target.part.fabric.shift_registers:
            for stages in filter(None, flow.together()):
                self.path.use_rings(stages, enables[stages[0]])
        for stage in range(schedule.depth):
            if stage + 1 not in schedule.cuts:
                self.path.clock(stage, enables[stage])


def _sharing_a_stage(schedule: Schedule) -> set[Op]:
    """The pipe operations that share a stage with one on another port, and so must wait in turn."""
    by_stage: dict[int, list[Op]] = defaultdict(list)
    for op, stage in schedule.stages.items():
        if isinstance(op, Op) and op.kind in (Kind.SEND, Kind.RECEIVE) and op.channel.pipe:
            by_stage[stage].append(op)
    return {op for ops in by_stage.values() if len({(op.kind, op.attr) for op in ops}) > 1 for op in ops}
