"""Order, copies and buffers. Where both devices run a program, it is the same program."""

import numpy as np
import pytest

from ipgen import Buffer, LaunchError, Queue, i32, u8
from tests.runtime.kernels import add_into, build, increment, scale

each_device = pytest.mark.parametrize("device", ["cpu", "rtl"])
COPY = 64 + 500  # cycles for 1000 elements on the default link


@each_device
def test_kernels_work_in_place_and_see_what_the_host_writes_between_launches(device):
    with Queue(build(increment), device=device, check=True) as q:
        a = q.malloc_host((3, 4), i32)
        assert type(a) is np.ndarray
        for value in (5, -7):
            a[:] = value
            q.submit(increment, a[1, 1:]).wait()
            assert (a - value).tolist() == [[0, 0, 0, 0], [0, 1, 1, 1], [0, 0, 0, 0]]
    assert a[1, 1] == -6  # it outlives its queue
    with pytest.raises(LaunchError, match="closed"):
        q.submit(increment, a[0])


@each_device
def test_device_memory_is_sliced_copied_and_passed(device):
    out = np.zeros(6, i32)
    with Queue(build(increment), device=device, stall=0.3) as q:
        a, b = q.malloc_device((2, 3), i32), q.malloc_device(6, i32)
        q.copy(np.arange(6, dtype=i32), a)
        q.submit(increment, a[1])
        q.copy(a.reshape(6)[::-1], b)
        q.free(a)
        q.copy(b, out)
    assert out.tolist() == [6, 5, 4, 2, 1, 0]


def test_bytes_may_be_viewed_as_wider_elements_wherever_they_were_placed():
    with Queue(build(increment), stall=0.1, check=True) as q:
        pools = [q.malloc_host(16, u8) for _ in range(4)]
        for pool in pools:
            q.submit(increment, pool.view(i32))
    assert all(pool.view(i32).tolist() == [1] * 4 for pool in pools)


def test_memory_far_into_the_shared_file_is_reached():
    with Queue(build(increment), simulator="icarus", check=True) as q:
        for _ in range(9):
            q.free(q.malloc_device(1 << 29, u8))
        a = q.malloc_host(5, i32)
        q.submit(increment, a)
    assert a.tolist() == [1] * 5


@pytest.mark.parametrize(("in_order", "expected"), [(True, 3 * COPY), (False, COPY + 500)])
def test_copies_cost_time_and_share_the_link_by_direction(in_order, expected):
    with Queue(build(increment), in_order=in_order) as q:
        a, b, c = (q.malloc_device(1000, i32) for _ in range(3))
        events = [q.copy(np.ones(1000, i32), a), q.copy(np.ones(1000, i32), b), q.copy(c, np.ones(1000, i32))]
    assert [event.cycles for event in events] == [COPY] * 3
    assert q.cycles == expected


@pytest.mark.parametrize("in_order", [True, False])
def test_independent_kernels_overlap_only_out_of_order(in_order):
    ip = build(increment, add_into, data_width=256)
    with Queue(ip, in_order=in_order, check=True) as q:
        a, b, c = (q.malloc_shared(500, i32) for _ in range(3))
        q.submit(increment, a)
        q.submit(add_into, b, c)
    first, second = ip._activity.calls
    assert (second.start > first.done) == in_order


@each_device
def test_events_order_an_out_of_order_queue(device):
    out = np.zeros(300, i32)
    with Queue(build(increment, add_into), device=device, in_order=False, check=True) as q:
        a, b = q.malloc_device(300, i32), q.malloc_device(300, i32)
        loaded = [q.copy(np.full(300, 10, i32), a), q.copy(np.full(300, 100, i32), b)]
        incremented = q.submit(increment, a, after=loaded[0])
        q.copy(b, out, after=[q.submit(add_into, a, b, after=[incremented, loaded[1]])]).wait()
        assert np.all(out == 111)


def test_a_missing_dependency_shows():
    with Queue(build(increment), in_order=False) as q:
        a = q.malloc_shared(1000, i32)
        q.copy(np.full(1000, 7, i32), a)
        q.submit(increment, a[:4])
    assert a[0] == 7  # the copy landed after the kernel


def test_a_buffer_is_copied_when_needed_and_no_more_often():
    def copies(step):
        before = q.cycles
        kernel_cycles = step() or 0
        return (q.cycles - before - kernel_cycles) // COPY

    def launch():
        return q.submit(add_into, src, dst).cycles

    def fetch():
        dst.host()

    src, dst = Buffer(np.ones(1000, i32)), Buffer(np.zeros(1000, i32))
    with Queue(build(add_into), simulator="icarus") as q:
        assert [copies(step) for step in (launch, launch, fetch, fetch, launch)] == [2, 0, 1, 0, 0]
        src.host()[:] = 10
        assert copies(launch) == 1
    assert np.all(dst.host() == 13)


@each_device
def test_buffers_order_their_launches_and_move_between_locations(device):
    a, b = Buffer(np.arange(200, dtype=i32)), Buffer(np.zeros(200, i32))
    with Queue(build(scale, increment), device=device, in_order=False, check=True) as q:
        q.submit(scale, a, b, 2)
        q.submit(increment, b)
        last = q.submit(scale, b, a, 3)
        q.submit(increment, b)
        assert last.result() == 200**2
    assert np.array_equal(a.host(), 6 * np.arange(200) + 3)
    assert np.array_equal(b.host(), 2 * np.arange(200) + 2)


def test_a_buffer_passes_from_one_queue_to_another():
    a = Buffer(np.zeros(4, i32))
    with Queue(build(increment), device="cpu") as first, Queue(build(increment)) as second:
        for q in (first, second, first):
            q.submit(increment, a)
    assert a.host().tolist() == [3] * 4
