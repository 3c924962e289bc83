"""Compares what a command produced in hardware with what it produced as Python."""

from collections.abc import Iterator

import numpy as np

from ipgen.errors import Mismatch
from ipgen.runtime.commands import Command, Launch, Read
from ipgen.runtime.streams import columns_of

REASSOCIATED_RTOL = 1e-4


def tolerance(launch: Launch) -> float:
    return launch.rtol if launch.rtol is not None else REASSOCIATED_RTOL * launch.function.reassociate


def outcome_of(command: Command) -> dict[str, np.ndarray]:
    """All that a finished command has produced, by the name that a message gives it."""
    if isinstance(command, Read):
        return columns_of(command.port, command.result)
    assert isinstance(command, Launch)
    outcome = {parameter.name: array for parameter, array in command.arrays.items() if parameter.written}
    return outcome if command.result is None else outcome | {"the result": np.asarray(command.result)}


def compare(twin: Command, hardware: dict[str, np.ndarray], rtol: float) -> None:
    """Raise `Mismatch` unless the outcome of a command's run as Python is the hardware's."""
    if isinstance(twin, Launch):
        subject = f"{twin.function.span}: {twin.function.name!r}"
    else:
        assert isinstance(twin, Read)
        subject = f"the pipe {twin.port.channel.name!r}"
        if (beats := len(hardware["values"])) != len(twin.result):
            raise Mismatch(f"{subject}: a packet ends after {beats} beats in hardware but {len(twin.result)} in Python")
    for name, python in outcome_of(twin).items():
        compare_arrays(subject, name, hardware[name], python, rtol=rtol)


def compare_arrays(subject: str, name: str, hardware: np.ndarray, python: np.ndarray, *, rtol: float) -> None:
    for path, got, wanted in _fields(hardware, python):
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
