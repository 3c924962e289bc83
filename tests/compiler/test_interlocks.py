"""A read of an on-chip array stalls only for a write in flight to its own element."""

import numpy as np
import pytest

import ipgen
from ipgen import Array, f32, i32, kernel, u8

N = 600
rng = np.random.default_rng(5)


@kernel
def weigh(bins: Array[u8], weights: Array[f32], out: Array[f32]):
    totals = np.zeros(32, f32)
    for i in range(len(bins)):
        if weights[i] > -0.9:
            totals[bins[i] & 31] += weights[i]
    out[:] = totals


@kernel
def smooth(bins: Array[u8], weights: Array[f32], out: Array[f32]):
    levels = np.zeros(32, f32)
    for i in range(len(bins)):
        at = bins[i] & 31
        levels[at] = levels[at] * weights[i] + levels[bins[i] >> 3] * f32(0.25) + weights[i]
    out[:] = levels


@kernel
def column_sums(table: Array[f32], out: Array[f32]):
    sums = np.zeros(32, f32)
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            sums[column] += table[row, column]
    out[:] = sums


@kernel
def follow(steps: Array[u8], out: Array[i32]):
    links = np.zeros(32, i32)
    for i in range(len(steps)):
        links[links[steps[i] & 31] & 31] = (links[steps[i] >> 3] + i) // 3
    out[:] = links


def launch(bins):
    return bins.astype(u8), rng.uniform(-1, 1, N).astype(f32), np.zeros(32, f32)


def test_only_equal_keys_cost_cycles():
    ip = ipgen.build(weigh, latency=8)
    [loop] = [loop for loop in ip.report.loops if loop.interlocks]
    assert (loop.ii, loop.interlocks) == (1, ("totals",))
    apart, equal = (ipgen.cosim(ip, *launch(bins), latency=8).cycles for bins in (np.arange(N), np.zeros(N)))
    assert apart < N + 200 and 3 * N < equal < 7 * N


def test_rows_of_a_length_that_only_the_launch_knows():
    ip = ipgen.build(column_sums, latency=8)
    for columns in (1, 2, 3, 5, 8, 20):
        table = rng.uniform(-1, 1, (N // columns, columns)).astype(f32)
        cycles = ipgen.cosim(ip, table, np.zeros(32, f32), latency=8).cycles
        assert columns < 8 or cycles < N + 200


@pytest.mark.parametrize(
    "options", [{}, {"clock_mhz": 180}, {"optimize": "area"}, {"part": "xczu7ev", "clock_mhz": 400}], ids=str
)
def test_conflicts_at_every_distance_under_stalls(options):
    ipgen.cosim(ipgen.build(smooth, **options), *launch(rng.integers(0, 256, N)), stall=0.3)


def test_a_write_whose_index_is_read_from_the_same_array():
    ipgen.cosim(ipgen.build(follow), rng.integers(0, 256, N, u8), np.zeros(32, i32), stall=0.3)
