"""Builds the system of `system.h`, and reaches it as firmware or as PYNQ would."""

import ctypes
import functools
import subprocess
from pathlib import Path

import ipgen
from tests.drivers.pynq_buffer import allocate
from tests.drivers.pynq_model import BASES, load_system

HERE = Path(__file__).parent


@functools.cache
def built(name, kernels, **options):
    return ipgen.build(*kernels, name=name, bus={"axi": "axi4", "avalon": "avalon"}[name], **options)


def build_system(folder, kernels, **options):
    """Fills the folder with both IPs' files, and the system as a shared library."""
    for name in BASES:
        built(name, kernels, **options).write(folder)
        subprocess.run(["verilator", "--cc", "--Mdir", ".", f"{name}.v"], cwd=folder, check=True)
    include = Path(subprocess.check_output(["verilator", "--getenv", "VERILATOR_ROOT"], text=True).strip(), "include")
    # Each unit pays for Verilator's large headers, so there are as few as can be.
    units = {f"{name}.cpp": folder.glob(f"V{name}*.cpp") for name in BASES}
    units["runtime.cpp"] = [include / "verilated.cpp", include / "verilated_threads.cpp", HERE / "system.cpp"]
    for unit, sources in units.items():
        (folder / unit).write_text("".join(f'#include "{source}"\n' for source in sources))
    flags = ["-std=c++17", "-shared", "-fPIC", "-pthread", "-DVL_TIME_CONTEXT"]
    subprocess.run(
        ["c++", *flags, "-I.", f"-I{include}", f"-I{include}/vltstd", *units, "-o", "system.so"], cwd=folder, check=True
    )
    return folder


def run_firmware(folder, name, source, *flags):
    """The lines that it prints."""
    strict = ["-std=c99", "-pedantic", "-O2", "-Wall", "-Wextra", "-Werror"]
    defines = [f"-DIP={name}", f"-DBASE={BASES[name]}", *flags]
    subprocess.run(
        ["cc", *strict, *defines, "-I.", HERE / source, folder / "system.so", "-o", name], cwd=folder, check=True
    )
    return subprocess.run([folder / name], capture_output=True, text=True).stdout.splitlines()


class Pynq:
    """What the driver uses of PYNQ: an IP's `read`, `write` and interrupt, and `allocate`."""

    def __init__(self, folder, name):
        (self.library, self.memory), self.base = load_system(folder), BASES[name]
        self.interrupt = self.kernel_irqs = self
        self.interrupts = 0

    def read(self, offset):
        return self.library.bus_read(self.base + offset)

    def write(self, offset, value):
        assert type(value) is int
        self.library.bus_write(self.base + offset, ctypes.c_uint32(value), 4)

    async def wait(self):
        assert self.library.interrupt_within(self.base, 1000)
        self.interrupts += 1

    def allocate(self, values, dtype, address):
        return allocate(values, dtype, address, self.memory)
