"""Where a view and a copy differ, and where a fused expression is taken twice, out of order, or broadcast."""

import numpy as np
import pytest

import ipgen
from ipgen import CompileError
from tests.frontend.test_whole_arrays import kernel_of, run

AGREE = [
    "m -= m[:, :1]",
    "m -= m[:, -1:]",
    "b[:] = a + a[:1]",
    "m[:] = m[:1] * 2",
    "b[:] = np.cumsum(a[:1]) + a",
    "t = np.cumsum(a)\nb[:5] = t[:5] + t[:-2]",
    "t = np.cumsum(a[:3])\nb[:3] = np.concatenate((b[:1], t[1:]))",
    "u = np.diff(a, 0)\na[0] = 99\nb[:] = u",
    "u = a if n > 1 else b + 1\nv = u.T\na[1] = 77\nb[:] = v",
    "s[:, 0] = np.diag(s)[::-1]",
    "d = np.diag(s) + 1\ns[:] = 0\na[:5] = d",
    "d = np.diag(s).copy()\nfor i in range(n + 2):\n    s[i, i] = d[1] + 1",
    "d = np.diag(s)\nfor i in range(n + 2):\n    a[i] = d[i] + 1\ns[0] = 1",
    "t = (s.T @ m).reshape(-1)\nt += 1\na[:] = t[:7]",
    "t = m.T.copy()\nt.ravel()[3] = 1\nm[:] = t.T",
    "np.fill_diagonal(m, a[:2])\nnp.fill_diagonal(s, b)",
    "a[:2] = c[0:1, [0, 1], ..., [1, 2]][:, 0]",
    "m[s[0] > 0] = a",
    "a[:] = np.outer(a.astype(np.int8), 100).ravel() >> 2",
    "a[n + 7 :] = np.zeros(2, np.int16)[2:]",
    "m.view(np.uint8)[:, 1:] += m.view(np.uint8)[:, :-1]",
    "m[s[0] > 0] += a",
    "u = np.take(m, 1, axis=0)\nu[0] = 99\na[:] = u",
    "u = a.conj()\nu[0] = 99",
    "u = m.flat[1:4]\nm[0, 1] = 99\na[:3] = u",
    "u = a.flat[1:4]\nu[0] = 99\na.flat[2:5] += u",
    "s[...] = s if n > 2 else s.T",
    "m[1].ravel()[2] = 3",
    "a[a[::-1] > 0] = b[a[::-1] > 0]",
    "a[b > 0] = (a if n > 1 else b)[b > 0] * 2",
    "t = a > 0 if n > 1 else b > 0\na[t] = b[t]",
    "t = a + 1\nb[t[::-1] > 0] = a[t[::-1] > 0]",
    "t = a[::-1] > 0\na[t] = (a + b[::-1])[t]\nb[:] = t",
]
AMBIGUOUS = [
    "u = np.diag(s)\ns[0, 0] = 99\na[:5] = u",
    "u = np.diag(s)[1:]\nfor i in range(n + 2):\n    s[i, i] = u[1] + 1",
    "u = np.diag(s)\nfor i in range(n - 2):\n    u = u + 1\ns[0, 0] = 99\na[:5] = u",
    "u = np.broadcast_to(a, m.shape)\na[0] = 99\nm[:] = u",
    "u = np.einsum('ij->ji', s)\ns[0, 1] = 99\nm[:, :5] = u",
    "np.einsum('ii->i', s)[:] = 3",
    "u = a.real\na[0] = 99\nb[:] = u",
    "u = m[:, : n + 5].ravel()\nm[0, 0] = 99\na[:] = u[:7]",
    "m[:, 0].ravel()[0] = 99",
    "np.ascontiguousarray(m.T)[0] = 99",
    *(
        f"t = {made}\nt.ravel()[3] = 1\na[0] = t.sum()"
        for made in ("m.T + 1", "(m + 1).T * 2", "np.array(m.T)", "np.zeros_like(m.T)", "m[:, b % 7]")
    ),
]


@pytest.mark.parametrize("sizes", ["fixed", "bounded"])
@pytest.mark.parametrize("body", AGREE)
def test_it_agrees_with_numpy(tmp_path, body, sizes):
    run(tmp_path, body, sizes, "i16")


@pytest.mark.parametrize("sizes", ["fixed", "bounded"])
@pytest.mark.parametrize("body", AMBIGUOUS)
def test_a_store_that_tells_a_view_from_a_copy_is_refused(tmp_path, body, sizes):
    with pytest.raises(CompileError, match=r"take a `.copy\(\)`"):
        run(tmp_path, body, sizes, "i16")


@pytest.mark.parametrize("body", ["m.reshape(-1)[...] -= 1", "m.ravel()[1:] = m.ravel()[1:] * 2"])
def test_an_update_through_merged_axes_needs_no_bound(tmp_path, body):
    run(tmp_path, body, "free", "i16")


@pytest.mark.parametrize(
    "value", ["(s + 1)[0, -1]", "(s * 2)[-1:].sum()", "s.ravel()[-1]", "s.ravel()[-2:].sum()", "np.diag(s)[-1]"]
)
def test_a_checked_run_lets_what_is_made_of_an_argument_count_from_the_end(tmp_path, value):
    kernel = kernel_of(tmp_path, "s: Annotated[Array[i16], Shape(3, 3)], out: Array[i64]", f"out[0] = {value}")
    s, out = np.arange(9, dtype=np.int16).reshape(3, 3), np.zeros(1, np.int64)
    ipgen.cosim(ipgen.build(kernel), s, out, device="cpu")
    assert out[0] == eval(value)
