"""Sorts, searches, bit packing and NumPy's own formulas, on awkward values and lengths and on mixed types."""

import re

import numpy as np
import pytest

from ipgen import CompileError, kernel_from
from tests.frontend.support import check, compiled, load, numbers

# Each array's type and shape. `n` is the length that varies.
ARRAYS = {"a": "i2 n", "b": "? n", "d": "f8 n", "f": "f4 n", "h": "f2 n", "q": "u8 n", "u": "u1 n"}
ARRAYS |= {"m": "i1 3 n", "g": "f4 n 3", "c": "u1 2 n 3", "v": "f8 3"}
FLOATS = [1.5, np.nan, -0.0, 0.0, -np.inf, 1.5, -2.25, np.inf, 0.3, -np.nan, 2, -1, 60000]


def arguments(body, n, arrays):
    made = {}
    for seed, (name, text) in enumerate(arrays.items()):
        dtype, *lengths = text.split()
        shape = tuple(n if each == "n" else int(each) for each in lengths)
        if dtype[0] == "f":
            array = np.resize(np.roll(FLOATS, seed) if name in "fh" else numbers(dtype, 40, seed=seed), shape)
        else:
            array = numbers("u1" if dtype == "?" else dtype, shape, seed=seed)
            array.flat[::3] %= 3
        if re.search(rf"\b{name}\b", body):
            made[name] = (array & 1 if dtype == "?" else array).astype(dtype)
    return made


def kernel_of(folder, body, given, fixed=True):
    parameters = (
        f"{name}: Annotated[Array[np.{x.dtype}], Shape{tuple(k if fixed or k == 3 else None for k in x.shape)}]"
        for name, x in given.items()
    )
    return load(folder, f"@kernel\ndef k({', '.join(parameters)}):\n    {body}")["k"]


@np.errstate(all="ignore")
def compare(folder, expression, lengths, fixed=True, arrays=ARRAYS):
    """In value, shape and type."""
    launches = []
    for n in lengths:
        given = arguments(expression, n, arrays)
        result = np.atleast_1d(eval(expression, {"np": np}, given))
        launches.append(given | {"out": np.zeros(result.shape, result.dtype)})
    body = f"x = {expression}; assert x.dtype == out.dtype; out[...] = x"
    for group in [[each] for each in launches] if fixed else [launches]:
        check(kernel_of(folder, body, group[0], fixed), *(tuple(each.values()) for each in group))


def listed(text):
    return [each for line in text.strip().splitlines() for each in line.split("; ")]


ANY_LENGTH = listed("""
np.packbits(b); np.packbits(m, 1, bitorder="little"); np.unpackbits(u); np.unpackbits(c, -2, bitorder="little")
np.searchsorted([-1, 0, 1.5, 1.5, 2], f); np.searchsorted([0, 1, 2, 300], u, "right"); np.searchsorted([], a)
np.digitize(h, [0, 0.3, 1.5]); np.digitize(m, np.arange(-90, 90, 7), right=True); np.isin(u, [-1, 2, 0], invert=True)
np.interp(f, [-1, 0, 1.5, 2], [4, -0.0, 0.1, 7], right=9); np.interp(a, [-900, 9000], [0, 1]); np.isin(f, [0.3, 0, 1.5])
np.select([m > 9, a < 0], [u, 0.5], default=-1); np.select([b, ~b], [f, 2]); np.select([b], [u], default=-1)
np.isclose(f, h); np.isclose(f, f, equal_nan=True); np.isclose(m, 1, atol=1); np.isclose(0.3, h, 0, 1e-9)
np.bool_(np.allclose(f, h, 1, equal_nan=True)); np.nan_to_num(h); np.nan_to_num(f, nan=1, neginf=-0.1); np.nan_to_num(a)
np.polyval([1, -2, 3], u); np.polyval(v, f); np.cross(g, v); np.cross(c, m.T); np.kron(a, u); np.kron(m, [[1, -1]])
np.rot90(m); np.rot90(c + 1, -1, (2, 0)); np.rot90(g, 2); np.atleast_2d(a); np.atleast_3d(m * 2); np.dstack([a, u])
np.fft.fftshift(m); np.fft.ifftshift(f); np.diff(u, prepend=1); np.diff(m, 2, 0, append=m[:1]); np.split(m, 3)[1]
np.split(a * 2, [1, -2])[1]; np.take_along_axis(m, u[None] % 3, 0); c.mT; np.linalg.norm(m, 1, axis=0)
np.linalg.norm(g, np.inf, axis=1); np.linalg.norm(m, "fro"); np.average(m, 0, [1, 2, 5]); np.gradient(m, axis=0)
np.sort(m, 0); np.sort(g)[:, 1]; np.argsort(g, stable=True); np.median(c, -1, keepdims=True)
""")
NOT_EMPTY = listed("""
np.pad(a, 1, "reflect"); np.pad(m, ((0, 4), (7, 2)), "reflect"); np.pad(a, (5, 1), "symmetric"); np.pad(m, 1, "wrap")
np.pad(g, 2, "symmetric"); np.pad(a, (2, 8), "wrap"); np.average(m, weights=m * 0 + u // 2 + 1)
np.polyval([0.5, 1], f[0]); np.searchsorted([0.3], f[-1]); np.diff(a, prepend=a[0])
""")
SORTS = listed("""
np.sort(a); np.sort(q)[::-1]; np.sort(b); np.sort(d); np.sort(abs(f)); np.sort(c, None)[:9]; f.argsort(kind="stable")
np.argsort(m, 1, "stable"); np.sort(a.cumsum()); np.sort(m.sum(axis=0))
""")


@pytest.mark.parametrize("expression", ANY_LENGTH)
def test_at_any_length(tmp_path, expression):
    compare(tmp_path, expression, (13, 0, 1, 2), fixed=False)


@pytest.mark.parametrize("expression", NOT_EMPTY)
def test_at_any_length_but_zero(tmp_path, expression):
    compare(tmp_path, expression, (5, 1, 2), fixed=False)


@pytest.mark.parametrize("expression", ["np.gradient(f)", "np.gradient(m, 0.1, 3)[1]", "np.gradient(g, v[0])[0]"])
def test_a_gradient(tmp_path, expression):
    compare(tmp_path, expression, (13, 2), fixed=False)


@pytest.mark.parametrize("expression", SORTS)
def test_a_sort(tmp_path, expression):
    compare(tmp_path, expression, (7, 0, 1))


@pytest.mark.parametrize(
    "expression", listed("np.median(m); np.median(q); np.median(h); np.median(g, 0); np.median(b)")
)
def test_a_median(tmp_path, expression):
    compare(tmp_path, expression, (1, 2, 5))


@pytest.mark.parametrize(
    "body",
    [
        "a[:] = np.sort(a)",
        "m[:] = np.sort(m, axis=0)",
        "t = np.sort(m); m[:] = 0; a[:] = t[1]",
        "t = np.polyval(v, d); v[:] = 0; d[:] = t",
        "d[:2] = np.asarray([int(q[1]) | 2**63, 1], f64)",
        "q[:2] = [int(q[1]) | 2**63, 1]",
        "g[:] = np.cross(g, g[::-1])",
        "left, right = np.split(a, 2); left += right",
        "np.rot90(m)[0] = 1",
        "t = np.fft.fftshift(m, ()); t[0] = 1",
        "a[0] = np.iscomplexobj(f) + 2 * np.isrealobj(f) + 4 * np.isscalar(f) + 8 * np.result_type(a, f).itemsize",
    ],
)
def test_views_and_stores(tmp_path, body):
    given = arguments(body, 4, ARRAYS)
    check(kernel_of(tmp_path, body, given), tuple(given.values()))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("np.argsort(a)", 'kind="stable"'),
        ("np.sort(f, stable=True)", "-0.0 before 0.0"),
        ("np.median(np.tile(a, 17))", "at most 64"),
        ("np.sort(f * 1j)", "only real numbers"),
        ("np.searchsorted(a, u)", "`a` must be a constant"),
        ("np.digitize(a, [3, 1])", "ascending order"),
        ("np.interp(f, [0, 0], [1, 2])", "distinct points"),
        ("np.isin(q, [1])", "as floats"),
        ("np.digitize(int(q[1]), [1])", "type by its value"),
        ("np.asarray(int(q[1]))", "type by its value"),
        ("d + [int(q[1])]", "type by its value"),
        ("np.select([b[0]], [a[0]])", "no axes"),
        ("np.cross(a[:2], a[2:])", "vectors of 3"),
        ("np.gradient(f, d)", "even spacing"),
        ("np.kron(m, a)", "one rank"),
        ("np.pad(a, 1, 'mean')", "wrap, reflect"),
        ("np.linalg.norm(m, 1)", "Frobenius"),
        ("np.insert(a, 0, 1)", "np.concatenate"),
        ("a[q.astype(i8) > 0] = u[q.astype(i16) > 0]", "this mask selects"),
        ("np.iscomplexobj(1j if b[0] else 1.0)", "type of a complex number"),
        ("a.sort()", r"np.sort\(a\)"),
        ("a.sum(where=b)", "np.where"),
    ],
)
def test_the_rest_is_refused(tmp_path, body, message):
    with pytest.raises(CompileError, match=message):
        compiled(kernel_of(tmp_path, body, arguments(body, 4, ARRAYS)))


def test_nested_results_become_parameters():
    def halves(x):
        return x.sum(), (None, np.split(x, 2))

    x = np.arange(4)
    function = check(kernel_from(halves, x), (x, x[:2] * 0, x[:2] * 0))
    assert [each.name for each in function.parameters] == ["x", "result0", "result1"]


@pytest.mark.parametrize("ordered", ["np.sort(x)", "np.sort(x.cumsum(1))", "np.median(x, 1, keepdims=True) + x"])
def test_a_length_that_only_a_branch_knows(tmp_path, ordered):
    body = f"""x = m + 1.0
    if b[0]:
        assert x.shape[1] == 4
        x = {ordered}
    g[:] = x.T"""
    given = arguments(body, 4, ARRAYS)
    given["b"][0] = True
    check(kernel_of(tmp_path, body, given, fixed=False), tuple(given.values()))


@pytest.mark.parametrize(
    "expression",
    listed("""
np.concatenate([X, X]); np.array([X]); np.stack([X]); np.gradient(X); np.round(X); np.round(X, 1); X.real.copy()
np.broadcast_to(X, (2, 4)).copy(); np.einsum("i->i", X).copy(); X.astype(R)["y"].copy()
np.append(X.astype(R), X.astype(R))
"""),
)
def test_the_byte_order_of_a_result(tmp_path, expression):
    expression = expression.replace("X", "u.astype('>f4')").replace("R", "[('x', 'u1'), ('y', '>u2')]")
    compare(tmp_path, f"{expression}.view(np.uint8)", (4,))
