"""One IP with every kind of register. `fill` always has an AXI port, because only AXI can answer with an error."""

from typing import Annotated

from ipgen import Array, Item, Memory, f32, f64, i8, i32, i64, kernel, u16

NEAR = Memory(0, data_width=32, address_width=32, latency=2)
FAR = Memory(1, bus="axi4", data_width=32, address_width=32, latency=2)


@kernel
def total(rows: Annotated[Array[i32], NEAR], bias: i8, negate: bool, step: u16, start: i64) -> i64:
    for row in rows:
        for value in row:
            start += i64(value) + step
    return (-start if negate else start) + bias


@kernel
def fill(out: Annotated[Array[f32], FAR], value: f32, echo: f64) -> f64:
    for i in range(len(out)):
        out[i] = value
    return echo


@kernel
def decrement(x: i8) -> i8:
    return x - 1


@kernel
def number(item: Item, out: Annotated[Array[i32], NEAR]):
    out[item.global_id(0)] = item.group_id(0) * 16 + item.local_id(0)


KERNELS = (total, fill, decrement, number)
