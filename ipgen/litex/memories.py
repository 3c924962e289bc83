"""Takes a memory port to a LiteDRAM port of its own, or to the SoC's bus."""

from typing import Any

from litedram.common import LiteDRAMNativePort
from litedram.frontend.wishbone import LiteDRAMNative2Wishbone
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.stream import Buffer, StrideConverter, SyncFIFO
from migen import Cat, If, Signal

from ipgen.litex.design import Memory
from ipgen.litex.front_ends import FRONT_ENDS
from ipgen.litex.module import Module
from ipgen.litex.pins import Pins

_PENDING_WRITES = 32  # more than a controller queues


class DramPort(Module):
    """`region` is where the SoC has the DRAM."""

    def __init__(self, pins: Pins, memory: Memory, crossbar: Any, region: Any) -> None:
        port = crossbar.get_port()
        if port.data_width < memory.data_width:
            self.splitter = Splitter(port, memory.data_width)
            port = self.splitter.port
        self.window = Window(port, memory.address_width, region.origin, region.size)
        bus = pins.of_bus(memory.bus, memory.prefix)
        self.front_end = FRONT_ENDS[memory.bus](bus, memory, self.window.port, self.window.stray)


class BusMaster(Module):
    """`bus` makes an access for each word, and waits for it."""

    def __init__(self, pins: Pins, memory: Memory, address_width: int) -> None:
        self.bus = wishbone.Interface(data_width=memory.data_width, address_width=address_width, addressing="word")
        port = LiteDRAMNativePort("both", self.bus.adr_width, memory.data_width)
        self.bridge = LiteDRAMNative2Wishbone(port, self.bus)
        self.window = Window(port, memory.address_width, 0, 1 << address_width)
        bus = pins.of_bus(memory.bus, memory.prefix)
        self.front_end = FRONT_ENDS[memory.bus](bus, memory, self.window.port, self.window.stray)


class Window(Module):
    """`port` has `inner` at `origin` in an address space of its own. An access outside it pulses `stray`.

    LiteDRAM would drop the high bits of such an address, and write over other data. Here the write enables no byte.
    """

    def __init__(self, inner: Any, address_width: int, origin: int, size: int) -> None:
        shift = (inner.data_width // 8).bit_length() - 1
        self.port = LiteDRAMNativePort("both", address_width - shift, inner.data_width)
        self.stray = Signal(name="stray")
        self.writes = SyncFIFO([("outside", 1)], _PENDING_WRITES)
        port: Any = self.port
        writes: Any = self.writes
        outside = Signal(name="outside")
        issued = port.cmd.valid & port.cmd.ready
        self.comb += [
            outside.eq((port.cmd.addr < origin >> shift) | (port.cmd.addr >= origin + size >> shift)),
            If(writes.sink.ready, port.cmd.connect(inner.cmd, keep={"valid", "ready"})),
            inner.cmd.we.eq(port.cmd.we),
            inner.cmd.addr.eq(port.cmd.addr - (origin >> shift)),
            self.stray.eq(issued & outside),
            writes.sink.valid.eq(issued & port.cmd.we),
            writes.sink.outside.eq(outside),
            writes.source.ready.eq(port.wdata.valid & port.wdata.ready),
            port.wdata.connect(inner.wdata, omit={"we"}),
            If(~writes.source.outside, inner.wdata.we.eq(port.wdata.we)),
            inner.rdata.connect(port.rdata),
        ]


class Splitter(Module):
    """`port` has words of `data_width` bits, each several of `inner`'s.

    LiteDRAM's own converter idles for a cycle after each word, which costs a 16-bit DRAM a third of its rate.
    """

    def __init__(self, inner: Any, data_width: int) -> None:
        part = Signal((data_width // inner.data_width).bit_length() - 1, name="part")
        self.port = LiteDRAMNativePort("both", inner.address_width - len(part), data_width)
        port: Any = self.port
        self.commands = Buffer(port.cmd.description)
        self.outward = StrideConverter(port.wdata.description, inner.wdata.description)
        self.inward = StrideConverter(inner.rdata.description, port.rdata.description)
        command: Any = self.commands.source
        self.comb += [
            port.cmd.connect(self.commands.sink),
            inner.cmd.valid.eq(command.valid),
            inner.cmd.we.eq(command.we),
            inner.cmd.addr.eq(Cat(part, command.addr)),
            command.ready.eq(inner.cmd.ready & (part == 2 ** len(part) - 1)),
            port.wdata.connect(self.outward.sink),
            self.outward.source.connect(inner.wdata),
            inner.rdata.connect(self.inward.sink),
            self.inward.source.connect(port.rdata),
        ]
        self.sync += If(inner.cmd.valid & inner.cmd.ready, part.eq(part + 1))
