"""`control="wires"` and the stream ports, driven through `ip.component()`."""

import random

import pytest
from amaranth.sim import Simulator

import ipgen
from ipgen import Pipe, i32, kernel, u8, u16

inward, outward = Pipe(u16, depth=4, packets=True), Pipe(u16, depth=4, packets=True)


@kernel
def triangle(n: u8, bias: i32) -> i32:
    total = bias
    for i in range(n):
        total += i
    return total


@kernel(autorun=True)
def relay():
    while True:
        x, first, last = inward.read()
        outward.write(x + 1, first=last, last=first)


def simulate(component, *testbenches):
    simulator = Simulator(component)
    simulator.add_clock(1e-8)
    finished = []

    def noting(testbench):
        async def run(ctx):
            await testbench(ctx)
            finished.append(testbench)

        return run

    for testbench in testbenches:
        simulator.add_testbench(noting(testbench))
    simulator.run_until(400e-8)
    assert len(finished) == len(testbenches)


def test_ap_ctrl_hs_calls_once_for_each_ready():
    ip = ipgen.build(triangle, control="wires").component()
    call = ip.kernels.triangle

    async def caller(ctx):
        assert ctx.get(call.idle)
        ctx.set(call.start, 1)
        for n, bias, total in [(5, 100, 110), (0, 7, 7), (3, 0, 3)]:
            ctx.set(call.arg_n, n)
            ctx.set(call.arg_bias, bias)
            seen = await ctx.tick().sample(call.done, call.idle, call.result, call.bus_error).until(call.ready)
            assert seen == (1, 0, total, 0)
        ctx.set(call.start, 0)
        for _ in range(30):
            assert (ctx.get(call.idle), ctx.get(call.done), ctx.get(call.result)) == (1, 0, 3)
            await ctx.tick()

    simulate(ip, caller)


def test_streaming_invocation_samples_the_arguments_and_holds_the_result():
    ip = ipgen.build(triangle, bus="avalon", control="wires").component()
    call = ip.kernels.triangle

    async def caller(ctx):
        ctx.set(call.start, 1)
        for n in (5, 0, 3):
            ctx.set(call.arg_n, n)
            ctx.set(call.arg_bias, 100 * n)
            await ctx.tick().until(call.ready_out)
        ctx.set(call.start, 0)

    async def taker(ctx):
        for total, delay in [(510, 25), (0, 0), (303, 2)]:
            await ctx.tick().until(call.done)
            for _ in range(delay):
                await ctx.tick()
            assert (ctx.get(call.done), ctx.get(call.result)) == (1, total)
            ctx.set(call.ready_in, 1)
            await ctx.tick()
            ctx.set(call.ready_in, 0)
        await ctx.tick().repeat(30)
        assert (ctx.get(call.done), ctx.get(call.ready_out)) == (0, 1)

    simulate(ip, caller, taker)


@pytest.mark.parametrize(("bus", "markers"), [("axi4", "TUSER TLAST"), ("avalon", "startofpacket endofpacket")])
def test_stream_pins_carry_data_and_markers_under_back_pressure(bus, markers):
    ip, rng = ipgen.build(relay, bus=bus, control="wires").component(), random.Random(0)
    pins = {pin.name: value for pin, value in ip.pins.items()}
    roles = ["TDATA" if bus == "axi4" else "data", *markers.split()]
    beats = [(rng.getrandbits(15), rng.getrandbits(1), rng.getrandbits(1)) for _ in range(40)]

    async def source(ctx):
        for beat in beats:
            for role, value in zip(roles, beat, strict=True):
                ctx.set(pins[f"inward_{role}"], value)
            ctx.set(ip.streams.inward.valid, 1)
            await ctx.tick().until(ip.streams.inward.ready)
        ctx.set(ip.streams.inward.valid, 0)

    async def sink(ctx):
        for x, first, last in beats:
            ctx.set(ip.streams.outward.ready, 0)
            for _ in range(rng.randrange(4)):
                await ctx.tick()
            ctx.set(ip.streams.outward.ready, 1)
            seen = await ctx.tick().sample(*(pins[f"outward_{role}"] for role in roles)).until(ip.streams.outward.valid)
            assert seen == (x + 1, last, first)

    simulate(ip, source, sink)
