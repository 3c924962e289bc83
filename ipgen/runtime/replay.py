"""`check=True`: every launch also runs as Python, on copies of its arrays, and the outcomes are compared."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ipgen.activity import Traffic
from ipgen.errors import Mismatch
from ipgen.interface.model import StreamPort
from ipgen.ip import IP
from ipgen.runtime.arrays import relocate
from ipgen.runtime.commands import Command, Device, Launch, Read
from ipgen.runtime.cpu.device import CpuDevice
from ipgen.runtime.streams import from_rows

REASSOCIATED_RTOL = 1e-4


class ReplayedDevice:
    """Kernels that run together share no memory, so a launch can be replayed from its arrays as they are at its start.

    Python runs first: an input that makes it raise is then reported as that, and its work bounds the hardware's.
    """

    def __init__(self, ip: IP, hardware: Device) -> None:
        self._hardware = hardware
        self._python = CpuDevice(ip, count_lines=True)
        self._has_pipes = bool(ip._interface.pipes or ip._interface.streams)
        self._earlier_lines = 0  # of work that the hardware is known to have finished
        self._twins: dict[Command, Command] = {}
        # A pipeline holds a few elements beyond its pipe's depth, so the hardware may finish before Python can.
        self._unchecked: list[tuple[Command, dict[str, np.ndarray]]] = []

    @property
    def cycles(self) -> int:
        return self._hardware.cycles

    def traffic(self) -> dict[int, Traffic]:
        return self._hardware.traffic()

    def expect(self, launch: Launch) -> None:
        self._hardware.expect(launch)

    def start(self, command: Command) -> None:
        self._hardware.start(command)
        if isinstance(command, Launch | Read):
            self._twins[command] = _twin(command)
            self._python.start(self._twins[command])

    def feed(self, port: StreamPort, rows: np.ndarray) -> None:
        self._hardware.feed(port, rows)
        self._python.feed(port, rows)

    def advance(self) -> list[Command]:
        self._python.settle()
        for command, twin in self._twins.items():
            if isinstance(command, Launch) and twin.done:
                command.lines = self._python.lines - self._earlier_lines
        finished = self._hardware.advance()
        for command in finished:
            if (twin := self._twins.pop(command, None)) is not None:
                outcome = _outcome(command)
                self._unchecked.append((twin, outcome if twin.done else {k: v.copy() for k, v in outcome.items()}))
        for twin, outcome in self._unchecked:
            if twin.done:
                _compare(twin, outcome)
        self._unchecked = [(twin, outcome) for twin, outcome in self._unchecked if not twin.done]
        if not self._twins and not self._has_pipes:
            self._earlier_lines = self._python.lines
        return finished

    def close(self, *, orderly: bool) -> None:
        try:
            if orderly and self._unchecked:
                raise Mismatch(f"the hardware finished, but the Python functions cannot: {self._python.deadlock()}")
        finally:
            self._python.close(orderly=orderly)
            self._hardware.close(orderly=orderly)


def _twin(command: Launch | Read) -> Command:
    if isinstance(command, Read):
        return dataclasses.replace(command)
    arrays = command.arrays
    copies = relocate(list(arrays.values()), lambda size, alignment: np.empty(size, np.uint8))
    renamed = {parameter.name: copy for parameter, copy in zip(arrays, copies, strict=True)}
    return dataclasses.replace(command, arguments=command.arguments | renamed)


def _outcome(command: Command) -> dict[str, np.ndarray]:
    """All that a finished command has produced, by the name that a message gives it."""
    if isinstance(command, Read):
        return from_rows(command.port, command.result)
    assert isinstance(command, Launch)
    outcome = {parameter.name: array for parameter, array in command.arrays.items() if parameter.written}
    return outcome if command.result is None else outcome | {"the result": np.asarray(command.result)}


def _compare(twin: Command, hardware: dict[str, np.ndarray]) -> None:
    if isinstance(twin, Launch):
        subject = f"{twin.function.span}: {twin.function.name!r}"
        rtol = twin.rtol if twin.rtol is not None else REASSOCIATED_RTOL * twin.function.reassociate
    else:
        assert isinstance(twin, Read)
        subject, rtol = f"the pipe {twin.port.channel.name!r}", 0.0
    for name, python in _outcome(twin).items():
        for path, got, wanted in _fields(hardware[name], python):
            wrong = ~_agree(got, wanted, rtol)
            if wrong.any():
                index = np.unravel_index(np.argmax(wrong), wrong.shape)
                where = f"{name}{_subscript(index[: python.ndim])}{path}{_subscript(index[python.ndim :])}"
                count = f" ({np.count_nonzero(wrong):,} of {wrong.size:,} differ)" if wrong.ndim else ""
                within = f", beyond rtol={rtol:g}" if rtol and got.dtype.kind == "f" else ""
                raise Mismatch(
                    f"{subject}: {where} is {got[index]!s} in hardware but {wanted[index]!s} in Python{within}{count}"
                )


def _fields(got: np.ndarray, wanted: np.ndarray, path: str = "") -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Records are compared field by field, because their padding means nothing."""
    if wanted.dtype.names is None:
        yield path, got, wanted
    for name in wanted.dtype.names or ():
        yield from _fields(got[name], wanted[name], f"{path}[{name!r}]")


def _agree(got: np.ndarray, wanted: np.ndarray, rtol: float) -> np.ndarray:
    with np.errstate(all="ignore"):
        if wanted.dtype.kind != "f":
            return np.asarray(got == wanted)
        if rtol:
            return np.asarray(np.isclose(got, wanted, rtol=rtol, atol=0, equal_nan=True))
        return np.asarray((got == wanted) & (np.signbit(got) == np.signbit(wanted)) | np.isnan(got) & np.isnan(wanted))


def _subscript(index: tuple[np.intp, ...]) -> str:
    return f"[{', '.join(map(str, index))}]" if index else ""
