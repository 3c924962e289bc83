"""Stencils that step through time."""

import itertools

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Floats, uniform
from ipgen import f32, i32, kernel


@kernel
def adi(u: Floats[0], half: Floats[1], slope: Floats[2], offset: Floats[3], steps: i32):
    """Diffusion by alternating directions: a tridiagonal system for each column, then for each row. Edges are 1."""
    n = len(u)
    down = f32(n) * f32(n) / f32(steps)  # the rates of diffusion in half a step
    across = down / 2
    for _ in range(steps):
        for j in range(1, n - 1):
            half[0, j] = 1
            slope[j, 0] = 0
            offset[j, 0] = half[0, j]
            for i in range(1, n - 1):
                known = across * u[i, j - 1] + (1 - 2 * across) * u[i, j] + across * u[i, j + 1]
                pivot = 1 + 2 * down - down * slope[j, i - 1]
                slope[j, i] = down / pivot
                offset[j, i] = (known + down * offset[j, i - 1]) / pivot
            half[n - 1, j] = 1
            for i in range(n - 2, 0, -1):
                half[i, j] = slope[j, i] * half[i + 1, j] + offset[j, i]
        for i in range(1, n - 1):
            u[i, 0] = 1
            slope[i, 0] = 0
            offset[i, 0] = u[i, 0]
            for j in range(1, n - 1):
                known = down * half[i - 1, j] + (1 - 2 * down) * half[i, j] + down * half[i + 1, j]
                pivot = 1 + 2 * across - across * slope[i, j - 1]
                slope[i, j] = across / pivot
                offset[i, j] = (known + across * offset[i, j - 1]) / pivot
            u[i, n - 1] = 1
            for j in range(n - 2, 0, -1):
                u[i, j] = slope[i, j] * u[i, j + 1] + offset[i, j]


def _check_adi(old, new):
    """Against dense solutions of the same systems."""
    u, n = old.u, len(old.u)
    down = n * n / old.steps
    curvature = np.eye(n, k=-1) - 2 * np.eye(n) + np.eye(n, k=1)
    curvature[[0, -1]] = 0

    def solve_columns(grid, implicit, explicit):
        known = grid + explicit * grid @ curvature.T
        known[[0, -1]] = 1
        return np.linalg.solve(np.eye(n) - implicit * curvature, known)

    for _ in range(old.steps):
        u[1:-1] = solve_columns(solve_columns(u, down, down / 2).T, down / 2, down).T[1:-1]
    return [(new.u, u)]


@kernel
def fdtd_2d(ex: Floats[0], ey: Floats[1], hz: Floats[2], source: Floats[3]):
    """Maxwell's equations on a staggered grid. `source` drives the first row, with a value for each step."""
    rows, columns = hz.shape
    for step in range(len(source)):
        for j in range(columns):
            ey[0, j] = source[step]
        for i in range(1, rows):
            for j in range(columns):
                ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
        for i in range(rows):
            for j in range(1, columns):
                ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1])
        for i in range(rows - 1):
            for j in range(columns - 1):
                hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])


def _check_fdtd(old, new):
    ex, ey, hz = old.ex, old.ey, old.hz
    for drive in old.source:
        ey[0] = drive
        ey[1:] -= 0.5 * np.diff(hz, axis=0)
        ex[:, 1:] -= 0.5 * np.diff(hz, axis=1)
        hz[:-1, :-1] -= 0.7 * (np.diff(ex, axis=1)[:-1] + np.diff(ey, axis=0)[:, :-1])
    return [(new.ex, ex), (new.ey, ey), (new.hz, hz)]


def conduct(old, new):
    planes, rows, columns = old.shape
    for i in range(1, planes - 1):
        for j in range(1, rows - 1):
            for k in range(1, columns - 1):
                new[i, j, k] = (
                    0.125 * (old[i + 1, j, k] - 2 * old[i, j, k] + old[i - 1, j, k])
                    + 0.125 * (old[i, j + 1, k] - 2 * old[i, j, k] + old[i, j - 1, k])
                    + 0.125 * (old[i, j, k + 1] - 2 * old[i, j, k] + old[i, j, k - 1])
                    + old[i, j, k]
                )


@kernel
def heat_3d(a: Floats[0], b: Floats[1], steps: i32):
    for _ in range(steps):
        conduct(a, b)
        conduct(b, a)


@kernel
def jacobi_1d(a: Floats[0], b: Floats[1], steps: i32):
    for _ in range(steps):
        for i in range(1, len(a) - 1):
            b[i] = (1 / 3) * (a[i - 1] + a[i] + a[i + 1])
        for i in range(1, len(a) - 1):
            a[i] = (1 / 3) * (b[i - 1] + b[i] + b[i + 1])


def average(old, new):
    rows, columns = old.shape
    for i in range(1, rows - 1):
        for j in range(1, columns - 1):
            new[i, j] = 0.2 * (old[i, j] + old[i, j - 1] + old[i, j + 1] + old[i + 1, j] + old[i - 1, j])


@kernel
def jacobi_2d(a: Floats[0], b: Floats[1], steps: i32):
    for _ in range(steps):
        average(a, b)
        average(b, a)


def _two_grids(rng, steps, *shape):
    return *uniform(rng, shape, shape), i32(steps)


def _diffusion(rate):
    """The check of a stencil that adds `rate` times the discrete Laplacian."""

    def check(old, new):
        inside = (slice(1, -1),) * old.a.ndim
        for source, target in [(old.a, old.b), (old.b, old.a)] * old.steps:
            shifts = itertools.product((-1, 1), range(source.ndim))
            laplacian = sum(np.roll(source, by, axis) - source for by, axis in shifts)
            target[inside] = (source + rate * laplacian)[inside]
        return [(new.a, old.a), (new.b, old.b)]

    return check


@kernel
def seidel_2d(a: Floats[0], steps: i32):
    rows, columns = a.shape
    for _ in range(steps):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                a[i, j] = (
                    a[i - 1, j - 1]
                    + a[i - 1, j]
                    + a[i - 1, j + 1]
                    + a[i, j - 1]
                    + a[i, j]
                    + a[i, j + 1]
                    + a[i + 1, j - 1]
                    + a[i + 1, j]
                    + a[i + 1, j + 1]
                ) / 9


def _check_seidel(old, new):
    """Each row is a bidiagonal system, since an element takes the new value on its left."""
    a, n = old.a, old.a.shape[1] - 2
    for _, i in itertools.product(range(old.steps), range(1, len(a) - 1)):
        known = np.convolve(a[i - 1 : i + 2].sum(axis=0), np.ones(3), "valid")
        known[1:] -= a[i, 1:-2]
        a[i, 1:-1] = np.linalg.solve(9 * np.eye(n) - np.eye(n, k=-1), known)
    return [(new.a, a)]


ALGORITHMS = [
    Algorithm(adi, lambda rng, steps, n: (*uniform(rng, *[(n, n)] * 4), i32(steps)), _check_adi, (5, 40), (2, 6)),
    Algorithm(
        fdtd_2d,
        lambda rng, steps, *shape: uniform(rng, shape, shape, shape, steps),
        _check_fdtd,
        size=(5, 40, 48),
        tiny=(2, 4, 5),
    ),
    Algorithm(heat_3d, _two_grids, _diffusion(1 / 8), size=(2, 16, 20, 34), tiny=(2, 4, 5, 6)),
    Algorithm(jacobi_1d, _two_grids, _diffusion(1 / 3), size=(12, 1000), tiny=(2, 9)),
    Algorithm(jacobi_2d, _two_grids, _diffusion(1 / 5), size=(4, 60, 64), tiny=(2, 5, 6)),
    Algorithm(
        seidel_2d,
        lambda rng, steps, *shape: (*uniform(rng, shape), i32(steps)),
        _check_seidel,
        size=(5, 60, 64),
        tiny=(2, 5, 6),
    ),
]
