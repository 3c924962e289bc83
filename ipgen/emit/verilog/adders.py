"""Finds sums that feed other sums.

Yosys merges those into one tree of full adders, built from plain LUTs. On an FPGA that is about twice the size of the
carry chains that it replaces, so the wire between the two is marked to be kept.
"""

from collections.abc import Iterable

from ipgen.emit.verilog.graph import Node
from ipgen.emit.verilog.netlist import Wire


def wires_between_adders(nodes: Iterable[Node]) -> set[Wire]:
    found = (_wire_from_adder(operand) for node in nodes if _is_adder(node) for operand in node.args)
    return {wire for wire in found if wire is not None}


def _is_adder(node: Node) -> bool:
    """A single bit joins another sum for free, as its carry."""
    return node.op in ("+", "-") and all(operand.bounds()[1] > 1 for operand in node.args)


def _wire_from_adder(node: Node) -> Wire | None:
    """The first wire that an adder's result takes on its way to being the low bits of `node`."""
    wire = None
    while not _is_adder(node):
        # A value that is younger than its wire closes a loop.
        if node.op == "wire" and node.attr.value is not None and node.attr.value.serial < node.serial:
            wire, node = node.attr, node.attr.value
        elif node.op == "cat" or (node.op == "slice" and node.attr == 0):
            node = node.args[0]
        else:
            return None
    return wire
