"""A cache that serves only the innermost loop is emptied after its last write, and before the next run's reads."""

from ipgen import Array, i32, kernel, unroll
from tests.fuzz.inputs import Random


@kernel(may_alias=True)
def fuzzed(a: Array[i32], out: Array[i32], m: i32, p: i32):
    for j in unroll(range(m), 2):
        for k in range(p):
            out[j] += a[k]


LAUNCHES = [
    dict(
        a=Random(i32, (15,), 14, pool="shared", at=1),
        out=Random(i32, (15,), 90, pool="shared", at=0),
        m=i32(8),
        p=i32(5),
    )
]
