"""Proofs of a control port with live registers, against any legal host and a kernel that writes at any time.

They are inductions, so beside the rules they state invariants of the design's own registers.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from amaranth import Cat, Const, Mux, ResetSignal, Signal, Value

from formal.control import any_call, any_host, check_arguments_hold, check_axi_rules
from formal.harness import Harness
from formal.stores import follow_element, held_in
from ipgen import Register, kernel, u16, u32, u64
from ipgen.frontend import compile_kernel
from ipgen.hw.control import REGISTERS
from ipgen.hw.live import LiveValues
from ipgen.interface.describe import describe
from ipgen.interface.model import Bus, Interface
from ipgen.interface.options import Options

_ACCESS_CYCLES = 7


@dataclass(frozen=True)
class _Access:
    """A read or a write at the port's pins. It is `offered` until it is `taken`. Addresses count words."""

    offered: Value
    taken: Value
    address: Value
    strobes: Value
    data: Value  # of a read, in the cycle after it is taken


class _Port:
    """An IP's control port, and a scalar and a table whose elements end inside their second word.

    The proofs follow one element of the table: its `index`, and the `value` that it has in each cycle.
    """

    def __init__(self, h: Harness, kind: Bus, ram: bool = False) -> None:
        # Three leave an address with nothing at it. A RAM of four is still filling when the first write could land.
        self.h, interface = h, _interface(kind, elements=4 if ram else 3)
        self.scalar, self.table = interface.live
        self.bus, self.call = any_host(h, interface), any_call(h, interface)
        self.read, self.write = (_axi_host if kind == "axi4" else _avalon_host)(h, self.bus)
        self.word_bytes = len(self.write.strobes)
        with held_in(ram=ram):
            values = LiveValues(interface)
            self.store = list(values.stores.values())[-1]
            self.index, self.value = follow_element(h, self.store, writers=1)
            self.live: Any = values.bus(self.bus)
            self.registers: Any = REGISTERS[kind](self.bus, Signal(), [self.call], self.live)
            for design in (self.registers, self.live, *values.stores.values()):
                h.add(design)
        if kind == "axi4":  # invariants, for the inductions
            addressed = self.registers.addressed
            h.check(~(addressed & self.bus.bvalid), "no address is taken while a response waits")
            h.check(self.live.write_address == self.write.address, "a write's address is kept", addressed)

    @property
    def first_word(self) -> Value:
        return self.table.offset // self.word_bytes + 2 * self.index

    def bytes_of(self, access: _Access) -> Value:
        """Which bytes of the element the access enables."""
        lanes = Cat(Mux(access.address == self.first_word + word, access.strobes, 0) for word in range(2))
        return self.h.wire(lanes[: self.table.dtype.itemsize])

    def is_here(self, access: _Access) -> Value:
        """Whether the address is of the element."""
        return self.h.wire(access.address[1:] == self.first_word[1:])

    def is_elsewhere(self, access: _Access) -> Value:
        """Whether it is of any other live element."""
        address = access.address * self.word_bytes
        live = Cat((address >= value.offset) & (address < value.end) for value in (self.scalar, self.table)).any()
        return self.h.wire(live & ~self.is_here(access))


def axi_rules(h: Harness) -> None:
    port = _Port(h, "axi4")
    bus, addressed = port.bus, check_axi_rules(h, port.bus)
    h.check(addressed == port.registers.addressed + bus.bvalid, "each write has one address")
    h.check(addressed & ~bus.bvalid, "a write's address comes before its data", bus.wready)
    for access in (port.read, port.write):  # one of the other kind may go first
        _check_taken_within(h, access, 2 * _ACCESS_CYCLES)
    h.reach(bus.bvalid & bus.rvalid)


def avalon_rules(h: Harness) -> None:
    port = _Port(h, "avalon")
    h.check_low_in_reset(~port.bus.waitrequest)
    h.check(port.bus.readdatavalid == h.last(port.read.taken), "each read is answered once, a cycle after it is taken")
    h.check(port.read.offered | port.write.offered, "only what is offered is acted on", ~port.bus.waitrequest)
    check_arguments_hold(h, port.call)
    for access in (port.read, port.write):
        _check_taken_within(h, access, _ACCESS_CYCLES)
    h.reach(port.bus.readdatavalid & port.call.busy)


def whole_reads(h: Harness, kind: Bus, ram: bool = False, invariants: bool = True) -> None:
    """From a read of an element's first byte to that of its last, all words are of one instant within the first read.

    A read of another live element ends that run. Any other access may come between, and so may the kernel's writes.
    Without `invariants` it is no induction, but then a planted fault must show at the pins.
    """
    port = _Port(h, kind, ram)
    read, here = port.read, port.is_here(port.read)
    touched = port.bytes_of(read)
    in_run = h.last(here & ~touched[-1], read.taken & (here | port.is_elsewhere(read)))
    begins = h.wire(here & (touched[0] | ~in_run))

    # The design says at which instant it looks. That must be while the host waits for the read.
    looks = h.wire(port.store.host_reads & read.offered & begins)
    h.check(h.last(looks, looks | read.taken), "a run starts with a look at the element", read.taken & begins)
    seen = h.last(port.value, looks)
    answered, word = h.last(read.taken & here), h.last(read.address[0])
    expected = Cat(seen, Const(0, len(read.data))).word_select(word, len(read.data))
    h.check(read.data == expected, "the words of an element are of one instant", answered)
    h.reach(answered & h.last(~begins & touched[-1]) & (seen[-1] != port.value[-1]))
    if invariants:
        live, settled = port.live, ~port.live._step[3:].any()
        has_copy = live._has_copy & (live._copied == port.first_word)
        h.check(has_copy == in_run, "the copy is of this element just during a run", settled)
        h.check(live._copy == seen, "the copy is of the instant", settled & in_run)


def whole_writes(h: Harness, kind: Bus, ram: bool = False) -> None:
    """An element changes once, during the write of its last byte, to the bytes that the host has written to it.

    A write to another live element forfeits the bytes before it. `follow_element` checks what the kernel then reads.
    """
    port = _Port(h, kind, ram)
    write, host = port.write, port.store.host
    touched = port.bytes_of(write)
    lands = h.wire(host.enable & (host.element == port.index))
    landed = h.last(lands & ~write.taken, lands | write.taken)
    h.check(write.offered & touched[-1] & ~landed, "only the write of its last byte changes an element, once", lands)
    h.check(landed, "a write ends only when the kernels can see it", write.taken & touched[-1])

    forfeits, given = h.wire(write.taken & port.is_elsewhere(write)), []
    for byte, enabled in enumerate(touched):
        lane, kept = write.data.word_select(byte % port.word_bytes, 8), h.wire(write.taken & enabled)
        is_staged, staged, taken = h.last(kept, kept | forfeits), h.last(lane, kept), host.data.word_select(byte, 8)
        given.append(h.wire(enabled | is_staged))
        h.check(taken == Mux(enabled, lane, staged), "it takes all its bytes at once", lands & given[-1])
        h.check(taken == staged, "a byte waits for its element's last", is_staged & ~port.live._step[2:].any())
    h.check(~landed, "nothing lands between accesses", ~port.live._step.any())
    h.reach(write.taken & landed & Cat(given).all())


def _check_taken_within(h: Harness, access: _Access, cycles: int) -> None:
    waited = Signal(range(cycles + 1))
    h.m.d.sync += waited.eq(Mux(access.offered & ~access.taken, waited + 1, 0))
    h.check(waited < cycles, "an access is taken in time, whatever its address")


def _axi_host(h: Harness, bus: Any) -> tuple[_Access, _Access]:
    """An access counts as offered once the host has given all of it, and has taken the response to the one before."""
    h.assume_stable(bus.awvalid, bus.awready, bus.awaddr)
    h.assume_stable(bus.wvalid, bus.wready, bus.wdata, bus.wstrb)
    h.assume_stable(bus.arvalid, bus.arready, bus.araddr)
    reads = h.wire(bus.arvalid & bus.arready)
    writes = h.wire(bus.wvalid & bus.wready)
    address = h.last(bus.awaddr[2:], bus.awvalid & bus.awready)
    read = _Access(h.wire(bus.arvalid & ~bus.rvalid), reads, bus.araddr[2:], Const(0b1111), bus.rdata)
    offered = h.wire(bus.wvalid & ~bus.awready & ~bus.bvalid & ~ResetSignal())
    return read, _Access(offered, writes, address, bus.wstrb, bus.wdata)


def _avalon_host(h: Harness, bus: Any) -> tuple[_Access, _Access]:
    h.assume(~(bus.read & bus.write))
    h.assume_stable(bus.read | bus.write, ~bus.waitrequest, bus.read, bus.address, bus.byteenable, bus.writedata)
    read = _Access(bus.read, h.wire(bus.read & ~bus.waitrequest), bus.address, bus.byteenable, bus.readdata)
    return read, _Access(bus.write, h.wire(bus.write & ~bus.waitrequest), bus.address, bus.byteenable, bus.writedata)


def _interface(kind: Bus, elements: int) -> Interface:
    record = np.dtype([("low", u32 if kind == "axi4" else u64), ("high", u16)])
    scalar, table = Register(record, name="scalar"), Register(record, (1, 2), shape=elements, name="table")

    @kernel
    def steered(x: u32) -> u16:
        return scalar.value["high"] + table[x]["high"]

    return describe([compile_kernel(steered)], Options(bus=kind))
