"""An index that advances only when the data says so still reads in bursts, and takes an element a cycle."""

import re

import numpy as np
import pytest

import ipgen
from tests.compiler.snippets import FULL_SPEED, checked, kernel_of, paces
from tests.frontend.support import numbers

SIGNATURE = "(a: Array[i32], b: Array[i32], out: Array[i32]) -> i32"
MERGE = """\
while i < {0} and j < {1}:
 if a[i] <= {2}[j]: out[n] = a[i]; i += 1
 else: out[n] = {2}[j]; j += 1
 n += 1
while i < {0}: out[n] = a[i]; i += 1; n += 1
for t in range(j, {1}): out[n] = {2}[t]; n += 1"""
WALKS = {
    "merge with tails": MERGE.format("len(a)", "len(b)", "b"),
    "counted merge": """\
for t in range(len(a) + len(b)):
 if j >= len(b) or (i < len(a) and a[i] <= b[j]): out[t] = a[i]; i += 1
 else: out[t] = b[j]; j += 1""",
    "backwards": """\
i, j = len(a) - 1, len(b) - 1
for t in range(len(a) + len(b) - 1, -1, -1):
 if j < 0 or (i >= 0 and a[i] > b[j]): out[t] = a[i]; i -= 1
 else: out[t] = b[j]; j -= 1""",
    "three branches": """\
i = j = i32(0)
while i < len(a) and j < len(b):
 x, y = a[i], b[j]
 if x == y: out[n] = x; i += 1; j += 1; n += 1
 elif x < y: i += 1
 else: j += 1""",
    "no branches": """\
while True:
 if i == len(a) or j == len(b): break
 x, y = a[i], b[j]
 n += int(x == y); i += int(x <= y); j += int(y <= x)""",
    "from both ends": """\
j = len(a) - 1
while i < j:
 n += int(a[i] + a[j] == 500)
 if a[i] + a[j] < 500: i += 1
 else: j -= 1""",
    "an inner search that resumes": """\
for t in range(len(a)):
 while j < len(b) and b[j] < a[t]: j += 1
 out[t] = j""",
    "a window": """\
for t in range(len(a)):
 if j + 1 < len(b):
  out[t] = b[j + 1] - b[j]
  if b[j] < a[t]: j += 1""",
}


def walk(folder, body):
    return kernel_of(folder, SIGNATURE, f"i = j = n = 0\n{body}\nreturn n")


def launch(first, second):
    a, b = (np.sort(numbers(np.int32, size, 0, 500, seed)) for seed, size in enumerate((first, second)))
    return a, b, np.zeros(first + second, np.int32)


@pytest.mark.parametrize("name", WALKS)
def test_a_walk_bursts_at_full_speed(tmp_path, name):
    ip = checked(walk(tmp_path, WALKS[name]), *(launch(*sizes) for sizes in [(0, 3), (3, 0), (1, 1), (40, 25)]))
    assert paces(ip) == FULL_SPEED
    assert all(access.burst for access in ip.report.accesses if access.direction == "read" and name != "a window")


@pytest.mark.parametrize("bus", ["axi4", "avalon"])
def test_a_merge_and_its_tails_take_an_element_a_cycle(tmp_path, bus):
    ip = ipgen.build(walk(tmp_path, WALKS["merge with tails"]), bus=bus, data_width=128)
    assert ipgen.cosim(ip, *launch(700, 300), simulator="icarus").cycles < 1000 + 250
    ipgen.cosim(ip, *launch(30, 90), simulator="icarus", stall=0.5)


def test_the_merges_of_a_pass_do_not_each_wait_for_memory(tmp_path):
    merge = MERGE.format("middle", "end", "a").replace("\n", "\n ")
    body = "for start in range(0, len(a), 32):\n middle, end = min(start + 16, len(a)), min(start + 32, len(a))\n"
    kernel = walk(tmp_path, f"{body} i, j = start, middle\n {merge}")
    ip = checked(kernel, launch(0, 0), launch(7, 0), launch(83, 0), data_width=128)
    a = numbers(np.int32, 1024, 0, 99)
    assert ipgen.cosim(ip, a, a[:1].copy(), a * 0, simulator="icarus").cycles < 2 * 1024 + 250


def test_the_report_names_the_assertion_that_gives_a_cursor_its_end(tmp_path):
    body = "for t in range(len(a)):\n if a[t] & 1: out[t] = b[j]; j += 1"
    (reason,) = [access.reason for access in checked(walk(tmp_path, body)).report.accesses if access.array == "b"]
    (tmp_path := tmp_path / "after").mkdir()
    ip = checked(walk(tmp_path, f"{re.search('`(assert .*)`', reason)[1]}\n{body}"), launch(20, 20))
    assert all(access.burst for access in ip.report.accesses)


def test_an_end_that_holds_only_under_its_guard_does_not_cut_the_run_short(tmp_path):
    body = """\
j = len(b) & 255
for t in range(len(a)):
 if i < 10: out[t] = a[i]
 if j >= 100 and i < j >> 1: n ^= int(a[i + 1])
 i += int(a[t] & 1)"""
    checked(walk(tmp_path, body), launch(40, 0), launch(40, 120))
