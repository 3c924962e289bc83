"""Registers, records, stages, debug builds and the user's own Verilog on the command line and in the report."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pytest

from ipgen.cli import main

SOURCE = """\
import numpy as np
from ipgen import Array, Pipe, Register, State, concurrently, extern, i16, i32, kernel, pipeline, u16

POINT = np.dtype([("x", i16), ("y", i16)])
gain, taps, calls, history = Register(i16, 1), Register(i16, shape=3), Register(i32), State(i32, 5, shape=100)
direct = Pipe(i32, 2)


@kernel
def stretch(p: POINT, k: i32) -> tuple[i32, POINT]:
    calls.value += 1
    history[k] += 1
    return i32(p["x"]) * gain.value + taps[k] + history[0], p


def produce(n):
    seed = i32(1)
    for _ in range(n // 40):
        for k in range(80):
            seed = seed + k ^ 5
            if k < 40:
                direct.write(seed)


def consume(out):
    for i in pipeline(range(len(out)), ii=2):
        out[i] = direct.read()


@kernel
def bursty(out: Array[i32]):
    concurrently(lambda: produce(len(out)), lambda: consume(out))


@extern("mine.v", latency=1)
def square(x: u16) -> u16:
    return int(x) ** 2 & 0xFFFF


@kernel
def squared(x: u16) -> u16:
    return square(x)
"""
MODULE = """module square(input clk, input enable, input [15:0] x, output reg [15:0] result);
  always @(posedge clk) if (enable) result <= x * x;
endmodule
"""


@pytest.fixture
def ipgen(tmp_path, monkeypatch, capsys):
    """Runs a command beside `live.py`, and returns what it printed, with single spaces."""
    monkeypatch.chdir(tmp_path)
    Path("live.py").write_text(SOURCE)
    Path("mine.v").write_text(MODULE)

    def run(command, status=0):
        returned = main(command.split())
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return re.sub(" +", " ", printed.out + printed.err)

    return run


def page():
    return html.unescape(re.sub(r"(<[^>]*>|\s)+", " ", Path("out/report.html").read_text("utf-8")))


def test_sim_sets_registers_and_shows_them_with_results_and_counters(ipgen):
    printed = ipgen("sim live.py:stretch --debug -a p=(3,-4) -a k=2 -a gain=10 -a taps=1,2,7 -o out")
    assert "(42, (x=3, y=-4))" in printed and "calls 1" in printed and "taps [1 2 7]" in printed
    assert re.search(r"Pipe stalls\s+─+\s+stretch [1-9]\d+ 0 0", printed)
    assert np.load("out/register.taps.npy").tolist() == [1, 2, 7]
    for text in (
        "0x1000 calls int32 written by stretch",
        "ram, State",
        "once after reset",
        "live.py:13",
        "stretch_fault",
    ):
        assert text in page()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-a p=3,4,5", "is not a tuple of x, y"),
        ("-a gain=40000", "is not a value of type int16"),
        ("-a taps=1,2", "a list of them in the shape (3,)"),
        ("-a taps=[", "a list of them in the shape (3,)"),
        ("-a k=3 --debug", "live.py:13"),
    ],
)
def test_sim_refuses_a_wrong_register_record_or_index(ipgen, arguments, message):
    assert message in ipgen(f"sim live.py:stretch {arguments}", status=1)


def test_sim_and_the_report_advise_a_depth_and_show_the_stages(ipgen):
    printed = ipgen("sim live.py:bursty --size 400 --latency 8 -o out")
    advice = re.search(r"help: (the writer of the pipe 'direct' .* depth=\d+)", printed)[1]
    assert advice in page()
    assert "bursty, stage 1 produce(len(out)) II 1" in page() and "bursty, stage 2 consume(out) II 2" in page()
    assert "stage 2 consume(out); reads direct" in ipgen("report live.py:bursty")


def test_synth_counts_the_users_verilog_and_a_change_to_it_outdates_the_figures(ipgen):
    ipgen("sim live.py:squared --control wires -o out")
    ipgen("synth live.py:squared --control wires --no-route -o out")
    [saved] = json.loads(Path("out/squared_synth.json").read_text())
    assert saved["dsps"] == 1 and "cycles simulated" in page() and saved["part"] in page()
    Path("mine.v").write_text(MODULE.replace("x * x", "x"))
    assert "leaves out your own Verilog: square in mine.v" in ipgen("build live.py:squared --control wires -o out")
    assert "cycles simulated" not in page() and saved["part"] not in page()


def test_explore_passes_debug_on_and_simulates_again_when_the_users_verilog_changes(ipgen):
    command = "explore live.py:squared --optimize balanced --debug --simulator icarus -o out"
    ipgen(command)
    assert "--debug" in json.loads(Path("out/explore.json").read_text())["points"][0]["build"]
    Path("mine.v").write_text(MODULE.replace("x * x", "x"))
    assert "cached" not in ipgen(command, status=1)
