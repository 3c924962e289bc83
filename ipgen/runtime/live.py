"""The host's side of a live value: from what the user gives to an `Access`, and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ipgen.errors import LaunchError, reason
from ipgen.interface.live import LiveValue
from ipgen.interface.model import Interface
from ipgen.lang.numbers.dtypes import dtype_name
from ipgen.lang.state import State, exact_array
from ipgen.runtime.commands import Access


@dataclass(frozen=True)
class Counters:
    """The cycles of a kernel's latest launch, and those in which some part of it waited for memory, or for a pipe."""

    cycles: int
    memory_stalls: int
    pipe_stalls: int


def find_register(interface: Interface, register: object) -> LiveValue:
    for value in interface.live:
        if value.register and value.register.identity is register:
            return value
    if isinstance(register, State):
        raise LaunchError("the host cannot reach a State; make it a Register")
    raise LaunchError(f"no kernel of {interface.name!r} uses {register!r} as a Register")


def positions(value: LiveValue, at: Any) -> np.ndarray:
    """The flat positions that a subscript picks."""
    try:
        return np.asarray(np.arange(value.size).reshape(value.shape)[at])
    except (IndexError, TypeError, ValueError) as error:
        raise LaunchError(f"at={at!r} does not suit the register {value.name!r}: {error}") from None


def writing(interface: Interface, value: LiveValue, given: Any, at: Any) -> Access:
    if interface.control == "wires" and not value.shape and value.writer is not None:
        raise LaunchError(f"a kernel writes the register {value.name!r}, so with wires it is only an output")
    chosen = positions(value, at)
    try:
        elements = exact_array(given, value.dtype, chosen.shape)
    except ValueError as error:
        register = f"the register {value.name!r}, of {dtype_name(value.dtype)}"
        raise LaunchError(f"this value does not suit {register}: {reason(error)}") from None
    return Access(value, chosen.reshape(-1).tolist(), elements.reshape(-1))
