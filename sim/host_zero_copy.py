"""The IP of examples/zero_copy.py works in place in host memory, and leaves device memory alone."""

import cocotb

from sim.products import DESTINATION, DEVICE, HOST, SOURCE, prepare, verify
from sim.system import System


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(stall=[0.0, 0.4])
async def three_kernels_stream_through_host_memory(dut, stall):
    system = System(dut, stall)
    await system.reset()
    for count in (300, 0, 1):
        values = prepare(system.memories[HOST], count)
        await system.start("worker", count=count)
        await system.start("producer", src=(SOURCE, count))
        await system.start("consumer", dst=(DESTINATION, count))
        await system.wait("worker", "producer", "consumer")
        verify(system.memories[HOST], values)
    assert system.memories[DEVICE].reads == system.memories[DEVICE].writes == 0
