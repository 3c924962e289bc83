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
