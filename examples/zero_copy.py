"""`out[i] = in[i] * i` in two styles, in one IP: in place in host memory, and with copies to device memory and back.

The same source is built twice: on its own, with interfaces inferred from the arguments, and for a board.
"""

from typing import Annotated

import numpy as np

import ipgen
from ipgen import Array, Buffer, Memory, Pipe, Queue, i32, kernel

HOST = Memory(buffer_location=0, kind="host")
DEVICE = Memory(buffer_location=1, kind="device")

inputs, products = Pipe(i32), Pipe(i32)


@kernel
def producer(src: Annotated[Array[i32], HOST]):
    for value in src:
        inputs.write(value)


@kernel
def worker(count: i32):
    for i in range(count):
        products.write(inputs.read() * i)


@kernel
def consumer(dst: Annotated[Array[i32], HOST]):
    for i in range(len(dst)):
        dst[i] = products.read()


@kernel
def buffer_worker(src: Annotated[Array[i32], DEVICE], dst: Annotated[Array[i32], DEVICE]):
    for i in range(len(dst)):
        dst[i] = src[i] * i


def build(**options):
    return ipgen.build(producer, worker, consumer, buffer_worker, name="zero_copy", **options)


def in_place(q, values):
    src, dst = (q.malloc_host(len(values), i32, buffer_location=0) for _ in range(2))
    src[:] = values
    q.submit(worker, len(values))
    q.submit(producer, src)
    q.submit(consumer, dst)
    q.wait()
    return dst


def with_copies(q, values):
    dst = Buffer(np.zeros_like(values))
    q.submit(buffer_worker, Buffer(values), dst)
    return dst.host()


def main(n=4096):
    values = np.random.default_rng(0).integers(0, 100, n, i32)
    flows = {"IP authoring": build(bus="avalon"), "the board pcie_card": build(bus="avalon", board="pcie_card")}
    for flow, ip in flows.items():
        print(f"{n} elements, built for {flow}:")
        for style, program in {"zero-copy": in_place, "buffers": with_copies}.items():
            with Queue(ip, check=True) as q:
                assert np.array_equal(program(q, values), values * np.arange(n))
            traffic = "; ".join(
                f"location {location}: {moved.read_beats:4} beats read, {moved.write_beats:4} written"
                for location, moved in q.traffic.items()
            )
            print(f"  {style:9} {q.cycles:6} cycles, copies included; {traffic}")
    print("PASS: both styles give NumPy's products")


if __name__ == "__main__":
    main()
