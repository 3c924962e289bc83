"""The same 30 algorithms as a NumPy user would write them. Each has its loop form's arguments, check and limit."""

import dataclasses

import numpy as np

from benchmarks.suites.algorithm import Bytes, ports
from benchmarks.suites.polybench import ALGORITHMS as LOOP_FORMS
from benchmarks.suites.polybench.solvers import MOST_LAGS
from ipgen import f32, i32, kernel

Vectors, Matrices, Cubes = (ports(f32, rank) for rank in (1, 2, 3))
Tables = ports(i32, 2)
LONGEST_ROW = 256  # of those that are kept on chip


@kernel
def correlation_np(table: Matrices[0], means: Vectors[1], spreads: Vectors[2], out: Matrices[3]):
    samples = f32(len(table))
    means[:] = table.mean(axis=0)
    spreads[:] = np.sqrt(np.square(table - means).mean(axis=0))
    spreads[spreads <= 0.1] = 1
    table[:] = (table - means) / (np.sqrt(samples) * spreads)
    for i in range(len(out)):
        out[i, i] = 1
        out[i, i + 1 :] = table[:, i] @ table[:, i + 1 :]
        out[i + 1 :, i] = out[i, i + 1 :]


@kernel
def covariance_np(table: Matrices[0], means: Vectors[1], out: Matrices[2]):
    means[:] = table.mean(axis=0)
    table -= means
    for i in range(len(out)):
        out[i, i:] = table[:, i] @ table[:, i:] / f32(len(table) - 1)
        out[i + 1 :, i] = out[i, i + 1 :]


@kernel
def gemm_np(a: Matrices[0], b: Matrices[1], c: Matrices[2], alpha: f32, beta: f32):
    c[:] = alpha * (a @ b) + beta * c


@kernel
def gemver_np(
    a: Matrices[0],
    left1: Vectors[1],
    right1: Vectors[2],
    left2: Vectors[3],
    right2: Vectors[4],
    y: Vectors[5],
    shift: Vectors[6],
    x: Vectors[7],
    out: Vectors[8],
    alpha: f32,
    beta: f32,
):
    a += left1[:, None] * right1 + left2[:, None] * right2
    x += beta * (a.T @ y) + shift
    out += alpha * (a @ x)


@kernel
def gesummv_np(a: Matrices[0], b: Matrices[1], x: Vectors[2], ax: Vectors[3], out: Vectors[4], alpha: f32, beta: f32):
    out[:] = alpha * (a @ x) + beta * (b @ x)


@kernel
def symm_np(a: Matrices[0], b: Matrices[1], c: Matrices[2], alpha: f32, beta: f32):
    for i in range(len(c)):
        c[:i] += np.outer(a[i, :i], alpha * b[i])
        c[i] = beta * c[i] + alpha * (a[i, : i + 1] @ b[: i + 1])


@kernel
def syr2k_np(a: Matrices[0], b: Matrices[1], c: Matrices[2], alpha: f32, beta: f32):
    for i in range(len(c)):
        end = i + 1
        c[i, :end] = beta * c[i, :end] + alpha * (a[:end] @ b[i] + b[:end] @ a[i])


@kernel
def syrk_np(a: Matrices[0], c: Matrices[1], alpha: f32, beta: f32):
    for i in range(len(c)):
        end = i + 1
        c[i, :end] = beta * c[i, :end] + alpha * (a[:end] @ a[i])


@kernel
def trmm_np(a: Matrices[0], b: Matrices[1], alpha: f32):
    for i in range(len(b)):
        b[i] = alpha * (b[i] + a[i + 1 :, i] @ b[i + 1 :])


@kernel
def two_mm_np(a: Matrices[0], b: Matrices[1], c: Matrices[2], ab: Matrices[3], out: Matrices[4], alpha: f32, beta: f32):
    ab[:] = alpha * (a @ b)
    out[:] = beta * out + ab @ c


@kernel
def three_mm_np(
    a: Matrices[0], b: Matrices[1], c: Matrices[2], d: Matrices[3], ab: Matrices[4], cd: Matrices[5], out: Matrices[6]
):
    ab[:] = a @ b
    cd[:] = c @ d
    out[:] = ab @ cd


@kernel
def atax_np(a: Matrices[0], x: Vectors[1], ax: Vectors[2], out: Vectors[3]):
    ax[:] = a @ x
    out[:] = a.T @ ax


@kernel
def bicg_np(a: Matrices[0], x: Vectors[1], y: Vectors[2], ax: Vectors[3], ya: Vectors[4]):
    ax[:] = a @ x
    ya[:] = y @ a


@kernel
def doitgen_np(tensor: Cubes[0], basis: Matrices[1], row: Vectors[2]):
    assert basis.shape[1] <= LONGEST_ROW
    tensor[:] = tensor @ basis


@kernel
def mvt_np(a: Matrices[0], x: Vectors[1], y: Vectors[2], ax: Vectors[3], ya: Vectors[4]):
    ax += a @ x
    ya += a.T @ y


@kernel
def cholesky_np(a: Matrices[0]):
    """A column at a time."""
    for j in range(len(a)):
        a[j:, j] -= a[j:, :j] @ a[j, :j]
        a[j, j] = np.sqrt(a[j, j])
        a[j + 1 :, j] /= a[j, j]


@kernel
def durbin_np(lags: Vectors[0], y: Vectors[1]):
    assert len(lags) <= MOST_LAGS
    error, reflection = f32(1), -lags[0]
    y[0] = reflection
    for k in range(1, len(lags)):
        error *= 1 - reflection * reflection
        reflection = -(lags[k] + lags[:k][::-1] @ y[:k]) / error
        y[:k] = y[:k] + reflection * y[:k][::-1]
        y[k] = reflection


@kernel
def gramschmidt_np(a: Matrices[0], q: Matrices[1], r: Matrices[2]):
    for k in range(len(r)):
        r[k, k] = np.linalg.norm(a[:, k])
        q[:, k] = a[:, k] / r[k, k]
        r[k, k + 1 :] = q[:, k] @ a[:, k + 1 :]
        a[:, k + 1 :] -= np.outer(q[:, k], r[k, k + 1 :])


def eliminate(a):
    for k in range(len(a)):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])


@kernel
def lu_np(a: Matrices[0]):
    eliminate(a)


@kernel
def ludcmp_np(a: Matrices[0], b: Vectors[1], y: Vectors[2], x: Vectors[3]):
    eliminate(a)
    for row in range(len(a)):
        y[row] = b[row] - np.dot(a[row, :row], y[:row])
    for row in reversed(range(len(a))):
        x[row] = (y[row] - np.dot(a[row, row + 1 :], x[row + 1 :])) / a[row, row]


@kernel
def trisolv_np(lower: Matrices[0], b: Vectors[1], x: Vectors[2]):
    for row in range(len(x)):
        known = np.dot(lower[row, :row], x[:row])
        x[row] = (b[row] - known) / lower[row, row]


def recur(source, out, now, last, back1, back2):
    """A filter of the second order down each column, from a state of zeros."""
    out[0] = now * source[0]
    out[1] = now * source[1] + last * source[0] + back1 * out[0]
    for i in range(2, len(out)):
        out[i] = now * source[i] + last * source[i - 1] + back1 * out[i - 1] + back2 * out[i - 2]


@kernel
def deriche_np(
    image: Matrices[0],
    causal: Matrices[1],
    anticausal: Matrices[2],
    out: Matrices[3],
    here: f32,
    behind: f32,
    ahead1: f32,
    ahead2: f32,
    back1: f32,
    back2: f32,
):
    def both_ways(source, down, up):
        recur(source, down, here, behind, back1, back2)
        up[-1] = 0
        recur(source[:0:-1], up[-2::-1], ahead1, ahead2, back1, back2)
        out[:] = causal + anticausal

    both_ways(image.T, causal.T, anticausal.T)
    both_ways(out, causal, anticausal)


@kernel
def floyd_warshall_np(distance: Tables[0]):
    assert len(distance) <= LONGEST_ROW and distance.shape[1] <= LONGEST_ROW
    for via in range(len(distance)):
        np.minimum(distance, distance[:, via, None] + distance[via], out=distance)


@kernel
def nussinov_np(bases: Bytes[0], pairs: Tables[1]):
    n = len(bases)
    for i in reversed(range(n)):
        for j in range(i + 1, n):
            bond = 1 if i < j - 1 and bases[i] + bases[j] == 3 else 0
            pairs[i, j] = np.max(pairs[i, i:j] + pairs[i + 1 : j + 1, j], initial=pairs[i + 1, j - 1] + bond)


def solve_columns(old, new, slope, offset, implicit, explicit):
    """All the tridiagonal systems at once."""
    inner = slice(1, -1)
    slope[0, inner] = 0
    offset[0, inner] = 1
    for i in range(1, len(old) - 1):
        known = explicit * old[i, :-2] + (1 - 2 * explicit) * old[i, inner] + explicit * old[i, 2:]
        pivot = 1 + 2 * implicit - implicit * slope[i - 1, inner]
        slope[i, inner] = implicit / pivot
        offset[i, inner] = (known + implicit * offset[i - 1, inner]) / pivot
    new[0, inner] = new[-1, inner] = 1
    for i in range(len(old) - 2, 0, -1):
        new[i, inner] = slope[i, inner] * new[i + 1, inner] + offset[i, inner]


@kernel
def adi_np(u: Matrices[0], half: Matrices[1], slope: Matrices[2], offset: Matrices[3], steps: i32):
    down = f32(len(u)) * f32(len(u)) / f32(steps)
    for _ in range(steps):
        solve_columns(u, half, slope, offset, down, down / 2)
        solve_columns(half.T, u.T, slope, offset, down / 2, down)


@kernel
def fdtd_2d_np(ex: Matrices[0], ey: Matrices[1], hz: Matrices[2], source: Vectors[3]):
    for drive in source:
        ey[0] = drive
        ey[1:] -= 0.5 * np.diff(hz, axis=0)
        ex[:, 1:] -= 0.5 * np.diff(hz, axis=1)
        hz[:-1, :-1] -= 0.7 * (np.diff(ex[:-1], axis=1) + np.diff(ey[:, :-1], axis=0))


def conduct(old, new):
    inner = slice(1, -1)
    centre = old[inner, inner, inner]
    planes = old[:-2, inner, inner] + old[2:, inner, inner]
    rows = old[inner, :-2, inner] + old[inner, 2:, inner]
    columns = old[inner, inner, :-2] + old[inner, inner, 2:]
    new[inner, inner, inner] = centre + 0.125 * (planes + rows + columns - 6 * centre)


@kernel
def heat_3d_np(a: Cubes[0], b: Cubes[1], steps: i32):
    for _ in range(steps):
        conduct(a, b)
        conduct(b, a)


@kernel
def jacobi_1d_np(a: Vectors[0], b: Vectors[1], steps: i32):
    for _ in range(steps):
        for old, new in (a, b), (b, a):
            new[1:-1] = (1 / 3) * (old[:-2] + old[1:-1] + old[2:])


@kernel
def jacobi_2d_np(a: Matrices[0], b: Matrices[1], steps: i32):
    for _ in range(steps):
        for old, new in (a, b), (b, a):
            middle = old[1:-1]
            new[1:-1, 1:-1] = 0.2 * (middle[:, 1:-1] + middle[:, :-2] + middle[:, 2:] + old[2:, 1:-1] + old[:-2, 1:-1])


@kernel
def seidel_2d_np(a: Matrices[0], steps: i32):
    """An element needs the new value on its left, so only its other eight terms are summed a row at a time."""
    rows, columns = a.shape
    for _ in range(steps):
        for i in range(1, rows - 1):
            row, beside = a[i], a[i - 1] + a[i + 1]
            row[1:-1] += row[2:] + beside[:-2] + beside[1:-1] + beside[2:]
            for j in range(1, columns - 1):
                row[j] = (row[j] + row[j - 1]) / 9


ALGORITHMS = [
    dataclasses.replace(loops, kernel=globals()[f"{loops.name}_np"], loop_form=loops.kernel) for loops in LOOP_FORMS
]
