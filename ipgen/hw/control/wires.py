"""Calls without a processor: a start/done handshake, with the arguments and the result on pins."""

from typing import Any

from amaranth import Elaboratable, Module, ResetSignal, Signal

from ipgen.hw.control.call import Call


class _Wires(Elaboratable):
    def __init__(self, pins: Any, call: Call) -> None:
        self._pins, self._call = pins, call

    def _module(self) -> Module:
        m, pins, call = Module(), self._pins, self._call
        m.d.comb += [call.clear_error.eq(call.accepted), pins.bus_error.eq(call.bus_error)]
        if call.returns is not None:
            m.d.comb += pins.result.eq(call.result)
        return m

    def _copy_arguments(self) -> list[Any]:
        arguments = self._call.arguments.items()
        return [argument.eq(getattr(self._pins, f"arg_{register.name}")) for register, argument in arguments]


class AxiWires(_Wires):
    """`ap_ctrl_hs`: the caller holds the arguments from `start` until `ready`, which comes with `done` for one cycle.

    If `start` is high in the cycle after that, another call begins.
    """

    job = "A kernel's ap_ctrl_hs handshake"

    def elaborate(self, platform: object) -> Module:
        m, pins, call = self._module(), self._pins, self._call
        m.d.sync += pins.done.eq(call.done)
        m.d.comb += self._copy_arguments()
        m.d.comb += [
            call.requested.eq(pins.start & ~pins.done),
            pins.ready.eq(pins.done),
            pins.idle.eq(~pins.start & ~call.busy & ~pins.done),
        ]
        return m


class AvalonWires(_Wires):
    """Streaming invocation: `start` and `ready_out` hand over the arguments; `done` and `ready_in`, the result."""

    job = "A kernel's streaming start and done handshake"

    def elaborate(self, platform: object) -> Module:
        m, pins, call = self._module(), self._pins, self._call
        finished = Signal()
        m.d.sync += finished.eq(call.done | finished & ~pins.ready_in)
        with m.If(call.accepted):
            m.d.sync += self._copy_arguments()
        m.d.comb += [
            call.requested.eq(pins.start & ~finished),
            pins.ready_out.eq(~call.busy & ~finished & call.ready & ~ResetSignal(allow_reset_less=True)),
            pins.done.eq(finished),
        ]
        return m
