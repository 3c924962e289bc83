"""Corners of Python's data model: each is followed, or refused."""

import numpy as np
import pytest

from ipgen.errors import CompileError
from tests.compiler.snippets import checked, kernel_of
from tests.frontend.support import check, compiled

PRELUDE = """
import collections, enum, struct
from typing import NamedTuple

COUNTS = collections.Counter([1, 5, 5])
SPARSE = collections.defaultdict(int, {(3, 9): 4, (2, 2): 5})
NESTED = collections.defaultdict(list, {1: [2]})
KEYS = {0.1: 3, 0.0: 4}
WORDS = np.array([1, 2], i32)

class Mode(enum.IntEnum):
    OFF, ON = range(2)

class Vector(NamedTuple):
    x: int
    def __bool__(self):
        return bool(self.x != 0)

class Run(NamedTuple):
    count: int
    def __len__(self):
        return self.count

class Base:
    def __init__(self, v):
        self.__own, self.v, self.calls = v, v, 0
    def __eq__(self, other):
        return self.v <= other.v
    def exceeds(self, v):
        self.calls += 1
        return v > self.v

class Heir(Base):
    pass

class Rival(Base):
    def __init__(self, v):
        super().__init__(v)
        self.__own = v + 1
"""


def kernel(folder, body):
    return kernel_of(folder, "(a: Array[i32]) -> i32", body, PRELUDE)


@pytest.mark.parametrize(
    "body",
    [
        "return 1 if Vector(a[0]) else 2",
        "return 1 if Run(int(a[0])) else 2",
        "return Base(a[0]) == Heir(a[1])",
        "b = Base(2)\nreturn any(map(b.exceeds, (a[0], a[1], a[2]))) + 2 * b.calls",
        "b = Base(2)\nreturn (False in map(b.exceeds, (a[0], a[1], a[2]))) + 2 * b.calls",
        "d = collections.deque([a[0], a[1]], maxlen=3)\nd *= 2\nreturn len(d) * 100 + d[0]",
        "return COUNTS[int(a[0])] + 10 * COUNTS[a[2]]",
        "x = f32(a[0]) / 30\nreturn (x in KEYS) + 2 * (x in {0.1, 0.0}) + 4 * KEYS.get(x, 9)",
        "return SPARSE[int(a[0]), int(a[1])]",
        "x, y = np.array([-a[0]], i8), np.array([-a[1]], i8)\nreturn int.from_bytes(x if a[0] else y)",
    ],
)
def test_as_python(tmp_path, body):
    check(kernel(tmp_path, body), *((np.array(values, np.int32),) for values in ([3, 9, 1], [0, 1, 5], [7, 0, 0])))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return Rival(a[0]).v", "private `.__own`"),
        ("return Mode(1.0 if a[0] else int(a[1])).value", "only integers"),
        ("return len(NESTED[a[0]])", "entries that a defaultdict lacks"),
        ("x = [a[0], a[1]]\nx += a[:2]\nreturn len(x)", "arithmetic on the items"),
        ("x = bytearray()\nx.extend(a[:2])\nreturn len(x)", "cannot make bytes"),
        ("x = bytearray(4)\nx[:2] = WORDS\nreturn len(x)", "cannot make bytes"),
        ("return b'abc'.count(a[0])", "memory, not its value"),
        ("return struct.unpack_from('<B', WORDS, a[0])[0]", "row of u8"),
        ("x, y = np.array([a[0]]), np.array([a[1]])\nreturn int.from_bytes(x if a[0] else y)", "row of u8"),
    ],
)
def test_refusals(tmp_path, body, message):
    with pytest.raises(CompileError, match=message):
        compiled(kernel(tmp_path, body))


SETTINGS = """
import dataclasses

@dataclasses.dataclass(frozen=True)
class Setting:
    name: str
    gain: int = dataclasses.field(compare=False)
    taps: list = dataclasses.field(default_factory=list, compare={compared})

LOW, HIGH = Setting("amp", 2), Setting("amp", 5)
"""


@pytest.mark.parametrize("compared", [False, True])
def test_constants_that_compare_equal_stay_apart(tmp_path, compared):
    body = "return (LOW if c else HIGH).gain"
    chosen = kernel_of(tmp_path, "(c: bool) -> i32", body, SETTINGS.format(compared=compared))
    checked(chosen, [True], [False])
