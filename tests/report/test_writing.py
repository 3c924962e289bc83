"""What goes into the page, and when."""

import json
import linecache
import re
import runpy
import webbrowser
from pathlib import Path

import numpy as np
import pytest

import ipgen
from ipgen import cli, synth
from ipgen.emit.report import schedule
from ipgen.emit.report.registers import register_map
from ipgen.errors import Span
from ipgen.report import LoopReport, Step
from tests.compiler.snippets import kernel_of
from tests.report.kernels import gather, split

SOURCE = """from ipgen import Array, Pipe, i32, kernel

results = Pipe(i32)
twice = lambda x: (
    2 * x)

@kernel
def emit(values: Array[i32]):  # déjà vu
    for value in values:
        results.write(twice(value))
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("emit.py").write_text(SOURCE, "utf-8")
    return tmp_path / "emit.py"


def page_after(command):
    assert cli.main(command.split()) == 0
    return Path("build/emit/report.html").read_text("utf-8")


def test_a_folder_keeps_its_simulation_and_synthesis_until_the_verilog_changes(source, monkeypatch):
    def synthesize(verilog, *_, **__):
        return synth.Synthesis("ecp5", "a part", synth.digest(verilog), {}, 4321, 0, 0, 0)

    monkeypatch.setattr(synth, "synthesize", synthesize)
    assert "cycles simulated" not in page_after("build emit.py")
    simulated = page_after("sim emit.py --size 50 -o build/emit")
    assert "cycles simulated" in simulated
    assert page_after("build emit.py") == simulated
    both = page_after("synth emit.py -o build/emit")
    assert "cycles simulated" in both
    assert "<b>4,321</b> LUTs" in both
    assert page_after("report emit.py -o build/emit") == both
    changed = page_after("build emit.py --data-width 128")
    assert "cycles simulated" not in changed
    assert "4,321" not in changed


@pytest.mark.parametrize("damage", ["", "[]", '{"%s": {"ports": {}}}'])
def test_a_damaged_record_of_a_simulation_is_left_out(source, damage):
    clean = page_after("build emit.py")
    digest = synth.digest(Path("build/emit/emit.v").read_text())
    Path("build/emit/emit_sim.json").write_text(damage.replace("%s", digest))
    assert page_after("build emit.py") == clean


@pytest.mark.parametrize("has_browser", [True, False])
def test_report_opens_the_page_or_says_where_it_is(source, monkeypatch, capsys, has_browser):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or has_browser)
    page_after("report emit.py --open --json")
    printed = capsys.readouterr()
    assert opened == [(source.parent / "build/emit/report.html").as_uri()]
    assert ("found no browser" in printed.err) != has_browser
    assert json.loads(printed.out)["kernels"][0]["name"] == "emit"


def test_the_page_depends_on_no_folder_and_on_no_way_of_saving_the_source(source, tmp_path):
    clean = page_after(f"build {source}")
    assert "déjà vu" in clean
    assert re.findall(r"<script|<link|src=|https?:|@import|url\([^#]", clean) == []
    other = tmp_path / "elsewhere" / "emit.py"
    other.parent.mkdir()
    other.write_text(SOURCE.replace("    ", "\t"), "utf-8-sig", newline="\r\n")
    assert page_after(f"build {other}") == clean


@pytest.mark.parametrize("edited", ["", "def broken(:\n"])
def test_an_ip_is_written_even_if_its_source_has_gone(source, edited):
    ip = ipgen.build(runpy.run_path(str(source))["emit"])
    source.write_text(edited)
    linecache.checkcache()
    ip.write("out")
    assert "Schedule of" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(("bus", "first"), [("axi4", "control"), ("avalon", "status")])
def test_the_register_map_has_the_manifests_addresses(bus, first, tmp_path):
    ip = ipgen.build(split, gather, bus=bus, name="ip")
    ip.write(tmp_path)
    _, kernel = json.loads((tmp_path / "ip.json").read_text())["kernels"]
    autorun, entries = (register_map(ip._interface, kernel) for kernel in ip._interface.kernels)
    wanted = sorted((kernel["base"] + register["offset"], register["bits"]) for register in kernel["registers"])
    assert autorun == []
    assert (entries[0].address, entries[0].name) == (0x1000, first)
    assert [(entry.address, entry.bits) for entry in entries[-len(wanted) :]] == wanted


def test_a_chart_of_thousands_of_steps_stays_small_and_keeps_the_critical_one():
    steps = [Step("read", f"a{n % 100}", Span("k.py", n % 7), n // 10, n % 3, n == 5000) for n in range(20_000)]
    chart = schedule.chart(LoopReport(Span("k.py", 0), 3, 2002, steps=tuple(steps), cuts=(640,)))
    rows = [row for _, rows in chart.lines for row in rows]
    assert (len(rows), chart.columns, chart.stages_per_column) == (7, 63, 32)
    assert [bar.columns for row in rows for bar in row.bars if bar.critical] == [chart.cycle] == [range(15, 16)]
    assert chart.queues == [20]


def test_the_page_shows_the_fill_of_a_ping_pong_pair_whose_depth_is_0(tmp_path):
    body = "t = np.zeros(4, u8)\nt[n & 3] = n\nconcurrently(lambda: blocks.write(t), lambda: take(a))"
    prelude = "blocks = Pipe(u8, shape=4)\ndef take(a):\n a[:4] = blocks.read()"
    ip = ipgen.build(kernel_of(tmp_path, "(a: Array[u8], n: u8)", body, prelude))
    ipgen.cosim(ip, np.zeros(4, np.uint8), 3, simulator="icarus")
    ip.write(tmp_path / "ip")
    assert '<code>blocks</code><td class="count">1 of 1<' in (tmp_path / "ip/report.html").read_text("utf-8")
