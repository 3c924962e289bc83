"""Both register maps, with the testbench as host and as kernels. Offsets and bits are written out on purpose."""

import random

import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.sim import Simulator

from ipgen.errors import Span
from ipgen.hw.control import REGISTERS, Call
from ipgen.interface.describe import describe
from ipgen.interface.options import Options
from ipgen.interface.pins import pin_groups
from ipgen.ir.nodes import Function, Kind, Op, Scalar
from ipgen.ir.types import Range

SPAN = Span("kernel.py", 1)
BUS_ERROR = 1 << 10


def function(name, *sizes, result=None, autorun=False):
    parameters = [
        Scalar(f"x{k}", np.dtype(f"u{size}"), Op(Kind.INPUT, (), Range.of_bits(8 * size), SPAN), SPAN)
        for k, size in enumerate(sizes)
    ]
    return Function(name, SPAN, parameters, [], result_dtype=result and np.dtype(result), autorun=autorun)


class Bench:
    """Three kernels: one with arguments of every size and a result, one with a single argument, and an autorun one."""

    def __init__(self, bus):
        functions = [function("a", 8, 1, 2, 4, 8, result="u8"), function("b", 4), function("c", autorun=True)]
        interface = describe(functions, Options(bus=bus))
        [group] = [group for group in pin_groups(interface) if group.kind == "control"]
        self.bus = wiring.Signature({pin.role: wiring.Out(pin.width) for pin in group.pins}).create()
        self.interrupt, self.calls = Signal(), [Call(kernel) for kernel in interface.kernels]
        self.starts = [0, 0, 0]
        self.rng = random.Random(0)

    def run(self, test):
        async def count_starts(ctx):
            async for _, _, *starts in ctx.tick().sample(*(call.start for call in self.calls)):
                self.starts = [count + start for count, start in zip(self.starts, starts, strict=True)]

        async def testbench(ctx):
            self.ctx = ctx
            await ctx.tick()
            await test(self)

        m = Module()
        m.submodules += [REGISTERS[self.name](self.bus, self.interrupt, self.calls), *self.calls]
        simulator = Simulator(m)
        simulator.add_clock(1e-8)
        simulator.add_process(count_starts)
        simulator.add_testbench(testbench)
        simulator.run()

    async def settle(self):
        await self.ctx.tick().repeat(4)

    async def pulse(self, signal):
        self.ctx.set(signal, 1)
        await self.ctx.tick()
        self.ctx.set(signal, 0)

    async def finish(self, kernel, value=0):
        call = self.calls[kernel]
        assert self.ctx.get(call.busy)
        self.ctx.set(call.value, value)
        await self.pulse(call.done)
        self.ctx.set(call.value, 0)
        await self.settle()

    def arguments(self, kernel):
        return [self.ctx.get(signal) for signal in self.calls[kernel].arguments.values()]


class AxiBench(Bench):
    name = "axi4"

    async def transfer(self, offers, answer, alongside=None):
        """Offer each channel after a delay of its own, and take the answer late."""
        ctx, bus = self.ctx, self.bus
        delays = {channel: 0 if alongside is not None else self.rng.randrange(4) for channel in offers}
        for cycle in range(20):
            offered = [channel for channel in offers if delays[channel] <= cycle]
            for channel in offered:
                for name, value in (offers[channel] | {"valid": 1}).items():
                    ctx.set(getattr(bus, channel + name), value)
            assert not ctx.get(getattr(bus, f"{answer}valid"))
            taken = [channel for channel in offered if ctx.get(getattr(bus, f"{channel}ready"))]
            await (ctx.tick() if alongside is None else self.pulse(alongside))
            for channel in taken:
                for name in offers.pop(channel):
                    ctx.set(getattr(bus, channel + name), self.rng.getrandbits(32))
                ctx.set(getattr(bus, f"{channel}valid"), 0)
            if not offers:
                break
        for _ in range(self.rng.randrange(3)):
            await ctx.tick()
        assert (ctx.get(getattr(bus, f"{answer}valid")), ctx.get(getattr(bus, f"{answer}resp"))) == (1, 0)
        word = ctx.get(bus.rdata)
        await self.pulse(getattr(bus, f"{answer}ready"))
        return word

    async def write(self, address, word, strobes=0xF):
        await self.transfer({"aw": {"addr": address}, "w": {"data": word, "strb": strobes}}, "b")
        await self.settle()

    async def read(self, address, alongside=None):
        return await self.transfer({"ar": {"addr": address}}, "r", alongside)


class AvalonBench(Bench):
    name = "avalon"

    async def write(self, address, word, strobes=0xFF):
        for signal, value in ((self.bus.address, address // 8), (self.bus.writedata, word)):
            self.ctx.set(signal, value)
        self.ctx.set(self.bus.byteenable, strobes)
        await self.pulse(self.bus.write)
        await self.settle()

    async def read(self, address, alongside=None):
        self.ctx.set(self.bus.address, address // 8)
        self.ctx.set(self.bus.read, 1)
        assert (self.ctx.get(self.bus.waitrequest), self.ctx.get(self.bus.readdatavalid)) == (0, 0)
        await (self.ctx.tick() if alongside is None else self.pulse(alongside))
        self.ctx.set(self.bus.read, 0)
        assert self.ctx.get(self.bus.readdatavalid)
        word = self.ctx.get(self.bus.readdata)
        await self.ctx.tick()
        return word


def on(*benches):
    """Turns a coroutine into a test on each of the buses."""

    def decorate(test):
        @pytest.mark.parametrize("bench", benches, ids=lambda bench: bench.name)
        def run(bench):
            bench(bench.name).run(test)

        return run

    return decorate


@on(AxiBench)
async def test_axi_arguments_obey_strobes_and_read_back_and_the_rest_reads_zero(b):
    masks = {0x1C: 32, 0x20: 32, 0x28: 8, 0x30: 16, 0x38: 32, 0x40: 32, 0x44: 32, 0x1010: 32}
    addresses = [*range(0x10, 0x90, 4), 0x81C, 0xFFC, 0x1010, 0x1014, 0x101C, 0x2010, 0x301C]
    model = dict.fromkeys(addresses, 0)
    for address in addresses * 2:
        word, strobes = b.rng.getrandbits(32), b.rng.randrange(1, 16)
        await b.write(address, word, strobes)
        mask = sum(0xFF << 8 * k for k in range(4) if strobes >> k & 1) & (1 << masks.get(address, 0)) - 1
        model[address] = model[address] & ~mask | word & mask
    assert {address: await b.read(address) for address in addresses} == model
    wide = [model[address] | model[address + 4] << 32 for address in (0x1C, 0x40)]
    assert b.arguments(0) == [wide[0], model[0x28], model[0x30], model[0x38], wide[1]]
    assert b.arguments(1) == [model[0x1010]]
    assert b.starts == [0, 0, 1]


@on(AxiBench)
async def test_axi_call(b):
    assert await b.read(0) == 0b0100
    await b.write(0, 1, strobes=0b1110)
    assert b.starts[0] == 0
    await b.write(0, 1)
    await b.write(0, 0)
    assert [await b.read(0), await b.read(0x1000)] == [0b0001, 0b0100]
    await b.write(0, 1)  # lost, since the kernel is running
    await b.finish(0, 0x1122334455667788)
    assert [await b.read(address) for address in (0, 0, 0x10, 0x14, 0x18, 0x18)] == [
        14,
        4,
        0x55667788,
        0x11223344,
        1,
        0,
    ]
    assert b.starts == [1, 0, 1]


@on(AxiBench)
async def test_axi_done_survives_a_read_in_the_same_cycle(b):
    await b.write(0, 1)
    assert await b.read(0, alongside=b.calls[0].done) == 0b0001
    assert await b.read(0) == 0b1110


@on(AxiBench)
async def test_axi_auto_restart(b):
    await b.write(0x1000, 0x81)
    await b.finish(1)
    assert (b.starts[1], await b.read(0x1000)) == (2, 0x8B)
    await b.write(0x1000, 0)
    await b.finish(1)
    assert (b.starts[1], await b.read(0x1000)) == (2, 0x0E)


@on(AxiBench)
async def test_axi_interrupts(b):
    await b.write(0, 1)
    await b.finish(0)
    assert await b.read(0xC) == 0
    for kernel, base in enumerate((0, 0x1000)):
        await b.write(base + 8, 1 + kernel)
        await b.write(base, 1)
        await b.finish(kernel)
        assert (await b.read(base + 0xC), b.ctx.get(b.interrupt)) == (1 + kernel, kernel)
        await b.write(base + 4, 1)
        assert await b.read(base) >> 9 == b.ctx.get(b.interrupt) == 1
    await b.write(0xC, 1)
    assert (await b.read(0) >> 9, b.ctx.get(b.interrupt)) == (0, 1)
    await b.write(0x100C, 2)
    assert not b.ctx.get(b.interrupt)
    await b.write(0xC, 2)  # toggles a clear bit on
    assert (await b.read(0xC), b.ctx.get(b.interrupt)) == (2, 1)


@on(AvalonBench)
async def test_avalon_arguments_are_double_buffered_and_one_start_waits(b):
    assert await b.read(0) == 5 << 16
    await b.write(0x80, 0x0102030405060708)
    await b.write(0x88, 0xAABBCCDD_EEFF_99_77)
    await b.write(0x88, 0x11111111_2222_33_44, strobes=0b00110000)
    await b.write(0x90, 9)
    await b.write(0x08, 1)
    first = [0x0102030405060708, 0x77, 0xEEFF, 0xAABB1111, 9]
    assert (b.arguments(0), await b.read(0)) == (first, 5 << 16 | 1 << 15)
    await b.write(0x90, 10)
    await b.write(0x08, 1)
    assert (b.arguments(0), await b.read(0), b.starts[0]) == (first, 5 << 16 | 1 << 15 | 0b100, 1)
    await b.finish(0, 2**64 - 3)
    assert (b.arguments(0), await b.read(0), b.starts[0]) == ([*first[:4], 10], 5 << 16 | 1 << 15 | 0b010, 2)
    assert [await b.read(address) for address in (0x98, 0x80, 0x1098, 0x898)] == [2**64 - 3, 0, 0, 0]
    await b.finish(0)
    assert b.ctx.get(b.interrupt)
    assert [await b.read(address) for address in (0x1030, 0, 0x30, 0x30, 0)] == [0, 5 << 16 | 0b010, 2, 0, 5 << 16]
    assert not b.ctx.get(b.interrupt)


@on(AvalonBench)
async def test_avalon_finish_count_neither_wraps_nor_loses_a_call(b):
    for _ in range(17):
        await b.write(0x1008, 1)
        await b.finish(1)
    await b.write(0x1008, 1)
    assert await b.read(0x1030, alongside=b.calls[1].done) == 15
    assert b.ctx.get(b.interrupt)
    assert await b.read(0x1030) == 1


@on(AxiBench, AvalonBench)
async def test_a_bus_error_stays_until_a_start_finds_the_kernel_idle(b):
    start = {"axi4": 0, "avalon": 8}[b.name]
    await b.pulse(b.calls[1].fault)  # another kernel's, as this one is idle
    await b.write(start, 1)
    await b.pulse(b.calls[0].fault)
    await b.write(start, 1)
    while b.ctx.get(b.calls[0].busy):
        await b.finish(0)
    assert [await b.read(address) & BUS_ERROR for address in (0, 0, 0x1000)] == [BUS_ERROR, BUS_ERROR, 0]
    await b.write(start, 1)
    assert not await b.read(0) & BUS_ERROR


@on(AxiBench, AvalonBench)
async def test_an_autorun_kernel_starts_once_by_itself(b):
    await b.settle()
    await b.finish(2)
    assert b.starts == [0, 0, 1]
