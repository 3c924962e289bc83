"""Statistics of a table that has a row for each sample and a column for each feature."""

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Floats, uniform
from ipgen import f32, kernel


def column_means(table, means):
    samples, features = table.shape
    for j in range(features):
        means[j] = 0
        for i in range(samples):
            means[j] += table[i, j]
        means[j] /= f32(samples)


@kernel
def correlation(table: Floats[0], means: Floats[1], spreads: Floats[2], out: Floats[3]):
    samples, features = table.shape
    column_means(table, means)
    for j in range(features):
        spreads[j] = 0
        for i in range(samples):
            deviation = table[i, j] - means[j]
            spreads[j] += deviation * deviation
        spreads[j] = np.sqrt(spreads[j] / f32(samples))
        if spreads[j] <= 0.1:  # a column that hardly varies is not scaled
            spreads[j] = 1
    for i in range(samples):
        for j in range(features):
            table[i, j] -= means[j]
            table[i, j] /= np.sqrt(f32(samples)) * spreads[j]
    for i in range(features):
        out[i, i] = 1
        for j in range(i + 1, features):
            out[i, j] = 0
            for k in range(samples):
                out[i, j] += table[k, i] * table[k, j]
            out[j, i] = out[i, j]


@kernel
def covariance(table: Floats[0], means: Floats[1], out: Floats[2]):
    samples, features = table.shape
    column_means(table, means)
    for i in range(samples):
        for j in range(features):
            table[i, j] -= means[j]
    for i in range(features):
        for j in range(i, features):
            out[i, j] = 0
            for k in range(samples):
                out[i, j] += table[k, i] * table[k, j]
            out[i, j] /= f32(samples - 1)
            out[j, i] = out[i, j]


ALGORITHMS = [
    Algorithm(
        correlation,
        lambda rng, n, m: uniform(rng, (n, m), m, m, (m, m)),
        lambda old, new: [(new.out, np.corrcoef(old.table.T))],
        size=(44, 36),
        tiny=(7, 5),
    ),
    Algorithm(
        covariance,
        lambda rng, n, m: uniform(rng, (n, m), m, (m, m)),
        lambda old, new: [(new.out, np.cov(old.table.T))],
        size=(44, 36),
        tiny=(7, 5),
    ),
]
