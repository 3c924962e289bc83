"""A read that is made early is made wherever its value is needed, and stays within its array."""

import numpy as np
import pytest

from tests.compiler.snippets import checked, kernel_of

BEST_UNDER_TWO_GUARDS = """\
best = 0
total = i32(0)
for j in range({count}):
    if c:
        total += a[best]
    if j > 0 and a[j] < a[best]:
        best = j
return total + best"""


@pytest.mark.parametrize("count", ["len(a)", "5"])
def test_the_first_best_element_is_read_for_every_branch_that_uses_it(tmp_path, count):
    kernel = kernel_of(tmp_path, "(a: Array[i32], c: bool) -> i32", BEST_UNDER_TWO_GUARDS.format(count=count))
    checked(kernel, *([np.array([5, 7, 3, 9, 4], np.int32), c] for c in (True, False)))


PART_OF_A_FIELD = """\
assert len(records) == 1
total = i32(0)
for k in range(len(wanted)):
    if wanted[k]:
        total += records[0]["values"][k]
return total"""


def test_a_guarded_read_of_an_array_in_a_record_does_not_run_past_the_record(tmp_path):
    signature = "(records: Array[Record], wanted: Array[u8]) -> i32"
    kernel = kernel_of(tmp_path, signature, PART_OF_A_FIELD, "Record = np.dtype([('values', i32, (4,))])")
    records = np.array([([1, 2, 4, 8],)], [("values", np.int32, (4,))])
    checked(kernel, [records, np.array([1, 0, 1, 0, 0, 0, 0, 0], np.uint8)])


OFFSET_UNDER_A_GUARD = """\
assert len(a) == 60
best = 0
for i in range(10):
    if k <= 80 and wanted[i]:
        {use}
return best"""


@pytest.mark.parametrize(
    "use", ["best += int(a[i + (k >> 1)])", "best = i if a[i + (k >> 1)] > a[best + (k >> 1)] else best"]
)
def test_an_offset_that_only_a_guard_bounds_is_not_trusted_outside_it(tmp_path, use):
    signature = "(a: Array[i32], wanted: Array[u8], k: u8) -> i32"
    kernel = kernel_of(tmp_path, signature, OFFSET_UNDER_A_GUARD.format(use=use))
    checked(kernel, *([np.arange(60, dtype=np.int32), np.ones(10, np.uint8), np.uint8(k)] for k in (80, 126)))


def test_an_asserted_least_length_does_not_vouch_for_an_index_that_rests_on_a_guard(tmp_path):
    body = (
        "assert len(a) >= 41\ntotal = i32(0)\n"
        "for j in range(len(b)):\n if b[j] and k <= 80: total += a[int(k) >> 1]\nreturn total"
    )
    kernel = kernel_of(tmp_path, "(a: Array[i32], b: Array[u8], k: u8) -> i32", body)
    checked(kernel, *([np.arange(41, dtype=np.int32), np.ones(3, np.uint8), np.uint8(k)] for k in (80, 127)))
