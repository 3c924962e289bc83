"""Schedules each type of operator once for the clock, as a pipeline of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ipgen import operators
from ipgen.analysis.widths import built_widths
from ipgen.errors import Span
from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Function, Kind, Loop, Op, Parameter, Scalar, operations
from ipgen.ir.ops import MATHS
from ipgen.numerics.elementary import Elementary
from ipgen.numerics.formats import BF16
from ipgen.passes import Context
from ipgen.passes.scalar.cleanup import clean_up
from ipgen.passes.scalar.strength_reduce import reduce_strength
from ipgen.schedule.check import check_schedule
from ipgen.schedule.instances import OperatorType, mnemonic
from ipgen.schedule.iterative import fold, paces, parts
from ipgen.schedule.legalize import legalize
from ipgen.schedule.modulo import Schedule
from ipgen.schedule.sink import sink_operations
from ipgen.targets import Target

Straight = Callable[[Sequence[Op], Mapping[Op, int]], Schedule]  # schedules code that has no loop


@dataclass(frozen=True, eq=False)
class Recurrence:
    """The rest of an iterative operator. Its variables load in stage `loads`, and `tail` starts when they are final."""

    loop: Loop
    loads: int
    cycles: int
    step: Schedule  # of one stage
    tail: Schedule


@dataclass(frozen=True, eq=False)
class OperatorPlan:
    name: str
    inputs: list[Op]
    result: Op
    schedule: Schedule
    widths: dict[Op, int]
    latency: int
    finish_ps: int
    recurrence: Recurrence | None = None

    @property
    def interval(self) -> int:
        """The cycles from one start to the next."""
        return self.recurrence.cycles + 1 if self.recurrence else 1

    @property
    def schedules(self) -> list[Schedule]:
        return [self.schedule, *([self.recurrence.step, self.recurrence.tail] if self.recurrence else [])]


def plan_pipelined(type: OperatorType, target: Target, straight: Straight) -> OperatorPlan:
    function = _product(type) if type.kind is Kind.MUL else operators.definition(type.kind, type.operands, type.attr)
    function = _lowered(function, target)
    assert function.result is not None
    inputs, widths = _inputs(function), built_widths(function.body, [function.result])
    schedule = straight([*inputs, *operations(function.body)], widths)
    if type.kind in MATHS:
        schedule = sink_operations(schedule, widths, target.budget_ps, tables=True)
        check_schedule(schedule, target.budget_ps)
    latency, finish_ps = schedule.result_stage(function.result), schedule.finish_ps[function.result]
    if type.multiplexer_ps and not latency:
        latency, finish_ps = 1, 0  # without a register, the multiplexers of two operators could close a loop of logic
    return OperatorPlan(_name(type, function.result), inputs, function.result, schedule, widths, latency, finish_ps)


def plan_iterative(type: OperatorType, target: Target, straight: Straight) -> OperatorPlan | None:
    """With as many steps in a cycle as fit. None if the operator has no recurrence, or not even one step fits."""
    rolled = operators.iterative_definition(type.kind, type.operands, type.attr)
    for pace in paces(rolled) if rolled else ():
        assert rolled is not None
        function, head, loop, tail = parts(_lowered(fold(rolled, pace), target))
        assert function.result is not None and loop.trips is not None
        inputs, widths = _inputs(function), built_widths(function.body, [function.result])
        step = straight(list(operations(loop.body)), widths)
        latest_ps = target.budget_ps - target.part.fabric.gate_ps  # then comes the choice between a step and a load
        if step.depth > 1 or max(step.finish_ps.values()) > latest_ps:
            continue
        before, after = straight([*inputs, *head], widths), straight(tail, widths)
        inits = (carry.init for carry in loop.carries if carry.init in before.stages)
        late = (before.result_stage(init) + (before.finish_ps[init] > latest_ps) for init in inits)
        recurrence = Recurrence(loop, max(before.depth - 1, *late), loop.trips.integer, step, after)
        latency = recurrence.loads + recurrence.cycles + 1 + after.result_stage(function.result)
        name, finish_ps = _name(type, function.result), after.finish_ps[function.result]
        return OperatorPlan(name, inputs, function.result, before, widths, latency, finish_ps, recurrence)
    return None


def _lowered(function: Function, target: Target) -> Function:
    function = reduce_strength(function, Context(target=target))
    clean_up(function)
    return legalize(function, target)


def _inputs(function: Function) -> list[Op]:
    return [parameter.value for parameter in function.parameters if isinstance(parameter, Scalar)]


def _name(type: OperatorType, result: Op) -> str:
    words = [mnemonic(type), *map(str, type.operands), str(result.type.width)]
    words += ["bfloat"] * (BF16 in (type.attr if isinstance(type.attr, tuple) else [type.attr]))
    if isinstance(type.attr, Elementary) and type.attr.constant is not None:
        words.append(f"with_{type.attr.constant:x}")
    words += ["iterative"] * type.iterative + [f"after_{type.multiplexer_ps}ps"] * bool(type.multiplexer_ps)
    return "_".join(words)


def _product(type: OperatorType) -> Function:
    b = Builder(span := Span(__file__, 1))
    x, y = (b.leaf(Kind.INPUT, values, name) for values, name in zip(type.operands, "ab", strict=True))
    product = b.mul(x, y)
    result = b.wrap(product, type.product_bits, signed=True) if product.type.width > type.product_bits else product
    parameters: list[Parameter] = [Scalar(op.name, np.dtype(object), op, span) for op in (x, y)]
    return Function("mul", span, parameters, b.block, result)
