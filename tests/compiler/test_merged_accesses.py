"""An access that stands for several keeps the dependences of each, whatever its guard and its row."""

import numpy as np
import pytest

from tests.compiler.snippets import checked, kernel_of

WRITES_ROUND_A_READ = """\
t = {array}
seen = i32(0)
if c:
    t[i] = 1
else:
    t[i] = 2
if c:
    seen = t[j]
t[i] = 3
return seen + t[a[0]]"""


@pytest.mark.parametrize("array", ["a", "np.zeros(100, i32)"])
def test_a_write_stays_before_a_read_that_only_the_other_branch_excludes(tmp_path, array):
    signature = "(a: Array[i32], c: bool, i: u8, j: u8) -> i32"
    kernel = kernel_of(tmp_path, signature, WRITES_ROUND_A_READ.format(array=array))
    checked(kernel, *([np.arange(8, dtype=np.int32), c, np.uint8(5), np.uint8(5)] for c in (True, False)))


STORES_UNDER_TWO_GUARDS = """\
for i in range(n):
    if c:
        a[2 * i] = 1
    a[2 * i + 1] = 2
    if not c:
        a[j] = 3"""


def test_a_wide_write_keeps_its_order_with_a_store_that_only_its_first_part_excludes(tmp_path):
    kernel = kernel_of(tmp_path, "(a: Array[i32], c: bool, j: u8, n: u8)", STORES_UNDER_TWO_GUARDS)
    checked(kernel, *([np.zeros(8, np.int32), c, np.uint8(3), np.uint8(4)] for c in (True, False)))


STENCIL_ACROSS_ROWS = """\
assert a.shape[1] == 8
a[8, 0] = 7
for y in range(2, 8):
    for x in range(n):
        out[3 * y + x] = a[y, x + 5] + 3 * a[y + 1, x] + 5 * a[y, x] + 7 * a[y - 1, x + 5]"""


def test_a_stencil_whose_neighbours_lie_in_two_rows_sees_a_write_to_the_second(tmp_path):
    kernel = kernel_of(tmp_path, "(a: Array[i32], out: Array[i32], n: u8)", STENCIL_ACROSS_ROWS)
    a = np.arange(100, 172, dtype=np.int32).reshape(9, 8)
    checked(kernel, [a, np.zeros(24, np.int32), np.uint8(3)], data_width=32)


CACHED_READS_ACROSS_ROWS = """\
assert a.shape == (40, 4)
for y in range(len(keys)):
    s = i32(0)
    for x in range(n):
        s += 3 * a[4, x + 2] + 5 * a[5, x] + a[5, x + 1]
    a[5, keys[y] & 1] = s
    for x in range(5, n):
        a[4, x] = s"""


def test_cached_reads_whose_neighbours_lie_in_two_rows_see_a_write_to_the_second(tmp_path):
    kernel = kernel_of(tmp_path, "(a: Array[i32], keys: Array[i32], n: i32)", CACHED_READS_ACROSS_ROWS)
    checked(kernel, [np.arange(160, dtype=np.int32).reshape(40, 4), np.arange(9, dtype=np.int32), np.int32(2)])


def test_the_first_of_a_chain_of_reads_waits_where_accesses_are_too_many_to_compare_or_cache(tmp_path):
    reads = " + ".join(f"a[i + {at}]" for at in (0, 1, *range(7, 120, 7)))
    copies = "".join(f"\na[{100 + at}] = a[{200 + at}]" for at in range(72))
    body = f"for key in keys:\n    a[key] += 1\n    for i in range(len(out)):\n        out[i] += {reads}{copies}"
    kernel = kernel_of(tmp_path, "(a: Array[i32], keys: Array[u8], out: Array[i32])", body)
    checked(kernel, [np.arange(300, dtype=np.int32), np.zeros(3, np.uint8), np.zeros(3, np.int32)])


def test_a_wide_write_may_start_before_its_record(tmp_path):
    body = "for i in range(len(at)):\n j = int(at[i])\n if j > 0: r[i]['f'][j - 1] = 7\n r[i]['f'][j] = 9"
    kernel = kernel_of(tmp_path, "(r: Array[ROW], at: Array[u8])", body, "ROW = np.dtype([('f', np.int32, 4)])")
    checked(kernel, [np.zeros(5, [("f", np.int32, 4)]), np.array([0, 1, 0, 3], np.uint8)])


def test_an_access_borrows_no_index_that_rests_on_another_guard(tmp_path):
    body = "for i in range(20):\n if i == 5: b[0] = 1\n if k <= 80 and i > 5: b[(i - 5) * (int(k) >> 1)] = 2"
    kernel = kernel_of(tmp_path, "(b: Array[i32], k: u8)", body)
    checked(kernel, *([np.zeros(600, np.int32), np.uint8(k)] for k in (4, 126)))
