"""Version 5 of oneAPI's register map, on a 64-bit Avalon agent."""

from collections.abc import Iterator, Sequence
from typing import Any

from amaranth import Elaboratable, Module, ResetSignal, Signal, Value

from ipgen.hw.control.call import Call
from ipgen.hw.control.live import LiveBus
from ipgen.hw.control.window import Accesses, Window, any_of, flags
from ipgen.interface.control import BUS_ERROR, Avalon


class AvalonRegisters(Elaboratable):
    """Answers a read in the next cycle. It waits during reset and, with live values, until their bus has ended."""

    job = "The control registers, on Avalon-MM"

    def __init__(self, bus: Any, interrupt: Signal, calls: Sequence[Call], live: LiveBus | None = None) -> None:
        self._bus, self._interrupt, self._calls, self._live = bus, interrupt, calls, live

    def elaborate(self, platform: object) -> Module:
        m, bus = Module(), self._bus
        write, read, waits = bus.write, bus.read, ResetSignal(allow_reset_less=True)
        words, interrupts = [], []
        if live := self._live:
            m.d.comb += [
                live.write.eq(write),
                live.write_address.eq(bus.address),
                live.write_strobes.eq(bus.byteenable),
            ]
            m.d.comb += [live.read.eq(read), live.read_address.eq(bus.address), live.read_strobes.eq(bus.byteenable)]
            m.d.comb += live.data.eq(bus.writedata)
            write, read, waits = live.written, live.fetched, waits | ~(live.written | live.fetched)
            words.append(live.word)
        accesses = Accesses(
            write, bus.address, lambda _, decoded: decoded, bus.writedata, bus.byteenable, read, bus.address
        )
        for call in self._calls:
            window = Window(m, accesses, call.kernel, Avalon.ARGUMENTS * 8 // Avalon.WORD_BITS)
            interrupts.append(window.signal("finished"))
            words += _kernel_map(window, call, interrupts[-1])

        read_data = Signal(Avalon.WORD_BITS, reset_less=True)
        with m.If(read):
            m.d.sync += read_data.eq(any_of(words))
        m.d.sync += bus.readdatavalid.eq(read)
        m.d.comb += [
            bus.readdata.eq(read_data),
            bus.waitrequest.eq(waits),
            self._interrupt.eq(any_of(interrupts)),
        ]
        return m


def _kernel_map(window: Window, call: Call, done: Signal) -> Iterator[Value]:
    """One start can wait behind the running call. The arguments are copied when its turn comes."""
    m = window.m
    for register, argument in call.arguments.items():
        staged = window.signal(f"next_{register.name}", register.bits, reset_less=True)
        window.store(register, staged)
        with m.If(call.accepted):
            m.d.sync += argument.eq(staged)

    waiting = window.signal("waiting")
    started = window.wire("started", window.written(Avalon.START) & window.accesses.data[0])
    m.d.sync += waiting.eq(started | waiting & ~call.accepted)
    m.d.comb += [call.requested.eq(waiting), call.clear_error.eq(started & ~call.busy & ~waiting)]

    # Unlike the vendor's, the count neither wraps nor loses a call that ends as it is read.
    finishes = window.signal("finishes", Avalon.FINISH_COUNT_BITS)
    with m.If(window.read(Avalon.FINISH_COUNT)):
        m.d.sync += [finishes.eq(call.done), done.eq(call.done)]
    with m.Elif(call.done & ~finishes.all()):
        m.d.sync += [finishes.eq(finishes + 1), done.eq(1)]

    status = {Avalon.DONE: done, Avalon.BUSY: waiting, Avalon.RUNNING: call.busy, BUS_ERROR: call.bus_error}
    values = {Avalon.STATUS: flags(status) | Avalon.VERSION, Avalon.FINISH_COUNT: finishes}
    return window.show(values | ({call.returns.offset: call.result} if call.returns else {}))
