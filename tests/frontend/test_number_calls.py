"""Functions of numbers give Python's value and type for every form of argument, or are refused."""

from collections import defaultdict, deque

import numpy as np
import pytest

from ipgen.errors import CompileError, CompileWarning
from ipgen.frontend import compile_kernel
from ipgen.ir.interpreter import Chip, interpret
from tests.frontend.support import compiled, load

SOURCE = """
import itertools
Q = Fixed(12, 4)

@kernel
def k(b: u8, s: i8, w: u64, f: f32, d: f64, c: bool):
    q, wide, z = Q(s) >> 1, int(w), np.complex64(complex(f, d))
    print(({},))
"""
LAUNCHES = [(200, -3, 2**63 + 5, 0.1, -0.7, True), (3, 1, 7, 2.5, 3.0, False)]


def follows(folder, capsys, expression):
    kernel = load(folder, SOURCE.format(expression))["k"]
    function = compiled(kernel)
    for b, s, w, f, d, c in LAUNCHES:
        arguments, chip = (np.uint8(b), np.int8(s), np.uint64(w), np.float32(f), np.float64(d), c), Chip()
        kernel(*arguments)
        interpret(function, arguments, chip=chip)
        assert chip.printed == capsys.readouterr().out


def refuses(folder, message, expression):
    with pytest.raises(CompileError, match=message):
        compiled(load(folder, SOURCE.format(expression))["k"])


@pytest.mark.parametrize("call", ["np.abs(wide)", "np.sign(wide)", "np.negative(wide)", "np.floor(-wide)"])
def test_an_integer_whose_value_picks_numpys_type_gets_a_warning(tmp_path, call):
    with pytest.warns(CompileWarning, match="may not fit i64"):
        compile_kernel(load(tmp_path, SOURCE.format(call))["k"])


@pytest.mark.filterwarnings("error")
def test_a_wide_integer_is_clipped_whole(tmp_path, capsys):
    follows(tmp_path, capsys, "int(np.clip(wide * wide, 0, 99)), int(np.clip(-wide, -9, 9)), int(np.clip(wide, 0, 9))")


def test_a_wide_integer_is_taken_where_the_type_is_sure(tmp_path, capsys):
    follows(tmp_path, capsys, "np.sqrt(wide), np.clip(s, -wide, wide), np.abs(wide >> 1), np.bitwise_count(wide)")


@pytest.mark.parametrize(
    "calls",
    [
        "np.less(100, 200 if c else b), np.multiply(0.1, f if s > 0 else 0.0), np.bitwise_and(100, min(b, 250))",
        "np.less(wide, 5), np.less(wide, 0.5), np.add(wide, 0.5), np.add(wide, 1j), np.divide(wide * wide, 3)",
        "np.add(complex(d, 1), d), np.multiply(2.0, z), ~np.less(q, 1), np.add(c, c), np.negative(int(b))",
    ],
)
def test_a_ufunc_takes_python_numbers_as_numpy_does(tmp_path, capsys, calls):
    follows(tmp_path, capsys, calls)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.add(100, min(b, 250))", "depends on the path"),
        ("np.multiply(2.0, z if c else 1j)", "depends on the path"),
        ("np.reciprocal(max(f, 2))", "floats only"),
    ],
)
def test_a_ufunc_whose_type_is_unsure_is_refused(tmp_path, call, message):
    refuses(tmp_path, message, call)


def test_a_python_number_keeps_its_width_beside_one_bound(tmp_path, capsys):
    follows(tmp_path, capsys, "np.clip(int(s), b, None), np.clip(int(s), None, b), np.clip(float(d), f, None)")


def test_the_logical_functions_refuse_fixed_point(tmp_path):
    refuses(tmp_path, "compare first", "np.logical_and(q, q)")


def test_a_view_in_the_other_byte_order_is_refused(tmp_path):
    refuses(tmp_path, "byte order", "f.view('>u4')")


def test_a_sum_that_python_may_compensate_is_refused_or_inexact(tmp_path):
    refuses(tmp_path, "between Python versions", "sum(complex(d, i) for i in range(b))")
    assert compiled(load(tmp_path, SOURCE.format("sum([int(b), wide], 0.1)"))["k"]).approximations


def test_a_complex_number_meets_a_small_float_in_f32(tmp_path, capsys):
    follows(tmp_path, capsys, "complex(float(d), 0) == np.float16(d), z != 1")


def test_a_count_by_one_gives_integers(tmp_path, capsys):
    starts = ("True", "c", "c, 2", "c, int(s)", "int(b), int(s)", "b", "b if c else 1", "0.5, f")
    follows(tmp_path, capsys, ", ".join(f"next(itertools.count({start}))" for start in starts))


def test_a_count_that_may_be_none_means_every_element(tmp_path, capsys):
    source = """
    link = Pipe(u8, lanes=4, packets=True)

    @kernel
    def k(b: u8, c: bool):
        link.write((b, b, b, b), count=2 if c else None, last=c)
        print(link.read())
    """
    kernel = load(tmp_path, source)["k"]
    function = compiled(kernel)
    for c in (True, False):
        kernel(7, c)
        interpret(function, (np.uint8(7), c), channels=defaultdict(deque, {None: deque()}), chip=(chip := Chip()))
        assert chip.printed == capsys.readouterr().out


@pytest.mark.parametrize(
    "calls",
    [
        "np.square(A)[0], np.multiply(A, 2**38)[0], np.left_shift(A, 60)[1], np.power(A, 3)[0], np.less(A, 5)[1]",
        "np.abs(A)[0], np.sign(A)[0], np.clip(A, 0, 5)[0], np.clip(A, 9, None)[0], np.where(A > 9, A, 5)[0]",
        "np.max(A), A.min(), np.minimum(A, b)[0], np.multiply.outer(A, A)[0, 0], np.where(A, f, f)[0]",
    ],
)
def test_numpys_functions_are_exact_on_arrays_of_sized_integers(tmp_path, capsys, calls):
    follows(tmp_path, capsys, calls.replace("A", "UInt(64).array([w, b])"))
