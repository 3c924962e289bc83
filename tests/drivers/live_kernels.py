"""A debug build with live registers, records, several results, stages and a kernel that never stops."""

from pathlib import Path
from typing import Annotated

import numpy as np

from ipgen import Array, Pipe, Register, State, concurrently, f32, f64, i8, i16, i32, i64, kernel, u8, u16, u32, u64
from tests.drivers.kernels import FAR, NEAR

POINT = np.dtype([("x", i16), ("y", i16)])
# It is packed, so `offset` and `scale` straddle words.
SETTINGS = np.dtype([("on", bool), ("offset", i64), ("scale", f32), ("corners", POINT, (2,))])
TRIPLE = np.dtype([("r", u8), ("g", u8), ("b", u8)])

gain, ratio, ticks = Register(i16, -2), Register(f64, 0.5), Register(u64)
curve, settings = Register(i32, [[1, 2, 3], [4, 5, 6]], shape=(2, 3)), Register(SETTINGS)
calls = State(u32)
raw, handed = Pipe(i32, depth=2), Pipe(i32, depth=2)
STEP = 0x6000_0001  # the low word carries every few steps, so a torn count is no multiple of it


@kernel(autorun=True)
def tick():
    while True:
        ticks.value += u64(STEP)


@kernel
def look(row: u8, column: u8) -> tuple[i8, i64, f64, f32]:
    now = settings.value
    calls.value += 1
    total = i64(curve[row, column] * gain.value) + now["offset"] + now["corners"][1]["y"]  # in look
    return i8(calls.value), total, ratio.value, now["scale"]


@kernel
def brightness(bias: u8, colour: TRIPLE, where: SETTINGS) -> tuple[u16, i64]:
    return u16(colour["r"]) + colour["b"] + bias, where["offset"] + where["corners"][0]["x"]


@kernel
def bump(a: Annotated[Array[i32], NEAR], out: Annotated[Array[i32], FAR]):
    for i in range(len(out)):
        assert a[i] < 256  # in bump
        out[i] = a[i] + 1


def feed(n):
    for i in range(n):
        assert i < 5  # in feed
        raw.write(i32(i))


def drain(n):
    total = i32(0)
    for _ in range(n):
        total += raw.read()
    return total


@kernel
def staged(n: i32) -> i32:
    return concurrently(lambda: feed(n), lambda: drain(n))[1]


@kernel
def give(x: i32):
    assert x > 0  # in give
    handed.write(x)


@kernel
def take() -> i32:
    return handed.read()


def line_of(comment):
    lines = Path(__file__).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


KERNELS = (tick, look, brightness, bump, staged, give, take)
