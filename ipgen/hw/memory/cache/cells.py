"""What the parts of a cache pass to each other. A cell is the bytes of one access, and its key is its number."""

from functools import reduce
from operator import xor
from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib.data import StructLayout
from amaranth.utils import exact_log2

from ipgen.hw.bus.logic import register, wire
from ipgen.hw.memory.lanes import split
from ipgen.ir.units import Cache


def key_of(cache: Cache, offset: Value) -> Value:
    return offset.shift_right(exact_log2(cache.alignment))


def update_layout(cache: Cache, size: int) -> StructLayout:
    """While `valid`, this is the cell's present value."""
    return StructLayout({"valid": 1, "key": cache.key_bits, "data": 8 * size})


def hashed(key: Value, bits: int) -> Value:
    """All of the key counts, so that a walk down a column spreads out whatever the length of a row."""
    return reduce(xor, split(key, bits))


class Snooper:
    """A stage that takes a cell on `load`, and keeps its value up to date. It is `updated` once that has happened."""

    def __init__(self, m: Module, name: str, updates: Any, load: Value, key: Value, data: Value, updated: Any) -> None:
        self.key = register(m, key, f"{name}_key", load)
        self.data = Signal(len(data), name=f"{name}_data", reset_less=True)
        self.updated = Signal(name=f"{name}_updated", reset_less=True)
        self.sees = wire(m, updates.valid & Mux(load, updates.key == key, updates.key == self.key), f"{name}_sees")
        with m.If(self.sees | load):
            m.d.sync += [self.data.eq(Mux(self.sees, updates.data, data)), self.updated.eq(self.sees | updated)]
