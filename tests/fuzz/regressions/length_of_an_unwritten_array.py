"""An on-chip array that is still a constant, whose length is taken in code that never runs."""

import numpy as np

from ipgen import kernel, u64


@kernel
def fuzzed() -> u64:
    chip = np.array([[1, 2], [3, 4]], u64)
    while True:
        break
        chip[len(chip) - 1][1] = 1
    return chip[1, 1]


LAUNCHES = [{}]
