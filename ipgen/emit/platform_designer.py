"""`<name>_hw.tcl`: the IP as a component of Intel's Platform Designer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ipgen.emit.sources import verilog_files
from ipgen.emit.text import render
from ipgen.interface.model import Interface, MemoryPort, StreamPort
from ipgen.interface.names import Namespace
from ipgen.interface.pins import CLOCK, CONTROL, RESET_N, Pin, PinGroup, pin_groups

_CLOCKED = {"associatedClock": CLOCK["avalon"], "associatedReset": RESET_N["avalon"]}
# The default unit of an address differs between hosts and agents, so both state theirs.
# The control agent has no fixed wait: it times itself by `waitrequest` and `readdatavalid`, one read at a time.
_CONTROL_AGENT = {
    "addressUnits": "WORDS",
    "addressAlignment": "DYNAMIC",
    "maximumPendingReadTransactions": 1,
    "readLatency": 0,
    "readWaitTime": 0,
    "writeWaitTime": 0,
    "setupTime": 0,
    "holdTime": 0,
    "timingUnits": "Cycles",
    "isMemoryDevice": False,
}
_AVALON_HOST = {
    "addressUnits": "SYMBOLS",
    "burstcountUnits": "WORDS",
    "burstOnBurstBoundariesOnly": False,
    "linewrapBursts": False,
    "readWaitTime": 0,
}
_AXI_HOST = {"readIssuingCapability": 16, "writeIssuingCapability": 16, "combinedIssuingCapability": 16}


@dataclass(frozen=True)
class _Port:
    """One `add_interface`. `type` includes the direction."""

    name: str
    type: str
    properties: dict[str, str | int | bool]
    pins: tuple[Pin, ...]


def hw_tcl(interface: Interface) -> str:
    groups = pin_groups(interface)
    names = Namespace(group.name for group in groups if group.bus_pins)  # a register may be named like a stream
    ports = [port for group in groups for port in _ports(group, names)]
    return render("hw.tcl.j2", name=interface.name, ports=ports, files=verilog_files(interface))


def _ports(group: PinGroup, names: Namespace) -> Iterator[_Port]:
    if group.bus_pins:
        yield _Port(group.name, *_type_and_properties(group), group.bus_pins)
    # Conduits connect only if all their signals match, so each other wire is one.
    for pin in group.pins:
        if pin not in group.bus_pins:
            name = names.claim(pin.name) if group.kind == "live" else pin.name
            yield _Port(name, "conduit end", {**_CLOCKED}, (replace(pin, role="data"),))


def _sideband_properties(port: StreamPort) -> dict[str, str | int]:
    pins = port.sideband_pins
    channel_bits = min(sum(field.bits for field in pins.get("channel", ())), 31)  # the property is a Java integer
    names = [f"{name}{bit if bits > 1 else ''}" for name, _, bits in pins.get("error", ()) for bit in range(bits)]
    descriptor = {"errorDescriptor": ",".join(reversed(names))} if names else {}  # the highest bit comes first
    return {"maxChannel": (1 << channel_bits) - 1, **descriptor}


def _type_and_properties(group: PinGroup) -> tuple[str, dict[str, str | int | bool]]:
    port = group.port
    if isinstance(port, MemoryPort):
        if port.bus == "axi4":
            return "axi4 start", {**_CLOCKED, **_AXI_HOST}
        allowance = {"waitrequestAllowance": port.waitrequest_allowance} if port.waitrequest_allowance else {}
        return "avalon start", {**_CLOCKED, **_AVALON_HOST, **allowance}
    if isinstance(port, StreamPort):
        return f"avalon_streaming {'sink' if port.direction == 'in' else 'source'}", {
            **_CLOCKED,
            "dataBitsPerSymbol": port.symbol_bits,
            "symbolsPerBeat": port.data_width // port.symbol_bits,
            "firstSymbolInHighOrderBits": False,  # byte 0 of an element is in the lowest bits
            "readyLatency": 0,
            **_sideband_properties(port),
        }
    if group.kind == "control":
        return "avalon end", {**_CLOCKED, **_CONTROL_AGENT}
    if group.kind == "interrupt":
        return "interrupt end", {**_CLOCKED, "associatedAddressablePoint": CONTROL["avalon"]}
    if group.kind == "reset":
        return "reset end", {"associatedClock": CLOCK["avalon"], "synchronousEdges": "BOTH"}
    return "clock end", {}
