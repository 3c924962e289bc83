"""A recursive image filter, and two dynamic programs."""

import functools
import math

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Bytes, Floats, Ints, uniform
from ipgen import f32, i32, kernel, u8

SHARPNESS = 0.5  # of Deriche's filter
DECAY = math.exp(-SHARPNESS)
GAIN = (1 - DECAY) ** 2 / (1 + 2 * SHARPNESS * DECAY - DECAY**2)


@kernel
def deriche(
    image: Floats[0],
    causal: Floats[1],
    anticausal: Floats[2],
    out: Floats[3],
    here: f32,
    behind: f32,
    ahead1: f32,
    ahead2: f32,
    back1: f32,
    back2: f32,
):
    """Smooths the rows, then the columns. The coefficients take `exp`, so the host computes them."""
    rows, columns = image.shape
    for i in range(rows):
        x1 = y1 = y2 = f32(0)
        for j in range(columns):
            causal[i, j] = here * image[i, j] + behind * x1 + back1 * y1 + back2 * y2
            x1, y1, y2 = image[i, j], causal[i, j], y1
    for i in range(rows):
        x1 = x2 = y1 = y2 = f32(0)
        for j in reversed(range(columns)):
            anticausal[i, j] = ahead1 * x1 + ahead2 * x2 + back1 * y1 + back2 * y2
            x1, x2, y1, y2 = image[i, j], x1, anticausal[i, j], y1
    for i in range(rows):
        for j in range(columns):
            out[i, j] = causal[i, j] + anticausal[i, j]
    for j in range(columns):
        x1 = y1 = y2 = f32(0)
        for i in range(rows):
            causal[i, j] = here * out[i, j] + behind * x1 + back1 * y1 + back2 * y2
            x1, y1, y2 = out[i, j], causal[i, j], y1
    for j in range(columns):
        x1 = x2 = y1 = y2 = f32(0)
        for i in reversed(range(rows)):
            anticausal[i, j] = ahead1 * x1 + ahead2 * x2 + back1 * y1 + back2 * y2
            x1, x2, y1, y2 = out[i, j], x1, anticausal[i, j], y1
    for i in range(rows):
        for j in range(columns):
            out[i, j] = causal[i, j] + anticausal[i, j]


def _image(rng, *shape):
    taps = GAIN * np.array([1, DECAY * (SHARPNESS - 1), DECAY * (SHARPNESS + 1), -(DECAY**2)])
    return *uniform(rng, *[shape] * 4), *taps.astype(f32), f32(2 * DECAY), f32(-(DECAY**2))


def _check_deriche(old, new):
    """Against a convolution with the filter's impulse response."""

    def response(n):
        distance = abs(np.arange(n)[:, None] - np.arange(n))
        return GAIN * (1 + SHARPNESS * distance) * DECAY**distance

    rows, columns = old.image.shape
    return [(new.out, response(rows) @ old.image @ response(columns))]


@kernel
def floyd_warshall(distance: Ints[0]):
    n = len(distance)
    for via in range(n):
        for i in range(n):
            for j in range(n):
                distance[i, j] = min(distance[i, j], distance[i, via] + distance[via, j])


def _check_floyd_warshall(old, new):
    """Against repeated squaring in the (min, +) algebra."""
    best = old.distance
    for _ in range(len(best).bit_length()):
        best = np.minimum(best, (best[:, :, None] + best).min(axis=1))
    return [(new.distance, best)]


@kernel
def nussinov(bases: Bytes[0], pairs: Ints[1]):
    """The most base pairs in each stretch of an RNA. Bases pair if they sum to 3 and are not neighbours."""
    n = len(bases)
    for i in reversed(range(n)):
        for j in range(i + 1, n):
            pairs[i, j] = max(pairs[i, j], pairs[i, j - 1])
            pairs[i, j] = max(pairs[i, j], pairs[i + 1, j])
            bond = 1 if i < j - 1 and bases[i] + bases[j] == 3 else 0
            pairs[i, j] = max(pairs[i, j], pairs[i + 1, j - 1] + bond)
            for k in range(i + 1, j):
                pairs[i, j] = max(pairs[i, j], pairs[i, k] + pairs[k + 1, j])


def _check_nussinov(old, new):
    """Against a recursion on the partner of the first base."""

    @functools.cache
    def most(i, j):
        partners = (k for k in range(i + 2, j + 1) if old.bases[i] + old.bases[k] == 3)
        return max([most(i + 1, j), *(1 + most(i + 1, k - 1) + most(k + 1, j) for k in partners)]) if i < j else 0

    n = len(old.bases)
    return [(new.pairs, [[most(i, j) for j in range(n)] for i in range(n)])]


ALGORITHMS = [
    Algorithm(deriche, _image, _check_deriche, size=(72, 80), tiny=(5, 6)),
    Algorithm(
        floyd_warshall,
        lambda rng, n: (rng.integers(1, 100, (n, n), i32),),
        _check_floyd_warshall,
        size=(32,),
        tiny=(6,),
    ),
    Algorithm(
        nussinov,
        lambda rng, n: (rng.integers(0, 4, n, u8), np.zeros((n, n), i32)),
        _check_nussinov,
        size=(60,),
        tiny=(10,),
    ),
]
