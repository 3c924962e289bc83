"""The C header's clock and cache hooks, mostly for a kernel whose arrays have no length register."""

import subprocess

import pytest

import ipgen
from ipgen.emit.drivers import c_header
from tests.drivers.test_barriers import twice

PROGRAM = r"""
#include <stdio.h>
static unsigned long long now = 0xFFFFFF00u; /* its low word wraps during the wait */
static unsigned control_word, flushes;
#define IPGEN_READ32(address) ((void)(address), now += 100, control_word)
#define IPGEN_WRITE32(address, value) ((void)(address), (void)(value))
#define IPGEN_CLOCK() now
%s
#include "twice.h"

int main(void)
{
    twice_call call = twice_launch(0, %s);
    unsigned long long begun = now;
    printf("%%d", twice_finish(&call, 1000) == IPGEN_RUNNING);
    printf(" %%llu %%u", now - begun, flushes);
    control_word = TWICE_FLAG_DONE;
    printf(" %%d", twice_finish(&call, 0) == IPGEN_OK);
    printf(" %%u", flushes);
    return 0;
}
"""


@pytest.fixture
def compile_with(tmp_path):
    def compile_with(hook, kernel=twice, arguments="64, 128"):
        (tmp_path / "twice.h").write_text(c_header(ipgen.build(kernel)._interface))
        (tmp_path / "main.c").write_text(PROGRAM % (hook, arguments))
        command = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "main.c", "-o", "run"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr

    return compile_with


def test_a_time_out_follows_the_clock_and_the_whole_cache_is_flushed_at_both_ends(compile_with, tmp_path):
    assert compile_with("#define IPGEN_CACHE_FLUSH_ALL() flushes++") == ""
    assert subprocess.check_output([tmp_path / "run"], text=True, timeout=60) == "1 1100 1 1 2"


def test_hooks_that_need_a_length_are_not_enough(compile_with):
    assert "array of unknown length" in compile_with("#define IPGEN_CACHE_CLEAN(address, bytes) flushes++")


def test_the_whole_cache_is_flushed_once_for_all_the_arrays_of_a_call(compile_with, tmp_path):
    @ipgen.kernel
    def twice(a: ipgen.Array[ipgen.u8], b: ipgen.Array[ipgen.u8]):
        a[len(a) - 1], b[len(b) - 1] = b[0], a[0]

    hook = "#define IPGEN_CACHE_FLUSH_ALL() flushes++"
    assert compile_with(hook, twice, "64, 128, 1, 1") == ""
    assert subprocess.check_output([tmp_path / "run"], text=True, timeout=60) == "1 1100 1 1 2"
