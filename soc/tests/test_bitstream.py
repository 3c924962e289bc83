"""`ipgen bitstream`, as far as it goes without the minutes of Yosys and nextpnr. `make bitstream` runs those."""

import json
import re
from types import SimpleNamespace

import pytest
from litedram import init
from litedram.dfii import DFIInjector
from migen import Module, run_simulation

from ipgen.cli import main
from ipgen.errors import Error
from ipgen.litex import bitstream, sdram

KERNELS = """
from ipgen import Array, Pipe, i32, kernel

numbers = Pipe(i32)

@kernel
def clear(a: Array[i32]):
    a[:] = 0

@kernel
def emit(n: i32):
    numbers.write(n)
"""
PATH = {"from": "posedge clk", "to": "posedge clk", "path": [{"delay": 21.5, "net": "slow_net"}]}


class Tools:
    """Stands in for the tools, with the parts of their files that ipgen reads. Each must be given what it needs."""

    def __init__(self):
        self.cells, self.mhz, self.calls = {"LUT4": 100, "CCU2C": 10, "DP16KD": 2}, 61.0, {}

    def __call__(self, tool, folder, *arguments):
        self.calls[tool] = " ".join(arguments)
        if tool == "yosys":
            sources = re.findall(r"read_verilog (\S+);", arguments[-1])
            assert sorted(sources) == ["gateware/clear_soc.v", "ip/clear/clear.v"]
            assert all((folder / source).exists() for source in sources)
            kinds = [kind for kind, count in self.cells.items() for _ in range(count)]
            netlist = {"cells": {k: {"type": kind} for k, kind in enumerate(kinds)}}
            (folder / "netlist.json").write_text(json.dumps({"modules": {"clear_soc": netlist}}))
        elif tool == "nextpnr_ecp5":
            assert '"sdram_dq[15]"' in (folder / arguments[arguments.index("--lpf") + 1]).read_text()
            report = {"fmax": {"clk": {"achieved": self.mhz, "constraint": 50}}, "critical_paths": [PATH]}
            (folder / "report.json").write_text(json.dumps(report))
        else:
            (folder / arguments[-1]).write_bytes(b"bits")


@pytest.fixture
def tools(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernels.py").write_text(KERNELS)
    monkeypatch.setattr(bitstream, "run_tool", tools := Tools())
    return tools


def test_it_writes_the_bitstream_with_the_map_and_the_drivers(tools, tmp_path, capsys):
    assert main(["bitstream", "kernels.py:clear", "--part", "lfe5u-85f-6", "--seed", "7"]) == 0
    folder = tmp_path / "build/clear_ulx3s"
    assert (folder / "clear.bit").read_bytes() == b"bits"
    assert (folder / "clear_driver.py").exists() and (folder / "clear.json").exists()
    regions = (folder / "csr.csv").read_text()
    assert "clear_control,0x80000000,4096,io" in regions and "main_ram,0x40000000,33554432" in regions
    assert "config_l2_size" not in regions and re.search("config_identifier,clear [0-9a-f]{12} on", regions)
    assert re.search("--85k --package CABGA381 --speed 6 .* --seed 7", tools.calls["nextpnr_ecp5"])
    assert re.search(r"(?s)50 MHz.* 61\b.*120 LUTs.*2 block RAMs \(1%\)", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("change", "message", "last_tool"),
    [
        ({"mhz": 46.5}, r"(?s)reaches 46.5 MHz, and misses its clock of 50.*slow_net.*--soc-mhz", "nextpnr_ecp5"),
        ({"cells": {"MULT18X18D": 73}}, "does not fit the lfe5u-45f: it needs 73 DSPs of 72", "yosys"),
    ],
    ids=["timing", "room"],
)
def test_a_failure_leaves_the_earlier_bitstream(tools, tmp_path, capsys, change, message, last_tool):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/clear.bit").write_bytes(b"earlier")
    vars(tools).update(change)
    assert main(["bitstream", "kernels.py:clear", "-o", "out"]) == 1
    assert re.search(message, capsys.readouterr().err)
    assert list(tools.calls)[-1] == last_tool
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == {"clear.bit": b"earlier"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("kernels.py", "nothing on the board is connected to the stream ports 'numbers'"),
        ("kernels.py:clear --control wires", "controlled by wires"),
        ("kernels.py:clear --board zynq7000", "only be made for the board ulx3s"),
        ("kernels.py:clear --part xc7z020", "no ULX3S has the part xc7z020"),
        ("kernels.py:clear --soc-mhz nan", "from 20 to 100 MHz"),
        ("kernels.py:clear --soc-mhz 20 --baud 3000000", "from 1200 to 2500000"),
        ("kernels.py:clear --name sdram", "already has something named 'sdram'"),
        ("kernels.py:clear -o kernels.py", "cannot write the output"),
    ],
)
def test_what_cannot_work_is_refused_before_any_tool_runs(tools, capsys, arguments, message):
    assert main(["bitstream", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert not tools.calls


def test_a_tool_that_fails_is_quoted(tmp_path):
    with pytest.raises(Error, match=r"(?s)ecppack failed:.*open"):
        bitstream.run_tool("ecppack", tmp_path, "missing.config")


def test_the_sdram_gets_litedrams_sequence_and_then_the_controller(monkeypatch):
    phy = SimpleNamespace(memtype="SDR", cl=2, nphases=1)
    sequence = [(*step, delay // 100) for *step, delay in init.get_sdram_phy_init_sequence(phy, None)[0]]
    monkeypatch.setattr(sdram, "get_sdram_phy_init_sequence", lambda *_: (sequence, None))
    top, injector = Module(), DFIInjector(13, 2, 1, 16)
    controller = SimpleNamespace(settings=SimpleNamespace(phy=phy, timing=None))
    start_up = sdram.SdramStartUp(SimpleNamespace(dfii=injector, controller=controller))
    top.submodules += injector, start_up
    chip, cycles, commands = injector.master.p0, [], []

    def watch():
        yield injector.slave.p0.address.eq(0x123)
        for cycle in range(400):
            yield
            if not (yield start_up.done):
                assert (yield chip.cke)
                if not (yield chip.cs_n):
                    cycles.append(cycle)
                    commands.append(tuple((yield [chip.ras_n, chip.cas_n, chip.we_n, chip.address])))
        assert (yield chip.address) == 0x123

    run_simulation(top, watch())
    precharge, refresh = (0, 1, 0, 0x400), (0, 0, 1, 0)
    assert commands == [precharge, (0, 0, 0, 0x120), precharge, refresh, refresh, (0, 0, 0, 0x20)]
    gaps = [later - earlier for earlier, later in zip([0, *cycles], cycles, strict=False)]
    assert all(gap >= max(step[-1], 16) for gap, step in zip(gaps, sequence, strict=False))
