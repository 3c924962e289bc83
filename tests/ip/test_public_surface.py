"""What users rely on from one release to the next. A change here is a change of the contract."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest

import ipgen
from tests.ip.samples import double, flip, frame, vadd
from tests.packaging.verilog_ports import verilog_ports

NAMES = """
    build IP kernel Memory Local Cache Pipe Item local address_of pipeline unroll State Register concurrently extern
    Array i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 Int UInt Fixed Shape kernel_from
    Queue Buffer LocalAccessor cosim Error CompileError BoardError LaunchError SimulationError Mismatch CompileWarning
    Hardware DeviceError DeviceWarning
"""


def test_the_public_names():
    assert sorted(ipgen.__all__) == sorted(NAMES.split())
    assert all(hasattr(ipgen, name) for name in ipgen.__all__)


def test_the_options_of_build():
    _, *options = inspect.signature(ipgen.build).parameters.values()
    assert {option.kind for option in options} == {inspect.Parameter.KEYWORD_ONLY}
    assert {option.name: option.default for option in options} == {
        **{"name": None, "bus": "axi4", "control": "registers", "board": None, "part": None, "clock_mhz": 100},
        **{
            "data_width": None,
            "address_width": None,
            "max_burst": None,
            "latency": None,
            "debug": False,
            "split_banks": False,
            "optimize": "balanced",
        },
    }


def test_a_file_of_kernels_loads_neither_the_compiler_nor_the_simulator():
    program = "import ipgen, sys; print(*{'amaranth', 'cocotb', 'ipgen.frontend'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


@pytest.mark.parametrize(
    ("name", "kernels", "bus"),
    [("vadd", [vadd], "axi4"), ("video", [frame, double, flip], "avalon")],
    ids=["axi4", "avalon"],
)
def test_the_ports_registers_and_manifest(tmp_path, name, kernels, bus):
    ipgen.build(*kernels, name=name, bus=bus).write(tmp_path)
    promised = json.loads(Path(__file__).with_name(f"{name}.json").read_text())
    assert json.loads((tmp_path / f"{name}.json").read_text()) == promised
    ports = {port["name"]: (port["direction"], port["width"]) for port in promised["ports"]}
    assert verilog_ports(tmp_path / f"{name}.v", name) == ports
