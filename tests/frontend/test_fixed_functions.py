"""The maths functions of fixed-point numbers in kernels: the same bits as Python, their hardware, and refusals."""

import numpy as np
import pytest

import ipgen
from ipgen.errors import CompileError
from ipgen.ir.nodes import Kind, operations
from ipgen.ir.ops import FLOATS
from tests.frontend.support import check, compiled, load, numbers


def kernel_of(folder, expression, kind="Fixed(16, 12)", result="Fixed(48, 20)"):
    return load(
        folder,
        f"""
        import ipgen.math as m

        A, Q, S = {kind}, {result}, Fixed(16, 13, overflow="saturate")

        @kernel
        def k(a: Array[A], b: Array[A], out: Array[Q]):
            for i in range(len(out)):
                x, y = a[i], b[i]
                out[i] = {expression}
        """,
    )["k"]


def launch(bits=16, count=60):
    storage, top = ipgen.Int(bits).storage, 1 << bits - 1
    corners = [-top, top - 1, 0, 1, -1, top // 2, -top // 2]
    a, b = (numbers(storage, count, -top, top - 1, seed) >> numbers(storage, count, 0, bits // 2) for seed in (1, 2))
    a, b = np.append(a, np.repeat(corners, 7)).astype(storage), np.append(b, np.tile(corners, 7)).astype(storage)
    return a, b, np.zeros(len(a), np.int64)


def count_of(function, kind):
    return sum(op.kind is kind for op in operations(function.body))


EXPRESSIONS = [
    "m.sin(x) + 2 * m.cos(y, dtype=S)",
    "m.sinpi(x) + 2 * m.cospi(y, dtype=S)",
    "m.atan2(y, x)",
    "m.sqrt(abs(x))",
    "m.log(x) if x > 0 else A(0)",
    "m.exp(x, dtype=S)",
    "m.exp(-abs(x))",
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
@pytest.mark.parametrize(("bits", "fraction"), [(8, 5), (16, 12), (40, 9)])
def test_the_compiled_function_gives_pythons_bits(tmp_path, expression, bits, fraction):
    function = check(kernel_of(tmp_path, expression, f"Fixed({bits}, {fraction})"), launch(bits))
    assert not function.approximations and not any(op.kind in FLOATS for op in operations(function.body))


@pytest.mark.parametrize(
    "expression",
    [
        "np.sin(x) + np.cos(y) + np.arctan2(y, x * y) + np.sqrt(x * x + y * y) + np.log(abs(x) + 1)",
        "np.exp(2 * x)",
        "m.exp(x >> 2, dtype=A)",
        "m.atan2(x, 1) + m.atan2(-2, x) + m.atan2(abs(x) + 1, 0)",
        "m.sqrt(abs(x.bits), dtype=UInt(6)) + m.sinpi(x.bits)",
        "m.sqrt(abs(x) if y > 0 else 2, dtype=S)",
        "m.sin(x if y > 0 else x * y)",
        "m.sin(A(1)) * x + m.log(3, dtype=S)",
        "m.sin(Fixed(8, -2)(x << 6), dtype=S) + m.sqrt(Fixed(8, -2, False)(x << 6))",
    ],
)
def test_other_spellings_and_operands(tmp_path, expression):
    assert not check(kernel_of(tmp_path, expression), launch()).approximations


def test_the_root_of_a_float_is_the_operator(tmp_path):
    a = np.array([2, 0, -0.0, -1, np.inf, 1e-40], np.float32)
    function = check(kernel_of(tmp_path, "m.sqrt(x)", "f32", "f32"), (a, a, np.zeros_like(a)))
    assert count_of(function, Kind.FSQRT) == 1 and not function.approximations


@pytest.mark.parametrize(
    ("expression", "products"),
    [
        ("m.sinpi(Fixed(12, 11)(x), dtype=S)", 0),
        ("m.sinpi(x)", 1),
        ("m.sin(x)", 2),
        ("m.sin((x << 20) + y)", 2),
        ("m.sin(x) + m.cos(x)", 3),
        ("m.sqrt(x)", 0),
        ("m.exp(-abs(x))", 2),
    ],
)
def test_products_are_few_and_a_reduction_is_shared(tmp_path, expression, products):
    assert count_of(compiled(kernel_of(tmp_path, expression)), Kind.MUL) == products


def test_the_hardware_agrees_at_one_result_a_cycle(tmp_path):
    ip = ipgen.build(kernel_of(tmp_path, " + ".join(f"({each})" for each in EXPRESSIONS)))
    assert [loop.ii for loop in ip.report.loops] == [1]
    ipgen.cosim(ip, *launch())


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("m.sin(x >> (y.bits & 3))", "depend on a shift's count"),
        ("m.tanh(x)", "ipgen.math.tanh does not take fixed-point"),
        ("np.hypot(x, y)", "np.hypot does not take fixed-point"),
        ("m.exp(x * y)", "may be over 16"),
        ("m.log(-abs(x))", "not positive"),
        ("m.sqrt(x << 300)", "may have 315 bits"),
        ("m.sinpi(f32(x))", "only fixed-point numbers"),
        ("m.sin(f32(x), dtype=S)", "with a `dtype`"),
        ("m.sin(x, dtype=f32)", "`dtype` is a `Fixed`"),
        ("m.sin(x, dtype=S if y > 0 else Q)", "must be a constant"),
        ("m.sin(x**6)", "0 to 64 fraction bits"),
        ("m.atan2(x, 0.5)", "a float cannot meet"),
        ("m.atan2(x)", "takes 2 arguments"),
        ("np.arctan2(1, x)", "NumPy needs a fixed-point `y`"),
        ("np.sin(x, dtype=S)", "dtype"),
    ],
)
def test_refusals_name_the_line(tmp_path, expression, message):
    with pytest.raises(CompileError, match=message) as refusal:
        compiled(kernel_of(tmp_path, expression))
    assert "kernels.py:14" in str(refusal.value)


def test_functions_in_a_recurrence_and_of_a_long_sum(tmp_path):
    source = """
        import ipgen.math as m

        A = Fixed(16, 12)

        @kernel
        def k(a: Array[A], b: Array[A], out: Array[Fixed(48, 20)]):
            energy, size, turn, decay = A(0) * A(0), A(0), A(0), A(1)
            for i in range(len(out)):
                energy += a[i] * a[i]
                size = A(m.sqrt(abs(size + b[i])))
                turn = m.sin(turn + a[i])
                decay = m.exp(-decay)
                out[i] = m.sqrt(energy) + m.log(energy + 1) + m.atan2(energy, size) + m.cos(energy) + turn + decay
    """
    check(load(tmp_path, source)["k"], launch())
