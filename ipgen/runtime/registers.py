"""Turns a launch into the raw bits of its kernel's registers, and the result's bits into a value."""

import numpy as np

from ipgen.interface.model import KernelInterface, Register
from ipgen.ir.attributes import Global
from ipgen.lang.numbers.dtypes import element_from_bits
from ipgen.runtime.commands import Launch


def pointer(launch: Launch, parameter: Global) -> int:
    """The address of an argument's first byte, on its port's bus."""
    allocation = launch.allocations[parameter]
    return allocation.address + allocation.offset_of(launch.arguments[parameter.name])


def register_values(kernel: KernelInterface, launch: Launch) -> dict[Register, int]:
    return {register: _value(register, launch) for register in kernel.registers if register.role != "return"}


def result_value(kernel: KernelInterface, bits: int) -> np.generic | None:
    dtype = kernel.function.result_dtype
    return None if dtype is None else element_from_bits(bits, dtype)


def _value(register: Register, launch: Launch) -> int:
    if isinstance(register.drives, Global):
        return pointer(launch, register.drives)
    if register.arg is None:
        return getattr(launch.sizes, register.role)[register.axis]
    argument = launch.arguments[register.arg]
    return argument.shape[register.axis] if register.role == "shape" else int.from_bytes(argument.tobytes(), "little")
