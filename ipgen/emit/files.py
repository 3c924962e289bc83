"""Which files describe an IP's interface."""

from ipgen.emit.board_spec import board_spec
from ipgen.emit.drivers import c_header, python_driver
from ipgen.emit.manifest import manifest
from ipgen.emit.platform_designer import hw_tcl
from ipgen.emit.sources import verilog_files
from ipgen.emit.text import render
from ipgen.emit.vitis import kernel_xml, vitis_objection
from ipgen.emit.vivado import component_xml
from ipgen.interface.model import Interface
from ipgen.interface.pins import pin_groups


def interface_files(interface: Interface) -> dict[str, str]:
    """The text of every file that follows from the interface alone, by name."""
    name = interface.name
    files = {
        f"{name}.json": manifest(interface),
        "board_spec.xml": board_spec(interface),
        f"{name}.core": render("core.j2", name=name, files=verilog_files(interface)),
        f"{name}.veo": render(
            "instance.veo.j2", name=name, files=verilog_files(interface), groups=pin_groups(interface)
        ),
    }
    if interface.control == "registers":
        files[f"{name}.h"] = c_header(interface)
        files[f"{name}_driver.py"] = python_driver(interface)
    if interface.bus == "avalon":
        files[f"{name}_hw.tcl"] = hw_tcl(interface)
    else:
        files["component.xml"] = component_xml(interface)
        if vitis_objection(interface) is None:
            files["kernel.xml"] = kernel_xml(interface)
    return files
