"""Takes an ECP5 SoC to a bitstream with the WebAssembly tools.

LiteX's own scripts cannot: they call the tools by other names, and with paths outside the one folder that they see.
"""

import contextlib
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from litex.soc.integration.builder import Builder

from ipgen import synth
from ipgen.area import RESOURCES, Area, excess
from ipgen.errors import Error
from ipgen.targets import Part
from ipgen.yowasp import PACKAGES, nextpnr_device, require, routed_timing, run_tool

_SMALLER = "--optimize area, or a larger --part"


@dataclass(frozen=True)
class Bitstream:
    """`area` is by the keys of `RESOURCES`. `mhz` is the fastest clock at which the routed SoC would work."""

    contents: bytes
    area: dict[str, int]
    mhz: float


def make_bitstream(
    soc: Any, top: str, part: Part, folder: Path, *, seed: int, tell: Callable[[str], None]
) -> Bitstream:
    """`folder` gets what LiteX's builder writes, with `csr.csv` and `gateware/TOP.v`, and the tools' files."""
    for tool in PACKAGES:
        require(tool)
    with contextlib.chdir(Path.cwd()):  # if the builder fails, it stays in its own folder
        Builder(soc, output_dir=str(folder), compile_software=False).build(build_name=top, run=False)

    tell("Synthesising")
    area = _synthesise(soc, top, folder)
    if too_much := excess(Area(**area), part):
        raise Error(f"the SoC does not fit the {part.name}: it needs {too_much}\nhelp: try {_SMALLER}")

    tell("Placing and routing")
    mhz = _route(soc, top, part, folder, seed)
    run_tool("ecppack", folder, "--compress", "routed.config", "--bit", "soc.bit")
    return Bitstream((folder / "soc.bit").read_bytes(), area, mhz)


def _synthesise(soc: Any, top: str, folder: Path) -> dict[str, int]:
    files = [Path(path).relative_to(folder) for path, *_ in soc.platform.sources]
    script = [f"read_verilog {'-sv ' * (file.suffix == '.sv')}{file.as_posix()}" for file in files]
    script += ['attrmap -tocase keep -imap keep="true" keep=1', f"synth_ecp5 -top {top} -json netlist.json"]
    run_tool("yosys", folder, "-q", "-p", "; ".join(script))
    netlist = json.loads((folder / "netlist.json").read_bytes())["modules"][top]
    cells = Counter(cell["type"] for cell in netlist["cells"].values())
    return {key: synth.count_cells(cells, getattr(synth.FAMILIES["ecp5"], key)) for key in RESOURCES}


def _route(soc: Any, top: str, part: Part, folder: Path, seed: int) -> float:
    _, _, grade, package = soc.platform.toolchain.nextpnr_ecp5_parse_device(soc.platform.device)
    chip = [f"--{nextpnr_device(part)}", "--package", package, "--speed", grade]
    files = f"--json netlist.json --lpf gateware/{top}.lpf --textcfg routed.config --report report.json".split()
    try:
        run_tool("nextpnr_ecp5", folder, *chip, *files, "--seed", str(seed), "--timing-allow-fail")
    except Error as error:
        raise Error(f"{error}\nhelp: if the part is nearly full, try {_SMALLER}") from None

    report, wanted = json.loads((folder / "report.json").read_bytes()), soc.sys_clk_freq / 1e6
    mhz, path = routed_timing(report)
    assert mhz is not None
    if mhz < wanted or any(clock["achieved"] < clock["constraint"] for clock in report["fmax"].values()):
        lines = [f"the routed SoC reaches {mhz:g} MHz, and misses its clock of {wanted:g}. Its longest path is"]
        remedy = "help: lower --soc-mhz; raise --clock-mhz, if the path is in the IP; or try another --seed"
        raise Error("\n".join([*lines, *(f"    {step}" for step in path), remedy]))
    return mhz
