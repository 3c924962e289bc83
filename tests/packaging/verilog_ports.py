"""Reads a module's ports from Verilog text, without any help from ipgen."""

import re


def verilog_ports(path, module):
    """Each port's direction and width, by name."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", path.read_text(), flags=re.DOTALL)
    header = re.search(rf"\bmodule {module}\s*\((.*?)\);", text, re.DOTALL)[1]
    ports = [
        re.fullmatch(r"(in|out)put\s+(?:wire|reg)?\s*(?:\[(\d+):0\])?\s*(\w+)", port.strip())
        for port in header.split(",")
    ]
    return {port[3]: (port[1], int(port[2] or 0) + 1) for port in ports}
