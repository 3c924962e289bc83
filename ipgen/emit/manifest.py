"""`<name>.json`: all that another tool needs to drive the IP."""

import json
from typing import Any

import numpy as np

from ipgen.emit.checks import portable_checks
from ipgen.emit.dtypes import members, plain, portable, sized_facts
from ipgen.emit.sources import verilog_files
from ipgen.interface.live import KeptState, LiveValue
from ipgen.interface.model import Interface, KernelInterface, MemoryPort, Register, StreamPort
from ipgen.interface.pins import CLOCK, CONTROL, INTERRUPT, RESET_N, PinGroup, pin_groups, stream_pins
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import LocalArgument, Parameter, Scalar
from ipgen.lang.numbers.dtypes import sized_type
from ipgen.lang.state import Lasting

FORMAT = 1  # rises only when a key changes its meaning or goes
_KINDS = {Scalar: "scalar", Global: "global", LocalArgument: "local"}
# What an absent key means.
_USUAL = {
    "contiguous_writes": False,
    "write_ack": False,
    "coherent": False,
    "secure": True,
    "bank": None,
    "stripe_bytes": 0,
}


def manifest(interface: Interface) -> str:
    name, bus = interface.name, interface.bus
    groups = pin_groups(interface)
    calls = {group.name: group for group in groups if group.kind == "call"}
    live_pins = {group.port: group for group in groups if isinstance(group.port, LiveValue)}
    wired = interface.control == "wires"
    content: dict[str, Any] = {
        "format": FORMAT,
        "name": name,
        "top": name,
        "files": list(verilog_files(interface)),
        "clock": CLOCK[bus],
        "clock_mhz": interface.clock_mhz,
        **({"part": str(interface.chosen_part)} if interface.chosen_part else {}),
        "reset_n": RESET_N[bus],
        "interrupt": None if wired else INTERRUPT[bus],
        "control": {"bus": bus, "prefix": None if wired else CONTROL[bus], "style": interface.control},
        "memories": [_memory(port) for port in interface.buses],
        "streams": [_stream(port, interface) for port in interface.streams],
        "kernels": [_kernel(kernel, interface, calls.get(kernel.name)) for kernel in interface.kernels],
        "ports": [
            {"name": pin.name, "direction": pin.direction, "width": pin.width} for group in groups for pin in group.pins
        ],
    }
    if interface.live and not wired:
        content["control"] |= {"bytes": interface.control_bytes, "word_order": "lowest_first"}
    for index, kernel in enumerate(interface.kernels if interface.debug else ()):
        words = {role: _place(word, live_pins.get(word)) for role, word in interface.debug_words(index).items()}
        content["kernels"][index]["debug"] = words | {"checks": [check._asdict() for check in portable_checks(kernel)]}
    extras = {
        "live": [_live(value, interface, live_pins.get(value)) for value in interface.live if value.register],
        "states": [_state(state, interface) for state in interface.states],
        "externs": [{"file": file.name, "modules": file.modules} for file in interface.externs],
    }
    content |= {key: items for key, items in extras.items() if items}
    return json.dumps(content, indent=2) + "\n"


def _type(dtype: np.dtype) -> dict[str, Any]:
    return {"dtype": portable(dtype)} | ({"sized": facts} if (facts := _sized(dtype)) else {})


def _sized(dtype: np.dtype) -> dict[str, Any] | None:
    return sized_facts(sized) if (sized := sized_type(dtype)) else None


def _place(value: LiveValue, pins: PinGroup | None) -> dict[str, Any]:
    if pins is None:
        return {"offset": value.offset, "stride": value.stride, "bits": value.bits}
    return {"ports": {pin.role: pin.name for pin in pins.pins}, "bits": value.bits}


def _contents(declared: Lasting) -> dict[str, Any]:
    """One initial value stands for a whole table of equal ones."""
    elements = np.ascontiguousarray(declared.initial).reshape(-1)
    rows = elements.view(np.uint8).reshape(len(elements), -1)
    initial = plain(elements[0]) if (rows == rows[0]).all() else plain(elements)
    return {**_type(declared.dtype), "shape": declared.shape, "initial": initial}


def _live(value: LiveValue, interface: Interface, pins: PinGroup | None) -> dict[str, Any]:
    assert value.register is not None
    labels = [interface.label(kernel) for kernel in interface.kernels]
    return {
        "name": value.register.name,
        "identifier": value.name,
        **_place(value, pins),
        "writer": None if value.writer is None else labels[value.writer],
        "readers": [labels[reader] for reader in value.readers],
        **_contents(value.register.declared),
    }


def _state(state: KeptState, interface: Interface) -> dict[str, Any]:
    return {"name": state.name, "kernel": interface.label(interface.kernels[state.kernel]), **_contents(state.declared)}


def _memory(port: MemoryPort) -> dict[str, Any]:
    keys = ("buffer_location", "kind", "bus", "prefix", "data_width", "address_width", "max_burst", "latency")
    more = ("reads", "writes", "waitrequest_allowance", "base")
    content = {key: getattr(port, key) for key in keys + more}
    content["last_address"] = port.base + port.size - 1  # a size can be 2**64, which few readers of JSON can hold
    return content | {key: getattr(port, key) for key, usual in _USUAL.items() if getattr(port, key) != usual}


def _stream(port: StreamPort, interface: Interface) -> dict[str, Any]:
    content: dict[str, Any] = {
        "name": port.channel.name,
        "direction": port.direction,
        "bus": interface.bus,
        "prefix": port.prefix,
        "data_width": port.data_width,
        **_type(port.dtype),
        "packets": port.packets,
    }
    if port.pipe.lanes:
        content["lanes"] = port.pipe.lanes
    names = {pin.role: pin.name for pin in stream_pins(port)}
    for role, fields in port.sideband_pins.items():
        offset = 0
        for name, dtype, bits in fields:
            place = {**_type(dtype), "port": names[role], "offset": offset, "bits": bits}
            content.setdefault("sidebands", {})[name] = place
            offset += bits
    return content


def _kernel(kernel: KernelInterface, interface: Interface, call: PinGroup | None) -> dict[str, Any]:
    function = kernel.function
    content: dict[str, Any] = {
        "name": interface.label(kernel),
        "base": kernel.base,
        "autorun": function.autorun,
        "arguments": [_argument(parameter) for parameter in function.parameters],
        "result": None if function.result_dtype is None else portable(function.result_dtype),
        "registers": [_register(register, interface, call) for register in kernel.registers],
    }
    if (result := function.result_dtype) is not None:
        sized = [_sized(each) for each in (members(result) if function.returns_tuple else [result])]
        if any(sized):
            content["result_sized"] = sized if function.returns_tuple else sized[0]
    if function.returns_tuple:
        content["returns_tuple"] = True
    if (grid := function.grid) is not None:
        content["nd_range"] = {
            "dimensions": len(grid.global_size),
            "max_group_size": grid.max_group_size if grid.grouped else None,
            "local_bytes": grid.local_bytes,
        }
    if call is not None:
        handshake = [pin for pin in call.pins if pin.role != "result" and not pin.role.startswith("arg_")]
        content["handshake"] = {pin.role: pin.name for pin in handshake}
    return content


def _argument(parameter: Parameter) -> dict[str, Any]:
    content = {"name": parameter.name, "kind": _KINDS[type(parameter)], **_type(parameter.dtype)}
    if not isinstance(parameter, Scalar):
        content["rank"] = len(parameter.shape)
        content |= {"shape": parameter.fixed} if parameter.fixed else {}
    if isinstance(parameter, Global):
        content |= {"read": parameter.read, "written": parameter.written}
    if isinstance(parameter, LocalArgument):
        content["max_size"] = parameter.max_size
    return content


def _register(register: Register, interface: Interface, call: PinGroup | None) -> dict[str, Any]:
    content = {key: getattr(register, key) for key in ("role", "arg", "axis", "offset", "bits")}
    if isinstance(register.drives, Global):
        content["buffer_location"] = interface.port_of[register.drives].buffer_location
    if call is not None:
        content["port"] = call["result" if register.role == "return" else f"arg_{register.name}"].name
    return {key: value for key, value in content.items() if value is not None}
