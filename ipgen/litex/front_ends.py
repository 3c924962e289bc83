"""A memory port's pins as a LiteDRAM native port: a command for each word, with its data in the same order.

LiteDRAM takes a write's data only as it gives the DRAM the command, and so does a bridge to Wishbone with its
acknowledgement. From then on a read through any port sees the write. So that is when both front ends say that it has
landed.
"""

from typing import Any

from litedram.frontend.axi import LiteDRAMAXI2Native
from litex.soc.interconnect import axi
from litex.soc.interconnect.stream import SyncFIFO
from migen import If, Mux, Signal

from ipgen.litex.design import Memory
from ipgen.litex.module import Module
from ipgen.litex.pins import BusPins

_IN_FLIGHT = 32  # words: enough to keep the controller's command queue and its data pipeline full


class AxiFrontEnd(Module):
    """LiteDRAM's own front end. After a pulse on `stray`, the next response is an error."""

    def __init__(self, pins: BusPins, memory: Memory, port: Any, stray: Any) -> None:
        bus: Any = axi.AXIInterface(data_width=memory.data_width, address_width=memory.address_width)
        # With room for less than a burst, it would turn to the other direction in the middle of one.
        depth = max(memory.max_burst, _IN_FLIGHT)
        self.bursts = LiteDRAMAXI2Native(bus, port, w_buffer_depth=depth, r_buffer_depth=depth)
        failed = Signal(name="failed")
        self.sync += failed.eq(stray | failed & ~(bus.b.valid & bus.b.ready | bus.r.valid & bus.r.ready))
        self.comb += pins.join_axi(bus, manager=True)
        self.comb += If(failed, pins["bresp"].eq(axi.RESP_DECERR), pins["rresp"].eq(axi.RESP_DECERR))


class AvalonFrontEnd(Module):
    """Avalon has no error response, so `stray` goes unheard.

    An IP without `writeack` takes a write to have landed once it is accepted, and may then raise its interrupt. So the
    last word of its burst waits until it has.
    """

    def __init__(self, pins: BusPins, memory: Memory, port: Any, stray: Any) -> None:
        self.words = SyncFIFO(port.wdata.description, _IN_FLIGHT)
        words: Any = self.words
        command = port.cmd
        left = Signal(len(pins["burstcount"]), name="left")  # commands of a burst that has begun
        following = Signal(len(command.addr), name="following")
        reading = Signal(name="reading")  # that burst is a read, which the IP has finished asking for
        landing = Signal(name="landing")  # the word on the pins has had its command
        count = Signal(len(left), name="count")

        opens, issued = left == 0, command.valid & command.ready
        word_address = pins["address"][(memory.data_width // 8).bit_length() - 1 :]
        holds = command.we & (count == 1) & (not memory.write_ack)
        self.comb += [
            count.eq(Mux(opens, pins["burstcount"], left)),
            command.addr.eq(Mux(opens, word_address, following)),
            command.we.eq(pins["write"] & ~reading),
            command.valid.eq(Mux(command.we, words.sink.ready & ~landing, reading | pins["read"])),
            pins["waitrequest"].eq(Mux(landing, words.source.valid, ~issued | reading | holds)),
            words.sink.valid.eq(issued & command.we),
            words.sink.data.eq(pins["writedata"]),
            words.sink.we.eq(pins["byteenable"]),
            words.source.connect(port.wdata),
            port.rdata.ready.eq(1),
            pins["readdatavalid"].eq(port.rdata.valid),
            pins["readdata"].eq(port.rdata.data),
        ]
        self.sync += [
            If(~words.source.valid, landing.eq(0)),
            If(
                issued,
                left.eq(count - 1),
                following.eq(command.addr + 1),
                reading.eq(~command.we & (count != 1)),
                landing.eq(holds),
            ),
        ]
        if memory.write_ack:
            self.comb += pins["writeack"].eq(port.wdata.valid & port.wdata.ready)


FRONT_ENDS = {"axi4": AxiFrontEnd, "avalon": AvalonFrontEnd}
