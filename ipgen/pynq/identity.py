"""Finds an IP among an overlay's instances, by what PYNQ has read from the `.hwh` file."""

from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

from ipgen.emit.vitis import vlnv
from ipgen.emit.vivado import component_xml
from ipgen.errors import DeviceError
from ipgen.interface.model import Interface

_REBUILD = "help: give the queue the IP that the bitstream was made from, with the same kernels and options"


def find_instance(interface: Interface, instances: Mapping[str, Any], name: str | None) -> str:
    """The name of the IP's instance. `instances` is what `Board.describe` gives."""
    known = ", ".join(instances) or "none"
    if name is None:
        names = [each for each, entry in instances.items() if _type_of(entry)[2] == interface.name]
        if not names:
            raise DeviceError(f"the overlay has no instance of {interface.name!r}; its instances are: {known}")
        if len(names) > 1:
            raise DeviceError(f"{' and '.join(names)} are instances of {interface.name!r}; pick one with name=")
        [name] = names
    if name not in instances:
        raise DeviceError(f"the overlay has no instance {name!r}; its instances are: {known}")
    _check(interface, name, instances[name])
    return name


def _type_of(entry: Mapping[str, Any]) -> list[str]:
    """Vendor, library, name and version."""
    return [*str(entry["type"]).split(":"), "", "", ""][:4]


def _check(interface: Interface, name: str, entry: Mapping[str, Any]) -> None:
    if entry["bytes"] < interface.control_bytes:
        raise DeviceError(
            f"{name} has {entry['bytes']:,} bytes of registers, and {interface.name!r} needs "
            f"{interface.control_bytes:,}\n{_REBUILD}"
        )
    own = _type_of(entry)
    if own[:2] != list(vlnv(interface)[:2]):
        return  # it is inside a wrapper of the user's, which tells nothing
    if own[2] != interface.name or interface.bus != "axi4":
        raise DeviceError(f"{name} is {own[2]!r} on axi4, not {interface.name!r} on {interface.bus}\n{_REBUILD}")
    # How Vivado lists a table is not known, so tables are left out.
    tables = [range(value.offset, value.end) for value in interface.live if value.shape]
    loaded, wanted = (
        {pair for pair in registers.items() if not any(pair[1] in table for table in tables)}
        for registers in (entry["registers"], _registers(interface))
    )
    if loaded and loaded != wanted:
        register, offset = min(loaded ^ wanted, key=lambda pair: pair[::-1])
        has, lacks = (name, "the IP") if (register, offset) in loaded else ("the IP", name)
        raise DeviceError(
            f"{name} is another build of {interface.name!r}: {has} has the register {register!r} at {offset:#x}, "
            f"and {lacks} does not\n{_REBUILD}"
        )


def _registers(interface: Interface) -> dict[str, int]:
    """Vivado copies them from the IP's `component.xml`."""
    registers = ElementTree.fromstring(component_xml(interface)).iterfind(".//{*}register")
    return {each.findtext("{*}name", ""): int(each.findtext("{*}addressOffset", "")) for each in registers}
