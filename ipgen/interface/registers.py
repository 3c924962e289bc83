"""Lays out a kernel's registers as the vendors' compilers do. The map follows from the source alone."""

import dataclasses
from collections.abc import Iterator

from ipgen.errors import CompileError
from ipgen.interface.control import Avalon, Axi
from ipgen.interface.model import KERNEL_SPAN, Bus, Register, Role
from ipgen.interface.names import Namespace
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, Scalar

_POINTER_BITS = 64
_SIZE_BITS = 32
# Avalon's map keeps room for ND-range sizes below the arguments: three dimensions of each.
_AVALON_GRID: dict[Role, int] = {"global_size": 0x40, "num_groups": 0x4C, "local_size": 0x58}


def lay_out(function: Function, bus: Bus) -> tuple[Register, ...]:
    """The kernel's registers, in the order of their offsets."""
    names = Namespace()
    inputs = [dataclasses.replace(register, name=names.claim(register.name)) for register in _inputs(function)]
    result = []
    if function.result_dtype is not None:
        result.append(Register("return", names.claim("result"), 0, 8 * function.result_dtype.itemsize))
    # A length that only a negative index asks for goes last, so that it moves no other register.
    late = [p.shape[0] for p in function.parameters if not isinstance(p, Scalar) and p.late_length]
    ordered = sorted(
        result + inputs if bus == "axi4" else inputs + result, key=lambda register: register.drives in late
    )
    placed = _place_on_axi(ordered) if bus == "axi4" else _place_on_avalon(ordered)
    registers = tuple(sorted(placed, key=lambda register: register.offset))
    if registers and registers[-1].offset + registers[-1].bits // 8 > KERNEL_SPAN:
        raise CompileError(
            f"the arguments of {function.name!r} need more than the {KERNEL_SPAN} bytes of a kernel's register map",
            function.span,
            "pass the values in an array",
        )
    return registers


def _inputs(function: Function) -> Iterator[Register]:
    """Declared arguments, then shapes, then ND-range sizes, all still at offset 0."""
    for parameter in function.parameters:
        name = parameter.name
        if isinstance(parameter, Scalar):
            yield Register("scalar", name, 0, 8 * parameter.dtype.itemsize, name, drives=parameter.value)
        elif isinstance(parameter, Global):
            yield Register("pointer", name, 0, _POINTER_BITS, name, drives=parameter)
    for parameter in function.parameters:
        if isinstance(parameter, Scalar):
            continue
        for axis, length in enumerate(parameter.shape):
            if length is not None and not (parameter.fixed and parameter.fixed[axis] is not None):
                yield Register("shape", f"{parameter.name}_shape{axis}", 0, _SIZE_BITS, parameter.name, axis, length)
    if function.grid is not None:
        for role in ("global_size", "local_size", "num_groups"):
            for axis, size in enumerate(getattr(function.grid, role)):
                yield Register(role, f"{role}{axis}", 0, _SIZE_BITS, None, axis, size)


def _place_on_axi(registers: list[Register]) -> Iterator[Register]:
    """Each value takes whole 32-bit words, and one more that Vitis keeps for its handshake."""
    offset = Axi.ARGUMENTS
    for register in registers:
        yield dataclasses.replace(register, offset=offset)
        offset += 4 * (-(-register.bits // 32) + 1)


def _place_on_avalon(registers: list[Register]) -> Iterator[Register]:
    """Values are packed at their natural alignment."""
    offset = Avalon.ARGUMENTS
    for register in registers:
        if register.role in _AVALON_GRID:
            yield dataclasses.replace(register, offset=_AVALON_GRID[register.role] + 4 * (register.axis or 0))
            continue
        size = register.bits // 8
        offset += -offset % min(1 << (size - 1).bit_length(), Avalon.WORD_BITS // 8)
        yield dataclasses.replace(register, offset=offset)
        offset += size
