"""How long each operation takes in a part's LUTs and carry chains."""

from collections.abc import Mapping
from math import ceil, log

from ipgen.ir.attributes import Callee, Masks
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.units import CachePort
from ipgen.passes.scalar.split import shift_steps
from ipgen.schedule.hard_blocks import hard_block_timing
from ipgen.schedule.live import flip_flop_timing
from ipgen.schedule.timing import Timing
from ipgen.targets import Target


class Delays:
    """Times the operations of one block, which must be asked for in program order."""

    def __init__(self, widths: Mapping[Op, int], target: Target) -> None:
        self.widths = widths
        self.target = target
        self.fabric = target.part.fabric
        self._masks: dict[Op, int] = {}

    def timing(self, op: Op) -> Timing:
        if timing := hard_block_timing(op, self.target):
            return timing
        lut = self.fabric.lut_ps
        match op.kind:
            case Kind.RECEIVE if not op.channel.pipe:
                return Timing(2 * lut, 0, self.fabric.gate_ps)  # its queue is the kernel's own, and close by
            case Kind.REQUEST if isinstance(op.attr, CachePort):
                return Timing(2 * lut)  # its hash goes straight into a RAM
            case Kind.NEXT | Kind.REPLY | Kind.RECEIVE | Kind.TRY_RECEIVE | Kind.TRY_SEND:
                return Timing(2 * lut, 0, lut)
            case Kind.FENCE | Kind.ADDRESS | Kind.PRINT:
                return Timing()
            case Kind.SAMPLE | Kind.UPDATE:
                return flip_flop_timing(op, self.fabric)
            case Kind.TRAP:
                return Timing(self.fabric.gate_ps)
            case Kind.EXTERN:  # nothing is known of its logic, so it has registers on both sides
                whole, latency = self.target.budget_ps, op.attr_as(Callee).latency
                return Timing(whole, latency, whole if latency else None)
            case Kind.SET | Kind.SEND | Kind.OPEN | Kind.REQUEST | Kind.WRITE | Kind.DRAIN | Kind.BOUND:
                return Timing(lut)
        self._masks[op] = self._result_mask(op)
        return Timing(self._logic_ps(op))

    def _logic_ps(self, op: Op) -> int:
        lut, gate = self.fabric.lut_ps, self.fabric.gate_ps
        a, b = op.operands[0], op.operands[-1]
        width = self.widths.get(op, op.type.width)
        widest = max(operand.type.width for operand in op.operands)
        constant = any(operand.kind is Kind.CONST for operand in op.operands)
        match op.kind:
            case Kind.WRAP | Kind.ASSUME:
                return 0
            case Kind.AND | Kind.XOR:
                return 0 if constant else gate
            case Kind.OR:
                return 0 if constant or not self._mask(a) & self._mask(b) else gate
            case Kind.SELECT:
                return gate if constant or width == 1 else lut
            case Kind.ADD | Kind.SUB:
                return self.adder_ps(width)
            case Kind.SHL | Kind.SHR:
                rows = min(shift_steps(b)[0].type.width, max(width, widest).bit_length())
                return 0 if b.kind is Kind.CONST else rows * lut * 5 // 6
            case Kind.EQ:
                return self._tree_ps(widest if constant else 2 * widest)
            case Kind.LT if b.constant == 0:
                return 0
            case Kind.LT:
                return lut if widest <= 3 else self.adder_ps(widest) + gate
            case Kind.MIN | Kind.MAX:
                return self.adder_ps(widest) + (gate if constant else lut)
            case Kind.BIT_LENGTH:
                return self._tree_ps(widest) + lut
            case Kind.PARITY:
                return self._tree_ps(max(mask.bit_count() for mask in op.attr_as(Masks).rows))
            case Kind.LOOKUP:
                return lut + gate * max((len(op.table.values) - 1).bit_length() - 4, 0)
        raise ValueError(f"{op.kind.name} must be lowered before it is scheduled")

    def _mask(self, value: Op) -> int:
        """The bits that may be set."""
        if value.kind is Kind.CONST:
            return value.integer
        return self._masks.get(value, -1) & (-1 if value.type.signed else (1 << value.type.width) - 1)

    def _result_mask(self, op: Op) -> int:
        a, b = op.operands[0], op.operands[-1]
        match op.kind:
            case Kind.SHL if b.kind is Kind.CONST:
                return self._mask(a) << b.integer
            case Kind.OR:
                return self._mask(a) | self._mask(b)
            case Kind.AND:
                return self._mask(a) & self._mask(b)
            case Kind.WRAP | Kind.ASSUME if not op.type.signed:
                return self._mask(a)
        return -1

    def adder_ps(self, width: int) -> int:
        fabric = self.fabric
        return fabric.lut_ps if width <= 3 else fabric.carry_start_ps + fabric.carry_bit_ps * width

    def _tree_ps(self, inputs: int) -> int:
        """Reducing this many bits to one."""
        return ceil(log(max(inputs, 2), self.fabric.lut_inputs)) * self.fabric.lut_ps * 5 // 6
