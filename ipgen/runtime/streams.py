"""The elements of a stream as the host holds them: a row of bytes each, the data and then a byte of markers."""

from typing import Any

import numpy as np

from ipgen.errors import LaunchError
from ipgen.interface.model import Interface, StreamPort
from ipgen.lang.pipe import Pipe

FIRST, LAST = 1, 2


def find_port(interface: Interface, pipe: Pipe, direction: str) -> StreamPort:
    for port in interface.streams:
        if port.channel.pipe is pipe:
            if port.direction != direction:
                kernels, host = ("read", "write") if port.direction == "in" else ("write", "read")
                raise LaunchError(
                    f"the kernels {kernels} the pipe {port.channel.name!r}, so the host can only {host} it"
                )
            return port
    for channel in interface.pipes:
        if channel.pipe is pipe:
            raise LaunchError(f"the pipe {channel.name!r} has both its ends in the IP, so the host cannot reach it")
    raise LaunchError(f"no kernel of {interface.name!r} uses {pipe!r}")


def row_bytes(port: StreamPort) -> int:
    return port.data_width // 8 + 1


def to_rows(port: StreamPort, values: Any, first: Any, last: Any) -> np.ndarray:
    """By default, the values are one packet."""
    name, dtype = port.channel.name, port.dtype
    if isinstance(values, np.ndarray | np.generic) and values.dtype != dtype.base:
        raise LaunchError(f"the pipe {name!r} carries {dtype.base}, not {values.dtype}")
    if not port.packets and (first is not None or last is not None):
        raise LaunchError(f"the pipe {name!r} has no markers; make it with packets=True")
    try:
        untyped = () if isinstance(values, np.ndarray) else np.asarray(values, object).flat
        if dtype.base.kind in "biu" and any(isinstance(value, float | np.floating) for value in untyped):
            raise TypeError("they are not whole numbers")
        data = np.ascontiguousarray(values, dtype.base).reshape(-1).view(np.uint8).reshape(-1, dtype.itemsize)
        rows = np.zeros((len(data), row_bytes(port)), np.uint8)
        rows[:, :-1] = data
        if port.packets:
            position = np.arange(len(rows))
            rows[:, -1] |= _marker(position == 0 if first is None else first, FIRST)
            rows[:, -1] |= _marker(position == len(rows) - 1 if last is None else last, LAST)
    except (TypeError, ValueError, OverflowError) as error:
        raise LaunchError(f"these values or markers do not suit the pipe {name!r}, of {dtype}: {error}") from None
    return rows


def from_rows(port: StreamPort, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The "values" and, with packets, "first" and "last"."""
    columns = {"values": np.frombuffer(bytearray(rows[:, :-1].tobytes()), port.dtype)}
    if port.packets:
        columns |= {"first": rows[:, -1] & FIRST != 0, "last": rows[:, -1] & LAST != 0}
    return columns


def _marker(flags: Any, bit: int) -> np.ndarray:
    return np.ravel(flags).astype(bool) * np.uint8(bit)
