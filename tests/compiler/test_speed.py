"""The obvious loop runs at the limit of its bus: one kernel for each kind of loop, simulated and checked."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import pytest

import ipgen
from ipgen import Array, Memory, f32, f64, i8, i16, i32, i64, kernel, u8, u16, u32, unroll

P, Q, R, S = (Memory(buffer_location=n) for n in range(4))
N = 4096
rng = np.random.default_rng(7)


def some(dtype, shape=N, lo=-100, hi=100):
    return rng.integers(lo, hi, shape).astype(dtype)


@dataclass
class Launch:
    kernel: object
    args: tuple
    limit: int  # iterations, or beats on the busiest bus
    options: dict = field(default_factory=dict)
    bursts: bool = True
    rtol: float | None = None


LAUNCHES = []


def runs(limit, *args, bursts=True, rtol=None, **options):
    def register(k):
        LAUNCHES.append(Launch(k, args, limit, {"data_width": 32, "latency": 64} | options, bursts, rtol))
        return k

    return register


@runs(N, some(i32), some(i32), i32(N // 4), i32(4))
@kernel
def flat_index(a: Annotated[Array[i32], P], b: Annotated[Array[i32], Q], h: i32, w: i32):
    for y in range(h):
        for x in range(w):
            b[y * w + x] = a[y * w + x] + y


@runs(N, some(i16, (16, 64, 4)), some(i32, (16, 64)))
@kernel
def three_levels(a: Annotated[Array[i16], P], out: Annotated[Array[i32], Q]):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            best = i16(-32768)
            for k in range(a.shape[2]):
                if a[i, j, k] > best:
                    best = a[i, j, k]
            out[i, j] = best


@runs(800 * 5, some(i32, (800, 16)), some(i32, (800, 5)), some(i32, 800), bursts=False)
@kernel
def crop_with_row_bias(a: Annotated[Array[i32], P], out: Annotated[Array[i32], Q], bias: Annotated[Array[i32], R]):
    rows, columns = out.shape
    for y in range(rows):
        shift = bias[y] * 3
        for x in range(columns):
            out[y, x] = a[y, x + 2] + shift


@runs(90 * 91 // 2, some(i32, (90, 90)), some(i32, 90), some(i32, 90), bursts=False)
@kernel
def upper_triangle(a: Annotated[Array[i32], P], x: Annotated[Array[i32], Q], y: Annotated[Array[i32], R]):
    for i in range(len(y)):
        y[i] = 0
        for j in range(i, len(y)):
            y[i] += a[i, j] * x[j]


@runs(N, np.arange(0, N + 1, 8, dtype=i32), some(i16), some(i64, 512), bursts=False)
@kernel
def ragged_sums(ends: Annotated[Array[i32], P], a: Annotated[Array[i16], Q], out: Annotated[Array[i64], R]):
    for row in range(len(out)):
        total = 0
        for j in range(ends[row], ends[row + 1]):
            total += int(a[j])
        out[row] = total


@runs(N, some(i32, (N // 8, 8)), some(i32, (N // 8, 8)), data_width=64, bursts=False)
@kernel
def two_passes_a_row(a: Annotated[Array[i32], P], out: Annotated[Array[i32], Q]):
    rows, columns = a.shape
    for y in range(rows):
        low = i32(1000)
        for x in range(columns):
            low = min(low, a[y, x])
        for x in range(columns):
            out[y, x] = a[y, x] - low


@runs(N, some(i32, (N // 8, 8)), i32(5), data_width=128)
@kernel
def in_place_rows(a: Annotated[Array[i32], P], gain: i32):
    rows, columns = a.shape
    for y in range(rows):
        for x in range(columns):
            a[y, x] *= gain


@runs(N, some(u8, 3 * N), some(u8))
@kernel
def interleaved(rgb: Annotated[Array[u8], P], grey: Annotated[Array[u8], Q]):
    for i in range(len(grey)):
        grey[i] = (77 * int(rgb[3 * i]) + 150 * int(rgb[3 * i + 1]) + 29 * int(rgb[3 * i + 2])) >> 8


@runs(N, some(u8, (64, 64, 3)), some(u8, (64, 64, 3)))
@kernel
def channel_axis(rgb: Annotated[Array[u8], P], bgr: Annotated[Array[u8], Q]):
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            for c in range(3):
                bgr[y, x, c] = rgb[y, x, 2 - c]


@runs(N, some(i32), some(i32, 8), some(i32))
@kernel
def causal_filter(x: Annotated[Array[i32], P], h: Annotated[Array[i32], Q], y: Annotated[Array[i32], R]):
    for i in range(len(y)):
        total = i32(0)
        for k in range(8):
            if i - k >= 0:
                total += h[k] * x[i - k]
        y[i] = total


@runs(32 * 128, some(u8, (32, 128)), some(u16, (32, 128)))
@kernel
def box_with_borders(a: Annotated[Array[u8], P], out: Annotated[Array[u16], Q]):
    h, w = a.shape
    for y in range(h):
        for x in range(w):
            total = 0
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    if 0 <= y + dy < h and 0 <= x + dx < w:
                        total += int(a[y + dy, x + dx])
            out[y, x] = total


@runs(N, some(i16), data_width=64)
@kernel
def backward_recurrence(a: Annotated[Array[i16], P]):
    for i in range(len(a) - 3, -1, -1):
        a[i] += a[i + 1] - a[i + 2]


@runs(N, some(i32), some(i32))
@kernel
def reverse(a: Annotated[Array[i32], P], b: Annotated[Array[i32], Q]):
    for i in reversed(range(len(a))):
        b[len(a) - 1 - i] = a[i]


@runs(N, some(i32), some(i32), i32(N))
@kernel
def counting_while(a: Annotated[Array[i32], P], b: Annotated[Array[i32], Q], n: i32):
    i = 0
    while i < n:
        b[i] = a[i] ^ 5
        i += 1


@runs(N - 9, np.append(some(i32, N - 10), np.full(3 * N, 777, i32)))
@kernel
def find(a: Annotated[Array[i32], P]) -> i32:
    for i in range(len(a)):
        if a[i] == 777:
            return i
    return -1


@runs(1025, some(u8, 32800), some(u8, 32800), i32(3), i32(32790), data_width=256)
@kernel
def thirty_two_lanes(a: Annotated[Array[u8], P], b: Annotated[Array[u8], Q], start: i32, stop: i32):
    for i in unroll(range(start, stop), 32):
        b[i] = a[i] + 1


@runs(2049, some(i32, 16389), some(i32, 16389), data_width=256)
@kernel
def wide_descending_dot(a: Annotated[Array[i32], P], b: Annotated[Array[i32], Q]) -> i64:
    total = i64(0)
    for i in unroll(range(len(b) - 1, -1, -1), 8):
        if a[i] > 0:
            total += a[i] * b[i]
    return total


@runs(2048, some(i16, 8195), some(i16, 8192), data_width=64)
@kernel
def wide_filter(x: Annotated[Array[i16], P], y: Annotated[Array[i16], Q]):
    for i in unroll(range(len(y)), 4):
        y[i] = x[i] + x[i + 1] * 2 - x[i + 3]


@runs(N + 1024, some(u16, lo=0, hi=3), some(i16), some(i32, 512))
@kernel
def saturating_bins(key: Annotated[Array[u16], P], v: Annotated[Array[i16], Q], out: Annotated[Array[i32], R]):
    bins = np.zeros(512, i32)
    for i in range(len(key)):
        bins[key[i] & 511] = min(bins[key[i] & 511] + v[i], 3000)
    for i in range(512):
        out[i] = bins[i]


@runs(N, rng.permutation(N).astype(i32), some(i32), some(i32), bursts=False)
@kernel
def scatter(where: Annotated[Array[i32], P], a: Annotated[Array[i32], Q], out: Annotated[Array[i32], R]):
    for i in range(len(a)):
        out[where[i]] = a[i]


@runs(N, some(i32, (64, 64)), some(i32, (64, 64)), bursts=False)
@kernel
def transpose(a: Annotated[Array[i32], P], b: Annotated[Array[i32], Q]):
    for y in range(a.shape[0]):
        for x in range(a.shape[1]):
            b[y, x] = a[x, y]


@runs(N, some(i32, lo=0), some(i32, 100, 0), some(i8, 100), some(i32), bursts=False)
@kernel
def two_hops(
    a: Annotated[Array[i32], P], b: Annotated[Array[i32], Q], c: Annotated[Array[i8], R], out: Annotated[Array[i32], S]
):
    for i in range(len(a)):
        out[i] = c[b[a[i]]] + a[i]


@runs(N, some(i16), some(i16), some(i16))
@kernel
def partition(a: Annotated[Array[i16], P], low: Annotated[Array[i16], Q], high: Annotated[Array[i16], R]) -> i32:
    lows = highs = 0
    for x in a:
        if x < 0:
            low[lows] = x
            lows += 1
        else:
            high[highs] = x
            highs += 1
    return lows


@runs(N, rng.random((N // 8, 8), f32), rng.random(8, f32), some(f32, N // 8), rtol=1e-4, bursts=False)
@kernel(reassociate=True)
def float_rows(a: Annotated[Array[f32], P], x: Annotated[Array[f32], Q], y: Annotated[Array[f32], R]):
    rows, columns = a.shape
    for r in range(rows):
        total = f32(0)
        for c in range(columns):
            total += a[r, c] * x[c]
        y[r] = total


@runs(N, rng.random((64, 64)), rtol=1e-9, data_width=64)
@kernel(reassociate=True)
def double_total(a: Annotated[Array[f64], P]) -> f64:
    total = f64(1)
    for r in range(a.shape[0]):
        for c in range(a.shape[1]):
            if a[r, c] > 0.25:
                total += a[r, c]
    return total


@runs(N, some(u32, lo=0, hi=2**32))
@kernel
def word_crc(words: Annotated[Array[u32], P]) -> u16:
    crc = u16(0xFFFF)
    for word in words:
        for bit in unroll(range(32)):
            feedback = (crc >> 15) ^ u16((word >> bit) & 1)
            crc = crc << 1
            if feedback:
                crc ^= 0x1021
    return crc


@runs(4 * N, some(i32, 4 * N, 0), some(i32, 100), some(i32, 4 * N), latency=800, bursts=False)
@kernel
def far_memory(index: Annotated[Array[i32], P], table: Annotated[Array[i32], Q], out: Annotated[Array[i32], R]):
    for i in range(len(index)):
        out[i] = table[index[i]]


@runs(N, some(i16), data_width=64)
@kernel
def long_echo(a: Annotated[Array[i16], P]):
    for i in range(300, len(a)):
        a[i] += a[i - 300] >> 1


@runs(N - 1, some(i32), data_width=64)
@kernel
def running_maximum(a: Annotated[Array[i32], P]):
    for i in range(1, len(a)):
        if a[i] < a[i - 1]:
            a[i] = a[i - 1]


@runs(N, some(i32), some(i32))
@kernel
def run_lengths(a: Annotated[Array[i32], P], runs: Annotated[Array[i32], Q]):
    for i in range(len(a)):
        if i == 0:
            runs[0] = 1
        elif a[i] == a[i - 1]:
            runs[i] = runs[i - 1] + 1
        else:
            runs[i] = 1


@runs(N - 9, some(i32), i32(9), i32(40), data_width=64)
@kernel
def knapsack_row(best: Annotated[Array[i32], P], weight: i32, worth: i32):
    for j in range(len(best) - 1, weight - 1, -1):
        best[j] = max(best[j], best[j - weight] + worth)


@runs(N, some(i32), data_width=64)
@kernel
def filter_in_place(a: Annotated[Array[i32], P]) -> i32:
    kept = 0
    for x in a:
        if x > -50:
            a[kept] = x
            kept += 1
    return kept


@runs(N, some(i16, 4 * N - 1), some(i16, 4 * N), data_width=64)
@kernel
def wide_append(a: Annotated[Array[i16], P], out: Annotated[Array[i16], Q]) -> i32:
    kept = 0
    for x in unroll(a, 4):
        if x > -50:
            out[kept] = x
            kept += 1
    return kept


@runs(N, np.append(some(u8, lo=1), some(u8, 9, 0, 1)))
@kernel
def text_length(text: Annotated[Array[u8], P]) -> i32:
    i = 0
    while i != len(text):
        if text[i] == 0:
            return i
        i += 1
    return -1


@runs(N // 4, some(f32, 2 * N - 3), data_width=256)
@kernel
def wide_argmax(a: Annotated[Array[f32], P]) -> i32:
    best, at = f32(-np.inf), -1
    for i in unroll(range(len(a)), 8):
        if a[i] > best:
            best, at = a[i], i
    return at


@runs(N, 1 + some(f32) / 10000, rtol=1e-4)
@kernel(reassociate=True)
def compounded(rates: Annotated[Array[f32], P]) -> f32:
    total = f32(1)
    for rate in rates:
        total *= rate
    return total


@runs(N // 4, some(i16, 4 * N), data_width=256)
@kernel
def wide_score(a: Annotated[Array[i16], P]) -> i32:
    score = i32(0)
    for x in unroll(a, 16):
        if x > 10:
            score += x
        elif x < 0:
            score -= 1
    return score


@runs(N + 3 * 16, some(u8, (N, 3), 0), some(i32, (3, 16)), bursts=False)
@kernel
def channel_histograms(rgb: Annotated[Array[u8], P], out: Annotated[Array[i32], Q]):
    bins = np.zeros((3, 16), i32)
    for i in range(len(rgb)):
        for c in range(3):
            bins[c, rgb[i, c] >> 4] += 1
    for c in range(3):
        for k in range(16):
            out[c, k] = bins[c, k]


@runs(N // 2, some(i32, 3 * N // 2), i32(3), i32(N // 2), bursts=False, data_width=64)
@kernel
def scale_a_column(a: Annotated[Array[i32], P], width: i32, height: i32):
    for y in range(height):
        a[y * width + 1] *= 3


@runs(N + 128, some(i16, lo=-2, hi=70), some(i32, 64))
@kernel
def branching_bins(a: Annotated[Array[i16], P], out: Annotated[Array[i32], Q]):
    bins = np.zeros(64, i32)
    for x in a:
        if x < 0:
            bins[0] -= 1
        elif x > 63:
            bins[63] += 2
        else:
            bins[x] += 1
            if x % 8 == 5:
                bins[x] = 0
    for i in range(64):
        out[i] = bins[i]


@runs(N + 2 * 16, some(u8, 3 * N, 0, 4), some(i32, 16))
@kernel
def bins_for_each_lane(a: Annotated[Array[u8], P], out: Annotated[Array[i32], Q]):
    bins = np.zeros((3, 16), i32)
    for i in unroll(range(len(a)), 3):
        bins[i % 3, a[i]] += 1
    for k in range(16):
        out[k] = bins[0, k] + bins[1, k] + bins[2, k]


@runs(N + 128, some(u8, (N // 64, 64), 0), some(u16, (N // 64, 64)))
@kernel
def line_buffers(a: Annotated[Array[u8], P], out: Annotated[Array[u16], Q]):
    lines = np.zeros((2, 128), u8)
    for y in range(a.shape[0]):
        for x in range(a.shape[1]):
            out[y, x] = int(lines[0, x]) + int(lines[1, x]) + int(a[y, x])
            lines[0, x], lines[1, x] = lines[1, x], a[y, x]


@runs(N // 2, some(i16, 2 * N - 3), some(i16, 2 * N - 3), data_width=64)
@kernel
def wide_borders(a: Annotated[Array[i16], P], out: Annotated[Array[i16], Q]):
    n = len(out)
    for i in unroll(range(n), 4):
        before = a[i - 2] if i >= 2 else i16(0)
        out[i] = before + a[i] + a[min(i + 1, n - 1)]


FAST = {"part": "xczu7ev", "clock_mhz": 333}
# The loops that a true recurrence slows at that clock: their II, and what the report must say of it.
RECURRENCES = {
    "saturating_bins": (2, "a read of `bins` may need the write just before it"),  # bypass, add, wrap and clamp
}


@pytest.mark.parametrize("fast", [False, True], ids=["100MHz", "333MHz"])
@pytest.mark.parametrize("number", range(len(LAUNCHES)), ids=[launch.kernel.__name__ for launch in LAUNCHES])
def test_runs_at_the_limit(number, fast):
    launch = LAUNCHES[number]
    options = launch.options | (FAST if fast else {})
    ip = ipgen.build(launch.kernel, bus=("axi4", "avalon")[number % 2], **options)
    ii, cause = RECURRENCES.get(launch.kernel.__name__, (1, None)) if fast else (1, None)
    assert cause is None or any(loop.ii == ii and cause in loop.cause for loop in ip.report.loops)
    run = ipgen.cosim(ip, *launch.args, rtol=launch.rtol, simulator="icarus")
    assert launch.limit <= run.cycles <= 1.05 * ii * launch.limit + 4 * launch.options["latency"] + 100
    for traffic in run.traffic.values() if launch.bursts else ():
        beats, bursts = traffic.read_beats + traffic.write_beats, traffic.read_bursts + traffic.write_bursts
        assert beats >= 8 * bursts or beats < 16
