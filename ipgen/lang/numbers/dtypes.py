"""Inside ipgen every type is a NumPy dtype. That of a sized type is its storage, with the type as metadata.

NumPy ignores metadata when it compares dtypes, so code to which the difference matters asks `sized_type`.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ipgen.lang.numbers.arrays import SizedArray
from ipgen.lang.numbers.types import Fixed, Sized


def as_dtype(kind: DTypeLike) -> np.dtype:
    return np.dtype(kind.storage, metadata={"sized": kind}) if isinstance(kind, Sized) else untagged(np.dtype(kind))


def sized_type(dtype: np.dtype) -> Sized | None:
    return dtype.metadata.get("sized") if dtype.metadata else None


def untagged(dtype: np.dtype) -> np.dtype:
    return sized.storage if (sized := sized_type(dtype)) else dtype


def dtype_name(dtype: np.dtype) -> str:
    return str(sized_type(dtype) or dtype)


def field_of(dtype: np.dtype, name: str) -> tuple[np.dtype, int]:
    """The type and byte offset of a field."""
    fields: Any = dtype.fields
    return fields[name][:2]


def layout_of(dtype: np.dtype) -> dict[str, tuple[np.dtype, int]]:
    """Each field once. NumPy's own `fields` lists one that has a title twice."""
    return {name: field_of(dtype, name) for name in dtype.names or ()}


def wire_bits(dtype: np.dtype) -> int:
    """The bits that a value needs. A bool has one."""
    return sized.bits if (sized := sized_type(dtype)) else 1 if dtype.kind == "b" else 8 * dtype.itemsize


def is_float_dtype(dtype: np.dtype) -> bool:
    """NumPy does not count the bfloat16 of ml_dtypes among its floats."""
    return dtype.kind == "f" or dtype.name == "bfloat16"


def typed(array: Any, dtype: np.dtype) -> Any:
    """What holds elements of `dtype`, as a kernel sees it."""
    return SizedArray(array, sized) if (sized := sized_type(dtype)) else array


def loaded(element: Any, dtype: np.dtype) -> Any:
    """An element of an array of `dtype`, as a kernel sees it."""
    return sized._loaded(element) if (sized := sized_type(dtype)) else element


def stored(value: Any, dtype: np.dtype) -> Any:
    """The inverse of `loaded`. A tuple fills a record."""
    if dtype.names and isinstance(value, tuple):
        value = tuple(
            stored(part, dtype[name]) if dtype[name].metadata else part
            for name, part in zip(dtype.names, value, strict=True)
        )
    return np.array([sized._stored(value) if (sized := sized_type(dtype)) else value], dtype)[0]


def from_wires(rows: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Elements from their low bytes, which are the last axis. Bits beyond a sized type's width mean nothing."""
    if not (sized := sized_type(dtype)):
        return np.frombuffer(bytearray(rows.tobytes()), dtype).reshape(rows.shape[:-1])
    bits = np.unpackbits(rows, axis=-1, count=sized.bits, bitorder="little")
    extension = np.repeat(bits[..., -1:] * sized.signed, 8 * dtype.itemsize - sized.bits, axis=-1)
    extended = np.packbits(np.concatenate([bits, extension], axis=-1), axis=-1, bitorder="little")
    return extended.view(sized.storage)[..., 0]


def element_from_bits(bits: int, dtype: np.dtype) -> Any:
    """The element whose bytes are the low ones of `bits`."""
    raw = (bits % (1 << 8 * dtype.itemsize)).to_bytes(dtype.itemsize, "little")
    return from_wires(np.frombuffer(raw, np.uint8)[None], dtype)[0]


def from_host(values: Any, sized: Sized) -> np.ndarray:
    """The raw array for what the host gives. An array of integers is raw; any other number is a value.

    A value is rounded, and raises ValueError if it then does not fit.
    """
    if isinstance(values, np.integer) and isinstance(sized, Fixed):
        raise ValueError(f"a NumPy integer may be a raw value or not: give `Q.from_bits({values})` or `Q({values})`")
    if isinstance(values, np.ndarray) and (values.dtype.kind in "iu" or values.dtype == sized.storage):
        return sized.encode(SizedArray(values, sized))
    given = np.asarray(values, object)
    for value in given.flat:
        whole = isinstance(sized, Fixed) or isinstance(value, int | np.integer | np.bool_)
        if not whole or not sized._lowest <= sized._rounded(value) <= sized._highest:
            raise ValueError(f"{value!r} is not among the values of {sized}, {sized.min} to {sized.max}")
    return sized.encode(given)
