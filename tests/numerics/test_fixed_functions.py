"""The maths functions of fixed-point numbers on a CPU: their errors against mpmath, their types, and bad input."""

import math

import ml_dtypes
import numpy as np
import pytest

import ipgen
from benchmarks.maths.fixed_point import arguments_of, error_of
from ipgen import Fixed, UInt, f32
from ipgen.lang.numbers.overflows import OverflowLog, overflow_log
from ipgen.numerics.fixed.calls import NAMES, Call

Q = Fixed(16, 12)
Saturating = Fixed(16, 12, overflow="saturate")


def worst_error(name, kind, count, dtype=None):
    return max(error_of(name, each, dtype) for each in arguments_of(name, kind, count))


def limit(name):
    """Just over a half, for a result that is correctly rounded."""
    return 0.5001 if name == "sqrt" else 1


@pytest.mark.parametrize("name", NAMES)
def test_every_small_argument_is_within_a_last_place(name):
    bits = 5 if name == "atan2" else 9
    for fraction in (bits - 5, bits - 1, bits + 3):
        assert worst_error(name, Fixed(bits, fraction), 1024) < limit(name)
    for fraction, point in ((-3, 6), (0, 0), (1, 14), (bits, 1), (14, 9)):
        result = Fixed(point + 5, point, overflow="saturate")
        assert worst_error(name, Fixed(bits, fraction), 1024, result) < limit(name)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("bits", "fraction", "point"), [(16, 12, 15), (24, 21, 23), (84, 20, 12), (44, 40, 40)])
def test_wide_arguments_are_within_a_last_place(name, bits, fraction, point):
    result = Fixed(point + (34 if name == "sqrt" else 8), point, overflow="saturate")
    assert worst_error(name, Fixed(bits, fraction), 400, result) < limit(name)


@pytest.mark.parametrize("dtype", [Fixed(8, 12), Fixed(1, 0), Fixed(1, 0, False), Fixed(12, 0), Fixed(10, 10, False)])
def test_exp_saturates_in_a_type_of_any_range(dtype):
    assert (
        worst_error(
            "exp", Fixed(10, 5), 1024, Fixed(dtype.bits, dtype.fraction_bits, dtype.signed, "floor", "saturate")
        )
        < 1
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_result_does_not_depend_on_the_bits_that_the_hardware_has(name):
    call = Call(name, 6, None)
    for operands in arguments_of(name, Fixed(11, 6), 200):
        raws = [x.bits for x in operands]
        want = getattr(ipgen.math, name)(*operands).bits
        assert [call.definition(bits)(*raws) for bits in (11, 16, 37)] == [want] * 3


def test_results_that_fixed_point_holds_are_exact():
    m = ipgen.math
    assert [m.sinpi(Q(n / 2)) for n in range(-2, 5)] == [0, -1, 0, 1, 0, -1, 0]
    assert [m.cos(Q(0)), m.exp(Q(0)), m.log(Q(1)), m.sqrt(Q(6.25))] == [1, 1, 0, 2.5]
    assert [m.atan2(Q(0), Q(0)), m.atan2(0, Q(3))] == [0, 0] and m.atan2(Q(0), -1) > 3


def test_half_a_turn_negates_a_sine_so_an_oscillator_has_no_offset():
    assert all(ipgen.math.sinpi(x + 1) == -ipgen.math.sinpi(x) for (x,) in arguments_of("sinpi", Q, 500))


def test_dtype_names_the_fraction_bits_and_the_overflow():
    m = ipgen.math
    assert m.sqrt(Q(2)).fraction_bits == 12 and m.atan2(Q(1), Q(1) >> 3).fraction_bits == 15
    assert m.cos(Q(0), dtype=Fixed(8, 7)) == -1 and m.cos(Q(0), dtype=Fixed(8, 7, overflow="saturate")).bits == 127
    assert m.sqrt(1000, dtype=UInt(8)) == 32 and m.sqrt(np.int16(2), dtype=Q).bits == round(math.sqrt(2) * 4096)


def test_a_saturated_exponential_is_recorded_with_the_bits_that_it_needs():
    token = overflow_log.set(log := OverflowLog())
    try:
        assert ipgen.math.exp(Q(7), dtype=Saturating) == Saturating.max
    finally:
        overflow_log.reset(token)
    [found] = log.overflows
    assert (found.file, found.bits_needed) == (__file__, 24)
    assert ipgen.math.exp(Q(1) << 5000, dtype=Saturating) == Saturating.max


@pytest.mark.parametrize("name", ["sin", "cos", "sqrt", "exp", "log", "atan2"])
def test_numpy_and_arrays_give_the_same_numbers(name):
    ours, numpys = getattr(ipgen.math, name), getattr(np, name)
    arrays = [Q.array([[0.5, 1.25], [3, 7]]), Q.array([2, -1])][: 1 + (name == "atan2")]
    elements = list(np.broadcast(*map(np.asarray, arrays)))
    want = [ours(*each) for each in elements]
    assert [numpys(*each) for each in elements] == want
    for result in (ours(*arrays), numpys(*arrays), ours(*map(np.asarray, arrays)), ours(*arrays, dtype=Fixed(32, 12))):
        assert result.shape == (2, 2) and {x.fraction_bits for x in result.flat} == {12}
        assert all(abs(x.bits - y.bits) <= (name == "exp") for x, y in zip(result.flat, want, strict=True))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.sqrt(Q(-1)), ValueError, "negative"),
        (lambda m: np.log(Q(0)), ValueError, "not positive"),
        (lambda m: m.exp(Q(5) * 4), ValueError, "over 16"),
        (lambda m: m.exp(Q(3), dtype=Q), ValueError, "too large for Fixed"),
        (lambda m: m.exp(Q(3), dtype=Fixed(65, 3)), ValueError, "up to 64 bits"),
        (lambda m: m.sin(Q(1) << 65), ValueError, "beyond 2"),
        (lambda m: m.sin(Q(1) >> 60), ValueError, "0 to 64 fraction bits, not 72"),
        (lambda m: m.sin(Q(1), dtype=f32), ValueError, "`dtype` is a `Fixed`"),
        (lambda m: m.sin(0.5, dtype=Q), TypeError, "only fixed-point numbers and integers with a `dtype`"),
        (lambda m: m.sinpi(np.zeros(2, f32)), TypeError, "only fixed-point numbers"),
        (lambda m: m.atan2(0.5, Q(1)), TypeError, "a float cannot meet"),
        (lambda m: m.tanh(Q(1)), TypeError, "tanh does not take fixed-point"),
        (lambda m: m.pow(2, Q.array([1])), TypeError, "pow does not take fixed-point"),
    ],
)
def test_bad_input_raises(call, error, message):
    with pytest.raises(error, match=message):
        call(ipgen.math)


@pytest.mark.parametrize("kind", [np.float16, ml_dtypes.bfloat16, f32, np.float64])
def test_the_root_of_a_float_is_numpys_with_one_nan(kind):
    x = np.array([*np.random.default_rng(0).uniform(0, 99, 300), 0.0, -0.0, np.inf, 1e-7], kind)
    assert ipgen.math.sqrt(x).tobytes() == np.sqrt(x).tobytes()
    assert ipgen.math.sqrt(kind(-1)).tobytes() == kind(np.nan).tobytes()
    assert repr(ipgen.math.sqrt(9)) == "3.0"
