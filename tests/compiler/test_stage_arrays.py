"""What a stage writes to an on-chip array outlasts the stage."""

import textwrap

import numpy as np
import pytest

from tests.compiler.snippets import checked, kernel_of

STAGES = """
from ipgen import concurrently

def idle():
    pass

def overwrite(t, n):
    for i in range(n):
        t[i] = 9
"""

ROUND_A_CALL = """\
t = np.zeros(100, i32)
t[n] = 1
{before}
concurrently(lambda: overwrite(t, n), idle)
return seen + t[j]"""


@pytest.mark.parametrize("before", ["t[j] = seen = i32(3)", "seen = t[j]"])
def test_an_element_is_read_again_after_a_stage_may_have_written_it(tmp_path, before):
    kernel = kernel_of(tmp_path, "(n: u8, j: u8) -> i32", ROUND_A_CALL.format(before=before), STAGES)
    checked(kernel, [np.uint8(5), np.uint8(2)], [np.uint8(1), np.uint8(2)])


FROM_RUN_TO_RUN = """\
t = np.empty(100, i32)
def stage(run):
    t[1] = 4
    if run > 0:
        out[run] = t[j]
    t[:] = run + 5
for run in range(3):
    concurrently(lambda: stage(run), idle)"""


def test_a_fill_at_the_end_of_a_stage_stays_for_its_next_run(tmp_path):
    kernel = kernel_of(tmp_path, "(out: Array[i32], j: u8)", FROM_RUN_TO_RUN, STAGES)
    checked(kernel, [np.zeros(3, np.int32), np.uint8(2)])


SENT_IN_EACH_RUN = """\
t = np.empty(40, i32)
def send(run):
    for i in range(40 if run == 0 else 1):
        t[i] = run + 5
    blocks.write(t)
def receive(run):
    out[run] = blocks.read()[j]
for run in range(3):
    concurrently(lambda: send(run), lambda: receive(run))"""


def test_a_block_keeps_its_elements_for_the_next_run_of_its_stage(tmp_path):
    prelude = f"{STAGES}\nblocks = Pipe(i32, shape=40)"
    kernel = kernel_of(tmp_path, "(out: Array[i32], j: u8)", SENT_IN_EACH_RUN, prelude)
    checked(kernel, [np.zeros(3, np.int32), np.uint8(2)])


SENT_BETWEEN_WRITES = """\
def send():
    t = np.empty(2, i32)
    for i in range(4):
        t[0] = i
{sends}
def receive():
    for i in range(len(out)):
        out[i] = blocks.read()[1]
concurrently(send, receive)"""

IN_TURN = "t[1] = a[i]\nblocks.write(t)\nt[1] = 7\nt[0] = 3\nblocks.write(t)"
IN_EACH_ARM = "if a[i] > 5:\n  t[1] = a[i]\n  blocks.write(t)\nelse:\n  t[1] = 7\n  blocks.write(t)"


@pytest.mark.parametrize(("sends", "count"), [(IN_TURN, 8), (IN_EACH_ARM, 4)], ids=["in turn", "in each arm"])
def test_a_write_stays_before_the_send_of_its_block(tmp_path, sends, count):
    body = SENT_BETWEEN_WRITES.format(sends=textwrap.indent(sends, " " * 8))
    kernel = kernel_of(tmp_path, "(a: Array[i32], out: Array[i32])", body, f"{STAGES}\nblocks = Pipe(i32, shape=2)")
    checked(kernel, [np.array([1, 100, -3, 77], np.int32), np.zeros(count, np.int32)])


UPDATED_BY_THE_NEXT_LOOP = """\
for y in range(a.shape[0]):
    t = np.empty(64, i32)
    for k in range(64):
        t[k] = k + y
    for x in range(a.shape[1]):
        j = a[y, x] & 63
        t[j] += 1
        out[y, x] = t[j]"""


@pytest.mark.filterwarnings("ignore:.*will not reach 250 MHz")
def test_a_bypass_forgets_a_buffer_before_it_comes_round_again(tmp_path):
    kernel = kernel_of(tmp_path, "(a: Array[i32], out: Array[i32])", UPDATED_BY_THE_NEXT_LOOP)
    checked(kernel, [np.full((5, 1), 3, np.int32), np.zeros((5, 1), np.int32)], clock_mhz=250)
