"""A stream port as a LiteX endpoint. Its fields are the same on both buses, so any two IPs can be joined."""

from typing import Any

from litex.soc.interconnect.stream import Endpoint
from migen import Constant, If, Mux, Signal

from ipgen.litex.design import Stream
from ipgen.litex.module import Module
from ipgen.litex.pins import Pins

_ROLES = {
    "axi4": {"data": "tdata", "valid": "tvalid", "ready": "tready", "first": "tuser", "last": "tlast"},
    "avalon": {"data": "data", "valid": "valid", "ready": "ready", "first": "startofpacket", "last": "endofpacket"},
}


class StreamPort(Module):
    """The payload of `endpoint` is `data`, then `keep` if a beat may be short, and then the pipe's sidebands."""

    def __init__(self, pins: Pins, stream: Stream) -> None:
        self._incoming = stream.direction == "in"
        counted, data_bytes = bool(stream.packets and stream.lanes), stream.data_width // 8
        layout = [("data", stream.data_width), *[("keep", data_bytes)] * counted]
        layout += [(name, sideband.bits) for name, sideband in stream.sidebands.items()]
        self.endpoint = Endpoint(layout, name=stream.prefix)
        endpoint: Any = self.endpoint

        carriers = {name: pins.take(name) for name in dict.fromkeys(each.port for each in stream.sidebands.values())}
        for name, sideband in stream.sidebands.items():
            self._join(carriers[sideband.port][sideband.offset :][: sideband.bits], getattr(endpoint, name))

        bus, roles = pins.of_bus(stream.bus, stream.prefix), _ROLES[stream.bus]
        for field in ("data", "valid", "first", "last"):
            if roles[field] in bus:
                self._join(bus[roles[field]], getattr(endpoint, field))
        self._join(endpoint.ready, bus[roles["ready"]])
        if stream.packets and roles["first"] not in bus and not self._incoming:
            self._imply_first(endpoint)

        empty = bus.get("empty")  # without lanes it stays 0, and a beat of one byte has none
        if "tkeep" in bus:
            self._join(bus["tkeep"], endpoint.keep)
        elif counted and not self._incoming:
            whole = Constant(2**data_bytes - 1)
            self.comb += endpoint.keep.eq(whole if empty is None else Mux(endpoint.last, whole >> empty, whole))
        elif counted and empty is not None:
            self.comb += [If(endpoint.keep[k], empty.eq(data_bytes - 1 - k)) for k in range(data_bytes)]

    def _join(self, pin: Any, field: Any) -> None:
        self.comb += pin.eq(field) if self._incoming else field.eq(pin)

    def _imply_first(self, endpoint: Any) -> None:
        """A sideband has its pin."""
        ended = Signal(reset=1, name="ended")
        self.sync += If(endpoint.valid & endpoint.ready, ended.eq(endpoint.last))
        self.comb += endpoint.first.eq(ended)
