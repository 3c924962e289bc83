"""A bare host for the tests: LiteX's own client of the UART bridge, and the registers that a manifest lists."""

import contextlib
import json

import numpy as np
from litex.tools.remote.comm_uart import CommUART

from soc.simulated import Simulation

POLLS = 20_000
BUS_ERROR = 1 << 10


class Host:
    def __init__(self, soc, link):
        self.soc, self.link, self.regs = soc, link, link.regs
        self.ram = link.mems.main_ram.base

    def store(self, address, data):
        self.link.write(address, np.frombuffer(data.tobytes(), "<u4").tolist())

    def load(self, address, size):
        words = []
        for start in range(0, size // 4, 128):
            words += self.link.read(address + 4 * start, min(128, size // 4 - start))
        return np.array(words, "<u4").view(np.uint8)

    def call(self, name, **arguments):
        """Start the IP's first kernel. An array is its address and its length."""
        base, manifest = self._find(name)
        for register in manifest["kernels"][0]["registers"]:
            if register["role"] != "return":
                value = arguments[register["arg"]]
                value = value if register["role"] == "scalar" else value[register["role"] == "shape"]
                words = [value >> shift & 0xFFFF_FFFF for shift in range(0, register["bits"], 32)]
                self.link.write(base + register["offset"], words)
        if manifest["control"]["bus"] == "axi4":
            self.link.write(base + 4, [1, 1])  # enables the interrupt
        self.link.write(base + (0 if manifest["control"]["bus"] == "axi4" else 8), 1)

    def wait(self, name):
        """Returns the status word, and clears the interrupt."""
        base, manifest = self._find(name)
        status = self.until(lambda: (word := self.link.read(base)) & 2 and word)
        if manifest["control"]["bus"] == "axi4":
            self.link.write(base + 12, 1)
        else:
            assert self.link.read(base + 0x30) == 1
        return status

    def result(self, name):
        base, manifest = self._find(name)
        [register] = [each for each in manifest["kernels"][0]["registers"] if each["role"] == "return"]
        words = self.link.read(base + register["offset"], register["bits"] // 32)
        return sum(word << 32 * k for k, word in enumerate(words))

    def until(self, condition):
        for _ in range(POLLS):
            if value := condition():
                return value
        raise TimeoutError

    def _find(self, name):
        core = getattr(self.soc, name)
        manifest = json.loads((core.folder / f"{core._design.top}.json").read_text())
        return getattr(self.link.mems, f"{name}_control").base, manifest


@contextlib.contextmanager
def running(soc, folder):
    with Simulation(soc, folder).serving() as port:
        link = CommUART(f"socket://127.0.0.1:{port}", csr_csv=folder / "csr.csv")
        try:
            yield Host(soc, link)
        finally:
            link.close()
