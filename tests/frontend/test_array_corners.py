"""The less usual arguments and values of NumPy's routines, against NumPy itself."""

import numpy as np
import pytest

from ipgen import CompileError
from tests.frontend.support import check, compiled, load


def kernel_of(folder, body):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return load(folder, f"@kernel\ndef k(a: Array[i32], f: Array[f32], out: Array[f64]):\n{lines}")["k"]


def agrees(folder, body):
    launch = np.array([30000, 3, 20001, 200], np.int32), np.array([2, 0.1, 1e7, 0.3], np.float32), np.zeros(4)
    check(kernel_of(folder, body), launch)


def refused(folder, body, message):
    with pytest.raises(CompileError, match=f"(?s){message}"):
        compiled(kernel_of(folder, body))


@pytest.mark.parametrize(
    "expression",
    [
        "a.mean(dtype=i16)",
        "a.std(dtype=i64)",
        "np.maximum.reduce(a, dtype=i8)",
        "np.less(a, 7, dtype=bool)",
        "np.isinf(f / (a - 3).astype(f32), dtype=bool)",
    ],
)
def test_dtype_means_what_it_does_to_numpy(tmp_path, expression):
    agrees(tmp_path, f"out[:] = {expression}")


@pytest.mark.parametrize("function", ["argmax", "argmin"])
def test_a_constant_nan_is_the_extreme(tmp_path, function):
    agrees(tmp_path, f"for i in range(len(a)): out[i] = np.{function}([f[i], np.nan])")


@pytest.mark.parametrize("indices", ["a > 5", "[True, False, False, True]", "[a[0] > 0, a[1] > 9]"])
def test_take_reads_booleans_as_positions(tmp_path, indices):
    agrees(tmp_path, f"out[0] = np.take(a, {indices}).sum()")


def test_a_list_of_one_count_repeats_every_element(tmp_path):
    agrees(tmp_path, "out[0] = np.repeat(a, [2]).sum()")


def test_a_selection_does_not_keep_the_axes_of_its_array(tmp_path):
    agrees(tmp_path, "out[0] = a[a > 5].sum(keepdims=True)[0]")
    refused(tmp_path, "m = a.reshape(2, 2)\nout[0] = m[m > 5].sum(keepdims=True).ndim", "leave `keepdims` out")


@pytest.mark.parametrize(
    "body",
    [
        "assert len(a) <= 8\nnp.divmod(a, 7, out=(a, out))",
        "assert len(a) <= 8\nnp.divmod(a, 7, a, out)",
        "np.cumsum(f, dtype=f64, out=out)",
        "np.cumprod(a, out=a)",
        "np.cumsum(f, out=f)",
    ],
)
def test_out_takes_each_result(tmp_path, body):
    agrees(tmp_path, body)


def test_an_out_that_changes_the_working_type_is_refused(tmp_path):
    refused(tmp_path, "np.cumsum(f, out=out)", "may not compute this in float32.*give `dtype=`")


def test_what_is_only_sometimes_a_float_is_not_looked_for_in_a_range(tmp_path):
    agrees(tmp_path, "out[0] = (5 if a[0] < 0 else 2) in range(3)")
    refused(tmp_path, "out[0] = (5 if a[0] < 0 else 2.0) in range(3)", "must be an integer.*start <= x < stop")


@pytest.mark.parametrize("expression", ["np.tensordot(a, a, i64(1))", "np.transpose(a, 0)"])
def test_axes_may_be_one_integer(tmp_path, expression):
    agrees(tmp_path, f"out[:] = {expression}")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("np.convolve(a, a[:2], 1)", 'give "full"'),
        ("np.mgrid[0 : len(a), 3]", "only slices"),
        ("np.pad(a, 1.5)", "whole numbers"),
        ("np.pad(a, (-1, 1))", "whole numbers"),
        ("np.diff(a, 1.0)", "TypeError"),
        ("np.divmod(a, 3, a)[0]", "one for each result"),
    ],
)
def test_an_odd_argument_is_refused(tmp_path, expression, message):
    refused(tmp_path, f"out[:] = {expression}", message)


def test_a_pipe_may_come_from_a_list_that_changes(tmp_path):
    source = """
    PIPES = [Pipe(i32), Pipe(i32)]
    @kernel
    def k(x: i32) -> i32:
        pipes = list(PIPES)
        pipes.reverse()
        pipes[0].write(x + 1)
        return PIPES[1].read()
    """
    check(load(tmp_path, source)["k"], (np.int32(4),))


@pytest.mark.parametrize(
    ("body", "remedy", "remedied"),
    [
        ("t = 0\nfor r in a.reshape(-1, 2): t = t + r\nout[:2] = t", "np.zeros", ("t = 0", "t = np.zeros(2, i32)")),
        (
            "out[:2] = sum(a.reshape(-1, 2))",
            r"sum\(axis=0\)",
            ("sum(a.reshape(-1, 2))", "a.reshape(-1, 2).sum(axis=0)"),
        ),
        ("a.shape = (2, 2)\nout[:2] = a[1]", "a = a.reshape", ("a.shape = ", "a = a.reshape")),
    ],
)
def test_the_remedy_that_a_refusal_gives_works(tmp_path, body, remedy, remedied):
    refused(tmp_path, body, remedy)
    agrees(tmp_path, body.replace(*remedied))


@pytest.mark.parametrize(
    "expression",
    [
        "np.convolve(f[:3], np.array([np.inf, 1], f32))",
        "np.convolve(np.array([1, np.nan], f32), a[:3])",
        "np.correlate(a[:2], f[:3] / (a[:3] - 3), 'full')",
    ],
)
def test_a_tap_that_is_not_finite_does_not_spoil_the_ends(tmp_path, expression):
    agrees(tmp_path, f"out[:] = {expression}")
