"""Area and clock, from Yosys and nextpnr. Vendor tools will give other figures; these are for comparing designs."""

import dataclasses
import hashlib
import json
import math
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from ipgen.targets import Part, find_part
from ipgen.yowasp import nextpnr_device, routed_timing, run_tool


@dataclass(frozen=True)
class Family:
    """Each resource is a weighted sum of cells, each by the longest stem that starts its type's name."""

    part: str
    command: str
    luts: Mapping[str, float]
    flip_flops: Mapping[str, float]
    block_rams: Mapping[str, float]
    dsps: Mapping[str, float]


_AMD_LUTS = (
    {"LUT": 1, "INV": 1, "SRL": 1, "RAM32X1S": 1, "RAM64X1S": 1, "RAM128X1S": 2, "RAM32X1D": 2, "RAM64X1D": 2}
    | {"RAM32M": 4, "RAM64M": 4, "RAM256X1S": 4, "RAM128X1D": 4}
    | {"RAM32M16": 8, "RAM64M8": 8, "RAM32X16DR8": 8, "RAM64X8SW": 8, "RAM512X1S": 8, "RAM256X1D": 8}
)

# LUTs include those that serve as carry logic or as RAM. Block RAMs are of 18 Kbit, or 10 Kbit on Cyclone V.
FAMILIES = {
    "ecp5": Family(
        "Lattice ECP5",
        "synth_ecp5",
        luts={"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
        flip_flops={"TRELLIS_FF": 1},
        block_rams={"DP16KD": 1},
        dsps={"MULT18X18D": 1},
    ),
    "xilinx": Family(
        "AMD 7 series",
        "synth_xilinx -flatten -noiopad -family xc7",
        luts=_AMD_LUTS,
        flip_flops={"FD": 1},
        block_rams={"RAMB18": 1, "RAMB36": 2},
        dsps={"DSP48": 1},
    ),
    "ultrascale": Family(
        "AMD UltraScale+",
        "synth_xilinx -flatten -noiopad -family xcup",
        luts=_AMD_LUTS,
        flip_flops={"FD": 1},
        block_rams={"RAMB18": 1, "RAMB36": 2},
        dsps={"DSP48": 1},
    ),
    "intel": Family(
        "Altera Cyclone V",
        "synth_intel_alm -noiopad -family cyclonev",
        luts={"MISTRAL_ALUT": 1, "MISTRAL_NOT": 1, "MISTRAL_MLAB": 1},
        flip_flops={"MISTRAL_FF": 1},
        block_rams={"MISTRAL_M10K": 1},
        dsps={"MISTRAL_MUL27": 1, "MISTRAL_MUL18": 1 / 2, "MISTRAL_MUL9": 1 / 3},
    ),
}

_PLACE = "--package CABGA381 --out-of-context --seed 1 --timing-allow-fail"


@dataclass(frozen=True)
class Synthesis:
    """`mhz` covers the paths between the design's own registers. It is None if the design was not routed."""

    family: str
    part: str
    verilog_sha256: str
    cells: dict[str, int]
    luts: int
    flip_flops: int
    block_rams: int
    dsps: int
    mhz: float | None = None
    critical_path: list[str] = dataclasses.field(default_factory=list)  # each net, after its arrival time
    lut_levels: int | None = None  # the most LUTs in series between registers, on AMD's families


def synthesize(
    verilog: str,
    top: str,
    family: str = "ecp5",
    *,
    route: bool = True,
    part: Part | None = None,
    externs: Mapping[str, bytes] | None = None,
) -> Synthesis:
    """Only an ECP5 design that fits is placed and routed: on `part` if that is an ECP5, else on the default part.

    `externs` has the user's own Verilog files, by safe names.
    """
    target = FAMILIES[family]
    chip = part if part and part.family.synthesis == "ecp5" else find_part()
    room = dataclasses.asdict(chip.room)
    title = f"{target.part}-{nextpnr_device(chip)}, speed {chip.grade}" if family == "ecp5" else target.part
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "design.v").write_text(verilog, "utf-8")
        (folder / "extern").mkdir()
        reads = ""
        for file, contents in (externs or {}).items():
            (folder / "extern" / file).write_bytes(contents)
            reads += f"read_verilog {'-sv ' * file.endswith('.sv')}extern/{file}; "
        script = f"read_verilog design.v; {reads}{target.command} -top {top}; write_json netlist.json"
        run_tool("yosys", folder, "-q", "-p", script)
        netlist = json.loads((folder / "netlist.json").read_bytes())["modules"][top]
        cells = Counter(cell["type"] for cell in netlist["cells"].values() if cell["type"] != "$scopeinfo")
        area = {resource: count_cells(cells, getattr(target, resource)) for resource in room}
        mhz, path = None, []
        if route and family == "ecp5" and all(area[resource] <= room[resource] for resource in room):
            place = [f"--{nextpnr_device(chip)}", "--speed", chip.grade, *_PLACE.split()]
            run_tool("nextpnr_ecp5", folder, *place, "--json", "netlist.json", "--report", "report.json")
            mhz, path = routed_timing(json.loads((folder / "report.json").read_bytes()))
    levels = _lut_levels(netlist) if target.luts is _AMD_LUTS else None
    counts = dict(sorted(cells.items()))
    design = digest(verilog, externs)
    return Synthesis(family, title, design, counts, **area, mhz=mhz, critical_path=path, lut_levels=levels)


def digest(verilog: str, externs: Mapping[str, bytes] | None = None) -> str:
    theirs = b"".join(hashlib.sha256(contents).digest() for contents in (externs or {}).values())
    return hashlib.sha256(verilog.encode() + theirs).hexdigest()


def load(folder: Path, name: str, verilog: str, externs: Mapping[str, bytes] | None = None) -> list[Synthesis]:
    """The saved results for this very Verilog. A file that is missing or damaged holds none."""
    return [result for result in _saved(folder, name) if result.verilog_sha256 == digest(verilog, externs)]


def save(folder: Path, name: str, result: Synthesis) -> None:
    """Keep a result beside a build, with those of other families for the same Verilog."""
    kept = {old.family: old for old in _saved(folder, name) if old.verilog_sha256 == result.verilog_sha256}
    kept[result.family] = result
    records = [dataclasses.asdict(kept[family]) for family in sorted(kept)]
    (folder / f"{name}_synth.json").write_text(json.dumps(records, indent=1) + "\n", "utf-8")


def _saved(folder: Path, name: str) -> list[Synthesis]:
    try:
        return [Synthesis(**record) for record in json.loads((folder / f"{name}_synth.json").read_bytes())]
    except (OSError, ValueError, TypeError):
        return []


def count_cells(cells: Mapping[str, int], weights: Mapping[str, float]) -> int:
    def weight(kind: str) -> float:
        return weights.get(max((stem for stem in weights if kind.startswith(stem)), key=len, default=""), 0)

    return math.ceil(sum(count * weight(kind) for kind, count in cells.items()))


def _lut_levels(netlist: Any) -> int:
    """Carry chains, inverters and the multiplexers between LUTs pass a path on, but do not lengthen it."""
    inputs: dict[int, list[int]] = {}
    from_lut: set[int] = set()
    for cell in netlist["cells"].values():
        if cell["type"].startswith(("LUT", "INV", "CARRY", "MUXF")):
            pins: dict[str, list[int]] = {"input": [], "output": []}
            for port, bits in cell["connections"].items():
                pins[cell["port_directions"][port]] += bits
            inputs |= dict.fromkeys(pins["output"], pins["input"])
            from_lut.update(pins["output"] if cell["type"].startswith("LUT") else ())
    levels: dict[int, int] = {}
    for bit in TopologicalSorter(inputs).static_order():
        levels[bit] = max((levels[source] for source in inputs.get(bit, ())), default=0) + (bit in from_lut)
    return max(levels.values(), default=0)
