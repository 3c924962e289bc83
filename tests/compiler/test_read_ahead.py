"""Where a read cannot be made ahead, the report names the `assert` that allows it, and that makes the loop fast."""

import numpy as np
import pytest

import ipgen
from tests.compiler.snippets import FULL_SPEED, checked, kernel_of, paces
from tests.frontend.support import numbers

POINT = np.dtype([("x", "i2"), ("y", "i2")])
PRELUDE = 'POINT = np.dtype([("x", i16), ("y", i16)])'
# The loop's body, the shape of `b` for 30 iterations, and what the report must ask for.
READS = {
    "in a branch": ("if a[i] > 0: s += b[i]", 30, "len(b) >= len(a)"),
    "after `and`": ("s += a[i] > 0 and b[i] > 0", 30, "len(b) >= len(a)"),
    "before a break": ("if a[i] == b[i]: break\n s += 1", 30, "len(b) >= len(a)"),
    "neighbours": ("s += b[i] - b[i + 1] if a[i] & 1 else 0", 31, "len(b) >= len(a) + 1"),
    "every other": ("if a[i] > 0: s += b[2 * i]", 59, "len(b) >= 2 * len(a) - 1"),
    "pairs": ("if a[i] > 0: s += b[2 * i] * b[2 * i + 1]", 60, "len(b) >= 2 * len(a)"),
    "backwards": ("if a[i] > 0: s += b[2 * (len(a) - 1 - i)]", 59, "len(b) >= 2 * len(a) - 1"),
    "from an offset": ("if a[i] > 0: s += b[i + k]", 33, "len(b) >= k + len(a)"),
    "a field": ("if a[i] > 0: s += b[i]['y']", 30, "len(b) >= len(a)"),
    "one element": ("if a[i] > 0: s += b[k]", 4, "len(b) >= k + 1"),
    "channels": ("if a[i] > 0: s += b[i, 0] - b[i, 1]", (30, 2), "len(b) >= len(a) and b.shape[1] == 2"),
    "channels, always": ("s += b[i, 0] - b[i, 1]", (30, 2), "b.shape[1] == 2"),
}


def lanes(folder, body, first="pass"):
    folder.mkdir()
    signature = f"(a: Array[i32], b: Array[{'POINT' if 'y' in body else 'i32'}], k: i32) -> i32"
    loop = f"s = i32(0)\nfor i in unroll(range(len(a)), 4):\n {body}\nreturn s"
    return kernel_of(folder, signature, f"{first}\n{loop}", PRELUDE)


@pytest.mark.parametrize("name", READS)
def test_the_assertion_that_is_named_makes_the_loop_fast(tmp_path, name):
    body, shape, test = READS[name]
    b = numbers(np.int32, shape, -99, 99, seed=1)
    launch = numbers(np.int32, 30, -9, 9), b.view(POINT) if "y" in body else b, np.int32(3)
    report = checked(lanes(tmp_path / "before", body), launch, data_width=256).report
    assert {access.assertion for access in report.accesses if access.array == "b"} == {f"assert {test}"}
    assert report.loops[0].ii > 1
    assert f"`assert {test}`" in report.loops[0].remedy
    assert paces(checked(lanes(tmp_path / "after", body, f"assert {test}"), launch, data_width=256)) == FULL_SPEED


def test_conditional_lanes_take_a_word_a_cycle_and_read_nothing_past_the_end(tmp_path):
    ip = ipgen.build(lanes(tmp_path / "k", READS["pairs"][0], "assert len(b) > 0"), data_width=512)
    a, b = numbers(np.int32, 2000, -9, 9), numbers(np.int32, 4000, -99, 99)
    assert ipgen.cosim(ip, a, b, 0, simulator="icarus").cycles < 2000 // 4 + 150
    a[37:] = 0
    ipgen.cosim(ip, a, b[:75].copy(), 0, simulator="icarus", stall=0.3)
