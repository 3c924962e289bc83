"""Finds the operations that are too slow for one clock, and has them split."""

from collections.abc import Mapping

from ipgen.analysis.counters import Counters
from ipgen.analysis.widths import built_widths
from ipgen.ir.nodes import Block, Function, Loop, Op, loops_in, operations
from ipgen.passes.scalar.cleanup import clean_up, replace_loop
from ipgen.passes.scalar.split import SPLITTABLE, LoopSplitter, Splitter
from ipgen.schedule.delays import Delays
from ipgen.targets import Target

NARROWEST_LIMB = 8  # bits. Most of a shorter adder's delay is in entering and leaving the carry chain


def legalize(function: Function, target: Target) -> Function:
    """`function` itself, if all of it fits."""
    splitter = Splitter(function.span)
    widths = built_widths(function.body, function.outputs)
    if not _prepare(splitter, function.body, widths, target):
        return function
    function = splitter.function(function)
    clean_up(function)
    return function


def legalize_loop(loop: Loop, target: Target) -> Block | None:
    """None if all of it fits."""
    splitter = LoopSplitter(loop)
    widths = built_widths([loop], [carry.final for carry in loop.carries])
    return replace_loop(splitter) if _prepare(splitter, [loop], widths, target) else None


def _prepare(splitter: Splitter, block: Block, widths: Mapping[Op, int], target: Target) -> bool:
    """Whether there is anything to split."""
    fabric = target.part.fabric
    delays = Delays(widths, target)
    # A limb has a bit for its carry at each end, and a register's load follows it.
    adder_bits = (target.budget_ps - fabric.gate_ps - fabric.carry_start_ps) // fabric.carry_bit_ps - 2
    adder_bits = max(adder_bits, 2 * NARROWEST_LIMB)
    limit_ps = max(target.budget_ps, delays.adder_ps(adder_bits + 2) + fabric.gate_ps, 2 * fabric.lut_ps)

    def too_slow(op: Op) -> bool:
        return delays.timing(op).setup_ps > limit_ps

    slow = [op for op in operations(block) if op.kind in SPLITTABLE and too_slow(op)]
    if slow:
        loops = (loop for loop in loops_in(block) if loop.innermost)
        control = {op for loop in loops for op in Counters(loop).control}
        slow = [op for op in slow if op not in control]
        splitter.prepare(block, slow, too_slow, adder_bits, widths)
    return bool(slow)
