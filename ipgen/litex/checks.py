"""Refuses an IP that would not work in a SoC, before the SoC is changed.

That includes what LiteX would refuse, because its own error closes `sys.stderr`.
"""

import warnings
from collections.abc import Iterable
from typing import Any

from litex.soc.integration.soc import SoC

from ipgen.errors import CompileError, CompileWarning, caller_span
from ipgen.interface.options import DATA_WIDTHS
from ipgen.litex.design import IDENTIFIER, Design, Memory

_HIGH = 0x8000_0000  # where most of LiteX's processors have their uncached addresses


def refusal(message: str, remedy: str) -> CompileError:
    return CompileError(message, caller_span(), remedy)


def check_soc(soc: object) -> None:
    if not isinstance(soc, SoC):
        raise refusal(f"{soc!r} is not a LiteX SoC", "write add_ip(soc, ip)")
    if soc.finalized:
        raise refusal("the SoC has been built already", "add the IP first")


def check_name(soc: Any, design: Design, name: str) -> None:
    remedy = "give the IP another name"
    if not isinstance(name, str) or not IDENTIFIER.fullmatch(name):
        raise refusal(f"name={name!r} is not an identifier", remedy)
    interrupts = soc.irq.locs.keys() - {name}  # the SoC's interrupt_map may keep a line for it
    names = (*soc.bus.regions, *soc.bus.slaves, *soc.bus.masters, *interrupts)
    taken = {other.lower() for other in names}
    if hasattr(soc, name) or taken & {name.lower(), f"{name}_control".lower()}:
        raise refusal(f"the SoC already has something named {name!r}", remedy)
    offsets = {f"{design.top}_{kernel}_BASE".upper() for kernel in design.launched if len(design.launched) > 1}
    if design.control and (macro := f"{name}_CONTROL_BASE".upper()) in offsets:
        raise refusal(f"in C, {macro} would be both the IP's address and a kernel's offset", remedy)


def check_modules(design: Design, others: Iterable[Design]) -> None:
    """Verilog has one namespace of modules. The same text twice is only read once."""
    for other in others:
        for module in design.modules.keys() & other.modules.keys():
            if design.sources.get(design.modules[module]) != other.sources.get(other.modules[module]):
                raise refusal(
                    f"the SoC already has another Verilog module named {module!r}, from the IP {other.top!r}",
                    "build one of the IPs with another name=" if module == design.top else "rename one of the modules",
                )


def check_clock(soc: Any, design: Design) -> None:
    if (mhz := soc.sys_clk_freq / 1e6) > design.clock_mhz:
        message = f"{design.top} was built for {design.clock_mhz:g} MHz, and the SoC runs at {mhz:g}"
        warnings.warn(f"{message}; build it with clock_mhz={mhz:g}", CompileWarning, stacklevel=3)


def check_control(soc: Any, name: str) -> None:
    if soc.bus.data_width != 32:
        raise refusal(
            f"the SoC's bus has {soc.bus.data_width} bits, so a read of one register would also read its neighbours, "
            "and reading clears some",
            'give the SoC bus_data_width=32, or build the IP with control="wires"',
        )
    if soc.irq.enabled and name not in soc.irq.locs and len(soc.irq.locs) >= soc.irq.n_locs:
        raise refusal(f"all {soc.irq.n_locs} of the SoC's interrupts are taken", "build several kernels into one IP")


def control_origin(soc: Any, region: str, size: int) -> int:
    """The SoC's `mem_map` may give it. LiteX's own choice can be where the CSRs go, which are only added at the end."""
    csr = soc.mem_map["csr"]
    taken = [(other.origin, other.origin + other.size_pow2) for other in soc.bus.regions.values()]
    taken.append((csr, csr + (4 << soc.csr.address_width)))
    uncached = [(other.origin, other.origin + other.size) for other in soc.bus.io_regions.values()]

    def suits(origin: int) -> bool:
        inside = any(start <= origin and origin + size <= end for start, end in uncached)
        return inside and origin % size == 0 and all(end <= origin or origin + size <= start for start, end in taken)

    if region in soc.mem_map:
        candidates = [soc.mem_map[region]]
    else:
        edges = {_HIGH, *(start for start, _ in uncached), *(end for _, end in taken)}
        candidates = sorted((-(-edge // size) * size for edge in edges), key=lambda origin: (origin < _HIGH, origin))
    for origin in filter(suits, candidates):
        return origin
    remedy = f"set soc.mem_map[{region!r}] to a free, uncached address that is a multiple of {size:#x}"
    raise refusal(f"the SoC has no place for the {size:#x} bytes of {region!r}", remedy)


def check_memory(soc: Any, memory: Memory, *, on_dram: bool) -> None:
    port = f"the memory at buffer_location {memory.buffer_location}"
    if memory.stripe_bytes:
        raise refusal(f"{port} is interleaved over banks, and the SoC's is not", "build the IP without split_banks")
    if memory.waitrequest_allowance:
        raise refusal(
            f"{port} has a waitrequest_allowance, which LiteX's buses lack", "build the IP without that board"
        )
    ram = soc.bus.regions.get("main_ram") or soc.bus.regions.get("sram")
    if ram and not (memory.base < ram.origin + ram.size and ram.origin <= memory.last_address):
        raise refusal(
            f"{port} reaches {memory.base:#x} to {memory.last_address:#x}, and the SoC's RAM is at {ram.origin:#x}",
            f"build the IP with address_width={soc.bus.address_width}, and no board but this SoC's",
        )
    if not on_dram:
        return
    native = soc.sdram.crossbar.controller.data_width
    if native & native - 1 or native > max(DATA_WIDTHS):
        raise refusal(f"the DRAM controller's words have {native} bits, which no port has", 'use memory="bus"')
    if memory.data_width < native:
        raise refusal(
            f"{port} has {memory.data_width} bits, and LiteDRAM hangs on writes narrower than its own {native}",
            f'build the IP with data_width={native}, or give add_ip memory="bus", which is slower',
        )
