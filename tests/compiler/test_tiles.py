"""Nests over on-chip arrays run as one pipeline at II 1: their lanes get banks, and their sums true distances."""

import numpy as np
import pytest

from tests.compiler.snippets import FULL_SPEED, checked, kernel_of, paces
from tests.frontend.support import numbers

EACH = "for x in a:\n for k in range(6): "
BANKS = {
    "rows": ((6, 32), EACH + "t[k, (int(x) * (k - 3) >> 3) + 9] += 1", 6),
    "rows of odd length": ((6, 45), EACH + "t[k, (int(x) * (k - 3) >> 3) + 22] += 1", 6),
    "a sum of two terms": ((6, 90), EACH + "t[k, (i16(x) * (k - 3) >> 3) + (i16(x) * (2 - k) >> 2) + 5] += 1", 6),
    "columns": ((50, 6), EACH + "t[int(x) * (k - 3) >> 2, k] += 1", 6),
    "the middle axis": ((3, 6, 24), EACH + "t[x % 3, k, int(x) * (k - 3) >> 3] += 1", 6),
    "round the end": (
        (96,),
        "for i in unroll(range(96), 4): t[i - 3] = u16(a[i] & 7)\n"
        "for i in unroll(range(96), 4): a[i] = i8(t[(i + 2) % 96])",
        4,
    ),
}
ROUNDS = "for k in range(len(a)):\n "
SUMS = {
    "by rows": ((5, 18), ROUNDS + "for i in range(5):\n  for j in range(18): t[i, j] += a[k] * f32(j)"),
    "by columns": ((18, 3), ROUNDS + "for j in range(3):\n  for i in range(17, -1, -1): t[i, j] = t[i, j] * a[k] + 1"),
    "three axes": (
        (2, 3, 17),
        ROUNDS + "for c in range(2):\n  for i in range(3):\n   for j in range(17): t[c, i, j] += a[k]",
    ),
    "a triangle": ((20, 20), ROUNDS + "for i in range(20):\n  for j in range(i + 1): t[i, j] += a[k]"),
    "two phases": (
        (2, 40),
        ROUNDS + "for i in range(40): t[1, i] = t[0, i] + a[k]\n for i in range(40): t[0, i] = t[1, i] * a[k]",
    ),
}


@pytest.mark.parametrize("name", BANKS)
def test_an_index_that_may_be_negative_keeps_to_its_bank(tmp_path, name):
    shape, loops, banks = BANKS[name]
    kernel = kernel_of(tmp_path, "(a: Array[i8], out: Array[u16])", f"t = np.zeros({shape}, u16)\n{loops}\nout[:] = t")
    ip = checked(kernel, (numbers(np.int8, 96, -30, 30), np.zeros(shape, np.uint16)))
    assert paces(ip) == FULL_SPEED
    assert [storage.banks for storage in ip.report.storage] == [banks]


@pytest.mark.parametrize("name", SUMS)
def test_a_tile_of_float_sums_is_one_pipeline(tmp_path, name):
    shape, loops = SUMS[name]
    kernel = kernel_of(tmp_path, "(a: Array[f32], out: Array[f32])", f"t = np.ones({shape}, f32)\n{loops}\nout[:] = t")
    ip = checked(kernel, (numbers(np.float32, 3), np.zeros(shape, np.float32)))
    assert paces(ip) == FULL_SPEED


def test_a_nest_that_turns_back_at_once_keeps_its_short_distance(tmp_path):
    loops = ROUNDS + "for i in range(40): t[i] += a[k]\n for i in range(40): t[39 - i] *= a[k]"
    kernel = kernel_of(tmp_path, "(a: Array[f32], out: Array[f32])", f"t = np.ones(40, f32)\n{loops}\nout[:] = t")
    checked(kernel, (numbers(np.float32, 3), np.zeros(40, np.float32)))
