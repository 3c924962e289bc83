"""The loop runs only if its array is empty, which shows only when its reads are fetched ahead."""

from typing import Annotated

from ipgen import Array, Shape, i64, kernel, u16
from tests.fuzz.inputs import Random

BUILD = dict(debug=True)


@kernel
def fuzzed(g: Annotated[Array[u16], Shape(2, 1)], out: Annotated[Array[i64], Shape(None, 2)]):
    for _ in range(3):
        out[...] += g.T[1:]


LAUNCHES = [dict(g=Random(u16, (2, 1), 2), out=Random(i64, (0, 2), 2))]
