"""Each kernel of PolyBench and MachSuite is its algorithm, and stays so when optimised. The harness measures truly."""

import copy
import dataclasses

import numpy as np
import pytest

from benchmarks.suites import ALGORITHMS, ARRAY_FORMS, SUITES, tables
from benchmarks.suites.algorithm import Bytes, Ints
from benchmarks.suites.limit import Limit, limit_of
from benchmarks.suites.score import Score, Settings, build, mean_ratio, score
from ipgen import i32, kernel
from ipgen.frontend import compile_kernel
from ipgen.ir.interpreter import interpret
from ipgen.passes import optimize


def test_both_suites_are_whole():
    assert [len(suite) for suite in SUITES.values()] == [30, 19]
    assert len(ALGORITHMS) == 49


@pytest.mark.parametrize("name", ALGORITHMS)
def test_the_optimised_kernel_equals_its_python_and_passes_its_check(name):
    algorithm = ALGORITHMS[name]
    before = algorithm.arguments(tiny=True)
    wanted, got = copy.deepcopy(before), copy.deepcopy(before)
    result = interpret(optimize(compile_kernel(algorithm.kernel)), got)
    assert result == algorithm.kernel.__wrapped__(*wanted)
    assert [each.tobytes() for each in got] == [each.tobytes() for each in wanted]
    algorithm.verify(before, got, result)


@pytest.mark.parametrize("name", ARRAY_FORMS)
def test_the_kernel_on_whole_arrays_passes_the_check_of_its_loop_form(name):
    algorithm = ARRAY_FORMS[name]
    before = algorithm.arguments(tiny=True)
    got = copy.deepcopy(before)
    algorithm.verify(before, got, interpret(compile_kernel(algorithm.kernel), got))


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_check_refuses_a_kernel_that_does_nothing(name):
    arguments = ALGORITHMS[name].arguments(tiny=True)
    with pytest.raises(AssertionError):
        ALGORITHMS[name].verify(arguments, arguments, i32(0))


@kernel
def triangle(a: Ints[0], flags: Bytes[1]):
    for i in range(len(a)):
        a[i] = 0
        for j in range(i):
            a[i] += flags[j]


@kernel
def rows_of_four(a: Ints[0], out: Ints[1]):
    for i in range(len(out)):
        total = i32(0)
        for j in range(4):
            total += a[i, j]
        out[i] = total


def test_the_limit_counts_innermost_iterations_and_each_word_once():
    arguments = np.zeros(10, i32), np.ones(10, np.uint8)
    assert limit_of(compile_kernel(triangle), arguments) == Limit(iterations=1 + sum(range(10)), words=10)
    arguments = np.zeros((5, 4), i32), np.zeros(5, i32)
    assert limit_of(compile_kernel(rows_of_four), arguments) == Limit(iterations=5, words=20)


def test_a_score_has_the_cycles_of_a_checked_run_unless_it_is_capped(tmp_path):
    algorithm = dataclasses.replace(ALGORITHMS["stencil_2d"], tiny=(80, 64))
    settings = Settings(output=tmp_path, tiny=True)
    capped = score(algorithm, dataclasses.replace(settings, cap=0.01, area=None))
    assert (capped.limit, capped.cycles, capped.stopped) == (80 * 64, 51, True)
    assert "> 0.01" in tables.scores_table([capped])

    algorithm = ALGORITHMS["stencil_2d"]
    with pytest.raises(AssertionError, match="stencil_2d"):
        score(dataclasses.replace(algorithm, check=lambda old, new: [(new.out, old.out)]), settings)
    whole = score(algorithm, settings)
    assert not whole.stopped
    assert whole.cycles > whole.limit == 5 * 6
    assert whole.area == build(algorithm, "axi4").estimate


def test_a_kernel_below_its_limit_does_not_lower_the_mean():
    scores = [Score("gemm", 100, 50), Score("aes", 100, 400)]
    assert mean_ratio(scores) == pytest.approx(2)
    assert [each.name for each in tables.slow(scores)] == ["aes"]
