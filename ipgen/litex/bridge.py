"""A device for a `Queue`: an IP in a SoC, reached through `litex_server`."""

import bisect
import json
import os
import socket
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from litex.tools.litex_client import RemoteClient

from ipgen.emit.manifest import manifest
from ipgen.errors import DeviceError, LaunchError
from ipgen.ip import IP
from ipgen.runtime import Hardware
from ipgen.runtime.hardware.protocol import LINE, PROBE

_READ_WORDS = 128  # in a request; Etherbone allows 255
_WRITE_WORDS = 8  # in a request, as LiteX's own UART client has it
_POSTED_WORDS = 128  # that may be on their way. A write has no answer, so a read behind many would seem to time out
_RESET_SECONDS = 0.5  # for the SoC's clock to lock again. A request that it misses would hang the server
_SCRATCH = 0x12345678  # in `ctrl_scratch` after a reset
_REBUILD = "help: give the queue the IP that the SoC was built with, and the csr.csv of the bitstream that is loaded"


class _Client(RemoteClient):
    """LiteX's own waits for ever to connect, and reads zeros from a server that has died or been silent for 2 s."""

    def connect(self, timeout: float) -> None:
        self.socket = socket.create_connection((self.host, self.port), timeout)
        self.binded = True
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a read behind a write waits 40 ms
        self._receive_server_info()

    def receive_packet(self, socket: Any, addr_size: int) -> Any:
        begun = time.monotonic()
        if packet := super().receive_packet(socket, addr_size):
            return packet
        if time.monotonic() - begun < socket.gettimeout():
            raise ConnectionError("the server has closed the connection")
        raise TimeoutError(f"no answer in {socket.gettimeout():g} s")


@dataclass
class _Shared:
    """What this process's bridges to one SoC must agree on."""

    users: set["Bridge"] = field(default_factory=set)
    taken: list[tuple[int, int]] = field(default_factory=list)  # sorted starts and ends, also of hung kernels' memory


_SOCS: defaultdict[object, _Shared] = defaultdict(_Shared)  # by the server's address


class Bridge(Hardware):
    """An IP that `add_ip` has put in a SoC. Every buffer location is the same memory.

    Args:
        csr_csv: The map that LiteX wrote with the bitstream.
        host, port: Where `litex_server` listens.
        name: As given to `add_ip`. By default it is the IP's.
        memory: The addresses that arrays may have, from the top down. By default, all of `main_ram`.
        reset: Whether a queue may reset the whole SoC, to reset the IP. Its DRAM must then start by itself.
    """

    def __init__(
        self,
        csr_csv: str | os.PathLike[str],
        host: str = "localhost",
        port: int = 1234,
        *,
        name: str | None = None,
        memory: range | None = None,
        reset: bool = False,
    ) -> None:
        self._path, self._name, self._may_reset = Path(csr_csv), name, reset
        if not (isinstance(port, int) and 0 < port < 1 << 16):
            raise LaunchError(f"port is a whole number from 1 to 65535, not {port!r}")
        try:
            self._client: Any = _Client(host, port, csr_csv=str(self._path))
        except OSError as error:
            raise LaunchError(f"cannot read {self._path}: {error.strerror}") from None
        except (KeyError, ValueError, IndexError):
            raise LaunchError(f"{self._path} is not the csr.csv of a LiteX SoC") from None
        regions = self._client.mems.d.items()
        self._regions = {name: range(region.base, region.base + region.size) for name, region in regions}
        self._ram = self._regions.get("main_ram", range(0))
        self._memory = self._ram if memory is None else self._checked(memory)
        self._l2_bytes = self._client.constants.d.get("config_l2_size", 0)
        self._soc = _Shared()
        self._control = self._posted = 0

    def __str__(self) -> str:
        return f"the LiteX server at {self._client.host}:{self._client.port}"

    def open(self, ip: IP, timeout: float) -> None:
        self.close()
        self._control = self._find(ip)
        try:
            self._client.connect(timeout)
            self._check_identifier()
        except BaseException:
            self.close()
            raise
        self._soc = _SOCS[self._client.socket.getpeername()]
        self._soc.users.add(self)

    def reset(self) -> bool:
        """`ctrl_reset` works only if the SoC's clock generator has a reset, so the scratch register tells."""
        registers = self._client.regs.d
        if not self._may_reset or self._soc.users != {self} or not {"ctrl_reset", "ctrl_scratch"} <= registers.keys():
            return False
        registers["ctrl_scratch"].write(0)
        registers["ctrl_scratch"].read()
        registers["ctrl_reset"].write(1)
        time.sleep(_RESET_SECONDS)
        if registers["ctrl_scratch"].read() != _SCRATCH:
            return False
        self._soc.taken.clear()
        return True

    def read_register(self, offset: int) -> int:
        self._posted = 0
        return self._client.read(self._control + offset)

    def write_register(self, offset: int, value: int) -> None:
        self._post(self._control + offset, [value])

    def allocate(self, location: int, size: int) -> int:
        end = self._memory.stop // LINE * LINE
        for low, high in reversed(self._soc.taken):
            if high <= end - size:
                break
            end = min(end, low)
        if end - size < self._memory.start:
            memory = self._memory
            raise MemoryError(f"its arrays share {len(memory):,} bytes" if memory else "the SoC has no main_ram")
        bisect.insort(self._soc.taken, (end - size, end))
        return end - size

    def free(self, location: int, address: int) -> None:
        del self._soc.taken[bisect.bisect_left(self._soc.taken, (address, address))]

    def read_memory(self, location: int, address: int, size: int) -> bytes:
        self._evict(address, min(size, self._l2_bytes))  # the rest is evicted by the part before it
        return self._read(address, size)

    def write_memory(self, location: int, address: int, data: bytes) -> None:
        words = np.frombuffer(data, "<u4")
        for at in range(0, len(words), _WRITE_WORDS):
            self._post(address + 4 * at, words[at : at + _WRITE_WORDS].tolist())
        cached = min(len(data), self._l2_bytes)
        self._evict(address + len(data) - cached, cached)

    def close(self) -> None:
        self._soc.users.discard(self)
        self._client.close()

    def _post(self, address: int, words: list[int]) -> None:
        self._client.write(address, words)
        self._posted += len(words)
        if self._posted >= _POSTED_WORDS:
            self.read_register(PROBE)

    def _read(self, address: int, size: int) -> bytes:
        words, self._posted = [], 0
        for at in range(address, address + size, 4 * _READ_WORDS):
            words += self._client.read(at, min(_READ_WORDS, (address + size - at) // 4))
        return np.array(words, "<u4").tobytes()

    def _evict(self, address: int, size: int) -> None:
        """The bridge is in front of the L2 cache, and an IP's DRAM port is behind it.

        The cache is direct-mapped and has no flush, but reading the other address of a pair pushes a line out.
        """
        end = address + size if address in self._ram else address
        while address < end:
            part = min(end - address, self._l2_bytes - address % self._l2_bytes)
            self._read(address ^ self._l2_bytes, part)
            address += part

    def _checked(self, memory: range) -> range:
        if not (isinstance(memory, range) and memory and memory.step == 1):
            raise LaunchError(f"memory is a range of addresses, such as range(0x41000000, 0x42000000); not {memory!r}")
        if not any(memory[0] in region and memory[-1] in region for region in self._regions.values()):
            raise LaunchError(f"no region of {self._path} has all of {memory.start:#x} to {memory.stop:#x}")
        return memory

    def _find(self, ip: IP) -> int:
        """The address of its control port."""
        name = self._name or ip.name
        if (region := self._regions.get(f"{name}_control".lower())) is None:
            known = ", ".join(each.removesuffix("_control") for each in self._regions if each.endswith("_control"))
            raise DeviceError(f"{self._path} has no IP named {name!r}; it has: {known or 'none'}\n{_REBUILD}")
        if len(region) < ip._interface.control_bytes or not _has_same_map(ip, self._path.parent):
            raise DeviceError(f"{name!r} in {self._path} has other registers than this {ip.name!r}\n{_REBUILD}")
        return region.start

    def _check_identifier(self) -> None:
        """A SoC may hold its name, and perhaps the time of its build."""
        wanted, base = self._client.constants.d.get("config_identifier"), self._client.bases.d.get("identifier_mem")
        if wanted is None or base is None:
            return
        text = self._read(base, 4 * len(str(wanted).encode()) + 4)[::4].partition(b"\0")[0].decode(errors="replace")
        if text.lower() != str(wanted):
            raise DeviceError(f"the board has the SoC {text!r}, and {self._path} is that of {wanted!r}\n{_REBUILD}")


def _has_same_map(ip: IP, folder: Path) -> bool:
    """Whether the manifest that was written with the SoC, if it is there, has the registers of this IP."""
    for path in (folder / f"{ip.name}.json", folder / "ip" / ip.name / f"{ip.name}.json"):
        try:
            return _register_map(path.read_bytes()) == _register_map(manifest(ip._interface))
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return True


def _register_map(text: str | bytes) -> list[Any]:
    """Only keys that every release writes, since the SoC may have been built by another."""
    content = json.loads(text)
    registers = [
        (kernel["name"], kernel["autorun"], "debug" in kernel, kernel["result"], kernel["registers"])
        for kernel in content["kernels"]
    ]
    arguments = [(each["kind"], each["dtype"]) for kernel in content["kernels"] for each in kernel["arguments"]]
    live = [(each["name"], each["offset"], each["dtype"], each["shape"]) for each in content.get("live", ())]
    return [content["control"]["bus"], registers, arguments, live]
