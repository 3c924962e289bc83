"""The maths library's definitions: their errors, their compiled form, and the public functions that run them."""

import math
import re
import subprocess
import sys
from fractions import Fraction

import mpmath
import numpy as np
import pytest

import ipgen
from benchmarks.maths import __main__ as sweep
from benchmarks.maths.errors import errors_of
from benchmarks.maths.inputs import BINARY, UNARY, corners, decode, encode, inputs
from benchmarks.maths.vectorised import compiled_results
from ipgen import f32, f64
from ipgen.ir.nodes import Kind
from ipgen.ir.types import Range
from ipgen.numerics.elementary import Elementary, Routine, definition, on_bits
from ipgen.numerics.formats import BF16, F16, F32, F64, Format
from ipgen.numerics.functions.trigonometry import cancelled_bits
from ipgen.numerics.polynomials import piecewise
from ipgen.numerics.products import truncated_product
from ipgen.numerics.reals import real
from ipgen.operators import definition as compiled
from tests.operators.test_operators import run

every_format = pytest.mark.parametrize("f", Format, ids=lambda f: f.name)


def results_of(function, operands):
    return list(map(function, *(each.tolist() for each in operands)))


def assert_faithful(name, f, operands, results):
    errors = errors_of(name, f, operands, results)
    worst = errors.argmax()
    bound = 0 if name == "fmod" else 0.9
    assert errors[worst] <= bound, ([hex(each[worst]) for each in operands], hex(results[worst]))


@every_format
@pytest.mark.parametrize("name", UNARY + BINARY)
def test_a_function_is_within_one_ulp_and_compiles_to_the_same_bits(name, f):
    operands = inputs(name, f, 1000 if f is F64 else 6000)
    results = results_of(on_bits(name, f), operands)
    assert_faithful(name, f, operands, results)
    assert compiled_results(name, f, operands).tolist() == results


@pytest.mark.parametrize("f", [F32, F64], ids=lambda f: f.name)
@pytest.mark.parametrize("name", ["exp", "sin", "log", "atan2"])
def test_the_measure_notices_a_wrong_result(name, f):
    operands = inputs(name, f, 50)
    results = np.array(results_of(on_bits(name, f), operands), np.uint64)
    assert (errors_of(name, f, operands, results ^ 1 << f.width - 1) == np.inf).all()
    assert (errors_of(name, f, operands, results ^ 2) > 1).mean() > 0.9


def with_constant(routine, f, value, operand):
    function = Elementary(routine, f, int(encode([value], f)[0]))
    results = results_of(definition(function), [operand])
    hardware = compiled(Kind.FMATH, (Range.of_bits(f.width),), function)
    assert [run(hardware, [x]) for x in operand[::16].tolist()] == results[::16]
    return np.full_like(operand, function.constant), results


@every_format
@pytest.mark.parametrize("base", [10, 0.5, 4, 0.3, "least", "most", "above 1", "below 1"])
def test_a_power_of_a_constant(f, base):
    ends = {"least": 1, "most": (f.special << f.fraction_bits) - 1, "above 1": (f.bias << f.fraction_bits) + 1}
    ends["below 1"] = ends["above 1"] - 2
    base = decode([ends[base]], f)[0] if base in ends else base
    in_range = np.linspace(-1, 1, 200) * (f.bias + f.precision + 1) / math.log2(base)
    exponents = np.concatenate([inputs("exp", f, 200)[0], encode(in_range, f)])
    bases, results = with_constant(Routine.POW, f, base, exponents)
    assert_faithful("pow", f, [bases, exponents], results)


@every_format
@pytest.mark.parametrize("divisor", [1, 3, 360, 0.1, 2 * np.pi, 0.125, "least", "subnormal", "most"])
def test_a_remainder_by_a_constant_is_exact(f, divisor):
    ends = {"least": 1, "subnormal": 0b101100, "most": (f.special << f.fraction_bits) - 1}
    divisor = decode([ends[divisor]], f)[0] if divisor in ends else divisor
    with np.errstate(over="ignore"):
        dividends = np.concatenate([inputs("", f, 1500)[0], encode(divisor * np.arange(-50, 50), f)])
    divisors, results = with_constant(Routine.FMOD, f, divisor, dividends)
    assert_faithful("fmod", f, [dividends, divisors], results)


@pytest.mark.parametrize("kind", [np.float16, f32, f64])
def test_a_result_that_is_a_float_is_exact(kind):
    m, n = ipgen.math, np.arange(-14, 16).astype(kind)
    powers, tens = np.ldexp(kind(1), n.astype(int)), np.array([1, 10, 100, 1000], kind)
    sides = np.array([[3, 4, 5], [5, 12, 13], [20, 21, 29], [7, 0, 7]], kind).T
    pairs = [
        (m.exp2(n), powers),
        (m.log2(powers), n),
        (m.log10(tens), [0, 1, 2, 3]),
        (m.pow(10, np.arange(4, dtype=kind)), tens),
        (m.pow(n, 2), n * n),
        (m.pow(n * n, 0.5), abs(n)),
        (m.pow(n, 1), n),
        (m.rsqrt(powers[8:20] ** 2), 1 / powers[8:20]),
        (m.hypot(*sides[:2]), sides[2]),
        ([f(kind(0)) for f in (m.exp, m.cos, m.cosh)], [1, 1, 1]),
        ([f(kind(np.inf)) for f in (m.tanh, m.erf)], [1, 1]),
        ([m.expm1(kind(-np.inf)), m.acos(kind(1))], [-1, 0]),
    ]
    for got, want in pairs:
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("f", [F16, BF16], ids=lambda f: f.name)
def test_the_closest_angle_is_found_without_trying_them_all(f):
    with mpmath.workprec(200):
        angles = decode(np.arange(f.bias << f.fraction_bits, f.special << f.fraction_bits), f).tolist()
        closest = min(abs((turned := x * 2 / mpmath.pi) - mpmath.nint(turned)) for x in map(mpmath.mpf, angles))
    assert 2.0 ** -cancelled_bits(f) <= closest < 2.0 ** (1 - cancelled_bits(f))


@pytest.mark.parametrize("seed", range(4))
def test_a_truncated_product_is_near_the_whole_one(seed):
    rng = np.random.default_rng(seed)
    for a_bits, b_bits in rng.integers(1, 62, (200, 2)).tolist():
        drop = int(rng.integers(a_bits + b_bits + 3))
        product, strips = truncated_product(a_bits, b_bits, drop), max(a_bits, b_bits) // 17 + 2
        for a, b in rng.integers([-1 << a_bits, -1 << b_bits], [1 << a_bits, 1 << b_bits], (10, 2)).tolist():
            assert abs(product(a, b, 7) - 7 - Fraction(a * b, 1 << drop)) <= 1 + strips / 2


@pytest.mark.parametrize(("bits", "point"), [(5, 12), (12, 14), (24, 28), (50, 60)])
def test_a_piecewise_polynomial_follows_its_curves(bits, point):
    curves = [real.sin, lambda u: -real.exp(u), lambda u: 1 / (1 + u)]
    polynomial = piecewise(curves, bits, point)
    for argument in np.random.default_rng(0).integers(3 << bits, size=300).tolist():
        true = curves[argument >> bits](real.ldexp(argument % (1 << bits), -bits))
        assert abs(polynomial(argument) - real.ldexp(true, point)) < 4


@pytest.mark.parametrize("name", sorted(set(ipgen.math.__all__) - {"sqrt", "sinpi", "cospi"}))
def test_scalars_arrays_and_python_numbers_give_the_definition(name):
    function = getattr(ipgen.math, name)
    for f, kind in ((F16, np.float16), (F32, f32), (F64, f64)):
        operands = [each[-30:] for each in inputs(name, f, 30)]
        want = np.array(results_of(on_bits(name, f), operands), f"u{f.width // 8}").tobytes()
        arrays = [each.astype(f"u{f.width // 8}").view(kind) for each in operands]
        assert function(*(each.reshape(5, 6) for each in arrays)).tobytes() == want
        scalars = list(map(function, *arrays))
        assert set(map(type, scalars)) == {kind} and np.array(scalars).tobytes() == want
    numbers = results_of(function, arrays)
    assert set(map(type, numbers)) == {float} and np.array(numbers).tobytes() == want


@pytest.mark.parametrize(
    ("operands", "kind"),
    [
        ((2, True), float),
        ((f32(2), 3.5), f32),
        ((2, f32(3)), f32),
        ((f32(2), f64(3)), f64),
        ((np.uint8(2), 3), np.float16),
        ((np.int16(2), np.int16(3)), f32),
        ((np.int32(2), f32(3)), f64),
        ((np.array(2, ">f4"), 3), f32),
    ],
)
def test_operands_are_promoted_as_numpy_does(operands, kind):
    result = ipgen.math.pow(*operands)
    assert type(result) is kind and result == pytest.approx(float(operands[0]) ** float(operands[1]))


def test_arrays_broadcast():
    np.testing.assert_array_equal(ipgen.math.pow([[2.0], [3.0]], np.arange(6)[::2]), [[1, 4, 16], [1, 9, 81]])
    assert ipgen.math.exp(np.zeros((0, 3), f32)).shape == (0, 3)


@pytest.mark.parametrize("operand", [1j, "1", None, np.complex64(1), np.array(["a"])], ids=repr)
def test_what_is_no_real_number_is_refused(operand):
    with pytest.raises(TypeError, match=r"ipgen.math.exp takes real numbers"):
        ipgen.math.exp(operand)


def test_nothing_warns():
    values = corners(F32).astype(np.uint32).view(f32)
    with np.errstate(all="raise"):
        assert np.isnan(ipgen.math.log(values)).any() and ipgen.math.pow(f32(2), 1e300) == np.inf


def test_tables_do_not_depend_on_the_users_mpmath_and_wait_for_their_first_use():
    program = "import ipgen, sys; print('mpmath' in sys.modules); import mpmath; mpmath.mp.prec = 9; "
    program += "print(ipgen.math.sin(1e22))"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert printed == ["False", str(ipgen.math.sin(1e22))]


def test_the_sweep_prints_a_row_and_notices_a_wrong_result(capsys, monkeypatch):
    assert sweep.main(["atan2", "--scale", "0.001", "--no-area", "-j", "1"]) == 0
    assert re.search(r"`atan2` +(\| +0\.[5-8]\d ){3}", capsys.readouterr().out)
    monkeypatch.setattr(sweep, "compiled_results", lambda *arguments: compiled_results(*arguments) ^ 2)
    assert sweep.worst_error("exp", F32, 0.001) > 1
