"""`Queue` on a model of PYNQ, against the Verilated IP on both buses."""

import gc
import os
import re
import shlex
import signal
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import ipgen
from ipgen import Buffer, DeviceError, DeviceWarning, LaunchError, Mismatch, Queue, SimulationError, i32, u8
from ipgen.pynq import PynqDevice, RemotePynqDevice, board
from tests.drivers import live_kernels as live
from tests.drivers import number_kernels as numbers
from tests.drivers import pynq_buffer, pynq_model
from tests.drivers.kernels import number
from tests.drivers.pynq_model import BASES, MEMORY_BYTES
from tests.drivers.queue_kernels import consume, hold, marks, produce, released, spin

pytestmark = [pytest.mark.xdist_group("live drivers"), pytest.mark.filterwarnings("error::ipgen.DeviceWarning")]

ROOT = Path(__file__).parents[2]
each_bus = pytest.mark.parametrize("name", BASES)
checked_or_not = pytest.mark.parametrize("check", [False, True])


class Clock:
    """The driver's time, which passes only as it polls, so that a busy machine causes no time-out."""

    now = 0.0

    def monotonic(self):
        self.now += 1e-3
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr("ipgen.runtime.hardware.device.time", clock := Clock())
    return clock


@pytest.fixture
def name():
    return "axi"


@pytest.fixture
def overlay(live_system, name, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynq", pynq_model)
    overlay = pynq_model.Overlay(live_system / "system.bit")
    overlay.device.syncs_whole = name == "axi"  # so both of PYNQ's ways are met
    yield overlay
    board._stranded.clear()


@pytest.fixture
def queue(live_ip, overlay):
    return lambda **options: Queue(live_ip, device=PynqDevice(overlay), **options)


def filled(q, values, dtype=i32):
    array = q.malloc_host(len(values), dtype)
    array[:] = values
    return array


def moves_data(q):
    """Every way to get an array there and back. Slices begin and end inside cache lines."""
    a, there, seen = filled(q, range(40)), q.malloc_device(40, i32), np.zeros(40, i32)
    q.submit(live.bump, a, there)
    q.copy(np.array([-5, -6], i32), there[17:19])
    q.copy(np.array([-7, -8, -9], i32), there[1:40:15])
    q.copy(there, seen).wait()

    a[20] = 200
    first, second = Buffer(np.full(30, -1, i32)), Buffer(np.zeros(30, i32))
    q.submit(live.bump, a[5:35], first)
    q.submit(live.bump, first, second)
    q.submit(number, a[33:39], global_size=6, local_size=3).wait()

    untouched, shared = q.malloc_device(3, i32), q.malloc_shared(3, i32)
    q.submit(live.bump, untouched, shared).wait()
    q.free(there)
    return seen.tolist(), second.host().tolist(), a.tolist(), shared.tolist()


@each_bus
@checked_or_not
def test_arrays_go_there_and_back_as_on_the_cpu(live_ip, queue, overlay, check):
    with Queue(live_ip, device="cpu") as q:
        wanted = moves_data(q)
    with queue(check=check) as q:
        assert q.device.is_fpga and moves_data(q) == wanted
    assert wanted[0][16:20] == [-8, -5, -6, 20] and wanted[1][15] == 202 and wanted[2][36:] == [16, 17, 18, 39]
    assert not overlay.device.taken


@pytest.mark.parametrize("missing", ["flush", "invalidate"])
def test_the_model_shows_a_missing_cache_operation(queue, monkeypatch, missing):
    monkeypatch.setattr(pynq_buffer.Buffer, missing, lambda self: None)
    with pytest.raises(Mismatch, match=r"'bump': out\[0\] is -?\d+ in hardware but 8 in Python"):
        with queue(check=True) as q:
            q.submit(live.bump, filled(q, [7]), filled(q, [0]))


@each_bus
def test_records_sized_types_state_and_registers(queue):
    with queue(check=True) as q:
        q.set(live.gain, -300)
        q.set(live.curve, [-7, 8], at=np.s_[:, 2])
        q.set(live.settings, (True, -(1 << 40), 1.25, [(1, 2), (3, -4)]))
        assert q.get(live.curve).tolist() == [[1, 2, -7], [4, 5, 8]]
        assert q.submit(live.look, 0, 2).result() == (1, 2100 - (1 << 40) - 4, 0.5, 1.25)
        assert q.submit(live.look, 1, 0).result()[0] == 2
        assert q.submit(live.brightness, 7, (200, 1, 100), q.get(live.settings)).result() == (307, 1 - (1 << 40))

        q.set(numbers.totals, [2**98 + 1, -(2**99)])
        assert q.submit(numbers.widen, -4, -(2**99) + 2).result() == (-5, -(2**98) + 3, Fraction(-3, 8), -0.5)
        x = filled(q, numbers.Sample.encode([-2.5, 1]), np.int16)
        assert q.submit(numbers.amplify, x, 1, -0.125).result() == -4.625
        q.submit(numbers.mirror, filled(q, [0, 7], bfloat16), 0.1, -2.7, 1.5 + 0.25j).wait()
        assert q.get(numbers.turn) == 1.5 - 0.25j and q.submit(numbers.turned).result() == -1.5 + 0.25j
        launch = q.submit(live.staged, 5)
        assert launch.result() == 10 and launch.cycles == q.counters(live.staged).cycles > 5


def test_each_queue_starts_from_reset(queue):
    for _ in range(2):
        with queue(check=True) as q:
            assert q.get(live.gain) == -2 and q.submit(live.look, 0, 0).result()[0] == 1
            q.set(live.gain, 9)


def test_without_a_reset_registers_are_restored_and_state_is_owned_up_to(live_ip, overlay):
    def look():
        with pytest.warns(DeviceWarning, match="cannot reset the IP.*the State 'calls'"):
            q = Queue(live_ip, device=PynqDevice(overlay, reset=False), check=True)
        with q:
            assert q.get(live.gain) == -2
            q.set(live.gain, 9)
            q.submit(live.look, 0, 0)

    look()
    with pytest.raises(Mismatch, match=r"(?s)is 2 in hardware but 1 in Python.*note: .* cannot reset the IP"):
        look()
    assert overlay.device.downloads == 1


def test_a_queue_does_not_reload_the_overlay_under_another(queue, live_ip, overlay):
    with queue() as q:
        q.set(live.gain, 9)
        other = PynqDevice(overlay, "avalon_0")
        other._board.attach("avalon_0")
        assert not other.reset() and q.get(live.gain) == 9
        other.close()


@each_bus
@checked_or_not
def test_kernels_that_a_pipe_joins_run_together_even_past_a_copy(queue, clock, check):
    with queue(check=check) as q:
        a, out = filled(q, range(50)), q.malloc_host(50, i32)
        for _ in range(2):
            q.submit(produce, a)
            q.copy(np.ones(4, i32), q.malloc_device(4, i32))
            q.submit(consume, out).wait()
            assert out.tolist() == (-a).tolist()
            a *= 3
    assert clock.now < 1  # it did not take the time-out to see the way past


def test_teammates_that_share_an_array_are_let_past_only_at_the_time_out(queue, clock):
    with queue(timeout=1) as q:
        a = filled(q, range(50))
        q.submit(produce, a)
        q.copy(np.ones(4, i32), q.malloc_device(4, i32))
        q.submit(consume, a)
    assert a.tolist() == [-k for k in range(50)] and clock.now > 1


def test_the_host_and_a_running_kernel_keep_each_others_bytes(queue):
    with queue(in_order=False) as q:
        data = q.malloc_host(256, u8)
        holding = q.submit(hold, data[:70])
        assert q.get(marks) == 1
        data[5], data[72:80], data[128:136] = 55, np.array([10, 20], i32).view(u8), np.array([30, 40], i32).view(u8)
        apart, beside = filled(q, [0, 0]), filled(q, [0, 0])
        q.submit(live.bump, data[128:136].view(i32), apart).wait()
        waiting = q.submit(live.bump, data[72:80].view(i32), beside)  # its input shares a line with `hold`'s output
        early = np.zeros(1, u8)
        q.copy(data[:1], early).wait()
        assert (apart.tolist(), beside.tolist(), early[0]) == ([31, 41], [0, 0], 1)
        q.set(released, 1)
        holding.wait()
        waiting.wait()
    assert (data[0], data[5], data[69], beside.tolist()) == (1, 55, 2, [11, 21])


def test_a_copy_that_waits_for_a_kernels_line_is_named_at_the_time_out(queue):
    with pytest.raises(DeviceError, match="a copy waits to send data within 64 bytes of what 'hold' writes"):
        with queue(in_order=False, timeout=0.1) as q:
            data = q.malloc_device(16, u8)
            q.submit(hold, data[:8])
            q.get(marks)
            q.copy(np.ones(8, u8), data[8:])


@each_bus
@pytest.mark.filterwarnings("ignore::ipgen.DeviceWarning")
@checked_or_not
def test_a_hung_kernel_times_out_and_keeps_its_memory(queue, live_ip, overlay, check):
    with pytest.raises(DeviceError, match=r"'hold' on PYNQ's system.bit has not ended after 0.1 s"):
        with queue(check=check, timeout=0.1) as q:
            q.malloc_device(8, u8)
            q.submit(hold, q.malloc_host(8, u8))
    del q
    gc.collect()
    assert overlay.device.taken == {64: 64}
    with pytest.raises(DeviceError, match=r"'hold' on PYNQ's system.bit is not idle"):
        Queue(live_ip, device=PynqDevice(overlay, reset=False))
    with queue() as q:
        assert not overlay.device.taken and q.get(marks) == 0


def test_a_function_that_never_returns_times_out_with_its_hardware(queue):
    with pytest.raises(DeviceError, match=r"'spin' .* has not ended"), queue(check=True, timeout=0.1) as q:
        q.submit(spin, 1)


def test_a_time_out_names_the_missing_end_of_a_pipe(queue):
    with pytest.raises(DeviceError, match="'give', at the other end of the pipe 'handed', is not running"):
        with queue(timeout=0.1) as q:
            q.submit(live.take)


@each_bus
def test_a_failed_check_gives_its_line_and_the_writes_before_it(queue, overlay, clock):
    with pytest.raises(SimulationError, match=rf"live_kernels.py:{live.line_of('in bump')}: .*'bump' has stopped"):
        with queue() as q:
            out = filled(q, [0] * 3)
            q.submit(live.bump, filled(q, [40, 300, 1]), out)
    assert out.tolist() == [41, 0, 0] and not overlay.device.taken
    with pytest.raises(SimulationError, match=rf"live_kernels.py:{live.line_of('in feed')}: "):
        with queue() as q:
            q.submit(live.staged, 9)  # its other stage waits for ever
    assert clock.now < 1


def test_an_input_on_which_python_raises_never_reaches_the_hardware(queue, overlay):
    with pytest.raises(SimulationError, match="the Python function 'bump' raises"), queue(check=True) as q:
        overlay.device.memory[:] = 0
        q.submit(live.bump, filled(q, [1]), filled(q, [5, 5]))
    assert set(overlay.device.memory) == {0, pynq_model.JUNK}


@each_bus
def test_a_bus_error_is_reported(queue, overlay, monkeypatch):
    with pytest.raises(SimulationError, match="bus error: a memory answered 'bump'"), queue() as q:
        a = q.malloc_device(1, i32)
        overlay.device.addresses = range(MEMORY_BYTES, 2 * MEMORY_BYTES, 64)
        q.submit(live.bump, a, q.malloc_device(1, i32, 1))


def test_memory_that_is_missing_or_out_of_reach_is_refused(queue, overlay):
    with queue() as q:
        with pytest.raises(LaunchError, match=r"out of memory: no room for 8,000 bytes .* BO allocation failed"):
            q.malloc_device(8000, u8)
        overlay.device.addresses = range(1 << 32, 1 << 33, 64)
        with pytest.raises(LaunchError, match=r"0x100000000 for 64 bytes, beyond the 32 address bits"):
            q.malloc_device(1, u8)
        assert not overlay.device.taken


def unchecked(text):
    return pytest.warns(DeviceWarning, match=text)


def test_a_register_that_is_set_under_a_kernel_withdraws_only_that_launch(queue, monkeypatch):
    with queue(check=True) as q:
        out = q.malloc_host(2, u8)
        holding = q.submit(hold, out)
        with unchecked("q.get of the Register 'marks' is not checked while 'hold' runs"):
            assert q.get(marks) == 1
        with unchecked("a launch of 'hold' is not checked: the host set the Register 'released' while it ran") as told:
            q.set(released, 1)
        holding.wait()
        assert out.tolist() == [1, 2] and told[0].filename == __file__

        q.submit(hold, out).wait()  # from what the unchecked one left in `marks`
        assert q.get(marks) == 2
        read = PynqDevice.read_register
        offset = next(value.offset for value in q._interface.live if value.name == "marks")
        monkeypatch.setattr(PynqDevice, "read_register", lambda self, at: read(self, at) + (at == offset))
        with pytest.raises(Mismatch, match="the Register: marks is 3 in hardware but 2 in Python"):
            q.get(marks)


def test_what_else_is_not_checked_is_said(queue, capsys):
    with queue(check=True, in_order=False) as q:
        with unchecked("q.get of the Register 'ticks' is not checked while 'tick' runs"):
            assert q.get(live.ticks) % live.STEP == 0
        with unchecked("what 'spin' prints is not checked"):
            assert q.submit(spin, 250).result() == 0

        data = q.malloc_host(8, u8)
        holding = q.submit(hold, data)
        with unchecked("'spin' is not checked: it reads the Register 'marks' while 'hold' may write it"):
            assert q.submit(spin, 0).result() == 1
        data[4] = 9
        with unchecked("'hold' is not checked: the host wrote 'out' while it ran"):
            q.get(live.gain)
        q.set(released, 1)
        holding.wait()

        q.submit(live.look, 0, 0)
        with unchecked("'look' is not checked: the host set the Register 'gain'"):
            q.set(live.gain, 5)
        with unchecked("'look' is not checked: its State is unknown, since an earlier launch was not checked"):
            assert q.submit(live.look, 0, 1).result()[:2] == (2, 10)
    assert not capsys.readouterr().out


def test_a_launch_that_reads_an_unchecked_ones_output_as_it_runs_is_unchecked_too(queue):
    with queue(check=True, in_order=False) as q:
        data, out = q.malloc_host(8, u8), filled(q, [0])
        q.submit(hold, data)
        with unchecked("the host set the Register 'released'"):
            q.set(released, 0)
        with unchecked("'bump' is not checked: it shares memory with 'hold', which is not checked"):
            q.submit(live.bump, data[:4].view(i32), out).wait()
        q.set(released, 1)
    assert out[0] == 2


def test_another_ip_or_another_build_is_refused(live_ip, overlay):
    for message, (ip, name) in {
        "no instance of 'spin'; its instances are: axi_0, avalon_0": (ipgen.build(spin), None),
        "no instance 'axi_1'": (live_ip, "axi_1"),
        "axi_0 is 'axi' on axi4, not 'spin'": (ipgen.build(spin), "axi_0"),
        "another build of 'axi': the IP has the register 'CTRL' at 0x0": (ipgen.build(spin, name="axi"), None),
    }.items():
        with pytest.raises(DeviceError, match=message):
            Queue(ip, device=PynqDevice(overlay, name))
    overlay.ip_dict["axi_1"] = overlay.ip_dict["axi_0"] | {"addr_range": 0x1000}
    with pytest.raises(DeviceError, match="axi_0 and axi_1 are instances of 'axi'; pick one with name="):
        Queue(live_ip, device=PynqDevice(overlay))
    with pytest.raises(DeviceError, match="axi_1 has 4,096 bytes of registers"):
        Queue(live_ip, device=PynqDevice(overlay, "axi_1"))
    overlay.device.timestamp = "another's"
    with pytest.raises(DeviceError, match="the overlay is not loaded"):
        Queue(live_ip, device=PynqDevice(overlay, "axi_0"))
    with pytest.raises(LaunchError, match=r"takes a pynq\.Overlay"):
        PynqDevice("system.bit")


def test_the_manuals_own_device(live_ip, overlay):
    class Words:
        mmio = pynq_model.MMIO(BASES["axi"], pynq_model.ADDRESS_RANGE, overlay.device)

        def __getitem__(self, index):
            return self.mmio.read(4 * index)

        def __setitem__(self, index, value):
            self.mmio.write(4 * index, value)

    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/hardware.md").read_text(), re.DOTALL)[1], names)
    with Queue(live_ip, device="cpu") as q:
        wanted = moves_data(q)
    with pytest.warns(DeviceWarning, match="Mapped cannot reset the IP"):
        q = Queue(live_ip, device=names["Mapped"](Words(), memoryview(overlay.device.memory)[64:], 64), check=True)
    with q:
        assert moves_data(q) == wanted


@pytest.fixture
def remote(live_system, tmp_path):
    """Its Python has the model as `pynq`, prints as a login might, and notes each download."""
    (tmp_path / "pynq.py").write_text(
        "from tests.drivers.pynq_model import *\n"
        "print('PYNQ is chatty')\n"
        "load = Overlay.download\n"
        f"Overlay.download = lambda self: (open({str(tmp_path / 'downloads')!r}, 'a').write('.'), load(self))\n"
    )
    path = shlex.quote(os.pathsep.join([str(tmp_path), str(ROOT)]))
    python = f"echo Welcome; PYTHONPATH={path} exec {shlex.quote(sys.executable)}"
    return lambda folder=live_system: RemotePynqDevice(folder / "system.bit", python=python)


def test_pynq_in_another_python(live_ip, remote, tmp_path):
    with Queue(live_ip, device="cpu") as q:
        wanted = moves_data(q)
    with pytest.raises(DeviceError, match=r"'hold' .* has not ended"):
        with Queue(live_ip, device=remote(), check=True, timeout=5) as q:
            assert moves_data(q) == wanted
            with pytest.raises(LaunchError, match="out of memory"):
                q.malloc_device(8000, u8)
            q.submit(hold, q.malloc_host(8, u8))
    # To load, to reset, and to stop `hold` before its buffer goes with the process.
    assert (tmp_path / "downloads").read_text() == "..."


@pytest.mark.parametrize(("blow", "message"), [(signal.SIGKILL, "has ended"), (signal.SIGSTOP, "no answer in 1 s")])
def test_another_python_that_dies_or_goes_silent(live_ip, remote, blow, message):
    device = remote()
    with pytest.raises(DeviceError, match=rf"the link to PYNQ's .*system.bit \(through sh -c\) was lost: .*{message}"):
        with Queue(live_ip, device=device, timeout=1) as q:
            process = device._board._process
            process.send_signal(blow)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            q.get(marks)
    assert process.poll() is not None


def test_another_python_that_cannot_start(live_ip, remote, tmp_path):
    for message, device in {
        "Bitstream file .* does not exist": remote(tmp_path),
        "the board's Python has ended": RemotePynqDevice("system.bit", python="false"),
        "cannot run .*no-shell": RemotePynqDevice("system.bit", shell=[str(tmp_path / "no-shell")]),
    }.items():
        with pytest.raises(DeviceError, match=f"cannot reach PYNQ's .*: .*{message}"):
            Queue(live_ip, device=device)
