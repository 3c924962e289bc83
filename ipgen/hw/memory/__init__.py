"""Load/store units, and the arbiters that put them on a bus."""

from ipgen.hw.memory.system import MemorySystem

__all__ = ["MemorySystem"]
