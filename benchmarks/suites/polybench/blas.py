"""Routines of the BLAS."""

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Floats, uniform
from ipgen import f32, kernel

SCALES = (f32(1.25), f32(0.7))  # alpha and beta


@kernel
def gemm(a: Floats[0], b: Floats[1], c: Floats[2], alpha: f32, beta: f32):
    rows, columns = c.shape
    for i in range(rows):
        for j in range(columns):
            c[i, j] *= beta
        for k in range(a.shape[1]):
            for j in range(columns):
                c[i, j] += alpha * a[i, k] * b[k, j]


@kernel
def gemver(
    a: Floats[0],
    left1: Floats[1],
    right1: Floats[2],
    left2: Floats[3],
    right2: Floats[4],
    y: Floats[5],
    shift: Floats[6],
    x: Floats[7],
    out: Floats[8],
    alpha: f32,
    beta: f32,
):
    """Adds two outer products to `a`, then multiplies by its transpose and by itself."""
    n = len(a)
    for i in range(n):
        for j in range(n):
            a[i, j] = a[i, j] + left1[i] * right1[j] + left2[i] * right2[j]
    for i in range(n):
        for j in range(n):
            x[i] += beta * a[j, i] * y[j]
    for i in range(n):
        x[i] += shift[i]
    for i in range(n):
        for j in range(n):
            out[i] += alpha * a[i, j] * x[j]


def _check_gemver(old, new):
    a = old.a + np.outer(old.left1, old.right1) + np.outer(old.left2, old.right2)
    x = old.x + old.beta * a.T @ old.y + old.shift
    return [(new.a, a), (new.x, x), (new.out, old.out + old.alpha * a @ x)]


@kernel
def gesummv(a: Floats[0], b: Floats[1], x: Floats[2], ax: Floats[3], out: Floats[4], alpha: f32, beta: f32):
    n = len(x)
    for i in range(n):
        ax[i] = 0
        out[i] = 0
        for j in range(n):
            ax[i] += a[i, j] * x[j]
            out[i] += b[i, j] * x[j]
        out[i] = alpha * ax[i] + beta * out[i]


@kernel
def symm(a: Floats[0], b: Floats[1], c: Floats[2], alpha: f32, beta: f32):
    """`a` is symmetric, and only its lower triangle is read."""
    rows, columns = c.shape
    for i in range(rows):
        for j in range(columns):
            total = f32(0)
            for k in range(i):
                c[k, j] += alpha * b[i, j] * a[i, k]
                total += b[k, j] * a[i, k]
            c[i, j] = beta * c[i, j] + alpha * b[i, j] * a[i, i] + alpha * total


@kernel
def syr2k(a: Floats[0], b: Floats[1], c: Floats[2], alpha: f32, beta: f32):
    n, depth = a.shape
    for i in range(n):
        for j in range(i + 1):
            c[i, j] *= beta
        for k in range(depth):
            for j in range(i + 1):
                c[i, j] += a[j, k] * alpha * b[i, k] + b[j, k] * alpha * a[i, k]


@kernel
def syrk(a: Floats[0], c: Floats[1], alpha: f32, beta: f32):
    n, depth = a.shape
    for i in range(n):
        for j in range(i + 1):
            c[i, j] *= beta
        for k in range(depth):
            for j in range(i + 1):
                c[i, j] += alpha * a[i, k] * a[j, k]


def _check_lower_update(old, new, product):
    return [(new.c, np.tril(old.alpha * product + old.beta * old.c) + np.triu(old.c, 1))]


@kernel
def trmm(a: Floats[0], b: Floats[1], alpha: f32):
    """Multiplies `b` by the transpose of the unit lower triangle of `a`."""
    rows, columns = b.shape
    for i in range(rows):
        for j in range(columns):
            for k in range(i + 1, rows):
                b[i, j] += a[k, i] * b[k, j]
            b[i, j] *= alpha


ALGORITHMS = [
    Algorithm(
        gemm,
        lambda rng, n, m, p: (*uniform(rng, (n, m), (m, p), (n, p)), *SCALES),
        lambda old, new: [(new.c, old.alpha * old.a @ old.b + old.beta * old.c)],
        size=(30, 32, 36),
        tiny=(3, 4, 5),
    ),
    Algorithm(gemver, lambda rng, n: (*uniform(rng, (n, n), *[n] * 8), *SCALES), _check_gemver, size=(100,), tiny=(5,)),
    Algorithm(
        gesummv,
        lambda rng, n: (*uniform(rng, (n, n), (n, n), n, n, n), *SCALES),
        lambda old, new: [(new.out, (old.alpha * old.a + old.beta * old.b) @ old.x)],
        size=(150,),
        tiny=(5,),
    ),
    Algorithm(
        symm,
        lambda rng, n, m: (*uniform(rng, (n, n), (n, m), (n, m)), *SCALES),
        lambda old, new: [(new.c, old.alpha * (np.tril(old.a) + np.tril(old.a, -1).T) @ old.b + old.beta * old.c)],
        size=(48, 32),
        tiny=(5, 4),
    ),
    Algorithm(
        syr2k,
        lambda rng, n, m: (*uniform(rng, (n, m), (n, m), (n, n)), *SCALES),
        lambda old, new: _check_lower_update(old, new, old.a @ old.b.T + old.b @ old.a.T),
        size=(48, 30),
        tiny=(5, 4),
    ),
    Algorithm(
        syrk,
        lambda rng, n, m: (*uniform(rng, (n, m), (n, n)), *SCALES),
        lambda old, new: _check_lower_update(old, new, old.a @ old.a.T),
        size=(48, 30),
        tiny=(5, 4),
    ),
    Algorithm(
        trmm,
        lambda rng, n, m: (*uniform(rng, (n, n), (n, m)), SCALES[0]),
        lambda old, new: [(new.b, old.alpha * (old.b + np.tril(old.a, -1).T @ old.b))],
        size=(48, 32),
        tiny=(5, 4),
    ),
]
