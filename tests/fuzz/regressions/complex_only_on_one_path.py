"""Where a number that may be complex is real, it does not wrap when it is subtracted, and gains no imaginary part."""

import numpy as np

from ipgen import Array, f32, kernel, u8
from tests.fuzz.inputs import Random


@kernel
def fuzzed(a: Array[np.complex64], n: u8, x: f32):
    a[0] = np.complex64(complex(1, -0.0)) - (a[1] if n > 20 else n)
    a[1] = (a[1] if n > 20 else x) * f32(0.5)


LAUNCHES = [{"a": Random(np.complex64, (2,)), "n": u8(11), "x": f32(np.inf)}]
