"""An algorithm of a published suite: its kernel, its inputs, and the evidence that it is that algorithm."""

import copy
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated, Any

import numpy as np

from ipgen import Array, Memory, Shape, f32, i32, u8

TOLERANCE = 1e-4  # between binary32 and the check's binary64, as a share of the largest element


def ports(dtype, rank: int | None = None) -> list[Any]:
    """The annotation of an array in each buffer location: `Floats[2]` is an array of `f32` behind port 2."""
    shape = [Shape(*[None] * rank)] if rank else []
    return [Annotated[Array[dtype], Memory(buffer_location=location), *shape] for location in range(9)]


Floats, Ints, Bytes = ports(f32), ports(i32), ports(u8)


@dataclass(frozen=True)
class Algorithm:
    """`inputs(rng, *size)` gives the arguments. `check(old, new)` gives pairs of arrays that must be equal.

    `old` and `new` have the arguments by name, before and after the call, with floats as binary64. `new.result` is
    what the kernel returned. A kernel on whole arrays takes its limit from its `loop_form`.
    """

    kernel: Any
    inputs: Callable[..., tuple]
    check: Callable[[Any, Any], Iterable[tuple]]
    size: tuple[int, ...]
    tiny: tuple[int, ...]
    loop_form: Any = None

    @property
    def name(self) -> str:
        return self.kernel.__name__

    def arguments(self, *, tiny: bool = False) -> tuple:
        return self.inputs(np.random.default_rng(0), *(self.tiny if tiny else self.size))

    def verify(self, before: tuple, after: tuple, result: Any) -> None:
        """Raises AssertionError unless the call did what the algorithm does."""
        names = inspect.signature(self.kernel.__wrapped__).parameters
        old, new = (dict(zip(names, map(_widened, each), strict=True)) for each in (before, after))
        pairs = list(self.check(SimpleNamespace(**old), SimpleNamespace(**new, result=result)))
        assert pairs, f"the check of {self.name} compares nothing"
        for got, wanted in pairs:
            wanted = np.asarray(wanted)
            margin = TOLERANCE * np.abs(wanted).max() if wanted.dtype.kind in "fc" else 0
            np.testing.assert_allclose(got, wanted, rtol=0, atol=margin, equal_nan=False, err_msg=self.name)


def _widened(argument):
    return argument.astype(np.float64) if argument.dtype == f32 else copy.copy(argument)


def uniform(rng, *shapes) -> tuple[np.ndarray, ...]:
    """An array of each shape. Outputs start as noise too, so an element that is not written shows."""
    return tuple(rng.uniform(-1, 1, shape).astype(f32) for shape in shapes)
