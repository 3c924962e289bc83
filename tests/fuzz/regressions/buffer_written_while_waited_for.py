"""A stage that waits for a buffer must not claim the write port of one that another stage holds."""

import numpy as np

from ipgen import Array, Pipe, i32, kernel
from tests.fuzz.inputs import Random

inlet0 = Pipe(i32, 16)
outlet0 = Pipe(i32, 1)


@kernel
def fuzzed(y: Array[i32]):
    for _ in range(y.shape[1]):
        line = np.zeros(32, i32)
        for i in range(y.shape[0]):
            line[i] = inlet0.read()
        for i in range(y.shape[0]):
            line[i] += (line[max(i - 1, 0)] >> 1) * line[max(i - 1, 0)]
        for i in range(y.shape[0]):
            outlet0.write(line[y.shape[0] - 1 - i])


LAUNCHES = [dict(y=Random(i32, (5, 17), 40), streams=8)]
