"""Levenshtein distance with one row of the table on chip, checked against the recursive definition."""

import functools

import numpy as np

import ipgen
from ipgen import Array, i32, kernel, u8

MAX_LENGTH = 255  # of the second string


@kernel
def edit_distance(a: Array[u8], b: Array[u8]) -> i32:
    row = np.empty(MAX_LENGTH + 1, i32)
    for j in range(len(b) + 1):
        row[j] = j
    for i in range(len(a)):
        diagonal, left = row[0], i32(i + 1)
        row[0] = left
        for j in range(len(b)):
            above = row[j + 1]
            left = min(above + 1, left + 1, diagonal + (a[i] != b[j]))
            row[j + 1], diagonal = left, above
    return row[len(b)]


@functools.cache
def by_definition(a, b):
    if not a or not b:
        return len(a) + len(b)
    replaced = by_definition(a[1:], b[1:]) + (a[0] != b[0])
    return min(replaced, by_definition(a[1:], b) + 1, by_definition(a, b[1:]) + 1)


def main():
    a, b = b"the quick brown fox jumps over the lazy dog", b"a quack from the frown box dumps on lazier frogs"
    run = ipgen.cosim(ipgen.build(edit_distance), np.array(list(a), u8), np.array(list(b), u8))
    assert run.value == by_definition(a, b)
    print(f"distance {run.value}: {len(a) * len(b)} cells in {run.cycles} cycles")


if __name__ == "__main__":
    main()
