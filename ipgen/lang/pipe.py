"""Pipes: FIFOs between kernels, or stream ports."""

import numpy as np
from numpy.typing import DTypeLike


class Pipe:
    """A FIFO of `depth` elements. With both ends in an IP it joins two kernels; with one it is a stream port."""

    def __init__(self, dtype: DTypeLike, depth: int = 16, name: str | None = None, packets: bool = False) -> None:
        self.dtype = np.dtype(dtype)
        self.depth = depth
        self.name = name
        self.packets = packets
