"""NumPy's special cases hold when only the run shows that they apply."""

import numpy as np
import pytest

from ipgen import CompileError
from tests.frontend.support import check, compiled, load


def kernel_of(folder, parameters, *lines):
    return load(folder, "\n    ".join([f"@kernel\ndef k({parameters}):", *lines]))["k"]


@pytest.mark.parametrize("other", ["b", "a[:3] + 1"])
def test_ufunc_at_updates_the_array_of_the_path_taken(tmp_path, other):
    lines = f"t = a if n else {other}", "np.add.at(t, [1, 1, 2], 5)", "b[0] = t[1]"
    kernel = kernel_of(tmp_path, "a: Annotated[Array[i32], Shape(4)], b: Array[i32], n: u8", *lines)
    check(kernel, *((np.arange(4, dtype=np.int32), np.ones(3, np.int32), np.uint8(n)) for n in (0, 1)))


@pytest.mark.parametrize("array", ["a", "(a + 1)", "a[::-1]"])
def test_a_length_is_left_open_at_run_time(tmp_path, array):
    lines = f"m = {array}.reshape(n[0], n[1])", "n[0], n[1] = m.shape", "n[2] = m[1, 1] + m.reshape(n[2]).shape[0]"
    kernel = kernel_of(tmp_path, "a: Array[i32], n: Array[i8]", *lines)
    shapes = [-1, 3, -1], [3, -1, 12], [2, 6, -1]
    check(kernel, *((np.arange(12, dtype=np.int32), np.array(shape, np.int8)) for shape in shapes))


@pytest.mark.parametrize(
    "power",
    [
        "a ** e",
        "a ** float(e)",
        "a ** f32(0.5)",
        "a ** f64(0.5)",
        "a ** (0.5 if e < 1 else 3)",
        "np.power(a, e)",
        "np.power(a, float(e))",
        "np.power(a[0], e), np.power(a[1], e), a[0] ** e, a[1] ** e",
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_exponent_of_a_half_takes_a_root_where_numpy_does(tmp_path, power):
    kernel = kernel_of(tmp_path, "a: Annotated[Array[f32], Shape(4)], e: f32", f"a[:] = {power}")
    check(kernel, *((np.array([-0.0, -np.inf, 4, 0], np.float32), np.float32(e)) for e in (0.5, 3)))


@pytest.mark.parametrize(
    "lines",
    [
        ("x = np.asarray(a[0])", "y = x", "y += 1", "a[1] = x"),
        ("x = np.asanyarray(a[0])", "y = [x]", "y[0] += 1", "a[1] = x"),
        ("x = y = np.asarray(0, i32)", "y += 1", "a[1] = x"),
        ("x = y = a[0]", "for v in a: y += v; a[1] = x; x = y = np.asarray(v)"),
    ],
)
def test_an_array_with_no_axes_is_not_changed_in_place(tmp_path, lines):
    with pytest.raises(CompileError, match="array with no axes"):
        compiled(kernel_of(tmp_path, "a: Array[i32]", *lines))


@pytest.mark.parametrize("start", ["0", "i32(0)", "np.int32(0)", "a[0] * 2"])
def test_an_array_with_no_axes_can_be_added_to_a_number(tmp_path, start):
    lines = f"s = {start}", "for v in a: s += np.asarray(v)", "a[0] += s"
    check(kernel_of(tmp_path, "a: Array[i32]", *lines), (np.arange(4, dtype=np.int32),))


def test_numpys_mark_for_no_value_leaves_an_argument_out(tmp_path):
    parameters = "a: Annotated[Array[i32], Shape(2, 2)]"
    kernel = kernel_of(tmp_path, parameters, "a[:] = np.max(a, 1, keepdims=np._NoValue, initial=np._NoValue)")
    check(kernel, (np.arange(4, dtype=np.int32).reshape(2, 2),))
    with pytest.raises(CompileError, match="not the default of `keepdims`"):
        compiled(kernel_of(tmp_path, parameters, "a[:] = a.sum(1, keepdims=np._NoValue)"))


def test_a_view_of_one_element_is_read_but_not_kept_over_a_store(tmp_path):
    kernel = kernel_of(tmp_path, "a: Array[i32], b: Array[i32]", "x = b[..., 1]", "a[0] = a[1, ...] * x")
    check(kernel, (np.arange(4, dtype=np.int32), np.arange(3, 7, dtype=np.int32)))
    with pytest.raises(CompileError, match="view of one element"):
        compiled(kernel_of(tmp_path, "a: Array[i32]", "x = a[0, ...]", "a[0] = 5", "a[1] = x"))
    with pytest.raises(CompileError, match="array with no axes"):
        compiled(kernel_of(tmp_path, "a: Array[i32]", "x = a[0, ...]", "x += 1"))
