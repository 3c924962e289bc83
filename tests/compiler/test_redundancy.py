"""Accesses and dependences that the source seems to have, and the hardware does without."""

import numpy as np
import pytest

from ipgen.ir.nodes import Kind, operations
from tests.compiler.snippets import FULL_SPEED, checked, kernel_of, paces
from tests.frontend.support import numbers

FLOATS = "(a: Array[f32], b: Array[f32], n: i32)"
SWAPS = {
    "two names": ("old, new = a, b", "old, new = new, old"),
    "through a third": ("old, new = a, b", "spare = old; old = new; new = spare"),
    "by parity": ("pass", "pass"),
}


def count(ip, kind):
    return sum(op.kind is kind for op in operations(ip._plans[0].function.body))


@pytest.mark.parametrize("name", SWAPS)
def test_buffers_that_change_places_do_not_feed_themselves(tmp_path, name):
    start, swap = SWAPS[name]
    choice = "old, new = (b, a) if t & 1 else (a, b)" if name == "by parity" else "pass"
    sweep = "for i in range(1, len(a) - 1): new[i] = old[i - 1] + old[i + 1]"
    kernel = kernel_of(tmp_path, FLOATS, f"{start}\nfor t in range(n):\n {choice}\n {sweep}\n {swap}")
    ip = checked(kernel, (numbers(np.float32, 9), numbers(np.float32, 9, seed=1), np.int32(3)))
    assert ip.report.loops[-1].ii == 1
    assert all(access.burst for access in ip.report.accesses)


@pytest.mark.parametrize(
    ("body", "writes"),
    [
        ("t[k] = a[i]\n if a[i] > 0: t[k] = b[i]", 1),
        ("if a[i] > 0: t[k] = a[i]\n if b[i] > 0: t[k] = b[i]", 1),
        ("t[k] = 0\n for j in range(n): t[k] += a[j]", 1),
        ("t[k] = a[i]\n b[i] = t[i & 7]\n t[k] = 1", 2),
    ],
)
def test_a_write_that_nothing_sees_is_merged_into_the_next(tmp_path, body, writes):
    source = f"t = np.empty(64, f32)\nt[:8] = 1\nfor i in range(len(a)):\n k = i * 5 & 7\n {body}\nb[0] = t[n]"
    ip = checked(kernel_of(tmp_path, FLOATS, source), (numbers(np.float32, 9), numbers(np.float32, 9, seed=1), 5))
    in_loops = [step for loop in ip.report.loops for step in loop.steps]
    assert sum(step.name == "t" and step.operation == "write" for step in in_loops) == writes


def test_the_fields_of_a_record_stream_together_whatever_their_conditions(tmp_path):
    prelude = 'ROW = np.dtype([("valid", u8), ("scale", u8), ("value", i16)])'
    body = "s = 0\nfor i in unroll(range(n), 4):\n if r[i]['valid'] & 1 and r[i]['scale'] > 9: s += int(r[i]['value'])"
    kernel = kernel_of(tmp_path, "(r: Array[ROW], n: i32) -> i64", f"{body}\nreturn s", prelude)
    rows = numbers(np.uint8, 4 * 21).view([("valid", "u1"), ("scale", "u1"), ("value", "i2")])
    ip = checked(kernel, (rows, np.int32(21)), data_width=128)
    assert paces(ip) == FULL_SPEED
    assert (count(ip, Kind.NEXT), count(ip, Kind.REQUEST)) == (1, 0)


@pytest.mark.parametrize("size", [2048, 2000])
def test_pointers_into_a_block_ram_read_one_element_early(tmp_path, size):
    body = f"""\
t = np.empty({size}, i32)
t[:n] = a
front, back = 0, int(n) - 1
for k in range(n):
 if t[back] < t[front]: a[k] = t[back]; back -= 1
 else: a[k] = t[front]; front += 1"""
    ip = checked(kernel_of(tmp_path, "(a: Array[i32], n: u8)", body), (numbers(np.int32, 30), np.uint8(30)))
    assert ip.report.loops[-1].ii <= 2
