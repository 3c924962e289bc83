"""How a host calls the kernels: through one of the vendors' register maps, or over wires."""

from ipgen.hw.control.avalon import AvalonRegisters
from ipgen.hw.control.axi import AxiRegisters
from ipgen.hw.control.call import Call
from ipgen.hw.control.wires import AvalonWires, AxiWires

__all__ = ["REGISTERS", "WIRES", "Call"]

REGISTERS = {"axi4": AxiRegisters, "avalon": AvalonRegisters}
WIRES = {"axi4": AxiWires, "avalon": AvalonWires}
