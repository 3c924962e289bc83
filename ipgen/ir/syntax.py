"""What the printer and the parser agree on. `docs/ir.md` describes the text.

Most of it is `field=value` options, which follow the fields of the IR's classes. A new field needs no code here.
"""

import inspect
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Any, get_type_hints

import numpy as np

from ipgen.errors import Span
from ipgen.ir.attributes import Callee, Channel, Global, LiveRegister, Storage, Table
from ipgen.ir.nodes import Function, LocalArgument, Loop, Op, Parallel, Requirement
from ipgen.ir.types import BIT, Range
from ipgen.ir.units import Cache, CachePort, Gatherer, Reader, Sweep, Writer

# What is declared before the body, and referred to by a label.
SYMBOLS: dict[type, str] = {
    Global: "array",
    LocalArgument: "local",
    Storage: "storage",
    LiveRegister: "register",
    Table: "table",
    Callee: "module",
    Channel: "channel",
    Sweep: "sweep",
    Reader: "reader",
    Cache: "cache",
    Gatherer: "gatherer",
    CachePort: "port",
    Writer: "writer",
}

SUBSCRIPTS = ("*subscripts", "index")  # the operands that stand in brackets after the symbol
WORD = r"[^\W\d]\w*"

# The fields that have a syntax of their own, and so are no options.
_SPELLED_OUT: dict[type, Collection[str]] = {
    Function: (
        "name",
        "parameters",
        "body",
        "result",
        "result_dtype",
        "grid",
        "from_end",
        "approximations",
        "requirements",
        "carries",
    ),
    Loop: ("guard", "trips", "index", "again", "carries", "body"),
    Parallel: ("ahead", "body"),
    Global: ("name", "dtype", "shape", "extents"),
    LocalArgument: ("name", "dtype", "shape", "extents"),
    Storage: ("name", "state", "state_name"),
    LiveRegister: ("name", "identity"),
    Callee: ("name", "declared", "model"),
    Table: ("name",),
    Channel: ("name", "identity"),
}


@dataclass(frozen=True)
class Option:
    name: str
    type: Any
    default: Any
    required: bool = False

    def is_default(self, value: Any) -> bool:
        if self.required:
            return False
        if isinstance(value, list | tuple | dict | frozenset):
            return not value
        return value == self.default


@cache
def options_of(cls: type) -> dict[str, Option]:
    """The arguments of the class's constructor that are written as options."""
    annotated = cls if inspect.get_annotations(cls) else cls.__init__
    types = get_type_hints(annotated, localns={"Op": Op, "Requirement": Requirement})
    options = {}
    for name, parameter in inspect.signature(cls).parameters.items():
        type = np.dtype if name == "dtype" else types[name]
        if type is Span or name in _SPELLED_OUT.get(cls, ()):
            continue
        default = parameter.default
        required = default is parameter.empty
        if required and isinstance(type, UnionType) and isinstance(None, type):
            default = None
            required = False
        options[name] = Option(name, type, default, required)
    return options


def has_span(cls: type) -> bool:
    return "span" in inspect.signature(cls).parameters and "span" not in options_of(cls)


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def spell(name: str) -> str:
    """A user's name, in quotes unless it is one word."""
    return name if re.fullmatch(WORD, name) else quote(name)


def scalar_range(dtype: np.dtype) -> Range:
    """The type of a scalar argument, unless the text gives another."""
    return BIT if dtype.kind == "b" else Range.of_bits(8 * dtype.itemsize, signed=dtype.kind == "i")
