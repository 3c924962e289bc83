"""`kernel.xml`: the IP as an RTL kernel of AMD's Vitis."""

from xml.etree.ElementTree import Element, SubElement

from ipgen.emit.dtypes import c_struct, c_type
from ipgen.emit.text import xml_text
from ipgen.interface.control import Axi
from ipgen.interface.model import KERNEL_SPAN, Interface, KernelInterface
from ipgen.interface.names import Namespace
from ipgen.interface.pins import CONTROL, pin_groups
from ipgen.ir.attributes import Global

_SCALAR, _GLOBAL, _STREAM = 0, 1, 4  # addressQualifier
_CONTROL_ADDRESS_BITS = 16


def vlnv(interface: Interface) -> tuple[str, str, str, str]:
    """The vendor, library, name and version by which AMD's tools know the IP."""
    return "user.org", "ipgen", interface.name, "1.0"


def vitis_objection(interface: Interface) -> str | None:
    """Why Vitis cannot link an IP on AXI4, by the interface requirements of UG1393 and UG1701. None if it can."""
    if interface.control == "wires" and interface.launched:
        return "Vitis links only AXI interfaces, and the IP is started by wires"
    if interface.control == "wires" and interface.live:
        return f"Vitis links only AXI interfaces, and {interface.live[0].name} is on wires"
    for port in interface.memories:
        if port.bus != "axi4":
            return f"Vitis links only AXI interfaces, and {port.prefix} is Avalon-MM"
        if port.banks:
            return f"Vitis joins an argument to one port, and location {port.buffer_location} has several"
    if {port.address_width for port in interface.memories} not in (set(), {32}, {64}):
        widths = ", ".join(f"{port.prefix} has {port.address_width}" for port in interface.memories)
        return f"Vitis needs 64 address bits on every memory port, or 32 on a Zynq-7000, and {widths}"
    if interface.control == "registers" and control_range(interface) > 1 << _CONTROL_ADDRESS_BITS:
        if interface.live:
            return (
                f"Vitis allows {_CONTROL_ADDRESS_BITS} control address bits, and the IP's kernels and live values "
                f"need {(control_range(interface) - 1).bit_length()}"
            )
        return (
            f"Vitis allows {_CONTROL_ADDRESS_BITS} control address bits, which hold the registers of "
            f"{(1 << _CONTROL_ADDRESS_BITS) // KERNEL_SPAN} kernels, and the IP has {len(interface.kernels)}"
        )
    return None


def control_range(interface: Interface) -> int:
    """The bytes that the control port's address reaches."""
    return 1 << next(group for group in pin_groups(interface) if group.kind == "control")["araddr"].width


def register_name(interface: Interface, kernel: KernelInterface, name: str) -> str:
    return name if len(interface.kernels) == 1 else f"{kernel.name}_{name}"


def kernel_xml(interface: Interface) -> str:
    has_registers = interface.control == "registers"
    # XRT can launch one kernel, with its map at offset 0. Any other IP is the host program's to drive.
    managed = has_registers and interface.launched == interface.kernels[:1]
    root = Element("root", versionMajor="1", versionMinor="6")
    kernel = SubElement(
        root,
        "kernel",
        name=interface.name,
        language="ip_c",
        vlnv=":".join(vlnv(interface)),
        attributes="",
        preferredWorkGroupSizeMultiple="0",
        workGroupSize="1",
        interrupt=str(has_registers).lower(),
        hwControlProtocol="ap_ctrl_hs" if managed else "user_managed" if has_registers else "ap_ctrl_none",
    )
    kernel.extend([_ports(interface), _arguments(interface)])
    return xml_text(root)


def _ports(interface: Interface) -> Element:
    ports = Element("ports")
    addressable = [
        (port.prefix, "master", (1 << port.address_width) - 1, port.data_width) for port in interface.memories
    ]
    if interface.control == "registers":
        addressable.insert(0, (CONTROL["axi4"], "slave", control_range(interface), Axi.WORD_BITS))
    for name, mode, reach, width in addressable:
        SubElement(
            ports,
            "port",
            name=name,
            mode=mode,
            range=_hex(reach),
            dataWidth=str(width),
            portType="addressable",
            base="0x0",
        )
    for stream in interface.streams:
        mode = "read_only" if stream.direction == "in" else "write_only"
        SubElement(ports, "port", name=stream.prefix, mode=mode, dataWidth=str(stream.data_width), portType="stream")
    return ports


def _arguments(interface: Interface) -> Element:
    arguments, names = Element("args"), Namespace()

    def add(name: str, qualifier: int, port: str, offset: int, size: int, type: str) -> None:
        """XRT writes whole words, so only the host's size of a small scalar is less."""
        attributes = {"name": names.claim(name), "addressQualifier": str(qualifier), "id": str(len(arguments))}
        attributes |= {"port": port, "size": _hex(size + -size % 4), "offset": _hex(offset), "hostOffset": "0x0"}
        SubElement(arguments, "arg", attributes, hostSize=_hex(size), type=type)

    for kernel in interface.launched:
        for register in kernel.registers:
            name, offset = register_name(interface, kernel, register.name), kernel.base + register.offset
            if isinstance(array := register.drives, Global):
                add(name, _GLOBAL, interface.port_of[array].prefix, offset, 8, f"{c_type(array.dtype)}*")
            elif register.role != "return":
                dtype = kernel.dtype_of(register)
                type = f"{interface.name}_{name}_t" if c_struct(dtype) is not None else c_type(dtype)
                add(name, _SCALAR, CONTROL["axi4"], offset, register.bits // 8, type)
    for stream in interface.streams:
        add(stream.prefix, _STREAM, stream.prefix, 0, stream.data_width // 8, "void*")
    return arguments


def _hex(value: int) -> str:
    return f"0x{value:X}"
