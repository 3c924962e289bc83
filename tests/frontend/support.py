"""Compares a kernel's IR with the kernel itself, without a simulator."""

import copy
import runpy
import textwrap
import warnings

import numpy as np

from ipgen.errors import CompileWarning
from ipgen.frontend import compile_kernel
from ipgen.ir.interpreter import interpret
from ipgen.ir.verifier import verify
from ipgen.lang.numbers.dtypes import loaded

PRELUDE = "import math\nfrom typing import Annotated\nimport numpy as np\nfrom ipgen import *\n"


def load(folder, source):
    """The names that `source` defines, after it is saved as a file."""
    path = folder / "kernels.py"
    path.write_text(PRELUDE + textwrap.dedent(source), encoding="utf-8")
    return runpy.run_path(str(path))


def compiled(kernel):
    with warnings.catch_warnings(action="ignore", category=CompileWarning):
        function = compile_kernel(kernel)
    verify(function)
    return function


def assert_same(got, want, rtol=0):
    got, want = np.asarray(got), np.asarray(want)
    if rtol:
        return np.testing.assert_allclose(got, want, rtol=rtol)
    if want.dtype.kind == "c":
        return assert_same([got.real, got.imag], [want.real, want.imag])
    if want.dtype.name == "bfloat16":
        return assert_same(got.view(np.uint16), want.view(np.uint16))
    for name in want.dtype.names or ():
        assert_same(got[name], want[name])
    if not want.dtype.names:
        np.testing.assert_array_equal(got, want)
    if want.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(got) & ~np.isnan(got), np.signbit(want) & ~np.isnan(want))


def check(kernel, *launches, rtol=0):
    function = compiled(kernel)
    assert launches
    for arguments in launches:
        got, want = copy.deepcopy(arguments), copy.deepcopy(arguments)
        result = kernel(*want)
        value = interpret(function, got)
        value = value if value is None else loaded(value, function.result_dtype)
        assert (value is None) == (result is None)
        for mine, theirs in zip((*got, value or 0), (*want, result or 0), strict=True):
            assert_same(mine, theirs, rtol)
    return function


def numbers(dtype, shape, lo=None, hi=None, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return rng.normal(size=shape).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min if lo is None else lo, limits.max if hi is None else hi, shape, dtype, endpoint=True)
