"""Writes a board as `board_spec.xml`, in the form that oneAPI's IP authoring flow generates."""

import dataclasses
from xml.etree.ElementTree import Element, SubElement

from ipgen.board.model import Board, BoardMemory
from ipgen.board.timing import Timing

_CONTROL_WINDOW = 0x100000  # bytes, as in every published spec


def board_element(board: Board) -> Element:
    root = Element("board", version="0.9", name=board.name)
    for memory in board.memories:
        root.append(_memory(memory))
    resources = SubElement(SubElement(root, "device", device_model=board.device or "none"), "used_resources")
    for resource in ("alms", "ffs", "dsps", "rams"):
        SubElement(resources, resource, num="0")
    SubElement(SubElement(root, "host"), "kernel_config", start="0x0", size=hex(_CONTROL_WINDOW))
    interfaces = SubElement(root, "interfaces")
    SubElement(interfaces, "interface", name="board", port="kernel_cra", type="host", width="64", misc="0")
    SubElement(interfaces, "interface", name="board", port="kernel_irq", type="irq", width="1")
    SubElement(interfaces, "kernel_clk_reset", clk="board.kernel_clk", reset="board.kernel_reset")
    channels = SubElement(root, "channels")
    for channel in board.channels:
        kind = "streamsource" if channel.direction == "in" else "streamsink"
        name, width = channel.name, str(channel.width)
        SubElement(channels, "interface", name="board", port=name, type=kind, width=width, chan_id=name)
    return root


def _memory(memory: BoardMemory) -> Element:
    element = Element("global_mem", name=memory.name)
    if memory.id is not None:
        element.set("id", str(memory.id))
    if memory.default:
        element.set("default", "1")
    allocations = [word for kind, word in (("host", "host,shared"), ("device", "device")) if kind in memory.kinds]
    element.attrib |= {"max_bandwidth": "0", "config_addr": "0x0", "allocation_type": ",".join(allocations)}
    if memory.address_width is not None:
        element.set("address_width", str(memory.address_width))
    if memory.interleaved_bytes:
        element.set("interleaved_bytes", str(memory.interleaved_bytes))
    for number, (base, size) in enumerate(memory.banks):
        element.append(_bank(memory, f"mem{memory.name}" + f"_bank{number}" * (len(memory.banks) > 1), base, size))
    if memory.timing:
        element.append(_timing(memory.timing))
    return element


def _bank(memory: BoardMemory, name: str, base: int, size: int) -> Element:
    bank = Element(
        "interface",
        name=memory.name,
        type="agent",
        width=str(memory.data_width),
        maxburst=str(memory.max_burst),
        address=hex(base),
        size=hex(size),
        latency=str(memory.latency or 0),
        waitrequest="1",
    )
    if memory.waitrequest_allowance:
        bank.set("waitrequest_allowance", str(memory.waitrequest_allowance))
    if memory.write_ack:
        bank.set("bsp_avmm_write_ack", "1")
    if memory.readable == memory.writable:
        bank.set("port", f"{name}_rw")
    else:
        direction = "r" if memory.readable else "w"
        SubElement(bank, "port", name=f"{name}_{direction}", direction=direction)
    return bank


def _timing(timing: Timing) -> Element:
    element = Element(timing.tag)
    for field in dataclasses.fields(timing):
        if (value := getattr(timing, field.name)) != field.default:
            element.set(field.name, "1" if value is True else str(value).removesuffix(".0"))
    return element
