"""A field of a whole array of records has as many axes as the array."""

import numpy as np

from ipgen import Array, i8, i16, i32, kernel
from tests.fuzz.inputs import Random

RECORD = np.dtype([("x", i16), ("y", i8), ("z", i32)], align=True)


@kernel
def fuzzed(a: Array[RECORD]):
    for j in range(3):
        a[j][1]["z"] = a["y"][j][1]


LAUNCHES = [{"a": Random(RECORD, (4, 13))}]
