"""Factorisations, and solvers of linear systems."""

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Floats, uniform
from ipgen import f32, kernel

MOST_LAGS = 256


def _dominant(rng, n):
    """A heavy diagonal needs no pivoting."""
    return (rng.uniform(-1, 1, (n, n)) + 2 * np.sqrt(n) * np.eye(n)).astype(f32)


def _positive_definite(rng, n):
    root = _dominant(rng, n).astype(float)
    return (root @ root.T).astype(f32)


@kernel
def cholesky(a: Floats[0]):
    for i in range(len(a)):
        for j in range(i):
            for k in range(j):
                a[i, j] -= a[i, k] * a[j, k]
            a[i, j] /= a[j, j]
        for k in range(i):
            a[i, i] -= a[i, k] * a[i, k]
        a[i, i] = np.sqrt(a[i, i])


@kernel
def durbin(lags: Floats[0], y: Floats[1]):
    """Solves the Yule-Walker equations. `lags` has the autocorrelations from lag 1 on."""
    assert len(lags) <= MOST_LAGS
    updated = np.zeros(MOST_LAGS, f32)
    error, reflection = f32(1), -lags[0]
    y[0] = reflection
    for k in range(1, len(lags)):
        error *= 1 - reflection * reflection
        total = f32(0)
        for i in range(k):
            total += lags[k - 1 - i] * y[i]
        reflection = -(lags[k] + total) / error
        for i in range(k):
            updated[i] = y[i] + reflection * y[k - 1 - i]
        for i in range(k):
            y[i] = updated[i]
        y[k] = reflection


def _autocorrelations(rng, n):
    signal = rng.normal(size=4 * n)
    products = np.correlate(signal, signal, "full")[len(signal) - 1 :]
    return (products[1 : n + 1] / products[0]).astype(f32), *uniform(rng, n)


def _check_durbin(old, new):
    at = np.arange(len(old.lags))
    toeplitz = np.append(1, old.lags)[abs(at[:, None] - at)]
    return [(new.y, np.linalg.solve(toeplitz, -old.lags))]


@kernel
def gramschmidt(a: Floats[0], q: Floats[1], r: Floats[2]):
    rows, columns = a.shape
    for k in range(columns):
        squares = f32(0)
        for i in range(rows):
            squares += a[i, k] * a[i, k]
        r[k, k] = np.sqrt(squares)
        for i in range(rows):
            q[i, k] = a[i, k] / r[k, k]
        for j in range(k + 1, columns):
            r[k, j] = 0
            for i in range(rows):
                r[k, j] += q[i, k] * a[i, j]
            for i in range(rows):
                a[i, j] -= q[i, k] * r[k, j]


@kernel
def lu(a: Floats[0]):
    n = len(a)
    for i in range(n):
        for j in range(i):
            for k in range(j):
                a[i, j] -= a[i, k] * a[k, j]
            a[i, j] /= a[j, j]
        for j in range(i, n):
            for k in range(i):
                a[i, j] -= a[i, k] * a[k, j]


@kernel
def ludcmp(a: Floats[0], b: Floats[1], y: Floats[2], x: Floats[3]):
    """Factorises `a` in place, then substitutes forward into `y` and back into `x`."""
    n = len(a)
    for i in range(n):
        for j in range(i):
            rest = a[i, j]
            for k in range(j):
                rest -= a[i, k] * a[k, j]
            a[i, j] = rest / a[j, j]
        for j in range(i, n):
            rest = a[i, j]
            for k in range(i):
                rest -= a[i, k] * a[k, j]
            a[i, j] = rest
    for i in range(n):
        rest = b[i]
        for j in range(i):
            rest -= a[i, j] * y[j]
        y[i] = rest
    for i in reversed(range(n)):
        rest = y[i]
        for j in range(i + 1, n):
            rest -= a[i, j] * x[j]
        x[i] = rest / a[i, i]


@kernel
def trisolv(lower: Floats[0], b: Floats[1], x: Floats[2]):
    for i in range(len(x)):
        x[i] = b[i]
        for j in range(i):
            x[i] -= lower[i, j] * x[j]
        x[i] /= lower[i, i]


ALGORITHMS = [
    Algorithm(
        cholesky,
        lambda rng, n: (_positive_definite(rng, n),),
        lambda old, new: [(np.tril(new.a), np.linalg.cholesky(old.a))],
        size=(60,),
        tiny=(6,),
    ),
    Algorithm(durbin, _autocorrelations, _check_durbin, size=(140,), tiny=(7,)),
    Algorithm(
        gramschmidt,
        lambda rng, n, m: uniform(rng, (n, m), (n, m), (m, m)),
        lambda old, new: [(new.q @ np.triu(new.r), old.a), (new.q.T @ new.q, np.eye(len(new.r)))],
        size=(40, 30),
        tiny=(6, 4),
    ),
    Algorithm(
        lu,
        lambda rng, n: (_dominant(rng, n),),
        lambda old, new: [((np.tril(new.a, -1) + np.eye(len(new.a))) @ np.triu(new.a), old.a)],
        size=(48,),
        tiny=(6,),
    ),
    Algorithm(
        ludcmp,
        lambda rng, n: (_dominant(rng, n), *uniform(rng, n, n, n)),
        lambda old, new: [(new.x, np.linalg.solve(old.a, old.b))],
        size=(48,),
        tiny=(6,),
    ),
    Algorithm(
        trisolv,
        lambda rng, n: (_dominant(rng, n), *uniform(rng, n, n)),
        lambda old, new: [(new.x, np.linalg.solve(np.tril(old.lower), old.b))],
        size=(200,),
        tiny=(6,),
    ),
]
