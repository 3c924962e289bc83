"""A LiteX SoC with LiteDRAM's controller and its model of a DRAM, simulated by Verilator.

soc = SimulatedSoC(cpu=False, bridge=True)
add_ip(soc, ip)
with Simulation(soc, folder).serving() as port:
    ...  # LiteX's UART bridge is at socket://127.0.0.1:{port}, and its map is folder / "csr.csv"
"""

import contextlib
import logging
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from litedram import modules
from litedram.phy.model import SDRAMPHYModel, sdram_module_nphases
from litex.build.generic_platform import Pins, Subsignal
from litex.build.io import CRG
from litex.build.sim import SimPlatform
from litex.soc.cores import cpu as cpus
from litex.soc.cores.uart import RS232PHYModel, UARTBone
from litex.soc.integration import export
from litex.soc.integration.builder import soc_directory
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect.csr import CSRStorage

from ipgen.litex import Core

HERE = Path(__file__).parent
ROM_BYTES = 0x8000
COMPILERS = ("riscv64-unknown-elf-", "riscv64-elf-", "riscv64-linux-gnu-")  # as distributions name them
C_OPTIONS = "-march=rv32im_zicsr -mabi=ilp32 -O2 -Wall -Wextra -ffreestanding -nostdlib -static -fno-pic"
VERILATOR_OPTIONS = "--cc --exe --build --top-module sim --no-timing --output-split 0 -Wno-fatal -Wno-lint -Wno-style"


def byte_port(name):
    """The pads of LiteX's model of a UART, which moves a byte in a cycle."""
    widths = {"valid": 1, "ready": 1, "data": 8}
    pads = [Subsignal(f"{end}_{pad}", Pins(bits)) for end in ("source", "sink") for pad, bits in widths.items()]
    return (name, 0, *pads)


class SimulatedSoC(SoCCore):
    """By default it has the memory of a ULX3S.

    Args:
        cpu: A VexRiscv with a ROM, an SRAM, a timer and a console.
        bridge: LiteX's UART bridge, as a master of the bus.
        dram: The name of one of `litedram.modules`, or None for no DRAM.
        dram_width: The DRAM's data pins. The controller's word has that many bits on SDR, and 8 times as many on DDR3.
        l2_size: The bytes of LiteX's write-back cache in front of the DRAM, or 0.
        options: For `SoCCore`.
    """

    def __init__(
        self, *, cpu=True, bridge=False, dram="MT48LC16M16", dram_width=16, l2_size=8192, clock_mhz=50, **options
    ):
        logging.basicConfig(level=logging.WARNING)  # or LiteX logs every step
        pads = [("clock", 0, Pins(1)), ("exited", 0, Pins(1)), ("status", 0, Pins(8))]
        platform = SimPlatform("SIM", [*pads, byte_port("serial"), byte_port("bridge")])
        clock = clock_mhz * 1e6
        if cpu:
            options = {"cpu_type": "vexriscv", "uart_name": "sim", "integrated_rom_size": ROM_BYTES} | options
        else:
            options = {"cpu_type": None, "with_uart": False, "with_timer": False, "integrated_sram_size": 0} | options
        super().__init__(platform, clock, **options)
        self.crg = CRG(platform.request("clock"))
        if not cpu:
            platform.request("serial")  # the harness drives the same pins of every SoC

        # A write to this register ends the simulation, with that status.
        self.exit = CSRStorage(8, name="exit")
        self.comb += [platform.request("exited").eq(self.exit.re), platform.request("status").eq(self.exit.storage)]

        bridge_pads = platform.request("bridge")
        if bridge:
            self.uartbone = UARTBone(RS232PHYModel(bridge_pads), clock)
            self.bus.add_master("uartbone", self.uartbone.wishbone)
        if dram is not None:
            chip = getattr(modules, dram)
            module = chip(clock, f"1:{sdram_module_nphases[chip.memtype]}")
            self.sdrphy = SDRAMPHYModel(module, data_width=dram_width, clk_freq=clock)
            self.add_sdram("sdram", phy=self.sdrphy, module=module, l2_cache_size=l2_size)


class Simulation:
    """Builds a `SimulatedSoC` in `folder`: the IPs, the Verilog, `csr.csv`, the C headers and the simulator."""

    def __init__(self, soc, folder, *, jobs=1):
        self.soc, self.folder = soc, Path(folder).absolute()
        (self.folder / "generated").mkdir(parents=True, exist_ok=True)
        soc.platform.output_dir = str(self.folder)
        if soc.cpu_type is not None:
            soc.rom.mem.init = [0]  # so that the Verilog reads a file, which `load` replaces
        soc.finalize()
        self._write_maps()
        self._write_verilog()
        self._verilate(jobs)

    def load(self, *sources, flags=()):
        """Compile C files, with `runtime.c` and every IP's driver in reach, into the ROM."""
        prefix = compiler_prefix()
        folders = [self.folder, HERE, Path(soc_directory, "software/include"), Path(cpus.__path__[0], "vexriscv")]
        folders += [core.folder for core in vars(self.soc).values() if isinstance(core, Core)]
        run_tool(
            self.folder,
            *(f"{prefix}gcc", *C_OPTIONS.split(), *flags, *(f"-I{folder}" for folder in folders)),
            *("-T", HERE / "runtime.ld", "-Wl,--build-id=none", HERE / "runtime.c"),
            *(*(Path(source).absolute() for source in sources), "-o", "firmware.elf"),
        )
        run_tool(self.folder, f"{prefix}objcopy", "-O", "binary", "firmware.elf", "firmware.bin")
        image = (self.folder / "firmware.bin").read_bytes()
        words = np.frombuffer(image + bytes(-len(image) % 4), "<u4")
        (self.folder / "sim_rom.init").write_text("".join(f"{word:08x}\n" for word in words))

    def run(self, cycles, **options):
        """Run until the firmware exits. The status is the firmware's, or 124 if `cycles` pass first."""
        return subprocess.run([self._program, "cycles", str(cycles)], cwd=self.folder, text=True, **options)

    @contextlib.contextmanager
    def serving(self):
        """Run, with the bridge's bytes on a TCP port of 127.0.0.1, and give that port. It takes a client at a time."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}  # it also ends when its input closes
        with subprocess.Popen([self._program, "serve"], cwd=self.folder, text=True, **pipes) as process:
            try:
                yield int(process.stdout.readline())
            finally:
                process.kill()

    @property
    def _program(self):
        return self.folder / "Vsim"

    def _write_maps(self):
        """As LiteX's builder does, which would also want the BIOS's C library."""
        soc = self.soc
        files = {
            "csr.csv": export.get_csr_csv(soc.csr_regions, soc.constants, soc.mem_regions),
            "generated/csr.h": export.get_csr_header(soc.csr_regions, soc.constants, soc.mem_regions["csr"].origin),
            "generated/mem.h": export.get_mem_header(soc.mem_regions),
            "generated/soc.h": export.get_soc_header(soc.constants),
            "generated/regions.ld": export.get_linker_regions(soc.mem_regions),
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def _write_verilog(self):
        fragment = self.soc.get_fragment()
        self.soc.platform.finalize(fragment)
        with contextlib.chdir(self.folder):
            self.soc.platform.get_verilog(fragment, name="sim", regular_comb=False).write("sim.v")

    def _verilate(self, jobs):
        """In a temporary folder, because Verilator's makefile cannot take a path with a space."""
        sources = [self.folder / "sim.v", HERE / "harness.cpp", *(path for path, *_ in self.soc.platform.sources)]
        with tempfile.TemporaryDirectory() as scratch:
            copies = [f"{number}_{Path(source).name}" for number, source in enumerate(sources)]
            for source, copy in zip(sources, copies, strict=True):
                shutil.copyfile(source, Path(scratch, copy))
            make = ["-j", str(jobs), "-MAKEFLAGS", "OPT_FAST=-O1 OPT_GLOBAL=-O0"]
            run_tool(scratch, "verilator", *VERILATOR_OPTIONS.split(), *make, *copies)
            shutil.move(Path(scratch, "obj_dir/Vsim"), self._program)


def run_tool(folder, *command):
    result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed:\n" + "\n".join(result.stdout.splitlines()[-40:]))


def compiler_prefix():
    for prefix in COMPILERS:
        if shutil.which(f"{prefix}gcc"):
            return prefix
    raise RuntimeError(f"no RISC-V compiler is on PATH, such as {COMPILERS[0]}gcc; `make soc` installs one")
