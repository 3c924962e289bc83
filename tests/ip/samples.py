"""Kernels that between them have every kind of register and port."""

from typing import Annotated

from ipgen import Array, Item, Local, Memory, Pipe, f32, i8, i32, i64, kernel, local, u16

HOST = Memory(buffer_location=0, kind="host")
DDR = Memory(buffer_location=1, data_width=256, address_width=34, max_burst=8)

samples, doubled, pixels = Pipe(u16), Pipe(u16), Pipe(u16, packets=True)


@kernel
def vadd(a: Annotated[Array[i32], HOST], b: Annotated[Array[i32], HOST], c: Annotated[Array[i32], DDR]):
    for i in range(len(c)):
        c[i] = a[i] + b[i]


@kernel
def frame(n: i32, bias: i8, scale: f32) -> i64:
    for i in range(n):
        pixels.write(doubled.read(), first=i == 0, last=i == n - 1)
    return i64(bias)


@kernel(autorun=True)
def double():
    while True:
        doubled.write(samples.read() * 2)


@kernel(max_group_size=16)
def flip(item: Item, data: Array[i32], scratch: Annotated[Array[i32], Local(max_size=16)]):
    first = local(1, i8)
    first[0] = 1
    scratch[item.local_id(0)] = data[item.global_id(0)]
    item.barrier()
    data[item.global_id(0)] = scratch[len(scratch) - 1 - item.local_id(0)] + first[0]
