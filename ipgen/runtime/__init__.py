"""The host side: queues, allocations, and the devices that run kernels."""

from ipgen.runtime.arrays import LocalAccessor
from ipgen.runtime.buffers import Buffer
from ipgen.runtime.cosim import cosim
from ipgen.runtime.hardware.protocol import Hardware
from ipgen.runtime.queue import Queue

__all__ = ["Buffer", "Hardware", "LocalAccessor", "Queue", "cosim"]
