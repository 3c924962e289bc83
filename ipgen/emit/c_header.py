"""What the template of `<name>.h` is filled with. Every name that comes from a user's is claimed here."""

from typing import Any

import numpy as np

from ipgen.emit.c_names import Symbols, string_literal
from ipgen.emit.c_records import Records
from ipgen.emit.checks import portable_checks, watched_kernels
from ipgen.emit.sized import c_scale, sized_uses
from ipgen.interface.live import LiveValue
from ipgen.interface.model import Interface, KernelInterface
from ipgen.ir.attributes import Global

SIZES = ("global_size", "local_size", "num_groups")
_FIRST_FUNCTIONS = ("start", "poll", "wait", "enable_interrupt", "result", "run")
_FURTHER_FUNCTIONS = ("wait_for", "launch", "finish", "call")


class Header:
    """Names are claimed in rounds, so that no register or debug build renames what a kernel has without them."""

    def __init__(self, interface: Interface) -> None:
        self._interface, self._symbols = interface, Symbols()
        self.records = Records(self._symbols)
        self.kernels = [self._kernel(kernel) for kernel in interface.launched]
        for kernel, content in zip(interface.launched, self.kernels, strict=True):
            content |= {word: self._symbols.claim(f"{self._prefix(kernel)}_{word}") for word in _FURTHER_FUNCTIONS}
            for register, entry in zip(kernel.registers, content["registers"], strict=True):
                entry |= self._typed(kernel.dtype_of(register), f"{self._prefix(kernel)}_{register.name}")
        self.live = [self._live(value) for value in interface.live if value.register]
        self.monitors = [self._monitor(index) for index in range(len(interface.kernels)) if interface.debug]
        self.scales = [
            c_scale(sized, f"{self._prefix(kernel) if kernel else interface.name}_{name}", self._symbols)
            for kernel, name, sized in sized_uses(interface)
        ]

    def _prefix(self, kernel: KernelInterface) -> str:
        interface = self._interface
        alone = (interface.launched or interface.kernels) == (kernel,)
        return interface.name if alone else f"{interface.name}_{kernel.name}"

    def _typed(self, dtype: np.dtype, stem: str) -> dict[str, Any]:
        type = self.records.type_of(dtype, stem)
        return {"type": type, "struct": self.records.struct_of(dtype), "size": dtype.itemsize}

    def _kernel(self, kernel: KernelInterface) -> dict[str, Any]:
        prefix, claim, grid = self._prefix(kernel), self._symbols.claim, kernel.function.grid
        functions = {word: claim(f"{prefix}_{word}") for word in _FIRST_FUNCTIONS}
        registers = [{**vars(each), "macro": claim(f"{prefix}_arg_{each.name}".upper())} for each in kernel.registers]
        arguments = [register for register in registers if register["role"] not in ("return", *SIZES)]
        for register in arguments:
            register["set"] = claim(f"{prefix}_set_{register['name']}")
        arrays = [_array(kernel, each) for each in kernel.function.parameters if isinstance(each, Global)]
        axes = range(len(grid.global_size) if grid else 0)
        return functions | {
            "name": kernel.name,
            "index": self._interface.kernels.index(kernel),
            "base": kernel.base,
            "macro": claim(f"{prefix}_base".upper()),
            "registers": registers,
            "arguments": arguments,
            "returns": next((register for register in registers if register["role"] == "return"), None),
            "arrays": [array for array in arrays if array["used"]],
            "dimensions": [(claim(f"{prefix}_range{axis}"), _size_macros(registers, axis)) for axis in axes],
        }

    def _live(self, value: LiveValue) -> dict[str, Any]:
        name, claim = self._interface.name, self._symbols.claim
        return self._typed(value.dtype, f"{name}_{value.name}") | {
            "value": value,
            "macro": claim(f"{name}_live_{value.name}".upper()),
            "lengths": [claim(f"{name}_live_{value.name}_shape{axis}".upper()) for axis in range(len(value.shape))],
            "strides": [value.stride * int(np.prod(value.shape[axis + 1 :])) for axis in range(len(value.shape))],
            "getter": claim(f"{name}_get_{value.name}"),
            "setter": claim(f"{name}_set_{value.name}"),
        }

    def _monitor(self, index: int) -> dict[str, Any]:
        interface, kernel = self._interface, self._interface.kernels[index]
        words = interface.debug_words(index)
        functions = {role: self._symbols.claim(f"{self._prefix(kernel)}_{role}") for role in words}
        return {
            "name": kernel.name,
            "label": string_literal(interface.label(kernel)),
            "checks": [
                (string_literal(file), line, string_literal(why)) for file, line, why in portable_checks(kernel)
            ],
            "watched": watched_kernels(interface, index),
            "fault": functions["fault"],
            "fault_offset": words["fault"].offset,
            "counters": [(functions[role], word.offset) for role, word in words.items() if role != "fault"],
        }


def _size_macros(registers: list[dict[str, Any]], axis: int) -> dict[str, str]:
    """Those of one dimension of an ND-range, by their roles."""
    return {each["role"]: each["macro"] for each in registers if each["role"] in SIZES and each["axis"] == axis}


def _array(kernel: KernelInterface, array: Global) -> dict[str, Any]:
    """Its `bytes` are None unless the host gives the length of every axis."""
    own = [register for register in kernel.registers if register.arg == array.name]
    [pointer] = [register.name for register in own if register.role == "pointer"]
    lengths = [f"arg_{register.name}" for register in own if register.role == "shape"]
    known = lengths and len(lengths) == len(array.shape)
    size = " * ".join([f"(uint64_t){array.dtype.itemsize}", *lengths]) if known else None
    return {"name": pointer, "bytes": size, "written": array.written, "used": array.read or array.written}
