"""Whole-array NumPy, against NumPy itself."""

import numpy as np
import pytest

from ipgen import CompileError, CompileWarning, Fixed
from ipgen.frontend import compile_kernel
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Loop, operations, walk
from tests.frontend.support import check, compiled, load, numbers

SHAPES = {"a": (7,), "b": (7,), "m": (5, 7), "w": (7, 4), "s": (5, 5), "c": (2, 5, 7)}


def kernel_of(folder, signature, body):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return load(folder, f"import ipgen\nQ = Fixed(8, 3)\n@kernel\ndef k({signature}):\n{lines}")["k"]


def listed(text):
    return [each for line in text.strip().splitlines() for each in line.split("; ")]


def run(folder, body, sizes, element, result=None):
    """`sizes` says what the source knows of the lengths: nothing, a bound, or their values."""
    names = [name for name in SHAPES if name in compile(body, "", "exec").co_names]
    kind = {"i16": np.int16, "f32": np.float32, "Q": np.int8}[element]
    arrays = {name: numbers(kind, SHAPES[name], -9, 9, seed) for seed, name in enumerate(names)}
    types = dict.fromkeys(names, element)
    if result is not None:
        values = {name: Fixed(8, 3).array(Fixed(8, 3).decode(x)) if element == "Q" else x for name, x in arrays.items()}
        with np.errstate(all="ignore"):
            wanted = np.asarray(eval(result, {"np": np, "n": np.int32(2), **values}))
        exact = "Fixed(40, 12)" if wanted.dtype == object else f"np.{wanted.dtype.name}"
        arrays["out"] = np.zeros(wanted.shape or 1, np.int64 if wanted.dtype == object else wanted.dtype.name)
        types["out"] = exact
    shapes = {name: x.shape if sizes == "fixed" else (None,) * x.ndim for name, x in arrays.items()}
    signature = ", ".join(f"{name}: Annotated[Array[{types[name]}], Shape{shapes[name]}]" for name in arrays)
    limits = [f"{name}.shape[{axis}] <= 300" for name in names for axis in range(arrays[name].ndim)]
    bound = f"assert {' and '.join([*limits, '0 <= n <= 9'])}\n" * (sizes != "free")
    kernel = kernel_of(folder, f"{signature}, n: i32", bound + body)
    inexact = compiled(kernel).approximations
    return check(kernel, (*arrays.values(), np.int32(2)), rtol=2e-5 if inexact else 0)


def evaluated(folder, expression, sizes, element="i16"):
    return run(folder, f"out[...] = {expression}", sizes, element, expression)


def on_chip(function):
    return {op.attr for op in operations(function.body) if isinstance(op.attr, Storage) and op.attr.depth > 1}


FUSED = listed("""
a + b * 2 - n; -a; abs(a) > b; (a == b) | ~(a < 0); m * a; m[:, None, :] + m[None, :, :]; c[..., 1:] - c[..., :-1]
a[::-1] + b; (a + b)[::-2]; (m * 2)[1:, None, 3]; (m + 1)[-1, -2]; (m + a).T; np.where(a > b, a, 0); np.clip(m, -2, a)
a.astype(np.float32) / 3; np.float32(a); np.minimum(a, b); np.sign(m); np.divmod(a, 3)[1]; np.add(a, b, dtype=np.int32)
np.outer(a, b); np.subtract.outer(m, a); a.sum(); m.sum(axis=0); c.sum(axis=(0, 2)); m.prod(axis=1); m.max(axis=-1)
(m * a).min(); m.argmax(axis=0); np.argmin(c); np.ptp(m, axis=1); (m > 5).any(axis=1); np.all(a)
np.count_nonzero(m, axis=0); np.count_nonzero(a > 0); m.mean(axis=1); a.mean(); np.cumsum(a)
(m * 2).cumsum(axis=1) + 1; np.maximum.accumulate(a); np.bitwise_xor.reduce(m, axis=1)
m - m.max(axis=1, keepdims=True); m - m.max(keepdims=True); a @ b; m @ a; a @ w; m @ w; c @ w; np.dot(m, w)
m.dot(a) * 2 + 1; np.inner(m, m); np.vdot(m, m); np.trace(s, 1); np.tensordot(c, m, 2); np.einsum("ij,kj->ik", m, m)
np.einsum("ii->i", s); np.einsum("...j,j", c, a); (2 * m) @ w; np.einsum("ij,jk,k->i", m, w, w[0])
np.convolve(a, b[:3]); np.convolve(a, b[:4], "same"); np.convolve(a[:2], b, "valid"); np.correlate(a, b[:3])
np.correlate(a[:4], b, "same"); np.correlate(a, b[:4], "same"); np.correlate(a[:2], b, "full"); m.reshape(-1)
m.ravel()[3:]; m.T.ravel(); (m + 1).reshape(7, 5); a[:6].reshape(2, -1); c.reshape(len(c), -1); m.flat[9]
c.transpose(2, 0, 1); np.swapaxes(c * 2, 0, 2); np.moveaxis(c, 0, -1); np.expand_dims(a, 1) * b; m[:, None].squeeze(1)
np.flip(m); np.flipud(m * 2); np.fliplr(m); np.roll(a, 1); np.roll(a, -1); np.roll(m, n * 5, axis=1); np.roll(m, -3)
np.roll(m, (1, 2), (0, 1)); np.repeat(a, 3); np.repeat(m, n, axis=0); np.tile(a, (2, 2)); np.broadcast_to(a, m.shape)
np.concatenate((a, b * 2, [1, 2])); np.concatenate([m, m[:2]]); np.hstack((m, s)); np.vstack((m, a)); np.append(a, n)
np.stack((a, b), axis=1); np.column_stack((a, w)); np.pad(m, ((1, 0), (2, 3))); np.pad(a, 2, "edge"); np.diff(m, 2)
np.arange(len(a)) * a; np.arange(n, 9, 2); np.eye(len(s), dtype=np.int16) + s; np.triu(m, 1); np.tril(m)
np.diag(a, -1); np.diag(m, 1); np.tri(n, 3); np.linspace(a[0], b[0], len(a)); np.mgrid[0:n, 1 : len(a)]
np.meshgrid(a, b[:3])[1]; np.ogrid[0:n, 0:3][0] + np.ogrid[0:n, 0:3][1]; np.zeros_like(m) + a; np.full(len(a), n)
np.ones((n, len(a)), np.int8); a[b % 7]; a[b % 7 - 7]; m[[0, 3], [1, 2]]; m[:, b % 7]; m[(a % 5)[:, None], b % 7]
c[a % 2, :, b % 7]; c[1, :, b % 7]; (a * 2)[b % 7]; np.take(m, a % 5, axis=0)
m[np.array([True, False, True, False, False])]; a[a > 0].sum(); len(a[a > 0]); m[m < 0].max()
(a[b > 0] * b[b > 0]).sum(); m[s[0] > 0].sum(); a[b[b >= 0] % 7].sum(); a[a > 0].mean(); a.copy(); m.view(np.uint16)
(a + b).view(np.uint16); m.view(np.uint8); w.view(np.int32); w.view(">u4"); a[1:].view(np.uint8)[1:5].view(np.int32)
a + [1, 2, 3, 4, 5, 6, 7]; a[:2] * (n, 3); np.array([a, b]); np.asarray(a, np.int8); np.array_equal(a, b); 3 in a
sum(a * 2); max(abs(a)); any(a > 3); sum(x * y for x, y in zip(a + 1, b)); a == [0, 1, 2, 3, 4, 5, n]; [n] * 7 - a
(a if n > 1 else b * 2) + 1; (a if n > 2 else b).sum(); np.shape(m + 1)[1] + (m * 2).size + np.ndim(a); a.item(2)
""")


@pytest.mark.parametrize("expression", FUSED)
def test_an_expression_fuses_at_any_size(tmp_path, expression):
    assert not on_chip(evaluated(tmp_path, expression, "free"))
    evaluated(tmp_path, expression, "fixed")


KEPT = listed("""
(m @ a) @ m; c.sum(axis=(0, 2), keepdims=True); s @ m @ w; m - m.mean(axis=0); m.cumsum(axis=0); np.cumsum(a)[::-1]
np.outer(a.cumsum(), b.cumsum()); np.diagonal(s.cumsum(axis=1)); np.bincount(a & 7); np.bincount(a & 3, b, minlength=6)
np.histogram(m, [-5, 0, 1, 6])[0]; np.histogram(m, 6, (-3, 9))[0]; np.histogram(m.astype(np.int8), 5, (-9, 6))[0]
np.histogram(m, 4)[0]; np.histogram(a, n)[1]; np.histogram(a, 3, weights=b)[0]; m.var(axis=0); np.std(m, ddof=1)
(m + 1).view(np.uint8); np.repeat(a[:3], [2, 0, 1])
""")


@pytest.mark.parametrize("sizes", ["bounded", "fixed"])
@pytest.mark.parametrize("expression", KEPT)
def test_an_expression_that_needs_a_temporary(tmp_path, expression, sizes):
    evaluated(tmp_path, expression, sizes)


FLOATS = listed("""
np.sqrt(abs(m)) * 0.5 + a; a ** 2; np.exp(m) / np.exp(m).sum(axis=1, keepdims=True); abs(m) @ abs(w)
abs(m).mean(axis=0); m.std(axis=1); np.linalg.norm(m, axis=1); m.cumsum(axis=1); np.where(a > 0, a, np.nan).argmax()
np.where(a > 0, a, np.nan).min(); np.round(m, 1); a + 1j * b; abs(a + 1j * b); ((a + 1j * b) @ (a - 1j * b)).real
np.conj(a * 1j).imag; np.frexp(a)[1]; abs(m).astype(np.float16).sum(axis=1); np.histogram(m, 7)[0]
np.histogram(m, 5, (-1, 1))[0]; np.linspace(a[0], 2, n + 3, False)
""")


@pytest.mark.parametrize("expression", FLOATS)
def test_an_expression_of_floats(tmp_path, expression):
    evaluated(tmp_path, expression, "bounded", "f32")


@pytest.mark.parametrize(
    "expression",
    listed("a * b + 1; m @ a; (m @ a) @ m; m.max(axis=1); a.sum() / 3; np.maximum(a, 0); a > b; np.sin(a)"),
)
def test_an_expression_in_fixed_point(tmp_path, expression):
    assert not evaluated(tmp_path, expression, "bounded", "Q").approximations


UNBOUNDED_UPDATES = [
    *listed("""
a += b; m *= a; a[1:] += a[:-1]; a[:-2] = a[2:]; a[3:] = a[:-3]; a[1:-1] = a[:-2] + a[2:]; a[n & 7 :] = a[: -(n & 7)]
m[:, 1:] -= m[:, :-1]; m[1:] = m[:-1]; m[:, -1] = m[:, -2]; m[n] -= m[1] * m[n, 0]
m[1:, 1:] -= np.outer(m[1:, 0], m[0, 1:]); a[a < 0] = 0; m[m > 2] += 1; a[b > 0] = b[b > 0] * a[b > 0]; m[s[0] > 0] = 1
m[:, a > 0] *= 2; a[b % 7] = b; m[a % 5, b % 7] = n; np.add.at(a, b % 3, b); np.add(a, b, out=a); np.negative(b, a)
np.copyto(m, a); m.flat[::8] = 0; m.reshape(-1)[3:9] = a[1:]; m.T[2] += s[0]; np.fill_diagonal(m, n)
m.view(np.uint8)[:, 1::2] = 1; a[None, :] = b[None]
"""),
    "t = a * b\nt += n\nt[t < 0] = 3\nt[t > 9] -= 2\na[:] = t",
    "t = a * 2\nif n > 1:\n t = t - b\nb[:] = t",
    "for i in range(1, len(s)):\n s[i, i:] -= s[i, :i] @ s[:i, i:]",
    "for i in range(len(s)):\n m[i] += s[i + 1 :, i] @ m[i + 1 :]",
    "for i, row in enumerate(m @ w):\n s[i, 1:] = row",
    "for _ in range(n):\n a += b\n b[1:] -= a[:-1]",
]


@pytest.mark.parametrize("sizes", ["free", "fixed"])
@pytest.mark.parametrize("body", UNBOUNDED_UPDATES)
def test_an_update_needs_no_bound(tmp_path, body, sizes):
    run(tmp_path, body, sizes, "i16")


BOUNDED_UPDATES = [
    *listed("""
s[:] = s.T - s[::-1]; a[:] = a[::-1]; a[b % 3] += 1; a[:] = a[b % 7]; s[:] = s @ s; w.view(np.int32)[:] += 70000
m -= m[0]; m[1:-1, 1:-1] = m[:-2, :-2] + m[2:, 1:-1] + m[1:-1, :-2]; a[:] = np.roll(a, n); m[:] = m - m.sum(axis=0)
a[:], b[:] = b + 0, a + 0
"""),
    "t = a + b\na[:] = 0\nb[:] = t",
    "t = a + b\nfor i in range(n):\n b[i] = t[i + 1] + t[0]\n a[0] = 1",
    "t = a + b\nu = t\nv = t[1:]\nt += 1\nv *= 2\na[:] = u",
    "t = a.copy()\nt[n] = 0\nb[:] = t + a",
    "t = np.zeros(len(a), i16)\nfor i in range(1, len(a)):\n t[i] = t[i - 1] + a[i]\nb[:] = t",
    "t = np.empty_like(m)\nt[:] = a\nt[1] = 0\nm[:] = t.reshape(-1)[::-1].reshape(m.shape)",
    "x = a\nfor _ in range(n):\n x = x * 2 + np.roll(x, 1)\nb[:] = x",
    "x, y = a + 1, b + 1\nfor _ in range(n):\n x, y = y, y * 1\n y += x\na[:] = x - y",
    "for k in range(len(s)):\n s[:] = np.minimum(s, np.add.outer(s[:, k], s[k]))",
    "for i in range(n):\n t = m[i] * 2\na[:] = t",
    "p, q = a + 0, b + 0\nfor _ in range(n + 2):\n p, q = q, p - 2 * q\na[:] = p * 3 + q",
    "x = np.arange(7)\nx += a\nb[:] = x",
]


@pytest.mark.parametrize("sizes", ["bounded", "fixed"])
@pytest.mark.parametrize("body", BOUNDED_UPDATES)
def test_an_update_reads_before_it_stores(tmp_path, body, sizes):
    run(tmp_path, body, sizes, "i16")


def test_a_stencil_in_place_keeps_two_rows(tmp_path):
    body = "assert u.shape[1] <= 100\nu[1:-1, 1:-1] = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2]"
    launches = [(numbers(np.int32, shape),) for shape in ((6, 9), (3, 3), (2, 5), (0, 0))]
    assert [ram.depth for ram in on_chip(check(kernel_of(tmp_path, "u: Array[i32]", body), *launches))] == [2 * 98]


@pytest.mark.parametrize("value", ["u @ m", "u[..., ::-1] + 1", "u - u.sum(axis=2, keepdims=True) * u[..., ::-1]"])
def test_rows_that_are_updated_apart_are_kept_one_at_a_time(tmp_path, value):
    signature = "u: Annotated[Array[i32], Shape(None, None, 20)], m: Annotated[Array[i32], Shape(20, 20)]"
    arguments = numbers(np.int32, (2, 3, 20), -9, 9), numbers(np.int32, (20, 20), -9, 9)
    function = check(kernel_of(tmp_path, signature, f"u[:] = {value}"), arguments)
    assert [ram.depth for ram in on_chip(function)] == [20]


WINDOWS = listed("""
windows(a, 3); windows(a * 2, 3) @ b[:3]; windows(m, (2, 3)).max(axis=(2, 3)); windows(m + 1, (2, 3))[::2, ::-1]
windows(m, 2, axis=0); windows(m.T[::-1], (2, 2), (1, 1)); windows(a, len(b) - n); windows(a, 2).ravel()
np.einsum("yxvu,vu", windows(m, (2, 2)), s[:2, :2]); windows(m, (1, 7)).reshape(5, 7)
""")


@pytest.mark.parametrize("sizes", ["free", "fixed"])
@pytest.mark.parametrize("expression", WINDOWS)
def test_sliding_windows(tmp_path, expression, sizes):
    expression = expression.replace("windows", "np.lib.stride_tricks.sliding_window_view")
    assert not on_chip(evaluated(tmp_path, expression, sizes))


@pytest.mark.parametrize("source", ["a", "a * 2"])
def test_sliding_windows_see_a_later_store(tmp_path, source):
    body = f"t = {source}\nv = np.lib.stride_tricks.sliding_window_view(t, 3)\nt[n] = 99\nb[:5] = v.max(axis=1)"
    run(tmp_path, body, "bounded", "i16")


@pytest.mark.parametrize("radix", [2, 3])
def test_each_stage_of_a_loop_may_see_an_array_in_another_shape(tmp_path, radix):
    body = f"""for stage in range(3):
 groups = x.reshape({radix} ** stage, {radix}, {radix} ** (2 - stage))
 x[:] = (groups.transpose(1, 0, 2) + groups.sum(axis=1)).ravel()"""
    kernel = kernel_of(tmp_path, f"x: Annotated[Array[i32], Shape({radix**3})]", body)
    check(kernel, (numbers(np.int32, radix**3, -9, 9),))


@pytest.mark.parametrize("power", ["10 ** int(n)", "(-3) ** int(n)", "0 ** int(n)", "np.int8(7) ** np.int8(n)", "7**n"])
def test_a_constant_to_a_small_power(tmp_path, power):
    kernel = kernel_of(tmp_path, "out: Array[i64], n: i32", f"assert 0 <= n <= 12\nout[0] = {power}")
    check(kernel, *((np.zeros(1, np.int64), np.int32(n)) for n in (0, 1, 5, 12)))


def test_a_reshape_does_not_repeat_the_work_of_a_row_for_each_element(tmp_path):
    signature = "m: Annotated[Array[i32], Shape(20, 30)], out: Annotated[Array[i32], Shape(600)]"
    kernel = kernel_of(tmp_path, signature, "out[:] = (m - m.max(axis=1, keepdims=True)).ravel()")
    function = check(kernel, (numbers(np.int32, (20, 30), -99, 99), np.zeros(600, np.int32)))
    [flat] = (node for node in walk(function.body) if isinstance(node, Loop) and node.trips.constant == 600)
    assert not any(isinstance(node, Loop) for node in walk(flat.body))


def test_a_join_does_not_repeat_the_work_of_a_row_for_each_element(tmp_path):
    signature = "m: Annotated[Array[i32], Shape(20, 30)], out: Annotated[Array[i32], Shape(40, 30)]"
    kernel = kernel_of(tmp_path, signature, "out[:] = np.vstack((m, m - m.max(axis=1, keepdims=True)))")
    function = check(kernel, (numbers(np.int32, (20, 30), -99, 99), np.zeros((40, 30), np.int32)))
    [rows] = (node for node in walk(function.body) if isinstance(node, Loop) and node.trips.constant == 40)
    assert sum(isinstance(node, Loop) for node in walk(rows.body)) == 1


def test_a_softmax_keeps_one_row(tmp_path):
    body = "e = np.exp(x - x.max(axis=-1, keepdims=True))\nx[:] = e / e.sum(axis=-1, keepdims=True)"
    kernel = kernel_of(tmp_path, "x: Annotated[Array[f32], Shape(None, 40)]", body)
    assert [ram.depth for ram in on_chip(check(kernel, (numbers(np.float32, (3, 40)),), rtol=1e-5))] == [40]


def test_an_expression_is_one_loop_and_measures_one_array(tmp_path):
    body = "t = a * b\nout[:] = np.where(t > 0, t, a) + t"
    function = compiled(kernel_of(tmp_path, "a: Array[f32], b: Array[f32], out: Array[f32]", body))
    assert sum(isinstance(node, Loop) for node in walk(function.body)) == 1
    assert [each.shape[0] is not None for each in function.parameters] == [False, False, True]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a[:] = a[::-1]", r"kept on chip.*is written before.*assert len\(a\) <= 1024"),
        (
            "t = np.zeros((n, len(a)))  #\nt[0, 0] = 1\na[0] = t.sum()",
            r"as it is written.*assert len\(a\) <= 1024 and n <= 1024",
        ),
        ("t = m @ a  #\na[:] = t @ m", r"used many times.*assert len\(m\) <= 1024"),
        ("x = a + 1  #\nfor _ in range(n): x = x * x\na[:] = x", "from one iteration of a loop to the next"),
        ("a[:] = a[a > 0]", "length depends on the data"),
        ("a[a > 0] = a[a < 0]", "depends on the data"),
        ("a[0] = np.where(a)[0][0]", "subscript with the mask itself"),
        ("a[:] = m[0] + np.arange(4)", "an axis of length 3 meets one of length 4"),
        ("m[:] = m @ m[:2]", "an axis of length"),
        ("a += 0.5", "does not cast float64 to int32 in place"),
        ("a[0] = m.sum(axis=2)", "too few axes"),
        ("a[0] = 1 if a > 0 else 2", r"neither true nor false.*\.any"),
        ("m.T.reshape(-1)[0] = 1", "a copy here or a view"),
        ("a[:] = np.bincount(a)", "no useful bound"),
        ("a[:] = np.unique(a)", "works on constants only"),
    ],
)
def test_a_refusal_says_what_would_work(tmp_path, body, message):
    kernel = kernel_of(
        tmp_path, "a: Annotated[Array[i32], Shape(None)], m: Annotated[Array[i32], Shape(None, 3)], n: i32", body
    )
    with pytest.raises(CompileError, match=f"(?s){message}") as caught:
        compile_kernel(kernel)
    assert caught.value.span.text.strip() == body.split("\n")[0]


def test_a_broadcast_that_rests_on_a_guessed_rank_is_warned_of(tmp_path):
    with pytest.warns(CompileWarning, match="nothing gives the rank of `b`"):
        compile_kernel(kernel_of(tmp_path, "a: Array[i32], b: Array[i32]", "a[:, :] = a + b"))


def test_an_axis_gives_an_argument_its_rank(tmp_path):
    kernel = kernel_of(tmp_path, "a: Array[i32], b: Array[i32]", "b[:] = (a * 2).sum(axis=2)")
    assert [len(each.shape) for each in compiled(kernel).parameters] == [3, 2]


def test_a_fixed_point_function_takes_its_result_type(tmp_path):
    kernel = kernel_of(tmp_path, "a: Array[Q]", "a[:] = ipgen.math.cospi(a, dtype=Fixed(12, 10)) * 3")
    check(kernel, (numbers(np.int8, 20),))
