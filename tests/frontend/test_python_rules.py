"""Python's rules of scope and order, and what NumPy makes of objects and of None. Each is followed, or refused."""

import numpy as np
import pytest

from ipgen.errors import CompileError
from tests.compiler.snippets import kernel_of
from tests.frontend.support import check, compiled

PRELUDE = "import collections.abc, itertools\nfrom typing import NamedTuple\n"
INPUTS = ([3, -1, 4, 1], [-2, 7, 0, 100], [0, 0, 0, 0], [90, 80, 70, 60])


def kernel(folder, body, prelude=""):
    return kernel_of(folder, "(a: Array[i32], out: Array[f64])", body, PRELUDE + prelude)


def follows(folder, body, prelude=""):
    check(kernel(folder, body, prelude), *((np.array(values, np.int32), np.zeros(4)) for values in INPUTS))


def refuses(folder, message, body, prelude=""):
    with pytest.raises(CompileError, match=message):
        compiled(kernel(folder, body, prelude))


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(4):\n g = lambda j: a[i] + j\n out[i] = sum(g(i) for i in range(3))",
        "g = lambda: K\nout[0] = sum([g() for K in range(3)])",
        "x = a[0]\nout[0] = sum([x for x in map(lambda j: x + j, range(3))])",
        "x = a[0]\ng = (x + y for y in a)\nout[0] = sum([sum(g) for x in range(1)])",
        "x = 5\ndef g():\n nonlocal x\n return sum([x for x in range(3)])\nout[0] = g()\nout[1] = x",
        "x = 5\ndef g():\n nonlocal x\n x += 1\n return x\nout[0] = sum([g() for x in range(3)])\nout[1] = x",
    ],
)
def test_a_comprehension_has_its_own_variables(tmp_path, body):
    follows(tmp_path, body, "K = 7")


@pytest.mark.parametrize(
    "body",
    [
        "def g(j, x):\n out[j + 1] += x + 1\n return x\nout[0] = sum([g(j, x) for j, x in enumerate(out[:3])])",
        "t = np.zeros(3, i32)\nt[0] = a[0]\ndef g(x):\n t[2] += x\n return x\nout[0] = sum([g(x) for x in t])",
        "t = [a[0], a[1], a[2]]\ndef g(x):\n t[2] += 1\n return x\nout[0] = sum([g(x) for x in t])",
        "out[3] = sum([out[2] for _ in map(mark, range(3))])",
        "out[3] = any(a[j] > 0 for j in map(mark, range(3)))",
        "out[3] = all(a[j] > 0 for j in range(3) if mark(j) < 9)",
        "out[3] = any(a[j] > y for j in range(3) for y in (mark(j), 2))",
        "x = None if a[0] > 0 else (a[1], a[2])\n"
        "out[0] = any(y > 0 for t in ((a[0], a[0]), x) for y in t)\nout[1] = x is None",
        "t = [a[0]]\nt.extend(map(lambda j: t[-1] + a[j], range(3)))\nt.extend(reversed(t))\nout[0] = t[4]",
    ],
)
def test_items_are_taken_when_python_takes_them(tmp_path, body):
    follows(tmp_path, "assert len(out) == 4\ndef mark(j):\n out[j] = 1\n return j\n" + body)


def test_a_comprehension_may_not_lengthen_its_list(tmp_path):
    body = "t = [1, 2]\nout[0] = len([t.append(5) if x == 2 else None for x in t])"
    refuses(tmp_path, "changes the length", body)


def test_a_waiting_generator_sees_what_a_loop_assigns(tmp_path):
    body = "k = 1\ng = (x + k for x in a)\nfor i in range(len(a)):\n k = i\nif a[0] > 0:\n k = 9\nout[0] = sum(g)"
    follows(tmp_path, body)


MAKERS = """
def numbers(n):
    k = 0
    if n < 0:
        return
    for k in range(4):
        yield lambda: k

def constant(k):
    if k > -100:
        return lambda: k
    k = 7
    abs_of(k)
    raise ValueError

def abs_of(k):
    return abs(k)
"""


def test_a_closure_sees_no_stale_variables(tmp_path):
    follows(tmp_path, "out[0] = constant(a[0])()", MAKERS)
    refuses(tmp_path, "belongs to a generator", "for g in numbers(a[0]):\n out[0] += g()", MAKERS)


GIVEN = "W, V = np.arange(4), np.arange(4)\ndef given(**keywords):\n return keywords"


@pytest.mark.parametrize(
    "body",
    [
        "out[0] = given(x=a[0], y=a[2]).get('y') + any(given(x=a[0], y=a[2]).values())",
        "kw = given(x=a[0], y=a[2])\nout[0] = 0 in kw.values()\nout[1] = ('x' in kw) + len(kw) + ('z' in kw.keys())",
        "kw = given(**given(x=a[0], y=a[2]))\nfor name, x in kw.items():\n out[0] += x * kw[name]",
        "its = (zip(a, a),)\nout[0] = sum(x for x, _ in its[0])",
        "out[0] = isinstance((x for x in a), collections.abc.Iterable)\n"
        "out[1] = isinstance(iter(a), collections.abc.Iterator)",
        "out[0] = (W is None) + 2 * (W is V)",
    ],
)
def test_containers_of_run_time_values(tmp_path, body):
    follows(tmp_path, body, GIVEN)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("out[0] = given(x=a[0]) == {'x': 0}", "cannot compare"),
        ("for x in a:\n kw = given(x=x)\nout[0] = kw['x']", "made in a loop"),
        ("its = [reversed(range(4))]\nout[0] = sum(its[0]) + sum(its[0])", "used already"),
        ("its = []\nits.append(reversed(range(4)))\nout[0] = sum(its[0]) + sum(its[0])", "used already"),
        ("out[0] = sum(it := reversed(range(4))) + sum(it)", "used already"),
        ("w = W\nout[0] = w is W", "`is` works with"),
    ],
)
def test_containers_that_are_refused(tmp_path, body, message):
    refuses(tmp_path, message, body, GIVEN)


@pytest.mark.parametrize(
    "body",
    [
        "out[0] = x",
        "out[0] = f32(x)\nout[1] = np.bool_(x)",
        "out[0] = np.clip(a[3], 0, x)",
        "out[:] = np.clip(a, 0, x)",
        "out[0] = sum(itertools.islice(a, x))",
        "out[0] = x in [2, 3]\nout[1] = x in range(5)\nout[2] = (a[0], x) == (a[0], 2)\nout[3] = {2: 5}.get(x, 9)",
        "out[0] = x in np.array([2, a[1]])",
        "out[0] = len(collections.deque([1, 2, 3], x))",
        "out[0] = sorted([a[1], a[0], -a[3]], key=abs if x else None)[0]",
        "out[0] = {2: 5, None: 3}[x] + {1: 10, 2: 20}[1.0 if x else 2]",
    ],
)
def test_none_on_some_paths_keeps_its_meaning(tmp_path, body):
    follows(tmp_path, "x = 2 if a[0] > 0 else None\n" + body)


@pytest.mark.parametrize("use", ["a[:x].sum()", "np.equal(x, 2)"])
def test_none_on_some_paths_is_refused(tmp_path, use):
    refuses(tmp_path, "None on some paths", f"x = 2 if a[0] > 0 else None\nout[0] = {use}")


OBJECTS = """
class Scaled:
    def __init__(self, x):
        self.x = x
    def __rmul__(self, k):
        return k * self.x
    def __gt__(self, k):
        return k * 100 > self.x

class Deferred(Scaled):
    __array_ufunc__ = None

class Pair(NamedTuple):
    x: int
    y: int
    def __radd__(self, k):
        return self

class Plain:
    __level = 3
    def __init__(self):
        self.row = np.zeros(2, i32)
    def level(self, v):
        if v > 0:
            self.__level = v
        return self.__level
    @property
    def copied(self):
        return self.row.copy()
    @copied.setter
    def copied(self, row):
        self.row[:] = row
    def __getitem__(self, _):
        return self.copied
    def __setitem__(self, _, row):
        self.copied = row

class Bare(Scaled):
    def __init__(self):
        pass
"""


@pytest.mark.parametrize(
    "body",
    [
        "out[0] = u8(a[3]) * Scaled(100)\nout[1] = f32(a[0]) * Scaled(0.1)\nout[2] = u8(a[3]) * Deferred(100)",
        "out[0] = u8(a[3]) < Scaled(1000)\nout[1] = (a[3] < Scaled(a[0])) + (a[3] < Scaled(a[0]))",
        "out[0] = u8(100) * Scaled(int(a[0]))\nout[1] = f32(a[0]) / 3 * Scaled(f32(a[1]))",
    ],
)
def test_numpy_hands_a_reflected_method_a_python_number(tmp_path, body):
    with np.errstate(over="ignore"):
        follows(tmp_path, body, OBJECTS)


@pytest.mark.parametrize("body", ["out[:] = a * Scaled(2)", "out[0] = (a[0] + Pair(a[1], 2))[0]"])
def test_numpy_goes_item_by_item_before_a_reflected_method(tmp_path, body):
    refuses(tmp_path, "item by item", body, OBJECTS)


@pytest.mark.parametrize(
    "body",
    [
        "out[0] = Plain().level(a[0])",
        "p = Plain()\np.copied += a[0]\np[0] += a[1]\nout[0] = p.row[0]",
        "match Scaled(1) if a[0] > 0 else Bare():\n case Scaled(x=1):\n  out[0] = 1\n case _:\n  out[0] = 2",
        "p = first = Scaled(a[0])\nfor x in a:\n if x > 70:\n  p = Scaled(p.x + x)\nout[0] = p == first\nout[1] = p.x",
    ],
)
def test_attributes_and_identity(tmp_path, body):
    follows(tmp_path, body, OBJECTS)


OUTSIDE = """
TOTAL, LEVEL, TOKENS = State(i32), Register(i32), Pipe(i32)

class Front:
    @property
    def total(self):
        return TOTAL.value
    def __bool__(self):
        return bool(LEVEL.value)
    def __lshift__(self, x):
        TOKENS.write(x)

FRONT = Front()
"""


@pytest.mark.parametrize("body", ["out[0] = FRONT.total", "out[0] = 1 if FRONT else 2", "FRONT << 1"])
def test_code_that_runs_at_build_time_reaches_no_hardware(tmp_path, body):
    refuses(tmp_path, "runs this at build time", body, OUTSIDE)


def test_every_list_from_one_line_has_room_for_the_longest(tmp_path):
    body = "for n in (20, 40.0):\n t = [i32(0)] * int(n)\n t[a[0] & 7] = a[0]\n"
    follows(tmp_path, body + " if n == 20:\n  t.append(a[1])\n  out[0] = t[20 - (a[2] & 1)]")


def test_an_edit_is_noticed_in_a_kernel_that_asserts(tmp_path):
    stale = kernel(tmp_path, "assert len(a) > 0\nout[0] = 1")
    kernel(tmp_path, "assert len(a) > 0\nout[0] = 22")
    with pytest.raises(CompileError, match="has changed"):
        compiled(stale)


STAGES = """
GO, DONE = Pipe(i32), Pipe(i32)

def clear(a, waits):
    if waits:
        GO.read()
    a[:] = 0
    DONE.write(1)

def use(t, out):
    DONE.read()
    out[:] = t

def announce(a):
    t = a + 1
    GO.write(1)
    return t
"""


@pytest.mark.parametrize(
    "body",
    [
        "t = a + 1\nconcurrently(lambda: use(t, out), lambda: clear(a, False))",
        "concurrently(lambda: clear(a, True), lambda: use(announce(a), out))",
        "concurrently(lambda: use(announce(a), out), lambda: clear(a, True))",
        "_, t = concurrently(lambda: clear(a, True), lambda: announce(a))\nuse(t, out)",
    ],
)
def test_an_expression_is_read_before_another_stage_writes(tmp_path, body):
    follows(tmp_path, "assert len(a) == 4\n" + body, STAGES)


def test_an_expression_that_is_used_before_the_token_needs_no_copy(tmp_path):
    body = "concurrently(lambda: GO.write(i32(a.sum())), lambda: clear(a, True))\nout[0] = DONE.read()"
    follows(tmp_path, body, STAGES)


NODES = """
class Node:
    def __init__(self, v):
        self.v, self.calls = v, 0
    def __eq__(self, other):
        self.calls += 1
        return self.v == other.v and self.v != 0
    def __lt__(self, other):
        return self.v < other.v
    def __len__(self):
        return self.v
    def __float__(self):
        return self.v
"""


@pytest.mark.parametrize(
    "body",
    [
        "out[0] = (a[0], Node(3)) < (1, x or Node(5))\nout[1] = (a[0], Node(3)) < (0, x)\nout[2] = x is None",
        "out[0] = (a[0], Node(3)) == (3, x)\nout[1] = x is None",
        "out[0] = Node(3) in [Node(3), x]\nout[1] = x is None",
        "p, q = Node(a[0]), Node(a[1])\nout[0] = p in [q, p, q]\nout[1] = [p] == [p]\nout[2] = p.calls + q.calls",
    ],
)
def test_objects_in_sequences_are_compared_in_turn(tmp_path, body):
    follows(tmp_path, "x = Node(a[1] & 7) if a[0] >= 0 else None\n" + body, NODES)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_special_methods_give_python_numbers(tmp_path):
    follows(tmp_path, "out[0] = len(Node(u8(a[3]))) * 100\nout[1] = float(Node(a[0] / 3)) * f32(0.1)", NODES)


def test_flat_stays_apart_from_its_array(tmp_path):
    follows(tmp_path, "t = a[:4].copy()\nv = t.flat if a[0] > 0 else t\ns = v[:2]\nt[0] = 77\nout[0] = s[0]")


def test_super_in_a_comprehension_that_is_a_loop(tmp_path):
    prelude = "class A:\n def g(s, x): return x\nclass B(A):\n def g(s, a): return sum([super().g(x) for x in a[:4]])"
    compiled(kernel(tmp_path, "out[0] = B().g(a)", prelude))  # Python runs this only from 3.12 on
