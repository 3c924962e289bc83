"""A vector add as in OpenCL or CUDA: device arrays, explicit copies, and one work-item for each element.

Usage: python explicit_copies.py [ELEMENTS]
"""

import argparse

import numpy as np

import ipgen
from ipgen import Array, Item, Queue, f32, kernel


@kernel
def add(item: Item, a: Array[f32], b: Array[f32], c: Array[f32]):
    i = item.global_id(0)
    c[i] = a[i] + b[i]


def main(n):
    i = np.arange(n, dtype=f32)
    a, b, c = f32(1.618) * i, f32(3.142) * i, np.zeros(n, f32)

    with Queue(ipgen.build(add), in_order=True) as q:
        device_a, device_b, device_c = (q.malloc_device(n, f32) for _ in range(3))
        q.copy(a, device_a)
        q.copy(b, device_b)
        launch = q.submit(add, device_a, device_b, device_c, global_size=n)
        q.copy(device_c, c).wait()

    assert np.array_equal(c, a + b)
    print(f"PASS: {n:,} sums are exact; the kernel took {launch.cycles:,} cycles, and {q.cycles:,} with the copies")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("elements", nargs="?", type=int, default=1_000_000)
    main(parser.parse_args().elements)
