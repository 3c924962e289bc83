"""How a live register is held, and so how long it takes to read and write.

A short one is flip-flops. A long one is a RAM, with a copy in flip-flops of each element that is read at a constant
index. Where a pipeline also writes that RAM, its reads *snoop*: they follow every write until their results are due, so
an update such as `counts[k] += 1` happens within one stage, and no write of the host's can come between.
"""

from math import ceil, log

from ipgen.ir.attributes import LiveRegister
from ipgen.ir.nodes import Kind, Op
from ipgen.schedule.timing import Timing
from ipgen.targets import Fabric

SNOOPING = Timing(setup_ps=0, latency=2, output_ps=0)

_MOST_IN_FLIP_FLOPS = 32  # elements


def in_ram(register: LiveRegister) -> bool:
    return register.depth > _MOST_IN_FLIP_FLOPS


def reads_ram(op: Op) -> bool:
    return op.kind is Kind.SAMPLE and in_ram(op.register) and op.operands[-1].kind is not Kind.CONST


def writes_ram(op: Op) -> bool:
    """It waits for a cycle whenever the host writes, since the two share a port."""
    return op.kind is Kind.UPDATE and in_ram(op.register)


def flip_flop_timing(op: Op, fabric: Fabric) -> Timing:
    """Of a write, or of a read that needs no RAM."""
    choices = 1 if op.operands[-1].kind is Kind.CONST else op.register.depth
    if op.kind is Kind.UPDATE:
        return Timing(fabric.gate_ps if choices == 1 and not writes_ram(op) else fabric.lut_ps)
    return Timing(ceil(log(choices, 4)) * fabric.lut_ps)
