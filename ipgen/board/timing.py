"""What lies behind a memory's port, for the simulation to imitate and the hardware to suit.

Each field is an attribute of the same name in a board spec. docs/memories.md has their meanings.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

_BANK_CHANGE = 4  # cycles that a serial controller needs to leave one bank and begin in another


@dataclass(frozen=True, kw_only=True)
class _Model:
    tag: ClassVar[str]  # of its element
    title: ClassVar[str]

    calibrated: bool = False  # its figures have been checked against the real controller

    @property
    def model(self) -> str:
        return self.title + ", uncalibrated" * (not self.calibrated)


@dataclass(frozen=True, kw_only=True)
class Dram(_Model):
    """The `t_` times are the chip's, in nanoseconds. Cycles are the controller's."""

    tag = "dram"
    title = "DRAM"

    banks: int
    row_bytes: int
    t_rp: float
    t_rcd: float
    t_ras: float
    t_wr: float
    t_rfc: float
    t_refi: float
    read_to_write: int  # idle cycles
    write_to_read: int
    cwl: int = 0
    mhz: float | None = None  # None if the controller runs on the IP's clock
    word_cycles: int = 1  # of the data bus, for one word of the port
    queue_words: int = 32
    queue_bursts: int = 8
    serial: bool = False
    write_latency: int | None = None  # the IP's cycles; None if it is the read latency

    def cycles(self, nanoseconds: float, clock_mhz: float) -> int:
        """The controller's cycles that cover a time, beside an IP of this clock."""
        return math.ceil(round(nanoseconds * (self.mhz or clock_mhz) / 1000, 6))

    def period(self, clock_mhz: float) -> float:
        """A cycle of the controller, in the IP's."""
        return clock_mhz / (self.mhz or clock_mhz)

    def word_time(self, word_bytes: int, clock_mhz: float) -> float:
        """The IP's cycles for each word of a long run."""
        return self.word_cycles * self.period(clock_mhz)

    def switch_time(self, clock_mhz: float) -> float:
        """About how many of the IP's cycles it costs to go on in another row, and in the other direction."""
        row = self.cycles(self.t_rp, clock_mhz) + self.cycles(self.t_rcd, clock_mhz) + _BANK_CHANGE * self.serial
        return (row + (self.read_to_write + self.write_to_read) / 2) * self.period(clock_mhz)


@dataclass(frozen=True, kw_only=True)
class Pcie(_Model):
    tag = "pcie"
    title = "PCIe"

    megabytes_per_second: float  # each way, headers included
    payload_bytes: int
    request_bytes: int
    tags: int
    header_bytes: int = 24

    def time_for(self, size: float, clock_mhz: float) -> float:
        """The IP's cycles in which the link carries so many bytes."""
        return size * clock_mhz / self.megabytes_per_second

    def word_time(self, word_bytes: int, clock_mhz: float) -> float:
        """The IP's cycles for each word of a long run."""
        return self.time_for(word_bytes * (1 + self.header_bytes / self.payload_bytes), clock_mhz)


Timing = Dram | Pcie
