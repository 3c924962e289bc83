"""Loops that the passes rebuild give Python's result at every small size, where the special cases are."""

import copy
import itertools

import numpy as np
import pytest

import ipgen
from ipgen import Array, i32, kernel, unroll
from ipgen.ir.interpreter import interpret


@kernel
def clamped(a: Array[i32], out: Array[i32], n: i32):
    for i in range(n):
        out[i] = sum(a[min(max(i + k, 0), n - 1)] * (k + 3) for k in range(-2, 3))


@kernel
def clamped_backwards(a: Array[i32], out: Array[i32], n: i32):
    for i in range(n - 1, -1, -1):
        out[i] = a[max(min(i + 2, n - 1), 0)] - a[max(i - 1, 0)]


@kernel
def edges_copied(a: Array[i32], out: Array[i32], n: i32):
    for i in range(n):
        out[i] = a[i] if i == 0 or i == n - 1 else a[i - 1] - a[i + 1]


@kernel
def zero_padded(a: Array[i32], out: Array[i32], n: i32):
    for i in range(n):
        total = i32(0)
        for k in range(-2, 3):
            if 0 <= i + k < n:
                total += a[i + k] * a[abs(k)] if abs(k) < n else 0
        out[i] = total


@kernel
def lookahead_backwards(a: Array[i32], out: Array[i32], n: i32):
    for i in reversed(range(n)):
        out[i] = (a[i + 3] if i + 3 < len(a) else 7) + (a[i - 1] if i else 9)


@kernel
def stops_early(a: Array[i32], out: Array[i32], n: i32):
    for i in range(n + 5):
        if i + 1 >= len(a) or a[i + 1] > a[i] + 60:
            break
        out[i] = a[i]


@kernel
def carried_twice(a: Array[i32], out: Array[i32], n: i32):
    for i in unroll(range(3, n), 3):
        a[i] += a[i - 1] * a[i - 3]


@kernel
def wide_backwards(a: Array[i32], out: Array[i32], n: i32):
    for i in unroll(range(n - 2, -1, -1), 4):
        out[i] = a[i] - a[i + 1]


@kernel
def triangle(a: Array[i32], out: Array[i32], n: i32):
    for i in range(n):
        for j in range(i + 1, n - 1):
            out[i] += a[j]


@kernel
def counted_while(a: Array[i32], out: Array[i32], n: i32):
    i = 0
    while i <= n - 1:
        out[i] = a[i]
        i += 3
    if n:
        out[0] = i


@kernel
def swapped_ends(a: Array[i32], out: Array[i32], n: i32):
    for i in range(len(a) // 2):
        a[i], a[len(a) - 1 - i] = a[len(a) - 1 - i], a[i]


@kernel
def channels(a: Array[i32], out: Array[i32]):
    for i in range(len(out)):
        out[i] = a[i, 0] - a[i, 1]


def agrees(k, ip, *args):
    wanted = copy.deepcopy(args)
    k(*wanted)
    interpret(ip._plans[0].function, args)
    return all(np.array_equal(got, want) for got, want in zip(args, wanted, strict=True))


def some(*shape):
    return np.random.default_rng(shape).integers(-50, 50, shape, i32)


@pytest.mark.parametrize(
    "k",
    [
        clamped,
        clamped_backwards,
        edges_copied,
        zero_padded,
        lookahead_backwards,
        stops_early,
        carried_twice,
        wide_backwards,
        triangle,
        counted_while,
        swapped_ends,
    ],
    ids=lambda k: k.__name__,
)
def test_every_small_size(k):
    ip = ipgen.build(k)
    assert all(loop.ii == 1 for loop in ip.report.loops) or k in (carried_twice, stops_early)
    for n in range(12):
        assert agrees(k, ip, some(n), some(n) + 1, i32(n)), n


def test_a_wrong_guess_at_the_number_of_channels_costs_only_speed():
    ip = ipgen.build(channels)
    assert all(access.burst for access in ip.report.accesses)
    for rows, columns in itertools.product((0, 1, 5), (2, 3, 4)):
        assert agrees(channels, ip, some(rows, columns), some(rows))
    ipgen.cosim(ip, some(9, 3), some(9), stall=0.3)


def test_an_array_that_only_dead_code_uses_may_have_any_rank():
    tracing = False

    @kernel
    def quiet(trace: Array[i32]) -> i32:
        if tracing:
            trace[0, 0] = 1
        return 5

    assert ipgen.cosim(ipgen.build(quiet), some(2, 3)).value == 5


def test_a_slice_counts_from_the_end_only_where_its_start_is_constant():
    @kernel
    def tails(a: Array[i32], k: i32) -> i32:
        return a[-2:][0] + a[k:][0]

    ip, a = ipgen.build(tails), np.arange(5, dtype=i32)
    assert ipgen.cosim(ip, a, 1).value == 4
    with pytest.raises(ipgen.SimulationError, match="with -1, which is out of range"):
        ipgen.cosim(ip, a, -1)
