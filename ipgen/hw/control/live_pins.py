"""The live values on pins, for an IP with no control bus."""

from typing import Any

from amaranth import Const, Module, ResetSignal, Signal

from ipgen.hw.control.debug import Word
from ipgen.hw.register_store import RegisterStore
from ipgen.interface.live import LiveValue


def join_pins(m: Module, value: LiveValue, shown: RegisterStore | Word, pins: Any) -> None:
    if isinstance(shown, Word):
        m.d.comb += pins.value.eq(shown.value)
    elif value.shape:
        _join_table(m, value, shown, pins)
    elif value.writer is None:
        m.d.comb += [shown.host.enable.eq(shown.cell(0) != pins.value), shown.host.data.eq(pins.value)]
    else:
        m.d.comb += pins.value.eq(shown.cell(0))


def _join_table(m: Module, value: LiveValue, store: RegisterStore, pins: Any) -> None:
    """A RAM's port with registered inputs: `readdata` has the element two cycles after its `read`."""
    inside = Signal(name=f"{value.name}_inside")
    m.d.comb += [
        inside.eq(pins.ready & (pins.address < value.size)),
        pins.ready.eq(store.ready & ~ResetSignal(allow_reset_less=True)),
        pins.readdata.eq(store.host_word),
    ]
    m.d.sync += [
        store.host.enable.eq(pins.write & inside),
        store.host_reads.eq(pins.read & inside),
        store.host.data.eq(pins.writedata),
    ]
    if not isinstance(store.host.element, Const):
        m.d.sync += store.host.element.eq(pins.address)
