"""The primitives of a whole design. A module is counted once for each pattern of inputs that its instances have."""

from collections.abc import Hashable, Mapping

from ipgen.emit.verilog.netlist import Netlist, nodes_of
from ipgen.estimate.blast import Blaster, Circuit, Inputs, Owner
from ipgen.estimate.cover import cover
from ipgen.estimate.families import Family
from ipgen.estimate.gates import Kind, Tally


def tally(netlists: Mapping[str, Netlist], top: str, family: Family, owner: Owner) -> dict[Hashable, Tally]:
    """By owner. All of an instance belongs to the owner of its output."""
    counted: dict[object, Tally] = {}
    # Multipliers by like constants have partial products in common, and each of those is a DSP.
    inlined = {name: netlist for name, netlist in netlists.items() if name != top and _multiplies(netlist)}

    def count(module: str, given: Inputs, owner: Owner) -> dict[Hashable, Tally]:
        circuit = Circuit(family, inlined, instance)
        for _ in range(max((bit >> 1 for bits in given.values() for bit in bits), default=0)):
            circuit.gates.fresh(Kind.WIRE)
        outputs = Blaster(netlists[module], circuit, given, owner).outputs
        return cover(circuit.gates, [bit for bits in outputs.values() for bit in bits], family)

    def instance(module: str, inputs: Inputs) -> Tally:
        if module not in netlists:
            return Tally()  # it is the user's
        nodes = {0: 0}
        pattern = {
            port: tuple(2 * nodes.setdefault(bit >> 1, len(nodes)) + (bit == 1) for bit in bits)
            for port, bits in inputs.items()
        }
        key = module, *pattern.items()
        if key not in counted:
            counted[key] = sum(count(module, pattern, lambda *_: None).values(), Tally())
        return counted[key]

    return count(top, {}, owner)


def _multiplies(netlist: Netlist) -> bool:
    pending = [node.attr.value for scope in netlist.top.walk() for node in scope.wires]
    pending += [node for scope in netlist.top.walk() for node in nodes_of(scope.clocked)]
    seen = set()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += node.args
    return any(node.op in ("*", "s*") for node in seen)
