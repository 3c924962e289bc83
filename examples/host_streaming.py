"""Streams a long array through the IP in chunks, so that the first results come long before the last input goes.

The host has two slots. While the kernel works in one, the host empties and refills the other and queues its launch.
"""

from collections import deque
from typing import Annotated

import numpy as np

import ipgen
from ipgen import Array, Memory, Queue, i32, kernel

HOST = Memory(buffer_location=0, kind="host")
IN_FLIGHT = 2


@kernel
def rectify(src: Annotated[Array[i32], HOST], dst: Annotated[Array[i32], HOST]):
    for i in range(len(src)):
        dst[i] = abs(src[i])


def stream(q, samples, chunk):
    """Yields the results, a chunk at a time."""
    free = [(q.malloc_host(chunk, i32), q.malloc_host(chunk, i32)) for _ in range(IN_FLIGHT)]
    chunks = deque(samples[start : start + chunk] for start in range(0, len(samples), chunk))
    launches = deque()
    while chunks or launches:
        while chunks and free:
            (src, dst), piece = free.pop(), chunks.popleft()
            src[: len(piece)] = piece
            launches.append((q.submit(rectify, src[: len(piece)], dst), src, dst, len(piece)))
        event, src, dst, length = launches.popleft()
        event.wait()
        yield dst[:length].copy()
        free.append((src, dst))


def main(n=8000):
    samples = np.random.default_rng(0).integers(-1000, 1000, n, i32)
    ip = ipgen.build(rectify)
    for chunk in (n, 1024):
        with Queue(ip, check=True) as q:
            results, times = zip(*((result, q.cycles) for result in stream(q, samples, chunk)), strict=True)
        assert np.array_equal(np.concatenate(results), np.abs(samples))
        print(f"chunks of {chunk:4}: first results after {times[0]:4} cycles, all {n} after {times[-1]}")


if __name__ == "__main__":
    main()
