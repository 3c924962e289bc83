"""Nests whose iterations are interleaved, tiled or overlapped are exact, and take about a cycle an iteration."""

from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, Item, Memory, f32, i16, i32, kernel, u8, u32, unroll
from tests.compiler.snippets import checked, kernel_of

P, Q, R = (Memory(buffer_location=n) for n in range(3))
START_UP = 700  # cycles: round trips, and the first and last tiles
rng = np.random.default_rng(3)


def floats(*shape):
    return rng.uniform(-1, 1, shape).astype(f32)


def ints(top, *shape, dtype=i32):
    return rng.integers(0, top, shape).astype(dtype)


@kernel
def times_vector(m: Annotated[Array[f32], P], v: Annotated[Array[f32], Q], out: Annotated[Array[f32], R]) -> f32:
    top = f32(0)
    for row in range(m.shape[0]):
        for column in range(m.shape[1]):
            out[row] += m[row, column] * v[column]
        top = max(top, out[row])
    return top


@kernel
def filter_2d(image: Annotated[Array[f32], P], taps: Annotated[Array[f32], Q], out: Annotated[Array[f32], R]):
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            total = f32(0)
            for dy in range(taps.shape[0]):
                for dx in range(taps.shape[1]):
                    total += taps[dy, dx] * image[y + dy, x + dx]
            out[y, x] = total


@kernel
def project(m: Annotated[Array[f32], P], v: Annotated[Array[f32], Q], out: Annotated[Array[f32], R]):
    sums = np.zeros(40, f32)
    for row in range(m.shape[0]):
        dot = f32(0)
        for column in range(40):
            dot += m[row, column] * v[column]
        for column in range(40):
            sums[column] += dot * f32(column)
    out[:] = sums


@kernel
def sum_of_ratios(a: Annotated[Array[f32], P], v: Annotated[Array[f32], Q], out: Annotated[Array[f32], R]):
    """The pipeline is longer than the strip, but the sum is not."""
    for row in range(a.shape[0]):
        for column in range(a.shape[1]):
            out[row] += v[column] / a[row, column] / v[column]


@kernel
def repel(x: Annotated[Array[f32], P], out: Annotated[Array[f32], Q]):
    for i in range(len(x)):
        for j in range(len(x)):
            if i != j:
                out[i] += x[j]


@kernel
def decay_in_place(a: Annotated[Array[f32], P]):
    for row in range(a.shape[0]):
        for t in reversed(range(a.shape[1] - 1)):
            a[row, t] += a[row, t + 1] * f32(0.5)


@kernel
def rotate(a: Annotated[Array[i16], P], b: Annotated[Array[i16], Q], rows: u32, columns: u32):
    for y in range(rows):
        for x in range(columns):
            if a[y * int(columns) + x] != 3:
                b[x * int(rows) + int(rows) - 1 - y] = a[y * int(columns) + x]


@kernel
def four_rows(a: Annotated[Array[i32], P], b: Annotated[Array[i32], Q], c: Annotated[Array[i32], R]):
    for i in unroll(range(a.shape[0]), 4):
        for j in range(b.shape[1]):
            total = i32(0)
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total


@kernel
def divisors(a: Annotated[Array[u8], P], b: Annotated[Array[u8], Q], out: Annotated[Array[u8], R]) -> i32:
    coprime = 0
    for i in range(len(a)):
        x, y = a[i], b[i]
        while y:
            x, y = y, x % y
        out[i] = x
        coprime += x == 1
    return coprime


@kernel
def hops(links: Annotated[Array[i32], P], out: Annotated[Array[i32], Q], count: i32):
    for first in range(len(out)):
        at = i32(first)
        for _ in range(count):
            at = links[at]
        out[first] = at


@kernel
def roots(item: Item, a: Annotated[Array[f32], P], out: Annotated[Array[f32], Q], steps: i32):
    i = item.global_id(0)
    x = f32(1)
    for _ in range(steps):
        x = x * (f32(1.5) - a[i] * x * x)
    out[i] = x


@kernel
def sort_bins(a: Annotated[Array[u8], P], out: Annotated[Array[i32], Q]):
    for block in range(a.shape[0]):
        counts = np.zeros(64, i32)
        for i in range(64):
            counts[a[block, i] & 63] += 1
        running = i32(0)
        for i in range(64):
            running += counts[i]
            out[block, i] = running


@kernel
def mirror_blocks(a: Annotated[Array[i32], P]):
    line = np.zeros(48, i32)
    for block in range(len(a) // 48):
        for i in range(48):
            line[i] = a[block * 48 + i]
        for i in range(48):
            a[block * 48 + i] = line[47 - i]


@kernel
def sum_in_place(a: Annotated[Array[i32], P], out: Annotated[Array[i32], Q]):
    for block in range(a.shape[0]):
        line = np.zeros(32, i32)
        for i in range(32):
            line[i] = a[block, i]
        for i in range(64):
            line[i * 5 & 31] += i
        for i in range(32):
            out[block, i] = line[i]


@kernel
def two_passes(a: Annotated[Array[i32], P], t: Annotated[Array[i32], Q], b: Annotated[Array[i32], R]):
    for i in range(len(a)):
        t[i] = a[i] * 3
    for i in range(len(a)):
        b[i] = t[i] - a[i]


@kernel
def cross(a: Annotated[Array[i32], P], bias: Annotated[Array[i32], Q], out: Annotated[Array[i32], R]):
    for y in range(1, a.shape[0] - 1):
        for x in range(1, a.shape[1] - 1):
            out[y, x] = a[y - 1, x] + 2 * a[y + 1, x] + 3 * a[y, x - 1] - a[y, x + 1] + bias[y, x]


@kernel
def box(a: Annotated[Array[i32], P], out: Annotated[Array[i32], Q], height: i32, width: i32):
    w = int(width)
    for y in range(height - 2):
        for x in reversed(range(w - 2)):
            out[y * w + x] = sum(a[(y + dy) * w + x + dx] * (3 * dy + dx + 1) for dy in range(3) for dx in range(3))


@kernel
def star(a: Annotated[Array[i32], P], out: Annotated[Array[i32], Q]):
    for z in range(1, a.shape[0] - 1):
        for y in range(1, a.shape[1] - 1):
            for x in range(1, a.shape[2] - 1):
                around = a[z - 1, y, x] - a[z + 1, y, x] + 2 * a[z, y - 1, x] + 3 * a[z, y + 1, x]
                out[z, y, x] = around + a[z, y, x - 1] * a[z, y, x + 1]


def euclid_steps(a, b):
    return 1 + (euclid_steps(b, a % b) if b else 0)


PAIRS = ints(255, 500, dtype=u8), ints(255, 500, dtype=u8)

# Each kernel with its arguments, its iterations, and how they run.
NESTS = [
    (times_vector, (floats(45, 70), floats(70), floats(45)), 45 * 72, {"strips", "overlap"}),
    (filter_2d, (floats(12, 34), floats(3, 3), floats(10, 32)), 10 * 32 * 10, {"strips"}),
    (project, (floats(48, 40), floats(40), floats(40)), 48 * 80, {"strips", "overlap"}),
    (sum_of_ratios, (floats(32, 64), floats(64), floats(32)), 32 * 66, {"strips", "overlap"}),
    (repel, (floats(64), floats(64)), 64 * 66, {"strips"}),
    (decay_in_place, (floats(48, 65),), 48 * 66, {"strips", "overlap"}),
    (rotate, (ints(9, 50 * 70, dtype=i16), ints(9, 50 * 70, dtype=i16), 50, 70), 50 * 70, {"strips", "overlap"}),
    (four_rows, (ints(9, 14, 24), ints(9, 24, 32), ints(9, 14, 32)), 4 * 32 * 28, {"lanes", "strips"}),
    (divisors, (*PAIRS, ints(9, 500, dtype=u8)), sum(map(euclid_steps, *PAIRS)), {"threads"}),
    (hops, (ints(600, 600), ints(9, 600), 6), 600 * 6, {"threads"}),
    (sort_bins, (ints(255, 50, 64, dtype=u8), ints(9, 50, 64)), 50 * 64, {"overlap"}),
    (mirror_blocks, (ints(99, 48 * 60),), 48 * 60, {"overlap"}),
    (sum_in_place, (ints(99, 30, 32), ints(9, 30, 32)), 30 * 64, {"overlap"}),
    (cross, (ints(99, 50, 70), ints(99, 50, 70), ints(9, 50, 70)), 50 * 70, set()),
    (box, (ints(99, 50 * 70), ints(9, 50 * 70), 50, 70), 50 * 70, set()),
    (star, (ints(99, 14, 16, 20), ints(9, 14, 16, 20)), 14 * 16 * 20, set()),
    (two_passes, (ints(99, 3000), ints(9, 3000), ints(9, 3000)), 3000, set()),
]


def mechanisms(ip):
    return {each.kind for each in ip.report.interleaves} | {"overlap" for _ in ip.report.overlaps}


@pytest.mark.parametrize(("function", "arguments", "iterations", "how"), NESTS, ids=[n[0].__name__ for n in NESTS])
def test_a_nest_takes_a_cycle_an_iteration(function, arguments, iterations, how):
    ip = ipgen.build(function, data_width=32)
    assert mechanisms(ip) == how
    assert ipgen.cosim(ip, *arguments).cycles <= 1.1 * iterations + START_UP
    ipgen.cosim(ip, *arguments, stall=0.4)


@pytest.mark.parametrize("shape", [(4, 2047), (4, 2048), (4, 2049), (5, 3), (2, 9), (9, 2)])
def test_a_row_that_does_not_fit_its_line_buffer_is_read_again(shape):
    ipgen.cosim(ipgen.build(cross, data_width=32), ints(99, *shape), ints(99, *shape), ints(9, *shape))


def test_work_items_are_interleaved_too():
    ip = ipgen.build(roots, data_width=32)
    run = ipgen.cosim(ip, np.abs(floats(256)), floats(256), 12, global_size=256, local_size=64)
    assert mechanisms(ip)
    assert run.cycles <= 256 * 14 + START_UP


@pytest.mark.parametrize("function", [times_vector, divisors, sort_bins])
def test_the_area_goal_keeps_iterations_in_order(function):
    assert not mechanisms(ipgen.build(function, optimize="area"))


@kernel
def feeds_on(a: Array[u32], out: Array[u32]):
    x = u32(1)
    for i in range(len(a)):
        y = a[i]
        while y:
            x, y = y, x % y
        out[i] = x


def test_the_report_says_why_iterations_are_not_interleaved():
    causes = [loop.cause for loop in ipgen.build(feeds_on).report.loops]
    assert any("cannot be interleaved, as `x` passes from each iteration to the next" in cause for cause in causes)


TAKE, GIVE = "for k in range(64): t[k] = inlet.read()", "for k in range(64): outlet.write({})"


@pytest.mark.parametrize(
    ("steps", "overlaps"),
    [
        ([TAKE, GIVE.format("k")], False),
        ([GIVE.format("k"), "for k in range(63): inlet.read()"], False),
        ([TAKE, GIVE.format("t[63 - k]")], True),
        (["outlet.write(inlet.read())", TAKE, GIVE.format("t[63 - k]")], True),
    ],
    ids=["leave to send", "acknowledgements", "data", "a header and data"],
)
def test_no_stage_sends_before_the_pipe_reads_that_come_first(tmp_path, steps, overlaps):
    body = "\n ".join(["for _ in range(n):", "t = np.empty(64, i32)", *steps])
    kernel = kernel_of(tmp_path, "(n: i32)", body, "inlet, outlet = Pipe(i32), Pipe(i32)")
    assert bool(ipgen.build(kernel).report.overlaps) == overlaps


@pytest.mark.parametrize(
    "row", ["for x in range(marks[y]):\n  s += a[y, x]", "at = marks[y]\n for x in range(n):\n  s += a[y, at + x]"]
)
def test_no_stage_overwrites_what_the_access_process_of_another_is_yet_to_read(tmp_path, row):
    body = f"for y in range(len(marks)):\n s = i32(0)\n {row}\n for x in range(n):\n  out[y, x] = s + x\n marks[y] = s"
    k = kernel_of(tmp_path, "(a: Array[i32], marks: Array[i32], out: Array[i32], n: i32)", body)
    ip = checked(k, (np.arange(24, dtype=i32).reshape(3, 8), np.array([3, 1, 2], i32), np.zeros((3, 4), i32), i32(4)))
    assert ip.report.kernels[0].overlaps


def test_no_access_process_takes_up_a_cursor_that_has_started_without_it(tmp_path):
    body = """\
rows, s = np.zeros(64, i32), i32(0)
for y in range(a.shape[0]):
    row, i = rows[y & 63], 0
    for j in range(a.shape[1]):
        count = a[row, i]
        for x in range(count):
            s = s * 3 + b[j, x]
        if count & 1:
            i += 1
    rows[(y + 1) & 63] = s & 1
return s"""
    k = kernel_of(tmp_path, "(a: Array[i32], b: Array[i32]) -> i32", body)
    checked(k, (np.array([[1, 3, 2, 0], [3, 1, 1, 2]], i32), np.arange(12, dtype=i32).reshape(4, 3)))


def test_no_access_process_reads_past_the_fence_for_an_earlier_write(tmp_path, monkeypatch):
    monkeypatch.setattr("ipgen.passes.lower.fences.MAX_PAIRS", 0)  # so the fence stands at the read
    body = "counts[1] = 2\ns = i32(0)\nfor y in range(n):\n for x in range(counts[y]):\n  s = s * 3 + a[y, x]\nreturn s"
    k = kernel_of(tmp_path, "(counts: Array[i32], a: Array[i32], n: i32) -> i32", body)
    checked(k, (np.array([3, 0, 1], i32), np.arange(9, dtype=i32).reshape(3, 3), i32(3)))


@pytest.mark.parametrize("order", ["{table}\n  {row}", "{row}\n  {table}"])
def test_a_read_sees_the_write_that_an_idle_phase_parts_it_from(tmp_path, order):
    table = "t[2 * j + (y & 1)] = a[y, j] * a[y, j]\n  v = t[2 * j]\n  u[j] = y\n  u[(j * y) & 63] = v"
    nest = order.format(table=table, row="for x in range(m):\n   out[y, j, x] = y + x")
    arrays = "t, u = np.zeros(128, i32), np.zeros(64, i32)"
    body = f"{arrays}\nfor y in range(len(a)):\n for j in range(40):\n  {nest}\nreturn u[0]"
    k = kernel_of(tmp_path, "(a: Array[i32], out: Array[i32], m: i32) -> i32", body)
    ip = checked(k, (np.arange(80, dtype=i32).reshape(2, 40), np.zeros((2, 40, 2), i32), i32(2)))
    assert {loop.ii for loop in ip.report.loops} == {1}


def test_no_stage_overwrites_what_another_has_yet_to_read_for_the_iteration_before(tmp_path):
    """The row's length comes from a shared multiplier, which puts the wait for the reader late in the pipeline."""
    body = """v, t = c, np.ones(64, i16)
t[n & 63] = 2
for b in range(n):
    for i in range(t[b & 63] * m):
        marks[b * 16 + ((i ^ 1) & 15)] = 0
        v = v * c + c
        y[b * 16 + ((i ^ 1) & 15)] = (((f32(i16(i ^ 3) * m) * c + c) * c * c + c) * c + c) * c * v
    for i in range(m):
        out[b * 16 + i] = marks[b * 16 + 16 + i]"""
    signature = "(marks: Array[f32], y: Array[f32], out: Array[f32], m: i16, c: f32, n: i32)"
    limits = "kernel = kernel(max_operators={'fmul': 1, 'mul': 1})"
    k = kernel_of(tmp_path, signature, body, limits)
    ip = checked(k, (np.ones(64, f32), np.ones(64, f32), np.zeros(64, f32), i16(2), f32(2), i32(3)))
    assert ip.report.kernels[0].overlaps
