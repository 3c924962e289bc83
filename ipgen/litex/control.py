"""The control port, as a subordinate of the SoC's bus."""

from typing import Any

from litex.soc.interconnect import axi, wishbone
from migen import Cat, Constant, If, Mux, Replicate, Signal

from ipgen.litex.module import Module
from ipgen.litex.pins import BusPins


class AxiControl(Module):
    """`size` is in bytes. The pins take the low bits of the address."""

    def __init__(self, pins: BusPins, address_width: int) -> None:
        self.bus = axi.AXILiteInterface(data_width=32, address_width=address_width)
        self.size = 1 << len(pins["awaddr"])
        self.comb += pins.join_axi(self.bus, manager=False)


class AvalonControl(Module):
    """Each access of 32 bits is one of 64 that enables half the bytes, so it has no effect on the other half."""

    def __init__(self, pins: BusPins, address_width: int) -> None:
        self.bus = wishbone.Interface(data_width=32, address_width=address_width, addressing="word")
        self.size = 8 << len(pins["address"])
        bus: Any = self.bus
        asks, upper, none = bus.cyc & bus.stb, bus.adr[0], Constant(0, 4)
        enabled = Mux(bus.we, bus.sel, Constant(0b1111, 4))
        reading = Signal(name="reading")  # the IP has taken the read, and has yet to answer
        self.comb += [
            pins["address"].eq(bus.adr[1:]),
            pins["byteenable"].eq(Cat(Mux(upper, none, enabled), Mux(upper, enabled, none))),
            pins["writedata"].eq(Replicate(bus.dat_w, 2)),
            pins["write"].eq(asks & bus.we),
            pins["read"].eq(asks & ~bus.we & ~reading),
            bus.dat_r.eq(Mux(upper, pins["readdata"][32:], pins["readdata"][:32])),
            bus.ack.eq(pins["readdatavalid"] | pins["write"] & ~pins["waitrequest"]),
        ]
        self.sync += [
            If(pins["readdatavalid"], reading.eq(0)),
            If(pins["read"] & ~pins["waitrequest"], reading.eq(1)),
        ]


CONTROLS = {"axi4": AxiControl, "avalon": AvalonControl}
