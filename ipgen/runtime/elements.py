"""The elements of outputs, whatever their dtype: their fields, their formats and their distances."""

from collections.abc import Iterator

import numpy as np

from ipgen.numerics.formats import BF16, Format

Path = tuple[str, ...]  # the names that lead to a field of a record


def fields_of(dtype: np.dtype) -> Iterator[Path]:
    """Records are compared field by field, because their padding means nothing."""
    if dtype.base.names is None:
        yield ()
    for name in dtype.base.names or ():
        yield from ((name, *rest) for rest in fields_of(dtype.base[name]))


def field_at(array: np.ndarray, path: Path) -> np.ndarray:
    for name in path:
        array = array[name]
    return array


def format_of(dtype: np.dtype) -> Format | None:
    """Of a float, or of each part of a complex number."""
    if dtype.name == "bfloat16":  # from ml_dtypes, which need not be installed
        return BF16
    return Format[f"F{np.finfo(dtype).bits}"] if dtype.kind in "fc" else None


def widened(floats: np.ndarray) -> np.ndarray:
    """As float64 or complex128."""
    if format_of(floats.dtype) is BF16:
        floats = np.asarray(floats.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return floats.astype(np.complex128 if floats.dtype.kind == "c" else np.float64)


def identical(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """To the bit, except that any NaN equals any other."""
    if first.dtype.kind == "c":
        return identical(np.real(first), np.real(second)) & identical(np.imag(first), np.imag(second))
    if format_of(first.dtype) is None:
        return np.asarray(first == second)
    if format_of(first.dtype) is BF16:
        first, second = widened(first), widened(second)
    same = (first == second) & (np.signbit(first) == np.signbit(second))
    return np.asarray(same | np.isnan(first) & np.isnan(second))
