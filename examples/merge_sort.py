"""A bottom-up merge sort in on-chip memory, checked against NumPy."""

import numpy as np

import ipgen
from ipgen import Array, i32, kernel

CAPACITY = 1024


def merge(source, target, start, middle, end):
    left, right = start, middle
    for k in range(start, end):
        if left < middle and (right == end or source[left] <= source[right]):
            target[k] = source[left]
            left += 1
        else:
            target[k] = source[right]
            right += 1


@kernel
def merge_sort(values: Array[i32]):
    n = min(len(values), CAPACITY)
    buffers = np.empty((2, CAPACITY), i32)
    for i in range(n):
        buffers[0, i] = values[i]
    side, width = 0, 1
    while width < n:
        for start in range(0, n, 2 * width):
            merge(buffers[side], buffers[1 - side], start, min(start + width, n), min(start + 2 * width, n))
        side, width = 1 - side, 2 * width
    for i in range(n):
        values[i] = buffers[side, i]


def main():
    values = np.random.default_rng(0).integers(-1000, 1000, 200, i32)
    expected = np.sort(values)
    run = ipgen.cosim(ipgen.build(merge_sort), values)
    np.testing.assert_array_equal(values, expected)
    print(f"sorted {len(values)} values in {run.cycles} cycles")


if __name__ == "__main__":
    main()
