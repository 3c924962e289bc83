"""Writes the SystemVerilog bench round an IP, and names its parts. The models and monitors are in hdl/."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import resources

import jinja2

from ipgen.emit.verilog.printer import QUIET
from ipgen.hw.probes import Probes
from ipgen.interface.model import Interface, MemoryPort
from ipgen.interface.pins import CLOCK, INTERRUPT, RESET_N, PinGroup, pin_groups
from ipgen.ir.attributes import Channel, Global
from ipgen.runtime.rtl.stream_words import payload_pins

TOP = "ipgen_bench"
LONGEST_RUN = 4096  # cycles between two looks by the host
RING_SLOTS = 2 * LONGEST_RUN  # so a stream never waits for the host to refill or empty its ring

_LIBRARY = (
    "stalls",
    "store",
    "space",
    "dram",
    "pcie",
    "timing",
    "monitors",
    "axi_memory",
    "avalon_memory",
    "streams",
    "control",
    "probes",
    "registers",
)


def hdl(name: str) -> str:
    return resources.files("ipgen.runtime.rtl").joinpath("hdl", name).read_text("utf-8")


def _mask(bits: Iterable[object]) -> str:
    """A literal from its bits, the lowest first."""
    digits = "".join("1" if bit else "0" for bit in bits)
    return f"{len(digits)}'b{digits[::-1]}"


@dataclass(frozen=True)
class Part:
    """A model, and the IP's pins that it is joined to."""

    instance: str
    group: PinGroup


class Bench:
    def __init__(self, interface: Interface, probes: Probes) -> None:
        self.interface = interface
        self.probes = probes
        groups = pin_groups(interface)

        def parts(kind: str) -> list[Part]:
            return [Part(f"{kind}{n}", group) for n, group in enumerate(each for each in groups if each.kind == kind)]

        self.control = next(iter(parts("control")), None)
        self.calls, self.memories, self.streams = parts("call"), parts("memory"), parts("stream")
        self.parts = [*parts("control"), *self.calls, *parts("live"), *self.memories, *self.streams]
        # A port has one window for each of these, in this order.
        self.arrays: dict[MemoryPort, list[tuple[int, Global]]] = {bus: [] for bus in interface.buses}
        for index, kernel in enumerate(interface.kernels):
            for parameter in kernel.function.parameters:
                if isinstance(parameter, Global):
                    for bus in interface.port_of[parameter].buses:
                        self.arrays[bus].append((index, parameter))

    def instance_of(self, port: object) -> str:
        """The part that serves a memory port, a stream port, a kernel's call or a live value."""
        return next(part.instance for part in self.parts if part.group.port is port)

    def _waits_round(self, channel: Channel) -> list[list[str]]:
        """The wires for the waits of a pipe within the IP, in the order of `ipgen_pipe_probe`'s ports."""
        inner = [wait for wait in self.probes.waits if wait.channel in self.interface.pipes]
        writes, reads = ([w for w in inner if (w.channel, w.direction) == (channel, way)] for way in ("write", "read"))
        readers = {(wait.kernel, wait.stage) for wait in reads}
        others = [w for w in inner if (w.kernel, w.stage) in readers and w.direction == "read" and w not in reads]
        running = [self.probes.kernels[wait.kernel].running for wait in writes]
        return [*([wait.wire for wait in waits] for waits in (writes, reads, others)), running]

    def text(self) -> str:
        bus = self.interface.bus
        environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
        top = environment.from_string(hdl("bench.sv.j2")).render(
            vars(self),
            users={port: sorted({index for index, _ in arrays}) for port, arrays in self.arrays.items()},
            payload_pins=payload_pins,
            slots=RING_SLOTS,
            mask=_mask,
            waits_round=self._waits_round,
            clock=CLOCK[bus],
            reset_n=RESET_N[bus],
            interrupt=INTERRUPT[bus],
        )
        return "\n".join([f"`define {QUIET}", hdl("common.svh"), *(hdl(f"{name}.sv") for name in _LIBRARY), top])
