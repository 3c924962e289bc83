"""Every operator and function, on every pair of types, at the corners."""

import itertools
import math
import warnings

import numpy as np
import pytest

from ipgen.errors import CompileError
from ipgen.ir.interpreter import interpret
from tests.frontend.support import compiled, load

# How a kernel gets an operand of each type from its parameter.
TYPES = {
    **{name: (name, "{}") for name in ("i8", "u8", "i64", "u64", "f32", "f64", "np.bool_", "bool")},
    "int": ("i64", "int({})"),
    "float": ("f64", "float({})"),
}
BINARY = [f"x {op} y" for op in ("+", "-", "*", "/", "//", "%", "&", "^", "<<", ">>", "<", "==", ">=")]
BINARY += ["min(x, y)", "np.maximum(x, y)", "x or y"]
UNARY = ["-x", "~x", "abs(x)", "not x", "x ** 3", "2 ** x", "x < 2.5", "x == 300", "x > -1", "x <= 0.0", "x + 0.1"]
UNARY += ["x * 200", "7 / x", "f32(x)", "u8(x)", "x.bit_count()", "x.bit_length()", "x.view(u64)", "x.astype(i16)"]
UNARY += [f"np.{name}(x)" for name in ("floor", "ceil", "trunc", "rint", "sqrt", "isnan", "isinf", "abs", "square")]
UNARY += ["math.floor(x)", "math.sqrt(x)", "round(x)", "np.clip(x, 1, 100)", "x.item()", "float(int(x) * 2**70 + 1)"]


def corners(dtype):
    if dtype.kind == "b":
        return [np.False_, np.True_]
    if dtype.kind == "f":
        return list(np.array([0.0, -0.0, 2.5, -1.5, 1e-45, 2.0**53, np.inf, np.nan], dtype))
    limits = np.iinfo(dtype)
    values = {0, 7, -3, limits.min, limits.max, 2**53 + 1, 2**60 + 2**36 + 1}
    return [dtype.type(value) for value in sorted(values) if limits.min <= value <= limits.max]


def unspecified(expression, x):
    """A float that is converted to an integer type too small for it."""
    converts = any(word in expression for word in ("u8(", "astype", "int(", "math.floor", "round"))
    return converts and x.dtype.kind == "f" and not 0 <= x < 256


def compare(tmp_path, expression, combinations):
    """Returns how many of the combinations compile. Those must give Python's value, whenever Python gives one."""
    source = ""
    for number, names in enumerate(combinations):
        parameters = ", ".join(f"{v}: {TYPES[name][0]}" for v, name in zip("xy", names, strict=False))
        source += f"@kernel\ndef k{number}(real: Array[f64], whole: Array[u64], {parameters}):\n"
        source += "".join(f"    {v} = {TYPES[name][1].format(v)}\n" for v, name in zip("xy", names, strict=False))
        source += f"    r = {expression}\n    real[0] = r\n    whole[0] = int(r) % 2**64 if -1e18 < r < 1e18 else 0\n"
    kernels, accepted = load(tmp_path, source), 0
    for number in range(len(combinations)):
        kernel = kernels[f"k{number}"]
        try:
            function = compiled(kernel)
        except CompileError:
            continue
        accepted += 1
        for values in itertools.product(*(corners(parameter.dtype) for parameter in function.parameters[2:])):
            if unspecified(expression, values[0]):
                continue
            want, got = ((np.zeros(1), np.zeros(1, np.uint64)) for _ in range(2))
            try:
                with warnings.catch_warnings(action="ignore"):
                    kernel(*want, *values)
            except (ArithmeticError, ValueError, TypeError):
                continue
            interpret(function, (*got, *values))
            same = got[0].tobytes() == want[0].tobytes() or (math.isnan(got[0][0]) and math.isnan(want[0][0]))
            if function.approximations and not same:
                np.testing.assert_allclose(got[0], want[0], rtol=4e-7, err_msg=f"{combinations[number]} {values}")
                continue
            assert same and got[1] == want[1], f"{combinations[number]} {values}: {got}, not {want}"
    return accepted


@pytest.mark.parametrize("expression", BINARY)
def test_binary(expression, tmp_path):
    assert compare(tmp_path, expression, list(itertools.product(TYPES, repeat=2))) >= 40


@pytest.mark.parametrize("expression", UNARY)
def test_unary(expression, tmp_path):
    assert compare(tmp_path, expression, [(name,) for name in TYPES]) >= 2
