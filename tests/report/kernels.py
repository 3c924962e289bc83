from typing import Annotated

import numpy as np

from ipgen import Array, Memory, Pipe, f32, i32, kernel, u8
from tests.report.helpers import clamp

MARKUP = '<img src=x onerror="a">'
samples, narrow, wide = Pipe(i32), Pipe(i32, depth=3, name=MARKUP), Pipe(i32)


@kernel
def gather(index: Array[i32], table: Array[f32]) -> f32:
    """Sums `table` at each index,
    in order."""
    total = f32(0)
    for i in range(len(index)):
        total += table[index[i]]
    return total


@kernel
def blur(src: Array[u8], dst: Array[u8]):
    height, width = src.shape
    for y in range(1, height - 1):
        for x in range(width):
            dst[y, x] = u8((int(src[y - 1, x]) + int(src[y + 1, x])) >> 1)


@kernel(autorun=True)
def split():
    while True:
        sample = samples.read()
        narrow.write(clamp(sample, 0, 63))
        wide.write(sample)


@kernel
def tally(count: i32, totals: Annotated[Array[i32], Memory(buffer_location=1, kind="host")]):
    bins = np.zeros(64, i32)
    for _ in range(count):
        bins[narrow.read()] += wide.read()
    for i in range(64):
        totals[i] = bins[i]
