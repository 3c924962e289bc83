"""The two simulators agree, Verilator's builds are shared safely, and a failed simulator leaves nothing behind."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from ipgen import Array, Buffer, Queue, SimulationError, cosim, i32, kernel
from ipgen.runtime.rtl import simulators
from ipgen.runtime.rtl.options import Hardships
from tests.runtime.kernels import build, double, doubled, fetch, increment, scale
from tests.runtime.tampering import tampered

pytestmark = pytest.mark.xdist_group("simulators")
ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.getbasetemp() / "cache"
    monkeypatch.setattr(simulators, "_cache", lambda: folder)
    return folder


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The folder for temporary files, which must end empty."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield tmp_path
    assert not list(tmp_path.iterdir())


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def program(ip, **options):
    """Memory, a pipe and a stream at once."""
    values, scaled = np.arange(700, dtype=i32), Buffer(np.zeros(700, i32))
    with Queue(ip, in_order=False, check=True, **options) as q:
        total = q.submit(scale, Buffer(values), scaled, 3)
        events = [total, q.submit(fetch, scaled), q.submit(double, 700)]
        assert np.array_equal(q.read(doubled, 700), 6 * values)
    activity = ip._activity
    return total.result(), [event.cycles for event in events], q.cycles, activity.ports, activity.waits, activity.pipes


@pytest.mark.parametrize(("bus", "control"), [("axi4", "wires"), ("avalon", "registers")])
def test_both_simulators_count_the_same_cycles_from_one_build(bus, control, capsys):
    ip = build(scale, fetch, double, bus=bus, control=control)
    for options in [{}, dict(stall=0.4, seed=5, latency=9), dict(stall=0.1, _hardships=Hardships(one_burst=True))]:
        assert program(ip, simulator="verilator", **options) == program(ip, simulator="icarus", **options)
    assert capsys.readouterr().err.count("building") == 1


def test_the_monitors_run_under_verilator():
    with pytest.raises(SimulationError, match=r"protocol violation on m_axi_gmem0.*WLAST is missing"):
        cosim(tampered(build(increment), gmem0_wlast="0"), np.zeros(9, i32), simulator="verilator")


def test_a_large_run_takes_verilator_and_runs_at_once_share_its_build(cache, capsys):
    ip = build(increment, name="big")
    cosim(ip, np.zeros(10, i32))
    assert ip._activity.simulator == "icarus"
    arrays = [np.full(400_000, start, i32) for start in range(3)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda a: cosim(ip, a, check=False), arrays))
    assert ip._activity.simulator == "verilator"
    assert all(np.all(a == start + 1) for start, a in enumerate(arrays))
    assert capsys.readouterr().err.count("building") == 1


def test_icarus_stands_in_when_verilator_cannot_build(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setattr(simulators, "_cache", lambda: tmp_path / "file")
    with Queue(build(increment)) as q:
        pool = q.malloc_host(10_000_000, i32)
        q.submit(increment, pool[:3])
    assert pool[:4].tolist() == [1, 1, 1, 0]
    assert "Icarus will run this, more slowly, because cannot keep" in capsys.readouterr().err


@pytest.mark.parametrize(("simulator", "suffix"), [("icarus", "vcd"), ("icarus", "fst"), ("verilator", "vcd")])
def test_waves(simulator, suffix, tmp_path):
    path = tmp_path / "wavés here" / f"run.{suffix}"
    cosim(build(increment), np.zeros(9, i32), simulator=simulator, waves=path)
    assert b"m_axi_gmem0_ARVALID" in path.read_bytes() if suffix == "vcd" else path.stat().st_size > 2000


def test_progress_is_shown(monkeypatch, capsys):
    monkeypatch.setattr("ipgen.runtime.rtl.session._PROGRESS_SECONDS", 1e-3)
    cosim(build(increment), np.zeros(500, i32))
    assert "a second on icarus" in capsys.readouterr().err


def test_a_missing_or_old_simulator_says_how_to_get_one(tmp_path, monkeypatch):
    ip, make = build(increment), shutil.which("make")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SimulationError, match="there is no simulator: install Icarus"):
        cosim(ip, np.zeros(1, i32))
    (tmp_path / "make").symlink_to(make)
    (tmp_path / "verilator").write_text("#!/bin/sh\necho Verilator 5.006 2023-01-22\n")
    (tmp_path / "verilator").chmod(0o755)
    with pytest.raises(SimulationError, match=r"Verilator 5\.006 .* is too old"):
        cosim(ip, np.zeros(1, i32))


@pytest.mark.parametrize(("blow", "message"), [(signal.SIGKILL, "was ended by SIGKILL"), (signal.SIGSTOP, "hung")])
def test_a_simulator_that_dies_or_hangs(blow, message, scratch):
    with pytest.raises(SimulationError, match=rf"the simulator \(icarus\) {message}"), Queue(build(increment)) as q:
        a = q.malloc_host(4, i32)
        q.submit(increment, a).wait()
        simulator = q._device._session.simulator
        simulator._patience = 0.5
        simulator._process.send_signal(blow)
        q.submit(increment, a)
    assert not is_running(simulator._process.pid)


@kernel
def spin(a: Array[i32]):
    while a[0] == 0:
        a[1] += 1


def spin_for_ever():
    """The host of the next test. It prints its simulator's process ID as the long wait begins."""
    with Queue(build(spin), simulator="icarus") as q:
        a = q.malloc_host(2, i32)
        a[0] = 1
        q.submit(spin, a).wait()
        a[0] = 0
        event, session = q.submit(spin, a), q._device._session
        session._show_progress = lambda: print(session.simulator._process.pid, flush=True)
        event.wait()


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_host_leaves_nothing_behind(blow, scratch):
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    script += "from tests.runtime.test_simulators import spin_for_ever; spin_for_ever()"
    streams = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"TMPDIR": str(scratch)}, **streams
    ) as host:
        simulator = int(host.stdout.readline())
        host.send_signal(blow)
        _, errors = host.communicate()
    assert ("ipgen: the simulation was stopped near cycle" in errors) == (blow == signal.SIGINT)
    for _ in range(600):  # with its host killed, the simulator ends at its next pause
        if not is_running(simulator):
            break
        time.sleep(0.1)
    assert not is_running(simulator)
