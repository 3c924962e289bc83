"""Sized types, small floats and complex numbers, in every place that a driver reaches."""

from typing import Annotated

import numpy as np
from ml_dtypes import bfloat16

from ipgen import Array, Fixed, Int, Register, UInt, kernel
from tests.drivers.kernels import NEAR

Sample, Gain = Fixed(12, 8, rounding="nearest_even"), Fixed(10, 6, overflow="saturate")
Wide, Fine = Int(100), Fixed(70, 66)

level, weights = Register(Gain, -1.5), Register(Sample, [0.25, -0.5], shape=2)
totals, fine = Register(Wide, [-(2**90), 5], shape=2), Register(Fine, -0.75)
turn, halves = Register(np.complex64, 1 - 2j), Register(bfloat16, [0.5, -3], shape=2)


@kernel
def amplify(x: Annotated[Array[Sample], NEAR], at: UInt(1), offset: Sample) -> Gain:
    for i in range(len(x)):
        x[i] += offset + weights[at]
    return x[0] + level.value


@kernel
def widen(small: Int(3), big: Wide) -> tuple[Int(5), Wide, Fine, Sample]:
    return small - 1, big + totals[0], fine.value >> 1, weights[1]


@kernel
def mirror(a: Annotated[Array[bfloat16], NEAR], h: np.float16, b: bfloat16, z: complex) -> tuple[np.float16, bfloat16]:
    a[0], a[1] = -a[1], b
    turn.value = np.complex64(z).conjugate()
    return -h, halves[1]


@kernel
def turned() -> np.complex64:
    return -turn.value


KERNELS = (amplify, widen, mirror, turned)
