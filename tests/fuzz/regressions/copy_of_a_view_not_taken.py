"""`g[k:]` is copied before `g` changes. Its bounds rest on `k <= 1`, so elsewhere the copy would read past the end."""

from typing import Annotated

from ipgen import Array, Shape, i16, kernel, u8
from tests.fuzz.inputs import Random

Rows = Annotated[Array[i16], Shape(None, None)]


@kernel
def fuzzed(g: Rows, h: Rows, out: Rows, k: u8):
    assert g.shape[0] <= 300 and g.shape[1] <= 5
    either = -(h[k:] if k > 1 else g[k:])
    g[1, 1::2] -= 1
    out[...] = either[:]
    out[...] += 1


LAUNCHES = [
    dict(g=Random(i16, (4, 4), 0), h=Random(i16, (4, 4), 1), out=Random(i16, (4 - k, 4), 0), k=u8(k)) for k in (2, 1)
]
