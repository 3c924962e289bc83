"""A kernel's whole register map, in words."""

from dataclasses import dataclass

from ipgen.emit.phrases import type_name
from ipgen.interface.control import BUS_ERROR, Avalon, Axi
from ipgen.interface.model import Interface, KernelInterface, Register
from ipgen.ir.attributes import Global
from ipgen.lang.numbers.dtypes import dtype_name


@dataclass(frozen=True)
class Entry:
    address: int
    name: str
    bits: int
    meaning: str


def register_map(interface: Interface, kernel: KernelInterface) -> list[Entry]:
    if interface.control != "registers" or kernel.function.autorun:
        return []
    word, fixed = (Axi.WORD_BITS, _AXI) if interface.bus == "axi4" else (Avalon.WORD_BITS, _AVALON)
    entries = [Entry(kernel.base + offset, name, word, meaning) for offset, name, meaning in fixed]
    entries += [
        Entry(kernel.base + register.offset, register.name, register.bits, _meaning(interface, kernel, register))
        for register in kernel.registers
    ]
    return sorted(entries, key=lambda entry: entry.address)


def _meaning(interface: Interface, kernel: KernelInterface, register: Register) -> str:
    if isinstance(register.drives, Global):
        array = register.drives
        return f"address of the {dtype_name(array.dtype)} array, on `{interface.port_of[array].prefix}`"
    if register.role == "shape":
        return f"`{register.arg}.shape[{register.axis}]`"
    if register.axis is not None:
        return f"`item.{register.role}({register.axis})`"
    dtype = kernel.dtype_of(register)
    if register.role == "return" and kernel.function.returns_tuple:
        fields = (dtype.fields or {}).values()
        return f"results: {', '.join(f'{type_name(field[0])} at byte {field[1]}' for field in fields)}"
    return f"{type_name(dtype)} {'result' if register.role == 'return' else 'argument'}"


def _flags(**masks: int) -> str:
    bits = (f"bit {mask.bit_length() - 1} {name.replace('_', ' ')}" for name, mask in masks.items())
    return ", ".join(bits)


_AXI = (
    (
        Axi.CONTROL,
        "control",
        _flags(
            start=Axi.START,
            done=Axi.DONE,
            idle=Axi.IDLE,
            ready=Axi.READY,
            auto_restart=Axi.AUTO_RESTART,
            interrupt=Axi.INTERRUPT,
            bus_error=BUS_ERROR,
        ),
    ),
    (Axi.GLOBAL_INTERRUPT_ENABLE, "global_interrupt_enable", _flags(enable=1)),
    (Axi.INTERRUPT_ENABLE, "interrupt_enable", _flags(done=Axi.ON_DONE, ready=Axi.ON_READY)),
    (Axi.INTERRUPT_STATUS, "interrupt_status", "the same bits; writing 1 toggles one"),
)
_AVALON = (
    (Avalon.STATUS, "status", _flags(done=Avalon.DONE, busy=Avalon.BUSY, bus_error=BUS_ERROR, running=Avalon.RUNNING)),
    (Avalon.START, "start", "write 1 to start"),
    (Avalon.FINISH_COUNT, "finish_count", "calls that have ended; reading clears it, done and the interrupt"),
)
