"""Knuth-Morris-Pratt search for every occurrence of a pattern, checked against Python's own strings."""

import numpy as np

import ipgen
from ipgen import Array, i32, kernel, u8

MAX_PATTERN = 64


def advance(matched, symbol, needle, fallback):
    """How much of the pattern is matched after one more symbol."""
    while matched > 0 and needle[matched] != symbol:
        matched = fallback[matched - 1]
    return matched + 1 if needle[matched] == symbol else matched


@kernel
def find_all(text: Array[u8], pattern: Array[u8], positions: Array[i32]) -> i32:
    length = len(pattern)
    if not 0 < length <= MAX_PATTERN:
        return -1
    needle, fallback = np.empty(MAX_PATTERN, u8), np.zeros(MAX_PATTERN, i32)
    for i in range(length):
        needle[i] = pattern[i]
    for i in range(1, length):
        fallback[i] = advance(fallback[i - 1], needle[i], needle, fallback)

    matched, found = 0, 0
    for i, symbol in enumerate(text):
        matched = advance(matched, symbol, needle, fallback)
        if matched == length:
            positions[found] = i + 1 - length
            found += 1
            matched = fallback[length - 1]
    return found


def main():
    text, pattern = np.random.default_rng(0).choice(np.frombuffer(b"ab", u8), 600), b"abaab"
    positions = np.zeros(len(text), i32)
    run = ipgen.cosim(ipgen.build(find_all), text, np.array(list(pattern), u8), positions)
    assert list(positions[: run.value]) == [i for i in range(len(text)) if text.tobytes().startswith(pattern, i)]
    print(f"found {run.value} matches in {len(text)} bytes in {run.cycles} cycles")


if __name__ == "__main__":
    main()
