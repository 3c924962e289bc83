"""Kernels that use what NumPy leaves to the machine: their tolerance, and the lines that the build names."""

import inspect

import numpy as np
import pytest

import ipgen
from ipgen import Array, Mismatch, cosim, f32, f64, kernel, u8
from ipgen.cli.summary import show_build
from tests.runtime.kernels import build
from tests.runtime.tampering import tampered
from tests.runtime.test_tolerance import judge


def growth(x):
    return np.exp(x)


@kernel
def difference(a: Array[f32], b: Array[f32], out: Array[f32]):
    for i in range(len(out)):
        out[i] = growth(a[i]) - growth(b[i])


def close_pairs(count):
    a = np.random.default_rng(0).normal(size=count).astype(f32)
    return a, a + f32(1e-4), np.zeros(count, f32)


def test_the_build_names_the_line_once(tmp_path, capsys):
    ip = build(difference)
    [line] = ip.report.approximations
    assert (line.span.line, line.operations) == (inspect.getsourcelines(growth)[1] + 1, ("np.exp",))
    show_build(ip._interface, ip.report, ip.estimate)
    [row] = [row for row in capsys.readouterr().out.splitlines() if "return np.exp(x)" in row]
    assert f"test_approximations.py:{line.span.line} " in row
    ip.write(tmp_path)
    table = (tmp_path / "report.html").read_text("utf-8").split('class="approximations"')[1].split("</table>")[0]
    assert f"test_approximations.py:{line.span.line}<" in table and "np.exp" in table


def off_by(ulps):
    """`difference` on a machine whose `np.exp` is that far from the hardware's, either way."""
    rng = np.random.default_rng(1)

    def exp(x):
        bits = np.array([ipgen.math.exp(value) for value in x], f32).view(np.int32)
        return (bits + rng.choice(np.int32([-ulps, ulps]), len(x))).view(f32)

    def python(a, b, out):
        out[:] = exp(a) - exp(b)

    return python


def test_a_difference_of_functions_passes_on_any_fair_library():
    judge(difference, *close_pairs(300))
    assert judge(off_by(3), *close_pairs(300), hardware=difference)
    with pytest.raises(Mismatch, match="what rounding explains"):
        judge(off_by(64), *close_pairs(30), hardware=difference)


def test_an_inexact_kernel_is_checked_in_simulation():
    cosim(build(difference), *close_pairs(20), simulator="icarus")
    with pytest.raises(Mismatch, match=r"out\[0\] .* beyond rtol=1.90735e-06 and"):
        cosim(tampered(build(difference), gmem0_wdata="$ ^ 64'h1 << 22"), *close_pairs(20), simulator="icarus")


@kernel
def exactly(a: Array[f32]):
    for i in range(len(a)):
        a[i] = ipgen.math.exp(a[i])


def test_the_project_s_own_functions_keep_a_kernel_exact():
    assert not build(exactly).report.approximations
    assert not judge(exactly, close_pairs(20)[0])
    with pytest.raises(Mismatch, match=r"in Python \(1 of 20"):
        judge(exactly, close_pairs(20)[0], spoil=lambda outcome: outcome["a"].put(3, np.nextafter(outcome["a"][3], 99)))


@kernel
def gamma(x: Array[f32], out: Array[u8]):
    for i in range(len(out)):
        out[i] = u8(f32(255) * x[i] ** f32(2.2))


def test_a_level_may_differ_only_at_its_edge():
    edges = np.arange(1, 200, 4)
    at_edges, between = (((edges + offset) / 255) ** (1 / 2.2) for offset in (0, 0.5))

    def python(x, out):
        out[:] = 255 * x.astype(f64) ** f64(f32(2.2))

    assert judge(python, at_edges.astype(f32), np.zeros(len(edges), u8), hardware=gamma)
    with pytest.raises(Mismatch, match=r"out\[0\] is 2 in hardware but 1 in Python, beyond what rounding explains"):
        judge(gamma, between.astype(f32), np.zeros(len(edges), u8), spoil=lambda outcome: outcome["out"].put(0, 2))


def partition(dtype, skipped):
    @kernel
    def total(a: Array[dtype]) -> dtype:
        s = dtype(0)
        for i in range(len(a)):
            s += np.exp(a[i]) if i != skipped else dtype(0)
        return s

    return total


@pytest.mark.parametrize(("dtype", "terms"), [(f32, 1000), (f64, 10_000)])
def test_a_sum_in_another_order_passes_and_one_that_lacks_its_smallest_term_does_not(dtype, terms):
    a = np.random.default_rng(0).random(terms).astype(dtype)
    a[7] = 0

    def python(a):
        return np.exp(a).sum()

    judge(python, a, hardware=partition(dtype, skipped=-1))
    with pytest.raises(Mismatch, match="the result is"):
        judge(python, a, hardware=partition(dtype, skipped=7))
