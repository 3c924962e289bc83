"""An on-chip array is cleared only if some read may see the result."""

import textwrap

import numpy as np
import pytest

from ipgen.ir.interpreter import interpret
from ipgen.ir.nodes import Kind, operations
from ipgen.passes import optimize
from ipgen.passes.manager import PIPELINE
from ipgen.passes.memory.dead_fills import remove_dead_fills
from tests.frontend.support import compiled, load, numbers

LOAD = "for i in range(48): t[i] = a[i]\n"
USE = "for i in range(48): out[i] += t[47 - i]\n"
GRID = "t = np.zeros((3, 20), i32)\n"
USE_GRID = "for y in range(3):\n for x in range(20): out[20 * y + x] += t[2 - y, x]"
NEEDLESS = {
    "upwards": LOAD + USE,
    "downwards": "for i in range(47, -1, -1): t[i] = a[i]\n" + USE,
    "while": "i = 0\nwhile i < 48:\n t[i] = a[i]\n i += 1\n" + USE,
    "slices": "t[:20] = a[:20]\nt[20:] = a[4:32]\n" + USE,
    "pairs": "for i in range(24): t[2 * i], t[2 * i + 1] = a[i], -a[i]\n" + USE,
    "both branches": "for i in range(48):\n if a[i] > 0: t[i] = 1\n else: t[i] = a[i]\n" + USE,
    "rotated": "for i in range(48): t[(i + 5) % 48] = a[i]\n" + USE,
    "looked up": LOAD + "for i in range(n): out[i] += t[a[i] % 48]",
    "recurrence": "t[0] = 1\nfor i in range(1, 48): t[i] = t[i // 2] + a[i]\n" + USE,
    "rows": GRID + "for y in range(3):\n for x in range(20): t[y, x] = a[x] + y\n" + USE_GRID,
    "columns": GRID + "for x in range(20):\n for y in range(3): t[y, x] = a[x] + y\n" + USE_GRID,
    "counted": "for i in range(n): t[i] = a[i]\nfor i in range(n): out[i] += t[n - 1 - i]",
    "last block": "m = min(48, len(a) - 20 * row)\nfor i in range(m): t[i] = a[i]\nfor i in range(m): out[i] += t[i]",
    "triangle": GRID
    + "for y in range(3):\n for x in range(y + 17): t[y, x] = a[x]\n"
    + "for y in range(3):\n for x in range(y, 17): out[x] += t[y, x]",
    "appended": "m = 0\nfor i in range(48):\n if a[i] > 0:\n  t[m] = a[i]\n  m += 1\nfor i in range(m): out[i] += t[i]",
    "under a branch": "if a[row] > 0:\n " + LOAD + " " + USE,
}
NEEDED = {
    "one short": "for i in range(47): t[i] = a[i]\n" + USE,
    "evens": "for i in range(24): t[2 * i] = a[i]\n" + USE,
    "one branch": "for i in range(48):\n if a[i] > 0: t[i] = 1\n" + USE,
    "left early": "for i in range(48):\n t[i] = a[i]\n if a[i] > 5: break\n" + USE,
    "scattered": "for i in range(48): t[a[i] % 48] = 1\n" + USE,
    "read ahead": "for i in range(47):\n t[i] = a[i]\n out[i] += t[i + 1]",
    "one more": "for i in range(n): t[i] = a[i]\nfor i in range(n + 1): out[i] += t[i]",
    "skipped": "if a[row] > 0:\n " + LOAD + USE,
    "gaps": "m = 0\nfor i in range(48):\n if a[i] > 0:\n  if i & 1: t[m] = a[i]\n  m += 1\nout[:m] = t[:m]",
    "next round": "for j in range(n):\n " + LOAD.replace("48", "40") + " " + USE + " t[:] = j",
}


def fills_left(folder, body):
    """After the pass. The interpreter gives noise for an element that nothing has written, so the result is a check."""
    source = "@kernel\ndef k(a: Array[i32], out: Array[i32], n: i32):\n for row in range(len(a) // 20):\n"
    kernel = load(folder, source + textwrap.indent(f"t = np.zeros(48, i32)\n{body}", "  "))["k"]
    function = optimize(compiled(kernel), passes=PIPELINE[: PIPELINE.index(remove_dead_fills) + 1])
    for n in (0, 1, 30):
        a, got, want = numbers(np.int32, 60, -9, 9, seed=n), np.zeros(60, np.int32), np.zeros(60, np.int32)
        interpret(function, [a, got, n])
        kernel(a, want, np.int32(n))
        assert got.tolist() == want.tolist()
    return sum(op.kind is Kind.FILL for op in operations(function.body))


@pytest.mark.parametrize("name", NEEDLESS)
def test_an_array_that_is_written_before_it_is_read_is_not_cleared(tmp_path, name):
    assert fills_left(tmp_path, NEEDLESS[name]) == 0


@pytest.mark.parametrize("name", NEEDED)
def test_a_fill_that_a_read_may_see_stays(tmp_path, name):
    assert fills_left(tmp_path, NEEDED[name]) == 1 + (name == "next round")
