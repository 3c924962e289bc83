"""An inexact kernel passes where terms cancel, and fails where one is missing. Every other kernel stays exact."""

import copy

import ml_dtypes
import numpy as np
import pytest

from ipgen import Array, Int, Item, Mismatch, Pipe, Queue, Register, State, cosim, f32, f64, i32, kernel, u8
from ipgen.ir.interpreter import interpret
from ipgen.runtime.commands import Launch
from ipgen.runtime.compare import compare, compare_arrays, outcome_of
from ipgen.runtime.tolerance import Tolerance, Tolerances, _Relative
from tests.runtime.kernels import build
from tests.runtime.tampering import tampered

TIGHT = {f32: 2e-6, f64: 4e-15}  # about 16 epsilons


def judge(k, *args, rtol=None, hardware=None, spoil=None):
    """A checked launch, in which the interpreter stands in for the simulator. Returns whether any bit differed.

    The hardware is built from the kernel `hardware`, as if the frontend had misread `k`. `spoil` changes its outcome.
    """
    ip = build(hardware or k)
    function, scheduled = ip._interface.kernels[0].function, ip._plans[0].function
    names = [parameter.name for parameter in function.parameters]
    launch, twin = (
        Launch(0, function, dict(zip(names, copy.deepcopy(args), strict=True)), rtol=rtol) for _ in range(2)
    )
    tolerances = Tolerances([function], [scheduled])
    rerun = tolerances.starting(twin)
    with np.errstate(all="ignore"):
        twin.result = k(*twin.arguments.values())
    launch.result = interpret(scheduled, list(launch.arguments.values()))
    outcome = outcome_of(launch)
    if spoil:
        spoil(outcome)
    compare(twin, outcome, tolerances.of_launch(twin, rerun))
    return any(outcome[name].tobytes() != array.tobytes() for name, array in outcome_of(twin).items())


def summing(dtype, skipped=-1):
    @kernel(reassociate=True)
    def total(a: Array[dtype]) -> dtype:
        s = dtype(0)
        for i in range(len(a)):
            s += a[i] if i != skipped else dtype(0)
        return s

    return total


TOTAL = {dtype: summing(dtype) for dtype in (f32, f64)}
DROPPING = summing(f32, skipped=7)


def cancelling(shape, dtype=f32, seed=0):
    """Each row sums to nearly nothing."""
    a = np.random.default_rng(seed).normal(size=shape)
    return (a - a.mean(axis=-1, keepdims=True)).astype(dtype)


@pytest.mark.parametrize("dtype", [f32, f64])
def test_a_sum_that_cancels_passes_but_not_under_a_tiny_rtol(dtype):
    a = cancelling(200, dtype)
    assert judge(TOTAL[dtype], a)
    assert judge(TOTAL[dtype], a, rtol=TIGHT[dtype])
    with pytest.raises(Mismatch, match="beyond rtol=1e-20 and what rounding explains"):
        judge(TOTAL[dtype], a, rtol=1e-20)
    with pytest.raises(Mismatch, match=r"in Python$"):
        judge(TOTAL[dtype], a, rtol=0)


def test_rounding_errors_that_all_lean_one_way_pass():
    assert judge(TOTAL[f32], np.full(3000, 0.1, f32), rtol=TIGHT[f32])


def test_partial_sums_that_grow_only_in_the_hardware_s_order_pass():
    a = np.tile(f32([1.1, -1.1]), 1500) + np.tile(f32([0, 1e-3]), 1500)
    assert judge(TOTAL[f32], a, rtol=TIGHT[f32])


@pytest.mark.parametrize("terms", [10, 100, 1000])
@pytest.mark.parametrize("signed", [False, True])
def test_a_dropped_term_is_caught(terms, signed):
    a = cancelling(terms) if signed else np.random.default_rng(0).random(terms).astype(f32)
    a[7] = 0.25
    with pytest.raises(Mismatch, match="the result is"):
        judge(TOTAL[f32], a, hardware=DROPPING)


@kernel(reassociate=True)
def row_sums(a: Array[f32], sums: Array[f32], levels: Array[i32], roots: Array[f32]):
    for y in range(len(sums)):
        s = f32(0)
        for x in range(a.shape[1]):
            s += a[y, x]
        sums[y], levels[y], roots[y] = s, int(np.floor(s)), np.sqrt(s)


def rows(count=12):
    return cancelling((count, 40)), np.zeros(count, f32), np.zeros(count, i32), np.zeros(count, f32)


def test_rounding_may_tip_an_integer_or_a_nan():
    seen = {}
    judge(row_sums, *rows(), spoil=seen.update)
    a, sums, levels, roots = rows()
    with np.errstate(invalid="ignore"):
        row_sums(a, sums, levels, roots)
    assert (seen["levels"] != levels).any() and (np.isnan(seen["roots"]) != np.isnan(roots)).any()


@pytest.mark.parametrize(
    ("name", "value"), [("sums", 1e-3), ("sums", np.nan), ("levels", 1), ("levels", -2), ("roots", np.inf)]
)
def test_one_wrong_element_is_caught(name, value):
    with pytest.raises(Mismatch, match=rf"{name}\[2\] is .* \(1 of 4 differ\)"):
        judge(row_sums, *rows(4), spoil=lambda outcome: outcome[name].put(2, value))


def test_a_large_element_does_not_excuse_a_small_one():
    a, *outputs = rows(4)
    a[0] += 1e6
    with pytest.raises(Mismatch, match=r"sums\[2\]"):
        judge(row_sums, a, *outputs, spoil=lambda outcome: outcome["sums"].put(2, 1e-3))


@kernel(reassociate=True)
def settle(a: Array[f32]) -> f32:
    s = f32(0)
    for i in range(len(a)):
        s += a[i]
    x, before = f32(1), f32(0)
    while x != before:
        x, before = x * f32(0.5) + f32(1), x
    return s * x


def test_a_perturbed_run_that_never_converges_is_given_up():
    assert judge(settle, cancelling(50))


@kernel(reassociate=True)
def row_sum_of_item(item: Item, a: Array[f32], sums: Array[f32]):
    s = f32(0)
    for x in range(a.shape[1]):
        s += a[item.global_id(0), x] * a[item.global_id(0), 0]
    sums[item.global_id(0)] = s


def test_an_nd_range_kernel_is_measured_in_simulation():
    ip, options = build(row_sum_of_item), {"global_size": 4, "local_size": 2, "simulator": "icarus"}
    cosim(ip, *rows(4)[:2], **options)
    with pytest.raises(Mismatch, match="what rounding explains"):
        cosim(ip, *rows(4)[:2], rtol=1e-12, **options)


# Launches that cannot be replayed

samples, sums, counts, doubled, halves = (Pipe(dtype) for dtype in (f32, f32, i32, f32, f32))
latest, running = Register(f32), State(f32)


@kernel(reassociate=True)
def add_up(blocks: i32, length: i32):
    for _ in range(blocks):
        s = f32(0)
        for _ in range(length):
            s += samples.read()
        sums.write(s)
        counts.write(length)


@kernel
def pass_on(blocks: i32):
    for _ in range(blocks):
        running.value = sums.read() * f32(2)
        doubled.write(running.value)
        latest.value = running.value
        halves.write(f32(counts.read()) * f32(0.5))


def stream_through(ip):
    a = cancelling((4, 40))
    a[0] += 1
    with Queue(ip, check=True, in_order=False, simulator="icarus") as q:
        q.write(samples, a.ravel())
        q.submit(add_up, 4, 40)
        q.submit(pass_on, 4)
        got = [(q.read(doubled, 1)[0], q.read(halves, 1)[0]) for _ in range(4)]
        q.wait()
        return got, a


def test_the_tolerance_follows_the_data_down_pipes():
    got, a = stream_through(build(add_up, pass_on))
    assert not np.allclose([value for value, _ in got], 2 * np.cumsum(a, axis=1)[:, -1], rtol=1e-3, atol=0)


def test_a_stream_is_held_to_its_largest_value():
    with pytest.raises(Mismatch, match=r"'doubled'.*beyond rtol=0.0001 of the largest value"):
        stream_through(tampered(build(add_up, pass_on), doubled_tdata="$ ^ 32'h1000"))


def test_a_stream_that_takes_no_inexact_float_stays_exact():
    with pytest.raises(Mismatch, match=r"'halves'.* 20.0 in Python \("):
        stream_through(tampered(build(add_up, pass_on), halves_tdata="$ ^ 32'h1"))


@kernel
def collect(out: Array[f32], levels: Array[u8]):
    for i in range(len(out)):
        out[i] = s = sums.read()
        levels[i] = u8(s * f32(100) + f32(1)) if s < 1 else u8(0)
        counts.read()
        latest.value = s


def test_a_kernel_and_a_register_downstream_have_a_tolerance():
    a = cancelling((8, 40))
    a[0] += 1
    with Queue(build(add_up, collect), check=True, in_order=False, simulator="icarus") as q:
        out, levels = q.malloc_shared(8, f32), q.malloc_shared(8, u8)
        q.write(samples, a.ravel())
        q.submit(add_up, 8, 40)
        q.submit(collect, out, levels).wait()
        last = out[-1].copy()
        in_order = np.cumsum(a, axis=1)[:, -1]
        assert not np.allclose(out, in_order, rtol=1e-3, atol=0)
        assert (levels[1:] != (in_order[1:] * 100 + 1).astype(u8)).any()
        assert q.get(latest) == last


written = Pipe(i32)


@kernel(reassociate=True)
def sum_into(a: Array[f32], shared: Array[f32]):
    for y in range(len(shared)):
        s = f32(0)
        for x in range(a.shape[1]):
            s += a[y, x]
        shared[y] = s
    written.write(1)


@kernel
def copy_out(shared: Array[f32], out: Array[f32]):
    written.read()
    for y in range(len(out)):
        out[y] = shared[y]


def test_the_tolerance_follows_the_data_through_shared_memory():
    with Queue(build(sum_into, copy_out), check=True, in_order=False, simulator="icarus") as q:
        a, shared, out = (q.malloc_shared(shape, f32) for shape in ((4, 40), 4, 4))
        a[:] = cancelling((4, 40))
        a[0] += 1
        q.submit(sum_into, a, shared)
        q.submit(copy_out, shared, out)
        q.wait()
        assert not np.allclose(out, np.cumsum(a, axis=1)[:, -1], rtol=1e-3, atol=0)


# Formats


def same(hardware, python, tolerance=None):
    try:
        compare_arrays("k", "a", hardware, python, tolerance or Tolerance())
    except Mismatch:
        return False
    return True


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32"])
def test_narrow_floats_agree_to_the_bit_or_within_rtol(name):
    dtype = np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    python = np.array([1.5, 0.0, np.nan, np.inf]).astype(dtype)

    def flipped(position, bit):
        hardware = python.copy()
        hardware.view(f"u{dtype.itemsize}")[position] ^= 1 << bit
        return hardware

    assert same(flipped(2, 0), python) and same(np.asarray(python[2]), np.asarray(python[2]))
    assert not same(flipped(1, 8 * dtype.itemsize - 1), python)
    assert not same(flipped(0, 0), python)
    assert same(flipped(0, 0), python, _Relative(0.01))
    assert not same(flipped(0, 0), python, _Relative(1e-8))
    assert not same(flipped(3, 0), python, _Relative(0.01))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers_agree_in_both_parts_or_by_magnitude(dtype):
    def agree(hardware, python, tolerance=None):
        return same(np.array([hardware], dtype), np.array([python], dtype), tolerance)

    assert agree(complex(np.nan, 1), complex(np.nan, 1))
    assert not agree(complex(np.nan, 1), complex(np.nan, 2))
    assert not agree(complex(1, -0.0), complex(1, 0.0))
    assert not agree(1 + 1e-9j, 1 - 1e-9j)
    assert agree(1 + 1e-9j, 1 - 1e-9j, _Relative(1e-6))
    assert not agree(1 + 1e-5j, 1, _Relative(1e-6))


def test_an_inexact_kernel_may_give_a_number_of_over_64_bits():
    wide, step = Int(70), [1]

    @kernel(reassociate=True)
    def both(n: wide, x: f32) -> tuple[wide, f32]:
        return wide(n + step[0]), x + x

    ip = build(both)
    assert cosim(ip, -5, 1.0).value == (-4, 2.0)
    step[0] = 2
    with pytest.raises(Mismatch):
        cosim(ip, -5, 1.0)
