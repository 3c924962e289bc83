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


def c_type(dtype: np.dtype) -> str:
    """A record is `void`: C only ever points at one."""
    if dtype.kind in "iu":
        return f"{dtype.name}_t"
    return {"bool": "bool", "float32": "float", "float64": "double"}.get(dtype.name, "void")
