"""Estimates how long an operation of the source will take, for the passes that run before it is lowered."""

from math import ceil, log2

from ipgen.ir.nodes import Kind, Op
from ipgen.ir.ops import PURE
from ipgen.passes.scalar.digits import FEW_DIGITS, signed_digits
from ipgen.schedule.delays import Delays
from ipgen.schedule.instances import OPERATORS
from ipgen.schedule.scheduler import Scheduler
from ipgen.targets import Target

_RECIPROCAL_ADDERS = 2  # that correct a quotient which was found as a product


def estimate_cycles(target: Target, op: Op) -> float:
    """Whole cycles for an operator, and a fraction of one for logic."""
    delays, budget = Delays({}, target), target.budget_ps
    constant = op.operands[-1].constant
    if op.kind in (Kind.FLOORDIV, Kind.MOD) and constant is not None:
        width = op.operands[0].type.width
        return (_product_ps(delays, width, width) + _RECIPROCAL_ADDERS * delays.adder_ps(width)) / budget
    if op.kind in OPERATORS:
        plan = Scheduler(target).operator(op)
        return plan.latency + 1 if plan.latency else plan.finish_ps / budget
    if op.kind is Kind.MUL:
        digits = FEW_DIGITS + 1 if constant is None else len(signed_digits(constant, op.type.width))
        if digits <= FEW_DIGITS:
            return (digits - 1) * delays.adder_ps(op.type.width) / budget
        return _product_ps(delays, *(operand.type.width for operand in op.operands)) / budget
    if op.kind not in PURE and op.kind is not Kind.GET:
        return 0
    timing = delays.timing(op)
    return timing.latency + (timing.setup_ps + (timing.output_ps or 0)) / budget


def _product_ps(delays: Delays, one: int, other: int) -> int:
    dsp = delays.target.part.dsp
    tiles = ceil(max(one, other) / (dsp.wide_bits - 1)) * ceil(min(one, other) / (dsp.narrow_bits - 1))
    return dsp.multiply_ps + ceil(log2(tiles)) * delays.adder_ps(one + other)
