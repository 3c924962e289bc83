"""Dynamic disambiguation: the hardware compares addresses, so the schedule need not assume that they are equal."""

from collections.abc import Iterable
from dataclasses import replace

from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Block, Loop
from ipgen.ir.units import Cache


def interlock_reads(loop: Loop, storages: Iterable[Storage | Cache]) -> Block:
    """A read of one of `storages` waits for an earlier iteration's write only if it is to the same element."""
    return [replace(loop, interlocks=(*loop.interlocks, *storages))]
