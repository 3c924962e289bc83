"""What is run, on which memories, and where in them. Rows and banks follow from the addresses, so those are fixed."""

import math
from dataclasses import dataclass
from typing import Any

from benchmarks.dram import kernels as k

N = 4096
TABLE = 1 << 15  # elements that the random kernels range over
ARENA = 1 << 22  # elements, from the memory's first address


@dataclass(frozen=True)
class Memory:
    title: str
    chip: str  # one of `litedram.modules`
    pins: int
    clock_mhz: int


MEMORIES = {  # by the built-in board that describes each
    "litex_sdr32": Memory("SDR x32", "MT48LC16M16", 32, 100),
    "ulx3s": Memory("SDR x16", "MT48LC16M16", 16, 50),
    "litex_ddr3": Memory("DDR3 x16", "MT41K64M16", 16, 100),
}


@dataclass(frozen=True)
class At:
    """An array in the arena."""

    first: int
    shape: tuple[int, ...] = (N,)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Launch:
    kernel: Any
    arguments: dict[str, At | int]


def launch(kernel, **arguments):
    return Launch(kernel, arguments)


@dataclass(frozen=True)
class Case:
    """One that is `held_out` only tests the model: none of its rules or figures may be chosen to suit that."""

    pattern: str
    name: str
    launch: Launch
    held_out: bool = False

    @property
    def check(self) -> Launch | None:
        """A launch whose result depends on all that this one wrote."""
        arguments = self.launch.arguments
        if not isinstance(out := arguments.get("out"), At):
            return None
        count, stride = (arguments["n"], arguments["stride"]) if "stride" in arguments else (out.size, 1)
        return launch(k.strided_digest, a=At(out.first, (out.size,)), n=count, stride=stride)


# Arrays that are a multiple of 16 KiB apart are always in different rows of one bank, which is the worst place.
A, B, C, OUT = (At(number * N) for number in range(4))
APART = At(N + 512), At(4 * N + 1024)  # in other banks than A, and than each other
SKEWED = At(N + 37), At(4 * N + 333)  # nor at the start of a burst
PLACES = At(6 * N, (N // 2,))
VALUES, BINS = At(TABLE, (TABLE,)), At(2 * TABLE, (TABLE,))
WIDE, WIDE_OUT = At(0, (ARENA // 2,)), At(ARENA // 2, (ARENA // 2,))
MASK = TABLE - 1

SET_UP = (
    launch(k.fill, out=At(0, (6 * N,)), mask=-1),
    launch(k.fill, out=PLACES, mask=MASK),
    launch(k.fill, out=VALUES, mask=MASK),
)


def _strided(stride, *, held_out=False):
    n = min(N // 2, WIDE.size // stride)
    launches = {
        "read": launch(k.strided_digest, a=WIDE, n=n, stride=stride),
        "write": launch(k.strided_fill, out=WIDE_OUT, n=n, stride=stride),
        "copy": launch(k.strided_copy, a=WIDE, out=WIDE_OUT, n=n, from_stride=stride, stride=stride),
    }
    return [Case("strided", f"{verb}, stride {stride:,}", each, held_out) for verb, each in launches.items()]


CASES = (
    Case("streaming", "fill", launch(k.fill, out=OUT, mask=-1)),
    Case("streaming", "dot", launch(k.dot, a=A, b=B)),
    Case("streaming", "copy, one bank", launch(k.copy, a=A, out=OUT)),
    Case("streaming", "copy, two banks", launch(k.copy, a=A, out=APART[1])),
    Case("streaming", "vadd, one bank", launch(k.vadd, a=A, b=B, out=OUT)),
    Case("streaming", "vadd, three banks", launch(k.vadd, a=A, b=APART[0], out=APART[1])),
    *_strided(8),
    *_strided(512),
    *_strided(4096),
    Case("random", "read", launch(k.random_sum, a=VALUES, n=N // 2, mask=MASK)),
    Case("random", "scatter", launch(k.scatter, places=PLACES, out=BINS)),
    Case("random", "gather", launch(k.gather, places=PLACES, a=VALUES, out=At(OUT.first, PLACES.shape))),
    Case("streaming", "copy, unaligned", launch(k.copy, a=At(5), out=SKEWED[1]), True),
    Case("streaming", "vadd, unaligned", launch(k.vadd, a=At(5), b=SKEWED[0], out=SKEWED[1]), True),
    Case("streaming", "triad, 4 lanes", launch(k.triad, a=A, b=B, out=OUT, factor=3), True),
    Case("streaming", "stencil", launch(k.stencil, a=At(0, (18, 258)), out=At(OUT.first, (16, 256))), True),
    Case("streaming", "NumPy expression", launch(k.expression, a=A, b=B, c=C, out=OUT), True),
    Case("streaming", "scale in place", launch(k.scale, out=OUT, factor=5), True),
    *_strided(100, held_out=True),
    Case(
        "strided",
        "row to column",
        launch(k.strided_copy, a=WIDE, out=WIDE_OUT, n=N // 2, from_stride=1, stride=300),
        True,
    ),
    Case("random", "histogram", launch(k.histogram, places=PLACES, out=BINS), True),
    Case("random", "chase and write", launch(k.swap_chase, out=VALUES, n=N // 8, mask=MASK), True),
)
