"""The signals by which a simulator, or a debug build's counters, see what a kernel's operations do."""

from typing import NamedTuple

from amaranth import Signal

from ipgen.hw.core.registers import Tap
from ipgen.hw.core.roles import access_name, subject
from ipgen.hw.core.sections import FLOW_CONTROL
from ipgen.hw.core.signals import control
from ipgen.ir.nodes import Function, Kind, Op, operations
from ipgen.ir.units import Unit
from ipgen.schedule.graph import BLOCKING


class Report(NamedTuple):
    """A PRINT or a TRAP `happens`, with that operand."""

    happens: Signal
    values: Signal


class Watched:
    """`waits` is high while an operation on a pipe holds up its stage, or with `on_memory` one on a unit."""

    def __init__(self, function: Function, *, on_memory: bool) -> None:
        self.waits: dict[Op, Signal] = {}
        self.taps: dict[Op, Tap] = {}
        self.reports: dict[Op, Report] = {}
        for op in operations(function.body):
            if op.kind in BLOCKING and (on_memory if isinstance(op.attr, Unit) else op.channel.pipe):
                self.waits[op] = control(f"waits_for_{subject(op)}", FLOW_CONTROL)
            elif op.kind in (Kind.SAMPLE, Kind.UPDATE):
                self.taps[op] = Tap(*(control(f"{access_name(op)}_{role}", FLOW_CONTROL) for role in Tap._fields))
            elif op.kind in (Kind.PRINT, Kind.TRAP):
                stem = f"{'print' if op.kind is Kind.PRINT else 'check'}_line{op.span.line}"
                values = Signal(op.operands[-1].type.width, name=f"{stem}_values")
                self.reports[op] = Report(
                    control(stem if op.kind is Kind.PRINT else f"{stem}_fails", FLOW_CONTROL), values
                )
