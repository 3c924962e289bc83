"""Pipes that leave the IP, as AXI4-Stream or Avalon-ST."""

from typing import Any

from amaranth import Cat, Module, Mux, ResetSignal, Shape, Signal, Value, unsigned
from amaranth.lib import data, stream, wiring

from ipgen.hw import framing
from ipgen.hw.fifo import Fifo
from ipgen.hw.stream_checks import check_input, check_writes
from ipgen.interface.model import StreamPort
from ipgen.interface.pins import Pin, carried_fields, stream_pins
from ipgen.lang.numbers.dtypes import sized_type

_COUNT_PINS = {"tkeep": "keep", "empty": "empty"}  # and their names in the payload


def stream_member(port: StreamPort) -> wiring.Member:
    """An Amaranth stream of the elements' bytes, lowest first. If the pipe has fields, the payload is a struct."""
    fields: dict[str, Any] = {"data": unsigned(port.data_width)}
    if port.counted:
        fields |= {_COUNT_PINS[pin.role]: pin.width for pin in stream_pins(port) if pin.role in _COUNT_PINS}
    fields |= {name: Shape(port.fields[name].bits, port.fields[name].dtype.kind == "i") for name in _wired(port)}
    payload = data.StructLayout(fields) if port.fields else fields["data"]
    return (wiring.In if port.direction == "in" else wiring.Out)(stream.Signature(payload))


def stream_pin(port: StreamPort, outside: Any, pin: Pin) -> Value:
    """The part of that stream which a pin carries."""
    match pin.role:
        case "empty" if not port.counted:
            return Signal(pin.width, name=pin.name)  # a beat is a whole element: a source gives 0, a sink ignores it
        case "tkeep" | "empty":
            return outside.payload[_COUNT_PINS[pin.role]]
        case "tvalid" | "valid":
            return outside.valid
        case "tready" | "ready":
            return outside.ready
        case "tdata" | "data":
            return _data(port, outside.payload)
    parts = [outside.payload[name] for name in carried_fields(port)[pin.role]]
    return parts[0] if len(parts) == 1 and not parts[0].shape().signed else Cat(parts)


def join_stream(m: Module, port: StreamPort, outside: Any, fifo: Fifo) -> None:
    """The pipe's queue registers the port. Nothing crosses during reset, when the queue would lose it."""
    source, sink = (outside, fifo.i) if port.direction == "in" else (fifo.o, outside)
    if not port.counted and not port.implies_first and port.data_width == port.pipe._data_bits:
        m.d.comb += Value.cast(sink.payload).eq(source.payload)
    elif port.direction == "in":
        _receive(m, port, outside, fifo.i.payload)
    else:
        _send(m, port, outside.payload, fifo.o.payload)
        check_writes(m, port.channel, fifo.i)
    awake = ~ResetSignal(allow_reset_less=True)
    m.d.comb += [
        sink.valid.eq(source.valid & awake if sink is outside else source.valid),
        source.ready.eq(sink.ready & awake if source is outside else sink.ready),
    ]


def _data(port: StreamPort, payload: Any) -> Value:
    return payload.data if port.fields else payload


def _wired(port: StreamPort) -> list[str]:
    """The fields that the pins and the queue hold alike."""
    return [name for name in port.fields if name != "count" and not (name == "first" and port.implies_first)]


def _receive(m: Module, port: StreamPort, outside: Any, word: Value) -> None:
    """Null bytes become zero here, so that whatever the source leaves in them reaches no kernel."""
    beat, size, width = outside.payload, port.element_bytes, port.data_width // 8
    parts = {"data": _data(port, beat)[: port.pipe._data_bits]} | {name: beat[name] for name in _wired(port)}
    if port.counted:
        keep = Signal(width, name=f"{port.prefix}_kept")
        count = Signal(port.fields["count"].bits, name=f"{port.prefix}_count")
        if port.bus == "axi4":
            m.d.comb += [keep.eq(beat.keep), count.eq(framing.count_of(keep[::size]))]
        else:
            empty = Signal(range(width), name=f"{port.prefix}_unused")
            if width > 1:
                m.d.comb += empty.eq(Mux(beat.last, beat.empty, 0))  # it means nothing on the other beats
            m.d.comb += keep.eq(~framing.thermometer(empty, width)[::-1])
            m.d.comb += count.eq(framing.count_from_empty(empty, keep, size))
        parts["data"] = Cat(Mux(keep[at], beat.data.word_select(at, 8), 0) for at in range(width))
        parts["count"] = count
        check_input(m, port, outside)
    if port.implies_first:
        parts["first"] = framing.starts_packet(m, port, outside)
    m.d.comb += word.eq(Cat(parts[name] for name in ("data", *port.fields)))


def _send(m: Module, port: StreamPort, beat: Any, word: Value) -> None:
    def field(name: str) -> Value:
        bits = port.pipe._bits_of(name)
        return word[bits.start : bits.stop]

    sized, bits = sized_type(port.dtype), word[: port.pipe._data_bits]
    m.d.comb += _data(port, beat).eq(bits.as_signed() if sized and sized.signed else bits)
    m.d.comb += [beat[name].eq(field(name)) for name in _wired(port)]
    if not port.counted:
        return
    size, lanes = port.element_bytes, port.pipe.lanes or 1
    count = Signal(port.fields["count"].bits, name=f"{port.prefix}_count")
    m.d.comb += count.eq(field("count"))
    if port.bus == "axi4":
        m.d.comb += beat.keep.eq(Cat(kept.replicate(size) for kept in framing.thermometer(count, lanes)))
    elif port.data_width > 8:
        m.d.comb += beat.empty.eq(framing.empty_from_count(count, lanes, size))
