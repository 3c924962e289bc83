"""What only the code after a `for` loop refers to survives the moves that end each iteration."""

import numpy as np
import pytest

from tests.compiler.snippets import kernel_of
from tests.frontend.support import check

PRELUDE = """
class Box:
    def __init__(self, x):
        self.x = x
"""
BODIES = {
    "the_object_before": """
p = Box(0)
for v in a:
    old = p
    p = Box(int(v))
return old.x * 100 + p.x""",
    "an_object_that_is_not_always_kept": """
best = Box(a[0])
for v in a:
    p = Box(v)
    if p.x > best.x:
        best = p
return p.x * 100 + best.x""",
    "an_object_in_a_field": """
p = Box(0)
for v in a:
    outer = Box(p)
    p = Box(int(v))
return outer.x.x""",
    "an_array_in_a_field": """
previous = np.zeros(2, i32)
for v in a:
    box = Box(previous)
    row = np.zeros(2, i32)
    row[0] = v + previous[0]
    previous = row
return box.x[0]""",
    "a_list_in_memory": """
previous = [i32(0)] * 20
for v in a:
    old = previous
    row = [i32(0)] * 20
    row[v] = v + previous[1] + 1
    previous = row
return old[1] * 100 + old[4]""",
}


@pytest.mark.parametrize("name", BODIES)
def test_as_python(tmp_path, name):
    function = kernel_of(tmp_path, "(a: Array[i32]) -> i32", BODIES[name], PRELUDE)
    check(function, *((np.array(values, np.int32),) for values in ([3, 9, 1, 4], [1, 4, 7], [5])))
