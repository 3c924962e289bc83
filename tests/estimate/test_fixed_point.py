"""Fixed point costs no more hardware than the same integer code, written by hand."""

import numpy as np
import pytest

import ipgen
from ipgen import Fixed, Int, Pipe, kernel
from ipgen.area import RESOURCES

Sample = Fixed(16, 15, rounding="nearest", overflow="saturate")
Even = Fixed(16, 15, rounding="nearest_even", overflow="saturate")
Plain = Fixed(16, 15)
Coefficient = Fixed(18, 16)
TAPS = [-0.031, 0.094, 0.437, 0.62, 0.291, -0.077]
BIQUAD = [0.2066, 0.4131, 0.2066, 0.3695, -0.1958]


def saturated(x):
    return min(max(x, -32768), 32767)


def to_nearest(total):
    return saturated(total + (1 << 15) >> 16)


def to_even(total):
    return saturated(total + (1 << 15) - 1 + (total >> 16 & 1) >> 16)


def fir(source, sink, kind, taps, narrow):
    window = kind.zeros(len(taps))
    while True:
        window[1:] = window[:-1]
        window[0] = source.read()
        sink.write(narrow(sum(window[k] * taps[k] for k in range(len(taps)))))


def biquad(source, sink, kind, c, narrow):
    x1 = x2 = y1 = y2 = kind(0)
    while True:
        x = source.read()
        y = narrow(c[0] * x + c[1] * x1 + c[2] * x2 + c[3] * y1 + c[4] * y2)
        x1, x2, y1, y2 = x, x1, y, y1
        sink.write(y)


def energy(source, sink, _, count, narrow):
    while True:
        total = 0
        for _ in range(count):
            x = source.read()
            total += x * x
        sink.write(narrow(total))


def with_the_last(source, sink, kind, _, combine):
    earlier = kind.max
    while True:
        x = source.read()
        sink.write(combine(x, earlier))
        earlier = x


def coefficients(values):
    return tuple(map(Coefficient, values)), tuple(Coefficient(value).bits for value in values)


# The loop, its constant in each version, and how each version makes the result.
PAIRS = {
    "fir": (fir, coefficients(TAPS), (Sample, to_nearest)),
    "fir, ties to even": (fir, coefficients(TAPS), (Even, to_even)),
    "biquad": (biquad, coefficients(BIQUAD), (Sample, to_nearest)),
    "accumulation": (energy, (4096, 4096), (lambda x: Sample(x >> 12), lambda x: saturated(x + (1 << 26) >> 27))),
    "division": (with_the_last, (None, None), (lambda a, b: Plain(a / b), lambda a, b: Int(16)((a << 15) // b))),
    "shift": (with_the_last, (None, None), (lambda a, b: Plain(a >> (b.bits & 7)), lambda a, b: a >> (b & 7))),
    "rounded shift": (
        with_the_last,
        (None, None),
        (lambda a, b: Sample(a >> (b.bits & 7)), lambda a, b: (a << 1 >> (b & 7)) + 1 >> 1),
    ),
    "rounded division": (
        with_the_last,
        (None, None),
        (lambda a, b: Sample(a / b), lambda a, b: saturated((a << 16) // b + 1 >> 1)),
    ),
}


def measured(loop, kind, constant, narrow):
    source, sink = Pipe(kind, name="source"), Pipe(kind, name="sink")

    @kernel(autorun=True)
    def k():
        loop(source, sink, kind, constant, narrow)

    ip = ipgen.build(k, part="xc7z020", clock_mhz=100)
    with ipgen.Queue(ip, device="cpu") as q:
        q.write(source, np.random.default_rng(0).integers(-32768, 32768, 8192 if loop is energy else 200, np.int16) | 1)
        results = q.read(sink, 2 if loop is energy else 200).tolist()
    return results, [each.ii for each in ip.report.loops], ip.estimate


@pytest.mark.parametrize("name", PAIRS)
def test_fixed_point_is_no_larger_or_slower_than_integers(name):
    loop, constants, narrowings = PAIRS[name]
    fixed, by_hand = map(measured, (loop, loop), (Sample, Int(16)), constants, narrowings)
    print(name, fixed[1:], by_hand[1:])
    assert fixed[:2] == by_hand[:2]
    assert not [each for each in RESOURCES if getattr(fixed[2], each) > getattr(by_hand[2], each)]
