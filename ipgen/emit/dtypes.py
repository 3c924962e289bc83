"""How other languages spell a NumPy type."""

from typing import Any

import numpy as np

from ipgen.lang.numbers.dtypes import is_float_dtype, layout_of, sized_type
from ipgen.lang.numbers.types import Fixed, Sized

_C_TYPES = {"bool": "bool", "float16": "uint16_t", "bfloat16": "uint16_t", "float32": "float", "float64": "double"}


def portable(dtype: np.dtype, bfloat16: str = "bfloat16") -> Any:
    """Plain data that `np.dtype` turns back into the type: its name, or a record's layout.

    A sized type is its storage. NumPy alone has no bfloat16, so another name can stand for that. A name does not
    tell the byte order, so a big-endian type is its code, such as `>u2`.
    """
    if dtype.subdtype is not None:
        base = portable(dtype.base, bfloat16)
        return (base, dtype.shape) if dtype.base.fields else f"{dtype.shape}{base}"
    if dtype.fields is None:
        name = bfloat16 if dtype.name == "bfloat16" else f"V{dtype.itemsize}" if dtype.kind == "V" else dtype.name
        return name if dtype.isnative else np.dtype(name).newbyteorder(">").str
    return {
        "names": list(layout_of(dtype)),
        "formats": [portable(member, bfloat16) for member in members(dtype)],
        "offsets": [offset for _, offset in layout_of(dtype).values()],
        "itemsize": dtype.itemsize,
    }


def sized_facts(sized: Sized) -> dict[str, Any]:
    """What its storage does not tell."""
    scale = ("fraction_bits", "rounding", "overflow") if isinstance(sized, Fixed) else ()
    return {key: getattr(sized, key) for key in ("bits", "signed", *scale)}


def members(dtype: np.dtype) -> list[np.dtype]:
    """The types of a record's fields."""
    return [member for member, _ in layout_of(dtype).values()]


def plain(value: np.ndarray | np.generic) -> Any:
    """A value as strict JSON holds it. A record is an object, and an infinity or a NaN is Python's word for it."""
    if isinstance(value, np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.void) and value.dtype.names:
        return {name: plain(value[name]) for name in value.dtype.names}
    if isinstance(value, np.complexfloating):
        return {"real": plain(value.real), "imag": plain(value.imag)}
    if value.dtype.kind not in "biu" and not is_float_dtype(value.dtype):
        return value.tobytes().hex()
    return value.item() if np.isfinite(value) else str(value.item())


def c_type(dtype: np.dtype) -> str:
    """A 16-bit float is its bits. A struct is `void`, which suits a pointer to one; `c_records` declares it."""
    if not dtype.isnative:
        return "void"
    return f"{dtype.name}_t" if dtype.kind in "iu" else _C_TYPES.get(dtype.name, "void")


def c_struct(dtype: np.dtype) -> np.dtype | None:
    """The record that C has for the type, if C has no such number."""
    if dtype.kind == "c" and dtype.isnative:
        return np.dtype([(part, f"f{dtype.itemsize // 2}") for part in ("real", "imag")])
    if (sized_type(dtype) and dtype.kind == "V") or (dtype.fields is None and not dtype.isnative):
        return np.dtype([("bytes", np.uint8, (dtype.itemsize,))])
    return dtype if dtype.fields is not None else None
