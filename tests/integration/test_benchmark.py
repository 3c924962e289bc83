"""The benchmark's own testbench counts cycles, and notices a wrong result. A record holds figures."""

import dataclasses
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import duel, estimates, hold, kernels, measure, stream_duel
from benchmarks.datapaths import DATAPATHS, ITEMS
from benchmarks.measure import ROOT, compile_design
from benchmarks.suite import BENCHMARKS, LATENCY, N
from ipgen import Array, i32, kernel


@kernel
def all_ones(a: Array[i32], out: Array[i32], n: i32):
    for k in range(256):
        out[k] = 1


def test_the_duel_checks_the_result_and_counts_from_start_to_the_last_response(tmp_path):
    benchmark = BENCHMARKS["histogram"]
    folder = compile_design("with_ipgen", "histogram", "axi4", tmp_path).folder
    assert N + 256 + 2 * LATENCY < duel.cycles(benchmark, folder) < 1.05 * benchmark.limit

    all_ones.__name__ = kernels.histogram.__name__
    with pytest.raises(AssertionError, match="computes something else"):
        duel.cycles(dataclasses.replace(benchmark, kernel=all_ones), folder)


def test_a_stream_is_checked_to_the_bit_and_its_cycles_are_kept_until_the_verilog_changes(tmp_path, monkeypatch):
    built = compile_design("with_ipgen", "fmul", "axi4", tmp_path)

    def cycles():
        return measure.measure("fmul", "with_ipgen", "axi4", built, area=False, route=False).cycles

    first = cycles()
    assert ITEMS < first < 1.02 * ITEMS

    nearly = dataclasses.replace(DATAPATHS["fmul"], function=lambda x: np.nextafter(x[:, :1] * x[:, 1:], 0))
    with pytest.raises(AssertionError, match="computes something else"):
        stream_duel.cycles(nearly, built.folder)

    monkeypatch.setattr(stream_duel, "cycles", lambda *_: 1)
    assert cycles() == first
    with (built.folder / "fmul.v").open("a") as verilog:
        verilog.write("\n")
    assert cycles() == 1


EARLIER = {"fir": {"cycles": 1000, "luts": 1000, "dsps": 0, "compile_seconds": 2.0}}


@pytest.mark.parametrize(
    ("figure", "held", "worse"),
    [("cycles", 1000, 1001), ("luts", 1030, 1031), ("dsps", 0, 1), ("compile_seconds", 2.5, 2.51)],
)
def test_a_figure_is_held_up_to_its_allowance(figure, held, worse):
    assert list(hold.regressions(EARLIER, {"fir": {figure: held}})) == []
    [complaint] = hold.regressions(EARLIER, {"fir": {figure: worse}})
    assert complaint.startswith(f"fir: {figure} rose")


def test_a_figure_with_nothing_to_compare_is_not_held():
    assert len(list(hold.regressions(EARLIER, {"fir": {"flip_flops": 1}, "echo": {"cycles": 1}}))) == 2


def test_a_run_is_recorded_and_fails_against_a_better_one(tmp_path, capsys):
    earlier, record = tmp_path / "earlier.json", tmp_path / "record.json"
    earlier.write_text(json.dumps({"vadd_3_ports": {"cycles": N, "compile_seconds": 1000}}))
    options = ["--kernels", "vadd_3_ports", "--runs", "1", "--no-synth", "-o", str(tmp_path)]
    assert hold.main([str(record), "--against", str(earlier), *options]) == 1
    cycles = json.loads(record.read_text())["vadd_3_ports"]["cycles"]
    assert N < cycles < 1.05 * N
    assert capsys.readouterr().out.endswith(f"Not held:\nvadd_3_ports: cycles rose from {N:,} to {cycles:,}\n")


@pytest.mark.parametrize("text", [None, "", "[]", '{"fir": 1}', '{"fir": {"cycles": "9"}}'])
def test_a_bad_earlier_record_is_refused_before_any_work(tmp_path, capsys, text):
    earlier = tmp_path / "earlier.json"
    if text is not None:
        earlier.write_text(text)
    with pytest.raises(SystemExit):
        hold.main([str(tmp_path / "record.json"), "--against", str(earlier)])
    assert str(earlier) in capsys.readouterr().err


def test_the_ipgen_in_pythonpath_is_the_one_measured(tmp_path):
    (tmp_path / "ipgen.py").write_text("raise SystemExit('the other ipgen')")
    command = [sys.executable, "-m", "benchmarks.with_ipgen", "fir", str(tmp_path), "axi4"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.stderr == "the other ipgen\n"


def test_the_estimates_errors_go_into_the_manual(tmp_path, monkeypatch):
    page = tmp_path / "docs" / "report.md"
    page.parent.mkdir()
    page.write_bytes((ROOT / "docs" / "report.md").read_bytes())
    estimate = SimpleNamespace(luts=150, flip_flops=90, dsps=3, block_rams=2)
    real = SimpleNamespace(luts=100, flip_flops=100, dsps=1, block_rams=2)
    monkeypatch.setattr(estimates, "ROOT", tmp_path)
    monkeypatch.setattr(estimates, "run_all", lambda tasks, jobs: [(estimate, real)] * len(tasks))
    monkeypatch.setattr(sys, "argv", ["estimates", "--docs"])
    estimates.main()
    [row] = [line for line in page.read_text("utf-8").splitlines() if line.startswith("| Lattice ECP5")]
    assert [cell.strip() for cell in row.split("|")[2:-1]] == ["50%", "+50% to +50%", "-10% to -10%", "2", "0"]
