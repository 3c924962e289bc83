"""All that calls PYNQ.

PYNQ asks for NumPy 1 and ipgen for NumPy 2, so this file is also sent to the board's own Python, where it serves
`remote.py`. It may therefore use only the standard library of Python 3.8, NumPy and PYNQ.
"""

from __future__ import annotations

import atexit
import bisect
import importlib
import json
import os
import sys
from typing import Any

import numpy as np

GREETING = b"ipgen is on the board\n"

_attached: list[Board] = []
_stranded: list[tuple[Any, Any]] = []  # overlays, and buffers that their kernels may still write


class Board:
    """One IP of an overlay, and the buffers that it has been given."""

    def __init__(self, overlay: Any) -> None:
        self._overlay = overlay
        self._mmio: Any = None
        self._buffers: dict[int, Any] = {}  # by address
        self._addresses: list[int] = []  # sorted

    def describe(self) -> dict[str, Any]:
        """Every instance that has registers, by name."""
        overlay = self._overlay
        # Elsewhere a flush copies a whole buffer, and so would undo what a kernel has written to another part of it.
        if not overlay.device.has_capability("MEMORY_MAPPED"):
            raise RuntimeError("this PYNQ does not run on the Zynq itself")
        if not overlay.is_loaded():  # an access to an address that nothing answers would stop the processor
            raise RuntimeError("the overlay is not loaded; call its download()")
        return {
            name: {
                "type": entry["type"],
                "bytes": entry["addr_range"],
                "registers": {key: each["address_offset"] for key, each in entry.get("registers", {}).items()},
            }
            for name, entry in overlay.ip_dict.items()
            if "phys_addr" in entry
        }

    def attach(self, name: str) -> None:
        entry = self._overlay.ip_dict[name]
        self._mmio = _pynq().MMIO(entry["phys_addr"], entry["addr_range"], device=self._overlay.device)
        if self not in _attached:
            _attached.append(self)

    def reset(self) -> bool:
        """PYNQ can only load the whole bitstream again, which must not happen under another queue."""
        if any(other is not self for other in _attached):
            return False
        self._overlay.download()
        _stranded.clear()
        return True

    def read_register(self, offset: int) -> int:
        return int(self._mmio.read(offset))

    def write_register(self, offset: int, value: int) -> None:
        self._mmio.write(offset, value)

    def allocate(self, size: int) -> int:
        try:
            buffer = _pynq().allocate(size, np.uint8, target=self._overlay.device)
        except RuntimeError as error:
            raise MemoryError(str(error)) from None
        address = int(buffer.device_address)
        self._buffers[address] = buffer
        bisect.insort(self._addresses, address)
        return address

    def free(self, address: int) -> None:
        self._addresses.remove(address)
        self._buffers.pop(address).freebuffer()

    def read_memory(self, address: int, size: int) -> bytes:
        part = self._part(address, size)
        part.invalidate()
        return part.tobytes()

    def write_memory(self, address: int, data: bytes) -> None:
        part = self._part(address, len(data))
        part[:] = np.frombuffer(data, np.uint8)
        part.flush()

    def detach(self) -> None:
        """PYNQ frees a buffer when its last reference goes."""
        _stranded.extend((self._overlay, buffer) for buffer in self._buffers.values())
        self._buffers, self._addresses, self._mmio = {}, [], None
        if self in _attached:
            _attached.remove(self)

    def _part(self, address: int, size: int) -> Any:
        start = self._addresses[bisect.bisect(self._addresses, address) - 1]
        return self._buffers[start][address - start : address - start + size]


def _pynq() -> Any:
    return importlib.import_module("pynq")


@atexit.register
def _stop_stranded_kernels() -> None:
    """Linux is about to take their buffers back, and give the memory to someone else."""
    for board in list(_attached):
        board.detach()
    for overlay in {id(overlay): overlay for overlay, _ in _stranded}.values():
        if overlay.is_loaded():
            overlay.download()


def send(stream: Any, values: list[Any]) -> None:
    """A line of JSON. If the last value is bytes, they follow it as they are."""
    data = values[-1] if isinstance(values[-1], bytes) else None
    head = [values, None] if data is None else [values[:-1], len(data)]
    stream.write(json.dumps(head).encode() + b"\n" + (data or b""))
    stream.flush()


def receive(stream: Any) -> list[Any]:
    if not (line := stream.readline()).endswith(b"\n"):
        raise EOFError
    values, size = json.loads(line)
    if size is None:
        return values
    if len(data := stream.read(size)) < size:
        raise EOFError
    return [*values, data]


def serve() -> None:
    """Load the bitstream that the first request names, and then call a `Board`'s methods until the input ends."""
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever PYNQ prints must not be taken for a reply
    replies.write(GREETING)
    replies.flush()
    board = None
    while True:
        try:
            method, *arguments = receive(requests)
        except EOFError:
            return
        try:
            if board is None:
                board, value = Board(_pynq().Overlay(*arguments)), None
            else:
                value = getattr(board, method)(*arguments)
        except Exception as error:
            send(replies, [type(error).__name__, str(error)])
        else:
            send(replies, [None, value])


if __name__ == "__main__":
    serve()
