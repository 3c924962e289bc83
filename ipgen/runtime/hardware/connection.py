"""A queue's hold on a `Hardware`: every call passes through here, and its failures become ipgen's errors."""

import contextlib
import operator
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from ipgen.errors import DeviceError, Error, LaunchError
from ipgen.ip import IP
from ipgen.runtime.hardware.protocol import Hardware

T = TypeVar("T")

_METHODS = [name for name in vars(Hardware) if not name.startswith("_")]
_OPEN: weakref.WeakValueDictionary[int, "Connection"] = weakref.WeakValueDictionary()  # by the id of the hardware


def checked_hardware(device: Any) -> Hardware:
    missing = [name for name in _METHODS if not callable(getattr(device, name, None))]
    if isinstance(device, type) or len(missing) > len(_METHODS) // 2:
        raise LaunchError(f"device must be 'rtl', 'cpu' or an object that follows ipgen.Hardware, not {device!r}")
    if missing:
        raise LaunchError(f"the device lacks {', '.join(missing)}; write them, or subclass ipgen.Hardware")
    return device


def name_of(hardware: Hardware) -> str:
    kind = type(hardware)
    return kind.__name__ if kind.__str__ is object.__str__ else str(hardware)


class Connection:
    """Once a call has failed, the two ends may be out of step, so no later one is made."""

    word_bytes = 4

    def __init__(self, hardware: Hardware, ip: IP, timeout: float) -> None:
        self.name = name_of(hardware)
        if id(hardware) in _OPEN:
            raise LaunchError(f"{self.name} is in use by another queue; end that one's `with` block first")
        self._hardware = hardware
        self._failure: str | None = None
        try:
            hardware.open(ip, timeout)
        except OSError as error:
            raise DeviceError(f"cannot reach {self.name}: {_reason(error)}") from error
        _OPEN[id(hardware)] = self

    @property
    def is_up(self) -> bool:
        return self._failure is None

    def reset(self) -> bool:
        return bool(self._call(self._hardware.reset))

    def read(self, offset: int) -> int:
        return operator.index(self._call(self._hardware.read_register, offset))

    def write(self, offset: int, word: int) -> None:
        self._call(self._hardware.write_register, offset, word)

    def allocate(self, location: int, size: int) -> int:
        try:
            return operator.index(self._call(self._hardware.allocate, location, size))
        except MemoryError as error:
            place = f"at buffer_location {location} of {self.name}"
            raise LaunchError(f"out of memory: no room for {size:,} bytes {place}: {_reason(error)}") from None

    def free(self, location: int, address: int) -> None:
        self._call(self._hardware.free, location, address)

    def read_memory(self, location: int, address: int, size: int) -> bytes:
        data = self._call(self._hardware.read_memory, location, address, size)
        if len(data) != size:
            raise DeviceError(f"{self.name} answered a read of {size:,} bytes with {len(data):,}")
        return data

    def write_memory(self, location: int, address: int, data: bytes) -> None:
        self._call(self._hardware.write_memory, location, address, data)

    def close(self) -> None:
        if _OPEN.get(id(self._hardware)) is self:
            del _OPEN[id(self._hardware)]
            self._failure = self._failure or f"the queue on {self.name} has ended"
            with contextlib.suppress(OSError):  # every result has been read by now
                self._hardware.close()

    def _call(self, method: Callable[..., T], *arguments: object) -> T:
        if self._failure is not None:
            raise DeviceError(self._failure)
        try:
            return method(*arguments)
        except OSError as error:
            self._failure = f"the link to {self.name} was lost: {_reason(error)}"
            raise DeviceError(self._failure) from error
        except (MemoryError, Error):
            raise
        except BaseException:
            self._failure = f"a call to {self.name} was interrupted"
            raise


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
