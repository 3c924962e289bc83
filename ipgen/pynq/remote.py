"""Runs `board.py` in another Python, and calls it over that process's input and output."""

import contextlib
import shlex
import socket
import subprocess
from collections.abc import Sequence
from importlib import resources
from typing import Any

from ipgen.pynq.board import GREETING, receive, send

_LOADING = 120  # seconds, beyond the time-out: a login, importing PYNQ and loading a bitstream are slow on a Zynq


class RemoteBoard:
    """`call` does what the method of that name does on a `Board`. A failure of the process is an `OSError`."""

    def __init__(self, bitfile: str, shell: Sequence[str], python: str, timeout: float) -> None:
        source = resources.files("ipgen.pynq").joinpath("board.py").read_bytes()
        loader = f"import sys; exec(sys.stdin.buffer.read({len(source)}))"
        self._timeout = timeout
        self._socket, far_end = socket.socketpair()  # unlike a pipe, it has a time-out
        with far_end:
            try:
                command = [*shell, f"{python} -c {shlex.quote(loader)}"]
                self._process = subprocess.Popen(command, stdin=far_end.fileno(), stdout=far_end.fileno())
            except OSError as error:
                self._socket.close()
                raise OSError(f"cannot run {shell[0]}: {error.strerror}") from None
        self._stream = self._socket.makefile("rwb")
        try:
            self._socket.settimeout(timeout + _LOADING)
            with contextlib.suppress(ConnectionError):  # the next call says how it ended
                self._socket.sendall(source)
                while not (line := self._stream.readline()).endswith(GREETING) and line:
                    pass  # a login may print anything
            self.call("load", bitfile)
        except BaseException:
            self.close()
            raise

    def call(self, method: str, *arguments: Any) -> Any:
        self._socket.settimeout(self._timeout + _LOADING * (method in ("load", "reset")))
        try:
            send(self._stream, [method, *arguments])
            error, value = receive(self._stream)
        except TimeoutError:
            raise TimeoutError(f"no answer in {self._socket.gettimeout():g} s") from None
        except (EOFError, ConnectionError):
            raise ConnectionError("the board's Python has ended") from None
        if error:
            raise MemoryError(value) if error == "MemoryError" else OSError(f"{error}: {value}")
        return value

    def close(self) -> None:
        """When its input ends, the process stops any kernel that still has a buffer. It gets the time-out to do so."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        try:
            self._process.wait(self._timeout)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        with contextlib.suppress(OSError), self._socket:
            self._stream.close()
