"""The arguments of `ipgen sim`: from the command line, from `.npy` files, or at random."""

import ast
import math
import random
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from ipgen.cli.parser import shape
from ipgen.errors import LaunchError, reason
from ipgen.lang.numbers.dtypes import dtype_name, from_host, is_float_dtype, loaded, sized_type
from ipgen.lang.numbers.types import Fixed, Sized
from ipgen.lang.state import exact_array
from ipgen.limits import MAX_RANDOM_BYTES, MAX_SIZED_BITS

DEFAULT_ELEMENTS = 1024  # in the array of the highest rank, roughly
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


class Inputs:
    """`size` is the length of every axis that was not given. Random integers lie below it, so they can be indices."""

    def __init__(self, assignments: Sequence[str], known: Sequence[str], size: int, seed: int) -> None:
        self.size = size
        self.made_up: list[str] = []  # the names that were given no value
        self.files: list[Path] = []
        self._random = np.random.default_rng(seed)
        self._given: dict[str, str] = {}
        for assignment in assignments:
            name, equals, value = assignment.partition("=")
            if not equals or name.strip() not in known:
                names = ", ".join(dict.fromkeys(name for name in known if "." not in name)) or "none"
                raise LaunchError(f"--arg {assignment}: expected NAME=VALUE, where the names are: {names}")
            self._given[name.strip()] = value.strip()

    def scalar(self, name: str, dtype: np.dtype) -> Any:
        return loaded(self._element(name, dtype), dtype)

    def _element(self, name: str, dtype: np.dtype) -> np.generic:
        """An integer is `size` by default, because it is most often a count."""
        text = self._text(name)
        if text is None:
            largest = _largest_integer(dtype)
            return (
                self._draw(dtype, (1,))[0] if largest is None else exact_array(min(self.size, largest), dtype, (1,))[0]
            )
        if text.lower().endswith(".npy"):
            array = self._load(name, text, dtype)
            if array.size != 1:
                raise LaunchError(f"{name} is one value, but {text} holds {array.size}")
            return array.reshape(1)[0]
        return self._literal(name, text, dtype, ()).flat[0] if dtype.names else self._number(name, text, dtype)

    def register(self, name: str, dtype: np.dtype, extent: tuple[int, ...]) -> np.ndarray | None:
        """None if it was not given, so that it keeps its initial value."""
        if (text := self._given.get(name)) is None:
            return None
        if text.lower().endswith(".npy"):
            array = self._load(name, text, dtype)
            if array.shape != extent and array.size != 1:
                raise LaunchError(f"{name} has the shape {extent}, but {text} has {array.shape}")
            return array if array.shape == extent else array.reshape(())
        if ".." in text:
            return self._draw(dtype, extent, self._range(name, text, dtype))
        if dtype.names or "," in text or "[" in text:
            return self._literal(name, text, dtype, extent)
        return np.array(self._number(name, text, dtype))

    def array(self, name: str, dtype: np.dtype, rank: int) -> np.ndarray:
        text = self._text(name) or ""
        if text.lower().endswith(".npy"):
            return self._load(name, text, dtype)
        lengths, _, bounds = text.rpartition(":") if ".." in text else (text, "", "")
        extent = self._shape(name, lengths) if lengths else (self.size,) * max(rank, 1)
        if math.prod(extent) * dtype.itemsize > MAX_RANDOM_BYTES:
            raise LaunchError(f"{name} would take more than {MAX_RANDOM_BYTES >> 20} MiB; give it a smaller shape")
        return self._draw(dtype, extent, self._range(name, text, dtype) if bounds else None)

    def shape(self, name: str, default: tuple[int, ...]) -> tuple[int, ...]:
        text = self._text(name)
        return default if text is None else self._shape(name, text)

    def count(self, name: str) -> int:
        return math.prod(self.shape(name, (self.size,)))

    def _text(self, name: str) -> str | None:
        """`kernel.argument` takes what was given for it, else for every argument of that name."""
        short = name.rpartition(".")[2]
        text = self._given.get(name, self._given.get(short))
        if text is None and short not in self.made_up:
            self.made_up.append(short)
        return text

    def _shape(self, name: str, text: str) -> tuple[int, ...]:
        try:
            return shape(text)
        except ValueError:
            raise LaunchError(f"--arg {name}={text}: expected a .npy file, or a shape such as 100 or 32x48") from None

    def _range(self, name: str, text: str, dtype: np.dtype) -> tuple[float, float]:
        """The ends of a sized type's range are raw, and those of a complex one bound both parts."""
        if ".." not in (bounds := text.rpartition(":")[2]):
            raise LaunchError(f"--arg {name}={text}: expected LOW..HIGH at its end")
        part = np.finfo(dtype).dtype if dtype.kind == "c" else dtype
        low, high = (_as_python(self._number(name, bound, part), part) for bound in bounds.split("..", 1))
        if not 0 <= high - low < math.inf:
            raise LaunchError(f"--arg {name}={text}: the range is empty or endless")
        return low, high

    def _literal(self, name: str, text: str, dtype: np.dtype, extent: tuple[int, ...]) -> np.ndarray:
        """A record's fields are a tuple, and a table's elements a list."""
        try:
            return exact_array(ast.literal_eval(text), dtype, extent)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            wanted = f"a tuple of {', '.join(dtype.names)}" if dtype.names else f"a value of type {dtype_name(dtype)}"
            table = f", or a list of them in the shape {extent}" if extent else ""
            raise LaunchError(f"--arg {name}: {text!r} is not {wanted}{table}") from None

    def _number(self, name: str, text: str, dtype: np.dtype) -> np.generic:
        sized = sized_type(dtype)
        try:
            if sized:
                return from_host([_real(text) if isinstance(sized, Fixed) else _integer(text)], sized)[0]
            if dtype.kind == "b":
                return np.bool_(_TRUTH[text.lower()])
            if dtype.kind in "iu":
                return dtype.type(_integer(text))
            if is_float_dtype(dtype):
                return dtype.type(float(text))
            if dtype.kind == "c":
                return dtype.type(complex(text))
        except (KeyError, ValueError, ArithmeticError):
            pass
        ends = f", which runs from {sized.min} to {sized.max}" if sized else ""
        raise LaunchError(f"--arg {name}: {text!r} is not a value of type {dtype_name(dtype)}{ends}")

    def _load(self, name: str, file: str, dtype: np.dtype) -> np.ndarray:
        self.files.append(Path(file))
        try:
            # Mapping checks the header against the file's size before anything is allocated.
            array = np.lib.format.open_memmap(file, mode="r")
        except (OSError, ValueError) as error:
            raise LaunchError(f"cannot read {name} from {file}: {error}") from None
        if sized := sized_type(dtype):
            try:
                return from_host(np.array(array), sized)
            except (TypeError, ValueError) as error:
                raise LaunchError(f"cannot take {name} from {file}: {reason(error)}") from None
        if dtype.name == "bfloat16" and array.dtype == np.dtype("V2"):  # as NumPy saves a type that it does not know
            array = array.view(dtype)
        if not np.can_cast(array.dtype, dtype, "equiv"):
            raise LaunchError(f"{name} must hold {dtype}, but {file} holds {array.dtype}; save it with .astype()")
        return np.array(array, dtype, order="C")

    def _draw(self, dtype: np.dtype, extent: tuple[int, ...], bounds: tuple[float, float] | None = None) -> np.ndarray:
        values = np.zeros(extent, dtype)
        if dtype.names:
            for field in dtype.names:
                values[field] = self._draw(values[field].dtype, values[field].shape)
        elif dtype.kind == "c":
            values.real, values.imag = self._random.uniform(*(bounds or (-1, 1)), (2, *extent))
        elif is_float_dtype(dtype):
            values[...] = self._random.uniform(*(bounds or (-1, 1)), extent)
        else:
            low, high = map(int, bounds or self._usual_range(dtype))
            if (sized := sized_type(dtype)) and sized.bits > 64:
                values[...] = self._wide(sized, low, high, values.size).reshape(extent)
            else:
                values[...] = self._random.integers(low, high, extent, dtype, endpoint=True)
        return values

    def _usual_range(self, dtype: np.dtype) -> tuple[int, int]:
        if isinstance(sized := sized_type(dtype), Fixed):
            return sized.min.bits, sized.max.bits
        largest = _largest_integer(dtype)
        return 0, 1 if largest is None else min(max(self.size - 1, 0), largest)

    def _wide(self, sized: Sized, low: int, high: int, count: int) -> np.ndarray:
        """NumPy draws at most 64 bits."""
        source = random.Random(self._random.bytes(8))
        return sized.encode([sized.from_bits(source.randint(low, high)) for _ in range(count)])


def _largest_integer(dtype: np.dtype) -> int | None:
    """None unless it is a type of integers."""
    if sized := sized_type(dtype):
        return None if isinstance(sized, Fixed) else sized.max
    return np.iinfo(dtype).max if dtype.kind in "iu" else None


def _as_python(element: np.generic, dtype: np.dtype) -> Any:
    if (sized := sized_type(dtype)) and isinstance(element, np.void):
        return int.from_bytes(element.tobytes(), "little", signed=sized.signed)
    return element.item()


def _integer(text: str) -> int:
    return int(text, 10 if text.lstrip("+-").isdigit() else 0)


def _real(text: str) -> Fraction:
    """Exact, since a double may have fewer bits than the type."""
    if abs((number := Decimal(text)).adjusted()) > MAX_SIZED_BITS:  # no type comes near, and it would take long
        raise ValueError(text)
    return Fraction(number)
