"""Messages about malformed beats, for whoever simulates the Verilog. Synthesis sees none of this."""

from typing import Any

from amaranth import Cat, Format, Module, Print, Value

from ipgen.interface.model import StreamPort
from ipgen.interface.names import identifier
from ipgen.ir.attributes import Channel

COMPLAINT = "ipgen: error: "  # how each message starts


def check_writes(m: Module, channel: Channel, writes: Any) -> None:
    """Watch the stream from a kernel into a pipe. The frontend makes any count that is out of range 0."""
    pipe = channel.pipe
    if pipe is None or "count" not in pipe._fields:
        return
    count, last = (writes.payload[bits.start : bits.stop] for bits in map(pipe._bits_of, ("count", "last")))
    subject = f"a kernel wrote to the pipe {identifier(channel.name)}"
    with m.If(writes.valid & writes.ready):
        with m.If(count == 0):
            complain(m, f"{subject} with a count that is not from 1 to {pipe.lanes}, or is above the elements given")
        with m.Elif((count != pipe.lanes) & ~last):
            complain(m, f"{subject} a beat of {{}} elements in {pipe.lanes} lanes, but only a last may be short", count)


def check_input(m: Module, port: StreamPort, outside: Any) -> None:
    """Watch the TKEEP or `empty` that a neighbour drives."""
    beat, size, width = outside.payload, port.element_bytes, port.data_width // 8
    if port.bus == "axi4":
        pin, shown = beat.keep, "TKEEP {:x}"
        rules = {
            "keeps no byte": pin == 0,
            "has a gap": (pin[1:] & ~pin[:-1]).any(),
            "keeps part of an element": pin != Cat(kept.replicate(size) for kept in pin[::size]),
            "is short before TLAST": ~pin.all() & ~beat.last,
        }
    elif width > 1:
        pin, shown = beat.empty, "empty {}"
        partial = pin[: size.bit_length() - 1] if size.bit_count() == 1 else ~pin.matches(*range(0, width, size))
        rules = {
            "leaves no byte": beat.last & (pin >= width),
            "leaves part of an element": beat.last & (pin < width) & partial.any(),
        }
    else:
        return
    for rule, broken in rules.items():
        with m.If(outside.valid & outside.ready & broken):
            complain(m, f"protocol violation on {port.prefix}: {shown} {rule}", pin)


def complain(m: Module, text: str, *values: Value) -> None:
    m.d.sync += Print(Format(COMPLAINT + text, *values))
