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
