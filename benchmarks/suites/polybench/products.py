"""Chains of products of matrices and vectors, which the suite calls its linear-algebra kernels."""

from benchmarks.suites.algorithm import Algorithm, Floats, uniform
from benchmarks.suites.polybench.blas import SCALES
from ipgen import f32, kernel


@kernel
def two_mm(a: Floats[0], b: Floats[1], c: Floats[2], ab: Floats[3], out: Floats[4], alpha: f32, beta: f32):
    for i in range(ab.shape[0]):
        for j in range(ab.shape[1]):
            ab[i, j] = 0
            for k in range(a.shape[1]):
                ab[i, j] += alpha * a[i, k] * b[k, j]
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] *= beta
            for k in range(ab.shape[1]):
                out[i, j] += ab[i, k] * c[k, j]


def multiply(left, right, product):
    for i in range(product.shape[0]):
        for j in range(product.shape[1]):
            product[i, j] = 0
            for k in range(left.shape[1]):
                product[i, j] += left[i, k] * right[k, j]


@kernel
def three_mm(a: Floats[0], b: Floats[1], c: Floats[2], d: Floats[3], ab: Floats[4], cd: Floats[5], out: Floats[6]):
    multiply(a, b, ab)
    multiply(c, d, cd)
    multiply(ab, cd, out)


@kernel
def atax(a: Floats[0], x: Floats[1], ax: Floats[2], out: Floats[3]):
    rows, columns = a.shape
    for j in range(columns):
        out[j] = 0
    for i in range(rows):
        ax[i] = 0
        for j in range(columns):
            ax[i] += a[i, j] * x[j]
        for j in range(columns):
            out[j] += a[i, j] * ax[i]


@kernel
def bicg(a: Floats[0], x: Floats[1], y: Floats[2], ax: Floats[3], ya: Floats[4]):
    rows, columns = a.shape
    for j in range(columns):
        ya[j] = 0
    for i in range(rows):
        ax[i] = 0
        for j in range(columns):
            ya[j] += y[i] * a[i, j]
            ax[i] += a[i, j] * x[j]


@kernel
def doitgen(tensor: Floats[0], basis: Floats[1], row: Floats[2]):
    """Multiplies each row of a tensor by a matrix, in place."""
    planes, rows, n = tensor.shape
    for plane in range(planes):
        for i in range(rows):
            for j in range(n):
                row[j] = 0
                for k in range(n):
                    row[j] += tensor[plane, i, k] * basis[k, j]
            for j in range(n):
                tensor[plane, i, j] = row[j]


@kernel
def mvt(a: Floats[0], x: Floats[1], y: Floats[2], ax: Floats[3], ya: Floats[4]):
    n = len(a)
    for i in range(n):
        for j in range(n):
            ax[i] += a[i, j] * x[j]
    for i in range(n):
        for j in range(n):
            ya[i] += a[j, i] * y[j]


ALGORITHMS = [
    Algorithm(
        two_mm,
        lambda rng, n, m, p, q: (*uniform(rng, (n, m), (m, p), (p, q), (n, p), (n, q)), *SCALES),
        lambda old, new: [(new.out, old.alpha * old.a @ old.b @ old.c + old.beta * old.out)],
        size=(16, 32, 30, 34),
        tiny=(2, 3, 4, 5),
    ),
    Algorithm(
        three_mm,
        lambda rng, n, m, p, q, r: uniform(rng, (n, m), (m, p), (p, q), (q, r), (n, p), (p, r), (n, r)),
        lambda old, new: [(new.out, old.a @ old.b @ old.c @ old.d)],
        size=(20, 24, 22, 23, 25),
        tiny=(2, 3, 4, 5, 6),
    ),
    Algorithm(
        atax,
        lambda rng, n, m: uniform(rng, (n, m), m, n, m),
        lambda old, new: [(new.out, old.a.T @ old.a @ old.x)],
        size=(116, 124),
        tiny=(4, 5),
    ),
    Algorithm(
        bicg,
        lambda rng, n, m: uniform(rng, (n, m), m, n, n, m),
        lambda old, new: [(new.ax, old.a @ old.x), (new.ya, old.y @ old.a)],
        size=(160, 150),
        tiny=(4, 5),
    ),
    Algorithm(
        doitgen,
        lambda rng, planes, rows, n: uniform(rng, (planes, rows, n), (n, n), n),
        lambda old, new: [(new.tensor, old.tensor @ old.basis)],
        size=(5, 6, 32),
        tiny=(2, 3, 4),
    ),
    Algorithm(
        mvt,
        lambda rng, n: uniform(rng, (n, n), n, n, n, n),
        lambda old, new: [(new.ax, old.ax + old.a @ old.x), (new.ya, old.ya + old.y @ old.a)],
        size=(120,),
        tiny=(5,),
    ),
]
