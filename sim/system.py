"""A system round an IP, put together from its manifest alone. Nothing here comes from ipgen."""

import itertools
import json
import logging
import os
import random
from pathlib import Path

from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.avalon import AvalonMMMasterBFM, AvalonMMMemoryBFM
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam
from cocotbext.axi.sparse_memory import SparseMemory

PERIOD_NS = 10
MEMORY_BYTES = 1 << 40


class AxiControl:
    """The register map of Vitis HLS."""

    def __init__(self, dut, prefix, clock, reset_n):
        self.master = AxiLiteMaster(AxiLiteBus.from_prefix(dut, prefix), clock, reset_n, reset_active_level=False)

    async def write(self, offset, value, size):
        await self.master.write(offset, value.to_bytes(size, "little"))

    async def start(self, base):
        await self.write(base + 0x04, 1, 4)  # interrupts on
        await self.write(base + 0x08, 1, 4)  # interrupt when done
        await self.write(base, 1, 4)

    async def acknowledge(self, base):
        done = await self.master.read_dword(base) & 2
        if done:
            await self.write(base + 0x0C, 1, 4)
        return bool(done)


class AvalonControl:
    """The register map of oneAPI IP authoring. An address counts 64-bit words."""

    def __init__(self, dut, prefix, clock, reset_n):
        self.master = AvalonMMMasterBFM.from_prefix(dut, prefix, clock)
        self.master.start()

    async def write(self, offset, value, size):
        word, lane = divmod(offset, 8)
        await self.master.write(word, value << 8 * lane, byteenable=(1 << size) - 1 << lane)

    async def start(self, base):
        await self.write(base + 0x08, 1, 8)

    async def acknowledge(self, base):
        return await self.master.read((base + 0x30) // 8) > 0


class WatchedMemory(SparseMemory):
    """Counts the bus model's accesses. The host's own go round them, by `load` and `store`."""

    def __init__(self):
        super().__init__(MEMORY_BYTES)
        self.reads = self.writes = 0

    def read(self, address, length, **options):
        self.reads += 1
        return super().read(address, length, **options)

    def write(self, address, data, **options):
        self.writes += 1
        super().write(address, data, **options)

    def load(self, address, length):
        return bytes(super().read(address, length))

    def store(self, address, data):
        super().write(address, data)


class System:
    """`memories` maps each buffer location to its contents. The manifest's path is in $IP_MANIFEST."""

    def __init__(self, dut, stall=0.0):
        logging.getLogger("cocotb").setLevel(logging.WARNING)
        self.manifest = manifest = json.loads(Path(os.environ["IP_MANIFEST"]).read_text("utf-8"))
        self.clock, self.reset_n, self.interrupt = (dut[manifest[pin]] for pin in ("clock", "reset_n", "interrupt"))
        self.kernels = {kernel["name"]: kernel for kernel in manifest["kernels"]}
        self.reset_n.value = 0
        Clock(self.clock, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        control = AxiControl if manifest["control"]["bus"] == "axi4" else AvalonControl
        self.control = control(dut, manifest["control"]["prefix"], self.clock, self.reset_n)
        self.memories = {port["buffer_location"]: self._attach(dut, port, stall) for port in manifest["memories"]}

    def _attach(self, dut, port, stall):
        memory, shared = WatchedMemory(), {"reset_active_level": False}
        if port["bus"] == "axi4":
            ram = AxiRam(AxiBus.from_prefix(dut, port["prefix"]), self.clock, self.reset_n, mem=memory, **shared)
            writes, reads = ram.write_if, ram.read_if
            pausable = [writes.aw_channel, writes.w_channel, writes.b_channel, reads.ar_channel, reads.r_channel]
        else:
            ram = AvalonMMMemoryBFM.from_prefix(dut, port["prefix"], self.clock, self.reset_n, memory=memory, **shared)
            ram.start()
            pausable = [ram]
        for seed, channel in enumerate(pausable if stall else []):
            generator = random.Random(seed)
            channel.set_pause_generator(itertools.cycle([generator.random() < stall for _ in range(997)]))
        return memory

    async def reset(self):
        await ClockCycles(self.clock, 4)
        self.reset_n.value = 1
        await ClockCycles(self.clock, 2)

    async def start(self, name, **arguments):
        """An array is `(address, length)`, and a scalar is its raw bits."""
        kernel = self.kernels[name]
        for register in kernel["registers"]:
            value = arguments[register["arg"]]
            if register["role"] != "scalar":
                address, length = value
                value = address if register["role"] == "pointer" else length
            await self.control.write(kernel["base"] + register["offset"], value, register["bits"] // 8)
        await self.control.start(kernel["base"])

    async def wait(self, *names):
        while names:
            if not self.interrupt.value:
                await RisingEdge(self.interrupt)
            names = [name for name in names if not await self.control.acknowledge(self.kernels[name]["base"])]
