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
