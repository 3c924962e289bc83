"""A complex number whose precision depends on the path is rounded as on the path that is taken."""

import numpy as np

from ipgen import Array, kernel, u8
from tests.fuzz.inputs import Random


@kernel
def fuzzed(a: Array[np.complex64], out: Array[np.complex128], n: u8):
    for i in range(n):
        z = a[i] if i & 1 else 0.1 + 0.3j
        out[i] = z + (0.7 - 0.1j if i & 2 else 0.2j)


LAUNCHES = [{"a": Random(np.complex64, (4,)), "out": Random(np.complex128, (4,)), "n": u8(4)}]
