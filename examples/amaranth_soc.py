"""A kernel inside a larger Amaranth design, with no processor: a sawtooth generator feeds a level meter."""

import numpy as np
from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import Out
from amaranth.sim import Simulator

import ipgen
from ipgen import Pipe, i16, i32, kernel, u32

samples = Pipe(i16)
WINDOW, STEP = 100, 1234


@kernel
def level(window: i32) -> u32:
    """The mean magnitude of the next `window` samples."""
    total = u32(0)
    for _ in range(window):
        total += u32(abs(i32(samples.read())))
    return total // u32(window)


class Sawtooth(wiring.Component):
    o: Out(stream.Signature(16))

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.o.valid.eq(1)
        with m.If(self.o.ready):
            m.d.sync += self.o.payload.eq(self.o.payload + STEP)
        return m


class Meter(wiring.Component):
    """Measures one window after another, and holds the latest reading."""

    reading: Out(32)
    updated: Out(1)

    def elaborate(self, platform):
        m = Module()
        m.submodules.source = source = Sawtooth()
        m.submodules.ip = ip = ipgen.build(level, control="wires").component()
        wiring.connect(m, source.o, ip.streams.samples)

        call = ip.kernels.level
        m.d.comb += [call.start.eq(1), call.arg_window.eq(WINDOW)]
        m.d.sync += self.updated.eq(call.done)
        with m.If(call.done):
            m.d.sync += self.reading.eq(call.result)
        return m


if __name__ == "__main__":
    meter = Meter()
    wave = (STEP * np.arange(3 * WINDOW)).astype(i16).astype(i32)

    async def watch(ctx):
        for window in wave.reshape(-1, WINDOW):
            [reading] = await ctx.tick().sample(meter.reading).until(meter.updated)
            print(f"level {reading}")
            assert reading == np.abs(window).sum() // WINDOW

    simulator = Simulator(meter)
    simulator.add_clock(1e-8)
    simulator.add_testbench(watch)
    simulator.run()
