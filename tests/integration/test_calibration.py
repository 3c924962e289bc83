"""The DRAM model stays close to LiteDRAM, and the tuning stays worth having."""

import pytest

import ipgen
from benchmarks.dram import on_model
from benchmarks.dram.cases import CASES, MEMORIES

# Cycles from start to interrupt on LiteDRAM 2024.12 in Verilator, as `make bench-dram` printed them. There each kernel
# is one of sixteen in an IP. If the hardware changes on purpose, run that again.
RECORDED = [
    ("litex_sdr32", "copy, one bank", 8_759),
    ("litex_sdr32", "copy, stride 8", 5_566),
    ("ulx3s", "write, stride 4,096", 3_764),
    ("litex_ddr3", "read, stride 4,096", 4_380),
]


@pytest.mark.parametrize(("board", "name", "cycles"), RECORDED)
def test_the_model_gives_litedrams_cycles(board, name, cycles):
    [launch] = [case.launch for case in CASES if case.name == name]
    ip = ipgen.build(launch.kernel, board=board, clock_mhz=MEMORIES[board].clock_mhz)
    [outcome] = on_model.run(ip, [launch], simulator="icarus")
    assert outcome.cycles == pytest.approx(cycles, rel=0.03)
