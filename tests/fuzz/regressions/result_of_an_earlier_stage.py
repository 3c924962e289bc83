"""A stage uses what an earlier call's stage worked out, from a sum that only that stage sees."""

from ipgen import Array, concurrently, i32, kernel
from tests.fuzz.inputs import Random


@kernel
def fuzzed(a: Array[i32], out: Array[i32]):
    def add_up():
        total = i32(0)
        for x in a:
            total += x
        return total ^ 5

    def spread():
        for i in range(len(out)):
            out[i] = mixed

    (mixed,) = concurrently(add_up)
    concurrently(spread)


LAUNCHES = [dict(a=Random(i32, (5,)), out=Random(i32, (3,)))]
