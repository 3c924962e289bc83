"""Registers on the "cpu" device."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ipgen.lang.state import Register

_ACCESSES_PER_TURN = 64


class Polled:
    """A register's elements. A kernel may be waiting for one to change, so now and then it gives way.

    If it is given the list `written`, it adds each element that a kernel writes.
    """

    def __init__(self, register: Register, give_way: Callable[[], None], written: list[Any] | None = None) -> None:
        self.array: np.ndarray = register.initial.flatten()
        self._give_way = give_way
        self._written = written
        self._reads = 0

    def __getitem__(self, position: int) -> Any:
        element = self.array[position].copy()
        self._reads += 1
        if not self._reads % _ACCESSES_PER_TURN:
            self._give_way()
        return element

    def __setitem__(self, position: int, value: Any) -> None:
        self.array[position] = value
        if self._written is not None:
            self._written.append(self.array[position].copy())
