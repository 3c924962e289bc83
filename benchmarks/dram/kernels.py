"""They all go into one IP, and take strides and lengths at run time, so that a memory needs one build."""

from typing import Annotated

import numpy as np

from ipgen import Array, Cache, i32, kernel, u32, unroll

Words = Array[i32]


def scrambled(i):
    x = u32(i) * u32(0x9E3779B1)
    x = (x ^ x >> 15) * u32(0x85EBCA6B)
    return i32(x ^ x >> 13)


@kernel
def fill(out: Words, mask: i32):
    for i in range(len(out)):
        out[i] = scrambled(i) & mask


@kernel
def dot(a: Words, b: Words) -> i32:
    total = i32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def copy(a: Words, out: Words):
    for i in range(len(out)):
        out[i] = a[i]


@kernel
def vadd(a: Words, b: Words, out: Words):
    for i in range(len(out)):
        out[i] = a[i] + b[i]


@kernel
def triad(a: Words, b: Words, out: Words, factor: i32):
    for i in unroll(range(len(out)), 4):
        out[i] = a[i] + factor * b[i]


@kernel
def stencil(a: Array[i32], out: Array[i32]):
    height, width = out.shape
    for y in range(height):
        for x in range(width):
            out[y, x] = a[y, x + 1] + a[y + 1, x] + a[y + 1, x + 2] + a[y + 2, x + 1]


@kernel
def expression(a: Words, b: Words, c: Words, out: Words):
    out[:] = np.maximum(a - b, c)


@kernel
def scale(out: Words, factor: i32):
    out *= factor


@kernel
def strided_digest(a: Words, n: u32, stride: u32) -> i32:
    """It depends on the place of each element, so it also serves to check what the others wrote."""
    digest = i32(0)
    for i in range(n):
        digest += a[i * int(stride)] ^ i32(i)
    return digest


@kernel
def strided_fill(out: Words, n: u32, stride: u32):
    for i in range(n):
        out[i * int(stride)] = i + 1


@kernel
def strided_copy(a: Words, out: Words, n: u32, from_stride: u32, stride: u32):
    for i in range(n):
        out[i * int(stride)] = a[i * int(from_stride)]


@kernel
def random_sum(a: Words, n: u32, mask: i32) -> i32:
    total = i32(0)
    for i in range(n):
        total += a[scrambled(i) & mask]
    return total


@kernel
def scatter(places: Words, out: Words):
    for i in range(len(places)):
        out[places[i]] = i


@kernel
def gather(places: Words, a: Words, out: Words):
    for i in range(len(out)):
        out[i] = a[places[i]]


@kernel
def histogram(places: Words, out: Words):
    for place in places:
        out[place] += 1


@kernel
def swap_chase(out: Annotated[Words, Cache(0)], n: u32, mask: i32) -> i32:
    """Each read waits for the write before it, and gives the address of the next."""
    at = i32(0)
    for i in range(n):
        found = out[at]
        out[at] = at
        at = (found + i32(i)) & mask
    return at


KERNELS = (
    *(fill, dot, copy, vadd, triad, stencil, expression, scale),
    *(strided_digest, strided_fill, strided_copy),
    *(random_sum, scatter, gather, histogram, swap_chase),
)
