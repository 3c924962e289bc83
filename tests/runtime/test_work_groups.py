"""ND-range launches, and the mistakes in them that the "cpu" device finds."""

from typing import Annotated

import numpy as np
import pytest

from ipgen import (
    Array,
    Buffer,
    Item,
    LaunchError,
    Local,
    LocalAccessor,
    Queue,
    SimulationError,
    address_of,
    cosim,
    f64,
    i8,
    i16,
    i32,
    kernel,
    local,
)
from tests.runtime.kernels import build

each_device = pytest.mark.parametrize("device", ["cpu", "rtl"])
PAIR = np.dtype([("flag", i8), ("count", i32)], align=True)


@kernel
def number_in_turn(item: Item, turn: Array[i32], out: Array[i32]):
    out[item.global_id(0), item.global_id(1)] = turn[0]
    turn[0] += 1


@each_device
@pytest.mark.parametrize(
    ("local_size", "order"), [(None, [[0, 1, 2, 3], [4, 5, 6, 7]]), ((2, 2), [[0, 1, 4, 5], [2, 3, 6, 7]])]
)
def test_items_run_group_by_group_last_dimension_fastest(device, local_size, order):
    out = np.zeros((2, 4), i32)
    cosim(build(number_in_turn), np.zeros(1, i32), out, global_size=(2, 4), local_size=local_size, device=device)
    assert out.tolist() == order


@kernel
def addresses(
    item: Item, out: Array[i32], first: Annotated[Array[i8], Local(3)], second: Annotated[Array[f64], Local(4)]
):
    flag, grid, pairs = local(1, i8), local((2, 3), i16), local(2, PAIR)
    out[0], out[1], out[2] = address_of(flag, 0), address_of(grid, (1, 1)), address_of(grid[1], 2)
    out[3], out[4], out[5] = address_of(pairs, 1), address_of(first, 1), address_of(second, 1)


@each_device
def test_addresses_follow_the_layout(device):
    out = np.zeros(6, i32)
    cosim(build(addresses), out, LocalAccessor(2, i8), LocalAccessor(2, f64), global_size=1, device=device)
    assert out.tolist() == [0, 10, 12, 24, 33, 48]


def test_the_host_has_no_local_memory():
    with pytest.raises(LaunchError, match="only while an ND-range kernel runs"):
        local(4, i32)


@kernel
def neighbour(item: Item, out: Array[i32]):
    shared = local(4, i32)
    shared[item.local_id(0)] = 1
    out[item.global_id(0)] = shared[3 - item.local_id(0)]


@kernel
def other_field(item: Item, out: Array[i32]):
    pair = local(1, PAIR)
    pair[0]["flag"] = 1
    out[0] = pair[0]["count"]


@kernel
def left_by_another_group(item: Item, out: Array[i32]):
    shared = local(1, i32)
    if item.group_id(0) == 0:
        shared[0] = 1
    out[0] = shared[0]


@kernel
def race(item: Item, out: Array[i32]):
    shared = local((2, 2), i32)
    shared[1][0] = item.local_id(0) // 2
    item.barrier()
    out[0] = shared[1, 0]


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (neighbour, r"nothing has written: element \[3\] of the array declared on line \d+\n +out\[item"),
        (other_field, "nothing has written: field 'count'"),
        (left_by_another_group, "nothing has written"),
        (race, r"race on element \[0\].*item \(0,\) writes 0 and \(2,\) writes 1\n +shared\[1\]\[0\] ="),
    ],
)
def test_a_misuse_of_local_memory_is_reported_at_its_line(faulty, message):
    with pytest.raises(SimulationError, match=rf"test_work_groups.py:\d+: error: .*{message}"):
        cosim(build(faulty), np.zeros(8, i32), global_size=8, local_size=4, device="cpu")


@kernel
def take_turns(item: Item, out: Array[i32]):
    token = local(1, i32)
    token[0] = 0
    for turn in range(item.local_size(0)):
        item.barrier()
        if item.local_id(0) == turn:
            token[0] += 1
            token[0] *= 2
    item.barrier()
    out[item.global_id(0)] = token[0]


@each_device
def test_equal_writes_and_writes_parted_by_barriers_are_no_race(device):
    out = np.zeros(6, i32)
    cosim(build(take_turns), out, global_size=6, local_size=3, device=device)
    assert out.tolist() == [14] * 6


@kernel
def barrier_by_data(item: Item, flags: Array[i32]):
    if flags[0]:
        flags[0] = 0
        item.barrier()


def test_a_barrier_that_only_some_items_reach_is_an_error_at_its_line():
    with pytest.raises(SimulationError, match=r"item \(0,\) is here, but \(1,\) has ended\n +item.barrier"):
        with Queue(build(barrier_by_data), device="cpu") as q:
            q.submit(barrier_by_data, Buffer(np.ones(1, i32)), global_size=2)


def by_transpose(tile, row, i):
    tile.T[:, i] = row


def by_reshape(tile, row, i):
    tile.reshape(8)[2 * i] = row[0]
    np.ravel(tile)[2 * i + 1] = row[1]


def by_flat(tile, row, i):
    tile.flat[2 * i], tile.flat[2 * i + 1] = row[0], row[1]


def by_operators(tile, row, i):
    tile[i] = np.zeros_like(tile[i])
    tile[i] += row + 1
    tile[i] = -(tile[i] * -1) - (tile[i] == tile[i])


def by_out(tile, row, i):
    np.add(row, 0, out=tile[i])


def by_copyto(tile, row, i):
    np.copyto(np.flip(tile[i]), row[::-1])


def by_indices(tile, row, i):
    tile[i][np.arange(2)] = 0
    np.add.at(tile[i], np.arange(2), row)


def by_bytes(tile, row, i):
    tile[i].view(i16)[:] = row.view(i16)


@pytest.mark.parametrize(
    "store", [by_transpose, by_reshape, by_flat, by_operators, by_out, by_copyto, by_indices, by_bytes]
)
def test_local_memory_is_an_array_in_python_too(store):
    @kernel
    def reverse(item: Item, a: Array[i32]):
        assert a.shape == (4, 2)
        tile, i = local((4, 2), i32), item.local_id(0)
        store(tile, a[i], i)
        item.barrier()
        a[i] = tile[3 - i]

    a = np.arange(8, dtype=i32).reshape(4, 2)
    cosim(build(reverse), a, global_size=4, device="cpu")
    assert a.tolist() == [[6, 7], [4, 5], [2, 3], [0, 1]]
