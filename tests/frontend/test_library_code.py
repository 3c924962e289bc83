"""Routines in the styles that libraries have, with no concession to the compiler."""

import collections
import enum
import itertools
import struct
from dataclasses import dataclass, field

import numpy as np
import pytest

from ipgen import Array, f32, i64, kernel, u8
from tests.frontend.support import check, numbers

KERNELS = []


def case(function):
    KERNELS.append(kernel(function))
    return KERNELS[-1]


class Crc:
    POLYNOMIAL = 0xA001

    def __init__(self, initial=0xFFFF):
        self._table = self._make_table(self.POLYNOMIAL)
        self._value = initial

    @staticmethod
    def _make_table(polynomial):
        table = [0] * 256
        for byte in range(256):
            crc = byte
            for _ in range(8):
                crc = (crc >> 1) ^ polynomial if crc & 1 else crc >> 1
            table[byte] = crc
        return table

    def update(self, data):
        for byte in data:
            self._value = (self._value >> 8) ^ self._table[(self._value ^ int(byte)) & 0xFF]
        return self

    def digest(self):
        return self._value.to_bytes(2, "little")


@case
def crc(a: Array[u8], out: Array[i64]):
    out[0], out[1] = Crc().update(a[:5]).update(a[5:]).digest()


def rotl(x, n):
    return (x << n | x >> 32 - n) & 0xFFFFFFFF


def quarter_round(s, a, b, c, d):
    for x, y, z, n in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
        s[x] = (s[x] + s[y]) & 0xFFFFFFFF
        s[z] = rotl(s[z] ^ s[x], n)


@case
def chacha(a: Array[u8], out: Array[i64]):
    if len(a) < 16:
        return
    state = [0x61707865, 0x3320646E, 0x79622D32, 0x6B206574] + list(struct.unpack("<4I", a[:16])) * 3
    working = state[:]
    for _ in range(4):
        quarter_round(working, 0, 4, 8, 12)
        quarter_round(working, 1, 5, 9, 13)
    for i, (x, y) in enumerate(zip(state, working, strict=True)):
        out[i] = (x + y) & 0xFFFFFFFF


@case
def message_schedule(a: Array[u8], out: Array[i64]):
    for start in range(0, len(a) - 15, 16):
        block = a[start : start + 16]
        w = [int.from_bytes(block[i : i + 4], "big") for i in range(0, 16, 4)] + [0] * 20
        for i in range(4, 24):
            w[i] = rotl(w[i - 1] ^ w[i - 3] ^ w[i - 4], 1)
        out[start] = sum(w) & 0xFFFFFFFF


def varint(data, at):
    value = 0
    for shift in range(0, 28, 7):
        if at >= len(data):
            return None
        byte = int(data[at])
        value |= (byte & 0x7F) << shift
        at += 1
        if byte < 0x80:
            return value, at
    return None


@case
def varints(a: Array[u8], out: Array[i64]):
    at = n = 0
    while (found := varint(a, at)) is not None:
        out[n], at = found
        n += 1


@case
def best_pair(a: Array[u8], out: Array[i64]):
    best = None
    for i, v in enumerate(a):
        if best is None or v > best[0]:
            best = (v, i)
    if best:
        out[:2] = best


class Slip(enum.IntEnum):
    END = 0xC0
    ESC = 0xDB


def unescape(stream):
    stream = iter(stream)
    for byte in stream:
        if byte >= Slip.ESC:
            byte = next(stream, Slip.END)
            yield byte ^ 0x20
        elif byte != Slip.END:
            yield byte


@case
def slip(a: Array[u8], out: Array[i64]):
    for n, byte in enumerate(unescape(a)):
        out[n] = byte


def chunks(data, size):
    return (data[at : at + size] for at in range(0, len(data) - size + 1, size))


ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


def base64_symbols(data):
    for chunk in chunks(data, 3):
        word = int.from_bytes(chunk, "big")
        yield from (ALPHABET[word >> shift & 63] for shift in (18, 12, 6, 0))


@case
def base64(a: Array[u8], out: Array[i64]):
    for n, symbol in enumerate(base64_symbols(a)):
        out[n] = symbol + ALPHABET.index(symbol)


@dataclass
class Biquad:
    b: tuple
    a: tuple
    z: list = field(default_factory=lambda: [0.0, 0.0])

    def process(self, x):
        y = self.b[0] * x + self.z[0]
        self.z[0] = self.b[1] * x - self.a[0] * y + self.z[1]
        self.z[1] = self.b[2] * x - self.a[1] * y
        return y


@case
def cascade(a: Array[u8], out: Array[i64]):
    sections = [Biquad((0.2, 0.4, 0.2), (-0.3, 0.1 * k)) for k in range(2)]
    for i, v in enumerate(a):
        x = f32(v)
        for section in sections:
            x = section.process(x)
        out[i] = x * 100


@case
def moving_median(a: Array[u8], out: Array[i64]):
    window = collections.deque([0] * 5, maxlen=5)
    for i, v in enumerate(a):
        window.append(int(v))
        out[i] = sorted(window)[len(window) // 2] + 1000 * sum(c * x for c, x in zip((1, 2, 3), window, strict=False))
        if v & 1:
            window.rotate(2)
            window.appendleft(window.pop() ^ 1)


@case
def moving_average(a: Array[u8], out: Array[i64]):
    window, backlog = collections.deque(maxlen=3), collections.deque()
    for i, v in enumerate(a):
        window.append(int(v))
        if v & 1:
            window.appendleft(9)
        out[i] = sum(window) // len(window) + (1000 * sorted(window)[1] if len(window) == window.maxlen else 0)
        assert len(backlog) < 30
        backlog.append(v)
        while backlog and backlog[0] < v:
            out[-1] += backlog.popleft()


@case
def move_to_front(a: Array[u8], out: Array[i64]):
    symbols = list(range(8))
    for i, v in enumerate(a):
        out[i] = rank = symbols.index(v & 7)
        symbols.insert(0, symbols.pop(rank))


def accumulator(total):
    def add(x):
        nonlocal total
        total = (total + x) % 255
        return total

    return add


@case
def fletcher(a: Array[u8], out: Array[i64]):
    low, high = accumulator(0), accumulator(0)
    for v in a:
        out[0] = high(low(int(v)))


def lfsr(state, taps):
    while True:
        bit = sum(state >> tap & 1 for tap in taps) & 1
        state = (state << 1 | bit) & 0x7F
        yield bit


@case
def scrambler(a: Array[u8], out: Array[i64]):
    for i, (v, bit) in enumerate(zip(a, lfsr(0x5D, (3, 6)), strict=False)):
        out[i] = v ^ bit


@case
def named_states(a: Array[u8], out: Array[i64]):
    state, totals = "idle", [0, 0]
    for v in a:
        if state == "idle":
            state = "body" if v > 128 else state
        elif v < 64:
            state = "idle"
            totals[0] += 1
        else:
            totals[1] += 1
    out[:2] = totals


@case
def trellis(a: Array[u8], out: Array[i64]):
    metrics = [0, 99, 99, 99]
    for v in a:
        following = [255] * 4
        for state, bit in itertools.product(range(4), (0, 1)):
            target = (state << 1 | bit) & 3
            following[target] = min(following[target], metrics[state] + ((int(v) ^ state ^ bit) & 3))
        floor = min(following)
        metrics = [(m - floor) & 0xFF for m in following]
    out[:5] = [*metrics, metrics.index(min(metrics))]


@case
def edit_distance(a: Array[u8], out: Array[i64]):
    word = b"\x01\x02\x03\x00\x02"
    previous = list(range(len(word) + 1))
    for i, x in enumerate(a):
        current = [i + 1]
        for j, y in enumerate(word):
            current.append(min(previous[j + 1] + 1, current[j] + 1, previous[j] + (int(x & 3) != y)))
        previous = current
    out[0] = previous[-1]


@case
def shift_register(a: Array[u8], out: Array[i64]):
    taps = [0] * 4
    for i, v in enumerate(a):
        taps = [int(v), *taps]
        taps.pop()
        out[i] = sum(c * x for c, x in zip([1, -2, 3, 5], reversed(taps), strict=True))


@pytest.mark.parametrize("function", KERNELS, ids=lambda function: function.__name__)
def test_as_python(function):
    check(function, *((numbers(u8, n, seed=n), np.zeros(64, i64)) for n in (0, 1, 23, 35)))
