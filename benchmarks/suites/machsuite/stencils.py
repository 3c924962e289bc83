"""Stencils on integers, applied once."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.suites.algorithm import Algorithm, Ints
from ipgen import i32, kernel


def _integers(rng, *shapes):
    return tuple(rng.integers(-999, 1000, shape, i32) for shape in shapes)


@kernel
def stencil_2d(image: Ints[0], taps: Ints[1], out: Ints[2]):
    rows, columns = out.shape
    for i in range(rows):
        for j in range(columns):
            total = i32(0)
            for down in range(3):
                for across in range(3):
                    total += taps[down, across] * image[i + down, j + across]
            out[i, j] = total


@kernel
def stencil_3d(grid: Ints[0], weights: Ints[1], out: Ints[2]):
    """The six faces are copied. Inside, a point has one weight and its six neighbours the other."""
    planes, rows, columns = grid.shape
    for j in range(rows):
        for k in range(columns):
            out[0, j, k] = grid[0, j, k]
            out[planes - 1, j, k] = grid[planes - 1, j, k]
    for i in range(1, planes - 1):
        for k in range(columns):
            out[i, 0, k] = grid[i, 0, k]
            out[i, rows - 1, k] = grid[i, rows - 1, k]
    for i in range(1, planes - 1):
        for j in range(1, rows - 1):
            out[i, j, 0] = grid[i, j, 0]
            out[i, j, columns - 1] = grid[i, j, columns - 1]
    for i in range(1, planes - 1):
        for j in range(1, rows - 1):
            for k in range(1, columns - 1):
                neighbours = (
                    grid[i + 1, j, k]
                    + grid[i - 1, j, k]
                    + grid[i, j + 1, k]
                    + grid[i, j - 1, k]
                    + grid[i, j, k + 1]
                    + grid[i, j, k - 1]
                )
                out[i, j, k] = weights[0] * grid[i, j, k] + weights[1] * neighbours


def _check_3d(old, new):
    neighbours = sum(np.roll(old.grid, by, axis) for by in (-1, 1) for axis in range(3))
    wanted, inside = old.grid.copy(), (slice(1, -1),) * 3
    wanted[inside] = (old.weights[0] * old.grid + old.weights[1] * neighbours)[inside]
    return [(new.out, wanted)]


ALGORITHMS = [
    Algorithm(
        stencil_2d,
        lambda rng, n, m: _integers(rng, (n, m), (3, 3), (n - 2, m - 2)),
        lambda old, new: [(new.out, np.tensordot(sliding_window_view(old.image, old.taps.shape), old.taps))],
        size=(256, 64),
        tiny=(5, 6),
    ),
    Algorithm(stencil_3d, lambda rng, *shape: _integers(rng, shape, 2, shape), _check_3d, (24, 30, 34), (4, 5, 6)),
]
