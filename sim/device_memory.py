"""The IP of examples/zero_copy.py works on buffers in device memory, and leaves host memory alone."""

import cocotb

from sim.products import DESTINATION, DEVICE, HOST, SOURCE, prepare, verify
from sim.system import System


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(stall=[0.0, 0.4])
async def one_kernel_works_in_device_memory(dut, stall):
    system = System(dut, stall)
    await system.reset()
    for count in (300, 0, 1):
        values = prepare(system.memories[DEVICE], count)
        await system.start("buffer_worker", src=(SOURCE, count), dst=(DESTINATION, count))
        await system.wait("buffer_worker")
        verify(system.memories[DEVICE], values)
    assert system.memories[HOST].reads == system.memories[HOST].writes == 0
