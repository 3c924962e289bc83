"""Whole IPs on the DRAM and PCIe models: their cycles, the choice of a model, and what a run reports."""

from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, Cache, LaunchError, Pipe, Queue, SimulationError, cosim, i32, kernel
from ipgen.board.catalog import builtin_boards
from ipgen.cli import main
from ipgen.runtime.commands import Launch
from ipgen.runtime.rtl.options import Hardships, Options
from ipgen.runtime.rtl.watchdog import Watchdog
from tests.runtime.kernels import add_into, build, increment

each_bus = pytest.mark.parametrize("bus", ["axi4", "avalon"])


@pytest.fixture
def edited(tmp_path):
    """A built-in board's spec, with some attributes replaced."""

    def edited(board, *changes):
        text = builtin_boards()[board].read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "board_spec.xml").write_text(text)
        return tmp_path / "board_spec.xml"

    return edited


def count_up(ip, words=300, **options):
    return cosim(ip, np.arange(words, dtype=i32), simulator="icarus", **options).cycles


def lost(ip):
    [port] = ip._activity.ports.values()
    return {cost.cause: cost for cost in port.costs}


def test_cycles_do_not_depend_on_where_python_put_the_arguments():
    ip, pool = build(add_into, board="litex_sdr32"), np.zeros(3000, i32)
    orders = (pool[:300], pool[300:]), (pool[-300:], pool[:-300])
    low, high = (cosim(ip, *arrays, simulator="icarus").cycles for arrays in orders)
    assert low == high


def test_a_board_picks_its_model_unless_a_latency_or_the_ideal_one_is_asked_for():
    ip = build(increment, board="litex_sdr32")
    on_dram, ideal = count_up(ip), count_up(ip, memory_model="ideal")
    assert ip._activity.ports[0].model == "ideal" and not lost(ip)
    assert ideal < 2 * 300 < on_dram
    assert count_up(ip, latency=10) == ideal
    assert count_up(ip, latency=300, memory_model="board") > on_dram + 300
    assert ip._activity.ports[0].model == "DRAM"
    with pytest.raises(LaunchError, match="memory_model must be 'board' or 'ideal', not 'dram'"):
        Queue(ip, memory_model="dram")


@each_bus
def test_short_bursts_are_grouped_so_that_the_bus_seldom_turns(edited, bus):
    ip = ipgen.build(add_into, bus=bus, board=edited("litex_sdr32", ('maxburst="128"', 'maxburst="8"')))
    run = cosim(ip, np.arange(1024, dtype=i32), np.ones(1024, i32), simulator="icarus")
    assert run.traffic[0].write_bursts == 1024 // 8
    assert lost(ip)["turnarounds"].count <= 2 * 1024 // 128 + 4
    assert run.cycles < 1.15 * 3 * 1024
    assert sum(cost.cycles for cost in lost(ip).values()) == pytest.approx(run.cycles - 3 * 1024, abs=60)


@each_bus
def test_too_few_tags_limit_a_stream(edited, bus):
    @kernel
    def total(a: Annotated[Array[i32], ipgen.Memory(0, kind="host")]) -> i32:
        return a[::16].sum(dtype=i32)

    ip = ipgen.build(total, bus=bus, board=edited("pcie_card", ('tags="256"', 'tags="2"'), ('"800"', '"100"')))
    requests = 16
    cycles = count_up(ip, requests * 512 // 4)
    assert requests / 2 * 100 < cycles < (requests / 2 + 2) * 100
    assert lost(ip)["waits for a tag"].count == requests - 2
    assert ip._activity.ports[0].model == "PCIe, uncalibrated"


def test_a_copy_is_no_faster_than_its_link(edited):
    ip = ipgen.build(increment, board=edited("pcie_card", ("31508", "1600")))
    with Queue(ip) as queue:
        copy = queue.copy(queue.malloc_device(4096, i32), np.zeros(4096, i32))
        queue.wait()
    assert copy.cycles == 800 + 32 * (512 + 24) // 16


def test_a_slow_dram_is_not_taken_for_a_hang(edited):
    @kernel
    def one_a_row(a: Array[i32]) -> i32:
        return a[0] + a[2048] + a[4096] + a[6144] + a[8192]

    slow = ('t_rcd="20"', 't_rcd="10000"'), ('t_rp="20"', 't_rp="10000"'), ("7812.5", "100000")
    ip = ipgen.build(one_a_row, board=edited("litex_sdr32", *slow))
    cycles = count_up(ip, 8193)
    assert cycles > 9 * 1000

    def check_one_line(model):
        watchdog = Watchdog(ip, None, Options(None, 0, 0, None, None, Hardships(), model))
        watchdog.check(
            0, cycles, [Launch(0, ip._interface.kernels[0].function, {"a": np.zeros(8193, i32)}, lines=1)], []
        )

    check_one_line("board")
    with pytest.raises(SimulationError, match="does not end"):
        check_one_line("ideal")


found = Pipe(i32, depth=2)


@kernel
def search(a: Annotated[Array[i32], Cache(0)], out: Array[i32]):
    for k in range(3):
        for i in range(len(a)):
            if a[i] == 50 * k:
                break
            out[i] = a[i]
            found.write(a[i])
        a[50 * k] = -1  # the next search must see this


@pytest.mark.parametrize(("bus", "burst"), [("axi4", "4"), ("avalon", "128")])
def test_groups_do_not_hold_up_early_exits_dependences_or_a_stalled_stream(edited, bus, burst):
    ip = ipgen.build(search, bus=bus, board=edited("litex_sdr32", ('maxburst="128"', f'maxburst="{burst}"')))
    with Queue(ip, check=True, stall=0.3, simulator="icarus") as queue:
        a, out = queue.malloc_shared(400, i32), queue.malloc_shared(400, i32)
        a[:] = np.arange(400)
        queue.submit(search, a, out)
        assert list(queue.read(found, 150)[[0, 50, 100, 149]]) == [-1, -1, -1, 99]


def test_the_summary_and_the_report_name_the_model_and_its_costs(tmp_path, capsys):
    (tmp_path / "k.py").write_text(
        "from ipgen import Array, i32, kernel\n@kernel\ndef twice(a: Array[i32]):\n    a *= 2\n"
    )
    common = [str(tmp_path / "k.py"), "--board", "zynq7000", "-o", str(tmp_path)]
    assert not main(["sim", *common, "--size", "64"])
    shown = capsys.readouterr().out
    assert not main(["build", *common, "-q"])  # which keeps the run in the page
    for text in (shown, (tmp_path / "report.html").read_text()):
        assert all(words in text for words in ("DRAM, uncalibrated", "row misses", "turnarounds", "refreshes"))
    assert not main(["sim", *common, "--size", "64", "--memory-model", "ideal"])
    shown = capsys.readouterr().out
    assert "ideal" in shown and "row misses" not in shown


def test_a_line_that_reads_a_whole_array_is_not_taken_for_a_hang():
    @kernel
    def total(a: Array[i32]) -> i32:
        return a.max()

    ip = ipgen.build(total)
    watchdog = Watchdog(ip, None, Options(1, 0, 0, None, None, Hardships()))
    launch = Launch(0, ip._interface.kernels[0].function, {"a": np.zeros(200_000, i32)}, lines=1)
    watchdog.check(0, 200_100, [launch], [])
    with pytest.raises(SimulationError, match="does not end"):
        watchdog.check(0, 10**9, [launch], [])
