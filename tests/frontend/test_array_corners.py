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
