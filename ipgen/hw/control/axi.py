"""The `ap_ctrl_hs` register map on AXI4-Lite."""

from collections.abc import Iterator, Sequence
from typing import Any

from amaranth import Cat, Const, Elaboratable, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib.memory import Memory

from ipgen.hw.control.call import Call
from ipgen.hw.control.live import LiveBus
from ipgen.hw.control.window import Accesses, Window, any_of, flag, flags
from ipgen.interface.control import BUS_ERROR, Axi

_WORD_BYTES = Axi.WORD_BITS // 8


class AxiRegisters(Elaboratable):
    """Takes a write's address and then its data, as Vitis does. Every response is OKAY. Nothing is taken in reset.

    With live values, an access is taken only once their bus has ended it.
    """

    job = "The control registers, on AXI4-Lite"

    def __init__(self, bus: Any, interrupt: Signal, calls: Sequence[Call], live: LiveBus | None = None) -> None:
        self._bus, self._interrupt, self._calls, self._live = bus, interrupt, calls, live
        self.addressed = Signal(name="addressed")  # a write has given its address, and not yet its data

    def elaborate(self, platform: object) -> Module:
        m, bus = Module(), self._bus
        write, read = Signal(name="write"), Signal(name="read")
        read_data = Signal(Axi.WORD_BITS, reset_less=True)
        addressed = self.addressed
        awake = ~ResetSignal(allow_reset_less=True)
        live = self._live
        m.d.comb += [
            bus.awready.eq(awake & ~addressed & ~bus.bvalid),
            bus.wready.eq(awake & (live.written if live else addressed)),
            bus.arready.eq(awake & (live.fetched if live else ~bus.rvalid)),
            bus.rdata.eq(read_data),
            write.eq(bus.wvalid & bus.wready),
            read.eq(bus.arvalid & bus.arready),
        ]
        m.d.sync += [
            addressed.eq(bus.awvalid & bus.awready | addressed & ~(write if live else bus.wvalid)),
            bus.bvalid.eq(write | bus.bvalid & ~bus.bready),
            bus.rvalid.eq(read | bus.rvalid & ~bus.rready),
        ]

        def hold(name: str, decoded: Value) -> Value:
            held = Signal(len(decoded), name=name, reset_less=True)
            with m.If(bus.awvalid & bus.awready):
                m.d.sync += held.eq(decoded)
            return held

        accesses = Accesses(write, bus.awaddr[2:], hold, bus.wdata, bus.wstrb, read, bus.araddr[2:])
        words, interrupts = [], []
        if live:
            m.d.comb += [
                live.write.eq(addressed & bus.wvalid),
                live.write_address.eq(hold("live_address", bus.awaddr[2:])),
                live.data.eq(bus.wdata),
                live.write_strobes.eq(bus.wstrb),
                live.read.eq(bus.arvalid & ~bus.rvalid),
                live.read_address.eq(bus.araddr[2:]),
                live.read_strobes.eq(-1),
            ]
            words.append(live.word)
        for call in self._calls:
            window = Window(m, accesses, call.kernel, Axi.ARGUMENTS // _WORD_BYTES)
            interrupts.append(window.signal("interrupt"))
            words += [*_handshake(window, call, interrupts[-1]), *_result(window, call), *_arguments(window, call)]
        with m.If(read):
            m.d.sync += read_data.eq(any_of(words))
        m.d.comb += self._interrupt.eq(any_of(interrupts))
        return m


def _handshake(window: Window, call: Call, interrupt: Signal) -> Iterator[Value]:
    """A start that is written during a call is lost, as on Vitis: its bit is still set, and the call's end clears it.

    Queueing it would make a second call of every read-modify-write of this register.
    """
    m, data = window.m, window.accesses.data
    start, done, restart, enabled = (window.signal(name) for name in ("start", "finished", "auto_restart", "gie"))
    sources, pending = window.signal("ier", 2), window.signal("isr", 2)
    started = window.wire("started", window.written(Axi.CONTROL) & flag(data, Axi.START))
    toggled = Mux(window.written(Axi.INTERRUPT_STATUS), data[:2], 0)

    m.d.comb += [call.requested.eq(start), call.clear_error.eq(started & ~start)]
    m.d.sync += [
        start.eq(started | start & (restart | ~call.done)),
        done.eq(call.done | done & ~window.read(Axi.CONTROL)),
        pending.eq(pending ^ toggled | Mux(call.done, sources, 0)),
        interrupt.eq(enabled & pending.any()),
    ]
    with m.If(window.written(Axi.CONTROL)):
        m.d.sync += restart.eq(flag(data, Axi.AUTO_RESTART))
    for offset, register in ((Axi.GLOBAL_INTERRUPT_ENABLE, enabled), (Axi.INTERRUPT_ENABLE, sources)):
        with m.If(window.written(offset)):
            m.d.sync += register.eq(data)

    # Calls never overlap, so the kernel is ready for new arguments exactly when it is done.
    status = {Axi.START: start, Axi.DONE: done, Axi.IDLE: ~start & ~call.busy, Axi.READY: done}
    status |= {Axi.AUTO_RESTART: restart, Axi.INTERRUPT: interrupt, BUS_ERROR: call.bus_error}
    return window.show(
        {
            Axi.CONTROL: flags(status),
            Axi.GLOBAL_INTERRUPT_ENABLE: enabled,
            Axi.INTERRUPT_ENABLE: sources,
            Axi.INTERRUPT_STATUS: pending,
        }
    )


def _result(window: Window, call: Call) -> Iterator[Value]:
    """The result, and in the word after it a valid bit that reading clears."""
    if call.returns is not None:
        after = call.returns.offset + _WORD_BYTES * -(-call.returns.bits // Axi.WORD_BITS)
        valid = window.signal("result_valid")
        window.m.d.sync += valid.eq(call.done | valid & ~window.read(after))
        yield from window.show({call.returns.offset: call.result, after: valid})


def _arguments(window: Window, call: Call) -> Iterator[Value]:
    """Arguments read back from a copy in LUT RAM.

    That is several times smaller than a multiplexer, and the bits that the kernel ignores need no flip-flops.
    """
    m, accesses = window.m, window.accesses
    used: dict[int, int] = {}  # the bytes of each word
    for register, argument in call.arguments.items():
        window.store(register, argument)
        for start in range(0, register.bits // 8, _WORD_BYTES):
            used[(register.offset + start) // _WORD_BYTES] = min(register.bits // 8 - start, _WORD_BYTES)
    if not used:
        return

    def holds(index: Value, lane: int) -> Value:
        words = sum(1 << word for word, size in used.items() if lane < size)
        return Const(words, 1 << len(index)).bit_select(index, 1)

    # The low address bits tell any run of that many words apart, wherever it starts.
    depth = 1 << (max(used) - min(used)).bit_length()
    copy = Memory(shape=Axi.WORD_BITS, depth=depth, init=[], attrs={"ram_style": "distributed"})
    m.submodules[f"{window.name}_arguments"] = copy
    write, read = copy.write_port(granularity=8), copy.read_port(domain="comb")
    m.d.comb += [
        write.addr.eq(accesses.hold(f"{window.name}_write_index", window.write_index)),
        write.data.eq(accesses.data),
        write.en.eq(Mux(window.writing("at_argument", holds(window.write_index, 0)), accesses.strobes, 0)),
        read.addr.eq(window.read_index),
    ]
    lanes = range(_WORD_BYTES)
    yield Cat(Mux(window.addressed & holds(window.read_index, k), read.data[8 * k : 8 * k + 8], 0) for k in lanes)
