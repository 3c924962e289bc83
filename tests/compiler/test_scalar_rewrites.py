"""Rewrites of arithmetic keep to what each operand can be."""

import numpy as np
import pytest

from tests.compiler.snippets import checked, kernel_of

WORDS = np.array([1, 100, -3, 77, 2, -90, 3, 2**31 - 1, 0, -(2**31), -1, 120], np.int32)

TIMES_THE_SIGN = """\
for i in range(len(a)):
    for _ in unroll(range(8)):
        a[i] = (a[i] << 1) ^ (a[i] >> 31) * {taps}"""


@pytest.mark.parametrize("taps", [27, -79764919])
def test_a_sign_in_a_network_of_xors_is_minus_one(tmp_path, taps):
    checked(kernel_of(tmp_path, "(a: Array[i32])", TIMES_THE_SIGN.format(taps=taps)), [WORDS])


NARROWED_IN_ONE_ARM = """\
last = i32(0)
for i in range(len(a)):
    if -4 <= last < 4:
        low = u8(last)
    else:
        low = u8(last {operator} a[i])
    out[i] = low
    last = a[i]"""


@pytest.mark.parametrize("operator", "+-")
def test_a_range_that_holds_in_one_arm_stays_out_of_the_other(tmp_path, operator):
    kernel = kernel_of(tmp_path, "(a: Array[i32], out: Array[u8])", NARROWED_IN_ONE_ARM.format(operator=operator))
    checked(kernel, [WORDS, np.zeros(len(WORDS), np.uint8)])
