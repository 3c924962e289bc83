"""One write covers several rows, and a store to a later one of them must keep its place behind it."""

from typing import Annotated

from ipgen import Array, Shape, i32, kernel, u8
from tests.fuzz.inputs import Random


@kernel(may_alias=True)
def fuzzed(b: Annotated[Array[i32], Shape(5)], h: Annotated[Array[i32], Shape(5, 4)], k: u8):
    for _ in range(5):
        h[2:, k] = 1
        h[b >= 2] += h[:, ::-1][b >= 2]


LAUNCHES = [dict(b=Random(i32, (5,), 2, pool="a", at=2), h=Random(i32, (5, 4), 2), k=u8(3))]
