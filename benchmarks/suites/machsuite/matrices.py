"""Products of dense and of sparse matrices."""

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Floats, Ints, uniform
from ipgen import f32, i32, kernel

BLOCK = 8


@kernel
def gemm_ncubed(a: Floats[0], b: Floats[1], c: Floats[2]):
    rows, columns = c.shape
    for i in range(rows):
        for j in range(columns):
            dot = f32(0)
            for k in range(len(b)):
                dot += a[i, k] * b[k, j]
            c[i, j] = dot


@kernel
def gemm_blocked(a: Floats[0], b: Floats[1], c: Floats[2]):
    """Adds the product to `c`, one square block of `b` at a time."""
    depth, columns = b.shape
    for left in range(0, columns, BLOCK):
        for top in range(0, depth, BLOCK):
            for i in range(len(a)):
                for k in range(top, min(top + BLOCK, depth)):
                    factor = a[i, k]
                    for j in range(left, min(left + BLOCK, columns)):
                        c[i, j] += factor * b[k, j]


def _dense(rng, n, m, p):
    return uniform(rng, (n, m), (m, p), (n, p))


@kernel
def spmv_crs(entries: Floats[0], columns: Ints[1], bounds: Ints[2], x: Floats[3], out: Floats[4]):
    for row in range(len(out)):
        dot = f32(0)
        for at in range(bounds[row], bounds[row + 1]):
            dot += entries[at] * x[columns[at]]
        out[row] = dot


def _compressed(rng, n, m, mean):
    bounds = np.append(0, rng.integers(0, 2 * mean + 1, n).cumsum()).astype(i32)
    return *uniform(rng, bounds[-1]), rng.integers(0, m, bounds[-1], i32), bounds, *uniform(rng, m, n)


def _check_crs(old, new):
    dense = np.zeros((len(old.out), len(old.x)))
    np.add.at(dense, (np.repeat(np.arange(len(dense)), np.diff(old.bounds)), old.columns), old.entries)
    return [(new.out, dense @ old.x)]


@kernel
def spmv_ellpack(entries: Floats[0], columns: Ints[1], x: Floats[2], out: Floats[3]):
    """Adds the product to `out`. Every row has the same number of entries."""
    rows, width = entries.shape
    for row in range(rows):
        dot = out[row]
        for at in range(width):
            dot += entries[row, at] * x[columns[row, at]]
        out[row] = dot


ALGORITHMS = [
    Algorithm(gemm_ncubed, _dense, lambda old, new: [(new.c, old.a @ old.b)], size=(32, 32, 32), tiny=(3, 4, 5)),
    Algorithm(gemm_blocked, _dense, lambda old, new: [(new.c, old.c + old.a @ old.b)], (32, 32, 32), (2, 9, 10)),
    Algorithm(spmv_crs, _compressed, _check_crs, size=(4000, 500, 4), tiny=(9, 8, 2)),
    Algorithm(
        spmv_ellpack,
        lambda rng, n, m, k: (*uniform(rng, (n, k)), rng.integers(0, m, (n, k), i32), *uniform(rng, m, n)),
        lambda old, new: [(new.out, old.out + (old.entries * old.x[old.columns]).sum(axis=1))],
        size=(2000, 500, 10),
        tiny=(7, 8, 3),
    ),
]
