"""Proofs of the control registers, against any host and a kernel that takes any time."""

from typing import Any

import numpy as np
from amaranth import Cat, Signal, Value
from amaranth.lib import wiring

from formal.harness import Harness
from ipgen.errors import Span
from ipgen.hw.control import REGISTERS, Call
from ipgen.interface.control import Avalon, Axi
from ipgen.interface.describe import describe
from ipgen.interface.model import Bus, Interface
from ipgen.interface.options import Options
from ipgen.interface.pins import pin_groups
from ipgen.ir.nodes import Function, Kind, Op, Scalar
from ipgen.ir.types import Range


def axi_registers(h: Harness) -> None:
    bus, _ = _registers(h, "axi4")
    addressed = check_axi_rules(h, bus)
    h.check(addressed == bus.wready + bus.bvalid, "each write has one address, before its data")


def check_axi_rules(h: Harness, bus: Any) -> Signal:
    """Gives the number of writes that have an address and whose response has not been taken."""
    addressed = h.count(bus.awvalid & bus.awready, bus.bvalid & bus.bready, width=2)
    written = h.count(bus.wvalid & bus.wready, bus.bvalid & bus.bready, width=2)
    asked = h.count(bus.arvalid & bus.arready, bus.rvalid & bus.rready, width=2)
    h.check_low_in_reset(Cat(bus.awready, bus.wready, bus.arready))
    h.check(written == bus.bvalid, "each write has one response, after its data")
    h.check(addressed <= 1, "one write is served at a time")
    h.check(asked == bus.rvalid, "each read has one response")
    h.check_stable(bus.bvalid, bus.bready, bus.bresp)
    h.check_stable(bus.rvalid, bus.rready, bus.rdata, bus.rresp)
    h.check(Cat(bus.bresp, bus.rresp) == 0, "every response is OKAY")
    return addressed


def avalon_registers(h: Harness) -> None:
    bus, call = _registers(h, "avalon")
    h.check(~bus.waitrequest, "it waits only in reset")
    h.check(bus.readdatavalid == h.last(bus.read), "each read is answered in the next cycle")
    check_arguments_hold(h, call)


def check_arguments_hold(h: Harness, call: Call) -> None:
    arguments = Cat(*call.arguments.values())
    h.check(arguments == h.last(arguments), "arguments hold still during a call", call.busy & ~call.start)


def done_bit(h: Harness, kind: Bus) -> None:
    """The host sees "done" exactly if a call has ended since it last cleared that."""
    bus, call = _registers(h, kind)
    if kind == "axi4":
        read = h.wire(bus.arvalid & bus.arready)
        status = clear = read & (bus.araddr[2:] == Axi.CONTROL // 4)
        shown = bus.rdata & Axi.DONE
    else:
        status = bus.read & (bus.address == Avalon.STATUS // 8)
        clear = bus.read & (bus.address == Avalon.FINISH_COUNT // 8)
        shown = bus.readdata & Avalon.DONE
    ended = h.last(call.done, call.done | clear)
    h.check(shown.any() == h.last(ended), "done is shown once for each ending, and never lost", h.last(status))
    h.reach(h.last(status) & shown.any())


def _registers(h: Harness, kind: Bus) -> tuple[Any, Call]:
    """The registers of a kernel with one argument and a result."""
    span, dtype = Span("kernel.py", 1), np.dtype("u4")
    argument = Scalar("x", dtype, Op(Kind.INPUT, (), Range.of_bits(32), span), span)
    interface = describe([Function("kernel", span, [argument], [], result_dtype=dtype)], Options(bus=kind))
    bus, call = any_host(h, interface), any_call(h, interface)
    h.add(REGISTERS[kind](bus, Signal(), [call]))
    h.reach(call.done)
    return bus, call


def any_host(h: Harness, interface: Interface) -> Any:
    """The control port's pins, whose inputs the solver drives."""
    [pins] = [group.pins for group in pin_groups(interface) if group.kind == "control"]
    bus = wiring.Signature({pin.role: wiring.Out(pin.width) for pin in pins}).create()
    h.leave_free(*(getattr(bus, pin.role) for pin in pins if pin.direction == "in"))
    return bus


def any_call(h: Harness, interface: Interface) -> Call:
    """Of a kernel that takes any time."""
    h.add(call := Call(interface.kernels[0]))
    running: Value = h.last(call.start, call.start | call.done)
    h.leave_free(call.done, call.value, call.fault)
    h.assume(running | ~call.done)
    h.check(call.busy == running + call.start, "a kernel is started only when it is idle")
    return call
