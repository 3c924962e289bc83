"""`Int`, `UInt` and `Fixed` as plain Python. APyTypes is the reference for the modes."""

import itertools
import operator
import pickle
from fractions import Fraction

import numpy as np
import pytest
from apytypes import APyFixed, OverflowMode, QuantizationMode

from ipgen import Array, CompileError, Fixed, Int, UInt, kernel

ROUNDINGS = {
    "floor": QuantizationMode.TRN,
    "toward_zero": QuantizationMode.TRN_ZERO,
    "nearest": QuantizationMode.RND,
    "nearest_away": QuantizationMode.RND_INF,
    "nearest_even": QuantizationMode.RND_CONV,
}
OVERFLOWS = {"wrap": OverflowMode.WRAP, "saturate": OverflowMode.SAT}
Q = Fixed(8, 4)


def theirs(raw, bits, fraction):
    return APyFixed(raw % (1 << bits), bits=bits, frac_bits=fraction)


def exact(x):
    return Fraction(*x.as_integer_ratio())


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("overflow", OVERFLOWS)
def test_every_cast_between_small_types_agrees_with_apytypes(rounding, overflow):
    modes = {"quantization": ROUNDINGS[rounding], "overflow": OVERFLOWS[overflow]}
    for fraction, bits, kept in itertools.product((-1, 0, 3, 8), range(1, 7), range(-2, 6)):
        source, target = Fixed(7, fraction), Fixed(bits, kept, rounding=rounding, overflow=overflow)
        unsigned = Fixed(bits, kept, signed=False, rounding=rounding, overflow=overflow)
        for raw in range(-64, 64):
            x, wide = source.from_bits(raw), theirs(raw, 32, fraction)
            wanted = float(wide.cast(bits=bits, frac_bits=kept, **modes))
            assert float(target(x)) == float(target(float(x))) == float(target(exact(x))) == wanted, (x, target)
            # APyTypes has no unsigned numbers, so it only rounds these.
            rounded = round(float(wide.cast(bits=32, frac_bits=kept, **modes)) * 2.0**kept)
            top = (1 << bits) - 1
            assert unsigned(x).bits == (rounded & top if overflow == "wrap" else min(max(rounded, 0), top))


@pytest.mark.parametrize("function", [operator.add, operator.sub, operator.mul, operator.lt, operator.eq])
def test_arithmetic_agrees_with_apytypes(function):
    for own, other, x, y in itertools.product((-2, 0, 3), (0, 1, 6), range(-8, 8), range(-8, 8)):
        got = function(Fixed(4, own).from_bits(x), Fixed(4, other).from_bits(y))
        assert float(got) == float(function(theirs(x, 4, own), theirs(y, 4, other)))


def test_nothing_is_lost_before_a_cast():
    x, y = Q(-1.3125), Fixed(90, 80)(Fraction(1, 3))
    assert exact((x * y - 7 >> 200 << 3) ** 2) == ((exact(x) * exact(y) - 7) / 2**197) ** 2
    assert (x / y, x // y, exact(x % y)) == (exact(x) / exact(y), exact(x) // exact(y), exact(x) % exact(y))
    assert exact(np.int8(100) * x * np.uint8(200)) == 20000 * exact(x)
    assert (int(x), round(x), abs(x).bits, f"{x} {x:.1f}") == (-1, -1, 21, "-1.3125 -1.3")
    assert {Q(2): "two"}[2] == "two"


def test_integers_wrap_and_are_pythons():
    assert [Int(4)(x) for x in (7, 8, -9, np.uint8(255), -2.9, True)] == [7, -8, 7, -1, -2, 1]
    assert (UInt(3)(-1), UInt(100)(-1), Int(1)(1)) == (7, 2**100 - 1, -1)
    assert type(Int(4)(np.int8(1))) is int


def test_equal_arguments_give_one_type():
    assert Fixed(np.int8(8), 4, True) is Q and pickle.loads(pickle.dumps((Q, UInt(3)))) == (Q, UInt(3))
    assert pickle.loads(pickle.dumps(Q(1.5))).bits == 24
    assert isinstance(Q(1), Q) and not isinstance(Q.max + 1, Q) and not isinstance(1, Q)
    assert [
        kind.storage.name for kind in (Q, Int(9), UInt(17), Fixed(33, 0, False))
    ] == "int8 int16 uint32 uint64".split()  # noqa: SIM905


def test_arrays_are_encoded_and_decoded():
    kind = Fixed(12, 8, rounding="nearest", overflow="saturate")
    raw = kind.encode([[0.1, -9.0], [np.inf, 3]])
    assert raw.dtype == np.int16 and raw.tolist() == [[26, -2048], [2047, 768]]
    assert kind.decode(raw).tolist() == [[26 / 256, -8], [2047 / 256, 3]]


def test_a_kernel_reads_values_and_its_stores_cast():
    @kernel
    def halve(x: Array[Q], gain: Q) -> Q:
        x[0] = x[0] * gain
        x[1:] *= gain
        return np.sum(x) / 2

    raw = np.array([-3, 17, 100], np.int8)
    assert halve(raw, 0.5).bits == 28 and raw.tolist() == [-2, 8, 50]
    with pytest.raises(TypeError, match=r"raw values of Fixed\(8, 4\), in an array of int8"):
        halve(np.zeros(3), 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Int(0), "a width is a whole number from 1 to 2048, not 0"),
        (lambda: UInt(2.0), "not 2.0"),
        (lambda: Fixed(10**9, 0), "a width is"),
        (lambda: Fixed(8, None), "`fraction_bits` is a whole number"),
        (lambda: Fixed(8, 4, "floor"), "`signed` is True or False"),
        (lambda: Fixed(8, 4, rounding="even"), "no rounding mode 'even'"),
        (lambda: Fixed(8, 4, overflow=["wrap"]), "no overflow mode"),
        (lambda: Q.from_bits(128), "raw value 128 is outside the range of Fixed.8, 4., -128 to 127"),
        (lambda: Fixed(4, 0).decode([9]), "raw value 9"),
        (lambda: Q.decode([0.5]), "are integers, not float64"),
        (lambda: Q.encode([np.nan]), "cannot hold nan"),
        (lambda: Q(np.inf), "cannot hold inf"),
    ],
)
def test_bad_input_is_named_with_its_line(make, message):
    with pytest.raises(CompileError, match=message) as caught:
        make()
    assert isinstance(caught.value, ValueError) and caught.value.span.line == make.__code__.co_firstlineno


@pytest.mark.parametrize("function", [operator.add, operator.mul, operator.truediv, operator.lt])
@pytest.mark.parametrize("real", [0.5, np.float32(0.5)])
def test_a_float_needs_a_cast(function, real):
    for pair in ((Q(1), real), (real, Q(1))):
        with pytest.raises(TypeError, match="without a cast"):
            function(*pair)
