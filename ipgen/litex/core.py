"""`add_ip`, and the LiteX module that it adds."""

import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

from litex.soc.integration.soc import SoCRegion
from migen import ClockSignal, ResetSignal

from ipgen.ip import IP
from ipgen.litex import checks
from ipgen.litex.control import CONTROLS
from ipgen.litex.design import Design, load_design
from ipgen.litex.memories import BusMaster, DramPort
from ipgen.litex.module import Module
from ipgen.litex.pins import Pins
from ipgen.litex.streams import StreamPort


class Core(Module):
    """An IP in the `sys` domain. `add_ip` makes it.

    Attributes:
        streams: Each stream port as a LiteX endpoint, by its pipe's name.
        pins: With `control="wires"`, the handshakes, arguments, results and live values, by their names in the Verilog.
        interrupt: High while the IP interrupts. None with wires.
    """

    def __init__(self, platform: Any, design: Design, pins: Pins, *, known: set[bytes]) -> None:
        """`known` has the Verilog that the SoC's other IPs bring."""
        self._platform, self._design = platform, design
        self._files = [file for file, text in design.sources.items() if text not in known]
        self.specials += pins.instance
        self.comb += [pins.take(design.clock).eq(ClockSignal()), pins.take(design.reset_n).eq(~ResetSignal())]
        self.interrupt = pins.take(design.interrupt) if design.interrupt else None
        ports = {stream.prefix: StreamPort(pins, stream) for stream in design.streams}
        self.submodules += ports.values()
        self.streams = {name: port.endpoint for name, port in ports.items()}
        self.pins = pins.free

    @property
    def folder(self) -> Path:
        """Where the IP's files are. One that came from `ipgen.build` is written there when the SoC is built."""
        if isinstance(origin := self._design.origin, Path):
            return origin.parent
        return Path(self._platform.output_dir or Path("build", self._platform.name), "ip", self._design.top)

    def do_finalize(self) -> None:
        """Only now has LiteX's builder said where its output goes."""
        if isinstance(origin := self._design.origin, IP):
            origin.write(self.folder)
        for file in self._files:
            self._platform.add_source(str(self.folder / file))


def add_ip(
    soc: Any,
    ip: IP | str | os.PathLike[str],
    *,
    name: str | None = None,
    memory: Literal["dram", "bus"] | None = None,
) -> Core:
    """Add an IP to a LiteX SoC, after the SoC's RAM: its registers, its interrupt and its memory ports.

    Args:
        ip: What `ipgen.build` returns, or the path of the `NAME.json` that it writes.
        name: Of the module `soc.NAME`, the region `NAME_control` and the interrupt. By default it is the IP's.
        memory: "dram" gives each memory port a LiteDRAM port of its own, past the L2 cache. "bus" makes each a master
            of the SoC's bus, which reaches any address but is slower. By default it is "dram" if the SoC has one.

    Raises:
        CompileError: The IP would not work in this SoC, which is then left as it was.
    """
    checks.check_soc(soc)
    design = load_design(ip)
    name = design.top if name is None else name
    others = [module._design for module in vars(soc).values() if isinstance(module, Core)]
    on_dram = _on_dram(soc, memory)
    checks.check_name(soc, design, name)
    checks.check_modules(design, others)
    checks.check_clock(soc, design)
    for port in design.memories:
        checks.check_memory(soc, port, on_dram=on_dram)

    pins = Pins(design, name)
    known = {text for other in others for text in other.sources.values()}
    core = Core(soc.platform, design, pins, known=known)
    if design.control:
        control = CONTROLS[design.bus](pins.of_bus(design.bus, design.control), soc.bus.address_width)
        _add_control(soc, core, name, control)
    for port in design.memories:
        label = f"gmem{port.buffer_location}"
        if on_dram:
            core.add_module(label, DramPort(pins, port, soc.sdram.crossbar, soc.bus.regions["main_ram"]))
        else:
            bus = getattr(soc, "dma_bus", soc.bus)  # a processor with coherent DMA has a bus for that
            core.add_module(label, master := BusMaster(pins, port, bus.address_width))
            bus.add_master(f"{name}_{label}", master.bus)
    soc.add_module(name, core)
    return core


def _on_dram(soc: Any, memory: str | None) -> bool:
    has_dram = hasattr(getattr(soc, "sdram", None), "crossbar") and "main_ram" in soc.bus.regions
    if memory not in ("dram", "bus", None):
        raise checks.refusal(f"memory={memory!r} is unknown", 'give "dram" or "bus"')
    if memory == "dram" and not has_dram:
        raise checks.refusal("the SoC has no DRAM", 'call its add_sdram first, or give add_ip memory="bus"')
    return has_dram and memory != "bus"


def _add_control(soc: Any, core: Core, name: str, control: Any) -> None:
    region = f"{name}_control"
    checks.check_control(soc, name)
    origin = checks.control_origin(soc, region, control.size)
    core.add_module("control", control)
    soc.bus.add_slave(region, control.bus, SoCRegion(origin=origin, size=control.size, cached=False))
    if soc.irq.enabled:
        # LiteX takes an interrupt from `ev.irq`. The IP has its own status and enable, so it needs no EventManager.
        core.ev = SimpleNamespace(irq=core.interrupt)
        soc.irq.add(name, use_loc_if_exists=True)
