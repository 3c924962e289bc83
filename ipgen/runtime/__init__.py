"""The host side: queues, allocations, and the two devices that run kernels."""

from ipgen.runtime.arrays import LocalAccessor
from ipgen.runtime.buffers import Buffer
from ipgen.runtime.cosim import cosim
from ipgen.runtime.queue import Queue

__all__ = ["Buffer", "LocalAccessor", "Queue", "cosim"]
