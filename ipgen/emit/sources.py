"""The Verilog files that make up an IP."""

from ipgen.interface.model import Interface


def verilog_files(interface: Interface) -> dict[str, bool]:
    """Whether each is SystemVerilog, by its name. The IP's own comes first, and then the user's."""
    return {f"{interface.name}.v": False} | {file.name: file.name.endswith(".sv") for file in interface.externs}
