"""Refusals and warnings: each names its line, says why and says what to write."""

import re
import textwrap
import warnings

import pytest

from ipgen.errors import CompileError, CompileWarning
from ipgen.frontend import compile_kernel
from ipgen.limits import MAX_INLINE_DEPTH, MAX_LOOP_DEPTH, MAX_NESTING
from tests.frontend.support import load

HEADER = """
import enum, random
from typing import NamedTuple
TABLE = np.arange(8, dtype=u8)
POINT = np.dtype([("x", i16)])
plain = Pipe(i32)
PRIMES = [2, 3]
Pair = NamedTuple("Pair", [("left", int), ("right", int)])
Mode = enum.Enum("Mode", "ON OFF")

class Link:
    def __init__(self, rest):
        self.rest = rest

SHARED = Link(None)

def again(x):
    return again(x - 1) if x else 0  # recursive

def ragged(x):
    return (x, x) if x else x
"""

# The body of `k(a: Array[u8], f: Array[f32], n: i32)`, with `#` on the line at fault, and part of the message.
REFUSED = [
    ("try:  #\n    pass\nfinally:\n    pass", "cannot use `try`"),
    ("import os  #", "top of the file"),
    ("global TABLE  #", "frozen"),
    ("global plain  #", "need no `global`"),
    ("seen = set()  #", "list of flags"),
    ("a[0] = bin(n).count('1')  #", "bit_count"),
    ("a[0] = pow(3, int(n), 7)  #", "with a modulus"),
    ("a[range(3)] = 0  #", "np.arange"),
    ("assert len(a) < 99\nrows = [(v, v) for v in a]  #", "array with rows"),
    ("yield n  #", "cannot use `yield`"),
    ("x = {1: n}  #", "this dict"),
    ("x = (k for k in range(3))\na[0] = sum(x)\na[1] = sum(x)  #", "used already"),
    ("input()  #", "cannot call `input`"),
    ("a[0] = random.random()  #", "cannot call `random`"),
    ("a[0] = np.random.rand()  #", "cannot call `rand`"),
    ("f[0] = math.gamma(f[1])  #", "constants only"),
    ("a[0] = a.nonzero()[0]  #", "cannot use `.nonzero`"),
    ("f[0] = u64(a[0]) % i64(a[1])  #", "NumPy makes f64"),
    ("a[0] = n ** n  #", "constant exponent"),
    ("f[0] = np.longdouble(n)  #", "kernels have no"),
    ("w = np.zeros(4, object)  #", "no element type object"),
    ("a[0] = a[1] + 300  #", "out of bounds for uint8"),
    ("a[0] = -1  #", "out of bounds for uint8"),
    ("x = 0\nfor v in a:\n    if v:\n        f[0] = x + 300  #\n    x = v", "out of bounds for uint8"),
    ("a[0] = int(n) // 0  #", "ZeroDivisionError"),
    ("f[0] = f[1] & 1  #", "TypeError"),
    ("a[0] = totl  #\ntotal = 1", "did you mean `total`"),
    ("a[0] = x  #\nx = 1", "has no value here"),
    ("for v in a:\n    x += v  #", "has no value here"),
    ("a[n / 2] = 0  #", "divide with `//`"),
    ("a[n > 0] = 0  #", "must be an integer"),
    ("a[:] = a[f]  #", "must be an integer"),
    ("a[0] = a + 1  #", "too few axes"),
    ("if a:  #\n    pass", "neither true nor false"),
    ("w = np.zeros(n)  #\nw[0] = 1", "assert n <= 1024"),
    ("w = a.copy()  #\nw[0] = 1", "assert len(a) <= 1024"),
    ("w = np.zeros(4)\nw[4] = 1  #", "index 4 is outside `w`"),
    ("w = np.zeros(4)\nfor v in a:\n    for k in range(5):\n        w[k] = v  #", "index 4 is outside `w`"),
    ("w = np.zeros(4)\nw[0, 0] = 1  #", "too few axes"),
    ("w = np.zeros(4, POINT)\nw[0]['y'] = 1  #", "its fields are: x"),
    ("w = np.zeros(4)\nw[:] = TABLE  #", "do not fit"),
    ("TABLE[n] = 1  #", "TABLE.copy()"),
    ("w = (0, 0)\nw[0] = n  #", "np.zeros"),
    ("PRIMES[0] = n  #", "ipgen.State"),
    ("PRIMES.append(n)  #", "ipgen.State"),
    ("SHARED.level = n  #", "ipgen.State"),
    ("p = Pair(n, n)\np.left = 0  #", "cannot be assigned"),
    ("a[0] = Link(None).levle  #", "has no `.levle`"),
    ("p = None\nfor v in a:\n    p = Link(p)  #\na[0] = p is None", "ever more objects"),
    ("a[0] = (Mode.ON if n else Mode.OFF) + 1  #", "`.value`"),
    ("w = [0] * 99\nfor v in a:\n    w[v % 99] = 3 * w[v % 99] + 1  #", "can grow without bound"),
    ("w = [1, 2]\nfor x in w:  #\n    w.append(x)", "changes the length"),
    ("f[0] = sorted([f[0], f[1], f[2]])[1]  #", "NaN"),
    ("f[0] = sum(float(v) for v in a)  #", "rounds differently"),
    ("f[0] = int.from_bytes(a, 'big')  #", "constant width"),
    ("w = [0]\nconcurrently(lambda: w.append(1), lambda: w[0])  #", "a stage changes"),
    ("w = [x for x in a]  #", "assert a bound"),
    ("w = np.zeros(n, i32)  #\na[0] = w[0]", "taken one by one"),
    ("w = [k for k in range(3) if a[k]]\nw.reverse()  #", "needs a constant length"),
    ("x, y = n, n, n  #", "3 values do not fit 2"),
    ("pairs = zip(a, f)\nfor v in a:\n    for x, y in pairs:  #\n        f[0] = y", "used already"),
    ("a[0] = n is n  #", "compare with `==`"),
    ("for v in a[::n]:  #\n    pass", "step must be a constant"),
    ("h = 0\nfor v in a:\n    h = h * 31 + int(v)  #\nf[0] = h % 7", "`h` can grow without bound"),
    ("x = y = 1\nfor v in a:\n    x, y = y, x + y  #\nf[0] = x % 7", "can grow without bound"),
    ("x = 1\nfor v in a:\n    y = x\n    for w in a:\n        x += y  #\nf[0] = x % 7", "can grow without bound"),
    ("f[0] = 1 << int(n)  #", "bound the count"),
    ("f[0] = min(a[0], 100) + 200  #", "`u8(x)`"),
    ("x = a[0] if a[1] else n\nf[0] = x * x  #", "`i32(x)`"),
    ("x = True if n else a[0] > 1\nf[0] = x + x  #", "depends on whether"),
    ("x = 0.1 * len(a) if n else f[0]\nf[0] = x * 3  #", "`f32(x)`"),
    ("x = (1, 2) if n else 3\na[0] = x  #", "on one path"),
    ("x = ragged(n)  #", "same form on every path"),
    ("p = q = np.zeros(2)\nfor v in a:\n    w = np.zeros(2)  #\n    q, p = p, w if v else q", "in use at once"),
    ("return n  #", "declares none"),
    ("assert len(TABLE) == 3  #", "fails on every input"),
    ("for k in unroll(range(n)):  #\n    pass", "constant length"),
    ("for k in unroll(range(n), 0):  #\n    pass", "from 1 to"),
    ("plain.write(n, last=True)  #", "packets=True"),
    ("w = local(4, i32)  #", "only ND-range"),
    ("for k in unroll(range(10**8)):  #\n    a[k] = 0", "the limit is"),
    ("for k in unroll(range(n), 4096):  #\n" + "    a[k] = a[k] * 3 + 1\n" * 9, "operations"),
    ("for j in unroll(range(4000)):  #\n    for k in unroll(range(200)):\n        a[j] += a[k]", "operations"),
    ("w = np.zeros(10**11, u8)  #", "limit on chip"),
    ("w = np.arange(10**11)  #", "limit on chip"),
    ("w = (0,) * 10**11  #", "limit on chip"),
    ("w = 2 ** 10**11  #", "bits"),
    ("w = " + "n + " * (MAX_NESTING + 1) + "n  #", "nested more than"),
]
SIGNATURES = [
    ("def k(a):", "no annotation"),
    ("def k(n: int):", "hardware has no type `int`"),
    ("def k(n: np.longdouble):", "longdouble"),
    ("def k(a: Array[np.clongdouble]):", "no element type"),
    ("def k(a: Array):", "hardware has no type"),
    ("def k(a: np.ndarray):", "hardware has no type"),
    ("def k(a: 'Missing'):", "cannot be read"),
    ("def k(*a: i32):", "positional"),
    ("def k(n: Annotated[i32, Memory(0)]):", "scalar"),
    ("def k(a: Annotated[Array[i32], Local(8)]):", "only ND-range"),
    ("def k(n: i32, item: Item):", "first parameter"),
    ("def k() -> Array[i32]:", "one scalar"),
    ("def k() -> i32:", "can end without"),
    ("async def k():", "async"),
]


def refusal(tmp_path, source):
    with pytest.raises(CompileError) as caught:
        compile_kernel(load(tmp_path, source)["k"])
    return caught.value


def kernel_of(body):
    return f"{HEADER}@kernel\ndef k(a: Array[u8], f: Array[f32], n: i32):\n{textwrap.indent(body, '    ')}\n"


@pytest.mark.parametrize(("body", "reason"), REFUSED, ids=[body[:40] for body, _ in REFUSED])
def test_refused_at_its_line(body, reason, tmp_path):
    error = refusal(tmp_path, kernel_of(body))
    assert error.span.text.endswith("#")
    assert reason in str(error) and "\nhelp: " in str(error)


@pytest.mark.parametrize(("line", "reason"), SIGNATURES)
def test_signature(line, reason, tmp_path):
    error = refusal(tmp_path, f"@kernel\n{line} pass\n")
    assert error.span.text.startswith(line) and reason in str(error)


def test_autorun_takes_nothing(tmp_path):
    assert "through pipes" in str(refusal(tmp_path, "@kernel(autorun=True)\ndef k(n: i32): pass"))


def test_whole_message_with_call_chain_and_accents(tmp_path):
    source = "def é(größe):\n    return größe + 300\n@kernel\ndef k(ä: Array[u8]):\n    ä[0] = é(ä[1])\n"
    assert str(refusal(tmp_path, source)).replace(f"{tmp_path}/", "").splitlines() == [
        "kernels.py:6: error: Python raises OverflowError here: Python integer 300 out of bounds for uint8",
        "    return größe + 300",
        "           ^^^^^^^^^^^",
        "kernels.py:9: note: called from here",
        "    ä[0] = é(ä[1])",
        "           ^^^^^^^",
        "help: cast the NumPy operand to a type that holds the other, as in `i32(x) + 300`",
    ]


def test_an_array_that_grows_in_a_loop(tmp_path, monkeypatch):
    monkeypatch.setattr("ipgen.frontend.loops.rolled._MAX_TRIALS", 12)  # the whole number takes many seconds
    error = refusal(tmp_path, kernel_of("out = np.zeros(0, u8)\nfor v in a:\n    out = np.append(out, v)\na[:] = out"))
    assert "the array `out` grows" in str(error)


def test_recursion(tmp_path):
    error = refusal(tmp_path, kernel_of("a[0] = again(n)"))
    assert error.span.text.endswith("# recursive") and "recursion" in str(error)


def test_inlining_depth(tmp_path):
    helpers = "".join(f"def h{at}(x): return h{at + 1}(x)\n" for at in range(MAX_INLINE_DEPTH + 2))
    assert "helpers call helpers" in str(refusal(tmp_path, helpers + kernel_of("h0(n)")))


def test_loop_depth(tmp_path):
    helpers = "".join(f"def h{at}(x):\n  for _ in range(x): h{at + 1}(x)\n" for at in range(MAX_LOOP_DEPTH + 1))
    assert "loops are nested" in str(refusal(tmp_path, helpers + kernel_of("h0(n)")))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("f[0] = f[1] * n", "computed in f64"),
        ("f[0] = 0.1 * len(a)", "computed in f64"),
        ("s = 0\nfor v in a:\n    s += v\nf[0] = s", "`s` becomes u8"),
        ("f[0] = f64(f[1]) * n + 0.1", None),
        ("f[0] = f[1] * 0.1 * len(a)", None),
        ("s = 0.0\nfor v in f:\n    s += v\nf[0] = np.sqrt(s / len(f) + 1e-5)", None),
        ("f[0] = min(max(f[1], -1.0), 1.0) * 0.3", None),
        ("s = u8(0)\nfor v in a:\n    s += v\nf[0] = s", None),
    ],
)
def test_warnings(body, expected, tmp_path):
    with warnings.catch_warnings(record=True, action="always") as seen:
        compile_kernel(load(tmp_path, kernel_of(body))["k"])
    assert [w.category for w in seen] == [CompileWarning] * bool(expected)
    assert all(re.search(expected, str(w.message)) and w.filename.endswith("kernels.py") for w in seen)
