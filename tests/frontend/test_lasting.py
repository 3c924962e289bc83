"""State, registers, stages, prints and several results, as IR: before and after the passes, against the Python."""

import contextlib
import copy
import io
import textwrap

import numpy as np
import pytest

import ipgen
from ipgen.errors import CompileError, CompileWarning
from ipgen.frontend import compile_kernel
from ipgen.ir.interpreter import Chip, interpret
from ipgen.ir.parser import parse_function
from ipgen.ir.printer import format_function
from ipgen.passes import optimize
from ipgen.schedule import plan_kernel
from tests.frontend.support import PRELUDE, assert_same, compiled, load, numbers

A, B = numbers(np.int32, 70, -900, 900), numbers(np.int32, 70, -900, 900, seed=1)
RULE = "RULE = np.dtype([('key', u16), ('on', bool), ('gains', i8, 3)])\n"

# Each defines a kernel `f(a, b)`.
PROGRAMS = {
    "scalar": """
        calls = State(u8, 254)
        @kernel
        def f(a: Array[i32], b: Array[i32]) -> u8:
            if a[0] > 10_000:
                return 0
            calls.value += 1
            a[0] = calls.value
            return calls.value
    """,
    "delay line": """
        line = State(i32, [1, 2, 3, 4], shape=4)
        @kernel
        def f(a: Array[i32], b: Array[i32]):
            for i in range(len(a)):
                line[1:] = line[:-1]
                line[0] = a[i]
                b[i] = sum(line)
    """,
    "whole arrays as operands": """
        seen, gains = State(i32, 1, shape=4), Register(i32, [1, 2, 1, 5], shape=4)
        @kernel
        def f(a: Array[i32], b: Array[i32]):
            a[0], a[1], a[2] = np.sum(seen == 1), np.sum(gains[1:] != 1), np.sum(gains < 2)
            b[:4] = 3 * seen - gains * 2
            b[4:8], b[8:12], b[12:16] = seen[:] == gains, seen.T != gains, np.equal(seen, gains)
            b[16] = np.array_equal(seen, gains) + 2 * (seen.reshape(4) == gains).sum()
            seen[:] = -seen + (a[4:8] & 1)
    """,
    "a RAM that is cleared for the next launch": """
        counts = State(u16, 3, shape=(2, 64))
        @kernel
        def f(a: Array[i32], b: Array[i32]):
            for x in a:
                counts[x & 1, x >> 1 & 63] += 1
            b[:64] = counts[0]
            if a[0] & 1:
                counts.fill(1)
    """,
    "banks with initial words": """
        table = State(i32, np.arange(200) ** 2, shape=200)
        @kernel
        def f(a: Array[i32], b: Array[i32]):
            for i in unroll(range(len(a)), 4):
                b[i], table[i] = table[i], table[i] + a[i]
    """,
    "records": RULE
    + """last, rules = State(RULE, (5, True, (1, 2, 3))), Register(RULE, (7, True, (-1, 0, 1)), shape=40)
@kernel
def f(a: Array[i32], b: Array[i32]):
    rule = rules[0]
    for i in range(len(a)):
        before, rule = rule, rules[i % 40]
        if rule['on']:
            b[i] = before['key'] + rule['gains'][i % 3] + last.value['key']
        last.value['key'] += 1
        rules[(i + 3) % 40] = (a[i] & 255, a[i] > 0, rule['gains'])
""",
    "registers as sequences": """
        taps, peak = Register(i16, [3, -1, 4, 1], shape=4), Register(i32, -5)
        @kernel
        def f(a: Array[i32], b: Array[i32]):
            for i in range(len(a)):
                b[i] = sum(t * a[i] for t in taps) + (a[i] in taps)
                peak.value = max(peak.value, b[i])
            taps[:2] = taps[1:3]
            b[0] = peak.value
    """,
    "stages": """
        raw, seen = Pipe(i32, 2), State(i32)
        def load(a, table):
            for x in a:
                raw.write(x + table[x & 127])
                seen.value += 1
            return seen.value
        def store(b, table, scale):
            table2 = np.zeros(2, i32)
            for i in range(len(b)):
                b[i] = raw.read() * scale - table[i]
                table2[i & 1] += b[i]
            return table2[0], table2[1]
        @kernel
        def f(a: Array[i32], b: Array[i32]) -> tuple[i32, i64, bool]:
            table = np.zeros(128, i32)
            for turn in range(a[0] & 1, 3):
                table[b[turn] & 127] = a[turn]
                scale = a[1] // 7
                count, (even, odd) = concurrently(lambda: load(a, table), functools.partial(store, b, table, scale))
                a[turn] = b[5] + even
            return count, odd, count > 300
    """,
    "stages within stages": """
        pipes = [Pipe(i32, 1) for _ in range(4)]
        def step(k, n):
            for _ in range(n):
                pipes[k + 1].write(pipes[k].read() * 3 + k)
        @kernel
        def f(a: Array[i32], b: Array[i32]):
            kept = np.empty(100, i32)
            def load():
                for x in a:
                    pipes[0].write(x)
            def chain():
                concurrently(*[lambda k=k: step(k, len(a)) for k in range(3)])
            def keep():
                for i in range(len(a)):
                    kept[i] = pipes[3].read()
            if a[0] != 12345:
                concurrently(keep, chain, load)
                for i in range(len(a)):
                    b[i] = kept[len(a) - 1 - i]
    """,
    "print": """
        @kernel
        def f(a: Array[i32], b: Array[i32]):
            print("begin", {"a": 1}, end="|")
            for i in range(5):
                x, total = a[i], 0 if i & 1 else f32(a[i]) / 3
                print(f"{i:>3} {x:#06x} {x=} {total} {float(x) / 7:.3f} {{}}", end="")
                print(x > 0, "odd" if i & 1 else "even", sep=";")
                print((i, [x]), a.shape, np.array([x, i], i16))
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_launches_in_a_row_match_the_python(name, tmp_path):
    kernel = load(tmp_path, "import functools\n" + textwrap.dedent(PROGRAMS[name]))["f"]
    function = compiled(kernel)
    versions = [function, optimize(function), plan_kernel(function).function]
    versions += [parse_function(format_function(version)) for version in versions]
    chips = [Chip() for _ in versions]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for launch in range(3):
            given = [np.roll(A, launch), B.copy()]
            want = copy.deepcopy(given)
            result = kernel(*want)
            for version, chip in zip(versions, chips, strict=True):
                got = copy.deepcopy(given)
                value = interpret(version, got, chip=chip)
                assert (value.item() if function.returns_tuple else value) == result
                assert_same(got, want)
    assert {chip.printed for chip in chips} == {printed.getvalue()}


REFUSED = {
    "global x  # here": "ipgen.State",
    "TABLE[0] = 1  # here": "ipgen.State",
    "a[0] = gain + 1  # here": "without its `.value`",
    "gain.valeu = 1  # here": "has no `.valeu`",
    "a[0] = taps.value  # here": "is an array",
    "taps.value = 1  # here": "is an array",
    "rules[0]['key'] = 1  # here": "written whole",
    "a[0] = rules['key'][0]  # here": "subscript it first",
    "a[:4] = kept == taps  # here": "compares the objects",
    "a[:4] = operator.ne(kept, kept)  # here": "compares the objects",
    "a[:4] = (kept[::-1] if a[0] else kept) != taps  # here": "compares the objects",
    "print(gain)  # here": "print its `.value`",
    "print(a)  # here": "cannot print",
    "print(f'{a[0]:s}')  # here": "Unknown format code",
    "concurrently(put(1), put(2))  # here": "lambda",
    "concurrently(lambda: p.write(1), lambda: p.write(2))  # here": "written by two stages",
    "concurrently(p.read, p.read)  # here": "read by two stages",
    "concurrently(lambda: taps.fill(1), lambda: taps.fill(2))  # here": "written by two stages",
    "concurrently(lambda: kept.fill(1), lambda: p.write(kept[0]))  # here": "two stages use `kept` at once",
}
OBJECTS = """
import operator
TABLE, p, gain, taps = np.zeros(4), Pipe(i32), Register(i16), Register(i16, shape=4)
rules, kept = Register(RULE, shape=4), State(i32, shape=4)
def put(x):
    p.write(x)
@kernel
def f(a: Array[i32]):
"""


@pytest.mark.parametrize("line", REFUSED)
def test_misuse_is_refused_at_its_line(line, tmp_path):
    source = f"{RULE}{OBJECTS}    {line}\n"
    with pytest.raises(CompileError, match=REFUSED[line]) as refusal:
        compile_kernel(load(tmp_path, source)["f"])
    assert f"kernels.py:{(PRELUDE + source).count(chr(10))}" in str(refusal.value)


@pytest.mark.parametrize("first, then", [("kept", "taps"), ("kept", "kept[:]"), ("kept[:]", "kept")])
def test_a_whole_array_is_known_after_a_loop_has_carried_it(first, then, tmp_path):
    body = f"x = {first}\n    for i in range(len(a)):\n        a[i] = (x == taps).sum()\n        x = {then}\n"
    with pytest.raises(CompileError, match="compares the objects"):
        compile_kernel(load(tmp_path, f"{RULE}{OBJECTS}    {body}")["f"])


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        (("nonsense",), "NumPy type"),
        ((np.uint8, 256), "out of bounds"),
        ((np.uint8, np.int32(-1)), "exactly"),
        ((np.int32, 0.5), "exactly"),
        ((np.float32, None), "not a number"),
        ((np.int32, [1, 2]), "give a `shape`"),
        ((np.int32, [1, 2], 3), "broadcast"),
        ((np.int32, 0, 0), "at least one element"),
        ((np.int32, 0, 2.5), "whole numbers"),
        ((np.int32, 0, 1 << 40), "limit"),
    ],
)
@pytest.mark.parametrize("kind", [ipgen.State, ipgen.Register])
def test_a_bad_declaration_is_refused_at_its_line(kind, arguments, complaint):
    with pytest.raises(CompileError, match=complaint) as refusal:
        kind(*arguments)
    assert refusal.value.span.file == __file__


def test_an_update_in_place_leaves_a_state_under_its_name():
    name = state = ipgen.State(np.int32, 1, shape=2)
    name += 2
    assert name is state and list(state) == [3, 3]


@pytest.mark.parametrize(
    "body, warning",
    [
        ("fill(len(a)); drain(len(a))", r"deadlocks if this writes more than 16; run .*concurrently`$"),
        ("fill(100); drain(100)", "give it a depth of 100"),
        ("drain(len(a)); fill(len(a))", "before line 8 has written it"),
        ("fill(16); drain(16)", None),
        ("concurrently(lambda: fill(len(a)), lambda: drain(len(a)))", None),
    ],
)
def test_stages_in_a_row_that_would_deadlock_are_warned_of(body, warning, tmp_path, recwarn):
    helpers = "p = Pipe(i32)\ndef fill(n):\n  for i in range(n):\n    p.write(i)\n"
    helpers += "def drain(n):\n  for i in range(n):\n    p.read()\n"
    kernel = load(tmp_path, f"{helpers}@kernel\ndef f(a: Array[i32]):\n  {body}\n")["f"]
    with pytest.warns(CompileWarning, match=warning) if warning else contextlib.nullcontext():
        compile_kernel(kernel)
    assert not recwarn.list
