"""`Queue` through LiteX's own server, on a simulated SoC whose L2 cache the IPs' DRAM ports bypass."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from migen import If, Module, ResetSignal, Signal

import ipgen
from ipgen import (
    Array,
    Buffer,
    DeviceError,
    LaunchError,
    Mismatch,
    Queue,
    Register,
    SimulationError,
    State,
    i32,
    kernel,
    u8,
)
from ipgen.litex import Bridge, add_ip
from soc.simulated import SimulatedSoC, Simulation

pytestmark = [pytest.mark.xdist_group("bridge"), pytest.mark.filterwarnings("error::ipgen.DeviceWarning")]

L2_BYTES = 512
offset, released = Register(i32, 1), Register(u8)
calls = State(i32)


@kernel
def shift(src: Array[i32], dst: Array[i32]) -> i32:
    total = i32(0)
    for i in range(len(dst)):
        assert src[i] < 1_000_000
        dst[i] = src[i] + offset.value
        total += src[i]
    return total


@kernel
def hold(out: Array[u8]):
    while not released.value:
        pass
    out[0] = 1


@kernel
def count() -> i32:
    calls.value += 1
    return calls.value


def reset_by_register(soc):
    """A board's clock generator does this. The simulated one has no input for it."""
    module, later = Module(), Signal(2, reset_less=True)
    module.sync.por += later.eq(later << 1 | soc.ctrl.soc_rst)
    module.comb += If(later[1], ResetSignal().eq(1))
    return module


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    soc = SimulatedSoC(cpu=False, bridge=True, l2_size=L2_BYTES, ident="Bridged")
    ips = {
        "axi": ipgen.build(shift, hold, name="axi", board="ulx3s"),
        "avalon": ipgen.build(shift, name="avalon", board="ulx3s", bus="avalon", debug=True),
        "count": ipgen.build(count, board="ulx3s"),
    }
    for ip in ips.values():
        add_ip(soc, ip)
    soc.submodules += reset_by_register(soc)
    folder = tmp_path_factory.mktemp("bridge")
    return SimpleNamespace(simulation=Simulation(soc, folder), csr_csv=folder / "csr.csv", **ips)


@pytest.fixture
def server(system):
    """A SoC that has just been switched on, and a server for it."""
    with system.simulation.serving() as uart:
        command = [sys.executable, Path(__file__).with_name("bridge_server.py"), str(uart)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                yield SimpleNamespace(process=process, port=int(process.stdout.readline()))
            finally:
                process.kill()


@pytest.fixture
def bridge(system, server):
    return lambda csr_csv=system.csr_csv, **options: Bridge(csr_csv, "127.0.0.1", server.port, **options)


def program(q):
    """Its arrays are smaller and larger than the L2 cache, and each is read again after the IP has changed it."""
    outcomes = []
    for size in (5, 300):
        a, b, there = q.malloc_host(size, i32), q.malloc_host(size, i32), q.malloc_device(size, i32)
        a[:] = np.arange(size) * 7
        for step in (-3, 1000):
            q.set(offset, step)
            total = q.submit(shift, a, there)
            q.copy(a[:2], there[1:3])
            q.submit(shift, there, b).wait()
            outcomes += [total.result(), b.tolist()]
            a[-1] += 1
        q.free(there)
    buffer = Buffer(np.zeros(3, i32))
    q.submit(shift, a[100:103], buffer)
    return [*outcomes, buffer.host().tolist(), q.get(offset)]


@pytest.mark.parametrize(("name", "check"), [("axi", False), ("axi", True), ("avalon", True)])
def test_a_program_gives_what_it_does_on_the_cpu(system, bridge, name, check):
    ip = getattr(system, name)
    with Queue(ip, device="cpu") as q:
        wanted = program(q)
    with Queue(ip, device=bridge(), check=check) as q:
        assert program(q) == wanted
    assert wanted[:2] == [70, [-6, -3, 4, 15, 22]] and wanted[-2:] == [[1700, 1707, 1714], 1000]


def test_without_the_eviction_of_the_cache_the_check_fails(system, bridge, monkeypatch):
    monkeypatch.setattr(Bridge, "_evict", lambda *arguments: None)
    with pytest.raises(Mismatch), Queue(system.axi, device=bridge(), check=True) as q:
        program(q)


def test_two_queues_share_the_memory(system, bridge):
    with Queue(system.axi, device=bridge()) as first, Queue(system.avalon, device=bridge()) as second:
        queues, arrays = (first, second), [q.malloc_device(20, i32) for q in (first, second)]
        for value, (q, array) in enumerate(zip(queues, arrays, strict=True)):
            q.copy(np.full(20, value + 1, i32), array).wait()
        totals = [q.submit(shift, a, q.malloc_device(20, i32)).result() for q, a in zip(queues, arrays, strict=True)]
    assert totals == [20, 40]


def test_a_failed_check_gives_its_line(system, bridge):
    with pytest.raises(SimulationError, match=r"test_bridge.py:\d+: error: the hardware of 'shift' has stopped"):
        ipgen.cosim(system.avalon, np.array([1, 2_000_000], i32), np.zeros(2, i32), device=bridge(), check=False)


def test_a_hung_kernel_times_out_and_keeps_its_memory_until_a_reset(system, bridge, server):
    small = range(0x4010_0000, 0x4010_0080)
    with pytest.raises(DeviceError, match=f"'hold' on the LiteX server at 127.0.0.1:{server.port} has not ended"):
        with Queue(system.axi, device=bridge(memory=small), check=True, timeout=1) as q:
            q.submit(hold, q.malloc_host(8, u8))
    with Queue(system.avalon, device=bridge(memory=small)) as q:
        q.malloc_device(64, u8)
        with pytest.raises(LaunchError, match=r"out of memory: .* its arrays share 128 bytes"):
            q.malloc_device(1, u8)
    with pytest.raises(DeviceError, match=r"'hold' on .* is not idle"):
        Queue(system.axi, device=bridge())
    with Queue(system.axi, device=bridge(memory=small, reset=True), check=True) as q:
        out = q.malloc_host(128, u8)
        q.set(released, 1)
        q.submit(hold, out)
    assert out[0] == 1


def test_state_starts_afresh_only_with_a_reset(system, bridge):
    def counted(device):
        with Queue(system.count, device=device) as q:
            return q.submit(count).result()

    with pytest.warns(ipgen.DeviceWarning, match="cannot reset the IP"):
        assert [counted(bridge()), counted(bridge())] == [1, 2]
    assert counted(bridge(reset=True)) == 1


@pytest.mark.parametrize(("blow", "message"), [(signal.SIGKILL, "(?!no answer)"), (signal.SIGSTOP, "no answer in 1 s")])
def test_a_server_that_dies_or_goes_silent(system, bridge, server, blow, message):
    """LiteX's own client would read zeros."""
    with pytest.raises(DeviceError, match=f"the link to the LiteX server at .*:{server.port} was lost: {message}"):
        with Queue(system.axi, device=bridge(), timeout=1) as q:
            assert q.get(offset) == 1
            server.process.send_signal(blow)
            os.waitid(os.P_PID, server.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            q.get(offset)


def test_a_port_with_no_server_or_one_that_never_answers(system):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        bridge = Bridge(system.csr_csv, *own.getsockname())
        with pytest.raises(DeviceError, match=r"cannot reach the LiteX server at .*: Connection refused"):
            Queue(system.axi, device=bridge)
        own.listen()
        with pytest.raises(DeviceError, match=r"cannot reach the LiteX server at .*: timed out"):
            Queue(system.axi, device=bridge, timeout=0.2)


def test_another_ip_or_another_soc_is_refused(system, bridge, tmp_path):
    other = Path(shutil.copy(system.csr_csv, tmp_path))
    other.write_text(other.read_text().replace("bridged", "another"))
    for message, (ip, device) in {
        "has no IP named 'hold'; it has: axi, avalon, count": (ipgen.build(hold), bridge()),
        "'axi' in .* has other registers than this 'axi'": (ipgen.build(hold, shift, name="axi"), bridge()),
        "'count' in .* has other registers than this 'axi'": (system.axi, bridge(name="count")),
        "the board has the SoC 'Bridged.*', and .* is that of 'another": (system.axi, bridge(other)),
    }.items():
        with pytest.raises(DeviceError, match=message):
            Queue(ip, device=device)
    for message, options in {
        "cannot read .*none.csv": {"csr_csv": tmp_path / "none.csv"},
        "is not the csr.csv of a LiteX SoC": {"csr_csv": __file__},
        "no region of .* has all of 0x1000 to 0x60000000": {"memory": range(0x1000, 0x6000_0000)},
        "memory is a range of addresses": {"memory": (0x4000_0000, 4096)},
    }.items():
        with pytest.raises(LaunchError, match=message):
            bridge(**options)
