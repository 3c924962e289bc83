"""A kernel that is wrong unless its memory honours byte enables, and keeps a read behind a write that has landed."""

from typing import Annotated

import numpy as np

from ipgen import Array, Cache, Memory, kernel, u8
from soc.tests.host import BUS_ERROR

SIZE = 9 * 1024  # of the memory that is compared


def churn_in(target_memory):
    @kernel
    def churn(source: Annotated[Array[u8], Memory(0)], target: Annotated[Array[u8], target_memory, Cache(0)]):
        for i in range(len(target)):
            target[i] = source[i] ^ 0x5A
        for i in range(min(len(target), 40)):
            target[source[i] & 3] += u8(i)
        for i in range(len(target)):  # so that the call ends on a long burst
            target[i] += 1

    return churn


def check_churn(host, name, seed):
    rng = np.random.default_rng(seed)
    memory = rng.integers(0, 256, SIZE, u8)
    host.store(host.ram, memory)
    for source, target, length in [(1, 4099, 4090), (4000, 3, 201), (64, 8200, 4)]:
        host.call(name, source=(host.ram + source, length), target=(host.ram + target, length))
        assert not host.wait(name) & BUS_ERROR
        churn_in(Memory(0))(memory[source:][:length], memory[target:][:length])
    np.testing.assert_array_equal(host.load(host.ram, SIZE), memory)
