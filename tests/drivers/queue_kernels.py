"""What a queue on hardware must cope with, beside `live_kernels`: kernels that run for as long as a test likes."""

from typing import Annotated

from ipgen import Array, Pipe, Register, i32, kernel, u8
from tests.drivers.kernels import NEAR, number

Bytes, Words = Annotated[Array[u8], NEAR], Annotated[Array[i32], NEAR]

released, marks = Register(u8), Register(u8)
passed = Pipe(i32, depth=2)


@kernel
def hold(out: Bytes):
    """It writes its first byte at once, and its last when the host lets it go."""
    marks.value += 1
    out[0] = 1
    while not released.value:
        pass
    out[len(out) - 1] = 2


@kernel
def spin(x: u8) -> u8:
    """An odd number never gets to 0."""
    print(x)
    while x:
        x += 2
    return marks.value


@kernel
def produce(a: Words):
    for i in range(len(a)):
        passed.write(a[i])


@kernel
def consume(out: Words):
    for i in range(len(out)):
        out[i] = -passed.read()


KERNELS = (hold, spin, produce, consume, number)
