"""The timing of the operations that use a part's multipliers and RAMs.

Tools move a register into a hard block only if it has no reset and sits straight on the block's pins. So the registers
after a block are part of its operation, as latency. Those before a multiplier are the pipeline's own: its operands are
needed at the start of a stage.
"""

from ipgen.ir.attributes import Table
from ipgen.ir.nodes import Kind, Op
from ipgen.schedule.live import reads_ram
from ipgen.schedule.timing import Timing
from ipgen.targets import Target

_LOGIC_TABLE_ENTRIES = 64


def is_logic(table: Table) -> bool:
    """Whether a table is small enough to be read without a clock."""
    return len(table.values) <= _LOGIC_TABLE_ENTRIES


def hard_block_timing(op: Op, target: Target, *, recurrent: bool = False) -> Timing | None:
    """None if the operation uses no hard block.

    A block's registers cost no area, so it uses them as soon as it leaves no time for a level of logic. On a recurrence
    they cost cycles, so there it uses only those without which it would miss the clock.
    """
    part = target.part
    room_ps = target.budget_ps - (0 if recurrent else part.fabric.lut_ps)
    match op.kind:
        case Kind.MUL:
            return _product(target, room_ps, recurrent)
        case Kind.GET if op.storage.depth * op.storage.width <= part.ram.lut_ram_bits:
            return Timing(part.fabric.lut_ps, 1, 0)
        case Kind.GET:
            return _block_read(target, room_ps)
        case Kind.SAMPLE if reads_ram(op) and not recurrent:
            small = op.register.depth * op.register.width <= part.ram.lut_ram_bits
            return Timing(part.fabric.lut_ps, 1, 0) if small else _block_read(target, room_ps)
        case Kind.LOOKUP if not is_logic(op.table):
            return _block_read(target, room_ps)
    return None


def _product(target: Target, room_ps: int, recurrent: bool) -> Timing:
    dsp = target.part.dsp
    if not dsp.registers and dsp.multiply_ps > target.budget_ps and not recurrent:
        # The register after it must sit beside the block, so the long route comes in the next stage.
        return Timing(dsp.multiply_ps, 1, target.part.fabric.lut_ps)
    if not dsp.registers or dsp.multiply_ps <= room_ps:
        return Timing(dsp.multiply_ps)
    if recurrent and dsp.product_ps <= room_ps:
        return Timing(target.budget_ps, 1, dsp.product_ps)
    return Timing(target.budget_ps, dsp.registers, dsp.output_ps)


def _block_read(target: Target, room_ps: int) -> Timing:
    ram, address_ps = target.part.ram, target.part.fabric.lut_ps
    if ram.output_register and ram.block_read_ps > room_ps:
        return Timing(address_ps, 2, ram.registered_read_ps)
    return Timing(address_ps, 1, ram.block_read_ps)
