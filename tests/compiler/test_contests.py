"""A search for the best element takes a bus word a cycle, however it compares and whatever it keeps."""

import numpy as np
import pytest

import ipgen
from tests.compiler.snippets import FULL_SPEED, checked, kernel_of, paces
from tests.frontend.support import numbers

LANES = "for i in unroll(range(len(a)), 4):\n "
SEARCHES = {
    "first of the largest": LANES + "if abs(a[i]) > abs(best): best, at = a[i], i",
    "last of the largest": LANES + "if not abs(a[i]) < abs(best): best, at = a[i], i",
    "a square": LANES + "if a[i] * a[i] >= best * best: best, at = a[i], i",
    "nearest": LANES + "if abs(a[i] - goal) < abs(best - goal): best, at = a[i], i",
    "key=": LANES + "best = min(best, a[i], key=lambda x: abs(x - goal))",
    "np.maximum": LANES + "best = np.maximum(best, np.abs(a[i]))",
    "np.minimum": LANES + "best = np.minimum(a[i], best)",
    "under a condition": LANES + "if a[i] != goal and abs(a[i]) > abs(best): best = a[i]",
    "a nest": "for j in range(len(a) // 8):\n for i in unroll(range(8 * j, 8 * j + 8), 4):\n"
    "  if abs(a[i]) > abs(best): best, at = a[i], i",
    "by index": LANES + "if a[i] > a[at]: at = i",
    "by index and key": LANES + "if abs(a[i]) <= abs(a[at]): at = i",
    "by index, from none": "at = -1\nfor i in range(len(a)):\n if a[i] > goal and (at < 0 or a[i] < a[at]): at = i",
    "two at a time": "for j in range(len(a) // 2):\n for i in range(2):\n  if a[2 * j + i] > a[at]: at = 2 * j + i",
    "the one before": "j = 0\nfor i in range(1, len(a)):\n at += int(a[i] > a[j])\n j = i",
    "round a ring": "j = len(a) - 1\nfor i in range(len(a)):\n if a[i] == a[j]: break\n at += 1\n j = i",
    "round a ring, in place": "for i in range(len(a)): a[i] = max(a[i], a[i - 1])",
}


@pytest.mark.parametrize("kind", ["i16", "f32"])
@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_runs_at_full_speed(tmp_path, name, kind):
    body = f"best, at = a[0], 0\n{SEARCHES[name]}\na[0] = best\nreturn at"
    kernel = kernel_of(tmp_path, f"(a: Array[{kind}], goal: {kind}) -> i32", body)
    dtype = getattr(ipgen, kind)
    ties = [numbers(np.int16, 27, -4, 4, seed).astype(dtype) for seed in range(3)]
    if kind == "f32":
        ties[1][[5, 6]] = np.nan, -0.0
        ties[2][0] = np.nan
    assert paces(checked(kernel, *((a, dtype(2)) for a in ties), data_width=128)) == FULL_SPEED


def test_a_key_may_have_two_variables_and_an_index_two_axes(tmp_path):
    body = """\
row = column = x = y = 0
for i in range(a.shape[0]):
 for j in range(a.shape[1]):
  if a[i, j]["x"] > a[row, column]["x"]: row, column = i, j
for j in unroll(range(a.shape[1]), 4):
 p, q = int(a[row, j]["x"]), int(a[row, j]["y"])
 if p * p + q * q > x * x + y * y: x, y = p, q
return 1000 * column + 30 * x + y"""
    kernel = kernel_of(tmp_path, "(a: Array[P]) -> i32", body, prelude='P = np.dtype([("x", i8), ("y", i8)])')
    points = numbers(np.int8, (5, 22), -9, 9).view([("x", "i1"), ("y", "i1")])
    assert paces(checked(kernel, (points,))) == FULL_SPEED


def test_an_element_that_the_loop_may_change_is_read_again(tmp_path):
    body = "at = 0\nfor i in range(len(a)):\n if a[i] > a[at]: at = i\n a[i // 2] -= 3\nreturn at"
    checked(kernel_of(tmp_path, "(a: Array[i32]) -> i32", body), *((numbers(np.int32, 9, 0, 5, s),) for s in range(8)))


def test_generators_go_into_sum_with_a_start_and_into_max_with_a_key(tmp_path):
    body = "a[0] = sum((a[k] for k in range(4)), u8(7))\nreturn max((a[k] for k in range(4)), key=lambda x: x & 3)"
    checked(kernel_of(tmp_path, "(a: Array[u8]) -> u8", body), (np.array([20, 11, 7, 2], np.uint8),))


def test_an_index_in_reserve_is_not_read_while_it_is_out_of_range(tmp_path):
    search = "for j in range(len(a)):\n if a[j] > a[p]: p, q = j, p\n elif a[j] == 3 and q < len(a): p = q"
    kernel = kernel_of(tmp_path, "(a: Array[i32]) -> i32", f"p, q = 0, len(a)\n{search}\nreturn p")
    checked(kernel, (numbers(np.int32, 12, 0, 8),))


def test_an_index_within_a_record_is_not_read_while_it_is_out_of_range(tmp_path):
    body = "at = int(n)\nfor j in range(20):\n x = r[0]['v'][j]\n if at >= 20 or x > r[0]['v'][at]: at = j"
    prelude = "ROW = np.dtype([('v', i32, (20,))])"
    kernel = kernel_of(tmp_path, "(r: Array[ROW], n: u8) -> i32", f"{body}\nreturn at + len(r)", prelude)
    checked(kernel, (numbers(np.int32, 20).view([("v", np.int32, (20,))]), np.uint8(25)))


def test_two_keys_of_variables_that_swap_stay_apart(tmp_path):
    body = """\
p, q = i16(1), i16(2)
for j in range(len(a)):
 x, y = a[j], b[j]
 more, less = x - y > p - q, y - x > q - p
 if more: p, q = x, y
 elif less and x & 1: p, q = x, y
 if y == 77: p, q = q, p
return i32(p) * 100 + q"""
    kernel = kernel_of(tmp_path, "(a: Array[i16], b: Array[i16]) -> i32", body)
    checked(kernel, *(tuple(numbers(np.int16, (2, 12), 0, 8, seed)) for seed in range(6)))
