"""Kernels that several of the runtime's tests use."""

import functools
from typing import Annotated

import ipgen
from ipgen import Array, Memory, Pipe, i32, i64, kernel

HOST = Memory(buffer_location=0, kind="host")
DEVICE = Memory(buffer_location=1, kind="device")

build = functools.cache(ipgen.build)


@kernel
def scale(src: Annotated[Array[i32], HOST], dst: Annotated[Array[i32], DEVICE], factor: i32) -> i64:
    total = i64(0)
    for i in range(len(src)):
        dst[i] = src[i] * factor
        total += src[i]
    return total


@kernel
def increment(a: Array[i32]):
    for i in range(len(a)):
        a[i] += 1


@kernel
def add_into(src: Array[i32], dst: Array[i32]):
    for i in range(len(src)):
        dst[i] += src[i]


fetched, doubled = Pipe(i32, depth=4), Pipe(i32, depth=4)


@kernel
def fetch(src: Array[i32]):
    for value in src:
        fetched.write(value)


@kernel
def double(count: i32):
    for _ in range(count):
        doubled.write(fetched.read() * 2)


@kernel
def store(dst: Array[i32]):
    for i in range(len(dst)):
        dst[i] = doubled.read()
