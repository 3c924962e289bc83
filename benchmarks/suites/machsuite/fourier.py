"""Fast Fourier transforms, in place. The language has no `sin` or `cos`, so the roots of unity come from tables."""

import math

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Floats, uniform
from ipgen import f32, kernel


def _roots(n, count):
    roots = np.exp(-2j * np.pi * np.arange(count) / n)
    return roots.real.astype(f32), roots.imag.astype(f32)


def times(a, b):
    """A complex number is a pair."""
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@kernel
def fft_strided(re: Floats[0], im: Floats[1], root_re: Floats[2], root_im: Floats[3]):
    """Radix 2, by decimation in frequency. The result is in bit-reversed order."""
    n = len(re)
    for stage in range(n.bit_length() - 1):
        gap = n >> (stage + 1)
        high = gap
        while high < n:
            high |= gap  # skips the lower half of each group
            low = high ^ gap
            re[low], re[high] = re[low] + re[high], re[low] - re[high]
            im[low], im[high] = im[low] + im[high], im[low] - im[high]
            turn = (low << stage) & (n - 1)
            if turn:
                re[high], im[high] = times((re[high], im[high]), (root_re[turn], root_im[turn]))
            high += 1


def _check_strided(old, new):
    bits = len(old.re).bit_length() - 1
    order = [int(f"{at:0{bits}b}"[::-1], 2) for at in range(len(old.re))]
    return [(new.re + 1j * new.im, np.fft.fft(old.re + 1j * old.im)[order])]


POINTS, LANES = 512, 64
ROOT_RE, ROOT_IM = _roots(POINTS, POINTS)
DIAGONAL = math.sqrt(0.5)


def butterfly(a, b):
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


def quarter_turn(a):
    return a[1], -a[0]


def eighth_turn(a):
    return (a[0] + a[1]) * DIAGONAL, (a[1] - a[0]) * DIAGONAL


def four_points(a, b, c, d):
    (even_sum, even_gap), (odd_sum, odd_gap) = butterfly(a, c), butterfly(b, d)
    (y0, y2), (y1, y3) = butterfly(even_sum, odd_sum), butterfly(even_gap, quarter_turn(odd_gap))
    return y0, y1, y2, y3


def eight_points(x):
    (s0, d0), (s1, d1), (s2, d2), (s3, d3) = [butterfly(x[k], x[k + 4]) for k in range(4)]
    y0, y2, y4, y6 = four_points(s0, s1, s2, s3)
    y1, y3, y5, y7 = four_points(d0, eighth_turn(d1), quarter_turn(d2), quarter_turn(eighth_turn(d3)))
    return y0, y1, y2, y3, y4, y5, y6, y7


def turn_and_hold(points, turn, lane_re, lane_im):
    lane_re[0], lane_im[0] = points[0]
    for k in range(1, 8):
        lane_re[k], lane_im[k] = times(points[k], (ROOT_RE[k * turn], ROOT_IM[k * turn]))


def exchange(held, staging, pitch, by_high_digit):
    """Swaps a point's place in its lane with one octal digit of the lane's number."""
    for lane in range(LANES):
        for k in range(8):
            staging[k * pitch + lane] = held[lane, k]
    for lane in range(LANES):
        high, low = divmod(lane, 8)
        start = high * pitch + low if by_high_digit else low * pitch + high
        for k in range(8):
            held[lane, k] = staging[start + 8 * k]


@kernel
def fft_transpose(re: Floats[0], im: Floats[1]):
    """Each row of 512 points, in three passes of radix 8 with transposes between them. The suite has one row."""
    held_re, held_im = np.zeros((LANES, 8), f32), np.zeros((LANES, 8), f32)
    staging = np.zeros(8 * 72, f32)
    for row in range(len(re)):
        for lane in range(LANES):
            points = eight_points([(re[row, k * LANES + lane], im[row, k * LANES + lane]) for k in range(8)])
            turn_and_hold(points, lane, held_re[lane], held_im[lane])
        exchange(held_re, staging, 66, by_high_digit=False)
        exchange(held_im, staging, 66, by_high_digit=False)
        for lane in range(LANES):
            points = eight_points([(held_re[lane, k], held_im[lane, k]) for k in range(8)])
            turn_and_hold(points, lane // 8 * 8, held_re[lane], held_im[lane])
        exchange(held_re, staging, 72, by_high_digit=True)
        exchange(held_im, staging, 72, by_high_digit=True)
        for lane in range(LANES):
            points = eight_points([(held_re[lane, k], held_im[lane, k]) for k in range(8)])
            for k in range(8):
                re[row, k * LANES + lane], im[row, k * LANES + lane] = points[k]


ALGORITHMS = [
    Algorithm(fft_strided, lambda rng, n: (*uniform(rng, n, n), *_roots(n, n // 2)), _check_strided, (4096,), (16,)),
    Algorithm(
        fft_transpose,
        lambda rng, rows: uniform(rng, (rows, POINTS), (rows, POINTS)),
        lambda old, new: [(new.re + 1j * new.im, np.fft.fft(old.re + 1j * old.im))],
        size=(24,),
        tiny=(2,),
    ),
]
