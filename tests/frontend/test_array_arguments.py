"""Each argument of a NumPy routine is honoured exactly, or refused with a remedy."""

import re

import numpy as np
import pytest

from ipgen import CompileError
from tests.frontend.support import check, compiled, load

ARRAYS = {
    "a": np.array([30000, -3, 20001, 2], np.int32),
    "b": np.array([True, False, True, True]),
    "d": np.array([-0.0, -np.inf, 4, 0]),
    "f": np.array([2.5, -0.1, 1e7, 0.3], np.float32),
    "m": np.array([[400, 5], [1, -2]], np.int16),
    "q": np.array([2**63 + 5, 1, 2**53 + 1, 3], np.uint64),
    "s": np.array([-128, 100, 127, -1], np.int8),
    "u": np.array([200, 3, 255, 3], np.uint8),
    "w": np.array([2**62 + 1, -1, 2**53 + 1, 0], np.int64),
    "z": np.array([3 + 4j, -3j, 2.5, -1], np.complex64),
}


def kernel_and_launch(folder, body):
    """The kernel takes those of the arrays that it names."""
    used = {name: array for name, array in ARRAYS.items() if re.search(rf"\b{name}\b", body)}
    parameters = ", ".join(f"{name}: Annotated[Array[np.{x.dtype}], Shape{x.shape}]" for name, x in used.items())
    return load(folder, f"import bisect\n@kernel\ndef k({parameters}):\n    {body}")["k"], tuple(used.values())


@pytest.mark.parametrize(
    "body",
    [
        "u[:] = np.bitwise_count(a, dtype=u8)",
        "d[:] = np.ldexp(f, u & 3, dtype=f64)",
        "d[:] = np.abs(z, dtype=f64)",
        "f[:] = np.add(a, 2**60 + 2**36 + 1, dtype=f32)",
        "a[:] = np.conj(b) + b",
        "a[:] = b**2 + b",
        "d[:] = d**0.5",
        "a[:] = np.clip(u, None, int(a[0]))",
        "a[:] = np.clip(u, int(a[1]), None)",
        "a[:] = np.clip(u, -1, None)",
        "a[:] = np.clip(int(a[3]), None, None) * s",
        "np.int32(a)[0] = 1",
        "w[:2] = np.asarray([w[0], 0.5], i64)",
        "w[:2] = np.int64([w[0], 0.5])",
        "q[:2] = np.asarray([q[0], 1], u64)",
        "w[:] = np.array([w + 0, f + 0], i64)[0]",
        "w[:2] = np.full(2, [w[0], 0.5], i64)",
        "w[:2] = np.mgrid[: a[3], :2][0, :, 0] << 31",
        "w[:2] = np.indices((a[3], 2))[0, :, 0] << 31",
        "u[:] = np.pad(u[:2], 1, constant_values=-1)",
        "d[0] = np.var(a, ddof=u[0])",
        "a[0] = np.vdot(m.reshape(1, 4), m.reshape(4, 1))",
        "np.max(m, 0, out=a[:2])",
        "np.cumsum(u, out=a)",
        "np.add.at(f, [1], 0.1)",
        "np.concatenate((a[1:] + 0, a[:1] + 0), out=a)",
        "a[0] = bisect.bisect_left((1, 2, 3), a[0], 0, s[3])",
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_it_is_honoured(tmp_path, body):
    check(*kernel_and_launch(tmp_path, body))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("np.concatenate((a[1:], a[:1]), out=a)", "writes `out` before"),
        ("np.ptp(m, 0, out=m[0])", "writes `out` before"),
        ("np.fill_diagonal(m, m[::-1, 0])", "writes the diagonal before"),
        ("np.round(f, 1, out=d)", "may not compute this in float32"),
        ("f.round(1, out=d)", "may not compute this in float32"),
        ("np.max(m, 0, out=s[:2])", "may not compute this in int16"),
        ("np.mean(m, 0, dtype=i64, out=s[:2])", "may not compute this in int64"),
        ("np.cumsum(q, out=w)", "may not compute this in uint64"),
        ("np.add(f, f, dtype=i32)", "Python raises"),
        ("np.imag(z)[0] = 1", "a copy here or a view"),
        ("t = np.real(a); a[0] = 1; a[1] = t[0]", "may be a view"),
        ("t = np.eye(2).copy('F'); t[0, 0] = a[0]; t.ravel()[1] = 9", "a copy here or a view"),
        ("t = a[:1].squeeze(); t += 1", "no axes"),
        ("m.squeeze(0)", "length 1"),
        ("a[0] = np.size(m, axis=1)", r"a.shape\[axis\]"),
        ("np.einsum('i,i,j->j', s, s, a, optimize=True)", "narrower type"),
        ("np.dot(d, f[0])", r"a \* b"),
        ("np.arange(q[1])", "range of floats"),
        ("np.arange(u[0], u[1])", "may wrap"),
        ("np.arange(a[0], a[2], dtype=f32)", "round the step"),
        ("np.histogram(a, 'auto', (0, 2))", "give their number"),
        ("np.full_like(f, None)", "np.nan"),
        ("a[0] = len(bytearray(a))", "an array of u8"),
        ("a[0] = np.flip(a if b[0] else a[0]).sum()", "too few axes"),
        ("np.angle(s)", "no complex type"),
        ("np.flip(m=m)", "these arguments"),
        ("t = np.arange(4); t.cumsum(out=t); a[:] = t", "these arguments"),
        ("np.tensordot(a, a, None)", "a count, or a pair"),
        ("np.repeat(a, [u[0], 1, 1, 1])", "one count"),
        ("np.roll(m, 1, np.array([0, 1]))", "TypeError"),
        ("np.diff(a, -1)", "non-negative"),
    ],
)
def test_it_is_refused(tmp_path, body, message):
    kernel, _ = kernel_and_launch(tmp_path, body)
    with pytest.raises(CompileError, match=f"(?s){message}"):
        compiled(kernel)


@pytest.mark.parametrize("product", ["np.einsum('i,i->i', d, d)", "np.tensordot(d, d, 0)[0]", "np.dot(d, 2.0)"])
def test_a_product_that_numpy_may_add_to_zero_is_not_called_exact(tmp_path, product):
    kernel, _ = kernel_and_launch(tmp_path, f"f[:] = {product}")
    assert "sign of a zero" in str(compiled(kernel).approximations)
