"""Sized types, small floats, complex numbers and the exact functions, against Python itself."""

import itertools
import warnings

import ml_dtypes
import numpy as np
import pytest

from ipgen import CompileError, CompileWarning, Fixed
from ipgen.frontend import compile_kernel
from ipgen.ir.nodes import Kind, Loop, operations
from ipgen.ir.parser import parse_function
from ipgen.ir.printer import format_function
from tests.frontend.support import check, compiled, load, numbers

ROUNDINGS = ["floor", "toward_zero", "nearest", "nearest_away", "nearest_even"]
MODES = list(itertools.product(ROUNDINGS, ["wrap", "saturate"]))
TYPES = """
import cmath
from ml_dtypes import bfloat16 as bf16
f16, c64, c128 = np.float16, np.complex64, np.complex128
Q, R, Acc = Fixed(8, 5), Fixed(7, 2, signed=False), Fixed(24, 9, rounding="nearest_even", overflow="saturate")
"""


def listed(expressions):
    return [each for line in expressions.strip().splitlines() for each in line.split("; ")]


def kernel_of(folder, signature, body, more=""):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return load(folder, f"{TYPES}{more}\n@kernel\ndef k{signature}:\n{lines}")["k"]


def elementwise(folder, expression, a, b, out, more=""):
    signature = f"(a: Array[{a}], b: Array[{b}], out: Array[{out}])"
    return kernel_of(folder, signature, f"for i in range(len(a)):\n x, y = a[i], b[i]\n out[i] = {expression}", more)


def awkward(dtype, count=60, seed=0):
    """Special values, ties and random bit patterns."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "c":
        parts = [awkward(f"f{dtype.itemsize // 2}", count, seed + more) for more in (0, 7)]
        return np.stack(parts, axis=1).view(dtype)[:, 0].copy()
    if dtype.kind in "iu":
        return np.array([0, 1, *numbers(dtype, 11, seed=seed), *numbers(dtype, count + 20, 0, 40, seed)], dtype)
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 0.5, -2.5, 1.5, 0.125, -0.375, 2.675]
    patterns = rng.bytes(count * dtype.itemsize)
    values = np.concatenate([np.array([*special, *rng.normal(0, 4, 20)], dtype), np.frombuffer(patterns, dtype)])
    with np.errstate(all="ignore"):
        return rng.permutation(np.where(np.isnan(values), dtype.type(np.nan), values))


def raws(count=200):
    return numbers(np.int8, count), numbers(np.uint8, count, 1, 127, seed=1)


FIXED_EXPRESSIONS = listed("""
x + y; x - y; x * y; 3 - x; x * -7; -x; abs(x); x << 3; x >> 4; x ** 3; x % y; x // y; x / y; 1 / y; x / 3
(x + 1) / (y - 40); x < y; x == y - 1; x >= 1; 2 > x; min(x, y); max(x, 0); max(x, y, 1) * x; x if x > y else y
x * i16(i); u8(i) + x; x >> (i & 7); (y >> i % 3) * x; int(x); round(x); math.floor(x); math.ceil(x); math.trunc(x)
i8(x); f32(x); float(x * y); f16(x * y * y); bf16(f32(x)); x.bits; (x * y).bits; (x if i & 1 else y).bits
Q.from_bits(i - 100); Int(3)(x); UInt(5)(i * i); np.abs(x); np.clip(x, -1, y); np.maximum(x, i8(1))
np.where(x > 0, x, y); np.sign(x); np.square(x); np.add(x, y); bool(x); sum(x * k for k in range(4))
(Q(0.5), Q(-1.25))[i & 1] * x; TABLE[i & 3]; OBJECTS[i & 1] * y; math.sqrt(y); Q.max - x
""")


@pytest.mark.parametrize("expression", FIXED_EXPRESSIONS)
def test_fixed_point_expression(tmp_path, expression):
    tables = "TABLE = Q.array([0.1, -2, 3.5, 1])\nOBJECTS = np.array([Q(0.3), Q(-1)])"
    function = check(elementwise(tmp_path, expression, "Q", "R", "Acc", tables), (*raws(), np.zeros(200, np.int32)))
    assert not function.approximations


@pytest.mark.parametrize(("rounding", "overflow"), MODES)
@pytest.mark.parametrize("signed", [True, False])
def test_every_mode_rounds_numbers_and_quotients(tmp_path, rounding, overflow, signed):
    more = f"T = Fixed(5, 2, {signed}, {rounding!r}, {overflow!r})"
    every = np.arange(-128, 128).astype(np.int8)
    for expression in ("x", "x >> 3", "x << 4", "x / y", "y / 4", "x.bits"):
        divisors = np.resize(np.array([-96, -64, -1, 3, 32, 64, 100], np.int8), 256)
        out = np.zeros(256, "i1" if signed else "u1")
        check(elementwise(tmp_path, expression, "Q", "Q", "T", more), (every, divisors, out))


@pytest.mark.parametrize(("rounding", "overflow"), MODES)
@pytest.mark.parametrize(
    ("source", "bits", "fraction"),
    [("f32", 12, 3), ("f64", 40, 45), ("f16", 9, 20), ("f16", 30, 24), ("f16", 4, 22), ("f16", 40, 2), ("bf16", 8, -3)],
)
def test_floats_round_to_fixed_point(tmp_path, rounding, overflow, source, bits, fraction):
    kind = Fixed(bits, fraction, rounding=rounding, overflow=overflow)
    dtype = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}[source]
    near = np.arange(-40, 40) * 2.0 ** (-fraction - 2), np.linspace(-2, 2, 41) * 2.0 ** (bits - fraction - 1)
    with np.errstate(all="ignore"):
        values = np.concatenate([awkward(dtype), np.concatenate(near).astype(dtype)])
    values = values[np.isfinite(values) | (np.isinf(values) & (overflow == "saturate"))]
    kernel = elementwise(tmp_path, "x", source, source, "T", f"T = {kind}")
    check(kernel, (values, values, np.zeros(len(values), kind.storage)))


@pytest.mark.parametrize("start", ["0", "Q(0)", "Acc(1)", "3"])
@pytest.mark.parametrize("end", ["total", "total >> 3", "total / len(a)"])
def test_a_sum_gets_the_bits_that_it_needs_and_no_more_variables(tmp_path, start, end):
    body = f"total = {start}\nfor i in range(len(a)):\n total += a[i] * b[i]\nreturn {end}"
    kernel = kernel_of(tmp_path, "(a: Array[Q], b: Array[R]) -> Acc", body)
    function = check(kernel, raws(), raws(1), *[raws(0)] * ("/" not in end))
    if end == "total" or start == "0":
        assert [len(node.carries) for node in function.body if isinstance(node, Loop)] == [1]


@pytest.mark.parametrize("made", ["Q.zeros(4)", "np.zeros(4, Q)", "Q.array([0, 1, 0.5, -1])", "np.array([0] * 4, Q)"])
def test_arrays_on_chip(tmp_path, made):
    body = f"""line = {made}
for i in range(len(a)):
 line[1:] = line[:-1]
 line[0] = a[i]
 out[i] = sum(line[k] * (k + 1) for k in range(4)) + ((line[i & 3] + 1) >> 1)"""
    check(kernel_of(tmp_path, "(a: Array[Q], out: Array[Acc])", body), (raws()[0], np.zeros(200, np.int32)))


def test_a_copy_between_sized_arrays_casts(tmp_path):
    body = "held = R.zeros(4)\nheld[:] = a[:4]\nout[:4] = held\nout[4:] = a[4:]"
    check(kernel_of(tmp_path, "(a: Array[Q], out: Array[Acc])", body), (raws()[0], np.zeros(200, np.int32)))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("out[0] = a[0] * 0.5", "a float cannot meet a fixed-point number"),
        ("out[0] = f32(2) + a[0]", "a float cannot meet a fixed-point number"),
        ("out[0] = a[0] > 0.5", "a float cannot meet a fixed-point number"),
        ("out[0] = a[0] / 0.5", "a float cannot meet a fixed-point number"),
        ("out[0] = Q(1) * 0.5", "a float cannot meet a fixed-point number"),
        ("out[0] = a[0] / a[1] + 1", "quotient needs a type"),
        ("out[0] = Q.from_bits(128)", "raw value 128 is outside"),
        ("out[0] = Q.from_bits(int(u8(n)) + 200)", "is outside the range of Fixed"),
        ("out[0] = Fixed(0, 1)(n)", "a width is a whole number from 1"),
        ("out[0] = Fixed(8, 1, rounding='up')(n)", "no rounding mode 'up'"),
        ("out[0] = a[0] & 1", "TypeError"),
        ("out[0] = a[a[0]]", "an index must be an integer"),
        ("out[0] = a[0] >> n", "no useful bound"),
        ("out[0] = (a[0] >> (n & 3)).bits", "depend on a shift's count"),
        ("b = np.zeros(4, Q); b[0] = a[0] * a[1]", "would not cast"),
        ("b = np.zeros(4, Int(9)); b[0] = int(n)", "would not cast"),
        ("out[0] = a[0] * 1j", "made of floats"),
        ("out[0] = complex(n, 1)", "a real number is needed"),
        ("out[0] = complex(n, 1) < 1", "TypeError"),
        ("x = a[0]\nfor _ in range(n): x = x * a[1]; out[0] = x", "gains fraction bits"),
        ("x = a[0]\nfor _ in range(n): x = x * 3; out[0] = x", "fixed-point number `x` can grow without bound"),
    ],
)
def test_refusals_name_their_line(tmp_path, statement, message):
    kernel = kernel_of(tmp_path, "(a: Array[Q], out: Array[Acc], n: i32)", statement)
    with pytest.raises(CompileError, match=message) as caught:
        compile_kernel(kernel)
    assert caught.value.span.text.strip() == statement.split("\n")[-1]


DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64, "i8": np.int8}
DTYPES |= {"i32": np.int32, "c64": np.complex64, "c128": np.complex128}
EXACT = listed("""
x + y; x * y - y; x / y; x * 0.1; x < y; x == 1.5; np.sqrt(x); np.floor(x); np.trunc(x); np.rint(x); abs(x); f16(x)
bf16(x); f64(x); np.round(x); np.round(x, 2); np.around(x, decimals=-1); np.clip(x, 0, 1); np.clip(x, -0.0, y)
np.clip(x, None, y); np.sign(x); np.signbit(x); np.copysign(x, y); np.ldexp(x, i32(i * 7 - 300)); np.ldexp(x, 3)
np.frexp(x)[0]; np.frexp(x)[1]; np.where(x > y, x, 0); np.where(y, 1, 2.5); np.minimum(x, y); np.fmax(x, y)
np.subtract(1, x); np.logical_xor(x, y); np.square(x); np.reciprocal(x); np.not_equal(x, y); math.copysign(2, x)
math.frexp(x)[0]; min(x, y); x.real + x.imag
""")


@pytest.mark.parametrize("expression", EXACT)
def test_exact_function_on_every_float(tmp_path, expression):
    pairs = [("f16", "f16"), ("bf16", "bf16"), ("f32", "f32"), ("f64", "f64"), ("f16", "bf16"), ("bf16", "i32")]
    for a, b in pairs:
        if a == "bf16" and "round" in expression and "," in expression:
            continue  # ml_dtypes has no such rounding
        arguments = awkward(DTYPES[a]), awkward(DTYPES[b], seed=1), np.zeros(93)
        assert not check(elementwise(tmp_path, expression, a, b, "f64"), arguments).approximations


@pytest.mark.parametrize(
    "expression",
    ["np.sign(x)", "np.round(x)", "np.where(x > 3, x, 0.5)", "np.sqrt(x)", "f16(x)", "bf16(x)", "np.ldexp(x, 2)"],
)
@pytest.mark.parametrize("source", ["i8", "i32"])
def test_exact_function_on_integers(tmp_path, expression, source):
    values = awkward(DTYPES[source])
    check(elementwise(tmp_path, expression, source, source, "f64"), (values, values, np.zeros(93)))


EXACT_COMPLEX = listed("""
x + y; x - y; -x; x + 1.5; f32(2) - x; x * f32(0.5); 3 * x; x * 1j; x * -2j; x.real * 1j; x.conjugate(); x.imag
np.conj(x); np.real(x); x == y; x != 0; bool(x); complex(x.imag, 2); c64(x); x.astype(c128); x if i & 1 else 0
np.where(i & 1, x, y.real); np.isnan(x); np.isfinite(x); TURNS[i & 3]; complex(x) + 2j; x ** 1
""")


@pytest.mark.parametrize("expression", EXACT_COMPLEX)
@pytest.mark.parametrize(("a", "b"), [("c64", "c64"), ("c128", "c64"), ("c64", "f64")])
def test_exact_complex_expression(tmp_path, expression, a, b):
    kernel = elementwise(tmp_path, expression, a, b, "c128", "TURNS = (1j ** np.arange(4)).astype(c64)")
    arguments = awkward(DTYPES[a]), awkward(DTYPES[b], seed=1), np.zeros(93, complex)
    assert not check(kernel, arguments).approximations


INEXACT_COMPLEX = listed("""
x * y; x / y; x / y.real; 1 / x; x ** 3; x ** -2; abs(x); np.angle(x); np.exp(x); np.exp(1j * x.real); np.log(x)
np.sqrt(x); cmath.exp(x.real); cmath.phase(x); complex(x) * (1 + 2j); np.square(x)
""")


@pytest.mark.parametrize("expression", INEXACT_COMPLEX)
@pytest.mark.parametrize(("kind", "rtol"), [("c64", 2e-6), ("c128", 4e-15)])
def test_inexact_complex_expression(tmp_path, expression, kind, rtol):
    a, b = (numbers(np.float64, 60, seed=seed).view(complex).astype(DTYPES[kind]) for seed in range(2))
    assert check(
        elementwise(tmp_path, expression, kind, kind, "c128"), (a, b, np.zeros(30, complex)), rtol=rtol
    ).approximations


def test_zero_parts_need_no_operators(tmp_path):
    def costs(expression):
        kinds = [op.kind for op in operations(compiled(elementwise(tmp_path, expression, "c64", "f32", "c64")).body)]
        return kinds.count(Kind.FMUL), kinds.count(Kind.FADD)

    assert [costs(each) for each in ("x * y", "x * 1j", "x + y", "np.exp(-2j * np.pi * y)")] == [
        (2, 0),
        (0, 0),
        (0, 1),
        (1, 0),
    ]


@pytest.mark.parametrize("start", ["0", "0j", "0.0", "c64(1j)"])
def test_a_complex_sum_carries_its_parts(tmp_path, start):
    body = f"total = {start}\nfor z in a:\n if z.real > 0:\n  total += z\nreturn total"
    values = numbers(np.float32, 40).view(np.complex64)
    function = check(kernel_of(tmp_path, "(a: Array[c64]) -> c64", body), (values,), (values[:0],))
    [loop] = (node for node in function.body if isinstance(node, Loop))
    assert [carry.current.type.width for carry in loop.carries] == [32, 32]


def test_the_new_types_print_as_ir_and_parse_back(tmp_path):
    signature = "(a: Array[bf16], b: Array[c64], h: f16, q: Q, wide: Int(100)) -> UInt(70)"
    with warnings.catch_warnings(action="ignore"):
        text = format_function(
            compiled(kernel_of(tmp_path, signature, "b[0] = a[0] * h\nprint(q)\nreturn wide + int(q)"))
        )
    assert format_function(parse_function(text)) == text


def test_a_float16_that_nobody_asked_for_is_warned_of(tmp_path):
    with pytest.warns(CompileWarning, match="on u8 in float16"):
        compile_kernel(elementwise(tmp_path, "np.sqrt(x)", "u8", "u8", "f32"))
