"""One write covers several rows, and a store to a later one of them must keep its place behind it."""

from typing import Annotated

from ipgen import Array, Shape, i32, kernel, u8
from tests.fuzz.inputs import Random


@kernel
def fuzzed(h: Annotated[Array[i32], Shape(3, 2)], k: u8, n: u8):
    for i in range(n):
        h[2, k] = 77
        if i + 1 < n:
            h[1, 1] = h[2, 0] = h[2, 1] = i


LAUNCHES = [dict(h=Random(i32, (3, 2), 2), k=u8(1), n=u8(4))]
