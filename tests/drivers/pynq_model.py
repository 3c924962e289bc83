"""Stands in for the package `pynq`, on the Verilated system. It follows PYNQ 3.1.2's `overlay.py`, `mmio.py`,
`pl_server/embedded_device.py` and `metadata/ip_dict_view.py`.

A "bitstream" is the folder that `build_system` has filled. It has the instances `axi_0` and `avalon_0`.
"""

import ctypes
import itertools
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from tests.drivers.pynq_buffer import LINE, buffer_at

BASES = {"axi": 0x100000, "avalon": 0x200000}
MEMORY_BYTES = 4096
ADDRESS_RANGE = 0x20000
CYCLES_PER_ACCESS = 16  # that the fabric runs while Python gets round to one
JUNK = 0xA5


def load_system(folder):
    """The library, and its memory."""
    library = ctypes.CDLL(str(Path(folder, "system.so")))
    library.bus_read.restype = ctypes.c_uint32
    return library, np.ctypeslib.as_array((ctypes.c_uint8 * MEMORY_BYTES).in_dll(library, "memory"))


class EmbeddedDevice:
    """Buffers lie as close together as a cache allows, where PYNQ gives each its own pages, and start out as junk."""

    def __init__(self, folder):
        self.library, self.memory = load_system(folder)
        self.capabilities = {"REGISTER_RW": False, "MEMORY_MAPPED": True}
        self.timestamp, self._clock = "", itertools.count(1)
        self.taken = {}  # the size of each buffer, by its address
        self.addresses = range(0, MEMORY_BYTES, LINE)
        self.syncs_whole = True
        self.downloads = 0

    def has_capability(self, capability):
        return self.capabilities.get(capability, False)

    def download(self, bitstream):
        self.library.fabric_reset()
        self.downloads += 1
        self.timestamp = bitstream.timestamp = str(next(self._clock))

    def allocate(self, shape, dtype):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        for address in self.addresses:
            clashes = any(start < address + size and address < start + used for start, used in self.taken.items())
            if not clashes and address + size <= self.addresses.stop:
                self.taken[address] = size
                self.memory[address : address + size] = JUNK
                buffer = buffer_at(shape, dtype, address, self.memory, syncs_whole=self.syncs_whole)
                buffer.on_free = self.taken.pop
                return buffer
        raise RuntimeError("BO allocation failed: std::bad_alloc")


def allocate(shape, dtype="u4", target=None):
    return target.allocate(shape, dtype)


class MMIO:
    def __init__(self, base_addr, length=4, device=None):
        self.base_addr, self.length, self.device = base_addr, length, device

    def read(self, offset=0):
        return self.device.library.bus_read(self._address(offset))

    def write(self, offset, data):
        if type(data) is not int:
            raise ValueError("Data type must be int or bytes.")
        self.device.library.bus_write(self._address(offset), ctypes.c_uint32(np.uint32(data)), 4)

    def _address(self, offset):
        if offset % 4:
            raise MemoryError("Unaligned access: offset must be multiple of 4.")
        if not 0 <= offset < self.length:
            raise IndexError(offset)
        self.device.library.system_run(CYCLES_PER_ACCESS)
        return self.base_addr + offset


class Overlay:
    def __init__(self, bitfile_name, download=True):
        folder = Path(bitfile_name).parent
        if not (folder / "system.so").exists():
            raise OSError(f"Bitstream file {bitfile_name} does not exist.")
        self.bitfile_name, self.device, self.timestamp = str(bitfile_name), EmbeddedDevice(folder), ""
        # Vivado takes an IP's type and registers from its component.xml. The Avalon one would need a wrapper.
        component = ElementTree.parse(folder / "component.xml").getroot()
        registers = {
            each.findtext("{*}name"): {"address_offset": int(each.findtext("{*}addressOffset"))}
            for each in component.iterfind(".//{*}register")
        }
        vlnv = ":".join(component.findtext(f"{{*}}{part}") for part in ("vendor", "library", "name", "version"))
        self.ip_dict = {
            "axi_0": _entry(vlnv, BASES["axi"], registers),
            "avalon_0": _entry("xilinx.com:module_ref:avalon:1.0", BASES["avalon"], {}),
            "ps7_0": {"type": "xilinx.com:ip:processing_system7:5.5"},
        }
        if download:
            self.download()

    def download(self):
        self.device.download(self)

    def is_loaded(self):
        return bool(self.timestamp) and self.timestamp == self.device.timestamp


def _entry(vlnv, address, registers):
    return {"type": vlnv, "phys_addr": address, "addr_range": ADDRESS_RANGE, "registers": registers}
