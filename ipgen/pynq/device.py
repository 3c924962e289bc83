"""The `Hardware` protocol on a `Board`, in this process or in another."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from ipgen.errors import LaunchError
from ipgen.ip import IP
from ipgen.pynq.board import Board
from ipgen.pynq.identity import find_instance
from ipgen.pynq.remote import RemoteBoard
from ipgen.runtime import Hardware

_PIECE = 1 << 20  # bytes in one call, so that a long copy is not taken for a lost link


class _Device(Hardware):
    """Every buffer location is the processor's DRAM."""

    def __init__(self, name: str | None) -> None:
        self._name = name

    @abstractmethod
    def _call(self, method: str, *arguments: Any) -> Any:
        """Call a method of the `Board`."""

    def open(self, ip: IP, timeout: float) -> None:
        self._call("attach", find_instance(ip._interface, self._call("describe"), self._name))

    def reset(self) -> bool:
        return self._call("reset")

    def read_register(self, offset: int) -> int:
        return self._call("read_register", offset)

    def write_register(self, offset: int, value: int) -> None:
        self._call("write_register", offset, value)

    def allocate(self, location: int, size: int) -> int:
        return self._call("allocate", size)

    def free(self, location: int, address: int) -> None:
        self._call("free", address)

    def read_memory(self, location: int, address: int, size: int) -> bytes:
        pieces = range(0, size, _PIECE)
        return b"".join(self._call("read_memory", address + at, min(size - at, _PIECE)) for at in pieces)

    def write_memory(self, location: int, address: int, data: bytes) -> None:
        for at in range(0, len(data), _PIECE):
            self._call("write_memory", address + at, data[at : at + _PIECE])


class PynqDevice(_Device):
    """An IP in a `pynq.Overlay` of this process.

    Args:
        name: The IP's key in `overlay.ip_dict`. It is needed only if there are several instances, or a wrapper.
        reset: Whether a queue may download the overlay again, to reset the IP. That resets all else in it too.
    """

    def __init__(self, overlay: Any, name: str | None = None, *, reset: bool = True) -> None:
        if not hasattr(overlay, "ip_dict"):
            raise LaunchError(f"PynqDevice takes a pynq.Overlay, not {overlay!r}; RemotePynqDevice takes a path")
        super().__init__(name)
        self._board, self._may_reset = Board(overlay), reset
        self._bitfile = os.path.basename(overlay.bitfile_name)

    def __str__(self) -> str:
        return f"PYNQ's {self._bitfile}"

    def reset(self) -> bool:
        return self._may_reset and super().reset()

    def close(self) -> None:
        self._board.detach()

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self._board, method)(*arguments)
        except RuntimeError as error:  # PYNQ has no errors of its own
            raise OSError(str(error)) from error


class RemotePynqDevice(_Device):
    """An IP in a bitstream that PYNQ's own Python loads, afresh for each queue. It needs nothing of ipgen's.

    Args:
        bitfile: The path of the `.bit` file on the board, with its `.hwh` beside it.
        name: As for `PynqDevice`.
        shell: A command that runs its last argument in a shell on the board, such as `["ssh", "root@pynq"]`.
        python: What that shell must run to get a Python that has PYNQ, as root.
    """

    def __init__(
        self,
        bitfile: str | os.PathLike[str],
        name: str | None = None,
        *,
        shell: Sequence[str] = ("sh", "-c"),
        python: str = "python3",
    ) -> None:
        if not isinstance(bitfile, str | os.PathLike):
            raise LaunchError(f"RemotePynqDevice takes the path of a bitstream, not {bitfile!r}")
        if isinstance(shell, str) or not shell:
            raise LaunchError(f'shell is a command as a list of words, such as ["ssh", "root@pynq"], not {shell!r}')
        super().__init__(name)
        self._bitfile, self._shell, self._python = os.fspath(bitfile), shell, python
        self._board: RemoteBoard | None = None

    def __str__(self) -> str:
        return f"PYNQ's {self._bitfile} (through {' '.join(self._shell)})"

    def open(self, ip: IP, timeout: float) -> None:
        self.close()
        try:
            self._board = RemoteBoard(self._bitfile, self._shell, self._python, timeout)
            super().open(ip, timeout)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        board, self._board = self._board, None
        if board:
            board.close()

    def _call(self, method: str, *arguments: Any) -> Any:
        assert self._board is not None
        return self._board.call(method, *arguments)
