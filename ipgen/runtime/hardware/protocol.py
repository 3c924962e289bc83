"""All that a queue needs of a board."""

from abc import abstractmethod
from typing import Protocol

from ipgen.ip import IP

LINE = 64  # bytes: the longest cache line that may lie between a host and an IP's memory
PROBE = 0x04  # in both register maps this word is 0 or 1, and reading it changes nothing


class Hardware(Protocol):
    """The way to one IP on a board, for `Queue(ip, device=...)`. Its `str` names it in errors.

    A `location` is the buffer location of one of the IP's memory ports, and an `address` is one on that port's bus.
    Addresses and sizes are multiples of 64 bytes. Calls take effect in their order. A method that loses its link
    raises `OSError`, and none may block for much longer than the `timeout` of `open`.

    A subclass need write only the abstract methods.
    """

    def open(self, ip: IP, timeout: float) -> None:
        """Connect, and raise `DeviceError` if the hardware is known not to be `ip`. `timeout` is in seconds."""

    def reset(self) -> bool:
        """Reset the IP, or return False if there is no way to."""
        return False

    @abstractmethod
    def read_register(self, offset: int) -> int:
        """The 32 bits at `offset` bytes into the control port."""

    @abstractmethod
    def write_register(self, offset: int, value: int) -> None: ...

    @abstractmethod
    def allocate(self, location: int, size: int) -> int:
        """The address of `size` contiguous bytes. Raises `MemoryError` if there is no room."""

    def free(self, location: int, address: int) -> None:
        """Take back what `allocate` gave."""

    @abstractmethod
    def read_memory(self, location: int, address: int, size: int) -> bytes:
        """Part of one allocation, as the IP has left it: no cache may answer with older data."""

    @abstractmethod
    def write_memory(self, location: int, address: int, data: bytes) -> None:
        """Write part of one allocation, past any cache that the IP does not look in."""

    def close(self) -> None:
        """Disconnect. A kernel may still be using whatever has not been freed, so leave that allocated."""
