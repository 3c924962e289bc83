"""Float and division operators as modules, so that each is elaborated once however often it is used."""

from collections.abc import Callable, Sequence
from functools import partial

from amaranth import ClockSignal, Instance, Module, Shape, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ipgen.hw.core import tables
from ipgen.hw.core.datapath import Datapath
from ipgen.hw.core.logic import constant
from ipgen.hw.core.roles import Roles, subject
from ipgen.hw.core.sections import RESULT, Sources, into_stage
from ipgen.hw.core.signals import Signals
from ipgen.hw.remarks import Remark, counted, remarked
from ipgen.ir.nodes import Kind, Op
from ipgen.schedule.operators import OperatorPlan, Recurrence

OPERAND_NAMES = ("a", "b")
# Yosys would keep a table of 256 coefficients in logic too, where it takes about three times the LUTs that it expects.
_MOST_LUT_ENTRIES = 192


def _signature(plan: OperatorPlan) -> wiring.Signature:
    def shape(op: Op) -> Shape:
        return Shape(op.type.width, op.type.signed)

    operands = {name: In(shape(op)) for name, op in zip(OPERAND_NAMES, plan.inputs, strict=False)}
    start = {"start": In(1)} if plan.recurrence else {}
    return wiring.Signature(
        {**operands, **start, "advance": In(max(plan.latency, 1)), "result": Out(shape(plan.result))}
    )


class Operator(wiring.Component):
    """A pipeline with no control of its own: bit k of `advance` moves the values of stage k on.

    An iterative one also has `start`, and all its stages must move together.
    """

    start: Signal
    advance: Signal
    result: Signal

    def __init__(self, plan: OperatorPlan) -> None:
        self.plan = plan
        self.job = (
            f"The operator {plan.name}, with a latency of {counted(plan.latency, 'cycle')}. It quotes ipgen's source"
        )
        super().__init__(_signature(plan))

    def elaborate(self, platform: object) -> Module:
        plan = self.plan
        loops = [plan.recurrence.loop] if plan.recurrence else []
        ops = (task for part in plan.schedules for task in part.graph.timings if isinstance(task, Op))
        signals = Signals(plan.widths, Roles([*ops, *loops], plan.result, plan.widths), Sources())
        path = Datapath(plan.schedule, signals, constant, spacing=1)
        for op, name in zip(plan.inputs, OPERAND_NAMES, strict=False):
            path.define(op, getattr(self, name), optional=True)
        _compute(path, self.advance)
        remarked(self.result, Remark(RESULT))
        if plan.recurrence:
            self._iterate(path, plan.recurrence)
        else:
            path.m.d.comb += self.result.eq(path.at(plan.result, plan.latency))
        for stage in range(plan.latency):
            path.clock(stage, self.advance[stage])
        return path.m

    def _iterate(self, head: Datapath, recurrence: Recurrence) -> None:
        """The variables step whenever they do not load. Nothing counts, since the user knows when the result comes."""
        m, signals, loads = head.m, head.signals, recurrence.loads
        load: Value = self.start
        for stage in range(loads):
            head.transfers[stage].append((later := Signal(name=f"started_s{stage + 1}", reset_less=True), load))
            load = remarked(later, Remark(into_stage(stage + 1)))
        state: dict[Op, Signal] = {}
        loaded: list[tuple[Signal, Value]] = []
        for carry in recurrence.loop.carries:
            state[carry.current] = state[carry.final] = signals.value(carry.current, into_stage(loads + 1))
            loaded.append((state[carry.current], head.at(carry.init, loads)))

        def steady(op: Op) -> Signal:
            if op not in state:
                state[op] = signals.value(op, into_stage(loads + 1), suffix="_held")
                loaded.append((state[op], head.at(op, loads)))
            return state[op]

        step, tail = (Datapath(part, signals, steady, spacing=1, m=m) for part in (recurrence.step, recurrence.tail))
        _compute(step, self.advance[loads])
        stepped = [state[carry.current].eq(step.at(carry.next, 0)) for carry in recurrence.loop.carries]
        for op in (task for task in recurrence.tail.graph.timings if isinstance(task, Op)):
            # The next operation may load as this one leaves, so the tail takes all that it needs at once.
            for operand in op.operands:
                if operand.kind is not Kind.CONST and operand not in tail.schedule.stages and not tail.has(operand):
                    tail.enter(operand, steady(operand))
            tail.compute(op)
        first = loads + recurrence.cycles + 1
        m.d.comb += self.result.eq(tail.at(self.plan.result, self.plan.latency - first))
        for stage in range(first, self.plan.latency):
            tail.clock(stage - first, self.advance[stage])
        with m.If(self.advance[loads] & load):
            m.d.sync += [register.eq(value) for register, value in loaded]
        with m.Elif(self.advance[loads]):
            m.d.sync += stepped


def _compute(path: Datapath, advance: Value) -> None:
    for op in (task for task in path.schedule.graph.timings if isinstance(task, Op)):
        if op.kind is Kind.LOOKUP:
            stage = path.schedule.stages[op]
            memory = tables.rom_of(op.table, in_block=len(op.table.values) > _MOST_LUT_ENTRIES)
            path.m.submodules[path.signals.roles.fresh(subject(op))] = memory
            word = tables.read(path.m, memory, op.table, advance.bit_select(stage, 1), *path.operands(op))
            path.define(op, path.registered(op, word, stage + 1))
        elif op.kind is not Kind.INPUT:
            path.compute(op)


class OperatorModules:
    """Places operators. With a `prefix` each is an Instance of one of `modules`; without, an ordinary submodule."""

    def __init__(self, prefix: str | None = None) -> None:
        self.prefix = prefix
        self.modules: dict[str, Callable[[], wiring.Component]] = {}  # Amaranth warns of one made in vain

    def place(
        self,
        m: Module,
        name: str,
        plan: OperatorPlan,
        operands: Sequence[Value],
        advance: Value,
        remark: Remark,
        start: Value | None = None,
    ) -> Value:
        members = _signature(plan).members
        if self.prefix is None:
            m.submodules[name] = operator = Operator(plan)
            pins = {pin: getattr(operator, pin) for pin in members}
        else:
            module = f"{self.prefix}_{plan.name}"
            self.modules.setdefault(module, partial(Operator, plan))
            pins = {pin: Signal(member.shape, name=f"{name}_{pin}") for pin, member in members.items()}
            for signal in pins.values():
                remarked(signal, remark)
            wires = [("i" if members[pin].flow == In else "o", pin, signal) for pin, signal in pins.items()]
            m.submodules[name] = Instance(module, ("i", "clk", ClockSignal()), *wires)
        for pin, value in (*zip(OPERAND_NAMES, operands, strict=False), ("advance", advance)):
            m.d.comb += pins[pin].eq(value)
        if plan.recurrence and start is not None:
            m.d.comb += pins["start"].eq(start)
        return pins["result"]
