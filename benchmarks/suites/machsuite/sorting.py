"""Sorts of integers."""

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Ints
from ipgen import i32, kernel

MOST_KEYS = 2048


def merge(keys, start, middle, end, spare):
    """The second run is copied backwards, so each run stops the other's pointer and neither needs a test of its own."""
    for at in range(start, middle):
        spare[at] = keys[at]
    for at in range(middle, end):
        spare[middle + end - 1 - at] = keys[at]
    front, back = start, end - 1
    for at in range(start, end):
        if spare[back] < spare[front]:
            keys[at] = spare[back]
            back -= 1
        else:
            keys[at] = spare[front]
            front += 1


@kernel
def sort_merge(keys: Ints[0]):
    n = len(keys)
    assert n <= MOST_KEYS
    spare = np.zeros(MOST_KEYS, i32)
    run = 1
    while run < n:
        for start in range(0, n, 2 * run):
            merge(keys, start, min(start + run, n), min(start + 2 * run, n), spare)
        run *= 2


def prefix_sums(counts, carries, stretch):
    """Within each stretch, then across the stretches."""
    for part in range(len(carries)):
        for at in range(part * stretch + 1, (part + 1) * stretch):
            counts[at] += counts[at - 1]
    carries[0] = 0
    for part in range(1, len(carries)):
        carries[part] = carries[part - 1] + counts[part * stretch - 1]
    for part in range(len(carries)):
        for at in range(part * stretch, (part + 1) * stretch):
            counts[at] += carries[part]


@kernel
def sort_radix(keys: Ints[0], spare: Ints[1], counts: Ints[2], carries: Ints[3], per_block: i32, stretch: i32):
    """Two bits at a time. `counts` has a zero, and then a count for each digit in each block of keys."""
    blocks = len(counts) // 4
    source, target = keys, spare
    for shift in range(0, 32, 2):
        for at in range(len(counts)):
            counts[at] = 0
        for block in range(blocks):
            for k in range(per_block):
                digit = source[block * per_block + k] >> shift & 3
                counts[digit * blocks + block + 1] += 1
        prefix_sums(counts, carries, stretch)
        for block in range(blocks):
            for k in range(per_block):
                key = source[block * per_block + k]
                slot = (key >> shift & 3) * blocks + block
                target[counts[slot]] = key
                counts[slot] += 1
        source, target = target, source


def _keys(rng, n):
    return (rng.integers(0, 2**31, n, i32),)


def _keys_in_blocks(rng, n, per_block, stretch):
    slots = 4 * n // per_block
    scratch = (np.zeros(length, i32) for length in (n, slots + 1, slots // stretch))
    return *_keys(rng, n), *scratch, i32(per_block), i32(stretch)


def _check(old, new):
    return [(new.keys, np.sort(old.keys))]


ALGORITHMS = [
    Algorithm(sort_merge, _keys, _check, size=(2048,), tiny=(13,)),
    Algorithm(sort_radix, _keys_in_blocks, _check, size=(512, 4, 16), tiny=(12, 4, 3)),
]
