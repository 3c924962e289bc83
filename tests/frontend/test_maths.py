"""The spellings of the maths library, powers and float remainders: their types, values, operators and exactness."""

from collections import Counter

import ml_dtypes
import numpy as np
import pytest

import ipgen
from benchmarks.maths.inputs import BINARY, inputs
from ipgen import f32, f64
from ipgen.frontend import compile_kernel
from ipgen.ir.interpreter import interpret
from ipgen.ir.nodes import operations
from ipgen.ir.ops import FLOATS
from ipgen.ir.parser import parse_function
from ipgen.ir.printer import format_function
from ipgen.numerics.formats import BF16, F16, F32, F64
from ipgen.schedule.instances import mnemonic
from tests.frontend.support import assert_same, check, compiled, load

FORMATS = {"f32": F32, "f64": F64}


def kernel_of(folder, expression, kind="f32", result=None):
    return load(
        folder,
        f"""
        import ipgen, ml_dtypes

        @kernel
        def k(a: Array[{kind}], b: Array[{kind}], out: Array[{result or kind}]):
            for i in range(len(out)):
                x, y = a[i], b[i]
                out[i] = {expression}
        """,
    )["k"]


def hard_launch(name, kind, count=100):
    f = FORMATS[kind]
    operands = [each.astype(f"u{f.width // 8}").view(f"f{f.width // 8}") for each in inputs(name, f, count)]
    a, b = (np.where(np.isnan(each), np.nan, each) for each in (operands[0], operands[-1]))
    return a, b, np.zeros_like(a)


def mild_launch(kind, result=None):
    a, b = np.random.default_rng(0).uniform(0.1, 0.9, (2, 20)).astype(kind)
    return a, b, np.zeros(20, result or kind)


def float_operators(function):
    return dict(Counter(mnemonic(op) for op in operations(function.body) if op.kind in FLOATS))


def check_closely(kernel, launch, ulps):
    """Gives the IR. NumPy's own error counts too."""
    function, got = compiled(kernel), [each.copy() for each in launch]
    interpret(function, got)
    kernel(*launch)
    limits, numbers = np.finfo(got[2].dtype), ~np.isnan(launch[2])
    np.testing.assert_allclose(got[2], launch[2], rtol=ulps * limits.eps, atol=ulps * limits.smallest_subnormal)
    np.testing.assert_array_equal(np.signbit(got[2][numbers]), np.signbit(launch[2][numbers]))
    return function


@pytest.mark.parametrize("name", sorted(set(ipgen.math.__all__) - {"sqrt", "sinpi", "cospi"}))
def test_ipgen_math_is_exact(tmp_path, name):
    k = kernel_of(tmp_path, f"ipgen.math.{name}({'x, y' if name in BINARY else 'x'})")
    assert not check(k, hard_launch(name, "f32")).approximations


@pytest.mark.parametrize(
    "expression",
    [
        *(f"np.{name}(x)" for name in "exp exp2 expm1 log log2 log10 log1p sin cos tan cbrt".split()),  # noqa: SIM905
        *(f"np.{name}(x)" for name in ("arcsin", "arccos", "arctan", "sinh", "cosh", "tanh")),
        *(f"np.{name}(x, y)" for name in ("arctan2", "hypot", "power", "logaddexp")),
        *(f"math.{name}(x)" for name in "exp exp2 expm1 log log2 log10 log1p sin cos tan cbrt".split()),  # noqa: SIM905
        *(f"math.{name}(x)" for name in ("asin", "acos", "atan", "sinh", "cosh", "tanh", "erf")),
        *(f"math.{name}(x, y)" for name in ("atan2", "hypot", "pow", "log")),
        *("math.log(x, 2)", "math.log(x, 10)", "math.log(x, 0.3)", "math.hypot(x, y, 2)", "x ** y", "pow(x, y)"),
    ],
)
def test_numpy_and_math_are_close_and_make_the_kernel_inexact(tmp_path, expression):
    function = check_closely(kernel_of(tmp_path, expression, "f64"), mild_launch(f64), 4)
    assert {each.line for each in function.approximations} == {12}


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    ("expression", "operators"),
    [
        ("x ** 2", {"fmul": 1}),
        ("x ** 3.0", {"fmul": 2}),
        ("x ** 4", {"fmul": 2}),
        ("x ** -1", {"fdiv": 1}),
        ("x ** -2", {"fdiv": 1, "fmul": 1}),
        ("x ** 0.5", {"fsqrt": 1}),
        ("np.power(x, 0.5)", {"fsqrt": 1}),
        ("x ** -0.5", {"rsqrt": 1}),
        ("2.0 ** y", {"exp2": 1}),
        ("10 ** y", {"pow": 1}),
        ("(-2) ** y", {"pow": 1}),
        ("x ** 2.2", {"pow": 1}),
    ],
)
def test_a_constant_makes_a_power_cheap(tmp_path, kind, expression, operators):
    function = check_closely(kernel_of(tmp_path, expression, kind), hard_launch("", kind), 3)
    assert float_operators(function) == operators and function.approximations


def test_a_constant_base_takes_no_logarithm(tmp_path):
    [power] = (op for op in operations(compiled(kernel_of(tmp_path, "10 ** y")).body) if op.kind in FLOATS)
    assert power.attr.constant == f32(10).view(np.uint32)


def test_logaddexp_at_the_corners(tmp_path):
    a, b = np.array(np.meshgrid(*[[-np.inf, -800, 0, 3, 800, np.inf, np.nan]] * 2)).reshape(2, -1)
    check_closely(kernel_of(tmp_path, "np.logaddexp(x, y)", "f64"), (a, b, np.zeros_like(a)), 3)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    "expression",
    [
        *("x % y", "x // y", "np.fmod(x, y)", "np.remainder(x, y)", "np.floor_divide(x, y)"),
        *("divmod(x, y)[0]", "np.divmod(x, y)[1]", "x % 1", "x % -0.3", "x // 0.1", "7 % y", "x % 0", "x % np.inf"),
        *("x ** 0", "x ** 1", "1 ** y", "np.power(x, 2)", "np.degrees(x)", "np.deg2rad(x)"),
    ],
)
def test_what_numpy_defines_to_the_bit_is_exact(tmp_path, kind, expression):
    assert not check(kernel_of(tmp_path, expression, kind), hard_launch("fmod", kind, 300)).approximations


@pytest.mark.parametrize(
    "expression",
    ["float(x) % float(y)", "float(x) // float(y)", "math.fmod(x, y)", "math.radians(x)", "math.hypot(x)", "i % 2.5"],
)
def test_what_python_defines_to_the_bit_is_exact(tmp_path, expression):
    a, b, _ = hard_launch("fmod", "f64", 300)
    allowed = np.isfinite(a) & (b != 0)
    launch = a[allowed], b[allowed], np.zeros(allowed.sum())
    assert not check(kernel_of(tmp_path, expression, "f64"), launch).approximations


@pytest.mark.parametrize("expression", ["np.fmod(x, y)", "np.mod(x, y)", "np.floor_divide(x, y)", "np.power(x, 3)"])
def test_the_ufuncs_take_integers_too(tmp_path, expression):
    a, b = np.array(np.meshgrid(*[[-128, -7, -1, 0, 1, 3, 127]] * 2), np.int8).reshape(2, -1)
    check(kernel_of(tmp_path, expression, "i8"), (a, b, np.zeros_like(a)))


@pytest.mark.parametrize(("kind", "width"), [("i16", 32), ("i32", 64), ("f32", 32)])
def test_the_result_has_numpys_type(tmp_path, kind, width):
    k = kernel_of(tmp_path, "ipgen.math.log(x) + np.sin(y) * 0", kind, "f64")
    a = np.arange(1, 20, dtype=getattr(ipgen, kind))
    function = check(k, (a, a, np.zeros(19)))
    assert {op.attr.format.width for op in operations(function.body) if mnemonic(op) in ("log", "sin")} == {width}


def test_constants_fold_to_what_python_gives(tmp_path):
    k = kernel_of(tmp_path, "math.exp(0.3) + np.sin(f64(5)) + ipgen.math.erf(0.3) ** 2.5", "f64")
    function = check(k, mild_launch(f64))
    assert not float_operators(function) and not function.approximations


def test_the_functions_of_one_angle_share_its_reduction(tmp_path):
    function = compiled(kernel_of(tmp_path, "np.sin(x) if y < 0 else np.cos(x) if y < 1 else ipgen.math.tan(x)"))
    assert float_operators(function) == {"angle": 1, "sin": 2, "tan": 1}


def test_math_on_an_f32_warns_of_its_doubles(tmp_path):
    with pytest.warns(ipgen.CompileWarning, match="on f32 this is computed in f64"):
        compile_kernel(kernel_of(tmp_path, "math.exp(x)"))


@pytest.mark.filterwarnings("error")
def test_math_on_an_f64_does_not_warn(tmp_path):
    function = compile_kernel(kernel_of(tmp_path, "(1 + math.erf(x)) * 0.5", "f64"))
    assert float_operators(function) == {"erf": 1, "fadd": 1, "fmul": 1}


def test_the_text_of_the_ir_reads_back(tmp_path):
    k = kernel_of(tmp_path, "ipgen.math.atan2(ipgen.math.cos(x), y % 3)")
    text = format_function(compiled(k))
    assert "routine=fmod format=f32 constant=" in text and format_function(parse_function(text)) == text


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("np.exp(x, y)", "takes 1 argument"),
        ("ipgen.math.pow(x)", "takes 2 arguments"),
        ("math.log(x, 1)", "ZeroDivisionError"),
        ("math.log(x, -2)", "ValueError"),
        ("float(x) % 0", "ZeroDivisionError"),
        ("np.arcsinh(x)", "constants only"),
    ],
)
def test_misuse_is_refused_at_its_line(tmp_path, expression, message):
    with pytest.raises(ipgen.CompileError, match=rf"(?s)kernels\.py:12.*{message}"):
        compiled(kernel_of(tmp_path, expression))


@pytest.mark.parametrize(("kind", "f"), [("np.float16", F16), ("ml_dtypes.bfloat16", BF16)], ids=["f16", "bf16"])
@pytest.mark.parametrize(
    "expression",
    ["ipgen.math.tanh(x)", "ipgen.math.pow(x, y)", "x % y", "x // y", "np.fmod(x, y)", "x ** 2", "np.radians(x)"],
)
def test_the_small_floats_are_exact_too(tmp_path, kind, f, expression):
    dtype = np.float16 if f is F16 else ml_dtypes.bfloat16
    a, b = (each.astype(np.uint16).view(dtype) for each in inputs("fmod", f, 300))
    k, got, want = kernel_of(tmp_path, expression, kind, "f64"), np.zeros(len(a)), np.zeros(len(a))
    function = compiled(k)
    interpret(function, (a, b, got))
    k(a, b, want)
    assert_same(got, want)
    assert not function.approximations
