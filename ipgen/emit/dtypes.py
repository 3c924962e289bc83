"""How other languages spell a NumPy type."""

from typing import Any

import numpy as np


def portable(dtype: np.dtype) -> Any:
    """Plain data that `np.dtype` turns back into the type: its name, or a record's layout."""
    if dtype.subdtype is not None:
        return (portable(dtype.base), dtype.shape) if dtype.base.fields else f"{dtype.shape}{dtype.base.name}"
    if dtype.fields is None:
        return dtype.name
    return {
        "names": list(dtype.fields),
        "formats": [portable(field[0]) for field in dtype.fields.values()],
        "offsets": [field[1] for field in dtype.fields.values()],
        "itemsize": dtype.itemsize,
    }


def plain(value: np.ndarray | np.generic) -> Any:
    """A value as strict JSON holds it. A record is an object, and an infinity or a NaN is Python's word for it."""
    if isinstance(value, np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.void) and value.dtype.names:
        return {name: plain(value[name]) for name in value.dtype.names}
    if value.dtype.kind not in "biuf":
        return value.tobytes().hex()
    return value.item() if np.isfinite(value) else str(value.item())


def c_type(dtype: np.dtype) -> str:
    """A record is `void`, which suits a pointer to one. `c_records` gives it a struct."""
    if dtype.kind in "iu":
        return f"{dtype.name}_t"
    return {"bool": "bool", "float32": "float", "float64": "double"}.get(dtype.name, "void")
