"""Compares what a command produced in hardware with what it produced as Python."""

from collections.abc import Mapping

import numpy as np

from ipgen.errors import Mismatch
from ipgen.runtime.commands import Command, Launch, Read
from ipgen.runtime.elements import field_at, fields_of, identical
from ipgen.runtime.streams import columns_of
from ipgen.runtime.tolerance import Tolerance


def outcome_of(command: Command) -> dict[str, np.ndarray]:
    """All that a finished command has produced, by the name that a message gives it."""
    if isinstance(command, Read):
        return columns_of(command.port, command.result)
    assert isinstance(command, Launch)
    outcome = {parameter.name: array for parameter, array in command.arrays.items() if parameter.written}
    return outcome if command.result is None else outcome | {"the result": np.asarray(command.result)}


def compare(twin: Command, hardware: dict[str, np.ndarray], tolerances: Mapping[str, Tolerance]) -> None:
    """Raise `Mismatch` unless a command's outcome as Python is the hardware's. What has no tolerance must be exact."""
    if isinstance(twin, Launch):
        subject = f"{twin.function.span}: {twin.function.name!r}"
    else:
        assert isinstance(twin, Read)
        subject = f"the pipe {twin.port.channel.name!r}"
        if (beats := len(hardware["values"])) != len(twin.result):
            raise Mismatch(f"{subject}: a packet ends after {beats} beats in hardware but {len(twin.result)} in Python")
    python = (twin.arguments if isinstance(twin, Launch) else {}) | outcome_of(twin)
    for name, array in hardware.items():
        compare_arrays(subject, name, array, python[name], tolerances.get(name, Tolerance()))


def compare_arrays(subject: str, name: str, hardware: np.ndarray, python: np.ndarray, tolerance: Tolerance) -> None:
    tolerance.weigh(python)
    for path in fields_of(python.dtype):
        got, wanted = field_at(hardware, path), field_at(python, path)
        with np.errstate(all="ignore"):
            wrong = np.asarray(tolerance.refuses(path, got, wanted, ~identical(got, wanted)))
        if wrong.any():
            index = np.unravel_index(np.argmax(wrong), wrong.shape)
            field = "".join(f"[{key!r}]" for key in path)
            where = f"{name}{_subscript(index[: python.ndim])}{field}{_subscript(index[python.ndim :])}"
            count = f" ({np.count_nonzero(wrong):,} of {wrong.size:,} differ)" if wrong.ndim else ""
            beyond = f", beyond {limit}" if (limit := tolerance.limit(wanted.dtype)) else ""
            raise Mismatch(
                f"{subject}: {where} is {got[index]!s} in hardware but {wanted[index]!s} in Python{beyond}{count}"
            )


def _subscript(index: tuple[np.intp, ...]) -> str:
    return f"[{', '.join(map(str, index))}]" if index else ""
