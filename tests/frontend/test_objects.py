"""Objects, enums and `match`, against the same code run as Python."""

import copy
import dataclasses
import enum
from dataclasses import InitVar, dataclass, field
from typing import NamedTuple

import numpy as np
import pytest

from ipgen import Array, f32, i32, i64, kernel, u8
from ipgen.ir.nodes import Loop, walk
from tests.frontend.support import check, compiled, numbers

KERNELS = []


def case(function):
    KERNELS.append(kernel(function))
    return KERNELS[-1]


class Point(NamedTuple):
    x: int
    y: int = 7

    def dot(self, other):
        return self.x * other.x + self.y * other.y

    @property
    def flipped(self):
        return Point(self.y, self.x)

    def __add__(self, other):
        return Point((self.x + other.x) & 0xFFF, (self.y + other.y) & 0xFFF)


@dataclass(frozen=True, order=True)
class Gaussian:
    re: int
    im: int = 0

    def __mul__(self, other):
        if not isinstance(other, Gaussian):
            return NotImplemented
        return Gaussian(
            (self.re * other.re - self.im * other.im) % 251, (self.re * other.im + self.im * other.re) % 251
        )

    def __rmul__(self, scale):
        return Gaussian(self.re * scale % 251, self.im * scale % 251)

    def __neg__(self):
        return dataclasses.replace(self, re=-self.re % 251)

    @classmethod
    def unit(cls):
        return cls(1)


@dataclass
class Window:
    size: InitVar[int]
    total: int = 0
    marks: list = field(default_factory=list)
    taps: np.ndarray = field(init=False)

    def __post_init__(self, size):
        self.taps = np.zeros(size, u8)
        self.marks.extend([0, 0])
        self.at = 0

    def __call__(self, x):
        self.total = (self.total + int(x) - int(self.taps[self.at])) & 0xFFFF
        self.taps[self.at] = x
        self.at = (self.at + 1) % len(self)
        self.marks[x & 1] += 1
        return self.total

    def __len__(self):
        return len(self.taps)

    def __getitem__(self, age):
        return self.taps[(self.at - 1 - age) % len(self)]


class Counter:
    count = 0
    STEP = 1

    def bump(self):
        self.count += self.STEP

    @staticmethod
    def clipped(x):
        return min(x, 9)

    @property
    def twice(self):
        return 2 * self.count

    @twice.setter
    def twice(self, value):
        self.count = value // 2


class Doubler(Counter):
    STEP = 2

    def __init__(self, inner=None):
        super().__init__()
        self.inner = inner

    def bump(self):
        super().bump()
        if self.inner is not None:
            self.inner.bump()


class BitReader:
    __slots__ = ("at", "bits", "data", "held")

    def __init__(self, data):
        self.data, self.at, self.bits, self.held = data, 0, 0, 0

    def __bool__(self):
        return self.at < len(self.data)

    def read(self, count):
        while self.held < count:
            self.bits = (self.bits << 8 | int(self.data[self.at])) & 0xFFFF
            self.at += 1
            self.held += 8
        self.held -= count
        return self.bits >> (self.held & 15) & (1 << count) - 1


class Phase(enum.Enum):
    IDLE = enum.auto()
    HEAD = enum.auto()
    BODY = enum.auto()

    def following(self):
        return Phase(self.value % 3 + 1)


class Colour(enum.Enum):
    RED = "r"
    GREEN = "g"


class Code(enum.IntEnum):
    NOP, ADD, SUB, JUMP = range(4)


class Status(enum.IntFlag):
    CARRY, ZERO, SIGN = 1, 2, 4


ORIGIN = Gaussian(3, 4)
NEXT = ((Phase.IDLE, Phase.HEAD), (Phase.BODY, Phase.IDLE), (Phase.HEAD, Phase.BODY))
MOVES = {(Phase.IDLE, 1): Phase.HEAD, (Phase.HEAD, 0): Phase.BODY, (Phase.BODY, 1): Phase.IDLE}
COSTS = {Phase.IDLE: 5, Phase.HEAD: 11, Phase.BODY: 17}


@case
def named_tuples(a: Array[u8], out: Array[i64]):
    p = Point(0)
    for v in a:
        p += Point(y=int(v), x=1)
        if v & 1:
            p = p.flipped._replace(y=3)
    x, y = p
    out[:5] = x, y, p.dot(p), p == Point(3, 3), p < (9, 9)


@case
def frozen_values(a: Array[u8], out: Array[i64]):
    z, best = Gaussian.unit(), ORIGIN
    for v in a:
        z = -(2 * (z * Gaussian(int(v), 1)))
        if z > Gaussian(best.re, best.im):
            best = z
    out[:5] = z.re, z.im, best.re, best is z, z == Gaussian(1)


@case
def fields_of_every_kind(a: Array[u8], out: Array[i64]):
    short, long = Window(3), Window(5, total=1)
    for i, v in enumerate(a):
        out[i] = short(v) * long(v // 2) + int(long[2])
    out[-2:] = short.marks


class Line:
    def __init__(self):
        self.taps = np.zeros(2, u8)


@dataclass
class Stereo:
    left: Line = field(default_factory=Line)
    right: Line = field(default_factory=Line)


@case
def each_has_its_own_array(a: Array[u8], out: Array[i64]):
    pair = Stereo()
    lines = [pair.left, pair.right, *map(lambda _: Line(), range(2))]
    for v in a:
        lines[v & 3].taps[v >> 7] ^= v
    out[:4] = [line.taps[0] for line in lines]


@case
def a_tuple_or_none(a: Array[u8], out: Array[i64]):
    pending, last = (0, Counter()), None
    for i, v in enumerate(a):
        if pending:
            pending[1].bump()
            out[i] = pending[0] + 1000 * pending[1].count
            last = Point(i, pending[0])
        if v & 1:
            pending = (int(v), Counter()) if v & 2 else None
    out[-1] = -1 if last is None else last.x + last.y


@case
def aliases(a: Array[u8], out: Array[i64]):
    first, second = Counter(), Doubler(Doubler(Counter()))
    chosen = first
    for v in a:
        chosen.bump()
        if v & 1:
            chosen = second if chosen is first else first
        if v > 250:
            chosen.twice = Counter.clipped(int(v))
    out[:4] = first.count, second.twice, second.inner.count, second.inner.inner.count


@case
def made_in_a_loop(a: Array[u8], out: Array[i64]):
    before = latest = Counter()
    best = None
    for i, v in enumerate(a):
        before, latest = latest, Counter()
        latest.count = int(v)
        if best is None or latest.count > best.count:
            best = latest
        before.count ^= 1
        out[i] = best.count * 1000 + before.count
    out[-1] = -1 if best is None else best.count + (best is latest)


@case
def replaced_while_an_alias_stays(a: Array[u8], out: Array[i64]):
    first = current = Counter()
    for v in a:
        current.bump()
        if v > 200:
            current = Counter()
    out[:3] = first.count, current.count, first is current


def first_odd(a):
    for v in a:
        found = Counter()
        found.count = int(v)
        if v & 1:
            return found
    return None


@case
def returned_from_a_loop(a: Array[u8], out: Array[i64]):
    if found := first_odd(a):
        twin = copy.copy(found)
        found.bump()
        out[:2] = found.count, twin.count


@case
def bits(a: Array[u8], out: Array[i64]):
    reader, n = BitReader(a), 0
    while reader:
        out[n] = reader.read(3) if n & 1 else reader.read(7)
        n += 1


@case
def list_of_objects(a: Array[u8], out: Array[i64]):
    bank = [Counter() for _ in range(3)]
    for v in a:
        bank[v % 3].bump()
        if v > 200:
            bank[0], bank[2] = bank[2], bank[0]
    out[:3] = [counter.count for counter in bank]


@case
def shared_variables(a: Array[u8], out: Array[i64]):
    held = n = 0

    def emit(bit):
        nonlocal held, n
        held = (held << 1 | bit) & 0xFF
        if bit:
            out[n] = held
            n += 1

    for v in a:
        emit(int(v) & 1)
        held ^= 2
    out[-1] = n


@case
def machine(a: Array[u8], out: Array[i64]):
    phase = Phase.IDLE
    for i, v in enumerate(a):
        match phase:
            case Phase.IDLE if v > 99:
                phase = Phase.HEAD
            case Phase.HEAD | Phase.BODY:
                phase = phase.following()
        out[i] = phase.value + 10 * (phase is Phase.BODY) + 100 * (phase in (Phase.IDLE, Phase.BODY))


@case
def tables_of_members(a: Array[u8], out: Array[i64]):
    phase = other = Phase.IDLE
    for i, v in enumerate(a):
        phase = NEXT[phase.value - 1][v & 1]
        other = MOVES.get((other, int(v) & 1), other)
        colour = Colour.RED if v & 2 else Colour.GREEN
        out[i] = COSTS[phase] + 100 * other.value + 1000 * (colour.value == "g") + (phase != other)


@case
def integer_members(a: Array[u8], out: Array[i64]):
    status, last = Status(0), -1
    for i, v in enumerate(a):
        code = Code(v & 3)
        status = (status | Status.CARRY if code >= Code.SUB else status & ~Status.CARRY) ^ Status(int(v) & 6)
        out[i] = (v + code) + (v + Code.JUMP) + a[code % len(a)] + 1000 * (Status.ZERO in status) + last * ~status
        last = code


@case
def patterns(a: Array[u8], out: Array[i64]):
    for i in range(len(a) - 1):
        v = a[i]
        subject = Gaussian(int(v) & 3, int(v) >> 6) if v & 4 else None if v & 8 else int(v) & 3
        match subject:
            case Gaussian(0, im) | Gaussian(im=3, re=im):
                out[i] = im
            case Gaussian() as whole if whole.re > 1:
                out[i] = 10
            case None:
                continue
            case int(0 | 1 as small):
                out[i] = 20 + small
            case _:
                out[i] = 30
        match v & 1, [a[i + 1] & 1, 5, 6]:
            case 0, [1, *rest]:
                out[i] += 100 * sum(rest)
            case (1, (bit, _, _)) if bit:
                break
            case (_,):
                out[i] = -1


@pytest.mark.parametrize("function", KERNELS, ids=lambda function: function.__name__)
def test_as_python(function):
    check(function, *((numbers(u8, n, seed=n), np.zeros(64, i64)) for n in (0, 1, 2, 23, 30)))


def test_an_enum_is_carried_as_one_small_integer():
    (loop,) = (node for node in walk(compiled(machine).body) if isinstance(node, Loop))
    assert [carry.current.type.width for carry in loop.carries] == [2]


def test_an_object_that_each_iteration_replaces_is_just_its_fields():
    @kernel
    def power(n: u8) -> i32:
        z = Gaussian(1, 2)
        for _ in range(n):
            z = z * z
        return z.re

    (loop,) = (node for node in walk(check(power, (u8(0),), (u8(5),)).body) if isinstance(node, Loop))
    assert len(loop.carries) == 2


def test_sums_that_start_at_one_python_float_keep_one_type():
    @kernel
    def cosine(a: Array[f32], b: Array[f32]) -> f32:
        dot = left = right = 0.0
        for i in range(len(a)):
            dot += a[i] * b[i]
            left += a[i] * a[i]
            right += b[i] * b[i]
        return dot / np.sqrt(left * right + 1)

    check(cosine, *((numbers(f32, n), numbers(f32, n, seed=1)) for n in (0, 1, 9)))


def test_variables_that_change_type_apart_are_told_apart():
    @kernel
    def apart(a: Array[i32]) -> i32:
        p = q = None
        for v in a:
            q = p
            p = v
        return (p is None) + 2 * (q is None)

    check(apart, *((numbers(i32, n),) for n in range(4)))
