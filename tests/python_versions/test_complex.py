"""From Python 3.14, a real operand of a complex operation gets no zero part. That shows in the signs of zeros."""

import numpy as np
import pytest

from tests.compiler.snippets import kernel_of
from tests.frontend.support import check


@pytest.mark.parametrize("step", ["total - z", "total + z", "z + total", "z - total"])
@pytest.mark.parametrize("start", ["0", "0.0"])
def test_a_sum_that_starts_real_has_the_zeros_of_this_python(tmp_path, step, start):
    body = f"total = {start}\nfor x in a:\n z = complex(1, float(x))\n total = {step}\nreturn np.signbit(total.imag)"
    kernel = kernel_of(tmp_path, "(a: Array[f64]) -> bool", body)
    check(kernel, *((np.array(parts),) for parts in ([], [0.0], [-0.0], [0.0, 0.0], [-0.0, -0.0], [0.0, -2.0])))
