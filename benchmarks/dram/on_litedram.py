"""The cases in a LiteX SoC with no processor: LiteDRAM's controller and its model of a chip, in Verilator."""

import json
import time

import numpy as np
from litex.gen import LiteXModule
from litex.soc.interconnect.csr import CSRStatus
from litex.tools.remote.comm_uart import CommUART
from migen import If

from benchmarks.dram.cases import At
from benchmarks.dram.on_model import Outcome
from ipgen.interface.control import Axi
from ipgen.litex import add_ip
from soc.simulated import SimulatedSoC, Simulation

_PATIENCE = 5_000_000  # cycles for one launch


class Stopwatch(LiteXModule):
    """Counts from the latest write to an IP's registers, which is the one that starts it, until its interrupt."""

    def __init__(self, core):
        self.cycles = CSRStatus(32, name="cycles")
        self.stopped = CSRStatus(1, name="stopped")
        data, cycles = core.control.bus.w, self.cycles.status
        self.comb += self.stopped.status.eq(core.interrupt)
        self.sync += If(data.valid & data.ready, cycles.eq(0)).Elif(~core.interrupt, cycles.eq(cycles + 1))


def run(ip, memory, launches, folder):
    soc = SimulatedSoC(
        cpu=False, bridge=True, dram=memory.chip, dram_width=memory.pins, l2_size=0, clock_mhz=memory.clock_mhz
    )
    core = add_ip(soc, ip)
    soc.stopwatch = Stopwatch(core)
    with Simulation(soc, folder).serving() as port:
        manifest = json.loads((core.folder / f"{ip.name}.json").read_bytes())
        kernels = {kernel["name"]: kernel for kernel in manifest["kernels"]}
        bus = CommUART(f"socket://127.0.0.1:{port}", csr_csv=str(folder / "csr.csv"))
        bus.open()
        control, ram = (soc.bus.regions[name].origin for name in (f"{ip.name}_control", "main_ram"))
        return [_call(bus, control, ram, kernels[launch.kernel.__name__], launch.arguments) for launch in launches]


def _call(bus, control, ram, kernel, arguments):
    base, result = control + kernel["base"], None
    for register in kernel["registers"]:
        if register["role"] != "return":
            value = _value(register, arguments[register["arg"]], ram)
            bus.write(base + register["offset"], [value >> bit & 0xFFFF_FFFF for bit in range(0, register["bits"], 32)])
    bus.write(base + Axi.GLOBAL_INTERRUPT_ENABLE, 1)
    bus.write(base + Axi.INTERRUPT_ENABLE, Axi.ON_DONE)
    bus.write(base + Axi.CONTROL, Axi.START)
    while not bus.regs.stopwatch_stopped.read():
        if bus.regs.stopwatch_cycles.read() > _PATIENCE:
            raise RuntimeError(f"{kernel['name']} has not ended on LiteDRAM after {_PATIENCE:,} cycles")
        time.sleep(0.005)
    cycles = bus.regs.stopwatch_cycles.read()
    for register in kernel["registers"]:
        if register["role"] == "return":
            result = int(np.uint32(bus.read(base + register["offset"])).view(np.int32))
    bus.write(base + Axi.INTERRUPT_STATUS, Axi.ON_DONE)
    return Outcome(cycles, result)


def _value(register, given, ram):
    if not isinstance(given, At):
        return given
    return given.shape[register["axis"]] if register["role"] == "shape" else ram + 4 * given.first
