"""Every pin of an IP's top module. The Verilog, the packaging and the testbenches all take their names from here."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ipgen.errors import CompileError
from ipgen.interface.control import Avalon, Axi
from ipgen.interface.live import LiveValue
from ipgen.interface.model import Interface, KernelInterface, MemoryPort, StreamPort
from ipgen.interface.names import KEYWORDS

Direction = Literal["in", "out"]
Shapes = Mapping[str, tuple[Direction, int]]  # by role

CLOCK = {"axi4": "ap_clk", "avalon": "clock"}
RESET_N = {"axi4": "ap_rst_n", "avalon": "resetn"}
INTERRUPT = {"axi4": "interrupt", "avalon": "kernel_irqs"}
CONTROL = {"axi4": "s_axi_control", "avalon": "csr_ring_root_avs"}


@dataclass(frozen=True)
class Pin:
    name: str
    direction: Direction
    width: int
    role: str  # the bus specification's name for it, in lower case: "araddr", "tvalid", "waitrequest"


@dataclass(frozen=True)
class PinGroup:
    """The pins of one bus interface.

    With `control="wires"`, a "call" is one kernel's handshake and arguments, and "live" is a register or a debug word.
    """

    kind: Literal["clock", "reset", "interrupt", "control", "call", "live", "memory", "stream"]
    name: str
    pins: tuple[Pin, ...]
    port: MemoryPort | StreamPort | KernelInterface | LiveValue | None = None

    def __getitem__(self, role: str) -> Pin:
        return {pin.role: pin for pin in self.pins}[role]

    @property
    def bus_pins(self) -> tuple[Pin, ...]:
        """The pins that a bus's specification has a role for. `writeack` is an addition of Intel's shells."""
        return () if self.kind in ("call", "live") else tuple(pin for pin in self.pins if pin.role != "writeack")


def pin_groups(interface: Interface) -> tuple[PinGroup, ...]:
    """The IP's pins, in the order of the top module's ports."""
    bus = interface.bus
    groups = [
        PinGroup("clock", CLOCK[bus], (Pin(CLOCK[bus], "in", 1, "clk"),)),
        PinGroup("reset", RESET_N[bus], (Pin(RESET_N[bus], "in", 1, "reset_n"),)),
    ]
    if interface.control == "registers":
        groups.append(PinGroup("interrupt", INTERRUPT[bus], (Pin(INTERRUPT[bus], "out", 1, "irq"),)))
        groups.append(PinGroup("control", CONTROL[bus], _prefixed(CONTROL[bus], bus, _control(interface))))
    else:
        groups += [_call(kernel, bus, alone=len(interface.launched) == 1) for kernel in interface.launched]
        groups += map(_live, interface.live)
    for port in interface.buses:
        groups.append(PinGroup("memory", port.prefix, memory_pins(port), port))
    for port in interface.streams:
        groups.append(PinGroup("stream", port.prefix, stream_pins(port), port))

    names = Counter([interface.name, *(pin.name for group in groups for pin in group.pins)])
    for name, count in names.items():
        if count > 1:
            raise CompileError(
                f"the top module would have two things named {name!r}",
                help="rename the IP, or the kernel, argument, pipe or register that the name comes from",
            )
    return tuple(groups)


def memory_pins(port: MemoryPort) -> tuple[Pin, ...]:
    return _prefixed(port.prefix, port.bus, _axi_memory(port) if port.bus == "axi4" else _avalon_memory(port))


def stream_pins(port: StreamPort) -> tuple[Pin, ...]:
    return _prefixed(port.prefix, port.bus, _stream(port))


def carried_fields(port: StreamPort) -> dict[str, list[str]]:
    """By role, the fields that a pin carries as they are, lowest first. The count is in TKEEP or `empty` instead."""
    first, last = ("tuser", "tlast") if port.bus == "axi4" else ("startofpacket", "endofpacket")
    markers = {first: ["first"], last: ["last"]} if port.packets else {}
    return markers | {role: [field.name for field in fields] for role, fields in port.sideband_pins.items()}


def _prefixed(prefix: str, bus: str, shapes: Shapes) -> tuple[Pin, ...]:
    spell = str.upper if bus == "axi4" else str.lower
    return tuple(Pin(f"{prefix}_{spell(role)}", *shape, role) for role, shape in shapes.items())


def _going(direction: Direction, **widths: int) -> dict[str, tuple[Direction, int]]:
    return {role: (direction, width) for role, width in widths.items()}


def _handshaken(name: str, direction: Direction, **widths: int) -> dict[str, tuple[Direction, int]]:
    shapes = _going(direction, **widths, valid=1) | _going("in" if direction == "out" else "out", ready=1)
    return {name + role: shape for role, shape in shapes.items()}


def _control(interface: Interface) -> Shapes:
    address = (interface.control_bytes - 1).bit_length()
    if interface.bus == "avalon":
        word = Avalon.WORD_BITS
        inputs = _going("in", address=address - 3, read=1, write=1, writedata=word, byteenable=word // 8)
        return inputs | _going("out", readdata=word, readdatavalid=1, waitrequest=1)
    return (
        _handshaken("aw", "in", addr=address)
        | _handshaken("w", "in", data=Axi.WORD_BITS, strb=Axi.WORD_BITS // 8)
        | _handshaken("b", "out", resp=2)
        | _handshaken("ar", "in", addr=address)
        | _handshaken("r", "out", data=Axi.WORD_BITS, resp=2)
    )


def _axi_memory(port: MemoryPort) -> Shapes:
    """All five channels, as Vitis has them. Those of an unused direction stay idle."""
    request = dict(id=1, addr=port.address_width, len=8, size=3, burst=2, lock=1, cache=4, prot=3, qos=4, region=4)
    return (
        _handshaken("aw", "out", **request)
        | _handshaken("w", "out", data=port.data_width, strb=port.data_width // 8, last=1)
        | _handshaken("b", "in", id=1, resp=2)
        | _handshaken("ar", "out", **request)
        | _handshaken("r", "in", id=1, data=port.data_width, resp=2, last=1)
    )


def _avalon_memory(port: MemoryPort) -> Shapes:
    width = port.data_width
    count = (port.max_burst - 1).bit_length() + 1
    command = _going(
        "out", address=port.address_width, read=1, write=1, writedata=width, byteenable=width // 8, burstcount=count
    )
    acknowledgement = _going("in", writeack=1) if port.write_ack else {}
    return command | _going("in", readdata=width, readdatavalid=1, waitrequest=1) | acknowledgement


def _stream(port: StreamPort) -> Shapes:
    data = port.data_width
    fields = {role: sum(port.fields[name].bits for name in names) for role, names in carried_fields(port).items()}
    if port.bus == "axi4":
        keep = dict(keep=data // 8) if port.counted else {}
        return _handshaken("t", port.direction, data=data, **keep, **{role[1:]: bits for role, bits in fields.items()})
    if port.packets and data > port.symbol_bits:
        fields["empty"] = (data // 8 - 1).bit_length()  # it counts bytes, so a beat of one byte has none
    return _handshaken("", port.direction, data=data, **fields)


def _call(kernel: KernelInterface, bus: str, *, alone: bool) -> PinGroup:
    """An argument's role is `arg_<register name>`."""
    prefix = "" if bus == "axi4" and alone else f"{kernel.name}_"
    if bus == "axi4":
        own, handshake = f"{prefix}ap_", _going("in", start=1) | _going("out", ready=1, done=1, idle=1)
    else:
        own, handshake = f"{prefix}streaming_", _going("in", start=1, ready_in=1) | _going("out", ready_out=1, done=1)
    pins = [Pin(own + role, *shape, role) for role, shape in (handshake | _going("out", bus_error=1)).items()]
    for register in kernel.registers:
        if register.role == "return":
            pins.append(Pin(f"{own}return", "out", kernel.pin_bits(register), "result"))
        else:
            pins.append(Pin(f"{prefix}arg_{register.name}", "in", kernel.pin_bits(register), f"arg_{register.name}"))
    return PinGroup("call", kernel.name, tuple(pins), kernel)


def _live(value: LiveValue) -> PinGroup:
    """A scalar is an output if a kernel writes it, and else an input. A table has the port of a RAM."""
    if not value.shape:
        name = f"{value.name}_value" if value.name in KEYWORDS else value.name
        return PinGroup(
            "live", value.name, (Pin(name, "in" if value.writer is None else "out", value.bits, "value"),), value
        )
    inputs = _going("in", address=max((value.size - 1).bit_length(), 1), read=1, write=1, writedata=value.bits)
    shapes = inputs | _going("out", readdata=value.bits, ready=1)
    return PinGroup(
        "live", value.name, tuple(Pin(f"{value.name}_{role}", *shapes[role], role) for role in shapes), value
    )
