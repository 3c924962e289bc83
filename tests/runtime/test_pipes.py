"""Pipes and stream ports behave alike on both devices, in deadlock too."""

import numpy as np
import pytest

from ipgen import Array, Buffer, LaunchError, Mismatch, Pipe, Queue, SimulationError, i16, i32, kernel, u8, u32
from tests.runtime.kernels import build, double, doubled, fetch, fetched, increment, store
from tests.runtime.tampering import tampered

each_device = pytest.mark.parametrize("device", ["cpu", "rtl"])
each_bus = pytest.mark.parametrize("bus", ["axi4", "avalon"])


def test_kernels_called_as_python_pass_values_through_their_pipes():
    dst = np.zeros(20, i32)
    fetch(np.arange(20, dtype=i32))
    double(20)
    store(dst)
    assert np.array_equal(dst, 2 * np.arange(20))
    with pytest.raises(SimulationError, match="submit its kernels to a Queue"):
        double(1)


@each_device
def test_joined_kernels_run_together_in_any_order_of_submission(device):
    data = Buffer(np.arange(300, dtype=i32))
    with Queue(build(fetch, double, store), device=device, check=True, stall=0.2) as q:
        for _ in range(2):
            result = Buffer(np.zeros(300, i32))
            q.submit(store, result)
            q.submit(double, 300)
            q.submit(fetch, data)
            data = result
    assert np.array_equal(data.host(), 4 * np.arange(300))


@kernel
def fetch_part(src: Array[i32], start: i32):
    for i in range(start, start + 100):
        fetched.write(src[i])


@each_device
def test_joined_kernels_may_share_a_buffer_in_place(device):
    data = Buffer(np.arange(200, dtype=i32))
    with Queue(build(fetch_part, double, store), device=device) as q:
        q.submit(store, data)
        q.submit(double, 200)
        q.submit(fetch_part, data, 0)
        q.submit(fetch_part, data, 100)
    assert np.array_equal(data.host(), 2 * np.arange(200))


@each_device
def test_other_commands_between_joined_kernels_do_not_hold_them_apart(device):
    with Queue(build(fetch, double, store, increment), device=device, check=True) as q:
        src, dst = q.malloc_device(50, i32), q.malloc_host(50, i32)
        q.submit(store, dst)
        q.submit(double, 50)
        q.copy(np.arange(50, dtype=i32), src)
        q.submit(increment, src)
        q.submit(fetch, src)
    assert np.array_equal(dst, 2 * np.arange(1, 51))


@each_device
def test_a_deadlock_says_who_waits_on_what(device):
    with pytest.raises(SimulationError) as caught, Queue(build(fetch, double, store), device=device) as q:
        q.submit(fetch, q.malloc_host(500, i32))
        q.submit(double, 500)
    assert "'fetch' waits to write the pipe 'fetched', which is full\n    fetched.write(value)" in str(caught.value)
    assert "'double' waits to write the pipe 'doubled', which is full; its reader, 'store', is not" in str(caught.value)
    assert "kernels.py:" in str(caught.value)
    assert q.cycles < 2000


@each_device
def test_a_read_that_nothing_will_satisfy_is_a_deadlock(device):
    with Queue(build(double), device=device) as q:
        q.submit(double, 3)
        q.write(fetched, [1, 2, 3])
        with pytest.raises(SimulationError, match="the host has 3 of the 4 elements that it reads from 'doubled'"):
            q.read(doubled, 4)


@kernel
def ponder(rounds: i32):
    for _ in range(2):
        state = u32(fetched.read())
        step = 0
        while step < rounds or state == 0:
            state = state * u32(5) + u32(1)
            step += 1
        doubled.write(i32(state))


def test_a_kernel_that_computes_for_long_is_no_deadlock():
    with Queue(build(ponder), check=True, simulator="icarus") as q:
        q.submit(ponder, 6000)
        for value in (1, 2):
            q.write(fetched, [value])
            q.read(doubled, 1)
    assert q.cycles > 12000


requests, replies = Pipe(i32, depth=1), Pipe(i32, depth=1)


@kernel(autorun=True)
def server():
    while True:
        replies.write(requests.read() + 1)


@kernel
def client(rounds: i32) -> i32:
    value = i32(0)
    for _ in range(rounds):
        requests.write(value * 2)
        value = replies.read()
    return value


@each_device
def test_request_and_reply_at_depth_one_with_an_autorun_server(device):
    with Queue(build(client, server), device=device, check=True) as q:
        assert [q.submit(client, rounds).result() for rounds in (10, 3)] == [1023, 7]
        with pytest.raises(LaunchError, match="starts by itself"):
            q.submit(server)


@kernel
def fill() -> i32:
    accepted = 0
    for i in range(10):
        if doubled.try_write(i):
            accepted += 1
    return accepted


@kernel
def poll(count: i32) -> i32:
    total, seen = i32(0), 0
    while seen < count:
        ok, value = doubled.try_read()
        if ok:
            total += value
            seen += 1
    return total


@each_device
def test_a_pipe_holds_its_declared_depth(device):
    with Queue(build(fill, poll), device=device, check=True) as q:
        assert q.submit(fill).result() == 4
        assert q.submit(poll, 4).result() == 6


@each_device
def test_polling_for_ever_is_a_deadlock(device, monkeypatch):
    for module in ("cpu.device", "rtl.watchdog"):
        monkeypatch.setattr(f"ipgen.runtime.{module}.MAX_FRUITLESS_POLLS", 1000)
    with pytest.raises(SimulationError, match="'poll' keeps trying to read the pipe 'doubled'"):
        with Queue(build(fill, poll), device=device) as q:
            q.submit(poll, 1)


SAMPLE = np.dtype([("channel", u8), ("level", i16, (2,))])
samples_in, samples_out = Pipe(SAMPLE, packets=True), Pipe(SAMPLE, packets=True)


@kernel(autorun=True)
def swap_markers():
    while True:
        sample, first, last = samples_in.read()
        samples_out.write(sample, first=last, last=first)


@each_device
@each_bus
def test_records_and_markers_pass_through_stream_ports(device, bus):
    samples = np.random.default_rng(0).integers(0, 256, 40 * SAMPLE.itemsize, u8).view(SAMPLE)
    every_third = np.arange(30) % 3 == 0
    with Queue(build(swap_markers, bus=bus), device=device, check=True, stall=0.5) as q:
        q.write(samples_in, samples[:10])
        q.write(samples_in, samples[10:], first=every_third, last=False)
        values, first, last = q.read(samples_out, 40)
    assert np.array_equal(values, samples)
    assert np.flatnonzero(first).tolist() == [9]
    assert np.array_equal(last, [True, *[False] * 9, *every_third])


def test_a_long_stream_runs_at_an_element_a_cycle_and_is_kept_until_read():
    ip, values = build(double), np.arange(20_000, dtype=i32)
    with Queue(ip, simulator="icarus") as q:
        q.write(fetched, values)
        assert q.submit(double, len(values)).cycles < len(values) + 20
        assert np.array_equal(np.append(q.read(doubled, 7), q.read(doubled, len(values) - 7)), 2 * values)


def test_waits_and_fills_are_recorded():
    ip = build(fetch, double, store)
    with Queue(ip) as q:
        q.submit(double, 3)
        q.submit(fetch, q.malloc_host(3, i32)).wait()
    assert {fill.pipe: fill.peak for fill in ip._activity.pipes}["doubled"] == 3
    assert [(wait.kernel, wait.pipe) for wait in ip._activity.waits if wait.cycles > 64] == [("double", "fetched")]


@kernel(autorun=True)
def count_up():
    count = i32(0)
    while True:
        doubled.write(count)
        count += 1


@each_device
def test_an_endless_source_is_read_in_pieces(device):
    with Queue(build(count_up), device=device, check=True) as q:
        assert [*q.read(doubled, 3), *q.read(doubled, 0), *q.read(doubled, 2)] == [0, 1, 2, 3, 4]


def test_a_wrong_element_of_a_stream_is_a_mismatch():
    with pytest.raises(Mismatch, match=r"the pipe 'doubled': values\[2\] is 7 in hardware but 2 in Python"):
        with Queue(tampered(build(count_up), doubled_tdata="$ == 2 ? 7 : $"), check=True) as q:
            q.read(doubled, 4)


@kernel
def drain(dst: Array[i32]):
    dst[0] = fetched.read()


def test_the_cpu_device_blocks_a_writer_at_the_declared_depth():
    with Queue(build(fetch, drain), device="cpu") as q:
        q.submit(drain, q.malloc_host(1, i32))
        q.submit(fetch, q.malloc_host(5, i32)).wait()
        with pytest.raises(SimulationError, match="'fetch' waits to write"):
            q.submit(fetch, q.malloc_host(1, i32)).wait()


def test_a_list_is_not_wrapped_or_parsed_into_a_pipe():
    inlet = Pipe(u8)

    @kernel
    def take() -> u8:
        return inlet.read()

    with Queue(build(take), device="cpu") as q:
        for values in ([np.int64(300)], [np.int8(-1)], [np.array([300])], ["12"]):
            with pytest.raises(LaunchError, match="do not suit the pipe"):
                q.write(inlet, values)
        q.write(inlet, [np.int64(200)])
        assert q.submit(take).result() == 200


@each_device
def test_a_counted_loop_may_poll_in_vain(device, monkeypatch):
    for module in ("cpu.device", "rtl.watchdog"):
        monkeypatch.setattr(f"ipgen.runtime.{module}.MAX_FRUITLESS_POLLS", 500)
    extra = Pipe(i32)

    @kernel
    def count(n: i32) -> i32:
        total = i32(0)
        for _ in range(n):
            total += 1 + extra.try_read()[1]
        return total

    with Queue(build(count), device=device, check=True) as q:
        assert q.submit(count, 2500).result() == 2500
        q.write(extra, [10])
        assert q.submit(count, 100).result() == 110
