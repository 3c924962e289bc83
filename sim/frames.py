"""Sends frames through an IP that repeats what it is given, between other people's stream models.

The IP has one input stream and one output stream, of one shape. Like `system.py`, this uses only the manifest.
"""

import itertools
import json
import logging
import os
import random
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.avalon import AvalonFormat, AvalonSTBus, AvalonSTFrame, AvalonSTSink, AvalonSTSource
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource


class Link:
    """A frame is its bytes, and the value on each sideband pin."""

    def __init__(self, dut, stall):
        logging.getLogger("cocotb").setLevel(logging.WARNING)
        manifest = json.loads(Path(os.environ["IP_MANIFEST"]).read_text("utf-8"))
        inlet, outlet = sorted(manifest["streams"], key=lambda stream: stream["direction"])
        self.clock, self.reset_n = dut[manifest["clock"]], dut[manifest["reset_n"]]
        self.reset_n.value = 0
        Clock(self.clock, 10, "ns", impl="gpi").start(start_high=False)
        self.axi = inlet["bus"] == "axi4"
        self.beat_bytes = inlet["data_width"] // 8
        self.element_bytes = self.beat_bytes // inlet["lanes"]
        pins = {place["port"] for place in inlet.get("sidebands", {}).values()}
        self.sidebands = {pin.rpartition("_")[2].lower(): len(dut[pin]) for pin in sorted(pins)}
        ends = []
        for stream, axi, avalon in [(inlet, AxiStreamSource, AvalonSTSource), (outlet, AxiStreamSink, AvalonSTSink)]:
            if self.axi:
                kind, bus = axi, [AxiStreamBus.from_prefix(dut, stream["prefix"])]
            else:
                kind, bus = avalon, [AvalonSTBus.from_prefix(dut, stream["prefix"]), AvalonFormat(8, self.beat_bytes)]
            ends.append(kind(*bus, self.clock, self.reset_n, reset_active_level=False))
        self.source, self.sink = ends
        self.random = random.Random(0)
        for end in ends if stall else ():
            end.set_pause_generator(itertools.cycle([self.random.random() < stall for _ in range(997)]))
        self.busy_cycles = []  # in which a beat left the IP

    async def start(self):
        await ClockCycles(self.clock, 4)
        self.reset_n.value = 1
        await ClockCycles(self.clock, 2)
        cocotb.start_soon(self._watch())

    async def _watch(self):
        bus = self.sink.bus
        valid, ready = (bus.tvalid, bus.tready) if self.axi else (bus.valid, bus.ready)
        for cycle in itertools.count():
            await RisingEdge(self.clock)
            if valid.value and ready.value:
                self.busy_cycles.append(cycle)

    def every_length(self):
        """From one element to over two beats."""
        return [
            (self.random.randbytes(size), {pin: self.random.getrandbits(bits) for pin, bits in self.sidebands.items()})
            for size in range(self.element_bytes, 2 * self.beat_bytes + 3 * self.element_bytes, self.element_bytes)
        ]

    async def repeat(self, frames):
        for data, sidebands in frames:
            self.source.send_nowait((AxiStreamFrame if self.axi else AvalonSTFrame)(data, **sidebands))
        received = [await self.sink.recv() for _ in frames]
        await ClockCycles(self.clock, 2)
        return [(bytes(frame), {pin: getattr(frame, pin) for pin in self.sidebands}) for frame in received]


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(stall=[0.0, 0.4])
async def frames_of_every_length(dut, stall):
    link = Link(dut, stall)
    await link.start()
    frames = link.every_length()
    assert await link.repeat(frames) == frames
    beats = sum(-(-len(data) // link.beat_bytes) for data, _ in frames)
    assert len(link.busy_cycles) == beats
    if not stall:
        assert link.busy_cycles[-1] - link.busy_cycles[0] == beats - 1
