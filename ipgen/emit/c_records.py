"""Records, complex numbers, wide integers and big-endian numbers as C structs.

They are copied field by field, so the host's padding and byte order do not matter.
"""

from dataclasses import dataclass

import numpy as np

from ipgen.emit.c_names import Symbols, member_names
from ipgen.emit.dtypes import c_struct, c_type
from ipgen.lang.numbers.dtypes import layout_of


@dataclass(frozen=True)
class Member:
    name: str
    type: str
    offset: int  # in the register
    size: int  # bytes of one element
    shape: tuple[int, ...]
    is_record: bool

    @property
    def element(self) -> str:
        """With the subscripts `i0`, `i1` and so on."""
        return self.name + "".join(f"[i{axis}]" for axis in range(len(self.shape)))

    @property
    def place(self) -> str:
        """The offset of that element."""
        strides = (self.size * int(np.prod(self.shape[axis + 1 :])) for axis in range(len(self.shape)))
        return " + ".join([str(self.offset), *(f"{stride} * i{axis}" for axis, stride in enumerate(strides))])


class Records:
    """`structs` has the register's size and the members of each, by its name. It comes after those inside it."""

    def __init__(self, symbols: Symbols) -> None:
        self.structs: dict[str, tuple[int, list[Member]]] = {}
        self._symbols = symbols
        self._names: dict[np.dtype, str] = {}
        self.aliases: dict[str, str] = {}  # for each further use of a struct

    def type_of(self, dtype: np.dtype, stem: str) -> str:
        """A record's type is `<stem>_t`. Equal records are one struct, so a value can go from one use to another."""
        if (struct := c_struct(dtype)) is None:
            return c_type(dtype)
        name, dtype = self._symbols.claim(f"{stem}_t"), struct
        if dtype in self._names:
            self.aliases[name] = self._names[dtype]
        else:
            fields = layout_of(dtype)
            named = zip(member_names(fields), fields.values(), strict=True)
            members = [self._member(stem, own, field[0], field[1]) for own, field in named if field[0].itemsize]
            self._names[dtype], self.structs[name] = name, (dtype.itemsize, members)
        return name

    def struct_of(self, dtype: np.dtype) -> str | None:
        return None if (struct := c_struct(dtype)) is None else self._names[struct]

    def _member(self, stem: str, name: str, dtype: np.dtype, offset: int) -> Member:
        shape: tuple[int, ...] = ()
        while dtype.subdtype is not None:
            dtype, shape = dtype.base, shape + dtype.shape
        if (struct := c_struct(dtype)) is not None and (dtype.isnative or dtype.fields):
            self.type_of(dtype, f"{stem}_{name.rstrip('_')}")
            return Member(name, self._names[struct], offset, dtype.itemsize, shape, is_record=True)
        if c_type(dtype) == "void":
            return Member(name, "uint8_t", offset, 1, (*shape, dtype.itemsize), is_record=False)
        return Member(name, c_type(dtype), offset, dtype.itemsize, shape, is_record=False)
