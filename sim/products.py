"""The data of both testbenches: `out[i] = in[i] * i`, on arrays that start off bus alignment and cross 4 KiB pages."""

import random
import struct

HOST, DEVICE = 0, 1
SOURCE, DESTINATION = 0x12_3456_7FEC, 0xAB_0000_0FF4
FENCE = b"\x5a" * 256


def pack(values):
    return struct.pack(f"<{len(values)}I", *(value % 2**32 for value in values))


def prepare(memory, count):
    """Store inputs and a fenced output array, and return the inputs."""
    generator = random.Random(count)
    values = [generator.getrandbits(32) for _ in range(count)]
    memory.store(SOURCE, pack(values))
    memory.store(DESTINATION - len(FENCE), FENCE + bytes(4 * count) + FENCE)
    return values


def verify(memory, values):
    expected = FENCE + pack([value * i for i, value in enumerate(values)]) + FENCE
    assert memory.load(DESTINATION - len(FENCE), len(expected)) == expected
    assert memory.load(SOURCE, 4 * len(values)) == pack(values)
