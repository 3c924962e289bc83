"""What outlasts a launch or shows its progress: State, live registers, and the words of a debug build."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ipgen.errors import CompileError
from ipgen.interface.names import Namespace
from ipgen.ir.attributes import LiveRegister, Storage
from ipgen.ir.nodes import Function, Kind, Op, operations
from ipgen.lang.state import State

DebugRole = Literal["fault", "cycles", "memory_stalls", "pipe_stalls"]
DEBUG_WORDS: dict[DebugRole, type] = {
    "fault": np.uint32,  # 0, or the number of the check that has failed, from 1
    "cycles": np.uint64,
    "memory_stalls": np.uint64,
    "pipe_stalls": np.uint64,
}


@dataclass(frozen=True)
class LiveValue:
    """What the host can read at any time: a `Register`, or one of a kernel's debug words.

    Element k lies at `offset + k * stride` of the control interface. It is read and written from its lowest word up:
    reading its first byte takes a copy of it all, and writing its last byte gives it all to the kernels.
    """

    name: str  # an ASCII identifier, unique among them. It may be a keyword, so use it after a prefix
    role: Literal["register"] | DebugRole
    dtype: np.dtype
    shape: tuple[int, ...]
    offset: int = 0
    stride: int = 0
    register: LiveRegister | None = None
    writer: int | None = None  # an index into the interface's kernels
    readers: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bits(self) -> int:
        """Of an element, on a wire."""
        return self.register.width if self.register else 8 * self.dtype.itemsize

    @property
    def end(self) -> int:
        return self.offset + self.size * self.stride


@dataclass(frozen=True)
class KeptState:
    name: str  # the user's own
    declared: State
    kernel: int


def live_values(
    functions: Sequence[Function], kernel_names: Sequence[str], start: int, word_bytes: int, *, debug: bool
) -> tuple[LiveValue, ...]:
    """The registers in the order of first use, and then the debug words, so that those move no register."""
    names = Namespace()
    values = list(_registers(functions))
    for index, kernel in enumerate(kernel_names if debug else ()):
        values += [
            LiveValue(f"{kernel}_{role}", role, np.dtype(kind), (), writer=index) for role, kind in DEBUG_WORDS.items()
        ]
    placed = []
    for value in values:
        stride = max(_power_of_two(value.dtype.itemsize), word_bytes)
        start += -start % (stride * _power_of_two(value.size))
        placed.append(replace(value, name=names.claim(value.name), offset=start, stride=stride))
        start += stride * _power_of_two(value.size)
    return tuple(placed)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _registers(functions: Sequence[Function]) -> Iterator[LiveValue]:
    uses: dict[LiveRegister, dict[tuple[int, Kind], Op]] = {}
    for index, function in enumerate(functions):
        for op in operations(function.body):
            if isinstance(op.attr, LiveRegister):
                uses.setdefault(op.attr, {}).setdefault((index, op.kind), op)
    for register, own in uses.items():
        writes = [(index, op) for (index, kind), op in own.items() if kind is Kind.UPDATE]
        if len(writes) > 1:
            remedy = "any kernel may read it, and one may write it; give each writer its own"
            raise _shared(f"the Register {register.name!r} is written", functions, writes, remedy)
        readers = tuple(index for index, kind in own if kind is Kind.SAMPLE)
        declared, writer = register.declared, writes[0][0] if writes else None
        yield LiveValue(register.name, "register", declared.dtype, declared.shape, 0, 0, register, writer, readers)


def kept_states(functions: Sequence[Function]) -> tuple[KeptState, ...]:
    uses: dict[State, dict[int, Op]] = {}
    for index, function in enumerate(functions):
        for op in operations(function.body):
            if isinstance(op.attr, Storage) and op.attr.state is not None:
                uses.setdefault(op.attr.state, {}).setdefault(index, op)
    kept = []
    for state, users in uses.items():
        (kernel, first), *others = users.items()
        name = first.storage.state_name
        if others:
            remedy = "a State belongs to one kernel; make it a Register, or pass its values through a Pipe"
            raise _shared(f"the State {name!r} is used", functions, list(users.items()), remedy)
        kept.append(KeptState(name, state, kernel))
    return tuple(kept)


def _shared(what: str, functions: Sequence[Function], uses: Sequence[tuple[int, Op]], remedy: str) -> CompileError:
    (first, there), (second, here), *_ = uses
    kernels = f"{functions[second].name!r} and {functions[first].name!r} ({there.span})"
    return CompileError(f"{what} by two kernels: {kernels}", here.span, remedy)
