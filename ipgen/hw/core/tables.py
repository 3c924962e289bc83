"""Constant tables as ROMs."""

from amaranth import Module, Shape, Value
from amaranth.lib.memory import Memory

from ipgen.hw.amaranth_internals import rom
from ipgen.ir.attributes import Table
from ipgen.ir.types import Range
from ipgen.schedule.hard_blocks import is_logic

_BLOCK = {"ram_style": "block", "rom_style": "block"}


def rom_of(table: Table, *, in_block: bool = False) -> Memory:
    values = Range(min(table.values), max(table.values))
    return rom(Shape(values.width, values.signed), table.values, _BLOCK if in_block else None)


def read(m: Module, memory: Memory, table: Table, advance: Value, index: Value) -> Value:
    """Through a port of its own. A table that is too large for logic gives its word after `advance`."""
    port = memory.read_port(domain="comb" if is_logic(table) else "sync")
    m.d.comb += port.addr.eq(index)
    if not is_logic(table):
        m.d.comb += port.en.eq(advance)
    return port.data
