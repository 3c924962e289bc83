"""Lists that change, generators and Python's functions on iterables, against the same code run as Python."""

import bisect
import functools
import itertools
import math
import operator
import struct

import numpy as np
import pytest

from ipgen import Array, f32, i32, i64, kernel, u8
from ipgen.ir.nodes import Kind, Loop, operations, walk
from tests.frontend.support import check, compiled, numbers

KERNELS = []


def case(function):
    KERNELS.append(kernel(function))
    return KERNELS[-1]


def rotate(values):
    values.append(values.pop(0))


@case
def short_lists(a: Array[u8], out: Array[i64]):
    counts, grid = [0] * 3, [[0] * 2 for _ in range(2)]
    same, rows = counts, [[0, 0]] * 2
    for v in a:
        counts[v % 3] += 1
        grid[v & 1][v >> 7] += int(v)
        rows[v & 1][0] ^= int(v)
        if v & 4:
            rotate(same)
        if v & 8:
            grid[0], grid[1] = grid[1], grid[0]
    out[:9] = counts + grid[0] + grid[1] + [row[0] for row in rows]


@case
def rebuilt_lists(a: Array[u8], out: Array[i64]):
    state = [1, 2, 3, 4]
    for v in a:
        old = state
        state = [*state[1:], int(v)]
        state[v & 3] ^= old[0]
        old[1] = 0
    state.insert(len(a) % 5, 99)
    state.reverse()
    del state[1]
    state[:2] = state[2:]
    state += (7,)
    out[:7] = [*state, state.index(7), state.count(99)]


@case
def histogram(a: Array[u8], out: Array[i64]):
    counts = [0] * 256
    for v in a:
        counts[v] += 1
    out[0] = max(range(256), key=counts.__getitem__)
    out[1] = sum(count * count for count in counts)
    out[2] = counts.index(max(counts))


@case
def stream_cipher(a: Array[u8], out: Array[i64]):
    box, j = list(range(32)), 0
    for i, v in enumerate(a):
        j = (j + box[i % 32] + int(v)) % 32
        box[i % 32], box[j] = box[j], box[i % 32]
        out[i] = box[(box[i % 32] + box[j]) % 32]


@case
def mixed_types_in_memory(a: Array[u8], out: Array[i64]):
    seen, levels = [-1] * 20, [0.0] * 20
    for i, v in enumerate(a):
        out[i] = int(seen[v % 20]) + int(levels[v % 20])
        seen[v % 20] = v
        levels[v % 20] += f32(v)


@case
def rows_in_memory(a: Array[u8], out: Array[i64]):
    previous = [i32(k) for k in range(20)]
    for v in a:
        row = [previous[0] + 1] * 20
        for k in range(1, 20):
            row[k] = min(previous[k] + 1, row[k - 1] + 1, previous[k - 1] + (v % 20 != k))
        previous = row
    out[0] = previous[-1]


def crc_table():
    table = []
    for byte in range(32):
        for _ in range(5):
            byte = byte >> 1 ^ 0x14 * (byte & 1)
        table.append(byte)
    return table


@case
def appended(a: Array[u8], out: Array[i64]):
    table, words, few = crc_table(), [len(a), 1], []
    for i in range(2, 24):
        words.append((words[i - 2] * 5 + table[words[-1] & 31]) & 0xFFFF)
    for i in range(3):
        few.append(words[i + 20])
    x, y, z = few
    out[:4] = x, y, z, len(words)


@case
def stack(a: Array[u8], out: Array[i64]):
    assert len(a) <= 40
    rising = []
    for i, v in enumerate(a):
        while rising and rising[-1] >= v:
            rising.pop()
        rising.append(v)
        out[i] = len(rising)
    odd, flags = [int(v) for v in a if v & 1], [False] * len(a)
    for v in odd:
        flags[v % len(a)] = True
    out[32 : 32 + len(odd)] = odd
    out[-1] = sum(odd) + 1000 * sum(flags)


def frames(a):
    frame = []
    for v in a:
        if v > 20:
            frame.append(int(v))
            if len(frame) >= 3 or v > 230:
                yield frame
                frame = []


@case
def started_afresh(a: Array[u8], out: Array[i64]):
    for i, frame in enumerate(frames(a)):
        out[i] = frame[0] * frame[-1] + len(frame)
    grown = []
    for i in range(7):
        grown = [*grown, len(a) * i]
    out[-7:] = grown


@case
def escaped(a: Array[u8], out: Array[i64]):
    assert len(a) <= 40
    frame = bytearray(b"\x7e")
    for v in a:
        if v > 200:
            frame += bytes([0x7D, v ^ 0x20])
        else:
            frame.append(v)
    for i, byte in enumerate(frame):
        out[i] = byte


def runs(a):
    count = 0
    for i, v in enumerate(a):
        count += 1
        if i + 1 == len(a) or a[i + 1] >> 7 != v >> 7:
            yield v >> 7, count
            count = 0


def framed(items):
    yield 2, 0
    yield from items
    yield 3, 0


def find(items, wanted):
    for at, (_, count) in enumerate(items, 1):
        if count == wanted:
            return at
    return 0


@case
def generators(a: Array[u8], out: Array[i64]):
    n = 0
    for level, count in framed(framed(runs(a))):
        if count == 2:
            continue
        if count == 5:
            break
        for _, inner in runs(a[:count]):
            out[n] += inner + level
            if inner > 2:
                break
        n += 1
    else:
        out[-1] = 1
    out[-2] = n + 100 * find(framed(runs(a)), 3)


@case
def reductions(a: Array[u8], out: Array[i64]):
    out[0] = sum(int(v) ** 2 for v in a if v & 1)
    out[1] = max((count for _, count in runs(a)), default=-1)
    out[2] = any(v > 240 for v in a) + 2 * all(a[i] != a[i + 1] for i in range(len(a) - 1))
    out[3] = min(range(len(a)), key=lambda i: a[i] & 15, default=-1)
    out[4] = sum(map(int, a)) + (7 in a)
    out[5] = next((i for i, v in enumerate(a) if v < 50), -1)
    out[6] = functools.reduce(operator.xor, a, 0)
    out[7] = sum(i * j for i in range(len(a)) for j in range(i))
    out[8] = max(((int(v) & 3, i) for i, v in enumerate(a)), default=(0, 0))[1]
    out[9] = math.prod(i64(v) | 1 for v in a[:5])
    pairs = zip(a, a[2:], strict=False)
    out[10] = sum(x < y for x, y in pairs)


@case
def lazy_reads(a: Array[u8], out: Array[i64]):
    floor = 0
    for i, v in enumerate(v for v in a if v > floor):
        out[i] = floor = v


@case
def tools(a: Array[u8], out: Array[i64]):
    for i, j in itertools.product(range(len(a) % 4), range(len(a) % 5)):
        out[i] += j
    for i, j, k in np.ndindex(2, len(a) % 3, 2):
        out[4] = out[4] * 2 + i + j * k
    for i, j in np.ndindex(2, 3):
        out[9] = out[9] * 2 + i * len(a) + j
    for x, y in itertools.pairwise(itertools.chain(a, a[:2])):
        out[5] += x > y
    for i, j in itertools.combinations(range(3), 2):
        out[6] += i * len(a) + j
    for at, total in zip(range(10, 14), itertools.accumulate(map(int, a)), strict=False):
        out[at] = total
    for v, key in zip(a, itertools.cycle(b"key"), strict=False):
        out[7] += v ^ key
    out[8] = sum(itertools.islice(filter(lambda k: k % 3, itertools.count(len(a))), 1, 6, 2))


@case
def cursor(a: Array[u8], out: Array[i64]):
    rest = iter(a)
    for i, v in enumerate(rest):
        out[i] = next(rest, 0) if v & 1 else v


@case
def sorting(a: Array[u8], out: Array[i64]):
    if len(a) >= 9:
        out[:9] = sorted(a[k] for k in range(9))
        out[9:16] = sorted(range(7), key=lambda k: a[k] & 3, reverse=True)
        pairs = [(a[k] & 1, k) for k in range(5)]
        pairs.sort(key=operator.itemgetter(0))
        out[16:21] = [k for _, k in pairs]
        out[21:24] = sorted([(a[k] & 1, a[k] >> 6, k) for k in range(4)])[1]


@case
def slices_cut_short(a: Array[u8], out: Array[i64]):
    for i in range(len(a)):
        window = sorted(a[i : i + 5])
        out[i] = int(window[len(window) // 2]) + 256 * int.from_bytes(a[2 * i : 2 * (i + 1)], "big")
        out[i] += len(a[i - 3 : i]) + len(a[a[i] : a[i] + 200]) + len(a[i : 5 - i]) << 32


@case
def lengths_known_late(a: Array[u8], out: Array[i64]):
    buffer, pending = bytearray(24), []
    for i, v in enumerate(a):
        buffer[i % 24] = v
        if v & 1:
            assert len(pending) < 32
            pending.append(int(v))
        elif pending:
            out[0] += pending.pop()
    at = len(a) % 7 - 2
    out[1] = int.from_bytes(buffer[at : at + 4], "big") + sum(buffer[at:]) + sum((1, 2, 3)[:at])
    out[2] = (bytes(a[:2]) == bytes((buffer[0], buffer[1]))) + 2 * (tuple(a[:1]) != ())
    out[3] = bisect.bisect_left((3, 50, 100, 200), out[0]) + 8 * bisect.bisect(a, 99)
    if len(a) > 3:
        x, y, z = map(int, a[:3])
        p, q = (int(v) for v in a[1:3])
        out[4] = x * y * z + p - q


@case
def packing(a: Array[u8], out: Array[i64]):
    out[0] = int.from_bytes(a[:3], "big", signed=True)
    out[1] = int.from_bytes(a[1:5], byteorder="little")
    word = (len(a) * 1234567).to_bytes(4, "little")
    out[2] = int.from_bytes(word[1:] + b"\x01", "big") + (word[:2] == b"\0\0")
    if len(a) > 8:
        out[3:6] = struct.unpack_from(">hxBI", a, 1)
        out[6:9] = list(struct.pack("<bH", -(int(a[0]) >> 1), int(a[1]) * 99))


@pytest.mark.parametrize("function", KERNELS, ids=lambda function: function.__name__)
def test_as_python(function):
    check(function, *((numbers(u8, n, seed=n), np.zeros(64, i64)) for n in (0, 1, 2, 23, 30)))


def test_a_long_list_is_one_memory_of_the_bits_that_it_needs():
    for function, size, bits in ((histogram, 256, 64), (stream_cipher, 32, 8)):
        ops = list(operations(compiled(function).body))
        assert {(op.attr.depth, op.attr.width) for op in ops if op.kind is Kind.GET} == {(size, bits)}
        assert len(ops) < 200


def test_a_product_is_a_nest():
    @kernel
    def nest(a: Array[i32]):
        h, w = a.shape
        for i, j in itertools.product(range(h), range(w)):
            a[i, j] += i - j

    function = check(nest, (numbers(i32, (3, 4)),))
    assert [len(loop.carries) for loop in walk(function.body) if isinstance(loop, Loop)] == [0, 0]


def test_floats_sort_stably_once_nan_is_ruled_out():
    @kernel
    def ranked(a: Array[f32]):
        window = [a[k] for k in range(5)]
        assert not any(math.isnan(x) for x in window)
        a[:5] = sorted(window)

    check(ranked, (np.array([0.0, -0.0, 1, -0.0, -np.inf], f32),), (numbers(f32, 5),))
