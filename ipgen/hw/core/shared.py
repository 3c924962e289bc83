"""Shared operators, and the multiplexers on their operands."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value

from ipgen.hw.core.operators import OPERAND_NAMES, OperatorModules
from ipgen.hw.core.sections import PORTS
from ipgen.hw.remarks import Remark, remarked
from ipgen.schedule.instances import Instance, mnemonic
from ipgen.schedule.scheduler import Scheduler


class Multiplexer:
    """Gives the one input whose select is high. Equal inputs are joined, and constants cost next to nothing."""

    def __init__(self) -> None:
        self._inputs: dict[object, tuple[Value, list[Value]]] = {}

    def add(self, select: Value, value: Value) -> None:
        key = ("constant", value.value) if isinstance(value, Const) else id(value)
        self._inputs.setdefault(key, (value, []))[1].append(select)

    def output(self, *, zero_when_idle: bool = False) -> Value:
        inputs = list(self._inputs.values())
        if len(inputs) == 1 and not zero_when_idle:
            return inputs[0][0]
        terms = [Mux(Cat(selects).any(), value, 0) for value, selects in inputs] or [Const(0)]
        while len(terms) > 1:
            terms = [a | b for a, b in zip(terms[::2], terms[1::2], strict=False)] + terms[len(terms) & ~1 :]
        return terms[0]


@dataclass
class _Port:
    signal: Signal
    values: Multiplexer = field(default_factory=Multiplexer)
    inverted: Multiplexer = field(default_factory=Multiplexer)  # the bits to flip after that


class SharedOperator:
    """No pipeline stalls it while it is idle, so its stages move unless one of its users holds them."""

    def __init__(self, m: Module, name: str, instance: Instance, scheduler: Scheduler, modules: OperatorModules):
        self.m, self.name = m, name
        self.plan = plan = scheduler.plan(instance.type)
        self._ports = [
            _Port(self._signal(f"operand_{letter}", Shape(values.width, values.signed)))
            for letter, values in zip(OPERAND_NAMES, instance.type.operands, strict=False)
        ]
        self._advance = self._signal("moves", Shape(plan.latency))
        self._start = self._signal("starts", Shape(1))
        self._enables: list[Sequence[Value]] = []
        self._starts: list[Value] = []
        operands = [port.signal for port in self._ports]
        self.result = modules.place(m, name, plan, operands, self._advance, Remark(PORTS, unique=True), self._start)

    def _signal(self, role: str, shape: Shape) -> Signal:
        return remarked(Signal(shape, name=f"{self.name}_{role}"), Remark(PORTS, unique=True, optional=True))

    def give(self, port: int, select: Value, value: Value, inverted: int = 0) -> None:
        self._ports[port].values.add(select, value)
        if inverted:
            self._ports[port].inverted.add(select, Const(inverted))

    def start_on(self, strobe: Value) -> None:
        self._starts.append(strobe)

    def move_on(self, enables: Sequence[Value]) -> None:
        """One pipeline's enable for each stage."""
        self._enables.append(enables)

    def connect(self) -> None:
        m = self.m
        for port in self._ports:
            m.d.comb += port.signal.eq(port.values.output() ^ port.inverted.output(zero_when_idle=True))
        m.d.comb += self._advance.eq(Cat(Cat(stage).all() for stage in zip(*self._enables, strict=True)))
        m.d.comb += self._start.eq(Cat(self._starts).any())


class SharedOperators:
    """Those of one kernel. Call `connect` once every user is known."""

    def __init__(self, m: Module, scheduler: Scheduler, modules: OperatorModules) -> None:
        self.m, self.scheduler, self.modules = m, scheduler, modules
        self._made: dict[Instance, SharedOperator] = {}

    def __getitem__(self, instance: Instance) -> SharedOperator:
        if instance not in self._made:
            name = f"shared_{mnemonic(instance.type)}_{len(self._made)}"
            self._made[instance] = SharedOperator(self.m, name, instance, self.scheduler, self.modules)
        return self._made[instance]

    def connect(self) -> None:
        for operator in self._made.values():
            operator.connect()
