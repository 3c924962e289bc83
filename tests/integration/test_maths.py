"""The maths library's Verilog gives the bits of its definitions, under stalls and when its operators are shared."""

from collections import Counter

import numpy as np
import pytest

import ipgen
from benchmarks.maths.inputs import UNARY, inputs
from ipgen import Array, f32, f64, kernel
from ipgen import math as m
from ipgen.numerics.formats import F32, F64

FUNCTIONS = [getattr(m, name) for name in UNARY if name in m.__all__]


@kernel
def every_f32(a: Array[f32], b: Array[f32], out: Array[f32]):
    for i in range(len(a)):
        x, y = a[i], b[i]
        for k, function in ipgen.unroll(enumerate(FUNCTIONS)):
            out[i, k] = function(x)
        out[i, 18], out[i, 19], out[i, 20] = m.pow(x, y), m.atan2(x, y), m.hypot(x, y)
        out[i, 21], out[i, 22] = np.fmod(x, y), x % 360


@kernel
def some_f64(a: Array[f64], b: Array[f64], out: Array[f64]):
    for i in range(len(a)):
        x, y = a[i], b[i]
        out[i, 0], out[i, 1], out[i, 2] = m.cos(x), m.pow(x, y), np.fmod(x, 0.1)


@kernel(max_operators={"exp": 1, "sin": 1})
def limited(a: Array[f32], b: Array[f32], out: Array[f32]):
    for i in range(len(a)):
        x, y = a[i], b[i]
        out[i, 0] = m.exp(x) * m.sin(y) + m.exp(y) * m.cos(y)


def launch(f, columns, count):
    """Each eighth pair of corners, and `count` other pairs."""
    word = f"u{f.width // 8}"
    a, b = (
        np.append(each[:-count:8], each[-count:]).astype(word).view(f"f{f.width // 8}")
        for each in inputs("pow", f, count)
    )
    return a, b, np.zeros((len(a), columns), a.dtype)


@pytest.mark.parametrize(
    ("design", "f", "columns", "options"),
    [
        (every_f32, F32, 23, {"part": "xc7z020", "clock_mhz": 200, "optimize": "speed"}),
        (some_f64, F64, 3, {}),
    ],
    ids=["f32", "f64"],
)
def test_the_hardware_gives_the_same_bits(design, f, columns, options):
    a, b, out = launch(f, columns, 60)
    want = out.copy()
    design(a, b, want)
    ipgen.cosim(ipgen.build(design, **options), a, b, out, stall=0.3)
    np.testing.assert_array_equal(out, want)


def test_operators_are_limited_by_name_and_a_cosine_shares_the_sines():
    ip = ipgen.build(limited, part="xc7z020")
    kinds = Counter(operator.kind for operator in ip.report.operators)
    assert (kinds["exp"], kinds["angle"], kinds["sin"], ip.report.loops[0].ii) == (1, 1, 1, 2)
    a, b, out = launch(F32, 1, 20)
    want = out.copy()
    limited(a, b, want)
    ipgen.cosim(ip, a, b, out, stall=0.3)
    np.testing.assert_array_equal(out, want)


def test_an_exponential_runs_at_ii_1_in_a_small_ip():
    @kernel
    def exponential(x: Array[f32], y: Array[f32]):
        for i in range(len(y)):
            y[i] = np.exp(x[i])

    ip = ipgen.build(exponential, part="xc7z020")
    assert ip.report.loops[0].ii == 1 and ip.estimate.luts <= 1800 and ip.estimate.dsps <= 7


def test_the_estimate_counts_an_operators_tables():
    @kernel
    def logarithm(x: f64) -> f64:
        return m.log(x)

    assert ipgen.build(logarithm, part="xc7z020", control="wires").estimate.block_rams > 0
