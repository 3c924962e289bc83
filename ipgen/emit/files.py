"""Which files describe an IP's interface."""

from ipgen.emit.board_spec import board_spec
from ipgen.emit.manifest import manifest
from ipgen.interface.model import Interface


def interface_files(interface: Interface) -> dict[str, str]:
    """The text of every file that follows from the interface alone, by name."""
    name = interface.name
    return {f"{name}.json": manifest(interface), "board_spec.xml": board_spec(interface)}
