"""Where a host meets an `Int`, a `UInt` or a `Fixed`, and what C needs to scale one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ipgen.emit.c_names import Symbols
from ipgen.emit.dtypes import c_type, members
from ipgen.interface.model import Interface, KernelInterface
from ipgen.ir.attributes import Global
from ipgen.lang.numbers.dtypes import sized_type
from ipgen.lang.numbers.types import Fixed, Sized


class SizedUse(NamedTuple):
    kernel: KernelInterface | None  # for an argument or a result
    name: str  # an ASCII identifier
    type: Sized


def sized_uses(interface: Interface) -> Iterator[SizedUse]:
    """Arguments, arrays' elements and results, then registers, then streams."""
    uses = []
    for kernel in interface.launched:
        for register in kernel.registers:
            dtype = register.drives.dtype if isinstance(register.drives, Global) else kernel.dtype_of(register)
            uses.append((kernel, register.name, dtype))
            if register.role == "return" and kernel.function.returns_tuple:
                uses += [(kernel, f"{register.name}_f{at}", member) for at, member in enumerate(members(dtype))]
    uses += [(None, value.name, value.dtype) for value in interface.live]
    uses += [(None, port.prefix, port.dtype) for port in interface.streams]
    return (SizedUse(kernel, name, sized) for kernel, name, dtype in uses if (sized := sized_type(dtype)))


def c_scale(sized: Sized, stem: str, symbols: Symbols) -> dict[str, Any]:
    """Macros for the widths and, for fixed point that a C integer holds, the functions to and from a double."""
    widths = ("bits", "fraction_bits") if isinstance(sized, Fixed) else ("bits",)
    macros = {symbols.claim(f"{stem}_{key}".upper()): getattr(sized, key) for key in widths}
    if not isinstance(sized, Fixed) or sized.bits > 64:
        return {"type": sized, "macros": macros, "encode": None}
    lowest, highest = sized.min.bits, sized.max.bits
    return {
        "type": sized,
        "macros": macros,
        "encode": symbols.claim(f"{stem}_encode"),
        "decode": symbols.claim(f"{stem}_decode"),
        "raw": c_type(sized.storage),
        "scale": 2.0**sized.fraction_bits,
        "lowest": (float(lowest), f"-{highest} - 1" if lowest else "0"),  # the least int64_t has no literal
        "highest": (float(highest), f"{highest}{'' if sized.signed else 'u'}"),
    }
